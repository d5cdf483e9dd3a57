"""JSON and JSON lines."""

import json
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from nblab.data.messages import counted, listed
from nblab.data.reading.context import MAX_DEPTH, ReadContext
from nblab.data.reading.grid import Records
from nblab.data.reading.selection import choose_sheet, unique_names

_SURE = re.compile(rb"""\s*(?:\{\s*["}]|\[\s*[\[{])""")
_SPACE = re.compile(r"\s*")


def table(text: bytes, context: ReadContext) -> Records | None:
    if context.separator or not re.match(rb"\s*(?:(?:```|//|#).*\s+)*+[\[{]", text):
        return None
    # No line of JSON starts like a comment or a code fence. Their line ends stay, for refusals.
    text, comments = re.subn(rb"(?m)^[ \t]*(?:```|//|#).*", b"", text)
    try:
        values = [*_values(text.decode())]
    except RecursionError:
        raise _too_deep(context) from None
    except ValueError as problem:
        if not _SURE.match(text):
            return None  # A header may start with a unit in brackets.
        raise context.refusal(
            f"the JSON is damaged or cut short ({problem}). Mend it there."
        ) from None
    if comments:
        context.note(f"{counted(comments, 'comment line')} left out.")
    document = values[0] if len(values) == 1 else values
    if _is_table(document):
        return _records(document, context)
    tables = dict(_tables(document, "", 0, context))
    if len(columns := _longest_lists(document)) > 1 and _is_table(columns):
        used, found = set(columns), columns
    elif tables:
        used, found = (
            {name.split(".")[0] for name in tables},
            tables[choose_sheet([*tables], context)],
        )
    else:
        return _records(_keyed_rows(document, context), context)
    if isinstance(document, dict) and (rest := [key for key in document if key not in used]):
        context.note(f"Left out {listed(rest)}, beside the table.")
    return _records(found, context)


def _longest_lists(document: Any) -> dict[str, list[Any]]:
    """Columns may have a title or a list of names beside them."""
    items = document.items() if isinstance(document, dict) else ()
    lists = {key: value for key, value in items if isinstance(value, list)}
    longest = max(map(len, lists.values()), default=0)
    return {key: value for key, value in lists.items() if len(value) == longest}


def _values(text: str) -> Iterator[Any]:
    """One value, or one for each line."""
    decode, end = json.JSONDecoder().raw_decode, 0
    while (start := next(_SPACE.finditer(text, end)).end()) < len(text):
        value, end = decode(text, start)
        yield value


def _too_deep(context: ReadContext) -> ValueError:
    return context.refusal(f"the JSON is nested past the limit of {MAX_DEPTH} levels. Flatten it.")


def _is_table(value: Any) -> bool:
    """A list of rows that are all of one kind, or an object of lists that are its columns."""
    if isinstance(value, list):
        kinds = {type(row) for row in value if row is not None}
        return len(kinds) < 2 or not kinds & {list, dict}
    if _is_split(value):
        return True
    if not value or not all(isinstance(column, list) and column for column in value.values()):
        return False
    kinds = {type(column[0]) for column in value.values()}
    return len({*map(len, value.values())}) == 1 and dict not in kinds and kinds != {list}


def _is_split(value: dict[str, Any]) -> bool:
    """Whether the names are apart from the rows, as in pandas' orient="split"."""
    parts = [value.get(key) for key in ("columns", "data")]
    return all(isinstance(part, list) for part in parts) and all(
        isinstance(row, list) for row in value["data"]
    )


def _tables(value: Any, path: str, depth: int, context: ReadContext) -> Iterator[tuple[str, Any]]:
    """The tables nearest to the top of a document, by their paths."""
    if depth > MAX_DEPTH:
        raise _too_deep(context)
    items = value.items() if isinstance(value, dict) else enumerate(value)
    parts = {f"{path}{key}": part for key, part in items if part and isinstance(part, list | dict)}
    found = {
        name: part
        for name, part in parts.items()
        if (isinstance(part, dict) or isinstance(part[0], list | dict)) and _is_table(part)
    }
    yield from found.items()
    for name, part in () if found else parts.items():
        yield from _tables(part, f"{name}.", depth + 1, context)


def _keyed_rows(document: Any, context: ReadContext) -> list[Any]:
    """The rows of an object of objects, which has row numbers for its inner or its outer keys."""
    if isinstance(document, list) or any(isinstance(part, list) for part in document.values()):
        raise context.refusal(
            "this JSON holds no table. Expected a list of objects or of lists, or an object of "
            "lists of one length."
        )
    if not all(isinstance(part, dict) for part in document.values()):
        return [document]
    inner = list(dict.fromkeys(key for part in document.values() for key in part))
    context.check_size(max(len(inner), len(document)), min(len(inner), len(document)))
    if all(map(str.isdigit, inner)):
        rows = {key: {name: part.get(key) for name, part in document.items()} for key in inner}
    elif all(map(str.isdigit, document)):
        rows = document
    else:
        raise context.refusal(
            f"the keys {listed(list(document), 3)} may name rows or columns. Use "
            'nl.Data(pandas.read_json(path, orient="index")) for rows, or orient="columns".'
        )
    counting = list(rows) == [str(i) for i in range(len(rows))]
    return [row if counting else {"Unnamed: 0": key, **row} for key, row in rows.items()]


def _records(value: Any, context: ReadContext) -> Records:
    if isinstance(value, dict):
        columns = (
            _by_position(value["data"], value["columns"], context) if _is_split(value) else value
        )
    elif any(isinstance(row, dict) for row in value):
        rows = [dict(_flat(row or {}, "", 0, context)) for row in value]
        names = dict.fromkeys(name for row in rows for name in row)
        context.check_size(len(rows), len(names))
        columns = {name: [row.get(name) for row in rows] for name in names}
    else:
        lists = [row if isinstance(row, list) else [row] for row in value]
        words = [all(isinstance(cell, str) for cell in row) for row in lists[:2]]
        named = words == [True, False] if context.header is None else bool(context.header and lists)
        columns = _by_position(lists[named:], lists[0] if named else None, context)
    parts = [part for name, column in columns.items() for part in _spread(name, column)]
    names_of_parts = unique_names([name for name, _ in parts])
    return dict(zip(names_of_parts, (column for _, column in parts), strict=True))


def _by_position(rows: list[list[Any]], names: list[Any] | None, context: ReadContext) -> Records:
    widths = {len(row) for row in [*rows, names] if row not in (None, [], [None])}
    if len(widths) > 1:
        raise context.refusal(
            f"its rows hold from {min(widths)} to {max(widths)} values. Pad them with null."
        )
    width = max(widths, default=1)
    context.check_size(len(rows), width)
    unique = unique_names(["" if name is None else str(name) for name in names or [""] * width])
    return {name: list(cells) for name, *cells in zip_longest(unique, *rows)}


def _flat(
    record: dict[str, Any], path: str, depth: int, context: ReadContext
) -> Iterator[tuple[str, Any]]:
    """An object inside a record gives columns such as address.town."""
    if depth > MAX_DEPTH:
        raise _too_deep(context)
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{path}{key}.", depth + 1, context)
        else:
            yield f"{path}{key}", value


def _spread(name: str, column: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Lists of numbers that have one length give a column for each position."""
    vectors = all(isinstance(cell, list) for cell in column) and len({*map(len, column)}) == 1
    if vectors and column[0] and all(isinstance(x, int | float | None) for x in column[0]):
        yield from ((f"{name}{i}", list(part)) for i, part in enumerate(zip(*column, strict=True)))
    else:
        yield name, column
