"""A growing list of instructions, with the memory that they point to."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from nblab.kernels.cpu.copy_kernels import COPYING, PACK, TRANSPOSE
from nblab.kernels.cpu.simd.kernel import CALL, END, Kernel
from nblab.kernels.cpu.simd.vectors import LANES
from nblab.kernels.cpu.strided_matrix import StridedMatrix
from nblab.kernels.cpu.worker_pool import CORES, FORK
from nblab.kernels.memory import Arena, padded
from nblab.kernels.tape import Copy

_PANEL = 1 << 13


class InstructionList:
    """Instructions for one thread.

    `pool_slot` is the cell where a fork finds the worker pool. With None, these may not fork.
    """

    def __init__(self, arena: Arena, pool_slot: np.ndarray | None) -> None:
        self.arena = arena
        self.pool_slot = pool_slot
        self.words: list[int] = []
        self.held: list[Any] = []
        self.twins: dict[StridedMatrix, StridedMatrix] = {}
        self.spaced: dict[tuple[StridedMatrix, Any, int], int] = {}
        self._scalars: dict[float, int] = {}
        self._panels: list[StridedMatrix] = []
        self._panels_of_parts: dict[int, list[StridedMatrix]] = {}

    @property
    def may_fork(self) -> bool:
        return self.pool_slot is not None and CORES > 1

    def emit(self, kernel: Kernel, variant: Hashable, *arguments: int) -> None:
        self.words += (kernel.address(variant), *arguments)

    def extend(self, other: "InstructionList") -> None:
        self.words += other.words
        self.held.append(other)

    def hold(self, array: np.ndarray) -> int:
        """The address of an array that must now live as long as these instructions."""
        self.held.append(array)
        return int(array.ctypes.data)

    def scalar(self, value: float) -> int:
        """The address of a constant."""
        if value not in self._scalars:
            self._scalars[value] = self.hold(np.array([value], np.float32))
        return self._scalars[value]

    def close(self) -> int:
        """End the tape and give its address."""
        self.emit(END, None)
        return self.hold(np.array(self.words, np.int64))

    def parts(self, count: int) -> list["InstructionList"]:
        """Empty listings for `fork`. Part i of every fork reuses one panel, which stays cached."""
        parts = [InstructionList(self.arena, None) for _ in range(count)]
        for number, part in enumerate(parts):
            part._panels = self._panels_of_parts.setdefault(number, [])
        return parts

    def fork(self, parts: Sequence["InstructionList"]) -> None:
        """Play `parts`, in any order or at once."""
        assert self.pool_slot is not None
        job = np.array([len(parts), *(part.close() for part in parts)], np.int64)
        self.held += parts
        arguments = FORK.address, self.hold(self.pool_slot), self.hold(job)
        self.emit(CALL, None, *arguments)

    def writes(self, view: StridedMatrix) -> None:
        """Forget the copies that writing to `view` puts out of date."""
        self.twins = {old: twin for old, twin in self.twins.items() if not old.overlaps(view)}
        self.spaced = {key: at for key, at in self.spaced.items() if not key[0].overlaps(view)}

    def scratch(self, rows: int, columns: int) -> StridedMatrix:
        return StridedMatrix.of(self.arena.matrix(rows, columns))

    def panel(self, rows: int, columns: int) -> StridedMatrix:
        """Scratch with no gaps, good only until the next panel is asked for."""
        pitch = padded(columns, LANES)
        if not self._panels or self._panels[0].columns < rows * pitch:
            self._panels[:] = [self.scratch(1, rows * pitch)]
        return StridedMatrix(self._panels[0].at, rows, columns, pitch, 1)

    def _turn(self, out: StridedMatrix, source: StridedMatrix) -> None:
        """Copy a matrix that lies by column to one that lies by row and has spare rows."""
        arguments = out.at, out.pitch, source.at, source.pitch, source.columns, source.rows
        self.emit(TRANSPOSE, None, *arguments)

    def by_row(self, view: StridedMatrix, *, kept: bool = False) -> StridedMatrix:
        """A copy that lies by row. A small one is always kept for whoever needs it next."""
        if view in self.twins:
            return self.twins[view]
        kept = kept or view.rows * view.columns <= _PANEL
        twin = (self.scratch if kept else self.panel)(padded(view.rows, LANES), view.columns)
        self._turn(twin, view)
        if kept:
            self.twins[view] = twin.part(slice(view.rows))
        return twin.part(slice(view.rows))

    def copy(self, operation: Copy) -> None:
        out, source = StridedMatrix.of(operation.out), StridedMatrix.of(operation.source)
        ages = (
            StridedMatrix(0, 0, 0, 0, 0)
            if operation.ages is None
            else StridedMatrix.of(operation.ages)
        )
        self.writes(out)
        wider = operation.wider and out.by_row  # Columns that lie by column are whole lines.
        out, source = (out, source) if out.by_row else (out.flipped, source.flipped)
        places = out.at, out.pitch, source.at, source.pitch, out.rows, out.columns
        variant = bool(operation.add), wider, operation.ages is not None
        gate = ages.at, ages.row_step, operation.least_age
        self.emit(COPYING, variant, *places, *gate)

    def packed(self, view: StridedMatrix) -> StridedMatrix:
        """A copy with no gaps between rows, which streams from the cache much faster."""
        out = self.panel(view.rows, view.columns)
        arguments = out.at, out.pitch, view.at, view.pitch, view.rows, view.columns
        self.emit(PACK, None, *arguments)
        return out
