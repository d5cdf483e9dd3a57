"""Classifies single cells as values, words or gaps, which is enough to find a table."""

import datetime as dt
import re
from enum import Enum

MISSING_TEXT = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
)
"""Marks for a gap in any column."""

FLAGS = "bcdefnprsuz"
"""Statistical offices flag a number with letters: `101 b` is a break in a series, `: c` secret."""

FLAGGED = " " + "".join(f"{flag}?" for flag in FLAGS)
"""Several flags come in the order of the alphabet, which tells `5 bep` from `5 bed`."""

MISSING_NUMBER = MISSING_TEXT | {
    spelling
    for mark in (
        *("-", "--", "---", "----", "–", "—", ".", "..", "...", "…", ":", "*", "**", "/", r"\N"),
        *("na", "n.a.", "n/a", "n.d.", "k.A.", "none", "null", "nil", "nan", "NaT"),
        *("missing", "unknown", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
        *(f": {flag}" for flag in FLAGS),
    )
    for spelling in (mark, mark.upper(), mark.title())
}
"""Marks for a gap among numbers or dates. Among words they are words."""

ESCAPED_FORMULA = r"^'([-=+@])"
"""`nl.write` and other careful exporters put an apostrophe before what looks like a formula."""

AMBIGUOUS_NUMBER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
"""Such as 1.234, whose point may be a decimal sign or a thousands separator."""

CURRENCY = "(?:[A-Z]{0,2}[$€£¥₹₩₽]|EUR|USD|GBP|CHF)"
ZERO_AMOUNT = f"{CURRENCY} *[-–]|[-–] *{CURRENCY}"
"""Zero in a spreadsheet's Accounting format."""

UNIT = (
    rf"(?:{CURRENCY}|[%‰]|(?:°|deg) ?[CF]?|[kcmµμn]?[mgsVAWJ]|[km]?[lL]|[hkM]?Pa|[kM]?Wh|[kMG]?Hz"
    r"|[kKMG]B|k?m/[sh]|k?m[²³23]|h|min|sec|hours|days|years|lbs?|oz|ft|mph|ppm|kcal|pcs)"
)
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\.?"
NAMED_DATE = (
    rf"(?:[A-Z][a-z]{{2,8}},? )?(?:\d\d?[ -]?{MONTH}[ -]?(?:\d\d|\d{{4}})"
    rf"|{MONTH}(?: \d\d?,?)?[ -]\d{{4}})(?:,? \d\d?[:.].*)?"
)

_VALUE = re.compile(
    rf"[-+−(]?(?:{CURRENCY} *\(?| *)[-+−]?[.,]?\d"
    r"(?:[\d.,'’:/\u00a0\u202f-]|[ T](?=\d\d:)| (?=\d{3}\b))*"
    rf"(?:[eEdD+][-+]?[\d:]+)?\)?(?: *{CURRENCY}| ?(?:{UNIT}|[AP]M|[ZKMB*#])|{FLAGGED})?"
    r"|\d+[-/.]\d+[-/.]\d+,? \d\d?[:.][\d:.]+(?: ?[AaPp][Mm])?"
    rf"|{ZERO_AMOUNT}|{NAMED_DATE}|(?i:[-+]?inf(?:inity)?|true|false)"
)


class CellKind(Enum):
    EMPTY = "nothing"
    MARK = "a mark for a missing value"
    VALUE = "a number, a date, a time, true or false"
    WORD = "any other text"


def cell_kind(cell: str | None) -> CellKind:
    """
    >>> [cell_kind(cell).name for cell in ("", "n/a", "1.234,5 €", "31 Jan 2024", "NINO3.4")]
    ['EMPTY', 'MARK', 'VALUE', 'VALUE', 'WORD']
    """
    if not cell:
        return CellKind.EMPTY
    if cell in MISSING_NUMBER:
        return CellKind.MARK
    return CellKind.VALUE if len(cell) < 60 and _VALUE.fullmatch(cell) else CellKind.WORD


def cell_text(value: object) -> str:
    """A value as text. Sheets mix true numbers with typed ones, so all are parsed as text."""
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        in_doubt = text[-4:-3] == "." and re.fullmatch(AMBIGUOUS_NUMBER, text)
        return f"{text}0" if in_doubt else text  # A true 1.234 is no thousand.
    return cell_text(value.total_seconds()) if isinstance(value, dt.timedelta) else str(value)
