"""Says each operation of a tape as sweeps: rules whose operands are terms of CUDA C++."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nblab.kernels.gpu.cuda_terms import CudaTerm, DeviceMatrix
from nblab.kernels.gpu.fusing import Sweep
from nblab.kernels.gpu.product_launches import convolve, into, multiply, pool
from nblab.kernels.memory import ParameterStore
from nblab.kernels.tape import (
    COPY,
    ApplyRule,
    Convolve,
    Copy,
    Gather,
    OperandKind,
    Pool,
    Product,
    RowTable,
    Rule,
    Scatter,
    Tape,
    Update,
)

_GATE = {
    "x": OperandKind.MATRIX,
    "y": OperandKind.MATRIX,
    "ages": OperandKind.PER_ROW,
    "least": OperandKind.SCALAR,
}
_GATED = {
    False: Rule(lambda x, y, ages, least: {"y": np.where(ages >= least, x, 0)}, _GATE),
    True: Rule(lambda x, y, ages, least: {"y": y + np.where(ages >= least, x, 0)}, _GATE),
}


def applied(rule: Rule, /, **operands: Any) -> Sweep:
    """Operands are the card's matrices, views or floats."""
    terms = {}
    for name, kind in rule.operands.items():
        value = operands[name]
        terms[name] = CudaTerm.of(
            DeviceMatrix.of(value) if getattr(value, "ndim", 0) else value, kind
        )
    shape = next(term.views[0] for term in terms.values() if term.kind is OperandKind.MATRIX)[1:3]
    return Sweep(rule, terms, shape)


def sweeps_of(tape: Tape, cursor: DeviceMatrix) -> Iterator[Sweep]:
    def in_table(table: RowTable, width: int, first: int, earlier: int = 0) -> CudaTerm:
        code = "table_row($, $, row - $, $)[$ + unit]"
        return CudaTerm(code, (cursor, table.value, earlier, width, first))

    for operation in tape.operations:
        match operation:
            case Product(out, a, b, add):
                yield multiply(DeviceMatrix.of(out), DeviceMatrix.of(a), DeviceMatrix.of(b), add)
            case ApplyRule(rule, operands):
                yield applied(rule, **operands)
            case Copy(out, source, add, _, None):
                yield into(DeviceMatrix.of(out), CudaTerm.of(DeviceMatrix.of(source)), add)
            case Copy(out, source, add, _, ages, least):
                yield applied(_GATED[bool(add)], x=source, y=out, ages=ages, least=least)
            case Convolve():
                yield from convolve(operation, tape.arena)
            case Pool():
                yield pool(operation)
            case Update():
                yield from _updates(operation, tape.store)
            case Gather(out, table, width, first, earlier):
                yield into(DeviceMatrix.of(out), in_table(table, width, first, earlier), add=False)
            case Scatter(source, width, first):
                terms = {
                    "x": CudaTerm.of(DeviceMatrix.of(source)),
                    "y": in_table(RowTable.OUTPUTS, width, first),
                }
                yield Sweep(COPY, terms, source.shape)
            case _:
                raise NotImplementedError(f"The GPU cannot play {type(operation).__name__}.")


def _updates(update: Update, store: ParameterStore) -> Iterator[Sweep]:
    """One for each array of weights, so that it can join the product that makes its gradient."""
    planes = {"weight": store.weights, "gradient": store.gradients[0], **store.moments}
    for parameter in update.parameters:
        views = {name: DeviceMatrix.of(parameter.within(plane)) for name, plane in planes.items()}
        lined = {name: view if view.by_row else view.flipped for name, view in views.items()}
        off = dict.fromkeys(update.not_for_biases if parameter.is_bias else (), 0.0)
        yield applied(update.rule, **update.scalars | off | lined)
