"""Convolutional speed beside PyTorch and fully compiled JAX, and accuracy on Fashion-MNIST.

python -m benchmarks.images                 everything
python -m benchmarks.images speed dense     some of: speed, dense, convolutions
"""

import sys
import time
from functools import partial
from types import SimpleNamespace

import numpy as np

import nblab as nl
from benchmarks.peers import measure

RATE = 0.001


def lenet(w):
    """6 and 16 filters of 5 × 5, each followed by max pooling, then 120, 84 and 10 units."""
    first = nl.Convolution(6, 5, padding=2), nl.ReLU(), nl.MaxPool()
    second = nl.Convolution(16, 5), nl.ReLU(), nl.MaxPool()
    net = nl.Net(nl.Input(), *first, *second, nl.ReLU(120), nl.ReLU(84), nl.Softmax())
    settings = {"batch_size": w.batch, "validation": 0, "shuffle": False}
    return nl.Experiment(
        net, nl.Data(w.x, w.y, scale=None), optimizer=nl.Adam(RATE), **settings
    ).train


def torch_peer(w):
    """Channels last, and pooling before ReLU, which gives the same result with less work."""
    import torch
    from torch import nn

    first = nn.Conv2d(1, 6, 5, padding=2), nn.MaxPool2d(2), nn.ReLU(inplace=True)
    second = nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True), nn.Flatten()
    dense = nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)
    net = nn.Sequential(*first, *second, *dense).to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(net.parameters(), RATE, fused=True)
    x = torch.from_numpy(w.x[:, None]).to(memory_format=torch.channels_last)
    batches = list(zip(x.split(w.batch), torch.from_numpy(w.y).split(w.batch), strict=True))
    torch.set_flush_denormal(True)

    def train(epochs):
        for x, y in batches * epochs:
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(x), y).backward()
            optimizer.step()

    return train


def jax_peer(w, looped=False):
    """Each step is compiled whole or, if `looped`, each epoch."""
    import jax
    import jax.numpy as jnp
    import optax

    random, optimizer = np.random.default_rng(1), optax.adam(RATE)
    shapes = [(5, 5, 1, 6), (5, 5, 6, 16), (400, 120), (120, 84), (84, 10)]
    params = [(jnp.float32(random.normal(0, 0.1, s)), jnp.zeros(s[-1])) for s in shapes]

    def loss(params, x, y):
        for (filters, bias), padding in zip(params, ("SAME", "VALID"), strict=False):
            layout = ("NHWC", "HWIO", "NHWC")
            x = jax.lax.conv_general_dilated(x, filters, (1, 1), padding, dimension_numbers=layout)
            rows, side, _, channels = x.shape
            x = jax.nn.relu(x.reshape(rows, side // 2, 2, -1, 2, channels).max((2, 4)) + bias)
        x = x.reshape(len(x), -1)
        for weight, bias in params[2:4]:
            x = jax.nn.relu(x @ weight + bias)
        scores = x @ params[4][0] + params[4][1]
        return optax.softmax_cross_entropy_with_integer_labels(scores, y).mean()

    @jax.jit
    def step(state, x, y):
        error, gradients = jax.value_and_grad(loss)(state[0], x, y)
        updates, moments = optimizer.update(gradients, state[1])
        return optax.apply_updates(state[0], updates), moments, error

    parts = [np.split(a, w.rows // w.batch) for a in (w.x[..., None], w.y.astype(np.int32))]
    batches = [(jnp.asarray(x), jnp.asarray(y)) for x, y in zip(*parts, strict=True)]

    @jax.jit
    def epoch(state, x, y):
        return jax.lax.scan(lambda state, batch: (step(state, *batch), None), state, (x, y))[0]

    if looped:
        batches = [tuple(jnp.asarray(np.stack(part)) for part in parts)]

    def train(epochs):
        state = params, optimizer.init(params), jnp.float32(0)
        for x, y in batches * epochs:
            state = (epoch if looped else step)(state, x, y)
        jax.block_until_ready(state)

    return train


def speed():
    random = np.random.default_rng(0)
    x, y = random.random((1024, 28, 28), np.float32), random.integers(10, size=1024)
    for batch in (32, 128):
        w = SimpleNamespace(x=x, y=y, rows=len(x), batch=batch)
        peers = {"torch": torch_peer, "jax": jax_peer, "jax looped": partial(jax_peer, looped=True)}
        speeds = measure(w, peers | {"nblab": lenet})
        ours = speeds.pop("nblab")
        ratio = f"{ours / max(speeds.values()):5.2f}x" if speeds else ""
        listed = "  ".join(f"{peer} {speed:,.0f}" for peer, speed in speeds.items())
        print(f"LeNet, batch {batch:<4} {ratio}  nblab {ours:,.0f} rows/s  {listed}", flush=True)


def learn_fashion(name, layers, rate, epochs, batch_size):
    """The test images are looked at once, after the last epoch."""
    train, test = nl.samples.fashion_mnist(), nl.samples.fashion_mnist("test")
    net = nl.Net(nl.Input(), *layers, nl.Softmax())
    exp = nl.Experiment(net, train, batch_size=batch_size, validation=0, test=test)
    exp.use(nl.CosineAnnealing((rate, rate / 20), epochs=epochs))
    start = time.perf_counter()
    exp.train(epochs)
    took, accuracy = time.perf_counter() - start, exp.evaluate("test")["accuracy"]
    print(f"Fashion-MNIST, {name}: {accuracy:.2%} after {epochs} epochs, {took:.1f} s", flush=True)


def dense():
    learn_fashion("dense", [nl.ReLU(128)], 0.002, 6, 128)


def convolutions():
    first = nl.Convolution(16, 3, padding="same"), nl.MaxPool(), nl.ReLU()
    second = nl.Convolution(32, 3, padding="same"), nl.MaxPool(), nl.ReLU()
    learn_fashion("two convolutions", [*first, *second, nl.ReLU(128)], 0.003, 4, 64)


if __name__ == "__main__":
    for part in (speed, dense, convolutions):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
