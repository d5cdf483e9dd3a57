"""How each column of a file was read, so that a second file can be read just like it.

A few rows settle less than many do: alone, `01` is a number, `None` a gap and `1,200` anything.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

import pandas as pd

from nblab.data.tables.cell_encoding import kind_of


class ColumnFormat(TypedDict, total=False):
    """What the reader settled for one column. Plain values only: it is saved, and put in code."""

    kind: Literal["number", "date", "truth", "text", "verbatim"]
    decimal: str
    grouped: bool
    """Whether the other of point and comma parted thousands."""
    unit: str
    multiples: bool
    """Whether K, M and the like stood for thousands and millions."""
    span: list[float]
    """The smallest and the largest magnitude, zero aside, of what may be per cents."""
    dayfirst: bool
    yearfirst: bool
    first_year: int
    """The earliest year that two digits can mean."""
    sparse: bool
    """Whether the file leaves zeros out, so that a column which it lacks is all zeros."""
    encoding: str
    slips: bool
    """Whether words among its values were taken for gaps."""
    na_is_label: bool
    missing: list[Any]


ColumnFormats = dict[str, ColumnFormat]

MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}
SCALES = {"%", *MULTIPLES}
"""Units beside which a bare number may be on another scale."""


def formats_of(like: Any) -> ColumnFormats:
    """Those of the columns that an experiment, or some data, makes use of."""
    if isinstance(like, Mapping) and all(isinstance(each, dict) for each in like.values()):
        return dict(like)
    if hasattr(type(like), "prepared"):
        layout = like.prepared.preparation.layout
        return layout.formats_in_use() or _asked_for(like.data, layout.kinds)
    if not hasattr(like := getattr(like, "current", like), "prepare"):
        raise ValueError(f"read's like must be an experiment or a Data, but it is {like!r:.80}.")
    if not isinstance(frame := vars(like).get("held"), pd.DataFrame):
        return {}
    used = {*like.inputs, *like.targets}
    return {str(key): format for key, format in _by_column(like, frame) if key in used}


def _by_column(data: Any, frame: pd.DataFrame) -> Iterable[tuple[Any, ColumnFormat]]:
    """Of a column that was not read from text, it is known whether it holds text or fractions."""
    recorded: dict[Any, ColumnFormat] = getattr(data.source, "column_formats", {}) or _asked_for(
        data, frame.columns
    )
    known: dict[Any, ColumnFormat] = {}
    for key, dtype in frame.dtypes.items():
        if "kind" in recorded.get(key, {}):
            continue
        if dtype.kind == "f":
            known[key] = {"decimal": "."}
        elif dtype.kind == "O" and _holds_labels(frame[key]):
            known[key] = {"kind": "text", "na_is_label": bool(frame[key].eq("NA").any())}
    found = {key: format | recorded.get(key, {}) for key, format in known.items()}
    return {**recorded, **found}.items()


def _holds_labels(column: "pd.Series[Any]") -> bool:
    held = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return pd.api.types.infer_dtype(held) == "string" and kind_of(column, "inputs") == "category"


def _asked_for(data: Any, names: Iterable[str]) -> ColumnFormats:
    """What the call to `read` tells, where there is no record of the columns."""
    arguments = getattr(getattr(data, "source", None), "arguments", {})
    missing, text = (arguments.get(key, []) for key in ("missing", "text"))
    missing, text = (each if isinstance(each, list) else [each] for each in (missing, text))
    told: Any = {key: arguments[key] for key in ("decimal", "dayfirst") if key in arguments}
    told |= {"missing": missing} if missing else {}
    return {n: told | {"kind": "verbatim"} if n in text else told for n in names if told or text}


def agree(found: ColumnFormat, wanted: ColumnFormat) -> bool:
    """Whether a column that was read on its own is sure to be as `wanted` would have read it."""
    ours: Mapping[str, Any] = found
    theirs: Mapping[str, Any] = wanted
    settled = ours.keys() & theirs.keys() - {"missing", "slips", "span"}
    marks = all(mark in found.get("missing", ()) for mark in wanted.get("missing", ()))
    bare = "unit" not in found and wanted.get("unit") not in SCALES
    same_unit = bare or found.get("unit") == wanted.get("unit") or "kind" not in wanted
    # Thousands separators and words among numbers are in doubt where the other file had none.
    novel = {"grouped", "slips"} & ours.keys() - theirs.keys()
    in_doubt = bool(novel) and ("decimal" in wanted or "unit" in wanted)
    return marks and same_unit and not in_doubt and all(ours[k] == theirs[k] for k in settled)
