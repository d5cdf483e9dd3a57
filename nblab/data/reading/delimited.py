"""From the bytes of a text file to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from nblab.data.reading.arrow_csv import regular_grid
from nblab.data.reading.cell_kinds import CellKind, cell_kind
from nblab.data.reading.context import ReadContext, line_choices
from nblab.data.reading.grid import WHITESPACE, Grid, GridRow
from nblab.data.reading.headers import FoundTable

HEAD = 400
"""How many rows are searched for the separator and the header."""

LARGE = 200_000
"""From this many bytes on, Arrow's parser is tried first."""

_SEPARATORS = "\t;|,"
_TOKEN = re.compile(r'"([^"]*)"(?!\S)|([^ \t\r\n]+)')
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(\.\d{3})*,\d+([eE][-+]?\d+)?")
_UNSPLIT = re.compile(r"[\t;|]|,\S|,$|\d +-?\d+\b")


class Wrapping(NamedTuple):
    """From line `first` on, each row runs over so many `lines`."""

    first: int
    lines: int


class DelimitedText:
    """Delimited or whitespace-aligned text."""

    def __init__(self, content: bytes, context: ReadContext) -> None:
        self.content = content
        self.context = context
        self._cuts: list[int] = []
        head = list(
            islice(self._lines(), context.span[0] - 1, min(context.span[1], context.span[0] + HEAD))
        )
        start = [line for line in head if line.strip()] or [""]
        sample = [line for line in start if not re.match(r"(#+|%)\s", line)][:200] or start
        told = re.fullmatch(r'"?sep=(.)"?\s*', sample[0])
        self.separator = context.separator or (
            told[1] if told else _best_separator(sample, context)
        )
        if self.separator == " ":
            self.separator = WHITESPACE
        self._wrapping: Wrapping | None = None
        if self.separator == WHITESPACE:
            self._wrapping = None if context.ragged else _wrapping(head, context.span[0])
            self._cuts = [] if self._wrapping else _aligned_cuts(sample)
        if self._wrapping:
            context.note(f"Each row runs over {self._wrapping.lines} lines, which were joined.")
        self._cells_between_tabs = _cells_between_tabs(sample) if self.separator == "\t" else 0
        self.quotes_first_cells = all(line.startswith('"') for line in sample) and any(
            re.search(r'",-?\d', line) for line in sample
        )
        self._escape = "\\" if re.search(r'\\"[^,;\t|"\r\n]', "".join(sample)) else None

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline="")

    def rows(self, first: int, last: int) -> Iterator[GridRow]:
        """The rows that start on lines `first` to `last`. Cells are not trimmed."""
        lines = islice(self._lines(), first - 1, last)
        if self.separator == WHITESPACE:
            words = (GridRow(n, self._words(line)) for n, line in enumerate(lines, first))
            return _unwrapped(words, self._wrapping) if self._wrapping else words
        rows = self._records(lines, first)
        return map(self._single_tabs, rows) if self._cells_between_tabs else rows

    def _single_tabs(self, row: GridRow) -> GridRow:
        if len(row.cells) > self._cells_between_tabs == row.filled < row.reach:
            self.context.note("Several tabs in a row were read as one.")
            return GridRow(row.line, [cell for cell in row.cells if cell])
        return row

    def _words(self, line: str) -> list[str]:
        if line.startswith("#") and not line[1:2].isalnum():
            return [line.strip()]
        cuts = self._cuts
        if cuts and not "".join(line[cut : cut + 1] for cut in cuts).strip():
            return [line[a:b].strip() for a, b in pairwise([0, *cuts, len(line)])]
        return _tokens(line)

    def _records(self, lines: Iterator[str], first: int) -> Iterator[GridRow]:
        taken: list[str] = []

        def taking() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line
            taken.append("")  # Only a record whose quote is still open asks for a further line.

        def split(source: Iterator[str], strict: bool) -> Iterator[list[str]]:
            return csv.reader(
                source,
                delimiter=self.separator,
                skipinitialspace=True,
                escapechar=self._escape,
                strict=strict,
            )

        try:
            for cells in split(taking(), strict=False):
                if len(taken) > 1:  # A quote that runs over lines must be exact, or it eats rows.
                    next(split(iter(taken), strict=True))
                yield GridRow(first, cells)
                first += len(taken)
                taken.clear()
        except csv.Error:
            raise self.context.refusal(
                "a quote opens here and is not properly closed, or a cell is past the limit of "
                f"{csv.field_size_limit():,} characters. Mend the line, or stop before it with "
                f"lines=(1, {max(first - 1, 1)}).",
                first,
                line_choices((1, max(first - 1, 1))),
            ) from None

    def grid(self, table: FoundTable, last: int) -> Grid:
        """The rows of the table by column, trimmed."""
        large = len(self.content) >= LARGE and len(self.separator.encode()) == 1
        if large and not self._escape:
            start = sum(len(line.encode()) for line in islice(self._lines(), table.first - 1))
            if grid := regular_grid(self.content, start, self.separator, table, self.context):
                return grid.only(grid.lines <= last)
        return Grid.of(self.rows(table.first, last), table.width, self.context)


