# NumPy's operators and functions give Any on traced arrays.
# mypy: disable-error-code="no-any-return"
"""Traces a net's forward pass, with the same formulas and wires that the engine compiles."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from nblab.compiler.arrays.elementwise import Max, Sum
from nblab.compiler.arrays.functions import broadcast_to, hstack, reshape
from nblab.compiler.arrays.graph import Array
from nblab.compiler.circuit import CircuitNode, Copying, Port, WeightArray, Wire
from nblab.compiler.forward import ColumnMap
from nblab.kernels.symbols import ACROSS_UNITS, Operation
from nblab.kernels.tape import Convolve, Pool, Rule
from nblab.nets.plan import Plan
from nblab.sharing.exports.inlining import module_output
from nblab.sharing.exports.operations import (
    ROWS,
    Convolution,
    Loop,
    Pooling,
    columns,
    constant,
    simplified,
)

_NOISE, _UNKNOWN = object(), object()
"""Stand for a random number in [0, 1), and for any other value that inference cannot know."""


def apply_rule(rule: Rule, operands: Mapping[str, Any]) -> dict[str, Any]:
    """A rule's results at inference, where noise such as Dropout's must cancel out."""

    def perform(step: Operation, *given: Any) -> Any:
        operation = step.operation
        if operation in ("input", "constant"):
            return step.value if operation == "constant" else operands.get(step.value, _UNKNOWN)
        if operation == "noise":
            return _NOISE
        if operation == "where" and isinstance(given[0], float):
            return given[1] if given[0] else given[2]
        if any(each is _NOISE or each is _UNKNOWN for each in given):
            return _without_noise(operation, given)
        if operation in ACROSS_UNITS:
            return (Sum() if operation == "total" else Max())(*given)
        return simplified(operation, *given)

    known: dict[int, Any] = {}
    results = {name: rule.graph.evaluate(at, known, perform) for name, at in rule.graph.results}
    if any(each is _NOISE or each is _UNKNOWN for each in results.values()):
        raise ValueError("it draws noise even when the net is not learning")
    return results


def _without_noise(operation: str, given: tuple[Any, ...]) -> Any:
    known = [each for each in given if isinstance(each, float)]
    if operation == "multiply" and known == [0]:
        return 0.0
    if known and operation.startswith(("less", "greater")) and any(g is _NOISE for g in given):
        ends = {
            simplified(operation, *(e if g is _NOISE else g for g in given))
            for e in (1e-9, 1 - 1e-9)
        }
        return ends.pop() if len(ends) == 1 else _UNKNOWN
    return _UNKNOWN


@dataclass
class _Matrix:
    value: Any = None


class _Tape:
    """Stands in for the engine's tape, so that a wire's `forward` adds to the graph."""

    def like(self, matrix: _Matrix) -> _Matrix:
        return _Matrix(matrix.value)

    def filled(self, matrix: _Matrix, number: float) -> _Matrix:
        return _Matrix(broadcast_to(number, matrix.value.shape))

    def product(self, out: _Matrix, a: _Matrix, b: _Matrix, add: bool = False) -> None:
        """Weights may have three axes, as a Delayed synapse's do."""
        product = a.value @ reshape(b.value, (-1, b.value.shape[-1]))
        out.value = out.value + product if add else product

    def apply(self, rule: Rule, **operands: Any) -> None:
        given = {name: v.value if isinstance(v, _Matrix) else v for name, v in operands.items()}
        for name, result in apply_rule(rule, given).items():
            operands[name].value = result

    def do(self, order: Any) -> None:
        if isinstance(order, Convolve):
            operands = order.x.value, order.filters.value, order.bias.value
            order.y.value = Convolution(order.window)(*operands)
        elif isinstance(order, Pool):
            order.y.value = Pooling(order.window, order.largest)(order.x.value)
        else:
            raise ValueError(f"it needs the engine's {type(order).__name__}")


