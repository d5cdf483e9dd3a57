import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nblab as nl
from nblab.search.space import settings_in
from tests.training.making import assert_same_run, classification, regression, table


def only(exp, vary):
    return nl.Population(exp, {name: [value] for name, value in vary.items()})[0]


def chain(*hidden):
    return nl.Experiment(nl.Net(nl.Input(), *hidden, nl.Linear()), nl.Data(*table()[:2]))


def series(*plugins, layers=()):
    data = nl.Data({"v": np.sin(np.arange(200) / 5)}, target="v")
    net = nl.Net(nl.Input(), *layers, nl.Tanh(3), nl.Linear())
    return nl.Experiment(net, data.with_plugins(*plugins))


@given(st.floats(1e-9, 1e3), st.floats(1.001, 1e6), st.booleans(), st.integers(2, 40))
def test_a_range_is_drawn_from_evenly(low, ratio, log, count):
    space = {"a": nl.Between(low, low * ratio, log=log)}
    drawn = np.sort([each["a"] for each in settings_in(space, count, 0, 1)])
    assert low <= drawn[0] <= drawn[-1] <= low * ratio
    shares = np.log(drawn / low) / np.log(ratio) if log else (drawn - low) / (low * ratio - low)
    assert np.abs(shares - (np.arange(count) + 0.5) / count).max() <= 0.5 / count + 0.01


def test_whole_ends_give_whole_numbers_and_a_sampled_grid_has_no_repeats():
    drawn = [each["a"] for each in settings_in({"a": nl.Between(2, 4)}, 30, 0, 1)]
    assert sorted(drawn) == [2] * 10 + [3] * 10 + [4] * 10
    grid = {name: list(range(10)) for name in "abcdefgh"}
    assert len({tuple(each.values()) for each in settings_in(grid, 50, 0, 1)}) == 50
    assert len(settings_in({"a": [1, 2]}, 50, 0, 1)) == 2


@pytest.mark.parametrize(
    ("vary", "expected"),
    [
        ({"hidden": 3}, "ReLU(3), Dropout(0.2)"),
        ({"hidden": [5, 2]}, "ReLU(5), Dropout(0.2), ReLU(2), Dropout(0.2)"),
        ({"hidden": (), "activation": nl.Tanh}, ""),
        ({"activation": "sigmoid", "relu.size": 2}, "Sigmoid(2, name='relu'), Dropout(0.2)"),
        ({"dropout.rate": 0.4, "relu.bias": False}, "ReLU(6, bias=False), Dropout(0.4)"),
        ({"relu": nl.Sine(2)}, "Sine(2, name='relu'), Dropout(0.2)"),
        ({"net": nl.Net(nl.Input(), nl.Linear()), "hidden": 4}, "Tanh(4)"),
    ],
)
def test_names_of_the_net(vary, expected):
    net = only(chain(nl.ReLU(6), nl.Dropout(0.2)), vary).net
    assert ", ".join(map(repr, net.layers[1:-1])) == expected


def test_names_of_the_optimizer_the_loss_and_the_plugins():
    x, y, _ = table()
    net = nl.Net(nl.Input(), nl.Tanh(3), nl.Linear())
    exp = nl.Experiment(net, nl.Data(x, y) | nl.PCA(4))
    exp.use(nl.StepAnnealing(every=1))
    vary = {"optimizer": nl.SGD(), "momentum": 0.5, "loss": nl.AbsoluteError(), "shuffle": False}
    vary |= {"StepAnnealing.factor": 0.9, "PCA.components": 2, "input -> tanh.frozen": True}
    member = only(exp, vary)
    net.link("input -> tanh").synapse.frozen = True
    parts = {"optimizer": nl.SGD(momentum=0.5), "loss": nl.AbsoluteError(), "shuffle": False}
    alone = nl.Experiment(net, nl.Data(x, y) | nl.PCA(2), **parts)
    alone.use(nl.StepAnnealing(0.9, every=1))
    for each in (member, alone):
        each.train(3)
    assert_same_run(member, alone)
    assert only(exp, {"optimizer": nl.RProp()}).batch_size is None


def test_errors_are_in_the_targets_units_whatever_the_output_layer():
    population = nl.Population(regression(), {"linear": [nl.Linear(), nl.Sigmoid()]})
    population.train(3)
    x, y, _ = table()
    held = population.experiment.prepared.validation.index
    for number, score in population.results["validation_error"].items():
        miss = population[number].predict(x[held]) - y[held]
        assert score == pytest.approx(np.sqrt(np.mean(miss**2)), rel=1e-4)


