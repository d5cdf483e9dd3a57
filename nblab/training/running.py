"""Runs: in the foreground or on a thread, at full speed or at a pace, until done or stopped."""

import math
import sys
import threading
import time
from contextlib import closing, suppress
from typing import Any

from nblab.options import Option, check
from nblab.training.engine.data_loader import UNKNOWN
from nblab.training.engine.driver import SLICE, Engine
from nblab.training.runner import Runner
from nblab.training.turns import Turns

_SECONDS_BEFORE_A_BAR = 1.0
_SLICES_TO_VALIDATE = 3  # A stop waits this long for an epoch that has taken its last step.


def _count(name: str, value: Any, call: str) -> int:
    return int(check(call, name, value, kind=int, range=(0, 10**15)))


class Running(Runner):
    """The part of an experiment that is about when it trains, never about what results.

    Emits "started", "progress" after each slice, and "stopped".
    """

    pace: Option[float | None] = Option(
        None, kind=float, range=(0, None), without=[0], help="Steps a second. None is full speed."
    )

    def __init__(self) -> None:
        self._engine = Engine()
        self._turn = Turns(self._engine.setup)
        self._come_to_rest()
        self._span = 0.0, 0.0
        self._ending: str | None = None

    @property
    def epoch(self) -> int:
        """How many epochs are finished."""
        return int(self._engine.run["epoch"])

    @property
    def steps(self) -> int:
        """How many batches are finished."""
        return int(self._engine.run["steps"])

    @property
    def row(self) -> int:
        """How many rows of this epoch are finished."""
        return int(self._engine.run["batch_start"])

    @property
    def position(self) -> float:
        """The epochs that are finished, and the share of the one under way."""
        rows = self._engine.loader.rows
        return self.epoch + (min(1, self.row / rows) if rows else 0)

    @property
    def progress(self) -> float:
        """The share of the present or last run that is done."""
        first, last = self._span
        return min(1.0, max(0.0, (self.position - first) / (last - first))) if last > first else 0.0

    @property
    def epochs_left(self) -> int:
        """How far the present or last run is short of its goal. 0 if a plugin ended it."""
        return 0 if self._ending else max(0, int(self._span[1]) - self.epoch)

    def train(self, epochs: int = 100) -> None:
        """Finish `epochs` more epochs. After an interrupt, the next call goes on from there."""
        epochs = _count("epochs", epochs, "train")
        with self._interrupts_deferred():
            until = self._begin(threading.current_thread(), epochs)
            self._run(until, UNKNOWN, shown=True)

    def start(self, epochs: int = 100) -> None:
        """Like `train`, in the background. A failure is kept in `failure` and `status`."""

        def run() -> None:
            with suppress(Exception):  # Nobody is there to catch it, and `failure` has it.
                self._run(until, UNKNOWN)

        thread = threading.Thread(target=run, name="nblab run", daemon=True)
        until = self._begin(thread, _count("epochs", epochs, "start"))
        thread.start()

    def step(self, steps: int = 1) -> None:
        """Learn from the next `steps` batches."""
        steps = _count("steps", steps, "step")
        with self._interrupts_deferred():
            self._begin(threading.current_thread(), 0)
            self._run(UNKNOWN, self.steps + steps)

    def stop(self) -> None:
        """End the run, if there is one, and return when it has ended."""
        if self._turn.mine:  # The run cannot end before the caller lets go.
            self._stopping.set()
        else:
            super().stop()

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for a background run to end. False if it is still going after `timeout` seconds."""
        runner, ended = self._last_runner, super().wait(timeout)
        if ended and runner and runner.name == "nblab run":
            with suppress(RuntimeError):  # It is this thread, in an observer of its last run.
                runner.join()
        return ended

    def _prepare_to_run(self) -> None:
        raise NotImplementedError

    def _advance(self, until_epoch: int, until_step: int) -> None:
        """Play one slice. If a plugin stops the run, say why in `_ending`."""
        raise NotImplementedError

    def _close_the_epoch(self, slices: float = math.inf) -> None:
        """An epoch's last step and its end are one moment, or a step would not say when it was."""
        raise NotImplementedError

    def _tell_plugins(self, event: str) -> None:
        raise NotImplementedError

    def _begin(self, runner: threading.Thread, epochs: int) -> int:
        if self._runner is threading.current_thread():
            raise ValueError("A run cannot be started from inside a run. Call stop() instead.")
        while True:
            self.stop()
            with self._turn:
                if self._runner is None:
                    self._prepare_to_run()
                    self._hand_to(runner)
                    self._ending = None
                    self._span = self.position, self.epoch + epochs
                    return self.epoch + epochs

    def _why_it_ends(self, until_epoch: int, until_step: int) -> str | None:
        if self._ending:
            return self._ending
        if self.epoch >= until_epoch or (self.steps >= until_step and not self._engine.closing):
            return f"Reached epoch {self.epoch:,}."
        if self._interrupted:
            return self._interruption()
        return f"Stopped in epoch {self.epoch + 1:,}." if self._stopping.is_set() else None

    def _interruption(self) -> str:
        return f"Interrupted in epoch {self.epoch + 1:,}."

    def _run(self, until_epoch: int, until_step: int, *, shown: bool = False) -> None:
        pacer = _Pacer()
        with self._under_way(shown, self._interruption), closing(_Bar(self, shown)) as bar:
            self._tell_plugins("on_start")
            while not (ending := self._why_it_ends(until_epoch, until_step)):
                pace = self.pace if until_step == UNKNOWN else None
                if allowed := pacer.allowed(pace, self):
                    with self._turn:
                        if not self._why_it_ends(until_epoch, until_step):
                            self._advance(until_epoch, min(until_step, self.steps + allowed))
                    self.emit("progress")
                bar.show()
                if pace and allowed < max(1, pace * SLICE):
                    self._stopping.wait(SLICE)
            with self._turn:
                self._close_the_epoch(_SLICES_TO_VALIDATE)
                self.status = self._why_it_ends(until_epoch, until_step) or ending
            self._tell_plugins("on_stop")


class _Pacer:
    """Says how many steps are due."""

    def __init__(self) -> None:
        self._pace: float | None = None
        self._time = self._steps = 0.0

    def allowed(self, pace: float | None, run: Running) -> int:
        now = time.monotonic()
        if pace != self._pace:
            self._pace, self._time, self._steps = pace, now, run.steps + 1
        if pace is None:
            return UNKNOWN
        # A machine that fell behind does not race to catch up.
        most = run.steps + 1 + 10 * SLICE * pace
        self._steps, self._time = min(self._steps + (now - self._time) * pace, most), now
        return max(0, min(int(self._steps) - run.steps, UNKNOWN))


class _Bar:
    """A progress bar in the terminal, once a run has taken a while."""

    def __init__(self, run: Any, wanted: bool) -> None:
        self._run = run
        wanted = wanted and bool(sys.stderr and sys.stderr.isatty())
        self._due = time.monotonic() + _SECONDS_BEFORE_A_BAR if wanted else math.inf
        self._first = run.epoch
        self._bar: Any = None

    def show(self) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + 0.1
        done = self._run.epoch - self._first
        if self._bar is None:
            from tqdm import tqdm

            total = int(self._run._span[1]) - self._first
            self._bar = tqdm(total=total, initial=done, unit=" epochs", leave=False)
        if latest := self._run.latest:
            self._bar.set_postfix(error=latest["error"], refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
