"""Finds rows of totals: by their label first, and then by checking the sums."""

import re
from collections import Counter
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from nblab.data.reading.context import ReadContext, line_choices
from nblab.data.reading.grid import Grid, GridRow, Mask, mask, matches
from nblab.data.reading.headers import FoundTable
from nblab.data.reading.number_parsing import parse_numbers

_SUM = (
    r"(?:grand |sub-? ?)?(?:total[es]?|totaal|sum|summe|suma|soma|(?:ins)?gesamt|zusammen)"
    r"(?:[ :(].*)?|.* (?:sub-?)?total|sous-total|zwischensumme|(?:gesamt|.* )ergebnis"
    r"|Итого|合计|合計|总计"
)
_LABEL = rf"(?i:{_SUM}|(?:average|avg|mean|mittelwert|durchschnitt|moyenne):?|all)"
_MANY = 2000
"""More labelled rows than this are a category, not totals."""
_NESTED = 40


def find_totals(grid: Grid, kept: Mask, table: FoundTable, context: ReadContext) -> list[int]:
    """The positions of total rows."""
    typed = table.profile.typed
    if not typed or table.width == 1 or kept.sum() < 3:
        return []
    last = int(np.flatnonzero(kept)[-1])
    labelled = np.zeros(len(grid), bool)
    for i, column in enumerate(grid.columns[:3]):
        if i not in typed or (i == 0 and len(grid) < 100_000):
            labelled |= kept & matches(column, _LABEL)
    labelled |= _stripped(grid, kept, typed)
    first = int(np.argmax(kept))
    top, final = grid.rows([first, last])
    named = {i: row for i, row in ((first, top), (last, final)) if _may_be_whole(row, table)}
    labelled[last] = bool(_label(final)) or not final.cells[0]
    positions = np.flatnonzero(labelled)[-_MANY:]
    rows = dict(zip(positions.tolist(), grid.rows(positions), strict=True))
    uses = Counter(_label(row) for row in rows.values())
    rows = {i: row for i, row in rows.items() if uses[_label(row)] == 1 or _is_bare(row, table)}
    if not rows and not named:
        return []
    values = _values(grid, typed[-8:])
    others = kept.copy()
    others[list(rows)] = False
    plain = np.nan_to_num(values) * others[:, None]
    running = np.vstack([np.zeros(plain.shape[1]), plain.cumsum(axis=0)])
    mean = running[-1] / np.maximum(np.isfinite(values[others]).sum(axis=0), 1)
    totals: list[int] = []
    doubtful: list[GridRow] = []
    for i, row in rows.items():
        label = _label(row)
        # A year's total reaches back over those of its months.
        starts = [0, *totals[-_NESTED:]] if label else totals[-1:] or [0]
        sums = _agreement(values[i], np.vstack([running[-1], running[i] - running[starts]]))
        is_sum = bool(re.fullmatch(_SUM, label, re.IGNORECASE))
        if not label:
            is_total = (
                sums > 0.6 and _is_bare(row, table) and others[starts[0] * (i < last) : i].sum() > 2
            )
        elif is_sum:
            # A last total may hold rounded sums, or means.
            closing = max(_agreement(values[i], running[-1], 0.04), _agreement(values[i], mean))
            is_total = sums > 0.2 or (i == last and _is_bare(row, table) and closing > 0.6)
        else:
            is_total = i >= last - 3 and max(sums, _agreement(values[i], mean)) > 0.6
        if is_total:
            totals.append(i)
        elif is_sum and i == last and " " not in label:
            context.warn(
                f"Line {row.line} is called {label!r} but is not the sum of the rows above, so it "
                f"was kept. To leave it out, pass lines=({context.span[0]}, {row.line - 1}).",
                line_choices((context.span[0], row.line - 1)),
            )
        elif is_sum and _is_bare(row, table):
            doubtful.append(row)
    if doubtful:
        context.warn(
            f"Line {doubtful[0].line} is called {_label(doubtful[0])!r} but is not the sum of the "
            f"rows above, so it was kept ({len(doubtful):,} in all). Remove it if it is a total."
        )
    named = {i: row for i, row in named.items() if i not in rows}
    return totals + _named_totals(named, values, running[-1], table, context)


