"""Scores describe the weights held now, and those of training rows say so."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import nblab as nl
from nblab.sklearn import Regressor
from nblab.ui.views.score_bar import ScoreBar
from tests.training.making import assert_same_run, classification, regression, table


def assert_current(exp):
    latest, scores = exp.latest, exp.evaluate("validation")
    assert latest["validation_error"] == pytest.approx(scores["rmse"], rel=1e-4)
    assert latest["validation_accuracy"] == pytest.approx(scores["accuracy"])
    assert f"validation error {latest['validation_error']:.4g}" in repr(exp)
    assert float(ScoreBar(exp).figures()["Validation error"]) == pytest.approx(scores["rmse"], 1e-3)


def test_after_early_stopping_they_are_those_of_the_best_epoch(tmp_path):
    exp = classification(optimizer=nl.Adam(0.3))
    stopper = exp.use(nl.EarlyStopping(5))
    exp.train(500)
    nl.save(exp, tmp_path / "a.nblab", data=False)
    best = exp.history.loc[stopper.best_epoch].to_dict() | {"epoch": exp.epoch - 5}
    assert exp.latest == nl.load(tmp_path / "a.nblab").latest == best
    assert f"weights of epoch {stopper.best_epoch}," in repr(exp)
    assert_current(exp)


@pytest.mark.parametrize(
    "change",
    [
        "exp.randomize()",
        "exp.add_noise(1)",
        "exp.step(3)",
        "exp.net['tanh'].size = 2",
        "exp.weights['softmax bias'] = [9, 0, 0]",
        "exp.data = nl.Data(*table(seed=1)[::2])",
    ],
)
def test_after_a_change_they_are_measured_afresh(change):
    (exp := classification()).train(5)
    history = exp.history
    exec(change)
    assert_current(exp)
    assert exp.latest["error"] == exp.evaluate("train")["rmse"] != history["error"].iloc[-1]
    pd.testing.assert_frame_equal(exp.history, history)


def test_the_best_weights_can_be_had_when_the_epochs_run_out():
    exp = classification(optimizer=nl.Adam(0.3))
    with pytest.raises(ValueError, match="EarlyStopping"):
        exp.restore_best()
    exp.use(nl.EarlyStopping(1000))
    exp.train(40)
    assert exp.evaluate()["rmse"] > 1.01 * exp.history["validation_error"].min()
    exp.restore_best()
    assert exp.evaluate()["rmse"] == pytest.approx(exp.history["validation_error"].min(), rel=1e-5)
    assert_current(exp)
    exp.train(1)
    names = {"x": table()[0], "y": table()[2]}
    exec(nl.to_code(exp), names)
    assert_same_run(names["exp"], exp)


def test_an_estimator_keeps_its_best_weights():
    x, y, _ = table()
    model = Regressor(patience=1000, epochs=60, learning_rate=0.3, anneal=False).fit(x, y)
    held = regression().prepared.validation.index
    error = np.sqrt(np.mean((model.predict(x[held]) - y[held]) ** 2))
    curve = model.curves_["validation_error"]
    assert error == pytest.approx(curve.min(), rel=1e-4) != curve[-1]


def test_with_no_rows_held_out_they_are_named_as_training_scores():
    (exp := regression(rows=30)).train(2)
    assert repr(exp.evaluate()).endswith("} on the training rows")
    assert "training error" in repr(exp)
    assert "training rows" in repr(nl.baselines(exp, models=["mean"]))
    assert nl.Ensemble([exp]).evaluate().rows == "training"
    (population := nl.Population(exp, seeds=2)).train(1)
    assert "best training error" in repr(population)
    assert regression().evaluate().rows == "validation"


def test_a_constant_target_does_not_spoil_r2():
    x, y, _ = table()
    net = nl.Net(nl.Input(), nl.Linear())
    (exp := nl.Experiment(net, nl.Data(x, np.c_[y, np.full(90, 0.1)]), validation=0)).train(20)
    assert exp.evaluate()["r2"] == pytest.approx(r2_score(y, exp.predict(x)[:, 0]), rel=1e-4)
    assert nl.Experiment(net, nl.Data(x, np.ones(90))).evaluate()["r2"] == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", ["ab", "abc", "abcde"])
def test_a_dated_table_that_is_sorted_by_class_validates_on_the_latest_of_each(classes):
    each = 60 // len(classes)
    frame = pd.DataFrame(
        {"day": pd.date_range("2024", periods=60), "y": np.repeat([*classes], each)}
    )
    net = nl.Net(nl.Input(), nl.Softmax())
    exp = nl.Experiment(net, nl.Data(frame, target="y"), validation=0.25)
    latest = frame.groupby("y").tail(round(each / 4))
    assert exp.prepared.validation.index.tolist() == latest.index.tolist()
    assert "latest rows of each class" in exp.notes[0]


def test_a_series_says_when_its_validation_rows_have_one_class():
    frame = pd.DataFrame({"x": np.arange(60.0), "y": ["a"] * 30 + ["b"] * 30})
    with pytest.warns(UserWarning, match="All 12 validation rows have one class, 'b'"):
        nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.Data(frame, target="y") | nl.Windows(2))
