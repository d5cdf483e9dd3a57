"""Chord symbols, and the tones that they stand for."""

import re
from dataclasses import dataclass
from functools import lru_cache

LETTERS = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}
SIGNS = {"": 0, "#": 1, "b": -1}
NAMES = ("C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
NO_CHORD = "NC"

_CHANGE = re.compile(r"[#b](?:5|6|9|11|13)|sus[24]?|add9|alt|aug|no5|M7|\+")
_SYMBOL = re.compile(
    r"(?P<root>[A-G][#b]?)"
    r"(?P<kind>(?P<triad>m(?!aj)|o|dim|\+|aug|h)?(?P<major>M|maj)?(?P<top>69|6|7|9|11|13)?"
    rf"(?P<changes>(?:{_CHANGE.pattern})*))"
    r"(?:/(?P<bass>[A-G][#b]?))?"
)

# Each table is from a degree of the chord to its semitones above the root.
_PLAIN = {1: 0, 3: 4, 5: 7, 6: 9, 7: 10, 9: 2, 11: 5, 13: 9}
_TRIADS = {"m": {3: 3}, "h": {3: 3, 5: 6}, "+": {5: 8}, "aug": {5: 8}}
_TRIADS["o"] = _TRIADS["dim"] = {3: 3, 5: 6, 7: 9}
_TOPS = {"6": (6,), "69": (6, 9), "7": (7,), "9": (7, 9), "11": (7, 9, 11), "13": (7, 9, 13)}
_CHANGES = {
    "sus": {3: 5},
    "sus4": {3: 5},
    "sus2": {3: 2},
    "add9": {9: 2},
    "M7": {7: 11},
    "no5": {5: 0},
    "+": {5: 8},
    "aug": {5: 8},
    "alt": {5: 8, 7: 10, 9: 3},
}


def pitch_class(name: str) -> int:
    return (LETTERS[name[0].upper()] + SIGNS[name[1:]]) % 12


@dataclass(frozen=True)
class Harmony:
    """What a symbol means. All are pitch classes, in which C is 0; "NC" has none."""

    root: int | None
    bass: int | None
    tones: frozenset[int]


@lru_cache(1024)
def harmony(symbol: str) -> Harmony:
    """
    >>> [NAMES[tone] for tone in sorted(harmony("G13").tones)]
    ['D', 'E', 'F', 'G', 'A', 'B']
    """
    if symbol == NO_CHORD:
        return Harmony(None, None, frozenset())
    parts = _SYMBOL.fullmatch(symbol)
    if parts is None:
        raise ValueError(
            f"{symbol!r:.40} is not a chord that I know. Write a root and a kind, such as "
            f"C, Dm7, G13, BbM9, F#m7b5, Eo7, A7#9, Csus4 or C/E, or {NO_CHORD} for none."
        )
    steps = _PLAIN | _TRIADS.get(parts["triad"], {}) | ({7: 11} if parts["major"] else {})
    top = parts["top"] or "7" * (parts["triad"] == "h")
    degrees = {degree: steps[degree] for degree in (1, 3, 5, *_TOPS.get(top, ()))}
    altered = set()
    for change in _CHANGE.findall(parts["changes"]):
        if change in _CHANGES:
            degrees |= _CHANGES[change]
        else:  # Kept apart, since a chord can have both b9 and #9.
            degrees.pop(int(change[1:]), None)
            altered.add(_PLAIN[int(change[1:])] + SIGNS[change[0]])
    root, bass = pitch_class(parts["root"]), pitch_class(parts["bass"] or parts["root"])
    tones = {(root + step) % 12 for step in (*degrees.values(), *altered)}
    return Harmony(root, bass, frozenset({*tones, bass}))


def transposed(symbol: str, semitones: int) -> str:
    """
    >>> transposed("Dm7/A", 1)
    'Ebm7/Bb'
    """
    if not semitones % 12:
        return symbol
    return re.sub(
        r"(?:^|(?<=/))[A-G][#b]?",
        lambda name: NAMES[(pitch_class(name[0]) + semitones) % 12],
        symbol,
    )
