"""Real JupyterLab in real Chromium or Firefox, for tests, benchmarks and screenshots.

    with jupyterlab() as lab, lab.open(["import nblab as nl", "nl.Explorer()"]) as notebook:
        notebook.run_all()
        notebook.page.get_by_role("button", name="Paint").click()
        notebook.screenshot("explorer.png")

Every wait is on a condition, with a time limit that suits a very busy machine.
"""

import ast
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

from tests.browser import bidi, browsers

PATIENCE_S = 120
PANEL = "window.jupyterapp?.shell.currentWidget"
KERNEL = f"{PANEL}?.sessionContext?.session?.kernel"

expect.set_options(timeout=PATIENCE_S * 1000 / 2)


def wait_for(condition, what, sleep=time.sleep):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {PATIENCE_S} s for {what}.")
        sleep(0.1)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def private_jupyter(home):
    """An environment in which Jupyter keeps all it writes under `home`, and fetches no news."""
    folders = ("JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME", "JUPYTERLAB_WORKSPACES")
    paths = {f"{name}_DIR": home / name.lower() for name in (*folders, "JUPYTERLAB_SETTINGS")}
    settings = paths["JUPYTERLAB_SETTINGS_DIR"] / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    paths["IPYTHONDIR"] = home / "ipython"
    return os.environ | {name: str(path) for name, path in paths.items()}


@contextmanager
def running(command, log, **options):
    """A process that is ended on leaving the block."""
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def jupyterlab(python=sys.executable, browser="chromium"):
    """A server on loopback, run by `python` in an empty folder, and a browser to look at it."""
    program = browsers.find(browser)
    with tempfile.TemporaryDirectory(prefix="nblab-") as temporary:
        home = Path(temporary)
        folder, log = home / "work", home / "server.log"
        folder.mkdir()
        port, token = free_port(), secrets.token_hex(16)
        command = [
            *(python, "-m", "jupyterlab", "--no-browser", "--allow-root"),
            *("--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"),
            "--LabApp.expose_app_in_browser=True",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
        ]
        environment = private_jupyter(home) | {"JUPYTER_TOKEN": token}
        with (
            running(command, log, cwd=folder, env=environment) as process,
            sync_playwright() as playwright,
        ):
            launched = browsers.launch(playwright, browser, program, home / "downloads")
            server = Server(f"http://127.0.0.1:{port}", token, folder, launched, log)

            def answers():
                if process.poll() is not None:
                    raise RuntimeError(f"JupyterLab ended at once:\n{log.read_text()}")
                try:
                    return server.request("status")
                except OSError:
                    return None

            wait_for(answers, "JupyterLab to start")
            yield server


class Server:
    """A running JupyterLab. Kernels start in `folder`, and it writes to `log`."""

    def __init__(self, address, token, folder, browser, log):
        self.address, self.token, self.folder, self.browser = address, token, folder, browser
        self.log = log

    def request(self, path, method="GET"):
        request = urllib.request.Request(
            f"{self.address}/api/{path}",
            method=method,
            headers={"Authorization": f"token {self.token}"},
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE_S) as answer:
            return json.loads(answer.read() or "null")

    @contextmanager
    def open(self, source, width=1280, height=1400):
        """A fresh page and kernel on a copy of a notebook file, or on a list of code cells.

        Leaving the block fails if the page logged an error or asked for anything off the server.
        """
        if isinstance(source, str | Path):
            content = nbformat.read(source, as_version=4)
        else:
            content = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in source])
        content.metadata.setdefault("kernelspec", {"name": "python3", "display_name": "Python 3"})
        path = self.folder / f"notebook-{secrets.token_hex(3)}.ipynb"
        nbformat.write(content, path)
        context = self.browser.new_context(viewport={"width": width, "height": height})
        context.set_default_timeout(PATIENCE_S * 1000 / 2)
        try:
            page = context.new_page()
            if self.browser.browser_type.name == "firefox":
                bidi.mend(page, self.folder.with_name("downloads"), wait_for)
            notebook = Notebook(self, page, path)
            yield notebook
            assert not notebook.problems, "\n".join(notebook.problems)
        finally:
            context.close()
            for session in self.request("sessions"):
                if session["path"] == path.name:
                    self.request(f"sessions/{session['id']}", "DELETE")


