"""Inputs derived from others: squares, products, waves, and the cycles of a date."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from nblab.data.messages import listed
from nblab.data.plugins.plugin import Plugin, State
from nblab.data.portable_math import cos, sin
from nblab.data.tables.feature_table import SECONDS_A_DAY, Array, ColumnInfo, FeatureTable, Side
from nblab.data.tables.statistics import extremes
from nblab.options import Option

_FORMS: dict[str, Callable[..., Array]] = {
    r"(.+)": lambda a: a,
    r"(.+)\^2": lambda a: a * a,
    r"sin\((.+)\)": sin,
    r"cos\((.+)\)": lambda a: sin(a + np.pi / 2),  # Exports have only the sine.
    r"(.+?) ?\* ?(.+)": lambda a, b: a * b,
}

DAYS = {"year": 365.2425, "week": 7.0, "day": 1.0}


def _terms(value: Any) -> tuple[str, ...]:
    terms = [value] if isinstance(value, str) else value
    if not (isinstance(terms, list | tuple) and terms and all(type(t) is str for t in terms)):
        raise ValueError('one or more terms, such as ["x", "x^2", "x*y", "sin(y)"]')
    return tuple(dict.fromkeys(terms))


def _understood(term: str, names: list[str]) -> tuple[Callable[..., Array], list[int]]:
    for form, function in _FORMS.items():
        if (found := re.fullmatch(form, term)) and set(found.groups()) <= set(names):
            return function, [names.index(name) for name in found.groups()]
    raise ValueError(
        f"Features cannot make {term!r:.60}. A term is a, a^2, a*b, sin(a) or cos(a), where a and "
        f"b are among the numeric inputs {listed(names)}."
    )


class Features(Plugin):
    """Replaces numeric inputs by terms made of them: `a`, `a^2`, `a*b`, `sin(a)` or `cos(a)`.

    >>> from nblab.data import Data
    >>> (Data({"x": [2], "y": [3]}) | Features(["x", "x*y", "y^2"])).preview().values.tolist()
    [[2.0, 6.0, 9.0]]
    """

    terms: Option[tuple[str, ...] | None] = Option(
        None, convert=_terms, help="The inputs to make. By default, each column and its square."
    )

    learns = False

    def term_functions(self, names: list[str]) -> dict[str, tuple[Callable[..., Any], list[int]]]:
        """For each term, its function and the places among `names` of the columns that it takes."""
        terms = self.terms or [*names, *(f"{name}^2" for name in names)]
        return {term: _understood(term, names) for term in terms}

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        columns, values = [], []
        for term, (function, places) in self.term_functions(list(part.names)).items():
            origins = (name for place in places for name in part.columns[place].origins)
            columns.append(ColumnInfo(term, tuple(dict.fromkeys(origins))))
            values.append(function(*part.values[:, places].T))
        return Side(part.role, tuple(columns), np.column_stack(values))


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
                for wave in (sin, cos):
                    name = f"{column.name} {cycle} {wave.__name__}"
                    columns.append(ColumnInfo(name, column.origins, scaled=True))
                    made.append(wave(2 * np.pi * days / DAYS[cycle]))
        return Side(part.role, tuple(columns), np.column_stack(made))


def _cycles(seconds: Array, span: float) -> list[str]:
    steps = np.diff(np.unique(seconds[~np.isnan(seconds)])) / SECONDS_A_DAY
    step = steps.min(initial=np.inf)
    return [cycle for cycle, days in DAYS.items() if step < 0.9 * days and span >= 0.75 * days]
