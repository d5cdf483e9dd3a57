"""Where a table starts, and what its columns are called, from the first rows of a file."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from nblab.data.reading.cells import DEFUSED, UNIT, Kind, kind_of
from nblab.data.reading.grid import Row
from nblab.data.reading.job import MAX_BYTES, Job

_UNIT = re.compile(rf"{UNIT}|[(\[].*[)\]]|-")
_PERIOD = re.compile(r"(1[89]|20)\d\d([-/]\d\d?){0,2}|\d\d?/\d\d?/\d{2,4}")
_PREAMBLE = 40
"""The most rows of export details that may come before a header."""


class Shape:
    """What the rows of the table mostly look like, and so which rows are unlike them.

    `typed` are the columns that hold numbers or dates; `usual` is how many cells a row fills.
    """

    def __init__(self, rows: list[Row], job: Job) -> None:
        self._marks = {str(mark) for mark in job.missing}
        self.usual = _commonest([row.filled for row in rows if row.filled])
        wide = [row for row in rows if self.is_wide(row)]
        self.width = _commonest([len(row.cells) for row in wide])
        job.check_size(1, self.width)
        sample = [row for row in wide if len(row.cells) == self.width]
        self.sample = sample[len(sample) // 3 :: 1 + len(sample) // 40]
        self.typed = []
        for i in range(self.width):
            kinds = Counter(self.kind(row.cells[i]) for row in self.sample)
            if kinds[Kind.VALUE] >= max(1, kinds[Kind.WORD]):
                self.typed.append(i)

    def kind(self, cell: str) -> Kind:
        return Kind.MARK if cell and cell in self._marks else kind_of(cell)

    def in_typed(self, row: Row) -> Counter[Kind]:
        """What `row` holds where numbers and dates belong."""
        return Counter(self.kind(row.cells[i]) for i in self.typed if i < len(row.cells))

    def is_wide(self, row: Row) -> bool:
        return row.filled > self.usual / 2 or (row.filled >= 2 and row.filled == self.usual / 2)

    def is_wordy(self, row: Row) -> bool:
        kinds = self.in_typed(row)
        return kinds[Kind.WORD] > kinds[Kind.VALUE]

    def is_data(self, row: Row) -> bool:
        kinds = self.in_typed(row)
        fits = kinds[Kind.VALUE] + kinds[Kind.MARK] >= max(1, kinds[Kind.WORD])
        return self.is_wide(row) and (fits or not self.typed)


@dataclass
class Layout:
    """`names` has "" where the header is blank, and is None if there is no header."""

    shape: Shape
    names: list[str] | None
    header: list[Row]
    first: int
    width: int


def find_layout(head: list[Row], separator: str | None, job: Job) -> Layout:
    """The layout of the table whose first rows, titles and all, are `head`."""
    rows = [row for row in head if row.filled and not _is_rule(row)]
    if not rows:
        raise job.refusal("there is no table here: every cell is empty.")
    told = job.header if type(job.header) is int else None
    shape = Shape([row for row in rows if row.line > (told or 0)] or rows, job)
    if told:
        header = [row for row in rows if row.line == told]
        if not header:
            raise job.refusal("header= names a line that is empty or outside the table.", told)
    else:
        header = _find_header(rows, shape, job)
    if header:
        first = next((row.line for row in head if row.line > header[-1].line), MAX_BYTES)
    else:
        first = next((row for row in rows if not _is_title(row, shape, job)), rows[0]).line
    above = [row for row in rows if row.line < first]
    named, names = _names(header, above, shape) if header else (None, None)
    for row in above:
        if row is not named:
            job.leave_out(row.line, "header" if row in header else "title", row.cells)
    width = shape.width
    if named and names:
        names = _with_row_names(names, shape, separator)
        width = max(min(width, len(names)), Row(0, names).reach)
        names = (names + [""] * width)[:width]
    return Layout(shape, names, header, first, width)


def _commonest(sizes: list[int]) -> int:
    """The size that accounts for most cells, so that many short titles do not outvote a table."""
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size] * min(size, 4), size), default=1)


def _is_rule(row: Row) -> bool:
    """A line drawn with characters, a code fence, or Excel's hint at the separator."""
    text = "".join(row.cells)
    return bool(re.fullmatch(r"[-=_+:| ]{3,}|```\w*|sep=.?", text)) and any(
        len(cell) > 2 for cell in row.cells
    )


def _is_title(row: Row, shape: Shape, job: Job) -> bool:
    if job.header is False and job.lines:
        return False
    if _is_comment(row, shape):
        return True
    if len(row.cells) != shape.width:
        return shape.kind(row.cells[0]) is Kind.WORD and not shape.is_data(row)
    return not shape.is_wide(row) and shape.is_wordy(row)


