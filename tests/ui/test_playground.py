import numpy as np
import pytest

import nblab as nl
from tests.ui.panels import gesture, open_widgets, text_of


def labels(playground):
    playground.refresh()
    controls = *playground.choices.widget.controls, *playground.net.scene["steppers"]
    return {control["label"]: control for control in controls}


@pytest.mark.parametrize(
    ("pattern", "features"),
    [("circle", ["x^2", "y^2"]), ("xor", ["x*y"]), ("gaussian", ["x", "y"])],
)
def test_the_right_features_solve_a_pattern_with_no_hidden_layer(pattern, features):
    exp = nl.Playground(pattern, features=features, hidden=[]).experiment
    exp.train(100)
    assert exp.evaluate()["accuracy"] > 0.98


def test_the_usual_net_learns_the_circle():
    exp = nl.Playground().experiment
    exp.train(200)
    assert exp.evaluate()["accuracy"] > 0.97


def test_noise_mixes_the_classes_and_features_are_what_they_say():
    def stray(noise):
        frame = nl.samples.playground("xor", noise=noise).frame
        return np.mean((frame.x * frame.y > 0) != (frame["class"] == "positive"))

    assert stray(0) == 0 < 0.1 < stray(0.5) < 0.4
    data = nl.samples.playground("plane")
    x, y = data.frame.x, data.frame.y
    made = (data | nl.Features(["sin(x)", "cos(y)", "x * y", "y^2"])).preview()
    np.testing.assert_allclose(made.iloc[:, :4].T, [np.sin(x), np.cos(y), x * y, y**2], atol=1e-12)
    with pytest.raises(ValueError, match=r"cannot make 'tan\(x\)'"):
        (data | nl.Features("tan(x)")).preview()


def test_gestures_change_the_experiment_and_its_code_rebuilds_it():
    playground = nl.Playground()
    choices, exp = playground.choices, playground.experiment
    exp.train(3)
    for name, *values in (
        ("pattern", 5),
        ("noise", 0.1),
        ("share", 0.8),
        ("regenerate",),
        ("toggle", "sin(x)", True),
        ("deepen", 3),
        ("widen", 1, 5),
        ("activation", 1),
        ("regularization", 1),
    ):
        gesture(choices, name, *values)
    exp.train(3)
    playground.refresh()
    assert '<div role="alert"' not in text_of(playground)
    assert list(exp.net.sizes().values()) == [3, 4, 5, 2, 1]
    assert isinstance(exp.net.layers[1], nl.ReLU)
    assert (len(exp.prepared.train), exp.optimizer.l1_decay) == (400, 0.003)
    assert exp.data.frame.equals(nl.samples.playground("hills", noise=0.1, seed=1).frame)
    rebuilt = {}
    exec(nl.to_code(exp), rebuilt)
    np.testing.assert_equal(dict(rebuilt["exp"].weights), dict(exp.weights))


def test_the_controls_follow_python_and_a_rewind():
    playground = nl.Playground()
    choices, exp = playground.choices, playground.experiment
    choices.pattern = "spiral"
    exp.train(4)
    exp.data = nl.samples.playground("xor") | nl.Features(["x", "y"])
    exp.net["tanh"].size = 7
    exp.train(2)
    choices.refresh()
    assert (choices.pattern, labels(playground)["Layer 1"]["value"]) == ("xor", 7)
    exp.rewind(2)
    choices.refresh()
    assert (choices.pattern, choices.hidden) == ("spiral", (4, 2))


def test_closing_it_frees_every_widget():
    before = open_widgets()
    nl.Playground().close()
    assert open_widgets() == before


def test_the_last_feature_stays_on():
    choices = nl.Playground(features=["y"]).choices
    gesture(choices, "toggle", "y", False)
    assert "at least one input" in choices.message.value
    assert choices.features == ("y",)


def test_a_teacher_hides_and_locks_its_controls_and_the_labs():
    playground = nl.Playground(hide=["features", "Step"], lock=["Neurons"])
    assert "x" not in labels(playground)
    locked = {label for label, control in labels(playground).items() if control.get("disabled")}
    assert locked == {"Layer 1", "Layer 2", "Regularization rate"}
    before = open_widgets()
    for wrong in ({"hide": ["Wings"]}, {"hidden": [99]}, {"wings": 2}):
        with pytest.raises(ValueError, match=r"(?i)wings|99"):
            nl.Playground(**wrong)
    assert open_widgets() == before


def test_a_change_starts_again_and_keeps_the_knobs():
    playground = nl.Playground()
    exp = playground.experiment
    exp.learning_rate, exp.batch_size = 0.1, 5
    exp.train(3)
    gesture(playground.choices, "pattern", 1)
    assert (exp.epoch, exp.furthest, len(exp.history)) == (0, 0, 0)
    assert (exp.learning_rate, exp.batch_size, len(exp.prepared.validation)) == (0.1, 5, 250)
