"""What the views of a population share: whom they follow, and how a member is opened."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ClassVar, cast

from nblab.display import lab_for
from nblab.options import check
from nblab.search.population import Population
from nblab.training.experiment import Experiment
from nblab.ui.core import cell_widgets, theme
from nblab.ui.core.panels import Panel
from nblab.ui.frames import FrameScheduler
from nblab.ui.sheets.sheet import Sheet

FOLLOWS = Population, "a Population", "nl.Population(exp, seeds=20)"
SECONDS_A_MEMBER = 0.0007
"""Added to the time between two frames of a run, since each frame reads every member."""
NOT_YET = "No member has finished an epoch yet."


class MemberSelection:
    """Knows which member of a population is open, and has `show` put it in a Lab."""

    def __init__(self, population: Population, show: Callable[[Experiment], None]) -> None:
        self.population, self._show = population, show
        self.member: int | None = None
        self._visited: dict[int, tuple[Experiment, tuple[int, int]]] = {}

    def open(self, member: int) -> Experiment:
        """What was done to a member in the Lab is still there when it is opened again."""
        last = len(self.population) - 1
        member = check("open_member", "member", member, kind=int, range=(0, last))
        self._visited = {
            number: (each, state)
            for number, (each, state) in self._visited.items()
            if _state_of(each) != state or each.running
        }
        if member not in self._visited:
            fresh = self.population[member]
            self._visited[member] = fresh, _state_of(fresh)
        experiment = self._visited[member][0]
        self._show(experiment)
        self.mark(member)
        return experiment

    def mark(self, member: int | None) -> None:
        self.member = member
        for view in FrameScheduler.views_of(cast(Experiment, self.population)):
            view.refresh()


def _state_of(experiment: Experiment) -> tuple[int, int]:
    return experiment.steps, len(experiment.journal)


class MemberLab:
    """Room under a panel for a Lab, in which members open where there is no Lab around."""

    def __init__(self, panel: Panel) -> None:
        self.box = theme.box("member-lab")
        self.lab: Any = None
        panel.on_close(self.clear)

    def show(self, member: Experiment) -> None:
        if self.lab is None or self.lab.experiment is not member:
            with cell_widgets.belonging_to_no_cell():
                lab = lab_for(member)
            self.clear()
            self.lab, self.box.children = lab, (lab,)

    def clear(self) -> None:
        lab, self.lab, self.box.children = self.lab, None, ()
        if lab is not None:
            lab.close()


class PopulationSheet(Sheet):
    """A sheet that follows a population. A click on a member calls `open_member`."""

    follows = FOLLOWS
    styles = ("views/populations/population.css",)
    gestures: ClassVar[tuple[str, ...]] = ("open_member",)
    needs_weights = False
    period = 0.2

    def __init__(
        self, population: Population, *, selection: MemberSelection | None = None, **settings: Any
    ) -> None:
        self.population = population
        self._composing = threading.RLock()
        self.selection = selection or MemberSelection(population, self._show_below)
        super().__init__(cast(Experiment, population), **settings)
        self.period += SECONDS_A_MEMBER * len(population)
        if selection is None:
            self._member_lab = MemberLab(self)
            self.fill(self.widget, self.message, self._member_lab.box)

    def open_member(self, member: int) -> Experiment:
        """Show a member in a Lab, where it can be trained on. Returns it."""
        return self.selection.open(member)

    def _show_below(self, member: Experiment) -> None:
        self._member_lab.show(member)

    def steady(self) -> AbstractContextManager[Any]:
        """A population is read without holding it up, so only this view's own draws take turns."""
        return self._composing

    def _take_stock(self) -> str:
        return ""


def written(value: Any) -> str:
    """A setting or a score as a table shows it.

    >>> [written(each) for each in (0.012345, 12000, 2.0, float("nan"), "Tanh")]
    ['0.0123', '12,000', '2', '', 'Tanh']
    """
    if isinstance(value, float) and not value.is_integer():
        return "" if value != value else f"{value:.3g}"
    plain = isinstance(value, int | float) and not isinstance(value, bool)
    return f"{value:,.0f}" if plain else str(value)[:40]


def score_written(value: float) -> str:
    """
    >>> score_written(0.25), score_written(12345.6), score_written(float("nan"))
    ('0.2500', '12,346', '–')
    """
    if not abs(value) < float("inf"):
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.4g}"
