"""A melody over chords."""

import os
import textwrap
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from nblab import atomic
from nblab.display import Shown
from nblab.options import check
from nblab.worlds.jazz import chords as symbols
from nblab.worlds.jazz import notation
from nblab.worlds.jazz.notation import Chord, Note
from nblab.worlds.jazz.playing import TEMPOS, midi, wav

MOST_BEATS = 4096


@dataclass(frozen=True)
class Leadsheet(Shown):
    """One note at a time, over chords. A beat is a quarter note. Make one with `leadsheet`.

    At the end of a cell it shows a piano roll that can be played.
    """

    notes: tuple[Note, ...]
    chords: tuple[Chord, ...]
    beats: Fraction
    title: str = ""
    tempo: float = 140.0
    meter: tuple[int, int] = (4, 4)

    def __post_init__(self) -> None:
        check("A leadsheet", "tempo", self.tempo, kind=float, range=TEMPOS)
        if not 0 < self.beats <= MOST_BEATS:
            raise ValueError(
                f"A leadsheet needs notes or chords, and lasts {MOST_BEATS:,} beats at most, "
                f"but this one has {float(self.beats):,g}."
            )
        free = Fraction(0)
        for start, length, pitch in self.notes:
            check("A note", "MIDI pitch", pitch, kind=int, range=(0, 127))
            if start < free or length <= 0 or start + length > self.beats:
                raise ValueError(
                    f"A melody has one note at a time, within its {self.beats} beats, but the "
                    f"note at beat {start} lasts {length} and the one before ends at {free}."
                )
            free = start + length

    @property
    def bar(self) -> Fraction:
        """Beats in a bar."""
        return Fraction(4 * self.meter[0], self.meter[1])

    def transposed(self, semitones: int) -> "Leadsheet":
        """The same in another key."""
        by = check("transposed", "semitones", semitones, kind=int)
        notes = (note._replace(pitch=note.pitch + by) for note in self.notes)
        chords = (each._replace(symbol=symbols.transposed(each.symbol, by)) for each in self.chords)
        return replace(self, notes=tuple(notes), chords=tuple(chords))

    def on_chord(self) -> list[bool]:
        """For each note, whether it is a tone of the chord that sounds as it starts."""
        starts = [chord.start for chord in self.chords]

        def belongs(note: Note) -> bool:
            place = bisect_right(starts, note.start) - 1
            if place < 0 or note.start >= starts[place] + self.chords[place].length:
                return False
            return note.pitch % 12 in symbols.harmony(self.chords[place].symbol).tones

        return list(map(belongs, self.notes))

    def text(self) -> str:
        """What an `.ls` file of it holds."""
        title = " ".join(self.title.translate(str.maketrans("()", "[]")).split())
        head = f"(title {title})\n(meter {self.meter[0]} {self.meter[1]})\n(tempo {self.tempo:g})"
        chords = " ".join(notation.write_chords(self.chords, self.bar))
        melody = " ".join(notation.write_melody(self.notes, self.beats))
        lines = textwrap.TextWrapper(80, break_long_words=False, break_on_hyphens=False)
        return f"{head}\n\n{lines.fill(chords)}\n\n{lines.fill(melody)}\n"

    def save(self, path: str | os.PathLike[str], **playing: Any) -> None:
        """Write a `.mid`, `.wav` or `.ls` file. The first two take `tempo`, `swing` and `band`."""
        writers: dict[str, Any] = {".mid": midi, ".midi": midi, ".wav": wav}
        writers[".ls"] = lambda tune: tune.text().encode()
        if (suffix := Path(path).suffix.lower()) not in writers:
            raise ValueError(f"A leadsheet is saved as .mid, .wav or .ls, but not as {path}.")
        atomic.write_bytes(path, writers[suffix](self, **playing))

    def __repr__(self) -> str:
        over = " ".join(chord.symbol for chord in self.chords[:8]) + " …" * (len(self.chords) > 8)
        size = f"{float(self.beats / self.bar):g} bars, {len(self.notes)} notes"
        return (
            f"<Leadsheet{f' {self.title!r}' * bool(self.title)}: {size} over {over or 'nothing'}>"
        )


def leadsheet(text: str) -> Leadsheet:
    """A leadsheet from its text: chords start with a capital, and notes do not.

    >>> leadsheet("Dm7 G7 | CM7 |  f8 a8 c+8 e+8 d+4 b4 c+1")
    <Leadsheet: 2 bars, 7 notes over Dm7 G7 CM7>
    """
    words, settings = notation.split(check("leadsheet", "text", text, kind=str))
    try:
        count, value = map(int, settings.get("meter", "4 4").split())
        tempo = float(settings.get("tempo", Leadsheet.tempo))
    except ValueError:
        raise ValueError(f"Write (meter 4 4) and (tempo 140), not {settings!r:.120}.") from None
    check("A meter", "count", count, kind=int, range=(1, 32))
    check("A meter", "note value", value, choices=[1, 2, 4, 8, 16])
    notes, end = notation.read_melody([word for word in words if word[0].islower()])
    others = [word for word in words if not word[0].islower()]
    # Bar lines with no chord at all are only there to make a melody easier to read.
    chords = notation.read_chords(others, Fraction(4 * count, value)) if {*others} - {"|"} else []
    beats = max([end, *(chord.start + chord.length for chord in chords[-1:])])
    title = settings.get("title", "")
    return Leadsheet(tuple(notes), tuple(chords), beats, title, tempo, (count, value))


def read(path: str | os.PathLike[str]) -> list[Leadsheet]:
    """The leadsheet in an `.ls` file, or all those in a folder and below it, by name."""
    place = Path(path).expanduser()
    found = sorted(place.rglob("[!.]*.[lL][sS]")) if place.is_dir() else [place]
    if not found or not place.exists():
        raise ValueError(f"There is no leadsheet at {path}. Give an .ls file, or a folder of them.")
    tunes = []
    for file in found:
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            text = opened.read(notation.MOST_LETTERS + 1)
        try:
            tune = leadsheet(text)
        except ValueError as problem:
            raise ValueError(f"{file}: {problem}") from None
        tunes.append(replace(tune, title=tune.title or file.stem))
    return tunes


def several(tunes: Any) -> list[Leadsheet]:
    """One leadsheet or many, or their texts, as a list."""
    many = tunes if isinstance(tunes, Iterable) and not isinstance(tunes, str) else [tunes]
    listed = [leadsheet(tune) if isinstance(tune, str) else tune for tune in many]
    if not listed or not all(isinstance(tune, Leadsheet) for tune in listed):
        raise ValueError(
            f"Leadsheets are needed, as from jazz.read or jazz.licks, but this is {tunes!r:.60}."
        )
    return listed


def chord_tone_share(tunes: Any) -> float:
    """The share of the notes, of one leadsheet or many, that are tones of their chords."""
    hits = [hit for tune in several(tunes) for hit in tune.on_chord()]
    return sum(hits) / len(hits) if hits else float("nan")