class NetTracer:
    """In `outputs`, `starts` is true for each row at which the recurrent state is reset."""

    def __init__(self, plan: Plan, places: ColumnMap, weights: Mapping[str, np.ndarray]) -> None:
        self._plan, self._places, self._schedule = plan, places, plan.schedule
        self.weights = {
            name: constant(weights[name], name, learns=array.learns)
            for name, array in plan.arrays.items()
        }
        self._names = {unit: name for name, unit in reversed(plan.units.items())}
        self._now: dict[CircuitNode, Array] = {}
        self._before: dict[CircuitNode, Array] = {}
        """A unit's earlier values side by side, the newest first."""
        self._rows = ROWS

    def outputs(self, x: Array, starts: Array | None = None) -> Array:
        schedule = self._schedule
        loop = Loop(schedule.steps) if schedule.history else None
        self._read(x, loop)
        if loop is None:
            return self._step()
        self._rows, fresh = loop.rows, None
        if starts is not None and schedule.in_order:
            fresh = loop.each(starts, "starts")
        for unit, rows in schedule.history.items():
            kept = loop.memory(rows * unit.size, f"earlier {self._names.get(unit, '')}")
            self._before[unit] = kept if fresh is None else simplified("where", fresh, 0, kept)
        result = self._step()
        following = [
            hstack([self._now[unit], *([columns(kept, older)] if older else [])])
            for unit, kept in self._before.items()
            for older in [range(kept.shape[1] - unit.size)]
        ]
        return loop.run(result, following).named("outputs")

    def _read(self, x: Array, loop: Loop | None) -> None:
        for layer, unit in self._plan.inputs.items():
            own, name = self._places.inputs[str(layer.name)], str(layer.name)
            if loop and (loop.steps is None or layer in self._plan.configuration.steps):
                self._now[unit] = loop.each(columns(x, own), name)
            else:
                self._now[unit] = columns(x, own[-unit.size :]).named(name)

    def _step(self) -> Array:
        for stage in self._schedule.stages:
            for unit in stage.units:
                try:
                    if unit not in self._now:
                        self._now[unit] = self._unit(unit).named(self._names.get(unit, ""))
                except (ValueError, AttributeError, TypeError) as problem:
                    name = self._names.get(unit) or ", ".join(a.name for a in unit.arrays)
                    raise ValueError(f"The layer {name} cannot be exported: {problem}.") from None
        outputs = self._plan.outputs
        order = [place for layer in outputs for place in self._places.outputs[str(layer.name)]]
        # As in the engine, each step of a sequence has had a row of its own until now.
        flat = [reshape(self._now[unit], (self._rows, -1)) for unit in outputs.values()]
        return columns(hstack(flat), np.argsort(order))

    def _unit(self, unit: CircuitNode) -> Array:
        if unit.function:
            inputs = [*map(self._port, unit.ports.values())]
            y = module_output(unit.function, inputs, self.weights).named(self._names.get(unit, ""))
            return reshape(y, (-1, unit.size))
        if unit.rules is None:
            return self._port(unit.x)
        operands: dict[str, Any] = {**unit.scalars, "training": 0.0}
        if "unit" in unit.rules[0].operands:  # The engine numbers them through the whole net.
            units = self._schedule.units
            first = sum(other.size for other in units[: units.index(unit)])
            operands["unit"] = constant(first + np.arange(unit.size, dtype=float), "units")
        for name, port in unit.ports.items():
            operands[name], operands[f"{name}_bias"] = self._port(port), self._array(port.bias)
        y = apply_rule(unit.rules[0], operands)["y"]
        return broadcast_to(y, (self._rows * unit.steps, unit.size))

    def _port(self, port: Port) -> Array:
        placed = {w.first: w for w in port.wires if isinstance(w, Copying) and w.first is not None}
        parts, filled = [], 0
        for first, wire in sorted(placed.items()):
            if first > filled:
                parts.append(self._zeros(first - filled, port.steps))
            parts.append(self._wire(wire))
            filled = first + wire.source.size
        if parts:
            rest = [self._zeros(port.size - filled, port.steps)] if port.size > filled else []
            return hstack(parts + rest)
        brought = [self._wire(wire) for wire in port.wires]
        return reduce(Array.__add__, brought) if brought else self._zeros(port.size, port.steps)

    def _wire(self, wire: Wire) -> Array:
        size = wire.source.size
        if wire.lag:
            return columns(self._before[wire.source], range((wire.lag - 1) * size, wire.lag * size))
        if isinstance(wire, Copying):
            return self._now[wire.source]
        tape: Any = _Tape()
        out, x = _Matrix(), _Matrix(self._now[wire.source])
        weights = [_Matrix(self._array(array)) for array in wire.arrays]
        wire.forward(tape, out, x, weights, False)
        return out.value

    def _array(self, array: WeightArray | None) -> Array | float:
        return 0.0 if array is None else self.weights[array.name]

    def _zeros(self, width: int, steps: int) -> Array:
        return broadcast_to(0, (self._rows * steps, width))
