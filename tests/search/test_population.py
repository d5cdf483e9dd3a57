import os
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.kernels.cpu.worker_pool import WorkerPool
from nblab.search import scheduler
from nblab.search.executors import thread_executor
from nblab.training.control import RunController
from nblab.training.engine.model import Model
from tests.search.comparing import assert_same_population, epochs_done, until
from tests.search.measuring import peak_megabytes
from tests.sharing.cases import KINDS, using
from tests.training.making import (
    FOREVER,
    assert_same_run,
    assert_same_weights,
    classification,
    regression,
    table,
)


@pytest.fixture
def short_turns(monkeypatch):
    """Each turn is one step, so every run is put aside and taken up again all the time."""
    monkeypatch.setattr(scheduler, "_TURN", 0)
    monkeypatch.setattr(thread_executor, "_TRAINING_PER_SWAP", 0)


def trained(exp, epochs):
    exp.train(epochs)
    return exp


def remade(exp, **variables):
    exec(nl.to_code(exp), variables)
    return variables["exp"]


def test_each_member_is_the_same_experiment_trained_alone():
    vary = {"learning_rate": [0.003, 0.03], "weight_decay": [0.0, 0.01], "hidden": [3, 9]}
    population = nl.Population(classification(seed=5), vary | {"batch_size": [7, None]}, seeds=2)
    population.train(6)
    assert len(population.results.drop_duplicates([*vary, "batch_size", "seed"])) == 32
    for number, row in population.results.iterrows():
        own = population.settings(number)
        alone = classification(
            hidden=own["hidden"],
            optimizer=nl.Adam(own["learning_rate"], weight_decay=own["weight_decay"]),
            batch_size=own["batch_size"],
            seed=row["seed"],
            data_seed=5,
        )
        assert_same_run(population[number], trained(alone, 6))
        assert row["validation_error"] == pytest.approx(alone.evaluate()["rmse"], rel=1e-5)
        assert row["validation_accuracy"] == alone.evaluate()["accuracy"]
    assert population.results["validation_error"].is_monotonic_increasing
    assert population.best is population[population.results.index[0]]


@pytest.mark.parametrize("name", sorted(KINDS))
def test_no_kind_of_part_leaves_anything_behind_for_the_next_member(name, short_turns):
    population = nl.Population(using(name), seeds=2, workers=1)
    alone = [trained(population.open(number), 3) for number in range(2)]
    population.train(3)
    assert set(population.results["status"]) <= {"trained", "stopped"}
    for member, twin in zip(population, alone, strict=True):
        assert_same_run(member, twin)


@settings(max_examples=8)
@given(st.integers(1, 5), st.lists(st.integers(0, 6), min_size=1, max_size=4), st.booleans())
def test_results_depend_neither_on_the_workers_nor_on_the_cuts(workers, cuts, folded):
    exp = regression(optimizer=nl.SGD(0.3, 0.5))
    exp.use(nl.EarlyStopping(2))
    exp.use(nl.StepAnnealing(every=3))
    made = {"vary": {"tanh.size": [2, 5]}, "seeds": 2, "folds": 2 if folded else None}
    whole, cut = nl.Population(exp, workers=1, **made), nl.Population(exp, workers=workers, **made)
    whole.train(sum(cuts))
    for epochs in cuts:
        cut.train(epochs)
    assert_same_population(whole, cut)


def test_a_batch_of_many_passes_and_errors_under_a_log_survive_short_turns(short_turns):
    x, y, _ = table(1500)
    data = nl.Data(x, y) | nl.Log(only="targets")
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(40), nl.Linear()), data, batch_size=700)
    population = nl.Population(exp, seeds=[1, 0], workers=1)
    population.train(4)
    assert_same_run(population[1], trained(exp, 4))


def test_members_share_one_split_and_one_copy_of_the_rows_and_the_programs(monkeypatch):
    exp, made, program = classification(), [], Model.program
    monkeypatch.setattr(Model, "program", lambda *given: made.append(1) or program(*given))
    population = nl.Population(exp, {"learning_rate": [0.01, 0.1]}, seeds=10, workers=1)
    population.train(2)
    assert len(made) == 3  # A whole batch, the short last one, and validation.
    assert all(member.prepared is exp.prepared for member in population)
    assert population.results["error"].nunique() == 20


def test_members_leave_the_kernels_own_threads_alone(monkeypatch):
    exp, lent_to, asked = regression(2000, hidden=64, batch_size=512), WorkerPool.lent_to, []
    monkeypatch.setattr(WorkerPool, "lent_to", lambda *given: asked.append(1) or lent_to(*given))
    population = nl.Population(exp, seeds=2)
    population.train(2)
    assert not asked
    assert_same_run(population[0], trained(exp, 2))
    assert asked or os.cpu_count() == 1


