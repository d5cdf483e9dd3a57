"""Runs a module's `forward` on arrays that have no numbers, and keeps the graph that it leaves."""

import math
import numbers
import traceback
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nblab.compiler.arrays import functions
from nblab.compiler.arrays.graph import Array, Constant, Given, Shape, as_array, in_order, made

BATCHES = 37, 3
"""A module is traced with two batch sizes. What differs between the graphs follows the batch."""

_LIBRARIES = (Path(__file__).parent, Path(np.__file__).parent)
_MOST_WEIGHTS = 200_000_000


class Declared(NamedTuple):
    """A module's weights, or with `is_state`, values that it sets by itself."""

    array: Array
    init: Any
    is_state: bool


@dataclass(eq=False)
class Trace:
    """The graph of one call. While it is being made, this is what `self` answers from."""

    name: str
    rows: int
    learning: bool
    signature: Any
    inputs: list[Array] = field(default_factory=list)
    declared: dict[str, Declared] = field(default_factory=dict)
    updates: dict[str, Array] = field(default_factory=dict)
    """The next value of each state that is set."""
    loss: Array | None = None
    """The extra loss, summed over the rows."""
    row_losses: list[Array] = field(default_factory=list)
    """The terms that it was made from."""
    masks: dict[Array, Any] = field(default_factory=dict)
    draws: int = 0
    parts: list[str] = field(default_factory=list)
    """The names of the modules that it has called, and `prefix` that of the one now running."""
    prefix: str = ""
    steps: dict[Any, Array] = field(default_factory=dict)
    output: Array = field(init=False)

    @contextmanager
    def extending(self) -> Iterator[None]:
        """Within this, operations on its arrays add to the graph."""
        tokens = made.set(self.steps), _current.set(self)
        try:
            yield
        finally:
            made.reset(tokens[0])
            _current.reset(tokens[1])

    @contextmanager
    def within(self, name: str | None, kind: str) -> Iterator[None]:
        """Within this, weights belong to a part. Calls with the same `name` share them."""
        outer, stem = self.prefix, self.prefix + (name or kind.lower())
        self.parts.append(stem)
        number = 1 if name else self.parts.count(stem)
        self.prefix = f"{stem}{number if number > 1 else ''} "
        try:
            yield
        finally:
            self.prefix = outer

    def given(self, role: str, name: Any, shape: Shape) -> Array:
        key = Given(role, name)
        return self.steps.setdefault((key, shape), Array(key, (), shape))

    def declare(self, name: str, shape: Any, init: Any, *, is_state: bool) -> Array:
        sides = tuple(shape) if isinstance(shape, Sequence) else (shape,)
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f'weights need a name first, such as "w", not {name!r:.40}')
        if not all(isinstance(side, numbers.Integral) and int(side) > 0 for side in sides):
            raise ValueError(f"{name!r} needs a shape of whole numbers above 0, not {shape!r:.60}")
        name, sides = self.prefix + name, tuple(map(int, sides))
        if math.prod(sides) > _MOST_WEIGHTS:
            raise ValueError(f"{name!r} would be more than {_MOST_WEIGHTS:,} weights")
        fresh = Declared(self.given("weight", name, sides), init, is_state)
        known = self.declared.setdefault(name, fresh)
        if known.array.shape != sides or known.is_state != is_state:
            raise ValueError(f"the name {name!r} is taken, by an array shaped {known.array.shape}")
        return known.array

    def update(self, name: str, value: Any) -> None:
        if (name := self.prefix + name) not in self.declared or not self.declared[name].is_state:
            raise ValueError(f"there is no state {name!r}. Get it with self.state first")
        self.updates[name] = np.broadcast_to(as_array(value), self.declared[name].array.shape)  # type: ignore[assignment]

    def add_loss(self, term: Any) -> None:
        term = as_array(term)
        if term.shape and len(term) != self.rows:
            raise ValueError(
                f"a loss is one number, or has the batch axis first, but this is shaped "
                f"{term.shape}. Take its sum or its mean"
            )
        self.row_losses.append(term)
        whole = term.sum() if term.shape else term * self.rows
        self.loss = whole if self.loss is None else self.loss + whole

    def uniform(self, shape: Shape) -> Any:
        """In [0, 1). A number depends on the step, the row and its place, and not on any cut."""
        if not shape or shape[0] != self.rows:
            raise ValueError(f"noise has the batch axis first, as x.shape does, not {shape}")
        self.draws += 1
        key, first = (self.given("knob", name, ()) for name in ("key", "offset"))
        row = self.given("rows", None, (self.rows, 1)) + first
        salt = zlib.crc32(f"{self.name} {self.draws}".encode()) % 2**24
        places = np.arange(math.prod(shape[1:]))
        return functions.elementwise("noise", key, salt, row, places).reshape(shape)

    @property
    def results(self) -> list[Array]:
        return [self.output, *self.updates.values(), *([] if self.loss is None else [self.loss])]


