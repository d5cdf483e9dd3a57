"""What an experiment and a population have in common: one run at a time, and how it ended."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nblab import display
from nblab.events import Observable

_SECONDS_BETWEEN_STOPS = 0.05


class Runner(Observable):
    """Emits "started" and "stopped" around each run."""

    def _come_to_rest(self) -> None:
        self._runner: threading.Thread | None = None
        self._last_runner: threading.Thread | None = None
        self._stopping, self._idle = threading.Event(), threading.Event()
        self._handing = threading.Lock()
        self._idle.set()
        self._interrupted = False
        self.status = "Ready."
        """Why the last run ended."""
        self.failure: BaseException | None = None
        """The exception that ended the last run, if one did."""

    @property
    def running(self) -> bool:
        return self._runner is not None

    def stop(self) -> None:
        """End the run, if there is one, and return when it has ended. What is done is kept."""
        self._stopping.set()
        while not (self._is_inside or self.wait(_SECONDS_BETWEEN_STOPS)):
            self._stopping.set()  # A run that began meanwhile has cleared it.

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for a background run to end. False if it is still going after `timeout` seconds."""
        return not self._is_inside and self._idle.wait(timeout)

    @property
    def _is_inside(self) -> bool:
        """Whether the caller is an observer or a macro, which the run is itself waiting for."""
        return not self._idle.is_set() and threading.current_thread() is self._last_runner

    @contextmanager
    def _interrupts_deferred(self) -> Iterator[None]:
        """Hold Ctrl-C until the run looks for it, so that it finds no lock held.

        A second gets by.
        """
        usual = signal.default_int_handler
        ours = threading.current_thread() is threading.main_thread()
        if not ours or signal.getsignal(signal.SIGINT) is not usual:
            yield
            return

        def note(*_: object) -> None:
            self._interrupted = True
            signal.signal(signal.SIGINT, usual)

        try:
            signal.signal(signal.SIGINT, note)
            yield
        finally:
            interrupted, self._interrupted = self._interrupted, False
            signal.signal(signal.SIGINT, usual)
        if interrupted or self._interrupted:
            self._interrupted = False
            raise KeyboardInterrupt

    def _hand_to(self, runner: threading.Thread) -> None:
        with self._handing:
            self._stopping.clear()
            self._idle.clear()
            self._runner = self._last_runner = runner
            self.failure, self.status = None, "Running."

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
                with self._handing:
                    if self._runner is None:  # An observer may have started the next run.
                        self._idle.set()
