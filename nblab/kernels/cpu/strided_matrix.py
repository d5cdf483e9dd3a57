"""A matrix as a kernel sees it: an address and two strides."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from nblab.kernels.cpu.simd.vectors import LANES
from nblab.kernels.memory import Matrix, padded


def vectors_in(length: int) -> int:
    return -(-length // LANES)


def cuts(length: int, parts: int, multiple: int = 1) -> list[slice]:
    """Up to `parts` nearly equal runs that cover `length`, each starting on a `multiple`."""
    size = padded(-(-length // parts), multiple)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def even_tiles(length: int, largest: int) -> Iterator[tuple[slice, int]]:
    """Cover `length` with the fewest tiles, as one or two runs that each give their tile's size."""
    count = -(-length // largest)
    size, larger = divmod(length, count)
    edge = larger * (size + 1)
    if larger:
        yield slice(0, edge), size + 1
    yield slice(edge, length), size


class StridedMatrix(NamedTuple):
    """`at` is in bytes, the steps in floats."""

    at: int
    rows: int
    columns: int
    row_step: int
    column_step: int

    @classmethod
    def of(cls, matrix: Matrix) -> "StridedMatrix":
        (rows, columns), (row_step, column_step) = matrix.shape, matrix.strides
        return cls(matrix.ctypes.data, rows, columns, row_step // 4, column_step // 4)

    @property
    def by_row(self) -> bool:
        return self.column_step == 1

    @property
    def pitch(self) -> int:
        return self.row_step if self.by_row else self.column_step

    @property
    def flipped(self) -> "StridedMatrix":
        """The transpose, in the same memory."""
        return StridedMatrix(self.at, self.columns, self.rows, self.column_step, self.row_step)

    @property
    def end(self) -> int:
        """Just past its last number."""
        last = (self.rows - 1) * self.row_step + (self.columns - 1) * self.column_step
        return self.at + 4 * (last + 1)

    def overlaps(self, other: "StridedMatrix") -> bool:
        return self.at < other.end and other.at < self.end

    def part(self, rows: slice = slice(None), columns: slice = slice(None)) -> "StridedMatrix":
        top, bottom, _ = rows.indices(self.rows)
        left, right, _ = columns.indices(self.columns)
        at = self.at + 4 * (top * self.row_step + left * self.column_step)
        return StridedMatrix(at, bottom - top, right - left, self.row_step, self.column_step)


def oriented(
    out: StridedMatrix, a: StridedMatrix, b: StridedMatrix
) -> tuple[StridedMatrix, StridedMatrix, StridedMatrix]:
    """The product `out = a @ b`, flipped if need be so that `out` lies by row."""
    return (out, a, b) if out.by_row else (out.flipped, b.flipped, a.flipped)


def as_views(operands: Mapping[str, Any]) -> dict[str, Any]:
    """Constant scalars stay floats."""
    return {
        name: StridedMatrix.of(v) if isinstance(v, np.ndarray) else v
        for name, v in operands.items()
    }
