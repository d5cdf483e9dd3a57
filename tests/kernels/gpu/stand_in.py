"""A card for machines that have none, so that all of nblab's GPU code runs in every test run.

NumPy stands in for CuPy's arrays, the C++ compiler builds the very kernels that a card would get,
and stand_in.cpp plays their graphs. It shows no race between blocks, and nothing about speed.
"""

import ctypes
import hashlib
import os
import subprocess
import threading
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from nblab.kernels.gpu.card import Card

HERE = Path(__file__).parent
HEADER = (HERE / "stand_in.h").read_text()
_compilers = threading.Semaphore(os.cpu_count() or 1)


class FarArray:
    """Like CuPy's, it is no NumPy array, so code that reaches into the card's memory fails."""

    def __init__(self, near):
        self._near = near

    def __getattr__(self, name):
        if name not in ("shape", "strides", "itemsize", "size", "ndim", "nbytes"):
            raise AttributeError(name)
        return getattr(self._near, name)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __len__(self):
        return len(self._near)

    def __getitem__(self, where):
        return FarArray(self._near[where])

    def __setitem__(self, where, value):
        self._near[where] = value if isinstance(value, float) else value._near

    @property
    def T(self):  # noqa: N802
        return FarArray(self._near.T)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._near.ctypes.data)

    def reshape(self, *shape):
        return FarArray(self._near.reshape(*shape))

    def copy(self):
        return FarArray(self._near.copy())

    def get(self):
        return np.array(self._near, order="C")


class OutOfMemoryError(MemoryError):
    pass


class Device(nullcontext):
    mem_info = 0, 80 * 10**9


class Cupy:
    """What nblab uses of CuPy. No array may have more than `room` bytes. `sent` counts bytes."""

    def __init__(self, folder):
        self.folder, self.room, self.sent = folder, 1 << 40, 0
        self.driver = self._built((HERE / "stand_in.cpp").read_text(), "-O2", "-U_FORTIFY_SOURCE")
        self.cuda = SimpleNamespace(
            Device=Device,
            memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
            alloc_pinned_memory=bytearray,
            get_current_stream=lambda: SimpleNamespace(synchronize=lambda: None),
        )

    def get_default_memory_pool(self):
        def limit(size):
            self.room = size or 1 << 40

        return SimpleNamespace(set_limit=limit, total_bytes=int, free_all_blocks=lambda: None)

    def zeros(self, count, dtype):
        if 4 * count > self.room:
            raise OutOfMemoryError
        return FarArray(np.zeros(count, dtype))

    def asarray(self, array):
        if array.nbytes > self.room:
            raise OutOfMemoryError
        self.sent += array.nbytes
        return FarArray(np.array(array, order="C"))

    def RawKernel(self, source, name, options):  # noqa: N802
        start = f'extern "C" void start(void** arguments) {{ call_with({name}, arguments); }}'
        built = self._built(HEADER + source + start, self.driver._name, "-nostdlib", "-lm", "-lc")
        return SimpleNamespace(
            kernel=SimpleNamespace(ptr=ctypes.cast(built.start, ctypes.c_void_p).value)
        )

    def _built(self, source, *options):
        digest = hashlib.sha256(repr((source, options, HEADER)).encode()).hexdigest()[:24]
        path = self.folder / f"{digest}.so"
        if not path.exists():
            command = ["g++", "-std=c++17", "-shared", "-fPIC", "-fno-gnu-unique", "-w", "-pipe"]
            command += ["-Wl,-Bsymbolic-functions", f"-I{HERE}", "-xc++", "-", "-xnone", *options]
            unfinished = path.with_suffix(f".{os.getpid()}")
            with _compilers:
                subprocess.run([*command, "-o", unfinished], input=source.encode(), check=True)
            unfinished.rename(path)
        return ctypes.CDLL(str(path))


def card(folder):
    cupy = Cupy(folder)
    return Card(cupy, cupy.driver)
