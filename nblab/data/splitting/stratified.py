"""Stratified random splits, and the seeded random numbers that data/ uses."""

import numbers
import zlib
from typing import Any

import numpy as np

from nblab.data.tables.feature_table import Array, Side

USUAL_SHARE = 0.2
FEWEST_ROWS_TO_SPLIT = 50
_MOST_NUMERIC_CLASSES = 20


def random_for(purpose: str, seed: int, *counts: int) -> np.random.Generator:
    """Random numbers unlike `default_rng(seed)`'s, which may have made the data themselves."""
    key = (zlib.crc32(purpose.encode()), *counts)
    return np.random.default_rng(np.random.SeedSequence(seed % 2**64, spawn_key=key))


def validation_share(validation: Any, rows: int, labelled: bool) -> float:
    if isinstance(validation, str) and validation == "auto":
        return USUAL_SHARE if labelled and rows >= FEWEST_ROWS_TO_SPLIT else 0.0
    if validation is None or validation is False:
        return 0.0
    if isinstance(validation, numbers.Real) and 0 <= float(validation) < 1:
        return float(validation)
    raise ValueError(
        'validation must be a share from 0 to below 1, a Data or "auto", '
        f"but it is {validation!r:.60}."
    )


def held_out_count(share: float, rows: int) -> int:
    if share and rows < 2:
        raise ValueError(
            f"validation={share} needs at least two usable rows, but there are {rows}. "
            "Pass validation=0."
        )
    return min(max(round(share * rows), 1), rows - 1) if share else 0


def class_codes(side: Side) -> Array | None:
    """A number for each row's class, or None if the columns hold quantities."""
    combined = np.zeros(len(side.values), np.intp)
    for column, values in zip(side.columns, side.values.T, strict=True):
        if column.kind == "category":
            codes = np.nan_to_num(values + 1).astype(np.intp)
        elif len(np.unique(values[:1000])) > _MOST_NUMERIC_CLASSES:
            return None
        else:
            distinct, codes = np.unique(values, return_inverse=True)
            if len(distinct) > min(_MOST_NUMERIC_CLASSES, len(values) / 2):
                return None
        combined = combined * (codes.max(initial=0) + 1) + codes
        if len(side.columns) > 1:
            combined = np.unique(combined, return_inverse=True)[1]
    return combined


def stratified(rows: Array, classes: Array | None, count: int, seed: int) -> Array:
    """About `count` of `rows`, at random, with each class in proportion.

    Every class keeps a row for training, so one with a single row is never held out.
    """
    # Each row has its own random number, so adding rows to a file does not move the others.
    draws = random_for("split", seed).random(rows[-1] + 1)

    def drawn(among: Array, count: int) -> Array:
        return np.asarray(among[np.argpartition(draws[among], count - 1)[:count]])

    if classes is None:
        return drawn(rows, count)
    sizes = np.bincount(classes)
    due = sizes * count / len(rows)
    room = np.maximum(sizes - 1, 0)
    taken = np.minimum(due.astype(np.intp), room)
    # What rounding down left over goes to the classes it cost the most.
    waiting = np.argsort(taken - due, kind="stable")
    taken[waiting[(taken < room)[waiting]][: count - taken.sum()]] += 1
    if not taken.any():
        return drawn(rows, count)
    # NumPy sorts small integers in linear time.
    by_class = rows[np.argsort(classes.astype(np.min_scalar_type(len(sizes))), kind="stable")]
    ends = np.cumsum(sizes)
    return np.concatenate(
        [drawn(by_class[ends[c] - sizes[c] : ends[c]], taken[c]) for c in np.flatnonzero(taken)]
    )
