"""Values for the columns, settled by how the whole file writes numbers and dates."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nblab.data.likeness import Custom
from nblab.data.reading.cells import DEFUSED, NO_TEXT
from nblab.data.reading.columns import Column, are_whole, examine_like, units_of
from nblab.data.reading.dates import Dated, month_or_day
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
    verbatim = [*verbatim, *(n for n, like in job.like.items() if like.get("kind") == "verbatim")]

    def examined(name: str) -> Column:
        column = without(as_text(cells[name]), marks) if marks else cells[name]
        if name in verbatim:
            return Column(name, as_text(column))
        return examine_like(name, column, job.like.get(name, {}))

    with ThreadPoolExecutor(pa.cpu_count()) as threads:  # Arrow releases the interpreter's lock.
        each = threads.map if len(grid) > 20_000 else map
        columns = {column.name: column for column in each(examined, cells)}
    customs = _Customs(list(columns.values()), grid, job, usual_decimal)
    values = {}
    for name in wanted:
        job.customs[name] = {"missing": list(job.missing)} if job.missing else {}
        settle = customs.as_written if name in verbatim else customs.values
        values[name] = settle(columns[name])
    return pd.DataFrame(values, copy=False)


class _Customs:
    """How the file as a whole writes numbers, dates and gaps; settles each column by that.

    What a column leaves open is settled by `job.like` before the other columns are asked, and what
    is settled goes into `job.customs`.
    """

    def __init__(
        self, columns: list[Column], grid: Grid, job: Job, usual_decimal: str | None
    ) -> None:
        self.lines, self.job, self.usual_decimal = grid.lines, job, usual_decimal
        readings = [column.reading for column in columns]
        self.decimals = {d for r in readings if isinstance(r, Spelled) for d in r.decimals}
        self.orders = {order for r in readings if isinstance(r, Dated) for order in r.orders}
        plain = [c for c in columns if isinstance(c.reading, np.ndarray)]
        pointed = [c for c in plain if c.reading.dtype.kind == "f" and c.cells.type == pa.string()]
        self.signs = {c.name: {grid.decimal} for c in plain if c.cells.type == pa.float64()}
        """For each column, the decimal signs that it shows."""
        self.decimals = self.decimals.union(*self.signs.values())
        # Only where the point is in doubt is it worth asking whether 1.234 may be 1234.
        in_doubt = (job.decimal or ("," if "," in self.decimals else usual_decimal)) != "."
        for column in pointed:
            had_comma = self._like(column).get("decimal") == ","
            if _shows_decimal_point(column.cells[:200]):
                self.signs[column.name] = {"."}
            elif (in_doubt or had_comma) and matches(column.cells, TWO_WAYS).any():
                column.reading = spelled_numbers(column.cells)
        self.signs |= {
            c.name: c.reading.decimals for c in columns if isinstance(c.reading, Spelled)
        }
        self.decimals = self.decimals.union(*self.signs.values())
        # A column that has changed its sign shows that the other file is no guide to this one.
        had = {name: {like["decimal"]} for name, like in job.like.items() if "decimal" in like}
        either = set().union(*had.values())
        self.same_signs = all(
            signs & had.get(name, either) for name, signs in self.signs.items() if signs
        )

    def _like(self, column: Column) -> Custom:
        return self.job.like.get(column.name, {})

    def _record(self, column: Column, custom: Custom) -> None:
        self.job.customs[column.name] = custom | self.job.customs[column.name]

    def as_written(self, column: Column) -> Any:
        self._record(column, {"kind": "verbatim"})
        return column.cells.to_pandas()

    def values(self, column: Column) -> Any:
        if column.reading is None:
            return self._labels(column)
        if not isinstance(column.reading, Dated | Spelled) and column.reading.dtype.kind == "b":
            self._record(column, {"kind": "truth"})
            return column.reading
        self._compare_units(column)
        if column.strays is not None and column.strays.any():
            self._record(column, {"slips": True})
            line, cell = self._first(column, column.strays)
            self.job.warn(
                f"Column {column.name!r} has {counted(int(column.strays.sum()), 'cell')} that "
                f"could not be read and became gaps, first {cell!r:.40} on line {line}. To keep "
                f"the column as text, pass text={[column.name]!r}."
            )
        if isinstance(column.reading, Dated):
            return self._dates(column, column.reading)
        values, decimal = column.reading, self._decimal(column)
        bare = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
        if len(decimal) == 1 and (self.decimals or self.job.decimal or not bare):
            self._record(column, {"decimal": decimal})
        self._record(column, {"kind": "number"})
        if isinstance(values, Spelled):
            values = self._numbers(column, values, decimal)
        elif column.cells.null_count < len(column.cells):
            self.job.plain.add(column.name)
        codes = [mark for mark in self.job.missing if not isinstance(mark, str)]
        coded = np.isin(values, codes) if codes else np.False_
        return np.where(coded, np.nan, values) if coded.any() else values

    def _first(self, column: Column, which: Mask) -> tuple[int, str]:
        i = int(np.argmax(which))
        return int(self.lines[i]), column.cells[i].as_py()

    def _compare_units(self, column: Column) -> None:
        like = self._like(column)
        if like.get("kind") != "number":
            return
        # Words among the training numbers may have been other units, and became gaps there too.
        for unit in units_of(column)[: 1 if like.get("slips") else None]:
            if "unit" not in like:
                self.job.warn(
                    f"Column {column.name!r} is in {unit}, but the training rows named no unit. "
                    "Check that they had the same."
                )
            elif unit != like["unit"]:
                raise self.job.refusal(
                    f"column {column.name!r} holds numbers in {unit}, but in the training rows it "
                    f"was in {like['unit']}. Convert them to {like['unit']}."
                )

    def _decimal(self, column: Column) -> str:
        """The column's decimal sign. It is none, or both, if nothing settles that."""
        had = self._like(column).get("decimal", "") if self.same_signs else ""
        shown = self.signs.get(column.name) or had or self.decimals or self.usual_decimal or ""
        return self.job.decimal or "".join(shown)

    def _numbers(self, column: Column, numbers: Spelled, decimal: str) -> Any:
        if numbers.doubtful.any():
            line, cell = self._first(column, numbers.doubtful)
            if len(decimal) != 1:
                i = np.argmax(numbers.doubtful)
                raise self.job.refusal(
                    f"{cell!r} in column {column.name!r} is {numbers.point[i]:.10g} if the decimal "
                    f"sign is a point and {numbers.comma[i]:.10g} if it is a comma, and the file "
                    'does not settle which. Pass decimal="." or decimal=",".',
                    line,
                )
            value = numbers.read(decimal)[np.argmax(numbers.doubtful)]
            said = f"Column {column.name!r}: {cell} was read as {value:.10g}"
            inherited = self._like(column).get("decimal") == "," and not self.job.decimal
            if inherited and "." in cell and decimal == "," and "," not in self.decimals:
                self.job.warn(
                    f"{said}, since the training rows had decimal commas. If this file has "
                    'decimal points, pass decimal=".".'
                )
            else:
                self.job.notes.append(f"{said}.")
        if numbers.unit:
            self._record(column, {"unit": numbers.unit})
            share = ", so 5% is 0.05" if numbers.unit == "%" else ""
            self.job.notes.append(f"Column {column.name!r} is in {numbers.unit}{share}.")
        values = numbers.read(decimal)
        exact = (np.abs(values) < 2**53).all() and are_whole(values)
        return values.astype(np.int64) if exact else values

    def _dates(self, column: Column, dates: Dated) -> Any:
        if dates.zoned:
            self.job.notes.append(f"Column {column.name!r} was converted to UTC.")
        told, had, custom = (
            set() if order is None else {order}
            for order in (self.job.dayfirst, self._like(column).get("dayfirst"), dates.custom)
        )
        shown = told or dates.orders or had or custom or self.orders
        self._record(column, {"dayfirst": min(shown)} if len(shown) == 1 else {})
        self._record(column, {"kind": "date"})
        if not dates.doubtful.any():
            return dates.read(dayfirst=True)
        line, cell = self._first(column, dates.doubtful)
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
        na_is_label = self._like(column).get("na_is_label", _na_is_a_code(cells))
        self._record(column, {"kind": "text", "na_is_label": na_is_label})
        cells = without(cells, NO_TEXT - {"NA"} if na_is_label else NO_TEXT)
        if pc.any(pc.starts_with(cells, "'")).as_py():
            cells = pc.replace_substring_regex(cells, DEFUSED, r"\1")
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pa.array(cells.to_pandas().str.normalize("NFC").str.replace("\u00a0", " "))
        if cell := month_or_day(cells):
            self.job.warn(
                f"Column {column.name!r} stays text: the number in {cell!r} may be a day or a "
                "year. To have dates, save the column with its years in full."
            )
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
