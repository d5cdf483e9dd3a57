"""Licks to learn from, made up by a few rules of the bebop style."""

from fractions import Fraction

import numpy as np

from nblab.options import check
from nblab.worlds.jazz.notation import Note
from nblab.worlds.jazz.tunes import Leadsheet, leadsheet

_LOWEST, _HIGHEST = 60, 84
_EIGHTH = Fraction(1, 2)
_SCALE = [pitch for pitch in range(36, 108) if pitch % 12 in (0, 2, 4, 5, 7, 9, 11)]
_CHORD_TONES = ((2, 5, 9, 0), (7, 11, 2, 5), (0, 4, 7, 11))  # Of Dm7, G7 and CM7.
_LANDINGS = ((5, 9, 0, 2), (11, 5, 2), (4, 7, 11))  # The tones that a line prefers at each change.
_CHANGES = ("Dm7 | G7 | CM7 | / |", "Dm9 | G13 | CM9 | / |", "Dm9 | G13 | CM7 | / |")


def licks(count: int = 300, seed: int = 0) -> list[Leadsheet]:
    """Four-bar licks over ii-V-I in C.

    Each half bar starts on a chord tone. From there the line runs along the scale or the chord,
    or closes in on the next such tone from both sides. It comes to rest on the last chord.

    >>> licks(1)
    [<Leadsheet 'Lick 1': 4 bars, ... notes over ...>]
    """
    count = check("licks", "count", count, kind=int, range=(1, 10_000))
    random = np.random.default_rng(check("licks", "seed", seed, kind=int, range=(0, None)))
    changes = [leadsheet(text).chords for text in _CHANGES]
    return [
        Leadsheet(_line(random), changes[random.integers(3)], Fraction(16), f"Lick {number + 1}")
        for number in range(count)
    ]


def _line(random: np.random.Generator) -> tuple[Note, ...]:
    halves = int(random.choice([4, 5, 6], p=[0.3, 0.4, 0.3]))
    pitch = _near(int(random.integers(64, 80)), _LANDINGS[0], random)
    notes: list[Note] = []
    for half in range(halves):
        coming = min((half + 1) // 2, 2)
        aims = _CHORD_TONES[coming] if half % 2 == 0 and half < halves - 1 else _LANDINGS[coming]
        pitches, pitch = _figure(pitch, _CHORD_TONES[min(half // 2, 2)], aims, random)
        notes += _in_rhythm(pitches, Fraction(2 * half), random)
    end = Fraction(2 * halves)
    if random.random() < 0.5:  # The two falling eighths that gave bebop its name.
        lower = max(each for each in range(pitch - 1) if each % 12 in _CHORD_TONES[2])
        return (*notes, Note(end, _EIGHTH, pitch), Note(end + _EIGHTH, _EIGHTH, lower))
    return (*notes, Note(end, Fraction(int(random.integers(1, 4))), pitch))


def _figure(
    pitch: int, chord: tuple[int, ...], aims: tuple[int, ...], random: np.random.Generator
) -> tuple[list[int], int]:
    """Four pitches that start on `pitch`, and the one of `aims` that they lead to."""
    up = 1 if random.random() > (pitch - _LOWEST - 4) / (_HIGHEST - _LOWEST - 8) else -1
    kind = random.choice(["scale", "arpeggio", "enclosure"], p=[0.35, 0.35, 0.3])
    ladder = [each for each in _SCALE if kind == "scale" or each % 12 in chord or each == pitch]
    run = [ladder[ladder.index(pitch) + up * step] for step in range(4)]
    if kind != "enclosure":
        return run, _near(run[-1], aims, random)
    aim = _near(run[1], aims, random)
    above = next(each for each in _SCALE if each > aim)
    return [pitch, run[1] if run[1] != above else run[2], above, aim - 1], aim


def _near(pitch: int, classes: tuple[int, ...], random: np.random.Generator) -> int:
    """Another pitch in one of these classes, the likelier the nearer."""
    choices = [p for p in range(_LOWEST, _HIGHEST + 1) if p % 12 in classes and p != pitch]
    return min(choices, key=lambda other: abs(other - pitch) + 2 * random.random())


def _in_rhythm(pitches: list[int], start: Fraction, random: np.random.Generator) -> list[Note]:
    """Four pitches over two beats: mostly eighths, at times with a rest, a tie or a triplet."""
    first, second, third, fourth = pitches
    sixths = {  # Each pitch with its start and its length, in sixths of a beat.
        "even": [(first, 0, 3), (second, 3, 3), (third, 6, 3), (fourth, 9, 3)],
        "late": [(second, 3, 3), (third, 6, 3), (fourth, 9, 3)],
        "held": [(first, 0, 6), (third, 6, 3), (fourth, 9, 3)],
        "triplet": [(first, 0, 2), (second, 2, 2), (third, 4, 2), (fourth, 6, 6)],
    }
    odds = [0.7, 0.06, 0.14, 0.1] if start else [0.45, 0.45, 0.05, 0.05]
    chosen = sixths[str(random.choice(list(sixths), p=odds))]
    return [Note(start + Fraction(at, 6), Fraction(long, 6), pitch) for pitch, at, long in chosen]
