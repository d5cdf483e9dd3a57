"""What a drawing of a net shows: which units, in which columns, and which of their weights."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nblab.blocks.nodes import Node
from nblab.compiler.graph_order import circles
from nblab.nets.flat import Edge
from nblab.nets.net import Net

UNITS = 12
"""The most units or channels drawn for a layer. A larger one shows its first few, and its size."""

LAYERS = 60
MATRIX = 32
"""The most rows, and the most columns, of a matrix of weights. They are picked evenly."""

_FEW = 7


class Diagram:
    """A nested net is opened out. With `images`, a layer shaped as one is drawn by channel.

    `arrays_of` has each block's weights, if the net has any yet. `scene` is for `views/net/net.js`.
    """

    def __init__(
        self, net: Net, arrays_of: Mapping[str, Sequence[Any]] | None = None, images: bool = True
    ) -> None:
        configuration = net.configure()
        flat, self._arrays_of = configuration.flat, arrays_of or {}
        nodes = [node for node in flat.names if node.inner is None]
        if len(nodes) > LAYERS:
            raise ValueError(f"This net has {len(nodes):,} layers, but {LAYERS} can be drawn.")
        self._patches: list[tuple[str, np.ndarray]] = []
        place = {node: number for number, node in enumerate(nodes)}
        ends = {edge: (flat.real_output(edge.source), edge.target) for edge in flat.edges}
        ends = {edge: pair for edge, pair in ends.items() if place.keys() >= set(pair)}
        columns = _columns(nodes, [pair for edge, pair in ends.items() if edge not in flat.lagged])
        self.layers: list[dict[str, Any]] = [
            self._layer(node, flat.names[node], configuration.shape(node), images)
            | {"column": columns[node], "steps": configuration.steps_at(node)}
            for node in nodes
        ]
        if configuration.axis.applies:  # Full names would all be cut to "transf…".
            for layer in self.layers:
                layer["title"] = layer["kind"] if "/" in layer["name"] else layer["title"]
        self.inputs = {str(node.name): self.layers[place[node]] for node in flat.inputs}
        real = {str(node.name): flat.real_output(node) for node in flat.outputs}
        self.outputs = {name: self.layers[place[n]] for name, n in real.items() if n in place}
        self.links = [
            self._link(edge, place[source], place[target], edge in flat.lagged)
            for edge, (source, target) in ends.items()
        ]
        self.scene = {"layers": self.layers, "links": self.links}

    def numbers(self, weights: Mapping[str, np.ndarray]) -> bytes:
        """The weights that are drawn, patch after patch, as float32."""
        picked = [weights[name].ravel()[places] for name, places in self._patches]
        return np.concatenate([np.zeros(0, np.float32), *picked]).tobytes()

    def _layer(self, node: Node, name: str, shape: Any, images: bool) -> dict[str, Any]:
        image = list(shape[-2:]) if images and shape and len(shape) in (2, 3) else None
        size = shape and math.prod(shape)
        count = size and size // math.prod(image or [1])
        shown = 1 if not count else count if count <= UNITS else _FEW
        kind, own = type(node).__name__, self._arrays_of.get(name, ())
        units = f"{size:,} unit{'s' * (size > 1)}" if size else "open size"
        biases = [array for array in own if array.is_bias and array.shape == (count,)]
        filters = [array.name for array in own if len(array.shape) == 4]
        return {
            "name": name,
            "title": kind if name.rstrip("0123456789") == kind.lower() else name,
            "detail": " × ".join(map(str, shape)) if image else units,
            "kind": kind,
            "count": count,
            "shown": shown,
            "image": image,
            "units": [],
            "side": "right",
            "tints": [],
            "bias": self._patch(biases[0], shown) if len(biases) == 1 else None,
            "filters": filters[0] if filters else None,
        }

    def _link(self, edge: Edge, source: int, target: int, lagged: bool) -> dict[str, Any]:
        ends = first, second = self.layers[source], self.layers[target]
        arrays = list(self._arrays_of.get(edge.name, ()))[:4]
        whole = not any(each["image"] or (each["count"] or 1) > each["shown"] for each in ends)
        plain = [array.shape for array in arrays] in ([], [(first["count"], second["count"])])
        style = "wires" if whole and plain else "band"
        if edge.synapse.equal_sizes and style == "wires":
            style = "direct" if first["count"] == second["count"] else "band"
        one_image = first["image"] and first["count"] == 1 and not second["image"]
        if one_image and len(arrays) == 1 and len(arrays[0].shape) == 2:
            second |= {"filters": arrays[0].name, "filter": first["image"]}
        return {
            "name": edge.name,
            "source": source,
            "target": target,
            "style": "loop" if lagged or second["column"] <= first["column"] else style,
            "enabled": edge.synapse.enabled,
            "patches": [self._patch(array) for array in arrays],
        }

    def _patch(self, array: Any, first: int | None = None) -> dict[str, Any]:
        """Some of an array's weights, seen as a matrix: the `first` few columns, or a spread."""
        width = array.shape[-1]
        height = math.prod(array.shape) // width
        rows, columns = _spread(height), np.arange(first) if first else _spread(width)
        at = sum(len(places) for _, places in self._patches)
        self._patches.append((array.name, (rows[:, None] * width + columns).ravel()))
        # A weight is half as bold as can be at twice the size that it would usually start with,
        # so that those from 2 inputs and from 784 can both be seen, and be seen to grow.
        return {
            "name": array.name,
            "shape": list(array.shape),
            "at": at,
            "rows": rows.tolist(),
            "columns": columns.tolist(),
            "half": 0.5 if array.is_bias else 2 / height**0.5,
        }


def _spread(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, MATRIX)).round().astype(int)


def _columns(nodes: list[Node], arrows: list[tuple[Node, Node]]) -> dict[Node, int]:
    """For each layer, the longest way that leads to it; a memory stands just before its reader."""
    circle = circles(nodes, arrows)
    arrows = [(source, target) for source, target in arrows if circle[source] != circle[target]]
    columns = dict.fromkeys(nodes, 0)
    for _ in nodes:
        for source, target in arrows:
            columns[target] = max(columns[target], columns[source] + 1)
    for node in nodes:
        readers = [columns[target] for source, target in arrows if source is node]
        if node.closes_loops and readers:
            columns[node] = min(readers) - 1
    return columns
