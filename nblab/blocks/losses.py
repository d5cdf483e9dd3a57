"""Losses: what training makes small. A row's loss is the sum over its outputs."""

import numbers
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np

from nblab.blocks.block import Block
from nblab.blocks.layers import Layer, Sigmoid, Softmax
from nblab.compiler.derivatives import gradients
from nblab.compiler.formula import (
    Formula,
    Number,
    formula,
    is_argmax,
    largest,
    log,
    maximum,
    sign,
    where,
)
from nblab.compiler.gradient_check import check_slope
from nblab.kernels.tape import OperandKind, Rule
from nblab.options import Option, Part, check, set_owner

_LEAST_PROBABILITY = 1e-37


def _tallying(
    function: Callable[..., dict[str, Number]], **kinds: OperandKind
) -> tuple[Rule, Rule]:
    """A rule on `y` and `target`, and its twin that sees only the rows where `counts` is set."""

    def counted(counts: Number, **known: Number) -> dict[str, Number]:
        return {name: where(counts, value, 0) for name, value in function(**known).items()}

    kinds |= dict.fromkeys(("y", "target"), OperandKind.MATRIX)
    return Rule(function, kinds), Rule(counted, kinds | {"counts": OperandKind.MATRIX})


class Loss(Block, abstract=True):
    """Subclass it to write your own.

    The formula `value` is of the output `y` and the `target`. Its derivative `slope` is in `y`;
    left out, it is derived.
    """

    formulas = ("value", "slope")
    value: ClassVar[Formula]
    slope: ClassVar[Formula]

    partner: ClassVar[type[Layer] | None] = None
    """The output layer that this loss needs. `slope` is then taken at that layer's input."""

    @classmethod
    @cache
    def compare_rules(cls) -> tuple[Rule, Rule]:
        """`share` makes gradients means over the batch; `scale` gives the target's own units."""

        def compare(share: Number, scale: Number, **known: Number) -> dict[str, Number]:
            del known["loss"], known["squares"]
            loss, y, slope = cls.value.traced(**known), known["y"], cls.written_slope()
            return {
                "delta": share * slope.traced(**known) if slope else gradients(loss, share, [y])[0],
                "loss": loss,
                "squares": (scale * (y - known["target"])) ** 2,
            }

        kinds = dict.fromkeys((*cls.numbers(), "share"), OperandKind.SCALAR)
        return _tallying(
            compare,
            **kinds,
            scale=OperandKind.PER_UNIT,
            loss=OperandKind.TALLY,
            squares=OperandKind.TALLY,
        )

    @classmethod
    @cache
    def weighted(cls, rule: Rule) -> Rule:
        """One of its rules, with the loss and its gradient multiplied by `loss_weight`."""

        def weigh(loss_weight: Number, **known: Number) -> Any:
            found = rule.function(**known)
            return {
                **found,
                "delta": loss_weight * found["delta"],
                "loss": loss_weight * found["loss"],
            }

        return Rule(weigh, rule.declared | {"loss_weight": OperandKind.SCALAR})

    @classmethod
    @cache
    def token_rule(cls) -> Rule:
        """For a class at each step, given by its number. Loss and accuracy are means over steps."""
        plain = cls.compare_rules()[0]

        def compare(token: Number, unit: Number, step_share: Number, **known: Number) -> Any:
            y, target = known["y"], 1 * (unit == token)
            del known["correct"]
            found = plain.function(**known | {"target": target, "scale": 1})
            means = {"delta": found["delta"], "loss": found["loss"]}
            means["correct"] = is_argmax(y, unit) & (unit == token)
            return {**found, **{name: step_share * value for name, value in means.items()}}

        kinds = {name: kind for name, kind in plain.declared.items() if name != "target"}
        kinds |= {"token": OperandKind.COLUMN, "unit": OperandKind.PER_UNIT}
        return Rule(
            compare, kinds | {"step_share": OperandKind.SCALAR, "correct": OperandKind.TALLY}
        )

    @classmethod
    def accuracy_rules(cls, outputs: int) -> tuple[Rule, Rule]:
        """These count the rows whose class is right."""
        return RIGHT_CLASS if outputs > 1 else RIGHT_SIDE

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*cls.compare_rules(), *RIGHT_CLASS, *RIGHT_SIDE]

    @classmethod
    def check_derivative(cls) -> None:
        # Between 0 and 1, where losses for probabilities are defined too.
        y, target = np.linspace(0.02, 0.98, 49).repeat(3), np.tile([0.0, 0.35, 1.0], 49)
        slope = None if cls.partner else cls.written_slope()
        known = cls.numbers() | {"target": target}
        check_slope(
            cls.__name__,
            lambda y: cls.value(y=y, **known),
            slope and (lambda y: slope(y=y, **known)),
            y,
            lambda place: f"y = {y[place]:.4g} and target = {target[place]:g}",
        )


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


