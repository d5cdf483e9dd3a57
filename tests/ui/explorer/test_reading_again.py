from pathlib import Path

import pandas as pd

import nblab as nl

DAYS = b"day,a,b,n\n01/02/2024,5,1,1\n03/07/2024,6,2,0\n"


def test_a_refusal_is_settled_by_a_button(explore):
    explorer = explore()
    assert "dayfirst" in explorer.upload("d.csv", DAYS)
    offers = dict(explorer.widget.source["options"]["offers"])
    explorer.do("read_again", options=offers["Month first"])
    assert explorer.data.frame["day"].dt.month.tolist() == [1, 3]
    assert explorer.widget.source["options"]["offers"] == []


def test_other_options_keep_the_target_the_inputs_and_the_plugins(explore):
    Path("d.csv").write_bytes(DAYS)
    data = nl.read("d.csv", "a", inputs=["n"], dayfirst=True, rows=range(2)) | nl.Normalizer()
    explorer = explore(data)
    assert explorer.widget.source["options"]["text"] == "dayfirst=True"
    assert "dayfirst" in explorer.send_gesture("read_again", options="")
    explorer.do("read_again", options="dayfirst=False")
    assert explorer.code == (
        "nl.read('d.csv', rows=range(0, 2), dayfirst=False, target='a', inputs=['n'])"
        " | nl.Normalizer()"
    )


def test_columns_that_another_encoding_renames_stay_chosen(explore):
    Path("d.csv").write_bytes("цена,n,m\n1,2,3\n4,5,6\n".encode("cp1251"))
    explorer = explore(nl.read("d.csv", 0, inputs=[], encoding="cp1252"))
    explorer.do("read_again", options="encoding='cp1251'")
    assert (explorer.data.targets, explorer.data.inputs) == (["цена"], [])


def test_another_sheet_is_chosen_from_a_menu_and_takes_no_target_by_position(explore):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"a": [1, 2], "b": [3, 4]}).to_excel(book, sheet_name="One", index=False)
        pd.DataFrame({"c": [5, 6], "d": [7, 8]}).to_excel(book, sheet_name="Two", index=False)
    explorer = explore(nl.read("book.xlsx", "a", inputs=["b"]))
    sheets = explorer.widget.source["options"]["sheets"]
    explorer.do("read_again", options=sheets["sends"][sheets["options"].index("Two")])
    assert (explorer.data.targets, explorer.data.inputs) == ([], ["c", "d"])


def test_rows_are_numbered_by_position_beside_an_index_of_their_own(explore):
    explorer = explore(pd.DataFrame({"a": [1, 2]}, pd.Index([70, 30], name="key")))
    table = explorer.widget.table
    assert (table["header"], table["rows"][1]) == (["row", "key", "a"], ["1", "30", "2"])
