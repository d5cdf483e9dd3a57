"""What an experiment needs of its data. A new kind of data implements one or more of these."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class DataSource(Protocol):
    """Anything that an experiment can learn from: a table, a stream or a world."""

    def prepare(self, validation: Any = ..., seed: int = ..., **requirements: Any) -> Any:
        """Split the rows and fit their preparation. Returns a `Prepared`."""

    def reload(self) -> Any:
        """The same data, read again."""


@runtime_checkable
class RowSource(DataSource, Protocol):
    """Fixed rows with a chain of plugins, which can also serve as validation or test data."""

    def for_scoring(self) -> Any:
        """The rows, as another source's fitted preparation takes them."""

    def with_plugins(self, *plugins: Any) -> Any:
        """The same rows with another chain."""

    def code(self) -> str:
        """The Python that makes it."""


@runtime_checkable
class Environment(DataSource, Protocol):
    """Makes each epoch's rows from what the net does in it, and judges the net by rewards."""

    def practise(self, preparation: Any, forward: Callable[..., Any], random: Any) -> Any:
        """Play an epoch's episodes. Returns a `Rollout`."""

    def scores(self, player: Any) -> dict[str, float]:
        """Of some episodes played without exploring."""
