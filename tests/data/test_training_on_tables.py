"""Raw tables, from file to trained net, with default settings."""

import numpy as np
import pandas as pd
import pytest

import nblab as nl


def classifier(data, seed=0):
    return nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax()), data, seed=seed)


def test_raw_titanic_reaches_79_per_cent_over_ten_seeds(shared):
    data = nl.read(shared / "classic" / "titanic.csv", target="survived")
    scores = []
    for seed in range(10):
        exp = classifier(data, seed)
        exp.train()
        scores.append(exp.evaluate()["accuracy"])
    assert np.mean(scores) >= 0.79


def test_raw_penguins_train_and_their_score_agrees_with_their_predictions(shared):
    data = nl.read(shared / "classic" / "penguins_raw.csv", target="Species")
    exp = classifier(data)
    exp.train()
    held = data.frame.iloc[exp.prepared.validation.index]
    right = (exp.predict(held.drop(columns="Species")) == held["Species"]).mean()
    assert exp.evaluate()["accuracy"] == pytest.approx(right)
    assert right > 0.95


def test_a_series_that_keeps_growing_is_predicted_in_its_own_units():
    time = np.arange(400)
    values = 1000 * np.exp(time / 100) * (2 + np.sin(time / 3))
    data = nl.Data(values, target=0) | nl.Log() | nl.Difference() | nl.Windows(8)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Linear()), data)
    exp.train(200)
    miss = (exp.predict(values) - values)[exp.prepared.validation.index]
    assert exp.latest["validation_error"] == pytest.approx(np.sqrt(np.mean(miss**2)), rel=1e-3)
    assert np.abs(miss).mean() < np.abs(np.diff(values)[-len(miss) :]).mean() / 5


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_the_error_is_right_in_very_small_and_very_large_units(unit):
    def error(unit):
        x = np.linspace(0, 1, 100) * unit
        exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.Data(x, x))
        exp.train(3)
        return exp.latest["validation_error"] / unit

    assert error(unit) == pytest.approx(error(1), rel=1e-3)


def test_a_new_label_counts_as_a_gap_and_is_told_of():
    codes = ["North", "South", "02134"]
    frame = pd.DataFrame({"place": codes * 5, "y": [1.0, 2, 3] * 5})
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.Data(frame, target="y"))
    with pytest.warns(UserWarning, match="'place' holds 'Mars', .* gap in 1 of 2 rows"):
        answers = exp.predict({"place": ["Mars", None]})
    assert answers[0] == answers[1]


@pytest.mark.parametrize("factor", [0.01, 1000])
def test_new_rows_in_other_units_are_pointed_out(factor, recwarn):
    random = np.random.default_rng(0)
    columns = {"discount": random.uniform(1, 40, 200), "change": random.normal(size=200)}
    frame = pd.DataFrame(columns | {"sold": random.normal(size=200)})
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.Data(frame, target="sold"))
    exp.predict(frame.nsmallest(20, "discount").assign(change=3.0))
    exp.predict(frame.assign(discount=0.0))
    assert not recwarn
    with pytest.warns(UserWarning, match="'discount' is .* times what it was in training"):
        exp.predict(frame.assign(discount=factor * frame.discount))
