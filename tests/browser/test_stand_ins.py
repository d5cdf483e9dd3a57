"""The Lab under stand-ins for Colab and VS Code."""

import base64
import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.harness import wait_for
from tests.browser.stand_ins import become_colab, become_vs_code
from tests.browser.test_stills import LAB, SETUP, saved_picture

pytestmark = pytest.mark.full

PICTURES = ".jp-RenderedImage img, .nblab-hint"


def button(page, name):
    return page.get_by_role("button", name=re.compile(rf"^\W*{name}$")).and_(
        page.locator(".nblab *")
    )


def see_the_epoch_move(page):
    epoch = page.locator(".nblab-scores b").first
    for _ in range(3):
        expect(epoch).not_to_have_text(epoch.inner_text())


def drawn_picture(notebook, cell):
    """The saved picture, unless it is still the blank that keeps its place."""
    png = saved_picture(notebook, cell)
    return png if png and Image.open(io.BytesIO(base64.b64decode(png))).width > 300 else None


def run_cell(notebook, index):
    notebook.page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {index}")
    notebook.command("notebook:run-cell")


def test_on_colab_a_run_is_seen_from_start_to_end_and_each_view_once(lab):
    cells = [SETUP, "lab = nl.Lab(exp, epochs=10**9)\nlab", "exp.start(10**9)"]
    with lab.open(cells) as notebook:
        become_colab(notebook)
        page = notebook.page
        run_cell(notebook, 0), run_cell(notebook, 1)
        untrained = wait_for(lambda: drawn_picture(notebook, 1), "the first picture")
        for start in (button(page, "Run").click, lambda: run_cell(notebook, 2)):
            start()
            see_the_epoch_move(page)
            button(page, "Stop").click()
            expect(button(page, "Run")).to_be_enabled()

        # A run that ends by itself, with no click or cell after it.
        last = notebook.evaluate("exp.epoch") + 20
        notebook.execute("exp.pace = 200; exp.start(20)")
        expect(page.get_by_text(f"Reached epoch {last:,}.")).to_be_visible()
        wait_for(lambda: drawn_picture(notebook, 1) != untrained, "a newer picture")
        expect(page.locator(PICTURES)).to_have_count(0)
        assert notebook.evaluate("dropped") == []

        # The stand-in does drop things.
        say = (
            "t = __import__('threading').Thread(target=lab.say, args=['Lost']); t.start(); t.join()"
        )
        notebook.execute(say)
        assert "Lost" in str(notebook.evaluate("dropped"))


def test_on_colab_nothing_is_lost_of_seeds_the_doctor_the_explorer_or_an_edit(lab):
    explorer = "explorer = nl.Explorer(exp.data)\nexplorer.show_errors(exp)\nexplorer"
    with lab.open([SETUP, LAB, "nl.Doctor(exp)", explorer], height=3000) as notebook:
        become_colab(notebook)
        page = notebook.page
        notebook.run_all()
        button(page, "Run").click()
        expect(page.get_by_text("Reached epoch 30.").first).to_be_visible()
        notebook.execute(
            "lab.editing = True; exp.net = nl.Net(nl.Input(), nl.Sine(3), nl.Softmax())"
        )
        expect(page.locator(".nblab-editor")).to_contain_text(re.compile("sine", re.IGNORECASE))
        button(page, "20 seeds").click()
        expect(page.get_by_text("majority").first).to_be_attached()
        notebook.wait_until("not lab.population.running")
        expect(button(page, "20 seeds")).to_be_enabled()
        for cell in (1, 2, 3):
            wait_for(lambda cell=cell: drawn_picture(notebook, cell), "each picture")
        assert notebook.evaluate("dropped") == []


def test_on_colab_two_cells_with_the_same_text_keep_their_views(lab):
    twice = "plots.append(nl.ErrorPlot(exp))\nplots[-1]"
    with lab.open([f"{SETUP}\nplots = []", twice, twice]) as notebook:
        become_colab(notebook)
        notebook.run_all()
        are_open = "[plot.comm is not None for plot in plots]"
        assert notebook.evaluate(are_open) == [True, True]
        run_cell(notebook, 1)
        assert notebook.evaluate(are_open) == [False, True, True]


def test_in_vs_code_a_view_shows_once_and_a_new_picture_rebuilds_nothing(lab):
    with lab.open([SETUP, LAB]) as notebook:
        become_vs_code(notebook)
        page = notebook.page
        notebook.run_all()
        untrained = wait_for(lambda: drawn_picture(notebook, 1), "the first picture")
        button(page, "Run").click()
        notebook.execute("lab.show('Confusion')")  # The picture changes its size too.
        wait_for(lambda: drawn_picture(notebook, 1) != untrained, "a newer picture")
        expect(page.locator(PICTURES)).to_have_count(0)
        assert page.evaluate("updates") >= 2
        assert page.evaluate("rebuilds") == 0
