"""Operations that move numbers or multiply matrices, each with its shape, value and derivative."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from nblab.compiler.arrays.graph import Array, Operation, Shape


class View(Operation):
    """It gives its operand's numbers in another arrangement, and mostly needs no copy."""


@dataclass(frozen=True)
class Reshape(View):
    to: Shape

    def shape(self, *operands: Shape) -> Shape:
        if math.prod(self.to) != math.prod(operands[0]) or min(self.to, default=1) < 0:
            raise ValueError(f"an array shaped {operands[0]} cannot be reshaped to {self.to}")
        return self.to

    def compute(self, *operands: Any) -> Any:
        return np.reshape(operands[0], self.to)

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        return [g.reshape(operands[0].shape)]


@dataclass(frozen=True)
class Transpose(View):
    order: tuple[int, ...]

    @property
    def inverse(self) -> list[int]:
        return [self.order.index(axis) for axis in range(len(self.order))]

    def shape(self, *operands: Shape) -> Shape:
        return tuple(operands[0][axis] for axis in self.order)

    def compute(self, *operands: Any) -> Any:
        return operands[0].transpose(self.order)

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        return [g.transpose(self.inverse)]


@dataclass(frozen=True)
class Broadcast(View):
    to: Shape

    def shape(self, *operands: Shape) -> Shape:
        pairs = zip(reversed(operands[0]), reversed(self.to), strict=False)
        if len(operands[0]) > len(self.to) or any(old not in (1, new) for old, new in pairs):
            raise ValueError(f"an array shaped {operands[0]} cannot be broadcast to {self.to}")
        return self.to

    def compute(self, *operands: Any) -> Any:
        return np.broadcast_to(operands[0], self.to)

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        """Any gradient is summed down to its operand's shape."""
        return [g]


@dataclass(frozen=True)
class Slice(View):
    places: tuple[range | None, ...]
    """For each axis, those that are kept. None is all."""

    @property
    def index(self) -> tuple[slice, ...]:
        return tuple(
            slice(None) if r is None else slice(r.start, None if r.stop < 0 else r.stop, r.step)
            for r in self.places
        )

    def shape(self, *operands: Shape) -> Shape:
        pairs = zip(operands[0], self.places, strict=True)
        return tuple(side if kept is None else len(kept) for side, kept in pairs)

    def compute(self, *operands: Any) -> Any:
        return operands[0][self.index]

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        return [Place(self, operands[0].shape)(g)]

    def crosses(self, *operands: Shape) -> Iterable[int]:
        return [axis for axis, kept in enumerate(self.places) if kept is not None]


@dataclass(frozen=True)
class Concatenate(Operation):
    axis: int

    def parts(self, *operands: Shape) -> list[tuple[slice, ...]]:
        """Where each operand lies in the result."""
        edges = accumulate((shape[self.axis] for shape in operands), initial=0)
        return [(*[slice(None)] * self.axis, slice(*ends)) for ends in pairwise(edges)]

    def shape(self, *operands: Shape) -> Shape:
        axis = self.axis
        if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in operands}) > 1:
            raise ValueError(
                f"the shapes {' and '.join(map(str, dict.fromkeys(operands)))} cannot be joined "
                f"along axis {axis}, since they differ along another"
            )
        return *operands[0][:axis], sum(s[axis] for s in operands), *operands[0][axis + 1 :]

    def compute(self, *operands: Any) -> Any:
        return np.concatenate(operands, self.axis)

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        return [g[part] for part in self.parts(*(each.shape for each in operands))]

    def crosses(self, *operands: Shape) -> Iterable[int]:
        return [self.axis]


@dataclass(frozen=True)
class MatMul(Operation):
    """Two matrices, or two stacks of them that are alike in shape."""

    def shape(self, *operands: Shape) -> Shape:
        a, b = operands
        return *a[:-1], b[-1]

    def compute(self, *operands: Any) -> Any:
        return operands[0] @ operands[1]

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        a, b = operands
        return g @ b.mT, a.mT @ g

    def crosses(self, *operands: Shape) -> Iterable[int]:
        return [-1]


@dataclass(frozen=True)
class Take(Operation):
    """Rows of a matrix, by an array of their numbers. A number past its ends gives NaN."""

    def shape(self, *operands: Shape) -> Shape:
        table, numbers = operands
        return *numbers, table[1]

    def compute(self, *operands: Any) -> Any:
        table, numbers = operands[0], np.asarray(operands[1]).astype(int)
        within = (-len(table) <= numbers) & (numbers < len(table))
        return np.where(within[..., None], table.take(numbers, axis=0, mode="wrap"), np.nan)

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        table, numbers = operands
        return Put(len(table))(g, numbers), None

    def crosses(self, *operands: Shape) -> Iterable[int]:
        return [0]


# The rest occur only in gradients, which are not derived again.


@dataclass(frozen=True)
class Place(Operation):
    """Zeros shaped `whole`, with its operand in one `part` of them."""

    part: Slice
    whole: Shape

    def shape(self, *operands: Shape) -> Shape:
        return self.whole

    def compute(self, *operands: Any) -> Any:
        result = np.zeros(self.whole)
        result[self.part.index] = operands[0]
        return result


@dataclass(frozen=True)
class Put(Operation):
    """A matrix of so many `rows`, each the sum of the lines that have its number."""

    rows: int

    def shape(self, *operands: Shape) -> Shape:
        return self.rows, operands[0][-1]

    def compute(self, *operands: Any) -> Any:
        lines, numbers = operands
        result = np.zeros((self.rows, lines.shape[-1]))
        np.add.at(result, np.asarray(numbers).astype(int), lines)
        return result


@dataclass(frozen=True)
class Accumulate(Operation):
    """The sum of several gradients, each of which is added straight into the result."""

    def shape(self, *operands: Shape) -> Shape:
        return operands[0]

    def compute(self, *operands: Any) -> Any:
        return sum(operands)
