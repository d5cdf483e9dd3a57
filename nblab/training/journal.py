"""Every change made to an experiment, with the step where it took effect."""

import weakref
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, overload

from nblab.changes import Change
from nblab.data.splitting.holdout import Split


@dataclass(frozen=True, eq=False)
class JournalEntry:
    step: int
    epoch: float
    """Epochs done by then, with the share of the one under way."""
    finished: int
    """Whole epochs done by then."""
    into: int
    """Steps since the epoch began, unless an earlier entry lies within it."""
    change: Change
    label: str
    """A few words for a plot. Empty for a change that is not worth a mark."""
    whole: bool = True
    """Whether the net was complete, and fitted the data, after this change."""
    ended_epoch: bool = False
    """Whether it left the epoch with no rows to go, and so finished it."""
    by_plugin: bool = False
    """Whether a plugin made it, as a run started or stopped."""
    split: Split | None = None
    """The new validation split, if the change caused the rows to be prepared again."""

    @property
    def code(self) -> str:
        return self.change.code()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JournalEntry) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return self.step

    def __repr__(self) -> str:
        return f"{self.code}  # step {self.step:,}"


class Journal(Sequence[JournalEntry]):
    def __init__(self, entries: Iterable[JournalEntry] = (), stops: Iterable[int] = ()) -> None:
        self._entries = list(entries)
        self.stops = list(stops)
        """The epochs after which a plugin ended a run."""

    def enter(self, entry: JournalEntry) -> None:
        self._entries.append(entry)

    def cut(self, entries: int) -> None:
        del self._entries[entries:]

    def up_to(self, entries: int, epoch: int) -> "Journal":
        """A copy, as it was when it had so many entries and so many epochs were finished."""
        return Journal(self._entries[:entries], (stop for stop in self.stops if stop <= epoch))

    @overload
    def __getitem__(self, index: int) -> JournalEntry: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[JournalEntry]: ...
    def __getitem__(self, index: Any) -> Any:
        return self._entries[index]

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self)) or "# Nothing has been changed."


@dataclass(frozen=True, eq=False)
class Place:
    """A point in a run: its steps, and how far its journal had got. It keeps nothing alive.

    Entries are compared by identity, which copies of a journal preserve.
    """

    steps: int
    entries: int
    last_entry: "weakref.ref[JournalEntry] | None"

    @classmethod
    def of(cls, steps: int, journal: Sequence[JournalEntry]) -> "Place":
        return cls(steps, len(journal), weakref.ref(journal[-1]) if journal else None)

    @classmethod
    def of_training(cls, steps: int, journal: Sequence[JournalEntry]) -> "Place":
        """Where the last step was taken: the changes since then are left out."""
        return cls.of(steps, journal[: bisect_left(journal, steps, key=lambda entry: entry.step)])

    def is_within(self, journal: Sequence[JournalEntry]) -> bool:
        """Whether `journal` starts with the entries up to here."""
        if self.last_entry is None or len(journal) < self.entries:
            return self.last_entry is None
        return self.last_entry() is journal[self.entries - 1]

    def leads_to(self, steps: int, journal: Sequence[JournalEntry]) -> bool:
        """Whether a run with these steps and this journal has passed through here."""
        not_since_changed = all(entry.step >= self.steps for entry in journal[self.entries :])
        return steps >= self.steps and self.is_within(journal) and not_since_changed

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Place):
            return False
        mine, theirs = (each.last_entry and each.last_entry() for each in (self, other))
        return (self.steps, self.entries) == (other.steps, other.entries) and mine is theirs

    def __hash__(self) -> int:
        return self.steps
