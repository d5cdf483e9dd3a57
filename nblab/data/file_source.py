"""Where a table came from, what was made of it, and how to read it again."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

import pandas as pd

from nblab.data.addresses import without_secrets
from nblab.data.tables.column_formats import ColumnFormat, ColumnFormats, agree
from nblab.data.tables.feature_table import listed

if TYPE_CHECKING:
    from nblab.data import Data


class LeftOut(NamedTuple):
    """A line of a file, or a row of a sheet, that is not a row of the table."""

    line: int
    reason: str
    text: str


@dataclass(frozen=True)
class Location:
    """A path, a URL or bytes held in memory. `given` is the user's spelling of it."""

    given: str
    path: Path | None = None
    content: bytes | None = field(default=None, repr=False)

    @property
    def is_url(self) -> bool:
        return self.path is None and self.content is None

    @property
    def name(self) -> str:
        """The last part of the path."""
        if self.is_url:
            parts = urlsplit(self.given)
            return Path(parts.path).name or str(parts.hostname)
        return Path(self.given).name

    @property
    def public(self) -> str:
        """What to write in code that will be handed on: a URL loses its secrets."""
        if self.is_url:
            return without_secrets(self.given)
        if self.path and Path(self.given).expanduser().absolute() != self.path:
            return str(self.path)  # The working folder has changed since.
        return self.given

    def __repr__(self) -> str:
        return repr(self.public)


@dataclass(frozen=True)
class Source:
    """The `nl.read` call behind a `Data`, and its account of the file.

    `left_out` lists the lines that are neither the column names nor data; `notes` says how
    cells were read, wherever that was not simply as written.
    """

    location: Location
    arguments: dict[str, Any] = field(default_factory=dict)
    left_out: tuple[LeftOut, ...] = ()
    notes: tuple[str, ...] = ()
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    column_formats: ColumnFormats = field(default_factory=dict)
    as_read: Location | None = field(default=None, compare=False)
    """Where the same rows can be had again. A source from a saved file is never opened unasked."""
    empty_rows: tuple[int, ...] = field(default=(), compare=False)
    """Where among the file's rows the empty ones were, which the table leaves out."""

    @property
    def name(self) -> str:
        return self.location.name

    def read(self) -> "Data":
        """Read the file again, as it is now."""
        from nblab.data.reading import read

        return read(self.location, **self.arguments)

    def read_like(self, formats: ColumnFormats, frame: Any) -> "tuple[Data, list[str]] | None":
        """The rows read by `formats`, and the columns that this changes. None if none would.

        `frame` is the table as it is now. A column that was edited since is not read again.
        """
        from nblab.data.reading import read

        followed = self.arguments.get("like", {})
        names = [
            name
            for name, wanted in formats.items()
            if self._may_differ(name, wanted) and followed.get(name) != wanted
        ]
        if not names:
            return None
        if self.as_read is None:
            self._warn_of_unlike(names)
            return None
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Told before.
            first = read(self.as_read, **self.arguments).frame
        like = followed | {name: formats[name] for name in names}
        arguments: dict[str, Any] = {"empty_rows": "skip", **self.arguments, "like": like}
        data = read(self.as_read, **arguments)
        assert isinstance(data.source, Source)
        data.source = replace(data.source, location=self.location)
        again = [name for name in names if name in data.header]
        changed = [n for n in again if n not in first or not first[n].equals(data.frame[n])]
        if edited := [n for n in changed if n in first and not first[n].equals(frame.get(n))]:
            self._warn_of_unlike(edited)
        return data, [name for name in changed if name not in edited]

    def _may_differ(self, name: str, wanted: ColumnFormat) -> bool:
        if name in self.column_formats:
            return not agree(self.column_formats[name], wanted)
        # A sparse file lacks its columns of zeros, and another code page spells names otherwise.
        found = next(iter(self.column_formats.values()), ColumnFormat())
        encodings = {format.get("encoding") for format in (found, wanted)} - {None}
        return "sparse" in found or len(encodings) > 1

    def _warn_of_unlike(self, names: list[str]) -> None:
        warnings.warn(
            f"Column {listed(names)} of {self.name} was not read as that of the training rows "
            "was, so it may mean something else. Read the file again with like=exp.",
            RuntimeWarning,  # Loading silences a UserWarning, as one that the author has seen.
            stacklevel=3,
        )

    def with_empty_rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table with a row of gaps in the place of each empty row of the file."""
        count = len(frame) + len(self.empty_rows)
        if not self.empty_rows or self.empty_rows[-1] >= count:
            return frame
        truths = {name: "boolean" for name, dtype in frame.dtypes.items() if dtype.kind == "b"}
        places = pd.RangeIndex(count).difference(list(self.empty_rows))
        return frame.astype(truths).set_axis(places).reindex(pd.RangeIndex(count))

    def choosing(self, *, target: Any, inputs: Any) -> "Source":
        """The same reading with other targets and inputs, given as names."""
        chosen = {"target": [] if target is None else target, "inputs": inputs}
        arguments = {**self.arguments, **chosen}
        return replace(self, arguments={k: v for k, v in arguments.items() if k != "inputs" or v})

    def code(self) -> str:
        """The call that reads this table. An upload is read from a file of its name."""
        named = "".join(
            f", {name}={value.code() if isinstance(value, Source) else repr(value)}"
            for name, value in self.arguments.items()
        )
        return f"nl.read({self.location!r}{named})"

    def summary(self) -> str:
        return self.name if self.sheet is None else f"{self.name}, sheet {self.sheet!r}"

    def __repr__(self) -> str:
        lines = [self.code(), *self.notes]
        lines += [f"Line {line} left out ({why}): {text}" for line, why, text in self.left_out[:20]]
        if len(self.left_out) > 20:
            lines.append(f"... and {len(self.left_out) - 20:,} more in .left_out")
        return "\n  ".join(lines)


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "line"), counted(1200, "line")
    ('1 line', '1,200 lines')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