_current: ContextVar[Trace] = ContextVar("trace")


def current(what: str) -> Trace:
    if (trace := _current.get(None)) is None:
        raise ValueError(f"{what} can be used only in forward, and nblab itself calls that.")
    return trace


def traced(trace: Trace, forward: Callable[..., Any], shapes: Sequence[Shape]) -> Trace:
    """Fill in `trace`. `shapes` are those of the inputs' rows."""
    try:
        with trace.extending():
            for number, shape in enumerate(shapes):
                trace.inputs.append(trace.given("input", number, (trace.rows, *shape)))
            output = forward(*trace.inputs)
            if not isinstance(output, Array | np.ndarray):
                raise ValueError(f"forward must return one array, but it returns {output!r:.60}")
            trace.output = as_array(output)
            if trace.output.shape[:1] != (trace.rows,):
                raise ValueError(
                    f"forward must return an array with the batch axis first, but this one is "
                    f"shaped {trace.output.shape}"
                )
    except Exception as problem:
        raise ValueError(_at_the_users_line(problem, trace)) from problem
    return trace


def _at_the_users_line(problem: Exception, trace: Trace) -> str:
    frames = traceback.extract_tb(problem.__traceback__)
    own = [f for f in frames if not any(Path(f.filename).is_relative_to(p) for p in _LIBRARIES)]
    outside = [f for f in own if not Path(f.filename).is_relative_to(_LIBRARIES[0].parents[1])]
    cause = problem.__cause__ if isinstance(problem.__cause__, ValueError) else problem
    reason = str(cause).rstrip(".")
    if not isinstance(cause, ValueError):
        reason = f"{type(cause).__name__}: {reason}"
    if trace.rows == BATCHES[0]:
        reason = reason.replace(f"({trace.rows},", "(batch,")
    if not outside:
        return reason
    return f"at line {outside[-1].lineno}, `{outside[-1].line}`, {reason}"


def batch_axes(a: Sequence[Array], b: Sequence[Array]) -> dict[Array, list[int]] | None:
    """From the same results at two batch sizes: the axes of each array behind `a` that follow it.

    None if a row's results may depend on the other rows, or on its place among them.
    """
    ours, theirs = in_order(a), in_order(b)
    if [(type(x.operation), x.ndim) for x in ours] != [(type(x.operation), x.ndim) for x in theirs]:
        return None
    found: dict[Array, list[int]] = {}
    for x, twin in zip(ours, theirs, strict=True):
        found[x] = [axis for axis in range(x.ndim) if x.shape[axis] != twin.shape[axis]]
        if found[x] and x.size * BATCHES[1] != twin.size * BATCHES[0]:
            return None
        if isinstance(x.operation, Constant) and not _same_constants(x, twin):
            return None
        crossed = x.operation.crosses(*(each.shape for each in x.operands))
        if any(axis % x.operands[0].ndim in found[x.operands[0]] for axis in crossed):
            return None
    return found


def _same_constants(a: Array, b: Array) -> bool:
    return np.array_equal(a.operation.compute(), b.operation.compute(), equal_nan=True)


def repeats(a: Trace, b: Trace) -> bool:
    """Whether two calls that were alike have left the same constants."""
    ours, theirs = (
        [x for x in in_order(each.results) if isinstance(x.operation, Constant)] for each in (a, b)
    )
    return len(ours) == len(theirs) and all(map(_same_constants, ours, theirs))
