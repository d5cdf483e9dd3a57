"""The worksheet against calculations that share nothing with it."""

import math

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.nn import functional

import nblab as nl
from nblab.compiler.formula import total
from tests.blocks.test_every_block import BLOCKS, LAYERS
from tests.teaching.worksheet.reading import assert_adds_up

FUNCTIONS = {
    nl.Linear: lambda x: x,
    nl.Sigmoid: torch.sigmoid,
    nl.Tanh: torch.tanh,
    nl.ReLU: torch.relu,
    nl.LeakyReLU: functional.leaky_relu,
    nl.GELU: functional.gelu,
    nl.Softsign: functional.softsign,
    nl.Sine: torch.sin,
    nl.Logarithmic: lambda x: torch.log1p(x.clamp(min=0)) - torch.log1p(torch.relu(-x)),
    nl.Softmax: lambda x: torch.softmax(x, 0),
    nl.Perceptron: lambda x: (x > 0) + 0 * x,
}
LOSSES = {
    nl.SquaredError: lambda z, y, t: functional.mse_loss(y, t, reduction="sum") / 2,
    nl.AbsoluteError: lambda z, y, t: functional.l1_loss(y, t, reduction="sum"),
    nl.CrossEntropy: lambda z, y, t: functional.cross_entropy(z, t),
    nl.BinaryCrossEntropy: lambda z, y, t: functional.binary_cross_entropy(y, t, reduction="sum"),
    # Worth the count of mistakes, with the slope of the perceptron criterion.
    nl.PerceptronRule: lambda z, y, t: (
        (y != t).sum() + (criterion := (torch.relu(z) - t * z).sum()) - criterion.detach()
    ),
}
# A smaller epsilon would turn float32's rounding of a gradient into a step.
OPTIMIZERS = [
    (nl.SGD(0.3), lambda groups: torch.optim.SGD(groups, 0.3)),
    (nl.SGD(0.1, 0.8), lambda groups: torch.optim.SGD(groups, 0.1, 0.8)),
    (nl.Adam(0.05, epsilon=0.01), lambda groups: torch.optim.Adam(groups, 0.05, eps=0.01)),
    (nl.AdamW(0.05, epsilon=0.01), lambda groups: torch.optim.AdamW(groups, 0.05, eps=0.01)),
    (nl.RMSProp(0.02, epsilon=0.01), lambda groups: torch.optim.RMSprop(groups, 0.02, eps=0.01)),
    (nl.RProp(0.05), lambda groups: torch.optim.Rprop(groups, 0.05)),
]


def values(sheet, *names):
    return [sheet[name].value for name in names]


def test_every_block_has_a_twin_in_pytorch():
    twins = {*FUNCTIONS, *LOSSES, *(type(ours) for ours, _ in OPTIMIZERS)}
    assert twins == {k for k in BLOCKS if issubclass(k, nl.Layer | nl.Loss | nl.Optimizer)}


