"""Notebook 7, JupyterLab 4.6 and JupyterHub, in an environment of their own, on loopback."""

import json
import os
import re
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import nbformat
import pytest
from playwright.sync_api import expect

from tests.as_a_user import fetch
from tests.browser.harness import KERNEL, free_port, jupyterlab, private_jupyter, running, wait_for
from tests.browser.test_stand_ins import PICTURES, button, run_cell, see_the_epoch_move
from tests.browser.test_stills import LAB, SETUP
from tests.platforms import environments

pytestmark = [pytest.mark.full, pytest.mark.timeout(1800)]

# These deliver clicks on a subshell. JupyterLab 4.7 and ipykernel 7.4 no longer do.
HOSTS = ["notebook==7.6.*", "ipykernel==7.3.*", "jupyterhub>=5"]
PROXY = "configurable-http-proxy@5"
QUIET = {"news_url": None, "check_for_updates_class": "jupyterlab.NeverCheckForUpdate"}
QUIET |= {"extension_manager": "readonly", "expose_app_in_browser": True}


@pytest.fixture(scope="module")
def python(root):
    found = environments.native("hosts", "3.12", ["--editable", str(root), *HOSTS])
    subprocess.run([found, "-m", "nblab", "compile"], check=True)
    return found


def write_notebook(path, *sources):
    content = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    content.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(content, path)


def wait_for_server(address, process, log):
    def answers():
        assert process.poll() is None, log.read_text()
        try:
            return "version" in fetch(f"{address}/api")
        except OSError:
            return False

    wait_for(answers, f"{address} to answer")


def new_page(stack, browser, address, problems):
    page = stack.enter_context(browser.new_context()).new_page()
    page.set_viewport_size({"width": 1366, "height": 1100})
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.route(
        re.compile(f"^(?!{re.escape(address)}/)https?://"),
        lambda route: (problems.append(route.request.url), route.abort()),
    )
    return page


def wait_for_kernel(page):
    page.wait_for_function(
        f"""{KERNEL}?.status === "idle" && {KERNEL}.connectionStatus === "connected"
            && !document.querySelector("#jupyterlab-splash")"""
    )


def run_all(page):
    wait_for_kernel(page)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => {})")


def test_notebook_7_runs_the_lab_and_shows_it_once(lab, python, tmp_path):
    write_notebook(tmp_path / "work/lab.ipynb", SETUP, LAB)
    port, token, log, problems = free_port(), secrets.token_hex(16), tmp_path / "log", []
    address = f"http://127.0.0.1:{port}"
    command = [python, "-m", "notebook", "--no-browser", "--allow-root", "--expose-app-in-browser"]
    command += ["--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"]
    environment = private_jupyter(tmp_path) | {"JUPYTER_TOKEN": token}
    with ExitStack() as stack:
        server = stack.enter_context(running(command, log, cwd=tmp_path / "work", env=environment))
        wait_for_server(address, server, log)
        page = new_page(stack, lab.browser, address, problems)
        page.goto(f"{address}/notebooks/lab.ipynb?token={token}")
        wait_for_kernel(page)
        problems.clear()  # Notebook 7.6 raises an error of its own as it loads, before any cell.
        run_all(page)
        assert page.evaluate("jupyterapp.name") == "Jupyter Notebook"
        for epoch in (30, 60):
            button(page, "Run").click()
            expect(page.get_by_text(f"Reached epoch {epoch}.")).to_be_visible()
        expect(page.locator(PICTURES)).to_have_count(2)
        expect(page.locator(PICTURES).filter(visible=True)).to_have_count(0)
        page.screenshot(path=tmp_path / "notebook-7.png")
    assert problems == []


def hub_settings(python, home, password):
    """Its authenticator and spawner need no system accounts, and so keep no files apart."""
    proxy = environments.built(
        "proxy",
        PROXY,
        lambda folder: subprocess.run(["npm", "install", "--prefix", folder, PROXY], check=True),
    )
    (home / "server.json").write_text(json.dumps({"LabApp": QUIET}))
    return {
        "JupyterHub": {
            "bind_url": f"http://127.0.0.1:{free_port()}",
            "hub_bind_url": f"http://127.0.0.1:{free_port()}",
            "authenticator_class": "shared-password",
            "spawner_class": "simple",
        },
        "ConfigurableHTTPProxy": {
            "api_url": f"http://127.0.0.1:{free_port()}",
            "command": [str(proxy / "node_modules/.bin/configurable-http-proxy")],
        },
        "SharedPasswordAuthenticator": {"user_password": password, "allowed_users": ["ann", "bob"]},
        "Spawner": {
            "args": ["--allow-root", f"--config={home / 'server.json'}"],
            "cmd": [str(python.with_name("jupyterhub-singleuser"))],
            "default_url": "/lab/tree/lab.ipynb",
            "environment": {
                "NUMBA_NUM_THREADS": "1",
                "PATH": f"{python.parent}:{os.environ['PATH']}",
            },
            "http_timeout": 120,
            "ip": "127.0.0.1",
        },
        "SimpleLocalProcessSpawner": {"home_dir_template": f"{home}/{{username}}"},
    }