class Notebook:
    """An open notebook. `page` is Playwright's page; `problems` lists what went wrong in it."""

    def __init__(self, server, page, path):
        self.page, self.path, self.problems = page, path, []
        page.on("pageerror", lambda error: self.problems.append(f"uncaught: {error.stack}"))
        page.on("console", self._note_error)
        page.route(re.compile(f"^(?!{re.escape(server.address)}/)https?://"), self._refuse)
        page.goto(f"{server.address}/lab/tree/{path.name}?token={server.token}&reset")
        self._wait_for_kernel()
        self.theme("light")
        page.evaluate("jupyterapp.shell.collapseLeft()")

    def _note_error(self, message):
        if message.type == "error":
            self.problems.append(f"console: {message.text} ({message.location['url']})")

    def _refuse(self, route):
        self.problems.append(f"request beyond the server: {route.request.url}")
        route.abort()

    def _wait_for_kernel(self):
        self.page.wait_for_function(
            f"""{KERNEL}?.status === "idle" && {KERNEL}.connectionStatus === "connected"
                && !document.querySelector("#jupyterlab-splash")""",
            timeout=PATIENCE_S * 1000,
        )

    def command(self, name, **arguments):
        """Runs one of JupyterLab's commands, such as "docmanager:save", to its end."""
        self.page.evaluate(
            """([name, args, ms]) => new Promise((done, fail) => {
                setTimeout(() => fail(new Error(`${name} did not end`)), ms);
                jupyterapp.commands.execute(name, args).then(() => done(), fail);
            })""",
            [name, arguments, 3 * PATIENCE_S * 1000],
        )

    def run_all(self):
        """Runs every cell and fails if one raises. Views may be drawn a little later."""
        self.command("notebook:run-all-cells")
        cells = self.page.evaluate(f"{PANEL}.model.toJSON().cells")
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        for output in outputs:
            assert output["output_type"] != "error", "\n".join(output["traceback"])

    def execute(self, code, **expressions):
        """Runs statements in the kernel. Returns the repr of each named expression."""
        reply = self.page.evaluate(
            f"""async ([code, user_expressions]) => (await {KERNEL}.requestExecute(
                {{code, user_expressions, store_history: false}}).done).content""",
            [code, expressions],
        )
        for result in (reply, *reply.get("user_expressions", {}).values()):
            assert result["status"] == "ok", "\n".join(result.get("traceback", [str(result)]))
        return {name: r["data"]["text/plain"] for name, r in reply["user_expressions"].items()}

    def evaluate(self, expression):
        """The value of a Python expression in the kernel, by way of JSON. Arrays become lists."""
        as_json = f"__import__('json').dumps(({expression}), default=lambda v: v.tolist())"
        return json.loads(ast.literal_eval(self.execute("", value=as_json)["value"]))

    def wait_until(self, expression):
        """Returns the first true value of a Python expression in the kernel."""
        return wait_for(
            lambda: self.evaluate(expression),
            expression,
            sleep=lambda seconds: self.page.wait_for_timeout(seconds * 1000),
        )

    def reload(self):
        """Saves and reloads the page. The kernel lives on."""
        self.command("docmanager:save")
        self.page.reload()
        self._wait_for_kernel()

    def theme(self, name):
        """Switches to JupyterLab's "light" or "dark" theme."""
        theme = f"JupyterLab {name.title()}"
        in_force = f"""document.body.dataset.jpThemeName === "{theme}"
            && !document.querySelector("#jupyterlab-splash")"""
        if not self.page.evaluate(in_force):
            self.command("apputils:change-theme", theme=theme)
            self.page.wait_for_function(in_force)

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": self.page.viewport_size["height"]})

    def screenshot(self, path, selector=None):
        """Saves a PNG of the page, or of the first element that matches `selector`."""
        (self.page.locator(selector).first if selector else self.page).screenshot(path=path)

    def drag(self, locator, start, end):
        """Drags across an element. The ends are (x, y) as shares of its width and height."""
        locator.scroll_into_view_if_needed()
        box = locator.bounding_box()
        first, last = [
            (box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)
        ]
        self.page.mouse.move(*first)
        self.page.mouse.down()
        self.page.mouse.move(*last, steps=5)
        self.page.mouse.up()
