import numpy as np
import pandas as pd
import pytest

import nblab as nl


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(600, 2)), columns=["a", "b"])
    frame["amount"] = frame.a + random.normal(0, 0.3, 600)
    return frame.assign(sold=np.where(frame.amount > 0, "yes", "no"))


def advice(explore, data):
    return " ".join(explore(data).widget.advice["lines"])


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        ("amount", lambda f: np.exp(f.amount)),
        ("amount", lambda f: -f.amount.round(1)),
        ("sold", lambda f: f.amount),
        ("sold", lambda f: f.sold.map({"yes": "paid", "no": "open"})),
        ("sold", lambda f: f.b.where(f.sold == "yes")),
        ("sold", lambda f: (f.sold == "yes") ^ (np.arange(600) == 7)),
    ],
    ids=["curved", "rounded", "threshold", "renamed", "gaps", "one slip"],
)
def test_a_column_that_gives_the_target_away_is_named_until_switched_off(
    explore, frame, target, leak
):
    explorer = explore(nl.Data(frame[["a", "b", target]].assign(leak=leak(frame)), target=target))
    assert explorer.widget.advice["lines"][0].startswith(f"“leak” gives away “{target}”")
    explorer.give("leak", "unused")
    assert explorer.widget.advice["lines"] == []


@pytest.mark.parametrize("sample", sorted({*nl.samples.__all__} - {"fashion_mnist"}))  # A download.
def test_honest_samples_get_no_warning(explore, sample):
    data = getattr(nl.samples, sample)()
    assert advice(explore, data if data.inputs else data | nl.Windows(4)) == ""


def test_the_past_of_a_series_is_no_giveaway(explore):
    time = np.arange(600)
    days = pd.date_range("2024", periods=600)
    frame = pd.DataFrame({"day": days, "close": time, "open": time - 1, "rain": time % 7})
    assert advice(explore, nl.Data(frame, target="close")).startswith("“open” gives away")
    assert advice(explore, nl.Data(frame, target="close") | nl.Windows(3)) == ""


def test_real_tables(explore, shared):
    assert advice(explore, nl.read(shared / "classic" / "titanic.csv", target="survived")) == ""


def test_imbalance_is_counted(explore, frame):
    rare = frame[["a", "b"]].assign(fraud=(np.arange(600) < 30).astype(int))
    said = advice(explore, nl.Data(rare, target="fraud"))
    assert "570 rows are “0” and only 30 “1”" in said
    assert "95%" in said
    assert "gives away" not in said
