"""An array takes a compiled short cut through `predict`. A list takes the whole preparation."""

import numpy as np
import pytest

import nblab as nl

X = np.random.default_rng(0).normal(50, 20, (60, 5))
TARGETS = {
    nl.Softmax: np.array(list("abc") * 20),
    nl.Sigmoid: X[:, 0] > 50,
    nl.Linear: X[:, :2] * 3,
}


def experiment(output):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(7), output()), nl.Data(X, TARGETS[output]))
    exp.train(3)
    return exp


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("output", TARGETS)
def test_both_ways_agree(output, kind):
    exp = experiment(output)
    for count in (1, 2, 5, 49, 1000):
        rows = np.random.default_rng(count).normal(50, 20, (5, count)).astype(kind).T
        for chances in {False, output is not nl.Linear}:
            quick, whole = exp.predict(rows, chances), exp.predict(rows.tolist(), chances)
            assert (quick.shape, quick.dtype) == (whole.shape, whole.dtype)
            if quick.dtype.kind == "f":
                np.testing.assert_allclose(quick, whole, rtol=1e-5)
            else:
                np.testing.assert_array_equal(quick, whole)


@pytest.mark.parametrize("scale", ["auto", None])
def test_an_answer_is_not_overwritten_by_the_next(scale):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.Data(X, X[:, 0], scale=scale))
    first = exp.predict(X[:1])
    kept = first.copy()
    assert exp.predict(X[1:2]) != first
    np.testing.assert_array_equal(first, kept)


@pytest.mark.parametrize("count", [1, 200_000])
def test_a_gap_is_filled_and_infinity_refused_wherever_they_are(count):
    exp, rows = experiment(nl.Linear), np.resize(X, (count, 5))
    rows[-1, 2] = np.nan
    assert np.isfinite(exp.predict(rows)).all()
    rows[-1, 2] = np.inf
    with pytest.raises(ValueError, match="inf"):
        exp.predict(rows)
