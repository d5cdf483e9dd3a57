"""Synapses: how the outputs of one layer become inputs of another."""

from typing import ClassVar

from nblab.blocks.block import Placed
from nblab.blocks.initializers import Initialized
from nblab.compiler.circuit import Circuit, CircuitNode, Copying, Wire
from nblab.kernels.memory import Matrix
from nblab.kernels.tape import OperandKind, Rule, Tape
from nblab.options import Option

MOST_TAPS = 1000


class Synapse(Placed, abstract=True):
    enabled = Option(
        True, keyword_only=True, help="Switched off, it carries nothing and keeps its weights."
    )

    equal_sizes: ClassVar[bool] = False
    remembers: ClassVar[bool] = False

    def wire(self, circuit: Circuit, source: CircuitNode, size: int, role: str) -> Wire:
        """Its wire from `source` to a port of `size` units. `role` names that port's weights."""
        raise NotImplementedError


class Weighted(Wire):
    """out = x @ weights"""

    def forward(self, tape: Tape, out: Matrix, x: Matrix, weights: list[Matrix], add: bool) -> None:
        tape.product(out, x, weights[0], add=add)

    def backward(
        self, tape: Tape, out: Matrix, x: Matrix, delta: Matrix, weights: list[Matrix], add: bool
    ) -> None:
        tape.product(out, delta, weights[0].T, add=add)

    def gradient(
        self, tape: Tape, out: list[Matrix], x: Matrix, delta: Matrix, weights: Matrix, add: bool
    ) -> None:
        tape.product(out[0], x.T, delta, add=add)


class Full(Initialized, Synapse):
    """Joins every unit to every unit, each with a weight."""

    def wire(self, circuit: Circuit, source: CircuitNode, size: int, role: str) -> Wire:
        return Weighted(source, (circuit.array(role, (source.size, size), source.size),))


class Direct(Synapse):
    """Joins each unit to the one opposite, with no weight."""

    equal_sizes = True

    def wire(self, circuit: Circuit, source: CircuitNode, size: int, role: str) -> Wire:
        return Copying(source)


class Delayed(Initialized, Synapse):
    """Joins every unit to every unit through a FIR filter: a weight for each of the last rows.

    Its weights are shaped (taps + 1, source, target), the newest row first.
    """

    taps = Option(1, range=(0, MOST_TAPS), help="How many earlier rows it weighs.")

    remembers = True

    def wire(self, circuit: Circuit, source: CircuitNode, size: int, role: str) -> Wire:
        line = circuit.taps(source, self.taps)
        return Weighted(line, (circuit.array(role, (self.taps + 1, source.size, size), line.size),))


_SCALED = {"x": OperandKind.MATRIX, "factor": OperandKind.SCALAR}
_TIMES = Rule(lambda x, factor: {"y": factor * x}, _SCALED)
_SQUARED = Rule(lambda x, factor: {"y": factor * x * x}, _SCALED)
_ADD_TIMES = Rule(
    lambda x, by, y, factor: {"y": y + factor * x * by},
    _SCALED | {"by": OperandKind.MATRIX, "y": OperandKind.MATRIX},
)


class Measuring(Wire):
    """out = mean((x - centre)²) = (x² - 2 x centre + centre²) / inputs, as three products."""

    def _scaled(self, tape: Tape, rule: Rule, x: Matrix, factor: float) -> Matrix:
        y = tape.like(x)
        tape.apply(rule, x=x, y=y, factor=factor / self.source.size)
        return y

    def forward(self, tape: Tape, out: Matrix, x: Matrix, weights: list[Matrix], add: bool) -> None:
        (centres,) = weights
        tape.product(out, self._scaled(tape, _TIMES, x, -2), centres, add=add)
        ones = tape.filled(tape.like(centres), 1), tape.filled(tape.like(x), 1)
        tape.product(out, self._scaled(tape, _SQUARED, x, 1), ones[0], add=True)
        tape.product(out, ones[1], self._scaled(tape, _SQUARED, centres, 1), add=True)

    def backward(
        self, tape: Tape, out: Matrix, x: Matrix, delta: Matrix, weights: list[Matrix], add: bool
    ) -> None:
        centres, pulls = weights[0], tape.like(x)
        tape.product(out, self._scaled(tape, _TIMES, delta, -2), centres.T, add=add)
        tape.product(pulls, delta, tape.filled(tape.like(centres), 1).T)
        tape.apply(_ADD_TIMES, y=out, x=x, by=pulls, factor=2 / self.source.size)

    def gradient(
        self, tape: Tape, out: list[Matrix], x: Matrix, delta: Matrix, weights: Matrix, add: bool
    ) -> None:
        centres, pulls = weights[0], tape.like(weights[0])
        tape.product(out[0], x.T, self._scaled(tape, _TIMES, delta, -2), add=add)
        tape.product(pulls, tape.filled(tape.like(x), 1).T, delta)
        tape.apply(_ADD_TIMES, y=out[0], x=centres, by=pulls, factor=2 / self.source.size)


class Distance(Initialized, Synapse):
    """Gives each unit the mean squared distance from the inputs to its own centre."""

    @classmethod
    def rules(cls) -> list[Rule]:
        return [_TIMES, _SQUARED, _ADD_TIMES]

    def wire(self, circuit: Circuit, source: CircuitNode, size: int, role: str) -> Wire:
        centres = circuit.array(role, (source.size, size), source.size, limit=1.5)
        return Measuring(source, (centres,))
