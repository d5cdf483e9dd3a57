import ipywidgets
import pandas as pd
import pytest

import nblab as nl
from nblab.data import plugins
from nblab.ui.core.forms import Form
from nblab.ui.default_views import view

NEEDED = {"Apply": [abs], "Windows": [3], "MovingAverage": [3], "Select": ["island"], "PCA": [2]}


def parts(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from parts(child)


def html(widget):
    return "".join(part.value for part in parts(widget) if isinstance(part, ipywidgets.HTML))


def after(widget):
    return html(widget).split('<div class="after">')[1]


def controls(widget):
    return next(part for part in parts(widget) if isinstance(part, Form)).controls


def test_data_shows_rows_treatment_and_chain():
    shown = html(view(nl.samples.penguins() | nl.Log(columns="body_mass_g")))
    for expected in ("344 rows", "<td>39.1</td>", "<td>Log, Standardize, Impute</td>", ">OneHot<"):
        assert expected in shown


@pytest.mark.parametrize("name", sorted(set(plugins.__all__) - {"Plugin"}))
def test_every_plugin_shows_before_and_after_on_its_own(name):
    plugin = getattr(plugins, name)(*NEEDED.get(name, []))
    assert "<svg" in html(view(plugin))
    assert plugin.data is None


def test_a_control_changes_the_plugin_the_picture_and_the_data():
    normalizer = nl.Normalizer(0, 1)
    data = nl.Data({"size": [10.5, 20, 40]}) | normalizer
    panel, whole = view(normalizer), view(data)
    controls(panel)["high"].value = 7.5
    assert data.preview()["size"].max() == 7.5
    assert "<small>7.5</small>" in after(panel)
    assert "high=7.5" in html(whole)


def test_only_the_columns_that_change_are_drawn():
    data = nl.Data({"kept": [1.5, 2, 3, 4], "smoothed": [1.5, 5, 2, 8]})
    drawn = after(view(data | nl.MovingAverage(2, columns="smoothed")))
    assert "<figcaption>smoothed" in drawn
    assert "<figcaption>kept" not in drawn


def test_a_setting_that_does_not_suit_the_data_is_explained_and_can_be_undone():
    data = nl.samples.iris() | nl.Standardize()
    panel = view(data.plugins[0])
    controls(panel)["columns"].value = "petal_widht"
    assert "Did you mean" in html(panel)
    controls(panel)["columns"].value = "petal_width"
    assert "<figcaption>petal_width" in after(panel)


def test_names_and_cells_stay_text():
    frame = pd.DataFrame({"<b id=a>": ["<b id=b>", "<b id=c>"] * 3, "y": range(6)})
    shown = html(view(nl.Data(frame, target="y") | nl.OneHot(columns="<b id=a>")))
    assert "<b id" not in shown
    assert "&lt;b id=b&gt;" in shown
