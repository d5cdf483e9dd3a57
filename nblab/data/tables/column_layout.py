"""The raw columns of the training data, and how new rows are matched to them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.messages import listed
from nblab.data.protocols import Rereadable, RowSource, TableSource
from nblab.data.tables import conversion, time_index
from nblab.data.tables.calendar import Calendar
from nblab.data.tables.cell_encoding import as_categories, from_frame, plain_label, refuse_extremes
from nblab.data.tables.column_formats import ColumnFormats
from nblab.data.tables.conversion import Arrays, Coded
from nblab.data.tables.feature_table import (
    Array,
    ColumnInfo,
    FeatureTable,
    Kind,
    Side,
    TableContext,
)
from nblab.data.tables.named_arrays import Shape, arrays_among, flattened, has_arrays
from nblab.data.tables.row_errors import RowError

CLASS = "class"
"""The name of the one target that a set of one-hot columns becomes."""


@dataclass(frozen=True)
class ColumnLayout:
    """The name, kind and role of each raw column. It is saved, so it holds plain values only."""

    setting: TableContext
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    kinds: dict[str, Kind]
    """Of every column of the table, used or not."""
    named: bool
    """False if the columns came as arrays and were given names here."""
    flat: bool = True
    """Whether a single target is (rows,) rather than (rows, 1)."""
    series: bool = False
    one_hot: bool = False
    """Whether the targets are one column for each class."""
    scale: bool = True
    """Whether numbers are scaled automatically."""
    row_shape: tuple[int, ...] | None = None
    """The shape of one row, if it is an image or the like."""
    one_scale: bool = False
    """Whether all the inputs are one quantity, as an image's pixels are."""
    named_shapes: dict[str, Shape] | None = None
    """Named arrays that lie side by side in the inputs, too many to name column by column."""
    sequences: str | int | None = None
    """The column that says which sequence a row is in, or the length of every sequence."""
    unused: tuple[str, ...] = ()
    """Inputs that never reach the net, which new rows may leave out."""
    column_formats: ColumnFormats = field(default_factory=dict)
    """How the columns of the training file were read."""
    calendar: Calendar | None = None
    """Of a series that has dates or years."""

    @property
    def time_columns(self) -> tuple[str, ...]:
        return self.calendar.columns if self.calendar else ()

    def reads_targets(self, *, labelled: bool) -> bool:
        """Whether rows must come with their targets: to be scored, or as a series' own past."""
        return bool(self.targets) and (labelled or self.setting.ahead > 0)

    def formats_in_use(self, *, with_targets: bool = True) -> ColumnFormats:
        return {
            n: self.column_formats[n]
            for n in self.required_columns(with_targets)
            if n in self.column_formats
        }

    def as_trained(self, rows: Any, *, labelled: bool) -> Any:
        """Data from a file, read as the training file was. Any other rows are as they came."""
        if not isinstance(rows, Rereadable):
            return rows
        return rows.read_like(self.formats_in_use(with_targets=labelled or self.setting.ahead > 0))

    def table(self, rows: pd.DataFrame | Arrays | Coded, *, labelled: bool) -> FeatureTable:
        """`rows` before the first plugin, with their targets if `labelled`."""
        with_targets = self.reads_targets(labelled=labelled)
        index, source = np.arange(len(rows)), None
        if isinstance(rows, Arrays) and not self._fits(rows, with_targets):
            rows = self._name_arrays(rows, with_targets)
        if isinstance(rows, Arrays):
            inputs = Side("inputs", self._numeric_inputs, rows.x)
            targets = self._array_targets(rows.y) if with_targets and rows.y is not None else None
        elif isinstance(rows, Coded):
            inputs = rows.inputs.pick(self.inputs)
            targets = self._as_declared(rows.targets) if with_targets else None
        else:
            source = self._matched(rows, with_targets)
            inputs = from_frame("inputs", source, self.inputs, self.kinds)
            targets = self._frame_targets(source) if with_targets else None
        refuse_extremes(inputs, index)
        if targets is not None:
            refuse_extremes(targets, index)
            targets = self._as_class(targets) if self.one_hot else targets
            if self.setting.ahead:
                # A copy, because a plugin may treat a series' past and its future differently.
                inputs = inputs.beside(targets)
        targets = targets if labelled else None
        ready, training = np.ones(len(rows), bool), np.zeros(len(rows), bool)
        table = FeatureTable(inputs, targets, self.setting, index, ready, training, targets, source)
        if self.sequences is not None:
            table = self._in_sequences(table)
        return time_index.in_time_order(self._dated(table)) if self.series else table

    def time_index(self, frame: pd.DataFrame | None) -> tuple[time_index.TimeColumns, Array] | None:
        """The columns that hold the time, and each row's time in seconds."""
        if frame is None:
            return None
        found = time_index.time_indexes(frame, self.kinds, self.targets if self.calendar else None)
        columns = self.calendar and self.calendar.columns
        if columns not in found:
            columns = time_index.likeliest(found, several=self.sequences is not None)
        return (columns, found[columns]) if columns else None

    def _dated(self, table: FeatureTable) -> FeatureTable:
        if (found := self.time_index(table.source)) is None:
            return table
        regular = self.calendar is not None and self.calendar.unit is not None
        periods = self.calendar.periods(found[1]) if self.calendar and regular else None
        return replace(table, times=found[1], periods=periods)

    def _in_sequences(self, table: FeatureTable) -> FeatureTable:
        """Rows that come without the column are one sequence."""
        if isinstance(self.sequences, int):
            return replace(table, sequence=table.index // self.sequences)
        frame = pd.DataFrame() if table.source is None else table.source
        if not (keys := [key for key in frame.columns if str(key) == self.sequences]):
            return replace(table, sequence=np.zeros(len(table), np.intp))
        numbers, labels = pd.factorize(frame[keys[0]])
        if len(lost := np.flatnonzero(numbers < 0)):
            raise RowError(f"Column {self.sequences!r} has a gap", lost[0], ". Name its sequence.")
        names = tuple(str(plain_label(label)) for label in labels)
        return replace(table, sequence=numbers, sequence_names=names)

    def receive(self, rows: Any, *, labelled: bool) -> pd.DataFrame | Arrays:
        """Rows in any shape, one row alone included, as `table` takes them."""
        plain = isinstance(rows, np.ndarray | pd.DataFrame | Arrays | list | dict)
        # A stream is scored on a sample, but a prediction must answer every row.
        if not plain and isinstance(rows, RowSource if labelled else TableSource):
            rows = self.as_trained(rows, labelled=labelled).for_scoring()
        if isinstance(rows, Arrays):
            return rows
        if self.named_shapes and isinstance(rows, Mapping):
            return Arrays(conversion.as_floats(flattened(rows, self.named_shapes)))
        wanted = self.required_columns(self.reads_targets(labelled=labelled))
        if isinstance(rows := conversion.in_pandas(rows), pd.Series):
            if set(wanted) <= set(map(str, rows.index[: 2 * len(self.setting.header)])):
                return rows.to_frame().T
            if len(wanted) == 1:
                return rows.to_frame(wanted[0])
        if isinstance(rows, Mapping) and has_arrays(rows) and self._is_one_row(rows):
            rows = {name: np.asarray(part)[None] for name, part in rows.items()}
        if (frame := conversion.as_frame(rows)) is not None:
            return frame
        array = conversion.as_array(rows, "The rows")
        if not len(array):
            array = np.empty((0, len(wanted)))
        one_row = (array.ndim == 1 and len(wanted) > 1) or array.shape == self.row_shape
        matrix = conversion.as_matrix(array[None] if one_row else array)
        return Arrays(conversion.as_floats(matrix) if conversion.is_numeric(matrix) else matrix)

    @cached_property
    def arrays(self) -> dict[str, Shape]:
        """The shape of a row of each named array."""
        return arrays_among(self.setting.header) if self.named else {}

    def _is_one_row(self, rows: Mapping[Any, Any]) -> bool:
        return all(np.shape(part) == self.arrays.get(str(name), ()) for name, part in rows.items())

    @cached_property
    def all_numbers(self) -> bool:
        return all(self.kinds[name] == "number" for name in self.inputs)

    @cached_property
    def _numeric_inputs(self) -> tuple[ColumnInfo, ...]:
        return tuple(ColumnInfo(name, (name,)) for name in self.inputs)

    def required_columns(self, with_targets: bool) -> list[str]:
        unused = set(self.unused)
        return [name for name in self.declared_columns(with_targets) if name not in unused]

    def declared_columns(self, with_targets: bool) -> list[str]:
        if not with_targets:
            return list(self.inputs)
        taken = {*self.inputs, *self.targets}
        return [name for name in self.setting.header if name in taken]

    def _fits(self, rows: Arrays, with_targets: bool) -> bool:
        """Whether the matrix can be used as it is, without going through pandas."""
        return (
            self.all_numbers
            and rows.x.dtype.kind == "f"
            and rows.x.shape[1] == len(self.inputs)
            and (not with_targets or len(rows.targets) == len(self.targets))
        )

    def _name_arrays(self, rows: Arrays, with_targets: bool) -> pd.DataFrame:
        if not self.named and (*rows.inputs, *rows.targets) == self.setting.header:
            return rows.frame()
        apart = with_targets and rows.y is not None
        names = self._names_for(rows.x.shape[1], with_targets and not apart)
        frame = pd.DataFrame(rows.x, columns=names)
        if apart and rows.y is not None:
            if len(rows.targets) != len(self.targets):
                raise ValueError(
                    f"y should have {len(self.targets)} columns ({listed(self.targets)}), "
                    f"but it has {len(rows.targets)}."
                )
            frame[list(self.targets)] = conversion.target_frame(rows.y)
        return frame

    def _names_for(self, width: int, with_targets: bool) -> list[str]:
        declared = self.declared_columns(with_targets)
        for names in (declared, self.required_columns(with_targets)):
            if len(names) == width:
                return names
        if with_targets and width == len(self.inputs):
            raise ValueError(
                f"These rows have their {width:,} inputs, but the target {listed(self.targets)} "
                "is needed too. Give nl.Data(x, y)."
            )
        raise ValueError(
            f"Each row should have {len(declared):,} columns ({listed(declared)}), but these have "
            f"{width:,}. Give them in that order, or as a DataFrame with those names."
        )

    def _matched(self, frame: pd.DataFrame, with_targets: bool) -> pd.DataFrame:
        present = set(map(str, frame.columns))
        for name, shape in arrays_among(map(str, frame.columns)).items() if self.arrays else ():
            if shape != self.arrays.get(name, shape) and not present <= set(self.setting.header):
                raise ValueError(
                    f"Each row of {name!r} should have shape {self.arrays[name]}, "
                    f"but it has {shape}."
                )
        missing = [name for name in self.required_columns(with_targets) if name not in present]
        if not missing:
            return frame
        if not self.named and not present & set(self.inputs):
            return frame.set_axis(self._names_for(frame.shape[1], with_targets), axis=1)
        why = (
            " A series is predicted from its own past, so its target is needed too."
            if self.series and set(missing) & set(self.targets)
            else ""
        )
        raise ValueError(
            f"The rows lack the column {listed(missing)}; they have {listed(frame.columns)}. "
            f"Columns are matched by name: add or rename it, or train without it.{why}"
        )

    def _frame_targets(self, frame: pd.DataFrame) -> Side:
        return from_frame("targets", frame, self.targets, self.kinds)

    def _array_targets(self, y: Array) -> Side:
        # Whole numbers past 2**53 may be labels, and a float would not tell them apart.
        if y.dtype.kind == "f" or (
            y.dtype.kind in "iu" and float(np.abs(y).max(initial=0)) < 2**53
        ):
            values = conversion.as_floats(conversion.as_matrix(y))
            return self._as_declared(Side.of_numbers("targets", self.targets, values))
        return self._frame_targets(conversion.target_frame(y).set_axis(list(self.targets), axis=1))

    def _as_declared(self, targets: Side) -> Side:
        kinds = [self.kinds[name] for name in targets.names]
        if kinds == [column.kind for column in targets.columns]:
            return targets
        if set(kinds) == {"category"}:
            return as_categories(targets)
        return self._frame_targets(targets.frame())

    def _as_class(self, targets: Side) -> Side:
        values = targets.values
        known = ~np.isnan(values).any(axis=1)
        wrong = np.flatnonzero(known & ~one_hot_rows(values))
        if len(wrong):
            raise RowError(
                f"The targets {listed(self.targets)} hold {listed(values[wrong[0]].tolist())}",
                wrong[0],
                ", but one-hot targets must have a single 1 in each row.",
            )
        labels = self.targets if self.named else tuple(range(len(self.targets)))
        codes = np.where(known, values.argmax(axis=1), np.nan)
        return Side(
            "targets", (ColumnInfo(CLASS, self.targets, "category", labels),), codes[:, None]
        )

    def reads_like(self, other: "ColumnLayout") -> bool:
        """Whether both take the same columns, in any order, in the same way."""

        def essentials(layout: ColumnLayout) -> object:
            used = {name: layout.kinds[name] for name in (*layout.inputs, *layout.targets)}
            how = layout.one_hot, layout.scale, layout.setting.classes, layout.series
            return used, layout.targets, how

        return essentials(self) == essentials(other)

    def reading(self, names: list[str], kind: Kind) -> "ColumnLayout":
        return replace(self, kinds=self.kinds | dict.fromkeys(names, kind))

    def __repr__(self) -> str:
        return f"<ColumnLayout: {listed(self.inputs)} -> {listed(self.targets)}>"


def one_hot_rows(values: Array) -> Array:
    """Which rows hold a single 1 among zeros, or among -1s."""
    on = values == 1
    return np.asarray((on.sum(axis=1) == 1) & (on | (values == 0) | (values == -1)).all(axis=1))
