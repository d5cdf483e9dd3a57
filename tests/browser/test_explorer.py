import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import nblab as nl
from tests.browser.harness import wait_for

EMPTY = "import nblab as nl\nexplorer = nl.Explorer()\nexplorer"

STICKING_OUT = """() => {
    const panel = document.querySelector(".nblab").getBoundingClientRect();
    const output = document.querySelector(".nblab").closest(".jp-OutputArea-output");
    const out = [...document.querySelectorAll(".ex-page *:not(.ex-scroll *)")].filter((part) => {
        const box = part.getBoundingClientRect();
        return box.width && (box.left < panel.left || box.right > panel.right);
    });
    return [...out, ...(output.scrollWidth > output.clientWidth ? [output] : [])]
        .map((part) => part.outerHTML.slice(0, 100));
}"""

INK = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
    .data.filter((value, i) => i % 4 === 3 && value > 150).length"""


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()
    answered(page)


def answered(page):
    expect(page.locator(".ex-page")).to_have_attribute("aria-busy", "false")


def upload(page, name, content):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload…").click()
    chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": content})


def test_upload_a_semicolon_file_pick_a_target_brush_and_train(lab):
    penguins = nl.samples.penguins().frame
    with lab.open([EMPTY]) as notebook:
        notebook.run_all()
        page = notebook.page
        upload(page, "pinguine.csv", penguins.to_csv(sep=";", decimal=",", index=False).encode())
        press(page, "Target: species")
        expect(page.locator(".ex-code code")).to_contain_text("target='species'")

        second_plot = page.locator(".ex-plot canvas:first-of-type").nth(1)
        ink_before = wait_for(lambda: second_plot.evaluate(INK), "the second plot")
        # Long, shallow bills: the corner where the Gentoos are.
        notebook.drag(page.locator(".ex-area").first, (0.45, 0.68), (0.99, 0.99))
        expect(page.locator(".ex-table")).to_contain_text("of 344 rows selected")
        answered(page)
        brushed = notebook.evaluate("list(explorer.selection['species'])")
        assert len(brushed) > 50
        assert set(brushed) == {"Gentoo"}
        wait_for(lambda: second_plot.evaluate(INK) < ink_before / 2, "the other dots to fade")

        # The code on the page is all that another notebook would need.
        notebook.execute(page.locator(".ex-code code").inner_text())
        assert notebook.evaluate("data.frame['bill_length_mm'][0]") == 39.1
        notebook.execute(
            "exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax()), explorer.data)\n"
            "exp.train(50)\nexplorer.show_errors(exp)"
        )
        assert notebook.evaluate("exp.evaluate()['accuracy']") > 0.95
        press(page, "Clear selection")
        expect(page.get_by_label("Colour").locator(":checked")).to_have_text("error")
        worst = notebook.evaluate("int(exp.errors(exp.data)['error'].idxmax())")
        expect(page.locator(".ex-rows td").first).to_have_text(str(worst))

        notebook.reload()
        expect(page.get_by_label("Target: species")).to_have_attribute("aria-pressed", "true")


@pytest.mark.full
def test_a_large_upload_a_refusal_and_painting(lab):
    frame = pd.DataFrame(np.random.default_rng(0).random((200_000, 3)), columns=list("abc"))
    content = frame.to_csv(index=False).encode()
    assert len(content) > 10 * 2**20  # more than the server takes in one message
    with lab.open([EMPTY]) as notebook:
        notebook.run_all()
        page = notebook.page
        upload(page, "large.csv", content)
        expect(page.locator(".ex-source")).to_contain_text("200,000 rows")
        assert (lab.folder / "nblab-data" / "large.csv").read_bytes() == content

        upload(page, "days.csv", b"day,n\n01/02/2024,1\n03/07/2024,2\n")
        expect(page.locator(".nblab-message")).to_contain_text("dayfirst=True")
        page.get_by_label("Reading options").fill("dayfirst=True")
        page.keyboard.press("Enter")
        expect(page.locator(".ex-rows")).to_contain_text("2024-07-03")

        press(page, "Paint points")
        for tool, height in (("Class A", 0.2), ("Class B", 0.8), ("Class C", 0.5)):
            press(page, tool)
            notebook.drag(page.locator(".ex-square"), (0.1, height), (0.9, height))
            answered(page)
        press(page, "Eraser")
        for height in (0.45, 0.5, 0.55, 0.4, 0.6):
            notebook.drag(page.locator(".ex-square"), (0.01, height), (0.99, height))
            answered(page)
        heights = notebook.evaluate("dict(explorer.data.frame.groupby('class').y.mean().round(1))")
        assert heights == {"A": 0.6, "B": -0.6}


@pytest.mark.full
def test_text_stays_text_nothing_sticks_out_and_keys_stay_inside(lab):
    name = "<u>a very long name for a column, with $x^2$ and_no_end_to_it_at_all</u>"
    cells = [
        f"""import nblab as nl
frame = nl.samples.digits().frame.iloc[:, 10:32]
frame.insert(0, {name!r}, ["<u>yes</u>", "<u>no, and at some length</u>", None] * 599)
explorer = nl.Explorer(nl.Data(frame, target=0))
explorer""",
        "explorer.data | nl.Normalizer()",
    ]
    with lab.open(cells) as notebook:
        notebook.run_all()
        page = notebook.page
        expect(page.locator(".ex-card b").first).to_have_text(name)
        expect(page.locator(".nblab-data th").nth(1)).to_have_text(name)
        for width, theme in ((800, "dark"), (1600, "light")):
            notebook.resize(width)
            notebook.theme(theme)
            for tab in ("Correlations", "PCA", "Series", "Scatter"):
                press(page, tab, "tab")
                wait_for(lambda: page.evaluate(STICKING_OUT) == [], f"{tab} to fit in {width}")
                assert page.locator(".nblab u").count() == 0

        page.get_by_label("Next rows").focus()
        for key in ("Enter", "a", "Enter"):
            page.keyboard.press(key)
            answered(page)
        expect(page.locator(".ex-table .ex-pager")).to_contain_text("17–24 of 1,797")
        assert page.locator(".jp-Cell").count() == len(cells)

        page.get_by_label("High").fill("5")
        page.keyboard.press("Enter")
        expect(page.locator(".after figure small").last).to_have_text("5")
