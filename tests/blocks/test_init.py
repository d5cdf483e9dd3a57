"""`init=`: what it draws, which weights it holds for, and that it goes wherever the net goes."""

from contextlib import closing

import numpy as np
import pytest
import torch

import nblab as nl
from nblab.teaching.doctor import fixes
from nblab.ui.core.controls import for_option
from nblab.ui.core.forms import Form


def counting(shape, random):
    return np.arange(np.prod(shape)).reshape(shape) / 64


def wide(shape, random):
    return random.normal(0, 2, shape)


def experiment(*layers, shape=(3,), **settings):
    x = np.random.default_rng(0).normal(size=(60, *shape))
    data = nl.Data(x, x.reshape(60, -1).sum(axis=1))
    return nl.Experiment(nl.Net(nl.Input(), *layers), data, **settings)


def all_ones(exp):
    return {name for name, values in exp.weights.items() if (values == 1).all()}


def assert_same_weights(exp, other):
    np.testing.assert_equal(dict(exp.weights), dict(other.weights))


PEERS = {
    "xavier": torch.nn.init.xavier_uniform_,
    "he": torch.nn.init.kaiming_uniform_,
    "normal": lambda weights: torch.nn.init.normal_(weights, std=0.02),
    "zeros": torch.nn.init.zeros_,
}


@pytest.mark.parametrize("init", PEERS)
def test_named_initializers_draw_as_pytorchs_do(init):
    layers = nl.Convolution(200, 3, init=init), nl.ReLU(90, init=init), nl.Linear()
    weights = experiment(*layers, shape=(10, 3, 3)).weights
    torch.manual_seed(0)
    for ours in weights["convolution filters"], weights["convolution -> relu"].T:
        theirs = PEERS[init](torch.empty(ours.shape)).numpy()
        shares = [0.02, 0.2, 0.8, 0.98]
        np.testing.assert_allclose(np.quantile(ours, shares), np.quantile(theirs, shares), 0.06)


@pytest.mark.parametrize(
    ("layer", "names"),
    [
        (nl.Tanh(4, init="ones"), {"input -> tanh"}),
        (nl.RadialBasis(4, init="ones"), {"input -> radialbasis"}),
        (nl.Sanger(2, init="ones"), {"input -> sanger"}),
        (nl.SOM(4, init="ones"), {"input -> som"}),
        (nl.RBM(4, persistent=True, init="ones"), {"input -> rbm"}),
        (
            nl.GRU(4, init="ones"),
            {f"input -> gru {role}" for role in ("reset", "update", "new")}
            | {f"gru {role}" for role in ("reset", "update", "recall")},
        ),
        (nl.Nested(nl.Net(nl.Input(), nl.Tanh(4, init="ones"))), {"nested/input -> tanh"}),
    ],
    ids=lambda each: type(each).__name__,
)
def test_it_holds_for_the_weights_in_and_into_a_layer_and_no_others(layer, names):
    exp = experiment(layer, nl.Linear())
    assert all_ones(exp) == names
    exp.add_noise(0.1)
    exp.randomize()
    assert all_ones(exp) == names


def test_a_synapse_goes_before_its_layer_and_an_owner_before_one_that_shares():
    net = nl.Net(nl.Input(), nl.Tanh(3, init="ones"), nl.Tanh(3), nl.Linear(init="ones"))
    net.connect("input", "linear", nl.Delayed(2, init=counting))
    net.link("tanh -> tanh2").synapse.init = "zeros"
    net.link("input -> tanh").synapse.shares = "tanh -> tanh2"
    exp = nl.Experiment(net, experiment(nl.Linear()).data)
    assert all_ones(exp) == {"tanh2 -> linear"}
    assert not exp.weights["tanh -> tanh2"].any()
    np.testing.assert_array_equal(exp.weights["input -> linear"].ravel(), np.arange(9) / 64)


def test_a_function_is_given_a_convolutions_filters_last():
    exp = experiment(nl.Convolution(5, 2, init=counting), nl.Linear(), shape=(3, 4, 4))
    filters = exp.weights["convolution filters"]
    np.testing.assert_array_equal(filters[:, 0, 0, 0], np.arange(5) / 64)
    np.testing.assert_array_equal(filters[0].ravel(), np.arange(0, 60, 5) / 64)


