"""Finds dependent rows, which a random split would leak from training into validation.

They are duplicates, rows that share an identifier, and rows of a regular run of dates.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nblab.data.splitting.stratified import FEWEST_ROWS_TO_SPLIT, random_for
from nblab.data.tables.feature_table import Array

FEWEST_PERIODS = 12
_LARGEST_GROUP = 20
_LONGEST_CHAIN = 8
_MOST_VARIANCE = 0.12
"""As a share of the mean count. Panel data stays below it with up to about 15% of rows absent."""
_COLUMNS_AT_ONCE = 4
_ROWS_TO_JUDGE_BY = 2000


def first_duplicates(columns: Sequence[Array]) -> Array | None:
    """For each row, the first that is the same in every column. None if there are no copies.

    Rows of a few possible values, such as XOR's, recur by chance, and are no copies.

    >>> first_duplicates([np.arange(103.0) % 100, np.arange(103.0) % 100 * 2])[98:].tolist()
    [98, 99, 0, 1, 2]
    >>> first_duplicates([np.arange(200.0) % 2, np.arange(200.0) % 3])
    """
    first = np.arange(len(columns[0]))
    alike, marks = first, np.zeros(len(first), np.uint64)
    # An image's first columns are all blank. In any other order, a few tell most rows apart.
    for done, place in enumerate(random_for("copies", 0).permutation(len(columns)), 1):
        marks = pd.util.hash_array(marks) + pd.util.hash_array(columns[place][alike])
        if done % _COLUMNS_AT_ONCE == 0 or done == len(columns):
            shared = pd.Index(marks).duplicated(keep=False)
            alike, marks = alike[shared], marks[shared]
            if not len(alike):
                return None
    _, starts, group = np.unique(marks, return_index=True, return_inverse=True)
    first[alike] = alike[starts][group]
    distinct = np.flatnonzero(first == np.arange(len(first)))
    judged = distinct[:: 1 + len(distinct) // _ROWS_TO_JUDGE_BY]
    shares = (np.unique(c[judged], return_counts=True)[1] / len(judged) for c in columns)
    equal_by_chance = len(distinct) * np.prod([share @ share for share in shares])
    return first if len(distinct) >= FEWEST_ROWS_TO_SPLIT and equal_by_chance < 0.1 else None


def row_groups(first: Array | None, identifiers: Sequence[Array]) -> Array | None:
    """`first_duplicates`, with rows that share an identifier joined too, as an invoice's lines are.

    >>> row_groups(np.array([0, 1, 1, 3]), [np.array([7, 7, np.nan, np.nan])]).tolist()
    [0, 0, 0, 3]
    """
    keys = [key for key in map(_group_key, identifiers) if len(pd.unique(key)) < len(key)]
    if not keys:
        return first
    # Only the finest counts: between them, two identifiers could chain all the rows together.
    key = max(keys, key=lambda key: len(pd.unique(key)))
    group = pd.Series(np.arange(len(key)))
    for _ in range(_LONGEST_CHAIN):
        before, group = group, group.groupby(key).transform("min")
        if first is None or (group := group.groupby(first).transform("min")).equals(before):
            break
    return group.to_numpy()


def _group_key(identifier: Array) -> Array:
    """A number that rows share if they share its value, unless that is a gap or a placeholder."""
    codes = pd.factorize(identifier)[0] + 1
    shared = (codes > 0) & (np.bincount(codes)[codes] <= _LARGEST_GROUP)
    return np.where(shared, -codes, np.arange(len(codes)))


def periods(dates: Array) -> Array | None:
    """Each row's period, counted from 0, if the dates are a calendar: evenly spaced, with about as
    many rows on one as on the next. Dates of orders or births are not. A row with no date gets 0.

    >>> periods(np.repeat(np.arange(12.0), 2)[::-1])[:5].tolist()
    [11, 11, 10, 10, 9]
    >>> periods(np.arange(30.0) ** 2)
    """
    known = ~np.isnan(dates)
    distinct, counts = np.unique(dates[known], return_counts=True)
    if len(distinct) < FEWEST_PERIODS or known.mean() < 0.9:
        return None
    steps = np.diff(distinct)
    # Months differ in length, and trading days skip weekends and holidays.
    even = np.isclose(steps, np.median(steps), rtol=0.12).mean() >= 0.7
    if not (even and _are_steady(counts)):
        return None
    return np.where(known, distinct.searchsorted(dates), 0)


def _are_steady(counts: Array) -> bool:
    """Whether the rows on each date are a panel with a few absent, and not random events.

    The variance of a count of events is at least its mean. That of a panel is far less.

    >>> _are_steady(np.array([5, 4, 5, 5, 9, 10, 9])), _are_steady(np.array([5, 9, 4, 10, 5, 9, 5]))
    (True, False)
    """
    # Each date is compared with the next, less the largest jumps, since shops open and close.
    jumps = np.sort(np.diff(counts) ** 2)[: int(0.9 * (len(counts) - 1))]
    mostly_equal = np.bincount(counts).max() >= 0.8 * len(counts)
    return bool(mostly_equal or jumps.mean() / 2 < _MOST_VARIANCE * counts.mean())
