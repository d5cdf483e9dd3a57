"""Decides when and where a population's members train. No result depends on it."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import joblib

from nblab.data.tables.rows import Rows
from nblab.events import Observable
from nblab.options import check
from nblab.search.executors.thread_executor import THREAD, Job, ThreadExecutor
from nblab.search.members import Run
from nblab.search.roster import Roster
from nblab.training.control import RunController, RunLock
from nblab.training.sources import AbsentData

_WATCHED_TURN, _TURN = 0.03, 0.25  # Seconds.


class Scheduler:
    """Trains every run to a goal epoch, in turns: short time slices on a thread or a cluster."""

    def __init__(self, roster: Roster, workers: Any, executor: Any, folder: Any) -> None:
        self._roster = roster
        workers = check("Population", "workers", workers, kind=int, range=(1, 1024), optional=True)
        start = roster.roots[0][0]
        if isinstance(rows := start.prepared.train, AbsentData):
            raise rows.refusal()
        # A stream's file, a world and a GPU each serve one run at a time.
        shared = isinstance(rows, Rows) and start.config.settings["device"] == "cpu"
        self._executor: Any = ThreadExecutor((workers or joblib.cpu_count()) if shared else 1)
        if executor is not None:
            from nblab.search.executors.dask_executor import DaskExecutor

            if workers is not None:
                raise ValueError("An executor has workers of its own. Leave workers out.")
            self._executor = DaskExecutor(executor, roster.roots)
        self._folder: Any = None
        if folder is not None:
            from nblab.search.folder import SearchFolder

            self._folder = SearchFolder(folder, roster.roots)
        self.control = RunController(RunLock(), worker_threads=THREAD)
        self._goal = 0
        self._begun: list[tuple[Job, int]] = []

    def epochs_going(self) -> list[int]:
        members = [member for member in self._roster.members if member.is_active]
        return [run.epoch for member in members for run in member.runs if not run.ending]

    @property
    def epoch(self) -> int:
        return min(self.epochs_going() or [max(member.epoch for member in self._roster.members)])

    @property
    def epochs_left(self) -> int:
        return max(0, self._goal - min(self.epochs_going(), default=self._goal))

    @property
    def progress(self) -> float:
        goal, begun = self._goal, self._begun
        left = sum(goal - job.run.epoch for job, _ in begun if self._needs_a_turn(job))
        return 1 - left / max(1, sum(goal - epoch for _, epoch in begun)) if begun else 0.0

    def prepare(self, owner: Observable, epochs: int, *, shown: bool) -> Callable[[], bool]:
        """Set the goal. Returns the function that trains, which returns False if it is stopped."""
        self._goal, self._begun = self.epoch + epochs, []
        return partial(self._run, owner, shown)

    def _needs_a_turn(self, job: Job) -> bool:
        return job.run.is_short_of(self._goal) and job.member.is_active

    def _keep(self, job: Job, run: Run) -> bool:
        job.member.runs[job.fold] = run
        if self._folder:
            self._folder.note(job, self._goal)
        return run.is_short_of(self._goal)

    def _run(self, owner: Observable, shown: bool) -> bool:
        with self.control.under_way(owner, partial(self._status, "Interrupted after"), shown=shown):
            self._work(owner, shown)
            done = not self.epochs_left
            self.control.status = self._status("Reached" if done else "Stopped after")
            self._refuse_if_all_failed()
            return done and not self.control.stopping.is_set()

    def _work(self, owner: Observable, shown: bool) -> None:
        goal, stop = self._goal, self.control.stopping
        jobs = [
            Job(member, fold, self._roster.roots[member.root][fold])
            for member in self._roster.members
            if member.is_active
            for fold, run in enumerate(member.runs)
            if run.is_short_of(goal)
        ]
        self._begun = [(job, job.run.epoch) for job in jobs]
        for job in jobs if self._folder else ():
            self._raise_if_interrupted()
            if not stop.is_set():
                job.member.runs[job.fold] = self._folder.furthest(job, goal)
        if not (jobs := [job for job in jobs if job.run.is_short_of(goal)]):
            return
        seconds = _WATCHED_TURN if owner.is_observed else _TURN
        if self._roster.starts.endless:  # Each turn would have to skip the earlier ones' rows.
            seconds = math.inf
        try:
            with closing(self._executor.work(jobs, goal, seconds, self._keep, stop)) as ticks:
                for _ in self._with_progress_bar(ticks) if shown else ticks:
                    owner.emit("progress")
                    self._raise_if_interrupted()
        finally:
            if self._folder:
                self._folder.flush(goal)

    def _raise_if_interrupted(self) -> None:
        if self.control.interrupt.pending:
            raise KeyboardInterrupt

    def _with_progress_bar(self, ticks: Iterator[None]) -> Iterator[None]:
        if not (sys.stderr and sys.stderr.isatty()):
            yield from ticks
            return
        from tqdm import tqdm

        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        title = f"{len(self._begun):,} runs to epoch {self._goal:,}"
        with tqdm(desc=title, total=1.0, bar_format=layout, delay=1, leave=False) as bar:
            for _ in ticks:
                bar.update(self.progress - bar.n)
                yield

    def _status(self, verb: str) -> str:
        counts = Counter(member.status for member in self._roster.members)
        lost = [f" {counts[n]:,} {n}." for n in ("diverged", "failed") if counts[n]]
        return f"{verb} epoch {self.epoch:,}.{''.join(lost)}"

    def _refuse_if_all_failed(self) -> None:
        """If all failed, the cause is not one member's settings, so it is raised."""
        if all(member.status == "failed" for member in self._roster.members):
            broken = self._roster.members[0].broken
            raise ValueError(f"Every member failed. {broken and broken.note}")
