"""Finds where a table starts, which rows are its header, and the names of its columns."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from nblab.data.reading.cell_kinds import ESCAPED_FORMULA, UNIT, CellKind, cell_kind
from nblab.data.reading.context import MAX_BYTES, ReadContext
from nblab.data.reading.grid import WHITESPACE, GridRow

_PERIOD = re.compile(r"(1[89]|20)\d\d([-/]\d\d?){0,2}|\d\d?/\d\d?/\d{2,4}")
_PREAMBLE = 40
"""The most rows of export details that may come before a header."""

_UNIT = re.compile(rf"{UNIT}|[(\[].*[)\]]|-")
_ORANGE_TYPE = re.compile(r"[cdst]?|continuous|discrete|string|time|text|\S+( \S+)+")
_ORANGE_ROLE = re.compile(r"(?:(?:[cimw]|class|ignore|meta|weight|\w+=\S+) ?)*")


class RowProfile:
    """What the rows of the table mostly look like, and so which rows are unlike them.

    `typed` are the columns that hold numbers or dates; `usual` is how many cells a row fills.
    """

    def __init__(self, rows: list[GridRow], context: ReadContext) -> None:
        self._marks = {str(mark) for mark in context.missing}
        self.usual = _commonest([row.filled for row in rows if row.filled])
        wide = [row for row in rows if self.is_wide(row)]
        self.width = _commonest([len(row.cells) for row in wide])
        context.check_size(1, self.width)
        sample = [row for row in wide if len(row.cells) == self.width]
        self.sample = sample[len(sample) // 3 :: 1 + len(sample) // 40]
        self.typed = []
        for i in range(self.width):
            kinds = Counter(self.kind(row.cells[i]) for row in self.sample)
            if kinds[CellKind.VALUE] >= max(1, kinds[CellKind.WORD]):
                self.typed.append(i)

    def kind(self, cell: str) -> CellKind:
        return CellKind.MARK if cell and cell in self._marks else cell_kind(cell)

    def in_typed(self, row: GridRow) -> Counter[CellKind]:
        """What `row` holds where numbers and dates belong."""
        return Counter(self.kind(row.cells[i]) for i in self.typed if i < len(row.cells))

    def is_wide(self, row: GridRow) -> bool:
        return row.filled > self.usual / 2 or (row.filled >= 2 and row.filled == self.usual / 2)

    def is_wordy(self, row: GridRow) -> bool:
        kinds = self.in_typed(row)
        return kinds[CellKind.WORD] > kinds[CellKind.VALUE]

    def is_data(self, row: GridRow) -> bool:
        kinds = self.in_typed(row)
        fits = kinds[CellKind.VALUE] + kinds[CellKind.MARK] >= max(1, kinds[CellKind.WORD])
        return self.is_wide(row) and (fits or not self.typed)


def _commonest(sizes: list[int]) -> int:
    """The size that accounts for most cells, so that many short titles do not outvote a table."""
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size] * min(size, 4), size), default=1)


@dataclass
class FoundTable:
    """`names` has "" where the header is blank, and is None if there is no header."""

    profile: RowProfile
    names: list[str] | None
    header: list[GridRow]
    first: int
    width: int


def find_table(
    head: list[GridRow], separator: str | None, context: ReadContext, *, quoted: bool
) -> FoundTable:
    """Finds the table in `head`, the first rows of a file, titles included.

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
    return FoundTable(profile, names, header, first, width)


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
            {"They are names": {"header": True}, "They are a row": {"header": False}},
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


def follows(row: GridRow, above: GridRow) -> bool:
    return row.line == above.line + 1 + sum(cell.count("\n") for cell in above.cells)


def has_units(row: GridRow) -> bool:
    units = [cell for cell in row.cells if _UNIT.fullmatch(cell)]
    return len(units) >= row.filled / 3 and set(units) != {"-"}


def has_description_rows(head: list[GridRow], separator: str | None) -> bool:
    """Whether two rows below the names describe the columns, as Qualtrics and Orange write them."""
    if len(head) < 3 or head[0].filled < 2:
        return False
    types, roles = head[1].cells, head[2].cells
    if roles and all(cell.startswith('{"ImportId"') for cell in roles):
        return True
    typed = all(map(_ORANGE_TYPE.fullmatch, types))
    typed &= sum(bool(cell) and " " not in cell for cell in types) >= head[0].filled / 2
    # A table of single letters may spell types and roles by chance, but it fills its rows.
    sparse = (separator == "\t" and head[2].filled < head[0].filled) or "class" in roles
    return typed and sparse and all(map(_ORANGE_ROLE.fullmatch, roles))


def index_name_row(
    header: list[GridRow], rows: list[GridRow], profile: RowProfile
) -> list[GridRow]:
    """Below a header of several rows, pandas gives the first column's name a row of its own."""
    if len(header) < 2 or (0 not in profile.typed and any(row.cells[0] for row in header)):
        return []
    return [
        row
        for row in rows
        if follows(row, header[-1])
        and row.reach == 1
        and profile.kind(row.cells[0]) is CellKind.WORD
        if len(row.cells) == profile.width
    ]


def column_names(
    header: list[GridRow], above: list[GridRow], profile: RowProfile
) -> tuple[GridRow | None, list[str]]:
    """The row that mainly names the columns, and the names."""
    rows = [row for row in header if row.reach <= profile.width <= len(row.cells)] or header[-1:]

    def merit(row: GridRow) -> tuple[int, bool, bool]:
        is_prose = " " in row.cells[0] or row.cells[0].startswith("#")
        return len({*row.cells} - {""}), not has_units(row), not is_prose

    best = max(rows, key=merit)
    names = [
        name or next((row.cells[i] for row in rows if row.cells[i : i + 1] not in ([], [""])), "")
        for i, name in enumerate(best.cells)
    ]
    named = [name for name in names if name]
    if len(set(named)) < len(named):
        groups = [r for r in above if r not in rows and r.filled > 1 and follows(rows[0], r)]
        names = _joined([*groups, *rows], names)
    original = next((row for row in above if row.line == best.line), None)
    return original, [re.sub(ESCAPED_FORMULA, r"\1", " ".join(name.splitlines())) for name in names]


def _joined(rows: list[GridRow], names: list[str]) -> list[str]:
    """Names such as "Rain min" and "Rain max", from groups written once over several columns."""
    rows = [row for row in rows if len(row.cells) == len(names)]
    parts: list[list[str]] = [[] for _ in names]
    for row in rows:
        group = ""
        for part, cell in zip(parts, row.cells, strict=True):
            group = cell or (group if row is not rows[-1] else "")
            part.append(group)
    return [" ".join(filter(None, part)) for part in parts] if rows else names


def with_row_names(
    names: list[str], profile: RowProfile, separator: str | None, quoted: bool
) -> list[str]:
    """R writes no name, not even a blank one, above the names of the rows."""
    if len(names) != profile.width - 1:
        return names
    if not any(row.cells[-1] for row in profile.sample):
        return [*names, ""]
    firsts = [row.cells[0] for row in profile.sample]
    points = any(
        re.fullmatch(r"-?\d+\.\d\d?", cell) for row in profile.sample for cell in row.cells
    )
    numbered = all(map(str.isdigit, firsts)) and (quoted or firsts == sorted(firsts, key=int))
    # Between commas, the extra cell may instead come from a decimal comma that has no quotes.
    numbered &= quoted or points or separator != ","
    are_names = len(set(firsts)) == len(firsts) and (numbered or 0 not in profile.typed)
    return ["", *names] if are_names else names
