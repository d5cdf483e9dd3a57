"""Statistics for each column of a matrix with gaps, in float64. A column with no values gives 0."""

from typing import Any

import numpy as np

from nblab.data.tables.feature_table import Array
from nblab.data.tables.one_hot_matrix import OneHotMatrix

_CELLS = 2**18
"""Worked on at a time, so that the temporary arrays stay in the cache."""


def means(values: Array) -> Array:
    """The mean of each column.

    >>> means(np.array([[1, np.nan], [3, np.nan], [np.nan, np.nan]])).tolist()
    [2.0, 0.0]
    """
    return _mean_of_powers(values, np.zeros(values.shape[1]), 1)


def deviations(values: Array, mean: Array) -> Array:
    """The standard deviation of each column about `mean`."""
    # Taking off what is left of the mean makes a constant column come out as exactly 0.
    left = _mean_of_powers(values, mean, 1)
    return np.asarray(np.sqrt(np.maximum(_mean_of_powers(values, mean, 2) - left**2, 0)))


def extremes(values: Array) -> tuple[Array, Array]:
    """The smallest and the largest value of each column."""
    if isinstance(values, OneHotMatrix):
        low, high = extremes(values.stored)
        ends = [
            (low[place], high[place]) if column.on is None else (column.off, column.on)
            for place, column in enumerate(values.columns)
        ]
        both = np.repeat(ends, [column.width for column in values.columns], axis=0)
        return both[:, 0], both[:, 1]
    smallest = np.fmin.reduce(values, axis=0, initial=np.nan).astype(np.float64)
    largest = np.fmax.reduce(values, axis=0, initial=np.nan).astype(np.float64)
    return np.nan_to_num(smallest), np.nan_to_num(largest)


def only_holds(values: Array, first: float, second: float) -> Array:
    """Which columns hold nothing but these two numbers and gaps."""

    def holds(part: Array) -> Array:
        return np.asarray(((part == first) | (part == second) | np.isnan(part)).all(axis=0))

    # Nearly every column that fails does so in its first rows.
    answer = holds(values[:64])
    answer[answer] = holds(values[:, answer])
    return answer


def mode(values: Array) -> Any:
    """The commonest value of one column; of several, the smallest."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()].item()


def low_median(steps: Array) -> Any:
    """A median that really occurs, as the usual step between jittery time stamps should."""
    return np.sort(steps)[(len(steps) - 1) // 2]


def _mean_of_powers(values: Array, centre: Array, power: int) -> Array:
    total, count = np.zeros(values.shape[1]), np.full(values.shape[1], len(values))
    step = max(1, _CELLS // max(1, values.shape[1]))
    moved = power != 1 or centre.any()
    for start in range(0, len(values), step):
        part = values[start : start + step]
        part = (part - centre) ** power if moved else part
        sums = part.sum(axis=0, dtype=np.float64)
        if (gappy := np.isnan(sums)).any():
            sums[gappy] = np.nansum(part[:, gappy], axis=0, dtype=np.float64)
            count[gappy] -= np.isnan(part[:, gappy]).sum(axis=0)
        total += sums
    return np.asarray(total / np.maximum(count, 1))
