"""Loads all compiled code at once, so that no later edit has to wait for any."""

from functools import cache

# Importing a family of parts registers it.
from nblab.blocks.block import Block
from nblab.compiler.forward import ONE_HOT
from nblab.kernels.compiling import announcing
from nblab.kernels.cpu.cpu_device import compile_rules
from nblab.kernels.cpu.predict_loop import answer_raw
from nblab.kernels.train_loop import entry_points
from nblab.options import Part
from nblab.training.monitors.macro import Macro
from nblab.training.monitors.monitor import CompiledMonitor, Monitor


@cache
def precompile() -> None:
    """On the very first start on a machine, this compiles it."""
    built_in = [kind for kind in Part.registry.values() if kind.__module__.startswith("nblab.")]
    with announcing("nblab is compiling its kernels for this machine. This happens only once…"):
        blocks = (kind for kind in built_in if issubclass(kind, Block))
        compile_rules([ONE_HOT, *(rule for kind in blocks for rule in kind.rules())])
        entry_points()
        answer_raw()
        compiled = [kind() for kind in built_in if issubclass(kind, CompiledMonitor)]
        for monitor in (Monitor(), Macro(print), *compiled):
            monitor.machine_code()
