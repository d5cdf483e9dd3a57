"""Whole runs and their reports, against float64 arithmetic written from the definitions."""

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from tests import oracle
from tests.training.making import classification, flat, regression, table


def gradients(weights, x, y):
    """Of the mean of half the squared error, for Input, Tanh, Linear."""
    hidden = np.tanh(x @ weights["input -> tanh"] + weights["tanh bias"])
    miss = (hidden @ weights["tanh -> linear"] + weights["linear bias"] - y) / len(x)
    back = miss @ weights["tanh -> linear"].T * (1 - hidden**2)
    return {
        "input -> tanh": x.T @ back,
        "tanh bias": back.sum(axis=0),
        "tanh -> linear": hidden.T @ miss,
        "linear bias": miss.sum(axis=0),
    }


def sgd(gradient, state, _):
    state["step"] = -0.03 * gradient + 0.6 * state.get("step", 0)
    return state["step"]


def adam(gradient, state, t):
    state["m"] = 0.8 * state.get("m", 0) + 0.2 * gradient
    state["v"] = 0.99 * state.get("v", 0) + 0.01 * gradient**2
    return -0.004 * state["m"] / (1 - 0.8**t) / (np.sqrt(state["v"] / (1 - 0.99**t)) + 1e-8)


def rprop(gradient, state, _):
    turn = gradient * state.get("gradient", 0)
    factor = np.select([turn > 0, turn < 0], [1.2, 0.5], 1)
    state["size"] = np.minimum(state.get("size", 0.01) * factor, 0.03)
    state["gradient"] = np.where(turn < 0, 0, gradient)
    return -np.sign(state["gradient"]) * state["size"]


RULES = {
    sgd: lambda decay: nl.SGD(0.03, 0.6, weight_decay=decay),
    adam: lambda decay: nl.Adam(0.004, 0.8, 0.99, weight_decay=decay),
    rprop: lambda decay: nl.RProp(0.01, largest_step=0.03, weight_decay=decay),
}


def followed(exp, rule, decay, epochs):
    """The weights after some epochs in file order, and each epoch's accumulated loss."""
    weights, rows = oracle.as_float64(exp.weights), exp.prepared.train
    states, losses, t = {name: {} for name in weights}, [], 0
    size = exp.batch_size or len(rows)
    for _ in range(epochs):
        losses.append(0)
        for start in range(0, len(rows), size):
            x, y, t = rows.x[start : start + size], rows.y[start : start + size], t + 1
            losses[-1] += (
                oracle.LOSSES[oracle.kind(exp.loss)](oracle.forward(exp.net, weights, x), y).mean()
                * len(x)
                / len(rows)
            )
            for name, slope in gradients(weights, x, y).items():
                pull = 0 if name.endswith("bias") else decay * weights[name]
                weights[name] += rule(slope + pull, states[name], t)
    return weights, losses


@pytest.mark.parametrize("decay", [0, 0.05])
@pytest.mark.parametrize(("batch_size", "epochs"), [(1, 2), (7, 5), (32, 10), (None, 25)])
@pytest.mark.parametrize("rule", RULES)
def test_an_optimizer_follows_its_definition(rule, batch_size, epochs, decay):
    settings = {"batch_size": batch_size, "shuffle": False, "validation": 0}
    exp = regression(45, 17, optimizer=RULES[rule](decay), **settings)
    weights, losses = followed(exp, rule, decay, epochs)
    exp.train(epochs)
    np.testing.assert_allclose(flat(exp.weights), flat(weights), atol=5e-5)
    np.testing.assert_allclose(exp.history["loss"], losses, rtol=2e-4)


@pytest.mark.parametrize(
    ("rows", "inputs", "hidden", "batch_size"),
    [(2500, 4, 17, 1100), (3, 200, 200, 1), (70, 200, 200, 32), (700, 200, 200, 600)],
)
def test_large_batches_and_nets_follow_it_too(rows, inputs, hidden, batch_size):
    settings = {"batch_size": batch_size, "shuffle": False, "validation": 0}
    exp = regression(rows, hidden, inputs, optimizer=RULES[sgd](0.05), **settings)
    weights, _ = followed(exp, sgd, 0.05, 2)
    exp.train(2)
    np.testing.assert_allclose(flat(exp.weights), flat(weights), atol=2e-4)


@pytest.mark.parametrize("batch_size", [1, 7, None])
def test_a_shuffled_epoch_sees_each_row_once_and_in_a_new_order(batch_size):
    data = nl.Data(np.eye(23), np.ones(23), scale=None)
    net = nl.Net(nl.Input(), nl.Linear(bias=False))
    exp = nl.Experiment(net, data, optimizer=nl.SGD(0.1), batch_size=batch_size, validation=0)
    orders = []
    for _ in range(3):
        orders.append([])
        for _ in range(exp.steps_per_epoch):
            before = flat(exp.weights)
            exp.step()
            orders[-1] += np.flatnonzero(flat(exp.weights) != before).tolist()
        assert sorted(orders[-1]) == list(range(23))
    assert len(set(map(tuple, orders))) == (3 if batch_size else 1)


