"""How each column of a file was parsed, so that a second file can be parsed the same way.

A small file is ambiguous on its own: `01` may be a code, `None` a label, and `1,200` a fraction.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

import pandas as pd

from nblab.data.tables.cell_encoding import kind_of


class ColumnFormat(TypedDict, total=False):
    """The format of one column. Its keys and plain values appear in saved files and in code."""

    kind: Literal["number", "date", "truth", "text", "verbatim"]
    decimal: str
    grouped: bool
    """Whether there were thousands separators."""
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


def requested_formats(arguments: dict[str, Any], names: Iterable[str]) -> ColumnFormats:
    """As far as the arguments of `read` say, for when there is no record of the columns."""
    missing, text = (arguments.get(key, []) for key in ("missing", "text"))
    missing, text = (each if isinstance(each, list) else [each] for each in (missing, text))
    told: Any = {key: arguments[key] for key in ("decimal", "dayfirst") if key in arguments}
    told |= {"missing": missing} if missing else {}
    return {n: told | {"kind": "verbatim"} if n in text else told for n in names if told or text}


def with_inferred(recorded: dict[Any, ColumnFormat], frame: pd.DataFrame) -> ColumnFormats:
    """Adds what the dtype says of a column that was not parsed: whether it is text or fractions."""
    inferred: dict[Any, ColumnFormat] = {}
    for key, dtype in frame.dtypes.items():
        if "kind" in recorded.get(key, {}):
            continue
        if dtype.kind == "f":
            inferred[key] = {"decimal": "."}
        elif dtype.kind == "O" and _holds_labels(frame[key]):
            inferred[key] = {"kind": "text", "na_is_label": bool(frame[key].eq("NA").any())}
    return recorded | {key: format | recorded.get(key, {}) for key, format in inferred.items()}


def _holds_labels(column: "pd.Series[Any]") -> bool:
    held = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return pd.api.types.infer_dtype(held) == "string" and kind_of(column, "inputs") == "category"


def agree(found: ColumnFormat, wanted: ColumnFormat) -> bool:
    """Whether parsing a column as `found` is sure to give the same values as `wanted`."""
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
