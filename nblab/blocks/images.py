"""Layers for images, which are shaped (channels, height, width) or (height, width)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from nblab.blocks.initializers import Initialized
from nblab.blocks.nodes import ANY_VALUE, Built, Cell, Node, Shape
from nblab.compiler.circuit import Circuit, Wire
from nblab.compiler.formula import Number, formula, noise, where
from nblab.kernels.memory import Matrix
from nblab.kernels.tape import Convolve, Direction, Pool, Tape, Window
from nblab.options import Option


class Windowed(Node, abstract=True):
    """Looks at an image through a square window."""

    def window(self, shape: Shape, size: int, stride: int, padding: int = 0) -> Window:
        if len(shape) not in (2, 3):
            raise ValueError("it needs an image. Give the Input a shape, as in Input((28, 28))")
        window = Window(*(1, *shape)[-3:], size, stride, padding)  # type: ignore[call-arg]
        if min(window.places) < 1:
            raise ValueError(f"its window of {size} × {size} does not fit. Make that smaller")
        return window

    def takes(self, shape: Shape) -> None:
        """Many images give the same shape."""


@dataclass(eq=False)
class Convolving(Wire):
    window: Window = field(kw_only=True)
    slides = True

    def forward(self, tape: Tape, out: Matrix, x: Matrix, weights: list[Matrix], add: bool) -> None:
        tape.do(Convolve(Direction.FORWARD, self.window, x, out, weights[0], weights[1], add))

    def backward(
        self, tape: Tape, out: Matrix, x: Matrix, delta: Matrix, weights: list[Matrix], add: bool
    ) -> None:
        tape.do(Convolve(Direction.BACKWARD, self.window, out, delta, weights[0], weights[1], add))

    def gradient(
        self, tape: Tape, out: list[Matrix], x: Matrix, delta: Matrix, weights: Any, add: bool
    ) -> None:
        tape.do(Convolve(Direction.GRADIENT, self.window, x, delta, out[0], out[1], add))


def _padding(value: Any) -> int | str:
    if value != "same" and not (type(value) is int and 0 <= value <= 64):
        raise ValueError('a whole number from 0 to 64, or "same"')
    return value  # type: ignore[no-any-return]


class Convolution(Windowed, Initialized):
    """Slides small filters over an image. Follow it with an activation, such as `ReLU()`.

    Its weights are shaped (filters, channels, kernel, kernel), with a bias for each filter.
    """

    filters = Option(8, range=(1, 4096), help="How many filters, and so channels that it gives.")
    kernel = Option(3, range=(1, 64), help="A filter's side, in pixels.")
    stride = Option(1, range=(1, 64), help="Pixels between the places where a filter is tried.")
    padding: Option[int | str] = Option(
        0, range=(0, 64), convert=_padding, help='The border of zeros. "same" is kernel // 2.'
    )

    output_range = ANY_VALUE

    def _window(self, shape: Shape) -> Window:
        padding = self.kernel // 2 if isinstance(self.padding, str) else self.padding
        return self.window(shape, self.kernel, self.stride, padding)

    def gives(self, shape: Shape) -> Shape:
        return self.filters, *self._window(shape).places

    def filters_from(self, shape: Shape, draw: Callable[[Shape], np.ndarray]) -> np.ndarray:
        """Weights of this shape, from an initializer that takes the last axis for the outputs."""
        filters, *each = shape
        values: np.ndarray = np.moveaxis(draw((*each, filters)), -1, 0)
        if self.init == "xavier":  # A pixel reaches each filter at every place in the kernel.
            inputs = math.prod(each)
            values = values * math.sqrt((inputs + filters) / (inputs + filters * self.kernel**2))
        return values

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        image, window = circuit.passing(math.prod(shape)), self._window(shape)
        each = window.channels, self.kernel, self.kernel
        limit = math.sqrt(6 / math.prod(each))  # He's rule, since a ReLU usually follows.
        filters = circuit.array("filters", (self.filters, *each), self.filters, limit=limit)
        wire = Convolving(image, (filters, circuit.array("bias", (self.filters,))), window=window)
        return {"": image.x}, circuit.passing(math.prod(self.gives(shape)), wire)


@dataclass(eq=False)
class Pooling(Wire):
    window: Window = field(kw_only=True)
    largest: bool = field(kw_only=True)
    slides = True

    def forward(self, tape: Tape, out: Matrix, x: Matrix, weights: Any, add: bool) -> None:
        tape.do(Pool(self.largest, self.window, x, out))

    def backward(
        self, tape: Tape, out: Matrix, x: Matrix, delta: Matrix, weights: Any, add: bool
    ) -> None:
        tape.do(Pool(self.largest, self.window, x, delta, out, add))


class Pooled(Windowed, abstract=True):
    kernel = Option(2, range=(1, 1024), help="The window's side, in pixels.")
    stride: Option[int | None] = Option(
        None, kind=int, range=(1, 1024), help="Pixels between windows. By default, they touch."
    )

    largest: ClassVar[bool]

    def _window(self, shape: Shape) -> Window:
        return self.window(shape, self.kernel, self.stride or self.kernel)

    def gives(self, shape: Shape) -> Shape:
        window = self._window(shape)
        return window.channels, *window.places

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        image = circuit.passing(math.prod(shape))
        wire = Pooling(image, window=self._window(shape), largest=self.largest)
        return {"": image.x}, circuit.passing(math.prod(self.gives(shape)), wire)


class MaxPool(Pooled):
    """Shrinks an image to the largest value in each window."""

    largest = True


class AveragePool(Pooled):
    """Shrinks an image to the mean of each window."""

    largest = False


class Dropout(Cell):
    """While the net learns, silences a random share of the units and strengthens the rest."""

    rate = Option(0.5, range=(0, 1), without=[1], help="The share that is silenced.")

    @formula
    def value(
        x: Number, rate: Number, training: Number, key: Number, row: Number, unit: Number
    ) -> Number:
        rate = rate * training
        return x * where(noise(key, row, unit) < rate, 0, 1 / (1 - rate))
