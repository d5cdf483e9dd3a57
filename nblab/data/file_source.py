"""`read`, which makes a `Data` from a file, and `Source`, its record of how it did so."""

import copy
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from nblab.data.dataset import Data
from nblab.data.messages import listed
from nblab.data.reading.context import Choices, LeftOut, ReadContext
from nblab.data.reading.location import Location, locate
from nblab.data.reading.opening import fetch
from nblab.data.reading.reader import read_table
from nblab.data.reading.selection import as_list, choose_columns, choose_rows, unique_names
from nblab.data.tables.column_formats import ColumnFormat, ColumnFormats, agree
from nblab.data.training_formats import formats_of

_KEPT_BYTES = 2**24
"""A file up to this size stays in memory, since a net may need it read another way."""


@dataclass(frozen=True)
class Source:
    """The `nl.read` call behind a `Data`, and what it found in the file.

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
    """Where to parse the same bytes again. None after `nl.load`, which opens no source."""
    empty_rows: tuple[int, ...] = field(default=(), compare=False)
    """Where among the file's rows the empty ones were, which the table leaves out."""
    choices: Choices = field(default_factory=dict, compare=False)
    """The other ways to read it that `notes` name."""

    @property
    def name(self) -> str:
        return self.location.name

    def read(self) -> Data:
        """Read the file again, as it is now."""
        return read(self.location, **self.arguments)

    def read_like(self, data: Data, formats: ColumnFormats) -> Data:
        """`data` with its columns parsed by `formats`. One that was edited since stays as it is."""
        followed = self.arguments.get("like", {})
        names = [
            name
            for name, wanted in formats.items()
            if self._may_differ(name, wanted) and followed.get(name) != wanted
        ]
        if not names:
            return data
        if self.as_read is None:
            self._warn_of_unlike(names)
            return data
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Already given.
            first = read(self.as_read, **self.arguments).frame
        like = followed | {name: formats[name] for name in names}
        arguments: dict[str, Any] = {"empty_rows": "skip", **self.arguments, "like": like}
        fresh = read(self.as_read, **arguments)
        again = [name for name in names if name in fresh.header]
        changed = [n for n in again if n not in first or not first[n].equals(fresh.frame[n])]
        now: Any = data.frame
        if edited := [n for n in changed if n in first and not first[n].equals(now.get(n))]:
            self._warn_of_unlike(edited)
        changed = [name for name in changed if name not in edited]
        if changed and len(fresh) != len(data):
            raise ValueError(
                f"{self.name} has {len(fresh):,} rows when it is read as the training rows "
                f"were, but it had {len(data):,}. Read it again with like=exp."
            )
        assert isinstance(fresh.source, Source)
        new = copy.copy(data)
        new.held = data.frame.copy(deep=False)
        new.source = replace(fresh.source, location=self.location)
        for name in changed:
            new.held[name] = fresh.frame[name]
        new.header = list(new.held.columns)  # A sparse file gains the columns that it lacked.
        return new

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

    def all_notes(self) -> list[str]:
        """A sentence on each kind of line that was left out, and then `notes`."""
        lines: dict[str, list[int]] = {}
        for entry in self.left_out:
            lines.setdefault(entry.reason, []).append(entry.line)
        return [
            f"Line{'s' * (len(numbers) > 1)} {listed(numbers, 3)} of {self.name} "
            f"{'are' if len(numbers) > 1 else 'is'} left out ({reason})."
            for reason, numbers in lines.items()
        ] + list(self.notes)

    def choosing(self, *, target: Any, inputs: Any) -> "Source":
        """The same reading with other targets and inputs, given as names."""
        chosen = {"target": [] if target is None else target, "inputs": inputs}
        arguments = {**self.arguments, **chosen}
        return replace(self, arguments={k: v for k, v in arguments.items() if v is not None})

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


