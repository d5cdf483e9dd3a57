"""A piano roll that plays, for a leadsheet or for what a belief net is improvising."""

from typing import Any, ClassVar

import numpy as np

from nblab.blocks.rbm import RBM
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, theme
from nblab.ui.core.controls import Control, button
from nblab.ui.sheets.settings import Setting, Slider
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.unsupervised.code_space import learners
from nblab.worlds import jazz
from nblab.worlds.jazz import playing
from nblab.worlds.jazz.chords import harmony
from nblab.worlds.jazz.improvising import TWO_FIVE_ONE, window_of

_KEY = [("chord tone", theme.BLUE, "dot"), ("other note", theme.ORANGE, "dot")]
_BLACK_KEYS = (1, 3, 6, 8, 10)
_KEYBOARD = 0.03  # Its width, as a share of the tune's length.
_MOST_LABELS = 128


def roll(tune: jazz.Leadsheet) -> plots.Plot:
    """The notes by beat and pitch, over the tones of their chords and beside a keyboard."""
    # The ends move by half octaves, so they seldom do between takes.
    played = [60, 84, *(note.pitch for note in tune.notes)]
    pitches = range(min(played) // 6 * 6, -(-max(played) // 6) * 6 + 1)
    bottom, top, beats, bar = (
        pitches[0] - 0.5,
        pitches[-1] + 0.5,
        float(tune.beats),
        float(tune.bar),
    )
    left = -_KEYBOARD * min(beats, 40)

    def cells(spans: Any, colour: str, **style: Any) -> plots.Mark:
        boxes = [(at, pitch - 0.5, at + length, pitch + 0.5) for at, length, pitch in spans]
        return plots.bars(np.array(boxes, float), colour, **style)

    def rules(every: float, colour: str) -> plots.Mark:
        at = np.arange(0, beats + 1e-9, every)
        ends = np.tile([bottom, top, np.nan], len(at))
        return plots.mark("line", np.repeat(at, 3), ends, colour, width=0.75)

    tones = [
        (start, length, pitch)
        for start, length, symbol in tune.chords
        for pitch in pitches
        if pitch % 12 in harmony(symbol).tones
    ]
    starts, lengths = ([float(chord[part]) for chord in tune.chords] for part in (0, 1))
    named = {"texts": [symbol for *_, symbol in tune.chords], "rooms": lengths, "align": "left"}
    marks = [
        plots.bars([left, bottom, 0, top], "#f4f4f4"),
        cells([(left, -0.6 * left, key) for key in pitches if key % 12 in _BLACK_KEYS], "#222222"),
        cells(tones, f"{theme.BLUE}22"),
        rules(1, "#88888822"),
        rules(bar, "#88888899"),
        plots.mark("text", starts, top + 1.2, plots.INK, **named),
    ]
    notes = list(zip(tune.notes, tune.on_chord(), strict=True))
    for wanted, (_, colour, _) in zip((True, False), _KEY, strict=True):
        marks.append(cells([n for n, on in notes if on == wanted], colour, radius=3, gap=1))
    bars = range(0, -int(-beats // bar), 1 + int(beats // _MOST_LABELS))
    across = plots.named_axis("bar", left, beats, {n * bar: str(n + 1) for n in bars})
    octaves = {float(key): f"C{key // 12 - 1}" for key in pitches if key % 12 == 0}
    return plots.Plot(across, plots.named_axis("", bottom, top + 2.4, octaves), marks)


class Player(Sheet):
    """Draws and plays `tune`. The sound is made here, so the page needs no synthesiser."""

    module = "views/piano.js"
    styles = ("views/piano.css",)
    gestures: ClassVar[tuple[str, ...]] = ("_send_sound", "_send_midi")
    still_size = 760, 300

    tune: jazz.Leadsheet

    swing = Setting("Swing", True)
    band = Setting("Band", True)
    tempo = Slider("Tempo", 140.0, range=playing.TEMPOS)

    def controls(self) -> list[Control | None]:
        return [*super().controls(), button("_send_midi", "Save MIDI")]

    def compose(self) -> None:
        tune, notes = self.tune, len(self.tune.notes)
        self.key, self.plot = _KEY, roll(tune)
        self.frame = {"notes": [[float(at), float(length), key] for at, length, key in tune.notes]}
        share = f", {sum(tune.on_chord()) / max(notes, 1):.0%} of them on chord tones"
        self.caption = f"{notes:,} notes{share * bool(tune.chords and notes)}."

    def _performance(self) -> dict[str, Any]:
        return {"tempo": self.tempo, "swing": self.swing, "band": self.band}

    def _send_sound(self) -> None:
        self.widget.send({"sound": self.tempo}, [playing.wav(self.tune, **self._performance())])

    def _send_midi(self) -> None:
        name = f"{self.tune.title or 'leadsheet'}.mid"
        self.widget.send({"file": name}, [playing.midi(self.tune, **self._performance())])


class PianoRoll(Player):
    """A leadsheet's notes over time, with the tones of its chords shaded, and a Play button."""

    follows = None

    def __init__(self, tune: jazz.Leadsheet | str, **settings: Any) -> None:
        self.tune = tune if isinstance(tune, jazz.Leadsheet) else jazz.leadsheet(tune)
        self.heading = self.tune.title or "Leadsheet"
        super().__init__(None, **{"tempo": self.tune.tempo} | settings)


class Changes(Setting):
    """Chords to play over, as in a leadsheet."""

    def checked(self, view: Any, value: Any) -> Any:
        tune = jazz.leadsheet(super().checked(view, value))
        if not tune.chords or tune.beats > 128:
            raise ValueError(f"Write up to 32 bars of chords, such as {TWO_FIVE_ONE!r}.")
        return value


class Improviser(Player):
    """What a belief net improvises over some `chords`, as it learns. `tune` is the leadsheet."""

    heading = "Improvisation"
    gestures = ("again", *Player.gestures)
    shows_run = True
    period = 0.4

    tune = jazz.leadsheet(TWO_FIVE_ONE)

    chords = Changes("Chords", TWO_FIVE_ONE)
    take = Setting("Take", 0, range=(0, None))

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        suited = learners(experiment, RBM) and window_of(experiment)
        return "" if suited else "Only a belief net that learns from jazz.windows improvises."

    def again(self) -> None:
        """Play another take."""
        self.take += 1

    def controls(self) -> list[Control | None]:
        *performance, chords, _, save = super().controls()
        return [button("again", "Another take"), chords, *performance, save]

    def compose(self) -> None:
        self.tune = jazz.improvise(self.experiment, self.chords, seed=self.take)
        self.heading = f"Improvisation, take {self.take}"
        super().compose()
