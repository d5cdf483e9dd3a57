"""All the views of a population together, under its figures and its buttons."""

from collections.abc import Callable, Collection
from typing import Any, cast

import ipywidgets
import numpy as np

from nblab.search.population import Population
from nblab.training.experiment import Experiment
from nblab.ui.core import cell_widgets, theme
from nblab.ui.core.forms import labelled
from nblab.ui.core.pace import enough_epochs
from nblab.ui.core.panels import Panel
from nblab.ui.views.populations.boundaries import Boundaries
from nblab.ui.views.populations.error_band import ErrorBand
from nblab.ui.views.populations.leaderboard import Leaderboard
from nblab.ui.views.populations.option_plot import OptionPlot
from nblab.ui.views.populations.population_sheet import (
    FOLLOWS,
    SECONDS_A_MEMBER,
    MemberLab,
    MemberSelection,
    score_written,
)
from nblab.ui.views.score_bar import ScoreBar

MOST_OPTIONS = 6
"""Plots of options that are shown at once. The menu under each reaches the others."""


class PopulationScores(ScoreBar):
    """A population in figures, with buttons that train and stop all its members."""

    follows = FOLLOWS
    lazy, period = True, 0.1

    def __init__(
        self,
        population: Population,
        epochs: Callable[[], int],
        close: Callable[[], None] | None = None,
        barred: Collection[str] = (),
    ) -> None:
        self.population, self._barred = population, barred
        self.buttons: dict[str, Any] = {}
        self._button(
            "Train all",
            "Finish the run that was stopped, or else train every member further.",
            lambda: population.start(population.epochs_left or epochs()),
        )
        self._button("Stop all", "Stop, and keep what has been learned so far.", population.stop)
        if close is not None:
            self._button("Close", "Put these nets away, and go back to the error plot.", close)
        super().__init__(cast(Experiment, population))
        self.period += SECONDS_A_MEMBER * len(population)
        row = theme.box("row", *self.buttons.values())
        self.fill(theme.box("population-scores", self.text, row), self.notes)

    def _notes(self) -> list[str]:
        return []  # The experiment that the members were made from shows them.

    def _button(self, label: str, tip: str, gesture: Callable[[], object]) -> None:
        self.buttons[label] = labelled(ipywidgets.Button, label, tip)
        self.buttons[label].on_click(lambda _: self.attempt(gesture))

    def draw(self) -> None:
        super().draw()
        running = self.population.running
        self.buttons["Train all"].disabled = running or "Train all" in self._barred
        self.buttons["Stop all"].disabled = not running or "Stop all" in self._barred

    def figures(self) -> dict[str, str]:
        population = self.population
        scores = population.results[population.score].to_numpy(float)
        scores = scores[np.isfinite(scores)]
        spread = np.quantile(scores, [0, 0.5, 1]) if len(scores) else np.full(3, np.nan)
        best = "Best validation error" if population.score != "error" else "Best training error"
        named = zip((best, "Median", "Worst"), map(score_written, spread), strict=True)
        return {"Members": f"{len(population):,}", "Epoch": f"{population.epoch:,}", **dict(named)}

    def _status(self) -> str:
        population = self.population
        return "Learning…" if population.running else population.status or "Not trained yet."

    def _unscored_change(self) -> None:
        return None


class Board(Panel):
    """What a population shows in a cell. A member that is clicked opens in a Lab underneath."""

    def __init__(self, population: Population) -> None:
        super().__init__()
        self._member_lab, self._parts = MemberLab(self), list[Any]()
        self.watch(population)

    @property
    def lab(self) -> Any:
        """The Lab of the member that is open, if one is."""
        return self._member_lab.lab

    def watch(self, population: Population) -> None:
        """Show another population instead."""
        self.population, self.selection = (
            population,
            MemberSelection(population, self._member_lab.show),
        )
        old, epochs = self._parts, enough_epochs(population.experiment)
        with cell_widgets.belonging_to_no_cell():
            self.scores = PopulationScores(population, lambda: epochs)
            self.shown = {"Error": ErrorBand(population, selection=self.selection)}
            self.shown |= sheets(self.selection)
        self._parts = [self.scores, theme.box("columns", *self.shown.values())]
        self._member_lab.clear()
        self.fill(*self._parts, self._member_lab.box)
        for part in old:
            cell_widgets.discard(part)

    def picture(self) -> Any:
        """The tables come first, since each takes a row to itself."""
        from nblab.ui.core.widget_pictures import parts_of

        others = (view for title, view in self.shown.items() if title != "Leaderboard")
        return parts_of(self.scores, self.shown["Leaderboard"], *others, self._member_lab.box)

    def __repr__(self) -> str:
        return repr(self.population)


class PopulationProgress(Board):
    """The board that `train` puts under its cell when no other view is in sight."""

    @property
    def followed(self) -> Population:
        return self.population


def sheets(selection: MemberSelection, *, boundaries: bool = True) -> dict[str, Any]:
    """The leaderboard and the other views that suit a population, by title, but for the band."""
    population = selection.population
    made: dict[str, Any] = {"Leaderboard": Leaderboard(population, selection=selection)}
    if boundaries and not Boundaries.unsuited(population):
        made["Boundaries"] = Boundaries(population, selection=selection)
    for name in list(population.varied)[:MOST_OPTIONS]:
        made[f"Error by {name}"] = OptionPlot(population, name, selection=selection)
    return made
