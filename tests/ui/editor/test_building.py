import json

import numpy as np
import pytest

import nblab as nl
from nblab.options import Part
from nblab.ui.editor import palette
from tests.training.making import python
from tests.ui.editor.looking import assert_code_rebuilds, assert_same_weights, blocks, fields
from tests.ui.panels import FOREVER, eventually


def chain(lab, *kinds):
    last = None
    for kind in kinds:
        [last] = lab.editor.do("add", kind=kind, onto=last)


def test_a_blank_lab_grows_into_the_experiment_that_one_would_type(labs):
    lab = labs()
    chain(lab, "Input", "Tanh", "Sigmoid")
    assert lab.experiment is None
    assert "no data" in lab.editor.widget.scene["problems"][0]
    lab.editor.do("add", kind="SGD", options={"learning_rate": "0.5"})
    lab.editor.do("add", kind="StopAtError")
    lab.editor.do("add", kind="sample:xor")
    net = nl.Net(nl.Input(), nl.Tanh(8), nl.Sigmoid())
    typed = nl.Experiment(net, nl.samples.xor(), optimizer=nl.SGD(0.5))
    typed.use(nl.StopAtError())
    for exp in (lab.experiment, typed):
        exp.train(20)
    assert_same_weights(lab.experiment.weights, typed.weights)
    assert repr(lab.experiment.plugins) == repr(typed.plugins)


def test_inferred_sizes_are_shown_as_such_even_while_half_built(labs):
    lab = labs(nl.Net(nl.Input(), nl.Tanh(3)))
    lab.editor.do("add", kind="sample:moons")
    lab.editor.do("add", kind="Softmax")
    shown = blocks(lab)
    assert [(shown[k]["detail"], shown[k]["inferred"]) for k in ("layer:input", "layer:tanh")] == [
        ("2 units", True),
        ("3 units", False),
    ]
    assert fields(lab, "layer:input")["Size"]["hint"] == "2 (inferred)"


def test_a_contradiction_is_marked_on_its_blocks_with_a_fix_that_works(trained):
    do, wire = trained.editor.do, "wire:tanh -> relu"
    do("add", kind="Direct", onto=wire)
    marked = {key for key, block in blocks(trained).items() if block["wrong"]}
    assert marked == {wire, "layer:tanh", "layer:relu"}
    assert trained.controls.buttons["Run"].disabled
    do("select", blocks=[wire])
    [fix] = trained.editor.widget.properties["fixes"]
    do(fix["gesture"], **fix["values"])
    assert not trained.bench.problems
    assert not trained.controls.buttons["Run"].disabled


def test_a_run_goes_on_while_a_layer_is_wired_in(trained):
    do, exp = trained.editor.do, trained.experiment
    exp.start(FOREVER)
    do("add", kind="Sigmoid", at=(200, 200))
    do("connect", source="layer:tanh", target="layer:sigmoid")
    epoch = exp.epoch
    eventually(lambda: exp.epoch > epoch + 2)
    assert "sigmoid" not in exp.net.sizes()
    do("connect", source="layer:sigmoid", target="layer:softmax")
    do("resize", blocks=["layer:sigmoid"], by=-5)
    assert exp.running
    exp.stop()
    assert exp.failure is None
    assert exp.weights["sigmoid -> softmax"].shape == (3, 2)
    assert exp.journal[-1].code == "exp.net['sigmoid'].size = 3"
    assert_code_rebuilds(trained)


def test_a_layer_dropped_on_a_wire_goes_into_it_and_makes_room(trained):
    trained.editor.do("add", kind="Dropout", onto="wire:tanh -> relu", at=(0, 0))
    assert repr(trained.experiment.net) == "Net(Input(), Tanh(5), Dropout(), ReLU(4), Softmax())"
    lefts = [blocks(trained)[f"layer:{name}"]["x"] for name in trained.experiment.net.sizes()]
    assert min(np.diff(lefts)) > 110


