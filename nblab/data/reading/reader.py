"""From the bytes of any file to its table. The content tells the format; the name is ignored."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nblab.data.messages import listed
from nblab.data.reading.body import data_rows
from nblab.data.reading.cell_kinds import cell_text
from nblab.data.reading.charsets import as_utf8
from nblab.data.reading.column_values import convert
from nblab.data.reading.context import ReadContext
from nblab.data.reading.delimited import HEAD, DelimitedText
from nblab.data.reading.formats import binary_table, text_table
from nblab.data.reading.formats.unsupported import refuse_other_files, refuse_other_text
from nblab.data.reading.grid import WHITESPACE, Grid, GridRow, Records, trimmed
from nblab.data.reading.headers import FoundTable, find_table
from nblab.data.reading.opening import OLE, ZIP
from nblab.data.reading.selection import choose_columns, unique_names
from nblab.data.reading.spreadsheets import WorkbookSheet
from nblab.data.tables.column_formats import ColumnFormat


def read_table(content: bytes, context: ReadContext, columns: Any = None) -> pd.DataFrame:
    found = binary_table(content, context)
    if found is None:
        refuse_other_files(content, context)
        if content.startswith((ZIP, OLE)):
            return _from_cells(WorkbookSheet(content, context), context, columns)
        content = as_utf8(content, context)
        refuse_other_text(content, context)
        found = text_table(content, context)
    if context.sheet is not None and not context.sheets:
        raise context.refusal(
            "sheet= is for workbooks, and files with several tables. Leave it out."
        )
    if found is None:
        frame = _from_cells(DelimitedText(content, context), context, columns)
    elif isinstance(found, dict):
        frame = _from_records(found, context, columns)
    else:
        frame = _from_frame(found, context, columns)
    for format in context.formats.values() if context.code_page else ():
        format["encoding"] = str(context.code_page)
    return frame


def _check_size(rows: int, columns: int, context: ReadContext) -> None:
    context.check_size(rows, columns)
    if not rows or not columns:
        raise context.refusal(
            " ".join([f"the table has no {'columns' if rows else 'rows'}.", *context.notes])
        )


def _from_frame(frame: pd.DataFrame, context: ReadContext, columns: Any) -> pd.DataFrame:
    """A table whose file has given each column a type."""
    _check_size(*frame.shape, context)
    names = unique_names(list(frame.columns))
    frame = frame.set_axis(names, axis=1)
    for name in choose_columns(context.text, names, "text"):
        frame[name] = frame[name].astype(str).where(frame[name].notna())
    if context.missing:
        frame = frame.mask(frame.isin(list(context.missing)))
    frame = frame if columns is None else frame[choose_columns(columns, names, "columns")]
    marks: ColumnFormat = {"missing": list(context.missing)} if context.missing else {}
    context.formats = {
        name: marks | context.formats.get(name, ColumnFormat()) for name in frame.columns.tolist()
    }
    return frame


def _from_records(records: Records, context: ReadContext, columns: Any) -> pd.DataFrame:
    """These formats write dates as text, and often numbers, so all values are parsed as text is."""
    rows, cells = len(next(iter(records.values()), ())), {}
    with context.parsing("JSON or SQLite"):
        for name, values in records.items():
            if other := {*map(type, values)} & {list, dict, bytes}:
                context.leave_out_column(name, "binary data" if bytes in other else "lists")
            else:
                texts = [None if value is None else cell_text(value) for value in values]
                cells[name] = trimmed(pa.array(texts, pa.string()))
    _check_size(rows, len(cells), context)
    grid = Grid(list(cells.values()), np.arange(1, rows + 1), np.full(rows, len(cells)), {})
    frame = convert(cells, grid, context, columns, usual_decimal=".")
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "if"]
    if quoted := [name for name in numeric if str in map(type, records[str(name)])]:
        context.note(f"Text in column {listed(quoted)} was read as numbers.")
    return frame


def _from_cells(
    file: DelimitedText | WorkbookSheet, context: ReadContext, columns: Any
) -> pd.DataFrame:
    first, last = context.span
    head = _head(file, first, last, HEAD)
    if type(context.header) is int and not first <= context.header < first + HEAD // 2:
        below = head if context.header < first else _head(file, context.header + 1, last, HEAD)
        head = _head(file, context.header, last, 1) + below
    table = find_table(head, file.separator, context, quoted=file.quotes_first_cells)
    grid = file.grid(table, last)
    ends_cut = isinstance(file, DelimitedText) and not file.content.endswith((b"\n", b"\r"))
    grid = data_rows(grid, table, context, spaced=file.separator == WHITESPACE, ends_cut=ends_cut)
    grid = file.unmerged(grid) if isinstance(file, WorkbookSheet) else grid
    cells = _named_columns(grid, table)
    # Semicolons and sheets go with either decimal sign. Joone's files have points and no header.
    either = file.separator is None or (file.separator == ";" and table.names is not None)
    usual = None if either and len(cells) > 1 else "."
    return convert(
        cells, grid, context, columns, usual_decimal=usual, comma_separated=file.separator == ","
    )


def _head(file: DelimitedText | WorkbookSheet, first: int, last: int, count: int) -> list[GridRow]:
    rows = islice(file.rows(first, last), count)
    return [GridRow(line, [cell.strip() for cell in cells]) for line, cells in rows]


def _named_columns(grid: Grid, table: FoundTable) -> dict[str, Any]:
    """Margins and trailing separators make columns with neither a name nor a value; they go."""
    names = table.names or [""] * table.width
    used = [i for i, cells in enumerate(grid.columns) if names[i] or cells.null_count < len(cells)]
    if table.names is None and used:
        used = list(range(used[0], used[-1] + 1))
    unique = unique_names([names[i] for i in used])
    return {name: grid.columns[i] for name, i in zip(unique, used, strict=True)}
