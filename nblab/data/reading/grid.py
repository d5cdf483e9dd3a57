"""A file's cells as columns of text, before any is parsed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nblab.data.reading.context import ReadContext

WHITESPACE = "whitespace"

Cells = Any
"""One column as an Arrow array of strings. An empty cell is null.

In a large file, labels may come coded by a dictionary, and plain fractions already as floats.
"""

Records = dict[str, list[Any]]
"""Columns of plain Python values, as JSON and SQLite hold them."""

Mask = NDArray[np.bool_]
Positions = NDArray[np.int64]


class GridRow(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def reach(self) -> int:
        """The number of cells up to the last that holds something."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)


@dataclass
class Grid:
    """Rows held by column. For each row, its line and the number of cells that it came with.

    `beyond` holds, by line, any cells to the right of the last column.
    """

    columns: list[Cells]
    lines: Positions
    counts: Positions
    beyond: dict[int, list[str]]
    decimal: str = "."
    """The decimal sign that any columns of floats were written with."""
    marks: frozenset[str] = frozenset()
    """The less usual marks for a gap that those columns had."""

    @classmethod
    def of(cls, rows: Iterable[GridRow], width: int, context: ReadContext) -> "Grid":
        pieces: list[list[Cells]] = [[] for _ in range(width)]
        lines: list[int] = []
        counts: list[int] = []
        beyond: dict[int, list[str]] = {}
        rest = iter(rows)
        for batch in iter(lambda: list(islice(rest, 1 + 500_000 // width)), []):
            context.check_size(len(lines) + len(batch), width)
            lines += [row.line for row in batch]
            counts += [len(row.cells) for row in batch]
            beyond |= {line: cells[width:] for line, cells in batch if any(cells[width:])}
            across = zip_longest([""] * width, *(row.cells for row in batch), fillvalue="")
            for piece, cells in zip(pieces, across, strict=False):
                piece.append(trimmed(pa.array(cells[1:], pa.string())))
        columns = [pa.chunked_array(piece, pa.string()) for piece in pieces]
        return cls(columns, np.array(lines, np.int64), np.array(counts, np.int64), beyond)

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, positions: Any) -> list[GridRow]:
        """The rows at these positions, each as wide as the grid."""
        positions = np.asarray(positions, np.int64)
        if len(positions) <= 200:  # Arrow's take would first join each column's chunks.
            taken = [[column[i].as_py() for i in positions] for column in self.columns]
        else:
            taken = [column.take(positions).to_pylist() for column in self.columns]
        cells = [["" if c is None else str(c) for c in row] for row in zip(*taken, strict=True)]
        return [
            GridRow(int(line), row) for line, row in zip(self.lines[positions], cells, strict=True)
        ]

    def filled(self) -> Positions:
        """How many cells of each row hold something."""
        filled = np.full(len(self), len(self.columns))
        for column in self.columns:
            if column.null_count:
                filled -= mask(column.is_null())
        return filled

    def only(self, kept: Mask) -> "Grid":
        if kept.all():
            return self
        # A dictionary would go on listing the labels of the rows that are gone.
        columns = [(as_text(c) if is_coded(c) else c).filter(pa.array(kept)) for c in self.columns]
        return replace(self, columns=columns, lines=self.lines[kept], counts=self.counts[kept])


def mask(flags: Any) -> Mask:
    """Arrow's booleans as NumPy's; null is False."""
    return np.asarray(flags.fill_null(False), dtype=bool)


def is_coded(cells: Cells) -> bool:
    return bool(pa.types.is_dictionary(cells.type))


def as_text(cells: Cells) -> Cells:
    return cells.cast(pa.string())


def matches(cells: Cells, pattern: str) -> Mask:
    """Which cells the pattern matches whole. Floats match nothing."""
    if cells.type == pa.float64():
        return np.zeros(len(cells), bool)
    if is_coded(cells):
        found = matches(cells.dictionary, pattern)
        return (
            mask(pa.array(found).take(cells.indices)) if found.any() else np.zeros(len(cells), bool)
        )
    return mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def factorized(cells: Cells) -> tuple[Cells, Positions]:
    """The distinct cells, and each cell's position among them. A gap's is one past the last."""
    distinct = pc.unique(cells).drop_null()
    return distinct, np.asarray(pc.index_in(cells, distinct).fill_null(len(distinct)))


def without(cells: Cells, marks: Iterable[str]) -> Cells:
    """The cells, emptied wherever they are one of the marks."""
    marked = pc.is_in(cells, pa.array(list(marks), pa.string()))
    return pc.if_else(marked, None, cells) if pc.any(marked).as_py() else cells


def without_empty(cells: Cells) -> Cells:
    lengths = pc.binary_length(cells)
    return pc.if_else(pc.equal(lengths, 0), None, cells) if pc.min(lengths).as_py() == 0 else cells


def trimmed(cells: Cells) -> Cells:
    if is_coded(cells):
        labels, codes = trimmed(cells.dictionary), cells.indices
        if labels.null_count:
            codes = pc.if_else(labels.is_valid().take(codes), codes, None)
        return pa.DictionaryArray.from_arrays(codes, labels.fill_null(""), safe=False)
    return without_empty(pc.utf8_trim(cells, " \t\r\n\0\u00a0\u200b\ufeff\x1a"))
