"""What an experiment and a population have in common: one run at a time, and how it ended."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nblab import display
from nblab.events import Observable


class Runner(Observable):
    """Emits "started" and "stopped" around each run."""

    def _come_to_rest(self) -> None:
        self._runner: threading.Thread | None = None
        self._stopping, self._idle = threading.Event(), threading.Event()
        self._idle.set()
        self.status = "Ready."
        """Why the last run ended."""
        self.failure: BaseException | None = None
        """The exception that ended the last run, if one did."""

    @property
    def running(self) -> bool:
        return self._runner is not None

    def _hand_to(self, runner: threading.Thread) -> None:
        self._runner, self.failure, self.status = runner, None, "Running."
        self._idle.clear()
        self._stopping.clear()

    @contextmanager
    def _under_way(self, shown: bool, interrupted: Callable[[], str]) -> Iterator[None]:
        """Frames the run that was handed over. `interrupted` gives the status after Ctrl-C."""
        try:
            if shown and display.in_notebook():
                display.follow(self)
            self.emit("started")
            yield
        except KeyboardInterrupt:
            self.status = interrupted()
            raise
        except Exception as failure:
            self.status, self.failure = str(failure) or repr(failure), failure
            raise
        finally:
            self._runner = None
            try:
                self.emit("stopped")
            finally:
                if self._runner is None:  # An observer may have started the next run.
                    self._idle.set()
