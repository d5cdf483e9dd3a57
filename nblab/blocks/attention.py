"""Attention, and the layer that follows it in a transformer."""

from dataclasses import replace
from typing import Any

import numpy as np

from nblab.blocks.module import Module, Signature
from nblab.blocks.sequences import PADDED, SEQUENCE, steps_and_units
from nblab.compiler.arrays.functions import gelu, softmax
from nblab.options import Option

HEADS = {"range": (1, 1024), "help": "How many heads share the units among them."}
CAUSAL = {
    "kind": bool,
    "help": "Whether a step sees no later ones. By default, if the targets are next tokens.",
}


class Projecting(Module, abstract=True):
    def linear(self, name: str, x: Any, size: int) -> Any:
        return x @ self.weight(name, (x.shape[-1], size)) + self.weight(f"{name} bias", size)


class Attention(Projecting):
    """Each step takes a mix of all steps' values, by how well their keys match its query.

    With a second input, the keys and values come from that one, which is cross-attention.
    """

    heads = Option(1, **HEADS)  # type: ignore[arg-type]
    causal: Option[bool | None] = Option(None, **CAUSAL)  # type: ignore[arg-type]

    examples = (SEQUENCE, PADDED, replace(SEQUENCE, predicts_next=True))

    def forward(self, x: Any, source: Any = None) -> Any:
        source = x if source is None else source
        (steps, units), (source_steps, _) = steps_and_units(x), steps_and_units(source)
        if units % self.heads:
            raise ValueError(f"{self.heads} heads cannot share {units} units evenly. Change either")

        def by_head(y: Any) -> Any:
            """(batch, heads, steps, units of a head)"""
            return y.reshape(len(y), -1, self.heads, units // self.heads).swapaxes(1, 2)

        query = by_head(self.linear("query", x, units) * (units // self.heads) ** -0.5)
        key, value = (by_head(self.linear(name, source, units)) for name in ("key", "value"))
        scores = query @ key.mT
        if self.predicts_next if self.causal is None else self.causal:
            scores = np.where(np.tri(steps, source_steps), scores, -np.inf)
        if (real := self.mask(source)) is not None:
            scores = np.where(real[:, None, None], scores, -np.inf)
        mixed = softmax(scores) @ value
        return self.linear("output", mixed.swapaxes(1, 2).reshape(x.shape), units)


class FeedForward(Projecting):
    """A wider layer of GELU units, and a linear one back to the size of its input."""

    widen = Option(4, range=(1, 64), help="How many times wider the layer within is.")

    per_step = True
    examples = (SEQUENCE, Signature(((24,),)))

    def forward(self, x: Any) -> Any:
        units = x.shape[-1]
        return self.linear("down", gelu(self.linear("up", x, self.widen * units)), units)
