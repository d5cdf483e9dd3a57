"""From the bytes of any file to its table. The content tells the format; the name is ignored."""

from itertools import islice
from typing import Any

import pandas as pd

from nblab.data.reading.arrays import binary_table, training_table
from nblab.data.reading.body import data_rows
from nblab.data.reading.choosing import choose_columns, unique_names
from nblab.data.reading.customs import convert
from nblab.data.reading.grid import WHITESPACE, Grid, Row
from nblab.data.reading.job import Job
from nblab.data.reading.layout import Layout, find_layout
from nblab.data.reading.sheets import Sheet
from nblab.data.reading.splitting import HEAD, Text, as_utf8

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(content: bytes, job: Job, columns: Any = None) -> pd.DataFrame:
    frame = binary_table(content, job)
    if frame is None:
        if content.startswith(_WORKBOOKS):
            return _find_table(Sheet(content, job), job, columns)
        if job.sheet is not None:
            raise job.refusal("sheet= is for workbooks, but this is not one. Leave it out.")
        content = as_utf8(content, job)
        frame = training_table(content, job)
        if frame is None:
            return _find_table(Text(content, job), job, columns)
    if frame.empty:
        raise job.refusal("the table has no rows.")
    names = unique_names(list(frame.columns))
    frame = frame.set_axis(names, axis=1)
    for name in choose_columns(job.text, names, "text"):
        frame[name] = frame[name].astype(str).where(frame[name].notna())
    if job.missing:
        frame = frame.mask(frame.isin(list(job.missing)))
    return frame if columns is None else frame[choose_columns(columns, names, "columns")]


def _find_table(file: Text | Sheet, job: Job, columns: Any) -> pd.DataFrame:
    first, last = job.span
    head = _head(file, first, last, HEAD)
    if type(job.header) is int and not first <= job.header < first + HEAD // 2:
        below = head if job.header < first else _head(file, job.header + 1, last, HEAD)
        head = _head(file, job.header, last, 1) + below
    layout = find_layout(head, file.separator, job)
    grid = file.grid(layout, last)
    ends_cut = isinstance(file, Text) and not file.content.endswith((b"\n", b"\r"))
    grid = data_rows(grid, layout, job, spaced=file.separator == WHITESPACE, ends_cut=ends_cut)
    grid = file.unmerged(grid) if isinstance(file, Sheet) else grid
    cells = _named_columns(grid, layout)
    names = list(cells)
    # Semicolons and sheets go with either decimal sign. Joone's files have points and no header.
    either = file.separator is None or (file.separator == ";" and layout.names is not None)
    return convert(
        cells,
        grid,
        job,
        wanted=names if columns is None else choose_columns(columns, names, "columns"),
        verbatim=choose_columns(job.text, names, "text"),
        usual_decimal=None if either and len(names) > 1 else ".",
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
