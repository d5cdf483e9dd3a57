"""Tables as arrays and plain values, and checksums by which rows are known again."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data, given
from nblab.data.switch import Switch
from nblab.training.sources import Absent

FACTS = ("named", "flat", "row_shape", "one_scale", "sequences")
"""What a Data has noted of the form that its rows came in."""

_STREAM_ROWS = 64


def column_parts(column: "pd.Series[Any] | pd.Index[Any]") -> dict[str, Any]:
    """Numbers as they are. Anything else as each distinct value once, and a code for each row."""
    kind = column.dtype
    if isinstance(kind, np.dtype) and kind.kind != "O":
        return {"values": column.to_numpy()}
    if isinstance(kind, pd.CategoricalDtype):
        whole = pd.Categorical(column)
        known = column_parts(whole.categories)
        return {"codes": whole.codes, "categories": known, "ordered": bool(kind.ordered)}
    if isinstance(kind, pd.DatetimeTZDtype):
        in_utc = pd.DatetimeIndex(column).tz_convert(None).to_numpy()
        return {"values": in_utc, "zone": str(kind.tz)}
    codes, labels = pd.factorize(column)
    codes = codes.astype(np.min_scalar_type(-len(labels) - 1))
    return {"codes": codes, "labels": labels.tolist(), "dtype": str(kind)}


def column_of(parts: dict[str, Any]) -> Any:
    if "zone" in parts:
        in_utc = pd.DatetimeIndex(parts["values"]).tz_localize("UTC")
        return in_utc.tz_convert(_zone(parts["zone"]))
    if "values" in parts:
        return parts["values"]
    if "categories" in parts:
        labels = pd.Index(column_of(parts["categories"]))
        return pd.Categorical.from_codes(parts["codes"], labels, ordered=parts["ordered"])
    labels = np.fromiter([*parts["labels"], None], object)
    cells = pd.Series(labels[parts["codes"]], dtype=object)
    try:
        kind = pd.api.types.pandas_dtype(parts["dtype"])
    except TypeError:  # Another version of pandas had a type that this one lacks.
        return cells
    return cells if isinstance(kind, np.dtype) else cells.astype(kind)


def _zone(name: str) -> str:
    """pandas takes "dateutil/…" for the path of a file to read."""
    return "UTC" if "dateutil" in name or "(" in name else name


def frame_parts(frame: pd.DataFrame) -> dict[str, Any]:
    parts: dict[str, Any] = {"names": frame.columns.tolist(), "rows": len(frame)}
    kinds = set(frame.dtypes)
    if len(kinds) == 1 and isinstance(kind := kinds.pop(), np.dtype) and kind.kind != "O":
        parts["matrix"] = frame.to_numpy()
    else:
        parts["columns"] = [column_parts(column) for _, column in frame.items()]
    index = frame.index
    if any(index.names) or not index.equals(pd.RangeIndex(len(frame))):
        levels = [column_parts(index.get_level_values(n)) for n in range(index.nlevels)]
        parts["index"] = {"names": list(index.names), "levels": levels}
    return parts


def frame_of(parts: dict[str, Any]) -> pd.DataFrame:
    if "matrix" in parts:
        frame = pd.DataFrame(parts["matrix"])
    else:
        frame = pd.DataFrame(dict(enumerate(map(column_of, parts["columns"]))))
    frame.columns = pd.Index(parts["names"])
    if index := parts.get("index"):
        levels = [pd.Index(column_of(level)) for level in index["levels"]]
        whole = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
        frame.index = whole.set_names(index["names"])
    return frame


def size_of(data: Data) -> int:
    """The bytes that its rows take in memory."""
    held = data.held
    if isinstance(held, given.Arrays):
        return int(held.x.nbytes + (0 if held.y is None else held.y.nbytes))
    return int(held.memory_usage(deep=True).sum())


def checksum(data: Any) -> str | None:
    """Of the column names and the cells, however their types are spelt.

    A stream's is of its length and some of its rows, and an endless one has none.

    >>> checksum(Data([[1, 2]], [3])) == checksum(Data(np.float32([[1, 2]]), [3.0]))
    True
    """
    if isinstance(data, Absent):
        return data.checksum
    if isinstance(data, Switch):
        return _digest(str([checksum(data[name]) for name in data]).encode())
    if not isinstance(data, Data):
        if data.store.endless:
            return None
        return _digest(f"{len(data)} {checksum(data.sample(_STREAM_ROWS))}".encode())
    digest = hashlib.sha256(repr([str(name) for name in data.header]).encode())
    held = data.held
    numeric = isinstance(held, given.Arrays) and (held.y is None or given.is_numeric(held.y))
    if isinstance(held, given.Arrays) and numeric:
        columns = [*held.x.T, *(() if held.y is None else given.as_matrix(held.y).T)]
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
    codes, labels = pd.factorize(column)
    return bytes(codes.astype("<i8").tobytes()) + ascii(list(map(str, labels))).encode()


def verified(data: Any, expected: str) -> Any:
    """`data`, if its rows have this checksum. The code that `to_code` writes calls it."""
    if (found := checksum(data)) != expected:
        raise ValueError(
            f"The run used rows with the checksum {expected}, but {data!r} has {found}. Use the "
            "same rows, or take nl.verified out to train on these."
        )
    return data
