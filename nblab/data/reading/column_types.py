"""Infers each column's type from its own cells: numbers, dates, truth values or labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nblab.data.reading.cell_kinds import CURRENCY, MISSING_NUMBER, MISSING_TEXT, ZERO_AMOUNT
from nblab.data.reading.date_parsing import ParsedDates, parse_dates, parse_months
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
from nblab.data.reading.number_parsing import (
    ParsedNumbers,
    TwoReadings,
    are_codes,
    parse_numbers,
    plain_numbers,
)
from nblab.data.tables.column_formats import ColumnFormat

_CODE = r"[A-Za-z]{1,4}[-_/]?\d[\w./-]*|\d+[-+A-Za-z][\w+-]*"
_FIGURES = (
    r"\PL{0,3}\pN.*|.{0,3}[\p{Sc} ]\pN.*|[A-Z][a-z]+,? .*\d"
    rf"|-?{CURRENCY}[ (-]*\d.*|{ZERO_AMOUNT}"
)
_TRUTH = "(?i:true|false)"


@dataclass
class TypedColumn:
    """`parsed` is None for text, an array if it is unambiguous, and otherwise `TwoReadings`."""

    name: str
    cells: Cells
    parsed: Any = None
    unparsed: Mask | None = None
    """Cells that are neither gaps nor values, in a column of values."""


def _infer_alone(name: str, cells: Cells, like: ColumnFormat) -> TypedColumn:
    """Find out what a column holds, trying the cheapest readings first."""
    if cells.null_count == len(cells):
        return TypedColumn(name, cells, np.full(len(cells), np.nan))
    if cells.type == pa.float64():
        return TypedColumn(name, cells, np.require(cells.to_numpy(), requirements="W"))
    if is_coded(cells):
        if _are_labels(name, cells.dictionary, like):
            return TypedColumn(name, cells)
        cells = as_text(cells)
    if dated := parse_months(cells, like):
        return TypedColumn(name, cells, dated)
    values, plain = cells, plain_numbers(cells)
    if plain is None:
        values = without(cells, MISSING_NUMBER)
        if values.null_count == len(values):
            symbols = len(pc.unique(without(cells, MISSING_TEXT)).drop_null()) > 1
            return TypedColumn(name, cells, None if symbols else np.full(len(cells), np.nan))
        plain = plain_numbers(values)
    if plain is not None:
        codes = are_whole(plain) and are_codes(values)
        return TypedColumn(name, cells) if codes else TypedColumn(name, values, plain)
    return _infer_formatted(name, cells, values, like)


def infer_type(name: str, cells: Cells, like: ColumnFormat) -> TypedColumn:
    """What a column holds: the kind that it had in another file, if it can be that."""
    kind = like.get("kind")
    if kind == "text":
        return TypedColumn(name, cells)
    column = _infer_alone(name, cells, like)
    if kind not in ("number", "date") or cells.type == pa.float64():
        return column
    values = without(as_text(cells), MISSING_NUMBER)
    if values.null_count == len(values):
        gaps = np.full(len(cells), np.nan if kind == "number" else np.datetime64("NaT", "us"))
        return TypedColumn(name, values, gaps if kind == "number" else ParsedDates(gaps, gaps))
    if column.parsed is not None and isinstance(column.parsed, ParsedDates) == (kind == "date"):
        return column
    parsed: TwoReadings | None = (
        parse_numbers(values, like)
        if kind == "number"
        else parse_months(values, like) or parse_dates(values, values.drop_null(), like)
    )
    if parsed is None:
        return column
    found = TypedColumn(name, values, parsed, mask(values.is_valid()) & ~parsed.readable)
    # Words where the other file had none stay as they are, for the net to refuse if it needs them.
    fits = like.get("slips") or not np.any(found.unparsed) or any(units_of(found))
    return found if fits else column


def units_of(column: TypedColumn) -> list[str]:
    """The unit of a column of numbers, and that of any numbers among its unparsed cells."""
    if not isinstance(column.parsed, ParsedNumbers):
        return [""]
    units = [column.parsed.unit]
    if column.unparsed is not None and column.unparsed.any():
        unparsed = parse_numbers(column.cells.filter(pa.array(column.unparsed)))
        units += [unparsed.unit] if unparsed.readable.any() else []
    return units


def _are_labels(name: str, distinct: Cells, like: ColumnFormat) -> bool:
    """Whether a column is text however often each of its distinct cells occurs."""
    has_numbers = matches(distinct, r"\PL*\pN\PL*").any()
    return not has_numbers and _infer_alone(name, without_empty(distinct), like).parsed is None


def _infer_formatted(name: str, cells: Cells, values: Cells, like: ColumnFormat) -> TypedColumn:
    probe = values.drop_null()
    probe = probe.take(np.arange(0, len(probe), 1 + len(probe) // 60))
    if matches(probe, _TRUTH).all() and matches(values.drop_null(), _TRUTH).all():
        truths, gaps = matches(values, "(?i:true)"), mask(values.is_null())
        return TypedColumn(
            name, cells, pd.arrays.BooleanArray(truths, gaps) if gaps.any() else truths
        )
    if matches(probe, _FIGURES).mean() < 0.5:
        return TypedColumn(name, cells)
    parsed: TwoReadings | None = parse_dates(values, probe, like)
    if parsed is None:
        if parse_numbers(probe, like).readable.mean() < 0.5:
            return TypedColumn(name, cells)
        parsed = parse_numbers(values, like)
        if are_whole(parsed.read(".")) and are_codes(values):
            return TypedColumn(name, cells)
    unparsed = mask(values.is_valid()) & ~parsed.readable
    if unparsed.any() and not _are_gaps(values, unparsed, parsed):
        return TypedColumn(name, cells)
    return TypedColumn(name, values, parsed, unparsed)


def are_whole(values: Any) -> bool:
    if values.dtype.kind == "i":
        return True
    # The first few values settle most columns.
    return not any((part > np.floor(part)).any() for part in (values[:100], values))


def _are_gaps(cells: Cells, unparsed: Mask, parsed: TwoReadings) -> bool:
    """Whether the words in a column of values stand for gaps, or make it a column of labels.

    "trace" among measurements is a gap; "5more" among 2, 3 and 4 is a label like them.
    """
    count, readable = int(unparsed.sum()), int(parsed.readable.sum())
    if isinstance(parsed, ParsedDates):
        return count <= 0.1 * readable or (count == 1 and readable >= 4)
    words = cells.filter(pa.array(unparsed))
    numbers = parsed.read(".")[parsed.readable]
    fractions = not are_whole(numbers)
    if count == 1:
        return readable >= (2 if fractions else 4)
    if matches(words, _CODE).mean() > 0.5:
        return False
    distinct = len(np.unique(numbers))
    measured = fractions or distinct > 30 or distinct > 0.7 * readable
    one_mark = len(pc.unique(words)) <= 3 and count <= readable
    return count <= 0.005 * readable or (measured and (one_mark or count <= 0.05 * readable))