def test_a_change_of_synapse_keeps_the_order_of_a_concat(labs):
    net = nl.Net(nl.Input(2))
    net.add(nl.Concat())
    for layer in (nl.Tanh(2), nl.ReLU(3)):
        net.connect("input", net.add(layer))
        net.connect(layer, "concat")
    labs(net).editor.do("change_kind", block="wire:tanh -> concat", kind="Direct")
    assert [k.source.name for k in net.links if k.target.name == "concat"] == ["tanh", "relu"]


def test_renaming_keeps_weights_place_and_label(trained):
    do, before = trained.editor.do, trained.experiment.weights["input -> tanh"]
    do("move", places={"layer:tanh": (300, 40)})
    [label] = do("add", kind="extra:Label", onto="layer:tanh")
    assert do("set_option", block="layer:tanh", name="name", value="first") == ["layer:first"]
    assert (blocks(trained)["layer:first"]["x"], blocks(trained)[label]["on"]) == (
        300,
        "layer:first",
    )
    np.testing.assert_array_equal(trained.experiment.weights["input -> first"], before)
    trained.experiment.train(1)
    since = trained.experiment.weights["input -> first"]
    do("undo")
    np.testing.assert_array_equal(trained.experiment.weights["input -> tanh"], since)


@pytest.mark.parametrize(
    ("gesture", "values", "said"),
    [
        ("set_option", {"block": "layer:tanh", "name": "size", "value": "many"}, "whole number"),
        ("set_option", {"block": "layer:tanh", "name": "name", "value": "relu"}, "already has"),
        ("set_option", {"block": "data", "name": "validation", "value": "2"}, "below 1"),
        ("connect", {"source": "layer:relu", "target": "layer:input"}, "takes only data"),
        ("add", {"kind": "Full"}, "on a wire"),
        ("add", {"kind": "Nothing"}, "palette has no"),
        ("add", {"kind": "Tanh", "at": ("a", 1)}, "pair of numbers"),
        ("add", {"kind": "extra:Chart"}, "Drop a chart"),
        ("choose_data", {"source": "file:absent.csv"}, "absent.csv"),
        ("nest", {"blocks": ["layer:input"]}, "stays outside"),
        ("write_macro", {"text": "def f(exp:"}, "Line 1"),
        ("open_file", {"path": "absent"}, "absent.nblab"),
    ],
)
def test_a_refused_gesture_says_why_and_changes_nothing(trained, gesture, values, said):
    scene, exp = trained.editor.widget.scene, trained.experiment
    with pytest.raises((ValueError, OSError), match=said):
        trained.editor.do(gesture, **values)
    assert trained.editor.widget.scene == scene
    assert trained.experiment is exp
    assert not exp.journal


def test_everything_in_the_palette_can_be_added_shown_and_undone(trained):
    do, exp = trained.editor.do, trained.experiment
    before = dict(exp.weights)
    given = {"taps": "2", "block": "tanh", "path": "kept.nblab"}
    items = [item for section in palette.palette() for item in section["items"]]
    assert len(items) > 60
    for item in items:
        needs = [need["name"] for need in item.get("needs", ())]
        if item["kind"].startswith(("sample:", "macro:")) or not given.keys() >= set(needs):
            continue
        onto = "wire:tanh -> relu" if item["role"] in ("layer", "wire", "chart") else None
        steps = len(trained.bench.undoable)
        [added] = do("add", kind=item["kind"], onto=onto, options={n: given[n] for n in needs})
        do("select", blocks=[added])
        page = trained.editor.widget
        assert added in blocks(trained)
        assert page.properties["help"], item["kind"]
        json.dumps([page.scene, page.properties], allow_nan=False)
        if len(trained.bench.undoable) > steps:
            do("undo")
        assert not trained.bench.problems
    assert_same_weights(exp.weights, before)


def test_a_fresh_kernel_has_the_whole_palette():
    code = """
        from nblab.ui.editor import palette
        at_first = set(palette.kinds())
        from nblab import *
        print(set(palette.kinds()) - at_first, "LinearAnnealing" in at_first)
    """
    assert python(code).stdout.strip() == "set() True"


