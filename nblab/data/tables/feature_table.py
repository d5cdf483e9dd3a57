"""What plugins take and return: matrices of inputs and targets, with named columns."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nblab.data.messages import listed
from nblab.data.tables.one_hot_matrix import OneHotMatrix, hstack

Array = NDArray[Any]
Kind = Literal["number", "category", "date"]
Role = Literal["inputs", "targets"]

SECONDS_A_DAY = 86_400


class ColumnInfo(NamedTuple):
    """What one column of the matrix means. In every kind, a gap is NaN."""

    name: str
    origins: tuple[str, ...]
    """The columns of the user's table that it was made from."""
    kind: Kind = "number"
    """A category is held as its position in `labels`, a date as seconds since 1970."""
    labels: tuple[Any, ...] = ()
    scaled: bool = False

    def is_among(self, names: set[str]) -> bool:
        """A name also stands for the columns made from it, such as its taps or categories."""
        return self.name in names or names.issuperset(self.origins)


@dataclass(frozen=True)
class Side:
    """The inputs, or the targets, of some rows. `values` is (rows, columns) and never written."""

    role: Role
    columns: tuple[ColumnInfo, ...]
    values: Array

    @classmethod
    def of_numbers(cls, role: Role, names: Iterable[str], values: Array) -> Self:
        return cls(role, tuple(ColumnInfo(name, (name,)) for name in names), values)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def with_values(self, values: Array) -> "Side":
        """The same columns with other values."""
        return Side(self.role, self.columns, values)

    def pick(self, names: Sequence[str]) -> "Side":
        if list(names) == self.names:
            return self
        places = self._places(names)
        return Side(self.role, tuple(self.columns[p] for p in places), self.values[:, places])

    def where(self, wanted: Callable[[ColumnInfo], bool]) -> "Side":
        """The columns that pass a test."""
        return self.pick([column.name for column in self.columns if wanted(column)])

    def plain(self) -> "Side":
        """Without the one-hot columns that are stored as codes."""
        if not isinstance(self.values, OneHotMatrix):
            return self
        plain = np.repeat(
            *zip(*((c.on is None, c.width) for c in self.values.columns), strict=True)
        )
        return self.pick(
            [name for name, is_plain in zip(self.names, plain, strict=True) if is_plain]
        )

    def swap(self, names: Sequence[str], new: "Side") -> "Side":
        """With `new` for the named columns: in their places if it has as many, else at the end."""
        if list(names) == self.names:
            return new
        if len(names) != len(new.columns):
            leaving = set(names)
            return self.pick([name for name in self.names if name not in leaving]).beside(new)
        places = self._places(names)
        columns = list(self.columns)
        for place, column in zip(places, new.columns, strict=True):
            columns[place] = column
        if isinstance(self.values, OneHotMatrix):
            return Side(self.role, tuple(columns), self.values.with_columns(places, new.values))
        values = self.values.astype(np.result_type(self.values.dtype, new.values.dtype))
        values[:, places] = new.values
        return Side(self.role, tuple(columns), values)

    def beside(self, other: "Side") -> "Side":
        return Side(self.role, self.columns + other.columns, hstack([self.values, other.values]))

    def frame(self) -> pd.DataFrame:
        """As the user would write it, with labels and dates."""
        frame = pd.DataFrame(np.asarray(self.values), columns=self.names, copy=True)
        for column, values in zip(self.columns, self.values.T, strict=True):
            if column.kind == "date":
                frame[column.name] = pd.to_datetime(values, unit="s")
            elif column.kind == "category":
                frame[column.name] = decode(values, column.labels)
        return frame

    def _places(self, names: Sequence[str]) -> list[int]:
        place = {column.name: p for p, column in enumerate(self.columns)}
        return [place[name] for name in names]

    def __repr__(self) -> str:
        return f"<{len(self.values):,} rows of {self.role} {listed(self.names)}>"


@dataclass(frozen=True)
class TableContext:
    """What a plugin may know about the whole table and the net."""

    header: tuple[str, ...]
    """Every column of the user's table."""
    ahead: int = 0
    """How many rows the target lies after the last one the net may see. 0 without `Windows`."""
    classes: bool = False
    """Whether the net ends in a Softmax."""
    seed: int = 0

    def name(self, key: Hashable) -> str:
        """A column's name, given its name or its position."""
        width = len(self.header)
        if isinstance(key, int) and -width <= key < width and str(key) not in self.header:
            return self.header[key]
        return str(key)


