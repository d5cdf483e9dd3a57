"""A leadsheet performed: as MIDI, or as sound from a small synthesiser."""

import io
import math
import wave
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

import numpy as np

from nblab.options import check
from nblab.worlds.jazz.chords import harmony
from nblab.worlds.jazz.notation import Chord, Note

RATE = 22_050
"""Samples a second."""
LONGEST_S = 600
TEMPOS = (20, 400)

_TICKS = 480  # In a beat.
_RELEASE_S = 0.12


@dataclass(frozen=True)  # This makes the fields read-only, as a Leadsheet's are.
class Playable(Protocol):
    """What playback reads of a `Leadsheet`."""

    notes: tuple[Note, ...]
    chords: tuple[Chord, ...]
    beats: Fraction
    title: str
    tempo: float
    meter: tuple[int, int]

    @property
    def bar(self) -> Fraction: ...


class Instrument(NamedTuple):
    name: str
    program: int
    """Its General MIDI sound, counted from 0."""
    loudness: float
    partials: dict[int, float]
    """The strength of each multiple of the pitch."""
    ring: float
    """Seconds in which the lowest partial fades to 1/e. Higher ones fade sooner."""


MELODY = Instrument("melody", 11, 1.0, {1: 1, 2: 0.3, 3: 0.08, 4: 0.25}, 0.9)
PIANO = Instrument("chords", 4, 0.2, {1: 1, 2: 0.4, 3: 0.15}, 0.8)
BASS = Instrument("bass", 32, 0.6, {1: 1, 2: 0.7, 3: 0.3, 4: 0.1}, 0.5)


class Stroke(NamedTuple):
    """One note as it is played, in beats."""

    start: float
    end: float
    pitch: int
    instrument: Instrument


def strokes(tune: Playable, swing: bool = True, band: bool = True) -> list[Stroke]:
    """The melody and, with `band`, a piano and a walking bass.

    `swing` makes the first of two eighths twice as long as the second. A beat that holds
    anything finer, such as a triplet, is played as written.
    """
    spans = [(note.start, note.start + note.length, note.pitch, MELODY) for note in tune.notes]
    finer = {math.floor(time) for span in spans for time in span[:2] if (2 * time).denominator > 1}

    def played(time: Any) -> float:
        late = swing and time % 1 == 0.5 and math.floor(time) not in finer
        return float(time) + late / 6

    every = [*spans, *(_accompaniment(tune) if band else ())]
    return [Stroke(played(start), played(end), *rest) for start, end, *rest in every]


def _accompaniment(tune: Playable) -> Iterator[tuple[Any, Any, int, Instrument]]:
    for start, length, symbol in tune.chords:
        chord, end = harmony(symbol), start + length
        if chord.bass is None:
            continue
        rising = sorted((tone - chord.bass) % 12 for tone in chord.tones)
        walk = [step for step in rising if step not in (1, 2)][:3]
        walk += walk[1:2]
        for beat in range(math.ceil(length)):
            now = start + beat
            low = 31 + (chord.bass - 31) % 12 + walk[beat % len(walk)]
            yield now, min(now + 1, end), low, BASS
            if beat % tune.bar == 0:
                # The bass has the root, so the piano leaves it out, below the melody's range.
                for tone in chord.tones - {chord.bass}:
                    yield now, min(now + tune.bar - 1 or now + 1, end), 52 + (tone - 52) % 12, PIANO


def _tempo(tune: Playable, tempo: float | None) -> float:
    chosen = tune.tempo if tempo is None else tempo
    return float(check("Playing", "tempo", chosen, kind=float, range=TEMPOS))


def sound(
    tune: Playable, tempo: float | None = None, swing: bool = True, band: bool = True
) -> np.ndarray:
    """Samples between -1 and 1, at `RATE` a second. `tempo` is in beats a minute."""
    beat = 60 / _tempo(tune, tempo)
    if (seconds := float(tune.beats) * beat) > LONGEST_S:
        raise ValueError(
            f"Sound can last {LONGEST_S} s at most, but this tune takes {seconds:,.0f} s. "
            "Play it faster, or save it as MIDI."
        )
    mixed = np.zeros(math.ceil((seconds + _RELEASE_S) * RATE) + 2, np.float32)
    for start, end, pitch, instrument in strokes(tune, swing, band):
        tone, first = _tone(pitch, (end - start) * beat, instrument), int(start * beat * RATE)
        mixed[first : first + len(tone)] += tone
    return mixed * np.float32(0.8 / max(float(abs(mixed).max()), 1.0))


def _tone(pitch: int, held: float, instrument: Instrument) -> np.ndarray:
    time = np.arange(int((held + _RELEASE_S) * RATE)) / RATE
    hertz = 440 * 2 ** ((pitch - 69) / 12)
    tone = np.zeros(len(time))
    for multiple, strength in instrument.partials.items():
        if multiple * hertz < RATE / 2:
            fading = np.exp(-time * multiple / instrument.ring)
            tone += strength * fading * np.sin(2 * np.pi * multiple * hertz * time)
    # A sudden start or stop would click.
    envelope = np.minimum(time / 0.005, 1) * np.clip(1 - (time - held) / _RELEASE_S, 0, 1) ** 2
    return np.asarray(instrument.loudness * envelope * tone, np.float32)


def wav(tune: Playable, **playing: Any) -> bytes:
    """`sound` as the contents of a WAV file."""
    samples, file = (sound(tune, **playing) * 32767).astype(np.int16), io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, RATE, len(samples), "NONE", ""))
        writer.writeframes(samples.tobytes())
    return file.getvalue()


def midi(
    tune: Playable, tempo: float | None = None, swing: bool = True, band: bool = True
) -> bytes:
    """The contents of a MIDI file, with a track for each instrument, the melody's first."""
    import mido

    song, file = mido.MidiFile(ticks_per_beat=_TICKS, charset="utf-8"), io.BytesIO()
    every = strokes(tune, swing, band)
    for channel, instrument in enumerate((MELODY, PIANO, BASS) if band else (MELODY,)):
        track = song.add_track(instrument.name)
        if instrument is MELODY:
            count, value = tune.meter
            track.append(mido.MetaMessage("text", text=tune.title))
            track.append(mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(_tempo(tune, tempo))))
            track.append(mido.MetaMessage("time_signature", numerator=count, denominator=value))
        track.append(mido.Message("program_change", channel=channel, program=instrument.program))
        # At the same tick, "note_off" sorts first, so a repeated note is not cut short.
        events = sorted(
            (round(time * _TICKS), kind, stroke.pitch)
            for stroke in every
            if stroke.instrument is instrument
            for time, kind in ((stroke.start, "note_on"), (stroke.end, "note_off"))
        )
        now, force = 0, round(40 + 60 * instrument.loudness)
        for tick, kind, pitch in events:
            track.append(
                mido.Message(kind, channel=channel, note=pitch, velocity=force, time=tick - now)
            )
            now = tick
    song.save(file=file)
    return file.getvalue()
