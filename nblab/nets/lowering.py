"""Backpropagation: puts a net's forward and backward passes on a tape."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nblab.blocks.layers import Layer, Node
from nblab.blocks.losses import RIGHT_CLASS, RIGHT_SIDE, Loss
from nblab.kernels.memory import TALLIES, Matrix
from nblab.kernels.tape import Table, Tape
from nblab.nets.net import Link
from nblab.nets.plan import Plan, bias_name


@dataclass(frozen=True)
class Teacher:
    """How outputs are judged. `scale` turns each output's error into the target's own units."""

    loss: Loss
    scale: np.ndarray
    classes: bool = False
    middle: float = 0.5


class Lowering:
    """One pass over a tape's rows. `x` is a layer's summed input and `y` its output."""

    def __init__(self, plan: Plan, tape: Tape) -> None:
        self.plan = plan
        self.tape = tape
        self.x: dict[Node, Matrix] = {}
        self.y: dict[Node, Matrix] = {}
        self.delta: dict[Node, Matrix] = {}

    def forward(self) -> "Lowering":
        plan, tape = self.plan, self.tape
        width = plan.sizes[plan.input]
        self.y[plan.input] = tape.gather(Table.INPUTS, width, width)
        for layer in plan.layers:
            x = self.x[layer] = tape.matrix(plan.sizes[layer])
            for number, link in enumerate(plan.into[layer]):
                link.synapse.forward(tape, x, self.y[link.source], self._weights(link), number > 0)
            # The output takes the input's place, unless the slope will need that.
            needs_x = "x" in layer.backward_rule().operands
            self.y[layer] = tape.matrix(plan.sizes[layer]) if needs_x else x
            tape.apply(layer.forward_rule(), **self._operands(layer))
        return self

    def answer(self) -> None:
        """Write the outputs to their table."""
        self.tape.scatter(self.y[self.plan.output], self.plan.sizes[self.plan.output])

    def compare(self, teacher: Teacher, *, accumulate: bool = False) -> None:
        """Tally the errors, and leave the gradient at the outputs."""
        tape, output = self.tape, self.plan.output
        size = self.plan.sizes[output]
        self.delta[output] = self._fresh_delta(output, accumulate)
        operands = {
            "y": self.y[output],
            "target": tape.gather(Table.TARGETS, size, size),
            "delta": self.delta[output],
            "share": tape.store.knob("share"),
            "scale": tape.constant(teacher.scale),
            "unit": tape.constant(np.arange(size)),
            "middle": teacher.middle,
            **{name: tape.store.tally(name, tape.shard) for name in TALLIES},
        }
        tape.apply(teacher.loss.compare_rule(), **teacher.loss.scalars() | operands)
        if teacher.classes:
            tape.apply(RIGHT_CLASS if size > 1 else RIGHT_SIDE, **operands)

    def backward(self, teacher: Teacher, *, accumulate: bool = False) -> None:
        """Leave each weight's gradient in the store or, with `accumulate`, add it there."""
        plan, tape = self.plan, self.tape
        for layer in reversed(plan.layers):
            delta = self.delta[layer]
            if layer is not plan.output or teacher.loss.partner is None:
                tape.apply(layer.backward_rule(), delta=delta, **self._operands(layer))
            for link in plan.into[layer]:
                if isinstance(source := link.source, Layer):
                    if not (add := source in self.delta):
                        self.delta[source] = self._fresh_delta(source, accumulate)
                    link.synapse.backward(tape, self.delta[source], delta, self._weights(link), add)
                if link in plan.weights:
                    gradient = self._gradient(link.name)
                    link.synapse.gradient(tape, gradient, self.y[source], delta, accumulate)
            if layer.bias and not self._delta_is_gradient(layer, accumulate):
                tape.sum_rows(self._gradient(bias_name(layer)), delta, add=accumulate)

    def _delta_is_gradient(self, layer: Layer, accumulate: bool) -> bool:
        """For a lone row, the gradient at a layer's input is its bias's gradient."""
        return layer.bias and self.tape.rows == 1 and not (accumulate or self.tape.by_column)

    def _fresh_delta(self, layer: Layer, accumulate: bool) -> Matrix:
        if self._delta_is_gradient(layer, accumulate):
            return self._gradient(bias_name(layer))
        return self.tape.matrix(self.plan.sizes[layer])

    def _gradient(self, name: str) -> Matrix:
        return self.tape.gradient(self.tape.store.parameters[name])

    def _weights(self, link: Link) -> Matrix:
        return self.tape.store.weight(link.name) if link in self.plan.weights else None

    def _operands(self, layer: Layer) -> dict[str, Any]:
        if layer.bias:
            bias = self.tape.store.weight(bias_name(layer))
        else:
            bias = self.tape.constant(np.zeros(self.plan.sizes[layer]))
        return {"x": self.x[layer], "y": self.y[layer], "bias": bias, **layer.scalars()}
