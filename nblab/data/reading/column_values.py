"""Reads each column's values, using what the whole file and the training file show of formats."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nblab.data.messages import counted, listed
from nblab.data.reading.cell_kinds import (
    AMBIGUOUS_NUMBER,
    ESCAPED_FORMULA,
    MISSING_NUMBER,
    MISSING_TEXT,
)
from nblab.data.reading.column_types import TypedColumn, are_whole, infer_type, units_of
from nblab.data.reading.context import ReadContext
from nblab.data.reading.date_parsing import ParsedDates, month_or_day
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
from nblab.data.reading.number_parsing import Floats, ParsedNumbers, TwoReadings, parse_numbers
from nblab.data.reading.selection import choose_columns
from nblab.data.tables.column_formats import MULTIPLES, ColumnFormat

_FEW = 50
_TOO_FEW_TO_TRAIN = 10
"""A file of so few rows is likely one to predict, whose numbers the training file settles."""

_SLACK = 2
"""New rows may lie this factor outside the span of the training rows."""


def convert(
    cells: dict[str, Cells],
    grid: Grid,
    context: ReadContext,
    chosen: Any,
    *,
    usual_decimal: str | None,
    comma_separated: bool = False,
) -> pd.DataFrame:
    """The `chosen` columns, or all. The others only help to show how values are written.

    `usual_decimal` is the decimal sign to assume if no cell shows it; None is to refuse.
    """
    marks = [str(mark) for mark in context.missing]
    wanted = list(cells) if chosen is None else choose_columns(chosen, list(cells), "columns")
    verbatim = choose_columns(context.text, list(cells), "text")
    verbatim += [n for n, like in context.like.items() if like.get("kind") == "verbatim"]

    def examined(name: str) -> TypedColumn:
        column = without(as_text(cells[name]), marks) if marks else cells[name]
        if name in verbatim:
            return TypedColumn(name, as_text(column))
        return infer_type(
            name, column, context.like.get(name, ColumnFormat()) | context.told_of_years
        )

    with ThreadPoolExecutor(pa.cpu_count()) as threads:  # Arrow releases the interpreter's lock.
        each = threads.map if len(grid) > 20_000 else map
        columns = {column.name: column for column in each(examined, cells)}
    reader = _ValueReader(list(columns.values()), grid, context, usual_decimal, comma_separated)
    values = {}
    for name in wanted:
        context.formats[name] = {"missing": list(context.missing)} if context.missing else {}
        settle = reader.as_written if name in verbatim else reader.values
        values[name] = settle(columns[name])
    numeric = [name for name in wanted if context.formats[name]["kind"] in ("number", "date")]
    if gaps := sorted(grid.marks.union(*(_marks(cells[n], columns[n]) for n in numeric))):
        context.note(f"Among numbers and dates, {listed(gaps)} became gaps.")
    return pd.DataFrame(values, copy=False)


def _marks(cells: Cells, column: TypedColumn) -> set[str]:
    """The less usual marks, such as a dash, that were read as gaps."""
    if cells.type != pa.string() or (
        column.cells.null_count == cells.null_count and not isinstance(column.parsed, ParsedDates)
    ):
        return set()
    return set(
        pc.unique(
            cells.filter(pc.is_in(cells, pa.array(MISSING_NUMBER - MISSING_TEXT)))
        ).to_pylist()
    )


class _ValueReader:
    """Resolves ambiguous columns by how the whole file writes numbers, dates and gaps.

    What a column leaves open is settled by `context.like` before the other columns are asked. What
    is settled goes into `context.formats`.
    """

    def __init__(
        self,
        columns: list[TypedColumn],
        grid: Grid,
        context: ReadContext,
        usual_decimal: str | None,
        comma_separated: bool,
    ) -> None:
        self.comma_separated = comma_separated
        self.lines, self.context, self.usual_decimal = grid.lines, context, usual_decimal
        readings = [column.parsed for column in columns]
        self.decimals = {d for r in readings if isinstance(r, ParsedNumbers) for d in r.needed}
        self.orders = {order for r in readings if isinstance(r, ParsedDates) for order in r.needed}
        plain = [c for c in columns if isinstance(c.parsed, np.ndarray)]
        pointed = [c for c in plain if c.parsed.dtype.kind == "f" and c.cells.type == pa.string()]
        self.signs = {c.name: {grid.decimal} for c in plain if c.cells.type == pa.float64()}
        """For each column, the decimal signs that it shows."""
        self.decimals = self.decimals.union(*self.signs.values())
        # Only where the point is in doubt is it worth asking whether 1.234 may be 1234.
        in_doubt = (context.decimal or ("," if "," in self.decimals else usual_decimal)) != "."
        for column in pointed:
            had_comma = self._like(column).get("decimal") == ","
            if _shows_decimal_point(column.cells[:200]):
                self.signs[column.name] = {"."}
            elif (in_doubt or had_comma) and matches(column.cells, AMBIGUOUS_NUMBER).any():
                column.parsed = parse_numbers(column.cells, self._like(column))
        self.signs |= {
            c.name: c.parsed.needed for c in columns if isinstance(c.parsed, ParsedNumbers)
        }
        self.decimals = self.decimals.union(*self.signs.values())
        # A column that has changed its sign shows that the other file is no guide to this one.
        had = {name: {like["decimal"]} for name, like in context.like.items() if "decimal" in like}
        either = set().union(*had.values())
        self.same_signs = all(
            signs & had.get(name, either) for name, signs in self.signs.items() if signs
        )

    def _like(self, column: TypedColumn) -> ColumnFormat:
        return self.context.like.get(column.name, {})

    def _record(self, column: TypedColumn, format: ColumnFormat) -> None:
        self.context.formats[column.name] = format | self.context.formats[column.name]

    def as_written(self, column: TypedColumn) -> Any:
        self._record(column, {"kind": "verbatim"})
        return column.cells.to_pandas()

    def values(self, column: TypedColumn) -> Any:
        if column.parsed is None:
            return self._labels(column)
        if not isinstance(column.parsed, TwoReadings) and column.parsed.dtype.kind == "b":
            self._record(column, {"kind": "truth"})
            return column.parsed
        if isinstance(column.parsed, ParsedDates):
            values = self._dates(column, column.parsed)
        elif self._stays_text(column):
            return self._labels(column)
        else:
            values = self._numbers(column)
        if column.unparsed is not None and column.unparsed.any():
            self._record(column, {"slips": True})
            line, cell = self._first(column, column.unparsed)
            self.context.warn(
                f"Column {column.name!r} has {counted(int(column.unparsed.sum()), 'cell')} that "
                f"could not be read and became gaps, first {cell!r:.40} on line {line}. To keep "
                f"the column as text, pass text={[column.name]!r}.",
                {f"Keep {column.name} as text": {"text": [*self.context.text, column.name]}},
            )
        return values

    def _numbers(self, column: TypedColumn) -> Any:
        values, decimal, like = column.parsed, self._decimal(column), self._like(column)
        bare = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
        if len(decimal) == 1 and (self.decimals or self.context.decimal or not bare):
            self._record(column, {"decimal": decimal})
        self._record(column, {"kind": "number"})
        self._record(column, {"unit": like["unit"]} if "unit" in like else {})
        if isinstance(values, ParsedNumbers):
            values = self._formatted(column, values, decimal)
        elif column.cells.null_count < len(column.cells) and like.get("unit") != "%":
            self.context.plain.add(column.name)
        codes = [mark for mark in self.context.missing if not isinstance(mark, str)]
        coded = np.isin(values, codes) if codes else np.False_
        values = np.where(coded, np.nan, values) if coded.any() else values
        if like.get("kind") == "number":
            values = in_training_unit(column, values, like, self.context)
        # A workbook does not tell which of its numbers are shown as per cents.
        if self.context.formats[column.name].get("unit") == "%" or self.context.sheets:
            self._record(column, span_of(values))
        return values

    def _first(self, column: TypedColumn, which: Mask) -> tuple[int, str]:
        i = int(np.argmax(which))
        return int(self.lines[i]), column.cells[i].as_py()

    def _decimal(self, column: TypedColumn) -> str:
        """The column's decimal sign. It is none, or both, if nothing settles that."""
        had = self._like(column).get("decimal", "") if self.same_signs else ""
        shown = self.signs.get(column.name) or had or self.decimals or self.usual_decimal or ""
        return self.context.decimal or "".join(shown)

    def _in_doubt(self, column: TypedColumn, numbers: ParsedNumbers) -> bool:
        """Whether the point or comma of a cell such as 1,125 is still ambiguous."""
        decimal, like = self._decimal(column), self._like(column)
        if not numbers.ambiguous.any() or len(decimal) != 1:
            return bool(numbers.ambiguous.any())
        sizes = np.abs([numbers.first, numbers.second, numbers.read(decimal)])[:, numbers.ambiguous]
        if (
            self.context.decimal
            or decimal in self.decimals
            or (sizes[2] == sizes.min(axis=0)).all()
        ):
            return False
        if "decimal" in like:
            return not like.get("grouped")
        # Fractions with three places each would leave no whole numbers among them.
        whole = (numbers.read(decimal) != 0) & numbers.readable & ~numbers.ambiguous
        return not (self.comma_separated or whole.any())

    def _stays_text(self, column: TypedColumn) -> bool:
        """Refuses numbers that are in doubt, unless a training file may yet settle them."""
        numbers = column.parsed
        if not isinstance(numbers, ParsedNumbers) or not self._in_doubt(column, numbers):
            return False
        line, cell = self._first(column, numbers.ambiguous)
        i = np.argmax(numbers.ambiguous)
        doubt = (
            f"{cell!r} in column {column.name!r} is {numbers.first[i]:.10g} if the decimal sign is "
            f"a point and {numbers.second[i]:.10g} if it is a comma"
        )
        advice = 'Pass decimal="." or decimal=",".'
        choices = {"Decimal point": {"decimal": "."}, "Decimal comma": {"decimal": ","}}
        if self.context.like or not self.usual_decimal or len(self.lines) > _TOO_FEW_TO_TRAIN:
            raise self.context.refusal(
                f"{doubt}, and the file does not settle which. {advice}", line, choices
            )
        self.context.note(f"{doubt}, so the column stays text. {advice}", choices)
        return True

    def _formatted(self, column: TypedColumn, numbers: ParsedNumbers, decimal: str) -> Any:
        values, said = numbers.read(decimal), f"Column {column.name!r}"
        if numbers.ambiguous.any():
            _, cell = self._first(column, numbers.ambiguous)
            value = values[np.argmax(numbers.ambiguous)]
            self.context.note(f"{said}: {cell} was read as {value:.10g}.")
        if matches(column.cells, rf".*\d[{',' if decimal == '.' else '.'}]\d{{3}}(?:\D.*)?").any():
            self._record(column, {"grouped": True})
        if numbers.unit:
            self._record(column, {"unit": numbers.unit})
            share = ", so 5% is 0.05" if numbers.unit == "%" else ""
            self.context.note(f"{said} is in {numbers.unit}{share}.")
        if numbers.multiples:
            self._record(column, {"multiples": True})
            self.context.note(f"{said}: K, M, B and T were read as thousands, millions and so on.")
        if numbers.flagged:
            self.context.note(f"{said}: flags and footnote marks after numbers were left out.")
        exact = (np.abs(values) < 2**53).all() and are_whole(values)
        return values.astype(np.int64) if exact else values

    def _dates(self, column: TypedColumn, dates: ParsedDates) -> Any:
        if dates.years.doubt:
            line, cell = self._first(column, dates.readable)
            raise self.context.refusal(
                f"{cell!r} in column {column.name!r} {dates.years.doubt}", line, dates.years.choices
            )
        if dates.note:
            self.context.note(f"Column {column.name!r} {dates.note}.")
        if dates.years.note:
            self.context.note(
                f"Column {column.name!r}: two-digit years were read as {dates.years.note}."
            )
        self._record(column, dates.years.format)
        told, had, usual = (
            set() if order is None else {order}
            for order in (
                self.context.dayfirst,
                self._like(column).get("dayfirst"),
                dates.usual_dayfirst,
            )
        )
        shown = told or dates.needed or had or usual or self.orders
        self._record(column, {"dayfirst": min(shown)} if len(shown) == 1 else {})
        self._record(column, {"kind": "date"})
        if not dates.ambiguous.any():
            return dates.read(True)
        line, cell = self._first(column, dates.ambiguous)
        if len(shown) != 1:
            raise self.context.refusal(
                f"{cell!r} in column {column.name!r} may have the day or the month first, and the "
                "file does not settle which. Pass dayfirst=True or dayfirst=False.",
                line,
                {"Day first": {"dayfirst": True}, "Month first": {"dayfirst": False}},
            )
        (dayfirst,) = shown
        first = "day" if dayfirst else "month"
        self.context.notes.append(f"Column {column.name!r} was read with the {first} first.")
        return dates.read(dayfirst)

    def _labels(self, column: TypedColumn) -> Any:
        coded = is_coded(column.cells)
        cells = column.cells.dictionary if coded else column.cells
        na_is_label = self._like(column).get("na_is_label", _na_is_a_code(cells))
        self._record(column, {"kind": "text", "na_is_label": na_is_label})
        cells = without(cells, MISSING_TEXT - {"NA"} if na_is_label else MISSING_TEXT)
        if pc.any(pc.starts_with(cells, "'")).as_py():
            cells = pc.replace_substring_regex(cells, ESCAPED_FORMULA, r"\1")
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pa.array(cells.to_pandas().str.normalize("NFC").str.replace("\u00a0", " "))
        if cell := month_or_day(cells):
            self.context.warn(
                f"Column {column.name!r} stays text: the number in {cell!r} may be a day or a "
                "year. To have dates, save the column with its years in full."
            )
        if alike := _near_duplicates(cells):
            self.context.warn(
                f"Column {column.name!r} has both {alike[0]!r} and {alike[1]!r}, which stay "
                "different labels. If they mean the same, spell them alike."
            )
        cells = cells.cast(pa.large_string())  # This is how pandas holds text.
        return (cells.take(column.cells.indices) if coded else cells).to_pandas()


