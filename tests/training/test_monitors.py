import numpy as np
import pytest

import nblab as nl
from tests.training.making import (
    assert_same_run,
    assert_same_weights,
    classification,
    flat,
    regression,
)


def overfitting():
    return regression(hidden=30, optimizer=nl.Adam(0.03))


def test_linear_annealing_counts_from_when_it_is_attached_and_then_holds():
    exp = regression(optimizer=nl.SGD(0.07, 0.1))
    exp.train(3)
    plugin = exp.use(nl.LinearAnnealing((0.05, 0.01), (0.0, 0.8), epochs=5))
    exp.train(7)
    rates = [0.07] * 3 + [0.05, 0.04, 0.03, 0.02] + [0.01] * 3
    np.testing.assert_allclose(exp.history.learning_rate, rates)
    np.testing.assert_allclose(exp.history.momentum, [0.1] * 3 + [0, 0.2, 0.4, 0.6] + [0.8] * 3)
    drawn = plugin.schedule()
    np.testing.assert_allclose(drawn["learning_rate"], exp.history.learning_rate[drawn["epoch"]])


def test_linear_annealing_changes_only_every_so_many_epochs():
    exp = regression()
    exp.use(nl.LinearAnnealing((0.03, 0.01), epochs=9, every=3))
    exp.train(11)
    np.testing.assert_allclose(exp.history.learning_rate, [0.03] * 3 + [0.02] * 3 + [0.01] * 5)


def test_a_schedule_is_the_same_as_turning_the_knob_by_hand():
    scheduled, by_hand = regression(), regression()
    scheduled.use(nl.LinearAnnealing((0.03, 0.001), epochs=4))
    scheduled.train(6)
    for rate in scheduled.history.learning_rate:
        by_hand.learning_rate = rate
        by_hand.train(1)
    assert_same_run(scheduled, by_hand)


@pytest.mark.parametrize("every", [1, 4])
def test_dynamic_annealing_cuts_the_rate_exactly_when_the_error_rose(every):
    exp = regression(optimizer=nl.Adam(0.3))
    exp.use(nl.DynamicAnnealing(step=10, every=every))
    exp.train(60)
    errors, rate = exp.history.error, 0.3
    for epoch in errors.index:
        assert exp.history.learning_rate[epoch] == pytest.approx(rate)
        if epoch % every == 0 and epoch > every and errors[epoch] > errors[epoch - every]:
            rate *= 0.9
    assert exp.learning_rate == pytest.approx(rate)
    assert rate < 0.25


@pytest.mark.parametrize("patience", [1, 12])
def test_early_stopping_restores_the_best_weights(patience):
    exp, plain = overfitting(), overfitting()
    plugin = exp.use(nl.EarlyStopping(patience))
    exp.train(2000)
    best = exp.history.validation_error.idxmin()
    assert (exp.epoch, plugin.best_epoch) == (best + patience, best)
    assert f"epoch {best}" in exp.status
    plain.train(best)
    assert_same_weights(exp.weights, plain.weights)
    exp.train(1)
    assert exp.epoch == best + patience + 1


@pytest.mark.parametrize(
    "change",
    [
        lambda exp: exp.randomize(),
        lambda exp: exp.net["tanh"].set(size=3),
    ],
)
def test_early_stopping_does_not_go_back_past_fresh_weights_or_an_edit(change):
    exp = overfitting()
    plugin = exp.use(nl.EarlyStopping(5))
    exp.train(2000)
    changed_at = exp.epoch
    change(exp)
    exp.train(2000)
    assert plugin.best_epoch > changed_at
    best = exp.history.validation_error[plugin.best_epoch]
    assert exp.evaluate()["rmse"] == pytest.approx(best, rel=1e-4)


def test_two_early_stoppings_each_keep_their_own_best_weights():
    exp = overfitting()
    stopper = exp.use(nl.EarlyStopping(7, every=7))
    try:
        exp.use(nl.EarlyStopping(1000, name="patient"))
    except ValueError:
        return  # Refusing the second is as good.
    exp.train(2000)
    best = exp.history.validation_error[stopper.best_epoch]
    assert exp.evaluate()["rmse"] == pytest.approx(best, rel=1e-4)


def test_stop_at_error_stops_at_the_first_epoch_that_reaches_it():
    exp, plain = classification(), classification()
    plain.train(40)
    goal = plain.history.error[20]
    exp.use(nl.StopAtError(goal))
    exp.train(1000)
    assert exp.epoch == (plain.history.error <= goal).idxmax()
    assert "error reached" in exp.status


class Diary(nl.Monitor):
    def attached(self, experiment):
        self.seen = []

    def on_epoch(self, experiment):
        self.seen.append((experiment.epoch, experiment.row, experiment.latest["epoch"]))
        if len(self.seen) == 3:
            experiment.stop()


@pytest.mark.parametrize("background", [False, True])
def test_a_python_monitor_acts_at_exact_epochs_and_can_stop_the_run(background):
    exp = regression()
    exp.train(2)
    diary = exp.use(Diary(every=5))
    (exp.start if background else exp.train)(1000)
    exp.wait()
    assert diary.seen == [(7, 0, 7), (12, 0, 12), (17, 0, 17)]
    assert (exp.epoch, exp.row) == (17, 0)


def test_a_failing_monitor_ends_the_run_and_loses_nothing():
    class Broken(nl.Monitor):
        def on_epoch(self, experiment):
            raise KeyError("typo")

    exp, plain = regression(), regression()
    broken = exp.use(Broken(every=3))
    with pytest.raises(KeyError, match="typo"):
        exp.train(10)
    assert (exp.epoch, exp.running) == (3, False)
    exp.remove(broken)
    exp.train(7)
    plain.train(10)
    assert_same_run(exp, plain)


def test_a_monitor_that_trains_is_refused_and_does_not_hang():
    class Eager(nl.Monitor):
        def on_epoch(self, experiment):
            experiment.train(1)

    exp = regression()
    exp.use(Eager())
    with pytest.raises(ValueError, match="inside a run"):
        exp.train(3)


def test_using_a_plugin_again_replaces_it_unless_it_has_another_name():
    exp = regression()
    old = exp.use(nl.StopAtError(1e9))
    new, named = exp.use(nl.StopAtError(0)), exp.use(nl.StopAtError(0, name="other"))
    assert exp.plugins == (new, named)
    assert old.experiment is None
    exp.train(3)
    assert exp.epoch == 3
    new.error = 1e9
    exp.train(3)
    assert exp.epoch == 4


def test_renaming_a_plugin_never_makes_another_vanish():
    exp = regression()
    plugins = exp.use(nl.StopAtError(0)), exp.use(nl.StopAtError(0, name="other"))
    with pytest.raises(ValueError, match="name"):
        plugins[1].name = None
    assert exp.plugins == plugins


def test_one_plugin_given_to_two_experiments_serves_each_apart():
    plugin, first, second = nl.EarlyStopping(4), overfitting(), overfitting()
    for exp in (first, second):
        exp.use(plugin)
    for exp in (first, second):
        exp.train(2000)
    assert_same_run(first, second)


def test_a_schedule_goes_on_under_a_new_optimizer():
    exp = regression()
    exp.use(nl.LinearAnnealing((0.1, 0.01), (0.9, 0.5), epochs=10))
    exp.train(2)
    exp.optimizer = nl.SGD(0.001)
    exp.train(2)
    assert np.isfinite(flat(exp.weights)).all()
    assert exp.history.learning_rate[4] == pytest.approx(0.07)
