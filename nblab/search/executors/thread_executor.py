"""Trains runs in this process: each thread trains one run after another for a short turn."""

import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass

from nblab.search.members import Member, Run
from nblab.training.engine.divergence import DivergenceError
from nblab.training.experiment import Experiment
from nblab.training.reuse import InitialState, ReusableExperiment, build_of
from nblab.training.state import RunRecord

PROGRESS_INTERVAL = 0.05
"""Seconds between two reports of progress."""

THREAD = "nblab member"

_MOST_IDLE = 64
_MOST_BYTES = 32_000_000
_TRAINING_PER_SWAP = 20


@dataclass(eq=False)
class Job:
    """A run that is short of its goal."""

    member: Member
    fold: int
    root: InitialState
    """Its initial state, but for the seed."""

    @property
    def start(self) -> InitialState:
        return self.root.seeded(self.member.seed)

    @property
    def run(self) -> Run:
        return self.member.runs[self.fold]


Keep = Callable[[Job, Run], bool]
"""Stores a job's run after a turn, and returns whether it needs another."""


class ExperimentPool:
    """Idle experiments, kept to be used again. When there are too many, the longest idle goes."""

    def __init__(self) -> None:
        self._idle: list[tuple[Hashable, ReusableExperiment, int]] = []
        self._lock = threading.Lock()

    def _take(self, build: Hashable) -> ReusableExperiment | None:
        with self._lock:
            for place in reversed(range(len(self._idle))):
                if self._idle[place][0] == build:
                    return self._idle.pop(place)[1]
        return None

    def _leave(self, build: Hashable, reusable: ReusableExperiment, size: int) -> None:
        with self._lock:
            idle = self._idle
            idle.append((build, reusable, size))
            while len(idle) > _MOST_IDLE or sum(each[2] for each in idle[:-1]) > _MOST_BYTES:
                del idle[0]

    @contextmanager
    def borrowed(self, record: RunRecord) -> Iterator[Experiment]:
        """Borrow an experiment that holds this record, for inference."""
        reusable = self._take(build_of(record)) or ReusableExperiment(record)
        reusable.take(record)
        yield reusable.experiment
        self._leave(build_of(record), reusable, reusable.size)

    def turn(
        self,
        start: InitialState,
        run: Run,
        goal: int,
        seconds: float,
        stopping: Callable[[], bool] = bool,
        *,
        alone: bool = True,
    ) -> Run:
        """`run` after about `seconds` more of training. A failure ends this run alone."""
        began, before = time.thread_time(), run.record or start
        try:
            reusable = self._take(build_of(before)) or ReusableExperiment(before)
            reusable.take(before)
            seconds = max(seconds, _TRAINING_PER_SWAP * (time.thread_time() - began))
        except Exception as problem:  # noqa: BLE001  A user's plugin may raise anything.
            return Run(run.record, "failed", _failure_note(problem))
        try:
            why = reusable.work(goal, seconds, stopping, alone=alone)
        except DivergenceError as problem:  # Its scratch may hold NaN, so it is not used again.
            return Run(reusable.experiment.record(), "diverged", str(problem))
        except Exception as problem:  # noqa: BLE001
            return Run(reusable.experiment.record(), "failed", _failure_note(problem))
        record = reusable.experiment.record()
        if not reusable.experiment.trainer.stale:  # A macro may have left the net half-built.
            self._leave(build_of(record), reusable, reusable.size)
        return Run(record, "stopped" if why else "", why or "")


def _failure_note(problem: Exception) -> str:
    """A ValueError's message, or for any other exception also its type and location."""
    if type(problem) is ValueError:
        return str(problem)
    place = traceback.extract_tb(problem.__traceback__)[-1]
    return f"{type(problem).__name__}: {problem} (in {place.name}, line {place.lineno})"


class ThreadExecutor:
    def __init__(self, threads: int) -> None:
        self._threads, self._pool = threads, ExperimentPool()

    def work(
        self, jobs: Sequence[Job], goal: int, seconds: float, keep: Keep, stop: threading.Event
    ) -> Iterator[None]:
        """Yields every `PROGRESS_INTERVAL`. Closing it stops the threads, and keeps their work."""
        threads = min(self._threads, len(jobs))
        # Neighbours can often reuse one experiment, so each thread starts with a stretch of them.
        edges = [len(jobs) * thread // threads for thread in range(threads + 1)]
        queues = [deque(jobs[edges[thread] : edges[thread + 1]]) for thread in range(threads)]
        alone = len(jobs) > 1 or self._threads == 1

        def serve(own: deque[Job]) -> None:
            while not stop.is_set() and (job := _next(own, queues)):
                run = self._pool.turn(job.start, job.run, goal, seconds, stop.is_set, alone=alone)
                if keep(job, run):
                    own.append(job)

        with ThreadPoolExecutor(threads, THREAD) as executor:
            try:
                busy = {executor.submit(serve, queue) for queue in queues}
                while busy:
                    done, busy = wait(busy, PROGRESS_INTERVAL, FIRST_EXCEPTION)
                    for thread in done:
                        thread.result()
                    yield
            except BaseException:
                stop.set()
                raise


def _next(own: deque[Job], queues: list[deque[Job]]) -> Job | None:
    """Work stealing: a thread whose queue is empty takes from the end of the longest."""
    while any(queues):
        try:
            return own.popleft() if own else max(queues, key=len).pop()
        except IndexError:  # Another thread was quicker.
            continue
    return None
