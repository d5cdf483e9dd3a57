"""The same seed and calls give the same bits, however the run is cut."""

import hashlib
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nblab as nl
from tests.training.making import (
    assert_same_run,
    classification,
    flat,
    python,
    regression,
    table,
)

EPOCHS = 6


class Jolt(nl.Monitor):
    def on_epoch(self, experiment):
        experiment.learning_rate *= 0.9
        experiment.add_noise(0.01)


def using(*plugins, **settings):
    exp = classification(**settings)
    for plugin in plugins:
        exp.use(plugin)
    return exp


def on(data, output=nl.Linear, **settings):
    return nl.Experiment(nl.Net(nl.Input(), nl.Tanh(7), output()), data, **settings)


SETUPS = {
    "short last batch": classification,
    "one row a step": lambda: regression(batch_size=1, optimizer=nl.SGD(0.02, 0.5)),
    "whole set": lambda: regression(batch_size=None, optimizer=nl.RProp()),
    "several passes a batch": lambda: classification(3000, 40, batch_size=1100),
    "large net": lambda: classification(400, 300, inputs=150, batch_size=300),
    "linear annealing": lambda: using(nl.LinearAnnealing((0.1, 0.01), (0.9, 0.5), epochs=4)),
    "dynamic annealing": lambda: using(nl.DynamicAnnealing(30, 1), optimizer=nl.Adam(0.7)),
    "early stopping": lambda: using(nl.EarlyStopping(50)),
    "stop at error": lambda: using(nl.StopAtError(0)),
    "python monitor": lambda: using(Jolt(every=2)),
    "log target": lambda: on(nl.Data(*table()[:2]) | nl.Log(columns="y"), batch_size=7),
    "stream": lambda: on(nl.Stream(*table(300)[:2]), batch_size=7),
}


def epoch_by_epoch(exp):
    for _ in range(EPOCHS):
        exp.train(1)


def step_by_step(exp):
    for _ in range(5):
        exp.step()
    exp.train(EPOCHS - exp.epoch)


def stopped_after_every_slice(exp):
    exp.observe(lambda event: event == "progress" and exp.stop())
    while exp.epoch < EPOCHS:
        exp.start(EPOCHS - exp.epoch)
        exp.wait()


def paced(exp):
    exp.pace = 20 * EPOCHS * exp.steps_per_epoch
    exp.train(EPOCHS)


def watched(exp):
    exp.observe(lambda _: (exp.weights, exp.curves(), exp.evaluate(), repr(exp)))
    exp.start(EPOCHS)
    while exp.running:
        exp.errors()


@pytest.mark.parametrize(
    "cut", [epoch_by_epoch, step_by_step, stopped_after_every_slice, paced, watched]
)
@pytest.mark.parametrize("setup", SETUPS)
def test_a_cut_run_equals_a_whole_one(setup, cut):
    whole, pieces = SETUPS[setup](), SETUPS[setup]()
    whole.train(EPOCHS)
    cut(pieces)
    assert pieces.failure is None
    assert whole.epoch == EPOCHS
    assert_same_run(whole, pieces)


@given(st.lists(st.integers(0, 40), max_size=6), st.sampled_from([1, 5, 32, None]))
def test_any_cut_into_steps_gives_the_same_bits(cuts, batch_size):
    whole, pieces = (regression(batch_size=batch_size) for _ in range(2))
    whole.step(sum(cuts))
    for steps in cuts:
        pieces.step(steps)
    assert whole.steps == sum(cuts)
    assert_same_run(whole, pieces)


@pytest.mark.parametrize("setup", ["short last batch", "several passes a batch", "stream"])
def test_a_knob_set_to_its_own_value_changes_nothing(setup):
    whole, touched = SETUPS[setup](), SETUPS[setup]()
    whole.train(EPOCHS)
    touched.start(EPOCHS)
    for _ in range(30):
        touched.learning_rate = whole.learning_rate
    touched.wait()
    assert_same_run(whole, touched)


def test_the_seed_decides_the_weights_the_split_and_the_order():
    first, other = regression(seed=1), regression(seed=2)
    assert (flat(first.weights) != flat(other.weights)).any()
    assert set(first.prepared.validation.index) != set(other.prepared.validation.index)
    first, other = (regression(seed=seed, validation=0) for seed in (1, 2))
    other.weights.update(first.weights)
    for exp in (first, other):
        exp.train(1)
    assert (flat(first.weights) != flat(other.weights)).any()


def test_numpys_own_random_stream_is_left_alone():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    regression().train(2)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_experiments_that_train_side_by_side_do_not_disturb_each_other():
    alone, *together = (SETUPS["large net"]() for _ in range(4))
    alone.train(EPOCHS)
    threads = [threading.Thread(target=exp.train, args=(EPOCHS,)) for exp in together]
    for thread in threads:
        thread.start()
    for thread, exp in zip(threads, together, strict=True):
        thread.join()
        assert_same_run(alone, exp)


def digest():
    found = hashlib.sha256()
    for setup in ("several passes a batch", "large net"):
        exp = SETUPS[setup]()
        exp.train(EPOCHS)
        found.update(flat(exp.weights).tobytes() + exp.history.to_numpy().tobytes())
    return found.hexdigest()


def test_another_process_with_one_thread_gets_the_same_bits():
    code = "from tests.training.test_repeatable import digest; print(digest())"
    assert python(code, NUMBA_NUM_THREADS=1, PYTHONHASHSEED=7).stdout.strip() == digest()
