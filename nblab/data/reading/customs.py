"""Values for the columns, settled by how the whole file writes numbers and dates."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nblab.data.reading.cells import DEFUSED, NO_TEXT
from nblab.data.reading.columns import Column, are_whole, examine
from nblab.data.reading.dates import Dated
from nblab.data.reading.grid import (
    Cells,
    Grid,
    Mask,
    as_text,
    is_coded,
    mask,
    matches,
    without,
)
from nblab.data.reading.job import Job
from nblab.data.reading.numbers import (
    TWO_WAYS,
    Spelled,
    spelled_numbers,
)
from nblab.data.source import counted

_FEW = 50


def convert(
    cells: dict[str, Cells],
    grid: Grid,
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

    def examined(name: str) -> Column:
        column = without(as_text(cells[name]), marks) if marks else cells[name]
        return Column(name, as_text(column)) if name in verbatim else examine(name, column)

    with ThreadPoolExecutor(pa.cpu_count()) as threads:  # Arrow releases the interpreter's lock.
        each = threads.map if len(grid) > 20_000 else map
        columns = {column.name: column for column in each(examined, cells)}
    customs = _Customs(list(columns.values()), grid, job, usual_decimal)
    values = {
        name: columns[name].cells.to_pandas() if name in verbatim else customs.values(columns[name])
        for name in wanted
    }
    return pd.DataFrame(values, copy=False)


class _Customs:
    """How the file as a whole writes numbers, dates and gaps; settles each column by that."""

    def __init__(
        self, columns: list[Column], grid: Grid, job: Job, usual_decimal: str | None
    ) -> None:
        self.lines, self.job, self.usual_decimal = grid.lines, job, usual_decimal
        readings = [column.reading for column in columns]
        self.decimals = {d for r in readings if isinstance(r, Spelled) for d in r.decimals}
        self.orders = {order for r in readings if isinstance(r, Dated) for order in r.orders}
        plain = [c for c in columns if isinstance(c.reading, np.ndarray)]
        pointed = [c for c in plain if c.reading.dtype.kind == "f" and c.cells.type == pa.string()]
        if any(column.cells.type == pa.float64() for column in plain):
            self.decimals.add(grid.decimal)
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
            share = ", so 5% is 0.05" if numbers.unit == "%" else ""
            self.job.notes.append(f"Column {column.name!r} is in {numbers.unit}{share}.")
        values = numbers.read(decimal)
        exact = (np.abs(values) < 2**53).all() and are_whole(values)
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
        coded = is_coded(column.cells)
        cells = column.cells.dictionary if coded else column.cells
        cells = without(cells, NO_TEXT - {"NA"} if _na_is_a_code(cells) else NO_TEXT)
        if pc.any(pc.starts_with(cells, "'")).as_py():
            cells = pc.replace_substring_regex(cells, DEFUSED, r"\1")
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pa.array(cells.to_pandas().str.normalize("NFC").str.replace("\u00a0", " "))
        if twins := _twins(cells):
            self.job.warn(
                f"Column {column.name!r} has both {twins[0]!r} and {twins[1]!r}, which stay "
                "different labels. If they mean the same, spell them alike."
            )
        cells = cells.cast(pa.large_string())  # This is how pandas holds text.
        return (cells.take(column.cells.indices) if coded else cells).to_pandas()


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
