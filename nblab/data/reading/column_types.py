"""What each column holds, judged on its own: numbers, dates, truth values or labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nblab.data.reading.cell_kinds import CURRENCY, NO_MONEY, NO_NUMBER, NO_TEXT
from nblab.data.reading.date_parsing import Dated, months, spelled_dates
from nblab.data.reading.grid import (
    Cells,
    Mask,
    as_text,
    is_coded,
    mask,
    matches,
    without,
    without_empty,
)
from nblab.data.reading.number_parsing import Spelled, are_codes, plain_numbers, spelled_numbers
from nblab.data.tables.column_formats import ColumnFormat

_CODE = r"[A-Za-z]{1,4}[-_/]?\d[\w./-]*|\d+[-+A-Za-z][\w+-]*"
_FIGURES = (
    r"\PL{0,3}\pN.*|.{0,3}[\p{Sc} ]\pN.*|[A-Z][a-z]+,? .*\d"
    rf"|-?{CURRENCY}[ (-]*\d.*|{NO_MONEY}"
)
_TRUTH = "(?i:true|false)"


@dataclass
class Column:
    """`reading` is None for text, an array if it is certain, and else both ways to read it."""

    name: str
    cells: Cells
    reading: Any = None
    strays: Mask | None = None
    """Cells that are neither gaps nor values, in a column of values."""


def _examine(name: str, cells: Cells, like: ColumnFormat) -> Column:
    """Find out what a column holds, trying the cheapest readings first."""
    if cells.null_count == len(cells):
        return Column(name, cells, np.full(len(cells), np.nan))
    if cells.type == pa.float64():
        return Column(name, cells, np.require(cells.to_numpy(), requirements="W"))
    if is_coded(cells):
        if _are_labels(name, cells.dictionary, like):
            return Column(name, cells)
        cells = as_text(cells)
    if dated := months(cells, like):
        return Column(name, cells, dated)
    values, plain = cells, plain_numbers(cells)
    if plain is None:
        values = without(cells, NO_NUMBER)
        if values.null_count == len(values):
            symbols = len(pc.unique(without(cells, NO_TEXT)).drop_null()) > 1
            return Column(name, cells, None if symbols else np.full(len(cells), np.nan))
        plain = plain_numbers(values)
    if plain is not None:
        codes = are_whole(plain) and are_codes(values)
        return Column(name, cells) if codes else Column(name, values, plain)
    return _examine_spelling(name, cells, values, like)


def examine(name: str, cells: Cells, like: ColumnFormat) -> Column:
    """What a column holds: the kind that it had in another file, if it can be that."""
    kind = like.get("kind")
    if kind == "text":
        return Column(name, cells)
    column = _examine(name, cells, like)
    if kind not in ("number", "date") or cells.type == pa.float64():
        return column
    values = without(as_text(cells), NO_NUMBER)
    if values.null_count == len(values):
        gaps = np.full(len(cells), np.nan if kind == "number" else np.datetime64("NaT", "us"))
        return Column(name, values, gaps if kind == "number" else Dated(gaps, gaps))
    if column.reading is not None and isinstance(column.reading, Dated) == (kind == "date"):
        return column
    reading: Dated | Spelled | None = (
        spelled_numbers(values, like)
        if kind == "number"
        else months(values, like) or spelled_dates(values, values.drop_null(), like)
    )
    if reading is None:
        return column
    found = Column(name, values, reading, mask(values.is_valid()) & ~reading.readable)
    # Words where the other file had none stay as they are, for the net to refuse if it needs them.
    fits = like.get("slips") or not np.any(found.strays) or any(units_of(found))
    return found if fits else column


def units_of(column: Column) -> list[str]:
    """The unit of a column of numbers, and that of any numbers among its strays. "" is none."""
    if not isinstance(column.reading, Spelled):
        return [""]
    units = [column.reading.unit]
    if column.strays is not None and column.strays.any():
        strays = spelled_numbers(column.cells.filter(pa.array(column.strays)))
        units += [strays.unit] if strays.readable.any() else []
    return units


def _are_labels(name: str, distinct: Cells, like: ColumnFormat) -> bool:
    """Whether a column is text however often each of its distinct cells occurs."""
    has_numbers = matches(distinct, r"\PL*\pN\PL*").any()
    return not has_numbers and _examine(name, without_empty(distinct), like).reading is None


def _examine_spelling(name: str, cells: Cells, values: Cells, like: ColumnFormat) -> Column:
    probe = values.drop_null()
    probe = probe.take(np.arange(0, len(probe), 1 + len(probe) // 60))
    if matches(probe, _TRUTH).all() and matches(values.drop_null(), _TRUTH).all():
        truths, gaps = matches(values, "(?i:true)"), mask(values.is_null())
        return Column(name, cells, pd.arrays.BooleanArray(truths, gaps) if gaps.any() else truths)
    if matches(probe, _FIGURES).mean() < 0.5:
        return Column(name, cells)
    reading: Dated | Spelled | None = spelled_dates(values, probe, like)
    if reading is None:
        if spelled_numbers(probe, like).readable.mean() < 0.5:
            return Column(name, cells)
        reading = spelled_numbers(values, like)
        if are_whole(reading.read(".")) and are_codes(values):
            return Column(name, cells)
    strays = mask(values.is_valid()) & ~reading.readable
    if strays.any() and not _are_slips(values, strays, reading):
        return Column(name, cells)
    return Column(name, values, reading, strays)


def are_whole(values: Any) -> bool:
    if values.dtype.kind == "i":
        return True
    # The first few values settle most columns.
    return not any((part > np.floor(part)).any() for part in (values[:100], values))


def _are_slips(cells: Cells, strays: Mask, reading: Dated | Spelled) -> bool:
    """Whether the words in a column of values stand for gaps, or make it a column of labels.

    "trace" among measurements is a gap; "5more" among 2, 3 and 4 is a label like them.
    """
    count, readable = int(strays.sum()), int(reading.readable.sum())
    if isinstance(reading, Dated):
        return count <= 0.1 * readable or (count == 1 and readable >= 4)
    words = cells.filter(pa.array(strays))
    numbers = reading.read(".")[reading.readable]
    fractions = not are_whole(numbers)
    if count == 1:
        return readable >= (2 if fractions else 4)
    if matches(words, _CODE).mean() > 0.5:
        return False
    distinct = len(np.unique(numbers))
    measured = fractions or distinct > 30 or distinct > 0.7 * readable
    one_mark = len(pc.unique(words)) <= 3 and count <= readable
    return count <= 0.005 * readable or (measured and (one_mark or count <= 0.05 * readable))
