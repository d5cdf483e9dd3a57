"""Each plugin's numbers, beside scikit-learn's or pandas' where those have the same thing."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition, impute, preprocessing

import nblab as nl
from nblab.data.plugins import Plugin
from tests.data.preparing import SOFTMAX, inputs_of, mixed, oracle

RANDOM = np.random.default_rng(0)
X = RANDOM.gamma(2, size=(90, 4)).round(1) * [1, 10, 100, 3] + 1
GAPPY = np.where(RANDOM.random(X.shape) < 0.1, np.nan, X)


@pytest.mark.parametrize(
    ("ours", "theirs", "x"),
    [
        (nl.Normalizer(-2, 3), preprocessing.MinMaxScaler((-2, 3)), X),
        (nl.Standardize(), preprocessing.StandardScaler(), X),
        (nl.CenterOnZero(), preprocessing.StandardScaler(with_std=False), X),
        (nl.Log(), preprocessing.FunctionTransformer(np.log), X),
        (nl.Log(), preprocessing.FunctionTransformer(np.log1p), X * (np.median(X, axis=0) < X)),
        (nl.PCA(3), decomposition.PCA(3), X),
        (nl.Impute(), impute.SimpleImputer(), GAPPY),
        (nl.Impute("median"), impute.SimpleImputer(strategy="median"), GAPPY),
        (nl.Impute("most frequent"), impute.SimpleImputer(strategy="most_frequent"), GAPPY),
        (
            nl.Impute("constant", -1),
            impute.SimpleImputer(strategy="constant", fill_value=-1),
            GAPPY,
        ),
        (
            nl.OneHot(columns=[0, 1]),
            preprocessing.OneHotEncoder(sparse_output=False),
            X[:, :2] // 1 % 3,
        ),
    ],
    ids=lambda value: repr(value) if isinstance(value, Plugin) else "",
)
def test_against_scikit_learn(ours, theirs, x):
    prepared = (nl.Data(x, scale=None) | ours).prepare(0.3)
    expected = theirs.fit(x[prepared.train.index]).transform(x[prepared.validation.index])
    np.testing.assert_allclose(prepared.validation.x, expected, rtol=1e-5, atol=1e-5)


def test_scalers_look_past_gaps():
    found = (nl.Data(GAPPY) | nl.Standardize()).preview()
    np.testing.assert_allclose(found, preprocessing.StandardScaler().fit_transform(GAPPY))


def test_large_images_share_one_scale():
    images = RANDOM.normal(size=(5, 101, 100)) + np.arange(100)
    expected = (images - images.mean()) / images.std()
    np.testing.assert_allclose(nl.Data(images).prepare().train.x, expected.reshape(5, -1), 1e-5)


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (nl.Normalizer(columns="colour"), "works on numbers, but 'colour' holds text"),
        (nl.Dates(columns="a"), "works on dates, but 'a' holds numbers"),
        (nl.PCA(3), "3 components in 2 numeric columns"),
        (nl.Select("y", drop=True), "cannot drop the target"),
        (nl.Filter(columns="a", low=99), "keeps none"),
        (nl.Filter(columns="colour", low=1), "need numbers"),
        (nl.Filter(lambda rows: rows.a), "True or False"),
        (nl.Balance(), "needs classes"),
        (nl.Windows(120), "needs more than 120 rows"),
        (nl.Apply(np.sqrt, columns="y"), "inverse="),
        (nl.Apply(np.sqrt, np.exp), "does not give back"),
        (nl.Apply(np.arcsin), "no result for"),
        (nl.Apply(lambda x: x / 0), "holds inf in row 0 .* after Apply"),
        (nl.Apply(lambda x: x[x.a > 10]), "use Filter"),
        (nl.Apply(lambda x: x.sort_values("a")), "in their order"),
        (nl.Apply(lambda x: x - x.mean()), "depending on the other rows"),
        (nl.Apply(lambda x: x / x.max()), "depending on the other rows"),
        (nl.Apply(lambda x: x.diff()), "looks_back=True"),
        (nl.Apply(lambda x: x.shift(-1), looks_back=True), "depending on the other rows"),
    ],
)
def test_refusals_name_the_cause(plugin, message):
    with pytest.raises(ValueError, match=message):
        (nl.Data(mixed(), target="y") | plugin).prepare()


def test_log_refuses_negative_training_values_and_survives_later_ones():
    with pytest.raises(ValueError, match="'x0' goes down to -1"):
        (nl.Data([-1, 2]) | nl.Log()).prepare()
    preparation = (nl.Data([1, 2], scale=None) | nl.Log()).prepare().preparation
    assert preparation.inputs([0, -5, 1]).tolist() == [[0]] * 3


def test_dates_put_new_years_eve_beside_new_years_day():
    days = pd.date_range("2020-01-01", "2021-12-31")
    found = (nl.Data({"day": days}) | nl.Dates()).preview().set_axis(days)
    year, week = found.filter(like="year"), found.filter(like="week")
    assert found.shape[1] == 5
    assert math.dist(year.loc["2020-12-31"], year.loc["2021-01-01"]) < 0.02
    assert math.dist(year.loc["2021-07-02"], year.loc["2021-01-01"]) > 1.99
    assert week.groupby(days.day_of_week).std().to_numpy().max() < 1e-9
    hours = nl.Data({"t": pd.date_range("2020-01-01", periods=48, freq="h")}) | nl.Dates(False)
    assert list(hours.preview()) == ["t day sin", "t day cos"]


def test_a_name_also_means_the_columns_made_from_it():
    data = nl.Data(mixed(), target="y") | nl.OneHot() | nl.Select(["colour", "y"])
    assert list(inputs_of(data)) == ["colour=blue", "colour=green", "colour=red"]


@pytest.mark.parametrize(
    ("plugin", "query"),
    [
        (nl.Filter(columns="y", low=300, high=700), "300 <= y <= 700"),
        (nl.Filter(columns="colour", keep=["red", "blue"]), "colour != 'green'"),
        (nl.Filter(lambda rows: rows.when.dt.year == 2020), "when < '2021-01-01'"),
    ],
)
def test_filter_limits_training_and_scoring_but_not_prediction(plugin, query):
    frame = mixed()
    prepared = (nl.Data(frame, target="y", inputs=["a"]) | plugin).prepare(0.5)
    kept = frame.query(query).index.tolist()
    assert sorted([*prepared.train.index, *prepared.validation.index]) == kept
    assert prepared.validation.index.min() > prepared.train.index.max()
    assert len(prepared.validation) == pytest.approx(len(kept) / 2, abs=2.5)
    assert prepared.notes[-1] == f"Filter leaves out {120 - len(kept)} of 120 rows."
    assert prepared.preparation.rows(frame).index.tolist() == kept
    assert prepared.preparation.predict(frame[["a"]], lambda x: x).notna().sum() == 120


@pytest.mark.parametrize(("method", "each"), [("repeat", 64), ("drop", 8)])
def test_balance_evens_the_training_rows_only(method, each):
    y = np.repeat([0, 1], [80, 10])
    prepared = (nl.Data(X, y) | nl.Balance(method)).prepare(0.2, **SOFTMAX)
    assert prepared.train.y.sum(axis=0).tolist() == [each, each]
    assert prepared.validation.y.sum(axis=0).tolist() == [16, 2]
    assert not set(prepared.train.index) & set(prepared.validation.index)


def test_noise_is_seeded_and_reaches_training_inputs_only():
    x = RANDOM.normal(0, [1, 100], (4000, 2)).astype(np.float32)
    data = nl.Data(x, x[:, 0], scale=None) | nl.Noise(0.5)
    prepared = data.prepare(0.5)
    train, held = prepared.train, prepared.validation
    assert (train.x - x[train.index]).std(axis=0) == pytest.approx([0.5, 50], rel=0.06)
    np.testing.assert_array_equal(train.y, x[train.index, :1])
    np.testing.assert_array_equal(held.x, x[held.index])
    np.testing.assert_array_equal(prepared.preparation.inputs(x.tolist()), x)
    np.testing.assert_array_equal(data.prepare(0.5).train.x, train.x)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (math.sqrt, [[2, 3], [4, 5]]),
        (lambda value: 1 if value > 10 else 0, [[0, 0], [1, 1]]),
        (lambda rows: rows.assign(c=rows.a + rows.b), [[4, 9, 13], [16, 25, 41]]),
        (lambda rows: rows.b - rows.a, [[5], [9]]),
        (lambda rows: np.where(rows > 5, 1, -1), [[-1, 1], [1, 1]]),
        (lambda x: x[:, ::-1], [[9, 4], [25, 16]]),
        (lambda x: x.reshape(len(x), -1) * 2, [[8, 18], [32, 50]]),
    ],
)
def test_any_function_chains(function, expected):
    data = nl.Data({"a": [4, 16], "b": [9, 25], "y": [1, 2]}, target="y", scale=None) | function
    prepared = data.prepare()
    assert prepared.train.x.tolist() == expected
    assert prepared.train.y.tolist() == [[1], [2]]
    assert prepared.preparation.inputs({"b": 25, "a": 16}).tolist() == expected[1:]


def test_a_function_can_work_on_text():
    data = nl.Data({"name": ["Mr A", "Dr B", "Mr C"]}) | nl.Apply(lambda s: s[:2], columns="name")
    assert inputs_of(data).to_dict("list") == {"name=Dr": [0, 1, 0], "name=Mr": [1, 0, 1]}


def test_a_users_own_plugin_is_fitted_and_undone():
    class ShareOfPeak(Plugin, abstract=True):
        def learn(self, values):
            return {"peak": values.max(axis=0)}

        def apply(self, values, state):
            return values / state["peak"]

        def undo(self, values, state):
            return values * state["peak"]

    prepared = (nl.Data(X, X[:, 2], scale=None) | ShareOfPeak()).prepare(0.5)
    assert prepared.train.x.max(axis=0).tolist() == [1] * 4
    assert prepared.train.y.max() == 1
    rows = prepared.validation
    found = prepared.preparation.predict(X[rows.index], oracle(rows))
    np.testing.assert_allclose(found, X[rows.index, 2], rtol=1e-6)


def test_a_users_plugin_may_write_to_its_values_without_harming_the_data():
    class Zero(Plugin, abstract=True):
        def apply(self, values, state):
            values[:] = 0
            return values

    data = nl.Data(X, scale=None)
    assert not (data | Zero()).prepare().train.x.any()
    np.testing.assert_array_equal(data.frame, X)


@pytest.mark.parametrize("validation", [0.2, nl.Data(mixed(seed=1), target="colour")])
def test_a_class_that_is_filtered_out_gets_no_output(validation):
    data = nl.Data(mixed(), target="colour") | nl.Filter(columns="colour", keep=["red", "green"])
    prepared = data.prepare(validation, **SOFTMAX)
    classes, train = prepared.preparation.classes, prepared.train
    assert classes.tolist() == ["green", "red"]
    assert classes[train.y.argmax(axis=1)].tolist() == mixed()["colour"][train.index].tolist()


def test_two_groups_of_columns_can_each_have_their_own_components():
    data = nl.Data(X) | nl.PCA(1, columns=[0, 1]) | nl.PCA(1, columns=[2, 3])
    assert list(data.preview()) == ["pc1", "pc1(x2, …)"]
