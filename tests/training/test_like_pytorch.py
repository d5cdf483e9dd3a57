"""Optimizers, decays, clipping, losses and schedules, step for step beside PyTorch."""

import numpy as np
import pytest
import torch
from torch import optim
from torch.nn import functional

import nblab as nl
from tests.training.making import flat, regression, table

PEERS = {
    "sgd": (lambda **more: nl.SGD(0.05, 0.5, **more), lambda w: optim.SGD(w, 0.05, 0.5)),
    "adam": (lambda **more: nl.Adam(0.01, **more), lambda w: optim.Adam(w, 0.01)),
    "rmsprop": (lambda **more: nl.RMSProp(0.003, **more), lambda w: optim.RMSprop(w, 0.003)),
}
EXTRAS = [
    {},
    {"clip": 0.3},
    {"l1_decay": 0.02},
    {"clip": 0.5, "weight_decay": 0.1, "l1_decay": 0.01},
    {"warm_up": 5},
    {"warm_up": 3, "clip": 0.5, "weight_decay": 0.1},
]


def adamw(rate, decay):
    """Biases go in a group that does not decay."""

    def make(weights):
        matrices, biases = ([w for w in weights if w.ndim == ndim] for ndim in (2, 1))
        groups = [{"params": matrices}, {"params": biases, "weight_decay": 0}]
        return optim.AdamW(groups, rate, weight_decay=decay)

    return make


