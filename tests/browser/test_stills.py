"""What a notebook shows once its kernel is gone."""

import base64
import sys

import nbformat
import pytest
from playwright.sync_api import expect

from tests.as_a_user import fetch
from tests.browser.harness import free_port, private_jupyter, running, wait_for

SETUP = """import nblab as nl
exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax()), nl.samples.moons())"""
LAB = "lab = nl.Lab(exp, epochs=30, pace=None)\nlab"


def press_run(page):
    page.locator(".nblab-lab").get_by_role("button", name="Run").first.click()


def saved_picture(notebook, cell):
    notebook.command("docmanager:save")
    outputs = nbformat.read(notebook.path, 4).cells[cell].outputs
    assert "no picture" not in str(outputs)
    return "".join(out.get("data", {}).get("image/png", "").strip() for out in outputs)


@pytest.mark.full
def test_the_picture_follows_clicks_and_shows_only_without_a_kernel(lab):
    with lab.open(
        [SETUP, LAB.removesuffix("lab") + "display(lab)\nprint('after' * 2)"]
    ) as notebook:
        notebook.run_all()
        page = notebook.page
        before = wait_for(lambda: saved_picture(notebook, 1), "the first picture")
        press_run(page)
        notebook.wait_until("exp.epoch == 30 and not exp.running")
        notebook.execute("nl.picture(lab, 'now.png')")
        now = base64.b64encode((lab.folder / "now.png").read_bytes()).decode()
        assert now != before
        wait_for(lambda: saved_picture(notebook, 1) == now, "the picture to catch up")
        still = page.locator(".jp-RenderedImage img")
        expect(still).to_have_count(1)
        expect(still).to_be_hidden()
        expect(page.get_by_text("afterafter")).to_be_visible()

        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        notebook.reload()
        expect(still).to_be_visible()
        # JupyterLab logs that the live view's model is gone, which is the point.
        notebook.problems[:] = [p for p in notebook.problems if "model not found" not in p]


@pytest.mark.full
def test_voila_serves_a_lab_that_runs(lab, tmp_path):
    cells = [nbformat.v4.new_code_cell(source) for source in (SETUP, LAB)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "lab.ipynb")
    address = f"http://127.0.0.1:{(port := free_port())}/"
    command = [sys.executable, "-m", "voila", "lab.ipynb", "--no-browser", f"--port={port}"]
    command += ["--Voila.ip=127.0.0.1"]

    def answers():
        try:
            return fetch(f"{address}api/kernelspecs")
        except OSError as refusal:
            return hasattr(refusal, "code")

    with (
        running(command, tmp_path / "log", cwd=tmp_path, env=private_jupyter(tmp_path)),
        lab.browser.new_context() as context,
    ):
        wait_for(answers, "Voila to start")
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        # Voila asks a CDN for its icons' font.
        page.route(lambda url: url.startswith("http") and not url.startswith(address), _abort)
        page.goto(address, timeout=120_000)
        press_run(page)
        expect(page.get_by_text("Reached epoch 30")).to_be_visible()
        expect(page.locator(".jp-RenderedImage img")).to_have_count(0)
        # anywidget logs this whenever a page takes over 2 s to load, as on a busy machine.
        assert not [error for error in errors if "Failed to initialize model" not in str(error)]


def _abort(route):
    route.abort()
