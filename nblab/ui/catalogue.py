"""Every view of an experiment, by title, for the Lab to offer."""

from collections.abc import Callable
from dataclasses import dataclass

from nblab.training.experiment import Experiment
from nblab.ui.boundary import Boundary, has_plane
from nblab.ui.error_plot import ErrorPlot
from nblab.ui.frames import View
from nblab.ui.net_view import NetView


@dataclass(frozen=True)
class Entry:
    """How to make a view, and whether it has anything to show of an experiment."""

    make: Callable[[Experiment], View]
    suits: Callable[[Experiment], bool] = lambda experiment: True
    wide: bool = False
    """Whether it wants twice the width of the others."""


VIEWS = {
    "Net": Entry(NetView, wide=True),
    "Boundary": Entry(Boundary, has_plane),
    "Error": Entry(ErrorPlot),
}
"""The most telling come first."""
