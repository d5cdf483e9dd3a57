"""DataFrames as arrays and plain values, from which they come back with the same types.

docs/format.md lists the forms that a column takes.
"""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from nblab.sharing.format.archive import PLAIN_KINDS
from nblab.sharing.format.object_cells import packed, unpacked, zone_name, zone_named

Parts = dict[str, Any]

_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
_SAME_IF_EQUAL = {str, bytes, bool, int, dt.date, dt.timedelta, UUID}
_SAME_IF_EQUAL |= {float, type(None), type(pd.NA), type(pd.NaT)}
"""Unlike the decimals 1.0 and 1.00, two equal cells of one of these types can share a code."""


def frame_parts(frame: pd.DataFrame) -> Parts:
    """A frame as arrays and plain values. A ValueError names any column that cannot be saved."""
    names = frame.columns.tolist()
    parts: Parts = {"names": names, "rows": len(frame)}
    if not (_is_unnamed(frame.columns) and _are_plain_names(frame.columns)):
        with _naming("The row of column names"):
            parts["names"] = _index_parts(frame.columns)
    kinds = frame.dtypes.tolist()
    if kinds and all(_is_plain(kind) and kind == kinds[0] for kind in kinds):
        parts["matrix"] = frame.to_numpy()
    else:
        parts["columns"] = []
        for name, column in frame.items():
            with _naming(f"Column {name!r:.60}"):
                parts["columns"].append(column_parts(column))
    index = frame.index
    if not (
        _is_unnamed(index) and index.dtype == np.int64 and index.equals(pd.RangeIndex(len(index)))
    ):
        with _naming("The index" if index.name is None else f"The index {index.name!r:.60}"):
            parts["index"] = _index_parts(index)
    return parts


def frame_of(parts: Parts) -> pd.DataFrame:
    """The reverse of `frame_parts`."""
    if "matrix" in parts:
        frame = pd.DataFrame(parts["matrix"])
    else:
        columns = list(map(column_of, parts["columns"]))
        frame = pd.DataFrame(dict(enumerate(columns)))
        for place, column in enumerate(columns):
            if column.dtype.kind == "S":  # The constructor has made objects of these bytes.
                frame[place] = frame[place].astype(column.dtype)
    names = parts["names"]
    frame.columns = _index_of(names) if isinstance(names, dict) else pd.Index(names)
    if index := parts.get("index"):
        frame.index = _index_of(index)
    return frame


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OverflowError, pa.ArrowException) as reason:
        raise ValueError(
            f"{subject} cannot be saved: {reason!s:.200}. Convert it, as with .astype(str), drop "
            "it, or save with data=False."
        ) from None


def _is_plain(kind: Any) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in PLAIN_KINDS


def _is_unnamed(index: "pd.Index[Any]") -> bool:
    return index.name is None and not isinstance(index, pd.MultiIndex)


def _are_plain_names(header: "pd.Index[Any]") -> bool:
    names = header.tolist()
    return set(map(type, names)) <= {str, int} and pd.Index(names).dtype == header.dtype


def _index_parts(index: "pd.Index[Any]") -> Parts:
    levels = [column_parts(_level(index, place)) for place in range(index.nlevels)]
    parts: Parts = {"names": list(map(packed, index.names)), "levels": levels}
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq is not None:
        parts["frequency"] = index.freqstr
    return parts | ({"multi": True} if isinstance(index, pd.MultiIndex) else {})


def _level(index: "pd.Index[Any]", place: int) -> Any:
    """One level's values by position, which `get_level_values` could mistake for a name."""
    if not isinstance(index, pd.MultiIndex):
        return index
    return index.set_names([None] * index.nlevels).get_level_values(place)


def _index_of(parts: Parts) -> Any:
    levels = list(map(_as_index, parts["levels"]))
    index = pd.MultiIndex.from_arrays(levels) if parts.get("multi") or levels[1:] else levels[0]
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and "frequency" in parts:
        with suppress(ValueError):  # The name of a frequency leaves its holidays out.
            index = type(index)(index, freq=parts["frequency"])
    return index.set_names(list(map(unpacked, parts["names"])))


def _as_index(parts: Parts) -> Any:
    column = column_of(parts)
    return pd.Index(column, dtype=column.dtype, tupleize_cols=False)


def column_parts(column: "pd.Series[Any] | pd.Index[Any]") -> Parts:
    """Numbers are stored as arrays. Text and objects become distinct values and row codes.

    A ValueError says, in a clause, why it cannot be saved.
    """
    kind, array = column.dtype, column.array
    if _is_plain(kind):
        return {"values": column.to_numpy()}
    if isinstance(array, _NULLABLE):
        values = array.to_numpy(array.dtype.type, na_value=False)
        return {"values": values, "gaps": np.asarray(array.isna()), "dtype": str(kind)}
    if isinstance(kind, pd.StringDtype):
        codes, labels = (pd.factorize if kind.storage == "pyarrow" else _factorized)(column)
        parts = {"codes": _narrow(codes), "labels": labels.tolist(), "dtype": str(kind)}
        return parts | {"storage": kind.storage}
    if isinstance(kind, pd.ArrowDtype):
        return {"arrow": _arrow_stream(array)}
    if isinstance(array, pd.Categorical):
        known = column_parts(array.categories)
        return {"codes": array.codes, "categories": known, "ordered": bool(array.ordered)}
    if isinstance(kind, pd.DatetimeTZDtype):
        return _zoned_parts(pd.DatetimeIndex(column), zone_name(kind.tz))
    if isinstance(array, pd.arrays.PeriodArray):
        return {"ordinals": array.astype(np.int64), "dtype": str(kind)}
    if isinstance(array, pd.arrays.IntervalArray):
        ends = {"left": column_parts(array.left), "right": column_parts(array.right)}
        return ends | {"closed": array.closed}
    if isinstance(array, pd.arrays.SparseArray):
        dense = pd.Series(values := array.to_dense(), dtype=values.dtype)
        return {"dense": column_parts(dense), "fill": packed(array.fill_value)}
    return _object_parts(column)


