"""Dates as people write them. Whether the day comes first is settled by the whole column."""

import calendar
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nblab.data.reading.cells import NAMED_DATE, NO_NUMBER
from nblab.data.reading.grid import Cells, Mask, matches, without
from nblab.data.reading.numbers import cast

Moments = NDArray[np.datetime64]
Whole = NDArray[np.int64]

_MOMENT = "datetime64[us]"
_TIME = r"(?:(?:T|,? +)\d\d?:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d){_TIME}"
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
class Dated:
    """A column read with the day first and with the month first; NaT where that cannot be."""

    day_first: Moments
    month_first: Moments
    custom: bool | None = None
    """Whether the day comes first by the look of the column, should no single date show it."""
    zoned: bool = False

    @property
    def readable(self) -> Mask:
        return ~(np.isnat(self.day_first) & np.isnat(self.month_first))

    @property
    def doubtful(self) -> Mask:
        both = ~(np.isnat(self.day_first) | np.isnat(self.month_first))
        return np.asarray(both & (self.day_first != self.month_first))

    @property
    def orders(self) -> set[bool]:
        """The values of `dayfirst` that some cell cannot be read without."""
        day, month = ~np.isnat(self.day_first), ~np.isnat(self.month_first)
        return {
            order for order, only in ((True, day & ~month), (False, month & ~day)) if only.any()
        }

    def read(self, dayfirst: bool) -> Moments:
        pair = (self.day_first, self.month_first)
        first, second = pair if dayfirst else pair[::-1]
        return np.where(np.isnat(first), second, first)


def months(cells: Cells, *, expected: bool = False) -> Dated | None:
    """A column such as 1940.07, 2024-03, 03/2024 or Mar-24, if it runs as months do.

    Where dates are `expected`, a few are enough.
    """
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
    counts = 12 * (_in_full(years) - 1970) + numbers - 1
    may_be_days = not expected and all(_is_day(*pair) for pair in pairs)
    if may_be_days and not _fill_months(counts, 31 * numbers + years):
        return None
    firsts = pa.array(counts.astype("datetime64[M]").astype(_MOMENT))
    moments = np.asarray(firsts.take(pc.index_in(cells, distinct)))
    return Dated(moments, moments)


def month_or_day(cells: Cells) -> str | None:
    """A cell of a column such as Jan-21, which stays text unless `months` can tell its years."""
    distinct = _distinct_if_all(cells, _MONTH_OR_DAY)
    return None if distinct is None else str(distinct[0])


def _distinct_if_all(cells: Cells, pattern: str) -> Cells | None:
    """The distinct cells that are not gaps, if they all match. A few settle most columns."""
    for part in (cells[:20], cells):
        distinct = without(pc.unique(part), NO_NUMBER).drop_null()
        if not matches(distinct, pattern).all():
            return None
    return distinct if len(distinct) else None


def _year_and_month(cell: str) -> tuple[int, int]:
    numbers = [int(digits) for digits in re.findall(r"\d+", cell)]
    if len(numbers) == 2:
        return max(numbers), min(numbers)
    return numbers[0], [name[:3] for name in _NAMES].index(cell[:3].lower()) + 1


def _in_full(years: Whole) -> Whole:
    """Two-digit years as one unbroken run, which starts between 1930 and 2029 as in Excel.

    >>> _in_full(np.array([68, 69, 99, 0])).tolist(), _in_full(np.array([29, 30])).tolist()
    ([1968, 1969, 1999, 2000], [2029, 2030])
    """
    seen = np.unique(years % 100)
    start = seen[np.argmax(np.diff(seen, prepend=seen[-1] - 100))]
    return np.where(years < 100, 1930 + (start - 30) % 100 + (years - start) % 100, years)


def _is_day(day: int, month: int) -> bool:
    return 1 <= day <= calendar.monthrange(2000, month)[1]


