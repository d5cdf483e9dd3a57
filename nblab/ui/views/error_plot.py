"""The error or the loss by epoch, with a mark wherever a knob was turned."""

from typing import Any

import ipywidgets
import numpy as np

from nblab.options import check
from nblab.training.experiment import Experiment
from nblab.training.inference.epoch_sums import EpochSums, epoch_sums
from nblab.ui.core import plots, queries, theme
from nblab.ui.core.forms import Binding, labelled
from nblab.ui.core.renderers.live import LivePlot
from nblab.ui.frames import View

POINTS = 500
"""About one a pixel: the most that a curve is drawn with, however long the run."""

MEASURES = "error", "loss"

_CURVES = {
    "": ("training", theme.TRAINING, "line"),
    "validation_": ("validation", theme.VALIDATION, "line"),
}
_BATCHES = "batches", theme.SKY, "line"
_FLOOR = 1e-12  # An error below this counts as 0.
_CEILING = 1e30
_ENTRIES = 400  # of the journal's latest are looked at; a dragged slider makes dozens
_CAPTIONS = 3


def usual_measure(experiment: Experiment) -> str:
    """The RMSE of probabilities over a whole vocabulary says little, so text goes by its loss."""
    return "loss" if queries.answers_by_step(experiment) else "error"


class BatchLosses:
    """The mean training loss from one look to the next, which shows a long epoch as it goes."""

    def __init__(self) -> None:
        self.points: list[tuple[float, float]] = []
        self._last = -1, EpochSums(0, 0, 0)

    def note(self, experiment: Experiment) -> None:
        with experiment.lock:
            epoch, position = experiment.epoch, experiment.position
            sums = epoch_sums(experiment.trainer)
        before = self._last[1]
        if epoch != self._last[0] or sums.rows < before.rows:
            before = EpochSums(0, 0, 0)
        points = [point for point in self.points if point[0] <= position]  # It may be rewound.
        if sums.rows > before.rows:
            points.append((position, (sums.loss - before.loss) / (sums.rows - before.rows)))
        if len(points) > POINTS:
            points = points[: POINTS // 2 : 2] + points[POINTS // 2 :]
        self.points, self._last = points, (epoch, sums)


class ErrorPlot(View):
    """Training and validation error against the epoch, on a log scale. `height` is in pixels.

    `measure` is "error", the RMSE, or "loss". By default it is the loss for text.
    """

    shows_run = True

    def __init__(
        self, experiment: Experiment, *, measure: str | None = None, height: int = 290
    ) -> None:
        self._measure = _checked(measure)
        super().__init__(experiment)
        self.chart = LivePlot(height)
        tip = "The root mean squared error, or the loss that training lowers."
        menu = labelled(ipywidgets.Dropdown, "Measure", tip, options=MEASURES)
        self._menu = Binding(
            self, menu, lambda: self.measure, lambda chosen: setattr(self, "measure", chosen)
        )
        self.fill(self.chart, menu.add_class("nblab-measure"))
        self.watch(experiment)

    @property
    def measure(self) -> str:
        return self._measure or usual_measure(self.experiment)

    @measure.setter
    def measure(self, measure: str | None) -> None:
        self._measure = _checked(measure)
        self.refresh()

    def watch(self, experiment: Experiment) -> None:
        self._batches = BatchLosses()
        super().watch(experiment)

    def picture(self) -> Any:
        return self.chart.picture()

    def draw(self) -> None:
        self._menu.refresh()
        history, measure = self.experiment.curves(POINTS), self.measure
        if long_epochs := queries.answers_by_step(self.experiment):
            self._batches.note(self.experiment)
        batches = np.reshape(self._batches.points if measure == "loss" else [], (-1, 2))
        batches = batches[(batches[:, 1] >= _FLOOR) & (batches[:, 1] < _CEILING)]
        epochs = np.asarray(history["epoch"], float)
        errors = np.array([history.get(part + measure, epochs * np.nan) for part in _CURVES], float)
        perfect = bool((errors < _FLOOR).any())
        errors = np.where(np.isfinite(errors), np.minimum(errors, _CEILING), np.nan)
        measured = np.append(errors[errors >= _FLOOR], batches[:, 1])
        least = 1 if long_epochs else 10
        if len(epochs) == 1:  # a line needs two ends
            epochs, errors = epochs + np.array([-1, 1]) * least / 100, np.repeat(errors, 2, axis=1)

        # The axes move in jumps, since redrawing them costs the page more than the curves do.
        across = plots.round_axis("epoch", 0, max(self.experiment.position, least))
        low, high = (measured.min(), measured.max()) if measured.size else (0.011, 0.9)
        # A log scale has no place for 0, so it is drawn at the foot, well below all else.
        up = plots.log_axis("", low / 4 if perfect else low, high)
        up |= {part: up[part][perfect:] for part in ("ticks", "labels")}
        foot = up["low"] * (up["high"] / up["low"]) ** 0.01  # just clear of the frame
        curves = [
            plots.mark("line", epochs, np.where(values < _FLOOR, foot, values), colour)
            for values, (_, colour, _) in zip(errors, _CURVES.values(), strict=True)
        ]
        rules, *captions = self._changes(across["high"], up["low"], up["high"])
        key = list(_CURVES.values())[: 1 + (self.experiment.prepared.validation is not None)]
        key += [_BATCHES] * bool(len(batches))
        remarks = "; ".join(["RMSE"] * (measure == "error") + ["the foot stands for 0"] * perfect)
        title = measure.capitalize() + f" ({remarks})" * bool(remarks)
        within = plots.mark("line", batches[:, 0], batches[:, 1], _BATCHES[1], width=1)
        self.chart.show(title, key, plots.Plot(across, up, [rules, *curves, *captions, within]))

    def _changes(self, right: float, bottom: float, top: float) -> list[plots.Mark]:
        """A rule at each change that was made during the run, and captions for the last few."""
        turns = _merged(self.experiment.journal[-_ENTRIES:], closer_than=right / 60)
        at = np.array([epoch for epoch, _ in turns], float)
        ends = np.tile([bottom, top, np.nan], len(at))
        marks = [plots.mark("dash", np.repeat(at, 3), ends, plots.INK)]
        # Each caption has a line to itself, on the side of its rule that has more room.
        at = at[-_CAPTIONS:]
        words = np.array([label[:32] for _, label in turns[-_CAPTIONS:]], str)
        heights = top * (bottom / top) ** (0.04 + 0.06 * np.arange(len(at)))
        for align, shift, these in (("left", 1, at <= right / 2), ("right", -1, at > right / 2)):
            x, texts = at[these] + shift * right / 100, words[these].tolist()
            marks.append(plots.mark("text", x, heights[these], plots.INK, texts=texts, align=align))
        return marks


def _checked(measure: str | None) -> str | None:
    return check("ErrorPlot", "measure", measure, choices=MEASURES, optional=True)  # type: ignore[no-any-return]


def _merged(entries: Any, closer_than: float) -> list[tuple[float, str]]:
    """The epoch and label of each change made since training began; of close ones, the last."""
    turns: list[tuple[float, str]] = []
    for entry in reversed(entries):
        if entry.step and entry.label and (not turns or turns[-1][0] - entry.epoch >= closer_than):
            turns.append((entry.epoch, entry.label))
    return turns[::-1]
