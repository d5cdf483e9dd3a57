"""Going back, going forward again, branching, and exchanging an experiment's parts."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from tests.sharing.cases import ACTIONS, acted
from tests.training.making import (
    assert_same_run,
    assert_same_weights,
    classification,
    regression,
    table,
)


class Witness(nl.Monitor):
    """Notes each epoch's weights, outside the experiment, as they first go by."""

    seen = {}  # noqa: RUF012
    goes_last = True

    def on_epoch(self, exp):
        Witness.seen.setdefault(exp.epoch, (dict(exp.weights), exp.learning_rate, exp.steps))


@pytest.fixture(params=["sparse", "dense"], scope="module")
def snapshots(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "dense":
            patch.setattr("nblab.training.snapshots._FIRST_GAP", 1e-9)
            patch.setattr("nblab.training.snapshots._TRAINING_PER_COPYING", 0)
        yield


@settings(max_examples=20, deadline=None)
@given(st.lists(st.sampled_from([a for a in ACTIONS if "plugins" not in a]), max_size=12))
def test_every_epoch_comes_back_and_so_does_the_present(snapshots, actions):
    Witness.seen.clear()
    exp, twin = acted([]), acted([])
    for each in (exp, twin):
        each.use(Witness())
        acted(["exp.train(1)", *actions, "exp.train(1)", "exp.step(2)"], each)
    history = exp.history
    for epoch in sorted(range(1, exp.epoch), key=lambda epoch: epoch % 2):
        exp.rewind(epoch)
        weights, rate, steps = Witness.seen[epoch]
        assert_same_weights(exp.weights, weights)
        assert (exp.epoch, exp.learning_rate, exp.steps) == (epoch, rate, steps)
        np.testing.assert_array_equal(exp.history.error, history.error[:epoch])
    exp.rewind(0)
    exp.rewind(exp.furthest)
    assert list(exp.journal) == list(twin.journal)
    for each in (exp, twin):
        each.train(1)
    assert_same_run(exp, twin)


def test_training_on_from_the_past_gives_up_the_future(snapshots):
    exp, other = regression(), regression()
    annealing, net, optimizer = exp.use(nl.StepAnnealing(0.5, 2)), exp.net, exp.optimizer
    other.use(nl.StepAnnealing(0.5, 2))
    exp.train(5)
    exp.remove(annealing)
    exp.train(5)
    exp.rewind(3)
    assert (exp.furthest, exp.plugins, exp.net, exp.optimizer) == (10, (annealing,), net, optimizer)
    other.train(3)
    for each in (exp, other):
        each.momentum = 0.5
        each.train(6)
    assert exp.furthest == 9
    exp.rewind(8)
    other.rewind(8)
    assert_same_run(exp, other)
    assert nl.to_code(exp) == nl.to_code(other)


def test_a_branch_leaves_its_parent_alone():
    exp, plain, early = classification(), classification(), classification()
    exp.train(8)
    branch = exp.branch(3, name="slow")
    early.train(3)
    for each in (branch, early):
        each.learning_rate = 0.001
        each.train(4)
    plain.train(8)
    assert_same_run(branch, early)
    assert_same_run(exp, plain)
    assert [each.name for each in (exp.branch(), *exp.branches)] == ["branch 2", "slow", "branch 2"]


def test_a_named_branch_takes_its_namesakes_place():
    exp = classification()
    first, unnamed = exp.branch(name="branch 2"), exp.branch()
    assert exp.branches == [first, unnamed]
    again = exp.branch(name="branch 2")
    assert exp.branches == [again, unnamed]


def test_a_thinned_history_comes_back():
    def run(epochs):
        exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(2), nl.Sigmoid()), nl.samples.xor())
        exp.train(epochs)
        return exp

    (exp := run(40_000)).rewind(33_333)
    assert_same_run(exp, run(33_333))


def test_snapshots_stay_few(monkeypatch):
    monkeypatch.setattr("nblab.training.snapshots.MOST_SNAPSHOTS", 6)
    exp = regression()
    for _ in range(40):
        exp.timeline.snapshots.waited = np.inf
        exp.train(1)
    assert 3 <= len(exp.timeline.snapshots.kept) <= 6


def test_a_run_that_cannot_be_repeated_is_left_as_it_is():
    exp, calls = regression(), itertools.count(1)
    exp.macro(lambda exp: exp.add_noise(0.01 * next(calls)))
    exp.train(6)
    exp.timeline.snapshots.kept.clear()
    weights = exp.weights
    with pytest.raises(ValueError, match="did something else this time"):
        exp.rewind(4)
    with pytest.raises(ValueError, match="at most 6"):
        exp.rewind(7)
    assert_same_weights(exp.weights, weights)


def test_another_net_keeps_the_weights_of_the_same_names():
    exp = classification()
    exp.train(2)
    before = exp.weights["input -> tanh"]
    exp.net = nl.Net(nl.Input(), nl.Tanh(7), nl.ReLU(3), nl.Softmax())
    np.testing.assert_array_equal(exp.weights["input -> tanh"], before)
    exp.net = nl.Net(nl.Input(), nl.Tanh(7), nl.Linear(2))  # It does not fit the labels.
    x, y, _ = table()
    exp.data = nl.Data(x, np.column_stack([y, -y]))
    np.testing.assert_array_equal(exp.weights["input -> tanh"], before)


@pytest.mark.parametrize(
    "part",
    [{"data": nl.Data([1, 2], [0.5, 0.7])}, {"validation": 7}, {"loss": nl.BinaryCrossEntropy()}],
)
def test_a_part_that_does_not_fit_is_refused_and_nothing_is_lost(part):
    exp, plain = classification(), classification()
    exp.step(5)
    with pytest.raises(ValueError, match=r"Softmax|validation|Sigmoid"):
        exp.set(**part)
    for each in (exp, plain):
        each.train(2)
    assert_same_run(exp, plain)
    assert not exp.journal
