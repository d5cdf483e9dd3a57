"""Runs that are stopped, interrupted, left going or that diverge."""

import gc
import os
import signal
import sys
import threading
import weakref

import numpy as np
import pytest

import nblab as nl
from tests.training.making import (
    FOREVER,
    PATIENCE,
    assert_same_run,
    classification,
    flat,
    python,
    regression,
    table,
)


def under_way(exp):
    moved = threading.Event()
    exp.observe(lambda event: event == "progress" and moved.set())
    exp.start(FOREVER)
    assert moved.wait(PATIENCE)
    return exp


def test_events_frame_a_run():
    exp, events = regression(), []
    exp.observe(lambda event: events.append((event, exp.running)))
    exp.train(3)
    assert (events[0], events[-1]) == (("started", True), ("stopped", False))
    assert set(events[1:-1]) == {("progress", True)}
    assert exp.progress == 1


def test_stop_leaves_a_run_that_continues_to_the_same_bits():
    exp, plain = under_way(classification(3000, batch_size=1100)), classification(3000)
    exp.stop()
    assert not exp.running
    assert exp.status.startswith("Stopped")
    exp.train(2)
    plain.batch_size = 1100
    plain.train(exp.epoch)
    assert_same_run(exp, plain)


def test_stop_does_not_wait_for_a_slow_pace():
    exp = regression()
    exp.pace = 1e-4
    under_way(exp).stop()
    assert (exp.running, exp.steps) == (False, 1)


def test_a_new_run_takes_over_from_one_in_the_background():
    before, exp = set(threading.enumerate()), under_way(regression())
    (thread,) = (each for each in set(threading.enumerate()) - before if each.name == "nblab run")
    exp.train(1)
    assert not exp.running
    assert not thread.is_alive()


def ends(call):
    """A call that hangs fails its test, and does not hold up the others."""
    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    return not thread.is_alive()


@pytest.mark.parametrize("then", ["stop", "wait", "train", "start"])
def test_an_observer_of_a_runs_end_may_stop_it_or_start_the_next(then):
    exp, more = regression(), [1] * (then in ("train", "start"))
    exp.observe(lambda event: event == "stopped" and exp.epoch == 2 and getattr(exp, then)(*more))
    assert ends(lambda: (exp.train(2), exp.wait()))
    assert (exp.epoch, exp.running) == (2 + len(more), False)


@pytest.mark.parametrize("make", [regression, lambda: nl.Population(regression(), seeds=1)])
def test_a_stop_is_not_lost_to_a_run_that_starts_at_that_moment(make, monkeypatch):
    runner = make()
    stopping = runner.control.stopping

    def overtaken():
        monkeypatch.undo()
        stopping.set()
        runner.start(FOREVER)

    monkeypatch.setattr(stopping, "set", overtaken)
    ended = ends(runner.stop)
    runner.stop()
    assert ended


def test_waiting_at_the_moment_that_a_run_starts_is_no_error():
    exp = regression()
    clear = exp.control._idle.clear
    exp.control._idle.clear = lambda: (exp.wait(0), clear())
    exp.start(1)
    assert exp.wait()
    assert exp.epoch == 1


