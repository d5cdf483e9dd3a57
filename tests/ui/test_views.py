"""What every view promises, on every kind of experiment."""

import threading

import numpy as np
import pytest

import nblab as nl
from nblab.ui import frames
from nblab.ui.catalogue import VIEWS
from nblab.ui.core import widget_pictures
from nblab.ui.sheets.settings import Menu
from nblab.ui.views.comparison import Comparison
from tests.ui import experiments
from tests.ui.panels import gesture, moons, open_widgets

SHEETS = [
    *(nl.NetView, nl.Boundary, nl.Forecast, nl.Confusion, nl.Predicted),
    *(nl.Histograms, nl.TryARow, nl.Chart, nl.Timeline),
]
every_sheet = pytest.mark.parametrize("kind", SHEETS, ids=lambda kind: kind.__name__)


@pytest.mark.parametrize("kind", [nl.Confusion, Comparison])
def test_a_view_reads_whole_while_another_thread_draws_it(kind, monkeypatch):
    (exp := moons()).train(2)
    view, begun, read = kind(exp), threading.Event(), threading.Event()
    before = view.caption, view.note, view.key, view.frame
    monkeypatch.setattr(view, "compose", lambda: (begun.set(), read.wait(30)))
    (drawer := threading.Thread(target=view.refresh)).start()
    assert begun.wait(30)
    meanwhile = view.caption, view.note, view.key, view.frame
    read.set()
    drawer.join()
    assert any(before)
    assert meanwhile == before


def size_sent(view):
    return len(repr(view.widget.get_state(["scene", "frame", "controls"])))


@pytest.mark.parametrize("make", experiments.EVERY, ids=lambda make: make.__name__)
def test_each_view_draws_every_choice_or_says_why_not_and_changes_nothing(make):
    exp, unwatched = make(), make()
    exp.train(1)
    for kind in SHEETS:
        view = kind(exp)
        assert view.note == kind.unsuited(exp)
        menus = [(name, s) for name, s in kind.settings().items() if isinstance(s, Menu)]
        for name, setting in [] if view.note else menus:
            for number in range(len(setting.choices(view)))[:4]:
                gesture(view, name, number)
                assert (view.message.value, view.note) == ("", ""), (kind, name, number)
        assert view.message.value == ""
        view.close()
    exp.train(1)
    unwatched.train(2)
    np.testing.assert_equal(dict(exp.weights), dict(unwatched.weights))


@pytest.mark.parametrize(
    ("make", "titles"),
    [
        (experiments.spiral, {"Boundary", "Confusion", "Try a row"}),
        (experiments.curve, {"Boundary", "Predicted", "Try a row", "Worksheet", "Hidden units"}),
        (experiments.elman, {"Forecast", "Predicted"}),
    ],
)
def test_the_catalogue_offers_what_suits(make, titles):
    exp = make()
    offered = {title for title, entry in VIEWS.items() if entry.suits(exp)}
    assert offered == titles | {
        "Net",
        "Error",
        "Histograms",
        "Doctor",
        "Importance",
        "Error surface",
    }


@every_sheet
def test_a_half_built_net_is_a_sentence_and_the_view_recovers(kind):
    exp = experiments.windows() if kind in (nl.Forecast, nl.Predicted) else moons()
    view, last = kind(exp), exp.net.output.name
    exp.net.disconnect("tanh", last)
    view.refresh()
    assert kind is nl.Timeline or "tanh" in view.note + view.caption
    assert view.message.value == ""
    exp.net.connect("tanh", last)
    view.refresh()
    assert view.note + view.message.value == ""


@every_sheet
def test_an_experiment_loaded_without_its_rows_breaks_no_view(kind, tmp_path):
    nl.save(moons(), tmp_path / "bare.nblab", data=False)
    view = kind(nl.load(tmp_path / "bare.nblab"))
    assert view.message.value == ""
    assert kind is nl.Timeline or view.note + view.caption


@pytest.mark.parametrize("make", [experiments.convolution, experiments.elman])
def test_each_view_has_a_picture(make):
    exp = make()
    exp.train(2)
    exp.branch()
    for kind in SHEETS:
        figures = widget_pictures.parts_of(kind(exp))
        assert figures
        assert all(bool(figure.axes) == kind.suits(exp) for figure in figures), kind


@pytest.mark.parametrize("kind", [nl.NetView, nl.Boundary, nl.Predicted, nl.Histograms, nl.Chart])
def test_what_is_sent_does_not_grow_with_the_data_or_the_net(kind):
    def view(rows, units):
        x = np.random.default_rng(0).normal(size=(rows, 3))
        layers = nl.Tanh(units), nl.Tanh(units), nl.Linear()
        return kind(experiments.chain(nl.Data(x, x.sum(axis=1)), *layers))

    assert size_sent(view(50_000, 400)) < 1.3 * size_sent(view(5_000, 40))


def test_a_very_wide_net_has_no_plane_but_is_drawn():
    x = np.random.default_rng(0).normal(size=(20, 5001))
    exp = experiments.chain(nl.Data(x, x[:, 0], scale=None), nl.Linear())
    assert "up to 5,000 inputs" in nl.Boundary(exp).note
    assert nl.NetView(exp).scene["style"] == "row"


def test_a_refused_setting_is_named_and_leaves_nothing_behind():
    exp = experiments.penguins()
    before = open_widgets()
    with pytest.raises(ValueError, match=r"Boundary's across must be one of 'PCA 1', .*'beak'"):
        nl.Boundary(exp, across="beak")
    with pytest.raises(ValueError, match="no setting 'accross'. It has across"):
        nl.Boundary(exp, accross="year")
    assert open_widgets() == before
    assert not frames.FrameScheduler.views_of(exp)
    view = nl.Boundary(exp, across="year")
    with pytest.raises(ValueError, match="up must be"):
        view.set(across="body_mass_g", up="body_mass_g")
    assert view.across == "year"


def test_the_page_can_call_only_what_a_view_offers():
    view = nl.Histograms(moons())
    gesture(view, "close")
    assert view.comm is not None


def test_a_hidden_view_is_not_drawn_until_it_is_seen_again():
    exp = moons()
    view = nl.NetView(exp)
    view.sensor.visibility, before = "hidden", view.frame
    exp.train(5)
    view.scheduler._frame()
    assert view.frame["numbers"] == before["numbers"]
    view.sensor.visibility = "visible"
    view.scheduler._frame()
    assert view.frame["numbers"] != before["numbers"]
