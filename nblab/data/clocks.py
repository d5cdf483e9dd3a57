"""The dates that say in which order the rows of a series came."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from nblab.data import cells
from nblab.data.rows import warn
from nblab.data.table import Array, Kind, Table

_MOSTLY = 0.8  # Of a clock's dates are distinct. Dates that are merely an attribute repeat more.
_SHORTEST_SERIES = 5  # Rows.
_A_TIME = re.compile(r"\d|^([ap]\.?m\.?|morning|night|mon(day)?|jan(uary)?|summer)$", re.IGNORECASE)
"""One such label makes a column a finer clock than the dates, as the hour of the day is."""


def dates(frame: pd.DataFrame | None, kinds: dict[str, Kind]) -> Iterator[tuple[str, Array]]:
    """What to call each column of dates or such level of the index, and its seconds."""
    if frame is None:
        return
    for name in (name for name, kind in kinds.items() if kind == "date"):
        yield repr(name), cells.from_frame("inputs", frame, [name], kinds).values[:, 0]
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        # The first row spares most indexes a look at all the others.
        with suppress(ValueError):  # Nobody asked for it to be read, so it may be anything.
            if all(cells.kind_of(pd.Series(p), "inputs") == "date" for p in (level[:1], level)):
                yield "The index", cells.seconds(pd.Series(level), "the index")


def _clocks(frame: pd.DataFrame, kinds: dict[str, Kind]) -> list[Array]:
    """In seconds. One may be a level of the index, or a column that was kept from the net."""
    clocks = [clock for _, clock in dates(frame, kinds)]
    clocks.sort(key=lambda clock: np.isnan(clock).any())
    return [_without_gaps(clock) for clock in clocks if np.isfinite(clock).sum() > 1]


def _without_gaps(clock: Array) -> Array:
    """A row with no date stays between its neighbours."""
    places, known = np.arange(len(clock)), np.isfinite(clock)
    return clock if known.all() else np.interp(places, places[known], clock[known])


def _rises(clock: Array) -> bool:
    return bool((clock[1:] >= clock[:-1]).all())


def in_time_order(table: Table, kinds: dict[str, Kind]) -> Table:
    """Many exports put the newest row first; read in that order, a series would run backwards."""
    if table.source is None or len(table.source) < 2:
        return table
    clocks = _clocks(table.source, kinds)
    if table.sequence is not None:
        return table.take(np.lexsort([*clocks[:1], table.sequence]))
    if any(map(_rises, clocks)):
        return table
    for clock in clocks:
        if _rises(clock[::-1]):
            return table.take(table.index[::-1])
        if len(np.unique(clock)) >= _MOSTLY * len(table):
            return table.take(np.argsort(clock, kind="stable"))
    return table


def refuse_several_series(table: Table, kinds: dict[str, Kind], targets: tuple[str, ...]) -> None:
    """Of rows taken as one series. Where the dates never go back, it may be one, so it warns."""
    if table.source is None or table.sequence is not None:
        return
    clocks = [clock[table.index] for clock in _clocks(table.source, kinds)]
    if not clocks or any(len(np.unique(clock)) >= _MOSTLY * len(clock) for clock in clocks):
        return
    in_order = any(map(_rises, clocks))
    for name, column in table.source.items():
        if str(name) in targets or kinds.get(str(name)) == "date":
            continue
        try:
            codes, labels = pd.factorize(column.iloc[table.index])
        except (TypeError, NotImplementedError):  # It holds lists.
            continue
        if not 1 < len(labels) <= len(codes) / _SHORTEST_SERIES:
            continue
        if in_order and any(_A_TIME.search(str(label)) for label in labels):
            continue
        if pd.MultiIndex.from_arrays([codes, clocks[0]]).is_unique:
            note = (
                f"Each {name!r} has its own run of dates, so these rows seem to be "
                f"{len(labels):,} series and not one. Give Data sequences={name!r}, or pick one "
                "with Filter."
            )
            if not in_order:
                raise ValueError(note)
            warn(f"{note} If they are one, all is well.")
            return