def test_members_start_afresh_from_the_rate_that_was_given_and_the_experiment_stays_as_it_is():
    exp, twin = regression(), regression(optimizer=nl.Adam(0.05))
    exp.learning_rate = 0.05
    for each in (exp, twin):
        each.use(nl.StepAnnealing(every=1))
    exp.train(5)
    before, entries = exp.weights, len(exp.journal)
    population = nl.Population(exp, seeds=2)
    population.train(3)
    assert_same_run(population[0], trained(twin, 3))
    assert_same_weights(exp.weights, before)
    assert (exp.epoch, len(exp.journal)) == (5, entries)


def test_frozen_weights_that_were_learned_stay_and_are_kept_from_folds():
    exp = regression()
    exp.net["linear"].frozen = exp.net.link("tanh -> linear").synapse.frozen = True
    exp.train(3)
    exp.net.link("input -> tanh").synapse.frozen = True
    population = nl.Population(exp, seeds=2)
    population.train(2)
    member, name = population[1], "input -> tanh"
    np.testing.assert_array_equal(member.weights[name], exp.weights[name])
    assert not np.array_equal(member.weights["tanh -> linear"], exp.weights["tanh -> linear"])
    assert_same_run(remade(member, x=table()[0], y=table()[1]), member)
    with pytest.raises(ValueError, match="rows that folds would hold out"):
        nl.Population(exp, folds=3)


def test_a_member_trains_on_saves_rewinds_and_becomes_code(tmp_path):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), nl.samples.moons())
    exp.use(nl.Checkpoint(tmp_path / "own.nblab", every=1))
    population = nl.Population(exp, {"activation": [nl.ReLU]}, seeds=3)
    population.train(4)
    assert not list(tmp_path.iterdir())
    before, member = population.results, population[2]
    member.train(3)
    assert population[2].epoch == 7
    pd.testing.assert_frame_equal(population.results, before)
    nl.save(member, tmp_path / "member.nblab")
    assert_same_run(nl.load(tmp_path / "member.nblab"), member)
    assert_same_run(remade(member), member)
    population.train(3)
    assert_same_run(population[2], member)
    member.rewind(2)
    assert member.latest["validation_error"] == population.curves().loc[2, 2]


def test_a_member_that_diverges_or_fails_is_a_row():
    exp = regression(optimizer=nl.SGD())

    @exp.macro
    def picky(exp):
        return 1 / (exp.learning_rate != 0.2)

    population = nl.Population(exp, {"learning_rate": [1e6, 0.2, 0.1]}, workers=1)
    population.train(10)
    results = population.results
    assert results["status"].to_dict() == {2: "trained", 0: "diverged", 1: "failed"}
    assert results["validation_error"].isna().tolist() == [False, True, True]
    assert results["epoch"][1] == 1
    assert "too high" in results["note"][0]
    assert "ZeroDivisionError" in results["note"][1]
    assert population.status == "Reached epoch 10. 1 diverged. 1 failed."
    assert np.isfinite(population[0].weights["tanh bias"]).all()
    assert_same_weights(population.best.weights, trained(exp, 10).weights)
    with pytest.raises(ValueError, match="Every member failed.*division by zero"):
        nl.Population(exp, {"learning_rate": [0.2]}).train(1)


def test_a_member_that_stopped_early_is_scored_by_the_weights_that_it_went_back_to():
    exp = regression(optimizer=nl.Adam(0.2))
    exp.use(nl.EarlyStopping(3))
    population = nl.Population(exp, seeds=4)
    population.train(500)
    assert set(population.results["status"]) == {"stopped"}
    for number, score in population.results["validation_error"].items():
        assert score == pytest.approx(population[number].evaluate()["rmse"], rel=1e-5)
        assert score == population[number].latest["validation_error"]
        assert score < population[number].history["validation_error"].iloc[-1]


def test_macros_may_edit_their_own_member_and_hear_of_one_start_and_one_stop(short_turns):
    exp, heard = regression(), []
    exp.macro(lambda exp: heard.append("start"), on="start")
    exp.macro(lambda exp: heard.append("stop"), on="stop")

    @exp.macro(every=2)
    def grow(exp):
        exp.net["tanh"].size += 1

    population = nl.Population(exp, seeds=[1, 0], workers=1)
    population.train(5)
    assert heard == ["start", "start", "stop", "stop"]
    assert_same_run(population[1], trained(exp, 5))


@pytest.mark.parametrize("kind", ["stream", "world"])
def test_streams_and_worlds_take_their_turns_too(kind, short_turns):
    x, y, _ = table(200)
    data, last = (
        (nl.Stream(x, y), nl.Linear()) if kind == "stream" else (nl.CartPole(), nl.Softmax())
    )
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), last), data)
    population = nl.Population(exp, seeds=[1, 0])
    population.train(3)
    assert_same_run(population[1], trained(exp, 3))


