"""Blocks as students write them in a cell, against built-ins, NumPy and PyTorch."""
# ruff: noqa: N805, PLW0108

import math
from math import exp

import numpy as np
import pytest
import torch

import nblab as nl
from nblab.options import Part
from tests.training.making import assert_same_run, flat, regression, table

POINTS = np.linspace(-5, 5, 40, dtype=np.float32)

pytestmark = pytest.mark.usefixtures("own_parts")


def values_and_slopes(layer, points):
    """Of the compiled layer, at some points. With a target of 0 the gradient is value × slope."""
    net = nl.Net(nl.Input())
    net.connect("input", net.add(layer), nl.Direct())
    data = nl.Data(points, np.zeros(len(points)), scale=None)
    probe = nl.Experiment(net, data, validation=0).probe(layer.name)
    return probe.activations().ravel(), probe.gradients().ravel()


def assert_is(layer, function, points=POINTS):
    x = torch.tensor(points.astype(float), requires_grad=True)
    (0.5 * (y := function(x)) ** 2).sum().backward()
    values, gradients = values_and_slopes(layer, points)
    np.testing.assert_allclose(values, y.detach(), rtol=2e-5, atol=2e-6)
    np.testing.assert_allclose(gradients, x.grad, rtol=1e-4, atol=1e-5)


def with_self():
    class Swish(nl.Layer):
        def value(self, x):
            return x / (1 + math.exp(-x))

    return Swish(), torch.nn.functional.silu


def with_if_and_an_option():
    class ELU(nl.Layer):
        alpha = nl.Option(1.0)

        def value(self, x):
            if x > 0:
                return x
            return self.alpha * (exp(x) - 1)

        def slope(self, x, y):
            return 1 if x > 0 else y + self.alpha

    return ELU(alpha=0.3), lambda x: torch.nn.functional.elu(x, 0.3)


def with_max_and_no_self():
    class Six(nl.Layer):
        @nl.formula
        def value(x):
            return min(max(x, -1), 3)

    return Six(), lambda x: x.clamp(-1, 3)


def with_numpy_and_a_method():
    class Mish(nl.Layer):
        stretch = 2.0

        def soft(self, x):
            return np.log(1 + np.exp(x))

        def value(self, x):
            return self.stretch * x * np.tanh(self.soft(x))

    class Wider(Mish):
        stretch = 3.0

    return Wider(), lambda x: 3 * torch.nn.functional.mish(x)


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def with_a_function_from_the_same_cell():
    class Quick(nl.Layer):
        @staticmethod
        def value(x):
            return x * sigmoid(1.702 * x)

        def slope(self, x):
            return sigmoid(1.702 * x) + 1.702 * self.value(x) * (1 - sigmoid(1.702 * x))

    return Quick(), lambda x: x * torch.sigmoid(1.702 * x)


def with_options_that_the_engine_has_names_like():
    class Shifted(nl.Layer):
        scale = nl.Option(1.0)
        offset = nl.Option(0.0)
        flipped = nl.Option(False)

        def value(self, x, offset):
            return self.scale * np.tanh(-x if self.flipped else x) + offset

    return Shifted(scale=3, offset=0.5, flipped=True), lambda x: 0.5 - 3 * x.tanh()


def a_plain_sigmoid():
    class Logistic(nl.Layer):
        def value(self, x):
            return 2 / (math.exp(-3 * x) + 1)

    return Logistic(), lambda x: 2 * torch.sigmoid(3 * x)


def a_plain_tanh():
    class Steep(nl.Layer):
        def value(self, x):
            return math.tanh(2 * x)

    return Steep(), lambda x: torch.tanh(2 * x)


@pytest.mark.parametrize(
    "written",
    [
        a_plain_sigmoid,
        a_plain_tanh,
        with_options_that_the_engine_has_names_like,
        with_self,
        with_if_and_an_option,
        with_max_and_no_self,
        with_numpy_and_a_method,
        with_a_function_from_the_same_cell,
    ],
)
def test_an_activation_is_compiled_and_derived(written):
    layer, function = written()
    assert_is(layer, function)
    assert_is(layer, function, np.float32([-500, -89, -88, 21, 88, 89, 500]))  # exp overflows here.