def column_of(parts: Parts) -> Any:
    """The reverse of `column_parts`, as an array or a Series."""
    if "codes" in parts:
        return _decoded(parts)
    if "zone" in parts:
        in_utc = pd.DatetimeIndex(parts["values"]).tz_localize("UTC")
        return in_utc.tz_convert(zone_named(parts["zone"]))
    if "gaps" in parts:
        nullable: Any = pd.api.types.pandas_dtype(parts["dtype"])
        return nullable.construct_array_type()(parts["values"], parts["gaps"])
    if "arrow" in parts:
        table = pa.ipc.open_stream(parts["arrow"].tobytes()).read_all()
        table.validate(full=True)  # Arrow's own code trusts the offsets in a column.
        return pd.arrays.ArrowExtensionArray(table.column(0))
    if "ordinals" in parts:
        return pd.arrays.PeriodArray(parts["ordinals"], dtype=parts["dtype"])
    if "closed" in parts:
        left, right = column_of(parts["left"]), column_of(parts["right"])
        return pd.arrays.IntervalArray.from_arrays(left, right, parts["closed"])
    if "dense" in parts:
        dense = np.asarray(column_of(parts["dense"]))
        sparse = pd.SparseDtype(dense.dtype, unpacked(parts["fill"]))
        return pd.arrays.SparseArray(dense, dtype=sparse)
    return parts["values"]


def _narrow(codes: np.ndarray) -> np.ndarray:
    return codes.astype(np.min_scalar_type(-int(codes.max(initial=0)) - 2))


def _factorized(cells: Any) -> tuple[np.ndarray, Any]:
    """Like `pd.factorize`, which on pure text would compare only up to a NUL character."""
    codes, labels = pd.factorize(np.append(np.asarray(cells, object), [None]))
    return codes[:-1], labels


def _arrow_stream(array: Any) -> np.ndarray:
    table, sink = pa.table({"": array.__arrow_array__()}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _zoned_parts(moments: pd.DatetimeIndex, zone: str) -> Parts:
    """UTC times and a zone. The local times must survive the round trip: the net sees those."""
    if not moments.tz_convert(zone_named(zone)).tz_localize(None).equals(moments.tz_localize(None)):
        raise ValueError(f"its time zone {moments.tz!r:.60} is not the usual {zone}")
    return {"values": moments.tz_convert(None).to_numpy(), "zone": zone}


def _object_parts(column: "pd.Series[Any] | pd.Index[Any]") -> Parts:
    cells = column.to_numpy(object)
    type_codes, types = pd.factorize(np.frompyfunc(type, 1, 1)(cells))
    keys: Any
    if set(types) <= _SAME_IF_EQUAL:  # To `factorize`, 1, 1.0 and True are one, as are all gaps.
        keys = (_factorized(cells)[0] + 1) * len(types) + type_codes
    else:
        keys = np.array([repr(packed(cell)) for cell in cells], object)
    codes, _ = pd.factorize(keys)
    firsts = np.unique(codes, return_index=True)[1]
    parts = {"codes": _narrow(codes), "cells": list(map(packed, cells[firsts]))}
    parts["dtype"] = str(kind := column.dtype)
    if kind != np.dtype(object) and _decoded(parts).dtype != kind:
        raise ValueError(f"pandas cannot make its type {kind} again from that name")
    return parts


def _decoded(parts: Parts) -> Any:
    if "categories" in parts:
        known = _as_index(parts["categories"])
        return pd.Categorical.from_codes(parts["codes"], known, ordered=parts["ordered"])
    labels = parts["labels"] if "labels" in parts else map(unpacked, parts["cells"])
    cells = pd.Series(np.fromiter([*labels, None], object)[parts["codes"]], dtype=object)
    try:
        kind = pd.api.types.pandas_dtype(parts["dtype"])
    except (TypeError, NotImplementedError):  # This pandas lacks the type, or cannot parse it.
        return cells
    if isinstance(kind, pd.StringDtype) and parts.get("storage", kind.storage) != kind.storage:
        gap: Parts = {} if kind.na_value is pd.NA else {"na_value": kind.na_value}
        kind = pd.StringDtype(parts["storage"], **gap)
    # Before pandas 3, "str" meant NumPy's text, which has no gaps.
    return cells if isinstance(kind, np.dtype) and kind.kind != "S" else cells.astype(kind)