def test_a_new_init_waits_for_randomize_and_spares_frozen_weights():
    exp = experiment(nl.Tanh(4), nl.Linear())
    exp.net["tanh"].init = exp.net["linear"].init = "ones"
    exp.net.link("tanh -> linear").synapse.frozen = True
    assert not all_ones(exp)
    exp.randomize()
    assert all_ones(exp) == {"input -> tanh"}


@pytest.mark.parametrize("init", ["hee", 0.5, ["he"], np.zeros((3, 4))])
def test_a_wrong_name_is_refused(init):
    with pytest.raises(ValueError, match=r"Tanh's init must be one of 'xavier', 'he', .*function"):
        nl.Tanh(4, init=init)


@pytest.mark.parametrize(
    ("init", "words"),
    [
        (lambda shape, _: np.zeros(shape[::-1]), r"shape \(3, 4\), but it returns \(4, 3\)"),
        (lambda shape, random: random.normal(), r"shape \(3, 4\), but it returns \(\)"),
        (lambda shape, _: np.full(shape, np.nan), "finite numbers, but some are NaN"),
        (lambda shape, _: np.full(shape, 1e39), "finite numbers"),
        (lambda shape, _: None, "numbers, but it returns None"),
        (np.zeros, r"called with \(shape, random\). TypeError"),
    ],
)
def test_a_wrong_function_is_refused(init, words):
    with pytest.raises(ValueError, match=f"init of Tanh, for .*'input -> tanh', .*{words}"):
        experiment(nl.Tanh(4, init=init), nl.Linear())


def test_a_function_that_fails_on_randomizing_changes_no_weight():
    values = iter([0.5, np.nan])
    exp = experiment(nl.Tanh(4), nl.Linear(init=lambda shape, _: np.full(shape, next(values))))
    before = dict(exp.weights)
    with pytest.raises(ValueError, match="NaN"):
        exp.randomize()
    np.testing.assert_equal(dict(exp.weights), before)


@pytest.mark.usefixtures("own_parts")
def test_a_users_own_option_named_init_keeps_its_meaning():
    class Tilted(nl.Layer):
        init = nl.Option(0.25)

        def value(x, init):  # noqa: N805
            return init * x

    exp = experiment(Tilted(4, name="h"), nl.Linear())
    assert_same_weights(exp, experiment(nl.Linear(4, name="h"), nl.Linear()))


@pytest.mark.parametrize("init", ["he", wide])
def test_a_saved_file_and_generated_code_draw_the_same(init, tmp_path):
    net = nl.Net(nl.Input(), nl.Tanh(4, init=init), nl.Softmax())
    net.link("tanh -> softmax").synapse.init = init
    exp = nl.Experiment(net, nl.samples.moons())
    exp.train(2)
    nl.save(exp, tmp_path / "a.nblab")
    exec(nl.to_code(exp), made := {})
    twins = made["exp"], nl.load(tmp_path / "a.nblab", trust=callable(init))
    for each in (exp, *twins):
        each.randomize()
    for twin in twins:
        assert_same_weights(twin, exp)


def test_members_of_a_search_start_as_their_own_experiments_would(tmp_path):
    exp = experiment(nl.Tanh(4, init=wide, name="h"), nl.Linear())
    vary = {"hidden": [5], "activation": [nl.Sigmoid], "linear.init": ["zeros", counting]}
    search = nl.Population(exp, vary, seeds=[1, 2], folder=tmp_path)
    search.train(2)
    expected = []
    for init in vary["linear.init"]:
        for seed in (1, 2):
            layers = nl.Sigmoid(5, init=wide, name="h"), nl.Linear(init=init)
            (alone := experiment(*layers, seed=seed, data_seed=0)).train(2)
            expected.append(alone.latest["validation_error"])
    assert sorted(search.results["validation_error"]) == sorted(expected)


