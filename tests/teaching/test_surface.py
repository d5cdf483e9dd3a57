"""The error surface, against NumPy, PyTorch's optimizers and real training."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.teaching.surface.error_surface import why_no_surface
from tests.ui import experiments

X = np.random.default_rng(0).normal(size=(300, 2)) * (1, 2)
Y = np.sin(X[:, 0]) + 0.5 * X[:, 1]
TWO = "input -> tanh[1, 2]", "linear bias[0]"


def small(**keywords):
    net = nl.Net(nl.Input(), nl.Tanh(3), nl.Linear())
    return nl.Experiment(net, nl.Data(X, Y, scale=None), validation=0, **keywords)


def line(**keywords):
    data = nl.Data(X[:, 1] + 1, Y, scale=None)
    return nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data, validation=0, **keywords)


def torch_loss(weights):
    w = {name: w if torch.is_tensor(w) else torch.tensor(w).double() for name, w in weights.items()}
    hidden = torch.tanh(torch.tensor(X) @ w["input -> tanh"] + w["tanh bias"])
    y = hidden @ w["tanh -> linear"] + w["linear bias"]
    return 0.5 * ((y[:, 0] - torch.tensor(Y)) ** 2).mean()


def test_heights_over_two_weights_are_the_loss_with_those_two_changed():
    exp = small()
    heights = nl.ErrorSurface(exp, *TWO, points=7).heights
    assert (heights.columns.name, heights.index.name) == TWO
    for (up, across), height in heights.stack().items():
        weights = {name: array.copy() for name, array in exp.weights.items()}
        weights["input -> tanh"][1, 2], weights["linear bias"][0] = across, up
        assert height == pytest.approx(torch_loss(weights).item(), rel=1e-5)


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 99), st.floats(-4, 4), st.floats(-4, 4))
def test_a_random_plane_keeps_distances_and_has_the_loss_of_its_weights(seed, across, up):
    exp = small()
    surface = nl.ErrorSurface(exp, plane="random", seed=seed)
    weights = surface.weights_at(across, up)
    moved = sum(((weights[name] - exp.weights[name]) ** 2).sum() for name in weights)
    assert moved**0.5 == pytest.approx(np.hypot(across, up), abs=1e-5)
    assert surface.height(across, up) == pytest.approx(torch_loss(weights).item(), rel=1e-5)


RACES = [
    (nl.SGD(0.3), lambda p: torch.optim.SGD(p, 0.3)),
    (nl.SGD(0.05, momentum=0.9), lambda p: torch.optim.SGD(p, 0.05, momentum=0.9)),
    (nl.Adam(0.1), lambda p: torch.optim.Adam(p, 0.1)),
    (nl.RMSProp(0.02), lambda p: torch.optim.RMSprop(p, 0.02)),
    (nl.RProp(0.05), lambda p: torch.optim.Rprop(p, 0.05)),
]


@pytest.mark.parametrize("plane", ["weights", "random", "path"])
@pytest.mark.parametrize(("ours", "theirs"), RACES, ids=lambda each: repr(each)[:20])
def test_a_racer_goes_where_pytorchs_optimizer_goes_on_that_plane(plane, ours, theirs):
    exp = small()
    exp.train(5)
    surface = nl.ErrorSurface(exp, *TWO, plane=plane, racers=[ours], start=(1.5, -1), steps=20)
    zero, right, above = (
        {name: torch.tensor(a).double() for name, a in surface.weights_at(*place).items()}
        for place in ((0, 0), (1, 0), (0, 1))
    )
    place = torch.tensor([1.5, -1.0], dtype=torch.float64, requires_grad=True)
    optimizer, (track,) = theirs([place]), surface.tracks.values()
    for step in range(21):
        a, b = place
        loss = torch_loss({n: z + a * (right[n] - z) + b * (above[n] - z) for n, z in zero.items()})
        assert track.places[step] == pytest.approx(place.tolist(), abs=2e-4)
        assert track.losses[step] == pytest.approx(loss.item(), rel=1e-3)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def test_with_two_weights_in_all_a_race_is_real_training_even_for_ones_own_optimizer():
    class Cautious(nl.Optimizer):
        moments = ("seen",)

        def update(gradient, seen, t, learning_rate):  # noqa: N805
            seen = seen + abs(gradient)
            return -learning_rate * gradient / (1 + seen / t), seen

    extras = {"weight_decay": 0.3, "l1_decay": 0.1, "clip": 0.5}
    warming = Cautious(0.2, warm_up=9), nl.AdamW(0.1, warm_up=9, **extras)
    for racer in (Cautious(0.2), nl.Adam(0.1, **extras), *warming):
        exp = line(optimizer=racer, batch_size=None)
        exp.weights["input -> linear"], exp.weights["linear bias"] = -2, 3
        (track,) = nl.ErrorSurface(exp, racers=racer, start=(-2, 3), steps=30).tracks.values()
        exp.train(30)
        assert track.losses[:-1] == pytest.approx(exp.history["loss"].to_numpy(), rel=1e-4)
        assert track.places[-1] == pytest.approx([w.item() for w in exp.weights.values()], abs=1e-4)
    assert "Cautious" in nl.ErrorSurface(line(optimizer=Cautious())).tracks


def test_sgd_diverges_just_above_two_over_the_curvature():
    inputs = np.column_stack([X[:, 1] + 1, np.ones(len(X))])
    limit = 2 / np.linalg.eigvalsh(inputs.T @ inputs / len(X)).max()
    racers = [nl.SGD(share * limit) for share in (0.95, 1.05, 50)]
    surface = nl.ErrorSurface(line(), racers=racers, start=(2, 2), steps=200)
    assert list(surface.results["outcome"]) == ["on the map", "diverged", "diverged"]
    good, _, overflowed = surface.tracks.values()
    assert good.places[-1] == pytest.approx(np.linalg.lstsq(inputs, Y)[0], abs=1e-4)
    assert len(overflowed.losses) < 30
    assert np.isfinite(overflowed.losses).all()
    surface.set(centre=(2, 2), reach=0.5)
    assert surface.results["outcome"].iloc[0] == "left the map"


def test_the_plane_of_the_path_is_that_of_its_principal_directions():
    exp, twin = small(), small()
    exp.train(6)
    path = []
    for _ in range(7):
        path.append(np.concatenate([w.ravel() for w in twin.weights.values()]).astype(float))
        twin.train(1)
    moves = np.array(path) - path[-1]
    expected = moves @ np.linalg.svd(moves)[2][:2].T
    surface = nl.ErrorSurface(exp, plane="path")
    assert abs(surface.cut.path) == pytest.approx(abs(expected), abs=1e-5)
    assert surface.cut.share == pytest.approx(expected.var(0).sum() / moves.var(0).sum(), 1e-5)
    assert surface.starting_place == pytest.approx(surface.cut.path[0])
    assert exp.epoch == 6


def test_the_path_of_a_long_run_comes_from_its_snapshots_with_few_replays(monkeypatch):
    exp = small()
    for _ in range(10):
        exp.train(10)
        exp.timeline.snapshots.take(exp.timeline.snapshot)
    exact = nl.ErrorSurface(exp, plane="path").cut.path
    exp.timeline.snapshots.gap, replayed, replay = 1.0, [], exp.timeline.copy_at
    monkeypatch.setattr(exp.timeline, "copy_at", lambda *a: replayed.append(a[0]) or replay(*a))
    rough = nl.ErrorSurface(exp, plane="path").cut.path
    assert len(replayed) <= 2
    assert rough[0] == pytest.approx(exact[0], abs=0.05 * abs(exact).max())


def test_a_path_starts_after_the_last_change_of_shape_and_needs_a_run():
    exp = small()
    with pytest.raises(ValueError, match="Train first"):
        _ = nl.ErrorSurface(exp, plane="path").heights
    exp.train(4)
    exp.net["tanh"].size = 5
    exp.train(2)
    assert len(nl.ErrorSurface(exp, plane="path").cut.path) == 2


@pytest.mark.parametrize("make", experiments.EVERY, ids=lambda make: make.__name__)
def test_every_kind_of_net_has_the_engines_loss_or_a_reason_and_is_left_alone(make):
    exp, unwatched = make(), make()
    exp.train(1)
    if reason := why_no_surface(exp):
        with pytest.raises(ValueError, match=reason):
            nl.ErrorSurface(exp)
        return
    surface = nl.ErrorSurface(exp, plane="random", points=9, steps=10, rows=10**6)
    first, last = surface.tracks["SGD"].losses[[0, -1]]
    assert last < first
    assert "diverged" not in set(surface.results["outcome"])
    measuring = copy.copy(exp)
    measuring.learning = False
    measuring.train(1)
    loss = measuring.latest["loss"]
    if make is experiments.endless:  # That epoch had rows of its own.
        loss *= (exp.evaluate("train")["rmse"] / measuring.latest["error"]) ** 2
    assert surface.height(0, 0) == pytest.approx(loss, rel=1e-4)
    exp.train(1)
    unwatched.train(2)
    np.testing.assert_equal(dict(exp.weights), dict(unwatched.weights))


def test_it_follows_the_weights_the_loss_and_a_racers_own_options():
    exp = small()
    surface = nl.ErrorSurface(exp, racers=[nl.SGD(0.1)], points=5)
    before = surface.heights.iloc[2, 2]
    exp.train(5)
    assert surface.heights.iloc[2, 2] == pytest.approx(torch_loss(exp.weights).item(), rel=1e-5)
    assert surface.heights.iloc[2, 2] < before
    exp.loss = nl.AbsoluteError()
    assert surface.heights.iloc[2, 2] == pytest.approx(exp.evaluate()["mae"], rel=1e-5)
    surface.racers[0].learning_rate = 0
    assert np.ptp(surface.tracks["SGD"].losses) == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"across": "input -> tan[0, 0]"}, "Did you mean 'input -> tanh'"),
        ({"across": "input -> tanh[2, 0]"}, r"to 'input -> tanh\[1, 2\]'"),
        ({"across": "tanh bias"}, "not one weight"),
        ({"across": "linear bias", "up": "linear bias[0]"}, "two weights"),
        ({"racers": [nl.SGD]}, "optimizers, such as"),
        ({"start": (0, float("nan"))}, "a pair of numbers"),
        ({"start": 3}, "a pair of numbers"),
        ({"points": 10**5}, "at most 201"),
    ],
)
def test_a_refusal_says_why_and_loses_nothing(change, words):
    surface = nl.ErrorSurface(small(), start=(1, 1))
    before = surface.settings()
    with pytest.raises(ValueError, match=words):
        surface.set(**change)
    assert surface.settings() == before
