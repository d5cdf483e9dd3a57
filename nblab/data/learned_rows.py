"""Keeps the rows that a net has learned out of its validation and test scores, through any edit."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.dataset import Data
from nblab.data.preparation.pipeline import Prepared
from nblab.data.splitting import row_matching
from nblab.data.splitting.holdout import KEPT_SIDES, NO_ROWS, Candidates, HeldOut, hold_out
from nblab.data.splitting.row_matching import KeyColumns
from nblab.data.splitting.stratified import random_for
from nblab.data.tables import time_index
from nblab.data.tables.column_layout import ColumnLayout
from nblab.data.tables.feature_table import Array
from nblab.data.tables.rows import Rows

MOST_FORMER_ROWS = 5_000_000
"""A macro may load another table every epoch. Past this, the oldest are forgotten."""
_SPARE_BITS = 10  # A short fingerprint also fits one other row in a thousand.
_NEARLY = 0.8
_MANY_DUPLICATES = 5  # With so many chance duplicates of a row, none can be memorised.


def _key_columns(data: Data, names: Any) -> KeyColumns:
    """The named columns that `data` has. A series' time index counts as a column."""
    frame, wanted = data.frame, set(names)
    found = {str(key): frame[key] for key in data.header if str(key) in wanted}
    if time_index.INDEX in wanted:
        times = time_index.time_indexes(frame[[]], {}, ()).get((time_index.INDEX,))
        found |= {} if times is None else {time_index.INDEX: pd.Series(times)}
    return found


def _key_names(layout: ColumnLayout) -> list[str]:
    """The columns that identify a row. Others, such as a row number, may change freely."""
    names = [*layout.inputs, *layout.targets]
    which = [layout.sequences] if isinstance(layout.sequences, str) else []
    return sorted({*names} - {*layout.unused} | {*layout.time_columns, *which})


def _by_context(layout: ColumnLayout, cells: KeyColumns) -> bool:
    undated = layout.series and not (layout.calendar and layout.calendar.columns[0] in cells)
    return undated and row_matching.needs_context(cells, list(cells))


