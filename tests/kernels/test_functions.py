"""The kernels' own exp, tanh and log, reached through layers as a user would write them."""

import numpy as np
import pytest

import nblab as nl
from nblab.compiler.formula import formula
from tests import oracle

WIDTH = 64
TINY = np.finfo(np.float32).tiny


def layer_of(name, value, slope=lambda x: 1):
    return type(
        name, (nl.Layer,), {"value": formula(value), "slope": formula(slope)}, abstract=True
    )


def through(layer, x):
    net = nl.Net(nl.Input())
    net.connect("input", net.add(layer(bias=False)), nl.Direct())
    exp = nl.Experiment(net, nl.Data(np.eye(WIDTH), np.eye(WIDTH), scale=None), validation=0)
    return exp.forward(np.resize(x, (-(-len(x) // WIDTH), WIDTH))).ravel()[: len(x)]


def floats(low, high):
    """About a million normal numbers, spread evenly over the bit patterns."""
    every = np.arange(0x00800000, 0x7F800000, 4001, np.int32).view(np.float32)
    every = np.concatenate([every, -every, np.linspace(-100, 100, 200_001, dtype=np.float32)])
    return every[(low <= every) & (every <= high)]


EXP, LOG = layer_of("Exp", lambda x: np.exp(x)), layer_of("Ln", lambda x: np.log(x))  # noqa: PLW0108


@pytest.mark.parametrize(
    ("layer", "exact", "low", "high"),
    [
        (EXP, np.exp, -86.5, 88.72),
        (LOG, np.log, TINY, np.inf),
        (nl.Tanh, np.tanh, -np.inf, np.inf),
        (nl.Sigmoid, lambda x: 1 / (1 + np.exp(-x)), -87, np.inf),
        (nl.Logarithmic, lambda x: np.sign(x) * np.log1p(np.abs(x)), -np.inf, np.inf),
    ],
)
def test_a_function_is_good_to_four_ulp_over_its_range(layer, exact, low, high):
    x = floats(low, high)
    expected = exact(np.float64(x))
    ulps = np.abs(through(layer, x) - expected) / np.spacing(np.abs(np.float32(expected)))
    assert ulps.max() <= 4, x[ulps.argmax()]


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (EXP, [0, 0, 1, np.inf, np.inf, np.nan]),
        (LOG, [np.nan, np.nan, -np.inf, np.log(1e30), np.inf, np.nan]),
        (nl.Tanh, [-1, -1, 0, 1, 1, np.nan]),
        (nl.Sigmoid, [0, 0, 0.5, 1, 1, np.nan]),
        (nl.ReLU, [0, 0, 0, 1e30, np.inf, np.nan]),
        (nl.Logarithmic, [-np.inf, -np.log(1e30), 0, np.log(1e30), np.inf, np.nan]),
    ],
)
def test_extremes_are_right_and_nan_is_passed_on(layer, expected):
    x = np.float32([-np.inf, -1e30, 0, 1e30, np.inf, np.nan])
    np.testing.assert_allclose(through(layer, x), expected, rtol=1e-6)


def test_softmax_does_not_overflow():
    x = np.float32([1e30, 1e30, -1e30] + [0] * (WIDTH - 3))
    np.testing.assert_array_equal(through(nl.Softmax, x), [0.5, 0.5] + [0] * (WIDTH - 2))


def test_denormals_are_flushed_in_kernels_and_nowhere_else():
    small = np.float32([1.5 * TINY, 1.0])
    assert through(lambda bias: nl.Linear(beta=0.25, bias=bias), small).tolist() == [0, 0.25]
    assert (small * np.float32(0.25)).all()


def test_a_layer_that_is_defined_again_gets_its_new_formula():
    x = np.float32([1, 2, 3])
    for factor in (2, 3):
        layer = layer_of("Times", lambda x: factor * x)  # noqa: B023
        np.testing.assert_array_equal(through(layer, x), factor * x)


def test_a_users_layer_that_is_not_finite_at_zero_is_not_spoiled_by_padding(monkeypatch):
    layer = layer_of("LogSquare", lambda x: np.log(x * x), lambda x: 2 / x)
    monkeypatch.setitem(oracle.FUNCTIONS, "LogSquare", lambda x, _: np.log(x * x))
    x = np.random.default_rng(0).uniform(1, 2, (5, 3))
    net = nl.Net(nl.Input())
    net.connect("input", net.add(layer()), nl.Direct())
    net.connect("logsquare", net.add(nl.Linear()))
    oracle.assert_matches(nl.Experiment(net, nl.Data(x, x[:, 0], scale=None), optimizer=nl.SGD(1)))


@pytest.mark.parametrize(
    ("value", "help"),
    [
        (lambda x: max(*(x * k for k in range(12))), "where"),
        (lambda x: np.arctanh(x), "cannot use arctanh"),  # noqa: PLW0108
        (lambda z: z, "asks for 'z'"),
        (lambda x: __import__("math").exp(x), "formula"),
    ],
)
def test_a_bad_formula_is_refused_in_plain_words(value, help):
    with pytest.raises(ValueError, match=help):
        type("Bad", (nl.Layer,), {"value": value})
