"""Loads all compiled code at once, so that no later edit has to wait for any."""

from functools import cache

# Importing a family of parts registers it.
from nblab.blocks import belief, glue, images, losses, memory, optimizers, perceptron  # noqa: F401
from nblab.blocks.block import Block
from nblab.kernels.compiling import announcing
from nblab.kernels.cpu.answers import answer_raw
from nblab.kernels.cpu.device import compile_rules
from nblab.kernels.player import entry_points
from nblab.nets.forward import ONE_HOT
from nblab.options import Part
from nblab.training import annealing  # noqa: F401
from nblab.training.macros import Macro
from nblab.training.monitors import CompiledMonitor, Monitor


@cache
def load_everything() -> None:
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
