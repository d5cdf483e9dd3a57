"""Where a table starts and which rows are its header, from the first rows of a file."""

import re
from dataclasses import dataclass
from itertools import pairwise

from nblab.data.reading.cell_kinds import CellKind
from nblab.data.reading.context import MAX_BYTES, ReadContext
from nblab.data.reading.grid import WHITESPACE, GridRow
from nblab.data.reading.names import (
    column_names,
    follows,
    has_description_rows,
    has_units,
    index_name_row,
    with_row_names,
)
from nblab.data.reading.shape import RowProfile

_PERIOD = re.compile(r"(1[89]|20)\d\d([-/]\d\d?){0,2}|\d\d?/\d\d?/\d{2,4}")
_PREAMBLE = 40
"""The most rows of export details that may come before a header."""


@dataclass
class TableStructure:
    """`names` has "" where the header is blank, and is None if there is no header."""

    profile: RowProfile
    names: list[str] | None
    header: list[GridRow]
    first: int
    width: int


def find_structure(
    head: list[GridRow], separator: str | None, context: ReadContext, *, quoted: bool
) -> TableStructure:
    """The layout of the table whose first rows, titles and all, are `head`.

    `quoted` says that each line's first cell is in quotes, though numbers beside it are not.
    """
    rows = [row for row in head if row.filled and not _is_rule(row)]
    if not rows:
        raise context.refusal("there is no table here: every cell is empty.")
    told = context.header if type(context.header) is int else None
    profile = RowProfile([row for row in rows if row.line > (told or 0)] or rows, context)
    if told:
        header = [row for row in rows if row.line == told]
        if not header:
            raise context.refusal("header= names a line that is empty or outside the table.", told)
        naming = header
    elif context.header is not False and has_description_rows(head, separator):
        header, naming = head[:3], head[:1]
        profile = RowProfile([row for row in head[3:] if row.filled] or rows, context)
    else:
        naming = _find_header(rows, profile, context)
        if separator == WHITESPACE and context.header is None:  # A sentence looks like names there.
            prose = [i for i, row in enumerate(naming) if len(row.cells) > profile.width]
            exact = [i for i, row in enumerate(naming) if len(row.cells) == profile.width]
            naming = naming[exact[0] if exact else max(prose, default=-1) + 1 :]
        header = [*naming, *index_name_row(naming, rows, profile)]
    first = _first_line(head, rows, header, profile, context)
    above = [row for row in rows if row.line < first]
    named, names = column_names(naming, above, profile) if header else (None, None)
    if names and len(header) == len(naming) + 1:
        names[0] = header[-1].cells[0]
    for row in above:
        if row is not named:
            context.leave_out(row.line, "header" if row in header else "title", row.cells)
    width = profile.width
    if named and names:
        names = with_row_names(names, profile, separator, quoted)
        width = max(min(width, len(names)), GridRow(0, names).reach)
        names = (names + [""] * width)[:width]
    return TableStructure(profile, names, header, first, width)


def _first_line(
    head: list[GridRow],
    rows: list[GridRow],
    header: list[GridRow],
    profile: RowProfile,
    context: ReadContext,
) -> int:
    """The line on which the rows start. They may start with empty ones."""
    if header:
        return next((row.line for row in head if row.line > header[-1].line), MAX_BYTES)
    first = next((row for row in rows if not _is_title(row, profile, context)), rows[0])
    return first.line if any(row.filled for row in head[: head.index(first)]) else head[0].line


def _is_rule(row: GridRow) -> bool:
    """A line drawn with characters, a code fence, or Excel's hint at the separator."""
    text = "".join(row.cells)
    return bool(re.fullmatch(r"[-=_+:| ]{3,}|```\w*|sep=.?", text)) and any(
        len(cell) > 2 for cell in row.cells
    )


