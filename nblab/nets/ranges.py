"""Carries ranges of values through a net: forward to the targets, backward to the data."""

from nblab.blocks.nodes import ANY_VALUE, Node, Range
from nblab.nets.flat import FlatNet, Problem


class Ranges:
    """Values keep their range along a lone Direct synapse, and through layers that pass them on."""

    def __init__(self, flat: FlatNet) -> None:
        self._flat = flat
        self.contradictions: list[Problem] = []
        self.for_data: Range | None = None
        """What the data's inputs must be scaled into, if any layer requires a range."""
        self._asker = ""
        for layer, name in flat.names.items():
            if layer in flat.needed and (needed := layer.input_range) is not None:
                for maker in self._makers(layer):
                    self._require(maker, needed, name)
            if layer in flat.needed and (needed := layer.source_range) is not None:
                for source in (edge.source for edge in flat.into[layer]):
                    for maker in [source] if source.output_range else self._makers(source):
                        self._require(maker, needed, name)

    def given_by(self, layer: Node) -> Range:
        if layer.output_range is not None:
            return layer.output_range
        ranges = [self._made_by(maker) for maker in self._makers(layer)] or [ANY_VALUE]
        return min(low for low, _ in ranges), max(high for _, high in ranges)

    def _made_by(self, maker: Node) -> Range:
        return maker.output_range or maker.input_range or ANY_VALUE

    def _makers(self, layer: Node) -> list[Node]:
        """The layers whose own values arrive here unchanged."""
        makers, seen, waiting = [], {layer}, [layer]
        while waiting:
            edges = self._flat.into[here := waiting.pop()]
            if here in self._flat.inputs or (here is not layer and here.output_range is not None):
                makers.append(here)
            elif all(e.synapse.equal_sizes for e in edges) and (
                len(edges) < 2 or here.side_by_side
            ):
                waiting += [edge.source for edge in edges if edge.source not in seen]
                seen.update(waiting)
            elif here is not layer:
                makers.append(here)
        return makers

    def _require(self, maker: Node, needed: Range, asker: str) -> None:
        name = self._flat.names[maker]
        if maker in self._flat.inputs:
            made = self.for_data or needed
            low, high = max(made[0], needed[0]), min(made[1], needed[1])
            if low < high:
                self.for_data, self._asker = (low, high), asker
                return
            name = self._asker
        else:
            made = self._made_by(maker)
            if needed[0] <= made[0] and made[1] <= needed[1]:
                return
        text = (
            f"{asker} needs values from {needed[0]:g} to {needed[1]:g}, but {name} has them from "
            f"{made[0]:g} to {made[1]:g}. Put a layer between them, or change the range."
        )
        self.contradictions.append(Problem(text, (asker, name)))
