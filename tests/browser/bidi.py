"""Mends what Playwright gets wrong over WebDriver BiDi, so that one test serves both browsers."""

from contextlib import contextmanager
from types import SimpleNamespace

# Its `fill` assigns to a field's value, which appends to a number and fires no change. This has
# the browser insert the text, as it does for a user.
_TYPING = """Object.defineProperty(window, "__pw_bidiInsertText", {
    get: () => (text) => void document.execCommand("insertText", false, text),
    set() {},
})"""
_DOUBLE_CLICK = """([clientX, clientY]) => document.elementFromPoint(clientX, clientY)
    .dispatchEvent(new MouseEvent("dblclick", {clientX, clientY, bubbles: true, detail: 2}))"""


def mend(page, downloads, wait_for):
    """`downloads` is the folder that the browser saves to."""

    def dblclick(x, y):
        """Firefox takes the driver's two clicks for single ones."""
        page.mouse.click(x, y, click_count=2)
        page.evaluate(_DOUBLE_CLICK, [x, y])

    @contextmanager
    def expect_download():
        """The driver does not hear of a file that the page itself has made."""
        before, download = set(downloads.glob("*")), SimpleNamespace()

        def arrived():
            new = set(downloads.glob("*")) - before
            return all(path.suffix != ".part" and path.stat().st_size for path in new) and new

        yield SimpleNamespace(value=download)
        (path,) = wait_for(arrived, "a download")
        download.path, download.suggested_filename = lambda: path, path.name

    page.add_init_script(_TYPING)
    page.mouse.dblclick, page.expect_download = dblclick, expect_download
