"""Saves runs whose hidden layer has a single input, at some time. Run it as make.py, with 0.1.0."""

import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import nblab as nl


def curve(*inputs):
    x = np.linspace(-3, 3, 60)
    frame = pd.DataFrame({"x": x, "z": x % 1, "y": x**2})
    return nl.Data(frame, target="y", inputs=list(inputs))


def experiment(data, first=None):
    return nl.Experiment(nl.Net(first or nl.Input(), nl.Tanh(6), nl.Linear()), data)


def edited(exp):
    """Every edit here draws weights."""
    exp.train(2)
    exp.net["tanh"].size = 9
    exp.train(2)
    exp.net.replace("tanh", nl.ReLU(12))
    exp.train(2)
    exp.randomize()
    exp.train(2)
    return exp


def runs():
    yield "one-input", edited(experiment(curve("x")))
    yield "one-column", edited(experiment(curve("x", "z"), nl.Input(columns=["x"])))
    named = nl.Data({"x": np.linspace(-3, 3, 60), "z": np.arange(60) % 7}, np.arange(60) % 11.0)
    net = nl.Net(nl.Input(name="x"), nl.Tanh(6), nl.Linear())
    net.connect(net.add(nl.Input(name="z")), "linear")
    yield "named", edited(nl.Experiment(net, named))
    widened = edited(experiment(curve("x")))
    widened.data = curve("x", "z")
    widened.train(2)
    yield "widened", widened


def search(folder, init=None):
    exp = experiment(curve("x"))
    if init:
        exp.net["tanh"].init = init
    return nl.Population(exp, seeds=2, folder=folder)


if __name__ == "__main__":
    bundle = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        for name, exp in runs():
            nl.save(exp, f"{name}.nblab", data="always")
        (searched := search("search")).train(3)
        Path("search.json").write_text(json.dumps(searched.results[searched.score].tolist()))
        with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED) as packed:
            for each in sorted(Path().rglob("*.*")):
                packed.write(each)
