"""Symbols stand in for numbers while a formula is traced, and leave a `Graph` of what it did."""

import numbers
import threading
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

Number: TypeAlias = Any
"""A float, an array or a symbol: a formula cannot tell which."""

ELEMENTWISE = frozenset(
    {"add", "subtract", "multiply", "divide", "negative", "power", "absolute", "sign"}
    | {"exp", "log", "log1p", "tanh", "sin", "cos", "sqrt", "maximum", "minimum", "where"}
    | {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
    | {"bitwise_and", "bitwise_or", "invert"}
)
"""What a formula may do to each number, by NumPy's names. It may also draw "noise"."""

ACROSS_UNITS = frozenset({"total", "largest"})
"""What a formula may do to all the units of a row together."""

REWRITTEN: dict[str, Callable[..., Any]] = {
    "positive": lambda x: x,
    "fabs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "expm1": lambda x: np.tanh(x / 2) * (np.exp(x) + 1),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))),
    "logical_and": lambda a, b: a & b,
    "logical_or": lambda a, b: a | b,
    "logical_not": lambda a: ~a,
    "ones_like": lambda _: 1,
    "zeros_like": lambda _: 0,
}
_LARGEST_UNROLLED_POWER = 16
_DEEPEST_BRANCH = 8


class _Branches(threading.local):
    """The way that each `if` on a symbol must go in this call, and the tests met so far."""

    forced: tuple[bool, ...] = ()
    met: "list[Symbol] | None" = None


_branches = _Branches()


class Symbol(NDArrayOperatorsMixin):
    def __init__(self, operation: str, *operands: Any) -> None:
        self.operation = operation
        self.operands = operands

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **_: Any) -> "Symbol":
        # `out` is ignored, so that `x += 1` makes a new value, as it does for a float.
        return applied(function.__name__ if method == "__call__" else method, *operands)

    def __array_function__(self, function: Any, _types: Any, operands: Any, _named: Any) -> Any:
        return applied(function.__name__, *operands)

    def __bool__(self) -> bool:
        met = _branches.met
        if met is None or len(met) == _DEEPEST_BRANCH:
            raise ValueError(
                f"A formula can make at most {_DEEPEST_BRANCH} choices in a row, and cannot loop "
                "on a value. Use where(test, a, b), minimum or maximum."
            )
        met.append(self)
        return _branches.forced[len(met) - 1] if len(met) <= len(_branches.forced) else True

    def __float__(self) -> float:
        raise ValueError(
            "A formula works on many numbers at once, so it cannot turn one into a float. Use "
            "operators and NumPy's functions, such as np.exp."
        )


def every_branch(call: Callable[[], Any], forced: tuple[bool, ...] = ()) -> Any:
    """Call once for each way through the `if`s that test symbols, and join the results."""
    outer = _branches.forced, _branches.met
    met: list[Symbol] = []
    _branches.forced, _branches.met = forced, met
    try:
        result = call()
    finally:
        _branches.forced, _branches.met = outer
    if len(met) <= len(forced):
        return result
    test = met[len(forced)]
    yes, no = (every_branch(call, (*forced, way)) for way in (True, False))
    if isinstance(yes, tuple):
        return tuple(applied("where", test, *pair) for pair in zip(yes, no, strict=True))
    return applied("where", test, yes, no)


def as_symbol(value: Any) -> Symbol:
    if isinstance(value, Symbol):
        return value
    if value is None:
        raise ValueError("A formula must give a number, but it gave None. Is its return missing?")
    if not isinstance(value, numbers.Real):
        raise ValueError(f"A formula works on numbers and returns one, but it met {value!r:.60}.")
    return Symbol("constant", float(value))


def applied(operation: str, *operands: Any) -> Symbol:
    if operation in REWRITTEN:
        return as_symbol(REWRITTEN[operation](*operands))
    if operation == "bitwise_xor":
        raise ValueError("A formula cannot use ^. For a power, write x ** 2.")
    if operation not in ELEMENTWISE:
        allowed = ", ".join(sorted(ELEMENTWISE | REWRITTEN.keys()))
        raise ValueError(f"A formula cannot use {operation}. It can use {allowed}.")
    if operation == "power" and _is_small_whole_number(operands[1]):
        # Multiplying out is faster than exp and log, and right for negative numbers.
        base, times = operands[0], int(operands[1])
        result = base if times else as_symbol(1)
        for _ in range(abs(times) - 1):
            result = result * base
        return as_symbol(1 / result if times < 0 else result)
    symbol = Symbol(operation, *map(as_symbol, operands))
    if (exponent := _exponent_of_softplus(symbol)) is not None:
        return Symbol("where", exponent > 20, exponent, symbol)
    return symbol


