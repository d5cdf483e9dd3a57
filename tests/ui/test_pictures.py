import numpy as np
import pandas as pd
import pytest

import nblab as nl
from nblab.ui import boundary, error_plot, net_view, theme
from tests.ui.panels import moons, text_of


def test_the_curves_are_the_history_with_a_gap_where_validation_was_off():
    exp = moons()
    for validating in (True, False, True, False):
        exp.validating = validating
        exp.train(3)
    plot = nl.ErrorPlot(exp)
    np.testing.assert_array_equal(plot.curves["error"].x, range(1, 13))
    np.testing.assert_allclose(plot.curves["error"].y, exp.history.error, rtol=1e-6)
    held_out = plot.curves["validation_error"].y
    np.testing.assert_allclose(held_out, exp.history.validation_error[:9], rtol=1e-6)


def test_a_turned_knob_is_marked_at_its_epoch():
    exp = moons()
    exp.learning_rate = 0.02
    exp.train(4)
    exp.learning_rate = 0.5
    exp.train(6)
    plot = nl.ErrorPlot(exp)
    assert set(plot.turns.x) == {4}
    assert [text for each in plot.captions for text in each.text] == ["learning rate 0.5"]


def test_the_plot_stays_bounded_in_a_very_long_run_with_many_changes():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Sigmoid()), nl.samples.xor())
    for turn in range(1000):
        exp.learning_rate = 0.01 + turn * 1e-6
        exp.train(300)
    plot = nl.ErrorPlot(exp)
    assert 200 < len(plot.curves["error"].x) <= error_plot.POINTS
    assert plot.curves["error"].x[-1] == 300_000
    assert len(set(plot.turns.x)) <= 61


def test_an_error_of_zero_has_a_place_on_the_log_scale():
    data = nl.Data(np.zeros((4, 1)), np.zeros(4), scale=None)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data)
    exp.train(2)
    assert exp.latest["error"] == 0
    curve = nl.ErrorPlot(exp).curves["error"]
    assert 0 < curve.scales["y"].min < curve.y.min()


def test_wires_keep_the_sign_and_the_order_of_the_weights():
    exp = moons()
    exp.train(20)
    weights = np.concatenate([w.ravel() for name, w in exp.weights.items() if "->" in name])
    wires = np.frombuffer(nl.NetView(exp).drawing.strengths, np.int8)
    np.testing.assert_array_equal(np.sign(wires[wires != 0]), np.sign(weights[wires != 0]))
    assert np.count_nonzero(wires) >= 18
    assert (np.diff(wires[:10][np.argsort(weights[:10])].astype(int)) >= 0).all()


def test_every_link_of_a_graph_points_right_and_a_large_layer_is_summarised():
    net = nl.Net(nl.Input(), nl.Tanh(500, name="wide"), nl.Softmax())
    net.connect("input", net.add(nl.ReLU(3, name="side")))
    net.connect("side", "wide")
    net.connect("input", "softmax")
    layers = nl.NetView(nl.Experiment(net, nl.samples.iris())).drawing.plan["layers"]
    assert [layer["column"] for layer in layers] == [0, 2, 3, 1]
    assert layers[1]["size"] == 500
    assert layers[1]["shown"] <= net_view.UNITS
    assert layers[2]["units"] == ["setosa", "versicolor", "virginica"]


def test_a_half_built_net_is_drawn_with_what_is_wrong_and_recovers():
    lab = nl.Lab(moons())
    lab.experiment.net.disconnect("tanh", "softmax")
    lab.refresh()
    assert len(lab.net.drawing.plan["links"]) == 1
    assert "tanh" in lab.net.message.value
    lab.experiment.net.connect("tanh", "softmax")
    lab.refresh()
    assert '<div role="alert"' not in text_of(lab)


