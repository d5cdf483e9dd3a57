import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_iris, load_wine, make_moons
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import nblab as nl
from nblab import display
from nblab.sklearn import Classifier, Regressor

IRIS = load_iris(return_X_y=True)


@parametrize_with_checks([Classifier(), Regressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_search_over_a_pipeline_finds_that_moons_need_a_hidden_layer():
    pipeline = make_pipeline(PCA(), Classifier())
    search = GridSearchCV(pipeline, {"classifier__hidden": [(), 16, (8, 8)]}, cv=3)
    search.fit(*make_moons(300, noise=0.1, random_state=0))
    linear, *others = search.cv_results_["mean_test_score"]
    assert linear < 0.92 < 0.97 < min(others)


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "rprop"])
@pytest.mark.parametrize("activation", ["relu", "tanh", "logarithmic"])
def test_unscaled_columns_with_gaps_are_learned(activation, optimizer):
    x, y = load_wine(return_X_y=True)
    x[::7, 3] = np.nan
    estimator = Classifier(activation=activation, optimizer=optimizer)
    assert cross_val_score(estimator, x, y, cv=3).mean() > 0.92


def test_it_answers_as_the_same_experiment_does():
    x, y = IRIS
    fitted = Classifier(5, activation="tanh", anneal=False, epochs=7, random_state=3).fit(x, y)
    net = nl.Net(nl.Input(), nl.Tanh(5), nl.Softmax())
    optimizer = nl.Adam(0.01, weight_decay=0.001)
    exp = nl.Experiment(net, nl.Data(x, y), optimizer=optimizer, validation=0, seed=3)
    exp.train(7)
    np.testing.assert_allclose(fitted.predict_proba(x), exp.predict(x, True), atol=1e-6)
    np.testing.assert_array_equal(fitted.curves_["error"], exp.history.error)


def test_with_no_hidden_layer_it_finds_least_squares_in_the_targets_units():
    x, y = load_diabetes(return_X_y=True)
    x, y = x[:, :4], np.column_stack([y + 1e9, -y / 1000])
    predicted = Regressor((), weight_decay=0, epochs=300).fit(x, y).predict(x)
    miss = predicted - LinearRegression().fit(x, y).predict(x)
    assert (np.abs(miss).max(axis=0) < 0.02 * y.std(axis=0)).all()


def test_labels_keep_their_type_and_probabilities_their_order():
    x, codes = IRIS
    y = pd.Series(np.array(["zebra", "10", "9"])[codes], dtype="category")
    fitted = pickle.loads(pickle.dumps(Classifier().fit(x, y)))
    assert fitted.classes_.tolist() == ["10", "9", "zebra"]
    assert fitted.predict_proba(x[:1])[0, 2] > 0.9
    assert fitted.score(x, y) > 0.95


def test_many_classes_keep_their_order():
    x = np.repeat(np.eye(12), 10, axis=0)
    assert Classifier().fit(x, x.argmax(axis=1)).predict(np.eye(12)).tolist() == list(range(12))


def test_patience_stops_early():
    fitted = Regressor(100, epochs=5000, patience=5).fit(*load_diabetes(return_X_y=True))
    assert fitted.n_iter_ == fitted.curves_["validation_error"].argmin() + 1 + 5


def test_fitting_in_a_notebook_shows_nothing(monkeypatch):
    shown = []
    monkeypatch.setattr(display, "in_notebook", lambda: True)
    monkeypatch.setattr(display, "follow", shown.append)
    assert Classifier().fit(*IRIS).n_iter_ == 100
    assert shown == []


@pytest.mark.parametrize(
    "setting",
    [
        {"hidden": (8, 0)},
        {"hidden": "8"},
        {"hidden": None},
        {"activation": "logistic"},
        {"optimizer": "lbfgs"},
        {"learning_rate": -1},
        {"epochs": 0},
        {"patience": 0},
        {"random_state": -1},
    ],
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Classifier(**setting).fit(*IRIS)
