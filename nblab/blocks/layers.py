"""Layers: each adds a bias to the sum of its inputs and passes it through a function."""

import math
from typing import ClassVar

import numpy as np

from nblab.blocks.initializers import Initialized
from nblab.blocks.nodes import ANY_VALUE, Built, Cell, Range, Shape, Sized
from nblab.compiler.circuit import Circuit, Port
from nblab.compiler.derivatives import gradients, last_step
from nblab.compiler.formula import (
    Formula,
    Number,
    cos,
    exp,
    formula,
    largest,
    log1p,
    maximum,
    sign,
    sin,
    standard_normal,
    tanh,
    total,
    where,
)
from nblab.compiler.gradient_check import check_slope
from nblab.kernels.symbols import as_symbol
from nblab.options import Option


class Layer(Cell, Initialized, Sized, abstract=True):
    """A row of units with one function. Subclass it to write your own.

    The formula `value` is of `x`. Its derivative `slope` is of `x`, of the value `y`, or of
    both; left out, it is derived. Either may also name the layer's own options.
    """

    bias = Option(True, keyword_only=True, help="Whether each unit learns an offset.")

    output_range: ClassVar[Range] = ANY_VALUE
    gain: ClassVar[float] = 1.0
    """Widens the first weights, to make up for a function that shrinks what passes through."""

    joined_by = "Full"
    ports: ClassVar = {"x": True}
    formulas = ("value", "slope")
    slope: ClassVar[Formula]

    @classmethod
    def back(cls, dy: Number, **known: Number) -> list[Number]:
        slope = cls.written_slope()
        if slope:
            found: Number = as_symbol(slope.traced(**known))
            # Choosing is faster than multiplying by a truth.
            return [where(found, dy, 0) if found.operation == "greater" else dy * found]
        y = known.pop("y")
        inner, factor = last_step(as_symbol(cls.value.traced(**known)), y)
        return gradients(
            inner, dy if factor is None else dy * factor, [known[p] for p in cls.ports]
        )

    @classmethod
    def check_derivative(cls) -> None:
        known = cls.numbers() | {"training": 0, "key": 0, "row": 0, "unit": 0}
        slope, points = cls.written_slope(), np.linspace(-6, 6, 241)
        check_slope(
            cls.__name__,
            lambda x: cls.value(x=x, **known),
            slope and (lambda x: slope(x=x, y=cls.value(x=x, **known), **known)),
            points,
            lambda place: f"x = {points[place]:.4g}",
        )

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        size = math.prod(shape)
        # A bias for each pixel would undo what a convolution is for. It has one for each filter.
        bias = circuit.array("bias", (size,)) if self.bias and len(shape) < 3 else None
        unit = self.unit(circuit, size, {"x": Port(size, bias, self.gain)})
        return {"": unit.x}, unit


class Linear(Layer):
    """Passes each unit's input on, times `beta`."""

    beta = Option(1.0, help="What each unit's input is multiplied by.")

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


class LeakyReLU(Layer):
    """Passes positive inputs on, and a small share of negative ones."""

    leak = Option(0.01, range=(0, 1), help="The share of a negative input that passes.")

    gain = math.sqrt(2)

    @formula
    def value(x: Number, leak: Number) -> Number:
        return where(x > 0, x, leak * x)

    @formula
    def slope(y: Number, leak: Number) -> Number:
        return where(y > 0, 1, leak)


class GELU(Layer):
    """A smooth ReLU: each input times the chance that a standard normal number is below it."""

    gain = math.sqrt(2)

    @formula
    def value(x: Number) -> Number:
        below, _ = standard_normal(x)
        return x * below

    @formula
    def slope(x: Number) -> Number:
        below, density = standard_normal(x)
        return below + x * density


class Softsign(Layer):
    """Squashes each unit's input into (-1, 1), and goes flat more slowly than Tanh."""

    output_range = (-1.0, 1.0)

    @formula
    def value(x: Number) -> Number:
        return x / (1 + abs(x))

    @formula
    def slope(y: Number) -> Number:
        return (1 - abs(y)) ** 2


class Sine(Layer):
    """Turns each unit's input into a wave."""

    output_range = (-1.0, 1.0)

    @formula
    def value(x: Number) -> Number:
        return sin(x)

    @formula
    def slope(x: Number) -> Number:
        return cos(x)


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
    def back(cls, dy: Number, **known: Number) -> list[Number]:
        """Every output depends on every input, so there is no slope of a single unit."""
        y = known["y"]
        return [y * (dy - total(dy * y))]


class RadialBasis(Cell, Initialized, Sized):
    """Each unit answers to inputs near its centre, and learns how near.

    Its `Distance` synapse holds the centres, and gives it the mean squared distance to each.
    """

    beta = Option(2.0, range=(0, None), without=[0], help="How sharp the units are at first.")

    output_range = (0.0, 1.0)
    joined_by = "Distance"
    ports: ClassVar = {"x": False, "sharpness": True}

    @formula
    def value(x: Number, sharpness: Number, beta: Number) -> Number:
        return exp(-beta * exp(sharpness) * x)

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        size = math.prod(shape)
        ports = {"x": Port(size), "sharpness": Port(size, circuit.array("sharpness", (size,)))}
        return {"": ports["x"]}, self.unit(circuit, size, ports)
