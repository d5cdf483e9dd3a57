"""Every block gives on a GPU what it gives on the CPU, which other tests hold to an oracle."""

import numpy as np
import pytest

import nblab as nl
from nblab.options import Part
from tests.blocks.test_every_block import BLOCKS
from tests.blocks.test_memory import NETS as WITH_MEMORY
from tests.kernels.gpu.twins import DEVICES, assert_alike, assert_trains_alike, twins


def family(base):
    return [kind for kind in BLOCKS if issubclass(kind, base)]


def chain(*layers):
    return nl.Net(nl.Input(), *layers, nl.Linear())


def branches():
    net = chain(
        nl.Convolution(3, padding=1), nl.Convolution(3, padding=1), nl.Concat(), nl.MaxPool()
    )
    net.connect("convolution", "concat")
    net.connect("input", "concat")
    net.connect("convolution", pooled := net.add(nl.AveragePool(3)))
    net.connect(pooled, "linear")
    return net


def skipping():
    net = chain(nl.Tanh(9), nl.Sigmoid(9, frozen=True), nl.Tanh(9, name="again", shares="tanh"))
    net.connect("tanh", "again", nl.Direct())
    net.connect("input", "linear")
    return net


def lenet():
    first = nl.Convolution(6, 5, padding=2), nl.ReLU(), nl.MaxPool()
    return chain(*first, nl.Convolution(16, 5), nl.Tanh(), nl.AveragePool(), nl.Flatten())


OTHERS = {
    "radial": (lambda: chain(nl.Tanh(5), nl.RadialBasis(7)), 3),
    "dropout": (lambda: chain(nl.Tanh(40), nl.Dropout(0.4)), 3),
    "nested": (lambda: chain(nl.Nested(nl.Net(nl.Input(), nl.Tanh(6), nl.ReLU(5)))), 3),
    "glue": (lambda: chain(nl.Tanh(4), nl.Scale(2, 0.1), nl.Jitter(), nl.Clip(), nl.Bumps(3)), 3),
    "add": (lambda: chain(nl.Tanh(4), nl.Add()), 3),
    "skipping": (skipping, 3),
    "branches": (branches, (2, 6, 6)),
    "lenet": (lenet, (12, 12)),
    "strides": (
        lambda: chain(nl.Convolution(2), nl.Convolution(17, 3, 2, 2), nl.MaxPool(3, 2), nl.Tanh(3)),
        (2, 9, 10),
    ),
    "one pixel": (
        lambda: chain(nl.Convolution(9, 1), nl.Convolution(1, 2), nl.AveragePool(2, 1)),
        (4, 5),
    ),
    "images in time": (lambda: chain(nl.Convolution(2), nl.Flatten(), nl.GRU(3)), (3, 1, 5, 5)),
}

NO_TEACHER = {
    "rbm": [nl.RBM(7)],
    "belief net": [nl.RBM(7, groups=[(1, 3)], epochs=1), nl.RBM(5, steps=2, persistent=True)],
    "som": [nl.SOM((3, 4), hexagonal=True)],
    "sanger": [nl.Sanger(3)],
}


def test_no_block_is_left_out():
    nets = [make() for make, _ in OTHERS.values()] + [make(3) for make in WITH_MEMORY.values()]
    nets += [nl.Net(nl.Input(), *layers) for layers in NO_TEACHER.values()]
    seen = {type(layer) for net in nets for layer in net.layers}
    seen |= {type(link.synapse) for net in nets for link in net.links}
    refused = {*family(nl.Module), nl.TransformerBlock}
    assert set(BLOCKS) - seen - refused <= {*family(nl.Layer | nl.Loss | nl.Optimizer)}


@pytest.mark.parametrize("kind", family(nl.Layer))
def test_layers(card, kind):
    assert_trains_alike(*twins(nl.Net(nl.Input(), kind(37), nl.Tanh(5), kind()), 6, 3))


@pytest.mark.parametrize("kind", family(nl.Loss))
def test_losses(card, kind):
    net = nl.Net(nl.Input(), nl.Tanh(5), (kind.partner or nl.Linear)())
    assert_trains_alike(*twins(net, 6, 3, loss=kind()))


@pytest.mark.parametrize(
    "more", [{}, {"weight_decay": 0.1, "l1_decay": 0.01, "clip": 0.2, "warm_up": 3}]
)
@pytest.mark.parametrize("kind", family(nl.Optimizer))
def test_optimizers(card, kind, more):
    assert_trains_alike(*twins(chain(nl.Tanh(8)), 6, 1, optimizer=kind(0.01, **more)))


