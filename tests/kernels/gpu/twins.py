"""The same experiment on both devices, and what it means for them to agree."""

import numpy as np

import nblab as nl

DEVICES = "cpu", "cuda"

TOLERANCE = 2e-5
"""Of an array's largest number. A product in TF32 would miss by 3e-4."""


def twins(net, shape, outputs, rows=30, **settings):
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, *np.atleast_1d(shape)), np.float32)
    y = random.random((rows, outputs), np.float32)
    if any(isinstance(layer, nl.Softmax) for layer in net.layers):
        y = np.eye(outputs)[np.arange(rows) % outputs]
    if isinstance(net.output, nl.Perceptron):
        y = y.round()
    settings = {"optimizer": nl.SGD(0.05, 0.5), "batch_size": 17, "validation": 0} | settings
    data = nl.Data(x, y, scale=None)
    return [nl.Experiment(net, data, device=device, **settings) for device in DEVICES]


def assert_alike(found, expected, name=""):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        for each in expected:
            assert_alike(found[each], expected[each], each)
    else:
        reach = TOLERANCE * np.nan_to_num(np.abs(expected)).max(initial=1e-3)
        np.testing.assert_allclose(found, expected, rtol=0, atol=reach, err_msg=name)


def assert_runs_alike(cpu, gpu):
    assert (gpu.epoch, gpu.steps, gpu.row) == (cpu.epoch, cpu.steps, cpu.row)
    assert_alike(gpu.weights, cpu.weights)
    assert_alike(dict(gpu.history), dict(cpu.history))


def assert_trains_alike(cpu, gpu):
    """Outputs, gradients, and then the weights and history of two shuffled epochs."""
    x = cpu.prepared.train.x
    assert_alike(gpu.forward(x), cpu.forward(x))
    assert_alike(gpu.gradients(), cpu.gradients())
    cpu.train(2)
    gpu.train(2)
    assert_runs_alike(cpu, gpu)
