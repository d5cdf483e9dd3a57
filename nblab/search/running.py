"""The part of a population that is about when and where it trains, never about what results."""

import math
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import joblib

from nblab.data.preparation.pipeline import Rows
from nblab.options import check
from nblab.search.executors.thread_executor import THREAD, Job, Workshop
from nblab.search.members import Run
from nblab.search.roster import Roster
from nblab.training.runner import Runner
from nblab.training.sources import AbsentData

_WATCHED_TURN, _TURN = 0.03, 0.25  # Seconds.


class Running(Roster, Runner):
    """Emits "started", "progress" up to twenty times a second, and "stopped"."""

    def _set_up(self, workers: Any, executor: Any, folder: Any) -> None:
        workers = check("Population", "workers", workers, kind=int, range=(1, 1024), optional=True)
        start = self._roots[0][0]
        if isinstance(rows := start.prepared.train, AbsentData):
            raise rows.refusal()
        # A stream's file, a world and a GPU each serve one run at a time.
        shared = isinstance(rows, Rows) and start.config.settings["device"] == "cpu"
        self._crew: Any = Workshop((workers or joblib.cpu_count()) if shared else 1)
        if executor is not None:
            from nblab.search.executors.dask_executor import Cluster

            if workers is not None:
                raise ValueError("An executor has workers of its own. Leave workers out.")
            self._crew = Cluster(executor, self._roots)
        self._folder: Any = None
        if folder is not None:
            from nblab.search.folder import Folder

            self._folder = Folder(folder, self._roots)
        self._come_to_rest()
        self._gate = threading.Lock()
        self._goal = 0
        self._begun: list[tuple[Job, int]] = []

    def _epochs_going(self) -> list[int]:
        members = [member for member in self._members if member.in_the_running]
        return [run.epoch for member in members for run in member.runs if not run.ending]

    @property
    def epoch(self) -> int:
        """The epochs that every member still in training has finished."""
        return min(self._epochs_going() or [max(member.epoch for member in self._members)])

    @property
    def epochs_left(self) -> int:
        """How far the slowest member is short of the present or last run's goal."""
        return max(0, self._goal - min(self._epochs_going(), default=self._goal))

    @property
    def progress(self) -> float:
        """The share of the present or last run that is done."""
        goal, begun = self._goal, self._begun
        left = sum(goal - job.run.epoch for job, _ in begun if self._needs_a_turn(job))
        return 1 - left / max(1, sum(goal - epoch for _, epoch in begun)) if begun else 0.0

    def train(self, epochs: int = 100) -> None:
        """Bring every member to `epochs` past the slowest. An interrupt keeps what is done."""
        self._train(epochs, "train", shown=True)

    def _train(self, epochs: int, call: str, *, shown: bool) -> bool:
        """False if it was stopped."""
        with self._interrupts_deferred():
            self._begin(threading.current_thread(), epochs, call)
            return self._run(shown=shown)

    def start(self, epochs: int = 100) -> None:
        """Like `train`, in the background. A failure is kept in `failure` and `status`."""

        def run() -> None:
            with suppress(Exception):  # Nobody is there to catch it, and `failure` has it.
                self._run(shown=False)

        thread = threading.Thread(target=run, name="nblab population", daemon=True)
        self._begin(thread, epochs, "start")
        thread.start()

    @property
    def _is_inside(self) -> bool:
        a_member = threading.current_thread().name.startswith(THREAD)
        return super()._is_inside or (a_member and not self._idle.is_set())

    def _begin(self, runner: threading.Thread, epochs: int, call: str) -> None:
        epochs = check(call, "epochs", epochs, kind=int, range=(0, 10**15))
        with self._at_rest():
            self._goal, self._begun = self.epoch + epochs, []
            self._hand_to(runner)

    @contextmanager
    def _at_rest(self) -> Iterator[None]:
        """Stops any run, and lets no other start meanwhile."""
        if self.running and self._is_inside:
            raise ValueError("A population cannot be changed from inside its run. Call stop().")
        while True:
            if self.running:
                self.stop()
            with self._gate:
                if not self.running:
                    yield
                    return

    def _needs_a_turn(self, job: Job) -> bool:
        return job.run.is_short_of(self._goal) and job.member.in_the_running

    def _keep(self, job: Job, run: Run) -> bool:
        job.member.runs[job.fold] = run
        if self._folder:
            self._folder.note(job, self._goal)
        return run.is_short_of(self._goal)

    def _run(self, *, shown: bool) -> bool:
        with self._under_way(shown, lambda: self._account("Interrupted after")):
            self._work(shown)
            done = not self.epochs_left
            self.status = self._account("Reached" if done else "Stopped after")
            self._refuse_if_all_failed()
            return done and not self._stopping.is_set()

    def _work(self, shown: bool) -> None:
        goal, stop = self._goal, self._stopping
        jobs = [
            Job(member, fold, self._roots[member.root][fold])
            for member in self._members
            if member.in_the_running
            for fold, run in enumerate(member.runs)
            if run.is_short_of(goal)
        ]
        self._begun = [(job, job.run.epoch) for job in jobs]
        for job in jobs if self._folder else ():
            self._heed_an_interrupt()
            if not stop.is_set():
                job.member.runs[job.fold] = self._folder.furthest(job, goal)
        if not (jobs := [job for job in jobs if job.run.is_short_of(goal)]):
            return
        seconds = _WATCHED_TURN if self._observers else _TURN
        if self._starts.endless:  # Each turn would have to skip all the rows of the earlier ones.
            seconds = math.inf
        try:
            with closing(self._crew.work(jobs, goal, seconds, self._keep, stop)) as beats:
                for _ in self._with_a_bar(beats) if shown else beats:
                    self.emit("progress")
                    self._heed_an_interrupt()
        finally:
            if self._folder:
                self._folder.flush(goal)

    def _heed_an_interrupt(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt

    def _with_a_bar(self, beats: Iterator[None]) -> Iterator[None]:
        if not (sys.stderr and sys.stderr.isatty()):
            yield from beats
            return
        from tqdm import tqdm

        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        title = f"{len(self._begun):,} runs to epoch {self._goal:,}"
        with tqdm(desc=title, total=1.0, bar_format=layout, delay=1, leave=False) as bar:
            for _ in beats:
                bar.update(self.progress - bar.n)
                yield

    def _account(self, verb: str) -> str:
        counts = Counter(member.status for member in self._members)
        lost = [f" {counts[n]:,} {n}." for n in ("diverged", "failed") if counts[n]]
        return f"{verb} epoch {self.epoch:,}.{''.join(lost)}"

    def _refuse_if_all_failed(self) -> None:
        """Then the fault is not in any one member's settings."""
        if all(member.status == "failed" for member in self._members):
            broken = self._members[0].broken
            raise ValueError(f"Every member failed. {broken and broken.note}")
