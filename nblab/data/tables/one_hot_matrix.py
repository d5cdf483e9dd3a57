"""A matrix with thousands of one-hot columns, in the memory of a few."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

Array = NDArray[Any]

WIDE = 128
"""Up to this many categories, plain columns are small enough and quicker."""


class Stored(NamedTuple):
    """One stored column: plain numbers, or the codes of `width` one-hot columns."""

    width: int = 1
    on: float | None = None
    """None for plain numbers."""
    off: float = 0.0


class OneHotMatrix(NDArrayOperatorsMixin):
    """Taking rows or whole groups of columns keeps it small. Anything else makes it an array.

    A code is the position of the column that is on, -1 for none, or NaN for a gap in them all.

    >>> matrix = OneHotMatrix(np.array([[0.5, 2], [7, -1]]), [Stored(), Stored(3, on=1)])
    >>> matrix.shape, np.asarray(matrix).tolist()
    ((2, 4), [[0.5, 0.0, 0.0, 1.0], [7.0, 0.0, 0.0, 0.0]])
    """

    ndim = 2

    def __init__(self, stored: Array, columns: Sequence[Stored]) -> None:
        self.stored, self.columns = stored, tuple(columns)
        self._starts = np.cumsum([0, *(column.width for column in columns)])
        self.shape = len(stored), int(self._starts[-1])
        self.dtype, self.nbytes, self.size = (
            stored.dtype,
            stored.nbytes,
            len(stored) * self.shape[1],
        )

    def __len__(self) -> int:
        return len(self.stored)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        dense = np.empty(self.shape, dtype or self.dtype)
        for (width, on, off), start, values in zip(
            self.columns, self._starts, self.stored.T, strict=False
        ):
            if on is None:
                dense[:, start] = values
                continue
            dense[:, start : start + width] = np.where(np.isnan(values), np.nan, off)[:, None]
            rows = np.flatnonzero(values >= 0)
            dense[rows, start + values[rows].astype(np.intp)] = on
        return dense

    def __array_ufunc__(self, ufunc: Any, method: str, *values: Any, **options: Any) -> Any:
        dense = (np.asarray(each) if isinstance(each, OneHotMatrix) else each for each in values)
        return getattr(ufunc, method)(*dense, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __getitem__(self, key: Any) -> Any:
        rows, columns = key if isinstance(key, tuple) else (key, None)
        if isinstance(rows, slice) and rows == slice(None) and isinstance(columns, list):
            return self._picked(columns)
        if columns is None and (isinstance(rows, slice) or np.ndim(rows) == 1):
            return OneHotMatrix(self.stored[rows], self.columns)
        if columns is None:
            return np.asarray(self[np.ravel(rows)]).reshape(*np.shape(rows), -1)
        return np.asarray(self)[key]

    def __iter__(self) -> Any:
        return iter(np.asarray(self))

    def _picked(self, places: list[int]) -> Any:
        owners = self._starts.searchsorted(places, "right") - 1
        chosen = owners[np.flatnonzero(np.diff(owners, prepend=-1))]
        if places != [p for c in chosen for p in range(self._starts[c], self._starts[c + 1])]:
            return np.asarray(self)[:, places]
        return packed(self.stored[:, chosen], [self.columns[c] for c in chosen])

    def with_columns(self, places: list[int], values: Array) -> Any:
        """A copy with other numbers in these columns."""
        owners = self._starts.searchsorted(places, "right") - 1
        plain = all(self.columns[owner].on is None for owner in owners)
        changed = np.array(self.stored if plain else self, np.result_type(self.dtype, values.dtype))
        changed[:, owners if plain else places] = values
        return OneHotMatrix(changed, self.columns) if plain else changed

    def __repr__(self) -> str:
        return f"<OneHotMatrix of shape {self.shape}; np.asarray gives its numbers>"


def packed(stored: Array, columns: Sequence[Stored]) -> Any:
    """A plain array if no column holds codes."""
    return OneHotMatrix(stored, columns) if any(c.on is not None for c in columns) else stored


def stored_in(matrix: Any) -> Array:
    """The numbers that it holds in memory, which show any gap or extreme that it has."""
    return matrix.stored if isinstance(matrix, OneHotMatrix) else matrix


def columns_of(matrix: Any) -> tuple[Stored, ...]:
    return matrix.columns if isinstance(matrix, OneHotMatrix) else (Stored(),) * matrix.shape[1]


def hstack(matrices: Sequence[Any]) -> Any:
    stored = np.hstack([stored_in(matrix) for matrix in matrices])
    if not any(isinstance(matrix, OneHotMatrix) for matrix in matrices):
        return stored
    return OneHotMatrix(stored, [column for matrix in matrices for column in columns_of(matrix)])


def as_float32(matrix: Any) -> Any:
    """C-contiguous, as kernels read it."""
    stored = np.ascontiguousarray(stored_in(matrix), np.float32)
    return OneHotMatrix(stored, matrix.columns) if isinstance(matrix, OneHotMatrix) else stored
