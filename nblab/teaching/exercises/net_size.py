"""Measures a net's size, blocks and inference cost, including those of nested nets."""

import math

from nblab.blocks.block import Learning
from nblab.blocks.images import Convolving, Pooling
from nblab.blocks.layers import Layer
from nblab.blocks.synapses import Direct
from nblab.nets.net import Net
from nblab.training.experiment import Experiment

MOST_WORK = 5 * 10**11
"""The most multiplications allowed to predict all the rows: a few seconds' work."""

_EACH_UNIT = 20  # What a unit's function costs, in multiplications.


def hidden_sizes(net: Net) -> list[int]:
    """The size of each hidden layer that has weights.

    An activation that a Direct synapse puts after such a layer is part of it.

    >>> import nblab as nl
    >>> hidden_sizes(nl.Net(nl.Input(2), nl.Tanh(5), nl.Dropout(), nl.ReLU(3), nl.Softmax(2)))
    [5, 3]
    """
    configuration = net.configure()
    flat = configuration.flat
    outputs = {flat.real_output(layer) for layer in flat.outputs}
    sizes = []
    for layer in flat.names:
        edges = flat.into[layer]
        weighted = any(not isinstance(edge.synapse, Direct) for edge in edges)
        activation = isinstance(layer, Layer) and all(e.source not in flat.inputs for e in edges)
        counts = weighted or (isinstance(layer, Learning) and not activation)
        if counts and layer in flat.needed and layer not in outputs:
            sizes.append(math.prod(configuration.shape(layer) or [0]))
    return sizes


def kinds_of_block(net: Net) -> set[type]:
    """The class of every layer and synapse."""
    inner = (kinds_of_block(layer.inner) for layer in net.layers if layer.inner)
    return {*map(type, net.layers), *(type(link.synapse) for link in net.links)}.union(*inner)


def too_slow(experiment: Experiment, rows: int, most_work: float) -> str:
    """Why the net is too slow to grade, or "". Counting operations makes every machine agree."""
    schedule, work = experiment.predictor.plan.schedule, 0
    for unit in schedule.units:
        work += _EACH_UNIT * unit.size
        for wire in unit.wires:
            if isinstance(wire, Convolving | Pooling):
                window = wire.window
                work += unit.size * window.size**2 * (window.channels if wire.arrays else 1)
            else:
                work += sum(math.prod(array.shape) for array in wire.arrays)
    if (work := work * (schedule.steps or 1) * rows) <= most_work:
        return ""
    return (
        f"It needs {work:.1e} multiplications to answer, and the limit in a folder is "
        f"{most_work:.0e}. Grade it alone."
    )
