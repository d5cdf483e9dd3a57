"""Layers that remember earlier rows. At the start of a sequence, all that they remember is 0."""

import math
from typing import ClassVar

from nblab.blocks.initializers import Initialized
from nblab.blocks.nodes import ANY_VALUE, Built, Cell, Shape, Sized, divided
from nblab.blocks.synapses import MOST_TAPS, Weighted
from nblab.compiler.circuit import Circuit, Copying, Port
from nblab.compiler.formula import Number, formula, tanh
from nblab.options import Option


class Delay(Sized):
    """Gives its last `taps + 1` inputs side by side, the newest first."""

    taps = Option(1, range=(0, MOST_TAPS), help="How many earlier rows it keeps.")

    closes_loops = remembers = True

    def gives(self, shape: Shape) -> Shape:
        return (math.prod(shape) * (self.taps + 1),)

    def takes(self, shape: Shape) -> Shape:
        return divided(shape, self.taps + 1, "taps")

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        now = circuit.passing(math.prod(shape))
        return {"": now.x}, circuit.taps(now, self.taps)


class Context(Cell, Sized):
    """A fading sum of its inputs: the memory of Elman's and Jordan's nets.

    `previous` is its own value at the row before, and at first 0.
    """

    time_constant = Option(0.5, help="The share of its last value that it keeps.")
    beta = Option(1.0, help="What the sum is multiplied by.")

    output_range = ANY_VALUE
    closes_loops = remembers = True
    ports: ClassVar = {"x": False, "previous": False}

    @formula
    def value(x: Number, previous: Number, time_constant: Number, beta: Number) -> Number:
        return beta * (x + time_constant * previous)

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        size = math.prod(shape)
        unit = self.unit(circuit, size, {name: Port(size) for name in self.ports})
        unit.ports["previous"].wires.append(Copying(unit, lag=1))
        return {"": unit.x}, unit


class GRU(Cell, Initialized, Sized):
    """Gated recurrent units: each learns when to keep its value and when to take a new one.

    A synapse into it has three arrays of weights: "reset", "update" and "new". In the
    formula, `reset` and `update` include what its `previous` values bring; `recall` is their part
    of `new`.
    """

    output_range = (-1.0, 1.0)
    joined_by = "Full"
    remembers = True
    ports: ClassVar = {
        "reset": True,
        "update": True,
        "new": True,
        "recall": True,
        "previous": False,
    }

    @formula
    def value(
        reset: Number, update: Number, new: Number, recall: Number, previous: Number
    ) -> Number:
        # 0.5 + 0.5 tanh(x / 2) is the sigmoid, in a form whose derivative cannot overflow.
        recalled, kept = 0.5 + 0.5 * tanh(0.5 * reset), 0.5 + 0.5 * tanh(0.5 * update)
        return (1 - kept) * tanh(new + recalled * recall) + kept * previous

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        size = math.prod(shape)
        ports = {
            name: Port(size, circuit.array(f"{name} bias", (size,)) if biased else None)
            for name, biased in self.ports.items()
        }
        unit = self.unit(circuit, size, ports)
        previous = circuit.delayed(unit)
        ports["previous"].wires.append(Copying(previous))
        for name in ("reset", "update", "recall"):
            ports[name].wires.append(Weighted(previous, (circuit.array(name, (size, size), size),)))
        return {name: ports[name] for name in ("reset", "update", "new")}, unit
