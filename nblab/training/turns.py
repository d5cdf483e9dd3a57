"""Lets other threads at an experiment between two passes of the thread that trains it."""

import threading
from typing import Any


class Turns:
    """A re-entrant lock that asks the player to come back as soon as someone waits for it.

    Whoever waits holds the gate, so the trainer cannot take the lock straight back.
    """

    def __init__(self, setup: Any) -> None:
        self._setup = setup
        self._gate = threading.Lock()
        self._lock = threading.RLock()
        self._holder: int | None = None
        self._depth = 0

    @property
    def mine(self) -> bool:
        return self._holder == threading.get_ident()

    def __enter__(self) -> None:
        if (me := threading.get_ident()) != self._holder:
            if self._gate.locked() or not self._lock.acquire(False):
                self._wait()
            self._holder = me
        self._depth += 1

    def _wait(self) -> None:
        with self._gate:
            self._setup["halt"] = True
            try:
                self._lock.acquire()
            finally:
                self._setup["halt"] = False

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._holder = None
            self._lock.release()
