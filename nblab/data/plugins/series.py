"""Plugins for rows that follow one another in time. No input ever depends on a later row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nblab.data.plugins.plugin import Plugin, State, TwoSided
from nblab.data.tables.cell_encoding import as_categories
from nblab.data.tables.feature_table import Array, ColumnInfo, FeatureTable, Side
from nblab.data.tables.statistics import means
from nblab.options import REQUIRED, Option

MOST_WINDOW_CELLS = 500_000_000


class SeriesPlugin(Plugin, abstract=True):
    learns = False

    @property
    def series(self) -> bool:
        return True

    def study(self, part: Side, table: FeatureTable) -> State:
        return {}


class Windows(SeriesPlugin):
    """Pairs each run of `taps` rows with the target `ahead` rows after the last of them.

    The target's own past is among the inputs. A sample belongs to the row of its target, so the
    first `taps + ahead - 1` rows have none. Dates, and columns left out of `columns`, are taken
    from the window's last row only. Of a series with a calendar, `taps` and `ahead` count its
    periods, and one that has no row takes the values of the last that has.

    >>> from nblab.data import Data
    >>> (Data({"v": [1, 2, 3, 4]}, target="v") | Windows(2)).preview()
       v[t-2]  v[t-1]    v
    2     1.0     2.0  3.0
    3     2.0     3.0  4.0
    """

    taps: Option[int] = Option(REQUIRED, kind=int, range=(1, None), help="Rows in each window.")
    ahead = Option(1, range=(1, None), help="Rows from the window's last to the target.")

    kinds = ("number", "category", "date")

    def warm_up(self, ahead: int) -> int:
        return self.lags(ahead)[0]

    def chosen(self, table: FeatureTable) -> list[Side]:
        # Every input must move back in time, or it would hold the very row to be predicted.
        return [table.inputs]

    def study(self, part: Side, table: FeatureTable) -> State:
        if len(table) <= self.warm_up(table.setting.ahead):
            raise ValueError(
                f"{self!r} needs more than {self.warm_up(table.setting.ahead):,} rows, but there "
                f"are {len(table):,}. Use fewer taps."
            )
        if part.values.size * self.taps > MOST_WINDOW_CELLS:
            raise ValueError(
                f"{self!r} would make {part.values.size * self.taps:,} numbers, and the limit is "
                f"{MOST_WINDOW_CELLS:,}. Use nl.Stream.windows, which never copies them."
            )
        named = [column for side in super().chosen(table) for column in side.columns]
        return {"tapped": [c.name for c in named if self.columns or c.kind != "date"]}

    def lags(self, ahead: int) -> range:
        """How far back each row of a window lies, oldest first. `ahead` is the whole chain's."""
        last = self.ahead if ahead else 0
        return range(last + self.taps - 1, last - 1, -1)

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        *earlier, last = self.lags(table.setting.ahead)
        tapped = part.pick(state["tapped"])
        steps = [(tapped, lag) for lag in earlier] + [(part, last)]
        columns = tuple(
            column._replace(name=f"{column.name}[t-{lag}]" if lag else f"{column.name}[t]")
            for side, lag in steps
            for column in side.columns
        )
        values = [delayed(side.values, table, lag) for side, lag in steps]
        return Side(part.role, columns, np.hstack(values))


class Difference(SeriesPlugin, TwoSided):
    """Replaces each value by its change over `lag` rows.

    A target is measured from the last row the net may see, even if `Windows` puts that more than
    `lag` rows back: adding on a later value to undo the change would give the answer away.
    """

    lag = Option(1, range=(1, None), help="Rows between the two values.")

    def warm_up(self, ahead: int) -> int:
        return self.lag

    def lag_for(self, role: str, ahead: int) -> int:
        return max(self.lag, ahead) if role == "targets" else self.lag

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        lag = self.lag_for(part.role, table.setting.ahead)
        base = delayed(carried_forward(part.values), table, lag)
        if part.role == "targets":
            table.bases[self] = base
        return part.with_values(part.values - base)

    def restore(self, part: Side, state: State, bases: dict[object, Array]) -> Side:
        return part.with_values(part.values + bases[self])

    def slope(self, state: State) -> float:
        return 1.0


class SequenceScale(SeriesPlugin):
    """Divides each sequence's targets by their mean size, so that a small one counts as much.

    Their past among the inputs is divided too. A sequence that training did not have goes by its
    first value that is not 0.
    """

    learns = True

    def chosen(self, table: FeatureTable) -> list[Side]:
        names = [] if table.targets is None else table.targets.names
        parts = [part.where(lambda column: column.name in names) for part in super().chosen(table)]
        return [part for part in parts if part.columns]

    def study(self, part: Side, table: FeatureTable) -> State:
        return self.extend({"sizes": {}}, part, table)

    def extend(self, state: State, part: Side, table: FeatureTable) -> State:
        return state | {"sizes": sizes_by_sequence(part, table) | state["sizes"]}

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        if not len(table):
            return part
        if (known := state["sizes"].get(_name_of_the_sequence(table, 0))) is None:
            known = _first_sizes(part.values, table.setting.ahead * (part.role == "targets"))
        sizes = np.broadcast_to(known, part.values.shape)
        if part.role == "targets":
            table.bases[self] = sizes
        return part.with_values(part.values / sizes)

    def restore(self, part: Side, state: State, bases: dict[object, Array]) -> Side:
        return part.with_values(part.values * bases[self])