def rmse(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


def last_epoch_unchanged(exp):
    exp.train(5)
    exp.learning_rate = 0
    exp.train(1)
    return [("", exp.prepared.train), ("validation_", exp.prepared.validation)]


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("kind", [nl.Data, nl.Stream])
@pytest.mark.parametrize("output", [nl.Linear, nl.Sigmoid, nl.Tanh])
def test_errors_are_in_the_targets_own_units(output, kind, log):
    x, y, _ = table()
    y = np.column_stack([y, 1 / y])
    data = kind(x, y) | nl.Log(columns="y0") if log else kind(x, y)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(7), output()), data, batch_size=7)
    last_epoch_unchanged(exp)
    held = np.isin(np.arange(len(x)), exp.prepared.validation.index)
    for column, part, rows in [("error", "train", ~held), ("validation_error", None, held)]:
        predicted = exp.predict(x[rows])
        scores = exp.evaluate(part)
        assert exp.latest[column] == pytest.approx(rmse(predicted, y[rows]), rel=1e-4)
        assert scores["rmse"] == pytest.approx(exp.latest[column], rel=1e-4)
        assert scores["mae"] == pytest.approx(np.abs(predicted - y[rows]).mean(), rel=1e-4)


def test_r2_is_the_share_of_variance_explained():
    x, y, _ = table()
    exp = regression()
    exp.train(20)
    expected = 1 - rmse(exp.predict(x), y) ** 2 / y.var()
    assert exp.evaluate(nl.Data(x, y))["r2"] == pytest.approx(expected, rel=1e-4)


def test_r2_of_several_targets_is_not_ruled_by_the_largest_unit():
    x, y, _ = table()
    noise = np.random.default_rng(0).standard_normal(len(y))
    scores = []
    for unit in (1, 1024):
        data = nl.Data(x, np.column_stack([y, unit * noise]))
        exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data)
        exp.train(50)
        scores.append(exp.evaluate()["r2"])
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


@pytest.mark.parametrize("rows", [90, 3000])
def test_class_scores_agree_with_the_predictions(rows):
    x, _, labels = table(rows)
    exp = classification(rows)
    for prefix, part in last_epoch_unchanged(exp):
        shares = exp.predict(x[part.index], probabilities=True)
        truth = labels[part.index, None] == exp.prepared.preparation.classes
        right = (exp.predict(x[part.index]) == labels[part.index]).mean()
        assert exp.latest[f"{prefix}accuracy"] == right
        assert exp.latest[f"{prefix}error"] == pytest.approx(rmse(shares, truth), rel=1e-5)
        assert exp.latest[f"{prefix}loss"] == pytest.approx(-np.log(shares[truth]).mean(), rel=1e-5)
    errors = exp.errors()
    assert exp.evaluate()["accuracy"] == right == (errors.actual == errors.predicted).mean()
    assert errors.actual.tolist() == labels[errors.index].tolist()


@pytest.mark.parametrize("size", [1, None])
@pytest.mark.parametrize("output", [nl.Sigmoid, nl.Tanh, nl.Linear, nl.ReLU])
def test_history_and_evaluate_agree_on_two_classes_under_any_output(output, size):
    x, y, _ = table()
    data = nl.Data(x, np.where(y > 300, "yes", "no"))
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(7), output(size)), data, batch_size=7)
    last_epoch_unchanged(exp)
    scores = exp.evaluate()
    assert exp.latest["validation_accuracy"] == scores["accuracy"]
    assert exp.latest["validation_error"] == pytest.approx(scores["rmse"], rel=1e-4)


def test_validation_rows_teach_neither_the_scaling_nor_the_weights():
    x, y, _ = table()
    runs = []
    for spoil in (1, 1000):
        validation = nl.Data(spoil * x[60:], spoil * y[60:])
        net = nl.Net(nl.Input(), nl.Tanh(7), nl.Sigmoid())
        runs.append(nl.Experiment(net, nl.Data(x[:60], y[:60]), validation=validation))
        runs[-1].train(3)
    np.testing.assert_array_equal(runs[0].predict(x), runs[1].predict(x))


@pytest.mark.parametrize("output", [nl.Sigmoid, nl.Tanh, nl.ReLU, nl.Linear, nl.Logarithmic])
def test_a_target_far_from_the_outputs_range_is_learned_and_comes_back_in_its_units(output):
    x = np.linspace(2000, 2020, 80)
    frame = pd.DataFrame({"year": x, "debt": -5e6 + 1e4 * (x - 2000)}, index=np.arange(80)[::-1])
    net = nl.Net(nl.Input(), nl.Tanh(7), output())
    exp = nl.Experiment(net, nl.Data(frame, target="debt"))
    low, high = output.output_range
    assert low <= exp.prepared.train.y.min() < exp.prepared.train.y.max() <= high
    exp.train(300)
    predicted = exp.predict(frame[["year"]])
    assert predicted.index.equals(frame.index)
    assert rmse(predicted, frame.debt) < 0.2 * frame.debt.std()


def test_a_relu_output_does_not_die_under_the_default_settings():
    x = np.linspace(0, 1, 80)
    net = nl.Net(nl.Input(), nl.Tanh(7), nl.ReLU())
    for seed in range(15):
        exp = nl.Experiment(net, nl.Data(x, 3 * x), seed=seed)
        exp.train(300)
        assert exp.evaluate()["r2"] > 0.5, seed


@pytest.mark.parametrize("count", [0, 1, 3, 4, 17, 49, 513, 20_000])
def test_any_number_of_rows_is_predicted_in_order(count):
    exp = regression()
    x = np.random.default_rng(0).standard_normal((count, 4))
    expected = oracle.forward(exp.net, exp.weights, x)
    np.testing.assert_allclose(exp.forward(x), expected, atol=1e-5)
