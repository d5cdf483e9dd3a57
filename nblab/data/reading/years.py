"""Years of two digits: which field of a date holds them, and which century they are in."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nblab.data.reading.cell_kinds import MONTH
from nblab.data.reading.grid import Cells, matches
from nblab.data.tables.column_formats import ColumnFormat

Whole = NDArray[np.int64]

_FIELDS = r"^(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d\d?)\b"
_YEAR_FIRST = r"^(?P<before>)(?P<year>\d\d)(?P<after>[-/.]\d\d?[-/.]\d\d?\b.*)$"
_YEAR_LAST = (
    rf"^(?P<before>\d\d?/\d\d?/|\d\d[-.]\d\d[-.]|(?:\pL+,? )?\d\d?[ -]?{MONTH}[ -]?)"
    r"(?P<year>\d\d)(?P<after>(?:[T, ].*)?)$"
)


@dataclass
class ShortYears:
    """What was made of a column's two-digit years."""

    format: ColumnFormat = field(default_factory=ColumnFormat)
    note: str = ""
    doubt: str = ""
    """What the column leaves open, and the argument that settles it."""


def with_full_years(dates: Cells, like: ColumnFormat) -> tuple[Cells, ShortYears]:
    """Distinct dates, in the file's order, with every year written in four digits."""
    yearfirst = _year_is_first(dates, like.get("yearfirst", False if "dayfirst" in like else None))
    parts = pc.extract_regex(dates, _YEAR_FIRST if yearfirst else _YEAR_LAST)
    short = parts.drop_null()
    if not len(short):
        return dates, ShortYears()
    full, years = in_full(np.asarray(short.field("year").cast(pa.int64())), like)
    years.format["yearfirst"] = bool(yearfirst)
    if yearfirst is None:
        years.doubt = (
            "may have the year first or last, and the file does not settle which. Pass "
            "yearfirst=True or yearfirst=False."
        )
    pieces = short.field("before"), pa.array(full).cast(pa.string()), short.field("after")
    written = pc.binary_join_element_wise(*pieces, "")
    return pc.replace_with_mask(dates, parts.is_valid(), written), years


def in_full(years: Whole, like: ColumnFormat) -> tuple[Whole, ShortYears]:
    """Two-digit years as one unbroken run, which starts between 1930 and 2029 as in Excel.

    >>> [in_full(np.array(years), {})[0].tolist() for years in ([68, 69, 99, 0], [29, 30])]
    [[1968, 1969, 1999, 2000], [2029, 2030]]
    """
    seen = np.unique(years)
    gaps = np.diff(seen, prepend=seen[-1] - 100)
    start = 1930 + (seen[np.argmax(gaps)] - 30) % 100
    # The hundred years that another file's dates are put in have the run in their middle.
    first = like.get("first_year", int(start - (gaps.max() - 1) // 2))
    full = first + (years - first) % 100
    low, high = full.min(), full.max()
    found = ShortYears({"first_year": first}, f"{low} to {high}" if low < high else str(low))
    if "first_year" not in like and high >= (2040 if low >= 2000 else 2030):
        found.doubt = (
            f"has a year of two digits, and the file does not settle whether its years run from "
            f"{low} to {high}. Name the earliest: first_year={low}, or first_year=1925 for 1925 "
            "to 2024."
        )
    return full, found


def _year_is_first(dates: Cells, usual: bool | None) -> bool | None:
    """Whether dates such as 24/01/29 start with the year. None if that is open."""
    fields = pc.extract_regex(dates, _FIELDS).drop_null()
    if len(fields) <= len(dates) / 2:
        return False
    a, b, c = (np.asarray(fields.field(name).cast(pa.int64())) for name in "abc")
    possible = matches(fields.field("a"), r"\d\d") & (b >= 1) & (b <= 12) & (c >= 1) & (c <= 31)
    if ((a < 1) | (a > 31)).mean() > 0.1:
        return bool(possible.all())
    if not possible.all() or usual is not None:
        return bool(possible.all() and usual)
    first, *last = (_in_order(*order) for order in ((a, b, c), (c, b, a), (c, a, b)))
    # Days vary more than years do.
    days, years = len(np.unique(a)), len(np.unique(c))
    if first != any(last) and len(np.unique(a * 10_000 + b * 100 + c)) > 4:
        return False if any(last) else years > days or None
    dotted = matches(dates, r"\d+\..*").all()
    return False if days > years or (dotted and days == years) else None


def _in_order(year: Whole, month: Whole, day: Whole) -> bool:
    keys = pc.unique(pa.array(year * 10_000 + month * 100 + day))
    return len(set(np.sign(np.diff(keys)))) < 2
