"""Backpropagation, through time where there is any: puts the backward pass on a tape."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from nblab.compiler.circuit import CircuitNode, Port, WeightArray, Wire
from nblab.compiler.forward import Forward
from nblab.compiler.local_rules import teach
from nblab.compiler.modules import Place
from nblab.compiler.protocols import LossRules
from nblab.compiler.schedule import Stage
from nblab.kernels.memory import TALLIES, Matrix
from nblab.kernels.tape import CLEAR, Copy, RowTable, Rule, Tape

AnyLoss = TypeVar("AnyLoss", bound=LossRules)


@dataclass(frozen=True)
class OutputLoss(Generic[AnyLoss]):
    """The loss of one output layer. `scale` turns each unit's error into the target's own units."""

    output: Any
    """The layer."""
    loss: AnyLoss
    scale: np.ndarray
    classes: bool = False
    middle: float = 0.5
    rows: int = 1
    """In an epoch. An unsupervised layer counts its epochs by them."""
    weight: float = 1.0

    def apply(self, tape: Tape, rule: Rule, operands: dict[str, Any]) -> None:
        rule = rule if self.weight == 1 else self.loss.weighted(rule)
        tape.apply(rule, **self.loss.scalars() | operands, loss_weight=self.weight)


class Backward:
    """`dy` holds the gradient at each unit's values, and `delta` that at each port.

    With `accumulate`, the weights' gradients are added to what the store holds. With
    `everything`, they are found for frozen weights too.
    """

    def __init__(self, forward: Forward, *, accumulate: bool, everything: bool = False) -> None:
        self.forward, self.tape, self.schedule = forward, forward.tape, forward.schedule
        self.accumulate, self.everything = accumulate, everything
        self.wanted = set(self.schedule.units) if everything else self.schedule.learning
        self.dy: dict[CircuitNode, Matrix] = {}
        self.delta: dict[Port, Matrix] = {}
        self._from_loss: dict[CircuitNode, Matrix] = {}
        self._started: set[CircuitNode | WeightArray] = set()
        self._users = Counter(array for unit in self.schedule.units for array in unit.arrays)
        self._no_sum: set[WeightArray] = set()

    def compare(self, output_losses: Sequence[OutputLoss[Any]], warm_up: int) -> None:
        """Tally the errors, and find the gradient at the outputs."""
        forward, tape = self.forward, self.tape
        if forward.plan.learners:
            learning = forward.training or self.everything
            teach(forward, output_losses[0].rows, learning=learning, accumulate=self.accumulate)
            self.wanted = set()
            return
        for module in forward.modules.values():
            module.tally_loss()
        for output_loss in output_losses:
            unit = forward.plan.outputs[output_loss.output]
            alone = self.schedule.uses[unit] == 1 and len(forward.span(unit)) == tape.rows
            own = alone and unit not in self.schedule.history
            delta = self._dy(unit) if own else tape.matrix(unit.size, tape.rows * unit.steps)
            if forward.columns.target_tokens:
                self._compare_tokens(output_loss, unit, delta)
            elif unit.steps > 1:
                flat = tape.matrix(unit.steps * unit.size)
                self._compare_rows(output_loss, unit, flat, warm_up)
                forward.rearranged(flat, delta, unit.size)
            else:
                self._compare_rows(output_loss, unit, delta, warm_up)

            if output_loss.loss.partner:  # Its slope is already the gradient at the layer's input.
                self._from_loss[unit] = delta
            elif delta is self.dy.get(unit):
                self._started.add(unit)
            else:
                out, add = self._gradient_at(unit, forward.judged)
                tape.do(Copy(out, delta, add))

    def _tallying(self) -> dict[str, Matrix]:
        store = self.tape.store
        return {"share": store.knob("share")} | {
            n: store.tally(n, self.tape.shard) for n in TALLIES
        }

    def _compare_rows(
        self, output_loss: OutputLoss[Any], unit: CircuitNode, delta: Matrix, warm_up: int
    ) -> None:
        forward, tape, size = self.forward, self.tape, unit.size * unit.steps
        operands = self._tallying() | {
            "y": forward.flat(forward.y[unit], unit),
            "target": tape.matrix(size),
            "delta": delta,
            "scale": tape.constant(output_loss.scale),
            "unit": tape.constant(np.arange(size)),
            "middle": output_loss.middle,
        }
        columns = forward.columns.outputs[str(output_loss.output.name)]
        forward.gather(operands["target"], RowTable.TARGETS, columns)
        if warm_up:
            counts = operands["counts"] = tape.matrix(size)
            ones = tape.filled(tape.like(counts), 1)
            tape.do(
                Copy(
                    counts, ones, ages=forward.rows(forward.ages, forward.judged), least_age=warm_up
                )
            )
        output_loss.apply(tape, output_loss.loss.compare_rules()[bool(warm_up)], operands)
        if output_loss.classes:
            tape.apply(output_loss.loss.accuracy_rules(size)[bool(warm_up)], **operands)

    def _compare_tokens(
        self, output_loss: OutputLoss[Any], unit: CircuitNode, delta: Matrix
    ) -> None:
        """The targets stay as numbers, since a vocabulary may be large."""
        forward, tape = self.forward, self.tape
        forward.gather(tokens := tape.matrix(unit.steps), RowTable.TARGETS, range(unit.steps))
        operands = self._tallying() | {
            "y": forward.y[unit],
            "token": forward.rearranged(tokens, tape.matrix(1, len(delta)), 1),
            "delta": delta,
            "unit": tape.constant(np.arange(unit.size)),
            "step_share": 1 / unit.steps,
        }
        output_loss.apply(tape, output_loss.loss.token_rule(), operands)

    def propagate(self) -> None:
        stages = self.schedule.stages
        for place, stage in reversed([*enumerate(stages)]):
            if stage.units[0] in self.wanted:
                self._share_gradient(stage.units[0], stages[place - 1].units[0])
                self._stage(stage)

    def _share_gradient(self, unit: CircuitNode, following: CircuitNode) -> None:
        """Both sides of a residual sum take its gradient where it lies, with no copy.

        That is safe if one is a module that goes next: it only reads, and does so before anything
        is added for the other.
        """
        sides = self.forward.residual(unit.x) if unit.only_passes and not self.everything else []
        is_branch = following in sides and following.function and self.schedule.uses[following] == 1
        if is_branch and self._started.isdisjoint(sides) and self.dy.keys().isdisjoint(sides):
            other = sides[sides[0] is following]
            if other not in (port.only_source for port in following.ports.values()):
                self.dy |= dict.fromkeys(sides, self._dy(unit))
                self._started.update(sides)

    def at_input(self, unit: CircuitNode) -> Matrix:
        """The gradient at a unit's input or, for a module or a gated unit, at its values."""
        if not self.wanted:
            raise ValueError("A net that learns without a teacher has no gradient at its layers.")
        return self.dy[unit] if unit.function or len(unit.ports) > 1 else self.delta[unit.x]

    def _stage(self, stage: Stage) -> None:
        forward, inside = self.forward, set(stage.units) if stage.loops else set()
        for unit in stage.units:
            if not self._is_done_by_its_loss(unit):
                self._gradient_at(unit, range(0))
            for port in self._ports(unit):
                self.delta[port] = self._delta(unit, port, inside)
        for span in reversed(
            forward.time_steps() if stage.loops else [forward.span(stage.units[0])]
        ):
            for unit in reversed(stage.units):
                self._through(unit, span)
                for port, wire in self._wires(unit):
                    if wire.source in inside:
                        self._along(port, wire, span)
        for unit in stage.units:
            for port, wire in self._wires(unit):
                if wire.source in self.wanted and wire.source not in inside:
                    self._along(port, wire, forward.span(unit))
            self._to_weights(unit)

    def _to_weights(self, unit: CircuitNode) -> None:
        """For all time steps at once, even in a loop."""
        forward, span = self.forward, self.forward.span(unit)
        for port in self._ports(unit):
            delta = forward.rows(self.delta[port], span)
            for wire in port.wires:
                if any(map(self._learns, wire.arrays)):
                    out, add = self._gradients_of(wire.arrays)
                    x = forward.rows(forward.y[wire.source], span)
                    wire.gradient(self.tape, out, x, delta, forward.weights(wire), add)
            if port.bias and self._learns(port.bias) and port.bias not in self._no_sum:
                (bias,), add = self._gradients_of([port.bias])
                self.tape.sum_rows(bias, delta, add=add)

    def _ports(self, unit: CircuitNode) -> list[Port]:
        """Those that have a gradient of their own. A module's go straight to its sources."""
        return [] if unit.function else [*unit.ports.values()]

    def _wires(self, unit: CircuitNode) -> list[tuple[Port, Wire]]:
        return [(port, wire) for port in self._ports(unit) for wire in port.wires]

    def _through_module(self, unit: CircuitNode, span: range) -> None:
        sources = [port.only_source for port in unit.ports.values()]

        def at_input(number: int) -> Place | None:
            source = sources[number]
            return self._gradient_at(source, span) if source and source in self.wanted else None

        def at_weights(array: WeightArray) -> Place | None:
            if not self._learns(array):
                return None
            (matrix,), add = self._gradients_of([array])
            return matrix, add

        dy = self.forward.rows(self.dy[unit], span)
        self.forward.modules[unit, span].backward(dy, at_input, at_weights)

    def _is_done_by_its_loss(self, unit: CircuitNode) -> bool:
        return unit in self._from_loss and self._from_loss[unit] is self.dy.get(unit)

    def _through(self, unit: CircuitNode, span: range) -> None:
        if unit.function:
            self._through_module(unit, span)
        if unit.rules is None or self._is_done_by_its_loss(unit):
            return
        deltas = {f"{name}_delta": self.delta[port] for name, port in unit.ports.items()}
        self.forward.apply(unit.rules[1], unit, span, dy=self.dy[unit], **deltas)
        judged = range(max(span.start, self.forward.judged.start), span.stop)
        if unit in self._from_loss and judged:
            delta = self.forward.rows(self.delta[unit.x], judged)
            self.tape.do(Copy(delta, self.forward.rows(self._from_loss[unit], judged), add=True))

    def _along(self, port: Port, wire: Wire, span: range) -> None:
        forward = self.forward
        if self.delta[port] is not self.dy.get(wire.source):
            out, add = self._gradient_at(wire.source, span, wire.lag)
            x, delta = forward.rows(forward.y[wire.source], span, wire.lag), self.delta[port]
            weights, gate = forward.weights(wire), forward.gate(wire, span)
            wire.backward(self.tape, out, x, forward.rows(delta, span), weights, add, **gate)

    def _dy(self, unit: CircuitNode) -> Matrix:
        if unit not in self.dy:
            bias = unit.x.bias if len(unit.ports) == 1 else None
            lone = self.forward.total == 1 and not (self.accumulate or self.schedule.history)
            lone &= unit.steps == 1 and not self.tape.by_column
            if bias and lone and self._users[bias] == 1 and self._learns(bias):
                # For a lone row, the gradient at a layer's input is its bias's gradient.
                self._no_sum.add(bias)
                self.dy[unit] = self._gradients_of([bias])[0][0]
            else:
                self.dy[unit] = self.forward.matrix_for(unit)
        return self.dy[unit]

    def _gradient_at(self, unit: CircuitNode, span: range, lag: int = 0) -> tuple[Matrix, bool]:
        """Some rows of a unit's `dy`, and whether to add to them. Clears it first if need be."""
        dy, add = self._dy(unit), unit in self._started
        if not add and len(span) * unit.steps < len(dy):
            self.tape.apply(CLEAR, y=dy)
            add = True
        self._started.add(unit)
        return self.forward.rows(dy, span, lag), add

    def _delta(self, unit: CircuitNode, port: Port, inside: set[CircuitNode]) -> Matrix:
        """If it can, it goes straight to its source's `dy`, or else takes the place of its own."""
        source, rows = port.only_source, len(self.forward.span(unit)) * unit.steps
        if unit.rules is None or self._is_done_by_its_loss(unit):
            return self.dy[unit]
        direct = source is not None and self.schedule.uses[source] == 1 and port.bias is None
        if source and direct and source not in inside and len(self._dy(source)) == rows:
            self._started.add(source)
            return self.dy[source]
        return self.dy[unit] if len(unit.ports) == 1 else self.tape.matrix(port.size, rows)

    def _learns(self, array: WeightArray) -> bool:
        return array.learns or self.everything

    def _gradients_of(self, arrays: Sequence[WeightArray]) -> tuple[list[Matrix], bool]:
        add = self.accumulate or arrays[0] in self._started
        self._started.update(arrays)
        return [self.tape.gradient(array.name) for array in arrays], add
