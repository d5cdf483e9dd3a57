"""Undo, rewinding and the Lab's file tell one story, and lose no training."""

from pathlib import Path

import numpy as np
import pytest

import nblab as nl
from nblab.ui.editor import shared_draft
from tests.ui.editor.looking import assert_code_rebuilds, assert_same_weights, blocks
from tests.ui.panels import eventually, moons

HIDDEN = ["layer:tanh", "layer:relu"]
ROWS = np.random.default_rng(0).normal(size=(20, 2))


def untouched(epochs):
    exp = nl.Experiment(
        nl.Net(nl.Input(), nl.Tanh(5), nl.ReLU(4), nl.Softmax()), nl.samples.moons(60)
    )
    exp.train(epochs)
    return exp


def test_undo_after_a_rewind_undoes_the_rewind(trained):
    do, exp = trained.editor.do, trained.experiment
    do("resize", blocks=["layer:tanh"], by=2)
    exp.train(5)
    weights, history = dict(exp.weights), exp.history
    for epoch in (6, 4, 2):  # As the slider is dragged.
        exp.rewind(epoch)
    assert (blocks(trained)["layer:tanh"]["detail"], exp.epoch) == ("5 units", 2)
    assert trained.editor.widget.scene["undo"] == "rewind"
    do("undo")
    assert_same_weights(exp.weights, weights)
    assert exp.history.equals(history)
    assert (blocks(trained)["layer:tanh"]["detail"], exp.branches) == ("7 units", [])
    do("redo")
    assert (exp.epoch, exp.furthest) == (2, 8)


def test_a_rewind_to_where_the_run_was_is_no_step(trained):
    trained.experiment.rewind(1)
    trained.experiment.rewind(3)
    assert not trained.bench.undoable


def test_going_on_from_an_earlier_epoch_keeps_the_later_ones_as_a_branch(trained):
    do, exp = trained.editor.do, trained.experiment
    do("resize", blocks=["layer:tanh"], by=2)
    exp.train(5)
    weights = dict(exp.weights)
    exp.rewind(2)
    do("resize", blocks=["layer:relu"], by=1)
    assert [branch.epoch for branch in exp.branches] == [8]
    do("undo")
    assert (exp.epoch, exp.furthest, exp.branches) == (2, 8, [])
    exp.train(1)
    [branch] = exp.branches
    assert_same_weights(branch.weights, weights)
    trained.refresh()
    assert not trained.bench.undoable  # The first resize was made in that branch.


def test_a_run_that_has_its_branch_gets_no_second_one(trained):
    exp = trained.experiment
    exp.rewind(1)
    kept = exp.branch(3)
    exp.train(1)
    assert exp.branches == [kept]


def test_a_locked_timeline_is_not_moved_by_undo(labs):
    lab = labs(untouched(3), lock=["Timeline"])
    lab.experiment.rewind(1)
    with pytest.raises(ValueError, match="Timeline is locked"):
        lab.editor.do("undo")


SLIPS = {
    "grow": lambda lab: lab.editor.do("resize", blocks=HIDDEN, by=2),
    "shrink": lambda lab: lab.editor.do("resize", blocks=HIDDEN, by=-2),
    "nest": lambda lab: lab.editor.do("nest", blocks=HIDDEN),
    "insert": lambda lab: lab.editor.do("add", kind="Sigmoid", onto="wire:tanh -> relu"),
    "optimizer": lambda lab: lab.editor.do("add", kind="SGD"),
    "annealing": lambda lab: lab.editor.do("add", kind="LinearAnnealing"),
    "plugin": lambda lab: lab.editor.do("add", kind="PCA"),
    "data": lambda lab: lab.editor.do("add", kind="sample:iris"),
    "python": lambda lab: lab.experiment.net["relu"].set(size=1),
}


