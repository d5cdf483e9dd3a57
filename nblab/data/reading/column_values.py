"""Values for the columns, settled by how the whole file writes numbers and dates."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nblab.data.file_source import counted
from nblab.data.reading.cell_kinds import DEFUSED, NO_NUMBER, NO_TEXT, TWO_WAYS
from nblab.data.reading.column_types import Column, are_whole, examine
from nblab.data.reading.context import Job
from nblab.data.reading.date_parsing import Dated, month_or_day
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
from nblab.data.reading.number_parsing import Spelled, spelled_numbers
from nblab.data.reading.units import in_training_unit, span_of
from nblab.data.tables.column_formats import ColumnFormat
from nblab.data.tables.feature_table import listed

_FEW = 50
_TOO_FEW_TO_TRAIN = 10
"""A file of so few rows is likely one to predict, whose numbers the training file settles."""


def convert(
    cells: dict[str, Cells],
    grid: Grid,
    job: Job,
    *,
    wanted: list[str],
    verbatim: list[str],
    usual_decimal: str | None,
    comma_separated: bool = False,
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
        return examine(name, column, job.like.get(name, ColumnFormat()) | job.told_of_years)

    with ThreadPoolExecutor(pa.cpu_count()) as threads:  # Arrow releases the interpreter's lock.
        each = threads.map if len(grid) > 20_000 else map
        columns = {column.name: column for column in each(examined, cells)}
    customs = _Customs(list(columns.values()), grid, job, usual_decimal, comma_separated)
    values = {}
    for name in wanted:
        job.customs[name] = {"missing": list(job.missing)} if job.missing else {}
        settle = customs.as_written if name in verbatim else customs.values
        values[name] = settle(columns[name])
    numeric = [name for name in wanted if job.customs[name]["kind"] in ("number", "date")]
    if gaps := sorted(grid.marks.union(*(_marks(cells[n], columns[n]) for n in numeric))):
        job.note(f"Among numbers and dates, {listed(gaps)} became gaps.")
    return pd.DataFrame(values, copy=False)


def _marks(cells: Cells, column: Column) -> set[str]:
    """The less usual marks, such as a dash, that were read as gaps."""
    if cells.type != pa.string() or (
        column.cells.null_count == cells.null_count and not isinstance(column.reading, Dated)
    ):
        return set()
    return set(pc.unique(cells.filter(pc.is_in(cells, pa.array(NO_NUMBER - NO_TEXT)))).to_pylist())


class _Customs:
    """How the file as a whole writes numbers, dates and gaps; settles each column by that.

    What a column leaves open is settled by `job.like` before the other columns are asked, and what
    is settled goes into `job.customs`.
    """

    def __init__(
        self,
        columns: list[Column],
        grid: Grid,
        job: Job,
        usual_decimal: str | None,
        comma_separated: bool,
    ) -> None:
        self.comma_separated = comma_separated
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
                column.reading = spelled_numbers(column.cells, self._like(column))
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

    def _like(self, column: Column) -> ColumnFormat:
        return self.job.like.get(column.name, {})

    def _record(self, column: Column, custom: ColumnFormat) -> None:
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
        if isinstance(column.reading, Dated):
            values = self._dates(column, column.reading)
        elif self._stays_text(column):
            return self._labels(column)
        else:
            values = self._numbers(column)
        if column.strays is not None and column.strays.any():
            self._record(column, {"slips": True})
            line, cell = self._first(column, column.strays)
            self.job.warn(
                f"Column {column.name!r} has {counted(int(column.strays.sum()), 'cell')} that "
                f"could not be read and became gaps, first {cell!r:.40} on line {line}. To keep "
                f"the column as text, pass text={[column.name]!r}."
            )
        return values

    def _numbers(self, column: Column) -> Any:
        values, decimal, like = column.reading, self._decimal(column), self._like(column)
        bare = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
        if len(decimal) == 1 and (self.decimals or self.job.decimal or not bare):
            self._record(column, {"decimal": decimal})
        self._record(column, {"kind": "number"})
        self._record(column, {"unit": like["unit"]} if "unit" in like else {})
        if isinstance(values, Spelled):
            values = self._spelled(column, values, decimal)
        elif column.cells.null_count < len(column.cells) and like.get("unit") != "%":
            self.job.plain.add(column.name)
        codes = [mark for mark in self.job.missing if not isinstance(mark, str)]
        coded = np.isin(values, codes) if codes else np.False_
        values = np.where(coded, np.nan, values) if coded.any() else values
        if like.get("kind") == "number":
            values = in_training_unit(column, values, like, self.job)
        # A workbook does not tell which of its numbers are shown as per cents.
        if self.job.customs[column.name].get("unit") == "%" or self.job.sheets:
            self._record(column, span_of(values))
        return values

    def _first(self, column: Column, which: Mask) -> tuple[int, str]:
        i = int(np.argmax(which))
        return int(self.lines[i]), column.cells[i].as_py()

    def _decimal(self, column: Column) -> str:
        """The column's decimal sign. It is none, or both, if nothing settles that."""
        had = self._like(column).get("decimal", "") if self.same_signs else ""
        shown = self.signs.get(column.name) or had or self.decimals or self.usual_decimal or ""
        return self.job.decimal or "".join(shown)

    def _in_doubt(self, column: Column, numbers: Spelled) -> bool:
        """Whether nothing shows that the point or comma of a cell such as 1,125 parts thousands."""
        decimal, like = self._decimal(column), self._like(column)
        if not numbers.doubtful.any() or len(decimal) != 1:
            return bool(numbers.doubtful.any())
        sizes = np.abs([numbers.point, numbers.comma, numbers.read(decimal)])[:, numbers.doubtful]
        if self.job.decimal or decimal in self.decimals or (sizes[2] == sizes.min(axis=0)).all():
            return False
        if "decimal" in like:
            return not like.get("grouped")
        # Fractions with three places each would leave no whole numbers among them.
        whole = (numbers.read(decimal) != 0) & numbers.readable & ~numbers.doubtful
        return not (self.comma_separated or whole.any())

    def _stays_text(self, column: Column) -> bool:
        """Refuses numbers that are in doubt, unless a training file may yet settle them."""
        numbers = column.reading
        if not isinstance(numbers, Spelled) or not self._in_doubt(column, numbers):
            return False
        line, cell = self._first(column, numbers.doubtful)
        i = np.argmax(numbers.doubtful)
        doubt = (
            f"{cell!r} in column {column.name!r} is {numbers.point[i]:.10g} if the decimal sign is "
            f"a point and {numbers.comma[i]:.10g} if it is a comma"
        )
        advice = 'Pass decimal="." or decimal=",".'
        if self.job.like or not self.usual_decimal or len(self.lines) > _TOO_FEW_TO_TRAIN:
            raise self.job.refusal(f"{doubt}, and the file does not settle which. {advice}", line)
        self.job.note(f"{doubt}, so the column stays text. {advice}")
        return True

    def _spelled(self, column: Column, numbers: Spelled, decimal: str) -> Any:
        values, said = numbers.read(decimal), f"Column {column.name!r}"
        if numbers.doubtful.any():
            _, cell = self._first(column, numbers.doubtful)
            value = values[np.argmax(numbers.doubtful)]
            self.job.note(f"{said}: {cell} was read as {value:.10g}.")
        if matches(column.cells, rf".*\d[{',' if decimal == '.' else '.'}]\d{{3}}(?:\D.*)?").any():
            self._record(column, {"grouped": True})
        if numbers.unit:
            self._record(column, {"unit": numbers.unit})
            share = ", so 5% is 0.05" if numbers.unit == "%" else ""
            self.job.note(f"{said} is in {numbers.unit}{share}.")
        if numbers.multiples:
            self._record(column, {"multiples": True})
            self.job.note(f"{said}: K, M, B and T were read as thousands, millions and so on.")
        if numbers.flagged:
            self.job.note(f"{said}: flags and footnote marks after numbers were left out.")
        exact = (np.abs(values) < 2**53).all() and are_whole(values)
        return values.astype(np.int64) if exact else values

    def _dates(self, column: Column, dates: Dated) -> Any:
        if dates.years.doubt:
            line, cell = self._first(column, dates.readable)
            raise self.job.refusal(f"{cell!r} in column {column.name!r} {dates.years.doubt}", line)
        if dates.note:
            self.job.note(f"Column {column.name!r} {dates.note}.")
        if dates.years.note:
            self.job.note(
                f"Column {column.name!r}: two-digit years were read as {dates.years.note}."
            )
        self._record(column, dates.years.custom)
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
