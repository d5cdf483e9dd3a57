"""Predicted against actual, the forecast, histograms, charts and comparisons."""

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from nblab.ui.core import theme
from nblab.ui.core.plots import INK, points_of
from nblab.ui.views import chart
from tests.ui import experiments
from tests.ui.panels import drawn, eventually, gesture, moons


def test_predicted_against_actual_is_the_table_of_errors():
    exp = experiments.weighing()
    exp.train(5)
    view = nl.Predicted(exp)
    for kind, part in (("dot", "train"), ("ring", "validation")):
        np.testing.assert_allclose(drawn(view, kind), exp.errors(part)[["actual", "predicted"]])
    assert f"{exp.evaluate()['rmse']:.4g} validation" in view.caption


@pytest.mark.parametrize(("make", "shift"), [(experiments.windows, 0), (experiments.elman, 1)])
def test_the_forecast_starts_where_training_ends_and_lines_up_with_the_series(make, shift):
    exp = make()
    exp.train(100)
    view, series = nl.Forecast(exp, steps=10), experiments.wave()[shift:]
    times, values = drawn(view, "line", INK).T
    np.testing.assert_allclose(values, series[times.astype(int)])
    ahead, one_step = (drawn(view, "line", colour) for colour in (theme.GREEN, theme.VALIDATION))
    assert ahead[0, 0] == exp.prepared.validation.index[0]
    every = np.ravel(exp.predict(exp.data.frame))
    assert ahead[0, 1] == pytest.approx(every[int(ahead[0, 0])], abs=1e-5)
    assert not np.allclose(ahead[:, 1], one_step[:10, 1])
    view.start = "end of data"
    ahead = drawn(view, "line", theme.GREEN)
    assert ahead[0, 0] == len(series)
    np.testing.assert_allclose(ahead[:, 1], exp.forecast(10))


def test_a_table_with_the_newest_row_first_is_drawn_in_the_order_of_time():
    series = experiments.wave()
    frame = pd.DataFrame({"level": series}, pd.date_range("2020-01-01", periods=len(series)))
    exp = experiments.chain(nl.Data(frame[::-1], target="level") | nl.Windows(4), nl.Linear())
    view = nl.Forecast(exp, start="end of data", steps=3)
    actual, ahead = (drawn(view, "line", colour) for colour in (INK, theme.GREEN))
    np.testing.assert_allclose(actual[:, 1], series[-len(actual) :])
    assert ahead[0, 0] == actual[-1, 0] + 1
    np.testing.assert_allclose(ahead[:, 1], exp.forecast(3))


def test_a_forecast_that_needs_future_inputs_says_so_and_draws_the_rest():
    data = nl.Data({"wind": np.cos(np.arange(400)), "sea": experiments.wave()}, target="sea")
    view = nl.Forecast(experiments.chain(data | nl.Windows(3), nl.Linear()))
    assert "future values of wind" in view.caption
    assert len(drawn(view, "line", theme.TRAINING))


@pytest.mark.parametrize("what", ["weights", "activations", "gradients"])
def test_histograms_count_the_real_values(what):
    exp = moons()
    exp.train(5)
    view, x = nl.Histograms(exp, what=what), exp.prepared.train.x
    values = {
        "weights": exp.weights["input -> tanh"],
        "activations": x,
        "gradients": np.log10(abs(exp.gradients()["input -> tanh"])),
    }[what]
    edges, heights = points_of(view.plot.marks[0]).T
    counts, _ = np.histogram(values, edges[::2])
    np.testing.assert_allclose((heights - heights[0])[1:-1:2] / 0.8, counts / counts.max())
    assert view.plot.up["labels"][0].startswith("input")


def test_a_chart_shows_the_chosen_units_within_the_chosen_limits():
    exp = moons()
    view = nl.Chart(exp, "tanh", series=[4, 1], title="<b>Mine")
    sums = exp.prepared.train.x @ exp.weights["input -> tanh"]
    for mark, unit in zip(view.plot.marks, (4, 1), strict=True):
        np.testing.assert_allclose(points_of(mark)[:, 1], np.tanh(sums[:, unit]), atol=1e-5)
    gesture(view, "low", 5)
    assert (view.heading, view.plot.up["low"]) == ("<b>Mine", 5)
    for name, value, said in (("high", 2, "below its high"), ("series", "0-99", "up to 8")):
        gesture(view, name, value)
        assert said in view.message.value
    assert (view.high, view.series) == (None, "4, 1")


def test_a_chart_of_weights_follows_the_run_stays_bounded_and_forgets_what_was_rewound():
    exp = moons(batch_size=None)
    view, seen = nl.Chart(exp, "input -> tanh", series="7"), {}
    view.sensor.visibility = "gone"
    for _ in range(chart.POINTS + 100):
        exp.train(1)
        view.refresh()
        seen[exp.epoch] = exp.weights["input -> tanh"][1, 2]
    points = drawn(view, "line")[1:]
    assert chart.POINTS / 2 <= len(points) <= chart.POINTS
    assert [seen[epoch] for epoch in points[:, 0]] == points[:, 1].tolist()
    exp.rewind(50)
    view.refresh()
    assert drawn(view, "line")[-1].tolist() == [50, seen[50]]


def test_a_chart_of_the_teacher_and_of_a_block_that_has_gone():
    exp = moons()
    exp.train(4)
    errors = drawn(nl.Chart(exp, "teacher"), "line", theme.BLUE)
    np.testing.assert_allclose(errors[:, 1], exp.history.error)
    view = nl.Chart(exp, "tanh")
    exp.net["tanh"].name = "hidden"
    view.refresh()
    assert "no block 'tanh'" in view.note
    gesture(view, "block", view._blocks().index("hidden"))
    assert view.heading == "hidden: outputs"


def test_compare_draws_each_history_and_follows_each_experiment():
    exp = moons()
    exp.train(10)
    other = exp.branch(4, name="slow")
    other.learning_rate = 1e-4
    view = nl.compare(exp, other)
    other.train(9)
    eventually(lambda: view.widget.frame["marks"][0]["points"][-16:-8] == np.float64(13).tobytes())
    view.close()
    assert not other._observers
    for each, (_, colour, _) in zip((exp, other), view.key, strict=False):
        np.testing.assert_allclose(drawn(view, "line", colour)[:, 1], each.history.error)
        np.testing.assert_allclose(drawn(view, "dash", colour)[:, 1], each.history.validation_error)
    assert view.key[1][0] == "slow"
    with pytest.raises(ValueError, match="needs an Experiment"):
        nl.compare(exp, exp.net)


def test_the_timeline_rewinds_and_branch_keeps_what_was_rewound():
    exp, twin = moons(), moons()
    exp.train(12)
    twin.train(5)
    view, history = nl.Timeline(exp), exp.history
    gesture(view, "rewind", 5)
    np.testing.assert_equal(dict(exp.weights), dict(twin.weights))
    gesture(view, "branch")
    assert view.widget.controls[0]["text"] == "5 of 12"
    exp.learning_rate = 0.1
    exp.train(2)
    view.refresh()
    assert len(drawn(view, "line", theme.BLUE)) == 7
    np.testing.assert_allclose(drawn(view, "line", theme.ORANGE)[:, 1], history.error)
