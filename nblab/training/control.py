"""All locking and threading of a run: who may touch it, who runs it, and how it is stopped."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakSet

from nblab import display, waiting
from nblab.events import Observable
from nblab.options import check

_SECONDS_BETWEEN_STOPS = 0.05
_SECONDS_BEFORE_A_FORK = 5.0  # A macro may hold the lock for any time, and may itself fork.


class RunLock:
    """A re-entrant lock that makes the compiled loop return as soon as a thread waits for it.

    A waiting thread holds a second lock, so the training thread cannot re-acquire this one first.
    `setup` is the loop's `SETUP` record. The loop returns when its "halt" field is set.
    """

    def __init__(self, setup: Any = None) -> None:
        self._setup = {} if setup is None else setup
        self._gate, self._lock = threading.Lock(), threading.Lock()
        self._holder: int | None = None
        self._depth = 0

    @property
    def mine(self) -> bool:
        return self._holder == threading.get_ident()

    def acquire(self, timeout: float | None = None) -> bool:
        if (me := threading.get_ident()) != self._holder:
            if (self._gate.locked() or not self._lock.acquire(False)) and not self._wait(timeout):
                return False
            self._holder = me
        self._depth += 1
        return True

    __enter__ = acquire

    def _wait(self, timeout: float | None) -> bool:
        if not _acquired(self._gate, timeout):
            return False
        self._setup["halt"] = True
        try:
            return _acquired(self._lock, timeout)
        finally:
            self._setup["halt"] = False
            self._gate.release()

    def release(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._holder = None
            self._lock.release()

    __exit__ = release

    def after_a_fork(self) -> None:
        """Reset the lock in a forked child, where no other thread exists to hold it."""
        self._gate, self._setup["halt"] = threading.Lock(), False
        if not self.mine:
            self._lock, self._holder, self._depth = threading.Lock(), None, 0


class Interrupt:
    """Defers Ctrl-C until the block ends, so that it never leaves the state inconsistent.

    Meanwhile `pending` says whether one has come. A second gets through at once.
    """

    pending = False

    @contextmanager
    def deferred(self) -> Iterator[None]:
        usual = signal.default_int_handler
        ours = threading.current_thread() is threading.main_thread()
        if not ours or signal.getsignal(signal.SIGINT) is not usual:
            yield
            return

        def note(*_: object) -> None:
            self.pending = True
            signal.signal(signal.SIGINT, usual)

        try:
            signal.signal(signal.SIGINT, note)
            yield
        finally:
            came, self.pending = self.pending, False
            signal.signal(signal.SIGINT, usual)
        if came or self.pending:
            self.pending = False
            raise KeyboardInterrupt


def _acquired(lock: threading.Lock, timeout: float | None) -> bool:
    """Windows raises an interrupt only after a wait, which may have ended with the lock taken."""
    interrupt, taken = Interrupt(), False

    def attempt(seconds: float) -> bool:
        nonlocal taken
        taken = lock.acquire(timeout=seconds)
        return taken or interrupt.pending

    try:
        with interrupt.deferred():
            waiting.until(attempt, timeout)
    except KeyboardInterrupt:
        if taken:
            lock.release()
        raise
    return taken


class RunController:
    """Lets one run go at a time, in the foreground or on a thread, and notes how it ended."""

    def __init__(self, lock: RunLock, worker_threads: str | None = None) -> None:
        """Threads whose names start with `worker_threads` are part of the run."""
        self.lock, self.interrupt = lock, Interrupt()
        self.stopping = threading.Event()
        self.pace: float | None = None
        self.status = "Ready."
        """Why the last run ended."""
        self.failure: BaseException | None = None
        """The exception that ended the last run, if one did."""
        self._worker_threads = worker_threads
        self._runner: threading.Thread | None = None
        self._last_runner: threading.Thread | None = None
        self._background: threading.Thread | None = None
        self._idle, self._handing = threading.Event(), threading.Lock()
        self._idle.set()
        with _registering:
            _controllers.add(self)

    @property
    def running(self) -> bool:
        return self._runner is not None

    @property
    def is_inside(self) -> bool:
        """Whether the caller is an observer or a macro, which the run is itself waiting for."""
        me = threading.current_thread()
        works = self._worker_threads is not None and me.name.startswith(self._worker_threads)
        return not self._idle.is_set() and (me is self._last_runner or works)

    def stop(self) -> None:
        """End the run, if there is one. Waits until it has, unless it is waiting for the caller."""
        self.stopping.set()
        while not (self.lock.mine or self.is_inside or self.wait(_SECONDS_BETWEEN_STOPS)):
            self.stopping.set()  # A run that began meanwhile has cleared it.

    def wait(self, timeout: float | None = None) -> bool:
        """False if the run is still going after `timeout` seconds."""
        background = self._background
        ended = not self.is_inside and waiting.until(self._idle.wait, timeout)
        if ended and background is not None:
            with suppress(RuntimeError):  # It is this thread, in an observer of its last run.
                waiting.join(background)
        return ended

    @contextmanager
    def at_rest(self, refusal: str) -> Iterator[None]:
        """Stops any run, and lets no other start meanwhile. From inside one, raises `refusal`."""
        if self.running and self.is_inside:
            raise ValueError(refusal)
        while True:
            if self.running:
                self.stop()
            with self.lock:
                if not self.running:
                    yield
                    return

    def run(self, prepare: Callable[[], Callable[[], Any]], refusal: str) -> Any:
        """Run on this thread. `prepare` is called at rest, and returns the work to do."""
        with self.interrupt.deferred():
            with self.at_rest(refusal):
                work = prepare()
                self._hand_to(threading.current_thread())
            return work()

    def start(self, prepare: Callable[[], Callable[[], Any]], refusal: str, name: str) -> None:
        """The same on a new thread."""

        def run() -> None:
            with suppress(Exception):  # Nobody is there to catch it, and `failure` has it.
                work()

        thread = threading.Thread(target=run, name=name, daemon=True)
        with self.at_rest(refusal):
            work = prepare()
            self._hand_to(thread)
            self._background = thread
        thread.start()

    def _hand_to(self, runner: threading.Thread) -> None:
        with self._handing:
            self.stopping.clear()
            self._idle.clear()
            self._runner = self._last_runner = runner
            self.failure, self.status = None, "Running."

    @contextmanager
    def under_way(
        self, owner: Observable, interrupted: Callable[[], str], *, shown: bool
    ) -> Iterator[None]:
        """Emits "started" and "stopped" around the work. `interrupted` is the status for Ctrl-C."""
        try:
            if shown and display.in_notebook():
                display.follow(owner)
            owner.emit("started")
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
                owner.emit("stopped")
            finally:
                with self._handing:
                    if self._runner is None:  # An observer may have started the next run.
                        self._idle.set()

    def after_a_fork(self) -> None:
        """A run on another thread does not go on in the child."""
        self.lock.after_a_fork()
        if self._last_runner is not threading.current_thread():
            self.status = "Stopped, since the process was forked." if self.running else self.status
            self._runner = self._background = None
            self.stopping, self._idle = threading.Event(), threading.Event()
            self._handing = threading.Lock()
            self._idle.set()


class Runnable(Observable):
    """What an experiment and a population both tell of their runs. It holds no state of its own."""

    control: RunController

    def stop(self) -> None:
        """End the run, if there is one, and return when it has ended."""
        self.control.stop()

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for a background run to end. False if it is still going after `timeout` seconds."""
        return self.control.wait(timeout)

    @property
    def running(self) -> bool:
        return self.control.running

    @property
    def status(self) -> str:
        """Why the last run ended."""
        return self.control.status

    @property
    def failure(self) -> BaseException | None:
        """The exception that ended the last run, if one did."""
        return self.control.failure


def checked_count(call: str, name: str, value: Any) -> int:
    """A number of epochs or steps to run."""
    return int(check(call, name, value, kind=int, range=(0, 10**15)))


_controllers = WeakSet[RunController]()
_registering = threading.RLock()
_forking = threading.local()


def _before_a_fork() -> None:
    """Wait until each run is between two passes, so that the child gets a whole state."""
    with _registering:
        locks = [controller.lock for controller in _controllers]
    _forking.held = [lock for lock in locks if lock.acquire(_SECONDS_BEFORE_A_FORK)]
    _registering.acquire()


def _after_a_fork() -> None:
    _registering.release()
    while _forking.held:
        _forking.held.pop().release()


def _in_the_child() -> None:
    _after_a_fork()
    for controller in _controllers:
        controller.after_a_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_a_fork, after_in_parent=_after_a_fork, after_in_child=_in_the_child
    )
