"""Chooses and displays the view of whatever ends a cell."""

from pkgutil import resolve_name
from typing import Any

from nblab.ui.core import cell_widgets, saved_pictures

VIEWS = {
    "nblab.data:Data": "nblab.ui.views.data_views:data_view",
    "nblab.data:Text": "nblab.ui.views.text.text_summary:text_summary",
    "nblab.data.plugins:Plugin": "nblab.ui.views.data_views:plugin_panel",
    "nblab.nets:Net": "nblab.ui.views.net.net_view:NetPanel",
    "nblab.training:Experiment": "nblab.ui.views.overview:Overview",
    "nblab.search:Population": "nblab.ui.views.populations.board:Board",
    "nblab.training:LinearAnnealing": "nblab.ui.views.part_views:schedule_panel",
    "nblab.training:Monitor": "nblab.ui.views.part_views:monitor_panel",
    "nblab.worlds.jazz:Leadsheet": "nblab.ui.views.unsupervised.piano_roll:PianoRoll",
    "nblab.teaching:Doctor": "nblab.ui.views.doctor_view:DoctorView",
    "nblab.teaching:ErrorSurface": "nblab.ui.views.surface_view:SurfaceView.of",
    "nblab.teaching:Importance": "nblab.ui.views.importance_view:ImportanceResult",
    "nblab.teaching:Worksheet": "nblab.ui.views.worksheet.worksheet_view:WorksheetView",
    "nblab.blocks:Layer": "nblab.ui.views.part_views:layer_panel",
    "nblab.options:Part": "nblab.ui.views.part_views:part_panel",
}
"""From a class to the function that takes one and returns its widget, both by name.

A class is named by its own module or by any package above that. The nearest base class wins.
"""


def view(thing: object) -> Any:
    """A new widget that shows `thing`, or None if it has no view."""
    for base in type(thing).__mro__:
        for shown, maker in VIEWS.items():
            package, name = shown.split(":")
            if base.__name__ == name and f"{base.__module__}.".startswith(f"{package}."):
                return resolve_name(maker)(thing)
    return None


def show(thing: object) -> None:
    """Display the view of `thing`."""
    if any(getattr(made, "followed", None) is thing for made in cell_widgets.sweep()):
        return  # The cell has trained it, and so shows that very view already.
    widget = view(thing)
    if widget is not None:
        cell_widgets.own(widget)
    saved_pictures.present(widget, repr(thing))


def follow(experiment: Any) -> None:
    """Make sure that the run which `train` is about to start can be seen.

    Views in sight will show it. Failing those, the cell gets one small plot, which is used again
    for any other experiment that the cell goes on to train. A population gets its board likewise.
    """
    from nblab.training.experiment import Experiment
    from nblab.ui.frames import FrameScheduler
    from nblab.ui.views.overview import TrainingProgress

    if not cell_widgets.in_cell():
        return
    made_here = cell_widgets.sweep()
    in_sight = ("visible", "unknown")
    if any(
        open_view.shows_run and (open_view in made_here or open_view.sensor.visibility in in_sight)
        for open_view in FrameScheduler.views_of(experiment)
    ):
        return
    kind: Any = TrainingProgress
    text = "A plot of the error."
    if not isinstance(experiment, Experiment):
        kind, text = (
            resolve_name("nblab.ui.views.populations.board:PopulationProgress"),
            "A population's views.",
        )
    follower = next((made for made in made_here if isinstance(made, kind)), None)
    if follower is None:
        saved_pictures.present(kind(experiment), text)
    else:
        follower.watch(experiment)
