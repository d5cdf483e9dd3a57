"""Compiles a function with Numba once, and caches it on disk.

Numba's own cache misses a change in anything that a function calls or reads. So each function is
cached under a name that holds a hash of all it can depend on: the source of all CPU kernels,
the function's own code, and whatever its caller adds.
"""

import ctypes
import hashlib
import pickle
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function")
inline: Callable[[_Function], _Function] = numba.njit(
    forceinline=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True
)


@cache
def _source_digest() -> bytes:
    package = Path(__file__).parent
    sources = sorted([*package.glob("*.py"), *package.glob("cpu/**/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def fingerprint(*parts: Any) -> str:
    """A hash of this package's source and the reprs of `parts`."""
    return hashlib.sha256(_source_digest() + repr(parts).encode()).hexdigest()[:24]


def compiled(function: Callable[..., Any], signature: Any, key: str = "") -> Any:
    """`function` as machine code with a C signature: see `.address` and `.ctypes`."""
    code = function.__code__
    twin = types.FunctionType(code, function.__globals__, closure=function.__closure__)
    digest = fingerprint(key, code.co_code, code.co_consts, code.co_names, signature)
    twin.__qualname__ = f"{code.co_name}_{digest}"
    options: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
    try:
        return numba.cfunc(signature, cache=True, **options)(twin)
    except (RuntimeError, OSError):  # No folder can be written to.
        return numba.cfunc(signature, **options)(twin)
    except (EOFError, pickle.UnpicklingError):  # A full disk or a power cut left half a file.
        FunctionCache(twin).flush()
        return numba.cfunc(signature, cache=True, **options)(twin)


def taking_addresses(code: Any, records: int) -> Any:
    """Compiled `code` as a Python function of its records' addresses. It releases the GIL."""
    function: Any = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * records)(code.address)
    function.keeps = code
    return function


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, message: str) -> None:
        self.message = message

    def on_start(self, _: Any) -> None:
        if self.message:
            # A notebook paints stderr red, as if something had gone wrong.
            print(self.message, file=sys.stdout if "ipykernel" in sys.modules else sys.stderr)
            sys.stdout.flush()
            self.message = ""

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def announcing(message: str) -> Iterator[None]:
    """Print `message` if anything inside has to be compiled rather than loaded."""
    with event.install_listener("numba:run_pass", _Announcer(message)):
        yield
