"""Which rows below the header are data. Every row is looked at, not only the first ones."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nblab.data.messages import counted
from nblab.data.reading.cell_kinds import UNIT, CellKind
from nblab.data.reading.context import Choices, ReadContext, line_choices
from nblab.data.reading.grid import Grid, GridRow, Mask, Positions, mask
from nblab.data.reading.headers import FoundTable, RowProfile
from nblab.data.reading.totals import find_totals

_NOTE = re.compile(r"[*©_=`]|# |--|(?i:sources?|notes?|footnotes?|quelle|fonte)(:|$)")
_MAYBE_NOTE = re.compile(r"[#(\[]|(?i:source|note|end)\b|.*:( |$)")
_FOOTER = 500
"""The most rows that a footer may have."""


def data_rows(
    grid: Grid, table: FoundTable, context: ReadContext, *, spaced: bool, ends_cut: bool
) -> Grid:
    """The grid without its empty rows, footers, inner titles, repeated headers and totals.

    `spaced` is true of text split at whitespace, `ends_cut` of text with no final line end.
    """
    filled = grid.filled()
    kept = filled > 0
    if grid.beyond:
        kept |= np.isin(grid.lines, list(grid.beyond))

    def leave_out(positions: list[int], reason: str) -> None:
        for row in grid.rows(positions):
            context.leave_out(row.line, reason, row.cells + grid.beyond.get(row.line, []))
        kept[positions] = False

    _refuse_if_none(kept, context)
    ends_as_told = bool(context.lines and context.lines[1])
    if not ends_as_told:
        leave_out(_footer(grid, kept, table), "footer")
    leave_out(_underline(grid, table), "header")
    leave_out(headers := _repeated_headers(grid, kept, table), "repeated header")
    leave_out(titles := _inner_titles(grid, kept, filled, table), "title")
    if not ends_as_told:
        _refuse_unlike_parts(grid, kept, headers, titles, table, context)
    if titles and titles[-1] > np.argmax(kept):
        context.warn(
            f"{counted(len(titles), 'line')} of text among the rows left out, first line "
            f"{grid.lines[titles[0]]}. The rows above and below were joined."
        )
    _refuse_second_table(grid, kept, table, context)
    leave_out(_ragged(grid, kept, table, context, spaced, ends_cut), "ragged")
    if not ends_as_told:
        leave_out(find_totals(grid, kept, table, context), "total")
    _refuse_if_none(kept, context)
    _account_for_empty_rows(grid, kept, filled, table, context)
    return grid.only(kept)


def _refuse_if_none(kept: Mask, context: ReadContext) -> None:
    if not kept.any():
        raise context.refusal(
            "there are names but no rows. If they are a row, pass header=False.",
            choices={"The first line is a row": {"header": False}},
        )


def _account_for_empty_rows(
    grid: Grid, kept: Mask, filled: np.ndarray, table: FoundTable, context: ReadContext
) -> None:
    """Keeps the empty rows that belong to the table, or records where they were."""
    empty = (filled == 0) & ~kept
    if not empty.any():
        return
    first, last = np.flatnonzero(kept)[[0, -1]]
    inside = np.arange(len(grid)).clip(first, last) == np.arange(len(grid))
    # A row is written with its separators, as in ",,". A blank line is a row only in a lone column.
    rows = empty & (grid.counts > min(table.width - 1, 1))
    if table.width == 1:
        rows[:last] = empty[:last] & (not _is_double_spaced(grid.lines[kept], table))
    if filled[last + 1 :].any():
        rows[last:] = False  # They only set a footer apart.
    if context.empty_rows == "keep":
        kept |= rows
    elif table.width == 1:
        kept |= rows & inside  # This is how a gap looks there; closing it shifts a series.
    context.empty = np.flatnonzero(
        (rows & (~kept | (context.empty_rows == "keep")))[kept | rows]
    ).tolist()
    if count := int((empty & inside & ~kept).sum()):
        context.note(f"{counted(count, 'empty row')} inside the table left out.")


def _is_double_spaced(lines: Positions, table: FoundTable) -> bool:
    """A few values may alternate with gaps by chance, so then the header must be set apart too."""
    if table.header and len(lines) < 6:
        lines = np.append(table.header[-1].line, lines)
    steps = np.diff(lines)
    return len(steps) > 1 and bool(steps.min() == steps.max() > 1)


def _footer(grid: Grid, kept: Mask, table: FoundTable) -> list[int]:
    """The rows from the first note that follows the last full row of data."""
    profile, start, doubts = table.profile, None, 0
    positions = np.flatnonzero(kept)[-_FOOTER:].tolist()
    for i in reversed(positions[1:]):
        (row,) = grid.rows([i])
        uneven = grid.counts[i] != table.width
        if _is_note(row, profile, set_apart=uneven or not kept[i - 1]):
            start = i
        elif profile.is_data(row):
            doubts += 1  # "All rights reserved, 2024" looks like a short row of data.
            if not uneven or doubts > 2:
                break
    return [] if start is None else positions[positions.index(start) :]


def _is_note(row: GridRow, profile: RowProfile, *, set_apart: bool) -> bool:
    place, lead = next(((i, cell) for i, cell in enumerate(row.cells) if cell), (0, ""))
    if profile.kind(lead) is not CellKind.WORD:
        return False
    usual = [other.cells[place] for other in profile.sample[:-3] if place < profile.width]
    unlike_data = set_apart or place in profile.typed or (row.filled == 1 and profile.width > 2)
    signs = (_NOTE, _MAYBE_NOTE) if unlike_data or lead.endswith(":") else (_NOTE,)
    noted = any(sign.match(lead) and not any(map(sign.match, usual)) for sign in signs)
    if profile.width == 1:
        return noted and bool(profile.typed)
    if profile.is_wide(row):
        return noted and (set_apart or lead.endswith(":") or profile.is_wordy(row))
    longest = max((len(cell.split()) for cell in usual), default=1)
    prose = row.filled == 1 and len(lead.split()) > longest + 4
    return noted or prose or set_apart or (profile.is_wordy(row) and row.filled <= 2)


def _repeated_headers(grid: Grid, kept: Mask, table: FoundTable) -> list[int]:
    found = np.zeros(len(grid), bool)
    for row in table.header:
        same = (
            kept & (len(row.cells) > 1 or bool(table.profile.typed)) & table.profile.is_wordy(row)
        )
        if not table.profile.typed and len(row.cells) > 1:
            same = kept.copy()
        # Columns that were parsed as floats go first, since no name can be among those.
        pairs = zip(grid.columns, row.cells, strict=False)
        for column, name in sorted(pairs, key=lambda pair: pair[0].type != pa.float64()):
            if name and same.any():
                same &= column.type != pa.float64() and mask(pc.equal(column, name))
        found |= same
    return np.flatnonzero(found).tolist()


def _inner_titles(grid: Grid, kept: Mask, filled: np.ndarray, table: FoundTable) -> list[int]:
    """Comments, and lone texts that cannot be records with every other cell missing."""
    profile, width = table.profile, table.width
    if width == 1:
        return []
    titles = []
    uneven = grid.counts != width
    suspects = np.flatnonzero(kept & (((filled == 1) & (width > 2)) | uneven))
    for i, row in zip(suspects.tolist(), grid.rows(suspects), strict=True):
        lead = next((cell for cell in row.cells if cell), "")
        lone = row.filled == 1 and profile.kind(lead) is CellKind.WORD
        before_header = i + 1 < len(grid) and filled[i + 1] > 1 and not kept[i + 1]
        comment = uneven[i] and lead.startswith("# ")
        if comment or (lone and (grid.counts[i] == 1 or profile.is_wordy(row) or before_header)):
            titles.append(i)
    return titles


def _underline(grid: Grid, table: FoundTable) -> list[int]:
    """A first row of dashes, or of dashes and units such as "$", belongs to the header."""
    (row,) = grid.rows([0])
    drawn = all(re.fullmatch(rf":?[-=+]*:?|{UNIT}|[(\[]\D*[)\]]", cell) for cell in row.cells)
    worded = any(cell.isalpha() for i, cell in enumerate(row.cells) if i not in table.profile.typed)
    return [0] if table.header and table.width > 1 and row.filled and drawn and not worded else []


def _refuse_second_table(grid: Grid, kept: Mask, table: FoundTable, context: ReadContext) -> None:
    profile = table.profile
    starts = np.flatnonzero(kept[1:] & ~kept[:-1]) + 1
    starts = starts[starts > np.argmax(kept)]
    for i, row in zip(starts, grid.rows(starts[:2000]), strict=False):
        kinds = profile.in_typed(row)
        if (
            row.filled > 1
            and kinds[CellKind.WORD]
            and not kinds[CellKind.VALUE] + kinds[CellKind.MARK]
        ):
            end = grid.lines[np.flatnonzero(kept[:i])[-1]]
            raise context.refusal(
                f"another table seems to start here, with {[c for c in row.cells if c][:3]}. Read "
                f"the first with lines=({context.span[0]}, {end}), or the rest with "
                f"lines=({row.line}, None).",
                row.line,
                line_choices((context.span[0], end), (row.line, None)),
            )


def _refuse_unlike_parts(
    grid: Grid,
    kept: Mask,
    headers: list[int],
    titles: list[int],
    table: FoundTable,
    context: ReadContext,
) -> None:
    """Parts with the same columns are joined, unless the file sets one apart as another table.

    It does so with keys of another form, such as years below months, or with a title and a header
    for a later part where the first has no title.
    """
    positions = np.flatnonzero(kept)
    breaks = [i for i in sorted(headers + titles) if positions[0] < i < positions[-1]]
    titled = any(entry.reason == "title" and entry.line < table.first for entry in context.left_out)
    for cut in np.unique(positions.searchsorted(breaks[:200])):
        end, start = positions[cut - 1 : cut + 1]
        title, header = ([i for i in rows if end < i < start] for rows in (titles, headers))
        keys = [row.cells[0] for row in grid.rows([end, start])]
        if (title and header and not titled) or _are_unlike_periods(*keys):
            line = grid.lines[min(title + header)]
            first, rest = (context.span[0], int(grid.lines[end])), (int(line), None)
            both = context.span[0], int(grid.lines[positions[-1]])
            raise context.refusal(
                f"another table seems to start here. Read the first with lines={first}, the rest "
                f"with lines={rest}, or both as one with lines={both}.",
                int(line),
                line_choices(first, rest, both),
            )


def _are_unlike_periods(*keys: str) -> bool:
    """
    >>> _are_unlike_periods("202412", "2022"), _are_unlike_periods("2024-9-30", "2024-10-1")
    (True, False)
    """
    if all(re.fullmatch(r"\d{4,8}", key) for key in keys):
        return abs(len(keys[0]) - len(keys[1])) > 1
    dated = all(re.fullmatch(r"\d{4}[-/Q\d]*|\d+[-/.]\d+[-/.]\d+", key) for key in keys)
    return dated and len({len(re.findall(r"\d+", key)) for key in keys}) > 1


def _ragged(
    grid: Grid,
    kept: Mask,
    table: FoundTable,
    context: ReadContext,
    spaced: bool,
    ends_cut: bool,
) -> list[int]:
    """Rows with too many or too few cells: refused, unless harmless or the user has chosen."""
    used = [i for i, column in enumerate(grid.columns) if column.null_count < len(column)]
    needed = max(used, default=0) + 1
    long = kept & np.isin(grid.lines, list(grid.beyond))
    short = kept & (grid.counts < needed)
    if spaced and len(table.profile.typed) == table.width:
        long &= ~_remarks(grid, long, table, context)
    if context.ragged == "pad":
        short[:] = False
    elif not spaced and short.any() and not (ends_cut and short[-1]):
        short &= ~_end_early(grid, short, table, context)
    wrong = np.flatnonzero(long | short)
    if len(wrong) == 0 or context.ragged == "skip":
        return wrong.tolist()
    i = wrong[0]
    cause = f"this row has {counted(grid.counts[i], 'cell')}, but the table has {table.width}"
    advice = f'Mend it, or leave out such rows ({len(wrong):,} in all) with ragged="skip".'
    choices: Choices = {f"Leave out {counted(len(wrong), 'row')}": {"ragged": "skip"}}
    if len(wrong) == kept.sum() and table.header:
        advice = f"The header may be incomplete: pass lines=({grid.lines[i]}, None), header=False."
        below = {"lines": (int(grid.lines[i]), None), "header": False}
        choices = {"Read without the header": below}
    elif long[i]:
        cause += " columns. A cell may hold a separator that is not in quotes"
    elif i == np.flatnonzero(kept)[-1] and len(wrong) == 1:
        cause += " columns. The file may have been cut short"
    else:
        advice += ' If only the last cells are missing, pass ragged="pad".'
        choices["Fill short rows with gaps"] = {"ragged": "pad"}
    raise context.refusal(f"{cause}. {advice}", int(grid.lines[i]), choices)


def _remarks(grid: Grid, long: Mask, table: FoundTable, context: ReadContext) -> Mask:
    """Rows of numbers with words such as "Provisional" in the margin."""
    remarked = np.zeros(len(grid), bool)
    for i in np.flatnonzero(long):
        line = int(grid.lines[i])
        remarked[i] = table.profile.kind(next(filter(None, grid.beyond[line]))) is CellKind.WORD
        if remarked[i]:
            context.leave_out(line, "remark beside a row", grid.beyond[line])
    return remarked


def _end_early(grid: Grid, short: Mask, table: FoundTable, context: ReadContext) -> Mask:
    """Short rows from a program that does not write empty cells at the end of a line.

    That shows in many such rows, or in a last column of remarks, and in cells that fit their
    columns. One short row among full ones has more likely lost a cell in the middle.
    """
    profile, last = table.profile, grid.columns[-1]
    words = CellKind.VALUE not in map(profile.kind, last.drop_null()[:20].to_pylist())
    remarks = words and last.null_count > len(last) / 2
    habit = short.sum() >= max(3, len(grid) / 10) and bool(table.header)
    harmless = short & (habit | (remarks & (grid.counts == table.width - 1)))
    if any(
        profile.in_typed(row)[CellKind.WORD] for row in grid.rows(np.flatnonzero(harmless)[:5000])
    ):
        return np.zeros(len(grid), bool)
    if harmless.any():
        context.notes.append(f"{counted(int(harmless.sum()), 'short row')} filled up with gaps.")
    return np.asarray(harmless)
