"""Autoregressive forecasts: each prediction becomes an input of the next."""

import copy
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.plugins import Filter, Plugin, Select
from nblab.data.preparation.array_transform import window_transform
from nblab.data.preparation.pipeline import Forward, Preparation
from nblab.data.tables.calendar import Calendar
from nblab.data.tables.cell_encoding import seconds
from nblab.data.tables.column_layout import ColumnLayout
from nblab.data.tables.feature_table import Array, FeatureTable
from nblab.data.tables.time_index import INDEX, part_named

ROWS_OF_CONTEXT = 2000
"""Each step is predicted from at most this many rows before it."""


def _leaves_inputs(plugin: Plugin) -> bool:
    return isinstance(plugin, Filter | Select)


class Forecaster:
    def __init__(self, preparation: Preparation, forward: Forward, *, in_order: bool) -> None:
        self._layout = layout = preparation.layout
        self._forward, self._in_order = forward, in_order
        # It is given one sequence at a time, with a row for every period.
        names = layout.sequences if isinstance(layout.sequences, str) else None
        self._preparation = copy.copy(preparation)
        self._preparation.layout = replace(layout, sequences=names, calendar=None)
        self._filters = [
            p for p in takewhile(_leaves_inputs, preparation.chain) if isinstance(p, Filter)
        ]
        self._preparation.chain = tuple(p for p in preparation.chain if not isinstance(p, Filter))
        self._reach = sum(plugin.warm_up(layout.setting.ahead) for plugin in preparation.chain)
        self._targets = list(layout.targets)
        self._dated = [name for name in layout.inputs if layout.kinds[name] == "date"]
        self._fed = self._columns_to_feed()

    def forecast(self, steps: int, after: Any) -> Any:
        is_data = isinstance(after, Data)
        named = after.named if is_data else isinstance(after, pd.DataFrame | pd.Series)
        frame = self._as_frame(self._layout.as_trained(after, labelled=True))
        layout, table = self._in_time_order(frame, is_data)
        sequences = table.sequence_slices()
        by_name = named and isinstance(layout.sequences, str) and len(sequences) > 1
        results = [
            self._continued(frame, table.take(rows), steps, is_data=is_data)
            for rows in (sequences if by_name else sequences[-1:])
        ]
        result = results[0]
        if by_name:
            names = frame[layout.sequences].iloc[table.index[table.starts()]]
            result = pd.concat(results, keys=names.tolist(), names=[layout.sequences])
        answers = result.infer_objects().squeeze(axis="columns")
        return answers if named else np.asarray(answers)

    def _columns_to_feed(self) -> list[str]:
        """Under Windows, the targets themselves. Otherwise the inputs, one for each target."""
        layout = self._layout
        foreseen = (*self._dated, *layout.unused, *layout.time_columns)
        inputs = [name for name in layout.inputs if name not in foreseen]
        if layout.setting.ahead and inputs:
            raise ValueError(
                f"A forecast would need future values of {', '.join(inputs[:20])}. Make them "
                "targets too, leave them out of the inputs, or add rows for them and use predict."
            )
        if not layout.setting.ahead and len(inputs) != len(layout.targets):
            raise ValueError(
                f"A forecast feeds the outputs back in, but the net has {len(inputs)} inputs and "
                f"{len(layout.targets)} targets. Use data | Windows(taps), or "
                "Data(series[:-1], series[1:])."
            )
        return inputs or list(layout.targets)

    def _as_frame(self, after: Any) -> pd.DataFrame:
        fed = self._fed
        if isinstance(after, Data | pd.DataFrame):
            frame = after.frame if isinstance(after, Data) else after
        elif not isinstance(after, pd.Series | np.ndarray | list):
            raise ValueError("A forecast goes on from some rows. Give them as after=….")
        elif np.size(after) == len(after) * len(fed) > 0:
            index = after.index if isinstance(after, pd.Series) else None
            frame = pd.DataFrame(np.asarray(after).reshape(len(after), -1), index, fed)
        else:
            raise ValueError(f"after must have at least one row of the {len(fed)} columns {fed}.")
        return frame.rename(columns=str)

    def _in_time_order(
        self, frame: pd.DataFrame, is_data: bool
    ) -> tuple[ColumnLayout, FeatureTable]:
        """The rows that a Filter ahead of the windows keeps, each sequence's oldest first."""
        layout = self._layout
        if isinstance(layout.sequences, int) and not is_data:
            layout = replace(layout, sequences=None)
        needed = [name for name in layout.inputs if name not in layout.unused]
        if missing := [name for name in (*self._fed, *needed) if name not in frame]:
            raise ValueError(f"after has no column {missing[0]!r}.")
        table = layout.table(frame, labelled=False)
        for plugin in self._filters:
            table = plugin.transform(table)
        if not len(table):
            raise ValueError("Filter keeps none of the rows that the forecast would go on from.")
        return layout, table

    def _continued(
        self, frame: pd.DataFrame, table: FeatureTable, steps: int, *, is_data: bool
    ) -> pd.DataFrame:
        """The next values of one sequence."""
        fed, targets = self._fed, self._targets
        time_steps = table.time_steps() if fed == targets else np.arange(len(table))
        recent = time_steps > time_steps[-1] - ROWS_OF_CONTEXT
        table, periods = table.take(recent), time_steps[recent] - time_steps[recent][0]
        known = int(periods[-1]) + 1
        rows = self._with_blank_rows(frame.iloc[table.index], table, periods, known + steps + 1)
        places = rows.columns.get_indexer(pd.Index(fed))
        if fed != targets and is_data and set(targets) <= set(rows):
            # Here a target is the next row's input, so the last target is the newest value.
            _refuse_unrelated(rows.iloc[:known], fed, targets)
            rows.iloc[known, places] = rows[targets].iloc[known - 1].to_numpy()
            known += 1
        # For a period that is absent or blank, the net's own prediction beats the value before it.
        blank = rows[fed].iloc[periods].isna().all(axis=1).to_numpy() & (fed == targets)
        there = periods if blank.all() else periods[~blank]
        latest = np.arange(max(self._reach, there[-1] - 3 * self._reach), periods[-1] + 1)
        for row in np.setdiff1d(latest, there):
            rows.iloc[row, places] = self._predicted(rows, row)
        done = known + (0 if self._in_order else self._fill_by_arrays(rows, known, steps))
        for row in range(done, known + steps):
            rows.iloc[row, places] = self._predicted(rows, row)
        result = rows[fed].iloc[known : known + steps].set_axis(targets, axis="columns")
        if isinstance(result.index, pd.RangeIndex):
            result.index = pd.RangeIndex(1, steps + 1, name="ahead")
        elif self._counts_years(table):
            result.index = pd.DatetimeIndex(result.index).year.rename("year")
        return result

    def _counts_years(self, table: FeatureTable) -> bool:
        """Whether the rows are told apart by whole years alone."""
        calendar, frame = self._layout.calendar, table.source
        if calendar is None or frame is None or len(calendar.columns) > 1:
            return False
        name = calendar.columns[0]
        column = frame[name] if name in frame else frame.index.get_level_values(-1)
        return column.dtype.kind in "iuf"

    def _predicted(self, rows: pd.DataFrame, row: int) -> Array:
        seen = rows.iloc[max(0, row - ROWS_OF_CONTEXT) : row + (self._fed == self._targets)]
        return np.ravel(self._preparation.predict(seen, self._forward).iloc[-1])

    def _fill_by_arrays(self, rows: pd.DataFrame, known: int, steps: int) -> int:
        """Fill rows while each window only needs scaling, as it mostly does. Returns how many."""
        preparation, targets = self._preparation, self._targets
        found = window_transform(preparation.layout, preparation.chain, preparation.input_names)
        if found is None or (rows[targets].dtypes != np.float64).any():
            return 0
        (windows, scaling), values, done = found, rows[targets].to_numpy(copy=True), 0
        first = known - windows.ahead - windows.taps + 1
        while first >= 0 and done < steps:
            if (x := scaling.inputs(values[first + done :][: windows.taps].reshape(1, -1))) is None:
                break
            values[known + done] = np.ravel(preparation.answers(self._forward(x)))
            done += 1
        rows[targets] = values
        return done

    def _with_blank_rows(
        self, known: pd.DataFrame, table: FeatureTable, periods: Array, length: int
    ) -> pd.DataFrame:
        """With a blank row for each period that is absent or to come. Dates become the index."""
        layout = self._layout
        rows = known.set_axis(periods).reindex(pd.RangeIndex(length))
        rows = rows.astype(dict.fromkeys(rows.select_dtypes("number"), np.float64))
        if layout.sequences in rows:
            rows[layout.sequences] = known[layout.sequences].iloc[0]
        calendar = layout.calendar if table.periods is not None else None
        when = layout.time_columns
        dates = None if table.times is None else _dates(table.times, calendar, periods, length)
        for name in (
            name for name, kind in layout.kinds.items() if kind == "date" and name in rows
        ):
            own = (
                dates if name in when else _dates(seconds(known[name], name), None, periods, length)
            )
            if own is not None:
                rows[name] = own
            elif name in self._dated:
                raise ValueError(
                    f"A forecast needs the dates to come, but those in {name!r} do not rise "
                    "steadily. Leave that column out of the inputs."
                )
        if dates is None:
            return rows
        for name in (name for name in when if name != INDEX and layout.kinds[name] == "number"):
            rows[name] = getattr(dates, part_named(name) or "year").to_numpy(np.float64)
        return rows.set_axis(dates)


