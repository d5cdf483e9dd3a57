"""Columns of plain Python values, as JSON and SQLite hold them."""

from typing import Any

import pyarrow as pa

from nblab.data.reading.cell_kinds import cell_text
from nblab.data.reading.context import ReadContext
from nblab.data.reading.grid import Cells, trimmed

Records = dict[str, list[Any]]


def as_cells(records: Records, context: ReadContext) -> dict[str, Cells]:
    """These formats write dates as text, and often numbers, so all go the way that text does."""
    cells = {}
    for name, values in records.items():
        if other := {*map(type, values)} & {list, dict, bytes}:
            context.leave_out_column(name, "binary data" if bytes in other else "lists")
        else:
            texts = [None if value is None else cell_text(value) for value in values]
            cells[name] = trimmed(pa.array(texts, pa.string()))
    return cells
