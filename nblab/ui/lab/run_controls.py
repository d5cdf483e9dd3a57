"""The buttons, sliders and fields that drive an experiment."""

import difflib
import math
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import ipywidgets

from nblab.options import Option
from nblab.training.engine.divergence import DivergenceError
from nblab.training.experiment import Experiment
from nblab.ui.core import theme
from nblab.ui.core.forms import Binding, SliderBinding, labelled
from nblab.ui.core.pace import PACES, Pace, enough_epochs, training_rows, watchable
from nblab.ui.frames import FASTEST, View

_SETTINGS: dict[str, Option[Any]] = {
    "epochs": Option(100, range=(1, None), help="How many epochs Run and Continue train for."),
    "noise": Option(0.2, range=(0, 10**6), help="The most that Add noise moves a weight by."),
    "refresh_rate": Option(FASTEST, range=(1, FASTEST), help="Frames drawn a second, at most."),
}
"""What belongs to the panel rather than to the experiment."""

_RUN = "Train from the first row, keeping the weights."

USUAL_SEEDS = 20
SEEDS = f"{USUAL_SEEDS} seeds"

LABELS = (
    *("Run", "Stop", "Continue", "Step", SEEDS, "Randomize", "Add noise", "Reload data"),
    *("Learning rate", "Momentum", "Pace", "Epochs", "Batch size", "Training rows", "Noise"),
    *("Refresh rate", "Learning", "Validation"),
)
"""Every control, as `hide` and `lock` name it."""

for _name, _option in _SETTINGS.items():
    _option.name = _name