@pytest.mark.filterwarnings("ignore:Only")
@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_that_is_undone_at_once_leaves_no_trace(trained, slip):
    exp = trained.experiment
    SLIPS[slip](trained)
    trained.editor.do("undo")
    exp.train(4)
    assert not exp.journal
    assert_same_weights(exp.weights, untouched(7).weights)


def test_nesting_changes_no_step_and_undo_keeps_what_was_learned_inside(trained):
    do, exp = trained.editor.do, trained.experiment
    do("nest", blocks=HIDDEN)
    exp.train(20)
    do("undo")
    expected = untouched(23).weights
    assert exp.weights.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(exp.weights[name], values, atol=1e-5)
    assert "exp.weights" not in nl.to_code(exp)
    assert_code_rebuilds(trained)


@pytest.mark.parametrize("by", [2, -2])
def test_undoing_a_resize_after_training_keeps_what_the_other_units_learned(trained, by):
    do, exp = trained.editor.do, trained.experiment
    expected = exp.weights["tanh -> relu"].copy()
    do("resize", blocks=["layer:tanh"], by=by)
    exp.train(5)
    expected[: 5 + min(by, 0)] = exp.weights["tanh -> relu"][:5]
    do("undo")
    np.testing.assert_array_equal(exp.weights["tanh -> relu"], expected)
    assert_code_rebuilds(trained)


@pytest.mark.parametrize("trained_between", [0, 2])
@pytest.mark.parametrize("slip", ["grow", "shrink", "nest", "python"])
def test_an_undone_slip_does_not_cost_the_mark(trained, slip, trained_between):
    exp = trained.experiment
    exercise = nl.Exercise("moons", exp.data, accuracy=0.5, epochs=100)
    exp.train(40)
    SLIPS[slip](trained)
    exp.train(trained_between)
    trained.editor.do("undo")
    exp.train(10)
    nl.save(exp, "work.nblab")
    assert exercise.check(nl.load("work.nblab")).passed


def test_unnesting_does_not_pass_borrowed_weights_off_as_learned(labs):
    teacher = untouched(60)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Nested(teacher)), teacher.data)
    exp.train(1)
    labs(exp).editor.do("unnest", block="layer:nested")
    assert exp.evaluate()["accuracy"] > 0.5
    assert not nl.Exercise("moons", exp.data, accuracy=0.5, epochs=5).check(exp).passed


def test_a_drag_leaves_alone_the_rate_that_a_plugin_has_set(trained):
    do, exp = trained.editor.do, trained.experiment
    exp.use(nl.LinearAnnealing((0.1, 0.05), epochs=2))
    exp.train(4)
    do("set_option", block="monitor:LinearAnnealing:", name="learning_rate", value="0.1, 0.002")
    journal = repr(exp.journal)
    do("move", places={"layer:tanh": (40, 40)})
    do("undo")
    assert (exp.learning_rate, repr(exp.journal)) == (pytest.approx(0.002), journal)


def test_undoing_the_wire_that_completed_a_net_keeps_its_training(labs):
    do = (lab := labs()).editor.do
    do("add", kind="sample:moons")
    do("add", kind="Input")
    do("add", kind="Softmax", onto="layer:input")
    (exp := lab.experiment).train(9)
    weights = dict(exp.weights)
    do("undo")
    assert lab.bench.problems
    do("add", kind="Softmax", onto="layer:input")
    assert_same_weights(lab.experiment.weights, weights)


