"""The views of a population, alone and in a Lab."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.ui import default_views
from nblab.ui.core import theme, widget_pictures
from nblab.ui.core.plots import points_of
from nblab.ui.views.populations.error_band import SHARES, quantiles
from tests.ui import experiments
from tests.ui.panels import FOREVER, drawn, eventually, gesture, moons, open_widgets

SHEETS = [nl.ErrorBand, nl.Leaderboard, nl.Boundaries, nl.OptionPlot]


@pytest.fixture(scope="module")
def population():
    made = nl.Population(moons(), {"hidden": [(4, 4), 1, 6]}, seeds=8)
    made.train(20)
    return made


def leaderboard(population, **settings):
    view = nl.Leaderboard(population, **settings)
    view.baselines.wait()
    view.refresh()
    return view


def seeded(lab):
    lab.controls.buttons["20 seeds"].click()
    lab.population.wait()
    lab.refresh()
    return lab


@settings(max_examples=30)
@given(st.lists(st.floats(0, 1e6) | st.just(np.nan), max_size=9), st.floats(0, 1e6))
def test_the_bands_edges_are_numpys_quantiles(others, one):
    values = np.array([[*others, one]])
    np.testing.assert_allclose(quantiles(values), np.nanquantile(values, SHARES, axis=1), atol=1e-6)


def test_the_band_is_made_of_the_members_own_histories(population):
    errors = np.array([member.history["validation_error"] for member in population])
    band = nl.ErrorBand(population)
    np.testing.assert_allclose(drawn(band, "line", theme.VALIDATION)[:, 1], np.median(errors, 0))
    low = drawn(band, "area", theme.VALIDATION)[:20, 1]
    np.testing.assert_allclose(low, np.quantile(errors, 0.1, axis=0))


def test_the_leaderboard_has_the_baselines_at_their_places(population):
    view = leaderboard(population, top=25)
    rows, column = view.frame["rows"], view.frame["ranks_by"]
    scores = {row["cells"][1]: float(row["cells"][column]) for row in rows}
    assert list(scores.values()) == sorted(scores.values())
    assert [row["member"] for row in rows if "member" in row] == population.ranking
    expected = nl.baselines(population.experiment).rmse.drop("net")
    assert {name: scores[name] for name in expected.index} == pytest.approx(dict(expected), 1e-3)
    beaten = (population.results.validation_error < expected.min()).sum()
    assert view.caption.startswith(f"{beaten} of 24 nets beat")


def test_a_short_leaderboard_accounts_for_every_member(population):
    rows = leaderboard(population).frame["rows"]
    listed = [row["member"] for row in rows if "member" in row]
    assert listed == [*population.ranking[:8], population.ranking[-1]]
    assert sum(int(row["cells"][1].split()[0]) for row in rows if row["kind"] == "gap") == 24 - 9


def test_each_small_boundary_is_that_members_own(population):
    view = nl.Boundaries(population)
    tiles = view.frame["tiles"]
    assert [tiles[0]["member"], tiles[-1]["member"]] == population.ranking[::23]
    for tile in tiles[::19]:
        field = tile["marks"][0]
        centres = (np.arange(field["side"]) + 0.5) / field["side"]
        x, y = (axis["low"] + centres * (axis["high"] - axis["low"]) for axis in view.scene["axes"])
        grid = np.column_stack([side.ravel() for side in np.meshgrid(x, y[::-1])])
        expected = population[tile["member"]].predict(grid, probabilities=True).argmax(axis=1)
        assert (np.frombuffer(field["shades"], np.uint8)[::2] == expected).mean() > 0.998
    assert len({tile["marks"][0]["shades"] for tile in tiles}) == 20


def test_options_keep_their_order_and_each_dot_its_member(population):
    view, results = nl.OptionPlot(population), population.results
    labels = view.plot.across["labels"]
    assert labels == ["4-4", "1", "6"]
    members = np.frombuffer(view.frame["members"], np.int32)
    x, y = drawn(view, "dot", theme.VALIDATION).T
    assert [labels[round(place)] for place in x] == results.hidden[members].tolist()
    np.testing.assert_array_equal(y, results.validation_error[members])


def test_members_that_diverge_are_rows_and_never_points():
    exp = experiments.chain(experiments.curve().data, nl.ReLU(4), nl.Linear(), optimizer=nl.SGD(1))
    population = nl.Population(exp, {"learning_rate": [0.01, 1e6]}, seeds=2)
    population.train(10)
    assert sum("diverged" in row["cells"] for row in leaderboard(population).frame["rows"]) == 2
    assert len(nl.Boundaries(population).frame["tiles"]) == 2
    assert "2 that diverged" in nl.OptionPlot(population).caption
    assert all(np.isfinite(points_of(mark)).all() for mark in nl.ErrorBand(population).plot.marks)


@pytest.mark.parametrize(
    "make",
    [experiments.xor, experiments.elman, experiments.stream, experiments.kohonen]
    + [
        pytest.param(make, marks=pytest.mark.full)
        for make in (experiments.penguins, experiments.two_headed, experiments.switch)
    ],
    ids=lambda make: make.__name__,
)
def test_every_view_draws_or_says_why_not_and_changes_nothing(make):
    population, unwatched = (nl.Population(make(), seeds=2) for _ in range(2))
    board = default_views.view(population)
    views = [board.scores, *board.shown.values(), nl.OptionPlot(population)]
    for epochs in 0, 1, 2:
        population.train(epochs)
        board.shown["Leaderboard"].baselines.wait()
        for view in views:
            view.refresh()
            assert view.message.value == ""
    assert not any(view.note for view in views[1:])
    assert "could not" not in board.shown["Leaderboard"].caption
    unwatched.train(3)
    assert population.results.equals(unwatched.results)


def test_clones_name_their_parents_and_the_dropped_say_so():
    population = nl.Population(moons(), {"learning_rate": [0.01, 0.1]}, folds=2)
    population.train(2)
    best = population.ranking[0]
    population.keep(1)
    population.clone(best, {"learning_rate": 0.05})
    frame = leaderboard(population).frame
    rows = [dict(zip(frame["titles"], row["cells"], strict=True)) for row in frame["rows"]]
    told = {row["model"]: (row["parent"], row["status"]) for row in rows}
    assert (told["member 2"], told[f"member {1 - best}"]) == ((str(best), ""), ("", "dropped"))


def test_a_lab_on_a_world_has_no_error_plot_but_gets_the_band():
    lab = nl.Lab(experiments.chain(nl.CartPole(), nl.Softmax()), epochs=2, views=[])
    lab.run_seeds(2).wait()
    lab.refresh()
    assert len(drawn(lab.errors, "line")) == 2
    assert "reward" in lab.shown["Leaderboard"].caption


def test_each_view_has_a_picture(population):
    for kind in SHEETS:
        figures = widget_pictures.parts_of(kind(population))
        texts = [text.get_text() for figure in figures for text in figure.texts]
        assert not any("no picture" in text for text in texts)
        assert {"trees", "member 0"} & set(texts) or figures[0].axes


def test_a_view_refuses_what_is_no_population():
    with pytest.raises(ValueError, match=r"Leaderboard needs a Population.*seeds=20"):
        nl.Leaderboard(moons())


def test_in_a_cell_a_member_opens_in_a_lab_underneath_and_nothing_is_left_behind(population):
    before = open_widgets()
    board = default_views.view(population)
    for member in 3, 5:
        gesture(board.shown["Boundaries"], "open_member", member)
        assert board.lab.experiment is population[member]
    board.close()
    assert open_widgets() == before


def test_twenty_seeds_turn_the_error_plot_into_a_band_and_back():
    exp, before = moons(), open_widgets()
    lab = seeded(nl.Lab(exp, epochs=5))
    assert (len(lab.population), lab.population.epoch, exp.epoch) == (20, 5, 0)
    exp.train(3)
    np.testing.assert_array_equal(drawn(lab.errors, "dash")[:, 1], exp.history.validation_error)
    lab.views[-3].buttons["Close"].click()
    assert (lab.population, type(lab.errors)) == (None, nl.ErrorPlot)
    seeded(lab).open_member(2)
    lab.close()
    assert open_widgets() == before


def test_an_opened_member_trains_on_and_the_users_own_work_is_kept(tmp_path):
    file = tmp_path / "work.nblab"
    nl.save(moons(), file)
    lab = seeded(nl.Lab(file, epochs=5, pace=None))
    own, lab.epochs = lab.experiment, 7
    lab.editor.do("add", kind="ReLU")  # Half-built, so only the editor has it.
    gesture(lab.shown["Leaderboard"], "open_member", 4)
    member = lab.experiment
    lab.controls.buttons["Continue"].click()
    member.wait()
    assert (member.name, member.epoch, lab.population.epoch) == ("member 4", 12, 5)
    lab.population.train(1)
    assert lab.open_member(1).epoch == 6
    assert lab.open_member(4) is member
    assert lab.open_member(None) is own
    assert "relu" in [layer.name for layer in lab.bench.net.layers]
    lab.open_member(4)
    lab.close()
    assert nl.load(file).epoch == 0


@pytest.mark.parametrize("ending", ["Stop", "close"])
def test_stop_keeps_what_has_finished(ending):
    lab = nl.Lab(moons(), epochs=FOREVER)
    population = lab.run_seeds(3)
    eventually(lambda: population.epoch)
    lab.refresh()
    lab.close() if ending == "close" else lab.controls.buttons["Stop"].click()
    assert not population.running
    assert population.best.epoch > 0


def test_the_button_obeys_hide_and_lock():
    assert nl.Lab(moons(), lock=["20 seeds"]).controls.buttons["20 seeds"].disabled
    assert nl.Lab(moons(), hide="20 Seeds").controls.buttons["20 seeds"].layout.display == "none"
    lab = seeded(nl.Lab(moons(), epochs=1, hide=["Boundary", "Error"], lock=["Momentum"]))
    assert set(lab.shown) == {"Net", "Leaderboard"}
    lab.open_member(0)
    assert lab.controls.fields["Momentum"].disabled


def test_a_lab_takes_a_population_and_drops_it_with_its_experiment(population):
    lab = nl.Lab(population)
    assert lab.experiment is population.experiment
    assert "Error by hidden" in lab.shown
    with pytest.raises(ValueError, match="at most 23"):
        lab.open_member(24)
    lab.editor.do("new")
    assert lab.population is None
    lab.close()
