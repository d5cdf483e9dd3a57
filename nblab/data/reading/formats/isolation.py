"""Runs the parsers that a damaged file can crash in a separate process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nblab import waiting


@contextmanager
def other_process() -> Iterator[Callable[..., Any]]:
    """Gives `call(function, *arguments)`, for which a crash is an `OSError`."""
    # Unlike multiprocessing, loky does not run the user's script again in the new process.
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    process = ProcessPoolExecutor(1)
    try:
        yield lambda *call, **named: waiting.result(process.submit(*call, **named))
    except BrokenProcessPool:
        raise OSError("its parser crashed") from None
    finally:
        process.shutdown(kill_workers=True)