def test_the_doctors_swap_of_a_layer_keeps_its_init():
    exp = experiment(nl.Sigmoid(4, init="ones"), nl.Linear())
    (fixes.swapping([exp.net["sigmoid"]], nl.ReLU) + fixes.RESTART).apply(exp)
    assert all_ones(exp) == {"input -> sigmoid"}


def test_a_form_offers_the_names_and_only_shows_a_function():
    with closing(Form(layer := nl.Tanh(4))) as form:
        form.controls["init"].label = "he"
        assert layer.init == "he"
        layer.init = wide
        assert (form.controls["init"].value, layer.init) == (None, wide)
    field = for_option(nl.Tanh.init, wide)
    assert (field["value"], field["disabled"]) == ("wide", True)


def curve(*layers, **settings):
    x = np.linspace(-3, 3, 300)
    data = nl.Data(x, np.sin(3 * x) + 0.3 * x)
    return nl.Experiment(nl.Net(nl.Input(), *layers), data, **settings)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "size"),
    [(kind, size) for kind in (nl.Tanh, nl.Sigmoid) for size in (8, 16, 64, 256)]
    + [(nl.ReLU, size) for size in (32, 64, 256)],
)
def test_a_first_curve_fits_with_no_settings(kind, size, seed):
    exp = curve(kind(size), nl.Linear(), seed=seed)
    exp.train(1000)
    assert exp.evaluate()["rmse"] < 0.12  # A straight line gives 0.7.


@pytest.mark.parametrize("size", [32, 64, 512])
def test_plain_sgd_fits_the_curve_too_and_does_not_diverge_in_a_wide_layer(size):
    exp = curve(nl.Tanh(size), nl.Linear(), optimizer=nl.SGD())
    exp.train(1000)
    assert exp.evaluate()["rmse"] < 0.12


def test_spread_units_bend_all_over_the_inputs_range_also_after_randomizing():
    exp = curve(nl.Tanh(8), nl.Linear())
    first = exp.weights["tanh bias"]
    exp.randomize()
    assert (exp.weights["tanh bias"] != first).all()
    bends, x = -exp.weights["tanh bias"] / exp.weights["input -> tanh"][0], exp.rows().x
    assert np.histogram(bends, 4, (x.min() - 0.1, x.max() + 0.1))[0].min() > 0


@pytest.mark.parametrize(
    "make",
    [
        lambda init: experiment(nl.Tanh(8, init=init), nl.Linear(), shape=(2,)),
        lambda init: curve(nl.Tanh(3, init=init), nl.Linear()),
        lambda init: curve(nl.Tanh(8, init=init, bias=False), nl.Linear()),
        lambda init: curve(nl.Linear(8, init=init), nl.Linear()),
        lambda init: curve(nl.Tanh(1), nl.Tanh(8, init=init), nl.Linear()),
        lambda init: curve(nl.Tanh(8, init=init), nl.Delay(), nl.Linear()),
        lambda init: curve(nl.Nested(nl.Net(nl.Input(), nl.Tanh(8, init=init))), nl.Linear()),
    ],
    ids=["two inputs", "narrow", "no bias", "linear", "deep", "memory", "nested"],
)
def test_no_other_layer_is_spread(make):
    assert_same_weights(make(None), make("classic"))


def test_a_single_input_is_not_spread_under_an_init():
    classic, xavier = (curve(nl.Tanh(8, init=i), nl.Linear()) for i in ("classic", "xavier"))
    assert_same_weights(classic, xavier)
    assert not classic.weights["tanh bias"].any()


def test_a_function_could_bring_trained_weights_so_it_fails_a_limit_on_epochs():
    def passes(exp):
        exp.train(1)
        return bool(nl.Exercise("Be quick.", exp.data, epochs=5).check(exp))

    assert passes(experiment(nl.Tanh(4, init="he"), nl.Linear()))
    assert not passes(experiment(nl.Nested(nl.Net(nl.Input(), nl.Tanh(4, init=wide))), nl.Linear()))
    exp = experiment(nl.Tanh(4), nl.Linear())
    exp.net["tanh"].init = wide
    exp.randomize()
    exp.net["tanh"].init = None
    assert not passes(exp)
