"""Formulas: a few lines of plain Python, written for one number at a time.

A formula may use operators, `if`, and the element-wise functions of NumPy or `math`. It is traced
once, and each device makes its own kernel from the trace.
"""

import copy
import inspect
import math
import numbers
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import cos, exp, log, log1p, maximum, minimum, sign, sin, sqrt, tanh, where

from nblab.kernels.symbols import Graph, Number, Symbol, as_symbol, every_branch

__all__ = ["cos", "exp", "log", "log1p", "maximum", "minimum", "sign", "sin", "sqrt", "tanh"]
__all__ += ["Formula", "Number", "formula", "is_argmax", "largest", "noise", "total", "where"]
__all__ += ["standard_normal"]

OWN = "own_"
"""Before an option's name, keeps it apart from an operand of that name. A formula omits it."""

_FROM_MATH = {
    name: getattr(np, name)
    for name in ("exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "sqrt", "fabs")
} | {"pow": np.power}


def total(x: Number) -> Number:
    """The sum over the units of each row."""
    return Symbol("total", as_symbol(x))


def largest(x: Number) -> Number:
    """The maximum over the units of each row."""
    return Symbol("largest", as_symbol(x))


def is_argmax(x: Number, unit: Number) -> Number:
    """True for the first of the largest units in each row. `unit` holds the units' numbers."""
    return unit == -largest(where(x == largest(x), -unit, -math.inf))


def noise(*counters: Number) -> Number:
    """A random number in [0, 1) that depends only on these whole numbers, each under 2²⁴."""
    return Symbol("noise", *map(as_symbol, counters))


# The normal distribution's tail is its density times a polynomial in 1 / (1 + 0.2316419 x), to
# within 7.5e-8: formula 26.2.17 of Abramowitz and Stegun.
_TAIL = (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530)


def standard_normal(x: Number) -> tuple[Number, Number]:
    """The standard normal distribution's probability below x, and its density at x."""
    density = exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))
    t, series = 1 / (1 + 0.2316419 * abs(x)), _TAIL[0]
    for coefficient in _TAIL[1:]:
        series = series * t + coefficient
    tail = density * (series * t)
    return where(x > 0, 1 - tail, tail), density


def _with_numpy_for_math(function: Any) -> Any:
    """`math.exp` wants a float. Copies of this module's functions get NumPy's instead."""
    swaps = {id(getattr(math, name)): twin for name, twin in _FROM_MATH.items()}
    swaps[id(math)] = types.SimpleNamespace(**vars(math) | _FROM_MATH)
    scope: dict[str, Any] = {}

    def twin(old: Any) -> Any:
        new = types.FunctionType(old.__code__, scope, None, old.__defaults__, old.__closure__)
        new.__kwdefaults__ = old.__kwdefaults__
        return new

    for name, value in function.__globals__.items():
        neighbour = type(value) is types.FunctionType and value.__globals__ is function.__globals__
        scope[name] = twin(value) if neighbour else swaps.get(id(value), value)
    return twin(function)


class _Self:
    """What a formula finds in `self`: its symbols, then its class's constants and methods."""

    def __init__(self, owner: type | None, symbols: dict[str, Number]) -> None:
        vars(self).update(symbols, _block_class=owner)

    def __getattr__(self, name: str) -> Any:
        found = inspect.getattr_static(self._block_class, name, None)
        if isinstance(found, Formula):
            return lambda *values: found.called_by(self, values)
        if isinstance(found, staticmethod):
            return _with_numpy_for_math(found.__func__)
        if isinstance(found, types.FunctionType):
            return _with_numpy_for_math(found).__get__(self)
        if not isinstance(found, numbers.Real | tuple | list | np.ndarray):
            raise ValueError(
                f"A formula cannot use self.{name}. Declare it in the class as a number, as in "
                f"{name} = nl.Option(1.0)."
            )
        return found


class Formula:
    """A function that asks for what it needs by the names of its parameters.

    >>> leaky = formula(lambda x, leak: x if x > 0 else leak * x)
    >>> leaky(x=np.array([-2.0, 3.0]), leak=0.1, unused=7)
    array([-0.2,  3. ])
    """

    owner: type | None = None

    def __init__(self, function: Callable[..., Any]) -> None:
        if not isinstance(function, types.FunctionType):
            raise ValueError(f"A formula is written with def or lambda, not as {function!r:.60}.")
        self.function = function
        self.parameters = inspect.signature(function).parameters
        self.__doc__ = function.__doc__

    def __get__(self, _: object, owner: type) -> "Formula":
        bound = copy.copy(self)
        bound.owner = owner
        return bound

    def _by_name(self, values: tuple[Number, ...]) -> dict[str, Number]:
        return dict(zip((name for name in self.parameters if name != "self"), values, strict=False))

    def called_by(self, caller: _Self, values: tuple[Number, ...]) -> Number:
        """As in a slope that begins with `y = self.value(x)`."""
        symbols = dict(vars(caller))
        return self.__get__(None, symbols.pop("_block_class")).traced(
            **symbols | self._by_name(values)
        )

    def __call__(self, *values: Number, **named: Number) -> Number:
        """Compute on floats or NumPy arrays."""
        named |= self._by_name(values)
        result = self.traced(**{name: Symbol("input", name) for name in named})
        several = result if isinstance(result, tuple) else (result,)
        graph = Graph.of({str(place): each for place, each in enumerate(several)})
        computed = tuple(graph.compute(named).values())
        return computed if isinstance(result, tuple) else computed[0]

    def traced(self, **available: Number) -> Number:
        """Call the formula with those symbols that it names. `self` has them all as attributes."""
        available |= {n.removeprefix(OWN): v for n, v in available.items() if n.startswith(OWN)}
        offered = {"self": _Self(self.owner, available)} | available
        arguments = {name: offered.get(name, p.default) for name, p in self.parameters.items()}
        for name, value in arguments.items():
            if value is inspect.Parameter.empty:
                raise ValueError(
                    f"The formula {self.function.__qualname__} asks for {name!r}, but it can "
                    f"have only {', '.join(available)}. Rename it, or declare it as an Option."
                )
        function = _with_numpy_for_math(self.function)
        with np.errstate(all="ignore"):
            return every_branch(lambda: function(**arguments))

    def __repr__(self) -> str:
        return f"<formula {self.function.__qualname__}({', '.join(self.parameters)})>"


def formula(function: Callable[..., Any]) -> Formula:
    """Marks a function in a block as a formula."""
    return Formula(function)
