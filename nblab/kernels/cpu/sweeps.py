"""The kernel of a rule: its formula, swept over every row and unit."""

import math
import operator
from enum import Enum
from functools import cache, partial
from typing import Any

from nblab.kernels.cpu.functions import OPERATIONS, maximum
from nblab.kernels.cpu.kernel import Kernel
from nblab.kernels.cpu.shuffles import across
from nblab.kernels.cpu.vectors import LANES, Address, Int, Sum, Vec, loop
from nblab.kernels.formula import Step
from nblab.kernels.tape import Kind, Rule

_REDUCTIONS = {"total": (operator.add, 0.0), "largest": (maximum, -math.inf)}


class Lanes(Enum):
    """What lies side by side in a vector."""

    UNITS = "units of one row"
    ROWS = "rows of one unit"
    ONE = "all there is: a single row that fits in one vector"
    WEIGHTS = "weights, whose padding stays zero with no mask"


def _sweep(
    rule: Rule, lanes: Lanes, rows: Any, units: Any, pitch: Int, mask: Address, *addresses: Address
) -> None:
    """`mask` has all bits set for each real number along a line, and none for its padding."""
    graph, kinds = rule.graph, rule.operands
    at = dict(zip(kinds, addresses, strict=True))
    by_column = lanes is Lanes.ROWS
    if lanes is Lanes.ONE:
        rows = units = 1
    scalars = {name: at[name].spread() for name in kinds if kinds[name] is Kind.SCALAR}
    tallies = {name: Sum(at[name].load()) for name in kinds if kinds[name] is Kind.TALLY}

    def place(row: Int, unit: Int) -> Int:
        return unit * pitch + row if by_column else row * pitch + unit

    def real(vector: Vec, row: Int, unit: Int) -> Vec:
        if lanes is Lanes.WEIGHTS:
            return vector
        return vector.masked((mask + (row if by_column else unit)).load())

    def perform(row: Int, unit: Int, step: Step, *operands: Vec) -> Vec:
        if step.operation == "constant":
            return Vec(step.value)
        if step.operation != "input":
            return OPERATIONS[step.operation](*operands)
        name = step.value
        match kinds[name]:
            case Kind.SCALAR:
                return scalars[name]
            case Kind.PER_UNIT:
                return (at[name] + unit).spread() if by_column else (at[name] + unit).load()
            case Kind.PER_ROW:
                return per_row[name]
        return (at[name] + place(row, unit)).load()

    for row in loop(rows, LANES if by_column else 1):
        per_row = {
            name: (at[name] + row).load() if by_column else (at[name] + row).spread()
            for name in kinds
            if kinds[name] is Kind.PER_ROW
        }
        reduced: dict[int, Vec] = {}
        for index, step in graph.reductions():
            combine, neutral = _REDUCTIONS[step.operation]
            so_far = Sum(neutral)
            for unit in loop(units, 1 if by_column else LANES):
                value = graph.evaluate(step.operands[0], {**reduced}, partial(perform, row, unit))
                if not by_column:
                    value = real(Vec(1), row, unit).choose(value, neutral)
                so_far.value = combine(so_far.value, value)
            reduced[index] = so_far.value if by_column else across(so_far.value, combine)

        for unit in loop(units, 1 if by_column else LANES):
            known = {**reduced}
            results = {
                name: real(graph.evaluate(index, known, partial(perform, row, unit)), row, unit)
                for name, index in graph.results
            }
            for name, result in results.items():
                if name in tallies:
                    tallies[name].value += result
                else:
                    (at[name] + place(row, unit)).store(result)

    for name, tally in tallies.items():
        at[name].store(tally.value)


@cache
def sweep_kernel(rule: Rule, *, of_weights: bool = False) -> Kernel:
    def sweep(lanes: Lanes, rows: Int, units: Int, pitch: Int, mask: Address, *at: Address) -> None:
        _sweep(rule, lanes, rows, units, pitch, mask, *at)

    variants = [Lanes.WEIGHTS] if of_weights else [Lanes.UNITS, Lanes.ROWS, Lanes.ONE]
    return Kernel(sweep, variants, addresses=len(rule.operands), key=(rule.graph, rule.operands))


@cache
def outer_rule(rule: Rule) -> Rule:
    """An update for one row, whose gradient is a column times a row and need not be stored."""

    def update(*, _column: Any, _row: Any, **others: Any) -> Any:
        return rule.function(**{**others, "gradient": _column * _row})

    return Rule(update, {**rule.declared, "_column": Kind.PER_ROW, "_row": Kind.PER_UNIT})
