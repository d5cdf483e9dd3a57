"""Reverse-mode differentiation: adds the gradients to a graph, as more arrays."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from nblab.compiler.arrays.elementwise import Fusible
from nblab.compiler.arrays.graph import Array, Shape, as_array, in_order
from nblab.compiler.arrays.operations import Accumulate, Broadcast


def gradients(seeds: Sequence[tuple[Array, Array]], inputs: Sequence[Array]) -> dict[Array, Array]:
    """`seeds` are results, each with the gradient at it. An input with no effect is left out."""
    order, varying = in_order(result for result, _ in seeds), set(inputs)
    for array in order:
        if not varying.isdisjoint(array.operands):
            varying.add(array)
    terms: dict[Array, list[Array]] = defaultdict(list)
    for result, gradient in seeds:
        terms[result].append(gradient)

    for array in reversed(order):
        if array in terms and array in varying and array.operands:
            parts = array.operation.derive(_sum(terms.pop(array)), array, *array.operands)
            for operand, part in zip(array.operands, parts, strict=True):
                if part is not None and operand in varying:
                    terms[operand].append(_summed_to(as_array(part), operand.shape))
    return {array: _sum(terms[array]) for array in inputs if array in terms}


def _sum(terms: list[Array]) -> Array:
    """Formulas are added within their kernel. The rest, such as products, add as they write."""
    formulas = [term for term in terms if isinstance(term.operation, Fusible | Broadcast)]
    others = [term for term in terms if not isinstance(term.operation, Fusible | Broadcast)]
    written = [Accumulate()(*others)] if len(others) > 1 else others
    return reduce(operator.add, formulas + written)


def _summed_to(gradient: Array, shape: Shape) -> Array:
    """A number that was broadcast has been used many times, and gets the gradient of each use."""
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    axes = [axis for axis, side in enumerate(padded) if side != gradient.shape[axis]]
    return gradient.sum(axis=tuple(axes), keepdims=True).reshape(shape)  # type: ignore[no-any-return]
