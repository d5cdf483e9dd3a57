"""Notices when a change moves rows that a net has learned into its validation rows."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.preparation import Prepared, Rows
from nblab.data.rows import warn
from nblab.data.table import Array
from nblab.training.binding import Request
from nblab.training.journal import Journal

_MOST_SPELLS = 8
"""Each holds on to a table, and a macro may reload one every epoch."""


class Chosen(NamedTuple):
    """Some rows of a table."""

    data: Data
    places: Array
    columns: frozenset[str]
    """Those that reach the net. Others, such as a row's number, may change while the row stays."""

    @classmethod
    def of(cls, data: Any, prepared: Prepared, rows: Any) -> "Chosen | None":
        """None if there are none, or they are a stream's or a world's."""
        if not (isinstance(data, Data) and isinstance(rows, Rows)):
            return None
        layout = prepared.preparation.layout
        used = frozenset(layout.inputs + layout.targets).difference(layout.unused)
        return cls(data, rows.index, used)


class Finder:
    """Looks for `wanted` in other tables: by their cells, since rows may have been moved."""

    def __init__(self, wanted: Chosen) -> None:
        self.wanted = wanted
        self._marks: dict[tuple[int, frozenset[str]], Array | None] = {}

    def among(self, others: Sequence[Chosen | None]) -> Array:
        """Which of the wanted rows are in any of `others`."""
        found = np.zeros(len(self.wanted.places), bool)
        for other in filter(None, others):
            found |= self._in(other)
        return found

    def _in(self, other: Chosen) -> Array | bool:
        ours, shared = self.wanted, self.wanted.columns & other.columns
        if ours.data.held is other.data.held or ours.data.frame.equals(other.data.frame):
            return np.isin(ours.places, other.places, kind="table")
        if shared < ours.columns | other.columns and shared <= set(map(str, ours.data.targets)):
            return False  # Unrelated tables may have the same classes.
        wanted, theirs = (self._marked(each.data, shared) for each in (ours, other))
        if wanted is None or theirs is None:
            return False
        return pd.Index(wanted[ours.places]).isin(theirs[other.places])

    def _marked(self, data: Data, columns: frozenset[str]) -> Array | None:
        if (key := (id(data.held), columns)) not in self._marks:
            keys = sorted((key for key in data.header if str(key) in columns), key=str)
            self._marks[key] = _marks(data.frame, keys)
        return self._marks[key]


def _marks(frame: pd.DataFrame, keys: Sequence[Hashable]) -> Array | None:
    """A number for each row. Rows that recur are told apart by how many came before.

    None if most recur, since any other sample would then have them too.
    """
    marks = np.zeros(len(frame), np.uint64)
    for key in keys:
        cells = frame[key]
        if cells.dtype.kind in "iubf":  # A gap turns a column of whole numbers into floats.
            cells = cells.astype(float)
        hashes = pd.util.hash_pandas_object(cells, index=False).to_numpy()
        marks = marks * np.uint64(1_000_003) + hashes
    if (recurring := pd.Index(marks).duplicated().mean()) > 0.5:
        return None
    if recurring:
        marks += pd.Series(marks).groupby(marks, sort=False).cumcount().to_numpy(np.uint64)
    return marks


class Split(NamedTuple):
    training: Chosen | None = None
    validation: Chosen | None = None

    @classmethod
    def of(cls, request: Request, prepared: Prepared) -> "Split":
        training = Chosen.of(request.data, prepared, prepared.train)
        return cls(training, Chosen.of(request.validation_data, prepared, prepared.validation))


class Spell(NamedTuple):
    """Rows that were trained on, until a change after so many steps and entries of the journal."""

    rows: Chosen | None
    steps: int
    entries: int


class Leaks:
    """Keeps track of the rows that an experiment's weights have learned."""

    def __init__(self) -> None:
        self._split = Split()
        self._spells: list[Spell] = []

    def go_back(self, split: Split, entries: int) -> None:
        """Take up the rows of an earlier moment, or of a file."""
        self._split = split
        self._spells = [spell for spell in self._spells if spell.entries < entries]

    def move_on(self, split: Split, steps: int, journal: Journal) -> "Move":
        """Take up other rows."""
        drawn = next((e.step for e in reversed(journal) if e.change.verb == "randomize"), 0)
        spells = [spell for spell in self._spells if spell.steps > drawn]
        if steps > (spells[-1].steps if spells else drawn):
            spells.append(Spell(self._split.training, steps, len(journal)))
        before, self._split, self._spells = self._split, split, spells[-_MOST_SPELLS:]
        return Move([spell.rows for spell in self._spells], before, split)


class Move(NamedTuple):
    learned: list[Chosen | None]
    before: Split
    now: Split

    def warn_of_a_leak(self) -> None:
        """Only if it brings a learned row into validation, so that none is told of twice."""
        if self.now.validation is None or not self.learned:
            return
        finder = Finder(self.now.validation)
        if (stayed := finder.among([self.before.validation])).all():
            return
        # Rows that the user gives for both training and validation have not moved.
        known = finder.among(self.learned) & ~finder.among([self.now.training])
        if (known & ~stayed).any():
            warn(
                f"The net has already trained on {known.sum():,} of the {len(known):,} rows that "
                "are now held out, so its validation scores will be too good. Call "
                "exp.randomize() and train again."
            )
