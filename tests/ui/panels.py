"""What the tests of panels share."""

from types import SimpleNamespace

import bqplot
import ipywidgets
import numpy as np

import nblab as nl
from nblab.ui.core.plots import points_of
from tests.browser.harness import wait_for

FOREVER = 10**9


def moons(**keywords):
    net = nl.Net(nl.Input(), nl.Tanh(5), nl.Softmax())
    return nl.Experiment(net, nl.samples.moons(100), **({"batch_size": 10} | keywords))


def eventually(condition):
    return wait_for(condition, "the panel to catch up")


def open_widgets():
    if ipywidgets.__version__.startswith("7."):
        return set(ipywidgets.Widget.widgets)
    return set(ipywidgets.widgets.widget._instances)


def inside(widget, kind):
    """Every widget of this class in a tree of boxes."""
    found = [widget] if isinstance(widget, kind) else []
    return found + [w for child in getattr(widget, "children", ()) for w in inside(child, kind)]


def drawn(view, kind, colour=None):
    """The points of a view's marks of one kind, and of one colour if that is given."""
    marks = [m for m in (*view.plot.marks, *view.plot.fixed) if m["kind"] == kind]
    return np.concatenate([points_of(m) for m in marks if colour in (None, m["colour"])])


def read_off(widget):
    """The marks of a widget's first bqplot figure, with their points read off its axes."""
    figure = inside(widget, bqplot.Figure)[0]
    across, up = (axis.scale for axis in figure.axes)

    def read(fractions, scale):
        if isinstance(scale, bqplot.LogScale):
            return scale.min * (scale.max / scale.min) ** fractions.astype(float)
        return scale.min + (scale.max - scale.min) * fractions.astype(float)

    return [
        SimpleNamespace(
            x=read(mark.x, across).round(6),
            y=read(mark.y, up),
            text=getattr(mark, "text", None),
            foot=up.min,
        )
        for mark in figure.marks
    ]


def gesture(view, name, *values):
    """What the page sends when a control of a sheet is used."""
    view.widget._handle_custom_msg({"id": 1, "gesture": name, "values": list(values)}, [])


def text_of(widget):
    return " ".join(html.value for html in inside(widget, ipywidgets.HTML))
