"""The fast path for a large, regular text file: Arrow's parser, on every core.

It gives up, rather than guess, wherever the `csv` module might split differently.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from nblab.data.reading.cell_kinds import MISSING_NUMBER, MISSING_TEXT
from nblab.data.reading.context import ReadContext
from nblab.data.reading.grid import Cells, Grid, is_coded, matches, trimmed, without_empty
from nblab.data.reading.headers import FoundTable
from nblab.data.reading.number_parsing import shown_decimal

_LABELS = pa.dictionary(pa.int32(), pa.string())


def regular_grid(
    content: bytes, start: int, separator: str, table: FoundTable, context: ReadContext
) -> Grid | None:
    """The rows from byte `start` on, or None unless each line is one row of the right width."""
    quoted = content.find(b'"', start) >= 0
    tail = content[-1000:]
    end = len(content) - len(tail) + len(tail.rstrip(b"\r\n"))
    if start >= end or (quoted and content.count(b'"', content.rfind(b"\n", 0, end) + 1) % 2):
        return None
    types, decimal = _expected_types(table)
    floats = [i for i, kind in enumerate(types) if kind == pa.float64()]
    # Only marks that were seen, so that none becomes a gap without being told of.
    marks = (
        MISSING_NUMBER
        & {row.cells[i] for row in table.profile.sample for i in floats} - MISSING_TEXT
    )
    names = [str(i) for i in range(table.width)]
    labels = any(format.get("kind") in ("text", "verbatim") for format in context.like.values())
    as_written = bool(context.text or context.missing or labels) or context.decimal not in (
        None,
        decimal,
    )
    careful = [pa.string() if kind == pa.float64() else kind for kind in types]
    for attempt in [careful] if as_written or types == careful else [types, careful]:
        try:
            parsed = csv.read_csv(
                pa.BufferReader(pa.py_buffer(content)[start:end]),
                csv.ReadOptions(column_names=names, block_size=2**21),
                csv.ParseOptions(
                    delimiter=separator, quote_char=quoted and '"', ignore_empty_lines=False
                ),
                csv.ConvertOptions(
                    column_types=dict(zip(names, attempt, strict=True)),
                    null_values=[*MISSING_TEXT, *marks],  # Only for floats: NA may be a label.
                    decimal_point=decimal,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            continue  # Perhaps a word far down among the numbers.
        columns = [c.combine_chunks() if is_coded(c) else c for c in parsed.columns]
        if quoted and any(map(_has_odd_quotes, columns)):
            return None
        context.check_size(len(parsed), table.width)
        lines = np.arange(table.first, table.first + len(parsed))
        counts = np.full(len(parsed), table.width)
        grid = Grid([_tidy(c) for c in columns], lines, counts, {}, decimal)
        grid.marks = frozenset(() if attempt == careful else marks)
        if grid.filled().all():
            return grid
        if attempt == careful:  # Floats hide whether a row is NA or empty.
            return _with_blank_lines(grid, content[start:end])
    return None


def _with_blank_lines(grid: Grid, text: bytes) -> Grid | None:
    """Arrow gives a blank line as many cells as a row of commas has, but it has none."""
    codes = np.frombuffer(text, np.uint8)
    starts = np.append(0, np.flatnonzero(codes == ord("\n")) + 1)
    if len(starts) != len(grid):
        return None
    grid.counts[np.isin(codes[starts], list(b"\r\n"))] = 0
    return grid


def _expected_types(table: FoundTable) -> tuple[list[Any], str]:
    """Fractions whose decimal sign is beyond doubt are parsed at once, and labels are coded.

    Whole numbers stay text for now: a leading zero far down would make them codes.
    """
    profile = table.profile
    heads = [
        [row.cells[i] for row in profile.sample] for i in range(min(profile.width, table.width))
    ]
    heads += [[]] * (table.width - len(heads))
    signs = [shown_decimal(head) for head in heads]
    decimal = "," if signs.count(",") > signs.count(".") else "."
    types = []
    for i, head in enumerate(heads):
        if signs[i] == decimal:
            types.append(pa.float64())
        elif i not in profile.typed and len(set(head)) < 0.7 * len(head):
            types.append(_LABELS)
        else:
            types.append(pa.string())
    return types, decimal


def _texts(cells: Cells) -> list[bytes]:
    """All of a column's characters, in a few pieces that are quick to search."""
    chunks = [cells.dictionary] if is_coded(cells) else cells.chunks
    return [bytes(chunk.buffers()[2] or b"") for chunk in chunks if chunk.type == pa.string()]


def _has_odd_quotes(cells: Cells) -> bool:
    """Whether a quote spans lines or follows a space."""
    texts = _texts(cells)
    if any(b"\n" in text or b"\r" in text for text in texts):
        return True
    return any(b'"' in text for text in texts) and bool(matches(cells, ' +".*').any())


def _tidy(cells: Cells) -> Cells:
    if cells.type == pa.float64():
        return cells
    # Cells of nothing but printable characters need no trimming, and trimming is slow.
    padded = any(np.frombuffer(text, np.int8).min(initial=33) < 33 for text in _texts(cells))
    return trimmed(cells) if padded or is_coded(cells) else without_empty(cells)
