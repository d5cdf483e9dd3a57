import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import metrics

import nblab as nl
from nblab.ui.views import confusion
from tests.ui import experiments
from tests.ui.panels import drawn, gesture, moons


def held_out(exp):
    rows = exp.data.frame.iloc[exp.prepared.validation.index]
    return rows, rows[exp.data.targets[0]]


def test_the_matrix_precision_and_recall_are_scikit_learns():
    exp = experiments.digits()
    exp.train(1)
    (rows, actual), view = held_out(exp), nl.Confusion(exp)
    predicted = exp.predict(rows).astype(int)
    expected = metrics.confusion_matrix(actual, predicted)
    assert view.frame["counts"] == view.matrix().to_numpy().tolist() == expected.tolist()
    precision, recall, *_ = metrics.precision_recall_fscore_support(actual, predicted)
    assert view.frame["precision"] == [f"{share:.0%}" for share in precision]
    assert view.frame["recall"] == [f"{share:.0%}" for share in recall]
    assert view.caption.startswith(f"{exp.evaluate()['accuracy']:.1%} right in {len(rows)} ")


@pytest.mark.parametrize("output", [nl.Softmax(), nl.Sigmoid(1)])
def test_the_threshold_moves_rows_and_the_dot_on_the_curve(output):
    exp = experiments.chain(nl.samples.moons(noise=0.4), output)
    exp.train(20)
    (rows, actual), view = held_out(exp), nl.Confusion(exp)
    shares, is_it = exp.predict(rows, probabilities=True)["upper"], actual == "upper"
    usual = view.frame["counts"]
    gesture(view, "threshold", 0.8)
    expected = metrics.confusion_matrix(is_it, shares >= 0.8)
    assert view.frame["counts"] == expected.tolist() != usual
    np.testing.assert_allclose(drawn(view, "dot")[0], expected[:, 1] / expected.sum(axis=1))
    assert view.plot.marks[-1]["texts"] == [f"area {metrics.roc_auc_score(is_it, shares):.3f}"]
    gesture(view, "likeliest")
    assert view.frame["counts"] == usual


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2, max_size=30))
def test_the_roc_curve_is_scikit_learns_with_ties(pairs):
    is_it, scores = (np.array(each) for each in zip(*pairs, strict=True))
    assume(is_it.any() and not is_it.all())
    expected = metrics.roc_curve(is_it, scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(confusion.roc(is_it, scores), expected)


def test_a_click_lists_the_rows_of_a_cell_from_their_own_table():
    apart = nl.samples.moons(150, noise=0.5, seed=7)
    exp = moons(validation=apart)
    exp.train(20)
    view, frame = nl.Confusion(exp), apart.frame
    wrong = frame[(frame["class"] == "lower") & (exp.predict(frame) == "upper")]
    gesture(view, "pick", 0, 1)
    assert view.cell == ("lower", "upper")
    assert {int(line[0]) for line in view.frame["listing"]["lines"]} == set(wrong.index) != set()
    np.testing.assert_array_equal(view.rows("lower", "upper").sort_index()["x"], wrong["x"])
    gesture(view, "pick", 0, 1)
    assert "listing" not in view.frame
    with pytest.raises(ValueError, match="no class 'middle'"):
        view.cell = "lower", "middle"


def test_a_run_sees_a_sample_and_says_so_but_its_end_sees_every_row(monkeypatch):
    exp = experiments.chain(nl.samples.moons(5000), nl.Softmax(), validation=0)
    view = nl.Confusion(exp)
    assert np.sum(view.frame["counts"]) == 5000
    monkeypatch.setattr(type(exp), "running", True)
    view.refresh()
    assert "in 2,000 of 5,000 training rows" in view.caption


def test_of_many_classes_the_worst_are_shown():
    labels = np.arange(400) % 40
    x = np.eye(40)[np.where(labels < 30, labels, 30)]
    exp = experiments.chain(nl.Data(x, labels), nl.Softmax(), validation=0)
    exp.train(60)
    numbers = nl.Confusion(exp).frame["numbers"]
    assert len(numbers) == confusion.CLASSES
    assert set(range(30, 40)) <= set(numbers)