def _fill_months(as_months: Whole, as_days: Whole) -> bool:
    """Whether cells such as Jan-21 leave few holes as months or quarters, and many as days."""
    as_months, as_days = np.unique(as_months), np.unique(as_days)
    step = np.gcd.reduce(np.diff(as_months), initial=6)
    holes = np.ptp(as_months) // step + 1 - len(as_months)
    return bool(holes <= len(as_months) and 2 * holes < np.ptp(as_days) + 1 - len(as_days))


def spelled_dates(cells: Cells, probe: Cells) -> Dated | None:
    """The column as dates, or None unless most of `probe`, a sample of it, looks like them."""
    if matches(probe, f"{_YEAR_FIRST}|{_YEAR_LAST}|{NAMED_DATE}").mean() <= 0.5:
        return None
    if (stamps := cast(cells, pa.timestamp("us"))) is not None:
        return Dated(np.asarray(stamps), np.asarray(stamps))
    distinct = pc.unique(cells).drop_null()
    where = np.asarray(pc.index_in(cells, distinct).fill_null(len(distinct)))
    year_last = matches(distinct, _YEAR_LAST)
    settled = _moments(distinct, matches(distinct, NAMED_DATE), "mixed")
    dashed = pc.replace_substring_regex(distinct, r"^(\d+)\D(\d+)\D(\d+)(?:,? +)?", r"\1-\2-\3 ")
    dashed = pc.utf8_trim(pc.replace_substring(dashed, " T", " "), " ")
    year_first = matches(distinct, _YEAR_FIRST)
    settled[:-1][year_first] = _iso(dashed, year_first)[:-1][year_first]
    # Two-digit years turn at 1969, as they do in C and Python.
    full = pc.replace_substring_regex(dashed, r"^(\d+-\d+-)(69|[7-9]\d)\b", r"\119\2")
    full = pc.replace_substring_regex(full, r"^(\d+-\d+-)(\d\d)\b", r"\120\2")
    readings = []
    for order in (r"\3-\2-\1", r"\3-\1-\2"):
        moments = _iso(pc.replace_substring_regex(full, r"^(\d+)-(\d+)-(\d+)", order), year_last)
        readings.append(np.where(np.isnat(settled), moments, settled)[where])
    custom = _custom(distinct.filter(pa.array(year_last)))
    return Dated(readings[0], readings[1], custom, bool(matches(probe, _ZONE).any()))


def _iso(texts: Cells, chosen: Mask) -> Moments:
    """Year-first texts as moments. Only the slow parser knows AM, PM and names of zones."""
    worded = chosen & matches(texts, r".*[A-Ya-y].*")
    possible = matches(texts, r"\d+-(?:0?[1-9]|1[0-2])-.*")  # It would swap day and month.
    quick = _moments(texts, chosen & ~worded, "ISO8601")
    return np.where(np.isnat(quick), _moments(texts, worded & possible, "mixed"), quick)


def _moments(texts: Cells, chosen: Mask, form: str) -> Moments:
    """The chosen texts as moments in UTC and the others as NaT, with one more NaT for gaps."""
    moments = np.full(len(texts) + 1, "NaT", _MOMENT)
    if chosen.any():
        values: Any = texts.filter(pa.array(chosen)).to_pandas()
        parsed = pd.to_datetime(values, format=form, errors="coerce", utc=True)
        moments[:-1][chosen] = parsed.dt.tz_localize(None).to_numpy(_MOMENT)
    return moments


def _custom(dates: Cells) -> bool | None:
    if matches(dates, r"\d+\..*").all():
        return True  # No country puts the month first and writes dots.
    fields = pc.extract_regex(dates, r"^(?P<a>\d+)\D(?P<b>\d+)\D(?P<year>\d+)")
    first, second, years = (
        set(pc.unique(fields.field(i).cast(pa.int64())).to_pylist()) for i in range(3)
    )
    if len(years) > 1 and {1} in (first, second) and len(first | second) >= 4:
        return first == {1}  # The first of each month, rather than a few days of each January.
    return None
