import numpy as np
import pytest

import nblab as nl

X = np.random.default_rng(0).normal(size=(37, 3)).astype(np.float32)
BY_HAND = [
    (nl.Scale(-2, 0.5), lambda x: 0.5 - 2 * x),
    (nl.Clip(-0.2, 0.4), lambda x: x.clip(-0.2, 0.4)),
    (nl.Jitter(1), lambda x: x),
    (nl.Bumps(3, -1, 0), lambda x: np.hstack([np.exp(-2 * (x - c) ** 2) for c in (-1, -0.5, 0)])),
]


@pytest.mark.parametrize(("block", "function"), BY_HAND)
def test_values_and_gradients_are_those_worked_by_hand(block, function):
    net = nl.Net(nl.Input(), nl.Tanh(5, bias=False), block, nl.Linear(bias=False))
    exp = nl.Experiment(net, nl.Data(X, X[:, 0], scale=None), validation=0)
    first, last = (weights.astype(float) for weights in exp.weights.values())

    def answers(first):
        return (function(np.tanh(X @ first)) @ last)[:, 0]

    def loss(first):
        return 0.5 * np.mean((answers(first) - X[:, 0]) ** 2)

    np.testing.assert_allclose(exp.predict(X), answers(first), atol=1e-5)
    moves = 1e-6 * np.eye(first.size).reshape(-1, *first.shape)
    slopes = [(loss(first + move) - loss(first - move)) / 2e-6 for move in moves]
    np.testing.assert_allclose(exp.gradients()["input -> tanh"].ravel(), slopes, atol=1e-5)


def test_jitter_is_even_noise_while_learning():
    zeros = np.zeros((5000, 1))
    net = nl.Net(nl.Input(), nl.Jitter(0.6), nl.Linear(bias=False, frozen=True))
    exp = nl.Experiment(net, nl.Data(zeros, zeros, scale=None), optimizer=nl.SGD(0))
    exp.weights["jitter -> linear"] = [[1]]
    exp.train(1)
    assert exp.latest["error"] == pytest.approx(0.6 / 3**0.5, rel=0.03)
    assert exp.latest["validation_error"] == 0


@pytest.mark.parametrize("kind", [nl.Clip, nl.Bumps])
def test_ends_in_the_wrong_order_are_refused(kind):
    with pytest.raises(ValueError, match="low must be below its high"):
        kind(low=3, high=2)
