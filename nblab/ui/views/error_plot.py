"""The error by epoch, with a mark wherever a knob was turned."""

from typing import Any

import bqplot
import ipywidgets
import numpy as np
from numpy.typing import NDArray

from nblab.training.experiment import Experiment
from nblab.ui.core import theme
from nblab.ui.core.ticks import linear_ticks, log_ticks
from nblab.ui.frames import View

POINTS = 500
"""About one a pixel: the most that a curve is drawn with, however long the run."""

_CURVES = {
    "error": ("training", theme.TRAINING),
    "validation_error": ("validation", theme.VALIDATION),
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
        scales = {"x": bqplot.LinearScale(), "y": bqplot.LogScale()}
        self.curves = {
            column: bqplot.Lines(scales=scales, colors=[colour], labels=[name], stroke_width=2)
            for column, (name, colour) in _CURVES.items()
        }
        self.turns = bqplot.Lines(
            scales=scales, colors=[theme.GREY], stroke_width=1, line_style="dotted"
        )
        small = {"colors": [theme.GREY], "default_size": 11, "font_weight": "normal"}
        self.captions = [
            bqplot.Label(scales=scales, align=align, x_offset=offset, **small)
            for align, offset in (("start", 4), ("end", -4))
        ]
        self._across = theme.axis(scales["x"], "epoch", tick_format="~s")
        self._up = theme.axis(scales["y"], vertical=True, tick_format=".6~g")
        self._heading = ipywidgets.HTML()
        self._marked: object = None
        self.figure = theme.figure(
            [self.turns, *self.curves.values(), *self.captions],
            [self._across, self._up],
            height=height,
            fig_margin={"top": 8, "right": 14, "bottom": 38, "left": 52},
        )
        self.fill(self._heading, self.figure)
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

        last = max(self.experiment.position, 10)
        # The axes move in jumps, since redrawing them costs the page more than the curves do.
        theme.span(self._across, linear_ticks(0, last))
        low, high = (measured.min(), measured.max()) if measured.size else (0.011, 0.9)
        # A log scale has no place for 0, so it is drawn at the foot, well below all else.
        ticks = log_ticks(low / 4 if perfect else low, high)
        theme.span(self._up, ticks, bare_start=perfect)
        foot = ticks[0] * (ticks[-1] / ticks[0]) ** 0.01  # just clear of the frame
        for curve, values in zip(self.curves.values(), errors, strict=True):
            _trace(curve, epochs, np.where(values < _FLOOR, foot, values))
        self._mark_turns()
        validated = self.experiment.prepared.validation is not None
        names = dict(list(_CURVES.values())[: 1 + validated])
        title = "Error (RMSE; the foot stands for 0)" if perfect else "Error (RMSE)"
        self._heading.value = theme.heading(title, theme.key(names))

    def _mark_turns(self) -> None:
        journal, right = self.experiment.journal, self._across.scale.max
        bottom, top = self._up.scale.min, self._up.scale.max
        state = (id(self.experiment), len(journal), right, bottom, top)
        if state == self._marked:
            return
        self._marked = state
        turns = _merged(journal[-_ENTRIES:], closer_than=right / 60)
        at = np.array([epoch for epoch, _ in turns], float)
        _trace(self.turns, np.repeat(at, 3), np.tile([bottom, top, np.nan], len(at)))
        # Each caption has a line to itself, on the side of its mark that has more room.
        at = at[-_CAPTIONS:]
        words = np.array([label[:32] for _, label in turns[-_CAPTIONS:]], str)
        heights = top * (bottom / top) ** (0.04 + 0.06 * np.arange(len(at)))
        for captions, these in zip(self.captions, (at <= right / 2, at > right / 2), strict=True):
            with captions.hold_sync():
                captions.x, captions.y, captions.text = at[these], heights[these], words[these]


def _trace(line: Any, x: NDArray[Any], y: NDArray[Any]) -> None:
    """NaN makes a gap in a line, but bqplot cannot have one at the end."""
    end = np.flatnonzero(~np.isnan(y)).max(initial=-1) + 1
    with line.hold_sync():
        line.x, line.y = x[:end], y[:end].astype(np.float32)


def _merged(entries: Any, closer_than: float) -> list[tuple[float, str]]:
    """The epoch and label of each change made since training began; of close ones, the last."""
    turns: list[tuple[float, str]] = []
    for entry in reversed(entries):
        if entry.step and entry.label and (not turns or turns[-1][0] - entry.epoch >= closer_than):
            turns.append((entry.epoch, entry.label))
    return turns[::-1]
