import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import nblab as nl
from nblab.ui.core.plots import points_of
from nblab.ui.explorer.listings import _worst
from nblab.ui.explorer.plot_columns import PlotColumn
from nblab.ui.explorer.tabs import outline


def place(axis, value):
    """Where a value lies, read off the ticks as a person would."""
    return np.polyval(np.polyfit(list(map(float, axis["labels"])), axis["ticks"], 1), value)


@pytest.fixture
def large():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(20_000, 3)).round(2), columns=["a", "b", "c"])
    frame.loc[::7, "b"] = np.nan
    return frame


def test_dots_lie_where_the_ticks_say(explore):
    explorer = explore(nl.samples.iris())
    plot = explorer.widget.view["plots"][0]
    expected = place(plot["axes"][0], explorer.data.frame[plot["axes"][0]["name"]])
    np.testing.assert_allclose(np.sort(points_of(plot["marks"][-1])[:, 0]), np.sort(expected), 1e-5)


def test_a_brush_selects_among_all_rows_and_links_dots_histograms_and_table(explore, large):
    explorer = explore(large)
    plot = explorer.widget.view["plots"][0]
    box = [*place(plot["axes"][0], [-0.505, 1.005]), *place(plot["axes"][1], [0.005, 2.005])]
    explorer.do("brush", plot=plot["name"], box=box)
    inside = large[large.a.between(-0.505, 1.005) & large.b.between(0.005, 2.005)]
    pd.testing.assert_frame_equal(explorer.selection, inside)
    assert len(explorer.data) == len(large)
    assert sum(explorer.card("c")["selected"]) == len(inside)
    xs = points_of(explorer.widget.view["plots"][0]["marks"][-1])[:, 0]
    assert box[0] <= xs.min() < xs.max() <= box[1]
    explorer.do("turn_rows", page=2)
    assert [int(row[0]) for row in explorer.widget.table["rows"]] == list(inside.index[16:24])
    explorer.do("brush", plot=None, box=None)
    assert explorer.selection.empty


def test_what_is_sent_does_not_grow_with_the_rows(explore, large):
    def size(frame):
        explorer = explore(frame)
        explorer.do("show_tab", tab="Series")
        return len(json.dumps(explorer.widget.view, default=bytes.hex))

    assert size(pd.concat([large] * 5, ignore_index=True)) < 1.05 * size(large)


def test_histogram_and_gaps_agree_with_numpy(explore):
    frame = nl.samples.penguins().frame
    explorer = explore(frame)
    card = explorer.card("bill_length_mm")
    assert card["counts"] == np.histogram(frame["bill_length_mm"].dropna(), 24)[0].tolist()
    assert (card["gaps"], card["ends"]) == ("2 gaps", ["32.1", "59.6"])
    assert explore({"n": range(100, 150)}).card("n")["counts"] == [3] * 16 + [2]
    card = explorer.card("island")
    assert dict(zip(card["bins"], card["counts"], strict=True)) == dict(frame.island.value_counts())


def test_correlations_agree_with_pandas_and_a_click_plots_the_pair(explore):
    explorer = explore(nl.samples.iris())
    explorer.do("show_tab", tab="Correlations")
    view = explorer.widget.view
    np.testing.assert_allclose(view["matrix"], explorer.data.frame[view["names"]].corr(), atol=1e-5)
    explorer.do("compare", x=3, y=0)
    plot = explorer.widget.view["plots"][0]
    assert [axis["name"] for axis in plot["axes"]] == ["petal_width", "sepal_length"]


def test_components_agree_with_scikit_learn(explore):
    explorer = explore(nl.samples.iris())
    explorer.do("show_tab", tab="PCA")
    standard = scale(explorer.data.frame.iloc[:, :4])
    peer = PCA().fit(standard)
    shares = [share for _, share in explorer.widget.view["shares"]]
    np.testing.assert_allclose(shares, peer.explained_variance_ratio_, atol=1e-6)
    for column, scores in zip(explorer._open.axes("PCA"), peer.transform(standard).T, strict=False):
        assert abs(np.corrcoef(column.values, scores)[0, 1]) > 0.9999


def test_a_thinned_series_keeps_its_spikes():
    xs, ys = np.linspace(0.04, 0.96, 100_000), np.full(100_000, 0.5)
    ys[[12_345, 77_777, 5]] = 0.9, 0.1, np.nan
    line_xs, line_ys = outline(xs, ys)
    assert len(line_xs) <= 2_000
    assert line_xs[line_ys.argmax()] == pytest.approx(xs[12_345], abs=1e-3)
    assert (line_ys.min(), line_ys.max()) == (0.1, 0.9)


def test_many_columns_come_a_page_at_a_time(explore):
    explorer = explore(nl.samples.digits())
    explorer.do("turn_columns", page=2)
    assert explorer.widget.table["header"][1:] == explorer.data.header[48:]
    assert explorer.card("digit")["role"] == "target"


@given(st.lists(st.integers(0, 5), max_size=30), st.integers(0, 3))
def test_pages_of_the_worst_rows_are_those_of_a_full_sort(errors, page):
    start = min(page, max(len(errors) - 1, 0) // 8) * 8
    column = PlotColumn(pd.Series(errors, dtype=float), 0)
    expected = sorted(range(len(errors)), key=lambda row: -errors[row])[start : start + 8]
    assert _worst(column, np.arange(len(errors)), start, start + 8).tolist() == expected


CELLS = {
    float: st.floats(-1e30, 1e30) | st.sampled_from([np.nan, np.inf]),
    "int64": st.integers(-(2**62), 2**62),
    "Int64": st.integers(0, 3) | st.none(),
    "boolean": st.booleans() | st.none(),
    "category": st.text(max_size=2) | st.none(),
    object: st.text(max_size=2) | st.integers(0, 2) | st.none(),
    "datetime64[ns]": st.datetimes(pd.Timestamp("1800"), pd.Timestamp("2200")) | st.none(),
}


@st.composite
def frames(draw):
    rows = draw(st.integers(1, 15))
    kinds = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4))
    cells = [draw(st.lists(CELLS[kind], min_size=rows, max_size=rows)) for kind in kinds]
    return pd.DataFrame({i: pd.Series(cells[i], dtype=kind) for i, kind in enumerate(kinds)})


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(frame=frames())
def test_any_table_can_be_looked_at_and_sent_as_json(explore, frame):
    explorer = explore(frame)
    explorer.do("set_role", column=0, role="target")
    explorer.do("brush", plot="the first plot", box=[0.2, 0.9, 0, 1])
    for tab in explorer.widget.view["tabs"]:
        explorer.do("show_tab", tab=tab)
        page = explorer.widget
        json.dumps([page.view, page.cards, page.table], allow_nan=False, default=bytes.hex)
    explorer.close()
