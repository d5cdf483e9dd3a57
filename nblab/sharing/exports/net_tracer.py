"""Traces a net's forward pass, with the same formulas and wires that the engine compiles."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from nblab.compiler.circuit import CircuitNode, Copying, Port, WeightArray, Wire
from nblab.compiler.forward import ColumnMap
from nblab.kernels.symbols import ACROSS_UNITS, Operation
from nblab.kernels.tape import Convolve, Pool, Rule
from nblab.nets.plan import Plan
from nblab.sharing.exports import values
from nblab.sharing.exports.module_tracer import module_output
from nblab.sharing.exports.values import Loop, Value, columns, do, hstack, reshape, zeros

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
            return Value(operation, [values.as_number(given[0])], 1)
        return do(operation, *given)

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
        ends = {do(operation, *(e if g is _NOISE else g for g in given)) for e in (1e-9, 1 - 1e-9)}
        return ends.pop() if len(ends) == 1 else _UNKNOWN
    return _UNKNOWN


@dataclass
class _Matrix:
    value: Any
    width: int


class _Tape:
    """Stands in for the engine's tape, so that a wire's `forward` builds export values."""

    def like(self, matrix: _Matrix) -> _Matrix:
        return _Matrix(matrix.value, matrix.width)

    def filled(self, matrix: _Matrix, number: float) -> _Matrix:
        return _Matrix(zeros(matrix.value, matrix.width) + number, matrix.width)

    def product(self, out: _Matrix, a: _Matrix, b: _Matrix, add: bool = False) -> None:
        product = do("matmul", _flat(a.value), _flat(b.value))
        out.value = out.value + product if add else product

    def apply(self, rule: Rule, **operands: Any) -> None:
        given = {name: v.value if isinstance(v, _Matrix) else v for name, v in operands.items()}
        for name, result in apply_rule(rule, given).items():
            operands[name].value = result

    def do(self, order: Any) -> None:
        if isinstance(order, Convolve):
            operands = [order.x.value, order.filters.value, order.bias.value]
            order.y.value = Value("convolve", operands, order.y.width, window=order.window)
        elif isinstance(order, Pool):
            how = "max_pool" if order.largest else "average_pool"
            order.y.value = Value(how, [order.x.value], order.y.width, window=order.window)
        else:
            raise ValueError(f"it needs the engine's {type(order).__name__}")


def _flat(value: Value) -> Value:
    """Reshape weights with three axes, such as a Delayed synapse's, to a matrix."""
    stacked = value.operation == "constant" and value.options["array"].ndim > 2
    return Value("matrix", [value], value.width) if stacked else value


class NetTracer:
    """In `outputs`, `starts` is true for each row at which the recurrent state is reset."""

    def __init__(self, plan: Plan, places: ColumnMap, weights: Mapping[str, np.ndarray]) -> None:
        self._plan, self._places, self._schedule = plan, places, plan.schedule
        self._weights = {
            name: values.constant(weights[name], learns=array.learns).named(name)
            for name, array in plan.arrays.items()
        }
        self._names = {unit: name for name, unit in reversed(plan.units.items())}
        self._now: dict[CircuitNode, Value] = {}
        self._before: dict[CircuitNode, Value] = {}
        """A unit's earlier values side by side, the newest first."""

    def outputs(self, x: Value, starts: Value | None = None) -> Value:
        schedule = self._schedule
        loop = Loop(schedule.steps) if schedule.history else None
        self._read(x, loop)
        if loop is None:
            return self._step()
        fresh = None
        if starts is not None and schedule.in_order:
            fresh = loop.each(values.as_number(starts), "starts")
        for unit, rows in schedule.history.items():
            kept = loop.memory(rows * unit.size, f"earlier {self._names.get(unit, '')}")
            self._before[unit] = kept if fresh is None else do("where", fresh, 0, kept)
        result = self._step()
        following = [
            hstack([self._now[unit], *([columns(kept, older)] if older else [])])
            for unit, kept in self._before.items()
            for older in [range(kept.width - unit.size)]
        ]
        return loop.run(result, following).named("outputs")

    def _read(self, x: Value, loop: Loop | None) -> None:
        for layer, unit in self._plan.inputs.items():
            own, name = self._places.inputs[str(layer.name)], str(layer.name)
            if loop and (loop.steps is None or layer in self._plan.configuration.steps):
                self._now[unit] = loop.each(columns(x, own), name)
            else:
                self._now[unit] = columns(x, own[-unit.size :]).named(name)

    def _step(self) -> Value:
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
        return columns(
            hstack([self._side_by_side(unit) for unit in outputs.values()]), np.argsort(order)
        )

    def _side_by_side(self, unit: CircuitNode) -> Value:
        """As in the engine, each step of a sequence has had a row of its own until now."""
        y = self._now[unit]
        return reshape(y, (-1, unit.steps * unit.size)) if unit.steps > 1 else y

    def _unit(self, unit: CircuitNode) -> Value:
        if unit.function:
            inputs = [*map(self._port, unit.ports.values())]
            return reshape(module_output(unit.function, inputs, self._weights), (-1, unit.size))
        if unit.rules is None:
            return self._port(unit.x)
        operands: dict[str, Any] = {**unit.scalars, "training": 0.0}
        if "unit" in unit.rules[0].operands:  # The engine numbers them through the whole net.
            units = self._schedule.units
            first = sum(other.size for other in units[: units.index(unit)])
            operands["unit"] = values.constant([first + np.arange(unit.size, dtype=float)])
            operands["unit"].named("units")
        for name, port in unit.ports.items():
            operands[name], operands[f"{name}_bias"] = self._port(port), self._array(port.bias)
        y = values.as_number(apply_rule(unit.rules[0], operands)["y"])
        whole = isinstance(y, Value) and y.width == unit.size
        return (
            y if whole else Value("add", [self._zeros(unit.size, unit.steps), _plain(y)], unit.size)
        )

    def _port(self, port: Port) -> Value:
        placed = {w.first: w for w in port.wires if isinstance(w, Copying) and w.first is not None}
        parts, filled = [], 0
        for first, wire in sorted(placed.items()):
            parts += [self._zeros(first - filled, port.steps)] * (first > filled)
            parts.append(self._wire(wire, port))
            filled = first + wire.source.size
        if parts:
            return hstack(
                parts + [self._zeros(port.size - filled, port.steps)] * (port.size > filled)
            )
        brought = [self._wire(wire, port) for wire in port.wires]
        return reduce(Value.__add__, brought) if brought else self._zeros(port.size, port.steps)

    def _wire(self, wire: Wire, port: Port) -> Value:
        size = wire.source.size
        if wire.lag:
            return columns(self._before[wire.source], range((wire.lag - 1) * size, wire.lag * size))
        if isinstance(wire, Copying):
            return self._now[wire.source]
        tape: Any = _Tape()
        out, x = _Matrix(0.0, port.size), _Matrix(self._now[wire.source], size)
        weights = [_Matrix(self._array(array), array.shape[-1]) for array in wire.arrays]
        wire.forward(tape, out, x, weights, False)
        return out.value  # type: ignore[no-any-return]

    def _array(self, array: WeightArray | None) -> Value | float:
        return 0.0 if array is None else self._weights[array.name]

    def _zeros(self, width: int, steps: int) -> Value:
        flat = zeros(next(iter(self._now.values())), steps * width)
        return reshape(flat, (-1, width)) if steps > 1 else flat


def _plain(y: Any) -> Any:
    return y if isinstance(y, Value) else float(y)
