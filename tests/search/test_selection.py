import pytest

import nblab as nl
from nblab.search import roster
from tests.search.comparing import assert_same_population
from tests.training.making import FOREVER, assert_same_run, classification, regression

RATES = {"learning_rate": nl.Between(1e-5, 0.1, log=True)}


def test_dropped_members_train_no_further_and_rank_below_the_others():
    population = nl.Population(regression(), seeds=10)
    with pytest.raises(ValueError, match="Train first"):
        population.keep(3)
    population.train(2)
    ranking = population.ranking
    assert population.keep(0.3) == ranking[:3] == population.survivors
    population.train(2)
    assert population.results["epoch"].tolist() == [4] * 3 + [2] * 7
    assert population.results["status"].tolist() == ["trained"] * 3 + ["dropped"] * 7


@pytest.mark.parametrize("folds", [None, 2])
def test_a_clone_is_its_parent_with_the_changes_made_by_hand(folds):
    exp, alone = regression(), regression(validation=0 if folds else "auto")
    population = nl.Population(exp, seeds=1, folds=folds)
    population.train(3)
    clone = population.clone(0, {"learning_rate": 0.05, "tanh.size": 9, "batch_size": 20})
    population.train(4)
    alone.train(3)
    alone.learning_rate, alone.net["tanh"].size, alone.batch_size = 0.05, 9, 20
    alone.train(4)
    assert_same_run(population[clone], alone)
    columns = ["learning_rate", "tanh.size", "batch_size"]
    assert population.results.sort_index()[columns].values.tolist() == [[0.01, 7, 7], [0.05, 9, 20]]
    assert population.results["parent"][clone] == 0
    with pytest.raises(ValueError, match="at least 0"):
        population.clone(0, {"learning_rate": -1})
    assert len(population) == 2


def test_perturbed_numbers_move_by_the_factor_and_stay_within_what_was_varied():
    vary = {"learning_rate": [0.01, 0.02, 0.04], "batch_size": [8, 32], "hidden": [3]}
    population = nl.Population(regression(), vary)
    clones = [population.settings(population.perturb(2, factor=2)) for _ in range(12)]
    assert {tuple(each.values()) for each in clones} == {(0.01, 16, 3), (0.04, 16, 3)}


def test_rounds_end_at_a_budget_at_a_target_or_at_stop():
    population = nl.Population(regression(optimizer=nl.Adam(0.001)), seeds=3)
    assert list(population.rounds(4, epochs=10)) == [4, 8]
    assert population.epoch == 10
    assert list(population.rounds(1, seconds=0)) == []
    target = 0.9 * population.results["validation_error"].min()
    for _ in population.rounds(1, error=target, epochs=100):
        assert population.results["validation_error"].min() > target
    assert population.results["validation_error"].min() <= target
    assert len([population.stop() for _ in population.rounds(1, epochs=FOREVER)]) == 1
    with pytest.raises(ValueError, match="need an end"):
        population.rounds(5)


def test_halving_spends_few_epochs_and_its_winner_is_that_of_the_whole_search():
    vary = {"learning_rate": [1e-6 * 3**power for power in range(8)]}
    halved, whole = (nl.Population(regression(), vary) for _ in range(2))
    halved.halve(40)
    whole.train(40)
    assert halved.results["epoch"].tolist() == [40, 40, 20, 20, 10, 10, 10, 10]
    assert_same_run(halved.best, whole.best)


def test_evolving_finds_rates_beyond_those_it_began_with_and_code_repeats_the_winner():
    net = nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax())
    exp = nl.Experiment(net, nl.samples.moons(), optimizer=nl.SGD(0.002))
    evolved, plain = (nl.Population(exp, seeds=4) for _ in range(2))
    evolved.evolve(150, every=10, factor=2)
    plain.train(150)
    assert len(evolved.survivors) == 4
    assert evolved.best.learning_rate > 0.01
    assert evolved.best.evaluate()["rmse"] < 0.95 * plain.best.evaluate()["rmse"]
    exec(nl.to_code(evolved.best), made := {})
    assert_same_run(made["exp"], evolved.best)


def test_dropped_members_give_up_their_weights_and_are_replayed_when_opened(monkeypatch):
    exp = regression(optimizer=nl.Adam(0.1))
    exp.use(nl.EarlyStopping(60))
    roomy, tight = (nl.Population(exp, RATES, samples=4) for _ in range(2))
    roomy.evolve(300, every=50)
    monkeypatch.setattr(roster, "MOST_DROPPED_BYTES", 0)
    tight.evolve(300, every=50)
    sizes = [member.runs[0].size for member in tight._roster.members if member.dropped]
    assert len(sizes) >= 2
    assert max(sizes) <= 64 * 72
    assert_same_population(roomy, tight)


def test_selection_does_not_depend_on_the_workers():
    both = [nl.Population(classification(), RATES, samples=6, workers=count) for count in (1, 3)]
    for population in both:
        population.evolve(9, every=3, replace=0.5)
        population.halve(4)
    assert_same_population(*both)
