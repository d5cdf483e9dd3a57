"""The Lab: the controls and the live views of one experiment, side by side."""

from collections.abc import Collection
from typing import Any, Literal

from nblab.training.experiment import Experiment
from nblab.ui import theme
from nblab.ui.boundary import Boundary, has_plane
from nblab.ui.controls import Controls
from nblab.ui.error_plot import ErrorPlot
from nblab.ui.frames import View, checked
from nblab.ui.glance import Facts
from nblab.ui.net_view import NetView
from nblab.ui.panels import Panel
from nblab.ui.scores import Scores


def _setting(name: str, doc: str) -> property:
    def read(lab: "Lab") -> Any:
        return lab.controls.setting(name)

    def write(lab: "Lab", value: Any) -> None:
        lab.controls.change(name, value)

    return property(read, write, doc=doc)


class Lab(Panel):
    """A control panel for an experiment, with live pictures of it.

    Run and Continue train for `epochs` ("auto" is 200, or more for a tiny table) at `pace` steps a
    second. None is full speed, and "auto" makes a run last several seconds. That pace is only for
    runs started here: `experiment.train()` still goes at full speed, and is drawn here too.
    """

    epochs = _setting("epochs", "How many epochs Run and Continue train for.")
    pace = _setting("pace", "Steps a second in runs started from the panel; None is full speed.")
    noise = _setting("noise", "The amplitude that Add noise uses.")
    refresh_rate = _setting("refresh_rate", "Frames drawn a second, at most.")

    def __init__(
        self,
        experiment: Experiment,
        *,
        epochs: int | Literal["auto"] = "auto",
        pace: float | Literal["auto"] | None = "auto",
        views: Collection[str] | None = None,
        hide: Collection[str] = (),
        lock: Collection[str] = (),
    ) -> None:
        self.experiment = checked(experiment, self)
        self.controls = Controls(experiment, epochs=epochs, pace=pace, hide=hide, lock=lock)
        self.scores = Scores(experiment)
        self.net = NetView(experiment)
        self.errors = ErrorPlot(experiment)
        self.boundary = Boundary(experiment) if has_plane(experiment) else None
        self.facts = Facts(experiment)
        pictures = theme.box("columns", *filter(None, (self.net, self.boundary, self.errors)))
        super().__init__(self.controls, self.scores, pictures, self.facts)
        self.add_class("nblab-lab")

    @property
    def views(self) -> list[View]:
        """The views that the Lab is made of."""
        views = (self.controls, self.scores, self.net, self.boundary, self.errors, self.facts)
        return [view for view in views if view is not None]

    def refresh(self) -> None:
        """Draw now, without waiting for the next frame."""
        for view in self.views:
            view.refresh()

    def __repr__(self) -> str:
        return f"Lab({self.experiment!r})"