@dataclass(frozen=True)
class FeatureTable:
    """The rows between two plugins of a chain. Every array has one entry for each row."""

    inputs: Side
    targets: Side | None
    setting: TableContext
    index: Array
    """Each row's position in the user's table."""
    ready: Array
    """False for the first rows of a series, which have too few rows before them."""
    training: Array
    """True for training rows. All false once the chain is fitted."""
    actual: Side | None = None
    """The targets in their own units."""
    source: pd.DataFrame | None = None
    """The user's table, for the columns that are neither inputs nor targets."""
    repeats: Array | None = None
    """How many times each row is trained on."""
    bases: dict[object, Array] = field(default_factory=dict)
    """By plugin, the value for each row that it needs to undo its change to the targets."""
    sequence: Array | None = None
    """A number for each row's sequence, if there are several. Each one's rows lie together."""
    sequence_names: tuple[str, ...] = ()
    """By that number, if a column names them."""
    times: Array | None = None
    """Of a series with dates: seconds since 1970."""
    periods: Array | None = None
    """The same as a count of its calendar's periods, if it has one."""

    def __len__(self) -> int:
        return len(self.index)

    def starts(self) -> Array:
        """The first row of each sequence."""
        if self.sequence is None:
            return np.zeros(1, np.intp)
        return np.flatnonzero(np.diff(self.sequence, prepend=-1))

    def sequence_slices(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([*self.starts(), None])]

    def ages(self, counted: Array | None = None) -> Array:
        """For each row, how many `counted` rows came before it in its sequence."""
        before = np.arange(len(self)) if counted is None else np.cumsum(counted) - counted
        starts = self.starts()
        return np.asarray(before - np.repeat(before[starts], np.diff(starts, append=len(self))))

    def time_steps(self) -> Array:
        """A whole number that rises by 1 from row to row, and by 1 more for each absent period."""
        if self.periods is None or not (known := np.isfinite(self.periods)).any():
            return np.arange(len(self))
        rows = np.arange(len(self))
        periods = np.interp(rows, rows[known], self.periods[known])
        steps = np.maximum(np.round(np.diff(periods, prepend=periods[0])), 1).astype(np.int64)
        steps[self.starts()] = 1
        return np.cumsum(steps) - 1

    def earlier(self, lag: int) -> Array:
        """For each row, the latest one at least `lag` periods before it in its sequence, or -1."""
        rows = np.arange(len(self)) - lag
        if self.periods is not None:
            rows = (time_steps := self.time_steps()).searchsorted(time_steps - lag, "right") - 1
        return np.where(rows >= np.arange(len(self)) - self.ages(), rows, -1)

    def sides(self) -> list[Side]:
        return [self.inputs] if self.targets is None else [self.inputs, self.targets]

    def with_side(self, side: Side) -> "FeatureTable":
        if side.role == "inputs":
            return replace(self, inputs=side)
        return replace(self, targets=side)

    def training_values(self, side: Side) -> Array:
        """The only values a plugin may learn from."""
        rows = self.training & self.ready
        return side.values if rows.all() else rows_of(side.values, rows)

    def take(self, rows: Array | slice) -> "FeatureTable":
        def taken(side: Side | None) -> Side | None:
            return side and side.with_values(rows_of(side.values, rows))

        return replace(
            self,
            inputs=self.inputs.with_values(rows_of(self.inputs.values, rows)),
            targets=taken(self.targets),
            actual=taken(self.actual),
            index=self.index[rows],
            ready=self.ready[rows],
            training=self.training[rows],
            repeats=None if self.repeats is None else self.repeats[rows],
            sequence=None if self.sequence is None else self.sequence[rows],
            times=None if self.times is None else self.times[rows],
            periods=None if self.periods is None else self.periods[rows],
            bases={plugin: base[rows] for plugin, base in self.bases.items()},
        )

    def frame(self) -> pd.DataFrame:
        """Inputs, then targets. A series' own past is left out until it has a name of its own."""
        frame = pd.concat([side.frame() for side in self.sides()], axis=1)
        return frame.loc[:, ~frame.columns.duplicated(keep="last")].set_axis(self.index)

    def __repr__(self) -> str:
        return f"<FeatureTable of {' and '.join(map(repr, self.sides()))}>"


def rows_of(array: Array, rows: Array | slice) -> Array:
    """`array[rows]` for positions, a mask or a slice, by the quickest way for its layout."""
    if isinstance(rows, slice) or isinstance(array, OneHotMatrix):
        return array[rows]
    positions = np.flatnonzero(rows) if rows.dtype == bool else rows
    if array.flags.f_contiguous and not array.flags.c_contiguous:
        return array.T.take(positions, axis=-1).T
    return array.take(positions, axis=0)


def decode(codes: Array, labels: Sequence[Any]) -> Array:
    """The label for each position in `labels`, and None for each gap.

    >>> decode(np.array([1, np.nan, 0]), ["no", "yes"]).tolist()
    ['yes', None, 'no']
    """
    gaps = np.isnan(codes)
    if gaps.any():
        return label_array([*labels, None])[np.where(gaps, -1, codes).astype(np.intp)]
    return label_array(labels)[codes.astype(np.intp)]


def label_array(labels: Sequence[Any]) -> Array:
    """Numbers and truth values keep their type; NumPy would turn a mixture into text."""
    plain = {type(label) for label in labels} in ({int}, {float}, {bool}, {int, float})
    return np.array(labels, dtype=None if plain else object)


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