def test_two_users_of_a_hub_each_run_a_lab_of_their_own(lab, python, tmp_path):
    password, log, problems, pages = secrets.token_hex(16), tmp_path / "log", [], {}
    settings = hub_settings(python, tmp_path, password)
    (tmp_path / "hub.json").write_text(json.dumps(settings))
    address = settings["JupyterHub"]["bind_url"]
    with ExitStack() as stack:
        command = [python, "-m", "jupyterhub", "--config=hub.json"]
        hub = stack.enter_context(running(command, log, cwd=tmp_path))
        wait_for_server(f"{address}/hub", hub, log)
        for user, epochs in (("ann", 10**9), ("bob", 30)):
            cells = "!nblab --copy-only", SETUP, f"nl.Lab(exp, epochs={epochs}, pace=300)"
            write_notebook(tmp_path / user / "lab.ipynb", *cells)
            page = pages[user] = new_page(stack, lab.browser, address, problems)
            page.goto(f"{address}/hub/login")
            page.get_by_label("Username").fill(user)
            page.get_by_label("Password").fill(password)
            page.get_by_role("button", name="Sign in").click()
            page.wait_for_url(f"{address}/user/{user}/lab**")
            run_all(page)
            button(page, "Run").click()
            assert (tmp_path / user / "nblab-notebooks/00-tour.ipynb").exists()

        ann, bob = pages.values()
        expect(bob.get_by_text("Reached epoch 30.")).to_be_visible()
        see_the_epoch_move(ann)
        button(ann, "Stop").click()
        expect(ann.get_by_text("Stopped in epoch")).to_be_visible()
        expect(bob.get_by_text("Reached epoch 30.")).to_be_visible()
        for user, page in pages.items():
            page.screenshot(path=tmp_path / f"hub-{user}.png")
    assert problems == []


TRAIN_UNTIL_STOPPED = """plot = nl.ErrorPlot(exp)
exp.pace = 300
exp.train(10**9)
print(exp.status)"""
TRAIN_AND_READ = """exp.pace = None
while exp.learning_rate != 0.005:
    exp.train(1)
    exp.evaluate()
    exp.predict(exp.data)
print("Left the loop.")"""


def test_clicks_that_arrive_while_a_cell_trains_act_as_on_a_background_run(python):
    # Playwright allows one driver to a thread, and the other browser tests keep theirs open.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(click_while_cells_run, python).result()


def click_while_cells_run(python):
    cells = [SETUP, LAB, TRAIN_UNTIL_STOPPED, TRAIN_AND_READ]
    with jupyterlab(python) as server, server.open(cells, height=2400) as notebook:
        page = notebook.page

        def start_cell(index):
            page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {index}")
            page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
            see_the_epoch_move(page)

        def type_rate(rate):
            field = page.get_by_role("textbox", name="Learning rate").first
            field.fill(str(rate))
            field.press("Enter")

        run_cell(notebook, 0), run_cell(notebook, 1)
        start_cell(2)
        type_rate(0.02)
        button(page, "Confusion").click()
        button(page, "Randomize").click()
        see_the_epoch_move(page)
        button(page, "Stop").click()
        expect(page.locator(".jp-RenderedText", has_text="Stopped in epoch")).to_be_visible()
        assert notebook.evaluate("exp.learning_rate") == 0.02

        start_cell(3)
        button(page, "Edit net").click()
        for _ in range(3):
            page.locator("[data-id='layer:tanh']").hover()
            page.locator("[data-id='layer:tanh'] [data-by='1']").click()
            button(page, "Randomize").click()
            see_the_epoch_move(page)
        type_rate(0.005)
        expect(page.locator(".jp-RenderedText", has_text="Left the loop.")).to_be_visible()
        expect(page.locator(".nblab [role=alert]").filter(visible=True)).to_have_count(0)
        assert notebook.evaluate("exp.net.sizes()['tanh']") == 11

        # Every click is in the journal, at the step where it took effect.
        notebook.execute("replayed = {}; exec(nl.to_code(exp), replayed)")
        weights = "{name: w.tolist() for name, w in %s.weights.items()}"
        assert notebook.evaluate(weights % "replayed['exp']") == notebook.evaluate(weights % "exp")

        # What a click opened is the Lab's, and outlives another run of the cell that was running.
        start_cell(2)
        button(page, "Stop").click()
        assert notebook.evaluate("lab.shown['Confusion'].comm is not None")
