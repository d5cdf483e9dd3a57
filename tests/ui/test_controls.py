import math
import threading

import bqplot
import numpy as np
import pandas as pd
import pytest

import nblab as nl
from tests.ui.panels import FOREVER, drawn, eventually, inside, moons, open_widgets, text_of


@pytest.fixture
def lab():
    made = nl.Lab(moons(), epochs=5, pace=None)
    yield made
    made.experiment.stop()
    made.close()


def press(lab, *labels):
    for label in labels:
        lab.controls.buttons[label].click()


def assert_same_weights(one, other):
    for name, values in one.weights.items():
        np.testing.assert_array_equal(values, other.weights[name])


def test_gestures_give_the_same_bits_as_the_calls_they_stand_for(lab):
    fields, twin = lab.controls.fields, moons()
    press(lab, "Randomize", "Step")
    fields["Learning rate"].value = 0.05
    fields["Momentum"].value = 0.5
    fields["Batch size"].value = "7"
    fields["Training rows"].value = "40"
    fields["Noise"].value = 0.3
    fields["Pace"].value = 1000
    press(lab, "Add noise", "Continue")
    lab.experiment.wait()

    twin.randomize()
    twin.step()
    twin.learning_rate, twin.momentum, twin.batch_size, twin.training_rows = 0.05, 0.5, 7, 40
    twin.add_noise(0.3)
    twin.train(5)
    assert list(lab.experiment.journal) == list(twin.journal)
    assert_same_weights(lab.experiment, twin)


@pytest.mark.parametrize(("button", "steps"), [("Run", 3 + 5 * 8), ("Continue", 5 * 8)])
def test_run_starts_from_the_first_row_and_continue_from_the_next(lab, button, steps):
    press(lab, "Step", "Step", "Step")
    lab.refresh()
    assert "before row 31" in text_of(lab.scores)
    press(lab, button)
    lab.experiment.wait()
    assert (lab.experiment.epoch, lab.experiment.steps) == (5, steps)


def test_with_learning_and_validation_off_a_run_only_predicts(lab):
    lab.controls.fields["Learning"].value = lab.controls.fields["Validation"].value = False
    press(lab, "Run")
    lab.experiment.wait()
    assert_same_weights(lab.experiment, moons())
    assert lab.experiment.history.error.notna().sum() == 5
    assert lab.experiment.history.validation_error.isna().all()


def test_buttons_follow_a_run_started_in_python(lab):
    buttons = lab.controls.buttons
    assert buttons["Stop"].disabled
    lab.experiment.start(FOREVER)
    eventually(lambda: buttons["Run"].disabled and not buttons["Stop"].disabled)
    press(lab, "Stop")
    assert not lab.experiment.running
    eventually(lambda: buttons["Stop"].disabled and not buttons["Continue"].disabled)


def test_values_set_in_python_show_even_beyond_a_slider_and_are_not_echoed(lab):
    exp, fields = lab.experiment, lab.controls.fields
    exp.learning_rate, exp.momentum, exp.batch_size, exp.pace = 3e-7, 0.995, None, 7.5
    lab.epochs = 12
    wanted = {
        "Learning rate": 3e-7,
        "Momentum": 0.995,
        "Batch size": None,
        "Pace": 7.5,
        "Epochs": 12,
    }
    eventually(lambda: {label: fields[label].value for label in wanted} == wanted)
    assert len(exp.journal) == 3


def test_a_slider_is_left_alone_while_it_is_held(lab):
    slider = lab.controls.fields["Learning rate"]
    lab.controls.sensor.held = "Learning rate"
    lab.experiment.learning_rate = 0.5
    lab.refresh()
    assert (slider.value, slider.continuous_update) == (0.01, True)
    lab.controls.sensor.held = ""
    assert (slider.value, slider.continuous_update) == (0.5, False)


def test_the_panels_pace_does_not_slow_a_later_train(lab):
    exp = lab.experiment
    lab.controls.fields["Pace"].value = 1
    assert exp.pace is None
    press(lab, "Run", "Run")
    assert exp.pace == 1
    lab.controls.fields["Pace"].value = 2
    assert exp.pace == 2
    exp.train(1)
    assert (exp.pace, lab.pace) == (None, 2)


