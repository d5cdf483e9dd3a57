"""Fills the cache with the machine code of all built-in parts, so that no edit waits for any.

A first net compiles only what it needs. A second process compiles the rest meanwhile: a thread
would hold Numba's one lock, and the GIL, while the user waits.
"""

import atexit
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from subprocess import DEVNULL, Popen

from nblab import blocks, other_python
from nblab.blocks.block import Block
from nblab.blocks.losses import CrossEntropy
from nblab.blocks.module import Module
from nblab.compiler.forward import ONE_HOT, SUM
from nblab.compiler.modules import EXTRA_LOSS
from nblab.kernels import code_cache
from nblab.kernels.compiling import MachineCode
from nblab.kernels.cpu.cpu_device import ARRAY_CODE, DENSE_CODE, IMAGE_CODE, code_for
from nblab.kernels.cpu.predict_loop import ANSWER_RAW
from nblab.kernels.train_loop import ANSWER, PLAY
from nblab.options import Part, register_parts_of
from nblab.training import monitors
from nblab.training.monitors.macro import Macro
from nblab.training.monitors.monitor import CompiledMonitor, Monitor


def built_in_code() -> list[MachineCode]:
    """What is most often needed comes first, except for the loop, which a first net compiles."""
    register_parts_of(blocks, monitors)
    kinds = [kind for kind in Part.registry.values() if kind.__module__.startswith("nblab.")]
    rules = [rule for kind in kinds if issubclass(kind, Block) for rule in kind.rules()]
    compiled = [kind() for kind in kinds if issubclass(kind, CompiledMonitor)]
    return [
        *DENSE_CODE,
        ANSWER,
        ANSWER_RAW,
        *code_for([ONE_HOT, *rules]),
        *(monitor.machine_code() for monitor in (Monitor(), Macro(print), *compiled)),
        *IMAGE_CODE,
        PLAY,
    ]


def all_code() -> Iterator[MachineCode]:
    """With that of the modules, which takes too long to list at every start.

    `ARRAY_CODE` comes last, and so tells that the rest is there.
    """
    yield from built_in_code()
    for kind in [*Part.registry.values()]:
        if kind.__module__.startswith("nblab.") and issubclass(kind, Module):
            yield from code_for(kind.example_rules())
    yield from code_for([SUM, EXTRA_LOSS, CrossEntropy.token_rule()])
    yield from ARRAY_CODE


def compile_all() -> bool:
    """Returns when it is all loaded. False if the cache would not take it all."""
    for code in all_code():
        _ = code.address
    return _is_all_cached()


def _is_all_cached() -> bool:
    return all(code.is_cached for code in (*built_in_code(), *ARRAY_CODE))


@cache
def precompile() -> None:
    """Loads the training loop, and has whatever the cache lacks compiled in the background."""
    if not _is_all_cached() and code_cache.writable_folder():
        with suppress(OSError):  # Then each kernel is compiled when it is needed.
            streams = dict.fromkeys(["stdin", "stdout", "stderr"], DEVNULL)
            atexit.register(_end, other_python.start(_compile_in_the_background, **streams))
    if not PLAY.is_cached:
        # A notebook paints stderr red, as if something had gone wrong.
        stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
        message = "nblab is compiling its kernels for this machine. This happens only once…"
        print(message, file=stream, flush=True)
    _ = PLAY.address


def _compile_in_the_background() -> None:
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Interrupting a cell is not meant for this.
    with suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5))
    for code in all_code():
        if not code.is_cached:
            _ = code.address


def _end(process: "Popen[bytes]") -> None:
    """The next start goes on from where it got to."""
    process.kill()
    process.wait()
