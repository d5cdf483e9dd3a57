"""Round numbers for axes and sliders."""

import math
from collections.abc import Sequence
from typing import Any

ONE_TWO_FIVE = (1, 2, 5)


def round_numbers(low: float, high: float, steps: Sequence[float] = ONE_TWO_FIVE) -> list[float]:
    """The `steps` times powers of ten, from the last up to `low` to the first from `high` on.

    >>> round_numbers(0.3, 7)
    [0.2, 0.5, 1.0, 2.0, 5.0, 10.0]
    """
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    numbers = [float(f"{step}e{power}") for power in powers for step in steps]
    first, last = max(n for n in numbers if n <= low), min(n for n in numbers if n >= high)
    return [n for n in numbers if first <= n <= last]


def log_ticks(low: float, high: float) -> list[float]:
    """Two to eight ticks for a logarithmic axis. The first and last enclose `low` and `high`.

    >>> log_ticks(2e-4, 0.4)
    [0.0001, 0.001, 0.01, 0.1, 1.0]
    """
    low, high = low / 1.02, high * 1.02  # so that a flat curve is not hidden by the frame
    for steps in (ONE_TWO_FIVE, (1, 3)):
        if len(ticks := round_numbers(low, high, steps)) <= 7:
            return ticks
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    stride = math.ceil((last - first) / 7)
    return [float(f"1e{power}") for power in range(first, last + stride, stride)]


def linear_ticks(low: float, high: float, most: int = 5) -> list[float]:
    """Evenly spaced round ticks, at most `most` gaps between `low` and `high`, and enclosing them.

    >>> linear_ticks(0, 130)
    [0.0, 50.0, 100.0, 150.0]
    """
    least_gap = (high - low) / most
    gap = round_numbers(least_gap, least_gap)[-1]
    steps = range(math.floor(low / gap), math.ceil(high / gap) + 1)
    return [float(f"{gap * step:.15g}") for step in steps]


def date_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    """Round dates around `low` to `high`, which are days since 1970, and their labels.

    >>> date_ticks(0, 125)[1]
    ['1970', 'Feb', 'Mar', 'Apr', 'May']
    """
    from matplotlib import dates

    locator: Any = dates.AutoDateLocator(minticks=3, maxticks=7)
    ticks = locator.tick_values(*dates.num2date([low, high]))
    return list(map(float, ticks)), dates.ConciseDateFormatter(locator).format_ticks(ticks)
