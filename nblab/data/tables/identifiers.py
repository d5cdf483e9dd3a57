"""Detects identifier columns, such as row numbers and names, which should not be inputs."""

import re

import numpy as np

from nblab.data.tables.feature_table import Array, ColumnInfo, Side

IDENTIFIER = "an identifier"
"""The reason given for a column that is also named like one."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|#")
_NUMBER = r"(number|no|nr|num|#)"
_COUNTED = "sample|case|record|serial|row|ticket|order|customer|patient|account|invoice|subject"
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uuid|guid|identifier)( {_NUMBER})?|id .*|(.* )?({_COUNTED})( code)? {_NUMBER}"
    rf"|({_COUNTED}|passenger|user|student|item|product|employee)id"
    r"|unnamed( \d+)*|index|idx|level \d|index level \d|row|row ?names?|serial|s no|no|nr|#"
)
_NAME = re.compile(r"(.* )?(name|surname|email)")


def identifiers(side: Side) -> dict[str, str]:
    """Each identifier's name, with the reason for thinking so. A plain x = 1, 2, 3 is data."""
    found = {}
    for place, column in enumerate(side.columns):
        if column.kind != "date" and (reason := _reason(column, side.values[:, place])):
            found[column.name] = reason
    return found


def _reason(column: ColumnInfo, values: Array) -> str | None:
    words = " ".join(_WORD.findall(column.name)).lower()
    named = bool(_IDENTIFIER.fullmatch(words)) or not column.name.strip()
    if column.kind == "number" and not named:
        return None
    present = values[~np.isnan(values)]
    if len(present) < 2 or (present != np.round(present)).any():
        return None
    counts = np.unique(present, return_counts=True)[1]
    # NO may be a gas and index a price; as row numbers they never repeat.
    named = named and (words not in ("no", "index") or len(counts) == len(present))
    # A store_id shared by many rows is a category, not an identifier.
    if named and len(counts) > max(len(present) / 3, min(len(present) - 1, 10)):
        return IDENTIFIER
    if column.kind == "number" or mostly_numbers(column, values) is not None:
        return None
    if len(counts) == len(present) and (len(present) >= 10 or _NAME.fullmatch(words)):
        return "different in every row"
    if len(counts) > 20 and (counts == 1).sum() > len(present) / 2:
        return "different in most rows"
    return None


def mostly_numbers(column: ColumnInfo, codes: Array) -> list[str] | None:
    """If a text column is really numeric, its few non-numeric labels. Otherwise None."""
    labels = [str(label).strip() for label in column.labels[:1000]]
    numeric = np.array([bool(label and _QUANTITY.fullmatch(label)) for label in labels], bool)
    if numeric.sum() < _FEWEST_NUMBERS or not any(type(x) is str for x in column.labels[:1000]):
        return None
    counts = np.bincount(codes[codes < len(labels)].astype(np.intp), minlength=len(labels))
    others = [label for label, number in zip(labels, numeric, strict=True) if label and not number]
    if len(others) > max(2, len(labels) / 20):
        return None
    fractions = any("." in label or "," in label for label in set(labels) - set(others))
    # Grades such as 2, 3, 4 and "more" recur, and are categories. Measurements seldom do.
    varied = numeric.sum() > 20 or numeric.sum() > counts[numeric].sum() / 2
    # Whole numbers stored as text may well be codes, unless a stray word is what made them text.
    return others if varied and (fractions or others) and numeric.sum() > len(others) else None


_FEWEST_NUMBERS = 3
_QUANTITY = re.compile(r"[-+]?(0|[1-9]\d*)?([.,]\d+)*([eE][-+]?\d+)?")
