"""Finds the attention in any module's graph, and computes it for one row."""

from weakref import WeakKeyDictionary

import numpy as np

from nblab.compiler.arrays.elementwise import Softmax
from nblab.compiler.arrays.graph import Array, Given, evaluate, in_order
from nblab.compiler.arrays.tracing import Trace
from nblab.nets.plan import Plan
from nblab.training.engine.passes import InferencePasses
from nblab.training.engine.weights import read

Attending = dict[str, tuple[Trace, list[Array]]]

_found: WeakKeyDictionary[Plan, Attending] = WeakKeyDictionary()


def attending(plan: Plan) -> Attending:
    """By layer, inputs first: its graph for one row, and its softmaxes over pairs of steps."""
    if plan not in _found:
        order = {unit: place for place, unit in enumerate(plan.schedule.units)}
        own = (name for layer, name in plan.flat.names.items() if layer.inner is None)
        units = {name: plan.units[name] for name in own if plan.units.get(name) in order}
        found: Attending = {}
        for name in sorted(units, key=lambda name: order[units[name]]):
            # A layer that only passes its input on shares the unit of the module before it.
            if (function := units[name].function) and function.name == name:
                trace = function.trace(1, False)
                if maps := _maps_in(trace):
                    found[name] = trace, maps
        _found[plan] = found
    return _found[plan]


def _maps_in(trace: Trace) -> list[Array]:
    steps = next((x.shape[1] for x in trace.inputs if x.ndim > 1), 0)
    return [
        array
        for array in in_order([trace.output])
        if isinstance(array.operation, Softmax)
        and array.ndim > 2
        and array.shape[-2:] == (steps, steps)
    ]


def attention_maps(passes: InferencePasses, layer: str, row: np.ndarray) -> np.ndarray:
    """(heads, queries, keys) for one prepared row, shaped (1, inputs). Hold the lock."""
    model = passes.model
    trace, maps = attending(model.plan)[layer]
    unit, weights = model.plan.units[layer], read(model, model.store.weights)
    assert unit.function is not None
    given = {
        declared.array: weights[unit.function.arrays[name].name].reshape(declared.array.shape)
        for name, declared in trace.declared.items()
    }
    for x, port in zip(trace.inputs, unit.ports.values(), strict=True):
        arriving = (passes.values(wire.source, row) for wire in port.wires)
        given[x] = sum((each.reshape(x.shape) for each in arriving), np.zeros(x.shape, np.float32))
    if any(isinstance(a.operation, Given) and a not in given for a in in_order(maps)):
        raise ValueError(f"The attention of {layer} depends on noise, so it has no one map.")
    values = evaluate(maps, given)
    return np.concatenate([np.reshape(values[each], (-1, *each.shape[-2:])) for each in maps])
