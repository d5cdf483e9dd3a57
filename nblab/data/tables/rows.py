"""Fully prepared rows, as the float32 matrices that training takes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nblab.data.messages import listed
from nblab.data.tables import one_hot_matrix
from nblab.data.tables.cell_encoding import refuse_extremes
from nblab.data.tables.feature_table import Array, FeatureTable, Side, rows_of
from nblab.user_warnings import warn

_BLOCK_CELLS = 2**22


@dataclass(frozen=True)
class Rows:
    """`x` and `y` are float32, C-contiguous and finite. Either may be a `OneHotMatrix`."""

    x: Array
    """(rows, inputs)"""
    y: Array | None
    """(rows, outputs)"""
    index: Array
    """Each row's position in `data.frame`."""
    actual: Array | None = None
    """(rows, targets): numeric targets in their own units, which float32 could not keep."""
    bases: dict[object, Array] = field(default_factory=dict)
    """By plugin, the value for each row that it needs to undo its change to the targets."""
    ages: Array | None = None
    """float32: rows since each row's sequence began, if the data has `sequences`."""

    def take(self, rows: Array | slice) -> "Rows":
        """The rows at these positions."""
        if not isinstance(rows, slice) and np.array_equal(rows, np.arange(len(self))):
            return self
        y, actual, ages = (
            a if a is None else rows_of(a, rows) for a in (self.y, self.actual, self.ages)
        )
        bases = {plugin: rows_of(base, rows) for plugin, base in self.bases.items()}
        return Rows(rows_of(self.x, rows), y, self.index[rows], actual, bases, ages)

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        outputs = 0 if self.y is None else self.y.shape[1]
        return f"<{len(self):,} rows: {self.x.shape[1]:,} in, {outputs:,} out>"


def block_size(width: int) -> int:
    """So few rows that a plain matrix of them, `width` wide, stays small."""
    return max(1, _BLOCK_CELLS // width) if width > one_hot_matrix.WIDE else sys.maxsize


def in_blocks(rows: int, width: int) -> list[slice]:
    step = min(block_size(width), max(1, rows))
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]


def labelled_rows(table: FeatureTable) -> Array:
    """Which rows have every target."""
    values = None if table.targets is None else one_hot_matrix.stored_in(table.targets.values)
    if values is None or not np.isnan(values.min(initial=0)):
        return np.ones(len(table), bool)
    return np.asarray(~np.isnan(values).any(axis=1))


def encoded(table: FeatureTable) -> Rows:
    """Every row of the table, usable or not."""
    y = None if table.targets is None else checked_float32(table.targets, table)
    actual = table.actual
    numeric = actual is not None and all(column.kind == "number" for column in actual.columns)
    own = actual.values if actual is not None and numeric else None
    ages = None
    if table.sequence is not None:
        ages = table.ages(labelled_rows(table) & table.ready).astype(np.float32)
    return Rows(checked_float32(table.inputs, table), y, table.index, own, table.bases, ages)


def checked_float32(side: Side, table: FeatureTable) -> Array:
    refuse_extremes(side, table.index, " once it is prepared")
    return one_hot_matrix.as_float32(side.values)  # type: ignore[no-any-return]


def on_missing_targets(missing: int, rows: int, targets: Sequence[object]) -> str:
    return (
        f"{missing:,} of {rows:,} rows are left out because their target {listed(targets)} "
        "is missing."
    )


def warn_of_missing_targets(missing: int, rows: int, targets: Sequence[object]) -> str:
    warn(note := on_missing_targets(missing, rows, targets))
    return note