def _tokens(line: str) -> list[str]:
    return [quoted or bare for quoted, bare in _TOKEN.findall(line)]


def _wrapping(head: list[str], first: int) -> Wrapping | None:
    """Lines of numbers whose lengths repeat, as in 11, 3, 11, 3, are rows that did not fit."""
    rows = [GridRow(n, _tokens(line)) for n, line in enumerate(head, first) if line.strip()]
    widths = [len(row.cells) for row in rows]
    if len(set(widths[len(widths) // 2 :])) < 2:
        return None
    numeric = [CellKind.WORD not in map(cell_kind, row.cells[:20]) for row in rows]
    start = next((i for i in range(len(rows)) if all(numeric[i : i + 4])), len(rows))
    body = widths[start : start + len([*takewhile(bool, numeric[start:])])]
    for lines in range(2, len(body) // 2 + 1):
        if body[:-lines] == body[lines:] and body[lines - 1] < body[0]:
            if widths[max(start - lines, 0) : start] == body[:lines]:
                return Wrapping(rows[start - lines].line, lines)  # The names are wrapped too.
            # A name for each cell of the longest line shows that the others lack their last cells.
            above = rows[start - 1]
            named = above.line + 1 == rows[start].line and len(above.cells) == max(body)
            return None if named else Wrapping(rows[start].line, lines)
    return None


def _unwrapped(rows: Iterator[GridRow], wrapping: Wrapping) -> Iterator[GridRow]:
    for row in rows:
        if row.line >= wrapping.first and row.cells:
            for rest in islice((other for other in rows if other.cells), wrapping.lines - 1):
                row.cells.extend(rest.cells)
        yield row


def _cells_between_tabs(sample: list[str]) -> int:
    """How many cells each line fills, if they all fill as many; else 0.

    Then a line with more tabs than that has them to line its cells up, and not for empty cells.
    """
    rows = [GridRow(0, line.rstrip("\r\n").split("\t")) for line in sample if "\t" in line.strip()]
    filled, lengths = {row.filled for row in rows}, {len(row.cells) for row in rows}
    return min(filled) if len(filled) == 1 and (len(lengths) > 1 or lengths == filled) else 0


def _best_separator(sample: list[str], context: ReadContext) -> str:
    """The separator that gives rows of one length and cells that need no further splitting.

    The standard sniffers are misled by titles and by decimal commas.
    """
    sample = [line[:5000] for line in sample]
    sample = sample[: 100_000 // max(1, *map(len, sample))]
    tail = [line.strip().strip('"') for line in sample[1:]]
    widths = {len(_tokens(line)) for line in sample}
    spaced = len(widths) == 1 and widths != {1}
    if (
        not spaced
        and not re.search("[\t;|,]", sample[0])
        and CellKind.WORD not in map(cell_kind, tail)
    ):
        return ";"  # One column, perhaps of numbers with decimal commas.
    if spaced and not re.search("[\t;|]", sample[0]) and _has_decimal_commas(sample, context):
        return WHITESPACE
    tables = {
        separator: list(csv.reader(sample, delimiter=separator, skipinitialspace=True))
        for separator in _SEPARATORS
    }
    scores = {separator: _fit(rows) for separator, rows in tables.items()}
    words = [_tokens(line) for line in sample]
    has_values = sum(CellKind.VALUE in map(cell_kind, row[:20]) for row in words) > len(words) / 2
    # Cells often hold spaces, so those do not count against a header that only a separator fits.
    settled = any(map(_has_header, tables.values())) and not _has_header(words)
    if not settled and (has_values or re.search(r"\S  +\S", sample[0])):
        aligned = not any(scores.values()) and _aligned_cuts(sample)
        scores[WHITESPACE] = 1.0 if aligned else 0.98 * _fit(words)
    best = max(scores, key=lambda separator: round(scores[separator], 2))
    return best if scores[best] > 0.4 else ","


def _has_decimal_commas(sample: list[str], context: ReadContext) -> bool:
    """Whether every comma stands inside a number, and spaces part that from other numbers."""
    lines = [line for line in sample if "," in line]
    numbers = [[word for word in _tokens(line) if "," in word] for line in lines]
    if not all(_DECIMAL_COMMA.fullmatch(word) for words in numbers for word in words):
        return False
    beside = sum(bool(re.search(r",\d+ +[-+]?\d|\d +[-+]?\d+,", line)) for line in lines)
    several = sum(len(words) > 1 for words in numbers)
    if len(lines) < len(sample) or max(beside, several) == len(lines):
        return bool(lines)
    # "Ann Lee 3,5" has a name with a number in it and "3,5 kg" a unit, but "red 3,5" may be either.
    cells, words = sample[0].strip().split(","), _tokens(sample[0])
    if (len(words) == 2 or "," not in words[-1]) and CellKind.WORD in map(cell_kind, cells):
        raise context.refusal(
            f"the comma in {sample[0].strip()!r:.60} may part two cells or be a decimal sign. "
            'Pass separator="," or separator="whitespace".',
            choices={
                "Commas part the cells": {"separator": ","},
                "Spaces part the cells": {"separator": "whitespace"},
            },
        )
    return False


def _fit(rows: list[list[str]]) -> float:
    """From 0 to 1.5: how much like a table these rows are."""
    cells_by_width: Counter[int] = Counter()
    for row in rows:
        cells_by_width[len(row)] += min(len(row), 4)
    total = cells_by_width.total()
    del cells_by_width[0], cells_by_width[1]
    if not cells_by_width:
        return 0.0
    width, weight = cells_by_width.most_common(1)[0]
    cells = [cell.strip() for row in rows[:60] if len(row) == width for cell in row[:30]]
    whole = sum(not _UNSPLIT.search(cell) or cell_kind(cell) is CellKind.VALUE for cell in cells)
    return weight / total * (0.5 + whole / max(len(cells), 1))


def _has_header(rows: list[list[str]]) -> bool:
    """Whether most rows have one length, and start with names right above a row with figures."""
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width < 2 or count <= len(rows) / 2:
        return False
    for row, below in pairwise(rows):
        if len(row) == len(below) == width and re.search(r"\d", "".join(below)):
            names = [cell.strip() for cell in row[:30] if cell.strip()]
            return {*map(cell_kind, names)} == {CellKind.WORD} and not any(
                map(_UNSPLIT.search, names)
            )
    return False


def _aligned_cuts(sample: list[str]) -> list[int]:
    """Where fixed-width columns part, if gaps or spaces in cells make splitting at spaces fail."""
    lines = [line.rstrip() for line in sample[len(sample) // 4 if len(sample) > 12 else 0 :]]
    if len(lines) < 3 or len({len(_tokens(line)) for line in [*lines, sample[0]]}) == 1:
        return []
    if any('"' in line or "\t" in line or len(line) > 1000 for line in lines):
        return []
    used = [False] * max(map(len, lines))
    for line in lines:
        for i, character in enumerate(line):
            used[i] = used[i] or character != " "
    cuts = [i for i in range(1, len(used)) if used[i - 1] and not used[i]]
    regular = all(len(_tokens(line)) == len(cuts) + 1 for line in lines)
    spaced = any(re.search(r"\S  +\S", line) for line in lines)
    by_header = len(re.split(r"  +", sample[0].strip())) == len(cuts) + 1
    return cuts if spaced and (not regular or by_header) else []