def train_a_peer(
    exp, make, epochs, *, clip=None, l1_decay=0, weight_decay=0, frozen=(), warm_up=1, fading=1
):
    """`fading` multiplies the learning rate after each epoch."""
    weights = {name: torch.tensor(w, requires_grad=True) for name, w in exp.weights.items()}
    learning = {name: w for name, w in weights.items() if name not in frozen}
    optimizer, rows, size = make(learning.values()), exp.rows(), exp.batch_size
    first, first_bias, second, second_bias = weights.values()
    batches = list(zip(*(torch.tensor(a).split(size) for a in (rows.x, rows.y)), strict=True))
    schedule = optim.lr_scheduler.LambdaLR(
        optimizer, lambda done: min(1, (done + 1) / warm_up) * fading ** (done // len(batches))
    )
    for x, y in batches * epochs:
        optimizer.zero_grad()
        out = torch.tanh(x @ first + first_bias) @ second + second_bias
        (0.5 * (out - y) ** 2).mean().backward()
        if clip:
            torch.nn.utils.clip_grad_norm_(learning.values(), clip)
        for w in (w for name, w in learning.items() if "bias" not in name):
            w.grad += l1_decay * w.detach().sign() + weight_decay * w.detach()
        optimizer.step()
        rate = schedule.get_last_lr()[0]
        schedule.step()
        # Our SGD remembers its last step, and PyTorch's that step over the rate.
        for state in optimizer.state.values():
            if "momentum_buffer" in state:
                state["momentum_buffer"] *= rate / schedule.get_last_lr()[0]
    return flat({name: w.detach().numpy() for name, w in weights.items()})


@pytest.mark.parametrize(("rows", "batch_size"), [(20, 1), (90, 7), (6000, 2500)])
@pytest.mark.parametrize("extras", EXTRAS, ids=lambda extras: "+".join(extras) or "plain")
@pytest.mark.parametrize("name", PEERS)
def test_optimizers(name, extras, rows, batch_size):
    ours, theirs = PEERS[name]
    exp = regression(rows, optimizer=ours(**extras), batch_size=batch_size, shuffle=False)
    expected = train_a_peer(exp, theirs, 2, **extras)
    exp.train(2)
    np.testing.assert_allclose(flat(exp.weights), expected, atol=2e-5)


@pytest.mark.parametrize(("rows", "batch_size"), [(20, 1), (90, 7), (6000, 2500)])
@pytest.mark.parametrize("extras", [{}, {"clip": 0.3, "l1_decay": 0.02, "warm_up": 4}])
@pytest.mark.parametrize("decay", [{}, {"weight_decay": 0}, {"weight_decay": 2}])
def test_adamw(decay, extras, rows, batch_size):
    ours = nl.AdamW(0.02, **decay, **extras)
    exp = regression(rows, optimizer=ours, batch_size=batch_size, shuffle=False)
    exp.add_noise(0.5)  # A bias of 0 would not show that it decays.
    expected = train_a_peer(exp, adamw(0.02, decay.get("weight_decay", 0.01)), 2, **extras)
    exp.train(2)
    np.testing.assert_allclose(flat(exp.weights), expected, atol=2e-5)


def test_warm_up_multiplies_an_annealed_rate_and_goes_on_between_runs():
    ours = nl.AdamW(0.02, weight_decay=1, warm_up=25)
    exp = regression(90, optimizer=ours, batch_size=7, shuffle=False)
    exp.use(nl.StepAnnealing(0.5, every=1))
    expected = train_a_peer(exp, adamw(0.02, 1), 4, warm_up=25, fading=0.5)
    exp.train(1)
    exp.train(3)
    np.testing.assert_allclose(flat(exp.weights), expected, atol=2e-5)


@pytest.mark.parametrize("restart", ["randomize", "new optimizer"])
def test_warm_up_starts_again(restart):
    exp = regression(optimizer=nl.SGD(0.05, 0.5, warm_up=6), shuffle=False)
    exp.train(5)
    exp.randomize() if restart == "randomize" else exp.set(optimizer=exp.optimizer.copy())
    expected = train_a_peer(exp, PEERS["sgd"][1], 2, warm_up=6)
    exp.train(2)
    np.testing.assert_allclose(flat(exp.weights), expected, atol=2e-5)


def test_an_optimizer_that_warms_itself_up_is_not_warmed_up_twice():
    class Gradual(nl.Optimizer):
        warm_up = nl.Option(6)

        def update(gradient, t, learning_rate, warm_up):  # noqa: N805
            return -learning_rate * np.minimum(t / warm_up, 1) * gradient

    exp = regression(optimizer=Gradual(0.05), shuffle=False)
    expected = train_a_peer(exp, lambda w: optim.SGD(w, 0.05), 2, warm_up=6)
    exp.train(2)
    np.testing.assert_allclose(flat(exp.weights), expected, atol=2e-5)


def test_frozen_weights_neither_move_nor_decay_nor_count_in_clipping():
    extras = {"clip": 0.2, "weight_decay": 0.1}
    exp = regression(optimizer=nl.SGD(0.05, 0.5, **extras), shuffle=False)
    exp.net.link("tanh -> linear").synapse.frozen = True
    expected = train_a_peer(exp, PEERS["sgd"][1], 2, frozen=["tanh -> linear"], **extras)
    exp.train(2)
    np.testing.assert_allclose(flat(exp.weights), expected, atol=2e-5)


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        (nl.BinaryCrossEntropy(), functional.binary_cross_entropy),
        (nl.AbsoluteError(), functional.l1_loss),
    ],
)
def test_losses(loss, peer):
    x = table(40)[0]
    data = nl.Data(x, (x[:, :3] > 50).astype(int))
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Sigmoid()), data, loss=loss, batch_size=None)
    x, y = torch.tensor(exp.rows().x), torch.tensor(exp.rows().y)
    weight, bias = (torch.tensor(w, requires_grad=True) for w in exp.weights.values())
    expected = peer(torch.sigmoid(x @ weight + bias), y, reduction="sum") / len(x)
    expected.backward()
    np.testing.assert_allclose(exp.gradients()["input -> sigmoid"], weight.grad, atol=1e-6)
    exp.train(1)
    assert exp.latest["loss"] == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (nl.StepAnnealing(0.3, every=4), lambda o: optim.lr_scheduler.StepLR(o, 4, 0.3)),
        (
            nl.CosineAnnealing((0.01, 0.001), epochs=13),
            lambda o: optim.lr_scheduler.CosineAnnealingLR(o, 12, 0.001),
        ),
    ],
)
def test_schedules(ours, theirs):
    exp, peer, rates = regression(), optim.SGD([torch.zeros(1)], 0.01), []
    schedule = theirs(peer)
    for _ in range(13):
        rates += schedule.get_last_lr()
        peer.step()
        schedule.step()
    exp.use(ours)
    exp.train(13)
    np.testing.assert_allclose(exp.history.learning_rate, rates, rtol=1e-6)
