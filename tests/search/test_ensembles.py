import numpy as np
import pandas as pd
import pytest

import nblab as nl


def trained(data, output, seeds=3, epochs=5, **settings):
    net = nl.Net(nl.Input(), nl.Tanh(4), output())
    members = [nl.Experiment(net, data, seed=seed, **settings) for seed in range(seeds)]
    for member in members:
        member.train(epochs)
    return members


def test_classes_follow_the_mean_of_the_probabilities():
    data = nl.samples.penguins()
    members, frame = trained(data, nl.Softmax, epochs=1), data.frame.iloc[::-2]
    ensemble = nl.Ensemble(members)
    mean = sum(member.predict(frame, probabilities=True) for member in members) / 3
    pd.testing.assert_frame_equal(ensemble.predict(frame, probabilities=True), mean)
    labels = ensemble.predict(frame)
    assert (labels.name, labels.to_dict()) == ("species", mean.idxmax(axis=1).to_dict())
    assert ensemble.evaluate(frame)["accuracy"] == (labels == frame.species).mean()


def test_numbers_are_averaged_in_their_own_units():
    x = np.random.default_rng(0).normal(size=(89, 2))
    y = 500 + 40 * x[:, 0]
    members = trained(nl.Data(x[9:], y[9:]), nl.Linear, test=nl.Data(x[:9], y[:9]))
    ensemble, mean = nl.Ensemble(members), np.mean([m.predict(x) for m in members], axis=0)
    np.testing.assert_allclose(ensemble.predict(x), mean, rtol=1e-6)
    assert ensemble.evaluate("test")["mae"] == pytest.approx(np.abs(mean - y)[:9].mean(), 1e-4)


def test_an_ensemble_of_one_is_that_net():
    (member,) = trained(nl.samples.mackey_glass(200) | nl.Windows(3), nl.Linear, seeds=1)
    ensemble, frame = nl.Ensemble([member]), member.data.frame
    assert ensemble.evaluate() == pytest.approx(member.evaluate())
    pd.testing.assert_frame_equal(ensemble.errors("train"), member.errors("train"))
    pd.testing.assert_series_equal(ensemble.predict(frame), member.predict(frame))


def test_no_row_is_scored_by_a_member_that_learned_it():
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    # Equal tables that are not one object, as after loading.
    members = [trained(nl.Data(x, y), nl.Linear, seeds=n, validation=0.5)[-1] for n in (1, 2, 3)]
    expected = pd.concat([member.errors() for member in members]).groupby("row").predicted
    assert set(expected.count()) == {1, 2, 3}
    found = nl.Ensemble(members).errors().predicted.sort_index()
    pd.testing.assert_series_equal(found, expected.mean())


def test_early_in_a_series_those_that_can_answer_do():
    frame = pd.DataFrame({"sky": ["sun", "sun", "rain"] * 10})
    short, long = (
        trained(nl.Data(frame, target="sky") | nl.Windows(taps), nl.Softmax, seeds=1)[0]
        for taps in (2, 5)
    )
    answers = nl.Ensemble([long, short]).predict(frame)
    assert answers[:2].isna().all()
    assert answers[2:5].tolist() == short.predict(frame)[2:5].tolist()


def test_refusals():
    iris, penguins = (
        trained(data, nl.Softmax, seeds=1)[0] for data in (nl.samples.iris(), nl.samples.penguins())
    )
    with pytest.raises(ValueError, match="same thing.*setosa.*Adelie"):
        nl.Ensemble([iris, penguins])
    for wrong in [], iris, [iris, 3]:
        with pytest.raises(ValueError, match="list of one or more experiments"):
            nl.Ensemble(wrong)
    with pytest.raises(ValueError, match="no test rows"):
        nl.Ensemble([iris]).evaluate("test")


def test_of_a_population_it_leaves_out_those_that_diverged_or_were_dropped():
    x = np.random.default_rng(0).normal(size=(100, 3))
    net, data = nl.Net(nl.Input(), nl.ReLU(8), nl.Linear()), nl.Data(x, x @ [3, 2, 1])
    rates = {"learning_rate": [1e-6, 0.01, 0.05, 50]}
    population = nl.Population(nl.Experiment(net, data, optimizer=nl.SGD()), rates)
    population.train(20)
    assert [m.learning_rate for m in nl.Ensemble(population).members] == [1e-6, 0.01, 0.05]
    population.keep(2)
    assert [m.learning_rate for m in nl.Ensemble(population).members] == [0.01, 0.05]


def test_errors_join_a_frame_that_has_an_index_of_its_own():
    frame = nl.samples.iris().frame.sample(frac=1, random_state=0)
    members = trained(nl.Data(frame, target="species"), nl.Softmax)
    for model in (members[0], nl.Ensemble(members)):
        for rows in (None, "train", frame.tail(40)):
            joined = frame.join(model.errors(rows), how="inner")
            assert len(joined) >= 30
            assert joined.actual.tolist() == joined.species.tolist()
