"""Weka's ARFF files."""

import csv
import re
from typing import Any

import pandas as pd

from nblab.data.reading.context import ReadContext
from nblab.data.reading.selection import unique_names

_START = re.compile(rb"(?i)\s*(?:%.*\s+)*+@relation\s")
_NAME = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s{},]+"""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute[ \t]+({_NAME})[ \t]*(.*\S)")
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "dd": "%d"}
_JAVA_DATE |= {
    "HH": "%H",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "M": "%m",
    "d": "%d",
    "H": "%H",
    "'": "",
}


def table(text: bytes, context: ReadContext) -> pd.DataFrame | None:
    if not _START.match(text):
        return None
    import arff

    head, *rest = re.split(r"(?im)^[ \t]*@data\b", text.decode(), maxsplit=1)
    declared, body = _ATTRIBUTE.findall(head), "".join(rest)
    names, kinds = [_unquoted(name) for name, _ in declared], [kind for _, kind in declared]
    if any(kind.lower().startswith("relational") for kind in kinds):
        raise context.refusal("this ARFF file has tables inside its cells. Flatten it in Weka.")
    context.check_size(body.count("\n"), len(names))
    # The parser knows no dates and cuts fractions off integers, so it is asked only for the cells.
    plain = ["numeric" if re.match("(?i)numeric|real|integer", k) else "string" for k in kinds]
    lines = ["@relation r", *(f"@attribute a{i} {kind}" for i, kind in enumerate(plain))]
    # With as many lines as the file's own header, so that a refusal names the right one.
    above = "\n".join(lines) + "\n" * max(head.count("\n") - len(lines) + 1, 1)
    sparse = re.match(r"\s*(?:%.*\s+)*+\{", body)
    try:
        form = arff.LOD if sparse else arff.DENSE
        rows = arff.loads(f"{above}@data{body}", return_type=form)["data"]
    except (arff.ArffException, ValueError, csv.Error) as problem:
        raise context.refusal(
            f"expected a value of the declared type for each of {len(names)} attributes, so the "
            "ARFF file is damaged or cut short. Mend the line, or delete it.",
            problem.line if isinstance(problem, arff.ArffException) else None,
        ) from None
    if sparse:
        absent = [_absent(kind) for kind in kinds]
        rows = [[row.get(i, zero) for i, zero in enumerate(absent)] for row in rows]
    with context.parsing("ARFF"):
        frame = pd.DataFrame(rows, columns=unique_names(names))
        for name, kind, held in zip(frame.columns, kinds, plain, strict=True):
            if held == "numeric":
                frame[name] = frame[name].astype(float)
            elif kind.lower().startswith("date"):
                frame[name] = pd.to_datetime(frame[name], format=_date_format(kind[4:].strip()))
    return frame


def _unquoted(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "'\"" else name


def _absent(kind: str) -> Any:
    """What a sparse row leaves out: zero, or the first of a nominal attribute's values."""
    if first := re.match(rf"\{{\s*({_NAME})", kind):
        return _unquoted(first[1])
    return None if re.match("(?i)string|date", kind) else 0.0


def _date_format(java: str) -> str:
    if not java:
        return "ISO8601"
    return re.sub("|".join(_JAVA_DATE), lambda field: _JAVA_DATE[field[0]], _unquoted(java))
