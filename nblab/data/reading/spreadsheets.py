"""From a workbook (xlsx, xlsb, xls or ods) to rows of cells."""

import datetime as dt
import io
import re
import xml.etree.ElementTree as ET
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nblab.data.reading.cell_kinds import CellKind, cell_kind, cell_text
from nblab.data.reading.context import ReadContext
from nblab.data.reading.grid import Grid, GridRow, Positions
from nblab.data.reading.headers import FoundTable
from nblab.data.reading.opening import DAMAGE
from nblab.data.reading.selection import choose_sheet

MAX_SHEET_CELLS = 50_000_000

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_BEYOND = [
    re.compile(rb"""r=["'](?:[A-Za-z]{2}|[A-Za-z]\d{7})"""),
    re.compile(rb"""r=["'](?:[A-Za-z]{3}|[A-Za-z]+\d{5})"""),
]
"""A cell outside A1:Z999999, and one outside A1:ZZ9999. Each of these is within the limit."""


class WorkbookSheet:
    """The sheet that was asked for, or else the first visible one that holds a table."""

    separator = None
    quotes_first_cells = False

    def __init__(self, content: bytes, context: ReadContext) -> None:
        import python_calamine as calamine

        self.context = context
        try:
            _refuse_vast_sheets(content, context)
            book = calamine.load_workbook(io.BytesIO(content))
            every = list(book.sheet_names)
            visible = calamine.SheetVisibleEnum.Visible
            shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            names = (shown or every) if context.sheet is None else [choose_sheet(every, context)]
            load = partial(book.get_sheet_by_name, load_merged_cells=False)
            sheets = (load(name) for name in names)
            sheet = next(filter(_holds_table, sheets), None) or load(names[0])
        except (calamine.CalamineError, *DAMAGE) as problem:
            raise context.refusal(
                f"the workbook is damaged or has a password ({problem}). Save it again as xlsx."
            ) from None
        choose_sheet(every, context, sheet.name)
        self._book, self._content = book, content
        self._values = sheet.to_python()
        top, self._left = sheet.start or (0, 0)
        self._top = top + 1

    def rows(self, first: int, last: int) -> Iterator[GridRow]:
        for line, values in enumerate(self._values, self._top):
            if first <= line <= last:
                yield GridRow(line, [cell_text(value) for value in values])

    def grid(self, table: FoundTable, last: int) -> Grid:
        if any(dt.timedelta in map(type, values) for values in self._values[:400]):
            self.context.note("Durations were read as seconds.")
        return Grid.of(self.rows(table.first, last), table.width, self.context)

    def unmerged(self, grid: Grid) -> Grid:
        """A cell merged down several rows is stored in the first alone, but belongs to each."""
        from python_calamine import MergedCellsNotSupported

        # Asking for the merges reads the sheet a second time.
        if not any(0 < column.null_count < len(column) for column in grid.columns):
            return grid
        try:
            sheet = self._book.get_sheet_by_name(str(self.context.sheet), load_merged_cells=True)
            merges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            with self.context.parsing("ods"):
                merges = list(_ods_merges(self._content, str(self.context.sheet)))
        sources: dict[int, Positions] = defaultdict(lambda: np.arange(len(grid)))
        for (top, left), (bottom, _) in merges:
            first, stop = grid.lines.searchsorted([top + 1, bottom + 2])
            if stop - first > 1 and grid.lines[first] == top + 1:
                sources[left - self._left][first:stop] = first
        if sources:
            self.context.notes.append("A cell that is merged down several rows counts for each.")
        columns = [c.take(sources[i]) if i in sources else c for i, c in enumerate(grid.columns)]
        return replace(grid, columns=columns)


def _holds_table(sheet: Any) -> bool:
    """A cover sheet has a few rows and hardly a number."""
    rows = sheet.to_python(nrows=60) if sheet.height else []
    filled = [[cell for cell in row if cell != ""] for row in rows]
    valued = sum(
        CellKind.VALUE in (cell_kind(cell_text(cell)) for cell in row[:50]) for row in filled
    )
    return valued >= max(2, sum(map(bool, filled)) / 3) or sum(len(row) > 1 for row in filled) > 20


def _ods_merges(content: bytes, name: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and last cell of each merge down an ods sheet, which calamine does not tell."""
    xml = zipfile.ZipFile(io.BytesIO(content)).read("content.xml")
    if not re.search(rb"""number-rows-spanned=["'](?!1["'])""", xml):
        return
    # expat limits the expansion of entities, and fetches none.
    for sheet in ET.fromstring(xml).iter(f"{_ODS}table"):  # noqa: S314
        top = 0
        for row in sheet.iter(f"{_ODS}table-row") if sheet.get(f"{_ODS}name") == name else ():
            left = 0
            for cell in row:
                if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                    yield (top, left), (top + height - 1, left)
                left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
            top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _refuse_vast_sheets(content: bytes, context: ReadContext) -> None:
    """The parser allocates the whole rectangle, so one far-off cell could end the process."""
    if not content.startswith(b"PK"):
        return
    archive = zipfile.ZipFile(io.BytesIO(content))
    for name in archive.namelist():
        if not name.endswith(".xml"):
            continue
        xml, rows, last_column = archive.read(name), 0, (0, b"")
        if not all(cell.search(xml) for cell in _BEYOND):
            continue
        for cell in _FILLED_CELL.finditer(xml):
            rows = max(rows, int(cell[2][:12]))
            last_column = max(last_column, (len(cell[1]), cell[1].upper()))
        columns = sum((letter - 64) * 26**i for i, letter in enumerate(last_column[1][:9][::-1]))
        if rows * columns > MAX_SHEET_CELLS:
            raise context.refusal(
                f"a sheet spans {rows:,} rows by {columns:,} columns, past the limit of "
                f"{MAX_SHEET_CELLS:,} cells. Delete any stray far-off cell, or save it as CSV."
            )
