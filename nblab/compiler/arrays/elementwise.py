"""Operations on each number, or on each line along the last axis. Several can share one kernel."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nblab.compiler.arrays.graph import Array, Operation, Shape
from nblab.compiler.derivatives import DERIVATIVES
from nblab.compiler.formula import Number, largest, noise, standard_normal, total
from nblab.kernels.symbols import ON_ARRAYS

TRUTHS = frozenset(
    {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
    | {"bitwise_and", "bitwise_or", "invert"}
)
_MAY_BE_INFINITE = {"log", "log1p", "sqrt", "power", "divide"}


def gelu(x: Number) -> Number:
    return x * standard_normal(x)[0]


def gelu_slope(x: Number) -> Number:
    below, density = standard_normal(x)
    return below + x * density


def _floor(x: Number) -> Number:
    """In float32, adding 1.5 × 2²³ leaves no room for a fraction. Large numbers are left alone."""
    nearest = (x + 1.5 * 2**23) - 1.5 * 2**23
    return np.where(abs(x) < 2**22, nearest - (nearest > x), x)


_FORMULAS: dict[str, Callable[..., Number]] = {"gelu": gelu, "gelu_slope": gelu_slope}


class Fusible(Operation):
    """It has a formula, which becomes part of a rule."""

    def formula(self, *operands: Number) -> Number:
        raise NotImplementedError


@dataclass(frozen=True)
class Elementwise(Fusible):
    """One of the functions that any formula can use, or "floor", "gelu" or "noise"."""

    name: str

    def shape(self, *operands: Shape) -> Shape:
        try:
            return np.broadcast_shapes(*operands)
        except ValueError:
            shapes = " and ".join(str(shape) for shape in operands if shape)
            raise ValueError(
                f"the shapes {shapes} cannot be broadcast together. Counting from the last axis, "
                "sizes must be equal or 1"
            ) from None

    def formula(self, *operands: Number) -> Number:
        own = _FORMULAS | {"floor": _floor, "noise": noise}
        return (own.get(self.name) or getattr(np, self.name))(*operands)

    def compute(self, *operands: Any) -> Any:
        function = (_FORMULAS | ON_ARRAYS).get(self.name) or getattr(np, self.name)
        result = function(*operands)
        return result.astype(np.float32) if self.name in TRUTHS else result

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        if self.name == "gelu":
            return [g * Elementwise("gelu_slope")(*operands)]
        if self.name not in DERIVATIVES:
            return [None] * len(operands)
        parts = DERIVATIVES[self.name](g, y, *operands)
        if self.name in _MAY_BE_INFINITE:  # As on a branch of `where` that is not taken.
            return [np.where(g == 0, 0, part) for part in parts]
        return parts


class AlongLines(Fusible):
    """It needs the whole of the last axis at once."""

    keeps_the_axis: ClassVar[bool] = False

    def shape(self, *operands: Shape) -> Shape:
        return operands[0] if self.keeps_the_axis else (*operands[0][:-1], 1)

    def crosses(self, *operands: Shape) -> Iterable[int]:
        return [-1]


@dataclass(frozen=True)
class Sum(AlongLines):
    def formula(self, *operands: Number) -> Number:
        return total(*operands)

    def compute(self, *operands: Any) -> Any:
        return operands[0].sum(axis=-1, keepdims=True)

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        return [np.broadcast_to(g, operands[0].shape)]


@dataclass(frozen=True)
class Max(AlongLines):
    def formula(self, *operands: Number) -> Number:
        return largest(*operands)

    def compute(self, *operands: Any) -> Any:
        return operands[0].max(axis=-1, keepdims=True)

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        """Equal largest ones share it."""
        chosen = operands[0] == y
        return [chosen * (g / chosen.sum(axis=-1, keepdims=True))]


@dataclass(frozen=True)
class Softmax(AlongLines):
    keeps_the_axis = True

    def formula(self, *operands: Number) -> Number:
        weight = np.exp(operands[0] - largest(*operands))
        return weight * (1 / total(weight))

    def compute(self, *operands: Any) -> Any:
        weight = np.exp(operands[0] - operands[0].max(axis=-1, keepdims=True))
        return weight / weight.sum(axis=-1, keepdims=True)

    def derive(self, g: Array, y: Array, *operands: Array) -> Iterable[Any]:
        return [y * (g - (g * y).sum(axis=-1, keepdims=True))]