def _mask(positions: Array, length: int) -> Array:
    mask = np.zeros(length, bool)
    mask[positions[positions < length]] = True
    return mask


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Hashes of rows that are no longer held, to recognise them if they come back unchanged."""

    columns: list[str]
    by_context: bool
    bits: int
    learned: Array
    held_out: Array

    def __post_init__(self) -> None:
        """Checks the fields, which may come from a saved file."""
        arrays = all(a.dtype.kind == "u" and a.ndim == 1 for a in (self.learned, self.held_out))
        names = self.columns and all(type(name) is str for name in self.columns)
        if not (arrays and names and type(self.bits) is int and 0 < self.bits <= 64):
            raise ValueError("The fingerprints of the learned rows are something else.")

    @classmethod
    def of(
        cls, data: Data, layout: ColumnLayout, learned: Array, held_out: Array
    ) -> "Fingerprints":
        cells = _key_columns(data, _key_names(layout))
        keys = _keys(cells, by_context := _by_context(layout, cells))
        return cls(list(cells), by_context, 64, keys[learned], keys[held_out])

    def shortened(self) -> "Fingerprints":
        """With so few bits that brute force cannot recover the rows from a saved file."""
        bits = min(self.bits, _SPARE_BITS + math.ceil(math.log2(len(self) + 1)))
        kind = np.min_scalar_type(2**bits - 1)
        learned, held_out = (
            np.sort(keys >> (self.bits - bits)).astype(kind)
            for keys in (self.learned, self.held_out)
        )
        return replace(self, bits=bits, learned=learned, held_out=held_out)

    def among(self, data: Data, known: dict[Any, Array]) -> tuple[Array, Array]:
        """Which of its rows were learned, and which held out. `known` keeps its keys for others."""
        nothing = np.zeros(len(data), bool)
        if (way := (*self.columns, self.by_context)) not in known:
            if len(cells := _key_columns(data, self.columns)) < len(self.columns):
                return nothing, nothing
            known[way] = _keys(cells, self.by_context)
        keys = pd.Index(known[way] >> np.uint64(64 - self.bits))
        learned, held_out = (keys.isin(each) for each in (self.learned, self.held_out))
        by_chance = len(keys) * len(self) / 2**self.bits
        if by_chance > 0.001 and (learned | held_out).sum() < 3 + 3 * by_chance:
            return nothing, nothing
        return learned, held_out & ~learned

    def __len__(self) -> int:
        return len(self.learned) + len(self.held_out)


def _keys(cells: KeyColumns, by_context: bool) -> Array:
    keys = row_matching.row_keys(cells, list(cells))
    return row_matching.numbered(row_matching.in_context(keys) if by_context else keys)


@dataclass(frozen=True, eq=False)
class LearnedRows:
    """What the weights have learned since they were last drawn."""

    trained: bool = False
    """Whether they have learned the present training rows."""
    before: Array = field(default_factory=NO_ROWS.copy)
    """The positions of the present rows that they learned under earlier splits."""
    former: tuple[Fingerprints, ...] = ()
    """The rows that have left the table."""
    present: Fingerprints | None = None
    """Hashes of the present rows, for a saved file that leaves them out."""

    def __post_init__(self) -> None:
        """Checks the fields, which may come from a saved file."""
        kinds = {type(each) for each in (*self.former, self.present)} - {type(None)}
        if kinds - {Fingerprints} or self.before.dtype.kind != "i" or (self.before < 0).any():
            raise ValueError("The learned rows are something else.")

    @property
    def any(self) -> bool:
        return bool(self.trained or len(self.before) or self.former)

    def masks(self, prepared: Prepared) -> tuple[Array, Array]:
        """Which of the present rows are learned, and which are held out."""
        assert prepared.split is not None
        assert isinstance(prepared.train, Rows)
        rows = prepared.split.rows
        learned = _mask(self.before, rows)
        learned[prepared.train.index] |= self.trained
        return learned, _mask(prepared.split.validation, rows) & ~learned

    def for_a_file_without(self, data: Data | None, prepared: Prepared) -> "LearnedRows":
        """With short fingerprints of the present rows too, if `data` has them."""
        present = self.present
        if data is not None and self.any:
            layout = prepared.preparation.layout
            present = Fingerprints.of(data, layout, *self.masks(prepared)).shortened()
        return replace(self, former=tuple(f.shortened() for f in self.former), present=present)

    def among(self, other: Data, data: Data | None, prepared: Prepared) -> Array:
        """Which rows of `other` the net has learned, or will as it trains on `data`."""
        found, known = np.zeros(len(other), bool), dict[Any, Array]()
        for each in filter(None, (*self.former, None if data else self.present)):
            found |= each.among(other, known)[0]
        if data is None:
            return found
        layout, learned = (
            prepared.preparation.layout,
            replace(self, trained=True).masks(prepared)[0],
        )
        theirs = _key_columns(other, _key_names(layout))
        every = _key_columns(data, theirs)
        ours = {name: column[learned] for name, column in every.items()}
        by_context = _by_context(layout, every)
        if not (copies := row_matching.copies(ours, theirs, by_context=by_context)).any():
            return found
        # Where there are few possible rows, as in XOR, a fresh sample has the same ones.
        inputs = [name for name in ours if name not in layout.targets]
        chance = 0 if layout.series else _chance_of_a_copy(ours, inputs)
        return found | copies if chance < 0.25 and copies.mean() > 2 * chance else found


def _chance_of_a_copy(cells: KeyColumns, inputs: list[str]) -> float:
    """Correlated columns make duplicates commoner than independent ones would."""
    recurring = pd.Index(row_matching.row_keys(cells, list(cells))).duplicated().mean()
    return max(row_matching.chance_of_a_duplicate(cells, inputs), min(2 * float(recurring), 0.24))


class PreserveSplit:
    """The split rule of a trained net whose data or share of validation rows is changing.

    A learned row stays in training, a held-out row stays held out, and a new row goes where the
    usual rule puts it. `old` is None if its rows are not at hand, and so is `new`.
    """

    def __init__(
        self,
        learned: LearnedRows,
        old: Data | None,
        prepared: Prepared,
        new: Data | None,
        *,
        same_share: bool,
    ) -> None:
        self._learned, self._old, self._prepared, self._new = learned, old, prepared, new
        self._same_share = same_share
        self._layout = prepared.preparation.layout
        self.shortfall: str | None = None
        """A warning, if it could hold out far fewer rows than were asked for."""

    @cached_property
    def _old_positions(self) -> Array:
        """For each new row, its position in the old table, or -1."""
        old, new, layout = self._old, self._new, self._layout
        if old is None or new is None:
            return np.full(len(new or ()), -1)
        if old.held is new.held:
            return np.arange(len(new))
        theirs = _key_columns(new, _key_names(layout))
        if not (theirs if layout.series else theirs.keys() - set(layout.targets)):
            return np.full(len(new), -1)  # Unrelated tables may have the same classes.
        ours = _key_columns(old, theirs)
        if all(
            ours[name].reset_index(drop=True).equals(theirs[name].reset_index(drop=True))
            for name in ours
        ):
            return np.arange(len(new))
        identifiers = _key_columns(new, layout.unused)
        by_cells_alone = not (layout.series or identifiers)
        if (
            by_cells_alone
            and row_matching.chance_of_a_duplicate(ours, list(ours)) > _MANY_DUPLICATES
        ):
            return np.full(len(new), -1)
        return row_matching.same_rows(
            ours,
            theirs,
            (_key_columns(old, identifiers), identifiers),
            by_context=_by_context(layout, ours),
        )

    @cached_property
    def _masks(self) -> tuple[Array, Array]:
        """Which of the new rows are learned, and which were held out."""
        positions = self._old_positions
        learned, held = np.zeros((2, len(positions)), bool)
        if self._old is not None:
            was = self._learned.masks(self._prepared)
            learned, held = (side[positions] & (positions >= 0) for side in was)
        known: dict[Any, Array] = {}
        for each in self._former if self._new and (positions < 0).any() else ():
            assert self._new is not None
            there = each.among(self._new, known)
            learned, held = (
                learned | (there[0] & (positions < 0)),
                held | (there[1] & (positions < 0)),
            )
        return learned, held & ~learned

    @property
    def _former(self) -> list[Fingerprints]:
        stand_in = self._learned.present if self._old is None else None
        return [*self._learned.former, *([] if stand_in is None else [stand_in])]

    def learned_rows(self) -> LearnedRows:
        """What the net has learned, in terms of the new table."""
        former = self._former
        if self._old is not None:
            positions = self._old_positions
            gone = ~_mask(positions[positions >= 0], len(self._old))
            learned, held = (side & gone for side in self._learned.masks(self._prepared))
            if learned.any() or held.any():
                former.append(Fingerprints.of(self._old, self._layout, learned, held))
        return LearnedRows(False, np.flatnonzero(self._masks[0]), _merged(former))

    def held_out(self, candidates: Candidates) -> HeldOut:
        usual, table = hold_out(candidates), candidates.table
        if not len(usual.rows):
            return usual
        self.shortfall = None
        learned, was_held = (side[table.index] for side in self._masks)
        fresh = _mask(usual.rows, len(table))
        if candidates.layout.series or candidates.running_text:
            held = fresh & _after_the_last(learned, was_held, table.starts())
        elif candidates.periods:
            held = fresh & ~learned
        else:
            held = self._at_random(candidates, fresh, was_held)
        if np.array_equal(held, fresh):
            return usual
        note = KEPT_SIDES
        due, found = (side[candidates.rows].sum() for side in (fresh, held))
        if found < _NEARLY * due:
            note = self.shortfall = (
                f"Only {found:,} rows are held out in place of {due:,}, since the net has learned "
                "the others. exp.randomize() starts afresh, with the whole share."
            )
        return HeldOut(np.flatnonzero(held), usual.future[held[usual.future]], note, True)

    def _at_random(self, candidates: Candidates, fresh: Array, was_held: Array) -> Array:
        table = candidates.table
        group = candidates.groups
        group = np.arange(len(candidates.given)) if group is None else group
        learned = np.isin(group, group[self._masks[0]])[table.index]
        group = group[table.index]
        usable = _mask(candidates.rows, len(table))
        held = (fresh | np.isin(group, group[was_held])) & usable & ~learned
        starves = held.sum() > (usable.sum() + fresh.sum()) / 2
        if held.sum() > fresh.sum() and (starves or not self._same_share):
            draws = random_for("split", table.setting.seed).random(len(table)) - fresh
            rows = np.flatnonzero(held)
            held &= np.isin(group, group[rows[np.argsort(draws[rows])[: fresh.sum()]]])
        return np.asarray(held)


def _after_the_last(learned: Array, was_held: Array, starts: Array) -> Array:
    """Which rows come after all that is learned of their sequence.

    A row that is not known again, just before those that were held out, may be an edited one.
    """
    rows, lengths = np.arange(len(learned)), np.diff(starts, append=len(learned))
    last = np.repeat(np.maximum.reduceat(np.where(learned, rows, -1), starts), lengths)
    later = np.where(was_held & (rows > last), rows, len(rows))
    first = np.repeat(np.minimum.reduceat(later, starts), lengths)
    return np.where((first < len(rows)) & (last >= 0), rows >= first, rows > last)


def _merged(former: list[Fingerprints]) -> tuple[Fingerprints, ...]:
    """One for each set of columns, so that going back and forth between tables adds nothing."""
    merged: dict[Any, Fingerprints] = {}
    for each in former:
        if (
            earlier := merged.pop(way := (*each.columns, each.by_context, each.bits), None)
        ) is not None:
            pairs = (earlier.learned, each.learned), (earlier.held_out, each.held_out)
            learned, held_out = (
                pd.unique(np.concatenate(pair))[-max(MOST_FORMER_ROWS, len(pair[1])) :]
                for pair in pairs
            )
            each = replace(each, learned=learned, held_out=held_out)  # noqa: PLW2901
        merged[way] = each
    return tuple(merged.values())


def without_scoring(prepared: Prepared, unscored: Array, *, checks_test: bool = True) -> Prepared:
    """Without these rows of separate validation data, which the net learns too."""
    assert prepared.split is not None
    split = replace(prepared.split, unscored=unscored, checks_test=checks_test)
    rows = prepared.validation
    if rows is None or not (lost := np.isin(rows.index, unscored)).any():
        return replace(prepared, split=split)
    note = on_learned_rows(int(lost.sum()), len(rows), "validation")
    return replace(
        prepared,
        validation=None if lost.all() else rows.take(np.flatnonzero(~lost)),
        split=split,
        notes=[*prepared.notes, note],
        warnings=[*prepared.warnings, note],
    )


def on_learned_rows(learned: int, rows: int, role: str) -> str:
    return (
        f"{learned:,} of the {rows:,} {role} rows are also training rows, so they are left out of "
        f"the {role} scores."
    )
