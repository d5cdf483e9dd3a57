"""RBMs against their exact distribution, Sanger against eigenvectors, the map against MiniSom."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.datasets import load_digits, load_iris

import nblab as nl

STATES = np.array(list(itertools.product([0.0, 1.0], repeat=6)))
PATTERNS = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], [1, 0, 1, 0, 1, 0]] * 20, float)


def log_chances(exp, states=STATES):
    """Of each visible state among `states`, by summing the hidden units out."""
    w = exp.weights
    hidden = np.logaddexp(0, states @ w["input -> rbm"] + w["rbm bias"]).sum(axis=1)
    weight = states @ w["rbm visible bias"] + hidden
    return weight - logsumexp(weight)


def numbered(states):
    return (states @ 2 ** np.arange(5, -1, -1)).astype(int)


def tiny(rbm, rows=PATTERNS, **settings):
    return nl.Experiment(nl.Net(nl.Input(), rbm), nl.Data(rows, scale=None), **settings)


@pytest.mark.parametrize("batch_size", [1, 7, 32])
@pytest.mark.parametrize("rbm", [nl.RBM(4), nl.RBM(4, steps=5)])
def test_the_exact_likelihood_rises(rbm, batch_size):
    exp, likelihoods = tiny(rbm, batch_size=batch_size), []
    for epochs in (0, 2 * batch_size, 40 * batch_size):
        exp.train(epochs)
        likelihoods.append(log_chances(exp)[numbered(PATTERNS)].mean())
    assert likelihoods[0] < likelihoods[1] < likelihoods[2]
    assert likelihoods[2] > -1.9  # The best is log(1 / 3), and a coin for each input gets -4.2.
    assert exp.history["error"].iloc[-1] < 0.5 * exp.history["error"].iloc[0]


@pytest.mark.parametrize("batch_size", [1, 32])
def test_persistent_chains_near_the_best_likelihood_where_they_can_mix(batch_size):
    """Between noiseless patterns, no chain could cross from one to another."""
    rows = np.tile(PATTERNS, (5, 1))
    rows = np.abs(rows - (np.random.default_rng(0).random(rows.shape) < 0.12))
    best = np.log(np.bincount(numbered(rows))[numbered(rows)] / len(rows)).mean()
    exp = tiny(nl.RBM(17, persistent=True), rows, batch_size=batch_size)
    exp.use(nl.LinearAnnealing((0.05, 0.001), epochs=40 * batch_size))
    exp.train(40 * batch_size)
    assert log_chances(exp)[numbered(rows)].mean() > best - 0.2 > np.log(1 / 64) + 0.4


@pytest.mark.parametrize("rbm", [nl.RBM(3, steps=30), nl.RBM(3, steps=2, persistent=True)])
def test_a_long_chain_gives_the_exact_gradient(rbm):
    exp = tiny(rbm, np.tile(PATTERNS, (4, 1)), optimizer=nl.SGD(0))
    exp.add_noise(1.0)
    w, chances = exp.weights, np.exp(log_chances(exp))
    hidden = 1 / (1 + np.exp(-(STATES @ w["input -> rbm"] + w["rbm bias"])))
    gap = chances - np.bincount(numbered(PATTERNS), minlength=64) / len(PATTERNS)
    exact = {"input -> rbm": STATES.T * gap @ hidden, "rbm bias": gap @ hidden}
    exact["rbm visible bias"] = gap @ STATES
    exp.learning_rate = 1e-4
    exp.train(40)
    for name, gradient in exact.items():
        followed = (w[name] - exp.weights[name]) / (1e-4 * exp.steps)
        np.testing.assert_allclose(followed, gradient, atol=0.025, err_msg=name)


@pytest.mark.parametrize("fixed", [None, [1, np.nan, np.nan, np.nan, np.nan, np.nan]])
@pytest.mark.parametrize("groups", [None, [(1, 3), (4, 2)]])
def test_the_sampler_matches_the_exact_distribution(groups, fixed):
    exp = tiny(nl.RBM(3, groups=groups))
    exp.add_noise(1.2)
    allowed = STATES[:, 0] == 1 if fixed else np.ones(64, bool)
    for first, count in groups or ():
        allowed &= STATES[:, first : first + count].sum(axis=1) == 1
    seen = np.bincount(numbered(exp.sample(20_000, fixed, steps=40)), minlength=64) / 20_000
    assert not seen[~allowed].any()
    assert np.abs(seen[allowed] - np.exp(log_chances(exp, STATES[allowed]))).sum() / 2 < 0.025


@pytest.mark.parametrize("layers", [[nl.RBM(64)], [nl.RBM(64, epochs=40), nl.RBM(48)]])
def test_dreams_are_far_nearer_to_digits_than_independent_pixels_are(layers):
    real = (load_digits().data > 7).astype(float)
    exp = nl.Experiment(nl.Net(nl.Input(), *layers), nl.Data(real))
    exp.train()
    dreams, coins = exp.sample(300), np.random.default_rng(0).random((300, 64)) < real.mean(axis=0)
    nearest = [cdist(rows, real, "cityblock") for rows in (dreams, coins)]
    assert nearest[0].min(axis=1).mean() < 0.65 * nearest[1].min(axis=1).mean()
    assert len(set(load_digits().target[nearest[0].argmin(axis=1)])) >= 8
    np.testing.assert_array_equal(dreams, exp.sample(300))


def test_a_belief_net_learns_a_layer_at_a_time_and_unrolls_for_fine_tuning():
    x, labels = load_digits(return_X_y=True)
    net = nl.Net(nl.Input(), nl.RBM(40, epochs=3), nl.RBM(30))
    exp = nl.Experiment(net, nl.Data(x), optimizer=nl.SGD(0.3))
    for learner, waiter in (("input -> rbm", "rbm -> rbm2"), ("rbm -> rbm2", "input -> rbm")):
        before = exp.weights
        exp.train(3)
        assert (exp.weights[learner] != before[learner]).any()
        np.testing.assert_array_equal(exp.weights[waiter], before[waiter])

    tuned = nl.Experiment(nl.Net(nl.Input(), nl.Nested(exp), nl.Softmax()), nl.Data(x, labels))
    np.testing.assert_array_equal(tuned.weights["nested/rbm -> rbm2"], exp.weights["rbm -> rbm2"])
    tuned.train(30)
    assert tuned.evaluate()["accuracy"] > 0.93


@pytest.mark.parametrize("batch_size", [1, 32, None])
def test_sangers_rule_finds_the_principal_components_in_order(batch_size):
    random = np.random.default_rng(0)
    x = random.standard_normal((600, 7)) * [3, 2, 1.3, 0.5, 0.4, 0.3, 0.2]
    x = (x - x.mean(axis=0)) @ np.linalg.qr(random.standard_normal((7, 7)))[0]
    exp = nl.Experiment(
        nl.Net(nl.Input(), nl.Sanger(3)), nl.Data(x, scale=None), batch_size=batch_size
    )
    exp.use(nl.LinearAnnealing((0.02, 0.0001), epochs=400))
    exp.train(400)
    variances, components = (each[..., :-4:-1] for each in np.linalg.eigh(x.T @ x / len(x)))
    np.testing.assert_allclose(
        np.abs(components.T @ exp.weights["input -> sanger"]), np.eye(3), atol=0.02
    )
    np.testing.assert_allclose(exp.predict(x).var(axis=0), variances, rtol=0.03)
    left = np.sqrt((x.var(axis=0).sum() - variances.sum()) / 7)
    assert exp.latest["error"] == pytest.approx(left, rel=0.02)
    assert exp.evaluate()["rmse"] == pytest.approx(left, rel=0.02)


@pytest.mark.parametrize("hexagonal", [False, True])
@pytest.mark.parametrize("table", [load_iris, load_digits])
def test_the_map_quantises_no_worse_than_minisom(table, hexagonal):
    minisom = pytest.importorskip("minisom")
    x = table().data[:500]
    exp = nl.Experiment(nl.Net(nl.Input(), nl.SOM((6, 7), hexagonal)), nl.Data(x))
    exp.train(20)
    x = exp.rows().x
    topology = "hexagonal" if hexagonal else "rectangular"
    theirs = minisom.MiniSom(6, 7, x.shape[1], topology=topology, random_seed=0)
    theirs.train(x, 20 * len(x), random_order=True)
    distances = cdist(x, exp.weights["input -> som"].T)
    ours = distances.min(axis=1).mean()
    assert exp.evaluate()["quantization_error"] == pytest.approx(ours, rel=1e-3)
    assert ours <= theirs.quantization_error(x)
    np.testing.assert_array_equal(
        exp.predict(table().data[:500]) @ [7, 1], distances.argmin(axis=1)
    )


def test_a_line_of_units_unfolds_in_order():
    x = np.random.default_rng(0).random((400, 1))
    exp = nl.Experiment(nl.Net(nl.Input(), nl.SOM(12)), nl.Data(x, scale=None))
    exp.train(25)
    steps = np.diff(exp.weights["input -> som"][0])
    assert (steps > 0).all() or (steps < 0).all()
    assert np.abs(exp.reconstruct(x) - x).max() < 0.1


@pytest.mark.parametrize(
    "layer", [nl.RBM(5, persistent=True), nl.RBM(5, groups=[(0, 2)]), nl.SOM((3, 3)), nl.Sanger(2)]
)
def test_a_cut_run_equals_a_whole_one_and_a_target_is_ignored(layer):
    whole, cut = (nl.Experiment(nl.Net(nl.Input(), layer), nl.samples.iris()) for _ in range(2))
    whole.train(6)
    while cut.epoch < 6:
        cut.step()
        cut.evaluate(), cut.gradients(), cut.errors()
    assert whole.history.equals(cut.history)
    assert np.isfinite(whole.history["validation_error"]).all()
    for name, array in whole.weights.items():
        np.testing.assert_array_equal(array, cut.weights[name])


def test_sanger_finds_the_components_of_images_and_not_their_mean():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Sanger(1)), nl.samples.digits(), validation=0)
    exp.use(nl.LinearAnnealing((0.01, 0.0001), epochs=30))
    exp.train(30)
    first_two = np.linalg.eigh(np.cov(load_digits().data.T))[1][:, -2:]
    assert np.linalg.norm(first_two.T @ exp.weights["input -> sanger"]) == pytest.approx(
        1, abs=0.02
    )


@pytest.mark.parametrize("plugins", [(), [nl.Log(columns=["pay"])]])
def test_numbers_beside_text_are_rebuilt_and_held_in_their_own_units(plugins):
    people = pd.DataFrame({"height": [150.0, 170, 190], "pay": [2e4, 9e4, 5e4], "sex": [*"fmf"]})
    data = nl.Data(pd.concat([people] * 30, ignore_index=True)).with_plugins(*plugins)
    som = nl.Experiment(nl.Net(nl.Input(), nl.SOM((4, 4))), data, validation=0)
    som.train(200)
    numbers = ["height", "pay"]
    np.testing.assert_allclose(som.reconstruct(people)[numbers], people[numbers], rtol=0.02)
    rbm = nl.Experiment(nl.Net(nl.Input(), nl.RBM(4)), data, validation=0)
    dreamt = rbm.sample(1, {"height": 160, "pay": 3e4}, probabilities=True)
    np.testing.assert_allclose(dreamt[numbers], [[160, 3e4]], rtol=1e-4)
