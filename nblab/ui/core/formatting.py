"""How numbers, cells, notes and errors are written for people to read."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.messages import written
from nblab.data.preparation.diagnostics import briefly

LONGEST = 200


def cell_text(value: Any) -> str | None:
    """A cell as a file would have it, or None for a gap.

    >>> [cell_text(v) for v in (12345678901.0, 0.1 + 0.2, np.nan, pd.Timestamp("2024-05-01"))]
    ['12345678901', '0.3', None, '2024-05-01']
    """
    if np.ndim(value) == 0 and pd.isna(value):
        return None
    if isinstance(value, float | np.floating):
        number = float(value)
        if number.is_integer() and abs(number) < 2**53:
            return str(int(number))
        return written(number, 7 if isinstance(value, np.float32) else 9).replace(",", "")
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    text = str(value)
    return text if len(text) <= LONGEST else f"{text[:LONGEST]}…"


def notes_html(notes: Sequence[str]) -> str:
    """The first is in sight, and the others fold out. Empty if there are none."""
    if not (lines := list(map(escape, briefly(notes)))):
        return ""
    if len(lines) == 1:
        return f'<p class="nblab-notes">{lines[0]}</p>'
    rest = "".join(f"<p>{line}</p>" for line in lines[1:])
    summary = f"<summary>{lines[0]} <b>and {len(lines) - 1} more</b></summary>"
    return f'<details class="nblab-notes">{summary}{rest}</details>'


def error_text(problem: BaseException) -> str:
    """An exception in words. nblab's own refusals need no class name in front."""
    plain = isinstance(problem, ValueError | ArithmeticError) and str(problem)
    return plain or f"{type(problem).__name__}: {problem}"
