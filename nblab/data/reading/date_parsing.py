"""Dates as people write them. The whole column settles the order of the fields and the century."""

import calendar
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nblab.data.reading.cell_kinds import MISSING_NUMBER, MONTH, NAMED_DATE
from nblab.data.reading.context import Choices
from nblab.data.reading.grid import Cells, Mask, factorized, matches, without
from nblab.data.reading.number_parsing import TwoReadings, cast
from nblab.data.tables.column_formats import ColumnFormat
from nblab.data.tables.time_index import MONTH_NAMES

Whole = NDArray[np.int64]

_FIELDS = r"^(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d\d?)\b"
_SHORT_YEAR_FIRST = r"^(?P<before>)(?P<year>\d\d)(?P<after>[-/.]\d\d?[-/.]\d\d?\b.*)$"
_SHORT_YEAR_LAST = (
    rf"^(?P<before>\d\d?/\d\d?/|\d\d[-.]\d\d[-.]|(?:\pL+,? )?\d\d?[ -]?{MONTH}[ -]?)"
    r"(?P<year>\d\d)(?P<after>(?:[T, ].*)?)$"
)

Moments = NDArray[np.datetime64]

_MOMENT = "datetime64[us]"
_TIME = r"(?:(?:T|,? +)\d\d?[:.]\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.]\d{{4}}{_TIME}"
_SHORT = rf"(?:\d\d?/\d\d?/\d\d|\d\d/\d\d?/\d|\d\d\.\d\d\.\d\d|\d\d-\d\d-\d\d){_TIME}"
_YEAR = r"(?:1[6-9]|20)\d\d"
_YEAR_MONTH = rf"{_YEAR}[-/.M](?:0[1-9]|1[0-2])"
_MONTH_YEAR = rf"(?:0?[1-9]|1[0-2])[-/]{_YEAR}"
_NAMES = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_NAME = rf"(?i:{'|'.join(_NAMES)})\.?(?:[-/ ]| ?['’])"
_MONTH_OR_DAY = rf"{_NAME}\d\d"
_ANY_MONTH = f"{_YEAR_MONTH}|{_MONTH_YEAR}|{_NAME}{_YEAR}|{_MONTH_OR_DAY}"
_ZONE = r".*:\d\d.*(?:Z|UTC|[-+]\d\d(?::?\d\d)?)"


@dataclass
class ShortYears:
    """What was made of a column's two-digit years."""

    format: ColumnFormat = field(default_factory=ColumnFormat)
    note: str = ""
    doubt: str = ""
    """What the column leaves open, and the argument that settles it."""
    choices: Choices | None = None


def with_full_years(dates: Cells, like: ColumnFormat) -> tuple[Cells, ShortYears]:
    """Distinct dates, in the file's order, with every year written in four digits."""
    yearfirst = _year_is_first(dates, like.get("yearfirst", False if "dayfirst" in like else None))
    parts = pc.extract_regex(dates, _SHORT_YEAR_FIRST if yearfirst else _SHORT_YEAR_LAST)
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
        years.choices = {"Year first": {"yearfirst": True}, "Year last": {"yearfirst": False}}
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
        found.choices = {f"Years from {n}": {"first_year": n} for n in (int(low), 1925)}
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


@dataclass
class ParsedDates(TwoReadings):
    """With the day first, and with the month first. The conventions are values of `dayfirst`."""

    conventions = (True, False)
    usual_dayfirst: bool | None = None
    """What the column as a whole suggests, should no single date show it."""
    note: str = ""
    """What was made of the cells, if that is not what they say."""
    years: ShortYears = field(default_factory=ShortYears)


def parse_months(cells: Cells, like: ColumnFormat) -> ParsedDates | None:
    """A column such as 1940.07, 2024-03, 03/2024 or Mar-24, if it runs as months do.

    Where the training rows had dates, a few are enough.
    """
    expected = like.get("kind") == "date"
    distinct = _distinct_if_all(cells, _ANY_MONTH)
    if distinct is None:
        return None
    pairs = [_year_and_month(cell) for cell in distinct.to_pylist()]
    if not expected and matches(distinct, _YEAR_MONTH).all():
        needed = 12 if matches(distinct, r".*\..*").any() else 2
        fiscal = all(month == (year + 1) % 100 for year, month in pairs)
        if fiscal or len({month for _, month in pairs}) < needed:
            return None
    years, numbers = np.array(pairs).T
    full, short, found = years.copy(), years < 100, ShortYears()
    if short.any():
        full[short], found = in_full(years[short], like)
    counts = 12 * (full - 1970) + numbers - 1
    may_be_days = not expected and all(_is_day(*pair) for pair in pairs)
    if may_be_days and not _fill_months(counts, 31 * numbers + years):
        return None
    firsts = pa.array(counts.astype("datetime64[M]").astype(_MOMENT))
    moments = np.asarray(firsts.take(pc.index_in(cells, distinct)))
    like_numbers = matches(distinct, r"\d+\.\d+").any()
    note = f"was read as months, so {distinct[0]} is a date" if like_numbers else ""
    return ParsedDates(moments, moments, note=note, years=found)


def month_or_day(cells: Cells) -> str | None:
    """A cell of a column such as Jan-21, which is text unless `parse_months` can tell its years."""
    distinct = _distinct_if_all(cells, _MONTH_OR_DAY)
    return None if distinct is None else str(distinct[0])


