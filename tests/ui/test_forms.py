import bqplot
import numpy as np
import pytest

import nblab as nl
from nblab.options import REQUIRED, Option, Part
from nblab.ui import default_views
from nblab.ui.core import forms
from tests.ui.panels import eventually, inside, moons, open_widgets, read_off, text_of

BUILT_IN = [
    kind
    for kind in (getattr(nl, name) for name in nl.__all__)
    if kind in Part.registry.values()
    and all(option.default is not REQUIRED for option in kind.options.values())
]


class Dial(Part, abstract=True):
    level = Option(3, range=(0, 11), help="How loud.")
    tone = Option("warm", choices=["warm", "cold"], optional=True, help="Its sound.")
    label = Option(None, kind=str, help="What is written on it.")
    rooms = Option(None, help="Where it is heard.")
    curve = Option(abs, kind=object, help="A function.")


@pytest.mark.parametrize(
    ("name", "entered", "value"),
    [
        ("level", 11, 11),
        ("tone", (None,), None),
        ("label", "12", "12"),
        ("rooms", "hall, attic", ["hall", "attic"]),
        ("rooms", "1, 2.5", (1, 2.5)),
        ("rooms", "print(1)", "print(1)"),
    ],
)
def test_a_control_sets_its_option(name, entered, value):
    dial = Dial()
    forms.Form(dial).controls[name].value = entered
    assert getattr(dial, name) == value


def test_a_form_follows_python_and_takes_back_what_is_refused():
    dial = Dial()
    form = forms.Form(dial)
    dial.level = 7
    form.controls["level"].value = 12
    assert dial.level == form.controls["level"].value == 7
    assert "at most 11, but it is 12" in form.message.value
    assert form.controls["curve"].disabled


@pytest.mark.parametrize("kind", BUILT_IN)
def test_every_part_has_a_panel_that_changes_nothing_and_closes_cleanly(kind):
    part, before = kind(), open_widgets()
    panel = default_views.view(part)
    assert kind.__name__ in text_of(panel)
    assert '<div role="alert"' not in text_of(panel)
    assert part.settings() == kind().settings()
    panel.close()
    assert open_widgets() <= before
    assert not part._observers


def test_a_layer_shows_its_function_and_slope():
    lines = read_off(default_views.view(nl.Tanh(8)))
    x, (output, slope) = lines[0].x, (line.y for line in lines)
    np.testing.assert_allclose(output, np.tanh(x), atol=1e-6)
    np.testing.assert_allclose(slope, np.cosh(x) ** -2, atol=1e-3)


def test_the_schedule_drawn_is_the_one_followed_and_its_form_works():
    exp, plugin = moons(), nl.LinearAnnealing(learning_rate=(0.5, 0.1), epochs=20, every=3)
    panel = default_views.view(plugin)
    assert "Not attached" in text_of(panel)
    exp.train(2)
    exp.use(plugin)
    inside(panel, forms.Form)[0].controls["learning_rate"].value = "0.05, 0.01"
    exp.train(20)
    line, _ = read_off(panel)
    epochs, rates = line.x[::2][:20], line.y[::2][:20]  # Each stair has two ends.
    np.testing.assert_allclose(rates, exp.history.learning_rate[epochs], rtol=1e-6)
    assert line.y[0] == pytest.approx(0.05)
    eventually(lambda: list(read_off(panel)[1].x) == [23])
    plugin.momentum = (0.5, 0.9)
    assert len(inside(panel, bqplot.Figure)) == 2


def test_a_net_and_an_experiment_have_live_views():
    exp = moons()
    net, overview = default_views.view(exp.net), default_views.view(exp)
    exp.net["tanh"].size = 9
    exp.train(4)
    assert net.children[0].scene["layers"][1]["count"] == 9
    eventually(lambda: "Reached epoch 4" in text_of(overview))
    assert "80 training rows, 20 for validation" in text_of(overview)
