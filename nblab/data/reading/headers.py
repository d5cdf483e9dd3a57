"""Where a table starts and which rows are its header, from the first rows of a file."""

import re
from dataclasses import dataclass
from itertools import pairwise

from nblab.data.reading.cell_kinds import Kind
from nblab.data.reading.context import MAX_BYTES, Job
from nblab.data.reading.grid import WHITESPACE, Row
from nblab.data.reading.names import (
    column_names,
    follows,
    has_description_rows,
    has_units,
    index_name_row,
    with_row_names,
)
from nblab.data.reading.shape import Shape

_PERIOD = re.compile(r"(1[89]|20)\d\d([-/]\d\d?){0,2}|\d\d?/\d\d?/\d{2,4}")
_PREAMBLE = 40
"""The most rows of export details that may come before a header."""


@dataclass
class Layout:
    """`names` has "" where the header is blank, and is None if there is no header."""

    shape: Shape
    names: list[str] | None
    header: list[Row]
    first: int
    width: int


def find_layout(head: list[Row], separator: str | None, job: Job, *, quoted: bool) -> Layout:
    """The layout of the table whose first rows, titles and all, are `head`.

    `quoted` says that each line's first cell is in quotes, though numbers beside it are not.
    """
    rows = [row for row in head if row.filled and not _is_rule(row)]
    if not rows:
        raise job.refusal("there is no table here: every cell is empty.")
    told = job.header if type(job.header) is int else None
    shape = Shape([row for row in rows if row.line > (told or 0)] or rows, job)
    if told:
        header = [row for row in rows if row.line == told]
        if not header:
            raise job.refusal("header= names a line that is empty or outside the table.", told)
        naming = header
    elif job.header is not False and has_description_rows(head, separator):
        header, naming = head[:3], head[:1]
        shape = Shape([row for row in head[3:] if row.filled] or rows, job)
    else:
        naming = _find_header(rows, shape, job)
        if separator == WHITESPACE and job.header is None:  # A sentence looks like names there.
            prose = [i for i, row in enumerate(naming) if len(row.cells) > shape.width]
            exact = [i for i, row in enumerate(naming) if len(row.cells) == shape.width]
            naming = naming[exact[0] if exact else max(prose, default=-1) + 1 :]
        header = [*naming, *index_name_row(naming, rows, shape)]
    first = _first_line(head, rows, header, shape, job)
    above = [row for row in rows if row.line < first]
    named, names = column_names(naming, above, shape) if header else (None, None)
    if names and len(header) == len(naming) + 1:
        names[0] = header[-1].cells[0]
    for row in above:
        if row is not named:
            job.leave_out(row.line, "header" if row in header else "title", row.cells)
    width = shape.width
    if named and names:
        names = with_row_names(names, shape, separator, quoted)
        width = max(min(width, len(names)), Row(0, names).reach)
        names = (names + [""] * width)[:width]
    return Layout(shape, names, header, first, width)


def _first_line(head: list[Row], rows: list[Row], header: list[Row], shape: Shape, job: Job) -> int:
    """The line on which the rows start. They may start with empty ones."""
    if header:
        return next((row.line for row in head if row.line > header[-1].line), MAX_BYTES)
    first = next((row for row in rows if not _is_title(row, shape, job)), rows[0])
    return first.line if any(row.filled for row in head[: head.index(first)]) else head[0].line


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
        wordy = shape.in_typed(row)[Kind.WORD] > 0 or not shape.is_data(row)
        return shape.kind(row.cells[0]) is Kind.WORD and wordy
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
        _refuse_if_maybe_names(wide[0], wide[1:], shape, job)
        return []
    header = [wide[0]]
    for above, row in pairwise(wide[:_PREAMBLE]):
        if not _continues_header(row, above, wide, shape):
            break
        header = [*header, row] if follows(row, above) else [row]
    return header


