"""Puts the steps of a graph on a tape.

A result is written straight to where it is next needed, if it can be. So the heads of an attention
layer are split and joined again by strides alone.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nblab.compiler.arrays.fusion import Fusion, Sweep
from nblab.compiler.arrays.graph import Array, Constant, Shape, evaluate
from nblab.compiler.arrays.operations import (
    Accumulate,
    Broadcast,
    Concatenate,
    MatMul,
    Place,
    Put,
    Reshape,
    Slice,
    Take,
    Transpose,
    View,
)
from nblab.compiler.arrays.storage import Scratch, Stored, as_matrix, in_shape, reshaped
from nblab.kernels.memory import SUM_LANES, Matrix
from nblab.kernels.tape import CLEAR, Lookup, OperandKind, Products, Rearrange, Tape

_PASSING_ON = Reshape | Transpose | Place | Accumulate | Concatenate
"""These can have an operand write to their own destination."""


class Target(NamedTuple):
    """An array to write, or to `add`, to a place. With no place, it is not needed this time."""

    array: Array
    place: Stored | None
    add: bool = False


class Lowering:
    """`memory` has the arrays that are given, and gains those that are computed."""

    def __init__(self, tape: Tape, scratch: Scratch, memory: dict[Array, Stored]) -> None:
        self._tape, self._scratch, self.memory = tape, scratch, memory
        self._taken: list[Matrix] = []
        self._users: dict[Array, list[Array | None]] = {}

    def compute(self, targets: Sequence[Target]) -> None:
        fusion = Fusion([target.array for target in targets], self.memory)
        self._users = fusion.users
        targets = [target for target in targets if target.place is not None]
        direct = {x: place for x, place, add in reversed(targets) if place and not add}
        for step in _needed(fusion.steps, {target.array for target in targets}):
            if isinstance(step, Sweep):
                self._sweep(step, direct)
            elif not self._waits(step):
                self._stored(step)
        for array, place, add in targets:
            assert place is not None
            if self.memory.get(array) is not place:
                self._write(place, array, self._ready(place, add))
                if not add:
                    self.memory.setdefault(array, place)

    def release(self) -> None:
        """Its scratch memory will not be read again."""
        for matrix in self._taken:
            self._scratch.give_back(matrix)

    def _waits(self, array: Array) -> bool:
        """Whether it is computed only when its one user says where."""
        users = self._users.get(array, ())
        if array in self.memory or not array.operands or len(users) != 1:
            return False
        if (user := users[0]) is None:
            return True
        # Otherwise a long loop could nest them without end.
        nested = len(array.operands) > 1 and type(user.operation) is type(array.operation)
        return isinstance(user.operation, _PASSING_ON) and not nested

    def _fresh(self, shape: Shape) -> Stored:
        self._taken.append(self._scratch.take(shape))
        return in_shape(self._taken[-1], shape)

    def _ready(self, place: Stored, add: bool) -> bool:
        """Clears the padding, where a product may once have left NaN. Returns `add` as it is."""
        if not add and place.padded and math.prod(place.view.shape[-1:]) % SUM_LANES:
            self._clear(place)
        return add

    def _clear(self, place: Stored) -> None:
        if place.padded and (matrix := as_matrix(place.view)) is not None:
            self._tape.apply(CLEAR, y=matrix)
        else:
            self._copy(place, np.broadcast_to(self._scratch.constant(0).view, place.view.shape))

    def _copy(self, place: Stored, view: np.ndarray, add: bool = False) -> Stored:
        self._tape.do(Rearrange(place.view, view, add))
        return place

    # Reading

    def _stored(self, array: Array) -> Stored:
        if array not in self.memory:
            if isinstance(array.operation, Constant):
                found: Stored | None = self._scratch.constant(array.operation.values)
            else:
                found = self._as_a_view(array) if isinstance(array.operation, View) else None
            if found is None:
                self._produce(found := self._fresh(array.shape), array, add=False)
            self.memory[array] = found
        return self.memory[array]

    def _as_a_view(self, array: Array) -> Stored | None:
        operation, (operand,) = array.operation, array.operands
        same_lines = array.shape[-1:] == operand.shape[-1:]
        joins_lines = math.prod(array.shape[-1:]) > math.prod(operand.shape[-1:])
        if isinstance(operation, Reshape) and joins_lines and self._waits(operand):
            return None
        source = self._stored(operand)
        if isinstance(operation, Reshape):
            view = reshaped(source.view, array.shape)
            return None if view is None else Stored(view, source.padded and same_lines)
        if isinstance(operation, Slice):
            return _sliced(source, operation.index)
        if isinstance(operation, Transpose):
            return _transposed(source, operation.order)
        return Stored(operation.compute(source.view), source.padded and same_lines)

    def _lines(self, array: Array, shape: Shape | None = None, *, padded: bool = False) -> Matrix:
        """As a matrix, after broadcasting to `shape`. It is copied if it lies in any other way."""
        shape = array.shape if shape is None else shape
        source = self._stored(array)
        view = source.view if shape == array.shape else np.broadcast_to(source.view, shape)
        if (source.padded or not padded) and (matrix := as_matrix(view)) is not None:
            return matrix
        if (values := _constant(array)) is not None:
            return as_matrix(self._scratch.constant(np.broadcast_to(values, shape)).view)
        copied = self._copy(self._fresh(shape), view)
        if shape == array.shape:
            self.memory[array] = copied
        return as_matrix(copied.view)

    # Writing

    def _write(self, place: Stored, array: Array, add: bool) -> None:
        if self._waits(array):
            self._produce(place, array, add)
        else:
            self._copy(place, self._stored(array).view, add)

    def _produce(self, place: Stored, array: Array, add: bool) -> None:
        operands = array.operands
        match array.operation:
            case MatMul() if array.ndim == 2:
                self._product(place, *operands, add=add)
            case MatMul():
                self._products(place, *operands, add=add)
            case Transpose() as operation:
                self._write(_transposed(place, operation.inverse), operands[0], add)
            case Reshape():
                self._reshape(place, operands[0], add)
            case Concatenate() as operation:
                parts = operation.parts(*(each.shape for each in operands))
                for part, operand in zip(parts, operands, strict=True):
                    self._write(_sliced(place, part), operand, add)
            case Accumulate():
                self._accumulate(place, operands, add)
            case Place() as operation:
                if not add:
                    self._clear(place)
                self._write(_sliced(place, operation.part.index), operands[0], add)
            case Take() | Put():
                self._look_up(place, array, add)
            case Slice() | Broadcast():
                self._copy(place, self._stored(array).view, add)

    def _reshape(self, place: Stored, operand: Array, add: bool) -> None:
        old, new = operand.shape, place.view.shape
        splits = any(math.prod(old[axis:]) == math.prod(new[-1:]) for axis in range(len(old) + 1))
        squeezes = [side for side in old if side > 1] == [side for side in new if side > 1]
        # Any other would be a view on some machines and not on others.
        if (squeezes or (splits and place.padded)) and (
            view := reshaped(place.view, old)
        ) is not None:
            self._write(Stored(view, place.padded and old[-1:] == new[-1:]), operand, add)
            return
        source = self._stored(operand).view
        if (view := reshaped(source, new)) is None:
            unbroken = self._fresh((source.size,)).view
            self._copy(Stored(unbroken.reshape(old), padded=False), source)
            view = unbroken.reshape(new)
        self._copy(place, view, add)

    def _accumulate(self, place: Stored, terms: Sequence[Array], add: bool) -> None:
        parts = [term.operation.part for term in terms if isinstance(term.operation, Place)]
        if (
            len(parts) == len(terms)
            and all(map(self._waits, terms))
            and _tile(parts, terms[0].shape)
        ):
            for part, term in zip(parts, terms, strict=True):
                self._write(_sliced(place, part.index), term.operands[0], add)
            return
        self._ready(place, add)
        for number, term in enumerate(terms):
            self._write(place, term, add or number > 0)

    def _via_a_matrix(self, place: Stored, add: bool, write: Any) -> None:
        """For `write(matrix, add)`, a kernel that stores whole vectors."""
        if place.padded and (matrix := as_matrix(place.view)) is not None:
            write(matrix, add)
        else:
            between = self._fresh(place.view.shape).view
            write(as_matrix(between), False)
            self._copy(place, between, add)

    def _product(self, place: Stored, a: Array, b: Array, *, add: bool) -> None:
        def operand(x: Array, keeps: bool) -> Matrix:
            if isinstance(x.operation, Transpose) and not keeps:
                return self._lines(x.operands[0], padded=True).T
            return self._lines(x, padded=True)

        # A transposed right side has to be turned, so one that is used again is turned once.
        left, right = operand(a, False), operand(b, len(self._users[b]) > 1)
        self._via_a_matrix(
            place, add, lambda out, add: self._tape.product(out, left, right, add=add)
        )

    def _products(self, place: Stored, a: Array, b: Array, *, add: bool) -> None:
        out, left, right = place.view, self._stored(a).view, self._stored(b).view
        if not _lies_by_row(out) and _lies_by_row(out.mT):
            out, left, right = out.mT, right.mT, left.mT
        if not _lies_by_row(right):
            right = self._copy(self._fresh(right.shape), right).view
        if _lies_by_row(out):
            self._tape.do(Products(out, left, right, add))
        else:
            self._tape.do(Products(between := self._fresh(out.shape).view, left, right))
            self._copy(place, between, add)

    def _look_up(self, place: Stored, array: Array, add: bool) -> None:
        source, numbers = self._lines(array.operands[0], padded=True), array.operands[1]
        listed = self._lines(numbers)

        def write(out: Matrix, add: bool) -> None:
            if not add and isinstance(array.operation, Put):
                self._tape.apply(CLEAR, y=out)
            self._tape.do(Lookup(out, source, listed, isinstance(array.operation, Put), add))

        self._via_a_matrix(place, add, write)

    def _sweep(self, sweep: Sweep, direct: dict[Array, Stored]) -> None:
        rule, domain, operands = sweep.rule(), sweep.domain or (1,), {}
        for number, x in enumerate(sweep.operands):
            name, kind = f"x{number}", rule.operands[f"x{number}"]
            if kind is not OperandKind.SCALAR:
                operands[name] = self._lines(x, (*domain[:-1], math.prod(x.shape[-1:])))
            elif (values := _constant(x)) is not None:
                operands[name] = float(values)
            else:
                operands[name] = self._lines(x)
        for number, y in enumerate(sweep.results):
            place = direct.get(y)
            fits = place is not None and place.padded
            self.memory[y] = place if place is not None and fits else self._fresh(y.shape)
            operands[f"y{number}"] = as_matrix(self.memory[y].view)
        self._tape.apply(rule, **operands)


def _needed(steps: Sequence[Array | Sweep], wanted: set[Array]) -> list[Array | Sweep]:
    kept = []
    for step in reversed(steps):
        if not wanted.isdisjoint(step.results if isinstance(step, Sweep) else [step]):
            wanted.update(step.operands)
            kept.append(step)
    return kept[::-1]


def _constant(array: Array) -> Any:
    """Its values, if it is a constant or a view of one."""
    inner = array
    while isinstance(inner.operation, View):
        inner = inner.operands[0]
    return evaluate([array], {})[array] if isinstance(inner.operation, Constant) else None


def _lies_by_row(view: np.ndarray) -> bool:
    return view.shape[-1] == 1 or view.strides[-1] == 4


def _transposed(source: Stored, order: Sequence[int]) -> Stored:
    return Stored(source.view.transpose(order), source.padded and order[-1] == len(order) - 1)


def _sliced(source: Stored, index: tuple[slice, ...]) -> Stored:
    view = source.view[index]
    whole = view.shape[-1] == source.view.shape[-1] or view.shape[-1] % SUM_LANES == 0
    forward = min(view.strides) >= 0 and _lies_by_row(view)
    return Stored(view, source.padded and whole and forward)


def _tile(parts: Sequence[Slice], shape: Shape) -> bool:
    """Whether these parts cover an array exactly once."""
    cut = {axis for part in parts for axis in part.crosses()}
    covered = np.zeros([side if axis in cut else 1 for axis, side in enumerate(shape)], int)
    for part in parts:
        covered[part.index] += 1
    return bool((covered == 1).all())