def dates_of(index: pd.Index) -> pd.DatetimeIndex:
    """The dates that a forecast's index of dates or of years stands for."""
    return pd.DatetimeIndex(index.astype(str) if index.name == "year" else index)


def _dates(
    times: Array, calendar: Calendar | None, periods: Array, length: int
) -> pd.DatetimeIndex | None:
    """One for each period. `times` are those of `periods`. None unless they rise steadily."""
    dated = np.isfinite(times)
    times, periods = times[dated], periods[dated]
    if calendar is None:
        if len(times) < 3 or (np.diff(times) <= 0).any():
            return None
        calendar = Calendar.of((), times)
    elif not len(times):
        return None
    every = calendar.later(times, -1, np.arange(length) - periods[-1]).astype(np.float64)
    every[periods] = times
    return pd.DatetimeIndex(pd.to_datetime(every, unit="s")).round("us")


def _refuse_unrelated(table: pd.DataFrame, inputs: list[str], targets: list[str]) -> None:
    now, earlier = table[inputs].iloc[1:].to_numpy(), table[targets].iloc[:-1].to_numpy()
    if len(now) and np.mean(now == earlier) < 0.5:
        raise ValueError(
            f"A forecast feeds {', '.join(targets)} back in as the next {', '.join(inputs)}, but "
            "in these rows they differ. Use data | Windows(taps), or Data(series[:-1], series[1:])."
        )
