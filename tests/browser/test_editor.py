import xml.etree.ElementTree as ET
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.browser.editing import BLANK, Hands
from tests.browser.test_tour import CLIPPED

ON_MOONS = """import nblab as nl
net = nl.Net(nl.Input(), nl.Tanh(4), nl.ReLU(4), nl.Softmax())
exp = nl.Experiment(net, nl.samples.moons())
lab = nl.Lab(exp, epochs=10**9, views=["Error"])
lab"""


@pytest.fixture
def blank(lab):
    with lab.open([BLANK], height=1800) as notebook:
        notebook.run_all()
        yield Hands(notebook)


def chain(hands, *kinds):
    """Clicks on layers in the palette, each of which is wired after the last."""
    for kind in kinds:
        hands.pick("Layers", kind)


def test_xor_is_built_trained_and_put_in_a_cell_and_then_an_elman_net_is_wired(blank):
    hands, notebook = blank, blank.notebook
    hands.drop("Data", "xor", (90, 60))
    for kind, place in (("Input", (90, 160)), ("Tanh", (270, 160)), ("Sigmoid", (450, 160))):
        hands.drop("Layers", kind, place)
    expect(hands.status).to_contain_text("Nothing")
    hands.wire("input", "tanh")
    hands.wire("tanh", "sigmoid")
    hands.click(hands.block("layer:tanh").locator('[data-by="-1"]'))
    expect(hands.block("layer:tanh")).to_contain_text("7 units")
    expect(hands.block("layer:sigmoid")).to_contain_text("1 unit (inferred)")
    hands.train(2000)
    answers = notebook.evaluate("lab.experiment.predict([[0, 0], [0, 1], [1, 0], [1, 1]])")
    assert answers == pytest.approx([0, 1, 1, 0], abs=0.1)
    hands.assert_code_rebuilds("epochs=2000")

    hands.editor.get_by_role("button", name="Put in a cell").click()
    expect(hands.editor).to_contain_text("The code is in the next cell.")
    cells = notebook.page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells")
    assert cells[0]["source"] == BLANK
    assert cells[1]["source"].endswith("exp.train(epochs=2000)\nnl.Lab(exp)")

    # Each row's target is the input of the row before, which only a memory can know.
    bits = [n * n * n % 11 % 2 for n in range(201)]
    rows = "".join(f"{now},{before}\n" for before, now in pairwise(bits))
    (notebook.path.parent / "echo.csv").write_text(f"now,before\n{rows}")
    hands.menu("File", "New")
    hands.pick("Data", "File")
    hands.choose("Source", "echo.csv")
    chain(hands, "Input", "Tanh", "Sigmoid")
    hands.drop("Layers", "Context", (400, 330))
    hands.wire("tanh", "context")
    hands.wire("context", "tanh")
    expect(hands.block("wire:tanh -> context")).to_contain_text("Direct t−1")
    hands.train(200)
    assert notebook.evaluate("lab.experiment.evaluate()['rmse']") < 0.15
    hands.assert_code_rebuilds("epochs=200)")


@pytest.mark.full
def test_a_csv_is_uploaded_normalized_and_annealed_and_its_confusion_is_read(blank, tmp_path):
    hands, notebook = blank, blank.notebook
    rows = "".join(f"{'abc'[n % 3]},{100 * (n % 3) + n % 17},{n % 5}\n" for n in range(150))
    (file := tmp_path / "kinds.csv").write_text(f"kind,weight,day\n{rows}")
    hands.pick("Data", "File")
    with notebook.page.expect_file_chooser() as choosing:
        hands.properties.get_by_role("button", name="Upload").click()
    choosing.value.set_files(file)
    expect(hands.block("data")).to_contain_text("150 rows")
    hands.choose("Target", "kind")
    hands.pick("Pre-processing", "Normalizer")
    hands.set("Low", "lowest")
    expect(hands.editor.get_by_role("alert")).to_contain_text("Low must be a number")
    expect(hands.properties.get_by_label("Low")).to_have_value("0")
    hands.set("Low", "-1")
    chain(hands, "Input", "Softmax")
    hands.drop("Layers", "Tanh", "wire:input -> softmax")
    hands.pick("Monitors", "LinearAnnealing")
    hands.set("Learning rate", "0.05, 0.002")
    hands.set("Epochs", "100")
    hands.train(100)
    hands.lab.get_by_role("button", name="Confusion").click()
    for kind in "abc":
        expect(
            hands.lab.get_by_role("button", name=f"10 of {kind} predicted as {kind}")
        ).to_be_visible()
    assert notebook.evaluate("lab.experiment.learning_rate") == pytest.approx(0.002)
    hands.assert_code_rebuilds("nl.Normalizer(-1.0)")


