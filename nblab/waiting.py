"""Waits that an interrupt can end on every system.

On Windows, Ctrl-C does not wake a thread that waits for a lock, and so for an event, a thread or
a future. It is noticed only once that wait is over, so a long wait is made of short ones.
"""

import math
import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

T = TypeVar("T")

_STEP_SECONDS = 0.05


def until(attempt: Callable[[float], object], timeout: float | None = None) -> bool:
    """Whether `attempt(seconds)`, such as an event's `wait`, succeeds within `timeout` seconds."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while not attempt(max(0, min(_STEP_SECONDS, deadline - time.monotonic()))):
        if not time.monotonic() < deadline:
            return False
    return True


def join(thread: threading.Thread) -> None:
    while thread.is_alive():
        thread.join(_STEP_SECONDS)


def result(future: futures.Future[T]) -> T:
    until(lambda seconds: futures.wait([future], seconds).done or future.done())
    return future.result()