def test_an_endless_generator_gives_each_member_the_same_rows_or_is_refused():
    def rows():
        return (table(50, seed=seed)[:2] for seed in range(FOREVER))

    net = nl.Net(nl.Input(), nl.Linear())
    exp = nl.Experiment(net, nl.Stream(rows, rows=200))
    population = nl.Population(exp, seeds=[1, 0])
    population.train(3)
    assert_same_run(population[1], trained(exp, 3))
    with pytest.raises(ValueError, match="each row only once"):
        nl.Population(nl.Experiment(net, nl.Stream(rows(), rows=200)))


def test_stop_keeps_what_is_done_and_the_run_goes_on_to_the_same_bits():
    population, events = nl.Population(regression(), seeds=5), []
    population.observe(events.append)
    population.start(FOREVER)
    until(population, lambda: population.epoch > 0)
    assert population.running
    assert population.best.epoch > 0
    assert population.curves(points=20).iloc[0].notna().all()
    population.stop()
    assert (events[0], events[-1], set(events[1:-1])) == ("started", "stopped", {"progress"})
    assert population.status.startswith("Stopped after epoch")
    assert 0 < population.progress < 1
    assert population.epochs_left == FOREVER - population.epoch
    goal = population.results["epoch"].max() + 1
    population.train(goal - population.epoch)
    whole = nl.Population(regression(), seeds=5)
    whole.train(goal)
    assert_same_population(population, whole)
    assert population.progress == 1


def test_a_macro_or_an_observer_may_call_stop():
    exp = regression()
    exp.macro(lambda _: population.stop(), every=3)
    population = nl.Population(exp, seeds=2, workers=1)
    population.observe(lambda event: event == "stopped" and population.stop())
    population.train(FOREVER)
    assert population.results["epoch"].max() == 3


def test_ctrl_c_ends_a_run_and_keeps_what_is_done():
    population = nl.Population(regression(), seeds=3)
    cancel = population.observe(
        lambda event: (
            event == "progress" and population.epoch and signal.raise_signal(signal.SIGINT)
        )
    )
    with pytest.raises(KeyboardInterrupt):
        population.train(FOREVER)
    cancel()
    assert not population.running
    assert population.status.startswith("Interrupted")
    done, epoch = epochs_done(population), population.epoch
    population.train(1)
    assert population.epoch == epoch + 1 > 1
    assert epochs_done(population) > done


def test_ctrl_c_just_as_a_run_begins_leaves_a_population_that_can_train(monkeypatch):
    population, hand_to = nl.Population(regression(), seeds=2), RunController._hand_to
    with monkeypatch.context() as patch:
        patch.setattr(
            RunController, "_hand_to", lambda *a: (hand_to(*a), signal.raise_signal(signal.SIGINT))
        )
        with pytest.raises(KeyboardInterrupt):
            population.train(FOREVER)
    assert not population.running
    assert population.status.startswith("Interrupted")
    epoch = population.epoch
    population.train(1)
    assert population.epoch == epoch + 1


def test_curves_are_the_histories_thinned():
    population = nl.Population(classification(), seeds=3)
    assert population.curves().shape == (0, 3)
    population.train(70)
    for points in (2, 10, 500):
        curves = population.curves("accuracy", points)
        assert (curves.index[0], curves.index[-1]) == (1, 70)
        assert min(points, 70) / 2 <= len(curves) <= points
        assert curves[1].tolist() == population[1].history["accuracy"][curves.index].tolist()


def test_with_no_validation_rows_the_training_error_ranks():
    population = nl.Population(regression(validation=0), seeds=4)
    with pytest.raises(ValueError, match="Call train"):
        _ = population.best
    population.train(2)
    assert population.score == "error"
    assert population.best.latest["error"] == min(each.latest["error"] for each in population)


def test_test_rows_are_never_read_by_a_search():
    x, y, _ = table(30, seed=1)
    test = nl.Data(x, y)
    population = nl.Population(regression(test=test), seeds=3, folds=2)
    held, test.held = test.held, None
    population.halve(4)
    best, _ = population.best, population.baselines()
    test.held = held
    rmse = np.sqrt(np.mean((best.predict(x) - y) ** 2))
    assert best.evaluate("test")["rmse"] == pytest.approx(rmse, rel=1e-5)


def test_baselines_and_ensembles_use_the_populations_own_rows():
    population = nl.Population(regression(), seeds=3, folds=3)
    population.train(3)
    y, folds = table()[1], [split.prepared for split in population.splits()]
    misses = [y[fold.validation.index] - y[fold.train.index].mean() for fold in folds]
    misses = [np.sqrt(np.mean(each**2)) for each in misses]
    found = population.baselines().loc["mean", "validation_error"]
    assert found == pytest.approx(np.mean(misses), rel=1e-5)
    x = table(5, seed=3)[0]
    answers = [population[number].predict(x) for number in population.ranking[:2]]
    np.testing.assert_allclose(population.ensemble(2).predict(x), np.mean(answers, axis=0), 1e-5)


@pytest.mark.full
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_thousand_small_members_need_under_200_mb_beyond_one():
    assert peak_megabytes(1000, epochs=200) - peak_megabytes(1, epochs=200) < 200
