"""Rows from a Python generator or a Parquet file, which can only be read from front to back."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.messages import listed
from nblab.data.protocols import Shaped
from nblab.data.streams.stores import Chunk, Store
from nblab.data.streams.stream_split import sample_size
from nblab.data.tables import conversion
from nblab.data.tables.conversion import Arrays, take
from nblab.data.tables.feature_table import Array

_CHUNK_CELLS = 2**18
_BLOCKS_KEPT = 3


def chunks(items: Iterable[Any]) -> Iterator[Chunk]:
    """What a generator yields, single rows or batches, as tables of a handy size.

    An item is a DataFrame, a dict, an array `x` or a pair `(x, y)`. An `x` of one dimension is one
    row, and so is any `x` whose `y` is a single value; otherwise its first axis counts rows.
    """
    items = iter(items)
    for first in items:
        parts = _parts(first)
        if _is_one_row(parts):
            more = max(1, min(4096, _CHUNK_CELLS // max(1, np.size(parts[0])))) - 1
            # A generator may fill one buffer again and again, so each row is copied as it comes.
            rows = [
                [_copied(p) for p in _parts(row)] for row in chain([first], islice(items, more))
            ]
            parts = [list(column) for column in zip(*rows, strict=True)]
        if len(held := _table(*parts)):
            yield held


def _parts(item: Any) -> Sequence[Any]:
    if not isinstance(item, tuple | list) or len(item) != 2:
        return (item,)
    # PyTorch's loaders give their pairs as lists. Two rows or two numbers would be of one shape.
    return item if isinstance(item, tuple) or np.shape(item[0]) != np.shape(item[1]) else (item,)


def as_generator(source: Any) -> Callable[[], Iterable[Any]] | None:
    """The call that starts `source`, or None if it is an array, a table or a path."""
    if isinstance(source, list | tuple):
        pairs = bool(source) and isinstance(source[0], tuple) and np.ndim(source[0][0]) > 0
        return (lambda: source) if pairs else None
    if isinstance(source, str | Mapping | Shaped):
        return None
    if isinstance(source, Iterable):
        return lambda: source
    return source if callable(source) else None


def _copied(part: Any) -> Any:
    return part.copy() if isinstance(part, np.ndarray | list | dict) else part


def _is_one_row(parts: Sequence[Any]) -> bool:
    x = parts[0]
    if isinstance(x, Mapping):
        return all(np.ndim(value) == 0 for value in x.values())
    if conversion.as_frame(x) is not None:
        return False
    return np.ndim(x) <= 1 or (len(parts) == 2 and np.ndim(parts[1]) == 0)


def _table(x: Any, y: Any = None) -> Chunk:
    if (frame := conversion.as_frame(x)) is not None:
        if y is not None:
            raise ValueError(
                "A generator's tables must hold their own targets: yield one DataFrame or dict "
                "and name the column with target=."
            )
        return frame
    array = conversion.as_array(x, "The generator's x")
    if not conversion.is_numeric(array):
        raise ValueError(
            f"The generator's x must hold numbers, but it holds {array.dtype}. "
            "Yield DataFrames or dicts for rows with text."
        )
    targets = None if y is None else conversion.as_targets(y, len(array)).copy()
    return Arrays(
        conversion.as_floats(conversion.as_matrix(array), copy=True),
        targets,
        array.shape[1:] if array.ndim > 2 else None,
    )


def refuse_other_columns(first: Chunk, later: Chunk) -> None:
    """Every chunk must be like the first."""

    def names(held: Chunk) -> list[str]:
        if isinstance(held, Arrays):
            return [*held.inputs, *held.targets]
        return sorted(map(str, held.columns))

    def shape(held: Chunk) -> Any:
        if isinstance(held, Arrays):
            return held.x.shape[1:], None if held.y is None else held.y.shape[1:]
        return names(held)

    if shape(first) != shape(later):
        raise ValueError(
            f"The stream began with {len(names(first)):,} columns ({listed(names(first))}), but "
            f"later has {len(names(later)):,} ({listed(names(later))}). Keep them the same."
        )


def parquet_files(source: Any) -> list[Path] | None:
    """The files meant by a .parquet path, a folder of them or a list; None for anything else."""
    paths = source if isinstance(source, list | tuple) and source else [source]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return None
    files = []
    for path in (Path(path).expanduser().absolute() for path in paths):
        if path.is_dir():
            files += sorted(path.glob("*.parquet")) or [path / "*.parquet"]
        elif path.suffix.lower() in (".parquet", ".pq"):
            files.append(path)
        else:
            return None
    if missing := [str(file) for file in files if not file.is_file()]:
        raise ValueError(f"Stream cannot find {listed(missing)}. Check the path.")
    return files


def parquet_chunks(files: Sequence[Path]) -> Iterator[pd.DataFrame]:
    import pyarrow as pa
    from pyarrow import parquet

    for path in files:
        try:
            # A small buffer, since the default reads a whole row group, however large.
            with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
                size = max(1, 4 * _CHUNK_CELLS // max(1, len(file.schema)))
                for batch in file.iter_batches(size, use_threads=False):
                    yield batch.to_pandas(use_threads=False)
        except pa.ArrowInvalid as problem:
            raise ValueError(f"{path.name} is not a whole Parquet file: {problem}") from None


class EndlessStore(Store):
    """A generator that never ends. Its rows are numbered as they come.

    Only the first are kept, so that fitting, validation and views use up none of the run's. Going
    back to any others calls the generator function again and skips to them, so the run can be
    repeated if the function gives the same rows each time. A generator object just goes on.
    """

    endless = True

    def __init__(self, start: Callable[[], Iterable[Any]], can_restart: bool, rows: int) -> None:
        self.rows = rows
        self._start, self.can_restart = start, can_restart
        self._chunks = chunks(start())
        self._first = self._waiting = self._next_chunk()
        self._position = 0
        self._recent: deque[tuple[int, int, Chunk]] = deque(maxlen=_BLOCKS_KEPT)
        self._reading = threading.Lock()
        first = self._first
        self.row_shape = first.row_shape if isinstance(first, Arrays) else None
        self.width = first.x.shape[1] + 1 if isinstance(first, Arrays) else first.shape[1]
        self.kept = 2 * sample_size(self)
        self._head = take(first, slice(0))

    def read(self, positions: Array) -> Chunk:
        """`positions` must be consecutive."""
        start, count = int(positions[0]), len(positions)
        stop = start + count
        with self._reading:
            if (have := len(self._head)) < min(stop, self.kept):
                # By doubling, so that short epochs do not copy it again and again.
                more = list(self._take(min(max(stop, 2 * have), self.kept) - have))
                self._head = _joined([self._head, *more] if have else more)
            parts = [take(self._head, slice(start, stop))] if start < self.kept else []
            if stop > (start := max(start, self.kept)):
                parts.append(self._passing(start, stop - start))
        return parts[0] if len(parts) == 1 else _joined(parts)

    def _passing(self, start: int, count: int) -> Chunk:
        # A block read ahead of a Stop is wanted again by Continue.
        for recent in self._recent:
            if recent[:2] == (start, count):
                return recent[2]
        if start < self._position and self.can_restart:
            self._chunks, self._position = chunks(self._start()), 0
            self._waiting = self._next_chunk()
        if self.can_restart:
            deque(self._take(start - self._position), maxlen=0)
        held = _joined(list(self._take(count)))
        self._recent.append((start, count, held))
        return held

    def _take(self, count: int) -> Iterator[Chunk]:
        while count > 0:
            if not len(self._waiting):
                self._waiting = self._next_chunk()
                refuse_other_columns(self._first, self._waiting)
            taken = take(self._waiting, slice(count))
            self._waiting = take(self._waiting, slice(count, None))
            self._position += len(taken)
            count -= len(taken)
            yield taken

    def _next_chunk(self) -> Chunk:
        for chunk in self._chunks:
            return chunk
        raise ValueError(
            f"rows={self.rows} is for a generator that never ends, but this one did. Leave rows= "
            "out to train on all its rows in every epoch."
        )


def _joined(parts: Sequence[Any]) -> Chunk:
    if not isinstance(parts[0], Arrays):
        return pd.DataFrame(pd.concat(parts, ignore_index=True))
    y = None if parts[0].y is None else np.concatenate([part.y for part in parts])
    return Arrays(np.concatenate([part.x for part in parts]), y)