def _refuse_if_maybe_names(row: Row, rest: list[Row], shape: Shape, job: Job) -> None:
    """Numbers may be names if the corner, alone in its column, is blank or a word."""
    corner, firsts = shape.kind(row.cells[0]), {shape.kind(other.cells[0]) for other in rest}
    odd = corner in (Kind.EMPTY, Kind.WORD) and len(firsts) == 1 and corner not in firsts
    if odd and all(shape.kind(cell) is Kind.VALUE for cell in row.cells[1:]) and row.reach > 1:
        raise job.refusal(
            f"{row.cells[:4]} may be the names of the columns or a first row, and the file does "
            "not settle which. Pass header=True or header=False.",
            row.line,
        )


def _may_be_in_table(row: Row, shape: Shape) -> bool:
    if _is_comment(row, shape):
        return False
    if shape.is_wide(row):
        return len(row.cells) >= shape.width - 1 or shape.is_wordy(row)
    # Row names leave a header's first cell blank, which in a table of two columns is half of it.
    return shape.width == len(row.cells) == 2 and not row.cells[0]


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
        while len(before) > 1 and shape.is_wordy(before[-1]) and follows(wide[i], before[-1]):
            i, before = i - 1, before[:-1]  # noqa: PLW2901
        apart = not follows(wide[i], before[-1])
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
    return _recurring(row, rest) < row.filled / 2


def _recurring(row: Row, rest: list[Row]) -> int:
    """How many cells of `row` come again in their column, as labels do and names do not."""
    others = [other.cells for other in rest if other.cells != row.cells or len(row.cells) == 1]
    recurring = 0
    for i, cell in enumerate(row.cells):
        column = [cells[i] for cells in others if i < len(cells)]
        varied = len(column) > 5 and len(set(column)) > 0.9 * len(column)  # Then it is chance.
        recurring += bool(cell) and cell in column and not varied
    return recurring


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
    if not row.cells[0] and values == [str(i) for i in range(len(values))]:
        # This is how pandas writes a table that has no names, unless the index has gaps too.
        return all(other.cells[0] for other in rest)
    if not _evenly_spaced(values) or any(_evenly_spaced(c[-len(values) :]) for c in below[:3]):
        return False
    cells = [cell for cells in below for cell in cells[-len(values) :]]
    fractions = sum(not cell.isdigit() for cell in cells) > len(cells) / 2
    if values[0] == "0":
        return len(values) > (2 if fractions else 5)
    # Answers on a scale may run 1, 2, 3 by chance. Then the rows below hold such numbers too.
    unlike = fractions or (values[0] == "1" and not set(values) & set(cells))
    return corner and len(values) > (2 if unlike else 5)


def _evenly_spaced(cells: list[str]) -> bool:
    try:
        steps = {round(float(b) - float(a), 6) for a, b in pairwise(cells)}
    except ValueError:
        return False
    return len(steps) == 1 and 0 not in steps


def _continues_header(row: Row, above: Row, wide: list[Row], shape: Shape) -> bool:
    """Whether `row` holds units or more names, and is not a first record with a stray word."""
    kinds = shape.in_typed(row)
    if kinds[Kind.WORD] and not kinds[Kind.VALUE] and has_units(row):
        return not _words_recur(row, wide, shape)
    if not shape.is_wordy(row):
        title = len(above.cells) != shape.width or above.filled < row.filled
        if not any(map(_PERIOD.fullmatch, row.cells)):  # A name above each number is a header.
            title &= len({*above.cells[-kinds[Kind.VALUE] :]} - {""}) < kinds[Kind.VALUE]
        after = [other for other in wide if other.line > row.line]
        numbered = bool(kinds[Kind.VALUE]) and _names_columns(row, after, shape)
        return title and numbered and not kinds[Kind.WORD]
    if len(row.cells) != shape.width or len(above.cells) != shape.width:
        return True
    if _words_recur(row, wide, shape):
        return False
    if kinds[Kind.WORD] >= 2 or "" in above.cells or has_units(row) or not follows(row, above):
        return True
    return shape.width == 1 and " " in above.cells[0]


def _words_recur(row: Row, rows: list[Row], shape: Shape) -> bool:
    """Whether every word among the numbers comes again in a record below, as "5more" does."""
    words = [i for i in shape.typed if i < len(row.cells) and shape.kind(row.cells[i]) is Kind.WORD]
    below = [other.cells for other in rows if other.line > row.line and other.cells != row.cells]
    return all(any(cells[i : i + 1] == [row.cells[i]] for cells in below) for i in words)
