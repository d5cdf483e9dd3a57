"""The restricted Boltzmann machine. A chain of them is a deep belief net."""

import math
import numbers
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from nblab.blocks.nodes import Built, Range, Shape, Sized
from nblab.blocks.optimizers import SGD, Adam, Optimizer
from nblab.blocks.unsupervised import SCALE, Learner
from nblab.compiler.circuit import Circuit, CircuitNode, Port
from nblab.compiler.formula import (
    Number,
    exp,
    formula,
    is_argmax,
    largest,
    log,
    noise,
    total,
    where,
)
from nblab.compiler.local_rules import WITHIN, LayerPass, M, R, S, U
from nblab.kernels.memory import Matrix
from nblab.kernels.tape import Copy, Rule, Tape
from nblab.options import Option

CHAINS = 32
"""How many chains persistent contrastive divergence keeps running."""


def _random(given: dict[str, Number]) -> Number:
    return noise(given["key"], given["salt"], given["row"] + given["offset"], given["unit"])


def _binary(x: Number, bias: Number, **given: Number) -> Number:
    chance = 1 / (1 + exp(-(x + bias)))
    return {"x": chance, "drawn": _random(given) < chance}


def _one_of(x: Number, bias: Number, **given: Number) -> Number:
    """The largest of the inputs, each plus Gumbel noise, is a draw from their softmax."""
    weight = exp(x + bias - largest(x + bias))
    lucky = x + bias - log(-log(_random(given) + 2**-26) + 2**-26)
    return {"x": weight / total(weight), "drawn": is_argmax(lucky, given["unit"])}


_DRAWING = {"x": M, "row": R, "unit": U, "key": S, "salt": S, "offset": S}
_BINARY = Rule(_binary, _DRAWING | {"bias": U})
_ONE_OF = Rule(_one_of, _DRAWING | {"bias": U})
_CHANCE = Rule(lambda x, bias: {"x": 1 / (1 + exp(-(x + bias)))}, {"x": M, "bias": U})
_DRAW = Rule(lambda x, **given: {"drawn": _random(given) < x}, _DRAWING)
HOLD = Rule(lambda x, fixed, free: {"x": where(free, x, fixed)}, {"x": M, "fixed": M, "free": M})


def _groups(value: Any) -> tuple[tuple[int, int], ...]:
    pairs = isinstance(value, Sequence) and all(
        isinstance(pair, Sequence)
        and len(pair) == 2
        and all(isinstance(n, numbers.Integral) for n in pair)
        for pair in value
    )
    groups = sorted((int(first), int(count)) for first, count in value) if pairs else []
    apart = all(a + count <= b for (a, count), (b, _) in pairwise([(0, 0), *groups]))
    if not (pairs and apart and all(count > 1 for _, count in groups)):
        raise ValueError("a list of (first input, how many) that do not overlap, such as [(0, 12)]")
    return tuple(groups)


class Gibbs:
    """Puts the two halves of a Gibbs step on a tape. Each gives probabilities and a sample."""

    def __init__(self, layer: "RBM", unit: CircuitNode, tape: Tape, number: int) -> None:
        self.layer, self.tape, self.salt = layer, tape, 4096 * number
        self.weights = tape.store.weight(unit.x.wires[0].arrays[0].name)
        assert unit.x.bias is not None
        self.bias = tape.store.weight(unit.x.bias.name)
        self.visible_bias = tape.store.weight(unit.extras["visible bias"].name)

    def _like(self, rows: Matrix, units: int) -> Matrix:
        by_column = rows.strides[1] != rows.itemsize
        return self.tape.arena.matrix(len(rows), units, by_column=by_column)

    def _draw(self, rule: Rule, x: Matrix, bias: Matrix = None, first: int = 0) -> Matrix:
        tape, drawn = self.tape, self.tape.like(x)
        self.salt += first == 0
        counters = {name: tape.store.knob(name) for name in ("key", "offset")}
        row, unit = np.arange(len(x)), np.arange(first, first + x.shape[1])
        counters |= {
            "row": tape.constant(row).T,
            "unit": tape.constant(unit),
            "salt": float(self.salt),
        }
        tape.apply(rule, x=x, drawn=drawn, bias=bias, **counters)
        return drawn

    def draw(self, chances: Matrix) -> Matrix:
        return self._draw(_DRAW, chances)

    def up(self, visible: Matrix, *, draw: bool = True) -> tuple[Matrix, Matrix]:
        hidden = self._like(visible, self.weights.shape[1])
        self.tape.product(hidden, visible, self.weights)
        if draw:
            return hidden, self._draw(_BINARY, hidden, self.bias)
        self.tape.apply(_CHANCE, x=hidden, bias=self.bias)
        return hidden, None

    def down(self, hidden: Matrix) -> tuple[Matrix, Matrix]:
        tape, visible = self.tape, self._like(hidden, len(self.weights))
        tape.product(visible, hidden, self.weights.T)
        groups = [slice(first, first + count) for first, count in self.layer.groups or ()]
        parts = [self._like(hidden, group.stop - group.start) for group in groups]
        for group, part in zip(groups, parts, strict=True):
            tape.do(Copy(part, visible[:, group], wider=True))
        drawn = self._draw(_BINARY, visible, self.visible_bias)
        for group, part in zip(groups, parts, strict=True):
            bias = tape.constant(np.zeros(part.shape[1]))
            tape.do(Copy(bias, self.visible_bias[:, group], wider=True))
            tape.do(Copy(drawn[:, group], self._draw(_ONE_OF, part, bias, group.start), wider=True))
            tape.do(Copy(visible[:, group], part, wider=True))
        return visible, drawn


