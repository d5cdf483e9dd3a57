"""Gives freed memory back to the system."""

import ctypes
import sys
import time
from functools import lru_cache

_SECONDS = 5
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed, and views do their costly work on many threads."""
    _once_in(time.monotonic() // _SECONDS)


@lru_cache(maxsize=1)
def _once_in(_period: float) -> None:
    if _trim:
        _trim(0)
