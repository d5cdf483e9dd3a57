"""Column names from a header of one or several rows."""

import re

from nblab.data.reading.cells import DEFUSED, UNIT
from nblab.data.reading.grid import Row
from nblab.data.reading.shape import Shape

_UNIT = re.compile(rf"{UNIT}|[(\[].*[)\]]|-")


def follows(row: Row, above: Row) -> bool:
    return row.line == above.line + 1 + sum(cell.count("\n") for cell in above.cells)


def has_units(row: Row) -> bool:
    units = [cell for cell in row.cells if _UNIT.fullmatch(cell)]
    return len(units) >= row.filled / 3 and set(units) != {"-"}


def column_names(header: list[Row], above: list[Row], shape: Shape) -> tuple[Row | None, list[str]]:
    """The row that mainly names the columns, and the names."""
    rows = [row for row in header if row.reach <= shape.width <= len(row.cells)] or header[-1:]

    def merit(row: Row) -> tuple[int, bool, bool]:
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


def with_row_names(names: list[str], shape: Shape, separator: str | None) -> list[str]:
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
