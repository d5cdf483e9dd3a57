"""Finds a table's time index among its columns and its index, and sorts a series by it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.tables.cell_encoding import from_frame, kind_of, seconds
from nblab.data.tables.feature_table import SECONDS_A_DAY, Array, FeatureTable, Kind

INDEX = ""
"""Stands for the index among a calendar's columns."""
TimeColumns = tuple[str, ...]

_MOSTLY = 0.8  # Of a time index's dates are distinct. Dates that are an attribute repeat more.
_SHORTEST_SERIES = 5  # Rows.
_YEAR = re.compile(r"year|yr|jahr|ann?[ée]e|a[ñn]o|anno|rok|jaar|år|год|年份?", re.IGNORECASE)
_PARTS = {
    "month": re.compile(r"month|mon|mm|mo|monat|mois|m[eê]s|miesiąc", re.IGNORECASE),
    "quarter": re.compile(r"quarter|qtr|q|quartal|trimestre", re.IGNORECASE),
    "day": re.compile(r"day|dd|tag|jour|d[ií]a|dzień", re.IGNORECASE),
}
MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTHS = {name: str(number) for number, name in enumerate(MONTH_NAMES, 1)}
_MONTH_OR_QUARTER = re.compile(r"^([12]\d{3})(?:[-/M](0[1-9]|1[0-2])|[- ]?Q([1-4]))$")
_PART_OF_A_DAY = re.compile(r".*(hour|time|minute|shift|slot|period|stunde|heure|hora).*|hr?|hh")
_A_TIME = re.compile(r"\d\d?:\d\d.*|\d* ?[ap]\.?m\.?|morning|night|mon(day)?|jan(uary)?|summer")
"""A column with such a name or label divides the dates further, as the hour of the day does."""


def _index_levels(frame: pd.DataFrame) -> "Iterator[pd.Index[Any]]":
    return map(frame.index.get_level_values, range(frame.index.nlevels))


def dates(frame: pd.DataFrame | None, kinds: Mapping[str, Kind]) -> Iterator[tuple[str, Array]]:
    """The name and the times of each column of dates, and of each such level of the index."""
    if frame is None:
        return
    present = set(map(str, frame.columns))
    for name in (name for name, kind in kinds.items() if kind == "date" and name in present):
        yield name, from_frame("inputs", frame, [name], kinds).values[:, 0]
    for level in _index_levels(frame):
        # The first row spares most indexes a look at all the others.
        with suppress(ValueError):  # Nobody asked for it to be read, so it may be anything.
            if all(kind_of(pd.Series(p), "inputs") == "date" for p in (level[:1], level)):
                yield INDEX, seconds(pd.Series(level), "the index")


def _years(frame: pd.DataFrame, targets: Sequence[str]) -> Iterator[tuple[TimeColumns, Array]]:
    """Whole years, alone or beside their months, and text such as 2024-03 or 2024Q1."""
    named = {str(key): frame[key] for key in frame.columns if str(key) not in targets}
    for name, column in [*named.items(), *((INDEX, pd.Series(x)) for x in _index_levels(frame))]:
        if _are_years(column):
            parts = {part: other for other in named if (part := part_named(other))}
            parts.pop("quarter" if "month" in parts else "day", None)
            columns = (name, *parts.values())
            if (times := _times_of(frame, columns, column)) is None:
                columns, times = (name,), _first_days(column.to_numpy(float, na_value=np.nan))
            yield columns, times
        elif (times := _months_or_quarters(column)) is not None:
            yield (name,), times


def _are_years(column: "pd.Series[Any]") -> bool:
    """Judged by its name, or else by whole numbers from 1700 to 2100 that go in steps of 1."""
    if column.dtype.kind not in "iuf" or not len(column):
        return False
    named = bool(_YEAR.fullmatch(str(column.name).strip()))
    if not (named or (pd.notna(first := column.iloc[0]) and 1700 <= first <= 2100)):
        return False
    years = column.dropna().to_numpy(float)
    if len(years) < 2 or (years % 1).any() or not 1000 <= years.min() <= years.max() < 2250:
        return False
    steps = np.diff(years)
    return named or (len(years) >= 5 and max((steps == 1).mean(), (steps == -1).mean()) >= _MOSTLY)


def _first_days(years: Array, months: Any = 1, days: Any = 1) -> Array:
    count = (years - 1970) * 12 + months - 1
    starts = np.nan_to_num(count).astype(np.int64).astype("M8[M]").astype("M8[s]").astype(float)
    return np.where(np.isnan(count), np.nan, starts + (days - 1) * SECONDS_A_DAY)


def _months_or_quarters(column: "pd.Series[Any]") -> Array | None:
    if not (len(column) and isinstance(first := column.iloc[0], str)):
        return None
    if not _MONTH_OR_QUARTER.match(first):
        return None
    year, month, quarter = column.astype(str).str.extract(_MONTH_OR_QUARTER).to_numpy(float).T
    if (np.isnan(year) & column.notna().to_numpy()).any():
        return None
    return _first_days(year, np.where(np.isnan(month), 3 * quarter - 2, month))