def test_a_users_own_block_appears_in_the_palette_with_its_form(trained):
    class Funnel(nl.Composite):
        """Wide, then narrow."""

        width = nl.Option(6, help="Units in the first layer.")

        def net(self):
            return nl.Net(nl.Input(), nl.Tanh(self.width), nl.Tanh(2))

    try:
        trained.refresh()
        layers = next(s for s in trained.editor.widget.palette if s["title"] == "Layers")["items"]
        assert (layers[-1]["label"], layers[-1]["tip"]) == ("Funnel", "Wide, then narrow.")
        [key] = trained.editor.do("add", kind="Funnel", onto="wire:tanh -> relu")
        assert fields(trained, key)["Width"]["tip"] == "Units in the first layer."
        trained.editor.do("set_option", block=key, name="width", value="7")
        assert trained.experiment.weights["funnel/input -> tanh"].shape == (5, 7)
        trained.editor.do("step_into", block=key)
        with pytest.raises(ValueError, match="follows from its options"):
            trained.editor.do("delete", blocks=["layer:tanh"])
    finally:
        del Part.registry["Funnel"]


def test_a_file_is_read_and_its_target_inputs_and_plugins_are_chosen(labs, tmp_path):
    rows = "".join(f"{'ab'[n % 2]};{n},5;{n % 3};{n % 7}\n" for n in range(30))
    (tmp_path / "t.csv").write_text(f"kind;p;q;r\n{rows}")
    lab = labs(nl.Net(nl.Input(), nl.Softmax()))
    do = lab.editor.do
    assert "file:t.csv" in fields(lab, "data")["Source"]["sends"]
    do("choose_data", source="file:t.csv")
    do("set_option", block="data", name="targets", value=[0])
    do("set_option", block="data", name="inputs", value=[1, 3])
    do("add", kind="Normalizer")
    do("add", kind="Log")
    do("move_plugin", block="step:1", by=-1)
    do("set_option", block="step:1", name="low", value="-1")
    assert lab.experiment.data.code() == (
        "nl.read('t.csv', target='kind', inputs=['p', 'r']) | nl.Log() | nl.Normalizer(-1.0)"
    )
    assert_code_rebuilds(lab)


def test_a_macro_is_written_edited_and_part_of_the_code(trained):
    do, exp = trained.editor.do, trained.experiment
    [key] = do("write_macro", text="def halve(exp):\n    exp.learning_rate /= 2")
    do("set_option", block=key, name="every", value="2")
    exp.train(4)
    assert exp.learning_rate == pytest.approx(0.01 / 4)
    do("select", blocks=[key])
    text = trained.editor.widget.properties["actions"][0]["values"]["text"]
    do("write_macro", block=key, text=text.replace("/= 2", "*= 4"))
    exp.train(2)
    assert (len(exp.plugins), exp.learning_rate) == (1, pytest.approx(0.01))
    assert_code_rebuilds(trained)


def test_a_chart_dropped_on_a_block_opens_among_the_views_and_goes_with_it(trained):
    trained.editor.do("add", kind="extra:Chart", onto="layer:relu")
    [chart] = [view for view in trained.views if isinstance(view, nl.Chart)]
    assert chart.block == "relu"
    trained.editor.do("delete", blocks=["layer:relu"])
    assert chart.comm is None


def test_the_length_of_a_run_follows_the_data_until_it_is_set(trained):
    trained.editor.do("add", kind="sample:xor")
    assert trained.epochs >= 2000
    trained.epochs = 77
    trained.editor.do("add", kind="sample:moons")
    assert trained.epochs == 77


@pytest.mark.parametrize("learner", [nl.SOM((2, 2)), nl.RBM(3)], ids=repr)
def test_a_net_that_learns_by_its_own_rule_is_offered_no_loss(labs, learner):
    lab = labs(nl.Experiment(nl.Net(nl.Input(), learner), nl.Data(np.eye(4))))
    assert blocks(lab)["teacher"]["detail"] == "its own rule"
    assert not fields(lab, "teacher")
    assert "SquaredError" not in lab.views[-1].text.value