def test_an_opened_file_that_was_trained_and_undone_is_kept_as_a_branch(trained):
    nl.save(moons(), "other.nblab")
    do, exp = trained.editor.do, trained.experiment
    do("open_file", path="other.nblab")
    (other := trained.experiment).train(2)
    do("undo")
    do("resize", blocks=HIDDEN, by=1)
    assert (trained.experiment, exp.branches) == (exp, [other])


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_file_keeps_later_epochs_and_branches(labs):
    nl.save(untouched(0), "work.nblab")
    exp = (lab := labs("work.nblab")).experiment
    exp.train(30)
    exp.branch(10, name="early").train(1)
    exp.rewind(22)
    lab.close()
    exp = (lab := labs("work.nblab")).experiment
    assert (exp.epoch, exp.furthest) == (22, 30)
    assert [(each.name, each.epoch) for each in exp.branches] == [("early", 11)]
    assert_same_weights(exp.branches[0].weights, untouched(11).weights)
    exp.rewind(30)
    assert_same_weights(exp.weights, untouched(30).weights)
    exp.rewind(5)
    exp.learning_rate = 0.5
    exp.train(1)
    nl.save(exp, "work.nblab")
    nl.save(exp, "copy.nblab")
    assert [each.epoch for each in nl.load("work.nblab").branches] == [11, 30]
    assert nl.load("copy.nblab").branches == []
    lab.close()
    assert sorted(path.name for path in Path().glob("*.nblab")) == ["copy.nblab", "work.nblab"]


def test_a_branch_that_cannot_be_saved_does_not_stop_the_save(labs):
    nl.save(untouched(2), "work.nblab")
    exp = (lab := labs("work.nblab")).experiment
    with Path("log").open("w") as log, pytest.warns(UserWarning, match="noisy is not saved"):  # noqa: PT031

        def write(exp):
            log.write("epoch")

        exp.branch(name="noisy").macro(write)
        exp.train(1)
        lab.close()
    assert nl.load("work.nblab").epoch == 3


def test_the_file_is_written_during_a_run(labs, monkeypatch):
    monkeypatch.setattr(shared_draft, "_SAVE_IN_A_RUN_S", 0.02)
    monkeypatch.setattr(shared_draft, "_TRAINING_PER_SAVING", 1)
    nl.save(untouched(0), "work.nblab")
    exp = labs("work.nblab").experiment
    exp.start(10**9)
    seen = set()
    eventually(lambda: seen.add(nl.load("work.nblab").epoch) or len(seen) > 3)
    assert exp.running
    exp.stop()


def test_a_plugins_change_shows_on_the_canvas_and_is_undone(labs):
    pca = nl.PCA(2)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.iris() | pca)
    do = (lab := labs(exp)).editor.do
    for epochs in (0, 2):
        exp.train(1)
        exp.data.plugins[0].components = 3
        lab.refresh()
        assert blocks(lab)["step:0"]["detail"] == "components 3"
        assert blocks(lab)["layer:input"]["detail"] == "3 units"
        exp.train(epochs)
        do("undo")
        assert blocks(lab)["step:0"]["detail"] == "components 2"
        assert exp.prepared.train.x.shape[1] == 2
        assert_code_rebuilds(lab)


def test_the_file_keeps_the_open_views_and_epochs_unless_the_cell_names_others(labs):
    nl.save(untouched(2), "work.nblab")
    lab = labs("work.nblab", views=None)
    lab.show("Confusion")
    lab.show("Boundary", False)
    lab.epochs, lab.noise = 77, 0.5
    shown = [*lab.shown]
    lab.close()
    lab = labs("work.nblab", views=None)
    assert ([*lab.shown], lab.epochs, lab.noise) == (shown, 77, 0.5)
    lab.close()
    lab = labs("work.nblab", epochs=5, views=["Net"])
    assert ([*lab.shown], lab.epochs, lab.noise) == (["Net"], 5, 0.5)
    blank = labs()
    blank.editor.do("open_file", path="work.nblab")
    assert blank.epochs == 77


def test_settings_that_a_panel_cannot_take_do_not_keep_a_file_from_opening(labs):
    exp = untouched(2)
    exp.net.drawing["panel"] = {"epochs": -1, "views": 3, "noise": 0.5, "colour": "red"}
    nl.save(exp, "work.nblab")
    lab = labs("work.nblab")
    assert (lab.epochs > 0, lab.noise, lab.experiment.epoch) == (True, 0.5, 2)
