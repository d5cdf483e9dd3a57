"""Threads that share the parts of one operation, within a microsecond of its start.

A job is a list of tapes. The thread that plays the main tape posts the job and works on it too.
Any thread may claim any part, so a busy machine slows a run down but never stalls it, and the
result does not depend on who played what. A worker that finds no job for a while goes to sleep.
"""

import atexit
import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numba
import numpy as np
from numba import njit, types

from nblab.kernels.compiling import MachineCode
from nblab.kernels.cpu.pointers import (
    FLUSH_DENORMALS,
    acquire,
    call,
    pause,
    play_tape,
    raise_to,
    release,
    swap_float_mode,
    words_at,
)

CORES = min(os.cpu_count() or 1, 8)
"""Work is shared out for this many threads, but only in ways that change no bit of it."""

MOST_PARTS = 64

# The board that the threads share, in bytes. What one thread writes has 128 to itself.
_POSTED, _JOB, _THREADS, _YIELD, _PATIENCE, _WANTED = 0, 8, 16, 24, 32, 40
_PARTS, _PART = 128, 256
_CLAIMED, _FINISHED = 0, 128

_SPINS_BEFORE_YIELD = 512
_SPINS_BEFORE_SLEEP = 100_000  # A few milliseconds.
_SPINS_UNWANTED = 2000  # From one slice to the next. After a view's query, the page needs the core.


@njit(inline="always")  # type: ignore[untyped-decorator]
def _wait_a_moment(board: int, spins: int) -> None:
    pause(0)
    if spins % _SPINS_BEFORE_YIELD == 0:
        call(acquire(board + _YIELD), 0, 0)


@njit(inline="always")  # type: ignore[untyped-decorator]
def _take_parts(board: int, posted: int, thread: int) -> None:
    """Play this thread's usual parts, whose numbers are in its cache, then any that are left.

    `posted` is a rising number whose low byte is the count of parts. A late worker cannot claim
    a part of a finished job, since each part already carries that job's number.
    """
    count, threads = posted & 255, acquire(board + _THREADS)
    first, stop = thread * count // threads, (thread + 1) * count // threads
    for turn in range(count):
        part = first + turn if first + turn < stop else (stop - 1 - turn + count) % count
        claimed = board + _PARTS + part * _PART + _CLAIMED
        if acquire(claimed) < posted and raise_to(claimed, posted) < posted:
            play_tape(words_at(acquire(board + _JOB))[1 + part])
            release(claimed - _CLAIMED + _FINISHED, posted)


def _fork(pool_slot: int, job: int) -> None:
    """Play a job: its count of parts, then their tapes. `pool_slot` holds the board, or 0."""
    board, count = words_at(pool_slot)[0], words_at(job)[0]
    if board == 0:
        for part in range(count):
            play_tape(words_at(job)[1 + part])
        return
    posted = (acquire(board + _POSTED) | 255) + 1 + count
    release(board + _JOB, job)
    release(board + _POSTED, posted)
    _take_parts(board, posted, 0)
    spins = 0
    for part in range(count):
        while acquire(board + _PARTS + part * _PART + _FINISHED) < posted:
            spins += 1
            _wait_a_moment(board, spins)


def _work(board: int, thread: int) -> None:
    mode = swap_float_mode(FLUSH_DENORMALS)
    seen = spins = 0
    while spins < acquire(board + _PATIENCE):
        posted = acquire(board + _POSTED)
        if posted == seen:
            if spins > _SPINS_UNWANTED and not acquire(board + _WANTED):
                break
            spins += 1
            _wait_a_moment(board, spins)
        else:
            seen, spins = posted, 0
            _take_parts(board, posted, thread)
    swap_float_mode(mode)


FORK = MachineCode(_fork, types.int64, types.int64)
WORK = MachineCode(_work, types.int64, types.int64)


def _yield_address() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return int(ctypes.cast(function, ctypes.c_void_p).value or 0)


class WorkerPool:
    """The process's worker threads. One tape has them at a time; others play alone."""

    def __init__(self) -> None:
        import joblib  # Its count knows of containers' limits, as on a JupyterHub.

        threads = min(CORES, joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)
        self._words = np.zeros((_PARTS + MOST_PARTS * _PART + 128) // 8, np.int64)
        self._words = self._words[-self._words.ctypes.data % 128 // 8 :]
        self._words[[_THREADS // 8, _YIELD // 8]] = threads, _yield_address()
        self._words[_PATIENCE // 8] = _SPINS_BEFORE_SLEEP
        self._board = self._words.ctypes.data
        self._taken = threading.Lock()
        self._alarms = [threading.Event() for _ in range(threads - 1)]
        self._workers = [
            threading.Thread(target=self._serve, args=(number,), name="nblab worker", daemon=True)
            for number in range(1, threads)
        ]
        for worker in self._workers:
            worker.start()
        atexit.register(self._dismiss)

    def _serve(self, thread: int) -> None:
        work, alarm = WORK.call, self._alarms[thread - 1]
        while self._words[_PATIENCE // 8]:
            alarm.wait()
            alarm.clear()
            work(self._board, thread)

    def _dismiss(self) -> None:
        """No worker may still be in machine code when Python frees it."""
        self._words[_PATIENCE // 8] = 0
        for alarm, worker in zip(self._alarms, self._workers, strict=True):
            alarm.set()
            worker.join()

    @contextmanager
    def lent_to(self, pool_slot: np.ndarray) -> Iterator[None]:
        """Let the tapes that look at `pool_slot` use the workers, if they are free."""
        if not self._workers or not self._taken.acquire(blocking=False):
            yield
            return
        try:
            pool_slot[0], self._words[_WANTED // 8] = self._board, True
            for alarm in self._alarms:
                alarm.set()
            yield
        finally:
            pool_slot[0] = self._words[_WANTED // 8] = 0
            self._taken.release()


@cache
def shared_pool() -> WorkerPool:
    return WorkerPool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=shared_pool.cache_clear)
