"""A widget whose page sends gestures to Python. `widgets/core/connection.js` is the other end."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

Answer = dict[str, Any]


def synced(default: Any = None) -> Any:
    """A trait for one part of the page. It is sent when it changes, and to a reloaded page."""
    return traitlets.Any(default).tag(sync=True)


class PageWidget(anywidget.AnyWidget):
    """Answers each gesture with what `perform(gesture, values)` returns.

    An answer has a "refusal" if the gesture failed. Uploaded bytes are the value "piece".
    """

    def __init__(self, perform: Callable[[str, Any], Answer], **traits: Any) -> None:
        super().__init__(**traits)
        self._perform = perform
        self.on_msg(self._answer)

    def show(self, **parts: Any) -> None:
        """Send, in one message, those of these traits that have changed."""
        with self.hold_sync():
            for name, value in parts.items():
                setattr(self, name, value)

    def _answer(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        values = message["values"] | {"piece": bytes(buffers[0])} if buffers else message["values"]
        self.send({"id": message["id"]} | self._perform(message["gesture"], values))
