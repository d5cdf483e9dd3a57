"""Puts one sheet into an xlsx workbook, and copies the other sheets byte for byte.

Loading and saving a workbook with openpyxl would drop the results of its formulas and its shapes.
"""

import datetime as dt
import io
import math
import posixpath
import re
import zipfile
from itertools import count
from pathlib import Path
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError
from xml.sax.saxutils import escape

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.utils import get_column_letter

from nblab.data.reading.context import ReadContext
from nblab.data.reading.opening import DAMAGE, unpack

_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_TYPES, _STYLES = "[Content_Types].xml", "xl/styles.xml"
_DATE_AND_TIME = "22"
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def with_sheet(path: Path, name: str, table: pd.DataFrame) -> bytes:
    """The workbook at `path`, or a new one, with `table` as its sheet `name`."""
    if not isinstance(name, str) or not re.fullmatch(
        r"(?!')[^\\/?*:\[\]\0-\x1f]{1,31}(?<!')", name
    ):
        raise ValueError(
            rf"A sheet's name has 1 to 31 characters, none of \/?*:[], but it is {name!r:.80}."
        )
    if len(table) >= 2**20 or table.shape[1] > 2**14:
        raise ValueError(
            f"A sheet holds 1,048,575 rows by 16,384 columns, but the table has {len(table):,} by "
            f"{table.shape[1]:,}. Write it to a .csv file."
        )
    if path.is_file() and path.stat().st_size:
        old = unpack(path.read_bytes(), ReadContext(path.name))
    elif path.suffix.lower() == ".xlsm":
        raise ValueError(f"There is no {path.name} to add a sheet to. Name a new workbook .xlsx.")
    else:
        old = _blank(name)
    try:
        archive = zipfile.ZipFile(io.BytesIO(old))
        parts = {part: archive.read(part) for part in archive.namelist()}
        # These are the user's own files, and expat limits the expansion of entities.
        xml = {n: minidom.parseString(parts[n]) for n in (_BOOK, _LINKS, _TYPES, _STYLES)}  # noqa: S318
        part = _make_room(name, xml, parts)
        date_style = _date_style(xml[_STYLES])
    except (*DAMAGE, LookupError, ExpatError):
        raise ValueError(
            f"{path.name} is not a readable xlsx workbook, so it was left alone. Use another name."
        ) from None
    parts |= {n: document.toxml("utf-8") for n, document in xml.items()}
    parts[part] = _sheet(table, date_style).encode()
    new = io.BytesIO()
    with zipfile.ZipFile(new, "w", zipfile.ZIP_DEFLATED) as archive:
        for part, content in parts.items():
            archive.writestr(part, content)
    return new.getvalue()


def _blank(name: str) -> bytes:
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.title = name
    book.save(file)
    return file.getvalue()


def _all(document: Any, tag: str) -> list[Any]:
    return list(document.getElementsByTagNameNS("*", tag))


def _append(parent: Any, tag: str, attributes: dict[str, str]) -> None:
    prefix = f"{parent.prefix}:" if parent.prefix else ""
    element = parent.appendChild(parent.ownerDocument.createElement(prefix + tag))
    for name, value in attributes.items():
        element.setAttribute(name, value)


