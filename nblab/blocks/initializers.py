"""Initializers: how an array of weights gets its first values.

An initializer is a function of a shape and a `numpy.random.Generator`. The last axis of the shape
counts the outputs, and all the others together the inputs.
"""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from nblab.blocks.block import Learning
from nblab.compiler.circuit import Initializer
from nblab.options import Option

Shape = tuple[int, ...]


def _fans(shape: Shape) -> tuple[int, int]:
    return math.prod(shape[:-1]), shape[-1]


def _uniform(limit: float, shape: Shape, random: np.random.Generator) -> np.ndarray:
    return np.float32(limit) * (random.random(shape, np.float32) * 2 - 1)


def xavier(shape: Shape, random: np.random.Generator) -> np.ndarray:
    """Glorot and Bengio's: keeps the variance through a layer both ways, as nearly as can be."""
    return _uniform(math.sqrt(6 / sum(_fans(shape))), shape, random)


def he(shape: Shape, random: np.random.Generator) -> np.ndarray:
    """Doubles the variance, since a ReLU then halves it."""
    return _uniform(math.sqrt(6 / _fans(shape)[0]), shape, random)


def normal(shape: Shape, random: np.random.Generator) -> np.ndarray:
    """A standard deviation of 0.02, as in GPT."""
    return random.standard_normal(shape, np.float32) * np.float32(0.02)


def constant(value: Any) -> Initializer:
    return lambda shape, _: np.full(shape, value, np.float32)


NAMED: dict[str, Initializer] = {"xavier": xavier, "he": he, "normal": normal}
NAMED |= {"zeros": constant(0), "ones": constant(1)}


def initializer(init: str | float | np.ndarray | Callable[..., Any]) -> Initializer:
    """From a name, a function, or the values. The ValueError says what is expected."""
    if isinstance(init, str) and init in NAMED:
        return NAMED[init]
    if isinstance(init, numbers.Real | np.ndarray):
        return constant(init)
    if not callable(init):
        raise ValueError(
            f"one of {', '.join(map(repr, NAMED))}, a number, or a function of (shape, random)"
        )
    return init


FEWEST_SPREAD, MOST_SPREAD = 4, 32
"""Units that `spread` is for. Any more would make SGD diverge at its usual learning rate."""


def spread(units: int, bounded: bool, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases, after Nguyen and Widrow, for units that all see one standardized input.

    Each unit bends in its own part of the input's range. With biases of 0 they would all bend at
    0, and differ too little to make a curve. A function that is not `bounded` starts less steep,
    or its values would be large.
    """
    reach = math.sqrt(3)  # The ends of a uniform distribution with a variance of 1.
    bends = reach * (2 * (np.arange(units) + random.random(units)) / units - 1)
    steepest = min(units / 2, 4.0) if bounded else 1.5
    signs = np.where(random.random(units) < 0.5, -1, 1)
    weights = signs * steepest * (1 + random.random(units)) / 2
    return weights, -weights * bends


CLASSIC = "classic"
"""The `init` that gives the default weights, but never those of `spread`."""

_CHOICES = (*NAMED, CLASSIC)


def _name_or_function(init: Any) -> str | Initializer:
    if not (callable(init) or (isinstance(init, str) and init in _CHOICES)):
        raise ValueError(
            f"one of {', '.join(map(repr, _CHOICES))}, or a function of (shape, random)"
        )
    return init  # type: ignore[no-any-return]


class Initialized(Learning, abstract=True):
    """A block with weights whose initializer can be chosen."""

    init: Option[str | Initializer | None] = Option(
        None,
        keyword_only=True,
        choices=_CHOICES,
        convert=_name_or_function,
        help="How the weights in it, or into it, are drawn at first and on randomizing.",
    )


def takes_init(block: object) -> bool:
    """False also for a user's block that has an `init` option with a meaning of its own."""
    return isinstance(block, Initialized) and block.options["init"] is Initialized.init
