"""Columns are matched by name, and prediction i belongs to row i (promise 4)."""

import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nblab as nl
from tests.data.preparing import SOFTMAX, mixed, oracle

X = np.random.default_rng(0).normal(5, 3, (60, 3))
CODES = np.arange(60) % 3


def learned(data, **needs):
    prepared = data.prepare(0, **needs)
    net = oracle(prepared.train)
    return lambda rows, **how: prepared.preparation.predict(rows, net, **how)


@given(rows=st.lists(st.integers(0, 119), max_size=9), columns=st.permutations(list(mixed())))
def test_any_rows_in_any_order_of_columns_get_their_own_answers(rows, columns):
    frame = mixed().set_axis([f"r{row}" for row in range(120)])
    asked = frame.iloc[rows][columns].assign(extra="ignored").drop(columns="y")
    answers = learned(nl.Data(frame, target="y"))(asked)
    pd.testing.assert_series_equal(answers, frame["y"].iloc[rows], rtol=1e-5)


@pytest.mark.parametrize(
    "shape",
    [
        lambda f: f.iloc[4],
        lambda f: f.iloc[4].to_dict(),
        lambda f: [f.iloc[4].to_dict()],
        lambda f: f.iloc[4].tolist(),
        lambda f: f.iloc[[4]].to_numpy(),
        lambda f: nl.Data(f.iloc[[4]]),
    ],
)
def test_one_row_in_any_shape_gets_one_answer(shape):
    answer = learned(nl.Data(mixed(), target="y"))(shape(mixed().drop(columns="y")))
    assert list(answer) == pytest.approx([mixed()["y"][4]])


@pytest.mark.parametrize(
    "y",
    [CODES, CODES * 10 - 3, CODES == 1, np.array(["a", "b", "c"])[CODES], CODES.astype(float)],
)
def test_labels_come_back_as_they_were_given(y):
    predict = learned(nl.Data(X, y) | nl.Normalizer(), **SOFTMAX)
    assert predict(X).tolist() == y.tolist()
    assert predict(X.tolist()).tolist() == y.tolist()
    assert predict(X[7]).tolist() == [y[7]]
    np.testing.assert_allclose(
        predict(X, probabilities=True), y[:, None] == np.unique(y), atol=1e-9
    )


def test_one_hot_targets_are_classes_under_softmax():
    assert learned(nl.Data(X, np.eye(3)[CODES]), **SOFTMAX)(X).tolist() == CODES.tolist()
    assert learned(nl.Data(X, np.eye(3)[CODES] * 2 - 1), **SOFTMAX)(X).tolist() == CODES.tolist()
    frame, names = pd.DataFrame(X), np.array(["p", "q", "r"])[CODES]
    predict = learned(nl.Data(frame, pd.get_dummies(names)), **SOFTMAX)
    assert predict(frame).tolist() == names.tolist()
    assert list(predict(frame, probabilities=True)) == ["p", "q", "r"]


def test_soft_labels_pass_under_softmax_unchanged():
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 60)
    np.testing.assert_allclose(nl.Data(X, shares).prepare(0, **SOFTMAX).train.y, shares, rtol=1e-6)


def test_two_classes_fit_one_tanh_output():
    y = np.where(CODES == 1, "yes", "no")
    prepared = nl.Data(X, y).prepare(0, output_range=(-1, 1), outputs=1)
    assert prepared.train.y.ravel().tolist() == np.where(CODES == 1, 1, -1).tolist()
    preparation = prepared.preparation
    assert preparation.target_scale.tolist() == [0.5]

    def half_sure(x):
        return np.full((len(x), 1), 0.5, np.float32)

    assert preparation.predict(X[0], half_sure).tolist() == ["yes"]
    assert preparation.predict(X[0], half_sure, probabilities=True).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize("shape", [(60,), (60, 1), (60, 2)])
def test_an_array_of_quantities_comes_back_in_its_shape(shape):
    y = np.random.default_rng(1).uniform(1e3, 1e4, shape)
    np.testing.assert_allclose(learned(nl.Data(X, y))(X), y, rtol=1e-6, strict=True)


