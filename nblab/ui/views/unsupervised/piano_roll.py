"""A piano roll that plays, for a leadsheet or for what a belief net is improvising."""

from typing import Any

from nblab.blocks.rbm import RBM
from nblab.training.experiment import Experiment
from nblab.ui.core import bundler, theme
from nblab.ui.core.panels import Panel
from nblab.ui.frames import View
from nblab.ui.sheets.settings import Control, Setting, Slider, button
from nblab.ui.sheets.sheet import SheetWidget
from nblab.ui.views.unsupervised.code_space import learners
from nblab.worlds import jazz
from nblab.worlds.jazz import playing
from nblab.worlds.jazz.chords import harmony
from nblab.worlds.jazz.improvising import TWO_FIVE_ONE, window_of
from nblab.worlds.jazz.playing import TEMPOS

_KEY = [("chord tone", theme.BLUE, "dot"), ("other note", theme.ORANGE, "dot")]


class Roll(SheetWidget):
    _esm = bundler.bundle("views/piano.js")
    _css = bundler.style("core/sheet.css", "views/piano.css")


def _range(tune: jazz.Leadsheet) -> tuple[int, int]:
    """The lowest and highest key. They move by half octaves, so they seldom do between takes."""
    pitches = [60, 84, *(note.pitch for note in tune.notes)]
    return min(pitches) // 6 * 6, -(-max(pitches) // 6) * 6


