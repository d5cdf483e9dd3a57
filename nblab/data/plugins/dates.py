"""Turning dates into numbers a net can use."""

import numpy as np

from nblab.data.plugins.plugin import Plugin, State
from nblab.data.tables.feature_table import SECONDS_A_DAY, Array, ColumnInfo, FeatureTable, Side
from nblab.data.tables.statistics import extremes
from nblab.options import Option

DAYS = {"year": 365.2425, "week": 7.0, "day": 1.0}


class Dates(Plugin):
    """Replaces a date by the days since 1970, and its place in the year, the week and the day.

    Each place is a point on a circle, so that 31 December lies next to 1 January. A cycle is
    left out unless the training rows go most of the way round it in steps shorter than it.
    """

    trend = Option(True, help="Keep the days since 1970 as well as the cycles.")

    kinds = ("date",)

    def learn(self, values: Array) -> State:
        first, last = extremes(values)
        spans = (last - first) / SECONDS_A_DAY
        return {"cycles": [_cycles(c, span) for c, span in zip(values.T, spans, strict=True)]}

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        columns, made = [], [np.empty((len(table), 0))]
        for column, seconds, cycles in zip(
            part.columns, part.values.T, state["cycles"], strict=True
        ):
            days = seconds / SECONDS_A_DAY
            if self.trend:
                columns.append(ColumnInfo(f"{column.name} days", column.origins))
                made.append(days)
            for cycle in cycles:
                for wave in (np.sin, np.cos):
                    name = f"{column.name} {cycle} {wave.__name__}"
                    columns.append(ColumnInfo(name, column.origins, scaled=True))
                    made.append(wave(2 * np.pi * days / DAYS[cycle]))
        return Side(part.role, tuple(columns), np.column_stack(made))


def _cycles(seconds: Array, span: float) -> list[str]:
    steps = np.diff(np.unique(seconds[~np.isnan(seconds)])) / SECONDS_A_DAY
    step = steps.min(initial=np.inf)
    return [cycle for cycle, days in DAYS.items() if step < 0.9 * days and span >= 0.75 * days]
