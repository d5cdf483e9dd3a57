"""Chooses the validation rows: the latest where time matters, and otherwise at random."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from nblab.data.splitting import group_split, stratified
from nblab.data.splitting.folds import Fold
from nblab.data.tables import time_index
from nblab.data.tables.column_layout import ColumnLayout
from nblab.data.tables.feature_table import Array, FeatureTable
from nblab.data.tables.identifiers import IDENTIFIER
from nblab.data.tables.rows import labelled_rows

NO_ROWS = np.zeros(0, np.intp)
KEPT_SIDES = "The net is trained, so rows have kept their side of the validation split."
_FEWEST_TO_REMEMBER = 10  # A net with memory starts blank, so fewer rows would tell little.


@dataclass(frozen=True)
class Candidates:
    """The rows to split."""

    validation: Any
    """A share, a `Fold` or "auto"."""
    rows: Array
    """The usable ones of `table`."""
    table: FeatureTable
    given: FeatureTable
    """The table before the user's plugins, so that none of them moves the split."""
    layout: ColumnLayout
    left_out: dict[str, str]
    """The identifiers."""
    with_memory: bool = False
    """Whether the net takes the rows in order."""
    warm_up: int = 0
    """How many rows at the start of each sequence will only fill the windows of later plugins."""
    running_text: bool = False
    """Whether the rows are pieces of one text."""

    @cached_property
    def groups(self) -> Array | None:
        """For each given row, the first that it copies or shares an identifier with."""
        given, left_out = self.given, self.left_out
        keys = given.inputs.pick([name for name, why in left_out.items() if why == IDENTIFIER])
        columns = [
            values
            for side in given.sides()
            for column, values in zip(side.columns, side.values.T, strict=True)
            if column.name not in left_out
        ]
        return group_split.row_groups(group_split.first_duplicates(columns), list(keys.values.T))

    @cached_property
    def periods(self) -> tuple[str, Array] | None:
        """If the table runs period by period: what to call its dates, and each row's period."""
        for name, dates in time_index.dates(self.given.source, self.layout.kinds):
            if (periods := group_split.periods(dates)) is not None:
                return repr(name) if name else "The index", periods[self.table.index[self.rows]]
        return None

    @cached_property
    def classes(self) -> Array | None:
        """A number for each row's class, unless the targets are quantities."""
        return None if self.table.actual is None else stratified.class_codes(self.table.actual)


class HeldOut(NamedTuple):
    """Positions in the table."""

    rows: Array = NO_ROWS
    future: Array = NO_ROWS
    """Those of `rows` that come after a fold, and are not scored either."""
    note: str | None = None
    kept_sides: bool = False
    """Whether they differ from what a net that has learned nothing would get."""


class SplitRule(Protocol):
    """Takes the place of the usual choice, for a saved experiment or a trained one."""

    def held_out(self, candidates: Candidates) -> HeldOut: ...


@dataclass(frozen=True, eq=False)
class Split:
    """Which rows an experiment holds out, by position in its data. It is a `SplitRule` too."""

    rows: int
    """How many the data has."""
    validation: Array = field(default_factory=NO_ROWS.copy)
    future: Array = field(default_factory=NO_ROWS.copy)
    """The rows after a fold, which are neither trained on nor scored."""
    trained_until: int | None = None
    """Of a stream, the first row past those that are trained on."""
    unscored: Array = field(default_factory=NO_ROWS.copy)
    """The rows of separate validation data that the net learns too, and so is not scored on."""
    note: str | None = None
    kept_sides: bool = False
    checks_test: bool = True
    """Whether test rows that the net has learned are left out of its test scores."""

    def __post_init__(self) -> None:
        """Checks the fields, which may come from a saved file."""
        positions = (self.validation, self.future, self.unscored)
        if not all(each.dtype.kind == "i" and each.ndim == 1 for each in positions):
            raise ValueError("A split holds the positions of rows.")
        if any((each < 0).any() for each in positions) or (self.validation >= self.rows).any():
            raise ValueError("A split holds rows that the data lacks.")
        ends = [self.rows, self.trained_until or 0]
        if not (all(type(end) is int for end in ends) and isinstance(self.note, str | None)):
            raise ValueError("A split's counts or its note are something else.")

    def held_out(self, candidates: Candidates) -> HeldOut:
        if self.rows != (rows := len(candidates.given)):
            raise ValueError(f"The split is of {self.rows:,} rows, but the data has {rows:,}.")
        index = candidates.table.index
        scored, future = (np.isin(index, each) for each in (self.validation, self.future))
        return HeldOut(
            np.flatnonzero(scored | future), np.flatnonzero(future), self.note, self.kept_sides
        )


def usual_choice(candidates: Candidates) -> HeldOut:
    if candidates.layout.series or candidates.running_text:
        return latest_of_each_sequence(candidates) or latest(candidates)
    if candidates.periods:
        by_time = latest_periods(candidates)
        return latest_of_each_class(candidates, by_time) or by_time
    return at_random(candidates)