def test_a_pace_set_in_python_stays(lab):
    lab.experiment.pace = 5000
    press(lab, "Run")
    lab.experiment.wait()
    assert lab.experiment.pace == lab.pace == 5000


@pytest.mark.parametrize("sample", ["xor", "penguins", "spirals", "digits"])
@pytest.mark.parametrize("batch_size", [1, 32, None])
def test_a_run_lasts_several_seconds_by_default(sample, batch_size):
    net = nl.Net(nl.Input(), nl.Softmax())
    exp = nl.Experiment(net, getattr(nl.samples, sample)(), batch_size=batch_size)
    lab = nl.Lab(exp)
    rows = len(exp.prepared.train)
    assert 6 <= lab.epochs * math.ceil(rows / (batch_size or rows)) / lab.pace <= 15
    lab.close()


@pytest.mark.parametrize(
    ("label", "typed", "said"),
    [
        ("Batch size", "<b>", "whole number, or empty for all rows, but it is &#x27;&lt;b&gt;"),
        ("Batch size", "0", "at least 1"),
        ("Epochs", -3, "at least 1"),
        ("Refresh rate", 500, "at most 20"),
    ],
)
def test_a_refusal_is_a_sentence_and_the_control_goes_back(lab, label, typed, said):
    field = lab.controls.fields[label]
    before, field.value = field.value, typed
    assert said in lab.controls.message.value
    assert field.value == before
    press(lab, "Step")
    assert not lab.controls.message.value


@pytest.mark.parametrize("button", ["Run", "Step"])
def test_divergence_is_said_once_and_never_plotted(button):
    net = nl.Net(nl.Input(), nl.Linear(4), nl.Linear())
    exp = nl.Experiment(net, nl.samples.moons(100), optimizer=nl.SGD(0.01), batch_size=10)
    exp.train(3)
    lab = nl.Lab(exp, pace=None)
    exp.learning_rate = 1000
    for _ in range(100):
        press(lab, button)
        exp.wait()
        if exp.failure:
            break
    lab.refresh()
    assert text_of(lab).count("Training diverged in epoch") == 1
    curves = inside(lab.errors, bqplot.Figure)[0].marks[1:3]
    assert all(len(curve.y) and np.isfinite(curve.y).all() for curve in curves)
    assert "nan" not in text_of(lab).lower()
    lab.close()


def test_reload_reads_the_file_again_and_says_when_it_is_gone(tmp_path):
    path, table = tmp_path / "moons.csv", nl.samples.moons(40)
    table.frame.to_csv(path, index=False)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.read(path, target=table.targets[0]))
    lab = nl.Lab(exp)
    pd.concat([table.frame, table.frame[:5]]).to_csv(path, index=False)
    press(lab, "Reload data")
    eventually(lambda: len(drawn(lab.boundary, "dot")) == 45)
    path.unlink()
    press(lab, "Reload data")
    assert "moons.csv" in lab.controls.message.value
    lab.close()


def test_after_fresh_weights_the_figures_are_theirs(lab):
    lab.experiment.train(2)
    press(lab, "Randomize")
    error = f"{lab.experiment.evaluate()['rmse']:#.4g}"
    assert error != f"{lab.experiment.history['validation_error'].iloc[-1]:#.4g}"
    eventually(lambda: error in text_of(lab.scores))
    lab.experiment.train(1)
    eventually(lambda: "Reached epoch 3" in text_of(lab.scores))


def test_closing_ends_its_own_run_and_leaves_nothing_behind():
    exp = moons()
    widgets, threads = open_widgets(), set(threading.enumerate())
    lab = nl.Lab(exp, epochs=FOREVER)
    press(lab, "Run")
    lab.close()
    assert not exp.running
    assert exp.pace is None
    assert not exp._observers
    assert open_widgets() <= widgets
    eventually(lambda: set(threading.enumerate()) <= threads)


@pytest.mark.parametrize("view", ["Lab", "Controls", "ErrorPlot", "NetView", "Boundary"])
def test_a_view_of_something_else_is_refused(view):
    with pytest.raises(ValueError, match=f"{view} needs an Experiment.*Softmax"):
        getattr(nl, view)(nl.Softmax())