def _exponent_of_softplus(symbol: Symbol) -> Symbol | None:
    """The x of log(1 + exp(x)). That is x itself long before exp overflows, at 88."""
    if symbol.operation not in ("log", "log1p"):
        return None
    (inner,) = symbol.operands
    if symbol.operation == "log":
        terms = inner.operands if inner.operation == "add" else ()
        others = [term for term in terms if term.operation != "constant" or term.operands != (1,)]
        inner = others[0] if len(others) == 1 else symbol
    return inner.operands[0] if inner.operation == "exp" else None


def _is_small_whole_number(value: Any) -> bool:
    small = isinstance(value, int | float) and abs(value) <= _LARGEST_UNROLLED_POWER
    return small and value == int(value)


class Operation(NamedTuple):
    """One line of a graph. An "input" has a name as its `value`, and a "constant" a float."""

    operation: str
    operands: tuple[int, ...] = ()
    value: Any = None


NOISE_STEP, NOISE_MIXERS = 0x9E3779B9, (0x7FEB352D, 0x846CA68B)
"""The constants of the hash behind "noise" (Wellons's lowbias32). Every device uses the same."""


def _noise(*counters: Any) -> Any:
    state = np.zeros(np.broadcast_shapes(*map(np.shape, counters), (1,)), np.uint32)
    for counter in counters:
        state = state + np.asarray(counter).astype(np.uint32) + np.uint32(NOISE_STEP)
        for shift, mixer in zip((16, 15), NOISE_MIXERS, strict=True):
            state = (state ^ (state >> shift)) * np.uint32(mixer)
        state ^= state >> 16
    return (state >> 8).astype(np.float32) * np.float32(2**-24)


ON_ARRAYS: dict[str, Callable[..., Any]] = {
    "total": lambda x: np.sum(x, axis=-1, keepdims=True),
    "largest": lambda x: np.max(x, axis=-1, keepdims=True),
    "noise": _noise,
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "invert": np.logical_not,
}


@dataclass(frozen=True)
class Graph:
    """What a formula does, as steps that each use only earlier steps.

    A truth counts as 1 or 0, and any number but 0 as true.
    """

    steps: tuple[Operation, ...]
    results: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, results: Mapping[str, Number]) -> "Graph":
        """The steps behind some symbols. Equal steps are made once."""
        steps: dict[Operation, int] = {}
        seen: dict[int, tuple[Symbol, int]] = {}  # Holds each symbol, or its id could be reused.

        def place(symbol: Symbol) -> int:
            if id(symbol) not in seen:
                if symbol.operation in ("input", "constant"):
                    step = Operation(symbol.operation, value=symbol.operands[0])
                else:
                    step = Operation(symbol.operation, tuple(map(place, symbol.operands)))
                seen[id(symbol)] = symbol, steps.setdefault(step, len(steps))
            return seen[id(symbol)][1]

        placed = tuple((name, place(as_symbol(value))) for name, value in results.items())
        return cls(tuple(steps), placed)

    @property
    def inputs(self) -> list[str]:
        return [step.value for step in self.steps if step.operation == "input"]

    def reductions(self) -> Iterator[tuple[int, Operation]]:
        """The steps that need a whole row, with their places, in an order that works."""
        return ((i, step) for i, step in enumerate(self.steps) if step.operation in ACROSS_UNITS)

    def invariants(self, scalars: Container[str]) -> list[int]:
        """The steps that are the same for every row and unit, if the inputs `scalars` are."""
        found: list[int] = []
        for place, step in enumerate(self.steps):
            varies = step.operation == "input" and step.value not in scalars
            if not (varies or step.operation in ACROSS_UNITS) and set(step.operands) <= set(found):
                found.append(place)
        return found

    def evaluate(self, place: int, known: dict[int, Any], perform: Callable[..., Any]) -> Any:
        """The value of one step, by `perform(step, *operands)`. Adds what it finds to `known`."""
        if place not in known:
            step = self.steps[place]
            known[place] = perform(step, *(self.evaluate(i, known, perform) for i in step.operands))
        return known[place]

    def compute(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The results for NumPy arrays or floats."""

        def perform(step: Operation, *operands: Any) -> Any:
            if step.operation in ("input", "constant"):
                return inputs[step.value] if step.operation == "input" else step.value
            result = (ON_ARRAYS.get(step.operation) or getattr(np, step.operation))(*operands)
            return result.astype(np.float32) if result.dtype == bool else result

        known: dict[int, Any] = {}
        with np.errstate(all="ignore"):
            return {name: self.evaluate(place, known, perform) for name, place in self.results}
