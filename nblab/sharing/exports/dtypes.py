"""Gives each array of an export a dtype, since ONNX and PyTorch do not mix them as NumPy does.

A table's columns are float64 until they reach the net. A constant takes the dtype that suits.
"""

from functools import cache

import numpy as np

from nblab.compiler.arrays.elementwise import TRUTHS, Elementwise
from nblab.compiler.arrays.graph import Array, Constant, in_order
from nblab.compiler.arrays.operations import Take, View
from nblab.sharing.exports.operations import FLOAT32, FLOAT64, Cast, Loop, Typed

BOOL, INT64 = np.dtype(bool), np.dtype(np.int64)

_LOGIC = {"bitwise_and", "bitwise_or", "invert"}


def precision(x: Array) -> np.dtype:
    return _precisions([x])[x]


def cast(x: Array, dtype: np.dtype) -> Array:
    return x if precision(x) == dtype else Cast(dtype)(x)


def assign_dtypes(results: list[Array]) -> None:
    """Set `dtype` throughout the graph, and put in a cast wherever an operand needs another."""

    @cache
    def converted(x: Array, dtype: np.dtype) -> Array:
        if type(x.operation) is Constant:
            twin = Array(x.operation, (), x.shape).named(x.name)
        else:
            twin = Array(Cast(dtype), (x,), x.shape)
        twin.dtype = dtype
        return twin

    for x, floats in _precisions(results).items():
        x.dtype = BOOL if is_truth(x) else floats
        if not isinstance(x.operation, Typed):
            pairs = zip(x.operands, _wanted(x, floats), strict=True)
            x.operands = tuple(a if a.dtype == dtype else converted(a, dtype) for a, dtype in pairs)


def function_name(x: Array) -> str:
    return x.operation.name if isinstance(x.operation, Elementwise) else ""


def is_truth(x: Array) -> bool:
    while isinstance(x.operation, View):
        (x,) = x.operands
    return function_name(x) in TRUTHS or function_name(x) == "isnan"


def _precisions(results: list[Array]) -> dict[Array, np.dtype]:
    """The floats in which each array is worked out, operands first."""
    found: dict[Array, np.dtype] = {}
    for x in in_order(results):
        if isinstance(operation := x.operation, Typed):
            found[x] = operation.dtype
        elif isinstance(operation, Loop):
            found[x] = found[operation.split(x.operands)[1]]
        else:
            numbers = [a for a in x.operands if not (is_truth(a) or type(a.operation) is Constant)]
            found[x] = FLOAT64 if FLOAT64 in [found[a] for a in numbers or x.operands] else FLOAT32
    return found


def _wanted(x: Array, floats: np.dtype) -> list[np.dtype]:
    """The dtype of each of its operands."""
    if isinstance(loop := x.operation, Loop):
        for each in (*loop.parts, *loop.memories):  # The body may leave one unused.
            each.dtype = precision(each)
        return [*(a.dtype for a in loop.parts), floats, *(a.dtype for a in loop.memories)]
    if isinstance(x.operation, Take):
        return [floats, INT64]
    if isinstance(x.operation, View):
        return [x.dtype]
    tests = len(x.operands) if function_name(x) in _LOGIC else int(function_name(x) == "where")
    return [BOOL] * tests + [floats] * (len(x.operands) - tests)