def test_a_class_and_a_quantity_can_be_predicted_together():
    frame = mixed()
    found = learned(nl.Data(frame, target=["colour", "y"]), output_range=(0, 1))(frame)
    pd.testing.assert_frame_equal(found, frame[["colour", "y"]], check_dtype=False)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ones((2, 4)), "should have 3 columns .* have 4"),
        (np.ones(2), "should have 3 columns .* have 2"),
        (pd.DataFrame({"a": [1], "B": [2], "c": [3]}), "lack the column 'b'"),
        ({"a": 1, "b": "tall", "c": 3}, "'b' should hold numbers, but it holds 'tall' in row 0"),
        (np.array([[1, 2, 3], [1, np.inf, 3]]), "'b' holds inf in row 1"),
        (np.array([1, 2, 1e35], np.float32), "'c' holds 1e"),
        (None, "array or a DataFrame"),
    ],
)
def test_wrong_rows_are_refused(rows, message):
    predict = learned(nl.Data(pd.DataFrame(X, columns=list("abc")), CODES))
    with pytest.raises(ValueError, match=message):
        predict(rows)


def test_probabilities_of_a_quantity_are_refused():
    with pytest.raises(ValueError, match="needs one target of classes"):
        learned(nl.Data(X, X[:, 0]))(X, probabilities=True)


def test_a_class_the_net_has_no_output_for_is_refused_when_scoring():
    preparation = nl.Data(X, CODES).prepare(**SOFTMAX).preparation
    with pytest.raises(ValueError, match="holds the class 3"):
        preparation.rows(nl.Data(X, CODES + 1))


def test_a_category_matches_whether_it_was_read_as_text_or_as_a_number():
    data = nl.Data({"grade": ["1", "2", "x"], "y": [1, 2, 3]}, target="y")
    found = data.prepare().preparation.inputs({"grade": [2.0, np.nan]})
    assert found.tolist() == [[0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_the_fast_path_for_arrays_agrees_with_the_whole_chain(dtype):
    data = nl.Data(X, X[:, 0]) | nl.Normalizer(-3, 8, columns=1) | nl.CenterOnZero(columns=[1, 2])
    preparation, rows = data.prepare().preparation, (X * 3).astype(dtype)
    assert preparation._array_inputs(rows) is not None
    whole = preparation.inputs(pd.DataFrame(rows, columns=data.inputs))
    np.testing.assert_allclose(preparation.inputs(rows), whole, rtol=1e-6, strict=True)


@pytest.mark.parametrize("chain", [[], [nl.Normalizer(-1, 1)], [nl.Difference(), nl.Windows(2)]])
def test_target_scale_turns_the_nets_error_into_the_targets_own(chain):
    data = nl.Data(mixed(), target=["y", "a"]).with_plugins(*chain)
    prepared = data.prepare(output_range=(0, 1))
    rows, preparation = prepared.validation, prepared.preparation
    actual, predicted = preparation.compare(data, rows, rows.y + np.float32(0.125))
    np.testing.assert_array_equal(actual, mixed()[["y", "a"]].iloc[rows.index])
    np.testing.assert_allclose((predicted - actual) / preparation.target_scale, 0.125, rtol=1e-4)


def test_there_is_no_one_scale_after_log():
    assert (nl.Data(mixed(), target="y") | nl.Log()).prepare().preparation.target_scale is None


def test_a_copy_of_prepared_data_gives_the_same_answers():
    data = nl.Data(mixed(), target="y") | nl.Difference() | nl.Windows(2)
    prepared = copy.deepcopy(data.prepare())
    actual, predicted = prepared.preparation.compare(data, prepared.train, prepared.train.y)
    np.testing.assert_allclose(predicted, actual, rtol=1e-5)


def test_scoring_rows_with_no_target_says_what_is_missing():
    with pytest.raises(ValueError, match="target 'y' is needed too"):
        nl.Data(X, CODES).prepare().preparation.rows(X)


def test_one_hot_columns_declare_their_classes_even_with_one_row():
    prepared = nl.Data(X[:1], np.eye(3)[1:2], scale=None).prepare(**SOFTMAX)
    assert prepared.train.y.tolist() == [[0, 1, 0]]
    assert prepared.preparation.classes.tolist() == [0, 1, 2]
