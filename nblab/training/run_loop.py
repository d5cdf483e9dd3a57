"""One call of `train`, `start` or `step`: trains in short time slices until the run ends."""

import math
import sys
import time
from contextlib import closing
from typing import Any

from nblab.training.control import RunController
from nblab.training.engine.data_loader import UNKNOWN
from nblab.training.engine.driver import SLICE
from nblab.training.timeline import Timeline
from nblab.training.trainer import Trainer

_SECONDS_BEFORE_A_BAR = 1.0
_SLICES_TO_VALIDATE = 3  # A stop waits this long for an epoch that has taken its last step.


class RunLoop:
    """Create it while no run is going, and then call it. It emits "progress"."""

    def __init__(
        self, experiment: Any, *, epochs: int = 0, steps: int | None = None, shown: bool = False
    ) -> None:
        self._experiment, self._shown = experiment, shown
        self._trainer: Trainer = experiment.trainer
        self._timeline: Timeline = experiment.timeline
        self._control: RunController = experiment.control
        experiment.editor.take_up_switches()
        self._timeline.begin()
        trainer = self._trainer
        trainer.ending, self._timeline.span = None, (trainer.position, trainer.epoch + epochs)
        self._until_epoch = trainer.epoch + epochs if steps is None else UNKNOWN
        self._until_step = UNKNOWN if steps is None else trainer.steps + steps

    def __call__(self) -> None:
        control, timeline, pacer = self._control, self._timeline, _Pacer()
        framing = control.under_way(self._experiment, self._interruption, shown=self._shown)
        with framing, closing(_ProgressBar(self._experiment, self._shown)) as bar:
            with control.lock:
                timeline.notify("on_start")
            while not (ending := self._why_it_ends()):
                pace = control.pace if self._until_step == UNKNOWN else None
                if allowed := pacer.allowed(pace, self._trainer.steps):
                    with control.lock:
                        if not self._why_it_ends():
                            last = min(self._until_step, self._trainer.steps + allowed)
                            timeline.advance(self._until_epoch, last)
                    self._experiment.emit("progress")
                bar.show()
                if pace and allowed < max(1, pace * SLICE):
                    control.stopping.wait(SLICE)
            with control.lock:
                timeline.finish_the_epoch(_SLICES_TO_VALIDATE)
                control.status = self._why_it_ends() or ending
                timeline.notify("on_stop")

    def _why_it_ends(self) -> str | None:
        trainer, control = self._trainer, self._control
        if trainer.ending:
            return trainer.ending
        all_steps = trainer.steps >= self._until_step and not trainer.engine.closing
        if trainer.epoch >= self._until_epoch or all_steps:
            return f"Reached epoch {trainer.epoch:,}."
        if control.interrupt.pending:
            return self._interruption()
        return f"Stopped in epoch {trainer.epoch + 1:,}." if control.stopping.is_set() else None

    def _interruption(self) -> str:
        return f"Interrupted in epoch {self._trainer.epoch + 1:,}."


class _Pacer:
    """Limits a run to `pace` steps a second."""

    def __init__(self) -> None:
        self._pace: float | None = None
        self._time = self._steps = 0.0

    def allowed(self, pace: float | None, done: int) -> int:
        now = time.monotonic()
        if pace != self._pace:
            self._pace, self._time, self._steps = pace, now, done + 1
        if pace is None:
            return UNKNOWN
        # A machine that fell behind does not race to catch up.
        most = done + 1 + 10 * SLICE * pace
        self._steps, self._time = min(self._steps + (now - self._time) * pace, most), now
        return max(0, min(int(self._steps) - done, UNKNOWN))


class _ProgressBar:
    """In the terminal, once a run has taken a while."""

    def __init__(self, experiment: Any, wanted: bool) -> None:
        self._experiment, self._first = experiment, experiment.epoch
        wanted = wanted and bool(sys.stderr and sys.stderr.isatty())
        self._due = time.monotonic() + _SECONDS_BEFORE_A_BAR if wanted else math.inf
        self._bar: Any = None

    def show(self) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + 0.1
        done = self._experiment.epoch - self._first
        if self._bar is None:
            from tqdm import tqdm

            total = int(self._experiment.timeline.span[1]) - self._first
            self._bar = tqdm(total=total, initial=done, unit=" epochs", leave=False)
        if latest := self._experiment.latest:
            self._bar.set_postfix(error=latest["error"], refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
