"""An update that is fused with its gradient, beside one that follows the stored gradient."""

import numpy as np
import pytest

import nblab as nl
from nblab.kernels.cpu import cpu_device, update_kernels
from tests.training.making import flat

NETS = {
    "dense": lambda n: [nl.Tanh(n), nl.ReLU(n + 5), nl.Linear()],
    "narrow": lambda n: [nl.Tanh(9), nl.Tanh(4 * n), nl.Tanh(9), nl.Linear()],
    "context": lambda n: [nl.Tanh(n), nl.Context(), nl.Tanh(n), nl.Linear()],
    "delay": lambda n: [nl.Tanh(n), nl.Delay(taps=2), nl.Tanh(n), nl.Linear()],
    "gated": lambda n: [nl.Tanh(n), nl.GRU(n), nl.Linear()],
    "radial": lambda n: [nl.Tanh(n), nl.RadialBasis(n), nl.Linear()],
    "dropout": lambda n: [nl.Tanh(n), nl.Dropout(), nl.Tanh(n), nl.Linear()],
    "belief": lambda n: [nl.RBM(n), nl.RBM(n)],
    "map": lambda n: [nl.SOM((n // 5, 5))],
}


def trained(kind, units, batch_size):
    random = np.random.default_rng(units)
    x = random.random((230, 45))
    data = nl.Data(x) if kind in ("belief", "map") else nl.Data(x, np.sin(x[:, :2]))
    optimizer = nl.SGD(0.02, 0.5, weight_decay=0.01)
    net = nl.Net(nl.Input(), *NETS[kind](units))
    exp = nl.Experiment(net, data, optimizer=optimizer, batch_size=batch_size, validation=0)
    exp.step(min(6, exp.steps_per_epoch))
    return flat(exp.weights)


@pytest.mark.parametrize(
    "batch_size", [19, *(pytest.param(n, marks=pytest.mark.full) for n in (2, 100))]
)
@pytest.mark.parametrize("units", [33, 70, 215])
@pytest.mark.parametrize("kind", NETS)
def test_fusing_changes_nothing(monkeypatch, kind, units, batch_size):
    fused = trained(kind, units, batch_size)
    monkeypatch.setattr(cpu_device, "fusable", lambda *_: {})
    np.testing.assert_allclose(fused, trained(kind, units, batch_size), atol=2e-6)


def test_those_nets_use_every_shape_of_tile(monkeypatch):
    used, emit = set(), cpu_device.InstructionList.emit
    kernel = update_kernels.learning_kernel(nl.SGD.decaying_rule())

    def noting(listing, which, variant, *arguments, **named):
        used.add((which, variant))
        emit(listing, which, variant, *arguments, **named)

    monkeypatch.setattr(cpu_device.InstructionList, "emit", noting)
    for units in (33, 70, 215):
        trained("dense", units, 19)
        trained("narrow", units, 19)
    assert {tile for which, tile in used if which is kernel} == set(update_kernels.SHAPES.values())
