"""A file of one's own in the Lab: reading it, choosing its columns, and writing results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from tests.ui.editor.looking import blocks, fields
from tests.ui.panels import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*left out because their target")
DAYS = "day,price,n\n01/02/2024,5,1\n03/07/2024,6,2\n04/07/2024,8,4\n"


@pytest.fixture
def lab(labs):
    """On houses.csv, whose row 7 has no price."""
    rows = np.arange(200)
    frame = pd.DataFrame({"id": rows, "area": 40 + rows % 71 * 2.5, "rooms": rows % 5})
    frame.assign(price=(2000 * frame.area).mask(rows == 7)).to_csv("houses.csv", index=False)
    made = labs(nl.Net(nl.Input(), nl.Linear()))
    made.editor.do("choose_data", source="file:houses.csv")
    return made


def ask(lab, gesture, **values):
    """What the page is answered."""
    return lab.editor.widget._perform(gesture, values)


def press(lab, answer, words):
    """A button of the dialog that a refused file brings up."""
    retry = answer["retry"]
    options = {retry["gives"]: dict(retry["offers"])[words]}
    return ask(lab, retry["gesture"], **retry["values"] | options)


def output(lab, **options):
    [key] = lab.editor.do("add", kind="extra:Output")
    for name, value in options.items():
        lab.editor.do("set_option", block=key, name=name, value=value)
    return key


def assert_code_writes_the_same(lab, file):
    written = Path(file).read_bytes()
    Path(file).unlink()
    exec(lab.editor.do("whole_code")["code"], {})
    assert Path(file).read_bytes() == written


def test_a_refusal_offers_its_choices_one_after_another(lab):
    Path("days.csv").write_text(DAYS.replace(",", ";").replace(";5;", ";5.125;"))
    answer = ask(lab, "choose_data", source="file:days.csv")
    for _ in range(2):
        assert len(lab.experiment.data) == 200
        offered = dict(answer["retry"]["offers"])
        answer = press(lab, answer, "Day first" if "Day first" in offered else "Decimal point")
    frame = lab.bench.setup.data.frame
    assert (frame.day.dt.month.tolist(), frame.price[0]) == ([2, 7, 7], 5.125)


def test_an_upload_that_is_refused_is_asked_about_too(lab):
    answer = ask(lab, "upload", name="d.csv", size=len(DAYS), start=0, piece=DAYS.encode())
    press(lab, answer, "Month first")
    assert lab.bench.setup.data.frame.day.dt.month.tolist() == [1, 3, 4]


def test_other_sheets_and_notes_are_shown_and_the_columns_outlast_a_change(lab):
    frame = pd.read_csv("houses.csv")
    with pd.ExcelWriter("book.xlsx") as book:
        frame.to_excel(book, sheet_name="2023", index=False)
        frame[:50].iloc[:, ::-1].to_excel(book, sheet_name="2024", index=False)
    do = lab.editor.do
    do("choose_data", source="file:book.xlsx")
    do("set_option", block="data", name="targets", value=[1])
    do("set_option", block="data", name="inputs", value=[2])
    sheets = fields(lab, "data")["Sheet"]
    assert (sheets["options"], sheets["value"]) == (["2023", "2024"], 0)
    assert "Read sheet '2023'" in " ".join(lab.editor.widget.properties["remarks"])
    for typed in (sheets["sends"][1], "sheet='2024', missing=-1"):
        do("set_option", block="data", name="reading", value=typed)
        data = lab.experiment.data
        assert (len(data), data.targets, data.inputs) == (50, ["area"], ["rooms"])
    assert fields(lab, "data")["Sheet"]["value"] == 1


def test_what_a_note_advises_is_a_button(lab):
    Path("houses.csv").write_text(Path("houses.csv").read_text().replace("\n3,47.5", "\n3,47.5.1"))
    ask(lab, "choose_data", source="file:houses.csv")
    [offer] = lab.editor.widget.properties["offers"]
    assert offer["label"] == "Keep area as text"
    ask(lab, offer["gesture"], **offer["values"])
    assert lab.bench.setup.data.frame.area[3] == "47.5.1"


def test_an_identifier_is_ticked_only_while_the_net_is_fed_it(lab):
    def ticked_and_fed():
        ticks = fields(lab, "data")["Inputs"]
        names = [lab.experiment.data.header[number] for number in ticks["value"]]
        assert names == lab.experiment.prepared.preparation.input_names
        return ticks["value"]

    assert ticked_and_fed() == [1, 2]
    for value in ([1], [0, 1]):
        lab.editor.do("set_option", block="data", name="inputs", value=value)
        assert ticked_and_fed() == value


def test_predictions_are_written_for_every_row_after_a_run(lab):
    output(lab)
    lab.experiment.train(2)
    eventually(Path("predictions.csv").exists)
    table = pd.read_csv("predictions.csv")
    pd.testing.assert_frame_equal(table.iloc[:, :4], pd.read_csv("houses.csv"))
    np.testing.assert_allclose(table["predicted price"], lab.experiment.predict(table), 1e-6)
    assert table.split.value_counts().index.tolist() == ["training", "validation", "new"]
    assert table.split[7] == "new"
    assert_code_writes_the_same(lab, "predictions.csv")


def test_a_second_file_is_predicted_once_its_refusal_is_settled(lab):
    Path("new.csv").write_text("seen,rooms,area\n01/02/2024,1,50\n03/04/2024,2,70\n")
    key = output(lab)
    assert "new.csv" in fields(lab, key)["Rows"]["options"]
    press(lab, ask(lab, "choose_rows", block=key, source="file:new.csv"), "Day first")
    lab.editor.do("write_output", block=key)
    table = pd.read_csv("predictions.csv")
    assert (table.seen.tolist(), set(table.split)) == (["2024-02-01", "2024-04-03"], {"new"})
    np.testing.assert_allclose(table["predicted price"], lab.experiment.predict(table), 1e-6)
    assert_code_writes_the_same(lab, "predictions.csv")


def test_a_forecast_is_written_after_the_rows_of_a_series_with_no_other_inputs(lab):
    months = pd.date_range("2020-01-01", periods=48, freq="MS")
    frame = pd.DataFrame({"month": months, "ads": np.arange(48) % 5, "sales": np.arange(48.0)})
    frame.to_csv("sales.csv", index=False)
    do = lab.editor.do
    do("choose_data", source="file:sales.csv")
    do("add", kind="Windows", options={"taps": 3})
    do("set_option", block="data", name="inputs", value=[])
    do("write_output", block=output(lab, what="forecast", steps="2"))
    table = pd.read_csv("forecast.csv")
    assert table.month[47:].tolist() == ["2023-12-01", "2024-01-01", "2024-02-01"]
    np.testing.assert_allclose(table["predicted sales"][48:], lab.experiment.forecast(2))
    assert_code_writes_the_same(lab, "forecast.csv")


def test_outputs_never_share_a_file_and_in_a_workbook_have_a_sheet_each(lab):
    keys = [output(lab), output(lab), output(lab, what="scores")]
    files = [blocks(lab)[key]["detail"] for key in keys]
    assert files == ["predictions.csv", "predictions-2.csv", "scores.csv"]
    for key, file in ((keys[0], "scores.csv"), (keys[2], "./predictions.csv")):
        with pytest.raises(ValueError, match="Two outputs cannot both write"):
            lab.editor.do("set_option", block=key, name="file", value=file)
    for key in keys:
        lab.editor.do("set_option", block=key, name="file", value="all.xlsx")
        lab.editor.do("write_output", block=key)
    assert pd.ExcelFile("all.xlsx").sheet_names == ["Predictions", "Predictions 2", "Scores"]


def test_the_data_is_never_replaced_and_another_file_only_on_confirming(lab):
    do, before = lab.editor.do, Path("houses.csv").read_bytes()
    Path("link.csv").symlink_to("houses.csv")
    key = output(lab)
    for file in ("houses.csv", "link.csv"):
        with pytest.raises(ValueError, match="holds the data"):
            do("set_option", block=key, name="file", value=file)
    Path("mine.csv").write_bytes(before)
    do("set_option", block=key, name="file", value="mine.csv")
    assert "confirm" in do("write_output", block=key)
    do("choose_data", source="file:mine.csv")
    assert "holds the data" in blocks(lab)[key]["wrong"][0]
    with pytest.raises(ValueError, match="holds the data"):
        do("write_output", block=key, replace=True)
    assert "nl.write" not in do("whole_code")["code"]
    output(lab, what="history")
    lab.experiment.train(1)
    eventually(Path("history.csv").exists)
    assert Path("mine.csv").read_bytes() == before


def test_a_name_that_no_file_can_have_is_refused(lab):
    key = output(lab)
    with pytest.raises(ValueError, match="cannot exist"):
        lab.editor.do("set_option", block=key, name="file", value="a\0.csv")
    assert blocks(lab)[key]["detail"] == "predictions.csv"
