"""What runs on a Dask worker: it keeps the shared state of a few searches, and trains runs."""

import threading
import time
from collections import OrderedDict
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from nblab.blocks.block import Block
from nblab.data.tables.rows import Rows
from nblab.kernels.cpu.cpu_device import compile_rules
from nblab.search.executors.pickling import SharedState
from nblab.search.executors.thread_executor import ExperimentPool
from nblab.training.engine.precompile import compile_all

MOST_SEARCHES = 4
"""A client that has died cannot remove its data, so the least recently used is evicted."""


class RunRequest(NamedTuple):
    root: int
    fold: int
    seed: int
    run: bytes


class TaskResult(NamedTuple):
    runs: list[bytes]
    """Of the first so many requests."""
    seconds: float
    lacking: str | None = None
    """The worker's address, if it does not have the shared state."""


class _CachedSearch:
    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._shared: SharedState | None = None
        self.pool, self.lock = ExperimentPool(), threading.Lock()

    def shared(self) -> SharedState:
        """Opened by the first task, since compiling would hold up the worker's event loop."""
        with _compiling:
            if self._shared is None:
                shared = SharedState.unpacked(self._packed)
                compile_all()
                kinds = [each for each in shared.code if isinstance(each, type)]
                blocks = [k for k in kinds if issubclass(k, Block) and _is_complete(k)]
                compile_rules(rule for kind in blocks for rule in kind.rules())
                self._packed, self._shared = b"", shared
            return self._shared


def _is_complete(kind: type[Block]) -> bool:
    return all(hasattr(kind, name) for name in kind.formulas[:1])


_searches: OrderedDict[str, _CachedSearch] = OrderedDict()
_compiling, _listing = threading.Lock(), threading.Lock()


def receive(search: str, packed: bytes) -> None:
    with _listing:
        _searches.setdefault(search, _CachedSearch(packed))
        while len(_searches) > MOST_SEARCHES:
            _searches.popitem(last=False)


def forget(search: str) -> None:
    with _listing:
        _searches.pop(search, None)


@dataclass(frozen=True)
class Task:
    search: str
    requests: list[RunRequest]
    goal: int
    seconds: float

    def train(self) -> TaskResult:
        """Take the runs towards `goal`, one after another, until `seconds` are spent."""
        with _listing:
            if search := _searches.get(self.search):
                _searches.move_to_end(self.search)
        if search is None:
            from distributed import get_worker

            return TaskResult([], 0.0, get_worker().address)
        shared, runs = search.shared(), list[bytes]()
        began = time.perf_counter()
        for request in self.requests:
            if (left := began + self.seconds - time.perf_counter()) <= 0 and runs:
                break
            start = shared.roots[request.root][request.fold].seeded(request.seed)
            # A stream's file or a world serves one run at a time.
            with nullcontext() if isinstance(start.prepared.train, Rows) else search.lock:
                run = search.pool.turn(start, shared.unpack(request.run, start), self.goal, left)
            runs.append(shared.pack(run, start))
        return TaskResult(runs, time.perf_counter() - began)