@pytest.mark.parametrize("name", OTHERS)
def test_other_blocks(card, name):
    make, shape = OTHERS[name]
    assert_trains_alike(*twins(make(), shape, 2, rows=12, batch_size=7))


@pytest.mark.parametrize("shape", [3, (4, 3)], ids=["rows in order", "rows that are sequences"])
@pytest.mark.parametrize(
    "name",
    [n if n in ("elman", "fir") else pytest.param(n, marks=pytest.mark.full) for n in WITH_MEMORY],
)
def test_memory(card, name, shape):
    assert_trains_alike(*twins(WITH_MEMORY[name](5), shape, 2, rows=14, batch_size=5))


@pytest.mark.parametrize("name", NO_TEACHER)
def test_learning_without_a_teacher(card, name):
    data = nl.Data(np.random.default_rng(0).random((30, 9), np.float32), scale=None)
    net, settings = nl.Net(nl.Input(), *NO_TEACHER[name]), {"optimizer": nl.SGD(0.1)}
    cpu, gpu = (nl.Experiment(net, data, batch_size=17, device=d, **settings) for d in DEVICES)
    assert_trains_alike(cpu, gpu)
    if isinstance(net.layers[-1], nl.RBM):
        assert_alike(gpu.sample(5, steps=4), cpu.sample(5, steps=4))


def test_a_students_own_blocks(card):
    class Odd(nl.Layer):
        """Uses every operation that a formula can."""

        bend = nl.Option(0.3, help="A number.")

        def value(x, bend):  # noqa: N805
            bumps = np.sin(x) * np.cos(x) + np.sqrt(1 + x * x) - np.log(2 + np.tanh(x))
            flat = (x < -50) | ((x >= 50) & ~(x == 60)) | (x <= -70) | (x != x)
            smooth = (1.5 + np.sin(x)) ** bend + np.log1p(np.exp(np.minimum(x, 30)))
            return np.where(flat, np.sign(x) * abs(x), -bumps / smooth)

    class Quartic(nl.Loss):
        def value(y, target):  # noqa: N805
            return (y - target) ** 4 / 20

    class Softly(nl.Optimizer):
        def update(gradient, learning_rate):  # noqa: N805
            return -learning_rate * np.tanh(gradient)

    try:
        assert_trains_alike(
            *twins(chain(Odd(9, bend=0.7)), 4, 2, loss=Quartic(), optimizer=Softly())
        )
    finally:
        for kind in (Odd, Quartic, Softly):
            del Part.registry[kind.__name__]


def test_probes(card):
    cpu, gpu = twins(chain(nl.Tanh(8), nl.Sigmoid(3)), 4, 2)
    for block in ("tanh", "sigmoid", "tanh -> sigmoid"):
        assert_alike(gpu.probe(block).activations(), cpu.probe(block).activations())
        assert_alike(gpu.probe(block).gradients(), cpu.probe(block).gradients())


@pytest.mark.gpu
@pytest.mark.parametrize("card", ["real"], indirect=True)
@pytest.mark.parametrize(
    ("net", "shape", "rows"),
    [
        (nl.Net(nl.Input(), nl.Tanh(1024), nl.Tanh(1000), nl.Softmax()), 785, 256),
        (chain(nl.Tanh(300)), 50, 5000),  # More than one pass to a batch.
        (
            chain(nl.Convolution(6, 5), nl.Tanh(), nl.AveragePool(), nl.Convolution(70)),
            (28, 28),
            64,
        ),
        (chain(nl.GRU(64)), (40, 8), 100),
    ],
    ids=["wide", "long batch", "images", "sequences"],
)
def test_sizes_that_fill_a_card_match_and_repeat(card, net, shape, rows):
    settings = {"rows": 2 * rows, "batch_size": rows, "optimizer": nl.SGD(0.002, 0.5)}
    (cpu, gpu), (_, again) = (twins(net, shape, 10, **settings) for _ in range(2))
    assert_trains_alike(cpu, gpu)
    gpu.train(20)
    again.train(gpu.epoch)
    for name, weights in gpu.weights.items():
        np.testing.assert_array_equal(again.weights[name], weights)
    np.testing.assert_array_equal(again.history, gpu.history)