def test_starting_and_stopping_from_many_threads_never_hangs():
    exp, plain, failures = regression(), regression(), []

    def flip():
        try:
            for _ in range(25):
                exp.start(5)
                exp.stop()
        except Exception as failure:  # noqa: BLE001
            failures.append(failure)

    threads = [threading.Thread(target=flip, daemon=True) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(PATIENCE)
    assert not any(thread.is_alive() for thread in threads)
    assert failures == []
    exp.train(1)
    plain.train(exp.epoch)
    assert_same_run(exp, plain)


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
@pytest.mark.full
def test_a_real_interrupt_at_any_moment_leaves_a_run_that_continues_to_the_same_bits():
    python(
        """
        import faulthandler, random, signal
        from tests.training.making import FOREVER, PATIENCE, assert_same_run, classification

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
        random.seed(0)
        for rows, batch_size in [(90, 7), (3000, 1100)]:
            exp, plain = (classification(rows, batch_size=batch_size) for _ in range(2))
            for _ in range(300):
                faulthandler.dump_traceback_later(PATIENCE, exit=True)
                try:
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 5e-4))
                    exp.train(FOREVER)
                except KeyboardInterrupt:
                    assert not exp.running
            exp.start(1)
            exp.wait()
            plain.train(exp.epoch)
            assert_same_run(exp, plain)
        exp.start(FOREVER)  # Python must still be able to end.
        """
    )


def test_a_finished_experiment_can_be_freed():
    exp = under_way(regression())
    exp.stop()
    alive = weakref.ref(exp)
    del exp
    gc.collect()
    assert alive() is None


def test_a_long_history_is_thinned_by_epoch_number_alone():
    whole, pieces = (
        nl.Experiment(nl.Net(nl.Input(), nl.Sigmoid()), nl.samples.xor()) for _ in range(2)
    )
    whole.train(1_000_003)
    for epochs in (16_385, 1, 500_000, 483_617):
        pieces.train(epochs)
    assert_same_run(whole, pieces)
    epochs = whole.history.index
    assert len(epochs) < 25_000
    assert epochs[:10_000].tolist() == list(range(1, 10_001))
    assert epochs.is_unique
    assert epochs.is_monotonic_increasing
    drawn = whole.curves(500)["epoch"]
    assert 200 < len(drawn) <= 500
    assert (drawn[0], drawn[-1], epochs[-1]) == (1, 1_000_003, 1_000_003)


def steep(kind=nl.Data, rate=3.0, **settings):
    net = nl.Net(nl.Input(), nl.Linear(5), nl.Linear())
    return nl.Experiment(net, kind(*table(700)[:2]), optimizer=nl.SGD(rate), **settings)


@pytest.mark.parametrize("batch_size", [1, 32, 600])
@pytest.mark.parametrize("kind", [nl.Data, nl.Stream])
def test_divergence_raises_keeps_finite_weights_and_can_be_recovered_from(kind, batch_size):
    exp = steep(kind, rate=0.001, batch_size=batch_size)
    exp.train(3)
    exp.learning_rate = 3
    with pytest.raises(nl.DivergenceError, match=r"diverged in epoch \d+.*learning rate of 3 "):
        exp.train(1000)
    assert exp.epoch >= 3
    assert exp.history.index.tolist() == list(range(1, exp.epoch + 1))
    assert np.isfinite(exp.history.to_numpy()).all()
    assert np.isfinite(flat(exp.weights)).all()
    assert np.isfinite(exp.predict(table()[0])).all()
    exp.learning_rate = 0.01
    exp.randomize()
    exp.train(100)
    assert exp.evaluate()["r2"] > 0.5


@pytest.mark.parametrize("batch_size", [1, 32, None])
def test_divergence_ends_at_the_same_weights_however_the_run_is_cut(batch_size):
    whole, pieces = steep(batch_size=batch_size), steep(batch_size=batch_size)
    with pytest.raises(nl.DivergenceError):
        whole.train(1000)
    with pytest.raises(nl.DivergenceError):
        list(map(pieces.step, [1] * 1000))
    assert_same_run(whole, pieces)


def test_a_view_never_sees_a_diverged_run_and_a_background_run_says_why_it_ended():
    exp, finite = steep(), []
    exp.observe(lambda _: finite.append(np.isfinite(flat(exp.weights)).all()))
    exp.start(1000)
    exp.wait()
    assert all(finite)
    assert isinstance(exp.failure, nl.DivergenceError)
    assert "diverged" in exp.status


def test_divergence_on_unscaled_data_names_the_scale():
    data = nl.Data(*table()[:2], scale=None)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data, optimizer=nl.SGD(0.1))
    with pytest.raises(nl.DivergenceError, match="scale the data"):
        exp.train(1000)


@pytest.mark.parametrize("optimizer", [nl.SGD(1e30), nl.Adam(1e30), nl.RProp(1e30, 2, 0.5, 1e38)])
def test_every_optimizer_notices_divergence(optimizer):
    exp = regression(optimizer=optimizer)
    with pytest.raises(nl.DivergenceError):
        exp.train(1000)
    assert np.isfinite(flat(exp.weights)).all()


def test_divergence_under_a_log_target_leaves_a_finite_history():
    net = nl.Net(nl.Input(), nl.Linear(5), nl.Linear())
    data = nl.Data(*table()[:2]) | nl.Log(columns="y")
    exp = nl.Experiment(net, data, optimizer=nl.SGD(3), batch_size=None)
    with pytest.raises(nl.DivergenceError):
        exp.train(1000)
    assert np.isfinite(exp.history.to_numpy()).all()


def test_a_dropped_experiment_frees_its_rows_at_once_and_its_parts_stay_usable():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), nl.samples.moons())
    exp.train(3)
    exp.evaluate()
    net, optimizer = exp.net, exp.optimizer
    held = [
        weakref.ref(each) for each in (exp, exp.rows("train").x, exp.predictor.model.store.state)
    ]
    gc.disable()
    try:
        del exp
        assert [each() is None for each in held] == [True] * 3
    finally:
        gc.enable()
    net["tanh"].size, optimizer.learning_rate = 6, 0.5
    assert (net["tanh"].size, optimizer.learning_rate) == (6, 0.5)


@pytest.mark.parametrize("moment", ["_install", "_apply_settings", "_take"])
@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_during_a_resize_leaves_the_edit_and_the_journal_agreeing(
    moment, presses, monkeypatch
):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), nl.samples.moons())
    exp.train(3)
    usual = getattr(exp.trainer, moment)

    def interrupted(*given, **options):
        monkeypatch.undo()
        usual(*given, **options)
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(exp.trainer, moment, interrupted)
    with pytest.raises(KeyboardInterrupt):
        exp.net.layers[1].size = 6
    assert (exp.net.layers[1].size, len(exp.journal)) == ((6, 1) if presses == 1 else (4, 0))
    exp.train(3)
    exec(nl.to_code(exp), again := {})
    assert_same_run(exp, again["exp"])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
def test_a_process_forked_during_a_background_run_can_use_the_experiment():
    code = """
import os, signal
import nblab as nl
exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), nl.samples.moons())
exp.train(1)
exp.start(10**9)
for _ in range(5):
    if not (child := os.fork()):
        signal.alarm(30)
        epoch = exp.epoch
        exp.evaluate(), exp.train(2)
        os._exit(0 if exp.epoch == epoch + 2 and not exp.running else 1)
    print(os.waitpid(child, 0)[1], exp.running)
exp.stop()
"""
    assert python(code).stdout.split() == ["0", "True"] * 5
