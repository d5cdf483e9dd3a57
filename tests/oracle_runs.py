"""Experiments that take one step of plain SGD on random rows, for the oracle to check."""

import numpy as np

import nblab as nl


def one_step(net, inputs, outputs, rows, sequences=None, **settings):
    """`inputs` is a row's size or shape."""
    random = np.random.default_rng(0)
    if isinstance(net.output, nl.Perceptron) and outputs == 1:
        rows = max(rows, 2)  # One column is a target of classes, and needs both.
    x = random.standard_normal((rows, *np.atleast_1d(inputs)))
    y = random.uniform(0.1, 0.9, (rows, outputs))
    if isinstance(net.output, nl.Softmax):
        y = np.eye(outputs)[np.arange(rows) % outputs]
    if isinstance(net.output, nl.Perceptron):
        y = np.indices(y.shape).sum(axis=0) % 2
    data = nl.Data(x, y, scale=None, **({"sequences": sequences} if sequences else {}))
    usual = {"optimizer": nl.SGD(1), "batch_size": None, "validation": 0, "warm_up": 0}
    return nl.Experiment(net, data, **usual | settings)
