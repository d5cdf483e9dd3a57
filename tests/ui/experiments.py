"""An experiment of each kind that the views must cope with."""

import numpy as np
import pandas as pd

import nblab as nl


def chain(data, *layers, **keywords):
    return nl.Experiment(nl.Net(nl.Input(), *layers), data, **keywords)


def spiral():
    hidden = [nl.Tanh(8) for _ in range(3)]
    return chain(nl.samples.spirals(), *hidden, nl.Softmax(), batch_size=16)


def penguins():
    return chain(nl.samples.penguins(), nl.Tanh(5), nl.Softmax())


def xor():
    return chain(nl.samples.xor(), nl.Sigmoid(3), nl.Sigmoid())


def curve():
    x = np.linspace(0, 6, 120)
    y = 100 * np.sin(x) + np.random.default_rng(0).normal(0, 8, len(x))
    return chain(nl.Data({"hour": x, "tide": y}, target="tide"), nl.Tanh(6), nl.Linear())


def weighing():
    frame = nl.samples.penguins().frame.dropna()
    return chain(nl.Data(frame, target="body_mass_g"), nl.ReLU(40), nl.ReLU(6), nl.Linear())


def digits():
    return chain(nl.samples.digits(), nl.ReLU(32), nl.Softmax())


def convolution():
    layers = nl.Convolution(6, 3), nl.ReLU(), nl.MaxPool(), nl.Softmax()
    return chain(nl.samples.digits(), *layers)


def wave():
    return np.sin(np.arange(400) / 5) + np.sin(np.arange(400) / 12)


def windows():
    data = nl.Data(pd.DataFrame({"level": wave()}), target="level") | nl.Windows(8)
    return chain(data, nl.Tanh(6), nl.Linear())


def elman():
    net = nl.Net(nl.Input(), nl.Tanh(4), nl.Linear())
    net.connect("tanh", net.add(nl.Context()))
    net.connect("context", "tanh")
    return nl.Experiment(net, nl.Data(wave()[:-1], wave()[1:]))


def sequences():
    x = np.random.default_rng(0).normal(size=(120, 5, 2))
    return chain(nl.Data(x, x[:, 0, 0] > 0), nl.GRU(4), nl.Softmax())


def nested():
    inner = nl.Net(nl.Input(), nl.Tanh(4), nl.Tanh(2))
    exp = chain(nl.samples.moons(), nl.Nested(inner), nl.Softmax())
    exp.net.connect("input", "softmax")
    return exp


def two_headed():
    net = nl.Net()
    for layer in (nl.Input(name="a"), nl.Input(name="b"), nl.Tanh(4)):
        net.add(layer)
    for name in "ab":
        net.connect(name, "tanh")
    net.connect("tanh", net.add(nl.Linear(name="total")))
    net.connect("tanh", net.add(nl.Softmax(name="larger")))
    a, b = np.random.default_rng(0).normal(size=(2, 100, 2))
    targets = {"total": a[:, 0] + b[:, 0], "larger": np.where(a[:, 0] > b[:, 0], "a", "b")}
    return nl.Experiment(net, nl.Data({"a": a, "b": b}, targets))


def stream():
    x = np.random.default_rng(0).normal(size=(200, 2))
    return chain(nl.Stream(x, x.sum(axis=1) > 0), nl.Tanh(3), nl.Softmax())


def endless():
    def batches():
        random = np.random.default_rng(0)
        while True:
            x = random.normal(size=(50, 2))
            yield x, x.sum(axis=1)

    return chain(nl.Stream(batches(), rows=500), nl.Tanh(3), nl.Linear())


def switch():
    data = nl.Switch(first=nl.samples.moons(60), second=nl.samples.circle(90))
    return chain(data, nl.Tanh(3), nl.Softmax())


def unlabelled(data):
    return data.choose(target=None, inputs=data.inputs)


def boltzmann():
    return chain(unlabelled(nl.samples.digits()), nl.RBM(20))


def kohonen():
    return chain(unlabelled(nl.samples.iris()), nl.SOM((3, 4)))


def kohonen_with_labels():
    return chain(nl.samples.moons(), nl.SOM((5, 5)))


def shops():
    days, sizes = pd.date_range("2024", periods=80), {"small": 1, "large": 100}
    each = [
        pd.DataFrame({"day": days, "shop": s, "sold": n * (3 + wave()[:80])})
        for s, n in sizes.items()
    ]
    data = nl.Data(pd.concat(each), target="sold", sequences="shop") | nl.Windows(4)
    return chain(data, nl.Tanh(3), nl.Linear())


def many_categories():
    codes = np.arange(1300) % 130
    frame = pd.DataFrame({"x": wave()[codes], "town": [f"t{n}" for n in codes], "kind": codes})
    return chain(
        nl.Data(frame.assign(x=frame.x + np.arange(1300) / 1e4), target="kind"),
        nl.Tanh(3),
        nl.Softmax(),
    )


EVERY = [
    *(spiral, penguins, xor, curve, weighing, digits, convolution, windows, elman),
    *(sequences, nested, two_headed, stream, endless, switch),
    *(boltzmann, kohonen, kohonen_with_labels, shops, many_categories),
]
