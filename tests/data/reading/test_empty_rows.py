"""Prediction i belongs to row i of the file, though some rows are empty."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import nblab as nl
from nblab.cli import app
from nblab.data.reading import delimited

FILES = {
    "commas": ("a,b\n1,2\n,\n3,4\n", [1, None, 3]),
    "first and last": ("a,b\n,\n,\n1,2\n3,4\n,\n", [None, None, 1, 3, None]),
    "windows": ("a;b\r\n1,5;2\r\n;\r\n3,5;4\r\n\r\n", [1.5, None, 3.5]),
    "tabs": ("a\tb\n1\t2\n\t\n3\t4\n", [1, None, 3]),
    "a blank line is no row": ("a,b\n\n1,2\n\n,\n3,4\n\n", [1, None, 3]),
    "above a footer": ("a,b\n1,2\n,\n3,4\n,\nSource: us,\n", [1, None, 3]),
    "one column": ("a\n1\n\n3\n", [1, None, 3]),
    "one column, every other": ("a\n1\n\n3\n\n5\n", [1, None, 3, None, 5]),
    "one column, mostly blank": ("a\n\n1\n\n\n\n3\n\n", [None, 1, None, None, None, 3]),
    "one column from pandas": ('a\n""\n1\n3\n""\n', [None, 1, 3, None]),
    "double spaced": ("a\r\r\n1\r\r\n3\r\r\n5\r\r\n", [1, 3, 5]),
    "sheet": ([["a", "b"], [], [1, 2], [], [], [3, 4]], [None, 1, None, None, 3]),
    "sheet of one column": ([["a"], [], [1], [], [], [3]], [None, 1, None, None, 3]),
}


@pytest.fixture(autouse=True, params=["csv", "arrow"])
def in_a_folder_with_either_parser(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "arrow":
        monkeypatch.setattr(delimited, "LARGE", 0)


@pytest.fixture
def exp():
    Path("old.csv").write_text("a,y\n" + "".join(f"{i % 9},{i % 9 * 2}\n" for i in range(40)))
    return nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.read("old.csv", target="y"))


def written(case):
    content, values = FILES[case]
    if isinstance(content, str):
        Path("new").write_bytes(content.encode())
    else:
        book = openpyxl.Workbook()
        for row in content:
            book.active.append(row)
        book.save("new")
    return pd.DataFrame({"a": np.array(values, float)})


def command(line):
    result = CliRunner().invoke(app, line)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("case", FILES)
def test_reading_like_an_experiment_keeps_them(exp, case):
    rows = written(case)
    data = nl.read("new", like=exp)
    for each in (data, data.reload(), eval(data.code())):
        np.testing.assert_array_equal(each.frame["a"], rows["a"])


@pytest.mark.parametrize("case", FILES)
def test_the_source_knows_where_they_were(case):
    rows = written(case)
    data = nl.read("new")
    np.testing.assert_array_equal(data.source.with_empty_rows(data.frame)["a"], rows["a"])


@pytest.mark.parametrize("case", ["first and last", "one column, mostly blank", "sheet"])
def test_the_commands_answer_every_row(case, exp):
    rows = written(case)
    command("train old.csv --target y --epochs 2 --save a.nblab --predict new --output out.csv")
    expected = pytest.approx(nl.load("a.nblab").predict(rows).tolist())
    assert pd.read_csv("out.csv")["y"].tolist() == expected
    assert pd.read_csv(io.StringIO(command("predict a.nblab new")))["y"].tolist() == expected


@pytest.mark.parametrize("case", FILES)
def test_predict_answers_them_in_a_file_that_was_read_on_its_own(exp, case):
    rows = written(case)
    pd.testing.assert_series_equal(exp.predict(nl.read("new")), exp.predict(rows))


def test_it_does_so_for_rows_that_are_read_again_like_the_training_file():
    rows = "".join(f"{code},{i % 2 == 0},{i}\n" for i, code in enumerate(["01", "02", "A"] * 9))
    data = nl.read(f"c,ok,y\n{rows}".encode(), target="y")
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data)
    expected = exp.predict(pd.DataFrame({"c": ["02", None, "01"], "ok": [True, None, False]}))
    assert exp.predict(nl.read(b"c,ok\n02,True\n,\n01,False\n")).tolist() == expected.tolist()


def test_the_training_file_is_answered_by_its_table_and_written_by_its_rows():
    Path("old.csv").write_text("a,y\n1,2\n,\n" + "3,6\n4,8\n" * 9)
    data = nl.read("old.csv", target="y")
    assert len(nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data).predict(data)) == 19
    command("train old.csv --target y --task numbers --epochs 2 --output out.csv")
    answers = pd.read_csv("out.csv")["y"]
    assert (len(answers), answers[2]) == (20, answers[4])


def test_the_commands_test_file_has_none(exp):
    Path("test.csv").write_text("a,y\n1,2\n,\n3,6\n")
    command("train old.csv --target y --epochs 2 --test test.csv --save a.nblab")
    assert len(nl.load("a.nblab").test) == 2


def test_rows_with_a_target_are_read_without_them_unless_asked(exp):
    content = b"a,y\n1,2\n,\n3,6\n"
    assert len(nl.read(content, target="y", like=exp)) == len(nl.read(content)) == 2
    assert len(nl.read(content, like=exp, empty_rows="skip").reload()) == 2
    assert len(nl.read(content, empty_rows="keep").reload()) == 3
    assert nl.read(content).source.notes == ("1 empty row inside the table left out.",)


def test_a_file_without_a_header_may_start_with_one(table):
    assert table(",\n1,2\n3,4\n", empty_rows="keep") == {"x0": [None, 1, 3], "x1": [None, 2, 4]}
