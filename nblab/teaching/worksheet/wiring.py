"""Numbers a small net's units and connections, and says which nets a worksheet cannot show."""

import math
from dataclasses import dataclass
from typing import Any

from nblab.blocks.block import Learning
from nblab.blocks.layers import Layer
from nblab.blocks.nodes import Input, Node
from nblab.blocks.synapses import Direct, Full
from nblab.compiler.graph_order import in_order
from nblab.data.tables.rows import Rows
from nblab.nets.flat import Edge
from nblab.nets.plan import Plan
from nblab.training.experiment import Experiment

MOST_UNITS, MOST_WEIGHTS = 20, 60

_TRAINING_INPUTS = {"training", "key", "row"}


@dataclass(frozen=True)
class Weight:
    """One number of an array of `exp.weights`. A bias's `place` is its unit alone."""

    array: str
    index: tuple[int, ...]
    place: tuple[int, ...]

    @property
    def letter(self) -> str:
        return "w" if len(self.place) == 2 else "b"


class Wiring:
    """Units are numbered from 1, the inputs first."""

    def __init__(self, plan: Plan) -> None:
        layers, edges = _taking_part(plan)
        self.depths: dict[Node, int] = {}
        for layer in in_order(layers, [(edge.source, edge.target) for edge in edges]):
            before = (self.depths[edge.source] for edge in edges if edge.target is layer)
            self.depths[layer] = 0 if isinstance(layer, Input) else 1 + max(before, default=0)
        self.units: dict[Node, range] = {}
        self.count = 0
        for layer in sorted(layers, key=self.depths.__getitem__):
            size = plan.units[str(layer.name)].size
            self.units[layer] = range(self.count + 1, self.count + 1 + size)
            self.count += size
        self.wires: dict[tuple[int, int], Weight | None] = {}
        """By the numbers of the two units. A Direct synapse's connection has no weight."""
        self.biases: dict[int, Weight] = {}
        for layer, numbers in self.units.items():
            for column, unit in enumerate(numbers):
                for edge in (edge for edge in edges if edge.target is layer):
                    self._wire(plan, edge, column)
                for array in plan.arrays_of[str(layer.name)]:
                    self.biases[unit] = Weight(array.name, (column,), (unit,))

    def _wire(self, plan: Plan, edge: Edge, column: int) -> None:
        sources, unit = self.units[edge.source], self.units[edge.target][column]
        if isinstance(edge.synapse, Direct):
            self.wires[sources[column], unit] = None
            return
        (array,) = plan.arrays_of[edge.name]
        for row, source in enumerate(sources):
            self.wires[source, unit] = Weight(array.name, (row, column), (source, unit))

    def weights(self) -> list[Weight]:
        """Unit by unit: the weights into it, then its bias."""
        every = [*filter(None, self.wires.values()), *self.biases.values()]
        return sorted(every, key=lambda weight: weight.place[-1])

    def label(self, place: tuple[int, ...]) -> str:
        """As in w13, or w1_13 where a unit's number can have two digits."""
        return ("_" if self.count > 9 else "").join(map(str, place))


def _taking_part(plan: Plan) -> tuple[list[Node], list[Edge]]:
    flat, scheduled = plan.flat, set(plan.schedule.units)
    layers = [layer for layer, name in flat.names.items() if plan.units.get(name) in scheduled]
    edges = [edge for layer in layers for edge in flat.into[layer] if edge.synapse.enabled]
    return layers, edges


def unsuited(experiment: Experiment) -> str:
    """A sentence on why this experiment can have no worksheet, or "" if it can."""
    try:
        plan = experiment.predictor.plan
    except ValueError as unfinished:
        return str(unfinished)
    if not experiment.predictor.has_target:
        return "A worksheet follows the error back from a target, and this net learns without one."
    if not isinstance(experiment.prepared.train, Rows):
        return "A worksheet takes a row of a table, and this experiment has none. Give it a Data."
    layers, edges = _taking_part(plan)
    blocks: list[Any] = [*layers, *(edge.synapse for edge in edges)]
    for block in blocks:
        if not isinstance(block, Input | Layer | Full | Direct):
            return (
                "A worksheet is for plain layers, such as Sigmoid or ReLU, joined by Full or "
                f"Direct synapses. It cannot write out the {type(block).__name__} in this net."
            )
    units = sum(plan.units[str(layer.name)].size for layer in layers)
    weights = sum(math.prod(array.shape) for array in plan.arrays.values())
    if units > MOST_UNITS or weights > MOST_WEIGHTS:
        return (
            f"A worksheet has room for {MOST_UNITS} units and {MOST_WEIGHTS} weights, but this net "
            f"has {units:,} and {weights:,}. Use fewer inputs or smaller layers."
        )
    return _unsupported_structure(plan, blocks, edges)


def _unsupported_structure(plan: Plan, blocks: list[Any], edges: list[Edge]) -> str:
    if any(isinstance(block, Learning) and block.shares for block in blocks):
        return "A worksheet gives each wire a weight of its own, and this net shares some."
    if len({(edge.source, edge.target) for edge in edges}) < len(edges):
        return "A worksheet has one wire between two units, and this net has two. Disconnect one."
    if plan.configuration.steps:
        return "A worksheet takes one row at one time, and this net's rows are sequences."
    for name, unit in plan.units.items():
        if unit.rules and _TRAINING_INPUTS & set(unit.rules[0].graph.inputs):
            return (
                f"{name} draws noise or acts otherwise in training, which cannot be done by hand."
            )
    return ""
