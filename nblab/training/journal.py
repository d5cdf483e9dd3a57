"""Every change made to an experiment, with the step where it took effect."""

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
