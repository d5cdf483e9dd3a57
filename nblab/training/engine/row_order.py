"""Row numbers and positions in sequences, in the layout that the gather kernels expect."""

from typing import Any

import numpy as np

from nblab.kernels.cpu.copy_kernels import LOOK_AHEAD


def listing_of(rows: np.ndarray, before: int = 0, after: int = 0) -> np.ndarray:
    """Row numbers, with the first repeated `before` times, and the last at least `after`."""
    order = np.empty(before + len(rows) + after + LOOK_AHEAD, np.int32)
    order[:before], order[before + len(rows) :] = rows[0], rows[-1]
    order[before : before + len(rows)] = rows
    return order


def sequence_starts(ages: np.ndarray | None, rows: int) -> np.ndarray:
    """The first row of each sequence, and then `rows`."""
    restarts: Any = [] if ages is None else np.flatnonzero(np.diff(ages[:rows]) <= 0) + 1
    return np.array([0, *restarts, rows], np.int32)


def fresh_ages(ages: np.ndarray | None, rows: int) -> np.ndarray:
    """For each row, how many of these rows came before it in its sequence."""
    starts = sequence_starts(ages, rows)
    return np.asarray(np.arange(rows) - np.repeat(starts[:-1], np.diff(starts)), np.float32)
