"""A slow float64 net in NumPy that shares no code with nblab's kernels, formulas or lowering."""

import numpy as np


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


FUNCTIONS = {
    "Linear": lambda x, layer: layer.beta * x,
    "Sigmoid": lambda x, layer: 0.5 + 0.5 * np.tanh(x / 2),
    "Tanh": lambda x, layer: np.tanh(x),
    "ReLU": lambda x, layer: np.where(x > 0, x, 0),
    "Logarithmic": lambda x, layer: np.where(x < 0, -1, 1) * np.log(1 + np.abs(x)),
    "Softmax": lambda x, layer: softmax(x),
}

LOSSES = {
    "SquaredError": lambda y, t: 0.5 * ((y - t) ** 2).sum(axis=1),
    "CrossEntropy": lambda y, t: -(t * np.log(y)).sum(axis=1),
}


def forward(net, weights, x):
    found = {}

    def output(layer):
        if type(layer).__name__ == "Input":
            return np.asarray(x, np.float64)
        if layer not in found:
            summed = sum(
                output(link.source) @ weights[link.name]
                if type(link.synapse).__name__ == "Full"
                else output(link.source)
                for link in net.links
                if link.target is layer
            )
            summed = summed + weights.get(f"{layer.name} bias", 0)
            found[layer] = FUNCTIONS[type(layer).__name__](summed, layer)
        return found[layer]

    return output(net.output)


def loss(exp, weights, x, y):
    return LOSSES[type(exp.loss).__name__](forward(exp.net, weights, x), y).mean()


def as_float64(weights):
    return {name: np.array(array, np.float64) for name, array in weights.items()}


def slope_along(exp, weights, direction, x, y, step=1e-6):
    """The loss's derivative in one direction, by central differences."""
    ahead, behind = (
        loss(exp, {n: w + sign * step * direction.get(n, 0) for n, w in weights.items()}, x, y)
        for sign in (1, -1)
    )
    return (ahead - behind) / (2 * step)


def assert_matches(exp, seed=0):
    """One step of plain SGD at rate 1 shows the engine's gradient. Check it, and all it reports."""
    random = np.random.default_rng(seed)
    exp.add_noise(0.1)
    rows = exp.prepared.train
    before = as_float64(exp.weights)
    expected = forward(exp.net, before, rows.x)
    np.testing.assert_allclose(exp.forward(rows.x), expected, rtol=2e-4, atol=2e-5)

    exp.train(1)
    assert exp.steps == 1
    np.testing.assert_allclose(
        exp.latest["loss"], loss(exp, before, rows.x, rows.y), rtol=2e-4, atol=1e-6
    )
    rmse = np.sqrt(((expected - rows.y) ** 2).mean())
    np.testing.assert_allclose(exp.latest["error"], rmse, rtol=2e-4, atol=1e-6)
    for name, after in exp.weights.items():
        gradient = before[name] - after
        last = np.zeros(after.shape)
        last.flat[-1] = 1  # The corner next to the padding.
        for direction in (last, *random.standard_normal((2, *after.shape))):
            slope = slope_along(exp, before, {name: direction}, rows.x, rows.y)
            scale = np.linalg.norm(direction * (1e-3 * np.abs(gradient) + 1e-6))
            assert abs((gradient * direction).sum() - slope) < 2 * scale + 1e-6, name
