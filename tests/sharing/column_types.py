"""A column of every type that pandas and pyarrow have, with random cells."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

ROWS = 24


def objects(cells):
    return pd.Series(np.fromiter(cells, object), dtype=object)


def columns(seed):
    """By name. An odd seed gives gaps to those that can have them."""
    random = np.random.default_rng(seed)
    numbers = random.integers(0, 9, ROWS)
    gaps = (random.random(ROWS) < 0.25) & bool(seed % 2)
    gaps[0] = False

    def cells(make, gap=None):
        return [gap if absent else make(int(n)) for n, absent in zip(numbers, gaps, strict=True)]

    found = _of_numpy(numbers, gaps) | _of_pandas(cells, numbers, gaps)
    found |= _of_objects(cells) | _of_arrow(cells)
    for name in CATEGORIES:
        found[f"category of {name}"] = pd.Series(pd.Categorical(found[name], ordered=seed % 3 == 0))
    return found


CATEGORIES = [
    *("int8", "float64", "bool", "datetime64[s]", "timedelta64[ns]", "Int64", "string[python]"),
    *("zoned", "period[M]", "interval", "interval of dates", "text", "bytes", "date", "time"),
    *("Decimal", "UUID", "tuple", "timedelta", "arrow decimal", "arrow date32", "arrow string"),
]


def _of_numpy(numbers, gaps):
    found = {kind: numbers.astype(kind) for kind in ("int8", "uint16", "int64", "bool", "S3")}
    found["uint64"] = numbers.astype("uint64") * 2**60 + 1
    for kind in ("float16", "float32", "float64", "complex64", "complex128"):
        found[kind] = np.where(gaps, np.nan, numbers / 7).astype(kind)
    for kind in ("datetime64[s]", "datetime64[ns]", "timedelta64[ms]", "timedelta64[ns]"):
        found[kind] = np.where(gaps, np.array("NaT", kind), (numbers * 10**7 + 1).astype(kind))
    return {name: pd.Series(values) for name, values in found.items()}


def _of_pandas(cells, numbers, gaps):
    days = pd.Series(pd.Timestamp("2024-01-31 09:30") + pd.to_timedelta(numbers * 97, "D"))
    days = days.mask(gaps)
    found = {kind: pd.array(cells(int), kind) for kind in ("Int8", "Int64", "Float32", "Float64")}
    found["UInt64"] = pd.array(cells(lambda n: n * 2**60 + 1), "UInt64")
    found["boolean"] = pd.array(cells(bool), "boolean")
    found["str"] = pd.Series(cells(lambda n: "é" * n))
    for kind in ("string[python]", "string[pyarrow]"):
        found[kind] = pd.array(cells(lambda n: f"é{n}"), kind)
    found["zoned"] = days.dt.tz_localize("Europe/Paris")
    found["UTC"] = days.dt.tz_localize("UTC").dt.as_unit("ms")
    found["offset"] = days.dt.tz_localize(dt.timezone(dt.timedelta(hours=-3.5)))
    for frequency in ("M", "Q-MAR", "W-TUE", "Y", "2D", "h"):
        found[f"period[{frequency}]"] = days.dt.to_period(frequency)
    between = pd.arrays.IntervalArray.from_arrays
    found["interval"] = between(numbers, numbers + 2, "left")
    found["interval of floats"] = pd.array(cells(lambda n: pd.Interval(n / 3, 4.5)))
    found["interval of dates"] = between(found["zoned"], found["zoned"] + pd.Timedelta(days=1))
    found["interval of durations"] = between(days - days[0], days - days[0], "both")
    sparse = pd.arrays.SparseArray
    found["sparse int"] = sparse(numbers, fill_value=3)
    found["sparse float"] = sparse(np.array(cells(float, np.nan), np.float32))
    found["sparse bool"] = sparse(numbers > 6)
    found["sparse date"] = sparse(days.to_numpy())
    found["sparse text"] = sparse(np.array(cells(str, np.nan), object))
    found["unused category"] = pd.Categorical(cells(str), list("9876543210"))
    return {name: pd.Series(values) for name, values in found.items()}


def _of_objects(cells):
    mixed = [1, True, 1.0, "1", b"1", Decimal("1.0"), None, np.float32(1), pd.NaT]
    makers = {
        "text": lambda n: f"é{n}",
        "bytes": lambda n: bytes([n, 255]),
        "bytearray": lambda n: bytearray([n]),
        "huge int": lambda n: n * 10**25,
        "Decimal": lambda n: Decimal(n) / 4,
        "Fraction": lambda n: Fraction(n, 7),
        "complex": lambda n: complex(n, -1),
        "UUID": lambda n: UUID(int=n),
        "date": lambda n: dt.date(2024, n + 1, 1),
        "time": lambda n: dt.time(n, 1, 2, 3),
        "datetime": lambda n: dt.datetime(2024, n + 1, 1, 2, 3),
        "zoned datetime": lambda n: dt.datetime(2024, n + 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")),
        "Timestamp": lambda n: pd.Timestamp(n, tz="America/Denver"),
        "timedelta": lambda n: dt.timedelta(n - 3, 5),
        "Timedelta": pd.Timedelta,
        "Period": lambda n: pd.Period("2024-01-03", "DWM"[n % 3]),
        "Interval": lambda n: pd.Interval(0, n, ("left", "both")[n % 2]),
        "tuple": lambda n: (n, "a", (None,)),
        "list": lambda n: [n, [b"a"], float("inf")][:n],
        "set": lambda n: {n, "a", "b"},
        "dict": lambda n: {"$": n, "type": "list", "value": {1: dt.date(2000, 1, 1)}},
        "array": lambda n: np.arange(2 * n, dtype="f4").reshape(2, n),
        "array of text": lambda n: np.array(["a"] * n, object),
        "NumPy scalar": lambda n: (np.int8(n), np.str_("a" * n), np.bool_(n))[n % 3],
        "NumPy date": lambda n: np.datetime64(n, "D"),
        "mixed": mixed.__getitem__,
        "ones": lambda n: mixed[n % 4],
    }
    found = {name: objects(cells(make)) for name, make in makers.items()}
    return found | {f"text with {gap}": objects(cells(str, gap)) for gap in (np.nan, pd.NA)}


def _of_arrow(cells):
    kinds = {
        "null": (pa.null(), lambda _: None),
        "bool": (pa.bool_(), bool),
        "int16": (pa.int16(), int),
        "uint64": (pa.uint64(), lambda n: n * 2**60 + 1),
        "float32": (pa.float32(), lambda n: n / 7),
        "decimal": (pa.decimal128(10, 2), lambda n: Decimal(n) / 4),
        "decimal256": (pa.decimal256(50, 30), lambda n: Decimal(n) / 8),
        "date32": (pa.date32(), int),
        "date64": (pa.date64(), lambda n: dt.date(2024, 1, n + 1)),
        "time32": (pa.time32("s"), int),
        "time64": (pa.time64("ns"), lambda n: 1000 * n),
        "duration": (pa.duration("ns"), int),
        "timestamp": (pa.timestamp("ns"), lambda n: n * 10**15 + 1),
        "zoned": (pa.timestamp("s", "Asia/Kolkata"), lambda n: n * 10**7),
        "string": (pa.string(), str),
        "large string": (pa.large_string(), str),
        "binary": (pa.binary(), bytes),
        "fixed binary": (pa.binary(2), lambda n: bytes([n, 255])),
        "list": (pa.list_(pa.int32()), lambda n: [n] * n),
        "large list": (pa.large_list(pa.list_(pa.string())), lambda n: [["a"] * n]),
        "fixed list": (pa.list_(pa.float32(), 2), lambda n: [n, 0.5]),
        "struct": (pa.struct({"a": pa.int8(), "b": pa.date32()}), lambda n: {"a": n, "b": n}),
        "map": (pa.map_(pa.string(), pa.int8()), lambda n: [("a", n)]),
        "dictionary": (pa.dictionary(pa.int8(), pa.string()), str),
    }
    if hasattr(pa, "uuid") and pd.__version__ >= "3":
        kinds["uuid"] = pa.uuid(), lambda n: UUID(int=n).bytes
    found = {}
    for name, (kind, make) in kinds.items():
        whole = pa.array(cells(make), kind)
        chunks = pa.chunked_array([whole[:5], whole[5:]])
        found[f"arrow {name}"] = pd.Series(pd.arrays.ArrowExtensionArray(chunks))
    return found
