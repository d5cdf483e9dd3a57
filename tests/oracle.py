"""A slow float64 net in NumPy that shares no code with nblab's kernels, formulas or lowering.

It follows the design's definitions one time step at a time, asking each layer for its value.
"""

import numpy as np
from scipy.special import ndtr


def sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


FUNCTIONS = {
    "Linear": lambda x, layer: layer.beta * x,
    "Sigmoid": lambda x, layer: sigmoid(x),
    "Tanh": lambda x, layer: np.tanh(x),
    "ReLU": lambda x, layer: np.where(x > 0, x, 0),
    "LeakyReLU": lambda x, layer: np.maximum(x, layer.leak * x),
    "GELU": lambda x, layer: x * ndtr(x),
    "Softsign": lambda x, layer: np.sign(x) * (1 - 1 / (1 + np.abs(x))),
    "Sine": lambda x, layer: np.sin(x),
    "Logarithmic": lambda x, layer: np.where(x < 0, -1, 1) * np.log(1 + np.abs(x)),
    "Softmax": lambda x, layer: softmax(x),
    "Perceptron": lambda x, layer: np.heaviside(x, 0),
}

LOSSES = {
    "SquaredError": lambda y, t: 0.5 * ((y - t) ** 2).sum(axis=1),
    "AbsoluteError": lambda y, t: np.abs(y - t).sum(axis=1),
    "CrossEntropy": lambda y, t: -(t * np.log(y)).sum(axis=1),
    "BinaryCrossEntropy": lambda y, t: -(t * np.log(y) + (1 - t) * np.log(1 - y)).sum(axis=1),
    "PerceptronRule": lambda y, t: (y != t).sum(axis=1),
}


def kind(block):
    return type(block).__name__


def windows(images, size, stride):
    view = np.lib.stride_tricks.sliding_window_view(images, (size, size), axis=(2, 3))
    return view[:, :, ::stride, ::stride]


class Run:
    """One net over one batch of sequences. `feed(layer, t)` gives an Input's values."""

    def __init__(self, net, weights, feed, rows, prefix=""):
        self.net, self.weights, self.feed, self.rows, self.prefix = net, weights, feed, rows, prefix
        self.found, self.inner = {}, {}

    def w(self, block, name, role=""):
        return self.weights[f"{self.prefix}{getattr(block, 'shares', None) or name} {role}".strip()]

    def reaches(self, start, goal, seen=None):
        seen = seen if seen is not None else set()
        seen.add(start)
        after = [link.target for link in self.net.links if link.source is start]
        return start is goal or any(self.reaches(n, goal, seen) for n in after if n not in seen)

    def past(self, layer, t):
        """Before the start, all is 0."""
        return self.output(layer, t) if t >= 0 else np.zeros((self.rows, self.sizes[layer.name]))

    def carried(self, link, t, role=""):
        synapse = link.synapse
        lag = kind(link.target) in ("Context", "Delay") and self.reaches(link.target, link.source)
        taps = range(getattr(synapse, "taps", 0) + 1)
        xs = [self.past(link.source, t - lag - k) for k in taps]
        if kind(synapse) == "Direct":
            return xs[0] * synapse.enabled
        xs, w = [x.reshape(self.rows, -1) for x in xs], self.w(synapse, link.name, role)
        if kind(synapse) == "Distance":
            return ((xs[0][:, :, None] - w) ** 2).mean(axis=1) * synapse.enabled
        w = w.reshape(len(xs), -1, w.shape[-1])
        return sum(x @ tap for x, tap in zip(xs, w, strict=True)) * synapse.enabled

    def summed(self, layer, t, role=""):
        parts = [self.carried(link, t, role) for link in self.net.links if link.target is layer]
        if kind(layer) == "Concat":
            same = len({part.shape[2:] for part in parts}) == 1
            return np.concatenate([p if same else p.reshape(self.rows, -1) for p in parts], axis=1)
        return sum(part.reshape(parts[0].shape) for part in parts)

    def output(self, layer, t):
        if (layer, t) not in self.found:
            self.found[layer, t] = getattr(self, kind(layer).lower(), self.plain)(layer, t)
        return self.found[layer, t]

    def plain(self, layer, t):
        if layer.inner is not None:
            if layer not in self.inner:
                prefix = f"{self.prefix}{layer.shares or layer.name}/"
                run = Run(
                    layer.inner, self.weights, lambda _, t: self.summed(layer, t), self.rows, prefix
                )
                within = f"{layer.name}/"
                run.sizes = {
                    n[len(within) :]: s for n, s in self.sizes.items() if n.startswith(within)
                }
                self.inner[layer] = run
            return self.inner[layer].output(layer.inner.output, t)
        x = self.summed(layer, t)
        if kind(layer) in FUNCTIONS:
            bias = self.w(layer, layer.name, "bias") if layer.bias and x.ndim < 4 else 0
            return FUNCTIONS[kind(layer)](x + bias, layer)
        assert kind(layer) in ("Concat", "Flatten", "Dropout")
        return x.reshape(self.rows, -1) if kind(layer) == "Flatten" else x

    def input(self, layer, t):
        return self.feed(layer, t)

    def radialbasis(self, layer, t):
        return np.exp(
            -layer.beta * np.exp(self.w(layer, layer.name, "sharpness")) * self.summed(layer, t)
        )

    def context(self, layer, t):
        return layer.beta * (self.summed(layer, t) + layer.time_constant * self.past(layer, t - 1))

    def delay(self, layer, t):
        now = self.summed(layer, t)
        return np.hstack(
            [self.summed(layer, t - k) if k <= t else 0 * now for k in range(layer.taps + 1)]
        )

    def gru(self, layer, t):
        h = self.past(layer, t - 1)

        def own(role):
            return self.w(layer, layer.name, role)

        reset = sigmoid(self.summed(layer, t, "reset") + h @ own("reset") + own("reset bias"))
        keep = sigmoid(self.summed(layer, t, "update") + h @ own("update") + own("update bias"))
        recall = h @ own("recall") + own("recall bias")
        return keep * h + (1 - keep) * np.tanh(
            self.summed(layer, t, "new") + own("new bias") + reset * recall
        )

    def image(self, layer, t):
        x = self.summed(layer, t)
        return x[:, None] if x.ndim == 3 else x

    def convolution(self, layer, t):
        border = layer.kernel // 2 if layer.padding == "same" else layer.padding
        x = np.pad(self.image(layer, t), [(0, 0), (0, 0), (border, border), (border, border)])
        filters, bias = (self.w(layer, layer.name, role) for role in ("filters", "bias"))
        seen = windows(x, layer.kernel, layer.stride)
        return np.einsum("ncyxij,fcij->nfyx", seen, filters, optimize=True) + bias[:, None, None]

    def maxpool(self, layer, t):
        return windows(self.image(layer, t), layer.kernel, layer.stride or layer.kernel).max(
            axis=(4, 5)
        )

    def averagepool(self, layer, t):
        return windows(self.image(layer, t), layer.kernel, layer.stride or layer.kernel).mean(
            axis=(4, 5)
        )