def test_a_sigmoid_net_by_hand():
    x, t = np.array([0.35, 0.9]), 0.5
    w1, b1 = np.array([[0.1, 0.4], [0.8, -0.6]]), np.array([0.2, -0.1])
    w2, b2 = np.array([0.3, 0.9]), 0.05
    net = nl.Net(nl.Input(), nl.Sigmoid(2, name="h"), nl.Sigmoid(name="o"))
    exp = nl.Experiment(net, nl.Data([[0, 0], x], [0, t], scale=None), optimizer=nl.SGD(0.5))
    exp.weights.update({"input -> h": w1, "h bias": b1, "h -> o": w2[:, None], "o bias": b2})
    sheet = nl.Worksheet(exp, row=1)

    def forward(w1, b1, w2, b2):
        h = 1 / (1 + np.exp(-(x @ w1 + b1)))
        return h, 1 / (1 + np.exp(-(h @ w2 + b2)))

    h, y = forward(w1, b1, w2, b2)
    d2 = (y - t) * y * (1 - y)
    d1 = w2 * d2 * h * (1 - h)
    after = w1 - 0.5 * np.outer(x, d1), b1 - 0.5 * d1, w2 - 0.5 * d2 * h, b2 - 0.5 * d2
    expected = {
        "z3 z4 z5": [*(x @ w1 + b1), h @ w2 + b2],
        "a3 a4 a5 L": [*h, y, (y - t) ** 2 / 2],
        "da5 slope5 delta5": [y - t, y * (1 - y), d2],
        "da3 da4 slope3 slope4 delta3 delta4": [*(w2 * d2), *(h * (1 - h)), *d1],
        "dw13 dw14 dw23 dw24 db3 db4 dw35 dw45 db5": [*np.outer(x, d1).flat, *d1, *(d2 * h), d2],
        "new_w13 new_w14 new_w23 new_w24 new_b3 new_b4 new_w35 new_w45 new_b5": np.hstack(
            [np.ravel(each) for each in after]
        ),
    }
    for names, numbers in expected.items():
        np.testing.assert_allclose(values(sheet, *names.split()), numbers, rtol=2e-5)
    assert " ".join(expected).count(" ") + 1 == sum(bool(x.term) for x in sheet.lines.values())
    assert f"loss is {(forward(*after)[1] - t) ** 2 / 2:.3g}," in repr(sheet)
    working = f"{y:.4f} × (1 − {y:.4f}) = {y * (1 - y):.4f}"
    assert repr(sheet["slope5"]) == f"f′(z₅) = a₅ · (1 − a₅) = {working}"


def drawn_net(data, output):
    net = nl.Net(nl.Input(data.draw(st.integers(1, 3))))
    for last in [False] * data.draw(st.integers(0, 2)) + [True]:
        kind, earlier = output if last else data.draw(st.sampled_from(LAYERS)), net.layers
        size = data.draw(st.integers(2 if kind in (nl.Softmax, nl.Perceptron) else 1, 3))
        frozen = data.draw(st.sampled_from([False, False, False, True]))
        layer = net.add(kind(size, bias=data.draw(st.booleans()), frozen=frozen))
        for source in dict.fromkeys([earlier[-1], data.draw(st.sampled_from(earlier))]):
            direct = source.size == size and source is not earlier[-1]
            net.connect(source, layer, nl.Direct() if direct else nl.Full())
    return net


def in_pytorch(exp, weights, x, t):
    """The loss, and the sums and outputs by layer, which will keep their gradients."""
    outputs, sums = {"input": torch.tensor(x)}, {}
    for layer in exp.net.layers[1:]:
        z = weights.get(f"{layer.name} bias", 0)
        for link in (link for link in exp.net.links if link.target is layer):
            brought = outputs[link.source.name]
            z = z + (brought @ weights[link.name] if link.name in weights else brought)
        sums[layer.name], outputs[layer.name] = z, FUNCTIONS[type(layer)](z)
        z.retain_grad()
        outputs[layer.name].retain_grad()
    return LOSSES[type(exp.loss)](z, outputs[layer.name], torch.tensor(t)), sums, outputs


def assert_agrees(sheet, exp, sums, outputs, gradients, after):
    def close(name, expected):
        if name in sheet.lines or not name.startswith("da"):
            assert sheet[name].value == pytest.approx(expected.item(), rel=1e-3, abs=2e-5), name

    sizes, numbers = exp.net.sizes(), {}
    for name, size in sizes.items():
        first = sum(map(len, numbers.values())) + 1
        numbers[name] = range(first, first + size)
    for name, z in sums.items():
        for i, unit in enumerate(numbers[name]):
            close(f"z{unit}", z[i])
            close(f"a{unit}", outputs[name][i])
            close(f"delta{unit}", z.grad[i])
            close(f"da{unit}", z if outputs[name].grad is None else outputs[name].grad[i])
    for name, gradient in gradients.items():
        ends = name.removesuffix(" bias").split(" -> ")
        for index in np.ndindex(gradient.shape):
            units = [str(numbers[end][i]) for end, i in zip(ends, index, strict=True)]
            label = "bw"[len(ends) - 1] + ("_" * (sum(sizes.values()) > 9)).join(units)
            close(f"d{label}", gradient[index])
            close(f"new_{label}", after[name][index])
    assert sum(name[:2] in ("dw", "db") for name in sheet) == sum(
        map(torch.numel, gradients.values())
    )


