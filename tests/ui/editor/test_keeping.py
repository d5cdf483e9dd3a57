import threading
from pathlib import Path

import pandas as pd
import pytest

import nblab as nl
from tests.ui.editor.looking import assert_same_weights, blocks
from tests.ui.panels import eventually, moons, open_widgets


def test_a_lab_on_a_file_reopens_at_every_stage_of_its_building(labs):
    gestures = [
        {"kind": "sample:moons"},
        {"kind": "Normalizer"},
        {"kind": "LinearAnnealing"},
        {"kind": "Input"},
        {"kind": "Softmax", "onto": "layer:input"},
        {"kind": "Tanh", "at": (100, 300)},
        {"kind": "sample:circle"},
    ]
    lab = labs("work.nblab")
    for gesture in gestures:
        lab.editor.do("add", **gesture)
        if lab.experiment:
            lab.experiment.train(1)
        lab.refresh()
        shown, weights = blocks(lab), lab.bench.weights()
        lab.close()
        lab = labs("work.nblab")
        assert blocks(lab) == shown
        assert_same_weights(lab.bench.weights(), weights)
    assert nl.load("work.nblab").epoch == 3


def test_work_is_saved_without_closing_and_never_over_by_new(labs):
    nl.save(moons(), "work.nblab")
    lab = labs("work.nblab")
    lab.experiment.train(4)
    eventually(lambda: nl.load("work.nblab").epoch == 4)
    lab.editor.do("new")
    lab.editor.do("add", kind="Input")
    lab.close()
    assert nl.load("work.nblab").epoch == 4


def test_a_file_that_cannot_be_opened_is_left_alone():
    Path("work.nblab").write_text("notes")
    before = open_widgets()
    with pytest.raises(ValueError, match="work.nblab"):
        nl.Lab("work.nblab")
    with pytest.raises(ValueError, match="Choose a table inside the Lab"):
        nl.Lab("table.csv")
    assert (Path("work.nblab").read_text(), open_widgets()) == ("notes", before)


def test_saving_asks_before_it_replaces_a_file(trained):
    Path("a.nblab").write_text("notes")
    assert "Replace" in trained.editor.do("save", path="a")["confirm"]
    assert Path("a.nblab").read_text() == "notes"
    trained.editor.do("save", path="a", replace=True)
    assert_same_weights(nl.load("a.nblab").weights, trained.experiment.weights)


def test_an_output_is_written_after_a_run_but_replaces_no_strangers_file(trained):
    do, exp = trained.editor.do, trained.experiment
    Path("results.csv").write_text("mine")
    [key] = do("add", kind="extra:Output", options={"file": "results.csv"})
    do("set_option", block=key, name="what", value="history")
    exp.train(1)
    trained.refresh()
    assert Path("results.csv").read_text() == "mine"
    do("write_output", block=key, replace=True)
    exp.train(1)
    eventually(lambda: len(pd.read_csv("results.csv")) == 5)


def test_the_code_for_a_cell_brings_back_the_drawing_too(trained):
    trained.editor.do("add", kind="extra:Label", options={"text": "it's\nmine"})
    *lines, last = trained.editor.do("whole_code", for_cell=True)["code"].splitlines()
    exec("\n".join(lines), made := {})
    again = eval(last, made)
    assert blocks(again) == blocks(trained)
    again.close()


def test_two_labs_on_one_experiment_show_the_same_draft(trained, labs):
    other = labs(trained.experiment)
    trained.editor.do("add", kind="Sigmoid")
    assert "layer:sigmoid" in blocks(other)
    trained.close()
    other.editor.do("undo")
    other.experiment.net["relu"].size = 6
    eventually(lambda: blocks(other)["layer:relu"]["detail"] == "6 units")


def test_a_lab_on_a_net_edits_that_net(labs):
    net = nl.Net(nl.Input(), nl.Tanh(3))
    lab = labs(net)
    lab.editor.do("add", kind="Linear", onto="layer:tanh")
    assert repr(net) == "Net(Input(), Tanh(3), Linear())"
    net["tanh"].size = 4
    eventually(lambda: blocks(lab)["layer:tanh"]["detail"] == "4 units")


def test_closing_leaves_no_widget_thread_or_observer():
    exp, before = moons(), open_widgets()
    lab = nl.Lab(exp)
    lab.show("confusion")
    lab.editor.do("add", kind="extra:Chart", onto="teacher")
    lab.editor.do("new")
    lab.editor.do("undo")
    lab.close()
    assert (open_widgets(), exp._observers) == (before, ())
    eventually(lambda: all(t.name != "nblab editor" for t in threading.enumerate()))


def test_views_open_in_the_order_given_and_follow_what_suits(labs):
    lab = labs(moons(), views=["error", "Confusion"])
    assert list(lab.shown) == ["Error", "Confusion"]
    confusion = lab.shown["Confusion"]
    frame = pd.DataFrame({"x": range(9), "y": [n * 1.5 for n in range(9)]})
    lab.experiment.set(net=nl.Net(nl.Input(), nl.Linear()), data=nl.Data(frame, target="y"))
    lab.refresh()
    assert (list(lab.shown), confusion.comm) == (["Error"], None)


def test_a_teacher_hides_and_locks(labs):
    lab = labs(moons(), views=None, hide=["momentum", "Net", "Monitors"], lock=["Run", "ReLU"])
    lab.refresh()
    assert lab.controls.fields["Momentum"].layout.display == "none"
    assert lab.controls.buttons["Run"].disabled
    assert "Net" not in lab.shown
    assert "Monitors" not in [section["title"] for section in lab.editor.widget.palette]
    for gesture, values in [("add", {}), ("change_kind", {"block": "layer:tanh"})]:
        with pytest.raises(ValueError, match="ReLU is locked"):
            lab.editor.do(gesture, kind="ReLU", **values)
    with pytest.raises(ValueError, match="Editor is locked"):
        labs(moons(), lock=["editor"]).editor.do("delete", blocks=["layer:tanh"])
    assert labs(moons(), hide="Editor").editor is None
    with pytest.raises(ValueError, match="Did you mean 'Learning rate'"):
        labs(hide=["learning rat"])


def test_a_file_with_a_macro_is_reopened_only_with_trust(labs):
    nl.save(moons(), "work.nblab")
    lab = labs("work.nblab")
    lab.editor.do("write_macro", text="def halve(exp):\n    exp.learning_rate /= 2")
    lab.close()
    with pytest.raises(ValueError, match="trust=True"):
        labs("work.nblab")
    again = labs("work.nblab", trust=True).experiment
    again.train(1)
    assert again.learning_rate == 0.005


def test_the_canvas_has_a_picture_for_readers_with_no_kernel(trained):
    for kind in ("Label", "Box", "Line", "Ellipse", "Output"):
        trained.editor.do("add", kind=f"extra:{kind}")
    texts = {text.get_text() for text in trained.editor.picture().axes[0].texts}
    assert {"Tanh", "5 units", "Label", "predictions.csv"} <= texts
