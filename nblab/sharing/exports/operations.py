"""The operations that only an export has. The rest of its graph is `compiler/arrays`' own."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from nblab.compiler.arrays.elementwise import Elementwise
from nblab.compiler.arrays.functions import elementwise
from nblab.compiler.arrays.graph import Array, Constant, Operation, Shape, made
from nblab.kernels.tape import Window

ROWS = 1_000_000_007
"""Stands for any number of rows. It is a prime, so only a side that follows them is a multiple."""

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}


@contextmanager
def new_graph() -> Iterator[None]:
    token = made.set({})
    try:
        yield
    finally:
        made.reset(token)


def open_shape(x: Array) -> Shape:
    """With -1 for the side that follows the rows."""
    return tuple(side if side % ROWS else -1 for side in x.shape)


def simplified(name: str, *operands: Any) -> Any:
    """An element-wise function. What plain numbers settle is left out of the graph."""
    plain = [each for each in operands if not isinstance(each, Array)]
    if len(plain) == len(operands):
        with np.errstate(all="ignore"):
            return np.asarray(Elementwise(name).compute(*map(np.float64, plain)), float)[()]
    if name == "where" and not isinstance(operands[0], Array):
        return operands[1] if operands[0] else operands[2]
    if name in _NEUTRAL and plain and np.all(plain[0] == _NEUTRAL[name]):
        if plain[0] is operands[1]:
            return operands[0]
        if name in ("add", "multiply"):
            return operands[1]
    return elementwise(name, *operands)


@dataclass(eq=False)
class Weights(Constant):
    learns: bool


def constant(values: Any, name: str, *, learns: bool | None = None) -> Array:
    """Unlike `as_array`, it keeps every number. With `learns`, it is among the net's weights."""
    values = np.array(values)
    operation = Constant(values) if learns is None else Weights(values, learns)
    return Array(operation, (), values.shape).named(name)


class Typed(Operation):
    """It sets its result's dtype, where other operations take that from their operands."""

    dtype: np.dtype


@dataclass(eq=False)
class Read(Typed):
    """An input, as a matrix: the whole table, or else one column or named array.

    A label of "text" becomes its number in `codes`. The matrix of "prompts" holds tokens.
    """

    kind: Literal["matrix", "prompts", "numbers", "dates", "text", "tokens"]
    row: Shape
    dtype: np.dtype = FLOAT32
    column: str | None = None
    codes: dict[str, int] = field(default_factory=dict)

    def shape(self, *operands: Shape) -> Shape:
        return ROWS, math.prod(self.row)


@dataclass(frozen=True)
class Cast(Typed):
    dtype: np.dtype

    def shape(self, *operands: Shape) -> Shape:
        return operands[0]


@dataclass(frozen=True)
class Columns(Operation):
    places: tuple[int, ...]

    def shape(self, *operands: Shape) -> Shape:
        return operands[0][0], len(self.places)


def columns(x: Array, places: Iterable[int]) -> Array:
    places = tuple(map(int, places))
    if places == tuple(range(places[0], places[-1] + 1)):
        return x[:, places[0] : places[-1] + 1]  # type: ignore[no-any-return]
    return Columns(places)(x)


@dataclass(frozen=True)
class Earlier(Operation):
    """For each row, the one `lag` before it. The first rows hold anything."""

    lag: int

    def shape(self, *operands: Shape) -> Shape:
        return operands[0]


@dataclass(frozen=True)
class Ages(Typed):
    """Each row's place in its sequence, of this `length` or else of all the rows."""

    length: int | None
    dtype = FLOAT32

    def shape(self, *operands: Shape) -> Shape:
        return operands[0][0], 1


@dataclass(frozen=True)
class Convolution(Operation):
    """From flat images, filters and a bias."""

    window: Window

    def shape(self, *operands: Shape) -> Shape:
        return operands[0][0], operands[1][0] * math.prod(self.window.places)


@dataclass(frozen=True)
class Pooling(Operation):
    window: Window
    largest: bool

    def shape(self, *operands: Shape) -> Shape:
        return operands[0][0], self.window.channels * math.prod(self.window.places)


@dataclass(eq=False)
class Loop(Operation):
    """A scan over time. Each row is one step or, if `steps` is set, a sequence of that many.

    It outputs every row's result, or each sequence's last. Its body is whatever depends on its
    variables: `parts`, which are the present step of each matrix that it reads, and `memories`.
    """

    steps: int | None = None
    parts: list[Array] = field(default_factory=list)
    memories: list[Array] = field(default_factory=list)
    _wholes: list[Array] = field(default_factory=list)

    @property
    def rows(self) -> int:
        """Of the arrays in its body."""
        return ROWS if self.steps else 1

    def each(self, whole: Array, name: str, dtype: np.dtype = FLOAT32) -> Array:
        self._wholes.append(whole.named(f"every {name}"))
        self.parts.append(Variable(self, whole.shape[1] // (self.steps or 1), dtype)().named(name))
        return self.parts[-1]

    def memory(self, width: int, name: str, dtype: np.dtype = FLOAT32) -> Array:
        """It starts at 0."""
        self.memories.append(Variable(self, width, dtype)().named(name))
        return self.memories[-1]

    def run(self, result: Array, following: Sequence[Array]) -> Array:
        """`following` is what each memory holds at the next step."""
        wholes, self._wholes = self._wholes, []
        return self(*wholes, result, *following)

    def split(self, operands: Sequence[Any]) -> tuple[Sequence[Any], Any, Sequence[Any]]:
        """The matrices that it reads, a step's result, and the memories' next values."""
        count = len(self.parts)
        return operands[:count], operands[count], operands[count + 1 :]

    def shape(self, *operands: Shape) -> Shape:
        return ROWS, self.split(operands)[1][1]


@dataclass(eq=False)
class Variable(Typed):
    loop: Loop
    width: int
    dtype: np.dtype

    def shape(self, *operands: Shape) -> Shape:
        return self.loop.rows, self.width