class Player(Panel):
    """Draws and plays `tune`. The sound is made here, so the page needs no synthesiser."""

    tune: jazz.Leadsheet

    tempo = Slider("Tempo", 140.0, range=TEMPOS)
    swing = Setting("Swing", True)
    band = Setting("Band", True)

    _settings: tuple[str, ...] = ("swing", "band", "tempo")
    _gestures: tuple[str, ...] = ("_send_sound", "_send_midi")

    def _open(self, settings: dict[str, Any]) -> None:
        self.chosen: dict[str, Any] = {}
        self.widget = Roll()
        self.fill(self.widget)
        self.widget.on_msg(self._gestured)
        try:
            self.set(**settings)
        except ValueError:
            self.close()
            raise

    def set(self, **settings: Any) -> None:
        """Change several settings at once. If one is refused, none changes."""
        if unknown := settings.keys() - self._settings:
            raise ValueError(f"There is no setting {min(unknown)!r}, only {self._settings}.")
        kind = type(self)
        self.chosen |= {name: getattr(kind, name).checked(self, v) for name, v in settings.items()}
        self.refresh()

    def refresh(self) -> None:
        self._deliver(self.tune.title or "Leadsheet")

    def _controls(self) -> list[Control]:
        settings = [getattr(type(self), name).control(self) for name in self._settings]
        return [*settings, button("_send_midi", "Save MIDI")]

    def _deliver(self, title: str, note: str = "") -> None:
        tune, widget, on_chord = self.tune, self.widget, self.tune.on_chord()
        notes = [
            [float(start), float(length), pitch, _KEY[not belongs][1]]
            for (start, length, pitch), belongs in zip(tune.notes, on_chord, strict=True)
        ]
        chords = [
            [float(start), float(length), symbol, sorted(harmony(symbol).tones)]
            for start, length, symbol in tune.chords
        ]
        share = f", {sum(on_chord) / max(len(notes), 1):.0%} of them on chord tones"
        with widget.hold_sync():
            widget.head = {"title": title, "key": _KEY, "note": note}
            widget.controls = [] if note else self._controls()
            widget.caption = f"{len(notes):,} notes{share * bool(chords and notes)}." * (not note)
            widget.frame = {"notes": notes, "chords": chords, "keys": _range(tune)} | {
                "beats": float(tune.beats),
                "bar": float(tune.bar),
            }

    def _performance(self) -> dict[str, Any]:
        return {"tempo": self.tempo, "swing": self.swing, "band": self.band}

    def _send_sound(self) -> None:
        sound = playing.wav(self.tune, **self._performance())
        self.widget.send({"sound": self.tempo, "frame": self.widget.frame}, [sound])

    def _send_midi(self) -> None:
        name = f"{self.tune.title or 'leadsheet'}.mid"
        self.widget.send({"file": name}, [playing.midi(self.tune, **self._performance())])

    def _gestured(self, widget: Any, message: dict[str, Any], buffers: Any) -> None:
        name, values = message["name"], message["values"]
        if name in self._gestures:
            self.attempt(getattr(self, name))
        else:
            self.attempt(lambda: self.set(**{name: values[0]}))
        widget.send({"done": True})

    def picture(self) -> Any:
        """The roll as a Matplotlib figure."""
        from nblab.sharing import pictures

        head, frame = self.widget.head, self.widget.frame
        if head["note"]:
            return pictures.words(head["note"], head["title"])
        key = {name: colour for name, colour, _ in _KEY}
        figure, axes = pictures.chart(head["title"], key, width=760, height=270)
        low, high = frame["keys"]
        for start, length, symbol, tones in frame["chords"][:128]:
            rows = [pitch for pitch in range(low, high + 1) if pitch % 12 in tones]
            axes.barh(rows, length, 0.9, start, color=theme.BLUE, alpha=0.1)
            axes.text(start, high + 1, symbol, size=pictures.SMALL, color=pictures.INK)
        if frame["notes"]:
            starts, lengths, pitches, colours = zip(*frame["notes"], strict=True)
            axes.barh(pitches, lengths, 1, starts, color=colours, edgecolor="white", linewidth=0.4)
        bars = range(0, -int(-frame["beats"] // frame["bar"]), 1 + int(frame["beats"] // 128))
        axes.set_xticks([bar * frame["bar"] for bar in bars], [str(bar + 1) for bar in bars])
        octaves = range(-(-low // 12) * 12, high + 1, 12)
        axes.set_yticks(octaves, [f"C{pitch // 12 - 1}" for pitch in octaves])
        axes.set(xlim=(0, frame["beats"]), ylim=(low - 0.5, high + 2.5))
        axes.grid(axis="x", color=pictures.RULE)
        return figure


class PianoRoll(Player):
    """A leadsheet's notes over time, with the tones of its chords shaded, and a Play button."""

    def __init__(self, tune: jazz.Leadsheet | str, **settings: Any) -> None:
        self.tune = tune if isinstance(tune, jazz.Leadsheet) else jazz.leadsheet(tune)
        super().__init__()
        self._open({"tempo": self.tune.tempo} | settings)


class Changes(Setting):
    """Chords to play over, as in a leadsheet."""

    def checked(self, view: Any, value: Any) -> Any:
        tune = jazz.leadsheet(super().checked(view, value))
        if not tune.chords or tune.beats > 128:
            raise ValueError(f"Write up to 32 bars of chords, such as {TWO_FIVE_ONE!r}.")
        return value


class Improviser(View, Player):
    """What a belief net improvises over some `chords`, as it learns. `tune` is the leadsheet."""

    lazy = shows_run = True
    period = 0.4

    chords = Changes("Chords", TWO_FIVE_ONE)
    take = Slider("Take", 0, range=(0, None))

    _settings = ("chords", "take", *Player._settings)
    _gestures = ("again", *Player._gestures)

    def __init__(self, experiment: Experiment, **settings: Any) -> None:
        self.tune = jazz.leadsheet(TWO_FIVE_ONE)
        super().__init__(experiment)
        self._open(settings)
        self.watch(experiment)

    @staticmethod
    def suits(experiment: Experiment) -> bool:
        return bool(learners(experiment, RBM) and window_of(experiment))

    def again(self) -> None:
        """Play another take."""
        self.take += 1

    def _controls(self) -> list[Control]:
        others = [each for each in super()._controls() if each["name"] != "take"]
        return [button("again", "Another take"), *others]

    def draw(self) -> None:
        with self.experiment.lock:
            suited = self.suits(self.experiment)
            if suited:
                self.tune = jazz.improvise(self.experiment, self.chords, seed=self.take)
            note = "" if suited else "Only a belief net that learns from jazz.windows improvises."
            self._deliver(f"Improvisation, take {self.take}", note)
