"""The spacing of a series' rows in time. Times are seconds since 1970 on the local clock."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nblab.data.tables.feature_table import SECONDS_A_DAY, Array
from nblab.data.tables.statistics import low_median, mode

_EVERY_DAY = "1111111"
_MOSTLY_UNBROKEN = 0.6  # Of a calendar's rows follow the row before with no period between.
_MOSTLY_ON_TIME = 0.9
_USUAL = 0.2  # A weekday or an hour counts if it has this share of the commonest one's rows.
_MOST_HOURS = 1440


@dataclass(frozen=True)
class Calendar:
    """The columns that hold a series' time, and the regular times at which rows are expected.

    >>> times = np.array(["2023-12-15", "2024-01-15", "2024-02-15", "2024-05-15"], "M8[s]")
    >>> monthly = Calendar.of(("day",), times := times.astype(float))
    >>> np.diff(monthly.periods(times)).tolist()
    [1.0, 1.0, 3.0]
    >>> print(monthly.later(times, -1, np.array([2])).astype("M8[s]"))
    ['2024-07-15T00:00:00']
    """

    columns: tuple[str, ...]
    """A column of dates; "" for the index; or a year's column, with those of its parts."""
    unit: Literal["months", "days", "seconds"] | None = None
    """None if the times are irregular. Each row then counts as one step."""
    step: float = 1
    """Months or seconds from one period to the next."""
    weekdays: str = _EVERY_DAY
    """From Monday, a 1 for each day that has rows."""
    parts: tuple[float, ...] = (0,)
    """When rows are expected: seconds into each of those days, or days into each month."""

    @classmethod
    def of(cls, columns: tuple[str, ...], times: Array, starts: Any = (0,)) -> "Calendar":
        """From rising times, in sequences that begin at `starts`."""
        steps = _steps_within(times, starts)
        if len(steps := steps[steps > 0]) < 2:
            return cls(columns)
        known = times[np.isfinite(times)]
        kinds = (_monthly, _on_some_days, _at_intervals)
        guesses = (kind(columns, known, steps) for kind in kinds)
        return next((each for each in guesses if each and each.fits(times, starts)), cls(columns))

    def fits(self, times: Array, starts: Any = (0,)) -> bool:
        steps = _steps_within(self.periods(times), starts)
        whole = np.round(steps)
        on_time = (np.abs(steps - whole) < 0.25) & (whole >= 1)
        return bool(
            self.unit
            and len(steps)
            and on_time.mean() >= _MOSTLY_ON_TIME
            and (whole == 1).mean() >= _MOSTLY_UNBROKEN
        )

    def periods(self, times: Array) -> Array:
        """Each time as a count of periods, from an arbitrary one. NaN stays NaN."""
        known = np.isfinite(times)
        times = np.where(known, times, 0)
        if self.unit == "months":
            months, days = _months_and_days(times)
            counts = months / self.step * len(self.parts) + _nearest(self.parts, days)
        elif self.unit == "days":
            days, seconds = np.divmod(times, SECONDS_A_DAY)
            open_days = np.busday_count("1970-01-01", _as_days(days), self.weekdays)
            counts = open_days * len(self.parts) + _nearest(self.parts, seconds)
        else:
            counts = times / self.step
        return np.where(known, counts, np.nan)

    def later(self, times: Array, row: int, periods: Array) -> Array:
        """The times so many `periods` after `times[row]`, following the pattern of `times`."""
        start, known = times[row], times[np.isfinite(times)]
        if self.unit is None:
            return np.asarray(start + periods * np.median(np.diff(known[-30:])))
        if self.unit == "seconds":
            return np.asarray(start + periods * self.step)
        parts = np.array(self.parts)
        if self.unit == "days":
            day, seconds = divmod(start, SECONDS_A_DAY)
            days, part = np.divmod(_nearest(parts, seconds) + periods, len(parts))
            dates = np.busday_offset(_as_days(day), days, "backward", self.weekdays)
            return np.asarray(dates.astype(np.int64) * SECONDS_A_DAY + parts[part])
        month, day = _months_and_days(start)
        steps, part = np.divmod(_nearest(parts, day) + periods, len(parts))
        days, roll = (parts[part], "") if len(parts) > 1 else _day_of_the_month(known)
        dates = _dates_in(month + steps * int(self.step), days, roll)
        return np.asarray(dates.astype(np.int64) * SECONDS_A_DAY + start % SECONDS_A_DAY)


