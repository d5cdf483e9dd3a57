"""Where a slice ends depends on the clock, so these tests choose the place themselves."""

import copy

import numpy as np
import pytest

import nblab as nl
from nblab.data.streams import block_reader
from nblab.training.engine import driver
from tests.training.making import assert_same_run, regression, table


@pytest.fixture
def cut(monkeypatch):
    """Makes every slice so many passes long, and keeps a moment to go back to wherever it can."""

    def into(passes):
        fixed = property(lambda _: passes, lambda *_: None)
        monkeypatch.setattr(driver.Engine, "passes", fixed, raising=False)
        monkeypatch.setattr(driver, "_SECONDS_PER_FLOAT", -1)

    return into


def diverged(rate, log, **settings):
    net, data = nl.Net(nl.Input(), nl.Linear(5), nl.Linear()), nl.Data(*table(700)[:2])
    data = data | nl.Log(columns="y") if log else data
    exp = nl.Experiment(net, data, optimizer=nl.SGD(rate), **settings)
    with pytest.raises(nl.DivergenceError) as caught:
        exp.train(1000)
    return exp, str(caught.value)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("validation", [0, 0.2])
@pytest.mark.parametrize("batch_size", [1, 32, 300, None])
@pytest.mark.parametrize(("rate", "loss"), [(3, None), (1.5, None), (30, nl.AbsoluteError())])
def test_divergence_ends_at_the_same_weights_wherever_slices_end(
    cut, rate, loss, batch_size, validation, log
):
    settings = {"loss": loss, "batch_size": batch_size, "validation": validation}
    cut(10**6)
    whole, message = diverged(rate, log, **settings)
    for passes in (1, 2, 3, 5, 7, 64, 256):
        cut(passes)
        pieces, said = diverged(rate, log, **settings)
        assert_same_run(whole, pieces)
        assert said == message


def stopped_after_the_last_step(exp):
    last = exp.steps_per_epoch
    cancel = exp.observe(lambda event: event == "progress" and exp.steps == last and exp.stop())
    exp.train(5)
    cancel()
    return exp


def test_a_stop_after_an_epochs_last_step_lets_that_epoch_end(cut):
    cut(1)
    exp, plain = stopped_after_the_last_step(regression()), regression()
    plain.train(1)
    assert exp.status == "Stopped in epoch 2."
    assert_same_run(exp, plain)


def test_a_stop_does_not_wait_for_a_long_validation(cut):
    cut(1)
    exp, plain = (regression(50_000, batch_size=None, validation=0.9) for _ in range(2))
    assert stopped_after_the_last_step(exp).epoch == 0
    exp.step(2)
    plain.train(3)
    assert_same_run(exp, plain)


@pytest.mark.parametrize("layer", [nl.SOM((2, 3)), nl.RBM(4, persistent=True)])
def test_a_batch_that_is_taken_back_takes_a_learners_clock_and_chains_with_it(cut, layer):
    net, data = nl.Net(nl.Input(), layer), nl.Data(table(3000)[0])
    exp, plain = (nl.Experiment(net, data, batch_size=None) for _ in range(2))
    cut(1)
    cancel = exp.observe(lambda event: event == "progress" and exp.stop())
    exp.train(1)
    cancel()
    assert exp.steps == 0 < exp.trainer.engine.run["row"]
    for each in (exp, copy.copy(exp), plain):
        each.train(2)
        assert_same_run(each, exp)


def linear(data, rate, **settings):
    net = nl.Net(nl.Input(), nl.Linear(5), nl.Linear())
    return nl.Experiment(net, data, optimizer=nl.SGD(rate), **{"validation": 0} | settings)


def until_it_diverges(exp):
    with pytest.raises(nl.DivergenceError):
        exp.train(1000)
    return exp


def test_checkpoints_do_not_change_where_a_diverged_run_ends(tmp_path):
    saved, plain = (linear(nl.Data(*table()[:2]), 50, batch_size=None) for _ in range(2))
    saved.use(nl.Checkpoint(tmp_path / "run.nblab", every=1))
    assert_same_run(until_it_diverges(saved), until_it_diverges(plain))


def test_going_back_over_an_epochs_end_does_not_call_its_macros_again(monkeypatch):
    monkeypatch.setattr(driver, "_SECONDS_PER_FLOAT", np.inf)
    exp, seen = linear(nl.Data(*table()[:2]), 1.5, batch_size=45), []
    exp.macro(lambda exp: seen.append(exp.epoch))
    epoch = until_it_diverges(exp).epoch
    seen.clear()
    exp.learning_rate = 0.01
    exp.randomize()
    exp.train(1)
    assert seen == [epoch + 1] != [1]


