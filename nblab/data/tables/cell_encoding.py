"""Turns the cells of a DataFrame or an array into the columns of a `Side`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.messages import plain
from nblab.data.tables.feature_table import Array, ColumnInfo, Kind, Role, Side
from nblab.data.tables.row_errors import RowError

_ZONE = r"(:\d\d(?:\.\d+)?) ?(?:Z|[+-]\d\d:?\d\d)$"

LARGEST = 1e30
"""Past this, a value is a mark for "missing" or the result of an overflow, not a measurement."""

_MANY_COLUMNS = 32
"""Past this, asking pandas for each column costs more than copying them all once more."""

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d|$)")
_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}


def _dense(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    return cells.sparse.to_dense() if isinstance(cells.dtype, pd.SparseDtype) else cells  # type: ignore[attr-defined]


def kind_of(cells: "pd.Series[Any]", role: Role) -> Kind:
    """Truth values are 0 and 1 as inputs, and two classes as targets."""
    held = pd.api.types.infer_dtype(_dense(cells), skipna=True)
    if held in _NUMBERS or held.startswith("timedelta") or held == "complex":
        return "number"
    if held == "boolean":
        return "number" if role == "inputs" else "category"
    if held in ("datetime64", "datetime", "date", "period"):
        return "date"
    if held == "string" and role == "inputs" and _are_iso_dates(cells):
        return "date"
    return "category"


def from_frame(
    role: Role, frame: pd.DataFrame, names: Sequence[str], kinds: Mapping[str, Kind]
) -> Side:
    """The named columns, each read as its entry in `kinds`. One that `frame` lacks is all gaps."""
    keys = {str(key): key for key in frame.columns}
    # Column by column is the way a DataFrame lies in memory.
    values = np.full((len(frame), len(names)), np.nan, order="F")
    columns = [ColumnInfo(name, (name,), kinds[name]) for name in names]
    waiting = {name: place for place, name in enumerate(names) if name in keys}
    if len(waiting) > _MANY_COLUMNS:
        held = dict(zip(keys, frame.dtypes, strict=True))
        numeric = [n for n in waiting if kinds[n] == "number" and _is_plain_number(held[n])]
        places = [waiting.pop(name) for name in numeric]
        values[:, places] = frame[[keys[name] for name in numeric]].to_numpy(np.float64)
    for name, place in waiting.items():
        cells = _dense(frame[keys[name]])
        if kinds[name] == "category":
            values[:, place], labels = _categories(cells, name)
            columns[place] = columns[place]._replace(labels=labels)
        else:
            values[:, place] = (seconds if kinds[name] == "date" else _numbers)(cells, name)
    return Side(role, tuple(columns), values)


def as_categories(side: Side) -> Side:
    """With each distinct number or date as a label."""
    if all(column.kind == "category" for column in side.columns):
        return side
    values, columns = np.array(side.values, np.float64, order="F"), list(side.columns)
    for place, column in enumerate(side.columns):
        if column.kind != "category":
            codes, distinct = pd.factorize(values[:, place])
            labels = pd.to_datetime(distinct, unit="s") if column.kind == "date" else distinct
            values[:, place] = np.where(codes < 0, np.nan, codes)
            columns[place] = column._replace(
                kind="category", labels=tuple(map(plain_label, labels))
            )
    return Side(side.role, tuple(columns), values)


def with_labels_of(side: Side, other: Side) -> Side:
    """`side` with just the labels that its rows, or those of `other`, really have."""
    more = {
        c.name: _present(c, codes)[1]
        for c, codes in zip(other.columns, other.values.T, strict=True)
        if c.labels
    }
    values, columns = side.values.copy(), list(side.columns)
    for place, column in enumerate(side.columns):
        if column.labels:
            codes, labels = _present(column, values[:, place])
            known = {*labels, *map(str, labels)}
            new = [x for x in more.get(column.name, ()) if known.isdisjoint((x, str(x)))]
            if len(labels) < len(column.labels):
                values[:, place] = np.where(
                    np.isnan(values[:, place]), np.nan, codes.searchsorted(values[:, place])
                )
            columns[place] = column._replace(labels=(*labels, *new))
    return Side(side.role, tuple(columns), values)


def _present(column: ColumnInfo, values: Array) -> tuple[Array, list[Any]]:
    codes = np.flatnonzero(np.bincount(values[~np.isnan(values)].astype(np.intp)))
    return codes, [column.labels[code] for code in codes]


def plain_label(value: Any) -> Any:
    """A label as JSON can hold it. A gap turns a column of whole numbers into floats: undo that.

    >>> plain_label(np.float64(3)), plain_label(np.True_)
    (3, True)
    """
    value = plain(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return value if isinstance(value, int | str) else str(value)


def refuse_extremes(side: Side, index: Array, cause: str = "") -> None:
    """Raise a ValueError that names the first infinite or absurdly large value."""
    values = (side := side.plain()).values
    if not values.size:
        return
    if np.fmax.reduce(values, axis=None) > LARGEST or np.fmin.reduce(values, axis=None) < -LARGEST:
        row, place = np.argwhere(np.abs(values) > LARGEST)[0]
        raise RowError(
            f"Column {side.names[place]!r} holds {values[row, place]:g}",
            index[row],
            f"{cause}, but numbers must lie within ±{LARGEST:g}. "
            "Correct it, or make it a gap (NaN).",
        )


def _is_plain_number(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _are_iso_dates(cells: "pd.Series[Any]") -> bool:
    present = cells.dropna()
    if present.empty or not _ISO_DATE.match(present.iloc[0]):
        return False
    return bool(pd.to_datetime(present, format="ISO8601", errors="coerce", utc=True).notna().all())


def _numbers(cells: "pd.Series[Any]", name: str) -> Array:
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    elif cells.dtype.kind in "cM":
        raise ValueError(
            f"Column {name!r} should hold real numbers, but it holds {cells.dtype}. Convert it."
        )
    elif cells.dtype.kind not in "fiub":
        numbers = pd.to_numeric(cells.astype(object), errors="coerce")
        if numbers.dtype.kind == "c":
            return _numbers(numbers, name)
        _refuse_unread(cells, numbers, name, "numbers")
        cells = numbers
    return cells.to_numpy(dtype=np.float64, na_value=np.nan)


def seconds(cells: "pd.Series[Any]", name: str) -> Array:
    """Dates as seconds since 1970 on the local clock."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    elif cells.dtype.kind != "M" or isinstance(cells.dtype, pd.ArrowDtype):
        # The time on the local clock is what says night or day, so the zone is cut off.
        text = cells.astype("string").str.replace(_ZONE, r"\1", regex=True)
        dates = pd.to_datetime(text, format="ISO8601", errors="coerce")
        _refuse_unread(cells, dates, name, "dates such as 2024-12-31")
        cells = dates
    moments = cells.dt.tz_localize(None).to_numpy()
    return np.asarray((moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def _refuse_unread(
    cells: "pd.Series[Any]", read: "pd.Series[Any]", name: str, expected: str
) -> None:
    for row in np.flatnonzero(read.isna().to_numpy() & cells.notna().to_numpy()):
        if str(cells.iloc[row]).strip():
            raise RowError(
                f"Column {name!r} should hold {expected}, "
                f"but it holds {plain(cells.iloc[row])!r:.60}",
                int(row),
                ". Correct it, or make it a gap (NaN).",
            )


def _categories(cells: "pd.Series[Any]", name: str) -> tuple[Array, tuple[Any, ...]]:
    try:
        codes, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"Column {name!r} holds lists or other containers, but a cell must be one number, "
            "text or date. Spread it over several columns, or leave it out with inputs=."
        ) from None
    labels = distinct.tolist()
    if distinct.inferred_type != "string":
        labels = [plain_label(label) for label in labels]
    gaps = codes < 0
    if "" in labels:
        gaps |= codes == labels.index("")
    return np.where(gaps, np.nan, codes), tuple(labels)
