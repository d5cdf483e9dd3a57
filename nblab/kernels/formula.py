"""Formulas: plain functions of operators and NumPy's element-wise functions.

Called on arrays, a formula computes. Called on symbols, it leaves a `Graph` of what it would
have done, from which every device makes its own kernel.
"""

import inspect
import numbers
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import exp, log, log1p, maximum, minimum, sign, sqrt, tanh, where
from numpy.lib.mixins import NDArrayOperatorsMixin

__all__ = ["exp", "log", "log1p", "maximum", "minimum", "sign", "sqrt", "tanh", "where"]
__all__ += ["Formula", "Graph", "Number", "Step", "Symbol", "formula", "largest", "total"]

Number: TypeAlias = Any
"""A float, an array or a symbol: a formula cannot tell which."""

ELEMENTWISE = frozenset(
    {"add", "subtract", "multiply", "divide", "negative", "power", "absolute", "sign"}
    | {"exp", "log", "log1p", "tanh", "sqrt", "maximum", "minimum", "where"}
    | {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
    | {"bitwise_and", "bitwise_or", "invert"}
)
"""What a formula may do to each number, by NumPy's names."""

ACROSS_UNITS = frozenset({"total", "largest"})
"""What a formula may do to all the units of a row together."""

_LARGEST_UNROLLED_POWER = 16


class Symbol(NDArrayOperatorsMixin):
    """Stands in for a number while a formula is traced."""

    def __init__(self, operation: str, *operands: Any) -> None:
        self.operation = operation
        self.operands = operands

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **_: Any) -> "Symbol":
        # `out` is ignored, so that `x += 1` makes a new value, as it does for a float.
        return _applied(function.__name__ if method == "__call__" else method, operands)

    def __array_function__(self, function: Any, _types: Any, operands: Any, _named: Any) -> Any:
        return _applied(function.__name__, operands)

    def __bool__(self) -> bool:
        raise ValueError(
            "A formula works on many numbers at once, so it cannot choose with if, and, or, "
            "min or max. Use where(test, a, b), &, |, minimum or maximum."
        )


def _symbol(value: Any) -> Symbol:
    if isinstance(value, Symbol):
        return value
    if not isinstance(value, numbers.Real):
        raise ValueError(f"A formula works on single numbers, but it met {value!r:.60}.")
    return Symbol("constant", float(value))


def _applied(operation: str, operands: tuple[Any, ...]) -> Symbol:
    if operation not in ELEMENTWISE:
        allowed = ", ".join(sorted(ELEMENTWISE))
        raise ValueError(f"A formula cannot use {operation}. It can use {allowed}.")
    if operation == "power" and _is_small_whole_number(operands[1]):
        # Multiplying out is faster than exp and log, and right for negative numbers.
        base, times = operands[0], int(operands[1])
        result = base if times else _symbol(1)
        for _ in range(abs(times) - 1):
            result = result * base
        return _symbol(1 / result if times < 0 else result)
    return Symbol(operation, *map(_symbol, operands))


def _is_small_whole_number(value: Any) -> bool:
    small = isinstance(value, int | float) and abs(value) <= _LARGEST_UNROLLED_POWER
    return small and value == int(value)


def total(x: Number) -> Number:
    """The sum over the units of each row."""
    return Symbol("total", x) if isinstance(x, Symbol) else x.sum(axis=-1, keepdims=True)


def largest(x: Number) -> Number:
    """The maximum over the units of each row."""
    return Symbol("largest", x) if isinstance(x, Symbol) else x.max(axis=-1, keepdims=True)


class Step(NamedTuple):
    """One line of a graph. An "input" has a name as its `value`, and a "constant" a float."""

    operation: str
    operands: tuple[int, ...] = ()
    value: Any = None


@dataclass(frozen=True)
class Graph:
    """What a formula does, as steps that each use only earlier steps."""

    steps: tuple[Step, ...]
    results: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, results: Mapping[str, Number]) -> "Graph":
        """The steps behind some symbols. Equal steps are made once."""
        steps: dict[Step, int] = {}
        seen: dict[int, tuple[Symbol, int]] = {}  # Holds each symbol, or its id could be reused.

        def place(symbol: Symbol) -> int:
            if id(symbol) not in seen:
                if symbol.operation in ("input", "constant"):
                    step = Step(symbol.operation, value=symbol.operands[0])
                else:
                    step = Step(symbol.operation, tuple(map(place, symbol.operands)))
                seen[id(symbol)] = symbol, steps.setdefault(step, len(steps))
            return seen[id(symbol)][1]

        placed = tuple((name, place(_symbol(value))) for name, value in results.items())
        return cls(tuple(steps), placed)

    @property
    def inputs(self) -> list[str]:
        return [step.value for step in self.steps if step.operation == "input"]

    def reductions(self) -> Iterator[tuple[int, Step]]:
        """The steps that need a whole row, with their places, in an order that works."""
        return ((i, step) for i, step in enumerate(self.steps) if step.operation in ACROSS_UNITS)

    def evaluate(self, place: int, known: dict[int, Any], perform: Callable[..., Any]) -> Any:
        """The value of one step, by `perform(step, *operands)`. Adds what it finds to `known`."""
        if place not in known:
            step = self.steps[place]
            known[place] = perform(step, *(self.evaluate(i, known, perform) for i in step.operands))
        return known[place]


class Formula:
    """A function that asks for what it needs by the names of its parameters.

    >>> slope = formula(lambda y: y * (1 - y))
    >>> slope(0.5), slope.given(x=0.0, y=0.5)
    (0.25, 0.25)
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.parameters = tuple(inspect.signature(function).parameters)
        self.__doc__ = function.__doc__

    def __call__(self, *values: Number, **named: Number) -> Number:
        return self.function(*values, **named)

    def given(self, **available: Number) -> Number:
        """Call the formula with those of `available` that it names."""
        for name in self.parameters:
            if name not in available:
                raise ValueError(
                    f"The formula {self.function.__qualname__} asks for {name!r}, but it can "
                    f"have only {', '.join(available)}. Rename it, or declare it as an Option."
                )
        with np.errstate(all="ignore"):
            return self.function(**{name: available[name] for name in self.parameters})

    def __repr__(self) -> str:
        return f"<formula {self.function.__qualname__}({', '.join(self.parameters)})>"


def formula(function: Callable[..., Any]) -> Formula:
    """Marks a function in a block as a formula. It takes no `self`."""
    return Formula(function)
