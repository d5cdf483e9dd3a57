"""Where a slice ends depends on the clock, so these tests choose the place themselves."""

import pytest

import nblab as nl
from nblab.training import engine
from tests.training.making import assert_same_run, regression, table


@pytest.fixture
def cut(monkeypatch):
    """Makes every slice so many passes long, and keeps a moment to go back to wherever it can."""

    def into(passes):
        fixed = property(lambda _: passes, lambda *_: None)
        monkeypatch.setattr(engine.Engine, "passes", fixed, raising=False)
        monkeypatch.setattr(engine, "_SECONDS_PER_FLOAT", -1)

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