def hold_out(
    candidates: Candidates, choice: Callable[[Candidates], HeldOut] = usual_choice
) -> HeldOut:
    """Which rows are not trained on. `choice` gets a share above 0, or a fold."""
    validation, rows = candidates.validation, candidates.rows
    table, given = candidates.table, candidates.given
    if type(validation) is Fold:
        return choice(candidates)
    if len(table) < len(given) and not candidates.layout.series:
        # Rows keep the side that they have with no Filter, unless that leaves a side too few.
        every = np.flatnonzero(labelled_rows(given))
        whole = hold_out(replace(candidates, rows=every, table=given), choice)
        held = np.isin(table.index[rows], whole.rows, kind="table")
        share = len(whole.rows) / len(every)
        if share / 2 < held.mean() < (1 + share) / 2:
            return HeldOut(rows[held], note=whole.note)
    share = stratified.validation_share(validation, len(rows), table.targets is not None)
    if not stratified.held_out_count(share, len(rows)):
        return HeldOut()
    return choice(replace(candidates, validation=share))


def latest(candidates: Candidates) -> HeldOut:
    """The end of the table: of several sequences, whole ones."""
    table = candidates.table
    return _latest(candidates.validation, candidates.rows, len(table), table.starts())


def _latest(validation: Fold | float, rows: Array, length: int, starts: Array) -> HeldOut:
    if isinstance(validation, Fold):
        first, stop = validation.stretch(length, starts)
        if first <= rows[0]:
            raise ValueError(
                f"{validation!r} trains on the first {first:,} rows of the series, and those only "
                "fill its windows. Use fewer folds or fewer taps."
            )
        return HeldOut(np.arange(first, length), np.arange(stop, length))
    count = stratified.held_out_count(validation, len(rows))
    cut = rows[-count]
    if len(starts := starts[(starts > rows[0]) & (starts <= rows[-1])]):
        # Whole sequences are held out: as many as come nearest to the share.
        cut = starts[np.abs(len(rows) - rows.searchsorted(starts) - count).argmin()]
    return HeldOut(np.arange(cut, length))


def latest_of_each_sequence(candidates: Candidates) -> HeldOut | None:
    """None unless there are several with dates, and most are long enough to be cut."""
    table, validation = candidates.table, candidates.validation
    if table.times is None or len(starts := table.starts()) < 2:
        return None
    lengths = np.diff(starts, append=len(table))
    if isinstance(validation, Fold):
        first, stop = (lengths * (validation.number + k) // (validation.of + 1) for k in (1, 2))
        counts, ages = lengths // (validation.of + 1), table.ages()
        stop = np.where(first > 0, stop, 0)
    else:
        usable = np.isin(np.arange(len(table)), candidates.rows, kind="table")
        usable &= table.ages() >= candidates.warm_up
        sizes, ages = np.add.reduceat(usable, starts, dtype=np.intp), table.ages(usable)
        counts = np.minimum(np.round(validation * sizes), np.maximum(sizes - 1, 0))
        first, stop = np.where(counts > 0, sizes - counts, lengths), lengths
    held = ages >= np.repeat(first, lengths)
    too_few = np.median(counts) < (_FEWEST_TO_REMEMBER if candidates.with_memory else 1)
    if too_few or held[candidates.rows].all():
        return None
    return HeldOut(np.flatnonzero(held), np.flatnonzero(ages >= np.repeat(stop, lengths)))


def latest_periods(candidates: Candidates) -> HeldOut:
    assert candidates.periods is not None
    (name, periods), rows = candidates.periods, candidates.rows
    order = np.argsort(periods, kind="stable")
    starts = np.flatnonzero(np.diff(periods[order], prepend=-1))
    held, future, *_ = _latest(candidates.validation, np.arange(len(rows)), len(rows), starts)
    note = f"{name} runs period by period, so validation takes later rows than training."
    return HeldOut(rows[order[held]], rows[order[future]], note)


def latest_of_each_class(candidates: Candidates, by_time: HeldOut) -> HeldOut | None:
    """If the classes follow one another, as in a table that was sorted and then given dates."""
    assert candidates.periods is not None
    (name, periods), rows, share = candidates.periods, candidates.rows, candidates.validation
    actual = candidates.table.actual
    labelled = actual is not None and all(column.labels for column in actual.columns)
    if isinstance(share, Fold) or not labelled or candidates.classes is None:
        return None
    classes = candidates.classes[rows]
    sizes = np.bincount(classes)
    later = np.bincount(candidates.classes[by_time.rows], minlength=len(sizes))
    one_sided = ((later == 0) | (later == sizes)) & (share * sizes >= 2)
    if sizes[one_sided].sum() < len(rows) / 5:
        return None
    order = np.lexsort([periods, classes])
    to_go = np.repeat(np.cumsum(sizes), sizes) - np.arange(len(rows))
    held = to_go <= np.minimum(np.round(share * sizes), sizes - 1)[classes[order]]
    note = f"{name} runs class by class, so validation takes the latest rows of each class."
    return HeldOut(rows[order[held]], note=note)


def at_random(candidates: Candidates) -> HeldOut:
    validation, table, first = candidates.validation, candidates.table, candidates.groups
    every = rows = candidates.rows
    if first is not None:
        first = first[table.index[every]]
        rows = every[~pd.Index(first).duplicated()]
    classes = None if candidates.classes is None else candidates.classes[rows]
    if isinstance(validation, Fold):
        held = validation.among(rows, classes, table.setting.seed)
    else:
        count = stratified.held_out_count(validation, len(rows))
        held = stratified.stratified(rows, classes, count, table.setting.seed)
    if first is None or len(rows) == len(every):
        return HeldOut(held)
    note = (
        f"Rows that repeat another or its identifier ({len(every) - len(rows):,} of "
        f"{len(every):,}) stay on its side of the validation split."
    )
    return HeldOut(every[np.isin(first, first[every.searchsorted(held)])], note=note)
