"""Samples a melody from a belief net trained on licks, with the chord bits clamped."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

import nblab as nl
from nblab.options import check
from nblab.worlds.jazz import encoding
from nblab.worlds.jazz.encoding import BITS, MELODY, REST, SLOTS, SUSTAIN
from nblab.worlds.jazz.notation import Note
from nblab.worlds.jazz.tunes import Leadsheet, leadsheet

TWO_FIVE_ONE = "Dm9 | G13 | CM7 | / |"


def student(
    tunes: Any,
    *,
    sizes: Iterable[int] = (150, 100),
    epochs: int | None = None,
    beats: int = 4,
    hop: int = 1,
    keys: int | Iterable[int] = 1,
    seed: int = 0,
) -> nl.Experiment:
    """An untrained belief net, with the `windows` of these tunes as its data.

    There is an RBM for each of `sizes`. They learn together or, given `epochs`, one by one for
    that long each, after which the last goes on.
    """
    sizes = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    if not sizes:
        raise ValueError("student's sizes must list at least one layer, such as (150, 100).")
    layers = [nl.RBM(size, epochs=epochs) for size in sizes]
    layers[-1].epochs = None
    data = encoding.windows(tunes, beats, hop, keys)
    # Windows overlap, so validation rows would leak into the training rows.
    return nl.Experiment(nl.Net(nl.Input(), *layers), data, validation=0, seed=seed)


def window_of(experiment: nl.Experiment) -> int | None:
    """The beats in the windows that it learns from, or None if its rows are not such windows."""
    shape = experiment.prepared.preparation.layout.row_shape or ()
    fits = len(shape) == 2 and shape[1] == BITS and shape[0] % SLOTS == 0
    return shape[0] // SLOTS if fits else None


def improvise(
    experiment: nl.Experiment,
    over: str | Leadsheet = TWO_FIVE_ONE,
    *,
    seed: int = 0,
    steps: int = 20,
    tries: int = 12,
) -> Leadsheet:
    """A new melody over the chords of `over`, a leadsheet or its text. Each seed gives another.

    The net samples a window for `steps` Gibbs steps, with the chord bits clamped. The window then
    moves on by half, and the melody so far is clamped too, unless it is all rests. Of `tries`
    samples for each window, the one with the fewest repeated notes and wide leaps is played. That
    choice ignores the chords.
    """
    window = window_of(check("improvise", "experiment", experiment, kind=nl.Experiment))
    if window is None:
        raise ValueError(
            "improvise needs a belief net that learns from jazz.windows, such as "
            f"jazz.student(jazz.licks()), but it was given {experiment!r}."
        )
    tune = over if isinstance(over, Leadsheet) else leadsheet(over)
    if not tune.chords:
        raise ValueError(f"improvise needs chords to play over, such as {TWO_FIVE_ONE!r}.")
    seeds = np.random.default_rng(check("improvise", "seed", seed, kind=int, range=(0, None)))
    tries = check("improvise", "tries", tries, kind=int, range=(1, 256))
    tune = replace(tune, notes=(), title=f"Take {seed}")
    score, width = encoding.encode(tune).astype(float), window * SLOTS
    slots, hop = len(score), max(window // 2, 1) * SLOTS
    # The last chord goes on until the last window is full.
    score = np.pad(score, ((0, max(width - slots, (width - slots) % hop)), (0, 0)), "edge")
    score[:, MELODY] = np.nan
    for first in range(0, len(score) - width + 1, hop):
        part, draw = score[first : first + width], int(seeds.integers(2**31))
        held, known = part.copy(), np.count_nonzero(~np.isnan(part[:, REST]))
        # Licks end in long rests, so a net that is given only rests would never play again.
        if afresh := part[:known, REST].all():
            held[:, MELODY] = np.nan
        samples = experiment.sample(tries, held.ravel(), steps=steps, seed=draw, probabilities=True)
        candidates = map(encoding.decode, np.reshape(samples, (tries, *part.shape)))
        line = min(candidates, key=_awkwardness)
        played = encoding.encode(Leadsheet(line, (), Fraction(window)))
        np.copyto(part, played, where=np.isnan(part))
        if afresh:  # Or a sampled note that is under way would decode as more of the rest.
            part[known, SUSTAIN] = 0
    notes = encoding.decode(score[: int(tune.beats * SLOTS)])
    return replace(tune, notes=notes)


def _awkwardness(line: Sequence[Note]) -> float:
    """The mean penalty of its intervals. One is added, or silence would always score best."""
    intervals = [abs(one.pitch - other.pitch) for one, other in pairwise(line)]
    faults = [3, *(max(interval - 5, 0) if interval else 5 for interval in intervals)]
    return sum(faults) / len(faults)
