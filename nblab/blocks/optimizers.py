"""Optimizers: how a weight moves, given the mean of its gradient over a batch."""

from collections.abc import Mapping
from functools import cache
from typing import ClassVar

import numpy as np

from nblab.blocks.block import Block
from nblab.compiler.formula import (
    Formula,
    Number,
    formula,
    maximum,
    minimum,
    sign,
    sqrt,
    total,
    where,
)
from nblab.kernels.tape import OperandKind, Rule
from nblab.options import Option


class Optimizer(Block, abstract=True):
    """Subclass it to write your own. The formula `update` returns the step, then each moment.

    It may name `gradient`, `weight`, `t` (1 on the first step), its moments and its options.
    """

    learning_rate = Option(0.01, range=(0, None), help="The size of the steps.")
    weight_decay = Option(
        0.0,
        range=(0, None),
        keyword_only=True,
        help="This share of each weight, but not of a bias, is added to its gradient.",
    )
    l1_decay = Option(
        0.0,
        range=(0, None),
        keyword_only=True,
        help="This much pulls each weight, but not a bias, towards 0, however small it is.",
    )
    clip: Option[float | None] = Option(
        None,
        kind=float,
        range=(0, None),
        without=[0],
        keyword_only=True,
        help="A gradient longer than this, over all weights, is shortened to it.",
    )
    warm_up = Option(
        0,
        range=(0, None),
        keyword_only=True,
        help="Steps over which the learning rate rises in a straight line from 0 to its value.",
    )

    moments: ClassVar[tuple[str, ...]] = ()
    """What it remembers about each weight. All start at 0."""

    whole_set: ClassVar[bool] = False
    """Whether its batch is all the rows, unless the experiment says otherwise."""

    decouples_decay: ClassVar[bool] = False
    """Whether `weight_decay` shrinks the weight itself, and is kept out of the gradient."""

    formulas = ("update",)
    update: ClassVar[Formula]

    @classmethod
    @cache
    def update_rule(cls) -> Rule:
        def move(gradient: Number, **known: Number) -> dict[str, Number]:
            moved = cls.update.traced(gradient=gradient, **known)
            step, *moments = moved if isinstance(moved, tuple) else (moved,)
            if len(moments) != len(cls.moments):
                raise ValueError(
                    f"{cls.__name__}.update must return the step and then each of its moments "
                    f"{cls.moments}, but it returns {1 + len(moments)} values."
                )
            return {"weight": known["weight"] + step} | dict(zip(cls.moments, moments, strict=True))

        matrices = dict.fromkeys(("weight", "gradient", *cls.moments), OperandKind.MATRIX)
        return cls.rule(move, flat=True, t=OperandKind.SCALAR, **matrices)

    @classmethod
    @cache
    def decaying_rule(cls) -> Rule:
        """The update with warm-up, both decays, and the gradient shortened by `clipping`."""
        plain = cls.update_rule()

        def move(gradient: Number, clipping: Number, **known: Number) -> Mapping[str, Number]:
            weight, known["learning_rate"] = known["weight"], cls.warmed_rate(known)
            decay, pull = known["weight_decay"] * weight, known["l1_decay"] * sign(weight)
            if cls.decouples_decay:
                known["weight"] = weight - known["learning_rate"] * decay
            else:
                pull = decay + pull
            return plain.function(gradient=clipping * gradient + pull, **known)

        return Rule(move, plain.declared | {"clipping": OperandKind.SCALAR}, flat=True)

    @classmethod
    def warmed_rate(cls, known: Mapping[str, Number]) -> Number:
        """`learning_rate * min(1, t / warm_up)`, unless `update` uses `warm_up` by itself."""
        if "warm_up" in cls.update_rule().operands:
            return known["learning_rate"]
        # In this form, a warm-up of 0 divides by exactly 1.
        return known["learning_rate"] / maximum(known["warm_up"] / known["t"], 1)

    def rule_in_force(self) -> Rule:
        """The quicker rule, if its settings need no more."""
        plain = not (self.clip or self.weight_decay or self.l1_decay or self.warm_up)
        return self.update_rule() if plain else self.decaying_rule()

    @classmethod
    def rules(cls) -> list[Rule]:
        return [cls.update_rule(), cls.decaying_rule(), SQUARED_LENGTH, CLIPPING]

    @classmethod
    def check_derivative(cls) -> None:
        """An optimizer has none, but it too can be wrong in a way that is hard to see."""
        zeros = dict.fromkeys(("weight", "gradient", *cls.moments), np.float64(0))

        def first_step(weight: float, gradient: float) -> float:
            start = {"weight": np.float64(weight), "gradient": np.float64(gradient), "t": 1.0}
            moved = cls.update_rule().graph.compute(cls.numbers() | zeros | start)["weight"]
            return float(moved - weight)

        if (step := first_step(0, 0)) != 0:
            raise ValueError(
                f"{cls.__name__} takes a step of {step} when the weight, its gradient and its "
                "moments are all 0. It must stay put. If it divides, add a little to the divisor."
            )
        if first_step(1, 0) > 0.5:
            raise ValueError(
                f"{cls.__name__}.update seems to return the new weight. Return the step that is "
                "added to it, such as -learning_rate * gradient."
            )
        if (step := first_step(0, 1)) > 0:
            raise ValueError(
                f"{cls.__name__} steps uphill: by {step:+.3g} for a gradient of +1. The step is "
                "added to the weight, so it needs a minus sign."
            )


