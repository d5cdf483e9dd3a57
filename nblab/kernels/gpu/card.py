"""The card itself. CuPy holds its memory and compiles its kernels; NVIDIA's driver plays them."""

import ctypes
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from nblab.kernels.gpu.cuda_terms import library

_OUT_OF_MEMORY = 2  # The driver's status.
_OLDEST_DRIVER = 12000


class DeviceMemoryError(ValueError, MemoryError):
    """The GPU is full. The experiment is as it was after its last step."""


class Card:
    """What all experiments on a GPU share."""

    def __init__(self, cupy: Any, driver: ctypes.CDLL) -> None:
        self.cupy, self._driver = cupy, driver
        self._device = cupy.cuda.Device()
        self._kernels: dict[str, Any] = {}

    def function(self, name: str) -> int:
        """The address of one of the driver's functions."""
        return ctypes.cast(self._driver[name], ctypes.c_void_p).value or 0

    def call(self, name: str, *words: int) -> None:
        self.check(getattr(self._driver, name)(*map(ctypes.c_void_p, words)))

    def make(self, name: str, *words: int) -> int:
        """The handle that a function of the driver leaves in its first argument."""
        handle = ctypes.c_void_p()
        self.call(name, ctypes.addressof(handle), *words)
        return handle.value or 0

    def check(self, status: int) -> None:
        if status == _OUT_OF_MEMORY:
            raise self._full("its kernels")
        if status:
            text = ctypes.c_char_p()
            self._driver.cuGetErrorString(status, ctypes.byref(text))
            raise RuntimeError(f"The GPU failed: {(text.value or b'').decode()} (error {status}).")

    @contextmanager
    def using(self) -> Iterator[None]:
        """Make the card this thread's, and have all that is asked of it inside done by the end."""
        with self._device:
            self.cupy.cuda.get_current_stream().synchronize()
            try:
                yield
            finally:
                self.call("cuStreamSynchronize", 0)

    def allocated(self, make: Callable[[], Any], size: int) -> Any:
        """The array of `size` bytes that `make` puts on the card."""
        try:
            with self._device:
                return make()
        except self.cupy.cuda.memory.OutOfMemoryError:
            raise self._full(f"{size / 1e6:,.1f} MB more") from None

    def _full(self, wanted: str) -> DeviceMemoryError:
        free, total = self._device.mem_info
        return DeviceMemoryError(
            f"The GPU has no room for {wanted}: {free / 1e6:,.0f} of its {total / 1e6:,.0f} MB are "
            "free. Nothing is lost. Use a smaller net or batch, serve the data as a Stream, delete "
            'other experiments, or go on with device="cpu".'
        )

    def pinned(self, count: int) -> np.ndarray:
        """Zeros in the computer's own memory that kernels can write to, at the same address."""
        array = np.frombuffer(self.cupy.cuda.alloc_pinned_memory(4 * count), np.float32, count)
        array[:] = 0
        return array

    def kernels(self, sources: Iterable[str]) -> dict[str, int]:
        """The driver's handle for each source. CuPy keeps what it has compiled on disk."""
        if new := [source for source in set(sources) if source not in self._kernels]:
            with ThreadPoolExecutor() as pool:
                self._kernels |= zip(new, pool.map(self._compiled, new), strict=True)
        return {source: self._kernels[source].ptr for source in sources}

    def _compiled(self, source: str) -> Any:
        with self.using():
            return self.cupy.RawKernel(library() + source, "run", ("--std=c++17",)).kernel


def _missing(what: str) -> ValueError:
    return ValueError(f'device="cuda" needs {what} Until then, use device="cpu".')


@cache
def card() -> Card:
    """CuPy's current card, or a ValueError that says what is missing."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise _missing(
            "an NVIDIA GPU, but this machine has no NVIDIA driver. On Colab, choose a runtime with "
            "a GPU."
        ) from None
    try:
        import cupy
    except ImportError as problem:
        raise _missing(
            f"CuPy, which cannot be imported ({str(problem).strip():.200}). Install it with "
            '`pip install "cupy-cuda12x[ctk]"`, or cupy-cuda13x for CUDA 13.'
        ) from None
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as problem:
        raise _missing(f"an NVIDIA GPU, but CuPy finds none that it can use ({problem}).") from None
    if cupy.cuda.runtime.driverGetVersion() < _OLDEST_DRIVER:
        raise _missing("a driver for CUDA 12 or later, but this machine's is older. Update it.")
    return Card(cupy, driver)