class BinaryCrossEntropy(Loss):
    """How surprised the net is by each of several separate yes-or-no answers."""

    partner = Sigmoid

    @formula
    def value(y: Number, target: Number) -> Number:
        yes, no = maximum(y, _LEAST_PROBABILITY), maximum(1 - y, 2**-25)
        return -target * log(yes) - (1 - target) * log(no)

    @formula
    def slope(y: Number, target: Number) -> Number:
        """At the sigmoid's input, where the two derivatives cancel to a difference."""
        return y - target


class AbsoluteError(Loss):
    """The distance between output and target. An outlier pulls no harder than any other row."""

    @formula
    def value(y: Number, target: Number) -> Number:
        return abs(y - target)

    @formula
    def slope(y: Number, target: Number) -> Number:
        return sign(y - target)


def _by_output(kind: type, example: str) -> Callable[[Any], dict[str, Any]]:
    def convert(given: Any) -> dict[str, Any]:
        items = given.items() if isinstance(given, Mapping) else [(None, None)]
        if not all(isinstance(name, str) and isinstance(each, kind) for name, each in items):
            raise ValueError(f"a dict by the names of output layers, such as {example}")
        return {name: x.copy() if isinstance(x, Loss) else x for name, x in given.items()}

    return convert


class Losses(Loss, abstract=True):
    """A loss and a weight for each output layer, by its name. The net learns from their sum.

    An output that is not named has its usual loss, and a weight of 1.

    >>> Losses({"price": AbsoluteError()}, weights={"kind": 0.5})
    Losses({'price': AbsoluteError()}, weights={'kind': 0.5})
    """

    each: Option[dict[str, Loss] | None] = Option(
        None,
        kind=dict,
        convert=_by_output(Loss, '{"price": nl.AbsoluteError()}'),
        help="The loss of each output.",
    )
    weights: Option[dict[str, float] | None] = Option(
        None,
        kind=dict,
        convert=_by_output(numbers.Real, '{"price": 0.5}'),
        help="What each output's loss is multiplied by.",
    )

    def check(self) -> None:
        for name, weight in (self.weights or {}).items():
            check("Losses", f"weight for {name}", weight, kind=float, range=(0, None))
        for loss in (self.each or {}).values():
            if isinstance(loss, Losses):
                raise ValueError("Losses takes one plain loss for each output, not more Losses.")
            set_owner(loss, self)

    def edit(self, part: Part, changes: dict[str, Any]) -> None:
        self.set()

    def set(self, **changes: Any) -> None:
        raise ValueError("Losses cannot be changed in place. Set exp.loss to a new one.")

    def of(self, output: str, outputs: list[str]) -> tuple[Loss | None, float]:
        """The loss of one of a net's `outputs`, if it has its own, and its weight."""
        each, weights = self.each or {}, self.weights or {}
        if unknown := sorted((each.keys() | weights.keys()) - set(outputs)):
            raise ValueError(f"The loss names {unknown[0]!r}, but the net's outputs are {outputs}.")
        return each[output].copy() if output in each else None, float(weights.get(output, 1))


def as_loss(loss: Any) -> Any:
    """A dict of losses by output is short for `Losses`."""
    return Losses(loss) if isinstance(loss, Mapping) else loss


def _right_class(y: Number, target: Number, unit: Number, **_: Number) -> dict[str, Number]:
    """The class chosen is the first of the largest outputs, as in `predict`."""
    return {"correct": is_argmax(y, unit) & (target == largest(target))}


def _right_side(y: Number, target: Number, middle: Number, **_: Number) -> dict[str, Number]:
    """Two classes that share one output lie on either side of its middle."""
    return {"correct": (y > middle) == (target > middle)}


RIGHT_CLASS = _tallying(_right_class, unit=OperandKind.PER_UNIT, correct=OperandKind.TALLY)
RIGHT_SIDE = _tallying(_right_side, middle=OperandKind.SCALAR, correct=OperandKind.TALLY)
