"""Chooses and displays the view of whatever ends a cell."""

from pkgutil import resolve_name
from typing import Any

from IPython.display import display

from nblab.ui import cells

VIEWS = {
    "nblab.data:Data": "nblab.ui.data_views:data_view",
    "nblab.data.plugins:Plugin": "nblab.ui.data_views:plugin_panel",
    "nblab.options:Part": "nblab.ui.part_views:part_panel",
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
    """Display the view of `thing`. Where widgets cannot be shown, its repr stands in."""
    widget = view(thing)
    output: dict[str, Any] = {"text/plain": repr(thing)}
    if widget is not None:
        cells.own(widget)
        model = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
        output["application/vnd.jupyter.widget-view+json"] = model
    display(output, raw=True)  # type: ignore[no-untyped-call]


def follow(experiment: Any) -> None:
    """Make sure that the run which `train` is about to start can be seen."""
    cells.sweep()
