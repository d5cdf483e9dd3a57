"""The part of a Lab that needs an experiment: its controls, scores and the views that are open."""

from collections.abc import Callable, Collection
from typing import Any

import ipywidgets

from nblab.training.experiment import Experiment
from nblab.ui.catalogue import VIEWS
from nblab.ui.core import cell_widgets, theme
from nblab.ui.core.forms import labelled
from nblab.ui.frames import View
from nblab.ui.lab.run_controls import LABELS, Controls
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.chart import Chart
from nblab.ui.views.comparison import Timeline
from nblab.ui.views.overview import Facts
from nblab.ui.views.score_bar import ScoreBar

PARTS = ("Scores", "Views", "Timeline", "Facts")
"""As `hide` and `lock` name them. "Views" is the row of buttons that opens and closes views."""


class Dashboard:
    """`parts` are its widgets from top to bottom. A closed view does not exist, so costs nothing.

    `requested` says by title which views are open; one that it omits is open if it comes first.
    """

    def __init__(
        self,
        experiment: Experiment,
        requested: dict[str, bool],
        hidden: Collection[str],
        locked: Collection[str],
        **run: Any,
    ) -> None:
        self.experiment, self._requested, self._barred = experiment, requested, {*hidden, *locked}
        hide, lock = (set(LABELS) & set(names) for names in (hidden, locked))
        self.controls = Controls(experiment, hide=hide, lock=lock, **run)
        self.controls.add_class("nblab-lab-controls")
        self._setting_chips = False
        self.shown: dict[str, View] = {}
        self._instead: dict[str, Callable[[Experiment], View]] = {}
        self.charts: dict[tuple[str, str], View] = {}
        self.chips = {
            title: self._chip(title, disabled=title in locked or "Views" in locked)
            for title in VIEWS
            if title not in hidden
        }
        self.pictures = theme.box("columns")
        self._row = theme.box("chips", *self.chips.values())
        self.scores, self.timeline, self.facts = (
            None if title in hidden else kind(experiment)
            for title, kind in (("Scores", ScoreBar), ("Timeline", Timeline), ("Facts", Facts))
        )
        if self.timeline is not None and "Timeline" in locked:
            self.timeline.gestures = ()  # type: ignore[misc]
            self.timeline.add_class("nblab-locked")
        row = None if "Views" in hidden else self._row
        parts = self.controls, self.scores, row, self.pictures, self.timeline, self.facts
        self.parts = [part for part in parts if part is not None]

    @property
    def views(self) -> list[View]:
        every = (*self.parts, *self.shown.values(), *self.charts.values())
        return [each for each in every if isinstance(each, View)]

    def update(self, charts: Collection[tuple[str, str]] | None = None) -> None:
        """Open and close views to suit the experiment. `charts` are pairs of an id and a block."""
        wanted = []
        for title, chip in self.chips.items():
            suits = VIEWS[title].suits(self.experiment)
            is_open = suits and self._requested.get(title, VIEWS[title].first)
            chip.layout.display = None if suits else "none"
            wanted += [title] * is_open
            self._setting_chips = True
            chip.value = is_open
            self._setting_chips = False
        wanted.sort(key=lambda title: [*self._requested, title].index(title) * self._ordered)
        self.shown = _kept(self.shown, wanted, self._open)
        if charts is not None:
            self.charts = _kept(self.charts, charts, self._chart)
        self.pictures.children = (*self.shown.values(), *self.charts.values())

    def substitute(self, title: str, make: Callable[[Experiment], View] | None) -> None:
        """Have another view take the place of this one, or with None, give the place back."""
        if make != self._instead.get(title):
            self._instead = {title: make} if make else {}
            if title in self.shown:
                self.shown.pop(title).close()

    @property
    def _ordered(self) -> bool:
        """Whether the requested are a whole list, whose order is then that of the views."""
        return self._requested.keys() >= VIEWS.keys()

    def close(self) -> None:
        for part in (*self.parts, self._row):
            cell_widgets.discard(part)

    def _chip(self, title: str, *, disabled: bool) -> Any:
        def toggled(change: Any) -> None:
            if not self._setting_chips:
                self._requested[title] = change.new
                with cell_widgets.belonging_to_no_cell():
                    self.controls.attempt(self.update)

        chip = labelled(
            ipywidgets.ToggleButton, title, "Show or hide this view.", disabled=disabled
        )
        chip.observe(toggled, "value")
        return chip

    def _open(self, title: str) -> View:
        view = self._instead.get(title, VIEWS[title].make)(self.experiment)
        if isinstance(view, Sheet) and view.stands_for and self._barred:
            view.barred = self._barred
            view.refresh()
        if VIEWS[title].wide:
            view.add_class("nblab-wide")
        return view

    def _chart(self, chart: tuple[str, str]) -> View | None:
        try:
            return Chart(self.experiment, chart[1])
        except ValueError:  # Its block is not yet part of a whole net.
            return None


def _kept(views: dict[Any, View], wanted: Collection[Any], make: Callable[[Any], Any]) -> Any:
    """The wanted views, made where they are missing. The others are closed."""
    for key in views.keys() - set(wanted):
        views[key].close()
    found = {key: views[key] if key in views else make(key) for key in wanted}
    return {key: view for key, view in found.items() if view is not None}
