"""Lets the page fetch what other threads have to show, where it hears only the main thread.

Colab drops whatever a background thread sends. There, such work is put off, and each view in the
page polls for it. A poll is answered on the main thread, like a click.
"""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVarTuple

Arguments = TypeVarTuple("Arguments")

needed = False
"""Whether the front end is one that has to poll."""

_put_off: dict[tuple[Callable[..., None], tuple[Any, ...]], None] = {}


def delivered(function: Callable[[*Arguments], None]) -> Callable[[*Arguments], None]:
    """For a function that changes widgets and may be called on any thread.

    Where polling is needed, a call on a background thread is made at the next poll instead, and
    equal calls are made once.
    """

    @wraps(function)
    def call(*arguments: *Arguments) -> None:
        if needed and threading.current_thread() is not threading.main_thread():
            _put_off[function, arguments] = None
        else:
            function(*arguments)

    return call


def answer(widget: Any) -> None:
    """Make the calls that were put off. The page polls again soon if there were any."""
    calls = list(_put_off)
    try:
        for function, arguments in calls:
            del _put_off[function, arguments]
            function(*arguments)
    finally:
        widget.send({"polled": True, "busy": bool(calls)})
