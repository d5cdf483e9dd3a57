"""A Lab on a laptop's screen, with JupyterLab's file browser open."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

SETUP = """import nblab as nl
net = nl.Net(nl.Input(), nl.Tanh(8), nl.Tanh(8), nl.Tanh(8), nl.Softmax())
exp = nl.Experiment(net, nl.samples.spirals(), batch_size=16)"""

_UNCOVERED = """(part) => {
    const {left, right, top, bottom} = part.getBoundingClientRect();
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    const edges = [[x, top + 2], [x, bottom - 2], [left + 2, y], [right - 2, y]];
    return right > left && edges.every((at) => part.contains(document.elementFromPoint(...at)));
}"""


@contextmanager
def on_a_laptop(server, cell, size=(1366, 768)):
    """`cell` makes a panel, which is named `lab`, and scrolled to the top of the notebook."""
    with server.open([SETUP, f"lab = {cell}\nlab"], *size) as notebook:
        notebook.page.evaluate("jupyterapp.shell.expandLeft()")
        expect(notebook.page.locator("#filebrowser")).to_be_visible()
        notebook.run_all()
        yield Screen(notebook)


class Screen:
    def __init__(self, notebook):
        self.notebook, self.page = notebook, notebook.page
        self.lab = self.page.locator(".nblab-live")
        self.scores = self.lab.locator(".nblab-lab-scores .nblab-scores > div")
        self.status = self.lab.locator(".nblab-lab-scores .nblab-status")
        self.alert = self.lab.get_by_role("alert")
        expect(self.lab.locator(".nblab-picture:visible").first).to_be_visible()
        self.scroll_to_top()

    def scroll_to_top(self):
        self.lab.evaluate("lab => lab.scrollIntoView()")

    def button(self, label):
        """An icon counts as part of a button's name."""
        return self.lab.get_by_role("button", name=re.compile(rf"^\W*{re.escape(label)}\W*$"))

    def click(self, part):
        """Where it is now. In Firefox, Playwright's own click always scrolls first."""
        expect(part).to_be_enabled()
        self.assert_in_sight(part)
        box = part.bounding_box()
        self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def field(self, label):
        return self.lab.get_by_role("textbox", name=label, exact=True)

    def type(self, label, text):
        self.field(label).fill(text)
        self.field(label).press("Enter")

    def view(self, title):
        heading = self.page.locator(".nblab-heading > b", has_text=re.compile(f"^{title}"))
        return self.lab.locator(".nblab-pictures > *", has=heading)

    def picture(self, title):
        return self.view(title).locator(".nblab-picture:visible, .bqplot").first

    def run_controls(self):
        rate = self.lab.get_by_role("slider", name="Learning rate"), self.field("Learning rate")
        rewind = self.lab.get_by_role("slider", name="Rewind")
        return self.button("Run"), *rate, self.scores.first, self.scores.last, rewind

    def assert_in_sight(self, *parts):
        """All of each is in the window at once, with nothing over it. Nothing is scrolled."""
        for part in parts:
            expect(part).to_be_in_viewport(ratio=0.99)
        covered = [part for part in parts if not part.evaluate(_UNCOVERED)]
        assert not covered
