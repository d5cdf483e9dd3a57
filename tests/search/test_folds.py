import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import TimeSeriesSplit
from sklearn.preprocessing import StandardScaler

import nblab as nl
from tests.training.making import assert_same_run, regression, table


def folds_of(data, count, **wishes):
    return [data.prepare(nl.Fold(k, of=count), **wishes) for k in range(count)]


@given(st.lists(st.integers(2, 25), min_size=3, max_size=4), st.integers(2, 6))
def test_each_row_is_held_out_once_and_classes_are_shared_evenly(sizes, count):
    labels = np.append(np.repeat(np.arange(len(sizes)), sizes), 9)  # The last class has one row.
    folds = folds_of(nl.Data(np.arange(len(labels)) / 7, labels), count, classes=True)
    held = [each.validation.index for each in folds]
    assert sorted(np.concatenate(held)) == list(range(len(labels) - 1))
    for each in folds:
        assert sorted([*each.train.index, *each.validation.index]) == list(range(len(labels)))
    counts = np.array([np.bincount(labels[rows], minlength=10) for rows in held])
    assert max(*np.ptp(counts, axis=0), np.ptp(counts.sum(axis=1))) <= 1


def test_preparation_is_fitted_inside_each_fold():
    x, y, _ = table()
    for fold in folds_of(nl.Data(x, y) | nl.Standardize(only="inputs"), 3):
        expected = StandardScaler().fit(x[fold.train.index]).transform(x[fold.validation.index])
        np.testing.assert_allclose(fold.validation.x, expected, atol=1e-5)


def test_a_series_is_folded_forward_in_time_and_the_future_reaches_no_fold():
    values = np.random.default_rng(0).random(120)
    folds = folds_of(nl.Data(values) | nl.Windows(4), 3)
    for k, (train, held) in enumerate(TimeSeriesSplit(3).split(values)):
        assert folds[k].train.index.tolist() == train[4:].tolist()
        assert folds[k].validation.index.tolist() == held.tolist()
        spoiled = np.where(np.arange(120) < held[0], values, 1e3)
        other = folds_of(nl.Data(spoiled) | nl.Windows(4), 3)[k]
        np.testing.assert_array_equal(other.train.x, folds[k].train.x)
        np.testing.assert_array_equal(other.train.y, folds[k].train.y)
    with pytest.raises(ValueError, match="fewer folds or fewer taps"):
        folds_of(nl.Data(values) | nl.Windows(30), 3)


def test_sequences_stay_whole():
    for fold in folds_of(nl.Data(*table(70)[:2], sequences=10), 2):
        assert fold.validation.index[0] == fold.train.index[-1] + 1
        assert len(fold.train) % 10 == len(fold.validation) % 10 == 0


def test_a_score_is_the_mean_over_folds_and_the_best_is_trained_again_on_all_rows():
    population = nl.Population(regression(), {"hidden": [2, 9]}, folds=4)
    population.train(8)
    for number, row in population.results.iterrows():
        alone = [regression(hidden=row["hidden"], validation=nl.Fold(k, of=4)) for k in range(4)]
        for fold, exp in enumerate(alone):
            exp.train(8)
            assert_same_run(population.open(number, fold), exp)
        scores = [exp.evaluate()["rmse"] for exp in alone]
        assert row["validation_error"] == pytest.approx(np.mean(scores), rel=1e-5)
        assert row["spread"] == pytest.approx(np.std(scores, ddof=1), rel=1e-3)
    whole = regression(hidden=population.results["hidden"].iloc[0], validation=0)
    whole.train(8)
    assert_same_run(population.best, whole)


def test_a_fold_that_comes_again_keeps_nothing_of_the_last_members_settings():
    vary = {"training_rows": [None, 20, 30], "shuffle": [True, False], "learning_rate": [0.01, 0.1]}
    population = nl.Population(regression(), vary, seeds=2, folds=2, workers=1)
    runs = [(member, fold) for member in range(len(population)) for fold in range(2)]
    alone = [population.open(*run) for run in runs]
    population.train(2)
    population.train(1)
    for run, exp in zip(runs, alone, strict=True):
        exp.train(3)
        assert_same_run(population.open(*run), exp)


def test_after_early_stopping_the_best_trains_as_long_as_its_folds_needed():
    exp = regression(optimizer=nl.Adam(0.1))
    exp.use(nl.EarlyStopping(3))
    population = nl.Population(exp, folds=3)
    population.train(500)
    needed = [population.open(0, fold).plugins[0].best_epoch for fold in range(3)]
    assert (population.best.epoch, population.best.plugins) == (round(np.mean(needed)), ())


def test_what_cannot_be_folded_is_refused():
    x, y, _ = table()
    with pytest.raises(ValueError, match="validation data of its own"):
        nl.Population(regression(validation=nl.Data(x, y)), folds=3)
    with pytest.raises(ValueError, match="all its rows at hand"):
        nl.Population(nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.Stream(x, y)), folds=3)
    with pytest.raises(ValueError, match="0 to 2, not 3"):
        nl.Fold(3, of=3)


@pytest.mark.filterwarnings("error")
def test_the_winner_is_scored_by_its_folds_until_it_changes(tmp_path):
    random = np.random.default_rng(0)
    noise = nl.Data(random.normal(size=(120, 20)), random.integers(2, size=120))
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(32), nl.Softmax()), noise)
    population = nl.Population(exp, seeds=2, folds=3)
    population.train(100)
    best, number = population.best, population.ranking[0]
    folds = [population.open(number, fold) for fold in range(3)]
    honest = np.mean([fold.evaluate("validation")["accuracy"] for fold in folds])
    assert honest == pytest.approx(population.results["validation_accuracy"].iloc[0])
    assert best.evaluate("train")["accuracy"] == 1 > 0.7 > honest
    for rows in (True, False):
        nl.save(best, tmp_path / "best.nblab", data=rows)
        for scores in (best.evaluate(), nl.load(tmp_path / "best.nblab").evaluate()):
            assert (scores["accuracy"], scores.rows) == (pytest.approx(honest), "out-of-fold")
    assert best.errors().equals(pd.concat([fold.errors() for fold in folds]).sort_index())
    together = population.ensemble().evaluate()
    assert (together["accuracy"] < 0.7, together.rows) == (True, "out-of-fold")
    best.train(1)
    assert repr(best.evaluate()).endswith("} on the training rows")
