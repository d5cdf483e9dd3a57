"""RBM-Provisor's encoding of music: 12 time slots a beat, and 30 bits a slot."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nblab.data import Data
from nblab.options import check
from nblab.worlds.jazz.chords import harmony
from nblab.worlds.jazz.notation import Note
from nblab.worlds.jazz.tunes import Leadsheet, several

SLOTS, BITS = 12, 30
SUSTAIN, REST = 0, 1
PITCH, OCTAVE, CHORD = slice(2, 14), slice(14, 18), slice(18, 30)
MELODY = slice(18)
LOWEST = 48

MOST_BITS = 2**28
"""The most bits in a set of windows. Each is stored in four bytes."""


def encode(tune: Leadsheet) -> np.ndarray:
    """(slots, 30) bits: sustain, rest, 12 pitch classes, 4 octaves and 12 chord tones.

    The bits of a note or a rest stay on while it is sustained, and a rest has the second octave.
    Times go to the nearest slot, and a note beyond MIDI 48 to 95 to the nearest octave within.

    >>> from nblab.worlds.jazz import leadsheet
    >>> "".join(map(str, encode(leadsheet("C | d1"))[1]))
    '100010000000000100100010010000'
    """
    bits = np.zeros((_slot(tune.beats), BITS), np.uint8)
    bits[:, [SUSTAIN, REST, OCTAVE.start + 1]] = 1
    bits[:1, SUSTAIN] = 0
    for start, length, pitch in tune.notes:
        first, last = _slot(start), _slot(start + length)
        bits[first:last, REST : OCTAVE.stop] = 0
        bits[first : first + 1, SUSTAIN] = bits[last : last + 1, SUSTAIN] = 0
        bits[first:last, PITCH.start + pitch % 12] = 1
        bits[first:last, OCTAVE.start + min(max((pitch - LOWEST) // 12, 0), 3)] = 1
    for start, length, symbol in tune.chords:
        bits[_slot(start) : _slot(start + length), CHORD][:, list(harmony(symbol).tones)] = 1
    return bits


def _slot(beats: Fraction) -> int:
    return (2 * SLOTS * beats.numerator + beats.denominator) // (2 * beats.denominator)


def decode(bits: Any) -> tuple[Note, ...]:
    """The most likely melody for (slots, 30) bits or their probabilities.

    A note lasts until sustain is next off, and all its slots vote on its pitch. So any sample from
    a net decodes to one note at a time.
    """
    slots = np.asarray(bits, float)
    if slots.ndim != 2 or slots.shape[1] != BITS or not slots.size or np.isnan(slots).any():
        raise ValueError(f"decode takes (slots, {BITS}) bits with no gaps, but got {slots.shape}.")
    edges = [0, *(np.flatnonzero(slots[1:, SUSTAIN] < 0.5) + 1).tolist(), len(slots)]
    votes = np.add.reduceat(slots, edges[:-1])
    pitches = LOWEST + 12 * votes[:, OCTAVE].argmax(axis=1) + votes[:, PITCH].argmax(axis=1)
    sounding = votes[:, PITCH].sum(axis=1) > votes[:, REST]
    return tuple(
        Note(Fraction(first, SLOTS), Fraction(last - first, SLOTS), pitch)
        for (first, last), pitch, sounds in zip(
            pairwise(edges), pitches.tolist(), sounding, strict=True
        )
        if sounds
    )


def groups(beats: int = 4) -> list[tuple[int, int]]:
    """For `nl.RBM(groups=…)`: each slot of a window has a rest or else one pitch class."""
    beats = check("groups", "beats", beats, kind=int, range=(1, 64))
    return [(slot * BITS + REST, 13) for slot in range(beats * SLOTS)]


def windows(tunes: Any, beats: int = 4, hop: int = 1, keys: int | Iterable[int] = 1) -> Data:
    """A row for each stretch of `beats` beats, one every `hop` beats, shaped (slots, 30).

    `keys` says how many keys each tune is played in, from its own outwards by semitones; 12 is
    all. It may also list the transpositions, such as `[0, 5, -5]`.

    >>> windows("Dm7 | G7 | d1 g1", keys=12).row_shape
    (48, 30)
    """
    beats = check("windows", "beats", beats, kind=int, range=(1, 64))
    hop = check("windows", "hop", hop, kind=int, range=(1, None))
    listed, shifts = several(tunes), _shifts(keys)
    if short := [tune for tune in listed if tune.beats < beats]:
        raise ValueError(f"{short[0]!r} is shorter than a window of {beats} beats.")
    count = len(shifts) * sum((tune.beats - beats) // hop + 1 for tune in listed)
    if count * beats * SLOTS * BITS > MOST_BITS:
        raise ValueError(
            f"These would be {count:,} windows, which take more than 1 GB. "
            "Take a longer hop, or fewer keys or tunes."
        )
    played = (encode(tune.transposed(shift)) for tune in listed for shift in shifts)
    shape = beats * SLOTS, BITS
    cut = [sliding_window_view(bits, shape)[:: hop * SLOTS, 0] for bits in played]
    return Data(np.concatenate(cut), scale=None)


def _shifts(keys: int | Iterable[int]) -> list[int]:
    """
    >>> _shifts(4)
    [0, 1, -1, 2]
    """
    if isinstance(keys, Iterable) and (listed := list(keys)):
        return [check("windows", "key", key, kind=int, range=(-24, 24)) for key in listed]
    count = check("windows", "keys", keys, kind=int, range=(1, 12))
    return [(place + 1) // 2 * (1 if place % 2 else -1) for place in range(count)]
