import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.browser.harness import wait_for

SETUP = """import nblab as nl

def trained(data, *hidden, epochs=20):
    exp = nl.Experiment(nl.Net(nl.Input(), *hidden, nl.Softmax()), data)
    exp.start(epochs)
    exp.wait()
    return exp"""

CLIPPED = """() => [...document.querySelectorAll(".nblab-sheet")].flatMap((sheet) => {
    const room = sheet.closest(".jp-OutputArea-output").getBoundingClientRect();
    return [sheet, ...sheet.querySelectorAll("canvas, button, select, input, output")]
        .filter((part) => part.getBoundingClientRect().right > room.right + 1)
        .map((part) => part.outerHTML.slice(0, 120));
})"""


def point_at(page, picture, label):
    """Sweeps the pointer over the net until the card of the part with this label is open."""
    card = picture.locator(".nblab-card")

    def sweep():
        box = picture.bounding_box()
        for share in range(30, 70, 2):
            page.mouse.move(box["x"] + box["width"] * share / 100, box["y"] + box["height"] * 0.45)
            if card.is_visible() and re.match(label, card.locator("b").inner_text()):
                return card
        return None

    return wait_for(sweep, f"a part of the net called {label}")


def test_the_net_and_the_confusion_matrix_by_mouse_and_keyboard(lab):
    cells = [
        f"{SETUP}\nexp = trained(nl.samples.moons(noise=0.3), nl.Tanh(3))",
        "nl.NetView(exp)",
        "confusion = nl.Confusion(exp)\nconfusion",
    ]
    with lab.open(cells) as notebook:
        notebook.run_all()
        page = notebook.page
        net = page.get_by_role("application", name="The net")
        expect(page.get_by_text("right in 80 validation rows")).to_be_visible()
        expect(point_at(page, net, "tanh: unit 1").locator("canvas")).to_be_visible()

        label = point_at(page, net, r"input → tanh \[").locator("b").inner_text()
        page.mouse.down()
        page.mouse.up()
        page.keyboard.type("-7.5\n")
        notebook.wait_until(f"exp.weights['input -> tanh']{label[-6:]} == -7.5")
        for key in ("Escape", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowDown", "a", "Enter"):
            page.keyboard.press(key)
        page.keyboard.type("2\n")
        notebook.wait_until("exp.weights['tanh bias'][1] == 2")
        expect(page.locator(".jp-Cell")).to_have_count(3)

        page.get_by_role("slider", name="Threshold").press("Home")
        everyone = page.get_by_role("button", name="40 of lower predicted as upper")
        everyone.click()
        expect(page.get_by_role("region", name="rows of the chosen").locator("tr")).to_have_count(
            41
        )
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        notebook.wait_until("confusion.cell == ('upper', 'upper')")
        notebook.execute("confusion.threshold = 1")
        expect(page.get_by_role("slider", name="Threshold")).to_have_value("1")


@pytest.mark.full
def test_digits_drawn_on_the_pad_are_read(lab):
    make = "trial = nl.TryARow(trained(nl.samples.digits(), nl.ReLU(32)))\ntrial"
    with lab.open([SETUP, make]) as notebook:
        notebook.run_all()
        page = notebook.page
        pad, best = (
            page.get_by_role("application", name="Drawing pad"),
            page.locator("li.best span"),
        )
        strokes = {
            "1": [(0.5, 0.05), (0.5, 0.95)],
            "7": [(0.28, 0.08), (0.75, 0.08), (0.62, 0.5), (0.38, 0.95)],
        }
        for digit, points in strokes.items():
            page.get_by_role("button", name="Clear", exact=True).click()
            notebook.wait_until("not trial.values.to_numpy().any()")
            for start, end in pairwise(points):
                notebook.drag(pad, start, end)
            expect(best).to_have_text(digit)


def test_the_playground_trains_rewinds_branches_and_fits_a_narrow_page(lab):
    with lab.open(["import nblab as nl\np = nl.Playground()\np.epochs = 20\np"]) as notebook:
        notebook.run_all()
        page = notebook.page
        panel = page.locator(".nblab-playground")
        panel.get_by_role("button", name="xor").click()
        panel.get_by_role("checkbox", name="x·y").check()
        panel.get_by_role("button", name="Layer 2: more").click()
        notebook.wait_until("list(p.experiment.net.sizes().values()) == [3, 4, 3, 1]")
        panel.get_by_label("Regularization", exact=True).select_option("L2")
        panel.get_by_label("Regularization rate").fill("-1")
        page.keyboard.press("Enter")
        expect(panel.get_by_role("alert")).to_contain_text("rate must be")
        expect(panel.get_by_label("Regularization rate")).to_have_value("0.003")

        panel.get_by_role("button", name="Run").click()
        expect(panel).to_contain_text("20 of 20")
        panel.get_by_role("slider", name="Rewind").press("ArrowLeft")
        expect(panel).to_contain_text("19 of 20")
        panel.get_by_role("button", name="Branch").click()
        expect(panel.get_by_role("img", name="Branches")).to_be_visible()
        assert notebook.evaluate("p.experiment.epoch, p.experiment.branches[0].epoch") == [19, 20]

        for title in ("Confusion", "Histograms", "Try a row"):
            panel.get_by_role("button", name=title).click()
        expect(panel.get_by_role("list", name="answer")).to_be_visible()
        for width in (800, 1600):
            notebook.resize(width)
            page.wait_for_function(f"({CLIPPED})().length === 0")


@pytest.mark.full
def test_labels_stay_text_and_views_come_back_after_a_reload(lab):
    cells = [
        f"""{SETUP}
frame = nl.samples.moons(60).frame.replace("upper", "<img src=x onerror=alert(1)>")
exp = trained(nl.Data(frame.rename(columns={{"x": "<u>x"}}), target="class"))""",
        *(f"nl.{view}(exp)" for view in ("Boundary", "Confusion", "TryARow")),
        "chart = nl.Chart(exp, 'softmax')\nchart",
    ]
    with lab.open(cells, height=2400) as notebook:
        notebook.run_all()
        page = notebook.page
        page.get_by_label("Title").fill("<u>mine")
        page.keyboard.press("Enter")
        notebook.wait_until("chart.title == '<u>mine'")
        notebook.reload()
        expect(page.get_by_role("img", name="<u>mine: a plot")).to_be_visible()
        expect(page.get_by_role("slider", name="<u>x")).to_be_visible()
        expect(page.locator(".nblab-sheet :is(img, u)")).to_have_count(0)
