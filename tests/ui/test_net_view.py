import numpy as np
import pytest

import nblab as nl
from nblab.ui import default_views
from nblab.ui.views.net import net_diagram
from tests.ui import experiments
from tests.ui.panels import gesture, moons


def layers_of(view):
    return {layer["name"]: layer for layer in view.scene["layers"]}


def pictures(view, name, kind="responses"):
    """A layer's pictures in its own values, and the step that they were rounded to."""
    at, *shape, peaks = view.frame[kind][list(layers_of(view)).index(name)]
    shades = np.frombuffer(view.frame["tiles"], np.int8, np.prod(shape), at)
    return shades.reshape(shape) * np.reshape(peaks, (-1, 1, 1)) / 127, max(peaks) / 127


@pytest.mark.parametrize("make", [experiments.spiral, experiments.digits, experiments.sequences])
def test_every_number_drawn_is_the_weight_that_its_patch_names(make):
    exp = make()
    exp.train(2)
    view = nl.NetView(exp)
    numbers = np.frombuffer(view.frame["numbers"], np.float32)
    patches = [patch for link in view.scene["links"] for patch in link["patches"]]
    assert {patch["name"] for patch in patches} == {n for n in exp.weights if "->" in n}
    for patch in patches + [layer["bias"] for layer in view.scene["layers"] if layer["bias"]]:
        array = exp.weights[patch["name"]]
        expected = array.reshape(-1, array.shape[-1])[np.ix_(patch["rows"], patch["columns"])]
        np.testing.assert_array_equal(numbers[patch["at"] :][: expected.size], expected.ravel())


def test_a_heat_map_is_the_neurons_function_of_the_plane():
    exp = moons()
    exp.train(20)
    view = nl.NetView(exp)
    (x, y), _ = pictures(view, "input")
    assert (np.diff(x, axis=1) > 0).all()
    assert (np.diff(y, axis=0) < 0).all()
    sums = np.dstack([x, y]) @ exp.weights["input -> tanh"] + exp.weights["tanh bias"]
    np.testing.assert_allclose(
        pictures(view, "tanh")[0], np.tanh(sums).transpose(2, 0, 1), atol=0.04
    )


@pytest.mark.parametrize(
    ("make", "layer", "images"),
    [
        (experiments.digits, "relu", lambda w: w["input -> relu"].T.reshape(-1, 8, 8)[:7]),
        (experiments.convolution, "convolution", lambda w: w["convolution filters"][:, 0]),
    ],
)
def test_filters_are_the_weights_as_images(make, layer, images):
    exp = make()
    expected = images(exp.weights)
    expected = expected / abs(expected).max(axis=(1, 2), keepdims=True)
    view = nl.NetView(exp, row=3)
    np.testing.assert_allclose(pictures(view, layer, "filters")[0], expected, atol=0.005)
    image, step = pictures(view, "input")
    np.testing.assert_allclose(image.ravel(), exp.prepared.train.x[3], atol=step)


def test_editing_a_weight_changes_that_one_and_is_in_the_code():
    exp = moons()
    view, expected = nl.NetView(exp), {name: w.copy() for name, w in exp.weights.items()}
    gesture(view, "set_weight", "tanh -> softmax", [3, 1], -2.5)
    view.set_weight("tanh bias", 4, 1)
    expected["tanh -> softmax"][3, 1], expected["tanh bias"][4] = -2.5, 1
    rebuilt = {}
    exec(nl.to_code(exp), rebuilt)
    for each in (exp, rebuilt["exp"]):
        np.testing.assert_equal(dict(each.weights), expected)
    for index, value in (([5, 0], 1), ([0], 1), ([0, 0], 1e39), ([0, 0], None)):
        gesture(view, "set_weight", "tanh -> softmax", index, value)
        assert "alert" in view.message.value
    np.testing.assert_equal(dict(exp.weights), expected)


def test_links_point_right_and_a_large_layer_is_summarised():
    net = nl.Net(nl.Input(), nl.Tanh(500, name="wide"), nl.Softmax())
    net.connect("input", net.add(nl.ReLU(3, name="side")))
    net.connect("side", "wide")
    net.connect("input", "softmax")
    view = nl.NetView(nl.Experiment(net, nl.samples.iris()))
    layers = view.scene["layers"]
    assert [layer["column"] for layer in layers] == [0, 2, 3, 1]
    assert layers[1]["shown"] <= net_diagram.UNITS
    assert layers[2]["units"] == ["setosa", "versicolor", "virginica"]
    styles = {link["name"]: link["style"] for link in view.scene["links"]}
    assert (styles["input -> wide"], styles["input -> side"]) == ("band", "wires")


def test_loops_nesting_and_several_ends():
    elman = nl.NetView(experiments.elman())
    assert layers_of(elman)["context"]["column"] == 0
    assert [k["name"] for k in elman.scene["links"] if k["style"] == "loop"] == ["tanh -> context"]
    assert layers_of(nl.NetView(experiments.nested()))["nested/tanh2"]["column"] == 3
    ends = layers_of(nl.NetView(experiments.two_headed()))
    assert [ends[name]["units"] for name in ("b", "total")] == [["b[0]", "b[1]"], ["total"]]


def test_a_net_alone_is_drawn_as_it_is_edited_up_to_a_limit():
    net = nl.Net()
    panel = default_views.view(net)
    net.add(nl.Input(3))
    assert [layer["count"] for layer in panel.widget.scene["layers"]] == [3]
    assert panel.picture().axes
    deep = default_views.view(nl.Net(nl.Input(), *(nl.Tanh(2) for _ in range(net_diagram.LAYERS))))
    assert "61 layers" in deep.widget.head["note"]
