"""What a teacher hides or locks cannot be changed by another button of the same Lab."""

from contextlib import closing

import pytest

import nblab as nl
from tests.teaching.doctor.test_doctor import SICK
from tests.ui.panels import gesture, moons
from tests.ui.test_doctor_view import buttons, examined


@pytest.mark.parametrize(
    ("case", "barring", "harmless"),
    [
        ("rate of 0", ["Learning rate"], ["Editor", "Momentum"]),
        ("jolted", ["Randomize"], ["Editor", "Learning rate"]),
        ("decayed", ["Editor", "Properties"], ["Learning rate", "Palette"]),
        ("huge", ["Editor", "Palette", "Pre-processing", "Standardize"], ["Layers"]),
        ("no hidden layer", ["Editor", "Layers", "Tanh"], ["Sigmoid", "Monitors"]),
    ],
)
def test_the_doctor_advises_but_does_not_apply_a_fix_that_is_barred(case, barring, harmless):
    exp = SICK[case][1]()
    journal = repr(exp.journal)
    for way, name in zip(("lock", "hide") * 2, barring, strict=False):
        with closing(nl.Lab(exp, views=["Doctor"], **{way: [name]})) as lab:
            view = examined(lab.shown["Doctor"])
            assert buttons(view) == []
            assert view.scene["advice"].endswith(f"{name} is locked in this Lab.")
            gesture(view, "fix")
            assert repr(exp.journal) == journal
    with closing(nl.Lab(exp, views=["Doctor"], lock=[*harmless, "Continue"])) as lab:
        view = examined(lab.shown["Doctor"])
        assert buttons(view) == ["fix"]
        gesture(view, "fix")
        assert repr(exp.journal) != journal
        assert "train" not in buttons(view)


def test_the_perceptron_s_buttons_follow_the_controls_that_they_stand_for():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Perceptron()), nl.samples.xor())
    with closing(nl.Lab(exp, lock=["Randomize"], hide=["Continue"])) as lab:
        view = lab.shown["Perceptron"]
        disabled = [each["label"] for each in view.widget.controls if each.get("disabled")]
        assert disabled == ["Finish the epoch", "New weights"]
        for name in ("randomize", "finish_epoch", "next_row"):
            gesture(view, name)
        assert (exp.steps, len(exp.journal)) == (1, 0)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("set_option", {"block": "optimizer", "name": "learning_rate", "value": "3"}),
        ("change_kind", {"block": "optimizer", "kind": "Adam"}),
        ("add", {"kind": "RMSProp"}),
        ("delete", {"blocks": ["optimizer"]}),
    ],
)
def test_the_editor_leaves_a_locked_rate_alone(name, values):
    exp = moons(optimizer=nl.SGD(0.25))
    with closing(nl.Lab(exp, views=[], lock=["Learning rate"])) as lab:
        with pytest.raises(ValueError, match="Learning rate is locked"):
            lab.editor.do(name, **values)
        lab.editor.do("set_option", block="optimizer", name="momentum", value="0.5")
        lab.editor.do("add", kind="ReLU")
        lab.editor.do("select", blocks=["optimizer"])
        fields = lab.editor.widget.properties["fields"]
        assert [each["label"] for each in fields if each.get("disabled")] == [
            "Kind",
            "Learning rate",
        ]
        assert (exp.learning_rate, exp.momentum) == (0.25, 0.5)


def halve(exp):
    exp.learning_rate /= 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *(("add", {"kind": f"{way}Annealing"}) for way in ("Linear", "Cosine", "Step", "Dynamic")),
        ("set_option", {"block": "monitor:StepAnnealing:own", "name": "factor", "value": "1"}),
        ("delete", {"blocks": ["monitor:StepAnnealing:own"]}),
        ("write_macro", {"text": "def more(exp):\n    exp.learning_rate = 3"}),
        ("call_macro", {"block": "monitor:Macro:halve"}),
        ("set_option", {"block": "monitor:Macro:halve", "name": "on", "value": "epoch"}),
        ("undo", {}),
        ("new", {}),
        ("open_file", {"path": "other.nblab"}),
    ],
)
def test_no_plugin_macro_or_file_gets_round_a_locked_rate(name, values, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nl.save(moons(optimizer=nl.SGD(3)), "other.nblab")
    exp = moons(optimizer=nl.SGD(0.25))
    exp.macro(halve, on="hand")
    with closing(nl.Lab(exp, views=[], lock=["Learning rate"])) as lab:
        exp.use(nl.StepAnnealing(0.5, every=2, name="own"))
        journal = repr(exp.journal)
        with pytest.raises(ValueError, match="Learning rate is locked"):
            lab.editor.do(name, **values)
        assert (lab.experiment, repr(exp.journal)) == (exp, journal)
        lab.editor.do("add", kind="EarlyStopping")
        lab.editor.do("add", kind="LinearAnnealing", options={"momentum": "0.1, 0.5"})
        exp.train(4)
        assert exp.learning_rate == 0.25 / 4
        lab.editor.do("select", blocks=["monitor:StepAnnealing:own"])
        assert all(field["disabled"] for field in lab.editor.widget.properties["fields"])


def test_undo_leaves_a_locked_rate_where_it_is_and_only_in_the_lab_with_the_lock():
    exp = moons(optimizer=nl.SGD(0.25))
    with (
        closing(nl.Lab(exp, views=[], lock=["Learning rate"])) as lab,
        closing(nl.Lab(exp, views=[])) as free,
    ):
        lab.editor.do("set_option", block="optimizer", name="momentum", value="0.5")
        exp.learning_rate = 0.125
        for way, momentum in (("undo", 0), ("redo", 0.5)):
            lab.editor.do(way)
            assert (exp.learning_rate, exp.momentum) == (0.125, momentum)
        free.editor.do("change_kind", block="optimizer", kind="Adam")
        with pytest.raises(ValueError, match="Learning rate is locked"):
            lab.editor.do("undo")
        free.editor.do("undo")
        assert repr(exp.optimizer) == repr(nl.SGD(0.125, 0.5))


def test_a_locked_momentum_holds_too():
    exp = moons(optimizer=nl.SGD(0.25, 0.5))
    with closing(nl.Lab(exp, views=[], hide=["Momentum"])) as lab:
        lab.editor.do("add", kind="LinearAnnealing")
        with pytest.raises(ValueError, match="Momentum is locked"):
            lab.editor.do(
                "set_option", block="monitor:LinearAnnealing:", name="momentum", value="0, 0.9"
            )
        exp.train(2)
        assert exp.momentum == 0.5
