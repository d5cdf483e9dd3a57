import csv
import os
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import nblab as nl

HISTORY = pd.DataFrame({"error": [0.5, 0.125]}, index=pd.RangeIndex(1, 3, name="epoch"))
TRICKY = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "a<b&c", "Zoë", "-"]


@pytest.mark.parametrize("name", ["r.csv", "r.tsv", "r.csv.gz", "r.xlsx"])
def test_a_table_comes_back_as_it_was_written(tmp_path, name):
    frame = pd.DataFrame(
        {
            "=label": TRICKY,
            "size": [-1.5, 1 / 3, np.nan, 1e-20, 1.234, 0, 7],
            "count": range(7),
            "right": [True, False] * 3 + [True],
            "when": pd.date_range("2024-01-01 06:30", periods=7),
        }
    )
    nl.write(frame, tmp_path / name)
    pd.testing.assert_frame_equal(nl.read(tmp_path / name).frame, frame, check_dtype=False)


@pytest.mark.parametrize(
    ("results", "lines"),
    [
        (HISTORY, ["epoch,error", "1,0.5", "2,0.125"]),
        (pd.Series(["a", "b"], name="kind"), ["kind", "a", "b"]),
        (pd.Series([0.5], index=[7]), ["index,value", "7,0.5"]),
        (np.array([[1, 2]]), ["value0,value1", "1,2"]),
        ({"rmse": 0.5, "accuracy": 1.0}, ["rmse,accuracy", "0.5,1.0"]),
    ],
)
def test_kinds_of_results(tmp_path, results, lines):
    nl.write(results, tmp_path / "r.csv")
    assert (tmp_path / "r.csv").read_text().splitlines() == lines


def test_decimal_commas_bring_semicolons(tmp_path):
    nl.write(HISTORY, tmp_path / "r.csv", decimal=",")
    assert (tmp_path / "r.csv").read_text().splitlines()[1] == "1;0,5"


def test_text_stays_text(tmp_path):
    frame = pd.DataFrame({"=a": pd.Categorical(TRICKY)}, index=["=i"] * 7)
    nl.write(frame, tmp_path / "r.csv")
    nl.write(frame, tmp_path / "r.xlsx")
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert [cell for cell in cells if cell[0] in "=+-@"] == ["-"]
    sheet = openpyxl.load_workbook(tmp_path / "r.xlsx")["Results"]
    assert [(cell.value, cell.data_type) for cell in sheet["B"][1:]] == [(t, "s") for t in TRICKY]


def test_other_sheets_are_kept_byte_for_byte(tmp_path):
    path, book = tmp_path / "r.xlsx", openpyxl.Workbook()
    book.active.append([2, "=A1*2"])
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        before = archive.read("xl/worksheets/sheet1.xml")
    nl.write(HISTORY, path, sheet="Run & rest")
    nl.write(HISTORY, path, sheet="Second")
    nl.write(HISTORY[:1], path, sheet="run & rest")
    with zipfile.ZipFile(path) as archive:
        assert archive.read("xl/worksheets/sheet1.xml") == before
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["Sheet", "Run & rest", "Second"]
    assert list(book["Run & rest"].values) == [("epoch", "error"), (1, 0.5)]


def test_a_sheet_can_be_added_to_a_workbook_from_excel(tmp_path, shared):
    path = tmp_path / "r.xlsx"
    path.write_bytes((shared / "tables/r_datasets.xlsx").read_bytes())
    nl.write(HISTORY, path)
    sheets = pd.read_excel(path, sheet_name=None, engine="openpyxl")
    assert [len(sheet) for sheet in sheets.values()] == [32, 71, 1000, 2]


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "r.csv").write_text("old")
    (tmp_path / "r.xlsx").write_text("not a workbook")
    with pytest.raises(ValueError, match="left alone"):
        nl.write(HISTORY, tmp_path / "r.xlsx")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ValueError, match="No space"):
        nl.write(HISTORY, tmp_path / "r.csv")
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["not a workbook", "old"]


@pytest.mark.parametrize(
    ("results", "name", "sheet", "cause"),
    [
        (HISTORY, "r.ods", None, "must end in"),
        (HISTORY, "r.csv", "Run", "must end in .xlsx"),
        (HISTORY, "r.xlsx", "a/b", "sheet's name"),
        (HISTORY, "none/r.csv", None, "no folder"),
        (np.zeros(2**20), "r.xlsx", None, "1,048,575 rows"),
        ("words", "r.csv", None, "Expected a DataFrame"),
    ],
)
def test_refusals(tmp_path, results, name, sheet, cause):
    with pytest.raises(ValueError, match=cause):
        nl.write(results, tmp_path / name, sheet=sheet)
    assert not list(tmp_path.iterdir())


def test_outputs_go_to_the_selected_destination_only(tmp_path):
    outputs = nl.Outputs(memory=None, text=tmp_path / "r.csv", book=(tmp_path / "r.xlsx", "Run"))
    outputs.write(HISTORY)
    assert outputs.frame["error"].tolist() == [0.5, 0.125]
    outputs.select("book")
    outputs.write(HISTORY[:1])
    assert [path.name for path in tmp_path.iterdir()] == ["r.xlsx"]
    assert len(pd.read_excel(tmp_path / "r.xlsx", "Run", engine="openpyxl")) == 1
    assert len(outputs.frames["memory"]) == 2
    with pytest.raises(ValueError, match="must be None"):
        nl.Outputs(bad=3)
