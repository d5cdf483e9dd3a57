"""NumPy's functions on traced arrays, each said with the few operations that a graph has.

A function's name and parameters are NumPy's. Those that shadow a built-in end in an underscore.
"""

import math
import numbers
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import groupby
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from nblab.compiler.arrays.elementwise import TRUTHS, AlongLines, Elementwise, Max, Softmax, Sum
from nblab.compiler.arrays.graph import FUNCTIONS, Array, as_array
from nblab.compiler.arrays.operations import (
    Broadcast,
    Concatenate,
    MatMul,
    Reshape,
    Slice,
    Take,
    Transpose,
)
from nblab.kernels.symbols import ELEMENTWISE, REWRITTEN


def numpy_function(function: Callable[..., Any]) -> Callable[..., Any]:
    FUNCTIONS[function.__name__.removesuffix("_")] = function
    return function


def _sides(shape: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))


# Each number


def elementwise(name: str, *given: Any) -> Any:
    """Broadcasting is put off until after it, so that no number is computed twice."""
    operands, operation = [*map(as_array, given)], Elementwise(name)
    shape = operation.shape(*(each.shape for each in operands))
    cores = (x.operands[0] if isinstance(x.operation, Broadcast) else x for x in operands)
    return broadcast_to(operation(*cores), shape)


FUNCTIONS.update({name: partial(elementwise, name) for name in (*ELEMENTWISE, "floor")})
FUNCTIONS.update(REWRITTEN)
FUNCTIONS.update(
    copy=lambda x: x,
    ceil=lambda x: -np.floor(-x),
    trunc=lambda x: np.sign(x) * np.floor(abs(x)),
    floor_divide=lambda a, b: np.floor(a / b),
    remainder=lambda a, b: a - b * np.floor(a / b),
    exp2=lambda x: np.exp(x * math.log(2)),
    log2=lambda x: np.log(x) / math.log(2),
    log10=lambda x: np.log(x) / math.log(10),
    tan=lambda x: np.sin(x) / np.cos(x),
    sinh=lambda x: (np.exp(x) - np.exp(-x)) / 2,
    cosh=lambda x: (np.exp(x) + np.exp(-x)) / 2,
    hypot=lambda a, b: np.sqrt(a * a + b * b),
    expit=lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    isnan=lambda x: np.not_equal(x, x),
    shape=lambda x: x.shape,
    ndim=lambda x: x.ndim,
    size=lambda x, axis=None: x.size if axis is None else x.shape[axis],
    full_like=lambda x, fill_value, dtype=None: broadcast_to(fill_value, x.shape),
    zeros_like=lambda x, dtype=None: broadcast_to(0, x.shape),
    ones_like=lambda x, dtype=None: broadcast_to(1, x.shape),
)


