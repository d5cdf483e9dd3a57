"""The buttons, sliders and fields that drive an experiment."""

import difflib
import math
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import ipywidgets

from nblab.training.engine.divergence import DivergenceError
from nblab.training.experiment import Experiment
from nblab.ui.core import theme
from nblab.ui.core.forms import Binding, NumberField, SliderBinding, labelled
from nblab.ui.core.pace import PACES, Pace, training_rows
from nblab.ui.frames import View
from nblab.ui.lab.panel_state import OPTIONS, PanelState

_RUN = "Train from the first row, keeping the weights."

USUAL_SEEDS = 20
SEEDS = f"{USUAL_SEEDS} seeds"

LABELS = (
    *("Run", "Stop", "Continue", "Step", SEEDS, "Randomize", "Add noise", "Reload data"),
    *("Learning rate", "Momentum", "Pace", "Epochs", "Batch size", "Training rows", "Noise"),
    *("Refresh rate", "Learning", "Validation"),
)
"""Every control, as `hide` and `lock` name it."""

_FOLDED = (
    *("Momentum", "Pace", "Batch size", "Training rows", "Refresh rate", "Noise", "Add noise"),
    *("Reload data", "Learning", "Validation"),
)
"""Those that the Settings button folds out."""


class Controls(View):
    """Run, Stop and the knobs. Its widgets are in `buttons` and `fields`, by label.

    `epochs`, `pace`, `hide` and `lock` are as for `Lab`. With `on_seeds`, there is a "20 seeds"
    button that calls it. A Lab gives its own `state` and `runs`, which outlast these controls.
    """

    readout = True

    def __init__(
        self,
        experiment: Experiment,
        *,
        epochs: int | Literal["auto"] = "auto",
        pace: float | Literal["auto"] | None = "auto",
        hide: Collection[str] = (),
        lock: Collection[str] = (),
        on_seeds: Callable[[], object] | None = None,
        state: PanelState | None = None,
        runs: Pace | None = None,
    ) -> None:
        hidden, self._locked = chosen(hide, LABELS, "hide"), chosen(lock, LABELS, "lock")
        self._state, self._owns_state = state or PanelState(epochs=epochs, pace=pace), not state
        super().__init__(experiment)
        self.ready = True
        """Whether a run may start. The Lab says no while the net in its editor is half-built."""
        self.population: Any = None
        """The Lab's, if it has one. Stop stops that too."""
        if self._owns_state:
            self._state.suit(experiment, afresh=True)
        self._pace = runs or Pace(experiment, self._state["pace"])
        if runs is None:
            self.on_close(self._pace.close)
        self.buttons: dict[str, Any] = {}
        self.fields: dict[str, Any] = {}
        self.readouts: dict[str, Any] = {}
        """The field beside a slider, in which its number is typed."""
        self._bindings: list[tuple[str, Binding]] = []
        self.more = labelled(ipywidgets.ToggleButton, "Settings", "Show the other settings.")
        self._make_buttons(on_seeds)
        self._make_sliders()
        self._make_fields()
        self._lay_out(hidden)
        self.watch(experiment)
        if state is not None:
            self.scheduler.rate = min(self.scheduler.rate, state["refresh_rate"])

    def setting(self, name: str) -> Any:
        """The value of "epochs", "pace", "noise" or "refresh_rate"."""
        if name == "pace":
            return self._pace.value
        return (
            self.scheduler.rate if name == "refresh_rate" and self.watching else self._state[name]
        )

    def change(self, name: str, value: Any) -> None:
        """Set one of the settings that `setting` reads."""
        self._state.set(**{name: value})
        if name == "pace":
            self._pace.value = self._state[name]
        elif name == "refresh_rate":
            self.scheduler.rate = self._state[name]
        self.scheduler.wake()

    def picture(self) -> Any:
        """The settings in words, folded or not."""
        from nblab.ui.core.widget_pictures import parts_of

        fields = (self.readouts.get(label, field) for label, field in self.fields.items())
        return parts_of(*(field for field in fields if field.layout.display != "none"))

    def draw(self) -> None:
        running = self.experiment.running
        many = self.population is not None and self.population.running
        if not running:
            self._suit_the_data()
        idle = dict.fromkeys(("Run", "Continue", "Step"), running or not self.ready) | {
            "Stop": not (running or many),
            SEEDS: many or not self.ready,
            "Momentum": self.experiment.momentum is None,
            "Validation": self.experiment.prepared.validation is None,
        }
        for label, control in self._each_control():
            control.disabled = label in self._locked or idle.get(label, False)
        self.buttons["Run"].tooltip = _RUN if self.ready else "Finish the net in the editor first."
        for label, binding in self._bindings:
            if self.more.value or not (running and label in _FOLDED):
                binding.refresh()

    def _each_control(self) -> list[tuple[str, Any]]:
        return [*self.buttons.items(), *self.fields.items(), *self.readouts.items()]

    def _suit_the_data(self) -> None:
        if self._owns_state:
            self._state.suit(self.experiment)
        if self.experiment.pace is None and self._pace.value != self._state["pace"]:
            self._pace.value = self._state["pace"]

    def _run(self) -> None:
        self.experiment.stop()
        self.experiment.first_row()
        self._continue()

    def _stop(self) -> None:
        self.experiment.stop()
        if self.population is not None:
            self.population.stop()

    def _continue(self) -> None:
        self._pace.start(self.setting("epochs"))

    def _step(self) -> None:
        with suppress(DivergenceError):  # it becomes the experiment's status, which ScoreBar shows
            self.experiment.step()

    def _lay_out(self, hidden: Collection[str]) -> None:
        made = self.buttons | self.fields
        for label, readout in self.readouts.items():
            made[label] = theme.box("knob", readout, made[label])
        for label, control in (*self._each_control(), *made.items()):
            control.layout.display = "none" if label in hidden else None
        self.more.layout.display = "none" if set(_FOLDED) <= set(hidden) else None
        run = (button for label, button in self.buttons.items() if label not in _FOLDED)
        knobs = theme.box("fields", made["Learning rate"], made["Epochs"])
        folded = theme.box("fields", *(made[label] for label in _FOLDED))
        folded.add_class("nblab-settings").layout.display = "none"

        def fold(change: Any) -> None:
            folded.layout.display = None if change.new else "none"
            self.refresh()

        self.more.add_class("nblab-more").observe(fold, "value")
        self.fill(theme.box("toolbar", theme.box("row", *run), knobs, self.more), folded)

    def _make_buttons(self, on_seeds: Callable[[], object] | None) -> None:
        experiment = self.experiment

        def button(label: str, icon: str, tip: str, gesture: Callable[[], object]) -> None:
            self.buttons[label] = labelled(ipywidgets.Button, label, tip, icon=icon)
            self.buttons[label].on_click(lambda _: self.attempt(gesture))

        def add_noise() -> None:
            experiment.add_noise(self.setting("noise"))

        button("Run", "play", _RUN, self._run)
        button("Stop", "stop", "Stop after this step.", self._stop)
        button("Continue", "forward", "Train on from the next row.", self._continue)
        button("Step", "step-forward", "Learn from one batch.", self._step)
        button("Randomize", "", "Draw fresh weights.", experiment.randomize)
        if on_seeds is not None:
            tip = f"Train this net afresh from {SEEDS}, to see how much is luck."
            button(SEEDS, "", tip, on_seeds)
        button("Add noise", "", "Jolt the weights, to get out of a rut.", add_noise)
        button("Reload data", "", "Read the data again; keep the weights.", experiment.reload)
        self.buttons["Run"].button_style = "primary"

    def _make_sliders(self) -> None:
        rate = labelled(
            ipywidgets.FloatLogSlider,
            "Learning rate",
            "How far each step moves the weights.",
            min=-4,
            max=1,
            step=0.05,
            readout=False,
        )
        momentum = labelled(
            ipywidgets.FloatSlider,
            "Momentum",
            "How much of the last step is carried into the next.",
            max=0.99,
            step=0.01,
            readout=False,
        )
        pace = labelled(
            ipywidgets.SelectionSlider,
            "Pace",
            "Steps a second. It never changes the result.",
            options=_pace_stops(None),
        )
        for name, slider, read in (
            ("learning_rate", rate, self._read_rate),
            ("momentum", momentum, self._read_momentum),
        ):
            self._bind(slider, partial(read, slider), self._rate(name))
            label = slider.description
            field = labelled(NumberField, label, "Type any value, also beyond the slider's ends.")
            self._bind(
                field, partial(self._shown, name), self._typed(field, float, self._knob(name))
            )
        self.readouts["Momentum"].placeholder = "not used"
        self._bind(pace, partial(self._read_pace, pace), self._write_pace)

    def _make_fields(self) -> None:
        def own(name: str, label: str) -> None:
            field = labelled(NumberField, label, OPTIONS[name].help)
            write = self._typed(field, OPTIONS[name].kind, partial(self.change, name))
            self._bind(field, partial(self.setting, name), write)

        def rows(name: str, label: str, tip: str) -> None:
            field = labelled(NumberField, label, tip)
            write = self._typed(field, int, self._knob(name), empty="all rows")
            self._bind(field, partial(self._read_rows, name, field), write)

        def switch(name: str, label: str, tip: str) -> None:
            box = labelled(ipywidgets.Checkbox, label, tip, indent=False)
            self._bind(box, partial(self._read_switch, name), self._knob(name))

        own("epochs", "Epochs")
        rows("batch_size", "Batch size", "Rows in each step. Leave empty for all.")
        rows("training_rows", "Training rows", "Rows to train on. Leave empty for all.")
        own("noise", "Noise")
        own("refresh_rate", "Refresh rate")
        switch("learning", "Learning", "When off, a run only predicts.")
        switch("validating", "Validation", "Score the held-out rows after each epoch.")

    def _bind(self, control: Any, read: Callable[[], Any], write: Callable[[Any], object]) -> None:
        label = control.description
        (self.readouts if label in self.fields else self.fields)[label] = control
        kind = SliderBinding if control.has_trait("readout") else Binding
        self._bindings.append((label, kind(self, control, read, write)))

    @staticmethod
    def _typed(
        field: NumberField, kind: type, write: Callable[[Any], None], empty: str = ""
    ) -> Callable[[Any], None]:
        return lambda _: write(field.number(kind, empty))

    def _knob(self, name: str) -> Callable[[Any], None]:
        return partial(setattr, self.experiment, name)

    def _read_switch(self, name: str) -> bool:
        """With no rows held out, nothing is validated, whatever has been asked for."""
        idle = name == "validating" and self.experiment.prepared.validation is None
        return getattr(self.experiment, name) and not idle

    def _rate(self, name: str) -> Callable[[float], None]:
        """Twelve digits drop the noise of the slider's arithmetic, and keep what was typed."""
        return lambda value: setattr(self.experiment, name, float(f"{value:.12g}"))

    def _shown(self, name: str) -> float | None:
        """A rate as it was typed. One that a schedule worked out is cut to three digits."""
        rate: float | None = getattr(self.experiment, name)
        return rate if rate is None or rate == float(f"{rate:.6g}") else float(f"{rate:.3g}")

    # Each reader first makes room on its control for a value that was typed, or set in Python.

    def _read_rate(self, slider: Any) -> float:
        rate = self._shown("learning_rate") or 10**slider.min  # A log slider has no place for 0.
        if not 10**slider.min <= rate <= 10**slider.max:
            slider.min = min(slider.min, math.floor(math.log10(rate)))
            slider.max = max(slider.max, math.ceil(math.log10(rate)))
        return float(rate)

    def _read_momentum(self, slider: Any) -> float:
        momentum = self._shown("momentum") or 0
        slider.max = max(slider.max, momentum)
        return momentum

    def _read_pace(self, slider: Any) -> float:
        pace = self._pace.value or math.inf
        if all(pace != stop for _, stop in slider.options):
            slider.options = _pace_stops(pace)
        return pace

    def _write_pace(self, pace: float) -> None:
        self.change("pace", None if pace == math.inf else pace)

    def _read_rows(self, name: str, field: Any) -> int | None:
        there_are = training_rows(self.experiment)
        field.placeholder = f"all {there_are:,}" if there_are else "all"
        rows: int | None = getattr(self.experiment, name)
        return rows


def chosen(given: Collection[str], names: Collection[str], argument: str) -> frozenset[str]:
    """Those of `names` that are given, whatever the case.

    >>> sorted(chosen(["learning_rate", "RUN"], LABELS, "hide"))
    ['Learning rate', 'Run']
    """
    known = {name.lower(): name for name in names}
    found = set()
    for name in [given] if isinstance(given, str) or not isinstance(given, Collection) else given:
        key = str(name).lower().replace("_", " ")
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            advice = f"Did you mean {known[close[0]]!r}?" if close else f"It takes {[*names]}."
            raise ValueError(f"{argument}= knows nothing called {name!r:.60}. {advice}")
        found.add(known[key])
    return frozenset(found)


def _pace_stops(also: float | None) -> list[tuple[str, float]]:
    stops = sorted({*PACES, also or PACES[0]})
    return [*((f"{stop:,.10g} steps/s", stop) for stop in stops), ("full speed", math.inf)]
