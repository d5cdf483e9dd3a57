"""Small experiments, and ways to compare them to the bit."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd

import nblab as nl
from tests.conftest import ROOT

FOREVER = 10**9
PATIENCE = 120
"""Seconds after which a wait counts as a hang. It allows for a first compile on a busy machine."""


def table(rows=90, inputs=4, seed=0):
    """Inputs in odd units, a smooth positive target, and three classes cut from it."""
    random = np.random.default_rng(seed)
    z = random.standard_normal((rows, inputs))
    signal = np.tanh(z[:, 0]) + 0.5 * z[:, 1] + 0.3 * random.standard_normal(rows)
    labels = np.array(["low", "middle", "high"])[np.digitize(signal, [-0.4, 0.4])]
    return 50 + 10 * z, 300 * np.exp(signal / 2), labels


def regression(rows=90, hidden=7, inputs=4, **settings):
    x, y, _ = table(rows, inputs)
    net = nl.Net(nl.Input(), nl.Tanh(hidden), nl.Linear())
    return nl.Experiment(net, nl.Data(x, y), **{"batch_size": 7} | settings)


def classification(rows=90, hidden=7, inputs=4, **settings):
    x, _, labels = table(rows, inputs)
    net = nl.Net(nl.Input(), nl.Tanh(hidden), nl.Softmax())
    return nl.Experiment(net, nl.Data(x, labels), **{"batch_size": 7} | settings)


def flat(weights):
    return np.concatenate([array.ravel() for array in weights.values()])


def assert_same_weights(first, second):
    assert list(first) == list(second)
    np.testing.assert_array_equal(flat(first), flat(second))


def assert_same_run(first, second):
    assert (first.epoch, first.steps, first.row) == (second.epoch, second.steps, second.row)
    assert_same_weights(first.weights, second.weights)
    pd.testing.assert_frame_equal(first.history, second.history, check_exact=True)


def python(code, cwd=ROOT, **environment):
    """Run code in a new process, which must succeed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done
