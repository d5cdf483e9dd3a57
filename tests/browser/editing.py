"""Drives the Lab's editor as a person does, by mouse and keyboard."""

from playwright.sync_api import expect

BLANK = "import nblab as nl\nlab = nl.Lab(pace=None)\nlab"

SAME = """
def rebuilt(code):
    exec(code, made := {})
    twin, exp = made["exp"], lab.experiment
    assert (repr(twin.net), repr(twin.plugins)) == (repr(exp.net), repr(exp.plugins))
    assert twin.history.equals(exp.history)
    assert twin.weights.keys() == exp.weights.keys()
    assert all((twin.weights[name] == values).all() for name, values in exp.weights.items())
"""


class Hands:
    """Places are (x, y) in pixels from the top left of the canvas."""

    def __init__(self, notebook, number=0):
        self.notebook, self.page = notebook, notebook.page
        self.lab = self.page.locator(".nblab-lab").nth(number)
        self.editor = self.lab.locator(".ed-editor")
        self.canvas = self.editor.locator(".ed-canvas")
        self.properties = self.editor.get_by_role("region", name="Properties")
        self.status = self.editor.locator(".ed-status")
        expect(self.canvas).to_be_attached()
        if not self.canvas.is_visible():
            self.lab.get_by_role("button", name="Edit net").click()
        expect(self.canvas).to_be_visible()

    def settle(self):
        expect(self.editor).to_have_attribute("aria-busy", "false")

    def block(self, key):
        return self.canvas.locator(f'[data-id="{key}"]')

    def spot(self, where):
        """Where in the page a place, a locator, or the block or wire of an id is."""
        if isinstance(where, tuple):
            box = self.canvas.bounding_box()
            return box["x"] + where[0], box["y"] + where[1]
        if isinstance(where, str):
            where = self.block(where).locator(".ed-title, .ed-tag rect, .ed-words").first
        box = where.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag(self, start, end):
        self.page.mouse.move(*self.spot(start))
        self.page.mouse.down()
        self.page.mouse.move(*self.spot(end), steps=3)
        self.page.mouse.up()
        self.settle()

    def chip(self, section, label):
        self.editor.get_by_role("tab", name=section).click()
        return self.editor.get_by_role("button", name=label, exact=True).last

    def drop(self, section, label, where):
        self.drag(self.chip(section, label), where)

    def pick(self, section, label):
        self.chip(section, label).click()
        self.settle()

    def wire(self, source, target):
        self.drag(self.block(f"layer:{source}").locator(".ed-out"), f"layer:{target}")

    def click(self, where):
        self.page.mouse.click(*self.spot(where))
        self.settle()

    def press(self, keys):
        self.page.keyboard.press(keys)
        self.settle()

    def menu(self, title, entry):
        self.editor.get_by_role("toolbar").get_by_role("button", name=title, exact=True).click()
        self.editor.get_by_role("menuitem", name=entry).click()
        self.settle()

    def set(self, label, text):
        field = self.properties.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")
        self.settle()

    def choose(self, label, option):
        self.properties.get_by_label(label, exact=True).select_option(label=option)
        self.settle()

    def answer(self, text):
        """Type into the dialog that is opening, and confirm."""
        field = self.editor.get_by_role("dialog").locator("input").first
        field.fill(text)
        field.press("Enter")
        expect(self.editor.locator("dialog")).to_have_count(0)
        self.settle()

    def train(self, epochs):
        field = self.lab.locator(".nblab-lab-controls").get_by_label("Epochs")
        field.fill(str(epochs))
        field.press("Enter")
        self.lab.get_by_role("button", name="Run").click()
        expect(self.lab).to_contain_text(f"Reached epoch {epochs:,}")

    def assert_code_rebuilds(self, ending=""):
        """The pane's text, once it has `ending` in it, makes the experiment again bit for bit."""
        pane = self.editor.get_by_role("region", name="Python code")
        expect(pane).to_contain_text(ending)
        self.notebook.execute(f"{SAME}\nrebuilt({pane.inner_text()!r})")
