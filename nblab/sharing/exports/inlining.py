"""Copies the graph of a module or a plugin, which is traced for one batch size, into an export."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nblab.compiler.arrays.elementwise import Elementwise
from nblab.compiler.arrays.functions import broadcast_to, reshape
from nblab.compiler.arrays.graph import Array, Constant, Given, boxing, in_order
from nblab.compiler.arrays.operations import Broadcast, MatMul, Reshape, Take
from nblab.compiler.arrays.tracing import BATCHES, Trace, batch_axes, traced
from nblab.compiler.circuit import ArrayFunction
from nblab.sharing.exports.operations import new_graph, simplified

_ARITHMETIC = Given | Constant | Elementwise | Broadcast | MatMul
"""A plugin's function may be written for pandas, where other methods mean something else."""


def module_output(
    function: ArrayFunction, inputs: Sequence[Array], weights: Mapping[str, Array]
) -> Array:
    trace, twin = (function.trace(rows, False) for rows in BATCHES)
    if any(x.operation == Elementwise("noise") for x in in_order([trace.output])):
        raise ValueError("it draws noise even when the net is not learning")
    own = {
        x: reshape(weights[function.arrays[name].name], x.shape)
        for name, (x, *_) in trace.declared.items()
    }
    return _inlined(trace, twin, inputs, own)


def plugin_output(function: Callable[[Any], Any], part: Array) -> Array:
    def forward(x: Array) -> Any:
        result = function(x)
        return result.item() if isinstance(result, np.ndarray) else result

    token = boxing.set(True)
    try:
        trace, twin = (
            traced(Trace("", n, False, None), forward, [part.shape[1:]]) for n in BATCHES
        )
    finally:
        boxing.reset(token)
    plain = all(isinstance(x.operation, _ARITHMETIC) for x in in_order([trace.output]))
    if not plain or trace.output.shape[1:] != part.shape[1:]:
        raise ValueError("it does more than arithmetic on each row")
    return _inlined(trace, twin, [part], {})


def _inlined(
    trace: Trace, twin: Trace, inputs: Sequence[Array], known: dict[Array, Array]
) -> Array:
    """`twin` is the same call with another batch size, which tells the sides that follow it."""
    if (axes := batch_axes([trace.output], [twin.output])) is None:
        raise ValueError("its answer for a row depends on the other rows")
    rows = inputs[0].size // math.prod(trace.inputs[0].shape[1:])
    with new_graph():  # Each has the whole allowance of operations.
        for x, given in zip(trace.inputs, inputs, strict=True):
            known[x] = reshape(given, (rows, *x.shape[1:]))
        for x, own in axes.items():
            if x not in known:
                sides = enumerate(x.shape)
                shape = [side // trace.rows * rows if axis in own else side for axis, side in sides]
                known[x] = _copied(x, [known[each] for each in x.operands], shape)
    return known[trace.output]


def _copied(x: Array, operands: list[Array], shape: list[int]) -> Any:
    match operation := x.operation:
        case Constant():
            return x
        case Reshape():
            return reshape(operands[0], shape)
        case Broadcast():
            return broadcast_to(operands[0], shape)
        case Elementwise(name):
            return broadcast_to(simplified(name, *map(_plain, operands)), shape)
        case Take() if not isinstance(operands[1].operation, Constant):
            # It gives NaN for a number past its table's ends, where the libraries would fail.
            table, numbers = operands
            within = (numbers > -len(table) - 1) & (numbers < len(table))
            taken = operation(table, np.where(within, numbers, 0))
            return np.where(within[..., None], taken, np.nan)
    return operation(*operands)


def _plain(x: Array) -> Any:
    return float(x.operation.values) if type(x.operation) is Constant and not x.shape else x
