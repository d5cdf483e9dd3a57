"""From the bytes of any file to its table. The content tells the format; the name is ignored."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.reading.body import data_rows
from nblab.data.reading.charsets import as_utf8
from nblab.data.reading.column_values import convert
from nblab.data.reading.context import Job
from nblab.data.reading.delimited import HEAD, Text
from nblab.data.reading.formats import binary_table, text_table
from nblab.data.reading.formats.records import Records, as_cells
from nblab.data.reading.formats.unsupported import refuse_other_files, refuse_other_text
from nblab.data.reading.grid import WHITESPACE, Grid, Row
from nblab.data.reading.headers import Layout, find_layout
from nblab.data.reading.opening import OLE, ZIP
from nblab.data.reading.selection import choose_columns, unique_names
from nblab.data.reading.spreadsheets import Sheet
from nblab.data.tables.column_formats import ColumnFormat
from nblab.data.tables.feature_table import listed


def read_table(content: bytes, job: Job, columns: Any = None) -> pd.DataFrame:
    found = binary_table(content, job)
    if found is None:
        refuse_other_files(content, job)
        if content.startswith((ZIP, OLE)):
            return _find_table(Sheet(content, job), job, columns)
        content = as_utf8(content, job)
        refuse_other_text(content, job)
        found = text_table(content, job)
    if job.sheet is not None and not job.sheets:
        raise job.refusal("sheet= is for workbooks, and files with several tables. Leave it out.")
    if found is None:
        frame = _find_table(Text(content, job), job, columns)
    elif isinstance(found, dict):
        frame = _from_records(found, job, columns)
    else:
        frame = _from_frame(found, job, columns)
    for custom in job.customs.values() if job.code_page else ():
        custom["encoding"] = str(job.code_page)
    return frame


def _check_size(rows: int, columns: int, job: Job) -> None:
    job.check_size(rows, columns)
    if not rows or not columns:
        raise job.refusal(
            " ".join([f"the table has no {'columns' if rows else 'rows'}.", *job.notes])
        )


def _from_frame(frame: pd.DataFrame, job: Job, columns: Any) -> pd.DataFrame:
    """A table whose file has given each column a type."""
    _check_size(*frame.shape, job)
    names = unique_names(list(frame.columns))
    frame = frame.set_axis(names, axis=1)
    for name in choose_columns(job.text, names, "text"):
        frame[name] = frame[name].astype(str).where(frame[name].notna())
    if job.missing:
        frame = frame.mask(frame.isin(list(job.missing)))
    frame = frame if columns is None else frame[choose_columns(columns, names, "columns")]
    marks: ColumnFormat = {"missing": list(job.missing)} if job.missing else {}
    job.customs = {
        name: marks | job.customs.get(name, ColumnFormat()) for name in frame.columns.tolist()
    }
    return frame


def _from_records(records: Records, job: Job, columns: Any) -> pd.DataFrame:
    rows = len(next(iter(records.values()), ()))
    with job.parsing("JSON or SQLite"):
        cells = as_cells(records, job)
    _check_size(rows, len(cells), job)
    grid = Grid(list(cells.values()), np.arange(1, rows + 1), np.full(rows, len(cells)), {})
    frame = _convert(cells, grid, job, columns, usual_decimal=".")
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "if"]
    if quoted := [name for name in numeric if str in map(type, records[str(name)])]:
        job.note(f"Text in column {listed(quoted)} was read as numbers.")
    return frame


def _convert(
    cells: dict[str, Any], grid: Grid, job: Job, columns: Any, **signs: Any
) -> pd.DataFrame:
    names = list(cells)
    wanted = names if columns is None else choose_columns(columns, names, "columns")
    verbatim = choose_columns(job.text, names, "text")
    return convert(cells, grid, job, wanted=wanted, verbatim=verbatim, **signs)


def _find_table(file: Text | Sheet, job: Job, columns: Any) -> pd.DataFrame:
    first, last = job.span
    head = _head(file, first, last, HEAD)
    if type(job.header) is int and not first <= job.header < first + HEAD // 2:
        below = head if job.header < first else _head(file, job.header + 1, last, HEAD)
        head = _head(file, job.header, last, 1) + below
    layout = find_layout(head, file.separator, job, quoted=file.quotes_first_cells)
    grid = file.grid(layout, last)
    ends_cut = isinstance(file, Text) and not file.content.endswith((b"\n", b"\r"))
    grid = data_rows(grid, layout, job, spaced=file.separator == WHITESPACE, ends_cut=ends_cut)
    grid = file.unmerged(grid) if isinstance(file, Sheet) else grid
    cells = _named_columns(grid, layout)
    # Semicolons and sheets go with either decimal sign. Joone's files have points and no header.
    either = file.separator is None or (file.separator == ";" and layout.names is not None)
    usual = None if either and len(cells) > 1 else "."
    return _convert(
        cells, grid, job, columns, usual_decimal=usual, comma_separated=file.separator == ","
    )


def _head(file: Text | Sheet, first: int, last: int, count: int) -> list[Row]:
    rows = islice(file.rows(first, last), count)
    return [Row(line, [cell.strip() for cell in cells]) for line, cells in rows]


def _named_columns(grid: Grid, layout: Layout) -> dict[str, Any]:
    """Margins and trailing separators make columns with neither a name nor a value; they go."""
    names = layout.names or [""] * layout.width
    used = [i for i, cells in enumerate(grid.columns) if names[i] or cells.null_count < len(cells)]
    if layout.names is None and used:
        used = list(range(used[0], used[-1] + 1))
    unique = unique_names([names[i] for i in used])
    return {name: grid.columns[i] for name, i in zip(unique, used, strict=True)}
