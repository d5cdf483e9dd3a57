"""Names and counts, as errors and notes word them."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """Python's own number, truth value or text for NumPy's, whose repr names its type."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def listed(names: Iterable[Any], most: int = 8) -> str:
    """Names for a message.

    >>> listed("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    every = list(map(plain, names))
    shown = ", ".join(f"{name!r:.60}" for name in every[:most]) or "none"
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def printable(text: str) -> str:
    """With control characters escaped, which a terminal would obey and a workbook cannot store."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "line"), counted(1200, "line")
    ('1 line', '1,200 lines')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def written(number: float, digits: int) -> str:
    """At least `digits` significant digits, with no exponent for everyday sizes.

    Thousands are grouped from five digits on, which spares years.

    >>> [written(number, 4) for number in (1 / 3, 2009.0, 9999.7, 203060.4, 3e15)]
    ['0.3333', '2009', '10,000', '203,060', '3e+15']
    """
    if not 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number + 0.0:{',' * bool(abs(number) >= 1e4)}.{digits}g}"  # Adding 0 makes -0 0.
    return f"{number:,.0f}" if abs(round(number)) >= 1e4 else f"{number:.0f}"
