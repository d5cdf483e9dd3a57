"""Detects tables that were lengthened by copying rows, as opposed to natural duplicates."""

import math

import numpy as np
import pandas as pd

_ODDS = 1000
"""A common factor of the duplicate counts is evidence of copying if chance is this unlikely."""
_MARGIN = 2
"""A safety factor for estimates that come from samples."""
_MARGIN_WITH_NO_SAMPLE = 100
"""Correlated columns may give this many times the duplicates that independent ones would."""


def size_without_copies(table: pd.DataFrame, sample: pd.DataFrame | None, *, series: bool) -> float:
    """How many rows `table` had before any were copied.

    `sample` has other rows of the same kind, with no copies. It shows how often rows are equal by
    nature, as they are where there are few columns with few values each.

    >>> table = pd.DataFrame(np.random.default_rng(0).random((50, 2)))
    >>> size_without_copies(pd.concat([table] * 300), None, series=False)
    50.0
    """
    counts = _counts(table)
    if (distinct := len(counts)) == len(table):
        return len(table)
    sampled = None if sample is None else _counts(sample)
    size = len(table) / (1 if _repeats_by_design(sampled, series) else _whole_copies(counts))
    # If two rows are equal with probability p, n rows have at least n / (1 + n p) distinct ones.
    chance = _chance_if_independent(table)
    if sampled is None:
        chance *= _MARGIN_WITH_NO_SAMPLE
    else:
        chance = _MARGIN * max(chance, _share_of_equal_pairs(sampled))
    largest = distinct / (1 - distinct * chance) if distinct * chance < 1 else math.inf
    return size if size <= _MARGIN * largest else largest


def _counts(table: "pd.DataFrame | pd.Series[float]") -> np.ndarray:
    """How often each distinct row occurs."""
    return pd.util.hash_pandas_object(table, index=False).value_counts().to_numpy()


def _whole_copies(counts: np.ndarray) -> int:
    factor = int(np.gcd.reduce(counts))
    return factor if (len(counts) - 1) * math.log(factor) >= math.log(_ODDS) else 1


def _repeats_by_design(sampled: np.ndarray | None, series: bool) -> bool:
    """Whether exact repeats are expected, as in a periodic series or a repeated truth table."""
    if sampled is None:
        return series
    return bool(sampled.min() > 1 if series else np.gcd.reduce(sampled) > 1)


def _share_of_equal_pairs(counts: np.ndarray) -> float:
    rows = int(counts.sum())
    return float((counts * (counts - 1.0)).sum() / max(1, rows * (rows - 1)))


def _chance_if_independent(table: pd.DataFrame) -> float:
    """The chance that two rows are equal if columns are independent. Copies do not alter it."""
    return math.prod(
        float(np.square(_counts(column) / len(table)).sum()) for _, column in table.items()
    )
