"""Importance, on planted signal and beside scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.inspection import permutation_importance

import nblab as nl
from nblab.teaching.permutation_importance import why_no_importance
from tests.ui import experiments


def planted(rows=1200):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["strong", "weak", "noise"])
    frame["colour"] = random.choice(["red", "green", "blue"], rows)
    frame["town"] = random.choice(list("abcd"), rows)
    shift = frame["colour"].map({"red": -2.5, "green": 0, "blue": 2.5})
    return frame.assign(id=np.arange(rows), y=4 * frame["strong"] + frame["weak"] + shift)


def trained(data, last=nl.Linear):
    exp = experiments.chain(data, nl.Tanh(12), last())
    exp.train(40)
    return exp


class Fitted(BaseEstimator):
    def fit(self, x, y):
        raise AssertionError


def theirs(exp, frame, score):
    held = frame.iloc[exp.rows("validation").index]
    return permutation_importance(
        Fitted(),
        held[list(nl.importance(exp, repeats=2).table.index)],
        held["y"],
        scoring=lambda _, x, y: score(exp.predict(x), y),
        n_repeats=25,
        random_state=0,
    )


def test_planted_signal_is_found_at_its_true_size_by_the_users_own_columns():
    found = nl.importance(trained(nl.Data(planted(), target="y")))
    table = found.table
    assert list(table.index[:3]) == ["strong", "colour", "weak"]
    assert set(table.index[3:]) == {"noise", "town"}
    # Shuffling a term whose standard deviation is s makes an error of s times the root of 2.
    expected = np.sqrt(2) * np.array([4, 2.5 * np.sqrt(2 / 3), 1])
    assert table["importance"][:3].to_numpy() + found.unshuffled == pytest.approx(expected, 0.1)
    assert (abs(table["importance"][3:]) < 0.05).all()
    assert (table["spread"] > 0).all()
    assert "240 validation rows" in repr(found)


def rmse(predicted, actual):
    return -(((predicted - actual) ** 2).mean() ** 0.5)


def mixing(frame):
    return frame.assign(noise=frame["noise"] + frame["weak"], weak=frame["noise"])


@pytest.mark.parametrize("kind", ["numbers", "classes", "components", "own code"])
def test_it_agrees_with_scikit_learn_shuffling_the_raw_table(kind):
    frame = planted(600)
    if kind == "classes":
        frame["y"] = np.where(frame["y"] > 0, "high", "low")
    data = nl.Data(frame, target="y")
    numeric = ["strong", "weak", "noise"]
    if kind == "components":
        data = data | nl.PCA(3, columns=numeric)
    elif kind == "own code":
        data = data | nl.Apply(mixing, columns=numeric)
    exp = trained(data, nl.Softmax if kind == "classes" else nl.Linear)
    name, score = (
        ("accuracy", lambda p, y: (p == y).mean()) if kind == "classes" else ("rmse", rmse)
    )
    found = nl.importance(exp, score=name, repeats=25)
    assert found.unshuffled == pytest.approx(exp.evaluate()[name])
    peer = theirs(exp, frame, score)
    order = nl.importance(exp, repeats=2).table.index
    ours = found.table.loc[order]
    error_of_the_mean = np.hypot(ours["spread"], peer.importances_std) / 5
    assert (abs(ours["importance"] - peer.importances_mean) <= 4 * error_of_the_mean + 1e-6).all()
    assert ours["spread"].iloc[0] == pytest.approx(peer.importances_std[0], rel=0.6)


def test_the_taps_of_a_series_move_together():
    random = np.random.default_rng(0)
    push, other = random.normal(size=(2, 800))
    frame = pd.DataFrame({"push": push, "other": other, "y": np.roll(push, 2)})
    table = nl.importance(trained(nl.Data(frame, target="y") | nl.Windows(3))).table
    assert sorted(table.index) == ["other", "push", "y"]
    assert table["importance"]["push"] > 20 * abs(table["importance"]["other"])


@pytest.mark.parametrize("make", experiments.EVERY, ids=lambda make: make.__name__)
def test_every_kind_of_net_is_measured_or_has_a_reason_and_is_left_alone(make):
    exp, unwatched = make(), make()
    exp.train(1)
    if reason := why_no_importance(exp):
        with pytest.raises(ValueError, match=reason):
            nl.importance(exp)
        return
    found = nl.importance(exp, repeats=2)
    assert found.unshuffled == pytest.approx(exp.evaluate()["rmse"])
    assert found.shuffles.any(axis=None)
    assert found.shuffles.equals(nl.importance(exp, repeats=2).shuffles)
    exp.train(1)
    unwatched.train(2)
    np.testing.assert_equal(dict(exp.weights), dict(unwatched.weights))


def test_other_rows_can_be_given_and_bad_requests_are_refused():
    frame = planted(200)
    exp = trained(nl.Data(frame, target="y") | nl.PCA(2, columns=["weak", "noise"]))
    assert nl.importance(exp, "train", rows=50).measured_on == "50 of 160 training rows"
    assert nl.importance(exp, frame[:30], repeats=2).table.index[0] == "strong"
    with pytest.raises(ValueError, match="score must be one of 'rmse', 'mae', 'r2'"):
        nl.importance(exp, score="accuracy")
    with pytest.raises(ValueError, match="One row"):
        nl.importance(exp, frame[:1])
    with pytest.raises(ValueError, match="no test rows"):
        nl.importance(exp, "test")
    series = nl.Data(frame[["weak", "y"]], target="y") | nl.Windows(3) | nl.PCA(2)
    with pytest.raises(ValueError, match="not a series"):
        nl.importance(trained(series))
