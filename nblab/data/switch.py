"""A switch between several sources of data."""

from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

from nblab.data.dataset import Data
from nblab.data.protocols import DataSource
from nblab.events import Observable

T = TypeVar("T")


class Selector(Observable, Generic[T]):
    """Named choices, of which one is selected: at first, the first. A flip emits "changed"."""

    def __init__(self, choices: Mapping[str, T] | None, named: Mapping[str, T]) -> None:
        kind = type(self).__name__
        if not isinstance(choices, Mapping | None) or not (choices or named):
            raise ValueError(f"{kind} needs named choices: write {kind}(first=..., second=...).")
        self._choices = {**(choices or {}), **named}
        self._selected = next(iter(self._choices))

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
        self._check(name)
        if name != self._selected:
            self._selected = name
            self.emit("changed")

    def _check(self, name: str) -> None:
        if name not in self.names:
            raise ValueError(f"{type(self).__name__} has no {name!r}. Choose from {self.names}.")

    def __getitem__(self, name: str) -> T:
        self._check(name)
        return self._choices[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._choices)

    def __repr__(self) -> str:
        names = (f"[{name}]" if name == self._selected else str(name) for name in self)
        return f"{type(self).__name__}({', '.join(names)})"


class Switch(Selector[Data]):
    """Named sources. An experiment takes the selected one at the start of each run.

    >>> switch = Switch(early=Data([[0], [1]], [0, 1]), late=Data([[2], [3], [4]], [0, 1, 1]))
    >>> switch.select("late")
    >>> switch, len(switch.current)
    (Switch(early, [late]), 3)
    """

    def __init__(self, sources: Mapping[str, Data] | None = None, /, **named: Data) -> None:
        super().__init__(sources, named)
        for name, source in self._choices.items():
            if not isinstance(source, DataSource):
                raise ValueError(
                    f"Switch's source {name!r} must be a Data or a Stream, but it is a "
                    f"{type(source).__name__}. Make one with nl.read(...) or nl.Data(...)."
                )

    def replace(self, sources: Mapping[str, Data]) -> None:
        """Put other data under some of its names."""
        self._choices |= sources

    def __or__(self, plugin: Any) -> "Switch":
        """A new switch, in the same position, with `plugin` chained onto every source."""
        switch = Switch({name: source | plugin for name, source in self._choices.items()})
        switch.select(self._selected)
        return switch
