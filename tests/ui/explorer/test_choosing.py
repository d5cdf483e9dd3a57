import pandas as pd
import pytest

import nblab as nl
from tests.as_a_user import penguins_in


def rebuilt(explorer, **names):
    exec(explorer.widget.code["line"], names := {"nl": nl, **names})
    return names["data"]


def assert_same(data, other):
    assert (data.targets, data.inputs) == (other.targets, other.inputs)
    pd.testing.assert_frame_equal(data.frame, other.frame)
    pd.testing.assert_frame_equal(data.treatment(), other.treatment())


@pytest.mark.parametrize("origin", ["file", "sample", "frame"])
def test_the_line_of_code_makes_what_was_clicked(explore, tmp_path, origin):
    frame = pd.read_csv(path := penguins_in(tmp_path))
    explorer = explore({"file": path, "sample": nl.samples.penguins(), "frame": frame}[origin])
    for name, role, add in [
        ("sex", "target", False),
        ("year", "unused", False),
        ("island", "target", True),
        ("sex", "input", False),
    ]:
        explorer.give(name, role, add=add)
        assert explorer.card(name)["role"] == role
        assert_same(rebuilt(explorer, frame=frame), explorer.data)
    assert explorer.data.targets == ["island"]
    assert set(frame) - set(explorer.data.inputs) == {"island", "year"}


def test_an_identifier_stays_out_when_other_inputs_are_switched(explore):
    explorer = explore(nl.samples.iris().frame.assign(id=range(150)))
    explorer.give("species", "target")
    assert explorer.card("id")["role"] == "unused"
    explorer.give("sepal_width", "unused")
    assert explorer.data.inputs == ["sepal_length", "petal_length", "petal_width"]
    explorer.give("id", "input")
    assert "id" in explorer.data.prepare().preparation.input_names


def test_choosing_keeps_the_plugins_and_leaves_the_given_data_alone(explore):
    data = nl.samples.iris() | nl.Normalizer(-1, 1)
    explorer = explore(data)
    explorer.give("petal_width", "target")
    assert data.targets == ["species"]
    assert explorer.data.plugins == data.plugins
    assert explorer.card("sepal_width")["treatment"] == "Normalizer"


def test_a_choice_that_cannot_be_trained_on_can_be_clicked_back(explore):
    explorer = explore(nl.samples.moons())
    explorer.give("x", "unused")
    explorer.send_gesture("set_role", column=1, role="unused")
    assert explorer.message.value or explorer.widget.advice["lines"]
    explorer.give("x", "input")
    explorer.give("y", "input")
    assert explorer.data.inputs == ["x", "y"]
    assert explorer.widget.advice["lines"] == []


def test_refusals_say_what_to_do(explore):
    with pytest.raises(ValueError, match="no table yet"):
        _ = explore().data
    with pytest.raises(ValueError, match="a Data, a DataFrame"):
        explore(3)
    with pytest.raises(ValueError, match="each of the 150 rows"):
        explore(nl.samples.iris()).select([1, 2])
