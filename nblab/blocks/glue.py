"""Small blocks with no weights: arithmetic, coding and noise."""

import math
import operator
from functools import reduce
from typing import Any

from nblab.blocks.module import Module, Signature
from nblab.blocks.nodes import ANY_VALUE, Built, Cell, Node, Shape, divided
from nblab.compiler.circuit import Circuit, CircuitNode, Copying, Port
from nblab.compiler.formula import Number, exp, formula, maximum, minimum, noise
from nblab.kernels.tape import Rule
from nblab.options import Option


def _refuse_disorder(block: Any) -> None:
    if not block.low < block.high:
        raise ValueError(
            f"{type(block).__name__}'s low must be below its high, "
            f"but they are {block.low:g} and {block.high:g}."
        )


class Add(Node):
    """Adds its inputs up, unit by unit, as a residual connection needs."""


class Multiply(Module):
    """Multiplies its inputs, unit by unit, as a gate does."""

    examples = (Signature(((24,), (24,))),)

    def forward(self, a: Any, b: Any, *more: Any) -> Any:
        return reduce(operator.mul, more, a * b)

    def needs_steps(self, inputs: int) -> bool:
        return False


class Scale(Cell):
    """Multiplies each unit by `times` and adds `plus`. Scale(-1) turns a sum into a difference."""

    times = Option(1.0, help="What it multiplies by.")
    plus = Option(0.0, help="What it then adds.")

    output_range = ANY_VALUE

    @formula
    def value(x: Number, times: Number, plus: Number) -> Number:
        return times * x + plus


class Clip(Cell):
    """Holds each unit between `low` and `high`, as the end stops of a motor do."""

    low = Option(-1.0, help="The lowest value that it gives.")
    high = Option(1.0, help="The highest value that it gives.")

    output_range = ANY_VALUE
    check = _refuse_disorder

    @formula
    def value(x: Number, low: Number, high: Number) -> Number:
        return minimum(maximum(x, low), high)


class Jitter(Cell):
    """While the net learns, adds a random amount between `-amplitude` and `amplitude`."""

    amplitude = Option(0.1, range=(0, None), help="The most that it adds or takes off.")

    @formula
    def value(
        x: Number, amplitude: Number, training: Number, key: Number, row: Number, unit: Number
    ) -> Number:
        return x + training * amplitude * (2 * noise(key, row, unit) - 1)


class _Bump(Cell, abstract=True):
    centre = Option(0.0, help="Where it is 1.")
    width = Option(1.0, help="Its standard deviation.")

    @formula
    def value(x: Number, centre: Number, width: Number) -> Number:
        return exp(-0.5 * ((x - centre) / width) ** 2)


class Bumps(Node):
    """Codes each number by `count` units, each of which answers to values near its own.

    Their bell curves are spread evenly from `low` to `high`, as wide as they are apart. The
    first bump of every input comes first, then the second of each, and so on.
    """

    count = Option(5, range=(2, 64), help="Units for each input.")
    low = Option(-2.0, help="The value that the first answers to.")
    high = Option(2.0, help="The value that the last answers to.")

    output_range = (0.0, 1.0)
    check = _refuse_disorder

    @classmethod
    def rules(cls) -> list[Rule]:
        return _Bump.rules()

    def gives(self, shape: Shape) -> Shape:
        return (math.prod(shape) * self.count,)

    def takes(self, shape: Shape) -> Shape:
        return divided(shape, self.count, "count")

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        size, apart = math.prod(shape), (self.high - self.low) / (self.count - 1)
        given = circuit.passing(size)

        def bump(number: int) -> CircuitNode:
            port = Port(size, wires=[Copying(given)])
            return _Bump(self.low + number * apart, apart).unit(circuit, size, {"x": port})

        wires = [Copying(bump(number), first=number * size) for number in range(self.count)]
        return {"": given.x}, circuit.passing(size * self.count, *wires)
