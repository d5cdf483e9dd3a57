"""MATLAB's and Octave's MAT-files, from version 5 to 7."""

import io
import math
import re
import zlib
from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.messages import listed
from nblab.data.reading.context import MAX_DEPTH, ReadContext
from nblab.data.reading.formats.arrays import INPUTS, TARGETS, as_frame
from nblab.data.reading.formats.isolation import other_process
from nblab.data.reading.opening import check_unpacked
from nblab.data.reading.selection import choose_sheet

_Variables = dict[str, np.ndarray]

_HEADER = 128
_COMPRESSED = 15
_MOST_PAIRED = 200


def table(content: bytes, context: ReadContext) -> pd.DataFrame | None:
    if not content.startswith(b"MATLAB") or content[124:_HEADER] not in (b"\0\1IM", b"\1\0MI"):
        return None
    with context.parsing("MATLAB"):
        variables = dict(_variables(_load(content, context), "", context))
    arrays = {name: array for name, array in variables.items() if array is not None}
    if not arrays:
        raise context.refusal(
            "it holds no matrix of real numbers or text. If it holds a MATLAB table, save that as "
            "CSV with writetable."
        )
    tables, targets = _tables(arrays)
    name = choose_sheet(list(tables), context)
    if others := [name for name, array in variables.items() if array is None]:
        context.note(f"Left out {listed(others)}: only matrices of real numbers or text are read.")
    if name in targets:
        context.targets = list(as_frame(targets[name], context).columns)
    return as_frame(tables[name], context).infer_objects()


def _load(content: bytes, context: ReadContext) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    unpacked = 0
    for size in _unpacked_pieces(content):
        unpacked += size
        check_unpacked(unpacked, len(content), context)
    with other_process() as call:
        for _, shape, _ in call(whosmat, io.BytesIO(content)):
            context.check_size(math.prod(shape or ()), 1)
        loaded = call(loadmat, io.BytesIO(content))
    return {name: value for name, value in loaded.items() if not name.startswith("__")}


def _unpacked_pieces(content: bytes) -> Iterator[int]:
    """The sizes of what the compressed variables unpack to, a little at a time."""
    order: Any = "little" if content[126:127] == b"I" else "big"
    start = _HEADER
    while start + 8 <= len(content):
        kind, size = (int.from_bytes(content[i : i + 4], order) for i in (start, start + 4))
        start, end, stream = start + 8, min(start + 8 + size, len(content)), zlib.decompressobj()
        for i in range(start, end if kind == _COMPRESSED else start, 2**14):
            yield len(stream.decompress(content[i : min(i + 2**14, end)]))
        start = end


def _variables(found: dict[str, Any], path: str, context: ReadContext) -> Iterator[tuple[str, Any]]:
    """Each variable, and each field of a struct, as an array by rows. None if it is no matrix."""
    if path.count(".") > MAX_DEPTH:
        raise context.refusal(f"its structs are nested past the limit of {MAX_DEPTH} levels.")
    for name, value in found.items():
        fields = value.dtype.names if type(value) is np.ndarray else None
        if not fields:
            yield f"{path}{name}", _by_rows(value, context)
        else:
            parts = {f: value[f].item() if value.size == 1 else value[f] for f in fields}
            yield from _variables(parts, f"{path}{name}.", context)


def _by_rows(value: Any, context: ReadContext) -> np.ndarray | None:
    from scipy.sparse import issparse

    if issparse(value):
        context.check_size(*value.shape)
        value = value.tocsc()
        value.check_format(full_check=True)
        value = value.toarray()
    if type(value) is not np.ndarray or not value.size:
        return None
    if value.dtype.kind == "U":
        return np.char.rstrip(value)  # The rows of a char matrix are padded.
    if value.dtype.kind == "O":
        cells = [np.asarray(cell) for cell in value.flat]
        if any(cell.size > 1 or cell.dtype.kind not in "biufU" for cell in cells):
            return None
        value = np.array([c.item() if c.size else None for c in cells], object).reshape(value.shape)
    elif value.dtype.kind not in "biuf":
        return None
    array: np.ndarray = value.T if value.ndim == 2 and len(value) == 1 else value
    return array


def _tables(arrays: _Variables) -> tuple[dict[str, _Variables], dict[str, _Variables]]:
    """Vectors of one length side by side, pairs such as X and y, and each variable alone.

    The second dict has the targets of the pairs.
    """
    tables, targets = {}, {}
    for (first, x), (second, y) in permutations([*arrays.items()][:_MOST_PAIRED], 2):
        if len(x) == len(y) and (stems := _as_pair(first, second)):
            tables[f"{first}, {second}"] = dict(zip(stems, (x, y), strict=True))
            targets[f"{first}, {second}"] = {stems[1]: y}
    several = {name: array for name, array in arrays.items() if array.size > 1} or arrays
    vectors = {name.rpartition(".")[2]: a for name, a in several.items() if a.size == len(a)}
    lengths = {len(vector) for vector in vectors.values()}
    if len(vectors) == len(several) > max(1, 2 * len(tables)) and len(lengths) == 1:
        tables = {"all vectors": vectors, **tables}
    alone = {name: {name.rpartition(".")[2]: array} for name, array in (several | arrays).items()}
    return tables | alone, targets


def _as_pair(first: str, second: str) -> tuple[str, str] | None:
    """Xval and yval get the column names of X and y, so that they can validate those."""
    if first.lower() in INPUTS and second.lower() in TARGETS:
        return first, second
    for letter in re.finditer(r"X|(?<![a-z])x", first):
        before, after = first[: letter.start()], first[letter.end() :]
        if second in (f"{before}y{after}", f"{before}Y{after}"):
            return letter[0], second[letter.start()]
    return None
