"""Calls a function in another process, which is killed if a call takes too much memory or time."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import cloudpickle
import psutil

from nblab import other_python
from nblab.training.engine.precompile import compile_all

_POLL_SECONDS = 0.01
_PATIENCE = 10
"""Limits are on CPU time. On a busy machine, wall time may be this many times as long."""


class OverLimitError(Exception):
    """A call was ended. The text is the limit that it reached, such as "30 seconds"."""


class CrashError(Exception):
    """The process ended by itself in a call."""


class UnsendableError(Exception):
    """The function refers to something that another process cannot have, such as an open file."""


class LimitedProcess:
    """One child process serves every call. If it is killed, the next call starts another."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        try:
            self._function = cloudpickle.dumps(function)
        except Exception as problem:
            raise UnsendableError from problem
        self._child: subprocess.Popen[bytes] | None = None
        self._start()

    def call(self, argument: Any, *, memory: int, seconds: float) -> Any:
        """`memory` is in bytes, beyond what the process takes when it is idle."""
        if self._child is not None and self._memory_taken() > memory / 4:
            self.close()  # What an earlier call left behind must not count against this one.
        if self._child is None:
            self._start()
        with ThreadPoolExecutor(1) as reader:
            try:
                began, worked = time.monotonic(), self._processor_time()
                reply = reader.submit(self._request, argument)
                while not wait([reply], _POLL_SECONDS).done:
                    waited = time.monotonic() - began
                    if self._memory_taken() > memory:
                        raise OverLimitError(f"{memory / 1e6:,.0f} MB of memory")
                    spent = min(waited, self._processor_time() - worked)
                    if spent > seconds or waited > _PATIENCE * seconds:
                        raise OverLimitError(f"{seconds:g} seconds")
                return reply.result()
            except BaseException as problem:
                self.close()
                if isinstance(problem, EOFError | OSError | pickle.UnpicklingError | psutil.Error):
                    raise CrashError from None
                raise

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.kill()
            with suppress(OSError), child:  # This closes the pipes, and waits for it.
                pass

    def _start(self) -> None:
        self._child = other_python.start(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            # On Windows, the child may be only a launcher for the process that does the work.
            if (process_id := self._request(self._function)) is None:
                raise UnsendableError
            self._process = psutil.Process(process_id)
            self._idle_memory: int = self._process.memory_info().rss
        except BaseException as problem:
            self.close()
            if isinstance(problem, EOFError | OSError):
                raise ValueError(
                    f"Files are opened in a second Python process, but {sys.executable} ended as "
                    "it started. Check that it can import nblab, and that memory is free."
                ) from None
            raise

    def _request(self, request: Any) -> Any:
        child = self._child
        assert child is not None
        assert child.stdin is not None
        assert child.stdout is not None
        pickle.dump(request, child.stdin)
        child.stdin.flush()
        return pickle.load(child.stdout)  # noqa: S301 (it comes from our own process)

    def _memory_taken(self) -> int:
        return int(self._process.memory_info().rss - self._idle_memory)

    def _processor_time(self) -> float:
        return float(sum(self._process.cpu_times()[:2]))


def serve() -> None:
    """The child's main loop. It ends when its standard input does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and kills it.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What the function prints must not get among the replies.

    def reply(value: Any) -> None:
        pickle.dump(value, replies)
        replies.flush()

    try:
        function = pickle.loads(pickle.load(requests))  # noqa: S301 (it comes from the parent)
    except Exception:  # noqa: BLE001 (rebuilding an object can raise anything)
        reply(None)
        return
    compile_all()  # Compiling the kernels must not count against the first call.
    gc.freeze()
    reply(os.getpid())
    with suppress(EOFError, BrokenPipeError):
        while True:
            result = function(pickle.load(requests))  # noqa: S301
            gc.collect()
            sys.stdout.flush()
            reply(result)