def part_named(name: str) -> str | None:
    """Whether a column of this name holds the "month", "quarter" or "day" beside a year."""
    return next((part for part, pattern in _PARTS.items() if pattern.fullmatch(name.strip())), None)


def _part_numbers(column: "pd.Series[Any]", most: int) -> Array | None:
    if column.dtype.kind not in "iuf":
        text = column.astype(str).str.strip().str.lower()
        text = text.str.removeprefix("q").str[:3].replace(_MONTHS)
        column = pd.to_numeric(text, errors="coerce")
    values = column.to_numpy(float, na_value=np.nan)
    return values if np.isin(values, np.arange(1, most + 1)).mean() > 0.9 else None


def _times_of(frame: pd.DataFrame, columns: TimeColumns, years: Any) -> Array | None:
    """Of a column of `years`, with the columns of its months, quarters or days."""
    named = {str(key): key for key in frame.columns}
    parts: dict[str, Any] = {}
    for name in columns[1:]:
        part = str(part_named(name))
        most = {"month": 12, "quarter": 4, "day": 31}[part]
        if (values := _part_numbers(frame[named[name]], most)) is None:
            return None
        parts[part] = values
    months = parts.get("month", 3 * parts.get("quarter", 1) - 2)
    return _first_days(years.to_numpy(float, na_value=np.nan), months, parts.get("day", 1))


def time_indexes(
    frame: pd.DataFrame, kinds: Mapping[str, Kind], targets: Sequence[str] | None
) -> dict[TimeColumns, Array]:
    """Every possible time index, the likeliest first. Years count if there are no dates.

    A target is never taken for years. If `targets` is None, only dates count.
    """
    found: dict[TimeColumns, Array] = {}
    for name, times in sorted(dates(frame, kinds), key=lambda each: np.isnan(each[1]).any()):
        found.setdefault((name,), times)
    for columns, times in () if found or targets is None else _years(frame, targets):
        found.setdefault(columns, times)
    return {columns: times for columns, times in found.items() if np.isfinite(times).sum() > 1}


def likeliest(indexes: Mapping[TimeColumns, Array], several: bool) -> TimeColumns | None:
    """One that rises, or else one by which the rows can be put in order, or else the first."""
    orders = {} if several else {c: _order(filled(times)) for c, times in indexes.items()}
    rising = (columns for columns in orders if _rises(filled(indexes[columns])))
    ordering = (columns for columns, order in orders.items() if order is not None)
    return next(rising, None) or next(ordering, None) or next(iter(indexes), None)


def filled(times: Array) -> Array:
    """Interpolates missing times, so that such a row stays between its neighbours."""
    places, known = np.arange(len(times)), np.isfinite(times)
    return times if known.all() else np.interp(places, places[known], times[known])


def _rises(times: Array) -> bool:
    return bool((times[1:] >= times[:-1]).all())


def _order(times: Array) -> Array | None:
    """None if they are in order, or repeat too much to be put in one."""
    if _rises(times):
        return None
    if _rises(times[::-1]):
        return np.arange(len(times))[::-1]
    distinct = len(np.unique(times)) >= _MOSTLY * len(times)
    return np.argsort(times, kind="stable") if distinct else None


def in_time_order(table: FeatureTable) -> FeatureTable:
    """Many exports put the newest row first; read in that order, a series would run backwards."""
    times = [] if table.times is None else [filled(table.times)]
    if table.sequence is not None:
        return table.take(np.lexsort([*times, table.sequence]))
    order = _order(times[0]) if times else None
    return table if order is None else table.take(order)


def refuse_several_series(table: FeatureTable, spared: Sequence[str]) -> None:
    """Raises if a column not among `spared` shows that the one series is really several."""
    if table.source is None or table.times is None or table.sequence is not None:
        return
    if len(np.unique(times := filled(table.times))) >= _MOSTLY * len(times):
        return
    levels = {level.name: pd.Series(level) for level in _index_levels(table.source) if level.name}
    for name, column in [*table.source.items(), *levels.items()]:
        if str(name) in spared:
            continue
        try:
            codes, labels = pd.factorize(column.iloc[table.index])
        except (TypeError, NotImplementedError):  # It holds lists.
            continue
        if not 1 < len(labels) <= len(codes) / _SHORTEST_SERIES:
            continue
        if _rises(times) and _refines_the_dates(str(name), labels):
            continue
        if pd.MultiIndex.from_arrays([codes, times]).is_unique:
            first = "" if name in table.source else "Make it a column with reset_index(). "
            raise ValueError(
                f"Each {name!r} has its own run of dates, so these rows are {len(labels):,} series "
                f"and not one. {first}Give Data sequences={name!r}, or pick one with Filter. If "
                f"they really are one, give sequences={len(table.source)}, its length."
            )


def _refines_the_dates(name: str, labels: Any) -> bool:
    named = _PART_OF_A_DAY.fullmatch(name.lower()) or part_named(name)
    return bool(named or any(_A_TIME.fullmatch(str(label).lower()) for label in labels))
