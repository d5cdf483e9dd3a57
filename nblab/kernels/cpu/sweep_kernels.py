"""The kernel of a rule: its formula, swept over every row and unit."""

import math
import operator
from enum import Enum
from functools import cache, partial
from typing import Any

from nblab.kernels.cpu.simd.kernel import Kernel
from nblab.kernels.cpu.simd.register_carry import Carry
from nblab.kernels.cpu.simd.shuffles import across
from nblab.kernels.cpu.simd.vector_math import OPERATIONS, maximum
from nblab.kernels.cpu.simd.vectors import LANES, Address, Int, Sum, Vec, loop
from nblab.kernels.symbols import Operation
from nblab.kernels.tape import OperandKind, Rule

_REDUCTIONS = {"total": (operator.add, 0.0), "largest": (maximum, -math.inf)}


class Lanes(Enum):
    """What lies side by side in a vector."""

    UNITS = "units of one row"
    ROWS = "rows of one unit"
    ONE = "all there is: a single row that fits in one vector"
    WEIGHTS = "weights, whose padding stays zero with no mask"
    FEW_WEIGHTS = "weights whose lines each fit in one vector"


_MAY_BE_CARRIED = {Lanes.ONE: OperandKind.MATRIX, Lanes.FEW_WEIGHTS: OperandKind.PER_UNIT}


class SweepWriter:
    """`mask` has all bits set for each real number along a line, and none for its padding."""

    def __init__(
        self, rule: Rule, lanes: Lanes, pitch: Int, mask: Address, addresses: tuple[Address, ...]
    ) -> None:
        self.graph, self.kinds = rule.graph, rule.operands
        self.lanes, self.pitch, self.mask = lanes, pitch, mask
        self.by_column = lanes is Lanes.ROWS
        self.at = dict(zip(self.kinds, addresses, strict=True))
        self.held = {name: self.at[name].spread() for name in self._all(OperandKind.SCALAR)}
        self.real_rows: Vec | None = None
        carried = self._all(_MAY_BE_CARRIED.get(lanes))
        self.held |= {n: Carry.load(self.at[n]) for n in carried if n in self.graph.inputs}

    def _all(self, kind: OperandKind | None) -> list[str]:
        return [name for name in self.kinds if self.kinds[name] is kind]

    def write(self, rows: Int | int, units: Int | int) -> None:
        at, unit_step = self.at, 1 if self.by_column else LANES
        tallies = {name: Sum(at[name].load()) for name in self._all(OperandKind.TALLY)}
        for row in loop(rows, LANES if self.by_column else 1):
            for name in self._all(OperandKind.PER_ROW):
                place = at[name] + row
                self.held[name] = place.load() if self.by_column else place.spread()
            self.real_rows = (self.mask + row).load() if self.by_column else None

            reduced: dict[int, Vec] = {}
            for index, step in self.graph.reductions():
                combine, neutral = _REDUCTIONS[step.operation]
                so_far = Sum(neutral)
                for unit in loop(units, unit_step):
                    value = self._value(step.operands[0], {**reduced}, row, unit)
                    if not self.by_column:
                        value = self._real(Vec(1), unit).choose(value, neutral)
                    so_far.value = combine(so_far.value, value)
                reduced[index] = so_far.value if self.by_column else across(so_far.value, combine)

            for unit in loop(units, unit_step):
                store = Carry.store if self.lanes is Lanes.ONE else Address.store
                for name, result in self.results(row, unit, {**reduced}).items():
                    if name in tallies:
                        tallies[name].value += result
                    else:
                        store(at[name] + self._place(row, unit), result)
        for name, tally in tallies.items():
            at[name].store(tally.value)

    def results(self, row: Int, unit: Int, known: dict[int, Vec]) -> dict[str, Vec]:
        """For one vector, by name. `known` has the steps of the formula that are done."""
        return {
            name: self._real(self._value(index, known, row, unit), unit)
            for name, index in self.graph.results
        }

    def from_scalars(self) -> dict[int, Vec]:
        """The steps that are the same for every vector, such as a power of the step's number."""
        known: dict[int, Vec] = {}
        for index in self.graph.invariants(self._all(OperandKind.SCALAR)):
            self._value(index, known, Int(0), Int(0))
        return known

    def _place(self, row: Int, unit: Int) -> Int:
        return unit * self.pitch + row if self.by_column else row * self.pitch + unit

    def _real(self, vector: Vec, unit: Int) -> Vec:
        if self.lanes in (Lanes.WEIGHTS, Lanes.FEW_WEIGHTS):
            return vector
        return vector.masked(self.real_rows or (self.mask + unit).load())

    def _value(self, index: int, known: dict[int, Vec], row: Int, unit: Int) -> Vec:
        return Vec(self.graph.evaluate(index, known, partial(self._perform, row, unit)))

    def _perform(self, row: Int, unit: Int, step: Operation, *operands: Vec) -> Vec:
        if step.operation == "constant":
            return Vec(step.value)
        if step.operation != "input":
            return OPERATIONS[step.operation](*operands)
        name = step.value
        if name in self.held:
            return self.held[name]
        if self.kinds[name] is OperandKind.PER_UNIT:
            place = self.at[name] + unit
            return place.spread() if self.by_column else place.load()
        return (self.at[name] + self._place(row, unit)).load()


@cache
def sweep_kernel(rule: Rule) -> Kernel:
    def sweep(lanes: Lanes, rows: Int, units: Int, pitch: Int, mask: Address, *at: Address) -> None:
        size = {Lanes.ONE: (1, 1), Lanes.FEW_WEIGHTS: (rows, 1)}.get(lanes, (rows, units))
        SweepWriter(rule, lanes, pitch, mask, at).write(*size)

    variants = [Lanes.WEIGHTS] if rule.flat else [Lanes.UNITS, Lanes.ROWS, Lanes.ONE]
    if rule.flat and OperandKind.PER_UNIT in rule.operands.values():
        variants.append(Lanes.FEW_WEIGHTS)
    return Kernel(sweep, variants, addresses=len(rule.operands), key=(rule.graph, rule.operands))


@cache
def outer_rule(rule: Rule) -> Rule:
    """An update for one row, whose gradient is a column times a row and need not be stored."""

    def update(*, _column: Any, _row: Any, **others: Any) -> Any:
        return rule.function(**{**others, "gradient": _column * _row})

    kinds = {**rule.declared, "_column": OperandKind.PER_ROW, "_row": OperandKind.PER_UNIT}
    return Rule(update, kinds, flat=True)
