import bqplot
import numpy as np
import pandas as pd
import pytest

import nblab as nl
from nblab.ui.views import error_plot
from tests.ui.panels import inside, moons, read_off, text_of


class Drawn:
    """The bqplot marks of an error plot, which are what the page is sent."""

    def __init__(self, view):
        self.turns, training, validation, *self.captions, _ = read_off(view)
        self.curves = {"error": training, "validation_error": validation}


def test_the_curves_are_the_history_with_a_gap_where_validation_was_off():
    exp = moons()
    for validating in (True, False, True, False):
        exp.validating = validating
        exp.train(3)
    plot = Drawn(nl.ErrorPlot(exp))
    np.testing.assert_array_equal(plot.curves["error"].x, range(1, 13))
    np.testing.assert_allclose(plot.curves["error"].y, exp.history.error, rtol=1e-6)
    held_out = plot.curves["validation_error"].y
    np.testing.assert_allclose(held_out, exp.history.validation_error[:9], rtol=1e-6)


def test_the_scales_of_the_marks_stay_fixed_as_the_axes_move():
    exp = moons()
    view = nl.ErrorPlot(exp)
    (figure,) = inside(view, bqplot.Figure)
    exp.train(50)
    view.refresh()
    assert figure.axes[0].scale.max >= 50
    assert {(s.min, s.max) for mark in figure.marks for s in mark.scales.values()} == {(0, 1)}


def test_an_error_of_0_lies_at_the_foot_and_leaves_room_for_the_rest():
    gate = nl.Data([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 1])
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Perceptron()), gate)
    exp.train(60)
    curve, errors = Drawn(nl.ErrorPlot(exp)).curves["error"], exp.history.error.to_numpy()
    foot = curve.foot
    assert errors[0] > errors[-1] == 0
    assert 0.01 < foot < errors[errors > 0].min() / 2
    np.testing.assert_allclose(curve.y, np.where(errors > 0, errors, foot), rtol=0.05)


def test_a_turned_knob_is_marked_at_its_epoch():
    exp = moons()
    exp.learning_rate = 0.02
    exp.train(4)
    exp.learning_rate = 0.5
    exp.train(6)
    plot = Drawn(nl.ErrorPlot(exp))
    assert set(plot.turns.x) == {4}
    assert [text for each in plot.captions for text in each.text] == ["learning rate 0.5"]


def test_the_plot_stays_bounded_in_a_very_long_run_with_many_changes():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Sigmoid()), nl.samples.xor())
    for turn in range(1000):
        exp.learning_rate = 0.01 + turn * 1e-6
        exp.train(300)
    plot = Drawn(nl.ErrorPlot(exp))
    assert 200 < len(plot.curves["error"].x) <= error_plot.POINTS
    assert plot.curves["error"].x[-1] == 300_000
    assert len(set(plot.turns.x)) <= 61


def test_an_error_of_zero_has_a_place_on_the_log_scale():
    data = nl.Data(np.zeros((4, 1)), np.zeros(4), scale=None)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data)
    exp.train(2)
    assert exp.latest["error"] == 0
    curve = Drawn(nl.ErrorPlot(exp)).curves["error"]
    assert 0 < curve.foot < curve.y.min()


def series():
    return nl.Data(pd.DataFrame({"level": np.sin(np.arange(90.0))}), target="level") | nl.Windows(2)


def stream():
    x = np.random.default_rng(0).normal(size=(200, 2))
    return nl.Stream(x, x.sum(axis=1))


def switch():
    return nl.Switch(first=nl.samples.moons(60), second=nl.samples.circle(90))


@pytest.mark.parametrize("data", [series, stream, switch])
def test_a_lab_works_on_every_kind_of_data(data):
    lab = nl.Lab(nl.Experiment(nl.Net(nl.Input(), nl.Tanh(3), nl.Linear()), data()))
    lab.experiment.train(2)
    lab.refresh()
    assert '<div role="alert"' not in text_of(lab)
    assert len(Drawn(lab.errors).curves["error"].y) == 2
