"""The text of a leadsheet, as Impro-Visor and RBM-Provisor write it. Times are in beats."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import groupby
from math import lcm
from typing import NamedTuple

from nblab.worlds.jazz.chords import LETTERS, NAMES, NO_CHORD, SIGNS, harmony

MOST_LETTERS = 1_000_000

_LENGTH = re.compile(r"([1-9]\d{0,3})(?:/([35]))?(\.{0,3})")
_NOTE = re.compile(r"([a-gr])([#b]?)(\+*|-*)(\d.*)?")
_SETTING = re.compile(r"\((title|tempo|meter)\s([^()]*)\)")
_TICKS = 1920  # Every length is a whole number of these to the beat.
_USUAL = [(value, tuplet) for value in (1, 2, 4, 8, 16, 32, 64) for tuplet in (None, "3")]
_EVERY = [(value, None) for value in range(1, 4 * _TICKS + 1) if 4 * _TICKS % value == 0]


class Note(NamedTuple):
    """`pitch` is a MIDI number: middle C is 60."""

    start: Fraction
    length: Fraction
    pitch: int


class Chord(NamedTuple):
    start: Fraction
    length: Fraction
    symbol: str


def split(text: str) -> tuple[list[str], dict[str, str]]:
    """The words outside round brackets, and the first title, tempo and meter inside them."""
    if len(text) > MOST_LETTERS:
        raise ValueError(f"A leadsheet has {MOST_LETTERS:,} letters at most, not {len(text):,}.")
    words, depth = [], 0
    for piece in re.findall(r"[()|,]|[^()|,\s]+", text):
        depth += (piece == "(") - (piece == ")")
        if depth < 0:
            raise ValueError("A round bracket is closed that was never opened.")
        if not depth and piece != ")":
            words.append("|" if piece == "," else piece)
    if depth:
        raise ValueError("A round bracket is opened and never closed.")
    return words, {name: value.strip() for name, value in reversed(_SETTING.findall(text))}


def read_melody(words: Sequence[str]) -> tuple[list[Note], Fraction]:
    """The notes, and the time at which the last note or rest ends."""
    notes, now = [], Fraction(0)
    for word in words:
        parts = _NOTE.fullmatch(word)
        tied = [_LENGTH.fullmatch(each) for each in (parts[4] or "8").split("+")] if parts else []
        lengths = [_beats(int(each[1]), each[2], each[3]) for each in tied if each]
        if not parts or not all(tied) or any(_TICKS % each.denominator for each in lengths):
            raise ValueError(
                f"{word!r:.40} is not a note. Write a letter from a to g, or r for a rest, then "
                "any # or b, a + or - for each octave, and a length: c8, f#+4, bb-8/3, r2+8."
            )
        length = sum(lengths, Fraction(0))
        if parts[1] != "r":
            octave = parts[3].count("+") - parts[3].count("-")
            pitch = 60 + 12 * octave + LETTERS[parts[1].upper()] + SIGNS[parts[2]]
            notes.append(Note(now, length, pitch))
        now += length
    return notes, now


def _beats(value: int, tuplet: str | None, dots: str = "") -> Fraction:
    squeeze = Fraction(int(tuplet) - 1, int(tuplet)) if tuplet else 1
    return Fraction(4, value) * squeeze * (2 - Fraction(1, 2 ** len(dots)))


def read_chords(words: Sequence[str], bar: Fraction) -> list[Chord]:
    """The chords of a bar share it equally. "/", or an empty bar, holds the last one."""
    bars: list[list[str]] = [[]]
    for word in words:
        if word == "|":
            bars.append([])
        else:
            bars[-1].append(word)
    chords: list[Chord] = []
    for number, symbols in enumerate(bars if bars[-1] else bars[:-1]):
        share = bar / max(len(symbols), 1)
        for place, symbol in enumerate(symbols or ["/"]):
            if symbol == "/" and chords:
                chords[-1] = chords[-1]._replace(length=chords[-1].length + share)
            else:
                harmony(named := NO_CHORD if symbol == "/" else symbol)
                chords.append(Chord(number * bar + place * share, share, named))
    return chords


def write_melody(notes: Sequence[Note], beats: Fraction) -> Iterator[str]:
    now = Fraction(0)
    for start, length, pitch in notes:
        if start > now:
            yield "r" + _length(start - now)
        octave = pitch // 12 - 5
        yield NAMES[pitch % 12].lower() + "+" * octave + "-" * -octave + _length(length)
        now = start + length
    if beats > now:
        yield "r" + _length(beats - now)


def _length(beats: Fraction) -> str:
    """
    >>> _length(Fraction(9, 2)), _length(Fraction(1, 3)), _length(Fraction(5, 6))
    ('1+8', '8/3', '4/3+16/3')
    """
    values, left = [], beats
    for value, tuplet in (*_USUAL, *_EVERY):
        # A triplet is taken only while what is left cannot be written without one.
        while (one := _beats(value, tuplet)) <= left and not (tuplet and left.denominator % 3):
            values.append(f"{value}/{tuplet}" if tuplet else str(value))
            left -= one
        if not left:
            return "+".join(values)
    raise ValueError(f"A length of {beats} beats cannot be written in a leadsheet.")


def write_chords(chords: Sequence[Chord], bar: Fraction) -> Iterator[str]:
    end = chords[-1].start + chords[-1].length if chords else 0
    starts = {number: list(own) for number, own in groupby(chords, lambda c: c.start // bar)}
    for number in range(-(-end // bar)):
        changes = {c.start / bar - number: c.symbol for c in starts.get(number, ())}
        shares = lcm(*(place.denominator for place in changes))
        yield from (changes.get(Fraction(place, shares), "/") for place in range(shares))
        yield "|"
