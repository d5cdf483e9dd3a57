"""Fits a net, a loss and data to each other, or says why they do not fit."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nblab.blocks.layers import Layer, Softmax
from nblab.blocks.losses import CrossEntropy, Loss, SquaredError
from nblab.data.preparation import Prepared, Rows
from nblab.nets.lowering import Teacher


def current(source: Any) -> Any:
    """What a switch is set to. Anything else is itself."""
    return getattr(source, "current", source)


def checked_data(data: Any, role: str) -> Any:
    if not hasattr(type(current(data)), "prepare"):
        raise ValueError(
            f"An experiment's {role} must be a Data, a Stream or a Switch, but it is a "
            f"{type(data).__name__}. Make one with nl.read(path, target=…), nl.Data(x, y) or "
            "nl.Data(frame, target=…)."
        )
    return data


@dataclass(frozen=True, eq=False)
class Request:
    """All that the prepared rows depend on."""

    data: Any
    validation: Any
    classes: bool
    output_range: tuple[float, float]
    outputs: int | None

    @classmethod
    def of(cls, data: Any, validation: Any, output: Layer) -> "Request":
        classes = isinstance(output, Softmax)
        return cls(current(data), current(validation), classes, output.output_range, output.size)

    def same_as(self, other: "Request") -> bool:
        same_rows = self.data is other.data and self.validation is other.validation
        return same_rows and self.same_targets_as(other)

    def same_targets_as(self, other: "Request") -> bool:
        return all(
            getattr(self, n) == getattr(other, n) for n in ("classes", "output_range", "outputs")
        )

    @property
    def validation_data(self) -> Any:
        return self.validation if hasattr(self.validation, "prepare") else self.data

    def prepare(self, seed: int, keep: Any) -> Prepared:
        prepared: Prepared = self.data.prepare(
            self.validation,
            seed,
            classes=self.classes,
            output_range=self.output_range,
            outputs=self.outputs,
            **({"keep": keep} if keep else {}),
        )
        if not prepared.preparation.output_names:
            raise ValueError(
                "This net learns from a target, but the data has none. Choose one with "
                "target=…, or give Data both x and y."
            )
        return prepared


def teacher_for(output: Layer, loss: Loss | None, prepared: Prepared) -> Teacher:
    """The loss is cross-entropy after Softmax and otherwise squared error, unless one is given."""
    preparation = prepared.preparation
    loss = loss or (CrossEntropy() if isinstance(output, Softmax) else SquaredError())
    if loss.partner and not isinstance(output, loss.partner):
        raise ValueError(
            f"{loss!r} needs a {loss.partner.__name__} output, but {output.name} is {output!r}. "
            "Change the layer, or use SquaredError()."
        )
    if isinstance(output, Softmax) and isinstance(rows := prepared.train, Rows):
        assert rows.y is not None
        if rows.y.shape[1] < 2 or rows.y.min() < 0 or np.abs(rows.y.sum(axis=1) - 1).max() > 1e-3:
            raise ValueError(
                f"Softmax gives the probabilities of two or more classes, but the target "
                f"{', '.join(map(str, preparation.layout.targets))} is not one column of such "
                "classes. End the net with Linear() to predict numbers, or with Sigmoid() for "
                "several separate answers."
            )
    outputs, scale = len(preparation.output_names), preparation.target_scale
    middle = sum(output.output_range) / 2
    return Teacher(
        loss,
        np.ones(outputs) if scale is None else scale,
        classes=preparation.classes is not None,
        middle=middle if math.isfinite(middle) else 0.5,
    )
