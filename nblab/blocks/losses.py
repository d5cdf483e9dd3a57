"""Losses: what training makes small. A row's loss is the sum over its outputs."""

import math
from functools import cache
from typing import ClassVar

from nblab.blocks.block import Block
from nblab.blocks.layers import Layer, Softmax
from nblab.kernels.formula import Formula, Number, formula, largest, log, maximum, where
from nblab.kernels.tape import Kind, Rule

_LEAST_PROBABILITY = 1e-37


class Loss(Block, abstract=True):
    """A subclass gives `value` of the output `y` and the `target`, and its `slope` in `y`."""

    value: ClassVar[Formula]
    slope: ClassVar[Formula]

    partner: ClassVar[type[Layer] | None] = None
    """The output layer that this loss needs. `slope` is then taken at that layer's input."""

    @classmethod
    @cache
    def compare_rule(cls) -> Rule:
        """`share` makes gradients means over the batch; `scale` gives the target's own units."""

        def compare(share: Number, scale: Number, **known: Number) -> dict[str, Number]:
            return {
                "delta": share * cls.slope.given(**known),
                "loss": cls.value.given(**known),
                "squares": (scale * (known["y"] - known["target"])) ** 2,
            }

        sums = dict.fromkeys(("loss", "squares"), Kind.TALLY)
        rows = dict.fromkeys(("y", "target"), Kind.MATRIX)
        return cls.rule(compare, share=Kind.SCALAR, scale=Kind.PER_UNIT, **rows, **sums)

    @classmethod
    def rules(cls) -> list[Rule]:
        return [cls.compare_rule(), RIGHT_CLASS, RIGHT_SIDE]


class SquaredError(Loss):
    """Half the squared distance between output and target."""

    @formula
    def value(y: Number, target: Number) -> Number:
        return 0.5 * (y - target) ** 2

    @formula
    def slope(y: Number, target: Number) -> Number:
        return y - target


class CrossEntropy(Loss):
    """How surprised the net is by the right class."""

    partner = Softmax

    @formula
    def value(y: Number, target: Number) -> Number:
        return -target * log(maximum(y, _LEAST_PROBABILITY))

    @formula
    def slope(y: Number, target: Number) -> Number:
        """At the softmax's input, where the two derivatives cancel to a difference."""
        return y - target


def _right_class(y: Number, target: Number, unit: Number, **_: Number) -> dict[str, Number]:
    """The class chosen is the first of the largest outputs, as in `predict`."""
    chosen = -largest(where(y == largest(y), -unit, -math.inf))
    return {"correct": (unit == chosen) & (target == largest(target))}


def _right_side(y: Number, target: Number, middle: Number, **_: Number) -> dict[str, Number]:
    """Two classes that share one output lie on either side of its middle."""
    return {"correct": (y > middle) == (target > middle)}


_SCORED = {"y": Kind.MATRIX, "target": Kind.MATRIX, "correct": Kind.TALLY}
RIGHT_CLASS = Rule(_right_class, {**_SCORED, "unit": Kind.PER_UNIT})
RIGHT_SIDE = Rule(_right_side, {**_SCORED, "middle": Kind.SCALAR})
