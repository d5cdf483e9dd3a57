"""Splits a stream, and samples the rows that are kept in memory for fitting and validation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from nblab.data.plugins.categories import MOST_CLASSES
from nblab.data.splitting import stratified
from nblab.data.splitting.holdout import KEPT_SIDES, Split
from nblab.data.streams.stores import Store, stretches
from nblab.data.tables import conversion
from nblab.data.tables.feature_table import Array

SAMPLE_CELLS = 2**21
MOST_SAMPLE_ROWS = 20_000
FEWEST_SAMPLE_ROWS = 16


@dataclass(frozen=True)
class StreamSplit:
    """Training rows are `count` from position `first` on, except those among `validation`."""

    first: int
    count: int
    sample: Array
    """The training rows that the chain is fitted on."""
    validation: Array
    unlabelled: int = 0
    """How many rows have no target."""
    rows: int | None = None
    """How many training rows have one, if that is known."""
    note: str | None = None
    kept_sides: bool = False


def sample_size(store: Store) -> int:
    return max(FEWEST_SAMPLE_ROWS, min(MOST_SAMPLE_ROWS, SAMPLE_CELLS // max(1, store.width)))


def spread(first: int, stop: int, count: int, random: np.random.Generator) -> Array:
    """At most `count` rising positions, one at random from each equal part of the range."""
    edges = np.linspace(first, stop, min(count, stop - first) + 1).round().astype(np.int64)
    return random.integers(edges[:-1], edges[1:])


class LearnedSplit(NamedTuple):
    """The split under which a net has learned a stream, whose rows are known by position."""

    split: Split


def split_stream(
    store: Store, validation: object, labelled: bool, seed: int, rule: object
) -> StreamSplit:
    """`rule` is a saved `Split`, a `LearnedSplit` one, or else ignored."""
    share = stratified.validation_share(validation, store.rows, labelled)
    asked, most = stratified.held_out_count(share, store.rows), sample_size(store)
    note = None
    if asked > most:
        note = f"Validation uses {most:,} rows rather than {asked:,}, to keep memory bounded."
    if store.endless:
        held = min(asked, most)
        sample = np.arange(held, held + min(most, max(store.rows, 1000)))
        # Training begins after the sample, so that a generator object need not give it twice.
        return StreamSplit(int(sample[-1]) + 1, store.rows, sample, np.arange(held), note=note)
    random = stratified.random_for("split", seed)
    if store.overlap is None or not asked:
        count, held_out = store.rows, spread(0, store.rows, min(asked, most), random)
    else:
        count = store.rows - asked - store.overlap
        if isinstance(rule, LearnedSplit):
            count = min(max(count, rule.split.trained_until or 0), store.rows)
        first = min(count + store.overlap, store.rows)
        held_out = spread(first, store.rows, most, random)
        if count < 1:
            raise ValueError(f"Only {store.rows} windows are too few to split. Pass validation=0.")
    usual = asked if store.overlap is None else store.rows - count - store.overlap
    kept_sides = bool(asked) and usual != asked
    if isinstance(rule, LearnedSplit) and store.overlap is None:
        fresh, held_out = held_out, _unlearned(held_out, rule.split, store.rows)
        kept_sides = not np.array_equal(fresh, held_out)
    elif type(rule) is Split and rule.rows == store.rows and rule.trained_until:
        count, held_out = min(rule.trained_until, store.rows), rule.validation
        kept_sides = rule.kept_sides
    note = KEPT_SIDES if kept_sides else note
    examples, unlabelled, unusable = _scan_targets(store, count, held_out)
    if (
        store.overlap is None
        and type(rule) is not Split
        and len(others := np.setdiff1d(held_out, examples))
    ):
        # Every class keeps a row for training.
        held_out = others
    sample = np.setdiff1d(np.union1d(spread(0, count, most, random), examples), held_out)
    rows = count - int((held_out < count).sum()) - unlabelled
    rows += int(np.isin(unusable, held_out).sum())
    return StreamSplit(0, count, sample, held_out, unlabelled, rows, note, kept_sides)


def _unlearned(fresh: Array, earlier: Split, rows: int) -> Array:
    """As many as `fresh` at most, of those that were held out before and those added since."""
    held = np.append(earlier.validation[earlier.validation < rows], fresh[fresh >= earlier.rows])
    return held[np.linspace(0, len(held) - 1, min(len(held), len(fresh))).astype(np.intp)]


def _scan_targets(store: Store, count: int, held_out: Array) -> tuple[Array, int, Array]:
    """Reads every target once.

    Returns a row of each class, the number of rows with no target, and which of `held_out` those
    are. A sample alone would miss a rare class, and the net would have no output for it.
    """
    examples: dict[tuple[int, object], int] = {}
    quantities: set[int] = set()
    unlabelled, unusable = 0, [held_out[:0]]
    one = store.read_targets(np.arange(1))
    for positions in stretches(count, max(1, 2**18 // one.size)) if one is not None else ():
        y = conversion.as_matrix(np.asarray(store.read_targets(positions)))
        gaps = np.asarray(pd.isna(y)).any(axis=1)
        unlabelled += int(gaps.sum())
        unusable.append(np.intersect1d(positions[gaps], held_out))
        y, known = y[~gaps], positions[~gaps]
        if y.shape[1] > 1 and conversion.is_numeric(y):
            y = y.argmax(axis=1)[:, None] if y.shape[1] <= MOST_CLASSES else y[:, :0]
        for place in sorted(set(range(y.shape[1])) - quantities):
            firsts = pd.Series(y[:, place], known).drop_duplicates().head(MOST_CLASSES + 1)
            for row, value in zip(firsts.index, firsts, strict=True):
                examples.setdefault((place, value), row)
            if sum(column == place for column, _ in examples) > MOST_CLASSES:
                quantities.add(place)
    found = [row for (place, _), row in examples.items() if place not in quantities]
    return np.array(found, np.int64), unlabelled, np.concatenate(unusable)
