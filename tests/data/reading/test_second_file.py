"""New rows are read as the training rows were, however few they are."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import nblab as nl
from nblab.cli import app
from nblab.data.messages import listed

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


def test_a_switch_of_validation_files_is_read_alike():
    exp, _ = trained(COLUMNS["codes"][0])
    exp = on(exp.data, validation=nl.Switch(new=nl.read("new.tsv", target="y")))
    assert exp.evaluate() == exp.evaluate(exp.data.frame.head(3))
    nl.save(exp, "a.nblab")
    assert nl.load("a.nblab").evaluate() == exp.evaluate()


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


def taught(cells, **how):
    """Data to read like, whose column c has these cells. Its other columns are whole numbers."""
    return nl.read(write("old.tsv", cells), target="y", **how)


def new_file(cells, separator=","):
    rows = "".join(f'"{cell}"{separator}{i}{separator}{i}\n' for i, cell in enumerate(cells))
    Path("new.csv").write_text(separator.join("cxy") + "\n" + rows)
    return "new.csv"


def refused_everywhere(exp, file, cause, option):
    for attempt in (
        lambda: nl.read(file, like=exp),
        lambda: exp.predict(nl.read(file)),
        lambda: on(exp.data, validation=nl.read(file, target="y")),
        lambda: on(exp.data, test=nl.read(file, target="y")),
    ):
        with pytest.raises(ValueError, match=cause):
            attempt()
    nl.save(exp, "a.nblab")
    result = CliRunner().invoke(app, f"predict a.nblab {file}")
    assert result.exit_code
    assert option in result.output + str(result.exception)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("old", "new", "sign"),
    [(["0.5", "1.25"], ["1,125", "2"], ","), (["0,5", "1,25"], ["1.125", "2"], ".")],
)
def test_a_sign_that_training_never_had_is_not_taken_for_thousands(old, new, sign, separator):
    exp, file = on(taught(old)), new_file(new, separator)
    refused_everywhere(exp, file, "Pass decimal=", "--decimal")
    expected = exp.predict(pd.DataFrame({"c": [1.125, 2], "x": [0, 1]})).tolist()
    assert exp.predict(nl.read(file, decimal=sign)).tolist() == expected
    printed = command(f"predict a.nblab {file} --decimal {sign}")
    assert pd.read_csv(io.StringIO(printed))["y"].tolist() == pytest.approx(expected)


def test_nor_is_it_after_training_on_a_frame_of_fractions():
    exp = on(nl.Data(taught(["0.5", "1.25"]).frame, target="y"))
    refused_everywhere(exp, new_file(["1,125", "2,250"]), "Pass decimal=", "--decimal")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (["1,250.5", "7.5"], ["1,125"], [1125]),
        (["1.250,5", "7,5"], ["1.125"], [1125]),
        (["0,5", "7,5"], ["1,125"], [1.125]),
        (["0.5", "7.5"], ["1.125"], [1.125]),
        (["0.5", "7.5"], ["1,125", "0,5"], [1.125, 0.5]),
        (["5%", "12%", "40%"], ["5", "20"], [0.05, 0.2]),
        (["5%", "12%", "40%"], ["0.05", "0.2"], [0.05, 0.2]),
        (["5%", "12%", "40%"], ["0"], [0]),
        (["5 kg", "7 kg"], ["5", "6", "7 kg"], [5, 6, 7]),
        (["950", "1.2K", "3M"], ["2M", "4M"], [2e6, 4e6]),
        (["273.15K", "300K"], ["280K", "290K"], [280, 290]),
    ],
)
def test_what_the_two_files_settle_between_them(old, new, expected):
    exp, file = on(taught(old)), new_file(new)
    rows = nl.read(file, like=exp)
    assert rows.frame["c"].tolist() == expected
    assert exp.predict(nl.read(file)).tolist() == exp.predict(rows.frame).tolist()
    assert eval(rows.code()).frame.equals(rows.frame)


@pytest.mark.parametrize(
    ("old", "new", "if_per_cent", "if_fraction"),
    [(["0.5%", "90%"], ["0.8"], 0.008, 0.8), (["5", "12"], ["7%"], 7, 0.07)],
)
def test_per_cents_beside_bare_numbers_that_fit_either_way(old, new, if_per_cent, if_fraction):
    exp, file = on(taught(old)), new_file(new)
    refused_everywhere(exp, file, "percent=True .* percent=False", "--fractions")
    for percent, option, value in (
        (True, "percent", if_per_cent),
        (False, "fractions", if_fraction),
    ):
        expected = exp.predict(pd.DataFrame({"c": [value], "x": [0]})).tolist()
        assert exp.predict(nl.read(file, percent=percent)).tolist() == expected
        assert float(command(f"predict a.nblab {file} --{option}").split()[1]) == pytest.approx(
            expected[0]
        )


def test_a_workbooks_per_cent_cells_go_with_per_cent_signs():
    signs = taught(["5%", "12%", "40%"])
    nl.write(signs.frame, "old.xlsx")
    assert nl.read("old.xlsx", like=signs).frame.equals(signs.frame)
    assert nl.read("old.tsv", like=nl.read("old.xlsx", target="y")).frame.equals(signs.frame)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (["5%", "12%"], ["5%", "6%", "7%", "8%", "9"], "mixes per cents"),
        (["1.5M", "2.5M"], ["900K", "1.5M"], "Convert them to M"),
        (["273.15", "300"], ["280.5K"], "a unit or a multiple"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*became gaps")
def test_numbers_on_another_scale_are_refused(old, new, cause):
    with pytest.raises(ValueError, match=cause):
        on(taught(old)).predict(nl.read(new_file(new)))


@pytest.mark.parametrize(
    ("old", "how", "new", "expected"),
    [
        (["27/04/55", "06/04/72"], {}, "30/04/28", "1928-04-30"),
        (["31/01/28", "30/01/29"], {"dayfirst": True}, "30/01/35", "2035-01-30"),
        (["24/01/29", "24/02/01"], {"yearfirst": True}, "25/03/04", "2025-03-04"),
    ],
)
def test_two_digit_years_follow_the_training_file(old, how, new, expected):
    assert nl.read(new_file([new]), like=taught(old, **how)).frame["c"][0] == pd.Timestamp(expected)


def test_a_short_file_has_the_training_files_code_page():
    towns = ["Płock", "Elbląg", "Wałbrzych", "Łódź", "Kętrzyn"]
    rows = "".join(f"{towns[i % 5]};{i}\n" for i in range(60))
    exp = on(nl.read(f"miejscowość;y\n{rows}".encode("cp1250"), target="y"))
    expected = exp.predict(pd.DataFrame({"miejscowość": ["Kętrzyn"]})).tolist()
    for encoding in ("cp1250", "utf-8"):
        content = "miejscowość;y\nKętrzyn;1\n".encode(encoding)
        assert exp.predict(nl.read(content)).tolist() == expected
        assert nl.read(content, like=exp).reload().frame["miejscowość"].tolist() == ["Kętrzyn"]


def test_marks_for_a_gap_apply_to_a_file_with_types_too():
    exp, expected = trained(["-999", "1", "2", "3", "4"], missing=-999)
    nl.read("new.tsv").frame.to_parquet("new.parquet")
    assert exp.predict(nl.read("new.parquet")).tolist() == expected


def test_an_edited_column_is_not_read_again():
    exp, _ = trained(["-999", "1", "2", "3", "4"], missing=-999)
    new = nl.read("new.tsv")
    new.frame["x"] *= 2
    expected = exp.predict(new.frame.replace(-999, np.nan)).tolist()
    assert exp.predict(new).tolist() == expected
    new.frame["c"] += 1
    with pytest.warns(RuntimeWarning, match="'c' of new.tsv was not read as"):
        assert exp.predict(new).tolist() == exp.predict(new.frame).tolist()