class RBM(Learner, Sized):
    """Binary units that learn the distribution of their inputs, by contrastive divergence.

    `exp.sample` draws from it. With a supervised layer after it, it is a layer of sigmoids.
    """

    steps = Option(1, range=(1, 1000), help="Gibbs steps from the data to the negative sample.")
    persistent = Option(False, help="Whether the Gibbs chains go on from step to step.")
    groups: Option[tuple[tuple[int, int], ...] | None] = Option(
        None, kind=list, convert=_groups, help="Runs of inputs (first, how many) with just one on."
    )
    epochs: Option[int | None] = Option(
        None,
        kind=int,
        range=(1, None),
        help="Epochs that it learns before the next RBM takes over. By default they learn at once.",
    )

    output_range = (0.0, 1.0)
    joined_by = "Full"
    ports: ClassVar = {"x": True}

    @formula
    def value(x: Number) -> Number:
        return 1 / (1 + exp(-x))

    @classmethod
    def back(cls, dy: Number, **known: Number) -> list[Number]:
        return [dy * known["y"] * (1 - known["y"])]

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), _BINARY, _ONE_OF, _CHANCE, _DRAW, HOLD]

    @property
    def source_range(self) -> Range:
        return (0.0, 1.0)

    @property
    def alone_for(self) -> float | None:  # type: ignore[override]
        return self.epochs

    def usual_optimizer(self) -> Optimizer:
        """Persistent chains keep up only with weights that move slowly."""
        return SGD(0.05) if self.persistent else Adam()

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        size = math.prod(shape)
        unit = self.unit(circuit, size, {"x": Port(size, circuit.array("bias", (size,)), gain=0.3)})
        return {"": unit.x}, unit

    def finish(self, circuit: Circuit, unit: CircuitNode) -> None:
        inputs = unit.x.wires[0].source.size
        if self.groups and sum(self.groups[-1]) > inputs:
            raise ValueError(
                f"{self.name}'s group {self.groups[-1]} reaches past its {inputs:,} inputs."
            )
        unit.extras["visible bias"] = circuit.array("visible bias", (inputs,))
        if self.persistent:
            shape = (CHAINS, unit.size)
            unit.extras["chains"] = circuit.array(
                "chains", shape, CHAINS, limit=1e-9, is_state=True
            )

    def teach(self, layer_pass: LayerPass) -> None:
        """Raise the probability of the data, and lower that of the net's own samples."""
        tape, unit = layer_pass.tape, layer_pass.unit
        gibbs = Gibbs(self, unit, tape, layer_pass.number)
        rebuilt, negative = gibbs.down(gibbs.draw(layer_pass.y))
        layer_pass.tally(rebuilt)
        if not layer_pass.learning:
            return
        if self.persistent:
            chains = layer_pass.weights(unit.extras["chains"])
            negative = gibbs.down(chains)[1]
        for _ in range(self.steps - 1):
            negative = gibbs.down(gibbs.up(negative)[1])[1]
        hidden, drawn = gibbs.up(negative, draw=self.persistent)
        if self.persistent and layer_pass.in_a_run:
            tape.do(Copy(chains, drawn))

        assert unit.x.bias is not None
        arrays = unit.x.wires[0].arrays[0], unit.x.bias, unit.extras["visible bias"]
        weights, bias, visible_bias = map(layer_pass.gradient, arrays)
        for visible, chances, add in (
            (layer_pass.x, layer_pass.y, layer_pass.accumulate),
            (negative, hidden, True),
        ):
            by = tape.constant([0])
            weight = -1.0 if chances is layer_pass.y else tape.rows / len(negative)
            layer_pass.apply(
                WITHIN, y=by, first=layer_pass.turn[0], last=layer_pass.turn[1], by=weight
            )
            pull, each = tape.like(chances), tape.constant(np.zeros(len(visible)))
            layer_pass.apply(SCALE, x=chances, y=pull, by=by)
            layer_pass.apply(SCALE, x=tape.constant(np.ones(len(visible))), y=each, by=by)
            tape.product(weights, visible.T, pull, add=add)
            tape.sum_rows(bias, pull, add=add)
            tape.product(visible_bias, each, visible, add=add)

    def rebuilt(self, y: np.ndarray, arrays: dict[str, np.ndarray]) -> np.ndarray:
        summed = y @ arrays[""].T + arrays["visible bias"]
        chances = 0.5 + 0.5 * np.tanh(summed / 2)
        for first, count in self.groups or ():
            part = summed[:, first : first + count]
            weight = np.exp(part - part.max(axis=1, keepdims=True))
            chances[:, first : first + count] = weight / weight.sum(axis=1, keepdims=True)
        return np.asarray(chances)