def cell_centres(scene):
    across, up = (np.linspace(a["low"], a["high"], 2 * boundary.CELLS + 1) for a in scene["axes"])
    points = [(x, y) for y in up[-2::-2] for x in across[1::2]]
    return pd.DataFrame(points, columns=[axis["name"] for axis in scene["axes"]])


@pytest.mark.parametrize(
    ("output", "species"), [(nl.Softmax(), 3), (nl.Tanh(), 3), (nl.Sigmoid(1), 2), (nl.Tanh(1), 2)]
)
def test_the_boundary_agrees_with_predict_and_its_legend(output, species):
    frame = nl.samples.penguins().frame
    frame = frame[frame.species.isin(["Adelie", "Gentoo", "Chinstrap"][:species])]
    data = nl.Data(frame, target="species", inputs=["bill_length_mm", "body_mass_g"])
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), output), data)
    exp.train(30)
    view = nl.Boundary(exp)
    scene = view.drawing.scene
    drawn = np.frombuffer(view.drawing.field, np.uint8)[::2]
    predicted = exp.predict(cell_centres(scene))
    assert predicted.nunique() == species
    for label in predicted.unique():
        colour = np.bincount(drawn[predicted == label]).argmax()
        assert np.mean((drawn == colour) == (predicted == label)) > 0.999
        assert theme.key({label: scene["colours"][colour]}, "dot") in text_of(view)
        own = frame[frame.species == label].dropna(subset=data.inputs)
        dots = [dot[:2] for rows in scene["dots"] for dot in rows if dot[2] == colour]
        assert sorted(dots) == sorted(own[data.inputs].to_numpy().tolist())


def test_validation_rows_given_apart_are_drawn_where_they_lie():
    apart = nl.samples.moons(300, seed=5)
    dots = nl.Boundary(moons(validation=apart)).drawing.scene["dots"][1]
    np.testing.assert_allclose(np.array(dots)[:, :2], apart.frame[apart.inputs])


def test_a_fitted_surface_follows_the_target_and_draws_few_of_many_rows():
    x = np.random.default_rng(0).uniform(0, 1000, (20_000, 2))
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.Data(x, x[:, 1]))
    exp.train(3)
    drawing = nl.Boundary(exp).drawing
    high = np.frombuffer(drawing.field, np.uint8)[::2].reshape(boundary.CELLS, -1)
    assert high[:47].all()
    assert not high[53:].any()
    assert [len(rows) for rows in drawing.scene["dots"]] == [boundary.DOTS] * 2


def test_many_inputs_have_no_boundary_until_the_advice_is_taken():
    net = nl.Net(nl.Input(), nl.Softmax())
    with pytest.raises(ValueError, match=r"two inputs.*gets 4 inputs.*nl.PCA\(2\)"):
        nl.Boundary(nl.Experiment(net, nl.samples.iris()))
    assert nl.Boundary(nl.Experiment(net, nl.samples.iris() | nl.PCA(2))).drawing.field


def test_labels_stay_text():
    frame = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [1.0, 0, 5, 2], "c": ["<i>", "&"] * 2})
    lab = nl.Lab(nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.Data(frame, target="c")))
    assert "</i>&lt;i&gt;" in text_of(lab)


def series():
    return nl.Data(pd.DataFrame({"level": np.sin(np.arange(90.0))}), target="level") | nl.Windows(2)


def stream():
    x = np.random.default_rng(0).normal(size=(200, 2))
    return nl.Stream(x, x.sum(axis=1))


def switch():
    return nl.Switch(first=nl.samples.moons(60), second=nl.samples.circle(90))


@pytest.mark.parametrize("data", [series, stream, switch])
def test_a_lab_works_on_every_kind_of_data(data):
    lab = nl.Lab(nl.Experiment(nl.Net(nl.Input(), nl.Tanh(3), nl.Linear()), data()))
    lab.experiment.train(2)
    lab.refresh()
    assert '<div role="alert"' not in text_of(lab)
    assert len(lab.errors.curves["error"].y) == 2