class Controls(View):
    """Run, Stop and the knobs. Its widgets are in `buttons` and `fields`, by label.

    `epochs`, `pace`, `hide` and `lock` are as for `Lab`. With `on_seeds`, there is a "20 seeds"
    button that calls it.
    """

    def __init__(
        self,
        experiment: Experiment,
        *,
        epochs: int | Literal["auto"] = "auto",
        pace: float | Literal["auto"] | None = "auto",
        hide: Collection[str] = (),
        lock: Collection[str] = (),
        on_seeds: Callable[[], object] | None = None,
    ) -> None:
        hidden, self._locked = chosen(hide, LABELS, "hide"), chosen(lock, LABELS, "lock")
        super().__init__(experiment)
        self.ready = True
        """Whether a run may start. The Lab says no while the net in its editor is half-built."""
        self.population: Any = None
        """The Lab's, if it has one. Stop stops that too."""
        length = _checked("epochs", enough_epochs(experiment) if epochs == "auto" else epochs)
        self._automatic = {n for n, v in (("epochs", epochs), ("pace", pace)) if v == "auto"}
        self._rows = training_rows(experiment)
        if pace == "auto":
            pace = watchable(experiment, length)
        self._settings = {"epochs": length, "noise": _SETTINGS["noise"].default}
        self._pace = Pace(experiment, pace)
        self._started_the_run = False
        self.on_close(self._pace.close)
        self.on_close(experiment.observe(self._on_event))
        self.on_close(self._stop_own_run)
        self.buttons: dict[str, Any] = {}
        self.fields: dict[str, Any] = {}
        self._bindings: list[Binding] = []
        self.watch(experiment)
        rows = self._buttons(on_seeds), self._sliders(), self._fields()
        for label in hidden & (self.buttons | self.fields).keys():
            (self.buttons | self.fields)[label].layout.display = "none"
        self.fill(*rows)
        self.refresh()

    def setting(self, name: str) -> Any:
        """The value of "epochs", "pace", "noise" or "refresh_rate"."""
        return (self._settings | {"pace": self._pace.value, "refresh_rate": self.scheduler.rate})[
            name
        ]

    def change(self, name: str, value: Any) -> None:
        """Set one of the settings that `setting` reads."""
        self._automatic.discard(name)
        if name == "pace":
            self._pace.value = value
        elif name == "refresh_rate":
            self.scheduler.rate = _checked(name, value)
        else:
            self._settings[name] = _checked(name, value)
        self.scheduler.wake()

    def choices(self) -> dict[str, Any]:
        """`epochs` and `pace` as they are now, as keywords for the panel that follows this one."""
        made = {"epochs": self.setting("epochs"), "pace": self._pace.value}
        return {name: "auto" if name in self._automatic else now for name, now in made.items()}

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
        for label, control in (self.buttons | self.fields).items():
            control.disabled = label in self._locked or idle.get(label, False)
        self.buttons["Run"].tooltip = _RUN if self.ready else "Finish the net in the editor first."
        for binding in self._bindings:
            binding.refresh()

    def _suit_the_data(self) -> None:
        """What was chosen for XOR's four rows does not suit a real table, nor the other way."""
        experiment = self.experiment
        before, self._rows = self._rows, training_rows(experiment)
        if before != self._rows and "epochs" in self._automatic:
            self._settings["epochs"] = enough_epochs(experiment)
        if before != self._rows and "pace" in self._automatic and experiment.pace is None:
            self._pace.value = watchable(experiment, self.setting("epochs"))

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
        self._started_the_run = self.experiment.running

    def _step(self) -> None:
        with suppress(DivergenceError):  # it becomes the experiment's status, which ScoreBar shows
            self.experiment.step()

    def _on_event(self, event: str) -> None:
        if event == "stopped":
            self._started_the_run = False

    def _stop_own_run(self) -> None:
        """A run must not outlive the only Stop button that the user knows of."""
        if self._started_the_run:
            self.experiment.stop()

    def _buttons(self, on_seeds: Callable[[], object] | None) -> Any:
        experiment = self.experiment

        def button(label: str, icon: str, tip: str, gesture: Callable[[], object]) -> Any:
            made = self.buttons[label] = labelled(ipywidgets.Button, label, tip, icon=icon)
            made.on_click(lambda _: self.attempt(gesture))
            return made

        def add_noise() -> None:
            experiment.add_noise(self.setting("noise"))

        run = theme.box(
            "row",
            button("Run", "play", _RUN, self._run),
            button("Stop", "stop", "Stop after this step.", self._stop),
            button("Continue", "forward", "Train on from the next row.", self._continue),
            button("Step", "step-forward", "Learn from one batch.", self._step),
        )
        if on_seeds is not None:
            tip = f"Train this net afresh from {SEEDS}, to see how much is luck."
            run.children += (button(SEEDS, "clone", tip, on_seeds),)
        shake = theme.box(
            "row",
            button("Randomize", "", "Draw fresh weights.", experiment.randomize),
            button("Add noise", "", "Jolt the weights, to get out of a rut.", add_noise),
            button("Reload data", "", "Read the data again; keep the weights.", experiment.reload),
        )
        self.buttons["Run"].button_style = "primary"
        return theme.box("toolbar", run, shake)

    def _sliders(self) -> Any:
        rate = labelled(
            ipywidgets.FloatLogSlider,
            "Learning rate",
            "How far each step moves the weights.",
            min=-4,
            max=1,
            step=0.05,
            readout_format=".3g",
        )
        momentum = labelled(
            ipywidgets.FloatSlider,
            "Momentum",
            "How much of the last step is carried into the next.",
            max=0.99,
            step=0.01,
            readout_format=".3g",
        )
        pace = labelled(
            ipywidgets.SelectionSlider,
            "Pace",
            "Steps a second. It never changes the result.",
            options=_pace_stops(None),
        )
        self._bind(rate, partial(self._read_rate, rate), self._rate("learning_rate"))
        self._bind(momentum, partial(self._read_momentum, momentum), self._rate("momentum"))
        self._bind(pace, partial(self._read_pace, pace), self._write_pace)
        return theme.box("fields", rate, momentum, pace).add_class("nblab-sliders")

    def _fields(self) -> Any:
        experiment = self.experiment

        def own(name: str, label: str, kind: Any = ipywidgets.IntText, **traits: Any) -> Any:
            field = labelled(kind, label, _SETTINGS[name].help, **traits)
            return self._bind(field, partial(self.setting, name), partial(self.change, name))

        def rows(name: str, label: str, tip: str) -> Any:
            field = labelled(ipywidgets.Text, label, tip, continuous_update=False)
            return self._bind(
                field,
                partial(self._read_rows, name, field),
                lambda typed: setattr(experiment, name, _count(typed, label)),
            )

        def switch(name: str, label: str, tip: str) -> Any:
            box = labelled(ipywidgets.Checkbox, label, tip, indent=False)
            return self._bind(box, partial(self._read_switch, name), self._knob(name))

        return theme.box(
            "fields",
            own("epochs", "Epochs"),
            rows("batch_size", "Batch size", "Rows in each step. Leave empty for all."),
            rows("training_rows", "Training rows", "Rows to train on. Leave empty for all."),
            own("noise", "Noise", ipywidgets.FloatText, step=0.05),
            own("refresh_rate", "Refresh rate"),
            theme.box(
                "row",
                switch("learning", "Learning", "When off, a run only predicts."),
                switch("validating", "Validation", "Score the held-out rows after each epoch."),
            ),
        ).add_class("nblab-settings")

    def _bind(self, control: Any, read: Callable[[], Any], write: Callable[[Any], object]) -> Any:
        self.fields[control.description] = control
        kind = SliderBinding if control.has_trait("readout") else Binding
        self._bindings.append(kind(self, control, read, write))
        return control

    def _knob(self, name: str) -> Callable[[Any], None]:
        return partial(setattr, self.experiment, name)

    def _read_switch(self, name: str) -> bool:
        """With no rows held out, nothing is validated, whatever has been asked for."""
        idle = name == "validating" and self.experiment.prepared.validation is None
        return getattr(self.experiment, name) and not idle

    def _rate(self, name: str) -> Callable[[float], None]:
        """Twelve digits drop the noise of the slider's arithmetic, and keep what was typed."""
        return lambda value: setattr(self.experiment, name, float(f"{value:.12g}"))

    # Each reader first makes room on its control for a value that was set in Python.

    def _read_rate(self, slider: Any) -> float:
        rate = self.experiment.learning_rate
        # A log slider has no place for 0, so there the label gives the value instead.
        slider.readout = rate > 0
        slider.description = "Learning rate" if rate else "Learning rate (0)"
        if rate > 0 and not 10**slider.min <= rate <= 10**slider.max:
            slider.min = min(slider.min, math.floor(math.log10(rate)))
            slider.max = max(slider.max, math.ceil(math.log10(rate)))
        return rate

    def _read_momentum(self, slider: Any) -> float:
        momentum = self.experiment.momentum
        slider.readout = momentum is not None
        unused = f" (not used by {type(self.experiment.optimizer).__name__})"
        slider.description = "Momentum" + unused * (momentum is None)
        slider.max = max(slider.max, momentum or 0)
        return momentum or 0

    def _read_pace(self, slider: Any) -> float:
        pace = self._pace.value or math.inf
        if all(pace != stop for _, stop in slider.options):
            slider.options = _pace_stops(pace)
        return pace

    def _write_pace(self, pace: float) -> None:
        self.change("pace", None if pace == math.inf else pace)

    def _read_rows(self, name: str, field: Any) -> str:
        there_are = training_rows(self.experiment)
        field.placeholder = f"all {there_are:,}" if there_are else "all"
        return str(getattr(self.experiment, name) or "")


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


def checked_run(epochs: Any, pace: Any) -> dict[str, Any]:
    """These keywords of `Controls`, checked before there is an experiment to make them for."""
    return {
        "epochs": epochs if epochs == "auto" else _checked("epochs", epochs),
        "pace": pace if pace == "auto" else Experiment.pace.checked(pace, "The Lab"),
    }


def _checked(name: str, value: Any) -> Any:
    return _SETTINGS[name].checked(value, "The Lab")


def _pace_stops(also: float | None) -> list[tuple[str, float]]:
    stops = sorted({*PACES, also or PACES[0]})
    return [*((f"{stop:,.10g} steps/s", stop) for stop in stops), ("full speed", math.inf)]


def _count(typed: str, label: str) -> int | None:
    if typed.strip().lower() in ("", "all"):
        return None
    try:
        return int(typed)
    except ValueError:
        raise ValueError(
            f"{label} must be a whole number, or empty for all rows, but it is {typed!r:.40}."
        ) from None
