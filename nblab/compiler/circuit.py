"""The few primitives that every block is made of: units, their ports, wires and weights.

A block describes itself by adding these to a `Circuit`. Nothing here orders or runs them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from nblab.compiler.arrays.tracing import Trace
from nblab.kernels.memory import Matrix
from nblab.kernels.tape import Copy, Rule, Tape

Initializer = Callable[[tuple[int, ...], np.random.Generator], Any]
"""Gives first weights of a shape."""


@dataclass(eq=False)
class WeightArray:
    """Weights that can be learned. They are stored as `rows` rows, and shown in their `shape`."""

    name: str
    shape: tuple[int, ...]
    rows: int
    identity: tuple[Any, str]
    """Its block and role, by which it is known again after an edit."""
    learns: bool
    limit: float | None = None
    """First values lie within ± this. By default it follows from the port that they lead into."""
    init: Initializer | None = None
    """Draws the first values, in place of that rule."""
    given: Any = None
    """Pretrained values, which replace the random ones."""
    is_state: bool = False
    """Whether its block writes it on the tape, in place of learning it."""
    by_row: bool = False
    """Whether it must lie by row, as a module's arrays do."""

    @property
    def is_bias(self) -> bool:
        return len(self.shape) == 1

    @property
    def stored_shape(self) -> tuple[int, int]:
        return self.rows, math.prod(self.shape) // self.rows


@dataclass(eq=False)
class Port:
    """Where wires end. What they bring is summed."""

    size: int
    bias: WeightArray | None = None
    gain: float = 1.0
    wires: "list[Wire]" = field(default_factory=list)
    steps: int = 1

    @property
    def only_source(self) -> "CircuitNode | None":
        """The unit whose present values are all that this port gets, if there is one."""
        wire = self.wires[0] if len(self.wires) == 1 else None
        plain = isinstance(wire, Copying) and not wire.lag and wire.source.size == self.size
        return wire.source if wire and plain else None


@dataclass(frozen=True, eq=False)
class ArrayFunction:
    """What a module computes from the arrays at its ports, in their order."""

    name: str
    trace: Callable[[int, bool], Trace]
    """Its graph for so many rows, in a training step or not."""
    arrays: dict[str, WeightArray]
    """By the names that the module has for them."""
    numbers: int
    """About how many it works out for each row."""
    needs_whole_batches: bool
    draws_noise: bool


@dataclass(eq=False)
class CircuitNode:
    """A row of values: a formula or a `function` of its ports, or just what its one port gets.

    The forward rule makes "y" from each port and its "<port>_bias". The backward rule makes each
    "<port>_delta" from those, "y" and "dy".
    """

    size: int
    ports: dict[str, Port]
    rules: tuple[Rule, Rule] | None = None
    scalars: dict[str, float] = field(default_factory=dict)
    extras: dict[str, WeightArray] = field(default_factory=dict)
    """By role, the arrays that only an unsupervised learning rule uses."""
    keeps_input: bool = False
    """Whether such a rule needs what the port was given."""
    function: ArrayFunction | None = None
    steps: int = 1
    """How many rows of a matrix each row of data takes: one for each step of a sequence."""

    @property
    def only_passes(self) -> bool:
        return self.rules is None and self.function is None

    @property
    def x(self) -> Port:
        return self.ports["x"]

    @property
    def wires(self) -> "list[Wire]":
        return [wire for port in self.ports.values() for wire in port.wires]

    @property
    def arrays(self) -> list[WeightArray]:
        """The weights that lead into it, and its biases."""
        biases = [port.bias for port in self.ports.values() if port.bias]
        own = [*self.function.arrays.values()] if self.function else []
        return [array for wire in self.wires for array in wire.arrays] + biases + own


@dataclass(eq=False)
class Wire:
    """Carries a unit's values to a port. With `add`, a result joins what is already there.

    `weights` are the matrices of its `arrays`, and `delta` is the gradient at the port.
    """

    source: CircuitNode
    arrays: tuple[WeightArray, ...] = ()
    lag: int = 0
    """How many time steps ago the values that it carries were made."""

    slides: ClassVar[bool] = False

    def forward(self, tape: Tape, out: Matrix, x: Matrix, weights: list[Matrix], add: bool) -> None:
        raise NotImplementedError

    def backward(
        self, tape: Tape, out: Matrix, x: Matrix, delta: Matrix, weights: list[Matrix], add: bool
    ) -> None:
        """The gradient at the source's values `x`."""
        raise NotImplementedError

    def gradient(
        self,
        tape: Tape,
        out: list[Matrix],
        x: Matrix,
        delta: Matrix,
        weights: list[Matrix],
        add: bool,
    ) -> None:
        """The gradient of each of its arrays."""
        raise NotImplementedError


@dataclass(eq=False)
class Copying(Wire):
    """Carries values unchanged. With `first`, they fill some of the port's units, from there on.

    It is the only wire that may have a lag. `ages` cuts that off at the start of a sequence.
    """

    first: int | None = None

    def _own(self, port: Matrix) -> Matrix:
        return port if self.first is None else port[:, self.first : self.first + self.source.size]

    def forward(
        self, tape: Tape, out: Matrix, x: Matrix, weights: Any, add: bool, ages: Matrix = None
    ) -> None:
        wider = self.first is not None
        tape.do(Copy(self._own(out), x, add and not wider, wider, ages, self.lag))

    def backward(
        self,
        tape: Tape,
        out: Matrix,
        x: Matrix,
        delta: Matrix,
        weights: Any,
        add: bool,
        ages: Matrix = None,
    ) -> None:
        tape.do(Copy(out, self._own(delta), add, self.first is not None, ages, self.lag))


class Circuit:
    """What a block is given to build itself in."""

    def array(self, role: str, shape: tuple[int, ...], rows: int = 1, **first: Any) -> WeightArray:
        """Weights of the block being built, named after it and their `role`."""
        raise NotImplementedError

    def add(self, unit: CircuitNode) -> CircuitNode:
        raise NotImplementedError

    def passing(self, size: int, *wires: Wire) -> CircuitNode:
        """A unit that holds what its wires bring."""
        return self.add(CircuitNode(size, {"x": Port(size, wires=list(wires))}))

    def delayed(self, source: CircuitNode) -> CircuitNode:
        """The source's values from one time step ago."""
        return self.passing(source.size, Copying(source, lag=1))

    def taps(self, source: CircuitNode, taps: int) -> CircuitNode:
        """The source's last `taps + 1` rows side by side, the newest first."""
        wires = (Copying(source, lag=k, first=k * source.size) for k in range(taps + 1))
        return self.passing(source.size * (taps + 1), *wires)
