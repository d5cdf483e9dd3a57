"""Each member's score against one of the options that a population varies."""

from typing import Any

import numpy as np
import pandas as pd

from nblab.search.members import shown
from nblab.search.population import Population
from nblab.ui.core import plots, theme
from nblab.ui.sheets.settings import Menu
from nblab.ui.views.populations.population_sheet import NOT_YET, PopulationSheet, written

_MOST_SLOTS = 12
_WIDE = 30  # Numbers this many times apart are drawn on a log scale.


class OptionPlot(PopulationSheet):
    """Every member's training and validation error against `option`, one of those varied."""

    module = "views/populations/option_plot.js"
    heading = "Error by option"
    period = 0.3

    option = Menu("Option", lambda view: list(view.population.varied) or ["seed"])

    def __init__(self, population: Population, option: str | None = None, **settings: Any) -> None:
        if option is not None:
            settings["option"] = option
        super().__init__(population, **settings)

    def compose(self) -> None:
        option, score = self.option, self.population.score
        self.heading = f"Error by {option.replace('_', ' ')}"
        results = self.population.results.sort_index()
        known = np.isfinite(results[score].to_numpy(float))
        if not known.any():
            raise ValueError(NOT_YET)
        across, x, slots = _placed(option, results[option], self._order(option))
        members, x = results.index.to_numpy()[known], x[known]
        radius = 4 if len(x) < 40 else 3 if len(x) < 300 else 2
        colours = {"error": theme.TRAINING, "validation_error": theme.VALIDATION}
        marks, medians, heights = [], [], []
        for column in dict.fromkeys(("error", score)):
            y, colour = np.maximum(results[column].to_numpy(float)[known], 1e-12), colours[column]
            heights.append(y)
            marks.append(plots.mark("dot", x, y, colour, radius=radius))
            self.key.append(("training" if column == "error" else "validation", colour, "dot"))
            if slots is not None and len(set(slots[known])) < len(x):
                middle = pd.Series(y).groupby(slots[known]).median()
                ends = np.add.outer(middle.index.to_numpy(), [-0.32, 0.32, np.nan]).ravel()
                medians.append(plots.mark("line", ends, middle.to_numpy().repeat(3), colour))
        if (opened := members == self.selection.member).any():
            marks.append(plots.mark("ring", x[opened], y[opened], colour, radius=radius + 2))
        # A training error near 0 must not squeeze the scores that rank into a sliver.
        up = (plots.log_axis if y.max() > 10 * y.min() else plots.round_axis)("", *heights)
        self.plot = plots.Plot(across, up, marks + medians)
        self.frame = {"members": members.astype(np.int32).tobytes()}
        lost = int(results["status"].isin(["diverged", "failed"]).sum())
        self.caption = "Each dot is a member." + " Lines are medians." * bool(medians)
        self.caption += f" {lost:,} that diverged or failed are left out." * bool(lost)
        self.caption += " Click one to open it."

    def _order(self, option: str) -> list[str]:
        """The choices as the user listed them, in the words of `results`."""
        choices = self.population.varied.get(option)
        return [str(shown(choice)) for choice in choices] if isinstance(choices, list) else []


def _placed(
    name: str, values: pd.Series, order: list[str]
) -> tuple[plots.Axis, np.ndarray, np.ndarray | None]:
    """The axis, each value's place on it, and its slot if there are only a few distinct values."""
    numeric = values.dtype.kind in "iuf" and not values.isna().any()
    if numeric and values.nunique() > _MOST_SLOTS:
        x = values.to_numpy(float)
        if x.min() > 0 and x.max() >= _WIDE * x.min():
            return plots.log_axis(name, x), x, None
        return plots.axis(name, *plots.ends(x, margin=0.04)), x, None
    values = values if numeric else values.astype(str)
    distinct = sorted(set(values)) if numeric else list(dict.fromkeys([*order, *values]))
    slots = pd.Index(distinct).get_indexer(pd.Index(values))
    labels = {float(slot): written(value) for slot, value in enumerate(distinct)}
    # Members of one slot stand side by side, each always in the same place.
    within = pd.Series(slots).groupby(slots)
    aside = (within.cumcount() + 0.5) / within.transform("size") - 0.5
    axis = plots.named_axis(name, -0.5, len(distinct) - 0.5, labels)
    return axis, slots + 0.5 * aside.to_numpy(), slots
