"""The part of a Lab that holds a population."""

from collections.abc import Callable, Collection
from html import escape

import ipywidgets

from nblab.search.population import Population
from nblab.training.experiment import Experiment
from nblab.ui.catalogue import VIEWS
from nblab.ui.core import theme
from nblab.ui.core.forms import labelled
from nblab.ui.core.panels import Panel
from nblab.ui.frames import View
from nblab.ui.lab.run_controls import SEEDS
from nblab.ui.views.populations.board import PopulationScores, sheets
from nblab.ui.views.populations.error_band import ErrorBand
from nblab.ui.views.populations.population_sheet import MemberSelection


class PopulationPanel(Panel):
    """A population's figures and views. Its band goes where the Lab's error plot was."""

    def __init__(
        self,
        selection: MemberSelection,
        epochs: Callable[[], int],
        close: Callable[[], None],
        hidden: Collection[str],
        locked: Collection[str],
    ) -> None:
        super().__init__()
        self.population: Population = selection.population
        self.selection = selection
        stands_for = {SEEDS: "Train all", "Continue": "Train all", "Stop": "Stop all"}
        barred = [stands_for[name] for name in (*hidden, *locked) if name in stands_for]
        self.scores = PopulationScores(self.population, epochs, close, barred)
        self.shown = sheets(selection, boundaries="Boundary" not in hidden)
        if "Error" not in hidden and not VIEWS["Error"].suits(self.population.experiment):
            self.shown["Error"] = ErrorBand(
                self.population, selection=selection
            )  # No plot gives way.
        self.fill(self.scores, theme.box("columns", *self.shown.values()))
        self.add_class("nblab-seeds")

    def band(self, experiment: Experiment) -> View:
        return ErrorBand(self.population, experiment, selection=self.selection)


class MemberBanner(Panel):
    """Says that a Lab shows a member, and leads back to the user's own experiment."""

    def __init__(
        self, member: Experiment, own: Experiment | None, back: Callable[[], object]
    ) -> None:
        super().__init__()
        tip = "Show your own experiment again, as you left it."
        self.button = labelled(ipywidgets.Button, "Back to your net", tip, icon="arrow-left")
        self.button.on_click(lambda _: self.attempt(back))
        self.text = ipywidgets.HTML()

        def write(event: str = "") -> None:
            if event != "progress":
                fate = "is still training" if own and own.running else "is kept"
                name = escape(str(member.name))
                self.text.value = f"This is <b>{name}</b>. Your own experiment {fate}."

        write()
        if own is not None:
            self.on_close(own.observe(write))
        self.fill(theme.box("row", self.button, self.text))
        self.add_class("nblab-member-banner")