def agree_with_pytorch(data):
    loss = data.draw(st.sampled_from(list(LOSSES)))
    net = drawn_net(data, loss.partner or data.draw(st.sampled_from(LAYERS)))
    random, outputs = np.random.default_rng(data.draw(st.integers(0, 999))), net.output.size
    x, t = random.normal(size=(6, net.layers[0].size)), random.random((6, outputs))
    if isinstance(net.output, nl.Softmax | nl.Perceptron):
        t = np.eye(outputs)[np.arange(6) % outputs]
    ours, make = data.draw(st.sampled_from(OPTIMIZERS))
    decay, clip = data.draw(st.sampled_from([(0, None), (0, None), (0.1, None), (0.1, 0.2)]))
    # PyTorch's SGD with momentum and its Rprop take a change of rate otherwise.
    adaptive = isinstance(ours, nl.Adam | nl.RMSProp)
    warm_up = data.draw(st.sampled_from([0, 3])) if adaptive else 0
    ours = type(ours)(**ours.settings() | {"weight_decay": decay, "clip": clip, "warm_up": warm_up})
    rows = nl.Data(x, t, scale=None)
    exp = nl.Experiment(net, rows, loss=loss(), optimizer=ours, batch_size=1, shuffle=False)
    exp.add_noise(0.5)
    weights = {n: torch.tensor(w.astype(float), requires_grad=True) for n, w in exp.weights.items()}
    frozen = {f"{layer.name} bias" for layer in net.layers[1:] if layer.frozen}
    learning = {name: weight for name, weight in weights.items() if name not in frozen}
    decays = {name: decay * (not name.endswith("bias")) for name in learning}
    decoupled = isinstance(ours, nl.AdamW)
    groups = [{"params": [w], "weight_decay": decoupled * decays[n]} for n, w in learning.items()]
    optimizer, earlier = make(groups), data.draw(st.integers(0, 3))
    for step, row in enumerate([*range(earlier), 5], 1):
        for group in optimizer.param_groups:
            group["lr"] = ours.learning_rate * min(1, step / (warm_up or 1))
        optimizer.zero_grad()
        value, sums, outputs = in_pytorch(exp, weights, x[row], t[row])
        value.backward()
        gradients = {name: weight.grad.clone() for name, weight in learning.items()}
        if clip:
            torch.nn.utils.clip_grad_norm_(learning.values(), clip)
        for name, weight in learning.items():
            weight.grad += (not decoupled) * decays[name] * weight.detach()
            size = weight.grad.abs()  # RProp follows even the sign of a rounding error.
            assume(not (isinstance(ours, nl.RProp) and ((size > 0) & (size < 1e-6)).any()))
        optimizer.step()
    exp.step(earlier)
    sheet = nl.Worksheet(exp, 5)
    assert sheet["L"].value == pytest.approx(value.item(), rel=1e-3, abs=2e-5)
    assert_agrees(sheet, exp, sums, outputs, gradients, weights)
    assert_adds_up(sheet)


@settings(max_examples=40)
@given(st.data())
def test_random_nets_agree_with_pytorch_and_add_up(data):
    agree_with_pytorch(data)


@pytest.mark.full
@settings(max_examples=250)
@given(st.data())
def test_many_more_do(data):
    agree_with_pytorch(data)


@pytest.mark.parametrize("scale", [1e-6, 1e-3, 30, 1e4, 1e8])
@pytest.mark.parametrize("kind", [nl.Sigmoid, nl.Tanh, nl.ReLU])
def test_tiny_huge_and_saturated_numbers_add_up(kind, scale):
    x = scale * np.random.default_rng(0).normal(size=(4, 2))
    exp = nl.Experiment(
        nl.Net(nl.Input(), kind(2), nl.Softmax()), nl.Data(x, [0, 1, 0, 1], scale=None)
    )
    exp.step(2)
    for row in range(4):
        assert_adds_up(nl.Worksheet(exp, row))


