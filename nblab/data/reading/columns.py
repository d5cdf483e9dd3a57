"""From columns of text to columns of numbers, dates, truth values and labels."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nblab.data.reading.cells import DEFUSED, NO_NUMBER, NO_TEXT
from nblab.data.reading.dates import Dated, months, spelled_dates
from nblab.data.reading.grid import Cells, Mask, Positions, mask, matches, trimmed, without
from nblab.data.reading.job import Job
from nblab.data.reading.numbers import (
    TWO_WAYS,
    Spelled,
    are_codes,
    plain_numbers,
    spelled_numbers,
)
from nblab.data.source import counted

_FEW = 50
_CODE = r"[A-Za-z]{1,4}[-_/]?\d[\w./-]*|\d+[-+A-Za-z][\w+-]*"


@dataclass
class Column:
    """`reading` is None for text, an array if it is certain, and else both ways to read it."""

    name: str
    cells: Cells
    reading: Any = None
    strays: Mask | None = None
    """Cells that are neither gaps nor values, in a column of values."""


def convert(
    cells: dict[str, Cells],
    lines: Positions,
    job: Job,
    *,
    wanted: list[str],
    verbatim: list[str],
    usual_decimal: str | None,
) -> pd.DataFrame:
    """The `wanted` columns; the others only help to settle how numbers and dates are written.

    `usual_decimal` is the decimal sign to assume if no cell shows it; None is to refuse.
    """
    marks = [str(mark) for mark in job.missing]

    def examine(name: str) -> Column:
        column = without(cells[name], marks) if marks else cells[name]
        return Column(name, trimmed(column)) if name in verbatim else _examine(name, column)

    with ThreadPoolExecutor(pa.cpu_count()) as threads:  # Arrow releases the interpreter's lock.
        each = threads.map if len(lines) > 20_000 else map
        columns = {column.name: column for column in each(examine, cells)}
    customs = _Customs(list(columns.values()), lines, job, usual_decimal)
    values = {
        name: columns[name].cells.to_pandas() if name in verbatim else customs.values(columns[name])
        for name in wanted
    }
    return pd.DataFrame(values, copy=False)


def _examine(name: str, cells: Cells) -> Column:
    """Find out what a column holds, trying the cheapest readings first."""
    if cells.null_count == len(cells):
        return Column(name, cells, np.full(len(cells), np.nan))
    if dated := months(cells):
        return Column(name, cells, dated)
    values, plain = cells, plain_numbers(cells)
    if plain is None:
        cells = trimmed(cells)
        values = without(cells, NO_NUMBER)
        if values.null_count == len(values):
            symbols = len(pc.unique(without(cells, NO_TEXT)).drop_null()) > 1
            return Column(name, cells, None if symbols else np.full(len(cells), np.nan))
        plain = plain_numbers(values)
    if plain is not None:
        codes = _are_whole(plain) and are_codes(values)
        return Column(name, cells) if codes else Column(name, values, plain)
    return _examine_spelling(name, cells, values)


def _examine_spelling(name: str, cells: Cells, values: Cells) -> Column:
    probe = values.drop_null()
    probe = probe.take(np.arange(0, len(probe), 1 + len(probe) // 60))
    if matches(probe, "(?i:true|false)").all() and matches(values, "(?i:true|false)").all():
        return Column(name, cells, matches(values, "(?i:true)"))
    if matches(probe, r"\PL{0,3}\pN.*|.{0,3}[\p{Sc} ]\pN.*|[A-Z][a-z]+,? .*\d").mean() < 0.5:
        return Column(name, cells)
    reading: Dated | Spelled | None = spelled_dates(values, probe)
    if reading is None:
        if spelled_numbers(probe).readable.mean() < 0.5:
            return Column(name, cells)
        reading = spelled_numbers(values)
        if _are_whole(reading.read(".")) and are_codes(values):
            return Column(name, cells)
    strays = mask(values.is_valid()) & ~reading.readable
    if strays.any() and not _are_slips(values, strays, reading):
        return Column(name, cells)
    return Column(name, values, reading, strays)


def _are_whole(values: Any) -> bool:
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
    fractions = not _are_whole(numbers)
    if count == 1:
        return readable >= (2 if fractions else 4)
    if matches(words, _CODE).mean() > 0.5:
        return False
    distinct = len(np.unique(numbers))
    measured = fractions or distinct > 30 or distinct > 0.7 * readable
    one_mark = len(pc.unique(words)) <= 3 and count <= readable
    return count <= 0.005 * readable or (measured and (one_mark or count <= 0.05 * readable))


class _Customs:
    """How the file as a whole writes numbers, dates and gaps; settles each column by that."""

    def __init__(
        self, columns: list[Column], lines: Positions, job: Job, usual_decimal: str | None
    ) -> None:
        self.lines, self.job, self.usual_decimal = lines, job, usual_decimal
        readings = [column.reading for column in columns]
        self.decimals = {d for r in readings if isinstance(r, Spelled) for d in r.decimals}
        self.orders = {order for r in readings if isinstance(r, Dated) for order in r.orders}
        plain = [c for c in columns if isinstance(c.reading, np.ndarray)]
        pointed = [c for c in plain if c.reading.dtype.kind == "f"]
        # Only where the point is in doubt is it worth asking whether 1.234 may be 1234.
        in_doubt = (job.decimal or ("," if "," in self.decimals else usual_decimal)) != "."
        for column in pointed:
            if _shows_decimal_point(column.cells[:200]):
                self.decimals.add(".")
            elif in_doubt and matches(column.cells, TWO_WAYS).any():
                column.reading = spelled_numbers(column.cells)
                self.decimals |= column.reading.decimals

    def values(self, column: Column) -> Any:
        if column.reading is None:
            return self._labels(column)
        if column.strays is not None and column.strays.any():
            line, cell = self._first(column, column.strays)
            self.job.warn(
                f"Column {column.name!r} has {counted(int(column.strays.sum()), 'cell')} that "
                f"could not be read and became gaps, first {cell!r:.40} on line {line}. To keep "
                f"the column as text, pass text={[column.name]!r}."
            )
        if isinstance(column.reading, Dated):
            return self._dates(column, column.reading)
        values = column.reading
        if isinstance(values, Spelled):
            values = self._numbers(column, values)
        codes = [mark for mark in self.job.missing if not isinstance(mark, str)]
        coded = np.isin(values, codes) if codes else np.False_
        return np.where(coded, np.nan, values) if coded.any() else values

    def _first(self, column: Column, which: Mask) -> tuple[int, str]:
        i = int(np.argmax(which))
        return int(self.lines[i]), column.cells[i].as_py()

    def _numbers(self, column: Column, numbers: Spelled) -> Any:
        decimal = "."
        if numbers.doubtful.any():
            line, cell = self._first(column, numbers.doubtful)
            shown = numbers.decimals or self.decimals or {self.usual_decimal or ""}
            decimal = self.job.decimal or "".join(shown)
            if len(decimal) != 1:
                i = np.argmax(numbers.doubtful)
                raise self.job.refusal(
                    f"{cell!r} in column {column.name!r} is {numbers.point[i]:.10g} if the decimal "
                    f"sign is a point and {numbers.comma[i]:.10g} if it is a comma, and the file "
                    'does not settle which. Pass decimal="." or decimal=",".',
                    line,
                )
            value = numbers.read(decimal)[np.argmax(numbers.doubtful)]
            self.job.notes.append(f"Column {column.name!r}: {cell} was read as {value:.10g}.")
        if numbers.unit:
            self.job.notes.append(f"Column {column.name!r} is in {numbers.unit}.")
        values = numbers.read(decimal)
        exact = (np.abs(values) < 2**53).all() and _are_whole(values)
        return values.astype(np.int64) if exact else values

    def _dates(self, column: Column, dates: Dated) -> Any:
        if dates.zoned:
            self.job.notes.append(f"Column {column.name!r} was converted to UTC.")
        if not dates.doubtful.any():
            return dates.read(dayfirst=True)
        line, cell = self._first(column, dates.doubtful)
        custom = set() if dates.custom is None else {dates.custom}
        told = set() if self.job.dayfirst is None else {self.job.dayfirst}
        shown = told or dates.orders or custom or self.orders
        if len(shown) != 1:
            raise self.job.refusal(
                f"{cell!r} in column {column.name!r} may have the day or the month first, and the "
                "file does not settle which. Pass dayfirst=True or dayfirst=False.",
                line,
            )
        (dayfirst,) = shown
        first = "day" if dayfirst else "month"
        self.job.notes.append(f"Column {column.name!r} was read with the {first} first.")
        return dates.read(dayfirst)

    def _labels(self, column: Column) -> Any:
        marks = NO_TEXT - {"NA"} if _na_is_a_code(column.cells) else NO_TEXT
        cells = without(column.cells, marks)
        if pc.any(pc.starts_with(cells, "'")).as_py():
            cells = pc.replace_substring_regex(cells, DEFUSED, r"\1")
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pa.array(cells.to_pandas().str.normalize("NFC").str.replace("\u00a0", " "))
        if twins := _twins(cells):
            self.job.warn(
                f"Column {column.name!r} has both {twins[0]!r} and {twins[1]!r}, which stay "
                "different labels. If they mean the same, spell them alike."
            )
        return cells.to_pandas()


def _twins(cells: Cells) -> tuple[str, str] | None:
    """Two of a few labels that differ only in case, width or a full stop."""
    if len(pc.unique(cells[:1000])) > _FEW:
        return None
    seen: dict[str, str] = {}
    for label in pc.unique(cells).drop_null()[:_FEW].to_pylist():
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if len(key) > 2 and seen.setdefault(key, label) != label:  # Aa and AA are two genotypes.
            return seen[key], label
    return None


def _shows_decimal_point(cells: Cells) -> bool:
    pointed = mask(pc.match_substring(cells, ".")) & ~matches(cells, TWO_WAYS)
    return bool(pointed.any())


def _na_is_a_code(cells: Cells) -> bool:
    """Among EU and APAC, NA is North America; among DE and ZA, Namibia."""
    if not pc.any(pc.equal(cells, "NA")).as_py():
        return False
    others = without(pc.unique(cells), NO_TEXT).drop_null()
    regions = matches(others, "EU|EMEA|APAC|LATAM").any()
    return bool(regions or (len(others) >= 2 and matches(others, "[A-Z]{2}").mean() > 0.9))
