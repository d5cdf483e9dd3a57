"""Brief sentences on what preparation leaves out, or finds doubtful."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from nblab.data.messages import counted, listed
from nblab.data.plugins import Filter, Impute, Plugin
from nblab.data.plugins.categories import coded_columns, rows_by_lost_label
from nblab.data.plugins.scaling import Scaler
from nblab.data.plugins.series import SeriesPlugin
from nblab.data.preparation.outliers import Outliers, outliers
from nblab.data.preparation.raw_data import RawData
from nblab.data.protocols import FileOrigin
from nblab.data.tables.feature_table import Array, FeatureTable

_MOST_COLUMNS, _MOST_SHOWN = 3, 6


def briefly(notes: Sequence[str]) -> list[str]:
    """Each once, and no more than fit beside what they are about."""
    distinct = list(dict.fromkeys(notes))
    if len(distinct) <= _MOST_SHOWN + 1:
        return distinct
    return [*distinct[:_MOST_SHOWN], f"There are {len(distinct) - _MOST_SHOWN:,} more in .notes."]


def on_the_file(source: object) -> list[str]:
    return source.all_notes() if isinstance(source, FileOrigin) else []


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
    """If the validation rows cannot tell how well the classes are told apart."""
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
    others = f"while all its other values lie between {low:.6g} and {high:.6g}"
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