def _near_duplicates(cells: Cells) -> tuple[str, str] | None:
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
    pointed = mask(pc.match_substring(cells, ".")) & ~matches(cells, AMBIGUOUS_NUMBER)
    return bool(pointed.any())


def _na_is_a_code(cells: Cells) -> bool:
    """Among EU and APAC, NA is North America; among DE and ZA, Namibia."""
    if not pc.any(pc.equal(cells, "NA")).as_py():
        return False
    others = without(pc.unique(cells), MISSING_TEXT).drop_null()
    regions = matches(others, "EU|EMEA|APAC|LATAM").any()
    return bool(regions or (len(others) >= 2 and matches(others, "[A-Z]{2}").mean() > 0.9))


def span_of(values: Floats) -> ColumnFormat:
    """The range of magnitudes. It is rounded, since it is saved even where the rows are not."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)].astype(np.float64))
    return {"span": [float(f"{s:.2g}") for s in (sizes.min(), sizes.max())]} if len(sizes) else {}


def in_training_unit(
    column: TypedColumn, values: Floats, like: ColumnFormat, context: ReadContext
) -> Floats:
    """The values as the training rows would have had them. Another unit is refused."""
    had, name = like.get("unit", ""), column.name
    # Words among the training numbers may have been other units, and became gaps there too.
    units = units_of(column)[: 1 if like.get("slips") else None]
    multiples = isinstance(column.parsed, ParsedNumbers) and column.parsed.multiples
    if {had, *units} == {"", "%"} and len(set(units)) == 1:
        return _per_cents(name, values, like, context)
    if {had, *units} == {"", "%"}:
        raise context.refusal(
            f"column {name!r} mixes per cents and bare numbers. Write them alike."
        )
    if multiples and had[-1:] in MULTIPLES:
        raise context.refusal(
            f"column {name!r} has letters for thousands and millions, but in the training rows "
            f"every number was in {had}, which was taken for a unit. Convert them to {had}."
        )
    for unit in filter(None, units):
        if had and unit != had:
            raise context.refusal(
                f"column {name!r} holds numbers in {unit}, but in the training rows it was in "
                f"{had}. Convert them to {had}."
            )
        if not had and unit[-1] in MULTIPLES:
            raise context.refusal(
                f"the {unit[-1]} in column {name!r} may be a unit or a multiple, and the training "
                "rows had neither. Write the numbers without it, as they were in training."
            )
        if not had:
            context.warn(
                f"Column {name!r} is in {unit}, but the training rows named no unit. Check that "
                "they had the same."
            )
    return values


def _per_cents(name: str, values: Floats, like: ColumnFormat, context: ReadContext) -> Floats:
    """One file has 5% where the other has a bare number, which may be 5 or 0.05."""
    if not (own := span_of(values)):
        return values
    bare_here = like.get("unit") == "%"
    readings = {False: values, True: values / 100 if bare_here else np.round(values * 100, 10)}
    percent = context.percent
    if percent is None and "span" in like:
        (low, high), (least, most) = like["span"], own["span"]
        factors = {False: 1.0, True: 0.01 if bare_here else 100.0}
        fitting = [
            p for p, f in factors.items() if low / _SLACK <= least * f <= most * f <= high * _SLACK
        ]
        percent = fitting[0] if len(fitting) == 1 else None
    if percent is None:
        here, there = ("bare numbers", "per cents")[:: 1 if bare_here else -1]
        raise context.refusal(
            f"column {name!r} holds {here}, but the training rows had {there}. Pass percent=True "
            "if a bare 5 means 5%, or percent=False if 0.05 does.",
            choices={"5 means 5%": {"percent": True}, "0.05 means 5%": {"percent": False}},
        )
    context.note(f"Column {name!r}: a bare {5 if percent else 0.05} was taken to mean 5%.")
    return readings[percent]