def _distinct_if_all(cells: Cells, pattern: str) -> Cells | None:
    """The distinct cells that are not gaps, if they all match. A few settle most columns."""
    for part in (cells[:20], cells):
        distinct = without(pc.unique(part), MISSING_NUMBER).drop_null()
        if not matches(distinct, pattern).all():
            return None
    return distinct if len(distinct) else None


def _year_and_month(cell: str) -> tuple[int, int]:
    numbers = [int(digits) for digits in re.findall(r"\d+", cell)]
    if len(numbers) == 2:
        return max(numbers), min(numbers)
    return numbers[0], MONTH_NAMES.index(cell[:3].lower()) + 1


def _is_day(day: int, month: int) -> bool:
    return 1 <= day <= calendar.monthrange(2000, month)[1]


def _fill_months(as_months: Whole, as_days: Whole) -> bool:
    """Whether cells such as Jan-21 leave few holes as months or quarters, and many as days."""
    as_months, as_days = np.unique(as_months), np.unique(as_days)
    step = np.gcd.reduce(np.diff(as_months), initial=6)
    holes = np.ptp(as_months) // step + 1 - len(as_months)
    return bool(holes <= len(as_months) and 2 * holes < np.ptp(as_days) + 1 - len(as_days))


def parse_dates(cells: Cells, probe: Cells, like: ColumnFormat) -> ParsedDates | None:
    """The column as dates, or None unless most of `probe`, a sample of it, looks like them."""
    if matches(probe, f"{_YEAR_FIRST}|{_YEAR_LAST}|{_SHORT}|{NAMED_DATE}").mean() <= 0.5:
        return None
    if (stamps := cast(cells, pa.timestamp("us"))) is not None:
        return ParsedDates(np.asarray(stamps), np.asarray(stamps))
    distinct, where = factorized(cells)
    distinct, years = with_full_years(_with_colons(distinct, probe), like)
    year_last = matches(distinct, _YEAR_LAST)
    settled = _moments(distinct, matches(distinct, NAMED_DATE), "mixed")
    dashed = pc.replace_substring_regex(distinct, r"^(\d+)\D(\d+)\D(\d+)(?:,? +)?", r"\1-\2-\3 ")
    dashed = pc.utf8_trim(pc.replace_substring(dashed, " T", " "), " ")
    year_first = matches(distinct, _YEAR_FIRST)
    settled[:-1][year_first] = _iso(dashed, year_first)[:-1][year_first]
    readings = []
    for order in (r"\3-\2-\1", r"\3-\1-\2"):
        moments = _iso(pc.replace_substring_regex(dashed, r"^(\d+)-(\d+)-(\d+)", order), year_last)
        readings.append(np.where(np.isnat(settled), moments, settled)[where])
    usual_dayfirst = _usual_dayfirst(distinct.filter(pa.array(year_last)))
    note = "was converted to UTC" if matches(probe, _ZONE).any() else ""
    return ParsedDates(readings[0], readings[1], usual_dayfirst, note, years)


def _with_colons(dates: Cells, probe: Cells) -> Cells:
    """18.30.00 and 18.30 after a date, as 18:30:00 and 18:30."""
    hour = r"(\d(?:T|,? +)\d\d?)\."
    if not matches(probe, f".*{hour}.*").any():
        return dates
    dates = pc.replace_substring_regex(dates, rf"{hour}(\d\d)\.(\d\d)", r"\1:\2:\3")
    return pc.replace_substring_regex(dates, rf"{hour}(\d\d)", r"\1:\2")


def _iso(texts: Cells, chosen: Mask) -> Moments:
    """Year-first texts as moments. Only the slow parser knows AM, PM and names of zones."""
    worded = chosen & matches(texts, r".*[A-Ya-y].*")
    possible = matches(texts, r"\d+-(?:0?[1-9]|1[0-2])-.*")  # It would swap day and month.
    strict = _moments(texts, chosen & ~worded, "ISO8601")
    return np.where(np.isnat(strict), _moments(texts, worded & possible, "mixed"), strict)


def _moments(texts: Cells, chosen: Mask, form: str) -> Moments:
    """The chosen texts as moments in UTC and the others as NaT, with one more NaT for gaps."""
    moments = np.full(len(texts) + 1, "NaT", _MOMENT)
    if chosen.any():
        values: Any = texts.filter(pa.array(chosen)).to_pandas()
        parsed = pd.to_datetime(values, format=form, errors="coerce", utc=True)
        moments[:-1][chosen] = parsed.dt.tz_localize(None).to_numpy(_MOMENT)
    return moments


def _usual_dayfirst(dates: Cells) -> bool | None:
    if matches(dates, r"\d+\..*").all():
        return True  # No country puts the month first and writes dots.
    fields = pc.extract_regex(dates, r"^(?P<a>\d+)\D(?P<b>\d+)\D(?P<year>\d+)")
    first, second, years = (
        set(pc.unique(fields.field(i).cast(pa.int64())).to_pylist()) for i in range(3)
    )
    if len(years) > 1 and {1} in (first, second) and len(first | second) >= 4:
        return first == {1}  # The first of each month, rather than a few days of each January.
    return None
