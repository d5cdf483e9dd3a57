"""Rows that tell of each other are not split at random."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nblab as nl
from nblab.data.splitting.group_split import first_duplicates


def sides(data, validation):
    prepared = data.prepare(validation)
    return (data.frame.iloc[rows.index] for rows in (prepared.train, prepared.validation))


def repeated_noise():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 6)), columns=list("abcdey"))
    frame["kind"] = random.choice(["p", "q", None], 200)
    return frame.sample(600, replace=True, random_state=0).assign(id=range(600))


@given(seed=st.integers(0, 999), width=st.integers(2, 11))
def test_copies_are_those_that_pandas_finds(seed, width):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(80, width))
    rows[:, 2:] = random.choice([0, 1, np.nan], (80, width - 2))
    rows = rows[np.r_[:80, random.integers(0, 80, 30)]]
    first = first_duplicates(list(rows.T))
    assert ((first != np.arange(110)) == pd.DataFrame(rows).duplicated()).all()
    np.testing.assert_array_equal(rows[first], rows)


def test_no_validation_row_has_a_copy_in_training_and_folds_score_each_row_once():
    data, scored = nl.Data(repeated_noise(), target="y"), []
    for validation in (0.25, *(nl.Fold(k, of=4) for k in range(4))):
        train, held = sides(data, validation)
        assert set(train.a).isdisjoint(held.a)
        assert len(train) + len(held) == 600
        assert 110 < len(held) < 190
        scored.append(held.id)
    assert sorted(pd.concat(scored[1:])) == list(range(600))


def test_copies_do_not_make_noise_look_learnable():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.Data(repeated_noise(), target="y"))
    assert nl.baselines(exp, models="trees").r2["trees"] < 0


def test_rows_that_recur_by_chance_are_on_both_sides():
    x = np.random.default_rng(0).integers(0, 2, (2000, 6))
    train, held = sides(nl.Data(x, x.sum(axis=1) % 2), 0.2)
    assert len(train.drop_duplicates()) == 64
    assert len(held) == 400


@pytest.mark.parametrize(("every", "shops"), [("MS", 1), ("B", 1), ("QE", 3), ("h", 2)])
def test_a_table_by_period_is_validated_on_later_rows(every, shops):
    dates = pd.date_range("2020-01-01", periods=60, freq=every).repeat(shops)
    frame = pd.DataFrame({"when": dates, "x": np.arange(len(dates)) % 7, "y": range(len(dates))})
    data = nl.Data(frame.sample(frac=1, random_state=0), target="y", inputs=["x"])
    train, held = sides(data, "auto")
    assert train.when.max() < held.when.min()
    assert len(held) == 12 * shops
    train, held = sides(data, nl.Fold(1, of=5))
    assert sorted(train.y) == list(range(20 * shops))
    assert sorted(held.y) == list(range(20 * shops, 30 * shops))


def test_dates_of_events_leave_the_split_at_random():
    days = np.sort(np.random.default_rng(0).integers(0, 700, 1000))
    frame = pd.DataFrame({"when": pd.to_datetime(days, unit="D"), "y": range(1000)})
    _, held = sides(nl.Data(frame, target="y"), "auto")
    assert held.y.min() < 100


def test_rows_that_share_an_identifier_stay_together_unless_it_is_a_placeholder():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["x", "y"])
    frame["Invoice no"] = np.r_[np.arange(2, 402) // 2, [0] * 100]
    train, held = sides(nl.Data(frame, target="y"), "auto")
    assert set(train["Invoice no"]) & set(held["Invoice no"]) == {0}


def panel():
    days = pd.date_range("2020-01-01", periods=100)
    frame = pd.MultiIndex.from_product([days, list("ABCDEFGHIJ")], names=["when", "shop"])
    return frame.to_frame(index=False).assign(x=np.arange(1000) % 7, y=np.arange(1000.0))


PANELS = {
    "3% absent": lambda f: f.sample(frac=0.97, random_state=0),
    "15% absent": lambda f: f.sample(frac=0.85, random_state=0),
    "a shop opens late": lambda f: f[(f.shop != "A") | (f.y > 400)],
    "most shops open late": lambda f: f[(f.shop < "C") | (f.y > 500)],
    "index": lambda f: f.set_index("when"),
    "index of one shop": lambda f: f[f.shop == "A"].set_index("when"),
    "index of periods": lambda f: f.set_index("when").to_period("D"),
    "index of text": lambda f: f.astype({"when": str}).set_index("when"),
    "index of two levels": lambda f: f.set_index(["shop", "when"]),
}


@pytest.mark.parametrize("form", PANELS)
def test_a_panel_with_holes_or_with_its_dates_as_index_is_validated_on_later_rows(form):
    data = nl.Data(PANELS[form](panel()), target="y")
    train, held = (rows.reset_index() for rows in sides(data, "auto"))
    assert train.when.max() < held.when.min()
    assert "period by period" in data.prepare().notes[0]


@pytest.mark.parametrize(("rows", "days"), [(1000, 20_000), (30_000, 10_000), (50_000, 60)])
def test_dates_of_birth_leave_the_split_at_random_even_if_they_fill_the_calendar(rows, days):
    born = pd.to_datetime(np.random.default_rng(0).integers(0, days, rows), unit="D")
    frame = pd.DataFrame({"born": born, "x": 1.0, "y": range(rows)})
    for table in (frame, frame.set_index("born")):
        assert not nl.Data(table, target="y").prepare().notes


def test_a_filter_does_not_move_the_date_of_the_split_unless_one_side_would_be_starved():
    data = nl.Data(panel(), target="y")
    _, held = sides(data | nl.Filter(columns="y", high=899), "auto")
    assert list(held.y) == list(range(800, 900))
    for low in (0, 610, 790, 800):
        _, held = sides(data | nl.Filter(columns="y", low=low, high=low + 199), "auto")
        assert list(held.y) == list(range(low + 160, low + 200))


def test_the_days_on_which_penguins_laid_their_eggs_leave_the_split_at_random(shared):
    data = nl.read(shared / "classic" / "penguins_raw.csv", target="Species")
    assert not any("period by period" in note for note in data.prepare(classes=True).notes)
