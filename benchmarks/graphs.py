"""Large graphs and students' own blocks.

python -m benchmarks.graphs
"""

import math
import time

import numpy as np

import nblab as nl
from benchmarks.peers import rows_per_second


def chain():
    """Only the last layer has a size, so it must travel all the way back."""
    net = nl.Net(last := nl.Input())
    for place in range(499):
        layer = net.add(nl.Tanh(8 if place == 498 else None))
        net.connect(last, layer, nl.Direct())
        last = layer
    return net


def tangle():
    """Skips everywhere, and a loop through a Context at every tenth layer."""
    random = np.random.default_rng(0)
    net = nl.Net(nl.Input(8))
    layers = list(net.layers)
    while len(net.layers) < 500:
        layer = net.add(nl.Tanh(int(random.integers(2, 9))))
        for source in {len(layers) - 1, *random.integers(len(layers), size=2).tolist()}:
            net.connect(layers[source], layer)
        layers.append(layer)
        if len(layers) % 10 == 0 and len(net.layers) < 499:
            net.connect(layer, context := net.add(nl.Context()))
            net.connect(context, layer)
    return net


def nest():
    inner = nl.Net(nl.Input(), nl.Tanh(4), nl.Delay(taps=2), nl.Linear(3))
    return nl.Net(nl.Input(8), *(nl.Nested(inner) for _ in range(100)))


def fan():
    """Many parts joined in one Concat."""
    net = nl.Net(nl.Concat(), nl.Linear(1))
    for _ in range(249):
        net.connect(net.add(nl.Input(3)), layer := net.add(nl.Tanh(2)))
        net.connect(layer, "concat")
    return net


def configuring():
    for make in (chain, tangle, nest, fan):
        net, times = make(), []
        for _ in range(4):
            start = time.perf_counter()
            configuration = net.configure()
            times.append(1000 * (time.perf_counter() - start))
        configuration.require_success()
        blocks = len(configuration.flat.names)
        print(f"{make.__name__:8}{blocks} layers: {min(times):.1f} ms, first {times[0]:.1f} ms")


def own_activations():
    class OwnTanh(nl.Layer):
        def value(self, x):
            return math.tanh(x)

    class OwnSigmoid(nl.Layer):
        def value(self, x):
            return 1 / (1 + np.exp(-x))

    class OwnReLU(nl.Layer):
        def value(self, x):
            return max(0, x)

    x = np.random.default_rng(0).standard_normal((4000, 8), np.float32)
    data = nl.Data(x, x.sum(axis=1))
    for pair in ((OwnTanh, nl.Tanh), (OwnSigmoid, nl.Sigmoid), (OwnReLU, nl.ReLU)):
        for batch in (1, 32):
            nets = [nl.Net(nl.Input(), kind(32), kind(32), nl.Linear()) for kind in pair]
            runs = [nl.Experiment(n, data, batch_size=batch, validation=0).train for n in nets]
            speeds = [[rows_per_second(run, len(x), 0.02) for run in runs] for _ in range(8)]
            own, built_in = np.max(speeds, axis=0)
            name = f"{pair[0].__name__}, batch {batch}"
            print(f"{name:22}{own / built_in:5.0%} of the built-in's {built_in:,.0f} rows/s")


if __name__ == "__main__":
    configuring()
    own_activations()
