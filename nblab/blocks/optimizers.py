"""Optimizers: how a weight moves, given the mean of its gradient over a batch."""

from functools import cache
from typing import ClassVar

from nblab.blocks.block import Block
from nblab.kernels.formula import Formula, Number, formula, maximum, minimum, sign, sqrt, where
from nblab.kernels.tape import Kind, Rule
from nblab.options import Option


class Optimizer(Block, abstract=True):
    """A subclass gives the formula `update`, which returns the step and then each new moment.

    It may name `gradient`, `weight`, `t` (1 on the first step), its moments and its options.
    """

    learning_rate = Option(0.01, range=(0, None), help="The size of the steps.")
    weight_decay = Option(
        0.0,
        range=(0, None),
        keyword_only=True,
        help="This share of each weight, but not of a bias, is added to its gradient.",
    )

    moments: ClassVar[tuple[str, ...]] = ()
    """What it remembers about each weight. All start at 0."""

    whole_set: ClassVar[bool] = False
    """Whether its batch is all the rows, unless the experiment says otherwise."""

    update: ClassVar[Formula]

    @classmethod
    @cache
    def update_rule(cls) -> Rule:
        def move(gradient: Number, **known: Number) -> dict[str, Number]:
            gradient = gradient + known["weight_decay"] * known["weight"]
            moved = cls.update.given(gradient=gradient, **known)
            step, *moments = moved if cls.moments else (moved,)
            return {"weight": known["weight"] + step} | dict(zip(cls.moments, moments, strict=True))

        matrices = dict.fromkeys(("weight", "gradient", *cls.moments), Kind.MATRIX)
        return cls.rule(move, t=Kind.SCALAR, **matrices)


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

    momentum = Option(0.9, range=(0, 1), without=[1], help="How slowly the mean gradient moves.")
    memory = Option(0.999, range=(0, 1), without=[1], help="How slowly its mean square moves.")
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
        mean = momentum * mean + (1 - momentum) * gradient
        square = memory * square + (1 - memory) * gradient**2
        # Both start at 0, so early on they are too small by known factors.
        rate = learning_rate / (1 - momentum**t)
        spread = sqrt(square * (1 / (1 - memory**t)))
        return -rate * mean / (spread + epsilon), mean, square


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