def test_a_sum_that_is_zero_but_for_rounding_falls_on_the_engines_side():
    bits = np.array(list(np.ndindex(2, 2, 2, 2)))
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Perceptron()), nl.Data(bits, bits.all(axis=1)))
    exp.weights.update(
        {"input -> perceptron": [[0.1], [0.2], [0.3], [-0.3]], "perceptron bias": -0.3}
    )
    for row in range(16):
        assert_adds_up(nl.Worksheet(exp, row))


def test_the_step_shown_is_the_step_taken_to_the_bit():
    net = nl.Net(nl.Input(), nl.Tanh(2), nl.Linear())
    data = nl.Data(np.arange(1.0, 9), np.arange(1.0, 9) ** 2) | nl.Log(only="targets")
    exp = nl.Experiment(net, data, batch_size=1, shuffle=False)
    exp.step(11)
    sheet = nl.Worksheet(exp, exp.row)
    exp.step()
    shown = values(sheet, "new_w12", "new_w13", "new_b2", "new_b3", "new_w24", "new_w34", "new_b4")
    assert shown == np.hstack([array.ravel() for array in exp.weights.values()]).tolist()


def test_two_inputs_two_outputs_and_an_output_that_feeds_on():
    net = nl.Net(nl.Input(name="a"), nl.Softmax(2, name="larger"), nl.Linear(name="total"))
    net.connect(net.add(nl.Input(name="b")), "larger")
    net.connect("b", "total", nl.Full(enabled=False))
    net.outputs = ["larger", "total"]
    a, b = np.random.default_rng(0).normal(size=(2, 9, 1))
    targets = {"total": (a + b)[:, 0], "larger": np.where(a > b, "a", "b")[:, 0]}
    sheet = nl.Worksheet(nl.Experiment(net, nl.Data({"a": a, "b": b}, targets)))
    assert_adds_up(sheet)
    assert repr(sheet["delta3"]).startswith("δ₃ = a₃ − t₃ + a₃ · (∂L/∂a₃ − S₂) = ")
    assert "w25" not in sheet.lines


@pytest.mark.usefixtures("own_parts")
def test_a_students_own_blocks_get_a_worksheet():
    class Gelu(nl.Layer):
        bend = nl.Option(0.044715)

        def value(x, bend):  # noqa: N805
            return 0.5 * x * (1 + math.tanh(0.7978845608 * (x + bend * x**3)))

    class Shares(nl.Layer):
        def value(x):  # noqa: N805
            return x / math.sqrt(total(x * x) + 1)

    class Huber(nl.Loss):
        edge = nl.Option(0.3)

        def value(y, target, edge):  # noqa: N805
            miss = abs(y - target)
            return miss**2 / 2 if miss < edge else edge * (miss - edge / 2)

    class Adagrad(nl.Optimizer):
        moments = ("seen",)

        def update(gradient, seen, learning_rate):  # noqa: N805
            seen = seen + gradient**2
            return -learning_rate * gradient / math.sqrt(seen + 0.1), seen

    net = nl.Net(nl.Input(), Gelu(2), Shares(2), nl.Linear())
    exp = nl.Experiment(net, nl.samples.xor(), loss=Huber(), optimizer=Adagrad(0.2))
    exp.step(3)
    for row in range(4):
        sheet = nl.Worksheet(exp, row)
        assert_adds_up(sheet)
        z = torch.tensor(sheet["z3"].value, dtype=float, requires_grad=True)
        (a := functional.gelu(z, approximate="tanh")).backward()
        assert values(sheet, "a3", "slope3") == pytest.approx([a.item(), z.grad.item()], abs=1e-5)
        y, t = map(torch.tensor, values(sheet, "a7", "t7"))
        assert sheet["L"].value == pytest.approx(
            float(functional.huber_loss(y, t, delta=0.3)), abs=1e-6
        )
    assert "a part of what follows" in [line.meaning for line in sheet.lines.values()]
    assert "since |a₇ − t₇| ≥ edge" in repr(sheet["L"])
    assert repr(sheet["new_b7"]).startswith("b′₇ = b₇ − η · ∂L/∂b₇ / √(seen′₇ + 0.1) = ")
