"""The cells of an object column, as values that a file gives back with the same type.

A cell that the file's own values would change, or cannot hold, becomes
`{"type": name, "value": ...}`. Types are matched exactly, since a subclass would not come back.
"""

import base64
import datetime as dt
from collections.abc import Callable, Hashable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

_MOST_DEPTH = 20
_UNCHANGED = {type(None), str, int, bool, float, Decimal, dt.date, type(Path())}


class _Codec(NamedTuple):
    kind: type
    parts: Callable[[Any], Any]
    """The cell as a list of simpler cells."""
    make: Callable[..., Any]
    """Takes those as its arguments."""


def zone_name(zone: dt.tzinfo) -> str:
    """Its name in the time zone database, or its offset, whichever library it comes from."""
    try:
        zone_named(name := str(pa.timestamp("s", zone).tz))
    except (ValueError, TypeError, LookupError, pa.ArrowException):
        raise ValueError(f"its time zone {zone!r:.60} has no standard name") from None
    return name


@lru_cache(maxsize=1024)
def zone_named(name: str) -> Any:
    """pandas takes "dateutil/…" for the path of a file to read. Version 1 wrote zones' reprs."""
    return pd.DatetimeTZDtype(tz="UTC" if "dateutil" in name or "(" in name else name).tz


_cached_zone_name = lru_cache(maxsize=1024)(zone_name)


def _clock_parts(cell: dt.datetime | dt.time) -> list[Any]:
    name_of = _cached_zone_name if isinstance(cell.tzinfo, Hashable) else zone_name
    zone = cell.tzinfo and name_of(cell.tzinfo)
    if zone and isinstance(cell, dt.datetime):
        if cell.astimezone(zone_named(zone)).utcoffset() != cell.utcoffset():
            raise ValueError(f"its time zone {cell.tzinfo!r:.60} is not the usual {zone}")
        return [cell.isoformat(), zone]
    return [cell.isoformat()]


def _datetime(text: str, zone: str | None = None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(zone_named(zone)) if zone else moment


def _timestamp(unit: Any, text: str, zone: str | None = None) -> pd.Timestamp:
    moment = pd.Timestamp(text).as_unit(unit)
    return moment.tz_convert(zone_named(zone)) if zone else moment


def _array_parts(cell: Any) -> list[Any]:
    array = np.asarray(cell)
    if array.dtype.kind == "V":
        raise ValueError("it holds a NumPy record")
    items = array.ravel().tolist() if array.dtype.kind == "O" else array.tobytes()
    return [array.dtype.str, list(array.shape), items]


def _array(dtype: str, shape: list[int], items: Any) -> np.ndarray:
    if isinstance(items, list):
        return np.fromiter(items, object).reshape(shape)
    return np.frombuffer(items, dtype).reshape(shape).copy()


def _in_order(cell: set[Any]) -> list[Any]:
    """A set's own order differs between processes.

    For that reason a frozenset is not saved at all: as a category, it is known by its text.
    """
    return sorted(cell, key=repr)


def _base64(cell: bytes) -> list[str]:
    return [base64.b64encode(cell).decode()]


_CODECS = {
    "NA": _Codec(type(pd.NA), lambda _: [], lambda: pd.NA),
    "NaT": _Codec(type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "bytes": _Codec(bytes, _base64, base64.b64decode),
    "bytearray": _Codec(bytearray, _base64, lambda text: bytearray(base64.b64decode(text))),
    "complex": _Codec(complex, lambda cell: [cell.real, cell.imag], complex),
    "Fraction": _Codec(Fraction, lambda cell: [cell.numerator, cell.denominator], Fraction),
    "UUID": _Codec(UUID, lambda cell: [cell.hex], UUID),
    "datetime": _Codec(dt.datetime, _clock_parts, _datetime),
    "time": _Codec(dt.time, _clock_parts, dt.time.fromisoformat),
    "timedelta": _Codec(dt.timedelta, lambda t: [t.days, t.seconds, t.microseconds], dt.timedelta),
    "Timestamp": _Codec(pd.Timestamp, lambda t: [t.unit, *_clock_parts(t)], _timestamp),
    "Timedelta": _Codec(pd.Timedelta, lambda cell: [cell.to_timedelta64()], pd.Timedelta),
    "Period": _Codec(
        pd.Period,
        lambda cell: [cell.ordinal, cell.freqstr],
        lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    ),
    "Interval": _Codec(pd.Interval, lambda i: [i.left, i.right, i.closed], pd.Interval),
    "list": _Codec(list, list, lambda *items: list(items)),
    "tuple": _Codec(tuple, list, lambda *items: items),
    "set": _Codec(set, _in_order, lambda *items: set(items)),
    "dict": _Codec(dict, lambda cell: list(cell.items()), lambda *items: dict(items)),
    "array": _Codec(np.ndarray, _array_parts, _array),
    "scalar": _Codec(np.generic, _array_parts, lambda *parts: _array(*parts)[()]),
}
_NAMES = {codec.kind: name for name, codec in _CODECS.items()}


def packed(cell: Any, depth: int = 0) -> Any:
    """A ValueError says, in a clause, why it cannot be saved.

    >>> packed([1.5, b"a"])
    {'type': 'list', 'value': [1.5, {'type': 'bytes', 'value': ['YQ==']}]}
    """
    if type(cell) in _UNCHANGED:
        return cell
    if (name := _NAMES.get(np.generic if isinstance(cell, np.generic) else type(cell))) is None:
        raise ValueError(f"it holds a value of type {type(cell).__name__}")
    if depth > _MOST_DEPTH:
        raise ValueError(f"it holds containers that are nested over {_MOST_DEPTH} deep")
    return {"type": name, "value": [packed(part, depth + 1) for part in _CODECS[name].parts(cell)]}


def unpacked(value: Any) -> Any:
    """The reverse of `packed`."""
    if not isinstance(value, dict):
        return value
    return _CODECS[value["type"]].make(*map(unpacked, value["value"]))