@numpy_function
def power(base: Any, exponent: Any) -> Any:
    """Multiplying is faster than exp and log, and right for negative numbers."""
    if isinstance(exponent, numbers.Real) and (times := float(exponent)) <= 0:
        return 1 / power(base, -times) if times else np.ones_like(base)
    if isinstance(exponent, numbers.Real) and times == 0.5:
        return np.sqrt(base)
    if isinstance(exponent, numbers.Real) and times.is_integer():
        half = power(base * base, times // 2) if times > 1 else None
        return base if half is None else half * base if times % 2 else half
    return elementwise("power", base, exponent)


@numpy_function
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:  # noqa: A002
    low, high = a_min if min is None else min, a_max if max is None else max
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@numpy_function
def round_(a: Array, decimals: int = 0) -> Any:
    """A half goes to the even side."""
    shifted = a * 10.0**decimals + 0.5
    up = np.floor(shifted)
    return (up - (up == shifted) * (up % 2)) / 10.0**decimals


@numpy_function
def astype(x: Array, dtype: Any, copy: bool = True) -> Any:
    kind = np.dtype(dtype).kind
    return x != 0 if kind == "b" else np.trunc(x) if kind in "iu" else x * 1


# Arrangement


@numpy_function
def reshape(a: Any, shape: Any) -> Any:
    a, sides = as_array(a), _sides(shape)
    rest = -math.prod(sides)
    if sides.count(-1) == 1 and rest > 0 and a.size % rest == 0:
        sides = tuple(a.size // rest if side == -1 else side for side in sides)
    Reshape(sides).shape(a.shape)
    a = a.operands[0] if isinstance(a.operation, Reshape) else a
    return a if sides == a.shape else Reshape(sides)(a)


@numpy_function
def transpose(a: Array, axes: Any = None) -> Any:
    order = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError(f"an array shaped {a.shape} has {a.ndim} axes to order, not {len(order)}")
    if isinstance(earlier := a.operation, Transpose):
        a, order = a.operands[0], tuple(earlier.order[axis] for axis in order)
    return a if order == tuple(range(a.ndim)) else Transpose(order)(a)


@numpy_function
def broadcast_to(array: Any, shape: Any) -> Any:
    array, sides = as_array(array), _sides(shape)
    Broadcast(sides).shape(array.shape)
    array = array.operands[0] if isinstance(array.operation, Broadcast) else array
    return array if sides == array.shape else Broadcast(sides)(array)


def _outline(a: Any) -> np.ndarray:
    """An array of that shape which takes no memory, for NumPy to work out shapes with."""
    return np.broadcast_to(np.int8(0), np.shape(a))


def _by_reshaping(name: str, a: Any, *values: Any, **named: Any) -> Any:
    return reshape(a, getattr(np, name)(_outline(a), *values, **named).shape)


def _by_transposing(name: str, a: Array, *values: Any, **named: Any) -> Any:
    labelled = np.broadcast_to(np.int8(0), range(a.ndim))  # Each side tells its axis.
    return transpose(a, getattr(np, name)(labelled, *values, **named).shape)


for _name in ("expand_dims", "squeeze", "atleast_1d", "atleast_2d"):
    FUNCTIONS[_name] = partial(_by_reshaping, _name)
for _name in ("swapaxes", "moveaxis", "matrix_transpose"):
    FUNCTIONS[_name] = partial(_by_transposing, _name)


@numpy_function
def ravel(a: Array) -> Any:
    return reshape(a, -1)


@numpy_function
def getitem(a: Array, index: Any) -> Any:
    parts = list(index) if isinstance(index, tuple) else [index]
    used = sum(part is not None and part is not ... for part in parts)
    if used > a.ndim:
        raise ValueError(f"an array shaped {a.shape} cannot take {used} indices")
    dots = next((place for place, part in enumerate(parts) if part is ...), len(parts))
    parts[dots : dots + 1] = [slice(None)] * (a.ndim - used)
    places: list[range | None] = []
    shape: list[int] = []
    arrays: list[tuple[int, Any]] = []
    for part in parts:
        if part is None:
            shape.append(1)
            continue
        axis = len(places)
        kept = every = range(a.shape[axis])
        if isinstance(part, numbers.Integral):
            if not -len(every) <= int(part) < len(every):
                raise ValueError(f"axis {axis} of an array shaped {a.shape} has no index {part}")
            kept = every[int(part) :][:1]
        elif isinstance(part, slice):
            shape.append(len(kept := every[part]))
        else:
            arrays.append((len(shape), part))
            shape.append(len(every))
        places.append(None if kept == every else kept)
    sliced = a if places == [None] * a.ndim else Slice(tuple(places))(a)
    if not arrays:
        return reshape(sliced, shape)
    fancy = [n for n, part in enumerate(parts) if not isinstance(part, slice | None)]
    if len(arrays) > 1 or fancy[-1] - fancy[0] >= len(fancy):
        raise ValueError("only one index can be an array. Index twice, or use np.take_along_axis")
    return take(reshape(sliced, shape), arrays[0][1], arrays[0][0])


@numpy_function
def take(a: Any, indices: Any, axis: int | None = None) -> Any:
    a, axis = (ravel(a), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    if not isinstance(indices, Array):  # NumPy checks them, and reads a mask.
        indices = np.arange(a.shape[axis])[np.asarray(indices)]
    elif isinstance(indices.operation, Elementwise) and indices.operation.name in TRUTHS:
        raise ValueError("picking by a mask would give a shape that varies. Use np.where")
    table, count = np.moveaxis(a, axis, 0), np.ndim(indices)
    taken = reshape(
        Take()(reshape(table, (len(table), -1)), indices), np.shape(indices) + table.shape[1:]
    )
    return np.moveaxis(taken, range(count), range(axis, axis + count))


@numpy_function
def take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Any:
    lines, wanted = (np.moveaxis(each, axis, -1) for each in (arr, indices))
    count = lines.shape[-1]
    chosen = np.where(wanted < 0, wanted + count, wanted)[..., None] == np.arange(count)
    return np.moveaxis(np.where(chosen, lines[..., None, :], 0).sum(axis=-1), -1, axis)


@numpy_function
def concatenate(arrays: Sequence[Any], axis: int = 0) -> Any:
    parts = [as_array(each) for each in arrays if np.size(each)]
    axis = normalize_axis_index(axis, parts[0].ndim)
    return Concatenate(axis)(*parts) if len(parts) > 1 else parts[0]


@numpy_function
def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    return concatenate([np.expand_dims(each, axis) for each in arrays], axis)


@numpy_function
def hstack(tup: Sequence[Any]) -> Any:
    return concatenate(tup, min(1, np.ndim(tup[0]) - 1))


def _along(axis: int, ndim: int, part: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * normalize_axis_index(axis, ndim), part)


def _split(name: str, ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    runs = getattr(np, name)(np.arange(ary.shape[axis]), indices_or_sections)
    return [ary[_along(axis, ary.ndim, slice(run[0], run[-1] + 1))] for run in runs]


FUNCTIONS.update({name: partial(_split, name) for name in ("split", "array_split")})


@numpy_function
def unstack(x: Any, axis: int = 0) -> tuple[Any, ...]:
    return tuple(np.moveaxis(x, axis, 0))


@numpy_function
def flip(m: Array, axis: Any = None) -> Any:
    axes = _axes(m, axis)
    return m[tuple(slice(None, None, -1 if each in axes else 1) for each in range(m.ndim))]


@numpy_function
def roll(a: Array, shift: int, axis: int) -> Any:
    cut = -shift % a.shape[axis]
    return concatenate(np.split(a, [cut], axis)[::-1], axis) if cut else a


@numpy_function
def pad(array: Array, pad_width: Any, mode: str = "constant", constant_values: float = 0) -> Any:
    for axis, ends in enumerate(np.broadcast_to(pad_width, (array.ndim, 2)).tolist()):
        if mode == "constant":
            sides = array.shape[:axis], array.shape[axis + 1 :]
            before, after = (np.full((*sides[0], n, *sides[1]), constant_values) for n in ends)
            array = concatenate([before, array, after], axis)
        elif mode not in ("edge", "reflect", "symmetric", "wrap"):
            raise ValueError(f"np.pad cannot use the mode {mode!r} here")
        elif any(ends):
            array = take(array, np.pad(np.arange(array.shape[axis]), ends, mode), axis)  # type: ignore[call-overload]
    return array


@numpy_function
def repeat(a: Array, repeats: int, axis: int | None = None) -> Any:
    a, axis = (ravel(a), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    before, after = a.shape[: axis + 1], a.shape[axis + 1 :]
    copies = broadcast_to(reshape(a, (*before, 1, *after)), (*before, repeats, *after))
    return reshape(copies, (*before[:-1], -1, *after))


@numpy_function
def tile(a: Array, reps: Any) -> Any:
    times = (1,) * (a.ndim - len(_sides(reps))) + _sides(reps)
    pairs = list(zip(times, (1,) * (len(times) - a.ndim) + a.shape, strict=True))
    spaced = reshape(a, [n for _, side in pairs for n in (1, side)])
    copies = broadcast_to(spaced, [n for pair in pairs for n in pair])
    return reshape(copies, [count * side for count, side in pairs])


@numpy_function
def tril(m: Array, k: int = 0) -> Any:
    return np.where(np.tri(m.shape[-2], m.shape[-1], k), m, 0)


@numpy_function
def triu(m: Array, k: int = 0) -> Any:
    return np.where(np.tri(m.shape[-2], m.shape[-1], k - 1), 0, m)


@numpy_function
def diff(a: Array, axis: int = -1) -> Any:
    return a[_along(axis, a.ndim, slice(1, None))] - a[_along(axis, a.ndim, slice(-1))]


@numpy_function
def sliding_window_view(x: Array, window_shape: int, axis: int) -> Any:
    places = x.shape[axis] - window_shape + 1
    return stack([x[_along(axis, x.ndim, slice(k, k + places))] for k in range(window_shape)], -1)


# Reductions


def _axes(a: Array, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)


def _on_last_axis(operation: AlongLines, a: Array, axis: int) -> Any:
    return np.swapaxes(operation(np.swapaxes(a, axis, -1)), axis, -1)


def _reduced(result: Any, a: Array, axes: Sequence[int], keepdims: bool) -> Any:
    sides = [1 if axis in axes else side for axis, side in enumerate(a.shape)]
    return reshape(result, sides if keepdims else np.delete(sides, axes).tolist())


@numpy_function
def sum_(a: Array, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Along any axis but the last, a sum is a product with ones."""
    axes, result = _axes(a, axis), a
    if a.ndim - 1 in axes and a.shape[-1] > 1:
        result = Sum()(a)
    leading = groupby(range(a.ndim - 1), lambda each: each in axes)
    runs = [(summed, math.prod(a.shape[each] for each in run)) for summed, run in leading]
    result = reshape(result, [side for _, side in runs] + [-1])
    for place, (summed, side) in enumerate(runs):
        if summed and side > 1:
            result = np.swapaxes(np.ones((1, side)) @ np.swapaxes(result, place, -2), place, -2)
    return _reduced(result, a, axes, keepdims)


@numpy_function
def mean(a: Array, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = math.prod(a.shape[each] for each in _axes(a, axis))
    return sum_(a, axis, keepdims=keepdims) * (1 / count)


@numpy_function
def var(a: Array, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    count = math.prod(a.shape[each] for each in _axes(a, axis))
    squares = (a - mean(a, axis, keepdims=True)) ** 2
    return sum_(squares, axis, keepdims=keepdims) * (1 / max(count - ddof, 1))


@numpy_function
def max_(a: Array, axis: Any = None, *, keepdims: bool = False) -> Any:
    axes = _axes(a, axis)
    result = reduce(partial(_on_last_axis, Max()), sorted(axes, reverse=True), a)
    return _reduced(result, a, axes, keepdims)


@numpy_function
def argmax(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Any:
    if axis is None:
        return _reduced(argmax(ravel(a), 0), a, range(a.ndim), keepdims)
    places = np.moveaxis(np.arange(a.shape[axis]).reshape([-1] + [1] * (a.ndim - 1)), 0, axis)
    is_largest = a == max_(a, axis, keepdims=True)
    return -max_(np.where(is_largest, -places, -np.inf), axis, keepdims=keepdims)


@numpy_function
def cumsum(a: Array, axis: int | None = None) -> Any:
    a, axis = (ravel(a), 0) if axis is None else (a, axis)
    return np.swapaxes(np.swapaxes(a, axis, -1) @ np.tri(a.shape[axis]).T, axis, -1)


@numpy_function
def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:  # noqa: A002
    if ord is not None and (ord not in (1, 2) or len(_axes(x, axis)) > 1):
        raise ValueError("np.linalg.norm can have ord=1 or ord=2 here, along one axis")
    if ord == 1:
        return sum_(abs(x), axis, keepdims=keepdims)
    return np.sqrt(sum_(x * x, axis, keepdims=keepdims))


FUNCTIONS.update(
    std=lambda *values, **named: np.sqrt(var(*values, **named)),
    min=lambda a, *values, **named: -max_(-a, *values, **named),
    argmin=lambda a, *values, **named: argmax(-a, *values, **named),
    any=lambda a, *values, **named: max_(a != 0, *values, **named) > 0,
    all=lambda a, *values, **named: max_(a == 0, *values, **named) == 0,
)
FUNCTIONS.update(amax=max_, amin=FUNCTIONS["min"], rint=round_, around=round_)


def softmax(x: Any, axis: int = -1) -> Any:
    """Turns the numbers along an axis into probabilities, in a module or on a NumPy array.

    >>> softmax(np.log([1.0, 3.0]))
    array([0.25, 0.75])
    """
    if isinstance(x, Array):
        return _on_last_axis(Softmax(), x, axis)
    return np.swapaxes(Softmax().compute(np.swapaxes(x, axis, -1)), axis, -1)


def gelu(x: Array) -> Any:
    """x times the chance that a standard normal number is below it."""
    return elementwise("gelu", x)


# Products


@numpy_function
def matmul(left: Any, right: Any) -> Any:
    a, b = as_array(left), as_array(right)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[max(-2, -b.ndim)]:
        raise ValueError(
            f"arrays shaped {a.shape} and {b.shape} cannot be multiplied as matrices. The first "
            "needs as many columns as the second has rows"
        )
    if b.ndim == 1:
        return matmul(a, b[:, None])[..., 0]
    if b.ndim == 2:  # One large product is quicker than a stack of small ones.
        return reshape(MatMul()(reshape(a, (-1, len(b))), b), (*a.shape[:-1], b.shape[1]))
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :]
    stacked = Elementwise("multiply").shape(a.shape[:-2], b.shape[:-2])
    return MatMul()(*(broadcast_to(each, stacked + each.shape[-2:]) for each in (a, b)))


@numpy_function
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_array(a), as_array(b)
    own, other = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(_sides, axes)
    a = np.moveaxis(a, own, range(-len(own), 0))
    b = np.moveaxis(b, other, range(len(other)))
    kept, shared = a.shape[: a.ndim - len(own)], a.shape[a.ndim - len(own) :]
    if shared != b.shape[: len(own)]:
        raise ValueError(f"axes of the sizes {shared} and {b.shape[: len(own)]} do not match")
    product = reshape(a, (*kept, -1)) @ reshape(b, (math.prod(shared), -1))
    return reshape(product, kept + b.shape[len(own) :])


@numpy_function
def dot(a: Any, b: Any) -> Any:
    return tensordot(a, b, (-1, max(-2, -np.ndim(b)))) if np.ndim(a) and np.ndim(b) else a * b


@numpy_function
def outer(a: Any, b: Any) -> Any:
    return reshape(a, (-1, 1)) * reshape(b, -1)


@numpy_function
def vecdot(a: Any, b: Any, axis: int = -1) -> Any:
    return sum_(a * b, axis)


@numpy_function
def einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Any:
    """From left to right, each pair as one stack of matrix products."""
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    arrays, written = [*map(as_array, operands)], given.split(",")
    if len(written) != len(arrays):
        raise ValueError(f"{subscripts!r} names {len(written)} arrays, not {len(arrays)}")
    spare = [x.ndim - len(own.replace("...", "")) for x, own in zip(arrays, written, strict=True)]
    dots = "012345678"[: max(spare)]
    letters = [
        own.replace("...", dots[len(dots) - n :]) for own, n in zip(written, spare, strict=True)
    ]
    once = sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1)
    wanted = wanted.replace("...", dots) if arrow else dots + "".join(once)
    sizes: dict[str, int] = {}
    for x, own in zip(arrays, letters, strict=True):
        pairs = zip(own, x.shape, strict=False)
        if not len(set(own)) == len(own) == x.ndim or any(
            sizes.setdefault(letter, side) != side for letter, side in pairs
        ):
            shapes = " and ".join(str(each.shape) for each in arrays)
            raise ValueError(f"{subscripts!r} does not fit arrays shaped {shapes}")

    def arranged(x: Array, own: str, *groups: str) -> Any:
        """Summed over the letters that no group has, with one axis for each group."""
        order = "".join(groups)
        x = sum_(x, tuple(place for place, letter in enumerate(own) if letter not in order))
        x = transpose(x, [[letter for letter in own if letter in order].index(k) for k in order])
        return reshape(x, [math.prod(sizes[letter] for letter in group) for group in groups])

    result, own = arrays[0], letters[0]
    for place, other in enumerate(letters[1:], 1):
        later = wanted + "".join(letters[place + 1 :])
        stacked = "".join(k for k in own if k in other and k in later)
        summed = "".join(k for k in own if k in other and k not in later)
        down = "".join(k for k in own if k not in other and k in later)
        across = "".join(k for k in other if k not in own and k in later)
        a = arranged(result, own, *stacked, down, summed)
        b = arranged(arrays[place], other, *stacked, summed, across)
        own = stacked + down + across
        result = reshape(a @ b, [sizes[letter] for letter in own])
    return arranged(result, own, *wanted)
