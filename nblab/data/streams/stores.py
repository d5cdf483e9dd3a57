"""Rows that stay on disk and are read by position."""

import mmap
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from io import BufferedRandom, BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.protocols import TypedArray
from nblab.data.tables import conversion
from nblab.data.tables.conversion import Arrays, Coded
from nblab.data.tables.feature_table import Array
from nblab.data.tables.named_arrays import as_columns

Chunk = pd.DataFrame | Arrays

_READ_BYTES = 2**18
_READS_BETWEEN_RELEASES = 8


class Store:
    """A known number of rows, any of which can be read."""

    rows: int
    width: int
    """How many numbers a row holds, inputs and targets together."""
    row_shape: tuple[int, ...] | None = None
    named_shapes: dict[str, tuple[int, ...]] | None = None
    """The named arrays that lie side by side in a row of `Arrays`."""
    overlap: int | None = None
    """For a series: how many rows apart two must be for their targets to be different frames."""
    endless = False
    notes: tuple[str, ...] = ()

    def read(self, positions: Array) -> Chunk:
        """The rows at these positions, which rise."""
        raise NotImplementedError

    def read_coded(self, positions: Array) -> Chunk | Coded:
        """As `read`, but with no DataFrame built if the store can do without."""
        return self.read(positions)

    def read_targets(self, positions: Array) -> Array | None:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.rows:,} rows>"


class ArrayStore(Store):
    """Memory-mapped arrays, .npy files, or anything else that can be sliced by row."""

    def __init__(self, x: Any, y: Any) -> None:
        self.x, self.y = sliceable(x, "x"), None if y is None else sliceable(y, "y")
        if not conversion.is_numeric(self.x):
            raise ValueError(f"Stream's x must hold numbers, but it holds {self.x.dtype}.")
        self.rows = self.x.shape[0]
        self.row_shape = tuple(self.x.shape[1:]) if len(self.x.shape) > 2 else None
        self.width = row_size(self.x)
        if self.y is not None:
            conversion.refuse_unequal(self.rows, self.y.shape[0])
            self.width += row_size(self.y)

    def read(self, positions: Array) -> Arrays:
        x = conversion.as_floats(conversion.as_matrix(gather(self.x, positions)))
        return Arrays(x, self.read_targets(positions))

    def read_targets(self, positions: Array) -> Array | None:
        return (
            None
            if self.y is None
            else conversion.as_targets(gather(self.y, positions), len(positions))
        )


class NamedStore(Store):
    """A dict of arrays for x, for y, or for both, each as `ArrayStore` takes them."""

    def __init__(self, x: Any, y: Any) -> None:
        self.x, self.y = (_each(sliceable, part, what) for part, what in ((x, "x"), (y, "y")))
        arrays = [a for p in (self.x, self.y) for a in (p.values() if isinstance(p, dict) else [p])]
        arrays = [array for array in arrays if array is not None]
        self.rows, self.width = arrays[0].shape[0], sum(map(row_size, arrays))
        if len(lengths := {array.shape[0] for array in arrays}) > 1:
            raise ValueError(f"Stream's arrays must have as many rows each, but have {lengths}.")

    def parts(self, positions: Array) -> tuple[Any, Any]:
        return _each(gather, self.x, positions), _each(gather, self.y, positions)

    def read(self, positions: Array) -> pd.DataFrame:
        return conversion.one_table(*self.parts(positions))[0]

    def read_targets(self, positions: Array) -> Array | None:
        y = _each(gather, self.y, positions)
        return as_columns(y).to_numpy() if isinstance(y, dict) else y


def _each(function: Callable[[Any, Any], Any], arrays: Any, argument: Any) -> Any:
    if isinstance(arrays, Mapping):
        return {name: function(array, argument) for name, array in arrays.items()}
    return None if arrays is None else function(arrays, argument)


