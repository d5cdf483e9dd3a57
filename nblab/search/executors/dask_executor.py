"""Trains runs on a Dask cluster, in tasks of about a second.

A task is a pure function of the runs that it is given, so Dask may redo a lost one anywhere. All
that a search has reached stays with the client, and a worker holds only what it can be sent again.
"""

import math
import threading
import time
import uuid
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from typing import Any

from nblab.search.executors import dask_worker
from nblab.search.executors.dask_worker import RunRequest, Task, TaskResult
from nblab.search.executors.pickling import SharedState
from nblab.search.executors.thread_executor import PROGRESS_INTERVAL, Job, Keep
from nblab.training.reuse import InitialState

TASK_SECONDS = 1.0
_MOST_RUNS_IN_A_TASK = 256
_TASKS_PER_THREAD = 2  # One is on its way while the other is worked on.
_SECONDS_BETWEEN_POLLS = 2.0


def client_class() -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A cluster needs Dask. Install it: pip install distributed") from None
    return Client


def _checked_client(executor: Any) -> Any:
    if not isinstance(executor, client_class()) or executor.asynchronous:
        raise ValueError(
            f"Population's executor must be a dask.distributed Client, but it is {executor!r:.80}. "
            "For this machine's own cores, leave it out."
        )
    return executor


def _remove_from_workers(client: Any, search: str) -> None:
    """Remove a search from the workers. The garbage collector calls this, so it has a timeout."""
    if client.status == "running" and not client.asynchronous:
        with suppress(OSError, RuntimeError):
            client.run(dask_worker.forget, search, on_error="ignore", callback_timeout=2)


def _result_of(future: Future[TaskResult]) -> TaskResult:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker as problem:
        raise ValueError(
            "One worker after another died on the same members, probably for lack of memory. What "
            "had finished is kept: look at the workers' logs, then train again."
        ) from problem


class DaskExecutor:
    def __init__(self, executor: Any, roots: list[list[InitialState]]) -> None:
        self._client, self._shared = _checked_client(executor), SharedState(roots)
        self._search, self._packed = uuid.uuid4().hex, self._shared.packed()
        self._supplied: dict[str, float] = {}
        """When each worker was sent the shared state."""
        self._slots, self._next_poll = 1, 0.0
        self._epochs_in_a_task = 0.0
        weakref.finalize(self, _remove_from_workers, self._client, self._search)

    def _supply_new_workers(self) -> None:
        """Send the shared state to the workers that are new."""
        threads = self._client.nthreads()
        if new := [address for address in threads if address not in self._supplied]:
            arguments = dask_worker.receive, self._search, self._packed
            answers = self._client.run(*arguments, workers=new, on_error="return")
            for address, answer in answers.items():
                if not isinstance(answer, Exception):
                    self._supplied[address] = time.monotonic()
                elif not isinstance(answer, OSError):  # That would be one that has just left.
                    raise ValueError(
                        f"The worker at {address} cannot take the search: {answer!r}. It needs "
                        "the same versions of Python and nblab as this process."
                    )
        self._slots = max(1, _TASKS_PER_THREAD * sum(threads.values()))
        self._next_poll = time.monotonic() + _SECONDS_BETWEEN_POLLS

    def work(
        self, jobs: Sequence[Job], goal: int, _: float, keep: Keep, stop: threading.Event
    ) -> Iterator[None]:
        """Yields every `PROGRESS_INTERVAL`. Closing it gives up the tasks under way."""
        executor, waiting = self._client.get_executor(pure=False), deque(jobs)
        sent: dict[Future[TaskResult], tuple[list[Job], float]] = {}
        due = time.monotonic()
        try:
            while (waiting or sent) and not stop.is_set():
                if self._client.status != "running":
                    raise ValueError("The cluster's client is closed. What had finished is kept.")
                if time.monotonic() >= self._next_poll:
                    self._supply_new_workers()
                most = math.ceil(
                    (len(waiting) + sum(len(b) for b, _ in sent.values())) / self._slots
                )
                while waiting and len(sent) < self._slots:
                    batch = self._batch(waiting, goal, most)
                    sent[self._submit(executor, batch, goal)] = batch, time.monotonic()
                for future in wait(sent, PROGRESS_INTERVAL, FIRST_COMPLETED).done:
                    batch, when = sent.pop(future)
                    if not future.cancelled():
                        batch = self._take(_result_of(future), batch, when, keep, waiting)
                    waiting.extendleft(reversed(batch))
                if time.monotonic() >= due or not (waiting or sent):
                    due = time.monotonic() + PROGRESS_INTERVAL
                    yield
        finally:
            with suppress(OSError, RuntimeError):
                executor.shutdown(wait=False)

    def _batch(self, waiting: deque[Job], goal: int, most: int) -> list[Job]:
        """As many runs as the last task suggests will fit, but not so many that others idle."""
        batch, room = [waiting.popleft()], self._epochs_in_a_task
        while waiting and len(batch) < min(most, _MOST_RUNS_IN_A_TASK):
            if (room := room - (goal - batch[-1].run.epoch)) <= 0:
                break
            batch.append(waiting.popleft())
        return batch

    def _submit(self, executor: Executor, batch: list[Job], goal: int) -> Future[TaskResult]:
        requests = [
            RunRequest(
                job.member.root, job.fold, job.member.seed, self._shared.pack(job.run, job.root)
            )
            for job in batch
        ]
        return executor.submit(Task(self._search, requests, goal, TASK_SECONDS).train)

    def _take(
        self, result: TaskResult, batch: list[Job], when: float, keep: Keep, waiting: deque[Job]
    ) -> list[Job]:
        """Returns the jobs that got no turn."""
        if result.lacking and self._supplied.get(result.lacking, 0) < when:
            self._supplied.pop(result.lacking, None)
            self._next_poll = 0
        epochs = 0
        for job, packed in zip(batch, result.runs, strict=False):
            run = self._shared.unpack(packed, job.root)
            epochs += run.epoch - job.run.epoch
            if keep(job, run):
                waiting.append(job)
        if result.runs:
            self._epochs_in_a_task = epochs * TASK_SECONDS / result.seconds
        return batch[len(result.runs) :]
