"""The kernel of a rule: its formula, swept over every row and unit."""

import math
import operator
from collections.abc import Iterator
from enum import Enum
from functools import cache, partial
from typing import Any

from nblab.kernels.cpu.simd.kernel import Kernel
from nblab.kernels.cpu.simd.register_carry import Carry
from nblab.kernels.cpu.simd.shuffles import across
from nblab.kernels.cpu.simd.vector_math import OPERATIONS, maximum
from nblab.kernels.cpu.simd.vectors import (
    LANES,
    PARTS,
    Address,
    Int,
    Sum,
    Vec,
    by_parts,
    first_lanes,
    loop,
)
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


def _walk(length: Int | int, in_vectors: bool, *, summing: bool) -> Iterator[tuple[int, Int]]:
    """Each place along one side, with the part of a sum that it belongs to."""
    if in_vectors and summing:
        return by_parts(length)
    return ((0, place) for place in loop(length, LANES if in_vectors else 1))


def with_own_pitch(rule: Rule) -> list[str]:
    kinds = OperandKind.LINES, OperandKind.COLUMN
    return [name for name, kind in rule.operands.items() if kind in kinds]


class SweepWriter:
    """`mask` has all bits set for each real number along a line, and none for its padding.

    `operands` has each operand's address, and then the pitch of each that has its own.
    """

    def __init__(
        self, rule: Rule, lanes: Lanes, pitch: Int, mask: Address, operands: tuple[Any, ...]
    ) -> None:
        self.graph, self.kinds = rule.graph, rule.operands
        self.lanes, self.pitch, self.mask = lanes, pitch, mask
        self.by_column = lanes is Lanes.ROWS
        self.at: dict[str, Address] = dict(zip(self.kinds, operands, strict=False))
        self.pitches: dict[str, Int] = dict(
            zip(with_own_pitch(rule), operands[len(self.at) :], strict=True)
        )
        self.held = {name: self.at[name].spread() for name in self._all(OperandKind.SCALAR)}
        self.real_rows: Vec | None = None
        carried = self._all(_MAY_BE_CARRIED.get(lanes))
        self.held |= {n: Carry.load(self.at[n]) for n in carried if n in self.graph.inputs}

    def _all(self, kind: OperandKind | None) -> list[str]:
        return [name for name in self.kinds if self.kinds[name] is kind]

    def write(self, rows: Int | int, units: Int | int) -> None:
        at, parts = self.at, range(1 if self.lanes is Lanes.ONE else PARTS)
        tallies = {
            name: [Sum((at[name] + part * LANES).load()) for part in parts]
            for name in self._all(OperandKind.TALLY)
        }
        for row_part, row in _walk(rows, self.by_column, summing=bool(tallies)):
            for name in self._all(OperandKind.PER_ROW):
                place = at[name] + row
                self.held[name] = place.load() if self.by_column else place.spread()
            columns = {name: self._at(name, row, Int(0)) for name in self._all(OperandKind.COLUMN)}
            self.held |= {
                n: place.spread() for n, place in columns.items() if n in self.graph.inputs
            }
            self.real_rows = (self.mask + row).load() if self.by_column else None
            reduced = self._reduced(row, units, len(parts))
            for name, index in self.graph.results:
                if name in columns:
                    value = self._value(index, reduced, row, Int(0))
                    columns[name].store(first_lanes(Int(1)).choose(value, 0))
            for unit_part, unit in _walk(units, not self.by_column, summing=bool(tallies)):
                store = Carry.store if self.lanes is Lanes.ONE else Address.store
                for name, result in self.results(row, unit, {**reduced}).items():
                    if name in tallies:
                        tallies[name][row_part + unit_part].value += result
                    else:
                        store(self._at(name, row, unit), result)
        for name, tally in tallies.items():
            for part in parts:
                (at[name] + part * LANES).store(tally[part].value)

    def _reduced(self, row: Int, units: Int | int, parts: int) -> dict[int, Vec]:
        """The steps of the formula that need the whole row."""
        reduced: dict[int, Vec] = {}
        for index, step in self.graph.reductions():
            combine, neutral = _REDUCTIONS[step.operation]
            summing = step.operation == "total" and not self.by_column
            so_far = [Sum(neutral) for _ in range(parts if summing else 1)]
            for part, unit in _walk(units, not self.by_column, summing=summing):
                value = self._value(step.operands[0], {**reduced}, row, unit)
                if not self.by_column:
                    value = self._real(Vec(1), unit).choose(value, neutral)
                so_far[part].value = combine(so_far[part].value, value)
            values = [each.value for each in so_far]
            reduced[index] = values[0] if self.by_column else across(values, combine)
        return reduced

    def results(self, row: Int, unit: Int, known: dict[int, Vec]) -> dict[str, Vec]:
        """For one vector, by name. `known` has the steps of the formula that are done."""
        return {
            name: self._real(self._value(index, known, row, unit), unit)
            for name, index in self.graph.results
            if self.kinds[name] is not OperandKind.COLUMN
        }

    def from_scalars(self) -> dict[int, Vec]:
        """The steps that are the same for every vector, such as a power of the step's number."""
        known: dict[int, Vec] = {}
        for index in self.graph.invariants(self._all(OperandKind.SCALAR)):
            self._value(index, known, Int(0), Int(0))
        return known

    def _at(self, name: str, row: Int, unit: Int) -> Address:
        pitch = self.pitches.get(name, self.pitch)
        return self.at[name] + (unit * pitch + row if self.by_column else row * pitch + unit)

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
        return self._at(name, row, unit).load()


@cache
def sweep_kernel(rule: Rule) -> Kernel:
    def sweep(lanes: Lanes, rows: Int, units: Int, pitch: Int, mask: Address, *at: Any) -> None:
        size = {Lanes.ONE: (1, 1), Lanes.FEW_WEIGHTS: (rows, 1)}.get(lanes, (rows, units))
        SweepWriter(rule, lanes, pitch, mask, at).write(*size)

    variants = [Lanes.WEIGHTS] if rule.flat else [Lanes.UNITS, Lanes.ROWS, Lanes.ONE]
    if rule.flat and OperandKind.PER_UNIT in rule.operands.values():
        variants.append(Lanes.FEW_WEIGHTS)
    if pitches := len(with_own_pitch(rule)):
        variants = [Lanes.UNITS]
    key = rule.graph, rule.operands
    return Kernel(sweep, variants, addresses=len(rule.operands), numbers=pitches, key=key)


@cache
def outer_rule(rule: Rule) -> Rule:
    """An update for one row, whose gradient is a column times a row and need not be stored."""

    def update(*, _column: Any, _row: Any, **others: Any) -> Any:
        return rule.function(**{**others, "gradient": _column * _row})

    kinds = {**rule.declared, "_column": OperandKind.PER_ROW, "_row": OperandKind.PER_UNIT}
    return Rule(update, kinds, flat=True)
