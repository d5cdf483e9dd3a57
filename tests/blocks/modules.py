"""Runs a module's own `forward` on plain NumPy arrays, as an oracle for what nblab makes of it."""

import types

import numpy as np

import nblab as nl
from nblab.blocks.module import Signature


def experiment(module, *shapes, rows=5, seed=0, **settings):
    """Each input passes a layer with weights first, so that the gradient at it is checked too."""
    random = np.random.default_rng(seed)
    net, x = nl.Net(), {}
    ends = [net.add(Lifted(name=f"lift{n}")) for n in range(len(shapes))]
    last = net.add(module)
    for number, (shape, lifted) in enumerate(zip(shapes, ends, strict=True)):
        x[f"x{number}"] = random.normal(size=(rows, *shape))
        net.connect(net.add(nl.Input(name=f"x{number}", sequence=len(shape) == 2)), lifted)
        net.connect(lifted, last)
    width = last.trace(Signature(shapes)).output.size // 37
    data = nl.Data(x, random.normal(size=(rows, width)), scale=None)
    exp = nl.Experiment(net, data, validation=0, shuffle=False, batch_size=None, **settings)
    for name, array in exp.weights.items():
        exp.weights[name] = array + random.normal(0, 0.3, array.shape)
    return exp, [*x.values()]


class Lifted(nl.Module):
    def forward(self, x):
        return x + self.weight("shift", x.shape[1:])


def on_numpy(exp, inputs, weights, learning=False):
    """The outputs and the mean loss, in float64."""
    layer, extra = next(each for each in exp.net.layers if each in exp.net.outputs), []
    stand_in = types.SimpleNamespace(**layer.settings(), learning=learning)
    stand_in.weight = lambda name, shape, init=None: weights[f"{layer.name} {name}"].reshape(shape)
    stand_in.add_loss = lambda term: extra.append(
        np.sum(term) / (len(term) if np.ndim(term) else 1)
    )
    lifted = [x + weights[f"lift{number} shift"] for number, x in enumerate(inputs)]
    y = type(layer).forward(stand_in, *lifted).reshape(len(inputs[0]), -1)
    return y, 0.5 * ((y - exp.rows().y) ** 2).sum(axis=1).mean() + sum(extra)


def assert_like_numpy(module, *shapes, rows=5, seed=0):
    """Outputs against NumPy's, and gradients against finite differences of NumPy's loss."""
    exp, inputs = experiment(module, *shapes, rows=rows, seed=seed)
    weights = {name: array.astype(float) for name, array in exp.weights.items()}
    expected, _ = on_numpy(exp, inputs, weights)
    size = max(1, np.abs(expected).max())
    np.testing.assert_allclose(exp.forward(exp.rows().x), expected, rtol=1e-4, atol=2e-5 * size)
    gradients, random = exp.gradients(), np.random.default_rng(1)
    steepest = max(np.linalg.norm(each) for each in gradients.values())
    for name, array in weights.items():
        for _ in range(3):
            way = random.normal(size=array.shape)
            ahead, behind = (
                on_numpy(exp, inputs, weights | {name: array + step * way})[1]
                for step in (1e-7, -1e-7)
            )
            measured, derived = (ahead - behind) / 2e-7, (gradients[name] * way).sum()
            assert abs(derived - measured) <= 3e-4 * (steepest + 1e-2), (name, derived, measured)
    return exp
