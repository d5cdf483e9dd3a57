"""Ties widgets to the cell that made them, so that running it again leaves none behind.

ipywidgets keeps every widget alive, in the kernel and in the page, until it is closed.
"""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from IPython.core.getipython import get_ipython
from ipywidgets import Widget

from nblab.ui.core import polling

_made: dict[str, tuple[str, list[Any]]] = {}
"""For each cell: the request that last ran it, and the widgets made then."""

_closed: deque[str] = deque(maxlen=5000)
"""The ids of the widgets that were discarded last."""


def _is_news(record: logging.LogRecord) -> bool:
    """The page may write to a widget before it hears that it is closed. That is no fault."""
    return not (
        str(record.msg).startswith("No such comm") and any(i in _closed for i in record.args or ())
    )


for _logger in ("Comm", "IPKernelApp"):  # The second is for ipykernel before 6.18.
    logging.getLogger(_logger).addFilter(_is_news)


def own(widget: Any) -> None:
    """Close `widget` when the cell that is running now next makes a view."""
    sweep().append(widget)


def sweep() -> list[Any]:
    """Close what earlier runs of the present cell made. Returns what this run has made."""
    request = _request()
    if request is None or not in_cell():  # Another thread sees the request of whatever runs.
        return []
    metadata = request["metadata"]
    polling.needed |= "colab" in metadata
    name = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    # Front ends that do not name their cells are left with the text to tell them apart.
    cell = name or request["content"]["code"]
    run = request["header"]["msg_id"]
    last_run, widgets = _made.get(cell, (None, []))
    if last_run != run:
        for widget in widgets:
            discard(widget)
        _made[cell] = (run, [])
    return _made[cell][1]


@contextmanager
def belonging_to_no_cell() -> Iterator[None]:
    """A view that a panel opens later must not be closed when some other cell is run again."""
    made = sweep()
    earlier = len(made)
    try:
        yield
    finally:
        del made[earlier:]


def in_cell() -> bool:
    """Whether a cell, rather than a click, a script or a thread, is running this code."""
    return _request() is not None and threading.current_thread() is threading.main_thread()


def is_running() -> bool:
    """Whether any cell is running. Until it ends, most hosts deliver nothing from the page."""
    shell: Any = get_ipython()
    return shell is not None and shell.displayhook.exec_result is not None


def is_unattended() -> bool:
    """Whether a program such as nbclient ran the last cell. Such a one has nobody to ask."""
    request = _request()
    return request is not None and not request["content"].get("allow_stdin", True)


def is_in_another_front_end() -> bool:
    """Whether the cell came from neither JupyterLab nor Notebook 7, nor from a program."""
    request = _request()
    if request is None or is_unattended():
        return False
    name = request["metadata"].get("cellId")
    return not name or name.startswith("vscode")


def discard(widget: Any) -> None:
    """Close `widget` and all it is made of: children, layouts, marks, scales."""
    if widget.comm is None:
        return
    parts = list(_widgets_in([getattr(widget, name) for name in widget.keys]))
    _closed.append(widget.model_id)
    widget.close()
    for part in parts:
        discard(part)


def _request() -> dict[str, Any] | None:
    request: dict[str, Any] = getattr(get_ipython(), "parent_header", None) or {}
    return request if request.get("header", {}).get("msg_type") == "execute_request" else None


def _widgets_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Widget):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _widgets_in(item)