def test_an_epoch_that_a_change_ends_with_divergence_can_be_got_out_of():
    exp = linear(nl.Data(*table()[:2]), 1e30, batch_size=30, validation=0.2)
    exp.step()
    with pytest.raises(nl.DivergenceError):
        exp.training_rows = 30
    exp.randomize()
    exp.learning_rate = 0.01
    exp.train(1)
    assert np.isfinite(exp.history.to_numpy()).all()
    assert_same_run(exp.branch(1), exp)


def logged():
    return nl.Stream(*table(300)[:2]) | nl.Log(columns="y")


@pytest.mark.parametrize(
    "meddle", [copy.copy, lambda exp: exp.set(batch_size=20), lambda exp: exp.first_row()]
)
def test_a_stream_under_a_log_counts_each_rows_error_once_and_to_the_same_bits(meddle):
    exp, plain = (linear(logged(), 0, batch_size=10) for _ in range(2))
    for _ in range(7):
        exp.step(2)
        exp.record()
    exp.step(2)
    meddle(exp)
    exp.train(1)
    plain.train(1)
    assert exp.latest["error"] == plain.latest["error"]
    assert exp.latest["error"] == pytest.approx(exp.evaluate()["rmse"], rel=1e-5)


def test_a_stream_under_a_log_that_diverges_on_an_epochs_last_step_keeps_its_errors():
    exp, plain = (linear(logged(), 0, batch_size=50) for _ in range(2))
    for each in (exp, plain):
        each.weights["input -> linear"] = each.weights["input -> linear"] * 10
    exp.step(5)
    exp.learning_rate = 1e38
    assert until_it_diverges(exp).steps == 5
    exp.learning_rate = 0
    for each in (exp, plain):
        each.train(1)
    assert exp.latest["error"] == plain.latest["error"]


def filtered():
    return nl.Stream(*table(100)[:2]) | nl.Filter(lambda rows: rows["x0"] < 65)


def test_a_stream_of_unknown_length_ends_its_epoch_with_its_last_step():
    exp, plain = (linear(filtered(), 0.01) for _ in range(2))
    plain.train(1)
    exp.step(plain.steps)
    assert_same_run(exp, plain)
    plain.randomize()
    plain.train(2)
    assert plain.branch(2).history.equals(plain.history[:2])


def test_a_stream_of_unknown_length_goes_back_from_a_validation_that_diverged():
    exp = linear(filtered(), 1e30, batch_size=100, validation=0.2)
    assert until_it_diverges(exp).steps == 0


@pytest.mark.parametrize("problem", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("block", [0, 2])
def test_a_stream_goes_on_from_the_block_whose_reading_failed(monkeypatch, problem, block):
    monkeypatch.setattr(block_reader, "BLOCK_CELLS", 250)
    exp, plain = (linear(nl.Stream(*table(300)[:2]), 0.01, batch_size=10) for _ in range(2))
    plain.train(2)
    read, calls = block_reader.BlockReader._read, iter(range(100))

    def failing_once(*given):
        if next(calls) == block:
            raise problem
        return read(*given)

    monkeypatch.setattr(block_reader.BlockReader, "_read", failing_once)
    with pytest.raises(problem):
        exp.train(2)
    exp.train(2)
    assert_same_run(exp, plain)


def test_a_change_within_a_batch_leaves_the_history_that_its_replay_has(cut):
    exp, plain = (regression(9000, batch_size=2500) for _ in range(2))
    assert exp.trainer.engine.model.chunk < 2500
    cut(1)
    plain.step(2)
    exp.step(2)
    cancel = exp.observe(lambda event: event == "progress" and exp.stop())
    exp.train(1)
    cancel()
    assert exp.row < exp.trainer.engine.run["row"]
    for each in (exp, plain):
        each.batch_size = 10
        each.train(1)
    assert_same_run(exp, plain)


def test_the_noise_in_a_validation_does_not_depend_on_the_pass_before_it():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.RBM(4)), nl.Data(table(300)[0]), validation=0.2)
    exp.step(3)
    twin = copy.copy(exp)
    exp.training_rows = twin.training_rows = 32
    assert exp.epoch == 1
    assert_same_run(exp, twin)
