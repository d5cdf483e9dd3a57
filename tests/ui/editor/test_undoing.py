import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.ui.editor.actions import arranging, building, subnets
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.scene import scene
from tests.ui.editor.looking import assert_code_rebuilds, assert_same_weights, blocks

HIDDEN = ["layer:tanh", "layer:relu"]


def test_undo_brings_back_deleted_weights_and_redo_those_learned_since(trained):
    do, exp = trained.editor.do, trained.experiment
    before = dict(exp.weights)
    do("delete", blocks=["layer:relu"])
    do("connect", source="layer:tanh", target="layer:softmax")
    exp.train(2)
    since = dict(exp.weights)
    do("undo")
    do("undo")
    assert_same_weights(exp.weights, before | {n: since[n] for n in since if n in before})
    do("redo")
    do("redo")
    assert_same_weights(exp.weights, since)
    assert_code_rebuilds(trained)


def test_undo_brings_back_the_weights_of_units_taken_away(trained):
    before = dict(trained.experiment.weights)
    trained.editor.do("resize", blocks=HIDDEN, by=-2)
    assert trained.experiment.weights["tanh -> relu"].shape == (3, 2)
    trained.editor.do("undo")
    assert_same_weights(trained.experiment.weights, before)


def test_undo_leaves_alone_a_knob_that_was_turned_since(trained):
    trained.editor.do("add", kind="EarlyStopping")
    trained.experiment.learning_rate = 0.3
    trained.editor.do("undo")
    assert (trained.experiment.plugins, trained.experiment.learning_rate) == ((), 0.3)


def test_new_is_undone_with_the_same_experiment(trained):
    exp, before = trained.experiment, dict(trained.experiment.weights)
    trained.editor.do("new")
    assert (trained.experiment, trained.views, list(blocks(trained))) == (None, [], ["data"])
    trained.editor.do("undo")
    assert trained.experiment is trained.controls.experiment is exp
    assert_same_weights(exp.weights, before)
    assert not exp.journal


def test_a_change_made_in_python_shows_and_can_be_undone(trained):
    trained.experiment.net["tanh"].size = 9
    trained.experiment.use(nl.EarlyStopping(7))
    trained.refresh()
    assert blocks(trained)["layer:tanh"]["detail"] == "9 units"
    assert blocks(trained)["monitor:EarlyStopping:"]["detail"] == "patience 7"
    while trained.bench.undoable:
        trained.editor.do("undo")
    assert (trained.experiment.net["tanh"].size, trained.experiment.plugins) == (5, ())


def test_nesting_and_unnesting_change_no_prediction(trained):
    do, exp = trained.editor.do, trained.experiment
    rows = np.random.default_rng(0).normal(size=(20, 2))
    expected, flat = exp.predict(rows, probabilities=True), repr(exp.net)
    [key] = do("nest", blocks=HIDDEN)
    assert list(exp.net.sizes()) == ["input", "nested", "softmax"]
    np.testing.assert_allclose(exp.predict(rows, probabilities=True), expected, atol=1e-6)
    do("unnest", block=key)
    assert repr(exp.net) == flat
    np.testing.assert_allclose(exp.predict(rows, probabilities=True), expected, atol=1e-6)
    assert_code_rebuilds(trained)


def test_a_nested_net_is_edited_inside_and_kept_in_the_library(trained, labs):
    do, exp = trained.editor.do, trained.experiment
    [key] = do("nest", blocks=HIDDEN)
    do("step_into", block=key)
    assert list(blocks(trained))[:3] == ["layer:input", *HIDDEN]
    do("resize", blocks=["layer:relu"], by=2)
    assert exp.weights["nested/tanh -> relu"].shape == (5, 6)
    assert do("step_out") == [key]
    do("keep_in_library", block=key, name="pair")
    assert "confirm" in do("keep_in_library", block=key, name="pair")

    other = labs(nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.circle(60)))
    assert other.editor.widget.palette[-1]["items"][0]["kind"] == "library:pair"
    other.editor.do("add", kind="library:pair", onto="wire:input -> softmax")
    name = "nested/tanh -> relu"
    np.testing.assert_array_equal(other.experiment.weights[name], exp.weights[name])