def _is_comment(row: Row, shape: Shape) -> bool:
    marked = re.match(r"(#+|%|//)(\s|$)|@\w", row.cells[0])
    return bool(marked) and (len(row.cells) != shape.width or row.filled == 1)


def _find_header(rows: list[Row], shape: Shape, job: Job) -> list[Row]:
    """The rows that name the columns: none, one or several."""
    if job.header is False:
        return []
    rows = [_uncommented(row, after, shape) for row, after in pairwise([*rows, rows[-1]])]
    wide = [row for row in rows if _may_be_in_table(row, shape)]
    if not wide:
        return []
    wide = wide[_after_preamble(wide, shape) :]
    if job.header is not True and not _names_columns(wide[0], wide[1:], shape):
        return []
    header = [wide[0]]
    for above, row in pairwise(wide[:_PREAMBLE]):
        if not _continues_header(row, above, wide, shape):
            break
        header = [*header, row] if _follows(row, above) else [row]
    return header


def _may_be_in_table(row: Row, shape: Shape) -> bool:
    if _is_comment(row, shape):
        return False
    if shape.is_wide(row):
        return len(row.cells) >= shape.width - 1 or shape.is_wordy(row)
    # Row names leave a header's first cell blank, which in a table of two columns is half of it.
    return shape.width == len(row.cells) == 2 and not row.cells[0]


def _follows(row: Row, above: Row) -> bool:
    return row.line == above.line + 1 + sum(cell.count("\n") for cell in above.cells)


def _uncommented(row: Row, after: Row, shape: Shape) -> Row:
    """`numpy.savetxt` and many instruments write the header as the last comment."""
    if not row.cells[0].startswith("# ") or after.cells[0].startswith("#"):
        return row
    cells = [row.cells[0][1:].strip(), *row.cells[1:]]
    cells = cells[0].split() if len(cells) == 1 else cells
    is_header = len(cells) == shape.width and shape.is_data(after) and bool(shape.typed)
    return Row(row.line, cells) if is_header and not cells[0].startswith("of ") else row


def _after_preamble(wide: list[Row], shape: Shape) -> int:
    """Where the table starts, if export details or a small box that looks like data come first."""
    for i in range(min(len(wide) - 2, _PREAMBLE), 0, -1):
        row, before = wide[i], wide[:i]
        kinds = shape.in_typed(row)
        if kinds[Kind.WORD] <= len(shape.typed) / 2 or not shape.is_data(wide[i + 1]):
            continue
        while len(before) > 1 and shape.is_wordy(before[-1]) and _follows(wide[i], before[-1]):
            i, before = i - 1, before[:-1]  # noqa: PLW2901
        apart = not _follows(wide[i], before[-1])
        details = all(r.filled <= 2 and shape.kind(r.cells[0]) is Kind.WORD for r in before)
        labelled = all(r.cells[0].endswith(":") or r.filled < row.filled for r in before)
        labelled |= 0 in shape.typed and any(shape.in_typed(r)[Kind.VALUE] for r in before)
        box = sum(map(shape.is_data, before)) <= 2 and len(wide) - i > 20
        repeated = any(r.cells == wide[i].cells for r in before)
        if not repeated and ((details and (apart or labelled)) or (apart and box)):
            return i
    return 0


def _names_columns(row: Row, rest: list[Row], shape: Shape) -> bool:
    """Whether the first full row is a header."""
    kinds = shape.in_typed(row)
    values = [row.cells[i] for i in shape.typed if i < len(row.cells) and row.cells[i]]
    values = [cell for cell in values if shape.kind(cell) is Kind.VALUE]
    if len(row.cells) == shape.width - 1 and not values:
        return True
    if kinds[Kind.WORD]:
        if _recurring(row, rest) == row.filled and _words_recur(row, rest, shape):
            return False
        return kinds[Kind.WORD] >= len(values) or all(
            cell.isdigit() or _PERIOD.fullmatch(cell) for cell in values
        )
    if values:
        return _are_numbered_names(values, row, rest, shape)
    if kinds[Kind.MARK] and kinds[Kind.MARK] == len(shape.typed):
        return False
    recurring = _recurring(row, rest)
    return recurring == 0 or (recurring < row.filled / 2 and not row.cells[0])


def _recurring(row: Row, rest: list[Row]) -> int:
    """How many cells of `row` come again in their column, as labels do and names do not."""
    others = [other.cells for other in rest if other.cells != row.cells or len(row.cells) == 1]
    return sum(
        any(cells[i : i + 1] == [cell] for cells in others)
        for i, cell in enumerate(row.cells)
        if cell
    )