def test_a_wrong_slope_is_reported_with_the_point():
    with pytest.raises(ValueError, match=r"Bent's slope is wrong at x = -\d.*gives 0.2.*of 0.1"):

        class Bent(nl.Layer):
            def value(x):
                return x if x > 0 else 0.1 * x

            def slope(x):
                return 1 if x > 0 else 0.2

    assert "Bent" not in Part.registry


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({}, "needs a formula named value"),
        ({"forward": lambda self, x: x}, "needs a formula named value"),
        ({"value": lambda x: np.log(x)}, r"value is nan at x = -6"),
        ({"value": lambda x, alpha: alpha * x}, "asks for 'alpha'"),
        ({"value": lambda self, x: self.alpha * x}, "alpha.*Option"),
        ({"value": lambda x: None}, "Is its return missing"),
        ({"value": lambda x: x ^ 2}, r"write x \*\* 2"),
        ({"value": lambda x: math.gamma(x)}, "cannot turn one into a float"),
        ({"value": lambda x: np.floor(x)}, "cannot use floor"),
        ({"value": lambda x: x, "derivative": lambda x: 2}, "derivative.*slope"),
        ({"value": lambda x: x, "slope": nl.Option(0.1)}, "option named slope"),
        ({"value": lambda x: x, "__init__": lambda self, alpha: None}, "__init__.*Option"),
        ({"value": lambda z: z}, "asks for 'z', but it can have only x"),
    ],
)
def test_a_block_that_cannot_work_is_refused_where_it_is_defined(methods, message):
    with pytest.raises(ValueError, match=message):
        type("Mine", (nl.Layer,), methods | {"__module__": "__main__"})


def test_redefining_takes_effect():
    for factor in (2, 3):

        class Mine(nl.Layer):
            def value(x):
                return factor * np.tanh(x)  # noqa: B023

        assert_is(Mine(), lambda x: factor * x.tanh())  # noqa: B023
        assert Part.registry["Mine"] is Mine


def test_a_block_keeps_the_numbers_that_it_was_checked_with():
    factor = 2

    class Mine(nl.Layer):
        def value(x):
            return factor * np.tanh(x)

    factor = 5
    assert_is(Mine(), lambda x: 2 * x.tanh())


def test_an_own_tanh_trains_to_the_same_bits_as_the_built_in():
    class Mine(nl.Layer):
        def value(x):
            return math.tanh(x)

        def slope(y):
            return 1 - y * y

    built_in, own = regression(), regression()
    own.net.replace("tanh", Mine(7))
    for exp_ in (built_in, own):
        exp_.train(3)
    assert_same_run(built_in, own)


def test_an_own_loss_has_the_gradient_of_pytorch():
    class Huber(nl.Loss):
        delta = nl.Option(1.0, help="Where it turns straight.")

        def value(self, y, target):
            miss = abs(y - target)
            return 0.5 * miss**2 if miss < self.delta else self.delta * (miss - 0.5 * self.delta)

    experiment = regression(loss=Huber(0.4), validation=0, batch_size=None)
    rows = experiment.rows()
    y = torch.tensor(experiment.forward(rows.x), requires_grad=True)
    loss = torch.nn.functional.huber_loss(y, torch.tensor(rows.y), delta=0.4)
    loss.backward()
    found = experiment.probe("linear").gradients() / len(rows)
    np.testing.assert_allclose(found, y.grad, atol=1e-7)
    experiment.train(1)
    assert experiment.latest["loss"] == pytest.approx(loss.item(), rel=1e-5)


def test_a_wrong_slope_of_a_loss_is_reported():
    with pytest.raises(ValueError, match=r"Mine's slope is wrong at y = .* and target = "):

        class Mine(nl.Loss):
            def value(y, target):
                return (y - target) ** 2

            def slope(y, target):
                return y - target


def test_an_own_optimizer_moves_like_pytorchs():
    class AdaGrad(nl.Optimizer):
        moments = ("total",)

        def update(self, gradient, total):
            total += gradient**2
            return -self.learning_rate * gradient / (math.sqrt(total) + 1e-10), total

    experiment = regression(optimizer=AdaGrad(0.05), validation=0, batch_size=None)
    weights = torch.tensor(flat(experiment.weights), requires_grad=True)
    peer = torch.optim.Adagrad([weights], 0.05)
    for _ in range(4):
        weights.grad = torch.tensor(flat(experiment.gradients()))
        peer.step()
        experiment.step()
    np.testing.assert_allclose(flat(experiment.weights), weights.detach(), atol=1e-5)


