"""Every change made to an experiment, as a line of Python with the step where it took effect."""

from collections.abc import Sequence
from typing import Any, NamedTuple, overload


class Entry(NamedTuple):
    step: int
    epoch: float
    """Epochs done by then, with the share of the one under way."""
    code: str
    label: str
    """A few words for a plot. Empty for a change that is not worth a mark."""


class Journal(Sequence[Entry]):
    def __init__(self) -> None:
        self._entries: list[Entry] = []

    def enter(self, entry: Entry) -> None:
        self._entries.append(entry)

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Entry]: ...
    def __getitem__(self, index: Any) -> Any:
        return self._entries[index]

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        lines = [f"{entry.code}  # step {entry.step:,}" for entry in self]
        return "\n".join(lines) or "# Nothing has been changed."