def read(
    file: Any,
    target: Any = None,
    *,
    inputs: Any = None,
    target_file: Any = None,
    rows: Any = None,
    columns: Any = None,
    scale: Any = "auto",
    like: Any = None,
    name: str | None = None,
    sheet: str | int | None = None,
    header: bool | int | None = None,
    lines: tuple[int, int | None] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool | None = None,
    first_year: int | None = None,
    percent: bool | None = None,
    missing: Any = None,
    text: Any = None,
    ragged: str | None = None,
    empty_rows: str | None = None,
    encoding: str | None = None,
) -> Data:
    r"""Read the table in a file. `data.source` tells what was left out and how cells were read.

    Rows and columns count from 0, as in Python; lines count from 1, as in an editor.

    Args:
        file: A path, an http, https or ftp URL, an open file, or bytes called `name`.
        target, inputs: Columns: a name, a position, a range, a slice, or a list of those.
        target_file: A second file, or a `Data` read from one, with the targets row for row.
        rows, columns: The part of the table to keep.
        scale: "auto" prepares columns for training; None feeds numbers as they are.
        like: An experiment, or its data, whose training file settles what this one leaves open.
        sheet: A workbook's sheet, or a table or variable of another file, by name or position.

    The rest settle what a file leaves open; a refusal names the one that it needs:

        header: True, False, or the line that holds the column names.
        lines: (first, last) lines of the table, header included; last may be None.
        separator: One character, or "whitespace".
        decimal: "." or ",".
        dayfirst: Whether 01/02/2024 is in February.
        yearfirst: Whether 24/01/29 is in 2024.
        first_year: The earliest year that two digits can mean, such as 1925.
        percent: Whether a bare 5 means 5%, where only one of this and the training file has signs.
        missing: Further marks for a gap, such as -999.
        text: Columns to keep as they are written.
        ragged: "skip" leaves out rows of the wrong length; "pad" fills short ones with gaps.
        empty_rows: "skip" them, or "keep" them as gaps, as `like` does if there is no `target`.
        encoding: The text's encoding, such as "cp1250", if the one detected is wrong.

    >>> data = read(b"Prices;\nitem;price\ntea;1.234,5\nrye;9,07\n", "price", name="shop.csv")
    >>> data.frame["price"].tolist()
    [1234.5, 9.07]
    >>> data.source
    nl.read('shop.csv', target='price')
      Line 1 left out (title): Prices
    """
    location = locate(file, name)
    chosen = {"target": target, "inputs": inputs, "rows": rows, "columns": columns}
    chosen |= {"missing": missing, "text": text}
    chosen = {key: _plain(value, key) for key, value in chosen.items()}
    spelling: dict[str, Any] = {"decimal": decimal, "dayfirst": dayfirst, "encoding": encoding}
    spelling |= {"yearfirst": yearfirst, "first_year": first_year, "percent": percent}
    placing: dict[str, Any] = {"sheet": sheet, "header": header, "lines": lines}
    placing |= {"separator": separator, "ragged": ragged, "empty_rows": empty_rows}
    to_predict = like is not None and target is None and target_file is None
    like = {} if like is None else formats_of(like)
    marks = as_list(chosen["missing"])
    if theirs := [mark for format in like.values() for mark in format.get("missing", ())]:
        chosen["missing"] = marks = list(dict.fromkeys([*marks, *theirs]))
    context = ReadContext(
        location.name, missing=marks, text=as_list(chosen["text"]), **spelling, **placing
    )
    context.empty_rows = empty_rows or ("keep" if to_predict else "skip")
    context.like, content = like, fetch(location, context)
    frame = read_table(content, context, chosen["columns"])

    if target_file is not None:
        if isinstance(target_file, Data | Source):
            other = target_file.read() if isinstance(target_file, Source) else target_file
        else:
            other = read(target_file, missing=marks or None, like=like, **spelling)
        other = other.read_like(like)
        if not isinstance(other.source, Source):
            raise ValueError("target_file must come from a file. For arrays, use nl.Data(x, y).")
        frame, context.targets = _with_target_file(frame, other.frame, other.source.name, context)
        context.notes.append(f"Targets from {other.source.summary()}.")
        context.formats = other.source.column_formats | context.formats
        chosen["target_file"] = other.source
    candidates = list(frame.columns)
    if target is None:
        targets = [column for column in context.targets if column in candidates]
    else:
        targets = choose_columns(chosen["target"], candidates, "target")
    input_names = None if inputs is None else choose_columns(chosen["inputs"], candidates, "inputs")
    if target_file is not None and set(targets) & set(context.targets):
        # The second file's other answers must not become inputs.
        frame = frame.drop(columns=list(set(context.targets) - {*targets, *(input_names or ())}))

    chosen["like"] = _formats_that_mattered(like, context) or None
    # The record must give the same rows, though it may have lost `like` or gained a target.
    to_record = empty_rows == "keep" or (context.empty and (to_predict or like))
    placing["empty_rows"] = context.empty_rows if to_record else None
    arguments = {k: v for k, v in (chosen | placing | spelling).items() if v is not None}
    source = Source(
        location,
        arguments if scale == "auto" else {**arguments, "scale": scale},
        tuple(sorted(context.left_out)),
        tuple(context.notes),
        str(context.sheet) if context.sheets else None,
        tuple(context.sheets),
        context.formats,
        Location(location.name, content=content) if len(content) <= _KEPT_BYTES else location,
        tuple(context.empty) if rows is None and context.empty_rows == "skip" else (),
        context.choices,
    )
    frame = choose_rows(chosen["rows"], frame)
    data = Data(frame, target=targets or None, inputs=input_names, scale=scale, source=source)
    for warning in context.warnings:
        warnings.warn(warning, stacklevel=2)
    return data


def _formats_that_mattered(like: ColumnFormats, context: ReadContext) -> ColumnFormats:
    """Those that may have changed a value. The others would only lengthen `data.code()`."""
    plain = set() if context.code_page else context.plain
    return {
        name: format
        for name, format in like.items()
        if name in context.formats and not (name in plain and agree(context.formats[name], format))
    }


def _plain(choice: Any, argument: str) -> Any:
    """A copy of an argument as plain Python values, so that its repr is valid code."""
    if choice is None or (argument == "rows" and isinstance(choice, tuple)):
        return choice
    items = as_list(choice)
    return items[0] if len(items) == 1 and not isinstance(choice, list) else items


def _with_target_file(
    inputs: pd.DataFrame, targets: pd.DataFrame, name: str, context: ReadContext
) -> tuple[pd.DataFrame, list[str]]:
    """Both tables as one, and the names there of the second's columns."""
    if len(inputs) != len(targets):
        raise context.refusal(
            f"it has {len(inputs):,} rows but {name} has {len(targets):,}, and rows are paired by "
            "position. If a first row was taken for names, read that file with header=False."
        )
    if list(targets.columns) == unique_names([""] * targets.shape[1]) or list(targets) == ["x"]:
        several = [f"y{i}" for i in range(targets.shape[1])]
        targets = targets.set_axis(several if len(several) > 1 else ["y"], axis=1)
    for key in targets.columns.intersection(inputs.columns):
        if not inputs[key].equals(targets[key]):
            raise context.refusal(
                f"{name} also has a column {key!r}, with other values or in another order, so the "
                "rows may not belong together. Sort both alike, or leave it out with columns=."
            )
    targets = targets.drop(columns=inputs.columns, errors="ignore")
    if targets.empty:
        raise context.refusal(f"{name} has no column that this file lacks, so there is no target.")
    return pd.concat([inputs, targets], axis=1), list(targets.columns)