def _is_title(row: GridRow, profile: RowProfile, context: ReadContext) -> bool:
    if context.header is False and context.lines:
        return False
    if _is_comment(row, profile):
        return True
    if len(row.cells) != profile.width:
        wordy = profile.in_typed(row)[CellKind.WORD] > 0 or not profile.is_data(row)
        return profile.kind(row.cells[0]) is CellKind.WORD and wordy
    return not profile.is_wide(row) and profile.is_wordy(row)


def _is_comment(row: GridRow, profile: RowProfile) -> bool:
    marked = re.match(r"(#+|%|//)(\s|$)|@\w", row.cells[0])
    return bool(marked) and (len(row.cells) != profile.width or row.filled == 1)


def _find_header(rows: list[GridRow], profile: RowProfile, context: ReadContext) -> list[GridRow]:
    """The rows that name the columns: none, one or several."""
    if context.header is False:
        return []
    rows = [_uncommented(row, after, profile) for row, after in pairwise([*rows, rows[-1]])]
    wide = [row for row in rows if _may_be_in_table(row, profile)]
    if not wide:
        return []
    wide = wide[_after_preamble(wide, profile) :]
    if context.header is not True and not _names_columns(wide[0], wide[1:], profile):
        _refuse_if_maybe_names(wide[0], wide[1:], profile, context)
        return []
    header = [wide[0]]
    for above, row in pairwise(wide[:_PREAMBLE]):
        if not _continues_header(row, above, wide, profile):
            break
        header = [*header, row] if follows(row, above) else [row]
    return header


def _refuse_if_maybe_names(
    row: GridRow, rest: list[GridRow], profile: RowProfile, context: ReadContext
) -> None:
    """Numbers may be names if the corner, alone in its column, is blank or a word."""
    corner, firsts = profile.kind(row.cells[0]), {profile.kind(other.cells[0]) for other in rest}
    odd = corner in (CellKind.EMPTY, CellKind.WORD) and len(firsts) == 1 and corner not in firsts
    if (
        odd
        and all(profile.kind(cell) is CellKind.VALUE for cell in row.cells[1:])
        and row.reach > 1
    ):
        raise context.refusal(
            f"{row.cells[:4]} may be the names of the columns or a first row, and the file does "
            "not settle which. Pass header=True or header=False.",
            row.line,
        )


def _may_be_in_table(row: GridRow, profile: RowProfile) -> bool:
    if _is_comment(row, profile):
        return False
    if profile.is_wide(row):
        return len(row.cells) >= profile.width - 1 or profile.is_wordy(row)
    # Row names leave a header's first cell blank, which in a table of two columns is half of it.
    return profile.width == len(row.cells) == 2 and not row.cells[0]


def _uncommented(row: GridRow, after: GridRow, profile: RowProfile) -> GridRow:
    """`numpy.savetxt` and many instruments write the header as the last comment."""
    if not row.cells[0].startswith("# ") or after.cells[0].startswith("#"):
        return row
    cells = [row.cells[0][1:].strip(), *row.cells[1:]]
    cells = cells[0].split() if len(cells) == 1 else cells
    is_header = len(cells) == profile.width and profile.is_data(after) and bool(profile.typed)
    return GridRow(row.line, cells) if is_header and not cells[0].startswith("of ") else row


def _after_preamble(wide: list[GridRow], profile: RowProfile) -> int:
    """Where the table starts, if export details or a small box that looks like data come first."""
    for i in range(min(len(wide) - 2, _PREAMBLE), 0, -1):
        row, before = wide[i], wide[:i]
        kinds = profile.in_typed(row)
        if kinds[CellKind.WORD] <= len(profile.typed) / 2 or not profile.is_data(wide[i + 1]):
            continue
        while len(before) > 1 and profile.is_wordy(before[-1]) and follows(wide[i], before[-1]):
            i, before = i - 1, before[:-1]  # noqa: PLW2901
        apart = not follows(wide[i], before[-1])
        details = all(r.filled <= 2 and profile.kind(r.cells[0]) is CellKind.WORD for r in before)
        labelled = all(r.cells[0].endswith(":") or r.filled < row.filled for r in before)
        labelled |= 0 in profile.typed and any(profile.in_typed(r)[CellKind.VALUE] for r in before)
        box = sum(map(profile.is_data, before)) <= 2 and len(wide) - i > 20
        repeated = any(r.cells == wide[i].cells for r in before)
        if not repeated and ((details and (apart or labelled)) or (apart and box)):
            return i
    return 0


