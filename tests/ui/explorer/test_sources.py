import json
from pathlib import Path

import numpy as np
import pytest

import nblab as nl
from nblab.ui.core.reading_options import parsed_options

PRICES = b"item;price\ntea;1,5\nrye;9,07\n"


def test_an_upload_in_pieces_is_kept_as_a_file_that_the_code_reads(explore):
    explorer = explore()
    explorer.send_gesture("upload", PRICES[:9], name="shop.csv", size=len(PRICES), start=0)
    assert list(Path().iterdir()) == []
    explorer.send_gesture("upload", PRICES[9:], name="shop.csv", size=len(PRICES), start=9)
    assert eval(explorer.code, {"nl": nl}).frame["price"].tolist() == [1.5, 9.07]


def test_an_upload_replaces_no_file_and_stays_in_its_folder(explore):
    explorer, other = explore(), PRICES + b"oat;2,5\n"
    for name, content in [("shop.csv", PRICES), ("../shop.csv", other), ("c:\\shop.csv", PRICES)]:
        assert explorer.upload(name, content) == ""
    kept = {path.as_posix(): path.read_bytes() for path in Path().rglob("*.csv")}
    assert kept == {"nblab-data/shop.csv": PRICES, "nblab-data/shop-2.csv": other}


def test_an_upload_that_is_too_large_or_broken_off_is_refused(explore):
    explorer = explore()
    assert "up to 1 GiB" in explorer.send_gesture("upload", b"a", name="a", size=2**31, start=0)
    assert "again" in explorer.send_gesture("upload", b"a", name="a", size=9, start=4)


def test_a_refused_file_loses_nothing_and_reading_options_settle_it(explore):
    explorer = explore(nl.samples.iris())
    assert "dayfirst=True" in explorer.upload("d.csv", b"day,n\n01/02/2024,1\n03/07/2024,2\n")
    assert len(explorer.data) == 150
    explorer.do("read_again", options="dayfirst=True")
    assert explorer.data.frame["day"].dt.month.tolist() == [2, 7]
    assert "dayfirst=True" in explorer.code


@pytest.mark.parametrize("typed", ["x", "a=open('x')", "a=1) + f(", "**{'a': 1}", "a=1)(b=2"])
def test_reading_options_are_plain_values_only(typed):
    with pytest.raises(ValueError, match="Write reading options"):
        parsed_options(typed)


def test_every_choice_in_the_menu_opens(explore):
    Path("near").mkdir()
    for name in ("near/shop.csv", ".hidden.csv", "notes.md"):
        Path(name).write_bytes(PRICES)
    explorer = explore()
    choices = explorer.widget.source["picker"]["sends"][1:]
    assert [choice for choice in choices if choice.startswith("file:")] == ["file:near/shop.csv"]
    for choice in choices:
        explorer.do("pick", choice=choice)
        assert choice.partition(":")[2] in explorer.code


def test_painted_points_are_data_that_reloads_with_later_strokes(explore):
    explorer = explore()
    explorer.do("start_painting")
    explorer.do("paint", points=[[0.25, 1, 0]])
    first = explorer.data
    explorer.do("paint", points=[[0.25, 1, 0], [0.5, 0.125, 1]])
    assert first.reload().frame.to_numpy().tolist() == [[-0.5, 1, "A"], [0, -0.75, "B"]]
    assert explorer.widget.view["tab"] == "Paint"

    second = explore()
    second.do("start_painting")
    second.do("paint", points=[[0, 0, 2]])
    assert len(first.reload()) == 2
    second.do("paint", points=[])
    assert second.widget.view["points"] == []


@pytest.mark.filterwarnings("ignore")
def test_real_tables_show_in_every_tab(explore, shared):
    opened = 0
    for name in json.loads((shared / "tables" / "truth.json").read_text("utf-8")):
        try:
            data = nl.read(shared / "tables" / name)
        except ValueError:
            continue
        explorer, opened = explore(data), opened + 1
        explorer.do("set_role", column=1, role="target")
        for tab in explorer.widget.view["tabs"]:
            explorer.do("show_tab", tab=tab)
        gaps = data.frame.isna().sum().to_numpy()[:24]
        assert np.array_equal(
            [sum(c["counts"]) for c in explorer.widget.cards["columns"]], len(data) - gaps
        )
    assert opened >= 10
