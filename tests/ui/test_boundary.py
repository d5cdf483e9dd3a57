import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

import nblab as nl
from nblab.ui.views import boundary
from tests.ui import experiments
from tests.ui.panels import drawn, moons


def cell_centres(view):
    axes = view.plot.across, view.plot.up
    across, up = (np.linspace(a["low"], a["high"], 2 * boundary.CELLS + 1) for a in axes)
    points = [(x, y) for y in up[-2::-2] for x in across[1::2]]
    return pd.DataFrame(points, columns=[axis["name"] for axis in axes])


def cell_colours(view):
    (field,) = view.plot.marks
    return np.take(field["colours"], np.frombuffer(field["shades"], np.uint8)[::2])


def agreement(view, predicted):
    legend = {name: colour for name, colour, _ in view.key}
    return np.mean(cell_colours(view) == pd.Series(predicted).map(legend))


@pytest.mark.parametrize(
    ("output", "species"), [(nl.Softmax(), 3), (nl.Tanh(), 3), (nl.Sigmoid(1), 2), (nl.Tanh(1), 2)]
)
def test_the_boundary_and_the_dots_agree_with_predict_and_the_legend(output, species):
    frame = nl.samples.penguins().frame.dropna()
    frame = frame[frame.species.isin(["Adelie", "Gentoo", "Chinstrap"][:species])]
    data = nl.Data(frame, target="species", inputs=["bill_length_mm", "body_mass_g"])
    exp = experiments.chain(data, nl.Tanh(4), output)
    exp.train(30)
    view = nl.Boundary(exp)
    predicted = exp.predict(cell_centres(view))
    assert predicted.nunique() == species
    assert agreement(view, predicted) > 0.999
    for label, colour, _ in view.key[:species]:
        dots = np.concatenate([drawn(view, kind, colour) for kind in ("dot", "ring")])
        own = frame[frame.species == label][data.inputs]
        assert sorted(dots.tolist()) == sorted(own.to_numpy().tolist())


def test_any_two_columns_are_a_plane_with_the_others_at_typical_values():
    exp = experiments.penguins()
    exp.train(30)
    view = nl.Boundary(exp, across="flipper_length_mm", up="bill_length_mm")
    train = exp.data.frame.iloc[exp.prepared.train.index]
    typical = dict(train.select_dtypes("number").median()) | dict(
        train[["island", "sex"]].mode().iloc[0]
    )
    points = cell_centres(view)
    rows = points.assign(**{name: v for name, v in typical.items() if name not in points})
    assert agreement(view, exp.predict(rows)) > 0.999


def test_many_inputs_are_shown_on_their_principal_plane():
    exp = experiments.chain(nl.samples.iris(), nl.Softmax(), validation=0)
    exp.train(30)
    view, pca = nl.Boundary(exp), PCA(2).fit(exp.prepared.train.x)
    expected = pca.transform(exp.prepared.train.x)
    np.testing.assert_allclose(np.sort(drawn(view, "dot"), 0), np.sort(expected, 0), atol=1e-4)
    outputs = exp.forward(pca.inverse_transform(cell_centres(view).to_numpy()))
    assert agreement(view, exp.prepared.preparation.classes[outputs.argmax(axis=1)]) > 0.999
    assert f"{pca.explained_variance_ratio_.sum():.0%}" in view.caption


def test_one_input_gives_a_curve_in_the_targets_own_units():
    exp = experiments.curve()
    exp.train(50)
    view = nl.Boundary(exp)
    x, y = drawn(view, "line").T
    np.testing.assert_allclose(y, exp.predict(pd.DataFrame({"hour": x})), atol=1e-3)
    rows = np.concatenate([drawn(view, "dot"), drawn(view, "ring")])
    np.testing.assert_allclose(rows[rows[:, 0].argsort()], exp.data.frame)


def test_the_plane_stops_at_the_data_where_a_plugin_would_refuse_more():
    x = np.random.default_rng(0).uniform(0.01, 50, (100, 2))
    view = nl.Boundary(experiments.chain(nl.Data(x, x[:, 0]) | nl.Apply(np.log), nl.Linear()))
    assert not view.note
    assert view.plot.across["low"] > 0


def test_validation_rows_given_apart_are_drawn_where_they_lie_unless_switched_off():
    apart = nl.samples.moons(300, seed=5)
    view = nl.Boundary(moons(validation=apart))
    np.testing.assert_allclose(np.sort(drawn(view, "ring"), 0), np.sort(apart.frame[["x", "y"]], 0))
    view.validation = False
    assert {mark["kind"] for mark in view.plot.fixed} == {"dot"}


def test_a_fitted_surface_follows_the_target_and_draws_few_of_many_rows():
    x = np.random.default_rng(0).uniform(0, 1000, (20_000, 2))
    exp = experiments.chain(nl.Data(x, x[:, 1]), nl.Linear())
    exp.train(3)
    view = nl.Boundary(exp)
    high = (cell_colours(view) == view.key[1][1]).reshape(boundary.CELLS, -1)
    assert high[:47].all()
    assert not high[53:].any()
    assert len(drawn(view, "dot")) == len(drawn(view, "ring")) == boundary.DOTS