def test_windows_and_taps_of_any_length_are_scored_on_the_same_rows():
    vary = {"Windows.taps": [2, 20]}
    with pytest.raises(ValueError, match="different rows.*folds=3"):
        nl.Population(series(nl.Windows(2)), vary)
    windows = nl.Population(series(nl.Windows(2)), vary, folds=3)
    taps = nl.Population(series(nl.Windows(1), layers=[nl.Delay(taps=1)]), {"delay.taps": [1, 9]})
    for population in (windows, taps):
        pd.testing.assert_index_equal(*(population.open(n).errors().index for n in range(2)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"vary": 20}, "seeds=20"),
        ({"vary": {"learning_rat": [1]}}, "Did you mean learning_rate"),
        ({"vary": {"size": [1]}}, "Did you mean tanh.size"),
        ({"vary": {"seed": [1]}}, "seeds="),
        ({"vary": {"learning_rate": 0.1}}, "needs a list"),
        ({"vary": {"learning_rate": []}}, "needs a list"),
        ({"vary": {"activation": "relu"}}, "needs a list"),
        ({"vary": {"learning_rate": [-1]}}, "at least 0"),
        ({"vary": {"tanh.sise": [1]}}, "Did you mean size"),
        ({"vary": {"hidden": [0]}}, "at least 1"),
        ({"vary": {"activation": ["rulu"]}}, "kind of layer"),
        ({"vary": {"optimizer": [nl.SGD]}}, "with brackets"),
        ({"vary": {"batch_size": nl.Between(1.0, 8.0)}}, "whole number"),
        ({"vary": {"momentum": [0] * 1000, "hidden": range(1, 1000)}}, "999,000 runs"),
        ({"samples": 5}, "seeds=5"),
        ({"seeds": 0}, "at least 1"),
        ({"seeds": [1, 1]}, "different seeds"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 100}, "fewer folds"),
        ({"workers": 0}, "at least 1"),
        ({"executor": "tcp://127.0.0.1:1"}, "must be a dask.distributed Client"),
    ],
)
def test_refusals(arguments, words):
    with pytest.raises(ValueError, match=words):
        nl.Population(classification(), **arguments)


def test_what_would_compare_unlike_things_or_change_nothing_is_refused():
    x, y, _ = table()
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.Data(x, (y > 300).astype(int)))
    with pytest.raises(ValueError, match="one predicts classes"):
        nl.Population(exp, {"softmax": [nl.Softmax(), nl.Linear()]})
    with pytest.raises(ValueError, match="no hidden layer"):
        nl.Population(exp, {"activation": [nl.ReLU, nl.Tanh]})
    exp.use(nl.LinearAnnealing((0.1, 0.01)))
    with pytest.raises(ValueError, match='Vary "LinearAnnealing.learning_rate"'):
        nl.Population(exp, {"learning_rate": [0.1, 0.2]})
    assert only(exp, {"LinearAnnealing.learning_rate": (0.5, 0.1)}).learning_rate == 0.5
    with pytest.raises(ValueError, match="above 0"):
        nl.Between(0, 1, log=True)


def test_a_range_gives_what_its_option_takes_and_no_setting_twice():
    net = nl.Net(nl.Input(), nl.Tanh(4), nl.Dropout(), nl.Softmax())
    exp = nl.Experiment(net, nl.samples.moons())
    exp.use(nl.DynamicAnnealing())
    for name in ("weight_decay", "dropout.rate", "DynamicAnnealing.step"):
        drawn = nl.Population(exp, {name: nl.Between(0, 1)}, samples=6).results[name]
        assert sorted((drawn * 6).astype(int)) == [0, 1, 2, 3, 4, 5]
    for name in ("hidden", "tanh.size", "batch_size", "DynamicAnnealing.every"):
        assert sorted(nl.Population(exp, {name: nl.Between(2, 4)}).results[name]) == [2, 3, 4]


def test_the_learning_rates_warm_up_is_told_from_that_of_a_sequence():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.moons())
    member = only(exp, {"optimizer.warm_up": 40})
    assert (member.optimizer.warm_up, member.warm_up) == (40, None)
    with pytest.raises(ValueError, match=r'vary "optimizer\.warm_up"'):
        nl.Population(exp, {"warm_up": [0, 40]})
