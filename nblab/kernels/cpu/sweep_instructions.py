"""Writes the instruction that sweeps a rule over its operands."""

from functools import lru_cache
from typing import Any

import numpy as np

from nblab.kernels.cpu.cost_model import sweep_cycles
from nblab.kernels.cpu.instruction_list import InstructionList
from nblab.kernels.cpu.simd.vectors import LANES
from nblab.kernels.cpu.strided_matrix import StridedMatrix, cuts
from nblab.kernels.cpu.sweep_kernels import Lanes, sweep_kernel, with_own_pitch
from nblab.kernels.cpu.worker_pool import CORES
from nblab.kernels.memory import padded
from nblab.kernels.tape import OperandKind, Rule

_WORTH_A_FORK = 8000  # Cycles.


@lru_cache(maxsize=256)
def _mask(length: int) -> np.ndarray:
    mask = np.zeros(padded(length, LANES) + LANES, np.int32)
    mask = mask[-mask.ctypes.data % (4 * LANES) // 4 :]
    mask[:length] = -1
    return mask


def addresses(instructions: InstructionList, rule: Rule, operands: dict[str, Any]) -> list[int]:
    values = (operands[name] for name in rule.operands)
    return [
        value.at if isinstance(value, StridedMatrix) else instructions.scalar(value)
        for value in values
    ]


def sweep(instructions: InstructionList, rule: Rule, operands: dict[str, Any]) -> None:
    """`operands` are views, or floats for constant scalars."""
    kinds = rule.operands
    matrices = [operands[name] for name in kinds if kinds[name] is OperandKind.MATRIX]
    pitched = with_own_pitch(rule)
    shape = max(matrices + [operands[name] for name in pitched], key=lambda view: view.columns)
    assert all(matrix[1:] == shape[1:] for matrix in matrices), "Operands must lie alike."
    for name, _ in rule.graph.results:
        instructions.writes(operands[name])

    divisible = shape.by_row and OperandKind.TALLY not in kinds.values()
    divisible &= shape.rows > 1 or (rule.flat and OperandKind.PER_UNIT not in kinds.values())
    if instructions.may_fork and divisible and sweep_cycles(rule, shape) > _WORTH_A_FORK:
        down = shape.rows > 1
        runs = cuts(shape.rows, CORES) if down else cuts(shape.columns, CORES, LANES)
        parts = instructions.parts(len(runs))
        by_rows = pitched + [
            name for name in kinds if kinds[name] in (OperandKind.MATRIX, OperandKind.PER_ROW)
        ]
        for part, run in zip(parts, runs, strict=True):
            where = (run, slice(None)) if down else (slice(None), run)
            cut = {name: operands[name].part(*where) for name in by_rows}
            sweep(part, rule, operands | cut)
        instructions.fork(parts)
        return

    if rule.flat:
        few = shape.columns <= LANES and OperandKind.PER_UNIT in kinds.values()
        lanes, mask = Lanes.FEW_WEIGHTS if few else Lanes.WEIGHTS, 0
    elif shape.by_row:
        lone = shape.rows == 1 and shape.columns <= LANES and not pitched
        lanes = Lanes.ONE if lone else Lanes.UNITS
        mask = instructions.hold(_mask(shape.columns))
    else:
        lanes, mask = Lanes.ROWS, instructions.hold(_mask(shape.rows))
    arguments = (
        shape.rows,
        shape.columns,
        shape.pitch,
        mask,
        *addresses(instructions, rule, operands),
        *(operands[name].row_step for name in pitched),
    )
    instructions.emit(sweep_kernel(rule), lanes, *arguments)
