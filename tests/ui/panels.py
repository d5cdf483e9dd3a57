"""What the tests of panels share."""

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


def gesture(view, name, *values):
    """What the page sends when a control of a sheet is used."""
    view.widget._handle_custom_msg({"id": 1, "gesture": name, "values": list(values)}, [])


def text_of(widget):
    return " ".join(html.value for html in inside(widget, ipywidgets.HTML))
