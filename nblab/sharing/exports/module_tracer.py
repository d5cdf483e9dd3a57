"""Copies a module's graph, which is traced for one batch size, into an export for any."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nblab.compiler.arrays.elementwise import Elementwise, Max, Softmax, Sum
from nblab.compiler.arrays.graph import Array, Constant, in_order
from nblab.compiler.arrays.operations import (
    Broadcast,
    Concatenate,
    MatMul,
    Reshape,
    Slice,
    Take,
    Transpose,
)
from nblab.compiler.arrays.tracing import BATCHES, batch_axes
from nblab.compiler.circuit import ArrayFunction
from nblab.sharing.exports.values import Value, as_number, do, reshape

_NAMES: dict[type, str] = {Sum: "total", Max: "largest", Softmax: "softmax", MatMul: "matmul"}
_NAMES |= {Transpose: "transpose", Slice: "part", Concatenate: "join"}


def module_output(
    function: ArrayFunction, inputs: Sequence[Value], weights: Mapping[str, Value]
) -> Value:
    trace, twin = (function.trace(rows, False) for rows in BATCHES)
    axes = batch_axes([trace.output], [twin.output])
    if axes is None:
        raise ValueError("its answer for a row depends on the other rows")
    pairs = zip(trace.inputs, inputs, strict=True)
    known = {x: reshape(value, (-1, *x.shape[1:])) for x, value in pairs}
    like = known[trace.inputs[0]]
    for name, (array, *_) in trace.declared.items():
        value = weights[function.arrays[name].name]
        known[array] = value if array.shape else reshape(value, ())
    arrays = in_order([trace.output])
    if any(x.operation == Elementwise("noise") for x in arrays):
        raise ValueError("it draws noise even when the net is not learning")
    for x in arrays:
        if x not in known:
            known[x] = _copied(x, [known[each] for each in x.operands], axes[x], like)
    return as_number(known[trace.output])  # type: ignore[no-any-return]


def _copied(x: Array, given: list[Value], axes: list[int], like: Value) -> Any:
    operation, operands = x.operation, [*map(as_number, given)]
    if isinstance(operation, Constant):
        return Value("constant", (), 1, array=operation.values).named("numbers")
    if isinstance(operation, Elementwise):
        own = operation.name in ("floor", "gelu")
        return Value(operation.name, operands, 1) if own else do(operation.name, *given)
    if isinstance(operation, Reshape):
        return reshape(operands[0], [-1 if n in axes else side for n, side in enumerate(x.shape)])
    if isinstance(operation, Broadcast):
        to = [-side // BATCHES[0] if n in axes else side for n, side in enumerate(x.shape)]
        return Value("broadcast", [*operands, like], 1, to=to)
    if isinstance(operation, Take):
        (table, numbers), count = operands, len(x.operands[0])
        within = (numbers > -count - 1) & (numbers < count)
        rows = Value("take", [table, do("where", within, numbers, 0)], 1)
        shape = [-1 if n in axes else side for n, side in enumerate(x.shape[:-1])]
        return do("where", reshape(as_number(within), (*shape, 1)), rows, np.nan)
    options = {"index": operation.index} if isinstance(operation, Slice) else vars(operation)
    return Value(_NAMES[type(operation)], operands, 1, **options)