@pytest.mark.full
def test_a_net_is_nested_undone_redone_saved_and_reopened(blank):
    hands, notebook = blank, blank.notebook
    hands.pick("Data", "moons")
    chain(hands, "Input", "Tanh", "ReLU", "Softmax")
    hands.train(20)
    score = notebook.evaluate("lab.experiment.evaluate()['rmse']")
    (left, top), (right, _) = (hands.spot(f"layer:{name}") for name in ("tanh", "relu"))
    corner = hands.canvas.bounding_box()
    x, y = corner["x"], corner["y"]
    hands.drag((left - x, top - y - 32), (right - x, top - y + 10))
    expect(hands.properties).to_contain_text("2 selected")
    hands.press("n")
    hands.press("Control+z")
    expect(hands.block("layer:relu")).to_be_visible()
    hands.press("Control+Shift+z")
    notebook.page.mouse.dblclick(*hands.spot("layer:nested"))
    expect(hands.block("layer:relu")).to_be_visible()
    hands.editor.get_by_role("button", name="Whole net").click()
    expect(hands.block("layer:nested")).to_be_visible()
    hands.menu("File", "Save")
    hands.answer("nested")
    hands.menu("File", "New")
    expect(hands.lab.locator(".nblab-lab-controls")).to_have_count(0)
    hands.menu("File", "Open")
    hands.answer("nested.nblab")
    expect(hands.block("layer:nested")).to_be_visible()
    assert notebook.evaluate("lab.experiment.evaluate()['rmse']") == pytest.approx(score, rel=1e-5)
    hands.assert_code_rebuilds("nl.Nested")


@pytest.mark.full
def test_keys_and_drawing_during_a_run_in_two_labs_and_after_a_reload(lab):
    with lab.open([ON_MOONS, "nl.Lab(exp, views=[])"], height=2600) as notebook:
        notebook.run_all()
        hands, other, page = Hands(notebook), Hands(notebook, 1), notebook.page
        hands.lab.get_by_role("button", name="Run").click()
        hands.block("layer:tanh").focus()
        for key in ("Space", "+", "+", "ArrowDown", "Control+d", "Delete", "a", "b", "d", "d", "x"):
            hands.press(key)
        expect(page.locator(".jp-Cell")).to_have_count(2)
        expect(other.block("layer:tanh")).to_contain_text("6 units")
        expect(other.block("layer:tanh")).to_have_attribute("transform", "translate(170,10)")

        hands.drop("Drawing", "Label", "layer:relu")
        hands.set("Text", "<i>second</i>")
        hands.drop("Drawing", "Box", (100, 300))
        handle = hands.block("extra:2").locator(".ed-handle")
        hands.drag(handle, (120, 330))
        expect(hands.properties.get_by_label("Width")).not_to_have_value("180")
        hands.click("wire:tanh -> relu")
        hands.properties.get_by_label("Enabled").uncheck()
        expect(other.block("wire:tanh -> relu")).to_have_attribute("data-off", "")
        hands.menu("Edit", "New macro")
        hands.editor.get_by_role("button", name="Apply").click()
        notebook.wait_until("exp.running and len(exp.plugins) == 1")
        with page.expect_download() as downloading:
            hands.menu("File", "Export as SVG")
        words = ET.parse(downloading.value.path()).getroot().itertext()
        assert {"<i>second</i>", "6 units"} <= set(words)

        hands.lab.get_by_role("button", name="Stop").click()
        notebook.reload()
        hands = Hands(notebook)
        expect(hands.block("extra:1")).to_contain_text("<i>second</i>")
        hands.click("data")
        # The macro has shrunk the rate without end, and the fields are made for usual numbers.
        for label, usual in [("Learning rate", "0.0001"), ("Epochs", "100000")]:
            field = hands.lab.get_by_role("textbox", name=label, exact=True)
            field.fill(usual)
            field.press("Enter")
        for theme, width in [("dark", 800), ("light", 1600)]:
            notebook.theme(theme)
            notebook.resize(width)
            page.wait_for_function(f"() => !({CLIPPED})().length")
