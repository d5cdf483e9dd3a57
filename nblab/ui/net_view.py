"""A drawing of a net: layers in columns, and a wire for each weight."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import anywidget
import ipywidgets
import numpy as np
import traitlets

from nblab.blocks.nodes import Input, Node
from nblab.blocks.synapses import Direct
from nblab.nets.net import Net
from nblab.training.experiment import Experiment
from nblab.ui import modules, theme
from nblab.ui.frames import View
from nblab.ui.panels import Panel

UNITS = 10
"""The most units drawn for a layer. A larger layer shows its first few, and its size."""

_FEW = 7


class NetDrawing(anywidget.AnyWidget):
    """Draws a `plan`, and the `strengths` of its wires if there are any."""

    _esm = modules.bundle("net.js")

    plan = traitlets.Dict().tag(sync=True)
    strengths = traitlets.Bytes().tag(sync=True)
    signs = traitlets.List([theme.NEGATIVE, theme.POSITIVE]).tag(sync=True)


class NetView(View):
    """An experiment's net, with each wire as thick as its weight and coloured by its sign."""

    shows_run = True

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        signs = theme.key({"positive weight": theme.POSITIVE, "negative": theme.NEGATIVE})
        self.drawing = NetDrawing()
        self.fill(ipywidgets.HTML(theme.heading("Net", signs)), self.drawing)
        self.watch(experiment)

    def draw(self) -> None:
        preparation = self.experiment.prepared.preparation
        classes = preparation.classes
        outputs = preparation.output_names
        if classes is not None and len(classes) == len(outputs):
            outputs = list(classes)
        try:
            weights: Mapping[str, Any] = self.experiment.weights
            self.say("")
        except ValueError as half_built:
            weights = {}
            self.say(str(half_built))
        planned = plan(self.experiment.net, preparation.input_names, outputs)
        with self.drawing.hold_sync():
            self.drawing.plan = planned
            self.drawing.strengths = strengths(planned, weights) if weights else b""


def net_panel(net: Net) -> Panel:
    """A net by itself, which has a shape but no weights yet."""
    drawing = NetDrawing(plan=plan(net))
    panel = Panel(ipywidgets.HTML(theme.heading("Net")), drawing)
    panel.add_class("nblab-small")
    panel.on_close(net.observe(lambda event: drawing.set_trait("plan", plan(net))))
    return panel


def plan(net: Net, inputs: Any = (), outputs: Any = ()) -> dict[str, Any]:
    """What to draw, for `widgets/net.js`. `inputs` and `outputs` name the units at the ends."""
    sizes, columns = net.sizes(), _columns(net)
    output = net.output
    layers = []
    for layer in net.layers:
        size = sizes[str(layer.name)]
        shown = 1 if size is None else size if size <= UNITS else _FEW
        first = isinstance(layer, Input)
        names = inputs if first else outputs if layer is output else ()
        layers.append(
            {
                "name": layer.name,
                "kind": type(layer).__name__,
                "size": size,
                "shown": shown,
                "column": columns[layer],
                "units": [str(name)[:60] for name in names[:shown]] if len(names) == size else [],
                "side": "left" if first else "right",
            }
        )
    position = {layer["name"]: i for i, layer in enumerate(layers)}
    links = [
        {
            "name": link.name,
            "source": position[link.source.name],
            "target": position[link.target.name],
            "direct": isinstance(link.synapse, Direct),
        }
        for link in net.links
    ]
    return {"layers": layers, "links": links}


def strengths(planned: dict[str, Any], weights: Mapping[str, Any]) -> bytes:
    """The weights drawn, link after link and row by row, as int8 from -127 to 127.

    A wire is half as strong as can be at twice the weight that its layer would usually start
    with, so wires from 2 inputs and from 784 can both be seen, and can both be seen to grow.
    """
    packed = []
    for link in planned["links"]:
        drawn = np.zeros([planned["layers"][link[end]]["shown"] for end in ("source", "target")])
        matrix = weights.get(link["name"])
        if matrix is not None and matrix.ndim == 2:
            corner = matrix[: drawn.shape[0], : drawn.shape[1]]
            half = 2 / len(matrix) ** 0.5
            drawn[: corner.shape[0], : corner.shape[1]] = corner / (abs(corner) + half)
        packed.append((127 * drawn).astype(np.int8).tobytes())
    return b"".join(packed)


def _columns(net: Net) -> dict[Node, int]:
    """For each layer, the length of the longest path that leads to it, cycles aside."""
    sources = defaultdict(list)
    for link in net.links:
        sources[link.target].append(link.source)
    columns: dict[Node, int] = {}
    waiting = list(net.layers)
    while waiting:
        ready = (layer for layer in waiting if all(each in columns for each in sources[layer]))
        layer = next(ready, waiting[0])
        columns[layer] = 1 + max((columns.get(each, -1) for each in sources[layer]), default=-1)
        waiting.remove(layer)
    return columns
