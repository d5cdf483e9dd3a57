"""Finds the values that lie so far from all the others that they are unlikely to be data."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nblab.data.tables.feature_table import Array, Side
from nblab.data.tables.statistics import extremes

_FEWEST_ROWS = 10
_ROWS_TO_SCREEN_BY = 200
_MOST_OUTLIERS = 0.02  # As a share of the rows; but in any table there may be two.
_MOST_CODES = 0.4
_OUTLIER_JUMP = 25  # Times the range of all the other values. A heavy tail seldom jumps so far.
_CODE = re.compile(r"-?9{2,}(\.9+)?|-?9{2,}[78]|-(7{3,}|8{3,}|3276[78])|32767|65535")


class Outliers(NamedTuple):
    """The values of a column from `nearest` outwards."""

    column: str
    rows: Array
    nearest: float
    others: tuple[float, float]
    """The smallest and the largest of the remaining values."""
    is_code: bool
    """Whether they are one number, of the kind that stands for a gap."""


def outliers(side: Side) -> Iterator[Outliers]:
    if len(side.values) < _FEWEST_ROWS:
        return
    # Most columns are cleared at once: their extremes lie close to their middle half.
    sample = np.sort(side.values[:: 1 + len(side.values) // _ROWS_TO_SCREEN_BY], axis=0)
    known = np.maximum((~np.isnan(sample)).sum(axis=0) - 1, 0)
    places = (np.array([[0.25], [0.5], [0.75]]) * known).astype(np.intp)
    low, middle, high = np.take_along_axis(sample, places, axis=0)
    smallest, largest = extremes(side.values)
    for sign, ends, half in ((-1, smallest, high - middle), (1, largest, middle - low)):
        far = np.abs(ends - middle)
        lone_negative = (ends <= -99) & (low >= 0) & (far > 2 * half)
        for place in np.flatnonzero((far > 9 * half) | lone_negative):
            column = side.columns[place]
            if column.kind == "number" and (
                found := _at_the_top(sign * side.values[:, place], sign)
            ):
                yield found._replace(column=column.name)


def _at_the_top(values: Array, sign: int) -> Outliers | None:
    """`values` are the column's times `sign`."""
    known = values[~np.isnan(values)].astype(np.float64)
    if len(known) < _FEWEST_ROWS:
        return None
    top, bottom = known.max(), known.min()
    if not len(rest := known[known < top]):
        return None
    count, below = len(known) - len(rest), rest.max()
    code = float(sign * top)
    is_code = count <= _MOST_CODES * len(known) and _is_code(
        code, count, top - below, below - bottom, sign * below
    )
    if not is_code:
        most = max(2, int(_MOST_OUTLIERS * len(known)))
        highest = np.sort(np.partition(known, -most - 1)[-most - 1 :])
        jumps = np.diff(highest) > _OUTLIER_JUMP * (highest[:-1] - bottom)
        # A column that is nearly always one value, such as 0, has no range to go by.
        jumps &= highest[:-1] > bottom
        if not jumps.any() or len(np.unique(known[known <= highest[0]][:1000])) < 5:
            return None
        below, top = highest[jumps.argmax() :][:2]
    low, high = sorted((sign * bottom, sign * below))
    return Outliers("", np.flatnonzero(values >= top), sign * top, (low, high), is_code)


def _is_code(value: float, count: int, gap: float, spread: float, neighbour: float) -> bool:
    if _CODE.fullmatch(f"{value:.7g}"):
        return bool(gap > 2 * spread > 0 or (value < 0 <= neighbour and gap > spread / 4))
    return bool(count > 1 and value < 0 and value % 1 == 0 and gap > 3 * spread > 0)
