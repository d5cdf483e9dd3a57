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
