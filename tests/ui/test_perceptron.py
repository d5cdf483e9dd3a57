import numpy as np
import pytest

import nblab as nl
from nblab.ui.catalogue import VIEWS
from nblab.ui.core import theme, widget_pictures
from nblab.ui.editor.palette import palette
from tests.ui import experiments
from tests.ui.panels import drawn, gesture

BITS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def perceptron(data=None, **settings):
    return experiments.chain(data or nl.Data(BITS, [0, 0, 0, 1]), nl.Perceptron(), **settings)


def line_of(exp):
    return np.hstack([array.ravel() for array in exp.weights.values()])


def lies_on(points, line):
    return np.allclose(points @ line[:2] + line[2], 0, atol=1e-5)


@pytest.mark.parametrize("data", [nl.samples.xor(), nl.samples.moons(12)], ids=["xor", "moons"])
def test_the_marked_row_is_the_one_that_moves_the_line_to_the_dashes(data):
    exp, mistakes = perceptron(data), 0
    view = nl.PerceptronView(exp)
    for _ in range(30):
        view.refresh()
        before, wrong = line_of(exp), drawn(view, "ring", theme.RED)
        dashes = drawn(view, "dash") if len(wrong) else None
        assert len(drawn(view, "ring")) == 1
        assert lies_on(drawn(view, "line"), before)
        assert ("a mistake" in view.caption) == bool(len(wrong))
        gesture(view, "next_row")
        moved = line_of(exp) - before
        if dashes is None:
            assert not moved.any()
        else:
            mistakes += 1
            np.testing.assert_allclose(moved / moved[2], [*wrong[0], 1], atol=1e-4)
            assert lies_on(dashes, line_of(exp))
    assert 0 < mistakes < 30


def test_next_mistake_stops_at_each_one_until_none_is_left():
    exp, twin = perceptron(), perceptron()
    view, stops, mistakes = nl.PerceptronView(exp), [], []
    for _ in range(100):
        view.next_mistake()
        view.refresh()
        stops += [exp.steps] * ("a mistake" in view.caption)
    while twin.steps < exp.steps:
        before = line_of(twin)
        twin.step()
        mistakes += [twin.steps - 1] * bool((line_of(twin) != before).any())
    assert stops == [step for step in mistakes if step] != []
    assert "On the wrong side: 0 of these 4 rows" in view.caption
    assert line_of(exp).tolist() == line_of(twin).tolist()


def test_a_run_that_is_watched_gives_the_same_bits():
    def run(*titles):
        exp = perceptron(nl.samples.moons(60))
        exp.use(nl.EarlyStopping(5))
        views = [VIEWS[title].make(exp) for title in titles]
        exp.observe(lambda _: [view.refresh() for view in views])
        exp.pace = 5000
        exp.train(30)
        assert not any(view.message.value + view.note for view in views)
        return exp.epoch, exp.status, line_of(exp), exp.history.to_numpy()

    np.testing.assert_equal(run("Perceptron", "Worksheet"), run())


def test_a_batch_zero_weights_and_no_bias_are_drawn():
    exp = experiments.chain(nl.samples.moons(40), nl.Perceptron(bias=False), batch_size=8)
    exp.weights["input -> perceptron"] = 0
    view = nl.PerceptronView(exp)
    assert len(drawn(view, "ring")) == 8
    assert "Rosenblatt" in view.caption
    assert view.plot.across["name"] == "x, prepared"
    gesture(view, "finish_epoch")
    assert (exp.epoch, view.message.value) == (1, "")
    assert widget_pictures.parts_of(view)[0].axes


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (experiments.xor, "one step neuron"),
        (lambda: perceptron(nl.samples.iris()), "4 in and 3 out"),
        (lambda: perceptron(nl.Stream(np.tile(BITS, (20, 1)), np.arange(80) % 2)), "a table"),
    ],
)
def test_it_says_why_it_does_not_suit(make, words):
    assert words in nl.PerceptronView(exp := make()).note
    assert not VIEWS["Perceptron"].suits(exp)


def test_the_lab_and_the_palette_offer_it():
    assert VIEWS["Perceptron"].suits(perceptron())
    items = {item["label"]: item for section in palette() for item in section["items"]}
    assert set(items["Perceptron"]["curve"]) == {0, 1}
    assert items["PerceptronRule"]["role"] == "teacher"
