"""A net that has been checked and is ready to lower: sizes known, layers in working order."""

import graphlib
from collections import defaultdict

from nblab.blocks.layers import Input, Layer, Node
from nblab.nets.net import Link, Net
from nblab.nets.sizing import Sizes

MOST_WEIGHTS = 200_000_000


def output_of(net: Net) -> Layer:
    """The net's output layer, or a ValueError that says why it has none."""
    output = net.output
    if isinstance(output, Layer):
        return output
    if len(last := net.last_layers()) > 1:
        names = ", ".join(str(layer.name) for layer in last)
        raise ValueError(
            f"The net needs one output layer, but nothing follows any of {names}. Connect them, "
            "or mark one with net.output = layer."
        )
    _in_order(net.layers, net.links)
    raise ValueError(
        "The net needs an Input and at least one layer after it, as in "
        "Net(Input(), Tanh(8), Softmax())."
    )


def _in_order(layers: tuple[Node, ...], links: tuple[Link, ...]) -> list[Node]:
    sorter: graphlib.TopologicalSorter[Node] = graphlib.TopologicalSorter()
    for layer in layers:
        sorter.add(layer)
    for link in links:
        sorter.add(link.target, link.source)
    try:
        return list(sorter.static_order())
    except graphlib.CycleError as cycle:
        loop = " → ".join(layer.name for layer in cycle.args[1])
        raise ValueError(
            f"The net has the loop {loop}, in which each layer waits for the one before. "
            "Disconnect one of its synapses."
        ) from None


def bias_name(layer: Node) -> str:
    return f"{layer.name} bias"


class Plan:
    """Only the layers that lead to the output take part."""

    def __init__(self, net: Net, inputs: int, targets: int) -> None:
        self.output = output_of(net)
        self.into: dict[Node, list[Link]] = defaultdict(list)
        for link in net.links:
            self.into[link.target].append(link)
        order = _in_order(net.layers, net.links)
        needed: set[Node] = {self.output}
        for layer in reversed(order):
            if layer in needed:
                needed.update(link.source for link in self.into[layer])
        self.layers = [layer for layer in order if layer in needed and isinstance(layer, Layer)]
        self.input = self._only_input([layer for layer in order if layer in needed])
        self.links = [link for layer in self.layers for link in self.into[layer]]

        self.sizes = Sizes([self.input, *self.layers], self.links, self.output, inputs, targets)
        if self.sizes.contradictions:
            raise ValueError(self.sizes.contradictions[0])
        if still_open := [layer for layer in self.layers if layer not in self.sizes]:
            names = ", ".join(str(layer.name) for layer in still_open)
            raise ValueError(
                f"Nothing settles the size of {names}. Give each a size, as in "
                f"{type(still_open[0]).__name__}(8)."
            )

        shapes = (
            (link, link.synapse.weights_shape(self.sizes[link.source], self.sizes[link.target]))
            for link in self.links
        )
        self.weights = {link: shape for link, shape in shapes if shape}
        self.biases = {layer: self.sizes[layer] for layer in self.layers if layer.bias}
        if (count := sum(rows * columns for rows, columns in self.weights.values())) > MOST_WEIGHTS:
            raise ValueError(
                f"The net would have {count:,} weights, but the limit is {MOST_WEIGHTS:,}. "
                "Make its largest layers smaller."
            )

    def _only_input(self, layers: list[Node]) -> Input:
        for layer in layers:
            if isinstance(layer, Input) and self.into[layer]:
                raise ValueError(
                    f"{self.into[layer][0]!r} leads into an Input, which takes only data. "
                    "Disconnect it."
                )
            if not isinstance(layer, Input) and not self.into[layer]:
                raise ValueError(
                    f"Nothing leads into {layer.name}. Connect an Input() or another layer to it."
                )
        first, *others = (layer for layer in layers if isinstance(layer, Input))
        if others:
            raise ValueError(
                f"The data has one set of inputs, but the net has both {first.name} and "
                f"{others[0].name}. Remove one."
            )
        return first
