import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import nblab as nl
from nblab.teaching.exercises.net_size import hidden_sizes


def trained(data, *layers, epochs=40, **options):
    exp = nl.Experiment(nl.Net(nl.Input(), *layers), data, **options)
    exp.train(epochs)
    return exp


def measured(verdict):
    return {finding.name: finding.value for finding in verdict.findings}


@pytest.fixture(scope="module")
def moons():
    return trained(nl.samples.moons(noise=0.3), nl.Tanh(4), nl.Tanh(3), nl.Softmax())


def test_scores_of_classes_agree_with_scikit_learn(moons):
    rows = nl.samples.moons(noise=0.3, seed=1)
    found = measured(nl.Exercise("", rows, accuracy=0.5, error=0.5).check(moons))
    actual, chances = rows.frame[rows.targets[0]], moons.predict(rows.frame, probabilities=True)
    assert 0.7 < found["accuracy"] < 1
    assert found["accuracy"] == metrics.accuracy_score(actual, moons.predict(rows.frame))
    brier = metrics.brier_score_loss(actual == chances.columns[0], chances.iloc[:, 0])
    assert found["error"] == pytest.approx(brier**0.5, rel=1e-5)


X = np.random.default_rng(0).random((120, 2))
SERIES = nl.samples.mackey_glass(200)


@pytest.mark.parametrize(
    ("data", "output"),
    [
        (nl.Data(X, 50 * X[:, 0]), nl.Linear()),
        (nl.Data(X, X[:, ::-1]), nl.Linear()),
        (nl.Data(X, np.eye(2)[X.argmax(axis=1)]), nl.Softmax()),
        (nl.Data(X.reshape(-1, 2, 1), np.where(X[:, 0] > 0.5, "a", "b")), nl.Softmax()),
        (nl.Data({"a": X[:, 0], "b": X[:, 1] > 0.5}, target="b"), nl.Softmax()),
        (nl.samples.penguins().choose(target="sex"), nl.Softmax()),
        (SERIES | nl.Windows(4), nl.Linear()),
        (SERIES | nl.Difference() | nl.Windows(4, ahead=3), nl.Linear()),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_honest_net_gets_the_error_that_it_gives_itself(data, output):
    exp = trained(data, nl.Tanh(4), output, epochs=5)
    verdict = nl.Exercise("", data, error=1e-9).check(exp)
    assert measured(verdict)["error"] == pytest.approx(exp.evaluate(data)["rmse"], rel=1e-4), (
        verdict
    )


def test_numbers_count_as_the_nearest_class():
    exp = trained(nl.samples.xor(), nl.Sigmoid(), epochs=0)
    exp.weights.update({"input -> sigmoid": 10, "sigmoid bias": -5})  # This is OR.
    assert measured(nl.Exercise("", nl.samples.xor(), accuracy=1).check(exp))["accuracy"] == 0.75
    assert nl.Exercise("", nl.samples.xor(), accuracy="75%").check(exp)
    assert not nl.Exercise("", nl.samples.xor(), error="25%").check(exp)
    assert nl.Exercise("", nl.samples.xor(), error="26%").check(exp)


@pytest.mark.parametrize(
    ("limit", "size"),
    [("hidden_units", 7), ("hidden_layers", 2), ("weights", 12 + 15 + 8), ("epochs", 40)],
)
def test_a_limit_includes_its_end(moons, limit, size):
    assert nl.Exercise("", **{limit: size}).check(moons)
    verdict = nl.Exercise("", **{limit: size - 1}, hint="Mine.").check(moons)
    assert not verdict
    assert verdict.hints[0] != verdict.hints[1] == "Mine."


@settings(max_examples=20, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.booleans())
def test_units_cannot_hide_in_a_nested_net(sizes, nested):
    layers = [nl.Tanh(size) for size in sizes]
    layers = [nl.Nested(nl.Net(nl.Input(2), *layers))] if nested else layers
    net = nl.Net(nl.Input(2))
    for layer in (*layers, nl.Softmax(2)):
        synapse = nl.Direct() if isinstance(layer, nl.Nested) else nl.Full()
        net.connect(net.layers[-1], net.add(layer), synapse)
    assert sorted(hidden_sizes(net)) == sorted(sizes)


def test_a_convolution_and_its_activation_are_one_layer():
    layers = nl.Convolution(2, kernel=3), nl.ReLU(), nl.MaxPool(2), nl.Softmax(3)
    assert hidden_sizes(nl.Net(nl.Input((6, 6)), *layers)) == [2 * 4 * 4]


def test_blocks_and_weights_from_elsewhere_are_seen(moons):
    assert nl.Exercise("", blocks=[nl.Tanh, nl.Softmax]).check(moons)
    assert "Do without Tanh" in repr(nl.Exercise("", blocks=[nl.ReLU, nl.Softmax]).check(moons))
    copied = nl.Experiment(moons.net, moons.data)
    assert nl.Exercise("", epochs=5).check(copied)
    copied.weights.update(moons.weights)
    assert not nl.Exercise("", epochs=5).check(copied)
    wrapped = nl.Experiment(nl.Net(nl.Input(), nl.Nested(moons)), moons.data)
    assert "brought in" in repr(nl.Exercise("", epochs=5).check(wrapped))


def test_conditions_take_any_answer_and_never_raise():
    exercise = nl.Exercise("", conditions={"halves": lambda a: (1 / a["x"] == 0.5, 1 / a["x"])})
    assert exercise.check({"x": 2})
    assert "✗ halves: 0.3333" in repr(exercise.check({"x": 3}))
    assert "ZeroDivisionError" in repr(exercise.check({"x": 0}))
    assert not nl.Exercise("", conditions={"says no": lambda a: "no"}).check(1)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda: None, "Give check your Experiment"),
        (lambda: trained(nl.samples.moons(), nl.Softmax(), epochs=0), "not been trained"),
        (lambda: trained(nl.samples.moons(), nl.SOM(3), epochs=1), "predicts no target"),
        (lambda: trained(nl.samples.moons() | nl.Windows(2), nl.Softmax(), epochs=1), "no series"),
        (lambda: trained(nl.samples.penguins(), nl.Softmax(), epochs=1), "predicts 'species'"),
        (
            lambda: trained(nl.samples.moons(8), nl.Tanh(9), nl.Softmax(), epochs=999),
            "its training",
        ),
    ],
)
def test_the_hint_says_what_is_the_matter(answer, words):
    verdict = nl.Exercise("", nl.samples.moons(seed=1), accuracy=0.99).check(answer())
    assert not verdict
    assert words in verdict.hints[0]


