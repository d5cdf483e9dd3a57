"""The views of the error surface and of importance."""

import numpy as np
import pytest

import nblab as nl
from nblab.ui import default_views
from nblab.ui.catalogue import VIEWS
from nblab.ui.core import widget_pictures
from nblab.ui.core.plots import points_of
from tests.ui import experiments
from tests.ui.panels import FOREVER, drawn, gesture, moons


def bowl(**options):
    data = nl.Data([0, 1, 2, 3], [1, 3, 5, 7], scale=None)
    exp = experiments.chain(data, nl.Linear(), validation=0)
    surface = nl.ErrorSurface(exp, **{"centre": (1, 0.5), "reach": 3} | options)
    return surface, default_views.view(surface)


@pytest.mark.parametrize("make", experiments.EVERY, ids=lambda make: make.__name__)
def test_each_draws_or_says_why_not(make):
    exp = make()
    for title in ("Error surface", "Importance"):
        view = VIEWS[title].make(exp)
        assert view.message.value == ""
        assert view.note == view.unsuited(exp)
        assert view.note or view.scene
        view.close()


def test_each_contour_lies_at_one_height_and_the_lowest_place_is_bluest():
    surface, view = bowl(points=81)
    field, contours = view.scene["ground"]
    points = points_of(contours)
    for line in np.split(points, np.flatnonzero(np.isnan(points[:, 0])))[3:-1:4]:
        heights = [surface.height(*place) for place in line[1::10]]
        assert heights == pytest.approx([heights[0]] * len(heights), rel=0.03)
    strength = np.frombuffer(field["shades"], np.uint8)[1::2].reshape(80, 80)
    row, column = np.argwhere(strength == strength.max()).mean(axis=0)
    assert (-2 + 6 * column / 79, 3.5 - 6 * row / 79) == pytest.approx((2, 1), abs=0.15)


def test_gestures_change_the_surface_and_python_changes_the_view():
    surface, view = bowl(racers=[nl.SGD(0.1), nl.Adam(0.1)])
    gesture(view, "start_at", [-1, 2])
    gesture(view, "set_rate", "Adam", 0.01)
    gesture(view, "choose", "steps", 30)
    assert (surface.start, surface.racers[1].learning_rate, surface.steps) == ((-1, 2), 0.01, 30)
    assert points_of(view.scene["trails"][0]) == pytest.approx(surface.tracks["SGD"].places)
    gesture(view, "choose", "steps", 0)
    assert "steps must be" in view.message.value

    surface.racers[0].learning_rate = 1
    assert view.key[0][0] == "SGD: diverged"
    assert ["diverged"] in [mark.get("texts") for mark in view.scene["finishes"]]
    assert abs(points_of(view.scene["trails"][0]) - (1, 0.5)).max() == pytest.approx(3)

    gesture(view, "zoom", 0.5)
    assert (surface.reach, surface.centre) == (1.5, pytest.approx((2, 1), abs=0.15))
    gesture(view, "choose", "across", 1)
    assert surface.cut.names == ("linear bias[0]", "input -> linear[0, 0]")
    assert [bool(figure.axes) for figure in widget_pictures.parts_of(view)] == [True, True]


def test_a_plane_that_cannot_be_drawn_says_so_and_can_be_left():
    _, view = bowl(racers=[])
    gesture(view, "choose", "plane", 2)
    assert "Train first" in view.note
    assert [control["label"] for control in view.widget.controls] == ["Over"]
    view.experiment.train(5)
    view.refresh()
    assert "projected" in view.caption
    assert view.note + view.message.value == ""


def test_in_a_run_the_surface_stays_and_the_net_moves_over_it():
    exp = moons()
    view = VIEWS["Error surface"].make(exp)
    scene, frame = view.scene, view.frame
    exp.start(FOREVER)
    try:
        with view.steady():
            exp.add_noise(0.5)
            view.refresh()
            assert view.scene == scene
            assert view.frame != frame
            assert "epoch 0's plane" in view.caption
    finally:
        exp.stop()
    exp.wait()
    view.refresh()
    assert view.scene["ground"] != scene["ground"]


@pytest.mark.parametrize("title", ["Error surface", "Importance"])
def test_a_half_built_net_and_absent_rows_are_sentences(title, tmp_path):
    exp = moons()
    nl.save(exp, tmp_path / "bare.nblab", data=False)
    view, bare = (VIEWS[title].make(each) for each in (exp, nl.load(tmp_path / "bare.nblab")))
    assert bare.note
    exp.net.disconnect("tanh", "softmax")
    view.refresh()
    assert "tanh" in view.note
    exp.net.connect("tanh", "softmax")
    view.refresh()
    assert view.note + view.message.value + bare.message.value == ""


def test_bars_are_the_result_that_was_shown_and_the_live_view_follows():
    exp = experiments.penguins()
    exp.train(20)
    found = nl.importance(exp)
    still, live = default_views.view(found), nl.ImportanceView(exp, score="accuracy")
    before = drawn(live, "area")
    exp.randomize()
    still.refresh()
    live.refresh()
    assert still.plot.up["labels"] == list(found.table.index)
    assert drawn(still, "area")[1::4, 0] == pytest.approx(found.table["importance"].to_numpy())
    assert np.diff(drawn(still, "line")[:2, 0]) == pytest.approx(2 * found.table["spread"].iloc[0])
    assert not np.array_equal(drawn(live, "area"), before)
    assert live.plot.across["name"] == "fall in accuracy"
