"""Symbolic values that record NumPy operations, so that ordinary code can be traced to a graph."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from keyword import iskeyword
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from nblab.kernels.symbols import ELEMENTWISE

_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "isnan"}
_LOGIC = {"bitwise_and", "bitwise_or", "invert"}
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}
_REWRITTEN: dict[str, Callable[..., Any]] = {
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "square": lambda x: x * x,
    "expm1": lambda x: np.exp(x) - 1,
    "log10": lambda x: np.log(x) / np.log(10),
    "log2": lambda x: np.log(x) / np.log(2),
}
_ROLES = {"add": "offsets", "subtract": "offsets", "multiply": "gains", "divide": "gains"}
_ROLES |= {"where": "fillers", "equal": "categories"}
_serials = itertools.count()


class Value(NDArrayOperatorsMixin):
    """A symbolic matrix shaped (rows, `width`). Its operands are other values or floats."""

    def __init__(self, operation: str, operands: Sequence[Any], width: int, **options: Any) -> None:
        self.operation, self.operands, self.width = operation, tuple(operands), width
        self.options, self.serial, self.name = options, next(_serials), ""
        values = [each for each in operands if isinstance(each, Value)]
        self.truth = operation in _COMPARISONS | _LOGIC
        self.double: bool = any(v.double for v in [v for v in values if not v.truth] or values)
        """Whether it is float64, as a table's columns are until they reach the net."""
        self.loop: Loop | None = next((each.loop for each in values if each.loop), None)
        """The loop whose body computes it, if any."""

    def named(self, name: str) -> "Value":
        self.name = self.name or name
        return self

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **_: Any) -> Any:
        return do(function.__name__ if method == "__call__" else method, *operands)

    def __array_function__(self, function: Any, _types: Any, operands: Any, named: Any) -> Any:
        if named:
            raise ValueError(f"it gives {function.__name__} keywords")
        return do(function.__name__, *operands)

    def __bool__(self) -> bool:
        raise ValueError("it uses `if` on the values; use np.where")

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<{self.operation} {self.name}: {self.width} wide>"


def constant(array: Any, *, double: bool = False, **options: Any) -> Value:
    array = np.array(array)
    value = Value("constant", (), array.shape[-1], array=array, **options)
    value.double = double
    return value


def do(operation: str, *operands: Any) -> Any:
    """Record an element-wise NumPy function, or "matmul". Constants are folded at once."""
    if operation in _REWRITTEN:
        return _REWRITTEN[operation](*operands)
    if operation not in ELEMENTWISE | {"isnan", "matmul"}:
        raise ValueError(f"it uses {operation}")
    tests = len(operands) if operation in _LOGIC else int(operation == "where")
    operands = (*map(_as_truth, operands[:tests]), *map(as_number, operands[tests:]))
    if not any(isinstance(each, Value) for each in operands):
        with np.errstate(all="ignore"):
            return np.asarray(getattr(np, operation)(*operands), float)[()]
    if (short := _shortcut(operation, operands)) is not None:
        return short
    double = Value(operation, operands, 0).double
    lifted = [_lifted(each, operation, double) for each in operands]
    widths = [each.width for each in lifted if isinstance(each, Value)]
    return Value(operation, lifted, widths[-1] if operation == "matmul" else max(widths))


def _shortcut(operation: str, operands: Sequence[Any]) -> Any:
    known = [each for each in operands if not isinstance(each, Value)]
    if operation == "where" and not isinstance(operands[0], Value):
        return operands[1] if operands[0].item() else operands[2]
    if operation in _LOGIC and known:
        other = next(each for each in operands if isinstance(each, Value))
        return other if known[0].item() == (operation == "bitwise_and") else float(known[0])
    for a, b in (operands, operands[::-1]) if operation in _NEUTRAL else ():
        if not isinstance(b, Value) and np.all(b == _NEUTRAL[operation]):
            return a
        if operation in ("subtract", "divide"):
            break
    return None


