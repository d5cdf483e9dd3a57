"""Knobs, edits and new data, between runs and during them, and the journal of them all."""

import threading

import numpy as np
import pandas as pd
import pytest
from numba.core import event

import nblab as nl
from tests.training.making import (
    FOREVER,
    PATIENCE,
    assert_same_run,
    assert_same_weights,
    classification,
    flat,
    regression,
    table,
)


def test_randomize_is_repeatable_and_forgets_the_optimizers_moments():
    trained, idle = regression(shuffle=False), regression(shuffle=False)
    first = flat(idle.weights)
    trained.step(25)
    for exp in (trained, idle):
        exp.randomize()
    assert (flat(idle.weights) != first).any()
    for exp in (trained, idle):
        exp.train(2)
    assert_same_weights(trained.weights, idle.weights)


def test_noise_fills_its_amplitude_and_is_new_each_time():
    exp, jolts = regression(hidden=100), []
    for _ in range(2):
        before = flat(exp.weights)
        exp.add_noise(0.25)
        jolts.append(flat(exp.weights) - before)
    assert -0.25001 < jolts[0].min() < -0.24 < 0.24 < jolts[0].max() < 0.25001
    assert abs(np.corrcoef(jolts)[0, 1]) < 0.15


def test_with_learning_off_a_run_only_measures():
    exp, plain = regression(shuffle=False), regression(shuffle=False)
    exp.train(2)
    before = exp.weights
    exp.learning = False
    exp.train(2)
    assert_same_weights(before, exp.weights)
    assert exp.latest["error"] == pytest.approx(exp.evaluate("train")["rmse"], rel=1e-5)
    exp.learning = True
    exp.train(2)
    plain.train(4)
    assert_same_weights(exp.weights, plain.weights)


def test_with_validating_off_only_the_validation_columns_differ():
    exp, plain = classification(), classification()
    for validating in (True, False, True):
        exp.validating = validating
        exp.train(1)
    plain.train(3)
    expected = plain.history
    expected.loc[2, expected.filter(like="validation").columns] = np.nan
    pd.testing.assert_frame_equal(exp.history, expected, check_exact=True)


def test_fewer_training_rows_are_the_first_in_file_order_and_a_mix_when_shuffled():
    exp = regression(shuffle=False, validation=0)
    exp.set(training_rows=10, learning=False)
    exp.train(1)
    x, y, _ = table()
    assert exp.steps == exp.steps_per_epoch == 2
    assert exp.latest["error"] == pytest.approx(exp.evaluate(nl.Data(x[:10], y[:10]))["rmse"], 1e-5)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.iris())
    exp.training_rows = 30
    exp.train(300)
    assert exp.latest["validation_accuracy"] > 0.75


@pytest.mark.parametrize("rows", [1, 14, 15, 10**6])
def test_the_rows_and_the_batch_can_change_within_an_epoch(rows):
    exp = regression()
    exp.step(2)
    exp.set(training_rows=rows, batch_size=5)
    over = rows <= 14  # No rows are left in this epoch, so it ends at once.
    assert exp.epoch == over
    exp.train(2)
    assert (exp.epoch, exp.row) == (2 + over, 0)
    assert np.isfinite(exp.history.to_numpy()).all()


def test_a_step_after_cutting_the_rows_is_one_step():
    exp = regression()
    exp.step(5)
    exp.training_rows = 7
    exp.step()
    assert exp.steps == 6


def test_a_change_is_marked_where_the_run_stood_before_it():
    exp = regression(validation=0)
    exp.step(3)
    exp.training_rows = 10
    assert exp.journal[0].epoch == pytest.approx(21 / 90)


def test_first_row_starts_the_epoch_again():
    exp = regression(optimizer=nl.SGD(0))
    exp.step(3)
    assert exp.row == 21
    exp.first_row()
    exp.train(2)
    assert exp.steps == 3 + 2 * exp.steps_per_epoch
    assert exp.history.error[1] == pytest.approx(exp.history.error[2], rel=1e-5)


