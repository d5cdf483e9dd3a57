"""Nets inside nets, shared and frozen weights, and several inputs and outputs."""

import copy

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from tests.training.making import assert_same_weights, flat, regression, table

X, Y, LABELS = table(200)
DATA = nl.Data(X, Y)

pytestmark = pytest.mark.usefixtures("own_parts")


def moved(exp):
    before = exp.weights
    exp.train(2)
    return {name for name, array in exp.weights.items() if (array != before[name]).any()}


def test_a_deeply_nested_net_learns_like_the_flat_one():
    net = nl.Net(nl.Input(), nl.Tanh(7), nl.Linear())
    plain = nl.Experiment(net, DATA)
    for _ in range(20):
        net = nl.Net(nl.Input(), nl.Nested(net))
    deep = nl.Experiment(net, DATA)
    deep.weights.update({"nested/" * 20 + name: array for name, array in plain.weights.items()})
    for exp in (plain, deep):
        exp.train(3)
    np.testing.assert_array_equal(flat(deep.weights), flat(plain.weights))


def test_nesting_past_the_limit_is_refused():
    net = nl.Net(nl.Input(), nl.Tanh(2))
    with pytest.raises(ValueError, match="32 deep at most"):  # noqa: PT012
        for _ in range(40):
            net = nl.Net(nl.Input(), nl.Nested(net))


@pytest.mark.parametrize("learning", [False, True])
def test_a_trained_experiment_brings_its_weights(learning):
    trained = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(7), nl.Linear()), DATA)
    trained.train(5)
    kept = trained.weights
    block = nl.Nested(trained, learning=learning, name="old")
    exp = nl.Experiment(nl.Net(nl.Input(), block, nl.Linear()), DATA)
    assert exp.net.sizes() == {"input": 4, "old": 1, "linear": 1}
    np.testing.assert_array_equal(exp.probe("old").activations(), trained.forward(exp.rows().x))
    assert any(name.startswith("old/") for name in moved(exp)) == learning
    exp.randomize()
    assert (exp.weights["old/input -> tanh"] == kept["input -> tanh"]).all() != learning
    assert_same_weights(trained.weights, kept)


def test_the_gradient_passes_through_a_frozen_block():
    block = nl.Nested(nl.Net(nl.Input(), nl.Tanh(3), nl.Linear()), learning=False)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(5), block), DATA)
    assert moved(exp) == {"input -> tanh", "tanh bias"}
    exp.net["nested"].learning = True
    assert moved(exp) == set(exp.weights)


def test_a_trained_block_that_does_not_fit_says_so():
    with pytest.raises(ValueError, match="tanh has 5 units and nested/input has 4"):
        nl.Experiment(nl.Net(nl.Input(), nl.Tanh(5), nl.Nested(regression())), DATA)


def test_a_trained_block_can_be_resized_and_keeps_what_fits():
    trained = regression()
    trained.train(2)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Nested(trained)), DATA)
    exp.train(2)
    before = exp.weights["nested/input -> tanh"]
    exp.net["nested"].net["tanh"].size = 9
    np.testing.assert_array_equal(exp.weights["nested/input -> tanh"][:, :7], before)
    assert exp.journal[-1].code == "exp.net['nested'].net['tanh'].size = 9"


def test_deriving_from_a_trained_block_keeps_the_weights_that_fit():
    trained = regression()
    trained.train(2)
    block = nl.Nested(trained).derive(tanh=nl.ReLU(9))
    exp = nl.Experiment(nl.Net(nl.Input(), block), DATA)
    assert exp.weights["nested/input -> tanh"].shape == (4, 9)
    assert exp.weights["nested/linear bias"] == trained.weights["linear bias"]


def test_renaming_a_trained_block_or_its_layers_keeps_what_it_has_learned_since():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Nested(regression())), DATA)
    exp.train(2)
    before = flat(exp.weights)
    exp.net["nested"].name = "other"
    exp.net["other"].net["tanh"].name = "hidden"
    np.testing.assert_array_equal(flat(exp.weights), before)


def test_renaming_a_layer_inside_a_trained_block_keeps_its_weights():
    block = nl.Nested(trained := regression(seed=5))
    block.net["tanh"].name = "hidden"
    exp = nl.Experiment(nl.Net(nl.Input(), block), DATA)
    np.testing.assert_array_equal(flat(exp.weights), flat(trained.weights))


def test_derive_leaves_the_original():
    net = nl.Net(nl.Input(3), nl.Tanh(8), nl.Softmax(2))
    assert net.derive(tanh=nl.ReLU(16)).sizes() == {"input": 3, "tanh": 16, "softmax": 2}
    assert repr(net) == "Net(Input(3), Tanh(8), Softmax(2))"
    with pytest.raises(ValueError, match="no layer 'hidden'"):
        net.derive(hidden=nl.ReLU(2))


def test_a_derived_net_prints_as_the_code_that_makes_it():
    net = nl.Net(nl.Input(3), nl.Tanh(8), nl.Softmax(2)).derive(tanh=nl.ReLU(16))
    assert (
        eval(repr(net), {n: getattr(nl, n) for n in ("Net", "Input", "ReLU", "Softmax")}).sizes()
        == net.sizes()
    )


def residual():
    class Residual(nl.Composite):
        width = nl.Option(8, help="Hidden units.")

        def hidden(self):
            return nl.Tanh(self.width, name="hidden")

        def net(self):
            net = nl.Net(nl.Input(), self.hidden(), nl.Linear(name="sum"))
            net.connect("input", "sum", nl.Direct())
            return net

    return Residual


