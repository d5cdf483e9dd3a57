"""The errors of many nets by epoch: their median, in a band that holds most of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nblab.search.population import Population
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, theme
from nblab.ui.views.populations.population_sheet import PopulationSheet

POINTS = 200
SHARES = (0.1, 0.5, 0.9)
"""The quantiles of the band's lower edge, its line and its upper edge."""

_CURVES = {
    "error": ("training", theme.TRAINING),
    "validation_error": ("validation", theme.VALIDATION),
}
_FLOOR = 1e-12  # where an error of exactly 0 is drawn, which a log scale has no place for


def quantiles(values: np.ndarray) -> np.ndarray:
    """The `SHARES` of each row's numbers, shaped (3, rows). Each row must have one that is no NaN.

    NumPy's nanquantile gives the same, but takes one row at a time.

    >>> quantiles(np.array([[0, 10, np.nan]])).ravel()
    array([1., 5., 9.])
    """
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    places = np.multiply.outer(SHARES, np.isfinite(values).sum(axis=1) - 1)
    below, above = (ordered[rows, side(places).astype(int)] for side in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (places % 1))


class ErrorBand(PopulationSheet):
    """A population's median error by epoch, in a band from the 10th to the 90th percentile.

    With `beside`, that experiment's own error is drawn on top.
    """

    heading = "Error (RMSE)"
    shows_run = True
    period = 0.1

    def __init__(
        self, population: Population, beside: Experiment | None = None, **settings: Any
    ) -> None:
        self._own = beside.curves(POINTS) if beside else {}
        super().__init__(population, **settings)
        if beside is not None:
            self.on_close(beside.observe(self._reading(beside)))

    def compose(self) -> None:
        bands, lines, counts = [], [], np.zeros(0, int)
        scored = self.population.score
        for column in dict.fromkeys(("error", scored)):
            name, colour = _CURVES[column]
            self.key.append((name, colour, "line"))
            curves = self.population.curves(column, POINTS)
            values = curves.to_numpy(float)
            values = np.where(np.isfinite(values), np.maximum(values, _FLOOR), np.nan)
            reached = np.isfinite(values).sum(axis=1)
            if not reached.any():
                continue
            counts, epochs = reached[reached > 0], curves.index.to_numpy(float)[reached > 0]
            low, median, high = quantiles(values[reached > 0])
            around = np.r_[epochs, epochs[::-1]], np.r_[low, high[::-1]]
            bands.append(plots.mark("area", *around, colour, opacity=0.22))
            lines.append(plots.mark("line" if len(epochs) > 1 else "dot", epochs, median, colour))
        if np.isfinite(own := self._own.get(scored, np.nan)).any():
            lines.append(plots.mark("dash", self._own["epoch"], np.maximum(own, _FLOOR), plots.INK))
            self.key.append(("this net", plots.INK, "dash"))
        marks = bands + lines
        epochs, heights = np.concatenate([np.zeros((0, 2)), *map(plots.points_of, marks)]).T
        across = plots.round_axis("epoch", 0, 10, epochs)
        self.plot = plots.Plot(across, plots.log_axis("", heights), marks)
        if len(counts):
            self.caption = f"The median of {counts.max():,} nets. The band holds the middle 80%."
            if counts[-1] < counts.max() and not self.population.running:
                self.caption += f" Only {counts[-1]:,} got to the last epoch."

    def _reading(self, beside: Experiment) -> Callable[[str], None]:
        """Its curve is read on its own run's thread, so that no draw ever waits for that run."""

        def moved(event: str) -> None:
            due = self.budget.wait(self.period) <= 0 and not self.is_unseen()
            if due or not beside.running:
                with self.budget.spending():
                    self._own = beside.curves(POINTS)
                    self.refresh()

        return moved