def test_reload_reads_the_file_again_and_keeps_what_the_weights_mean(tmp_path):
    x, y, _ = table()
    frame = pd.DataFrame(x, columns=list("abcd")).assign(y=y)
    frame[:60].to_csv(path := tmp_path / "rows.csv", index=False)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(5), nl.Linear()), nl.read(path, target="y"))
    exp.train(5)
    before = exp.predict(frame)
    frame.to_csv(path, index=False)
    exp.reload()
    assert len(exp.data) == 90
    pd.testing.assert_series_equal(exp.predict(frame), before, check_exact=True)
    path.write_text("other,columns\n1,2\n3,4\n")
    with pytest.raises(ValueError, match="'y'"):
        exp.reload()
    exp.train(1)
    assert (exp.epoch, len(exp.data)) == (6, 90)


def test_rows_that_were_trained_on_do_not_become_validation_rows_after_a_reload(tmp_path):
    x, y, _ = table(200)
    frame = pd.DataFrame(x, columns=list("abcd")).assign(y=y)
    frame[:190].to_csv(path := tmp_path / "rows.csv", index=False)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(5), nl.Linear()), nl.read(path, target="y"))
    exp.train(5)
    learned = set(exp.prepared.train.index)
    frame.to_csv(path, index=False)
    exp.reload()
    assert len(learned & set(exp.prepared.validation.index)) <= 4


def test_a_switch_is_taken_up_at_the_next_run():
    x, y, _ = table()
    switch = nl.Switch(few=nl.Data(x[:20], y[:20]), many=nl.Data(x, y))
    net = nl.Net(nl.Input(), nl.Tanh(5), nl.Linear())
    exp = nl.Experiment(net, switch, validation=0, batch_size=10)
    exp.train(3)
    before = exp.predict(x)
    switch.select("many")
    exp.learning = False
    exp.train(1)
    assert exp.steps == 3 * 2 + 9
    assert exp.journal[-1].code == "exp.data.select('many')"
    np.testing.assert_array_equal(exp.predict(x), before)


def test_growing_and_renaming_a_layer_keeps_its_weights():
    exp = classification()
    exp.train(3)
    before = exp.weights
    exp.net["tanh"].set(size=20, name="hidden")
    after = exp.weights
    np.testing.assert_array_equal(after["input -> hidden"][:, :7], before["input -> tanh"])
    np.testing.assert_array_equal(after["hidden -> softmax"][:7], before["tanh -> softmax"])
    np.testing.assert_array_equal(after["softmax bias"], before["softmax bias"])
    assert after["input -> hidden"][:, 7:].all()


def test_looking_at_the_weights_between_two_edits_changes_nothing():
    watched, unwatched = classification(), classification()
    for exp in (watched, unwatched):
        exp.train(1)
        exp.net["tanh"].size = 2
        if exp is watched:
            assert exp.weights["tanh bias"].shape == (2,)
        exp.net["tanh"].size = 7
    assert_same_weights(watched.weights, unwatched.weights)


def test_a_half_built_net_refuses_to_run_and_loses_nothing():
    exp, plain = classification(), classification()
    exp.step(15)
    exp.net.add(nl.ReLU(3))
    with pytest.raises(ValueError, match="relu"):
        exp.train(1)
    assert "Experiment" in repr(exp)
    exp.net.remove("relu")
    exp.train(2)
    plain.train(3)
    assert_same_weights(exp.weights, plain.weights)
    np.testing.assert_allclose(exp.history, plain.history, rtol=1e-6)


def test_an_experiment_works_on_its_own_copies():
    x, y, _ = table()
    net, optimizer = nl.Net(nl.Input(), nl.Tanh(7), nl.Linear()), nl.Adam()
    exp, plain = nl.Experiment(net, nl.Data(x, y), optimizer=optimizer, batch_size=7), regression()
    net["tanh"].size, optimizer.learning_rate, x[:] = 3, 5, 0
    with pytest.raises(ValueError, match="read-only"):
        exp.weights["tanh bias"][0] = 1
    for each in (exp, plain):
        each.train(2)
    assert_same_run(exp, plain)


