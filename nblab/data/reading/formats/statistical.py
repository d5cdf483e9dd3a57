"""Stata and SPSS files. Their missing-value codes are gaps, and their dates are dates."""

import datetime as dt
import io
import re
from collections import Counter
from functools import partial
from typing import Any

import pandas as pd

from nblab.data.messages import listed
from nblab.data.reading.context import MAX_CELLS, ReadContext
from nblab.data.reading.formats.isolation import other_process

_STATA = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01[\0-\x1f]")


def stata_table(content: bytes, context: ReadContext) -> pd.DataFrame | None:
    if not _STATA.match(content):
        return None
    with context.parsing("Stata"), pd.read_stata(io.BytesIO(content), iterator=True) as file:
        reader: Any = file
        frame = reader.read(convert_categoricals=False)
        sets = reader.value_labels()
        # Only this says which set of labels a variable has. pandas' own conversion fails on a
        # label that two codes share, and makes labels of measurements.
        used = dict(zip(frame.columns, reader._lbllist, strict=True))
    small = {name: "int64" for name, dtype in frame.dtypes.items() if dtype.kind == "i"}
    labels = {name: sets[key] for name, key in used.items() if key in sets}
    return _with_labels(frame.astype(small), labels, context)


def spss_table(content: bytes, context: ReadContext) -> pd.DataFrame | None:
    if not content.startswith((b"$FL2", b"$FL3")):
        return None
    try:
        import pyreadstat
    except ImportError:
        raise context.refusal(
            'this is an SPSS file, which needs an extra: pip install "nblab-notebook[spss]".'
        ) from None
    with context.parsing("SPSS"), other_process() as call:
        read = partial(call, pyreadstat.read_sav, io.BytesIO(content), encoding=context.encoding)
        _, about = read(metadataonly=True)
        context.check_size(about.number_rows or 0, about.number_columns)
        # A file need not say how many rows it has.
        most = 0 if about.number_rows else MAX_CELLS // about.number_columns + 1
        frame, about = read(dates_as_pandas_datetime=True, row_limit=most)
    for name in frame.columns[frame.dtypes == "object"]:
        if isinstance(next(iter(frame[name].dropna()), None), dt.time):
            frame[name] = frame[name].map(dt.time.isoformat, na_action="ignore")
    return _with_labels(frame, about.variable_value_labels, context)


def _with_labels(
    frame: pd.DataFrame, labels: dict[str, dict[Any, str]], context: ReadContext
) -> pd.DataFrame:
    """Codes become their labels if each has one. A measurement with a few stays numbers."""
    for name in frame.columns:
        column = frame[name]
        if column.dtype.kind == "O":
            frame[name] = column = column.mask(column == "")
        if not labels.get(name) or column.dtype.kind == "M":
            continue
        uses = Counter(labels[name].values())
        words = {
            code: word if uses[word] == 1 else f"{word} ({_plain(code)})"
            for code, word in labels[name].items()
        }
        column = column.mask(column.isin(list(context.missing))) if context.missing else column
        codes = column.dropna().unique()
        had = "text" if name in context.text else context.like.get(name, {}).get("kind")
        if (
            had == "text"
            or column.dtype.kind == "O"
            or (had != "number" and set(codes) <= set(words))
        ):
            frame[name] = column.map({code: words.get(code, _plain(code)) for code in codes})
            context.formats[name] = {"kind": "text"}
            continue
        context.formats[name] = {"kind": "number"}
        if named := [f"{_plain(code)} = {words[code]}" for code in sorted(codes) if code in words]:
            context.note(
                f"Column {name!r} stays numbers, since only some have labels: {listed(named, 3)}. "
                "If one means a gap, pass it in missing=."
            )
    return frame


def _plain(code: Any) -> str:
    return str(code).removesuffix(".0")