def test_a_filter_does_not_spare_a_net_the_hard_rows():
    data = nl.Data({"x": X[:, 0], "y": np.where(X[:, 0] > 0.8, 100, X[:, 0])}, target="y")
    exp = trained(data | nl.Filter(lambda rows: rows["x"] <= 0.8), nl.Linear())
    assert exp.evaluate(data)["rmse"] < 1
    assert measured(nl.Exercise("", data, error=1).check(exp))["error"] > 30


def test_a_net_cannot_use_a_column_that_is_withheld():
    data = nl.Data({"x": X[:, 0], "leak": 2 * X[:, 1], "y": X[:, 1]}, target="y")
    exp = trained(data, nl.Linear())
    assert nl.Exercise("", data, error=0.1).check(exp)
    assert "'leak'" in repr(nl.Exercise("", data.choose(inputs=["x"]), error=0.1).check(exp))


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_forecast_cannot_look_less_far_ahead_than_asked(newest_first):
    frame = SERIES.frame.set_index(pd.date_range("2020-01-01", periods=len(SERIES)))
    series = nl.Data(frame[::-1] if newest_first else frame, target="x")
    exercise = nl.Exercise("", series | nl.Windows(6, ahead=3), error=10)
    verdicts = [
        exercise.check(trained(series | nl.Windows(*window), nl.Linear(), epochs=2))
        for window in [(4, 3), (4, 2), (9, 3)]
    ]
    assert verdicts[0], verdicts[0]
    assert "not known 3 rows before" in verdicts[1].hints[0]
    assert "no answer for 3 " in verdicts[2].hints[0]


def test_checking_changes_nothing(moons):
    checked, alone = copy.deepcopy(moons), copy.deepcopy(moons)
    nl.Exercise("", nl.samples.moons(seed=2), accuracy=1, epochs=1, weights=1).check(checked)
    for exp in (checked, alone):
        exp.train(2)
    assert all(np.array_equal(checked.weights[n], alone.weights[n]) for n in alone.weights)


def test_text_stays_text_in_html():
    exercise = nl.Exercise("<i>", conditions={"<u>": lambda a: (False, "<s>")}, hint="<q>")
    for html in (exercise._repr_html_(), exercise.check(None)._repr_html_()):
        assert "&lt;u&gt;" in html
        assert not [tag for tag in ("<i>", "<u>", "<s>", "<q>") if tag in html]


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({}, "asks for nothing"),
        ({"accuracy": 95}, "accuracy must be a share"),
        ({"error": 10, "data": nl.samples.iris()}, 'any net would pass.*"10%"'),
        ({"error": "five"}, "error must be a share"),
        ({"hidden_units": -1}, "hidden_units must be"),
        ({"blocks": [nl.Tanh(3)]}, "kinds of layer"),
        ({"conditions": [len]}, "a phrase for each"),
        ({"error": "5%", "accuracy": 0.9}, "the same thing"),
        ({"error": 1, "data": nl.Data(X)}, "rows with a target"),
    ],
)
def test_the_teacher_is_told_of_a_slip_at_once(terms, words):
    with pytest.raises(ValueError, match=words):
        nl.Exercise("", **terms)
