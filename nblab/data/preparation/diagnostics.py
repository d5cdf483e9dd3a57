"""The notes that tell the user what preparation leaves out, and which values look wrong."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nblab.data.messages import counted, listed, written
from nblab.data.plugins import Filter, Impute, Plugin
from nblab.data.plugins.categories import coded_columns, rows_by_lost_label
from nblab.data.plugins.scaling import Scaler
from nblab.data.plugins.series import SeriesPlugin
from nblab.data.preparation.raw_data import RawData
from nblab.data.protocols import FileOrigin
from nblab.data.tables.feature_table import Array, FeatureTable, Side
from nblab.data.tables.statistics import extremes

_MOST_COLUMNS, _MOST_SHOWN = 3, 6

_FEWEST_ROWS = 10
_ROWS_TO_SCREEN_BY = 200
_MOST_OUTLIERS = 0.02  # As a share of the rows; but in any table there may be two.
_MOST_CODES = 0.4
_OUTLIER_JUMP = 25  # Times the range of all the other values. A heavy tail seldom jumps so far.
_CODE = re.compile(r"-?9{2,}(\.9+)?|-?9{2,}[78]|-(7{3,}|8{3,}|3276[78])|32767|65535")


class Outliers(NamedTuple):
    """The values of a column from `nearest` outwards."""

    column: str
    rows: Array
    nearest: float
    others: tuple[float, float]
    """The smallest and the largest of the remaining values."""
    is_code: bool
    """Whether they are one number, of the kind that stands for a gap."""


def briefly(notes: Sequence[str]) -> list[str]:
    """The distinct notes, cut to the few that fit in a repr or a heading."""
    distinct = list(dict.fromkeys(notes))
    if len(distinct) <= _MOST_SHOWN + 1:
        return distinct
    return [*distinct[:_MOST_SHOWN], f"There are {len(distinct) - _MOST_SHOWN:,} more in .notes."]


def on_the_file(source: object) -> list[str]:
    return source.all_notes() if isinstance(source, FileOrigin) else []


def on_free_text(names: list[str]) -> list[str]:
    return [f"Column {name!r} is not learned from, unless an Embedding reads it." for name in names]


def on_identifiers(left_out: dict[str, str]) -> list[str]:
    return [f"Column {name!r} is not learned from: it is {why}." for name, why in left_out.items()]


def on_absent_periods(table: FeatureTable, absent: Array) -> str:
    assert table.times is not None
    before = pd.to_datetime(table.times[(absent > 0).argmax() - 1], unit="s")
    first = "" if pd.isna(before) else f", the first after {str(before).removesuffix(' 00:00:00')}"
    return f"The series has no row for {counted(int(absent.sum()), 'period')}{first}."


def on_rare_categories(
    given: FeatureTable, training: Array, chain: Sequence[Plugin]
) -> Iterator[str]:
    """`training` are positions in the data."""
    for column, codes, kept in coded_columns(given.inputs, chain):
        lost = rows_by_lost_label(column, codes[np.isin(given.index, training)], kept)
        if lost.any():
            yield (
                f"Column {column.name!r} has {np.count_nonzero(lost):,} categories that are too "
                f"rare to learn from. They count as gaps, in {counted(int(lost.sum()), 'row')}."
            )


def on_classes(table: FeatureTable, training: Array, held_out: Array) -> list[str]:
    """A warning if the validation rows have one class only, or one that training lacks."""
    if table.actual is None or len(table.actual.columns) != 1 or len(held_out) < 2:
        return []
    if not (labels := table.actual.columns[0].labels):
        return []
    trained, scored = (pd.unique(table.actual.values[rows, 0]) for rows in (training, held_out))
    if len(unlearned := np.setdiff1d(scored, trained)):
        names = listed(labels[int(code)] for code in unlearned)
        return [f"Only validation rows have the class {names}, so the net cannot learn it."]
    if len(scored) == 1 < len(trained) and len(held_out) >= 5:
        note = (
            f"All {len(held_out):,} validation rows have one class, {labels[int(scored[0])]!r}, so "
            "their scores say little. Hold out more rows, or give others as validation=."
        )
        return [note]
    return []


def on_outliers(
    data: RawData, given: FeatureTable, kept: Array | None, unused: Sequence[str]
) -> list[str]:
    """`kept` are the positions of the rows that filters leave, if that is known."""
    if data.one_scale or (kept is None and any(isinstance(p, Filter) for p in data.plugins)):
        return []
    if kept is not None and len(kept) < len(given):
        given = given.take(np.isin(given.index, kept))
    found: dict[tuple[str, float], Outliers] = {}
    for each in (each for side in given.sides() for each in outliers(side)):
        if each.column not in unused and not any(_handles(p, each, given) for p in data.plugins):
            found.setdefault((each.column, each.nearest), each)
    return [_outlier_note(data, each, given) for each in list(found.values())[:_MOST_COLUMNS]]


def _handles(plugin: Plugin, found: Outliers, table: FeatureTable) -> bool:
    """A plugin such as Log may be there for just these values."""
    named = plugin.columns is None or found.column in map(table.setting.name, plugin.columns)
    if isinstance(plugin, Impute):
        return named and found.nearest in (plugin.missing or ())
    linear = isinstance(plugin, Scaler | SeriesPlugin | Filter)
    return named and not (linear or found.is_code)


def _round(value: float, inner: float) -> str:
    """With as few digits as leave it nearer to `value` than to `inner`."""
    spellings = (f"{float(f'{value:.{digits}g}'):.15g}" for digits in range(1, 16))
    return next(
        (s for s in spellings if abs(float(s) - value) < abs(inner - value) / 2), repr(value)
    )


def _outlier_note(data: RawData, found: Outliers, table: FeatureTable) -> str:
    (low, high), name, value = found.others, found.column, f"{found.nearest:.7g}"
    margin = min(high - low, abs(found.nearest - (low if found.nearest < low else high)) / 2)
    bound = f"low={_round(low - margin, low)}"
    bound = bound if found.nearest < low else f"high={_round(high + margin, high)}"
    plugin = f"nl.Filter(columns={name!r}, {bound})"
    if found.is_code and name not in map(str, data.targets):
        plugin = f"nl.Impute(columns={name!r}, missing={value})"
    fix = (
        f"use data.with_plugins({plugin}, *data.plugins)"
        if data.plugins
        else f"use data | {plugin}"
    )
    if found.is_code and isinstance(data.source, FileOrigin):
        fix = f"read the file with missing={value}"
    others = f"while all its other values lie between {written(low, 6)} and {written(high, 6)}"
    if found.is_code:
        return (
            f"Column {name!r} holds {value} in {counted(len(found.rows), 'row')}, {others}. "
            f"If that stands for a gap, {fix}."
        )
    row = table.index[found.rows[0]]
    where = f"{value} in row {row:,} (counting from 0)"
    if len(found.rows) > 1:
        where = f"{len(found.rows):,} values from {value} on, one in row {row:,} (counting from 0)"
    return f"Column {name!r} holds {where}, {others}. To leave such rows out, {fix}."


def outliers(side: Side) -> Iterator[Outliers]:
    if len(side.values) < _FEWEST_ROWS:
        return
    # Most columns are cleared at once: their extremes lie close to their middle half.
    sample = np.sort(side.values[:: 1 + len(side.values) // _ROWS_TO_SCREEN_BY], axis=0)
    known = np.maximum((~np.isnan(sample)).sum(axis=0) - 1, 0)
    places = (np.array([[0.25], [0.5], [0.75]]) * known).astype(np.intp)
    low, middle, high = np.take_along_axis(sample, places, axis=0)
    smallest, largest = extremes(side.values)
    for sign, ends, half in ((-1, smallest, high - middle), (1, largest, middle - low)):
        far = np.abs(ends - middle)
        lone_negative = (ends <= -99) & (low >= 0) & (far > 2 * half)
        for place in np.flatnonzero((far > 9 * half) | lone_negative):
            column = side.columns[place]
            if column.kind == "number" and (
                found := _at_the_top(sign * side.values[:, place], sign)
            ):
                yield found._replace(column=column.name)


def _at_the_top(values: Array, sign: int) -> Outliers | None:
    """`values` are the column's times `sign`."""
    known = values[~np.isnan(values)].astype(np.float64)
    if len(known) < _FEWEST_ROWS:
        return None
    top, bottom = known.max(), known.min()
    if not len(rest := known[known < top]):
        return None
    count, below = len(known) - len(rest), rest.max()
    code = float(sign * top)
    is_code = count <= _MOST_CODES * len(known) and _is_code(
        code, count, top - below, below - bottom, sign * below
    )
    if not is_code:
        most = max(2, int(_MOST_OUTLIERS * len(known)))
        highest = np.sort(np.partition(known, -most - 1)[-most - 1 :])
        jumps = np.diff(highest) > _OUTLIER_JUMP * (highest[:-1] - bottom)
        # A column that is nearly always one value, such as 0, has no range to go by.
        jumps &= highest[:-1] > bottom
        if not jumps.any() or len(np.unique(known[known <= highest[0]][:1000])) < 5:
            return None
        below, top = highest[jumps.argmax() :][:2]
    low, high = sorted((sign * bottom, sign * below))
    return Outliers("", np.flatnonzero(values >= top), sign * top, (low, high), is_code)


def _is_code(value: float, count: int, gap: float, spread: float, neighbour: float) -> bool:
    if _CODE.fullmatch(f"{value:.7g}"):
        return bool(gap > 2 * spread > 0 or (value < 0 <= neighbour and gap > spread / 4))
    return bool(count > 1 and value < 0 and value % 1 == 0 and gap > 3 * spread > 0)