SQUARED_LENGTH = Rule(
    lambda x, **_: {"squares": x * x}, {"x": OperandKind.MATRIX, "squares": OperandKind.TALLY}
)
CLIPPING = Rule(
    lambda squares, clip: {"y": minimum(clip / sqrt(total(squares)), 1), "squares": 0},
    {"squares": OperandKind.MATRIX, "clip": OperandKind.SCALAR},
)
"""From the tally of `SQUARED_LENGTH`, which it clears, the factor that shortens a gradient."""


class SGD(Optimizer):
    """Steps downhill, and keeps a share of the last step."""

    learning_rate = Option(0.1, range=(0, None), help="The step for a gradient of 1.")
    momentum = Option(0.0, range=(0, 1), without=[1], help="The share of the last step kept.")

    moments = ("last_step",)

    @formula
    def update(
        gradient: Number, last_step: Number, learning_rate: Number, momentum: Number
    ) -> Number:
        step = momentum * last_step - learning_rate * gradient
        return step, step


class Adam(Optimizer):
    """Gives each weight a step of about `learning_rate`, however steep its gradient."""

    momentum = Option(
        0.9, range=(0, 1), without=[1], help="The share of the mean gradient kept at each step."
    )
    memory = Option(
        0.999, range=(0, 1), without=[1], help="The share of the mean square kept at each step."
    )
    epsilon = Option(1e-8, range=(1e-30, None), help="Keeps the divisor above 0.")

    moments = ("mean", "square")

    @formula
    def update(
        gradient: Number,
        mean: Number,
        square: Number,
        t: Number,
        learning_rate: Number,
        momentum: Number,
        memory: Number,
        epsilon: Number,
    ) -> Number:
        mean = mean + (1 - momentum) * (gradient - mean)
        square = square + (1 - memory) * (gradient**2 - square)
        # Both start at 0, so early on they are too small by known factors.
        shortfall = sqrt(1 - memory**t)
        rate = learning_rate * shortfall / (1 - momentum**t)
        return -rate * (mean / (sqrt(square) + epsilon * shortfall)), mean, square


class AdamW(Adam):
    """Adam with decoupled weight decay: a weight shrinks by the same share whatever its gradient.

    Adam adds the decay to the gradient, so its weights with steep gradients hardly decay.
    """

    weight_decay = Option(
        0.01,
        range=(0, None),
        keyword_only=True,
        help="At each step a weight, but not a bias, loses this share times the learning rate.",
    )

    decouples_decay = True


class RMSProp(Optimizer):
    """Divides each weight's gradient by its recent size."""

    memory = Option(
        0.99, range=(0, 1), without=[1], help="The share of the mean square kept at each step."
    )
    epsilon = Option(1e-8, range=(1e-30, None), help="Keeps the divisor above 0.")

    moments = ("square",)

    @formula
    def update(
        gradient: Number, square: Number, learning_rate: Number, memory: Number, epsilon: Number
    ) -> Number:
        square = memory * square + (1 - memory) * gradient**2
        return -learning_rate * gradient / (sqrt(square) + epsilon), square


class RProp(Optimizer):
    """Uses only the gradient's sign: a step grows while the sign holds, and shrinks when it flips.

    This is iRprop⁻. It wants the gradient of the whole set, not of a small batch.
    """

    learning_rate = Option(0.01, range=(0, None), help="The first step. It scales all later ones.")
    grow = Option(1.2, range=(1, None), help="The step's factor while the sign holds.")
    shrink = Option(0.5, range=(0, 1), without=[0], help="The step's factor when the sign flips.")
    largest_step = Option(50.0, range=(0, None), without=[0], help="No step is larger.")

    moments = ("last_sign", "stretch")
    whole_set = True

    @formula
    def update(
        gradient: Number,
        last_sign: Number,
        stretch: Number,
        learning_rate: Number,
        grow: Number,
        shrink: Number,
        largest_step: Number,
    ) -> Number:
        agreement = sign(gradient) * last_sign
        factor = where(agreement > 0, grow, where(agreement < 0, shrink, 1))
        stretch = maximum(where(stretch == 0, 1, stretch) * factor, 1e-6)
        stretch = minimum(stretch, largest_step / maximum(learning_rate, 1e-20))
        direction = where(agreement < 0, 0, sign(gradient))  # After a flip it waits one step.
        # Adding 0 * gradient lets an infinite gradient be noticed.
        return -learning_rate * stretch * direction + 0 * gradient, direction, stretch