def _name_of_the_sequence(table: FeatureTable, row: int) -> str:
    named = table.sequence is not None and table.sequence_names
    return table.sequence_names[table.sequence[row]] if named else ""  # type: ignore[index]


def sizes_by_sequence(part: Side, table: FeatureTable) -> dict[str, list[float]]:
    """Each column's mean size over the training rows of each sequence that has some."""
    sizes = {}
    for rows in table.sequence_slices():
        if len(values := part.values[rows][table.training[rows]]):
            size = means(np.abs(values))
            sizes[_name_of_the_sequence(table, rows.start)] = np.where(size > 0, size, 1).tolist()
    return sizes


def _first_sizes(values: Array, lag: int) -> Array:
    """The size of each column's first nonzero value, used only from `lag` rows after it."""
    first = (np.abs(values) > 0).argmax(axis=0)
    size = np.abs(values[first, np.arange(values.shape[1])])
    return np.where((np.arange(len(values))[:, None] >= first + lag) & (size > 0), size, 1.0)


class MovingAverage(SeriesPlugin):
    """Replaces each input by its mean over the last `window` rows. Targets stay as they are."""

    window = Option(3, range=(1, None), help="Rows in the mean, the present one included.")

    def warm_up(self, ahead: int) -> int:
        return self.window - 1

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        # pandas takes a window of periods, in which some may be absent, only as a span of time.
        frame = pd.DataFrame(part.values, table.time_steps().astype("m8[s]"))
        return part.with_values(frame.rolling(f"{self.window}s", min_periods=1).mean().to_numpy())


class TurningPoints(SeriesPlugin, TwoSided):
    """+1 at a peak, -1 at a trough, else 0, counting a reversal only past `min_change` per cent.

    As a target it marks the turn, and the marks are what is predicted. As an input it marks the
    later row that confirms the turn, since nobody could have known sooner.
    """

    min_change = Option(5.0, range=(0, None), help="Per cent by which a series must turn back.")

    learns = True
    scales = True
    redefines_targets = True

    @property
    def reversible(self) -> bool:
        return True

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        marks = np.where(np.isnan(part.values), np.nan, 0.0)
        for place, values in enumerate(part.values.T):
            for turn, confirmed, sign in turns(values, self.min_change):
                if part.role == "inputs":
                    marks[confirmed, place] = sign
                elif table.training[turn] == table.training[confirmed]:
                    # Otherwise a training target would tell what the validation rows do.
                    marks[turn, place] = sign
        columns = tuple(ColumnInfo(c.name, c.origins, scaled=True) for c in part.columns)
        return Side(part.role, columns, marks)

    def transform(self, table: FeatureTable) -> FeatureTable:
        table = super().transform(table)
        state = self.state_of("targets")
        if state is None or table.targets is None or table.actual is None:
            return table
        marks = table.targets.pick(state["columns"])
        if table.setting.classes:
            marks = as_categories(marks)
            table = table.with_side(table.targets.swap(state["columns"], marks))
        assert table.actual is not None
        return replace(table, actual=table.actual.swap(state["columns"], marks))


def turns(values: Array, min_change: float) -> list[tuple[int, int, int]]:
    """(Row of the turn, row that confirms it, +1 or -1) for each peak and trough.

    >>> turns(np.array([10, 20, 19.5, 15, 16, 30]), min_change=10)
    [(1, 3, 1), (3, 5, -1)]
    """
    found = []
    direction, top, bottom, top_row, bottom_row = 0, -np.inf, np.inf, 0, 0
    for row, value in enumerate(values.tolist()):
        if value > top:
            top, top_row = value, row
        if value < bottom:
            bottom, bottom_row = value, row
        if direction >= 0 and top - value > abs(top) * min_change / 100:
            # The first move only sets the direction: there is nothing it turns from.
            if direction:
                found.append((top_row, row, 1))
            direction, bottom, bottom_row = -1, value, row
        elif direction <= 0 and value - bottom > abs(bottom) * min_change / 100:
            if direction:
                found.append((bottom_row, row, -1))
            direction, top, top_row = 1, value, row
    return found


def delayed(values: Array, table: FeatureTable, lag: int) -> Array:
    """Each row replaced by the last that was known `lag` periods before it, or else by gaps."""
    if table.periods is not None or table.sequence is not None:
        rows = table.earlier(lag)
        return np.where(rows[:, None] < 0, np.nan, values[rows])
    result = np.full_like(values, np.nan)
    result[lag:] = values[: max(0, len(values) - lag)]
    return result


def carried_forward(values: Array) -> Array:
    """Each gap replaced by the last value before it."""
    return pd.DataFrame(values).ffill().to_numpy() if np.isnan(values).any() else values
