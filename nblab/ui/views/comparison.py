"""Going back in a run, and holding one run against another."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from nblab.training.experiment import Experiment
from nblab.ui.core import plots, theme
from nblab.ui.core.controls import Control, button, control
from nblab.ui.frames import checked
from nblab.ui.sheets.settings import Menu
from nblab.ui.sheets.sheet import Sheet

POINTS = 300
MOST_COMPARED = len(theme.CLASSES)


class Comparison(Sheet):
    """Several experiments' histories in one plot. `measure` is a column such as "error"."""

    heading = "Compared"
    needs_weights = False
    period = 0.1

    measure = Menu("Compare", lambda view: view._measures())

    def __init__(self, experiment: Experiment, *others: Experiment, **settings: Any) -> None:
        if len(others) >= MOST_COMPARED:
            raise ValueError(
                f"Up to {MOST_COMPARED} experiments can be told apart in one plot, but there are "
                f"{1 + len(others)}. Compare fewer."
            )
        self._others = [checked(other, self) for other in others]
        self._cancels: dict[Experiment, Any] = {}
        super().__init__(experiment, **settings)
        self.on_close(lambda: self._follow([]))

    @property
    def experiments(self) -> list[Experiment]:
        """Those that were given; of one alone, itself and its latest branches."""
        return [
            self.experiment,
            *(self._others or list(self.experiment.branches)[1 - MOST_COMPARED :]),
        ]

    def steady(self) -> AbstractContextManager[Any]:
        """Two views that each held one experiment still could wait for each other's for ever."""
        return nullcontext()

    def compose(self) -> None:
        experiments, measure = self.experiments, self.measure
        self._follow(experiments[1:])
        marks, key, validated = [], [], False
        for number, (each, colour) in enumerate(zip(experiments, theme.CLASSES, strict=False)):
            curves = each.curves(POINTS)
            key.append((self._name_of(each, number)[:40], colour, "line"))
            for column, kind in ((measure, "line"), (f"validation_{measure}", "dash")):
                if np.isfinite(values := curves.get(column, np.nan)).any():
                    marks.append(plots.mark(kind, curves["epoch"], values, colour))
                    validated |= kind == "dash"
        epochs, heights = np.concatenate([np.zeros((0, 2)), *map(plots.points_of, marks)]).T
        up = (plots.log_axis if measure in ("error", "loss") else plots.round_axis)(
            measure, heights
        )
        self.key = key + [("validation", plots.INK, "dash")] * validated
        self.plot = plots.Plot(plots.round_axis("epoch", 0, 10, epochs), up, marks[::-1])

    def _name_of(self, experiment: Experiment, number: int) -> str:
        return str(experiment.name or f"experiment {number + 1}")

    def _measures(self) -> list[str]:
        there = self.experiment.curves(2)
        return [name for name in ("reward", "error", "loss", "accuracy") if name in there]

    def _follow(self, others: list[Experiment]) -> None:
        for gone in self._cancels.keys() - set(others):
            self._cancels.pop(gone)()
        for new in set(others) - self._cancels.keys():
            self._cancels[new] = new.observe(self._other_moved)

    def _other_moved(self, event: str) -> None:
        """Its run redraws this view alone, since the scheduler would redraw all of ours."""
        if event != "progress":
            self.scheduler.wake()
        elif self.budget.wait(self.period) <= 0 and not self.is_unseen():
            with self.budget.spending():
                self.refresh()


def compare(*experiments: Experiment, measure: str = "error") -> Comparison:
    """One live plot of several experiments' histories, or of one and its branches."""
    if len(experiments) == 1 and isinstance(experiments[0], list | tuple):
        experiments = tuple(experiments[0])
    if not experiments:
        raise ValueError("compare needs experiments, as in nl.compare(exp, exp.branch(10)).")
    return Comparison(*experiments, measure=measure)


class Branches(Comparison):
    """An experiment's run beside its latest branches."""

    heading = "Branches"
    period = 0.2

    def _name_of(self, experiment: Experiment, number: int) -> str:
        return str(experiment.name or f"branch {number}") if number else "this run"


class Timeline(Branches):
    """A slider that rewinds an experiment, and a button that keeps the run as a branch.

    Once there are branches, they are plotted with it.
    """

    heading = ""
    gestures = ("rewind", "branch")

    def __init__(self, experiment: Experiment, **settings: Any) -> None:
        super().__init__(experiment, **settings)

    def rewind(self, epoch: int) -> None:
        self.experiment.stop()
        self.experiment.rewind(min(epoch, int(self.experiment.furthest)))

    def branch(self) -> None:
        """Keep the whole run so far, the part that was rewound included."""
        experiment = self.experiment
        experiment.branch(None if experiment.epoch >= experiment.furthest else experiment.furthest)
        self.refresh()

    def compose(self) -> None:
        experiment = self.experiment
        self.heading = "Branches" if experiment.branches else ""
        if experiment.branches:
            super().compose()
        if experiment.epoch < experiment.furthest:
            later = f"the epochs after {experiment.epoch:,}"
            self.caption = (
                f"If you train or change anything from here, {later} are kept as a branch."
                if experiment.timeline.watcher
                else f"Training or any change from here replaces {later}. "
                "Press Branch first to keep them."
            )

    def controls(self) -> list[Control | None]:
        epoch, furthest = self.experiment.epoch, int(self.experiment.furthest)
        text = f"{epoch:,} of {furthest:,}"
        slider = control(
            "slider", "rewind", "Rewind", epoch, low=0, high=furthest, step=1, text=text
        )
        tip = "Keep this run, to compare it with what comes next."
        own = slider, button("branch", "Branch", tip=tip)
        unused = {"disabled": not furthest}
        return [*(each | unused for each in own), *(super().controls() if self.plot else [])]


class RewindBar(Timeline):
    """The slider and the button alone. A Lab plots the branches among its views."""

    def compose(self) -> None:
        if self.experiment.epoch < self.experiment.furthest:
            self.caption = "Go on from here, and the later epochs become a branch."
