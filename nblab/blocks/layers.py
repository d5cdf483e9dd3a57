"""Layers: each adds a bias to the sum of its inputs and passes it through a function."""

import math
from functools import cache
from typing import Any, ClassVar

from nblab.blocks.block import Block
from nblab.kernels.formula import (
    Formula,
    Number,
    exp,
    formula,
    largest,
    log1p,
    maximum,
    sign,
    tanh,
    total,
)
from nblab.kernels.tape import Kind, Rule
from nblab.options import Option

MOST_UNITS = 1_000_000


class Node(Block, abstract=True):
    """Anything that synapses can join."""

    size: Option[int | None] = Option(
        None, kind=int, range=(1, MOST_UNITS), help="Units. Left open, it is worked out."
    )
    name: Option[str | None] = Option(
        None, kind=str, keyword_only=True, help="Its name in pictures, weights and messages."
    )

    output_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """Targets are scaled into this range when the layer is the output."""

    _received_name: str | None = None

    def receive_name(self, name: str) -> None:
        """Take the name that a net chose. It is not a setting, so a repr or a copy omits it."""
        self._received_name = name
        self.assign({"name": name})

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({"name": None} if self.name == self._received_name else {})


class Input(Node):
    """Where the rows of data enter the net."""


class Layer(Node, abstract=True):
    """A row of units with one function.

    A subclass gives two formulas: `value` of `x`, and its derivative `slope` of `x`, of the
    value `y`, or of both. Either may also name the layer's own options.
    """

    bias = Option(True, keyword_only=True, help="Whether each unit learns an offset.")

    gain: ClassVar[float] = 1.0
    """Widens the first weights, to make up for a function that shrinks what passes through."""

    value: ClassVar[Formula]
    slope: ClassVar[Formula]

    @classmethod
    def back(cls, dy: Number, **known: Number) -> Number:
        """The chain rule: from the gradient at the layer's output to that at its input."""
        return dy * cls.slope.given(**known)

    @classmethod
    @cache
    def forward_rule(cls) -> Rule:
        def forward(x: Number, bias: Number, **options: Number) -> dict[str, Number]:
            return {"y": cls.value.given(x=x + bias, **options)}

        return cls.rule(forward, x=Kind.MATRIX, bias=Kind.PER_UNIT)

    @classmethod
    @cache
    def backward_rule(cls) -> Rule:
        def backward(delta: Number, x: Number, bias: Number, **known: Number) -> dict[str, Number]:
            return {"delta": cls.back(delta, x=x + bias, **known)}

        matrix = Kind.MATRIX
        return cls.rule(backward, delta=matrix, x=matrix, y=matrix, bias=Kind.PER_UNIT)

    @classmethod
    def rules(cls) -> list[Rule]:
        return [cls.forward_rule(), cls.backward_rule()]


class Linear(Layer):
    """Passes each unit's input on, times `beta`."""

    beta = Option(1.0, help="The gain.")

    @formula
    def value(x: Number, beta: Number) -> Number:
        return beta * x

    @formula
    def slope(beta: Number) -> Number:
        return beta


class Sigmoid(Layer):
    """Squashes each unit's input into (0, 1)."""

    output_range = (0.0, 1.0)

    @formula
    def value(x: Number) -> Number:
        return 1 / (1 + exp(-x))

    @formula
    def slope(y: Number) -> Number:
        return y * (1 - y)


class Tanh(Layer):
    """Squashes each unit's input into (-1, 1)."""

    output_range = (-1.0, 1.0)

    @formula
    def value(x: Number) -> Number:
        return tanh(x)

    @formula
    def slope(y: Number) -> Number:
        return 1 - y * y


class ReLU(Layer):
    """Passes positive inputs on and stops negative ones."""

    output_range = (0.0, math.inf)
    gain = math.sqrt(2)

    @formula
    def value(x: Number) -> Number:
        return maximum(x, 0)

    @formula
    def slope(y: Number) -> Number:
        return y > 0


class Logarithmic(Layer):
    """Compresses large inputs without ever going flat."""

    @formula
    def value(x: Number) -> Number:
        return sign(x) * log1p(abs(x))

    @formula
    def slope(x: Number) -> Number:
        return 1 / (1 + abs(x))


class Softmax(Layer):
    """Turns the units' inputs into probabilities that add up to 1."""

    output_range = (0.0, 1.0)

    @formula
    def value(x: Number) -> Number:
        weight = exp(x - largest(x))  # The shift changes nothing, and exp cannot overflow.
        return weight / total(weight)

    @classmethod
    def back(cls, dy: Number, **known: Number) -> Number:
        """Every output depends on every input, so there is no slope of a single unit."""
        y = known["y"]
        return y * (dy - total(dy * y))
