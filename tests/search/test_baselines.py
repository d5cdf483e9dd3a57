import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nblab as nl
from nblab.search import baseline_models
from nblab.search.baselines import Baseline, suitable


def experiment(data, output=nl.Linear, **settings):
    return nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), output()), data, **settings)


def quantities(rows=500):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, 3)) * [1, 50, 0.01]
    return x, 1000 + 30 * x[:, 0] ** 2 + x[:, 1] + random.normal(size=rows)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_numbers_are_scored_in_their_own_units_on_the_validation_rows():
    x, y = quantities()
    exp = experiment(nl.Data(x, y))
    train, held = exp.rows("train").index, exp.rows("validation").index
    table = nl.baselines(exp)
    assert list(table.index) == ["net", "mean", "linear", "trees"]
    assert table.loc["net"].to_dict() == exp.evaluate()
    assert table.rmse["mean"] == pytest.approx(rmse(y[train].mean(), y[held]))
    for name, peer in ("linear", LinearRegression()), ("trees", HistGradientBoostingRegressor()):
        expected = rmse(peer.fit(x[train], y[train]).predict(x[held]), y[held])
        assert table.rmse[name] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("output", [nl.Softmax, nl.Tanh])
def test_classes_get_a_majority_and_a_logistic_regression(output):
    exp = experiment(nl.samples.penguins(), output)
    species = exp.data.frame["species"].to_numpy()
    train, held = exp.rows("train"), exp.rows("validation")
    peer = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8, max_iter=1000))
    shares = peer.fit(train.x, species[train.index]).predict_proba(held.x)
    table = nl.baselines(exp, models=["majority", "linear"])
    assert table.accuracy["majority"] == np.mean(species[held.index] == "Adelie")
    truth = species[held.index][:, None] == peer.classes_
    assert table.rmse["linear"] == pytest.approx(rmse(shares, truth), abs=1e-3)


def test_trees_learn_what_a_line_cannot():
    table = nl.baselines(experiment(nl.samples.circle(), nl.Softmax))
    assert table.accuracy["linear"] < 0.7 < 0.9 < table.accuracy["trees"]


def test_validation_rows_are_never_learned_from():
    x, y = quantities(200)
    scores = [
        nl.baselines(experiment(nl.Data(x, y), validation=nl.Data(x + shift, y * shift)), "train")
        for shift in (1, 9)
    ]
    pd.testing.assert_frame_equal(*scores)


@pytest.mark.parametrize("ahead", [1, 3])
@pytest.mark.parametrize("first", [[], [nl.Difference()], [nl.Log()]])
def test_same_as_last_sees_no_later_row_than_the_net(ahead, first):
    series = nl.samples.mackey_glass(300)
    exp = experiment(series.with_plugins(*first, nl.Windows(4, ahead)))
    values, held = series.frame["x"].to_numpy(), exp.rows("validation").index
    expected = rmse(values[held - ahead], values[held])
    assert Baseline(exp, "same as last").evaluate()["rmse"] == pytest.approx(expected)
    assert Baseline(exp, "linear").evaluate()["rmse"] < expected


def test_same_as_last_does_not_cross_from_one_sequence_to_the_next():
    y = np.repeat([0.0, 10, 20, 30], 10)
    data = nl.Data(np.sin(np.arange(40.0)), y, sequences=10)
    net = nl.Net(nl.Input(), nl.GRU(2), nl.Linear())
    exp = nl.Experiment(net, data, validation=0.25)
    # The first of the ten held-out rows has nothing before it, and gets the training mean.
    assert Baseline(exp, "same as last").evaluate()["mae"] == pytest.approx((30 - 10) / 10)
    exp.warm_up = 1
    assert Baseline(exp, "same as last").evaluate()["mae"] == 0


def test_same_as_last_with_classes_and_gaps():
    frame = pd.DataFrame({"sky": (["sun"] * 4 + ["rain"] * 4) * 10})
    frame.loc[73, "sky"] = None
    with pytest.warns(UserWarning, match="left out"):
        exp = experiment(nl.Data(frame, target="sky") | nl.Windows(2), nl.Softmax)
    held, sky = exp.rows("validation").index, frame.sky.ffill().to_numpy()
    expected = np.mean(sky[held] == sky[held - 1])
    assert Baseline(exp, "same as last").evaluate()["accuracy"] == expected


def test_turning_points_have_no_same_as_last():
    data = nl.samples.mackey_glass(300) | nl.TurningPoints(only="targets") | nl.Windows(4)
    assert "same as last" not in suitable(experiment(data))


def test_a_stream_is_learned_from_across_its_blocks():
    x, y = quantities(300)
    stream = nl.Stream(lambda: ((x[i : i + 50], y[i : i + 50]) for i in range(0, 300, 50)))
    exp = experiment(stream, validation=nl.Data(x, y))
    assert Baseline(exp, "mean").evaluate()["rmse"] == pytest.approx(y.std(), rel=1e-4)
    assert Baseline(exp, "linear", rows=100).rows == 100


def test_looking_changes_nothing():
    looked, alone = (experiment(nl.samples.iris(), nl.Softmax) for _ in range(2))
    nl.baselines(looked, models="linear")
    for exp in looked, alone:
        exp.train(3)
    pd.testing.assert_frame_equal(looked.history, alone.history)


@settings(max_examples=25, deadline=None)
@given(st.integers(1, 12), st.integers(1, 20), st.integers(0, 99))
def test_a_line_can_be_fitted_to_any_shape_of_table(rows, columns, seed):
    random = np.random.default_rng(seed)
    x, y = random.integers(0, 2, (rows, columns)).astype("f4"), random.normal(size=(rows, 2))
    assert rmse(baseline_models.ridge(x, y)(x), y) <= rmse(y.mean(axis=0), y) + 1e-9


def test_refusals():
    exp = experiment(nl.samples.iris(), nl.Softmax)
    with pytest.raises(ValueError, match="one of 'majority', 'linear', 'trees'"):
        nl.baselines(exp, models=["forest"])
    fitted = Baseline(exp, "majority")
    exp.data = nl.samples.penguins()
    with pytest.raises(ValueError, match="has changed"):
        fitted.evaluate()
    som = nl.Experiment(nl.Net(nl.Input(), nl.SOM((2, 2))), nl.Data(np.eye(4)))
    with pytest.raises(ValueError, match="without one"):
        nl.baselines(som)


@pytest.mark.full
def test_scikit_learn_is_not_imported_until_one_of_its_models_is_fitted():
    code = (
        "import sys, nblab as nl;"
        "exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.moons());"
        "nl.baselines(exp, models=['majority']); sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
