"""The kinds of data, and of its origins. A new kind implements one or more of these.

`isinstance` takes microseconds on a protocol, so a hot path tests for concrete types first, or
uses `issubclass`, whose answers are cached.
"""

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
class TableSource(RowSource, Protocol):
    """Rows of one table, as opposed to a stream. A saved file may have left the rows out."""

    source: "Origin | None"


@runtime_checkable
class Rereadable(Protocol):
    """Rows at hand whose file, if they have one, can be parsed again."""

    def read_like(self, formats: Any) -> Any: ...


@runtime_checkable
class Environment(DataSource, Protocol):
    """Makes each epoch's rows from what the net does in it, and judges the net by rewards."""

    def practise(self, preparation: Any, forward: Callable[..., Any], random: Any) -> Any:
        """Play an epoch's episodes. Returns a `Rollout`."""

    def scores(self, player: Any) -> dict[str, float]:
        """Of some episodes played without exploring."""


class Origin(Protocol):
    """Where a table came from: a file, a URL or a sample. `read` returns a `Data`."""

    @property
    def name(self) -> str: ...

    def read(self) -> Any: ...

    def choosing(self, *, target: Any, inputs: Any) -> "Origin": ...

    def code(self) -> str: ...

    def summary(self) -> str: ...


@runtime_checkable
class FileOrigin(Protocol):
    """What an origin adds if it parsed a file. `file_source.Source` says what each does."""

    arguments: dict[str, Any]
    column_formats: dict[str, Any]
    empty_rows: tuple[int, ...]

    def read_like(self, data: Any, formats: Any) -> Any: ...

    def with_empty_rows(self, frame: Any) -> Any: ...

    def all_notes(self) -> list[str]: ...


@runtime_checkable
class Trainable(Protocol):
    """An experiment, as `read(like=…)` sees it."""

    data: Any
    prepared: Any


@runtime_checkable
class Shaped(Protocol):
    """An array or a table of any library."""

    shape: tuple[int, ...]


@runtime_checkable
class TypedArray(Shaped, Protocol):
    """An array or a column of any library, such as an HDF5 data set."""

    dtype: Any


@runtime_checkable
class SparseMatrix(Protocol):
    """One of SciPy's, known without importing SciPy."""

    def toarray(self) -> Any: ...


@runtime_checkable
class ConvertsToPandas(Protocol):
    """A table or a column of Polars or Arrow."""

    def to_pandas(self) -> Any: ...
