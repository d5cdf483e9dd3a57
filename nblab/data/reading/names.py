"""Column names from a header of one or several rows."""

import re

from nblab.data.reading.cell_kinds import ESCAPED_FORMULA, UNIT, CellKind
from nblab.data.reading.grid import GridRow
from nblab.data.reading.shape import RowProfile

_UNIT = re.compile(rf"{UNIT}|[(\[].*[)\]]|-")
_ORANGE_TYPE = re.compile(r"[cdst]?|continuous|discrete|string|time|text|\S+( \S+)+")
_ORANGE_ROLE = re.compile(r"(?:(?:[cimw]|class|ignore|meta|weight|\w+=\S+) ?)*")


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
