"""Compiles a function with Numba when it is first needed, and keeps the result in `code_cache`.

Numba's own cache misses a change in anything that a function calls or reads, passes over a folder
that it cannot write to, and runs damaged code. Here each function is filed under a hash of all that
it can depend on: the source of all CPU kernels, its own code, the compiler and the processor.
"""

import ctypes
import hashlib
import pickle
import sys
import types
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from nblab.kernels import code_cache

_Function = TypeVar("_Function")
inline: Callable[[_Function], _Function] = numba.njit(
    forceinline=True,
    error_model="numpy",
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


def _codegen() -> Any:
    return cpu_target.target_context.codegen()


@cache
def _common_digest() -> bytes:
    package = Path(__file__).parent
    sources = sorted([*package.glob("*.py"), *package.glob("cpu/**/*.py")])
    tools = numba.__version__, llvmlite.__version__, sys.version_info[:2], numba.config.OPT
    machine = repr((tools, _codegen().magic_tuple())).encode()
    return hashlib.sha256(machine + b"".join(path.read_bytes() for path in sources)).digest()


def fingerprint(*parts: Any) -> str:
    """A hash of this package's source, the compiler, the processor and the reprs of `parts`."""
    return hashlib.sha256(_common_digest() + repr(parts).encode()).hexdigest()[:24]


class MachineCode:
    """A function that returns nothing, and takes 64-bit integers or the addresses of records.

    `key` must cover whatever else its code depends on.
    """

    def __init__(self, function: Callable[..., None], *arguments: Any, key: str = "") -> None:
        self._function, self._key = function, key
        self._signature = numba.types.void(*arguments)

    @cached_property
    def name(self) -> str:
        code = self._function.__code__
        parts = self._key, code.co_code, code.co_consts, code.co_names, self._signature
        return f"{code.co_name.strip('_')}_{fingerprint(*parts)}"

    @property
    def is_cached(self) -> bool:
        return code_cache.has(self.name)

    @property
    def is_ready(self) -> bool:
        """Whether it can be had without compiling."""
        return self.name in _loaded or self.is_cached

    @cached_property
    def address(self) -> int:
        """Where it starts. The code is loaded or compiled now, and stays for good."""
        with global_compiler_lock:
            if self.name not in _loaded:
                _loaded[self.name] = self._load() or self._compile()
            symbol, library = _loaded[self.name]
            return int(library.get_pointer_to_function(symbol))

    @cached_property
    def call(self) -> Callable[..., None]:
        """It releases the GIL."""
        return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(self._signature.args))(self.address)

    def _load(self) -> tuple[str, Any] | None:
        if (entry := code_cache.read(self.name)) is None:
            return None
        symbol, state = pickle.loads(entry)  # noqa: S301 (no more trusted than the code in it)
        return symbol, _codegen().unserialize_library(state)

    def _compile(self) -> tuple[str, Any]:
        function = self._function
        twin = types.FunctionType(
            function.__code__, function.__globals__, closure=function.__closure__
        )
        twin.__qualname__ = self.name  # Its symbol must be unlike that of any other code.
        made = numba.cfunc(self._signature, error_model="numpy", _nrt=False)(twin)
        symbol, library = made.native_name, made._library
        code_cache.write(self.name, pickle.dumps((symbol, library.serialize_using_object_code())))
        return symbol, library


_loaded: dict[str, tuple[str, Any]] = {}
