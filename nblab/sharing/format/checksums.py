"""Checksums that identify a table's rows, and the other facts that a file keeps about them."""

import datetime as dt
import hashlib
from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.switch import Switch
from nblab.data.tables import conversion
from nblab.sharing.format.object_cells import packed
from nblab.training.sources import AbsentData

FACTS = ("named", "flat", "row_shape", "one_scale", "sequences")
"""The attributes of a Data that describe the form in which its rows were given."""

NAMES = (
    *(str, int, float, type(None), np.number, Decimal),
    *(dt.date, dt.time, pd.Timedelta, pd.Period, pd.Interval),
)
"""The types that a column's name may have in a file, alone or in a tuple."""

_STREAM_ROWS = 64


def refuse_odd_names(names: Iterable[Hashable]) -> None:
    for name in names:
        if not all(isinstance(part, NAMES) for part in (name if type(name) is tuple else [name])):
            raise ValueError(f"Column {name!r:.60} cannot be saved under that name. Rename it.")


def size_of(data: Data) -> int:
    """The bytes that its rows take in memory."""
    held = data.held
    if isinstance(held, conversion.Arrays):
        return int(held.x.nbytes + (0 if held.y is None else held.y.nbytes))
    try:
        return int(held.memory_usage(deep=True).sum())
    except TypeError:  # pandas 2 cannot measure sparse text.
        return int(held.memory_usage().sum())


def checksum(data: Any) -> str | None:
    """A hash of the column names and the cells, which does not depend on their dtypes.

    A stream's covers its length and some of its rows. An endless stream has none.

    >>> checksum(Data([[1, 2]], [3])) == checksum(Data(np.float32([[1, 2]]), [3.0]))
    True
    """
    if isinstance(data, AbsentData):
        return data.checksum
    if isinstance(data, Switch):
        return _digest(str([checksum(data[name]) for name in data]).encode())
    if not isinstance(data, Data):
        if data.store.endless:
            return None
        return _digest(f"{len(data)} {checksum(data.sample(_STREAM_ROWS))}".encode())
    digest = hashlib.sha256(repr([str(name) for name in data.header]).encode())
    held = data.held
    if isinstance(held, conversion.Arrays) and (held.y is None or conversion.is_numeric(held.y)):
        columns = [*held.x.T, *(() if held.y is None else conversion.as_matrix(held.y).T)]
    else:
        columns = [column for _, column in data.frame.items()]
    for column in columns:
        digest.update(_cells(column))
    return digest.hexdigest()[:12]


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:12]


def _cells(column: Any) -> bytes:
    if column.dtype.kind in "biuf":
        plain = isinstance(column, np.ndarray)
        values = column.astype("<f8") if plain else column.to_numpy("<f8", na_value=np.nan)
        return bytes(np.where(np.isnan(values), np.nan, values).tobytes())  # NaNs differ in bits.
    try:
        codes, labels = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and other containers have no hash.
        return ascii(list(map(_in_full, column))).encode()
    return bytes(codes.astype("<i8").tobytes()) + ascii(list(map(str, labels))).encode()


def _in_full(cell: Any) -> Any:
    """A cell in full, since `str` would abbreviate an array."""
    try:
        return packed(cell)
    except ValueError:
        return str(cell)


def verified(data: Any, expected: str) -> Any:
    """`data`, if its rows have this checksum. The code that `to_code` writes calls it."""
    if (found := checksum(data)) != expected:
        raise ValueError(
            f"The run used rows with the checksum {expected}, but {data!r} has {found}. Use the "
            "same rows, or take nl.verified out to train on these."
        )
    return data
