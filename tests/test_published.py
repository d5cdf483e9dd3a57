"""Results that others have published."""

import json

import numpy as np
import pytest

import nblab as nl


def test_joones_xor_is_learned_from_nine_seeds_in_ten():
    x, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    net = nl.Net(nl.Input(2), nl.Sigmoid(3), nl.Sigmoid(1))
    solved = 0
    for seed in range(10):
        settings = {"optimizer": nl.SGD(0.8, momentum=0.3), "batch_size": 1, "shuffle": False}
        exp = nl.Experiment(net, nl.Data(x, y, scale=None), seed=seed, **settings)
        exp.train(10_000)
        solved += np.sqrt(np.mean((exp.predict(x) - y) ** 2)) < 0.1 and exp.latest["error"] < 0.1
    assert solved >= 9


@pytest.mark.parametrize("scale", [None, "auto"])
@pytest.mark.parametrize("name", ["cancer1", "card1", "diabetes1", "glass1", "thyroid1"])
def test_proben1_is_within_two_deviations_of_prechelts_mean(shared, name, scale):
    facts = json.loads((shared / "proben1/published.json").read_text())["datasets"][name]
    rows = np.loadtxt(shared / f"proben1/{name}.dt", skiprows=7)
    parts = np.split(rows, np.cumsum([facts["train"], facts["validation"]]))
    train, validation, test = (np.hsplit(part, [facts["inputs"]]) for part in parts)
    published = facts["no_shortcut"]
    net = nl.Net(nl.Input(), *map(nl.Tanh, published["hidden"]), nl.Linear())
    data, held = nl.Data(*train, scale=scale), nl.Data(*validation)
    errors = []
    for seed in range(10):
        exp = nl.Experiment(net, data, optimizer=nl.RProp(), validation=held, seed=seed)
        exp.use(nl.EarlyStopping(patience=50))
        exp.train(3000)
        errors.append(100 * np.mean(exp.predict(test[0]).argmax(1) != test[1].argmax(1)))
    figure = published["test_classification_error_pct"]
    print(f"{name}: {np.mean(errors):.2f} ± {np.std(errors):.2f} %, published {figure}")
    assert np.mean(errors) <= figure["mean"] + 2 * figure["sd"]
