"""Puts the local learning rules of an unsupervised net on a tape, in place of backpropagation."""

from dataclasses import dataclass
from typing import Any

from nblab.compiler.circuit import CircuitNode, WeightArray
from nblab.compiler.formula import Number, where
from nblab.compiler.forward import Forward
from nblab.kernels.memory import Matrix
from nblab.kernels.tape import OperandKind, Rule, Tape

M, S, T = OperandKind.MATRIX, OperandKind.SCALAR, OperandKind.TALLY
U, R = OperandKind.PER_UNIT, OperandKind.PER_ROW
_FOR_EVER = 3e38


@dataclass
class LayerPass:
    """One pass through a layer: `x` comes through the weights to `summed`, and makes `y`."""

    tape: Tape
    number: int
    """Its place among the net's learners."""
    unit: CircuitNode
    x: Matrix
    summed: Matrix
    y: Matrix
    epochs: Matrix
    """(1, 1): how many epochs the net has learned for."""
    turn: tuple[float, float]
    """The epochs between which it is this layer's turn to learn."""
    shown: float | Matrix
    """What its squared errors are multiplied by, so that the history has their mean."""
    learning: bool
    accumulate: bool
    in_a_run: bool

    def weights(self, array: WeightArray) -> Matrix:
        return self.tape.store.weight(array.name)

    def gradient(self, array: WeightArray) -> Matrix:
        return self.tape.gradient(array.name)

    def apply(self, rule: Rule, **operands: Any) -> None:
        """With the knobs, the clock and the tallies supplied."""
        store = self.tape.store
        usual = {name: store.knob(name) for name in ("share", "key", "offset")}
        usual |= {name: store.tally(name, self.tape.shard) for name in ("loss", "squares")}
        usual |= {"epochs": self.epochs, "shown": self.shown}
        self.tape.apply(rule, **usual | operands)

    def tally(self, rebuilt: Matrix) -> None:
        self.apply(RECONSTRUCTION_ERROR, x=self.x, rebuilt=rebuilt, each=1 / self.x.shape[1])


def _reconstruction_error(
    x: Number, rebuilt: Number, shown: Number, each: Number, **_: Number
) -> Number:
    return {
        "loss": 0.5 * (shown > 0) * (x - rebuilt) ** 2,
        "squares": shown * each * (x - rebuilt) ** 2,
    }


RECONSTRUCTION_ERROR = Rule(
    _reconstruction_error, {"x": M, "rebuilt": M, "shown": S, "each": S, "loss": T, "squares": T}
)
TICK = Rule(lambda epochs, by: {"epochs": epochs + by}, {"epochs": M, "by": S})
WITHIN = Rule(
    lambda epochs, first, last, by: {"y": where((epochs >= first) & (epochs < last), by, 0)},
    {"epochs": M, "first": S, "last": S, "by": S},
)


def teach(forward: Forward, rows_in_an_epoch: int, *, learning: bool, accumulate: bool) -> None:
    """The history's error is that of the highest layer whose turn has come."""
    plan, tape = forward.plan, forward.tape
    clock = tape.store.weight(plan.clock.name)
    starts = [0.0]
    for layer in list(plan.learners)[:-1]:
        starts.append(starts[-1] + (layer.alone_for or 0))
    # The clock is a float32 sum, so a turn changes just before it should reach a whole epoch.
    edges = [start - 0.5 * min(1, tape.rows / rows_in_an_epoch) for start in starts] + [_FOR_EVER]
    for (layer, unit), first, last in zip(plan.learners.items(), edges, edges[1:], strict=False):
        shown, width = tape.constant([0]), float(forward.columns.output_width)
        tape.apply(WITHIN, epochs=clock, y=shown, first=first, last=last, by=width)
        layer_pass = LayerPass(
            tape,
            list(plan.learners).index(layer),
            unit,
            x=forward.y[unit.x.wires[0].source],
            summed=forward.x[unit.x],
            y=forward.y[unit],
            epochs=clock,
            turn=(first, last if layer.alone_for else _FOR_EVER),
            shown=shown,
            learning=learning,
            accumulate=accumulate,
            in_a_run=forward.training,
        )
        layer.teach(layer_pass)
    if forward.training:
        tape.apply(TICK, epochs=clock, by=tape.rows / rows_in_an_epoch)
