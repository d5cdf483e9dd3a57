"""Works out open sizes by carrying known ones along the synapses that need equal sizes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from nblab.blocks.layers import Input, Node


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Sizes(dict[Node, int]):
    """The sizes that follow from the layers' own and from the data, and what contradicts."""

    def __init__(
        self,
        layers: Sequence[Node],
        links: Sequence[Any],
        output: Node | None,
        inputs: int | None,
        targets: int | None,
    ) -> None:
        super().__init__({layer: layer.size for layer in layers if layer.size is not None})
        self.contradictions: list[str] = []
        for layer in layers:
            if isinstance(layer, Input):
                self._from_data(layer, inputs, "input")
        if output is not None:
            self._from_data(output, targets, "output")

        equal = defaultdict(list)
        for link in links:
            if link.synapse.equal_sizes:
                equal[link.source].append((link, link.target))
                equal[link.target].append((link, link.source))
        waiting = list(self)
        while waiting:
            known = waiting.pop()
            for link, other in equal[known]:
                if other not in self:
                    self[other] = self[known]
                    waiting.append(other)
                elif self[other] != self[known]:
                    self.contradictions.append(
                        f"{link!r} needs equal sizes, but {link.source.name} has "
                        f"{_count(self[link.source], 'unit')} and {link.target.name} has "
                        f"{self[link.target]:,}. Use Full, or resize one."
                    )

    def _from_data(self, layer: Node, size: int | None, role: str) -> None:
        if size is not None and self.setdefault(layer, size) != size:
            self.contradictions.append(
                f"The {role} layer {layer.name} has {_count(self[layer], 'unit')}, but the "
                f"prepared data needs {_count(size, role)}. Leave its size open, as in "
                f"{type(layer).__name__}(), or make it {size}."
            )
