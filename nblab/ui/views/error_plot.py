"""The error by epoch, with a mark wherever a knob was turned."""

from typing import Any

import numpy as np

from nblab.training.experiment import Experiment
from nblab.ui.core import plots, theme
from nblab.ui.core.renderers.live import LivePlot
from nblab.ui.frames import View

POINTS = 500
"""About one a pixel: the most that a curve is drawn with, however long the run."""

_CURVES = {
    "error": ("training", theme.TRAINING, "line"),
    "validation_error": ("validation", theme.VALIDATION, "line"),
}
_FLOOR = 1e-12  # An error below this counts as 0.
_CEILING = 1e30
_ENTRIES = 400  # of the journal's latest are looked at; a dragged slider makes dozens
_CAPTIONS = 3


class ErrorPlot(View):
    """Training and validation error against the epoch, on a log scale. `height` is in pixels."""

    shows_run = True

    def __init__(self, experiment: Experiment, *, height: int = 290) -> None:
        super().__init__(experiment)
        self.chart = LivePlot(height)
        self.fill(self.chart)
        self.watch(experiment)

    def draw(self) -> None:
        history = self.experiment.curves(POINTS)
        epochs = np.asarray(history["epoch"], float)
        errors = np.array([history.get(name, epochs * np.nan) for name in _CURVES], float)
        perfect = bool((errors < _FLOOR).any())
        errors = np.where(np.isfinite(errors), np.minimum(errors, _CEILING), np.nan)
        measured = errors[errors >= _FLOOR]
        if len(epochs) == 1:  # a line needs two ends
            epochs, errors = epochs + np.array([-0.1, 0.1]), np.repeat(errors, 2, axis=1)

        # The axes move in jumps, since redrawing them costs the page more than the curves do.
        across = plots.round_axis("epoch", 0, max(self.experiment.position, 10))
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
        title = "Error (RMSE; the foot stands for 0)" if perfect else "Error (RMSE)"
        self.chart.show(title, key, plots.Plot(across, up, [rules, *curves, *captions]))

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


def _merged(entries: Any, closer_than: float) -> list[tuple[float, str]]:
    """The epoch and label of each change made since training began; of close ones, the last."""
    turns: list[tuple[float, str]] = []
    for entry in reversed(entries):
        if entry.step and entry.label and (not turns or turns[-1][0] - entry.epoch >= closer_than):
            turns.append((entry.epoch, entry.label))
    return turns[::-1]