def _steps_within(values: Array, starts: Any) -> Array:
    steps = np.delete(np.diff(values), np.asarray(starts[1:], np.intp) - 1)
    return np.asarray(steps[np.isfinite(steps)])


def _usual(values: Array) -> tuple[Array, Array]:
    distinct, counts = np.unique(values, return_counts=True)
    usual = counts >= _USUAL * counts.max()
    return distinct[usual], counts[usual]


def _nearest(parts: Any, values: Any) -> Any:
    return np.searchsorted((np.array(parts[1:]) + np.array(parts[:-1])) / 2, values)


def _as_days(days: Any) -> Any:
    return np.asarray(days).astype(np.int64).astype("M8[D]")


def _months_and_days(times: Any) -> tuple[Any, Any]:
    """Months since 1970, and days into the month from 0."""
    dates = _as_days(times // SECONDS_A_DAY)
    months = dates.astype("M8[M]")
    return months.astype(np.int64), (dates - months).astype(np.int64)


def _dates_in(months: Array, days: Any, roll: Any) -> Array:
    """A day past a month's end is its last. `roll` moves one off a weekend, within the month."""
    first, following = (np.asarray(months + n).astype("M8[M]").astype("M8[D]") for n in (0, 1))
    dates = np.minimum(first + np.asarray(days).astype(np.int64), following - 1)
    return np.asarray(np.busday_offset(dates, 0, roll) if roll else dates)


def _day_of_the_month(times: Array) -> tuple[int, str]:
    """The rule that gives most of these dates, such as the 15th or the last working day."""
    months, days = _months_and_days(times)
    dates = _as_days(times // SECONDS_A_DAY)
    rolls = ("", "modifiedfollowing", "modifiedpreceding")
    rules = [(day, roll) for roll in rolls for day in (30, mode(days))]
    return max(rules, key=lambda rule: int((_dates_in(months, *rule) == dates).sum()))


def _are_multiples(steps: Array) -> bool:
    return bool((steps % mode(steps) == 0).all())


def _monthly(columns: tuple[str, ...], times: Array, steps: Array) -> Calendar | None:
    if (usual := mode(steps) / SECONDS_A_DAY) < 9:
        return None
    months, days = _months_and_days(times)
    dates = _as_days(times // SECONDS_A_DAY)
    on_one_day = (_dates_in(months, days.max(), "") == dates).all()
    if _are_multiples(steps) and not on_one_day:  # Such as every four weeks.
        return None
    if usual >= 27:
        return Calendar(columns, "months", round(usual / 30.44))
    is_last = _dates_in(months, 30, "") == dates
    parts = _usual(np.where(is_last, 30, days))[0]
    return Calendar(columns, "months", parts=tuple(parts.tolist())) if len(parts) < 4 else None


def _on_some_days(columns: tuple[str, ...], times: Array, steps: Array) -> Calendar | None:
    """Working days, opening hours, or both."""
    if (usual := mode(steps)) >= 7 * SECONDS_A_DAY:
        return None
    days, seconds = np.divmod(times, SECONDS_A_DAY)
    hours, counts = _usual(seconds) if usual < SECONDS_A_DAY else ([mode(seconds)], [2])
    if len(hours) > _MOST_HOURS or np.median(counts) < 2:
        return None
    open_days = set(_usual((np.unique(days) + 3) % 7)[0].tolist())  # 1970 began on a Thursday.
    # Within a few weeks, a day may be absent each time by chance, but hardly the weekend.
    span = np.ptp(days)
    settled = span >= 21 or (span > 4 and open_days == {0, 1, 2, 3, 4})
    weekdays = "".join("01"[day in open_days] for day in range(7)) if settled else _EVERY_DAY
    if weekdays == _EVERY_DAY and len(hours) * usual >= SECONDS_A_DAY:
        return None
    return Calendar(columns, "days", weekdays=weekdays, parts=tuple(map(float, hours)))


def _at_intervals(columns: tuple[str, ...], times: Array, steps: Array) -> Calendar:
    return Calendar(columns, "seconds", float(low_median(steps)))
