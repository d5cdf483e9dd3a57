"""Which layers of a net with modules hold sequences, and what each module is called with.

Between modules, a sequence is shaped (steps, units), and every other layer acts on each step alone.
A net with memory sees time in another way: see `compiler/schedule.py`.
"""

from typing import NamedTuple

from nblab.blocks.module import Module
from nblab.blocks.nodes import Input, Node
from nblab.nets.flat import FlatNet


class Steps(NamedTuple):
    length: int = 0
    """0 if it is not a sequence."""
    padded_by: Node | None = None
    """The Input whose negative tokens mark the steps that are only padding."""


def modules_in(flat: FlatNet) -> list[Module]:
    return [layer for layer in flat.names if isinstance(layer, Module) and layer in flat.needed]


def needs_steps(flat: FlatNet) -> bool:
    return any(module.needs_steps(len(flat.into[module])) for module in modules_in(flat))


def token_inputs(flat: FlatNet) -> list[Input]:
    """The Inputs that lead straight into an Embedding, which may be within a nested net."""

    def is_embedded(layer: Node) -> bool:
        targets = (edge.target for edge in flat.out_of[layer] if edge.synapse.equal_sizes)
        return any(t.takes_tokens or (isinstance(t, Input) and is_embedded(t)) for t in targets)

    return [layer for layer in flat.inputs if is_embedded(layer)]
