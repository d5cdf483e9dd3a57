"""The doctor's view: the diagnosis, its evidence, and a button for the fix."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from nblab.teaching.doctor import Diagnosis, Doctor
from nblab.teaching.doctor.diagnosis import Bars, Curves
from nblab.training.experiment import Experiment
from nblab.ui.core import cell_widgets, plots, theme
from nblab.ui.core.timers import Debouncer
from nblab.ui.editor import locks
from nblab.ui.sheets.sheet import Sheet

_IDLE_S = 0.3
_USUAL_EPOCHS = 100
_COLOURS = {
    "training": theme.TRAINING,
    "validation": theme.VALIDATION,
    "with the fix": theme.GREEN,
    "as it is": theme.RED,
}


class DoctorView(Sheet):
    """It examines in a lull, on a thread of its own, and gives that up as soon as a run starts."""

    heading = "Doctor"
    module = "views/doctor.js"
    styles = ("views/doctor.css",)
    gestures = ("fix", "undo", "train", "stop")
    stands_for: ClassVar[dict[str, str]] = {"train": "Continue", "stop": "Stop"}
    period = 1.0

    def __init__(self, patient: Doctor | Experiment) -> None:
        self.doctor = patient if isinstance(patient, Doctor) else Doctor(patient)
        self._later = Debouncer("doctor", self._when_idle)
        self._epochs = _USUAL_EPOCHS
        super().__init__(self.doctor.experiment)
        self.on_close(self.doctor.observe(lambda event: self.scheduler.wake()))
        self.on_close(self._later.cancel)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return Doctor.unsuited(experiment)

    def needs(self, gesture: str) -> Iterable[str]:
        if gesture == "fix" and (latest := self.doctor.latest) and latest.fix:
            changes = latest.fix.changes
            return [name for each in changes for name in locks.needed_for(each, self.experiment)]
        return super().needs(gesture)

    def fix(self) -> None:
        """Only the fix that is on show: the run may have changed since the page was drawn."""
        if not (self.doctor.is_current and (shown := self.doctor.latest)):
            raise ValueError("The run has changed since this advice. Wait for the next.")
        self._epochs = shown.epoch if shown.epoch >= 10 else _USUAL_EPOCHS
        self.doctor.fix()

    def undo(self) -> None:
        self.doctor.undo()

    def train(self) -> None:
        self.experiment.start(self._epochs)

    def stop(self) -> None:
        self.experiment.stop()

    def compose(self) -> None:
        doctor, running = self.doctor, self.experiment.running
        shown = doctor.latest if doctor.is_current and not running else None
        if shown is None and not running:
            self._later.ask(_IDLE_S)
        self.scene = {"applied": doctor.applied and doctor.applied.code, "buttons": []}
        if shown:
            self.scene |= _written_out(shown)
            self._chart(shown.chart)
        elif running:
            words = "The examination waits until the run stops, so as not to slow it."
            self.scene |= {"mood": "waiting", "headline": "Training…", "explanation": words}
            self.scene["buttons"] = [("stop", "Stop and examine")]
        else:
            self.scene |= {"mood": "waiting", "headline": "Examining…", "explanation": ""}
        if doctor.applied and not running:
            if not (shown and shown.fault):
                self.scene["buttons"].append(("train", f"Train {self._epochs:,} epochs"))
            self.scene["buttons"].append(("undo", "Undo the fix"))
        if shown and (refusal := self.refusal("fix")):
            self.scene["advice"] += f" {refusal}"
        self.scene["buttons"] = [b for b in self.scene["buttons"] if not self.refusal(b[0])]

    def _chart(self, chart: Curves | Bars | None) -> None:
        if isinstance(chart, Bars):
            self.plot = _bars(chart)
        elif chart:
            self.plot = _curves(chart)
            self.key = [(name, _COLOURS[name], "line") for name in chart.lines]
            self.key.append((chart.level[0], plots.INK, "dash"))

    def picture(self) -> Any:
        if not self.note and self._examine():
            self.refresh()
        return super().picture()

    def still(self, last: dict[str, Any]) -> Any:
        from nblab.sharing import pictures

        scene = last["scene"]
        lines = [scene["explanation"]]
        if advice := scene.get("advice"):
            lines += [f"Fix: {advice}", *(f"    {line}" for line in scene["code"].splitlines())]
        figures = [pictures.words("\n".join(lines), f"Doctor: {scene['headline']}")]
        if scene.get("figures"):
            figures.append(pictures.tiles(dict(scene["figures"])))
        if last["plot"]:
            figures.append(super().still(last | {"heading": "Evidence"}))
        return figures

    def _examine(self) -> Diagnosis | None:
        def wanted() -> bool:
            return self.comm is not None and not self.experiment.running

        return self.doctor.examine(wanted) if wanted() else None

    def _when_idle(self) -> None:
        """A cell that trains in a loop is never running for long, but it is no lull."""
        if cell_widgets.is_running() and self.comm is not None:
            self._later.ask(_IDLE_S)
        else:
            self.attempt(self._examine)


def _written_out(diagnosis: Diagnosis) -> dict[str, Any]:
    mood = "ill" if diagnosis.fault else "well" if diagnosis.verdict == "healthy" else "waiting"
    scene: dict[str, Any] = {"mood": mood, "figures": list(diagnosis.figures().items())}
    if fix := diagnosis.fix:
        scene |= {"advice": fix.advice, "code": fix.code, "buttons": [("fix", "Apply the fix")]}
    return scene | {"headline": diagnosis.headline, "explanation": diagnosis.explanation}


def _curves(chart: Curves) -> plots.Plot:
    x, y = np.concatenate(list(chart.lines.values())).T
    level, across = chart.level[1], plots.axis(chart.across, 0, x.max())
    steep = np.max(y, where=np.isfinite(y), initial=0) > 5 * level
    up = plots.log_axis(chart.up, y, level) if steep else plots.round_axis(chart.up, y, 0, level)
    marks = [plots.mark("dash", [0, x.max()], level, plots.INK)]
    for name, points in chart.lines.items():
        marks.append(plots.mark("line", points[:, 0], points[:, 1], _COLOURS[name]))
        if len(finite := points[np.isfinite(points[:, 1])]) == 1:  # It diverged at once.
            marks.append(plots.mark("dot", finite[:, 0], finite[:, 1], _COLOURS[name], radius=4))
    return plots.Plot(across, up, marks)


def _bars(chart: Bars) -> plots.Plot:
    """One for each name, the first on top."""
    values = np.array(list(chart.values.values()))
    if chart.log:
        values = np.clip(values, 1e-30, 1e30)
        across = plots.log_axis(chart.measure, values / 3, values, 1)
    else:
        across = plots.named_axis(chart.measure, 0, 1, {0.0: "0", 0.5: "50%", 1.0: "100%"})
    rows = max(len(values), 3)
    middles = (rows + len(values)) / 2 - 0.5 - np.arange(len(values))
    sides, low = np.array([-0.3, -0.3, 0.3, 0.3]), across["low"]
    marks = [
        plots.mark("area", [low, value, value, low], middle + sides, theme.RED)
        for value, middle in zip(values, middles, strict=True)
    ]
    up = plots.named_axis("", 0, rows, dict(zip(middles.tolist(), chart.values, strict=True)))
    return plots.Plot(across, up, marks)
