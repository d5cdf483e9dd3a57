"""A job that is put off for a moment, so that many requests cost one call."""

import threading
from collections.abc import Callable


class Debouncer:
    """Does `job` once, on a timer's thread, however often it is asked for in the meantime."""

    def __init__(self, name: str, job: Callable[[], None]) -> None:
        self._name, self._job = name, job
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()

    def ask(self, delay: float) -> None:
        """Do the job in `delay` seconds, unless it is waiting already."""
        with self._lock:
            if self._timer is None:
                self._timer = threading.Timer(delay, self._run)
                self._timer.name, self._timer.daemon = f"nblab {self._name}", True
                self._timer.start()

    def cancel(self) -> bool:
        """Returns whether the job was waiting."""
        with self._lock:
            timer, self._timer = self._timer, None
        if timer is not None:
            timer.cancel()
        return timer is not None

    def _run(self) -> None:
        if self.cancel():
            self._job()
