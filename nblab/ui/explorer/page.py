"""The widget that joins the explorer to its page in the browser."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from nblab.ui.core import bundler


def _part() -> Any:
    return traitlets.Any(None).tag(sync=True)


class ExplorerWidget(anywidget.AnyWidget):
    """A trait for each part of the page. `perform(gesture, values)` says if it was accepted."""

    _esm = bundler.bundle("explorer/main.js")
    _css = bundler.style("explorer/explorer.css")

    source, advice, cards, view, table, code = (_part() for _ in range(6))

    def __init__(self, perform: Callable[[str, dict[str, Any]], bool]) -> None:
        super().__init__()
        self._perform = perform
        self.on_msg(self._answer)

    def _answer(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        values = message["values"] | ({"piece": bytes(buffers[0])} if buffers else {})
        accepted = self._perform(message["gesture"], values)
        self.send({"id": message["id"], "accepted": accepted})

    def draw(self, **parts: Any) -> None:
        """Send, in one message, those parts that have changed. Any not given is emptied."""
        with self.hold_sync():
            for name in ("source", "advice", "cards", "view", "table", "code"):
                setattr(self, name, parts.get(name))