def _names_columns(row: GridRow, rest: list[GridRow], profile: RowProfile) -> bool:
    """Whether the first full row is a header."""
    kinds = profile.in_typed(row)
    values = [row.cells[i] for i in profile.typed if i < len(row.cells) and row.cells[i]]
    values = [cell for cell in values if profile.kind(cell) is CellKind.VALUE]
    if len(row.cells) == profile.width - 1 and not values:
        return True
    if kinds[CellKind.WORD]:
        if _recurring(row, rest) == row.filled and _words_recur(row, rest, profile):
            return False
        return kinds[CellKind.WORD] >= len(values) or all(
            cell.isdigit() or _PERIOD.fullmatch(cell) for cell in values
        )
    if values:
        return _are_numbered_names(values, row, rest, profile)
    if kinds[CellKind.MARK] and kinds[CellKind.MARK] == len(profile.typed):
        return False
    return _recurring(row, rest) < row.filled / 2


def _recurring(row: GridRow, rest: list[GridRow]) -> int:
    """How many cells of `row` come again in their column, as labels do and names do not."""
    others = [other.cells for other in rest if other.cells != row.cells or len(row.cells) == 1]
    recurring = 0
    for i, cell in enumerate(row.cells):
        column = [cells[i] for cells in others if i < len(cells)]
        varied = len(column) > 5 and len(set(column)) > 0.9 * len(column)  # Then it is chance.
        recurring += bool(cell) and cell in column and not varied
    return recurring


def _are_numbered_names(
    values: list[str], row: GridRow, rest: list[GridRow], profile: RowProfile
) -> bool:
    """Years, dates, wavelengths or 0, 1, 2 as names, above rows that hold nothing of the kind."""
    below = [[r.cells[i] for i in profile.typed if i < len(r.cells)] for r in rest[:20]]
    if not below or len(set(values)) < len(values):
        return False
    corner = profile.kind(row.cells[0]) is not CellKind.VALUE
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


def _continues_header(
    row: GridRow, above: GridRow, wide: list[GridRow], profile: RowProfile
) -> bool:
    """Whether `row` holds units or more names, and is not a first record with a stray word."""
    kinds = profile.in_typed(row)
    if kinds[CellKind.WORD] and not kinds[CellKind.VALUE] and has_units(row):
        return not _words_recur(row, wide, profile)
    if not profile.is_wordy(row):
        title = len(above.cells) != profile.width or above.filled < row.filled
        if not any(map(_PERIOD.fullmatch, row.cells)):  # A name above each number is a header.
            title &= len({*above.cells[-kinds[CellKind.VALUE] :]} - {""}) < kinds[CellKind.VALUE]
        after = [other for other in wide if other.line > row.line]
        numbered = bool(kinds[CellKind.VALUE]) and _names_columns(row, after, profile)
        return title and numbered and not kinds[CellKind.WORD]
    if len(row.cells) != profile.width or len(above.cells) != profile.width:
        return True
    if _words_recur(row, wide, profile):
        return False
    if kinds[CellKind.WORD] >= 2 or "" in above.cells or has_units(row) or not follows(row, above):
        return True
    return profile.width == 1 and " " in above.cells[0]


def _words_recur(row: GridRow, rows: list[GridRow], profile: RowProfile) -> bool:
    """Whether every word among the numbers comes again in a record below, as "5more" does."""
    words = [
        i
        for i in profile.typed
        if i < len(row.cells) and profile.kind(row.cells[i]) is CellKind.WORD
    ]
    below = [other.cells for other in rows if other.line > row.line and other.cells != row.cells]
    return all(any(cells[i : i + 1] == [row.cells[i]] for cells in below) for i in words)
