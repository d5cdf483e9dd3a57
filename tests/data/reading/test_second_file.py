"""New rows are read as the training rows were, however few they are."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import nblab as nl
from nblab.cli import app
from nblab.data.table import listed

COLUMNS = {
    "decimal comma": (["1,200", "2,500", "3,100", "0,950", "4,25"], {"decimal": ","}),
    "thousands": (["1.200", "2.500", "3.100", "950", "1.250.000"], {}),
    "None": (["None", "None", "None", "Pool", "Shed"], {}),
    "NA": (["NA", "NA", "NA", "EU", "APAC"], {}),
    "codes": (["01", "02", "03", "A1", "B2"], {}),
    "truths among words": (["TRUE", "FALSE", "TRUE", "maybe", "never"], {}),
    "verbatim": (["1.10", "1.1", "2", "3", "4"], {"text": "c"}),
    "missing": (["-999", "1", "2", "3", "4"], {"missing": -999}),
}
DATES = ["01/02/2024", "03/04/2024", "05/06/2024", "25/06/2024", "07/08/2024"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, cells, rows=60):
    lines = [f"{cells[i % len(cells)]}\t{i % 7}\t{i % 5 * 10 + i % 7}\n" for i in range(rows)]
    Path(name).write_text("c\tx\ty\n" + "".join(lines))
    return name


def on(data, output=nl.Linear, **settings):
    return nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), output()), data, **settings)


def trained(cells, **how):
    """The experiment, and its answers for the rows of new.tsv."""
    data = nl.read(write("old.tsv", cells), target="y", **how)
    write("new.tsv", cells, 3)
    exp = on(data)
    exp.train(2)
    return exp, pytest.approx(exp.predict(data.frame.head(3)).tolist())


def command(line):
    result = CliRunner().invoke(app, line)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("case", COLUMNS)
def test_the_first_rows_alone_get_the_same_answers(case):
    exp, expected = trained(COLUMNS[case][0], **COLUMNS[case][1])
    assert exp.predict(nl.read("new.tsv")).tolist() == expected
    assert exp.predict(nl.read("new.tsv", like=exp).frame).tolist() == expected
    for with_rows in (True, False):
        nl.save(exp, "a.nblab", with_rows)
        assert (
            pd.read_csv(io.StringIO(command("predict a.nblab new.tsv")))["y"].tolist() == expected
        )


@pytest.mark.parametrize("role", ["validation", "test"])
@pytest.mark.parametrize("case", ["decimal comma", "codes"])
def test_held_out_files_are_scored_and_saved_as_the_net_reads_them(case, role):
    exp, _ = trained(COLUMNS[case][0], **COLUMNS[case][1])
    given, later = on(exp.data, **{role: nl.read("new.tsv", target="y")}), on(exp.data)
    setattr(later, role, nl.read("new.tsv", target="y"))
    for each in (given, later):
        expected = each.evaluate(exp.data.frame.head(3))
        nl.save(each, "a.nblab")
        assert each.evaluate(role) == nl.load("a.nblab").evaluate(role) == expected
        held = getattr(each, role)
        assert eval(held.code()).frame.equals(held.frame)


def test_a_switch_of_validation_files_is_read_alike_and_warns_once_it_cannot_be():
    exp, _ = trained(COLUMNS["codes"][0])
    exp = on(exp.data, validation=nl.Switch(new=nl.read("new.tsv", target="y")))
    assert exp.evaluate() == exp.evaluate(exp.data.frame.head(3))
    nl.save(exp, "a.nblab")
    with pytest.warns(RuntimeWarning, match="like=exp"):
        nl.load("a.nblab").evaluate()


def test_rows_are_those_that_were_read_though_the_file_has_gone():
    exp, expected = trained(COLUMNS["codes"][0])
    rows = nl.read("new.tsv")
    Path("new.tsv").unlink()
    assert exp.predict(rows).tolist() == expected
    assert rows.frame["c"].tolist() == [1, 2, 3]


def test_a_net_trained_on_a_frame_knows_its_text():
    exp, _ = trained(COLUMNS["codes"][0])
    exp = on(nl.Data(frame := exp.data.frame, target="y"))
    assert exp.predict(nl.read("new.tsv")).equals(exp.predict(frame.head(3)))


@pytest.mark.parametrize(
    "cells", [DATES, [f"2024-{month:02}" for month in (3, 3, 3, 4, 5)]], ids=["days", "months"]
)
def test_dates_follow_the_training_file(cells):
    exp, expected = trained(cells)
    assert exp.predict(nl.read("new.tsv", like=exp)).tolist() == expected


def test_the_train_command_reads_its_other_files_alike():
    trained(DATES)
    command("train old.tsv --target y --epochs 2 --test new.tsv --save a.nblab")
    command("train a.nblab --epochs 1 --test new.tsv --predict new.tsv --output b.csv")
    assert nl.load("a.nblab").test.frame["c"].dt.month.tolist() == [2, 4, 6]


def test_a_file_that_shows_another_custom_keeps_it():
    exp, _ = trained(COLUMNS["decimal comma"][0])
    assert nl.read(b"c\tx\n1.200\t1\n2.5\t2\n", like=exp).frame["c"].tolist() == [1.2, 2.5]
    assert nl.read("new.tsv", like=exp, decimal=".").frame["c"].tolist() == [1200, 2500, 3100]
    exp, _ = trained(DATES)
    rows = nl.read(write("us.tsv", ["01/02/2024", "01/25/2024"], 2), like=exp)
    assert rows.frame["c"].dt.month.tolist() == [1, 1]


@pytest.mark.parametrize("cells", [["1000 g", "2000 g"], ["1 kg", "2 kg", "500 g"]])
def test_another_unit_is_refused(cells):
    exp, expected = trained([f"{n} kg" for n in range(1, 6)])
    assert exp.predict(nl.read(write("bare.tsv", ["1", "2", "3"], 3))).tolist() == expected
    with pytest.raises(ValueError, match=r"'c' holds numbers in g, but .* in kg"):
        exp.predict(nl.read(write("grams.tsv", cells, 3)))


def test_a_unit_where_training_had_none_is_told_of():
    exp, _ = trained(list("12345"))
    with pytest.warns(UserWarning, match="in g, but the training rows named no unit"):
        exp.predict(nl.read(write("grams.tsv", ["1 g", "2 g"], 3)))


def test_like_must_be_something_that_was_read():
    with pytest.raises(ValueError, match="like must be an experiment or a Data"):
        nl.read(write("a.tsv", ["1"]), like="old.tsv")


def truths(form):
    """The same rows, but that most forms have a gap in the last."""
    frame = pd.DataFrame({"a": np.linspace(-1, 1, 20)}).assign(ok=lambda rows: rows["a"] > 0)
    if "gap" in form:
        frame["ok"] = frame["ok"].astype("boolean").mask(frame.index == 19)
    if "object" in form:
        frame["ok"] = frame["ok"].astype(object).where(frame["ok"].notna(), np.nan)
    if "." not in form:
        return nl.Data(frame)
    nl.write(frame, form)
    if form.endswith(".csv"):
        Path(form).write_text(Path(form).read_text().replace("True", "TRUE"))
    return nl.read(form)


FORMS = ["bool", "gap", "object gap", "whole.csv", "gap.csv", "gap.xlsx"]


@pytest.mark.filterwarnings("ignore:1 of 20 rows are left out")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("target", "output"), [("a", nl.Linear), ("ok", nl.Softmax)])
def test_truth_values_mean_the_same_with_gaps_and_without(form, target, output):
    exp = on(truths(form).choose(target), output)
    nl.save(exp, "a.nblab")
    expected = exp.errors(truths("bool")).head(19)
    for each in (exp, nl.load("a.nblab")):
        for other in FORMS:
            pd.testing.assert_frame_equal(each.errors(truths(other)).head(19), expected)


def test_messages_show_plain_values():
    assert listed([np.False_, np.int64(0), np.str_("a")]) == "False, 0, 'a'"


@pytest.mark.parametrize("fraction", ["", ".5"])
def test_the_signs_of_a_column_that_is_not_asked_for_count_too(fraction):
    Path("old.csv").write_text("x,y\n" + "".join(f"{i}{fraction},{i}\n" for i in range(30)))
    Path("new.csv").write_text("x;y\n1,125;1,5\n2,375;2,25\n")
    exp = on(nl.read("old.csv", target="y"))
    expected = exp.predict(pd.DataFrame({"x": [1.125, 2.375]}))
    assert exp.predict(nl.read("new.csv", target="y")).tolist() == expected.tolist()


def test_points_taken_for_thousands_on_the_training_files_word_get_a_warning():
    Path("old.csv").write_text("x;y\n" + "".join(f"{i},5;{i}\n" for i in range(30)))
    Path("new.csv").write_text("x,y\n1.125,1\n2.375,2\n")
    exp = on(nl.read("old.csv", target="y"))
    with pytest.warns(UserWarning, match="1.125 was read as 1125"):
        exp.predict(nl.read("new.csv"))
    assert nl.read("new.csv", like=exp, decimal=".").frame.x.tolist() == [1.125, 2.375]


def test_an_edited_column_is_not_read_again():
    exp, _ = trained(["-999", "1", "2", "3", "4"], missing=-999)
    new = nl.read("new.tsv")
    new.frame["x"] *= 2
    expected = exp.predict(new.frame.replace(-999, np.nan)).tolist()
    assert exp.predict(new).tolist() == expected
    new.frame["c"] += 1
    with pytest.warns(RuntimeWarning, match="'c' of new.tsv was not read as"):
        assert exp.predict(new).tolist() == exp.predict(new.frame).tolist()