def _make_room(name: str, xml: dict[str, Any], parts: dict[str, bytes]) -> str:
    """The part of the archive that is to hold the sheet, entered in the workbook's lists."""
    links = {link.getAttribute("Id"): link for link in _all(xml[_LINKS], "Relationship")}
    sheets = _all(xml[_BOOK], "sheet")
    # The order of calculation may name cells that go; a spreadsheet rebuilds it when it is absent.
    parts.pop("xl/calcChain.xml", None)
    for entry in [*links.values(), *_all(xml[_TYPES], "Override")]:
        if "calcChain" in entry.toxml():
            entry.parentNode.removeChild(entry)
    for settings in _all(xml[_BOOK], "calcPr"):
        settings.setAttribute("fullCalcOnLoad", "1")  # Formulas elsewhere may use this sheet.
    for sheet in sheets:
        if sheet.getAttribute("name").casefold() == name.casefold():
            link = links[sheet.getAttributeNS(_RELATIONS, "id")]
            if not link.getAttribute("Type").endswith("/worksheet"):
                raise ValueError(f"Sheet {name!r} is a chart. Write to a sheet of another name.")
            part: str = posixpath.join("/xl", link.getAttribute("Target")).lstrip("/")
            folder, file = posixpath.split(part)
            parts.pop(f"{folder}/_rels/{file}.rels", None)
            return part
    first_free = 1 + max((int(sheet.getAttribute("sheetId")) for sheet in sheets), default=0)
    number, key, part = next(
        (n, f"sheet{n}", f"xl/worksheets/sheet{n}.xml")
        for n in count(first_free)
        if f"sheet{n}" not in links and f"xl/worksheets/sheet{n}.xml" not in parts
    )
    entry = {"name": name, "sheetId": str(number), "xmlns:r": _RELATIONS, "r:id": key}
    _append(_all(xml[_BOOK], "sheets")[0], "sheet", entry)
    target = {"Id": key, "Type": f"{_RELATIONS}/worksheet", "Target": part.removeprefix("xl/")}
    _append(xml[_LINKS].documentElement, "Relationship", target)
    kind = {"PartName": f"/{part}", "ContentType": _SHEET_TYPE}
    _append(xml[_TYPES].documentElement, "Override", kind)
    return part


def _date_style(styles: Any) -> int:
    """The number of a cell format that shows a date and time; one is added if there is none."""
    formats = _all(styles, "cellXfs")[0]
    numbers = [entry.getAttribute("numFmtId") for entry in _all(formats, "xf")]
    if _DATE_AND_TIME in numbers:
        return numbers.index(_DATE_AND_TIME)
    _append(formats, "xf", {"numFmtId": _DATE_AND_TIME, "xfId": "0", "applyNumberFormat": "1"})
    formats.setAttribute("count", str(len(numbers) + 1))
    return len(numbers)


def _sheet(table: pd.DataFrame, date_style: int) -> str:
    letters = [get_column_letter(i + 1) for i in range(table.shape[1])]
    rows = []
    for line, values in enumerate(
        [tuple(table.columns), *table.itertuples(index=False, name=None)], 1
    ):
        cells = (
            f'<c r="{letter}{line}"{_cell(value, date_style)}</c>'
            for letter, value in zip(letters, values, strict=True)
            if pd.isna(value) is not True
        )
        rows.append(f'<row r="{line}">{"".join(cells)}</row>')
    widths = f'<cols><col min="1" max="{len(letters) or 1}" width="17" customWidth="1"/></cols>'
    return f'<worksheet xmlns="{_MAIN}">{widths}<sheetData>{"".join(rows)}</sheetData></worksheet>'


def _cell(value: Any, date_style: int) -> str:
    """A cell's type and content. Text is typed as text, so it is never run as a formula."""
    if isinstance(value, bool | np.bool_):
        return f' t="b"><v>{int(value)}</v>'
    if isinstance(value, float | np.floating) and math.isfinite(value):
        return f"><v>{value}</v>"
    if isinstance(value, int | np.integer) and abs(int(value)) < 10**15:
        return f"><v>{value}</v>"
    if isinstance(value, dt.datetime) and value.tzinfo is None and value.year > 1900:
        return f' t="d" s="{date_style}"><v>{value.isoformat()}</v>'
    text = str(value)
    if len(text) > 32_767:
        raise ValueError(
            f"A cell holds 32,767 characters, but {text[:20]!r}... has more. Use .csv."
        )
    text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(text))
    return f' t="inlineStr"><is><t xml:space="preserve">{text}</t></is>'