class FileArray:
    """An array in an open file, read by slices. Unlike a memory map it takes no address space."""

    def __init__(
        self,
        file: BufferedReader | BufferedRandom,
        start: int,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
    ) -> None:
        self.file, self.start, self.shape, self.dtype = file, start, shape, dtype
        self._row_bytes = row_size(self) * dtype.itemsize
        self._seeking = threading.Lock()
        weakref.finalize(self, file.close)

    def __getitem__(self, rows: slice) -> Array:
        first, last, _ = rows.indices(self.shape[0])
        return self.read_into(np.empty((last - first, *self.shape[1:]), self.dtype), first)

    def read_into(self, rows: Array, first: int) -> Array:
        with self._seeking:
            self.file.seek(self.start + first * self._row_bytes)
            received = self.file.readinto(rows.reshape(-1).view(np.uint8).data)
        if received != rows.nbytes:
            raise ValueError(
                f"{self.file.name} should hold {self.shape[0]:,} rows, but it ends before row "
                f"{first + len(rows):,}. It was cut short; write it again."
            )
        return rows

    def __repr__(self) -> str:
        return f"<FileArray {self.shape} of {self.dtype}>"


def sliceable(source: Any, what: str) -> Any:
    """`source` as something with a shape, a dtype and rows that can be sliced. Never a copy."""
    if isinstance(source, str | os.PathLike):
        return _open_npy(Path(source).expanduser())
    if isinstance(source, pd.DataFrame | pd.Series) or not isinstance(source, TypedArray):
        return conversion.as_array(source, what)
    if not source.shape:
        raise ValueError(f"Stream's {what} must have rows, but it is a single value.")
    return source


def row_size(array: Any) -> int:
    return int(np.prod(array.shape[1:]))


def gather(array: Any, positions: Array) -> Array:
    """The rows at rising `positions`, read a short stretch at a time."""
    found = np.empty((len(positions), *array.shape[1:]), array.dtype)
    stretch = max(1, _READ_BYTES // max(1, row_size(array) * array.dtype.itemsize))
    mapping = _shared_mapping(array)
    array = np.asarray(array) if isinstance(array, np.ndarray) else array
    for count, (start, stop) in enumerate(_groups(positions, stretch), 1):
        first, last = int(positions[start]), int(positions[stop - 1])
        if last - first >= stop - start:
            found[start:stop] = np.asarray(array[first : last + 1])[positions[start:stop] - first]
        elif isinstance(array, FileArray):
            array.read_into(found[start:stop], first)
        else:
            found[start:stop] = array[first : last + 1]
        # Mapped pages that were touched count as this process's memory until it lets them go.
        if mapping is not None and (count % _READS_BETWEEN_RELEASES == 0 or stop == len(found)):
            mapping.madvise(mmap.MADV_DONTNEED)
    return found


def _groups(positions: Array, stretch: int) -> Iterator[tuple[int, int]]:
    """Slices of `positions` whose rows lie within `stretch` of each other."""
    start = 0
    while start < len(positions):
        stop = int(positions.searchsorted(positions[start] + stretch))
        yield start, stop
        start = stop


def stretches(rows: int, size: int) -> Iterator[Array]:
    """All positions below `rows`, `size` at a time."""
    return (np.arange(start, min(start + size, rows)) for start in range(0, rows, size))


def _shared_mapping(array: Any) -> mmap.mmap | None:
    """The map under a memmap, unless dropping its pages would lose changes (mode "c")."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array.base if array.mode != "c" and hasattr(mmap, "MADV_DONTNEED") else None
        array = array.base
    return None


def _open_npy(path: Path) -> Any:
    if path.suffix != ".npy" or not path.is_file():
        raise ValueError(
            f"Stream reads .npy and Parquet files, but {str(path)!r} is "
            + ("neither. " if path.exists() else "not there. ")
            + "For delimited text, pass `lambda: pandas.read_csv(path, chunksize=100_000)`."
        )
    npy = np.lib.format
    with path.open("rb") as file:
        first = npy.read_magic(file) == (1, 0)
        shape, by_column, dtype = (
            npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        )(file)
        start = file.tell()
    if dtype.hasobject or not shape:
        raise ValueError(f"{path.name} must hold rows of numbers, but it holds {dtype} {shape}.")
    return np.load(path, "r") if by_column else FileArray(path.open("rb"), start, shape, dtype)