CHANGES = [
    lambda exp: exp.set(batch_size=33, shuffle=False),
    lambda exp: setattr(exp, "learning_rate", 0.003),
    lambda exp: setattr(exp, "momentum", 0.5),
    lambda exp: exp.add_noise(0.01),
    lambda exp: exp.net["tanh"].set(size=19),
    lambda exp: exp.use(nl.DynamicAnnealing(1, 3)),
    lambda exp: exp.plugins[0].set(step=2),
    lambda exp: exp.use(nl.EarlyStopping(10**9)),
    lambda exp: exp.net.connect("input", "softmax"),
    lambda exp: setattr(exp, "optimizer", nl.SGD(0.01, weight_decay=0.01)),
    lambda exp: exp.set(batch_size=1, training_rows=50),
    lambda exp: exp.randomize(),
    lambda exp: exp.optimizer.set(weight_decay=0.02),
    lambda exp: exp.use(nl.LinearAnnealing((0.01, 0.001), epochs=20)),
    lambda exp: exp.set(batch_size=None, training_rows=None, validating=False),
    lambda exp: exp.weights.update({"softmax bias": np.float32([0.1, 0.2, 0.3])}),
    lambda exp: exp.first_row(),
    lambda exp: exp.set(validating=True, shuffle=True),
    lambda exp: exp.remove(exp.plugins[0]),
    lambda exp: exp.reload(),
]


def test_knobs_edits_and_new_nets_never_compile():
    exp = classification()
    with event.install_recorder("numba:run_pass") as compiled:
        for change in CHANGES:
            change(exp)
            exp.train(1)
        layers = [kind(33) for kind in (nl.Sigmoid, nl.ReLU, nl.Logarithmic, nl.Softmax)]
        net = nl.Net(nl.Input(), *layers, nl.Tanh(300), nl.Tanh(300), nl.Linear(beta=2))
        other = nl.Experiment(net, nl.Data(*table()[:2]), optimizer=nl.RProp())
        other.use(nl.StopAtError(0))
        other.train(1)
        other.evaluate()
    assert not compiled.buffer


def replayed(exp, twin):
    for entry in exp.journal:
        twin.step(entry.step - twin.steps)
        exec(entry.code, {"exp": twin, "nl": nl})
    twin.step(exp.steps - twin.steps)
    return twin


def test_the_journal_replays_changes_made_between_runs():
    exp = classification()
    for change in CHANGES:
        exp.step(5)
        change(exp)
    exp.train(2)
    assert len(exp.journal) >= len(CHANGES) - 1
    assert_same_run(exp, replayed(exp, classification()))


@pytest.mark.parametrize("rows", [90, 3000])
def test_the_journal_replays_changes_made_during_a_run(rows):
    exp, moved = classification(rows), threading.Event()
    exp.observe(lambda event: event == "progress" and moved.set())
    exp.start(FOREVER)
    for change in CHANGES:
        moved.clear()
        assert moved.wait(PATIENCE), exp.status
        change(exp)
    exp.stop()
    exp.train(1)
    assert_same_run(exp, replayed(exp, classification(rows)))


def test_threads_that_hammer_the_knobs_leave_a_run_that_replays():
    exp, failures = classification(1500), []

    def hammer(seed):
        random = np.random.default_rng(seed)
        try:
            for _ in range(15):
                exp.learning_rate = random.uniform(0.001, 0.01)
                exp.batch_size = int(random.choice([1, 7, 64, 700, 5000]))
                exp.net["tanh"].size = int(random.integers(1, 40))
                exp.add_noise(0.001)
                assert np.isfinite(exp.evaluate()["rmse"])
        except Exception as failure:  # noqa: BLE001
            failures.append(failure)

    exp.start(FOREVER)
    threads = [threading.Thread(target=hammer, args=(seed,)) for seed in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (failures, exp.failure, exp.running) == ([], None, True)
    exp.stop()
    exp.train(1)
    assert_same_weights(exp.weights, replayed(exp, classification(1500)).weights)


def test_a_rate_for_an_optimizer_that_is_replaced_while_it_waits_is_refused(monkeypatch):
    exp = classification()

    def overtaken(*given):
        monkeypatch.undo()
        exp.optimizer = nl.SGD(0.1)
        return exp.editor._editing(*given)

    monkeypatch.setitem(vars(exp.editor), "_editing", overtaken)
    with pytest.raises(ValueError, match="was replaced"):
        exp.learning_rate = 0.5
    exp.train(1)
    assert_same_run(exp, replayed(exp, classification()))


def test_the_journal_holds_the_values_of_a_large_array_of_weights():
    exp = regression(hidden=300)
    exp.weights["input -> tanh"] = np.full((4, 300), 0.01)
    exp.train(1)
    assert "Ellipsis" not in exp.journal[0].code
