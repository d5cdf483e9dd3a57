"""Writes the instruction that sweeps a rule over its operands."""

from functools import lru_cache
from typing import Any

import numpy as np

from nblab.kernels.cpu.listing import Listing
from nblab.kernels.cpu.sweeps import Lanes, sweep_kernel
from nblab.kernels.cpu.team import CORES
from nblab.kernels.cpu.vectors import LANES
from nblab.kernels.cpu.views import View, cuts, vectors_in
from nblab.kernels.memory import padded
from nblab.kernels.tape import Kind, Rule

_WORTH_A_FORK = 8000  # Cycles.
_SLOW = {"exp": 8, "tanh": 10, "log": 14, "log1p": 20, "power": 22, "sqrt": 5, "divide": 3}


@lru_cache(maxsize=256)
def _mask(length: int) -> np.ndarray:
    mask = np.zeros(padded(length, LANES) + LANES, np.int32)
    mask = mask[-mask.ctypes.data % (4 * LANES) // 4 :]
    mask[:length] = -1
    return mask


def _cycles(rule: Rule, shape: View) -> float:
    each = 1 + sum(_SLOW.get(step.operation, 0.4) for step in rule.graph.steps)
    if not shape.by_row:
        return each * vectors_in(shape.rows) * shape.columns
    return shape.rows * (each * vectors_in(shape.columns) + 8 * len([*rule.graph.reductions()]))


def sweep(listing: Listing, rule: Rule, operands: dict[str, Any], *, weights: bool = False) -> None:
    """`operands` are views, or floats for constant scalars."""
    kinds = rule.operands
    matrices = [operands[name] for name in kinds if kinds[name] is Kind.MATRIX]
    shape = matrices[0]
    assert all(matrix[1:] == shape[1:] for matrix in matrices), "Operands must lie alike."
    for name, _ in rule.graph.results:
        listing.writes(operands[name])

    cycles = _cycles(rule, shape)
    divisible = shape.by_row and shape.rows > 1 and Kind.TALLY not in kinds.values()
    if listing.seat is not None and divisible and cycles > _WORTH_A_FORK:
        runs = cuts(shape.rows, CORES)
        parts = listing.parts(len(runs))
        by_rows = [name for name in kinds if kinds[name] in (Kind.MATRIX, Kind.PER_ROW)]
        for part, run in zip(parts, runs, strict=True):
            cut = {name: operands[name].part(run) for name in by_rows}
            sweep(part, rule, operands | cut, weights=weights)
        listing.fork(parts)
        return

    if weights:
        lanes, mask = Lanes.WEIGHTS, 0
    elif shape.by_row:
        lanes = Lanes.ONE if shape.rows == 1 and shape.columns <= LANES else Lanes.UNITS
        mask = listing.hold(_mask(shape.columns))
    else:
        lanes, mask = Lanes.ROWS, listing.hold(_mask(shape.rows))
    addresses = [
        value.at if isinstance(value, View) else listing.hold(np.array([value], np.float32))
        for value in map(operands.get, kinds)
    ]
    arguments = shape.rows, shape.columns, shape.pitch, mask, *addresses
    listing.emit(sweep_kernel(rule, of_weights=weights), lanes, *arguments, cycles=cycles)