def _may_be_whole(row: GridRow, table: FoundTable) -> bool:
    """Whether a row with a name, such as a country above its regions, is the largest by far."""
    profile = table.profile
    others = [other for other in profile.sample if other.line != row.line]
    if not _name(row, table) or len(others) < 2:
        return False
    columns = [i for i in profile.typed[-8:] if i < len(row.cells)]

    def is_larger(i: int) -> bool:
        size, parts = _size(row.cells[i]), accumulate(_size(other.cells[i]) for other in others)
        # Small whole numbers add up by chance, as in a truth table.
        return (size >= 20 or size % 1 > 0) and all(part < 1.01 * size for part in parts)

    return sum(map(is_larger, columns)) >= max(len(columns) / 2, 1)


def _name(row: GridRow, table: FoundTable) -> str:
    return next((c for i, c in enumerate(row.cells[:3]) if i not in table.profile.typed), "")


def _size(cell: str) -> float:
    """A number's size, roughly. Exact values cost too much to work out for every table."""
    grouping = r"[^\d.,]|(?<=\d)(?<!^0)[.,](?=\d{3}(\D|$))"
    found = re.match(r"\d+(\.\d+)?", re.sub(grouping, "", cell).replace(",", "."))
    return float(found[0]) if found else 0.0


def _named_totals(
    rows: dict[int, GridRow],
    values: NDArray[np.float64],
    sums: NDArray[np.float64],
    table: FoundTable,
    context: ReadContext,
) -> list[int]:
    """A row that adds up all the others in two columns is their total. In one, it may be chance."""
    for i, row in rows.items():
        share = _agreement(values[i], sums - np.nan_to_num(values[i]))
        columns = np.nan_to_num(values[i]).reshape(-1, 2).any(axis=1).sum()
        if share > 0.5 and share * columns > 1.5:
            return [i]
        if share >= 0.5:
            context.warn(
                f"Line {row.line}, {_name(row, table)!r}, equals the sum of the other rows, "
                "and was kept. If it is their total, leave it out with rows=."
            )
    return []


def _stripped(grid: Grid, kept: Mask, typed: list[int]) -> Mask:
    """Rows with an empty first cell, whose first text is a total's label or which have none."""
    waiting = np.flatnonzero(kept & mask(grid.columns[0].is_null()))
    found = np.zeros(len(grid), bool)
    texts = [column for i, column in enumerate(grid.columns) if i not in typed]
    for column in texts:
        if len(waiting):
            cells = column.take(waiting)
            found[waiting[matches(cells, _LABEL)]] = True
            waiting = waiting[mask(cells.is_null())]
    # Where such rows are common, they are records with gaps.
    found[waiting] = bool(texts) and len(waiting) <= min(kept.sum() / 3, _MANY / 2)
    return found


def _label(row: GridRow) -> str:
    lead = [cell for cell in row.cells if any(map(str.isalpha, cell))][: not row.cells[0]]
    return next((cell for cell in row.cells[:3] + lead if re.fullmatch(_LABEL, cell)), "")


def _is_bare(row: GridRow, table: FoundTable) -> bool:
    """Whether a row lacks what identifies a record: its first cell, or its other texts."""
    label, typed = _label(row), table.profile.typed
    texts = [cell for i, cell in enumerate(row.cells) if i not in typed and cell != label]
    if label and (row.cells.index(label) in typed or label.lower().startswith("sub")):
        return True
    return not row.cells[0] or "" in texts


def _values(grid: Grid, columns: list[int]) -> NDArray[np.float64]:
    """(rows, 2 × columns): each column as read with a decimal point, and with a decimal comma."""
    spelled = [parse_numbers(grid.columns[i]) for i in columns]
    return np.column_stack([s.read(decimal) for s in spelled for decimal in ".,"])


def _agreement(
    row: NDArray[np.float64], expected: NDArray[np.float64], within: float = 2e-3
) -> float:
    """The share of a row's numbers, zeros aside, that match the best of `expected` closely."""
    telling = (np.isfinite(row) & (row != 0)).reshape(-1, 2).any(axis=1)
    close = np.isclose(row, expected, rtol=within, atol=0).reshape(-1, len(telling), 2)
    return float(close[:, telling].any(axis=2).mean(axis=1).max()) if telling.any() else 0.0