def _are_numbered_names(values: list[str], row: Row, rest: list[Row], shape: Shape) -> bool:
    """Years, dates, wavelengths or 0, 1, 2 as names, above rows that hold nothing of the kind."""
    below = [[r.cells[i] for i in shape.typed if i < len(r.cells)] for r in rest[:20]]
    if not below or len(set(values)) < len(values):
        return False
    corner = shape.kind(row.cells[0]) is not Kind.VALUE
    if all(map(_PERIOD.fullmatch, values)):
        alike = sum(
            bool(_PERIOD.fullmatch(cell)) for cells in below for cell in cells[-len(values) :]
        )
        return (corner or len(values) > 2) and alike < 0.3 * len(below) * len(values)
    if not _evenly_spaced(values) or any(_evenly_spaced(c[-len(values) :]) for c in below[:3]):
        return False
    fractions = any(not cell.isdigit() for cells in below for cell in cells[-1:])
    if values == [str(i) for i in range(len(values))]:
        return not row.cells[0] or (fractions and len(values) > 2) or len(values) > 5
    return corner and len(values) > (2 if fractions or values[0] == "1" else 5)


def _evenly_spaced(cells: list[str]) -> bool:
    try:
        steps = {round(float(b) - float(a), 6) for a, b in pairwise(cells)}
    except ValueError:
        return False
    return len(steps) == 1 and 0 not in steps


def _continues_header(row: Row, above: Row, wide: list[Row], shape: Shape) -> bool:
    """Whether `row` holds units or more names, and is not a first record with a stray word."""
    kinds = shape.in_typed(row)
    if kinds[Kind.WORD] and not kinds[Kind.VALUE] and _has_units(row):
        return not _words_recur(row, wide, shape)
    if not shape.is_wordy(row):
        title = len(above.cells) != shape.width or above.filled < row.filled
        after = [other for other in wide if other.line > row.line]
        numbered = bool(kinds[Kind.VALUE]) and _names_columns(row, after, shape)
        return title and numbered and not kinds[Kind.WORD]
    if len(row.cells) != shape.width or len(above.cells) != shape.width:
        return True
    if _words_recur(row, wide, shape):
        return False
    if kinds[Kind.WORD] >= 2 or "" in above.cells or _has_units(row) or not _follows(row, above):
        return True
    return shape.width == 1 and " " in above.cells[0]


def _words_recur(row: Row, rows: list[Row], shape: Shape) -> bool:
    """Whether every word among the numbers comes again in a record below, as "5more" does."""
    words = [i for i in shape.typed if i < len(row.cells) and shape.kind(row.cells[i]) is Kind.WORD]
    below = [other.cells for other in rows if other.line > row.line and other.cells != row.cells]
    return all(any(cells[i : i + 1] == [row.cells[i]] for cells in below) for i in words)


def _has_units(row: Row) -> bool:
    units = [cell for cell in row.cells if _UNIT.fullmatch(cell)]
    return len(units) >= row.filled / 3 and set(units) != {"-"}


def _names(header: list[Row], above: list[Row], shape: Shape) -> tuple[Row | None, list[str]]:
    """The row that mainly names the columns, and the names."""
    rows = [row for row in header if row.reach <= shape.width <= len(row.cells)] or header[-1:]

    def merit(row: Row) -> tuple[int, bool, bool]:
        is_prose = " " in row.cells[0] or row.cells[0].startswith("#")
        return len({*row.cells} - {""}), not _has_units(row), not is_prose

    best = max(rows, key=merit)
    names = [
        name or next((row.cells[i] for row in rows if row.cells[i : i + 1] not in ([], [""])), "")
        for i, name in enumerate(best.cells)
    ]
    named = [name for name in names if name]
    if len(set(named)) < len(named):
        groups = [r for r in above if r not in rows and r.filled > 1 and _follows(rows[0], r)]
        names = _joined([*groups, *rows], names)
    original = next((row for row in above if row.line == best.line), None)
    return original, [re.sub(DEFUSED, r"\1", " ".join(name.splitlines())) for name in names]


def _joined(rows: list[Row], names: list[str]) -> list[str]:
    """Names such as "Rain min" and "Rain max", from groups written once over several columns."""
    rows = [row for row in rows if len(row.cells) == len(names)]
    parts: list[list[str]] = [[] for _ in names]
    for row in rows:
        group = ""
        for part, cell in zip(parts, row.cells, strict=True):
            group = cell or (group if row is not rows[-1] else "")
            part.append(group)
    return [" ".join(filter(None, part)) for part in parts] if rows else names


def _with_row_names(names: list[str], shape: Shape, separator: str | None) -> list[str]:
    """R writes no name, not even a blank one, above the names of the rows."""
    if len(names) != shape.width - 1:
        return names
    if not any(row.cells[-1] for row in shape.sample):
        return [*names, ""]
    firsts = [row.cells[0] for row in shape.sample]
    counting = all(map(str.isdigit, firsts)) and firsts == sorted(firsts, key=int)
    counting &= separator != ","  # There the extra cell is more likely from a decimal comma.
    are_names = len(set(firsts)) == len(firsts) and (counting or 0 not in shape.typed)
    return ["", *names] if are_names else names
