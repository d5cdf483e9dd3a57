"""A switch between several sources of data."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

from nblab.events import Observable

if TYPE_CHECKING:
    from nblab.data import Data

T = TypeVar("T")


class Selector(Observable, Generic[T]):
    """Named choices, of which one is selected: at first, the first. Emits "changed"."""

    def __init__(self, choices: Mapping[str, T]) -> None:
        if not choices:
            raise ValueError(f"{type(self).__name__} needs at least one named choice, but got none.")
        self._choices = dict(choices)
        self._selected = next(iter(choices))

    @property
    def names(self) -> list[str]:
        return list(self._choices)

    @property
    def selected(self) -> str:
        """The name of the present choice."""
        return self._selected

    @property
    def current(self) -> T:
        return self[self._selected]

    def select(self, name: str) -> None:
        """Flip the switch."""
        self[name]
        if name != self._selected:
            self._selected = name
            self.emit("changed")

    def __getitem__(self, name: str) -> T:
        if name not in self.names:
            raise ValueError(f"{type(self).__name__} has no {name!r}. Choose from {self.names}.")
        return self._choices[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._choices)


class Switch(Selector["Data"]):
    def __init__(self, sources: Mapping[str, "Data"] | None = None, /, **named: "Data") -> None:
        super().__init__({**(sources or {}), **named})
