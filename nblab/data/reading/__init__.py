"""Any table in.

`opening` gets a file's bytes, and `reader` leads them through the other modules. `delimited` and
`spreadsheets` give cells; `headers` and `body` find the table among them; `column_types` and
`column_values` read its values. `formats` has the files that state their own columns.
"""

import warnings
from typing import Any

import pandas as pd

from nblab.data import Data
from nblab.data.file_source import Location, Source
from nblab.data.reading.context import ReadContext
from nblab.data.reading.opening import fetch, locate
from nblab.data.reading.reader import read_table
from nblab.data.reading.selection import as_list, choose_columns, choose_rows, unique_names
from nblab.data.tables.column_formats import ColumnFormats, agree, formats_of

_KEPT_BYTES = 2**24
"""A file up to this size stays in memory, since a net may need it read another way."""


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
        frame, context.targets = _side_by_side(frame, other.frame, other.source.name, context)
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

    chosen["like"] = _telling(like, context) or None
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
    )
    frame = choose_rows(chosen["rows"], frame)
    data = Data(frame, target=targets or None, inputs=input_names, scale=scale, source=source)
    for warning in context.warnings:
        warnings.warn(warning, stacklevel=2)
    return data


def _telling(like: ColumnFormats, context: ReadContext) -> ColumnFormats:
    """Those that may have changed a reading. The others would only make the call's code long."""
    plain = set() if context.code_page else context.plain
    return {
        name: format
        for name, format in like.items()
        if name in context.formats and not (name in plain and agree(context.formats[name], format))
    }


def _plain(choice: Any, argument: str) -> Any:
    """A choice in a form whose repr is code, and which the caller can no longer change."""
    if choice is None or (argument == "rows" and isinstance(choice, tuple)):
        return choice
    items = as_list(choice)
    return items[0] if len(items) == 1 and not isinstance(choice, list) else items


def _side_by_side(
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
