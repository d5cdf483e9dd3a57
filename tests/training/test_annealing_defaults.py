"""The annealing plugins as they come must not stall a hard problem, and must reduce noise."""

import numpy as np
import pytest

import nblab as nl

KINDS = nl.LinearAnnealing, nl.CosineAnnealing, nl.StepAnnealing, nl.DynamicAnnealing
each_kind = pytest.mark.parametrize("kind", KINDS)


def spirals(**settings):
    net = nl.Net(nl.Input(), nl.Tanh(8), nl.Tanh(8), nl.Softmax())
    return nl.Experiment(net, nl.samples.spirals(), **settings)


def noisy_wave(**settings):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (3000, 2))
    y = np.sin(2 * x[:, 0]) * x[:, 1] + 0.05 * random.normal(size=len(x))
    return nl.Experiment(nl.Net(nl.Input(), nl.Tanh(16), nl.Linear()), nl.Data(x, y), **settings)


def mean_score(make, optimizer, kind, epochs, score):
    scores = []
    for seed in range(4):
        exp = make(optimizer=optimizer(), seed=seed)
        if kind:
            exp.use(kind())
        exp.train(epochs)
        scores.append(exp.evaluate()[score])
    return np.mean(scores)


@each_kind
@pytest.mark.parametrize(("optimizer", "epochs"), [(nl.Adam, 500), (nl.SGD, 1200)])
def test_the_spirals_are_still_learned(kind, optimizer, epochs):
    assert mean_score(spirals, optimizer, kind, epochs, "accuracy") > 0.95


@pytest.mark.parametrize(("optimizer", "epochs"), [(nl.Adam, 500), (nl.SGD, 1200)])
def test_noisy_rows_are_fitted_better(optimizer, epochs):
    plain, *annealed = (
        mean_score(noisy_wave, optimizer, k, epochs, "rmse") for k in (None, *KINDS)
    )
    assert max(annealed) < plain


def test_what_is_left_open_is_filled_in_once_and_shown():
    exp = spirals(optimizer=nl.Adam(0.03))
    plugin = exp.use(nl.CosineAnnealing())
    assert repr(plugin) == "CosineAnnealing((0.03, 0.003), epochs=2500)"
    exp.batch_size = 16
    assert plugin.epochs == 2500
    plugin.epochs = None
    assert plugin.epochs == 1200
    with pytest.raises(ValueError, match="nothing to move"):
        plugin.learning_rate = None
    assert exp.use(nl.LinearAnnealing(momentum=(0.5, 0.9))).learning_rate is None


@each_kind
def test_code_a_file_and_a_rewind_repeat_the_defaults(kind, tmp_path):
    exp = spirals(batch_size=1)
    exp.train(2)
    exp.use(kind())
    exp.train(70)
    weights, plugins = dict(exp.weights), repr(exp.plugins)
    exec(nl.to_code(exp), made := {})
    nl.save(exp, tmp_path / "run.nblab")
    exp.rewind(1)
    exp.rewind(72)
    for other in (made["exp"], nl.load(tmp_path / "run.nblab"), exp):
        assert repr(other.plugins) == plugins
        np.testing.assert_equal(dict(other.weights), weights)