def test_a_composite_fits_itself_to_each_place_and_can_be_derived():
    plain = residual()

    class Sharp(plain):
        def hidden(self):
            return nl.ReLU(2 * self.width, name="hidden")

    exp = nl.Experiment(nl.Net(nl.Input(), plain(3), nl.Tanh(6), Sharp(5), nl.Linear()), DATA)
    w = exp.weights
    assert w["residual/input -> hidden"].shape == (4, 3)
    assert w["sharp/input -> hidden"].shape == (6, 10)
    x = exp.probe("tanh").activations()
    expected = x + np.maximum(x @ w["sharp/input -> hidden"], 0) @ w["sharp/hidden -> sum"]
    np.testing.assert_allclose(exp.probe("sharp").activations(), expected, atol=1e-5)


def test_a_composites_option_can_be_changed_in_an_experiment():
    exp = nl.Experiment(nl.Net(nl.Input(), residual()(3), nl.Linear()), DATA)
    exp.train(2)
    before = exp.weights["residual/input -> hidden"]
    exp.net["residual"].width = 5
    np.testing.assert_array_equal(exp.weights["residual/input -> hidden"][:, :3], before)
    with pytest.raises(ValueError, match="follows from its options"):
        exp.net["residual"].inner["hidden"].size = 2


def test_a_composite_may_call_an_option_size():
    class Pair(nl.Composite):
        size = nl.Option(4, help="Units.")

        def net(self):
            return nl.Net(nl.Input(), nl.Tanh(self.size), nl.Tanh(2))

    assert repr(nl.Net(nl.Input(3), Pair(5)).configure()) == "Every size is settled."


def test_a_deep_copy_of_a_nested_net_is_its_own():
    net = nl.Net(nl.Input(2), nl.Nested(nl.Net(nl.Input(), nl.Tanh(3))))
    copy.deepcopy(net)["nested"].net["tanh"].size = 5
    assert net.sizes()["nested"] == 3


def twins(shares):
    tower = nl.Net(nl.Input(), nl.Tanh(3))
    net = nl.Net(nl.Input(name="left"), nl.Nested(tower, name="a"), nl.Concat(), nl.Linear())
    net.connect(net.add(nl.Input(name="right")), net.add(nl.Nested(tower, shares=shares, name="b")))
    net.connect("b", "concat")
    return nl.Experiment(net, nl.Data({"left": X[:, :2], "right": X[:, 2:]}, Y))


def test_shared_weights_get_the_sum_of_their_gradients():
    shared, apart = twins("a"), twins(None)
    assert not [name for name in shared.weights if name.startswith("b/")]
    apart.weights["b/input -> tanh"] = shared.weights["a/input -> tanh"]
    each = apart.gradients()
    both = each["a/input -> tanh"] + each["b/input -> tanh"]
    np.testing.assert_allclose(shared.gradients()["a/input -> tanh"], both, atol=1e-6)


def test_named_inputs_are_matched_by_name():
    exp = twins(None)
    swapped = {"right": X[:5, 2:], "left": X[:5, :2]}
    expected = exp.predict({"left": X[:5, :2], "right": X[:5, 2:]})
    np.testing.assert_array_equal(exp.predict(swapped), expected)
    with pytest.raises(ValueError, match="right"):
        exp.predict({"left": X[:5, :2]})


def test_sharing_with_the_wrong_block_is_refused():
    with pytest.raises(ValueError, match="b shares the weights of 'linear'"):
        twins("linear")


def test_two_outputs_learn_a_class_and_a_number():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=LABELS, amount=Y)
    net = nl.Net(nl.Input(columns=["a", "b"]), nl.Tanh(8), nl.Linear(name="amount"))
    net.connect("tanh", net.add(nl.Softmax(name="kind")))
    exp = nl.Experiment(net, nl.Data(frame, target=["kind", "amount"]))
    exp.train(60)
    answers = exp.predict(frame)
    assert exp.net.sizes() == {"input": 2, "tanh": 8, "amount": 1, "kind": 3}
    assert (answers.kind == frame.kind).mean() > 0.7
    assert np.corrcoef(answers.amount, frame.amount)[0, 1] > 0.85
    assert np.isfinite(exp.evaluate()["rmse"])


def test_a_frozen_synapse_stays_while_the_rest_learn():
    exp = regression()
    exp.train(1)
    exp.net.link("input -> tanh").synapse.frozen = True
    assert moved(exp) == set(exp.weights) - {"input -> tanh"}


def test_a_synapse_that_is_switched_off_carries_nothing_and_keeps_its_weights():
    exp = regression()
    without = exp.forward(x := exp.rows().x)
    skip = exp.net.connect("input", "linear").synapse
    kept = exp.weights["input -> linear"]
    np.testing.assert_allclose(exp.forward(x), without + x @ kept, atol=1e-5)
    skip.enabled = False
    np.testing.assert_array_equal(exp.forward(x), without)
    exp.train(2)
    skip.enabled = True
    np.testing.assert_array_equal(exp.weights["input -> linear"], kept)


@pytest.mark.parametrize("name", ["input -> tanh", "tanh -> linear"])
def test_switching_off_the_only_way_leaves_the_biases(name):
    exp = regression()
    exp.net.link(name).synapse.enabled = False
    assert "input -> tanh" not in moved(exp)
    assert np.ptp(exp.predict(X)) == 0
