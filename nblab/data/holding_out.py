"""Chooses the validation rows: the latest where time matters, and otherwise at random."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nblab.data import clocks, relatives, splitting
from nblab.data.folds import Fold
from nblab.data.identifiers import IDENTIFIER
from nblab.data.layout import Layout
from nblab.data.rows import labelled_rows
from nblab.data.table import Array, Table

_NONE = np.zeros(0, np.intp)


class HeldOut(NamedTuple):
    """Positions in the table."""

    rows: Array = _NONE
    future: Array = _NONE
    """Those of `rows` that come after a fold, and are not scored either."""
    note: str | None = None


def hold_out(
    validation: Any,
    rows: Array,
    table: Table,
    given: Table,
    layout: Layout,
    left_out: dict[str, str],
) -> HeldOut:
    """Which rows are not trained on. `rows` are the usable ones of `table`.

    `given` is the table before the user's plugins, so that none of them moves the split.
    `left_out` has its identifiers.
    """
    if len(table) < len(given) and not (layout.series or type(validation) is Fold):
        # Rows keep the side that they have with no Filter, unless that leaves a side too few.
        every = np.flatnonzero(labelled_rows(given))
        whole = hold_out(validation, every, given, given, layout, left_out)
        held, share = (
            np.isin(table.index[rows], whole.rows, kind="table"),
            len(whole.rows) / len(every),
        )
        if share / 2 < held.mean() < (1 + share) / 2:
            return HeldOut(rows[held], note=whole.note)
    if type(validation) is not Fold:
        validation = splitting.validation_share(validation, len(rows), table.targets is not None)
        if not splitting.held_out_count(validation, len(rows)):
            return HeldOut()
    if layout.series:
        return _latest(validation, rows, len(table), table.starts())
    for name, dates in clocks.dates(given.source, layout.kinds):
        if (periods := relatives.periods(dates)) is not None:
            return _latest_periods(validation, rows, periods[table.index[rows]], name)
    keys = given.inputs.pick([name for name, why in left_out.items() if why == IDENTIFIER])
    columns = [
        values
        for side in given.sides()
        for column, values in zip(side.columns, side.values.T, strict=True)
        if column.name not in left_out
    ]
    first = relatives.families(relatives.originals(columns), list(keys.values.T))
    return _at_random(validation, rows, table, first)


def _latest(validation: Fold | float, rows: Array, length: int, starts: Array) -> HeldOut:
    if isinstance(validation, Fold):
        first, stop = validation.stretch(length, starts)
        if first <= rows[0]:
            raise ValueError(
                f"{validation!r} trains on the first {first:,} rows of the series, and those only "
                "fill its windows. Use fewer folds or fewer taps."
            )
        return HeldOut(np.arange(first, length), np.arange(stop, length))
    count = splitting.held_out_count(validation, len(rows))
    cut = rows[-count]
    if len(starts := starts[(starts > rows[0]) & (starts <= rows[-1])]):
        # Whole sequences are held out: as many as come nearest to the share.
        cut = starts[np.abs(len(rows) - rows.searchsorted(starts) - count).argmin()]
    return HeldOut(np.arange(cut, length))


def _latest_periods(validation: Fold | float, rows: Array, periods: Array, name: str) -> HeldOut:
    order = np.argsort(periods, kind="stable")
    starts = np.flatnonzero(np.diff(periods[order], prepend=-1))
    held, future, _ = _latest(validation, np.arange(len(rows)), len(rows), starts)
    note = f"{name} runs period by period, so validation takes later rows than training."
    return HeldOut(rows[order[held]], rows[order[future]], note)


def _at_random(validation: Fold | float, rows: Array, table: Table, first: Array | None) -> HeldOut:
    every, note = rows, None
    if first is not None:
        first = first[table.index[every]]
        rows = every[~pd.Index(first).duplicated()]
    classes = None if table.actual is None else splitting.groups(table.actual)
    classes, seed = None if classes is None else classes[rows], table.setting.seed
    if isinstance(validation, Fold):
        held = validation.among(rows, classes, seed)
    else:
        count = splitting.held_out_count(validation, len(rows))
        held = splitting.stratified(rows, classes, count, seed)
    if first is not None and len(rows) < len(every):
        held = every[np.isin(first, first[every.searchsorted(held)])]
        note = (
            f"Rows that repeat another or its identifier ({len(every) - len(rows):,} of "
            f"{len(every):,}) stay on its side of the validation split."
        )
    return HeldOut(held, note=note)
