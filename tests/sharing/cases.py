"""An experiment for every registered part, and one with a little of everything."""

import warnings

import numpy as np
import pandas as pd

import nblab as nl
from nblab.blocks.block import Block
from nblab.blocks.images import Windowed
from nblab.blocks.synapses import Synapse
from nblab.options import Part
from tests.data.plugins.test_every_plugin import EXAMPLES
from tests.data.preparing import mixed
from tests.training.making import classification, regression, table

# Importing a family registers it.
_ = nl.Experiment, nl.Nested, nl.Checkpoint, nl.TransformerBlock
KINDS = {
    name: kind
    for name, kind in Part.registry.items()
    if kind.__module__.startswith("nblab.") and not kind.__module__.startswith("nblab.worlds.")
}


def slower(exp):
    exp.learning_rate *= 0.9


def _with_layer(kind):
    x, y, _ = table(60)
    if issubclass(kind, Windowed):
        images = np.random.default_rng(0).random((60, 6, 6))
        net = nl.Net(nl.Input(), kind(), nl.Flatten(), nl.Linear())
        return nl.Experiment(net, nl.Data(images, y), batch_size=7)
    if kind is nl.Embedding:
        tokens = np.random.default_rng(0).integers(9, size=(60, 4))
        return nl.Experiment(
            nl.Net(nl.Input(), kind(5), nl.Linear()), nl.Data(tokens, y), batch_size=7
        )
    if issubclass(kind, nl.Module | nl.TransformerBlock):
        net = nl.Net(nl.Input(sequence=True), nl.Tanh(8), layer := kind(), nl.Linear())
        if kind is nl.Multiply:
            net.connect(net.connect("input", net.add(nl.Sigmoid(8))).target, layer)
        return nl.Experiment(
            net, nl.Data(np.random.default_rng(0).random((60, 5, 3)), y), batch_size=7
        )
    if kind is nl.Nested:
        inner = regression()
        inner.train(1)
        layers = [nl.Nested(inner)]
    elif kind.__name__ == "SOM":
        layers = [kind((3, 2))]
    elif kind.joined_by == "Direct":
        layers = [nl.Tanh(5), *([] if kind is nl.Input else [kind()])]
    else:
        layers = [kind(3)]
    if kind.__name__ in ("SOM", "RBM", "Sanger"):
        return nl.Experiment(nl.Net(nl.Input(), *layers), nl.Data(x), batch_size=7)
    return nl.Experiment(nl.Net(nl.Input(), *layers, nl.Linear()), nl.Data(x, y), batch_size=7)


def _with_monitor(kind):
    arguments = {
        "Macro": {"function": slower, "on": "error", "change": 0.01},
        "Recording": {"block": "tanh"},
        "Checkpoint": {"path": None},
        "EarlyStopping": {"patience": 2},
        "LinearAnnealing": {"learning_rate": (0.05, 0.001), "epochs": 6},
        "CosineAnnealing": {"momentum": (0.5, 0.9), "epochs": 6},
    }
    exp = regression(optimizer=nl.Adam(0.3))
    exp.step(15)
    exp.use(kind(**arguments.get(kind.__name__, {}) | {"every": 1}))
    return exp


def using(name):
    """An experiment in which this kind of part matters."""
    kind = KINDS[name]
    if issubclass(kind, nl.Plugin):
        plugin = next(each for each in EXAMPLES if type(each) is kind)
        net = nl.Net(nl.Input(), nl.Tanh(4), nl.Linear())
        with warnings.catch_warnings(action="ignore"):
            return nl.Experiment(net, nl.Data(mixed(), target="y") | plugin, batch_size=7)
    if issubclass(kind, nl.Monitor):
        return _with_monitor(kind)
    if kind is nl.Fold:
        return regression(validation=kind(1, of=3), data_seed=4)
    assert issubclass(kind, Block)
    if issubclass(kind, nl.Optimizer):
        return regression(optimizer=kind(weight_decay=0.01))
    if issubclass(kind, nl.Loss):
        exp = classification()
        exp.net.replace("softmax", (kind.partner or nl.Softmax)())
        exp.loss = kind()
        return exp
    if issubclass(kind, Synapse):
        exp = regression(hidden=4)
        exp.net.connect("input", "tanh", kind(name="other"))
        return exp
    return _with_layer(kind)


def eventful():
    """A run on text, dates and gaps, with changes of most kinds in the middle of its epochs."""
    rows = np.arange(80)
    frame = pd.DataFrame(
        {
            "size": np.where(rows % 11, 3 + np.sin(rows), np.nan),
            "colour": np.array(["red", "green", "blue"])[rows * 7 % 3],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rows, "D"),
            "kind": np.where(np.sin(rows) > 0, "up", "down"),
        }
    )
    net = nl.Net(nl.Input(), nl.Tanh(5), nl.Softmax())
    net.drawing["places"] = {"tanh": [10, 20.5]}
    exp = nl.Experiment(net, nl.Data(frame, target="kind") | nl.Log(columns="size"), batch_size=8)
    exp.use(nl.LinearAnnealing(learning_rate=(0.05, 0.005), epochs=8))
    exp.use(nl.EarlyStopping(50))
    exp.step(19)
    exp.momentum = 0.8
    exp.step(9)
    exp.net["tanh"].size = 6
    exp.net.connect("input", "softmax")
    exp.add_noise(0.01)
    exp.step(15)
    return exp


ACTIONS = [
    *("exp.step(3)", "exp.step(7)", "exp.train(1)", "exp.train(2)") * 3,
    "exp.learning_rate = 0.03",
    "exp.batch_size = 5",
    "exp.training_rows = 20",
    "exp.learning = not exp.learning",
    "exp.shuffle = False",
    "exp.first_row()",
    "exp.randomize()",
    "exp.add_noise(0.05)",
    "exp.reload()",
    "exp.optimizer = nl.SGD(0.1, 0.5)",
    "exp.loss = nl.SquaredError()",
    "exp.validation = 0.3",
    "exp.data = nl.samples.moons(70, seed=1) | nl.Normalizer()",
    "exp.net = nl.Net(nl.Input(), nl.Tanh(6), nl.Softmax())",
    "exp.net['tanh'].size = 2",
    "exp.net.replace('tanh', nl.GRU(3))",
    "exp.net.disconnect('tanh', 'softmax'); exp.net.connect('tanh', 'softmax')",
    "exp.weights['softmax bias'] = np.float32([0.1, -0.1])",
    "exp.use(nl.StopAtError(0.9, every=2))",
    "exp.use(nl.EarlyStopping(1))",
    "exp.use(nl.CosineAnnealing((0.1, 0.01), epochs=5))",
    "exp.plugins and exp.plugins[0].set(every=3)",
    "exp.plugins and exp.remove(exp.plugins[0])",
]


def acted(actions, exp=None):
    net = nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax())
    exp = exp or nl.Experiment(net, nl.samples.moons(60), batch_size=8)
    for action in actions:
        exec(action, {"exp": exp, "nl": nl, "np": np})
    return exp
