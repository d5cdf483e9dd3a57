"""Memory layout: flat float32 buffers, and matrices that are views of them.

A matrix is made of lines: its rows or, if it lies by column, its columns. Each line starts on a
vector boundary and is padded to whole vectors. Padding is always zero, so kernels may read it.
"""

import copy
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

Matrix: TypeAlias = Any
"""A two-dimensional view: a NumPy array, or the device's equivalent."""

TALLIES = ("loss", "squares", "correct")
"""The accumulators that a tape adds each row's results to."""

KNOBS = ("learning_rate", "momentum", "t", "share", "key", "offset")
"""What the training loop tells a tape: two rates, the step's number, 1 / rows in the batch, a
random whole number for the step, and how far into the batch this pass starts."""

SUM_LANES = 16
"""A sum along a line is made of this many partial sums, however wide the machine's vectors are."""

_BLOCK = 1 << 14
_CLASHING_PITCH = 256


class Memory(Protocol):
    """What a device offers for holding numbers."""

    lanes: int
    """Lines are padded to a multiple of this."""

    nominal_lanes: int
    """Layouts are chosen as if for this many, which is the same on all devices of a kind."""

    def zeros(self, count: int) -> Any:
        """Flat float32 memory that starts on a vector boundary."""

    def write(self, view: Matrix, values: Any) -> None: ...

    def read(self, view: Matrix) -> np.ndarray:
        """A copy, as a NumPy array."""

    def shards(self, weights: int) -> int:
        """The most shards that a batch will be cut into, for a net of so many weights."""


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def pitch_for(length: int, lanes: int) -> int:
    """The distance between lines. Lines a multiple of 1 KiB apart would fight for cache sets."""
    pitch = padded(length, lanes)
    return pitch + lanes if pitch % _CLASHING_PITCH == 0 else pitch


class _Blocks:
    """Zeroed memory, handed out in pieces that lie close together."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._held: list[Any] = []
        self._free: Any = ()

    def matrix(self, rows: int, columns: int) -> Matrix:
        pitch = pitch_for(columns, self._memory.lanes)
        count = rows * pitch
        if count > len(self._free):
            self._free = self._memory.zeros(max(count, _BLOCK))
            self._held.append(self._free)
        taken, self._free = self._free[:count], self._free[count:]
        return taken.reshape(rows, pitch)[:, :columns]


class Arena:
    """Hands out scratch matrices and constants.

    Two tapes that are alike, and are played one after the other, can keep to the same memory in
    the cache: an arena that is `reusing` another hands out its matrices again, in their order.
    """

    def __init__(self, memory: Memory, reusing: "Arena | None" = None) -> None:
        self.memory = memory
        self._blocks = _Blocks(memory)
        self._reusing = reusing
        self._matrices: list[Matrix] = []

    def matrix(self, rows: int, columns: int, *, by_column: bool = False) -> Matrix:
        if by_column:
            return self.matrix(columns, rows).T
        if self._reusing is None:
            matrix = self._blocks.matrix(rows, columns)
        else:
            matrix = self._reusing._matrices[len(self._matrices)]
            assert matrix.shape == (rows, columns), "The two tapes must be alike."
        self._matrices.append(matrix)
        return matrix

    def constant(self, values: Any, rows: int = 1) -> Matrix:
        lines = np.asarray(values, np.float32).reshape(rows, -1)
        matrix = self._blocks.matrix(*lines.shape)
        self.memory.write(matrix, lines)
        return matrix


@dataclass(frozen=True)
class Parameter:
    """One array of weights: where it lies within each plane of a store."""

    name: str
    shape: tuple[int, int]
    is_bias: bool
    by_column: bool
    start: int
    pitch: int

    @property
    def stop(self) -> int:
        return self.start + self.shape[self.by_column] * self.pitch

    def within(self, plane: Any) -> Matrix:
        lines = plane[self.start : self.stop].reshape(-1, self.pitch)
        return lines[:, : self.shape[0]].T if self.by_column else lines[:, : self.shape[1]]


class ParameterStore:
    """Weights, gradients and optimizer state, each in a plane: a flat buffer of one layout.

    `state` holds, one after another, the weights, the optimizer's moments and the kept weights.
    Each shard of a batch has a plane of gradients and a line for each tally.
    """

    def __init__(
        self,
        memory: Memory,
        weights: Iterable[tuple[str, tuple[int, int]]],
        biases: Iterable[tuple[str, int]],
        moments: Sequence[str],
        by_row: Container[str] = (),
    ) -> None:
        """The weights named in `by_row` lie that way, whatever their shape."""
        self.memory, self._by_row = memory, by_row
        self.parameters: dict[str, Parameter] = {}
        self.size = self.nominal_size = 0
        """The floats in use in a plane: here, and with lines padded to the nominal lanes."""
        for name, shape in weights:
            self._place(name, shape, is_bias=False)
        for name, units in biases:
            self._place(name, (1, units), is_bias=True)

        # Planes are staggered, or the same weight would fall in the same cache set in each.
        plane = padded(self.size, 1024) + 9 * memory.lanes if self.size > 1024 else self.size
        plane = max(plane, memory.lanes)
        self.state = memory.zeros((len(moments) + 2) * plane)
        self.weights, *planes, self.kept = self.state.reshape(-1, plane)
        self.moments = dict(zip(moments, planes, strict=True))
        shards = memory.shards(self.nominal_size)
        self.gradients = [memory.zeros(plane) for _ in range(shards)]
        self.tallies = memory.zeros(shards * 4 * 16).reshape(shards, 4, 16)
        self.knobs = memory.zeros(16)

    def _place(self, name: str, shape: tuple[int, int], *, is_bias: bool) -> None:
        rows, columns = shape
        lanes = self.memory.nominal_lanes
        # Weights into a narrow layer lie by column, or they would be mostly padding.
        by_column = columns * padded(rows, lanes) < 0.8 * rows * padded(columns, lanes)
        by_column &= name not in self._by_row
        lines, length = (columns, rows) if by_column else shape
        pitch = pitch_for(length, self.memory.lanes)
        self.parameters[name] = Parameter(name, shape, is_bias, by_column, self.size, pitch)
        self.size = self.parameters[name].stop
        self.nominal_size += lines * pitch_for(length, lanes)

    def for_inference(self) -> "ParameterStore":
        """The same weights, with gradients, tallies and knobs that no run depends on."""
        twin = copy.copy(self)
        twin.gradients = [self.memory.zeros(len(self.weights))]
        twin.tallies, twin.knobs = self.memory.zeros(64).reshape(1, 4, 16), self.memory.zeros(16)
        return twin

    def weight(self, name: str) -> Matrix:
        return self.parameters[name].within(self.weights)

    def knob(self, name: str) -> Matrix:
        return self.knobs[None, KNOBS.index(name) : KNOBS.index(name) + 1]

    def tally(self, name: str, shard: int) -> Matrix:
        return self.tallies[shard, TALLIES.index(name)][None]
