"""A file of one's own, from upload to results, by mouse alone."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.editing import Hands
from tests.browser.harness import wait_for
from tests.browser.test_explorer import EMPTY, answered, press, upload

LAB = """import nblab as nl
lab = nl.Lab(nl.Net(nl.Input(), nl.Tanh(4), nl.ReLU(4), nl.Linear()), pace=None)
lab"""


def houses(count=200):
    """Its dates may have the day or the month first, and every tenth price is blank."""
    rows = np.arange(count)
    days = [f"{1 + n * 5 % 12:02}/{1 + n % 11:02}/2024" for n in rows]
    frame = pd.DataFrame({"id": rows + 1, "sold": days, "rooms": 1 + rows % 5})
    frame["plot"] = 15_000 + 70 * (rows * 37 % 200)
    return frame.assign(price=(9 * frame["plot"] + 8000 * frame.rooms).mask(rows % 10 == 3))


def send_file(hands, button, name, frame):
    with hands.page.expect_file_chooser() as chooser:
        hands.properties.get_by_role("button", name=button, exact=True).click()
    content = frame.to_csv(index=False).encode()
    chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": content})


def reply(hands, words):
    hands.editor.get_by_role("dialog").get_by_role("button", name=words, exact=True).click()
    expect(hands.editor.locator("dialog")).to_have_count(0)
    hands.settle()


def test_a_table_is_read_learned_and_predicted_into_files(lab):
    with lab.open([LAB], width=1366, height=1400) as notebook:
        notebook.run_all()
        hands = Hands(notebook)
        hands.click("data")
        send_file(hands, "Upload…", "houses.csv", houses())
        reply(hands, "Day first")
        expect(hands.properties.get_by_role("note")).to_contain_text("'id' is not learned from")
        expect(hands.properties.get_by_label("id", exact=True)).not_to_be_checked()
        hands.properties.get_by_label("rooms", exact=True).uncheck()
        hands.settle()
        hands.set("Reading", "dayfirst=False")
        assert notebook.evaluate("lab.experiment.data.inputs") == ["sold", "plot"]

        hands.click("layer:relu")
        hands.press("Delete")
        expect(hands.block("wire:tanh -> linear")).to_have_count(1)

        hands.pick("Outputs", "Output")
        hands.set("File", "nblab-data/houses.csv")
        expect(hands.editor.get_by_role("alert")).to_contain_text("holds the data")
        hands.pick("Outputs", "Output")
        send_file(hands, "Upload rows…", "offers.csv", houses(3).drop(columns="price"))
        expect(hands.properties.get_by_label("Rows", exact=True)).to_contain_text("offers.csv")
        hands.train(20)
        wait_for((lab.folder / "predictions-2.csv").exists, "the second file's predictions")
        own, second = (pd.read_csv(lab.folder / f"predictions{n}.csv") for n in ("", "-2"))
        assert own.id.tolist() == houses().id.tolist()
        assert (
            own.split[own.price.isna()].tolist() == second.split[:1].tolist() * 20 == ["new"] * 20
        )
        np.testing.assert_allclose(second["predicted price"], own["predicted price"][:3], 1e-6)

        (mine := lab.folder / "mine.csv").write_text("mine")
        hands.set("File", "mine.csv")
        hands.properties.get_by_role("button", name="Write now").click()
        expect(hands.editor.get_by_role("dialog")).to_contain_text("there already")
        assert mine.read_text() == "mine"
        reply(hands, "Replace")
        assert len(pd.read_csv(mine)) == 3


def test_a_row_is_typed_and_a_forecast_has_dates(lab):
    houses().to_csv(lab.folder / "trial.csv", index=False)
    cells = [
        """import nblab as nl, pandas as pd
def trained(data):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data)
    exp.train(200)
    return exp
exp = trained(nl.read("trial.csv", "price", dayfirst=True))
trial = nl.TryARow(exp)
trial""",
        """months = pd.date_range("2015-01-01", periods=80, freq="MS")
sales = [None if n in (30, 78, 79) else 1000 + 50 * n + 90 * (n % 4) for n in range(80)]
series = nl.Data({"month": months, "sales": sales}, target="sales", inputs=[]) | nl.Windows(8)
forecast = nl.Forecast(trained(series))
forecast""",
    ]
    with lab.open(cells, width=1366) as notebook:
        notebook.run_all()
        page = notebook.page

        def enter(label, text):
            page.get_by_label(label, exact=True).fill(text)
            page.keyboard.press("Enter")

        enter("Start from row", "150")
        expect(page.get_by_label("Value of plot")).to_have_value(f"{houses()['plot'][150]:,}")
        enter("Value of plot", "31,000")
        enter("sold", "2024-06-30")
        row = "exp.data.frame[150:151].assign(plot=31000, sold=pd.Timestamp('2024-06-30'))"
        price = notebook.evaluate(f"exp.predict({row}).iloc[0]")
        expect(page.get_by_role("list", name="answer")).to_contain_text(f"{price:,.0f}")

        page.get_by_label("From", exact=True).select_option(label="end of data")
        notebook.wait_until("'2024' in forecast.plot.across['labels']")
        assert notebook.evaluate(
            "forecast.plot.up['high'] >= forecast.experiment.forecast(40).max()"
        )


@pytest.mark.full
def test_the_explorer_offers_readings_and_goes_on_with_a_painting(lab):
    with lab.open([EMPTY], width=1366) as notebook:
        notebook.run_all()
        page = notebook.page
        upload(page, "days.csv", houses().to_csv(index=False).encode())
        press(page, "Day first")
        press(page, "Target: price")
        page.get_by_label("Reading options").fill("dayfirst=False")
        page.keyboard.press("Enter")
        expect(page.locator(".ex-code code")).to_contain_text("dayfirst=False, target='price'")

        def paint(tool, x):
            press(page, "Paint points")
            press(page, tool)
            notebook.drag(page.locator(".ex-square"), (x, 0.1), (x, 0.9))
            answered(page)
            return notebook.evaluate("''.join(explorer.data.frame['class'].unique())")

        assert [paint("Class A", 0.2), paint("Class B", 0.8)] == ["A", "AB"]
        expect(page.locator(".ex-warning")).to_have_count(0)
        notebook.execute(
            "exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), explorer.data)\n"
            "exp.train(5)\nexplorer.show_errors(exp)"
        )
        assert paint("Class C", 0.5) == "ABC"
        file = notebook.evaluate("explorer.data.source.location.given")
        for choice in ("Sample: iris", file):
            page.get_by_label("Open a file or a sample").select_option(label=choice)
            answered(page)
        assert paint("Class D", 0.35) == "ABCD"