def test_a_selection_with_two_ways_in_is_not_nested(trained):
    trained.editor.do("connect", source="layer:input", target="layer:relu")
    with pytest.raises(ValueError, match="one way in"):
        trained.editor.do("nest", blocks=["layer:relu"])


def test_a_piece_is_pasted_with_its_synapses_and_labels_here_or_in_another_lab(trained, labs):
    do = trained.editor.do
    do("add", kind="extra:Label", onto="layer:tanh")
    assert do("duplicate", blocks=HIDDEN) == ["layer:tanh2", "layer:relu2", "extra:2"]
    assert "wire:tanh2 -> relu2" in blocks(trained)
    assert blocks(trained)["extra:2"]["on"] == "layer:tanh2"
    do("cut", blocks=["layer:tanh2", "layer:relu2"])
    assert not trained.bench.problems
    assert "extra:2" not in blocks(trained)
    other = labs()
    other.editor.do("paste")
    assert repr(other.bench.net) == "Net(Tanh(5), ReLU(4))"


KINDS = ["Input", "Tanh", "Softmax", "Context", "Concat", "Direct", "Normalizer", "SGD"]
KINDS += ["CrossEntropy", "StopAtError", "extra:Label", "extra:Box", "sample:xor"]
ANY_GESTURE = [
    lambda bench, kind, a, b: building.add(bench, kind, onto=a),
    lambda bench, kind, a, b: building.add(bench, kind),
    lambda bench, kind, a, b: building.connect(bench, a, b),
    lambda bench, kind, a, b: building.delete(bench, [a, b]),
    lambda bench, kind, a, b: building.resize(bench, [a], -1),
    lambda bench, kind, a, b: building.change_kind(bench, a, kind),
    lambda bench, kind, a, b: subnets.nest(bench, [a, b]),
    lambda bench, kind, a, b: subnets.duplicate(bench, [a, b]),
    lambda bench, kind, a, b: arranging.move(bench, {a: (10, 20)}),
    lambda bench, kind, a, b: arranging.group(bench, [a, b]),
    lambda bench, kind, a, b: arranging.tidy_up(bench),
]


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_any_gestures_are_undone_and_redone_scene_by_scene(data):
    net = nl.Net(nl.Input(), nl.Tanh(3), nl.ReLU(3), nl.Softmax())
    bench = Draft(nl.Experiment(net, nl.samples.moons(20)))

    def shown():
        return scene(bench) | {"undo": None, "redo": None}

    seen = [shown()]
    for _ in range(8):
        ids = st.sampled_from([each["id"] for each in seen[-1]["blocks"] + seen[-1]["wires"]])
        gesture, *values = data.draw(
            st.tuples(st.sampled_from(ANY_GESTURE), st.sampled_from(KINDS), ids, ids)
        )
        try:
            gesture(bench, *values)
        except ValueError:
            assert shown() == seen[-1]
        seen += [shown()] * (len(bench.undoable) + 1 - len(seen))
        assert bench.problems or repr(bench.experiment.net) == repr(bench.net)
    for expected in seen[-2::-1]:
        bench.undo()
        assert shown() == expected
    for expected in seen[1:]:
        bench.redo()
        assert shown() == expected


@pytest.mark.parametrize("first", [None, "Sigmoid"])
def test_a_perceptron_brings_its_rule_and_undo_takes_it_away(labs, first):
    lab = labs()
    do = lab.editor.do
    do("add", kind="sample:xor")
    do("add", kind="Input")
    if first:
        do("add", kind=first, onto="layer:input")
        do("delete", blocks=["layer:sigmoid"])
    do("add", kind="Perceptron", onto="layer:input")
    do("add", kind="StepAnnealing")
    exp = lab.experiment
    assert (repr(exp.optimizer), exp.batch_size) == ("SGD()", 1)
    assert_code_rebuilds(lab)
    if first:
        for _ in range(3):
            do("undo")
        assert (repr(exp.optimizer), exp.batch_size) == ("Adam()", 32)
