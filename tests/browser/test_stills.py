"""What a notebook shows once its kernel is gone."""

import base64
import re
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


def wait_for_picture_of_now(notebook):
    notebook.execute("nl.picture(lab, 'now.png')")
    now = base64.b64encode((notebook.path.parent / "now.png").read_bytes()).decode()
    wait_for(lambda: saved_picture(notebook, 1) == now, "the picture to catch up")
    return now


@pytest.mark.full
def test_the_picture_follows_clicks_and_reloads_and_shows_only_without_a_kernel(lab):
    cells = [SETUP, LAB.removesuffix("lab") + "display(lab)\nprint('after' * 2)"]
    with lab.open(cells, width=1366, height=768) as notebook:
        notebook.run_all()
        page, pictures = notebook.page, set()
        pictures.add(wait_for(lambda: saved_picture(notebook, 1), "the first picture"))
        for epoch in (30, 60):
            press_run(page)
            notebook.wait_until(f"exp.epoch == {epoch} and not exp.running")
            pictures.add(wait_for_picture_of_now(notebook))
            notebook.reload()
        assert len(pictures) == 3
        still, hint = page.locator(".jp-RenderedImage img"), page.locator(".nblab-hint")
        expect(page.locator(".nblab-lab")).to_be_visible()
        expect(still).to_have_count(1)
        expect(still).to_be_hidden()
        expect(hint).to_be_hidden()
        expect(page.get_by_text("afterafter")).to_be_visible()

        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        notebook.reload()
        error = page.get_by_text("model not found")
        expect(error).to_be_attached()
        expect(error).to_be_hidden()
        expect(still).to_be_visible()
        expect(hint).to_be_visible()
        expect(hint).to_contain_text("Run the cells")
        # JupyterLab logs that the view's model is gone, and any question cut off by the restart.
        logged = re.compile("model not found|Canceled future for debug_request")
        notebook.problems[:] = [p for p in notebook.problems if not logged.search(p)]

        notebook.run_all()
        expect(page.locator(".nblab-lab")).to_be_visible()
        expect(hint).to_be_hidden()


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
        page.on("pageerror", lambda error: errors.append(str(error)))
        # Voila asks a CDN for its icons' font.
        page.route(lambda url: url.startswith("http") and not url.startswith(address), _abort)
        page.goto(address, timeout=120_000)
        press_run(page)
        expect(page.get_by_text("Reached epoch 30")).to_be_visible()
        expect(page.locator(".jp-RenderedImage img")).to_have_count(0)
        # anywidget logs this whenever a page takes over 2 s to load, as on a busy machine.
        assert not [error for error in errors if "Failed to initialize model" not in error]


def _abort(route):
    route.abort()
