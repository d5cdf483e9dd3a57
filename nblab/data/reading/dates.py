"""Dates as people write them. Whether the day comes first is settled by the whole column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nblab.data.reading.cells import NAMED_DATE
from nblab.data.reading.grid import Cells, Mask, matches
from nblab.data.reading.numbers import cast

Moments = NDArray[np.datetime64]

_MOMENT = "datetime64[us]"
_TIME = r"(?:(?:T|,? +)\d\d?:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d){_TIME}"
_YEAR_MONTH = r"(?:1[6-9]|20)\d\d[-/.M](?:0[1-9]|1[0-2])"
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


def months(cells: Cells) -> Dated | None:
    """A column such as 1940.07 or 2024-03, if it runs through the calendar as months do."""
    if not matches(cells[:20].drop_null(), _YEAR_MONTH).all():
        return None
    distinct = pc.unique(cells).drop_null()
    if not matches(distinct, _YEAR_MONTH).all():
        return None
    pairs = [(int(cell[:4]), int(cell[5:])) for cell in distinct.to_pylist()]
    needed = 12 if matches(distinct, r".*\..*").any() else 2
    fiscal = all(month == (year + 1) % 100 for year, month in pairs)
    if fiscal or len({month for _, month in pairs}) < needed:
        return None
    days = pc.replace_substring_regex(cells, r"^(\d+)\D(\d+)$", r"\1-\2-01")
    moments = np.asarray(days.cast(pa.timestamp("us")))
    return Dated(moments, moments)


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
