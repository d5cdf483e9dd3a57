"""An `Array` stands in for NumPy's while a module is traced, and remembers how it was made."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

Shape = tuple[int, ...]

MOST_OPERATIONS = 100_000

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""What each of NumPy's functions does to traced arrays, by name. `functions.py` fills it."""

made: ContextVar[dict[Any, "Array"]] = ContextVar("made")
"""The arrays of the graph being traced, so that the same step is made only once."""

boxing: ContextVar[bool] = ContextVar("boxing", default=False)
"""Whether np.asarray may wrap an array in one of NumPy's, as an exported plugin's code does."""


class Operation:
    """One kind of step in a graph, with its settings."""

    def shape(self, *operands: Shape) -> Shape:
        """The result's shape, or a ValueError that says why there is none."""
        raise NotImplementedError

    def compute(self, *operands: Any) -> Any:
        """The result, from NumPy arrays."""
        raise NotImplementedError

    def derive(self, g: "Array", y: "Array", *operands: "Array") -> Iterable[Any]:
        """From the gradient `g` at the result `y`, that at each operand. None stands for 0."""
        raise NotImplementedError

    def crosses(self, *operands: Shape) -> Iterable[int]:
        """The axes of its first operand along which it combines numbers, or picks among them."""
        return ()

    def __call__(self, *given: Any) -> "Array":
        operands = tuple(map(as_array, given))
        known, key = made.get(), (self, *operands)
        if key not in known:
            if len(known) == MOST_OPERATIONS:
                raise ValueError(f"it takes more than {MOST_OPERATIONS:,} operations")
            known[key] = Array(self, operands, self.shape(*(each.shape for each in operands)))
        return known[key]


@dataclass(frozen=True)
class Given(Operation):
    """A value that comes from outside: an input, a weight or a gradient."""

    role: str
    name: Any


@dataclass(eq=False)
class Constant(Operation):
    values: np.ndarray

    def compute(self, *operands: Any) -> Any:
        return self.values


def _method(name: str) -> Any:
    return lambda self, *values, **named: call(name, self, *values, **named)


def _taking_a_shape(name: str) -> Any:
    """As in x.reshape(2, 3) or x.reshape((2, 3))."""
    return lambda self, *sides: call(name, self, sides[0] if len(sides) == 1 else sides or None)


def _refusing(reason: str) -> Any:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise ValueError(reason)

    return refuse


class Array(NDArrayOperatorsMixin):
    """It has a shape and no numbers. Truths are 1 and 0."""

    dtype: np.dtype = np.dtype(np.float32)
    name = ""
    """What an export calls it."""

    def __init__(self, operation: Operation, operands: "tuple[Array, ...]", shape: Shape) -> None:
        if 0 in shape:
            raise ValueError(f"an array shaped {shape} is empty")
        self.operation, self.operands, self.shape = operation, operands, shape

    def named(self, name: str) -> "Array":
        """It keeps the first name that it is given."""
        self.name = self.name or name
        return self

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    T = property(_method("transpose"))
    mT = property(_method("matrix_transpose"))  # noqa: N815
    reshape, transpose = _taking_a_shape("reshape"), _taking_a_shape("transpose")
    sum, mean, var, std, max, min = map(_method, ("sum", "mean", "var", "std", "max", "min"))
    argmax, argmin, any, all = map(_method, ("argmax", "argmin", "any", "all"))
    cumsum, dot, clip, round, astype = map(_method, ("cumsum", "dot", "clip", "round", "astype"))
    swapaxes, squeeze, take, repeat = map(_method, ("swapaxes", "squeeze", "take", "repeat"))
    ravel = flatten = _method("ravel")
    copy, __getitem__ = _method("copy"), _method("getitem")

    __bool__ = _refusing("`if` cannot look at an array's numbers. Use np.where(test, a, b)")
    __setitem__ = _refusing("an array cannot be written into. Use np.where or np.concatenate")
    __float__ = __int__ = __index__ = _refusing(
        "the numbers are not known yet, so they cannot go into a plain array or a Python number. "
        "Use NumPy's functions on whole arrays, such as np.exp(x), np.stack(parts) or table[x] "
        "with a table from self.weight"
    )

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        if not boxing.get():
            self.__float__()
        box = np.empty((), object)
        box[()] = self
        return box

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **named: Any) -> Any:
        # `x += 1` makes a new value, but an array of NumPy's cannot take one.
        if not all(isinstance(each, Array) for each in named.pop("out", ())):
            raise ValueError("a plain array cannot be changed in place. Write a = a + b")
        name = function.__name__ if method == "__call__" else f"{function.__name__}.{method}"
        return call(name, *operands, **named)

    def __array_function__(self, function: Any, _types: Any, operands: Any, named: Any) -> Any:
        return call(function.__name__, *operands, **named)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"an array has no {name} here. Write it with NumPy's functions")

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return (self[place] for place in range(len(self)))

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<array shaped {self.shape}>"


def call(name: str, *operands: Any, **named: Any) -> Any:
    if name not in FUNCTIONS:
        raise ValueError(f"{name} is not among the functions that a module can use")
    return FUNCTIONS[name](*operands, **named)


def as_array(value: Any) -> Array:
    """A constant keeps only what varies, so np.zeros((batch, n)) is the same for any batch."""
    if isinstance(value, Array):
        return value
    values = np.asarray(value)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"expected an array or a number, but met {value!r:.60}")
    shape, values = values.shape, values.astype(np.float64)
    for axis in range(values.ndim if values.size else 0):
        first = values.take([0], axis)
        values = first if (values == first).all() else values
    values = values.reshape(()) if values.size == 1 else values
    constant = Array(Constant(values), (), values.shape)
    return call("broadcast_to", constant, shape) if shape != values.shape else constant


def in_order(results: Iterable[Array], known: Container[Array] = ()) -> list[Array]:
    """All that the results depend on, operands first. Nothing behind a `known` array is listed."""
    order: dict[Array, None] = {}
    waiting = [(result, False) for result in reversed([*results])]
    while waiting:
        array, expanded = waiting.pop()
        if expanded or array in known:
            order[array] = None
        elif array not in order:
            waiting += [(array, True), *((each, False) for each in reversed(array.operands))]
    return [*order]


def evaluate(results: Iterable[Array], given: Mapping[Array, Any]) -> dict[Array, Any]:
    """The values of the results and of all before them, computed by NumPy."""
    values = dict(given)
    with np.errstate(all="ignore"):
        for array in in_order(results, given):
            if array not in values:
                values[array] = array.operation.compute(*(values[each] for each in array.operands))
    return values