def forward(net, weights, x, ages=None):
    """Rows are independent, or each a short sequence, or else the time steps themselves."""
    configuration, x = net.configure(), np.asarray(x, np.float64)
    if not len(x):
        return np.zeros((0, *configuration.shape(net.output)))
    flat = configuration.flat
    sizes = {name: int(np.prod(configuration.shape(n) or 0)) for n, name in flat.names.items()}
    (entry,) = flat.inputs
    shape, steps = configuration.shape(entry), configuration.steps.get(entry, 1)

    def outputs(sequences):
        run = Run(net, weights, lambda _, t: sequences[:, t], len(sequences))
        run.sizes = sizes
        return [
            run.output(net.output, t).reshape(len(sequences), -1) for t in range(sequences.shape[1])
        ]

    if steps > 1 or not flat.remembers:
        return outputs(x.reshape(len(x), steps, *shape))[-1]
    starts = [] if ages is None else np.flatnonzero(ages == 0)[1:]
    return np.vstack(
        [y for part in np.split(x, starts) for y in outputs(part.reshape(1, -1, *shape))]
    )


def loss(exp, weights, rows, warm_up=0):
    each = LOSSES[kind(exp.loss)](forward(exp.net, weights, rows.x, rows.ages), rows.y)
    ages = np.arange(len(each)) if rows.ages is None else rows.ages
    return each[ages >= warm_up].mean()


def descended(exp, weights, rows, warm_up):
    """What the steps go down: the loss or, since a count is flat, the perceptron criterion."""
    if kind(exp.loss) != "PerceptronRule":
        return loss(exp, weights, rows, warm_up)
    run, output = Run(exp.net, weights, lambda *_: rows.x.astype(float), len(rows)), exp.net.output
    summed = run.summed(output, 0) + run.w(output, output.name, "bias")
    return np.maximum(0, -(2 * rows.y - 1) * summed).sum(axis=1).mean()


def as_float64(weights):
    return {name: np.array(array, np.float64) for name, array in weights.items()}


def slope_along(exp, weights, direction, rows, warm_up, step=1e-7):
    """The loss's derivative in one direction, by central differences."""
    ahead, behind = (
        descended(
            exp,
            {n: w + sign * step * direction.get(n, 0) for n, w in weights.items()},
            rows,
            warm_up,
        )
        for sign in (1, -1)
    )
    return (ahead - behind) / (2 * step)


def assert_matches(exp, frozen=()):
    """One step of plain SGD at rate 1 shows the engine's gradient. Check it, and all it reports."""
    random, warm_up = np.random.default_rng(0), exp.warm_up or 0
    exp.add_noise(0.1)
    rows, before, gradients = exp.prepared.train, as_float64(exp.weights), exp.gradients()
    expected = forward(exp.net, before, rows.x, rows.ages)
    if rows.ages is None:
        np.testing.assert_allclose(exp.forward(rows.x), expected, rtol=2e-4, atol=2e-5)

    exp.train(1)
    assert exp.steps == 1
    np.testing.assert_allclose(
        exp.latest["loss"], loss(exp, before, rows, warm_up), rtol=2e-4, atol=1e-6
    )
    counted = (np.arange(len(rows)) if rows.ages is None else rows.ages) >= warm_up
    rmse = np.sqrt(((expected - rows.y)[counted] ** 2).mean())
    np.testing.assert_allclose(exp.latest["error"], rmse, rtol=2e-4, atol=1e-6)
    for name, after in exp.weights.items():
        gradient = gradients[name]
        step, size = 0 if name in frozen else gradient, np.abs(gradient).max()
        np.testing.assert_allclose(
            before[name] - after, step, rtol=1e-3, atol=1e-6 + 1e-5 * size, err_msg=name
        )
        last = np.zeros(after.shape)
        last.flat[-1] = 1  # The corner next to the padding.
        for direction in (last, random.standard_normal(after.shape)):
            slope = slope_along(exp, before, {name: direction}, rows, warm_up)
            scale = np.linalg.norm(direction * (1e-3 * np.abs(gradient) + 1e-5 * size + 1e-6))
            assert abs((gradient * direction).sum() - slope) < 2 * scale + 1e-6, name