def _lifted(operand: Any, operation: str, double: bool) -> Value | float:
    if isinstance(operand, Value):
        return operand
    if np.ndim(operand) == 0:
        return float(operand)
    return constant(operand, double=double).named(_ROLES.get(operation, "numbers"))


def as_number(each: Any) -> Any:
    if not isinstance(each, Value):
        return np.asarray(each, float)
    return Value("number", [each], each.width) if each.truth else each


def _as_truth(each: Any) -> Any:
    if not isinstance(each, Value):
        return np.asarray(each) != 0
    return each if each.truth else do("not_equal", each, 0)


def cast(value: Value, *, double: bool) -> Value:
    if value.double != double:
        value = Value("cast", [value], value.width)
        value.double = double
    return value


def zeros(like: Value, width: int) -> Value:
    """Zeros, with as many rows as `like`."""
    return Value("zeros", [like], width)


def reshape(value: Value, to: Sequence[int]) -> Value:
    return Value("reshape", [value], to[-1] if to else 1, to=tuple(to))


def columns(value: Value, places: Iterable[int]) -> Value:
    places = list(map(int, places))
    if places == list(range(value.width)):
        return value
    unbroken = bool(places) and places == list(range(places[0], places[-1] + 1))
    if unbroken:
        return Value("slice", [value], len(places), start=places[0], stop=places[-1] + 1)
    return Value("columns", [value], len(places), places=places)


def hstack(parts: Sequence[Value]) -> Value:
    double = any(part.double for part in parts)
    parts = [cast(part, double=double) for part in parts]
    return parts[0] if len(parts) == 1 else Value("beside", parts, sum(p.width for p in parts))


@dataclass(eq=False)
class Loop:
    """A scan over time. Each row is one step or, if `steps` is set, a sequence of that many.

    Its state, `memories`, starts at 0. It outputs every row's result, or each sequence's last.
    """

    steps: int | None = None
    read: list[tuple[Value, Value]] = field(default_factory=list)
    """Each input matrix, paired with its slice at the current step."""
    memories: list[Value] = field(default_factory=list)
    following: list[Value] = field(default_factory=list)
    """What each memory holds at the next step."""
    result: Any = None

    def each(self, whole: Value, name: str) -> Value:
        part = self._changing(whole.width // (self.steps or 1), whole.double, name)
        self.read.append((whole.named(f"every {name}"), part))
        return part

    def memory(self, width: int, name: str, *, double: bool = False) -> Value:
        self.memories.append(self._changing(width, double, name))
        return self.memories[-1]

    def run(self, result: Value, following: Sequence[Value]) -> Value:
        self.result, self.following = result, list(following)
        wholes = [whole for whole, _ in self.read]
        value = Value("loop", [*wholes, result, *following], result.width, loop=self)
        value.loop, value.double = None, result.double
        return value

    def _changing(self, width: int, double: bool, name: str) -> Value:
        value = Value("given", (), width).named(name)
        value.loop, value.double = self, double
        return value


def dependencies_of(result: Value) -> list[Value]:
    """`result` and every value that it depends on, in topological order."""
    found, waiting = {result.serial: result}, [result]
    while waiting:
        value = waiting.pop()
        loop = value.options.get("loop")
        own = [*loop.memories, *(part for _, part in loop.read)] if loop else []
        for each in (*value.operands, *own):
            if isinstance(each, Value) and each.serial not in found:
                found[each.serial] = each
                waiting.append(each)
    return [found[serial] for serial in sorted(found)]


class Names:
    """Makes a unique Python identifier from any text.

    >>> name = Names(["np"])
    >>> name("input -> tanh"), name("np"), name("2 <b>")
    ('input_to_tanh', 'np_2', '_2_b')
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(taken, 1)

    def __call__(self, text: str) -> str:
        text = text.replace("->", " TO " if text.isupper() else " to ")
        stem = "_".join(re.findall("[A-Za-z0-9]+", text))[:40] or "value"
        name = stem = f"_{stem}" if stem[0].isdigit() or iskeyword(stem) else stem
        while name in self._counts:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._counts[name] = 1
        return name
