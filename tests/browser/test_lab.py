import re

import pytest
from playwright.sync_api import expect

SETUP = """import threading
import ipywidgets
import nblab as nl

def make(seed=0):
    net = nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax())
    return nl.Experiment(net, nl.samples.moons(), seed=seed)

def census():
    threads = [t for t in threading.enumerate() if t.name.startswith("nblab")]
    threads = [t for t in threads if t.name != "nblab worker"]  # The process's one pool stays.
    return len(ipywidgets.widgets.widget._instances), len(threads)

exp = make()"""

PICTURE = "(canvas) => canvas.toDataURL()"


def run_cell(notebook, index):
    notebook.page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {index}")
    notebook.command("notebook:run-cell")


@pytest.mark.full
def test_watching_changes_no_result_and_the_pictures_move(lab):
    plugin = "nl.LinearAnnealing(learning_rate=(0.0123, 0.00123), momentum=(0.555, 0.9), epochs=60)"
    with lab.open([SETUP, "nl.Lab(exp, epochs=60, pace=500)", f"exp.use({plugin})"]) as notebook:
        notebook.run_all()
        page = notebook.page
        panel = page.locator(".nblab-lab")
        expect(panel.get_by_role("img", name="Boundary: a plot of x and y")).to_be_visible()
        net, field = panel.locator(".nblab-pictures .nblab-picture > canvas:first-child").all()
        before = [canvas.evaluate(PICTURE) for canvas in (net, field)]
        panel.get_by_role("button", name="Run").click()
        expect(panel).to_contain_text("Reached epoch 60")
        expect(page.get_by_text("Now at epoch 60, with a learning rate of 0.00123")).to_be_visible()
        for canvas, picture in zip((net, field), before, strict=True):
            moved = "([canvas, before]) => canvas.toDataURL() !== before"
            page.wait_for_function(moved, arg=[canvas.element_handle(), picture])

        twin = f"twin = make(); twin.use({plugin}); twin.start(60); twin.wait()"
        notebook.execute(twin)
        assert notebook.evaluate("dict(exp.weights)") == notebook.evaluate("dict(twin.weights)")
        assert notebook.evaluate("len(exp.journal)") == 1


def test_controls_work_by_mouse_and_keyboard_and_refusals_are_sentences(lab):
    with lab.open([SETUP, "nl.Lab(exp)"]) as notebook:
        notebook.run_all()
        page = notebook.page
        panel = page.locator(".nblab-lab")
        panel.get_by_role("button", name="Settings").click()
        momentum = panel.get_by_role("slider", name="Momentum")
        momentum.press("ArrowLeft")
        notebook.wait_until("exp.momentum == 0.89")
        momentum.press("a")
        expect(page.locator(".jp-Cell")).to_have_count(2)

        # A slider acts while it is still held.
        momentum.hover()
        page.mouse.down()
        notebook.wait_until("_.controls.fields['Momentum'].continuous_update")
        box = momentum.bounding_box()
        page.mouse.move(box["x"] - 60, box["y"], steps=3)
        notebook.wait_until("exp.momentum < 0.7")
        page.mouse.up()

        panel.get_by_label("Batch size").fill("many")
        panel.get_by_label("Batch size").press("Enter")
        expect(panel.get_by_role("alert")).to_contain_text("must be a whole number")
        expect(panel.get_by_label("Batch size")).to_have_value("32")
        notebook.execute("exp.learning_rate = 0.25")
        expect(panel.get_by_role("textbox", name="Learning rate")).to_have_value("0.25")


@pytest.mark.full
def test_a_hidden_lab_rests_and_a_reloaded_one_carries_on(lab):
    with lab.open([SETUP, "panel = nl.Lab(exp, epochs=10**9)\npanel"]) as notebook:
        notebook.run_all()
        page = notebook.page
        page.locator(".nblab-lab").get_by_role("button", name="Run").click()
        notebook.wait_until("exp.epoch > 3")
        page.locator(".nblab-lab").evaluate("el => el.style.marginTop = '9000px'")
        notebook.wait_until("all(view.sensor.visibility == 'hidden' for view in panel.views)")
        # While a cell runs, as the test's own questions do, even a hidden view is drawn.
        note = "lambda _: drawn.append(not nl.ui.core.cell_widgets.is_running())"
        notebook.execute(f"drawn = []; panel.net.widget.observe({note}, 'frame')")
        page.wait_for_timeout(1500)
        assert notebook.evaluate("sum(drawn)") <= 3  # against 30 if it were in sight

        notebook.reload()
        epoch = page.locator(".nblab-scores b").first
        for _ in range(3):
            expect(epoch).not_to_have_text(epoch.inner_text())
        page.get_by_role("button", name="Stop").click()
        expect(page.locator(".nblab-status")).to_contain_text("Stopped")


def test_train_drives_an_open_lab_or_else_shows_one_small_plot(lab):
    cells = [
        SETUP,
        "nl.Lab(exp)",
        "exp.train(30)",
        "other = make()\nfor _ in range(1000):\n    other.train(1)",
        "for seed in range(30):\n    make(seed).train(100 + seed)",
    ]
    with lab.open(cells, height=2200) as notebook:
        notebook.run_all()
        outputs = notebook.page.locator(".jp-OutputArea-output > .nblab")
        expect(outputs).to_contain_text(
            [re.compile(f"Reached epoch {epoch}\\.") for epoch in ("30", "1,000", "129")]
        )
        expect(outputs).to_have_count(3)
        # anywidget logs this for a plot that the loop has closed before the page could load it.
        notebook.problems[:] = [p for p in notebook.problems if "Failed to initialize" not in p]


@pytest.mark.full
@pytest.mark.timeout(1800)
def test_running_cells_again_leaves_no_widgets_or_threads(lab):
    times = 50
    cell = """exp = make()
display(exp.use(nl.LinearAnnealing((0.01, 0.001))), exp.net)
exp.train(2)
panel = nl.Lab(exp, epochs=10**9)
panel.controls.buttons["Run"].click()
panel"""
    with lab.open([SETUP, cell]) as notebook:
        notebook.run_all()
        stop = notebook.page.get_by_role("button", name="Stop")
        expect(stop).to_be_enabled()
        widgets, _ = notebook.evaluate("census()")
        for _ in range(times):
            run_cell(notebook, 1)
            expect(stop).to_be_enabled()
        stop.click()
        notebook.wait_until("census()[1] == 0")
        assert notebook.evaluate("census()[0]") == widgets
