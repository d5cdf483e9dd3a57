"""The frame around every view: nblab's look, a line for refusals, and a tidy end."""

from collections.abc import Callable
from typing import Any

import anywidget
import ipywidgets
import traitlets

from nblab.ui.core import bundler, cell_widgets, polling, saved_pictures
from nblab.ui.core.formatting import error_text
from nblab.ui.core.passages import Document, Paragraph


class VisibilitySensor(anywidget.AnyWidget):
    """A panel's unseen agent in the page. It brings the styles and says who is looking."""

    _esm = bundler.bundle("core/sensor.js")
    _css = bundler.style("core/panel.css")

    visibility = traitlets.Enum(["unknown", "visible", "hidden", "gone"], "unknown").tag(sync=True)
    polling = traitlets.Bool().tag(sync=True)
    """Whether the page has to fetch what background threads would send it."""
    held = traitlets.Unicode().tag(sync=True)
    """The label of the slider that is being dragged, if one is."""

    def __init__(self) -> None:
        super().__init__(polling=polling.needed, _dom_classes=["nblab-sensor"])
        self.on_msg(self._heard)

    def _heard(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        if message.get("poll"):
            polling.answer(self)


class Panel(ipywidgets.VBox):
    """A column of widgets in nblab's look.

    It is closed, with everything in it, when the cell that made it is run again.
    """

    def __init__(self, *children: Any) -> None:
        self._endings: list[Callable[[], object]] = []
        super().__init__(_dom_classes=["nblab"])
        cell_widgets.own(self)
        self.sensor = VisibilitySensor()
        self.message = Document().add_class("nblab-message")
        self.fill(*children)

    def fill(self, *children: Any) -> None:
        """Show these widgets, top to bottom. The message goes last unless it is among them."""
        last = () if self.message in children else (self.message,)
        self.children = (*children, *last, self.sensor)

    def say(self, problem: str) -> None:
        """Show a sentence about something that went wrong; "" takes it away."""
        self.message.show(*[Paragraph(problem, alert=True)] * bool(problem))

    def attempt(self, gesture: Callable[[], object]) -> bool:
        """Make the call behind a gesture. Returns whether it worked; if not, says why."""
        self.say("")
        try:
            gesture()
        except Exception as problem:  # noqa: BLE001 (from a click, it would reach only the log)
            self.say(error_text(problem))
            return False
        return True

    def on_close(self, ending: Callable[[], object]) -> None:
        """Call `ending` when the panel closes, such as the function that `observe` returned."""
        self._endings.append(ending)

    def close(self) -> None:
        """Stop following anything, and free every widget in the panel."""
        if self.comm is None:
            return
        while self._endings:
            self._endings.pop()()
        super().close()
        for part in (*self.children, self.layout):
            cell_widgets.discard(part)

    def _ipython_display_(self) -> None:
        saved_pictures.present(self, repr(self))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"