@pytest.mark.parametrize("batch_size", [1, 7])
def test_a_moment_may_be_called_momentum(batch_size):
    class Heavy(nl.Optimizer):
        moments = ("momentum",)

        def update(gradient, momentum, learning_rate):
            momentum = 0.5 * momentum - learning_rate * gradient
            return momentum, momentum

    pair = [regression(optimizer=o, batch_size=batch_size) for o in (Heavy(), nl.SGD(0.01, 0.5))]
    for each in pair:
        each.train(2)
    np.testing.assert_allclose(flat(pair[0].weights), flat(pair[1].weights), atol=1e-6)


@pytest.mark.parametrize(
    ("update", "message"),
    [
        (lambda gradient: -gradient / abs(gradient), "takes a step of nan"),
        (lambda gradient, weight, learning_rate: weight - learning_rate * gradient, "new weight"),
        (lambda gradient, learning_rate: learning_rate * gradient, "uphill"),
    ],
)
def test_the_usual_slips_in_an_optimizer_are_named(update, message):
    with pytest.raises(ValueError, match=message):
        type("Mine", (nl.Optimizer,), {"update": update, "__module__": "__main__"})


def test_an_own_monitor_is_called_and_replaces_its_earlier_self():
    experiment, seen = regression(), []
    for word in ("old", "new"):

        class Diary(nl.Monitor):
            said = word

            def on_epoch(self, exp):
                seen.append((self.said, exp.epoch))

        experiment.use(Diary(every=2))
    experiment.train(5)
    assert seen == [("new", 2), ("new", 4)]


def test_an_own_compiled_monitor_turns_the_knobs():
    class Halve(nl.CompiledMonitor):
        floor = nl.Option(0.002)

        def rule(self, run):
            run.learning_rate = max(self.floor, run.learning_rate / 2)

    experiment = regression()
    experiment.use(Halve())
    experiment.train(5)
    assert experiment.history.learning_rate.tolist() == pytest.approx(
        [0.01, 0.005, 0.0025, 0.002, 0.002]
    )


def test_a_compiled_monitor_that_cannot_be_compiled_says_so_plainly():
    class Talker(nl.CompiledMonitor):
        def rule(self, run):
            run.learning_rate = run.eror

    with pytest.raises(ValueError, match="Talker"):
        regression().use(Talker())


@pytest.mark.parametrize("reach", [3, 100, 8000])
def test_sine_and_its_cosine_are_as_good_as_float32_allows(reach):
    x = np.random.default_rng(0).uniform(-reach, reach, (500, 40)).astype(np.float32)
    net = nl.Net(nl.Input())
    net.connect("input", net.add(nl.Sine()), nl.Direct())
    data = nl.Data(x, np.full(x.shape, -2.0), scale=None)
    probe = nl.Experiment(net, data, loss=nl.AbsoluteError(), validation=0).probe("sine")
    np.testing.assert_allclose(probe.activations(), np.sin(x.astype(float)), rtol=0, atol=3e-7)
    np.testing.assert_allclose(probe.gradients(), np.cos(x.astype(float)), rtol=0, atol=3e-7)


def test_an_own_output_range_is_the_one_that_targets_are_scaled_into():
    class Wide(nl.Layer):
        output_range = (-3, 3)

        def value(x):
            return 3 * np.tanh(x)

    y = nl.Experiment(nl.Net(nl.Input(), Wide()), nl.Data(*table()[:2])).rows().y
    assert (y.min(), y.max()) == pytest.approx((-2.4, 2.4))


def test_an_option_or_an_attribute_may_be_named_owner():
    class Owned(nl.Layer):
        owner = nl.Option(2.0)

        def value(self, x):
            return self.owner * x

    class Signed(nl.Monitor):
        def on_start(self, exp):
            self.owner = "Ada"

    net = nl.Net(nl.Input(), Owned(3, owner=0.5), nl.Softmax())
    exp = nl.Experiment(net, nl.samples.moons())
    signed = exp.use(Signed())
    exp.train(1)
    before = exp.probe("owned").activations()
    exp.net["owned"].owner = 1.0
    signed.every = 2

    np.testing.assert_array_equal(exp.probe("owned").activations(), 2 * before)
    assert [entry.label for entry in exp.journal[-2:]] == ["net edited", "every 2"]
    twin = exp.branch()
    assert (twin.net["owned"].owner, twin.plugins[0].owner) == (1.0, "Ada")
