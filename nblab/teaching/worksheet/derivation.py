"""Derives the lines of one training step: forward, loss, backward, gradients and update.

Weighted sums and the chain rule are written here. Every other formula is the one that the block's
own kernel is compiled from.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from nblab.blocks.nodes import Input, Node
from nblab.blocks.optimizers import CLIPPING, SQUARED_LENGTH
from nblab.compiler.formula import OWN
from nblab.kernels.symbols import Graph
from nblab.teaching.worksheet.expressions import (
    ONE,
    ZERO,
    Expression,
    FormulaExpansion,
    constant,
    named,
    summed,
)
from nblab.teaching.worksheet.lines import STAGES, UnitNumbers, WorksheetLine
from nblab.teaching.worksheet.step_values import StepValues
from nblab.teaching.worksheet.typesetting import LOWERED
from nblab.teaching.worksheet.wiring import Weight

_GREEK = {"learning_rate": "η", "momentum": "μ", "epsilon": "ε", "beta": "β", "weight_decay": "λ"}
_INTERMEDIATES = {
    "total": ("S", "a sum that they share"),
    "largest": ("m", "the largest of them"),
    "part": ("u", "a part of what follows"),
}

_KINDS = {
    "x": ("x{}", "input"),
    "t": ("t{}", "target"),
    "w": ("w{}", "weight"),
    "b": ("b{}", "bias"),
    "z": ("z{}", "weighted sum"),
    "a": ("a{}", "output"),
    "da": ("∂L/∂a{}", "error at the output"),
    "slope": ("f′(z{})", "slope"),
    "delta": ("δ{}", "error at the sum"),
    "dw": ("∂L/∂w{}", "gradient"),
    "db": ("∂L/∂b{}", "gradient"),
    "new_w": ("w′{}", "new weight"),
    "new_b": ("b′{}", "new bias"),
}
"""By the start of a line's name: its symbol, and what it is."""


class LineBuilder:
    """Collects lines under unique names. Each is added to the current `stage` and `group`."""

    def __init__(self) -> None:
        self.stage, self.group = STAGES[0], ""
        self.values: dict[str, float] = {}
        self._lines: dict[str, WorksheetLine] = {}
        self._optional: set[str] = set()
        self._settings: dict[tuple[str, float], Expression] = {}

    def line(
        self,
        name: str,
        symbol: str,
        meaning: str,
        place: UnitNumbers,
        term: Expression,
        value: float | None = None,
    ) -> Expression:
        """Add a computed line. `value` is the engine's result; with None, `term` is evaluated."""
        names = [name for each in (term, *term.reasons) for name in each.names]
        operands = {name: self._lines[name] for name in names}
        value = term.compute(self.values) if value is None else float(value)
        name, symbol = self._free(name, symbol)
        where = self.stage, self.group, place
        return self._enter(WorksheetLine(name, symbol, meaning, *where, value, term, operands))

    def given(
        self, name: str, symbol: str, meaning: str, group: str, place: UnitNumbers, value: float
    ) -> Expression:
        name, symbol = self._free(name, symbol)
        stage = self.stage if self.stage == "update" else STAGES[0]  # Optimizer settings come last.
        return self._enter(WorksheetLine(name, symbol, meaning, stage, group, place, float(value)))

    def if_used(self, term: Expression) -> Expression:
        """Mark a line as optional: it is left out unless another line refers to it."""
        self._optional.add(term.name)
        return term

    def settings(self, scalars: Mapping[str, float]) -> dict[str, Expression]:
        """A block's options as expressions. 0 and 1 become constants, which simplify away."""
        return {name: self._setting(name.removeprefix(OWN), v) for name, v in scalars.items()}

    def _setting(self, name: str, value: float) -> Expression:
        if value in (0, 1) and name not in ("learning_rate", "clip"):
            return constant(value)
        if (name, value) not in self._settings:
            words = name.replace("_", " ")
            term = self.given(name, _GREEK.get(name, words), words, "settings", (), value)
            self._settings[name, value] = self.if_used(term)
        return self._settings[name, value]

    def expand(self, graph: Graph, units: Sequence[Mapping[str, Expression]]) -> FormulaExpansion:
        def intermediate(term: Expression, what: str) -> Expression:
            letter, meaning = _INTERMEDIATES[what]
            if not term.operands:
                return term
            return self.if_used(self.line(letter, letter, meaning, (), term))

        return FormulaExpansion(graph, units, self.values, intermediate)

    def lines(self) -> dict[str, WorksheetLine]:
        """By name, in the order of the page."""
        used = self._lines.keys() - self._optional
        for line in reversed(self._lines.values()):
            used |= line.operands.keys() if line.name in used else set()
        kept = [line for name, line in self._lines.items() if name in used]
        if lost := next((line for line in kept if not math.isfinite(line.value)), None):
            raise ValueError(
                f"On this row, {lost.symbol} overflows, so the step cannot be written out. "
                "Scale the data, or start from smaller weights."
            )
        kept.sort(key=lambda line: (STAGES.index(line.stage), line.term is not None))
        return {line.name: line for line in kept}

    def _free(self, name: str, symbol: str) -> tuple[str, str]:
        if name not in self._lines:
            return name, symbol
        number = str(next(n for n in count(2) if f"{name}_{n}" not in self._lines))
        return f"{name}_{number}", symbol + number.translate(LOWERED)

    def _enter(self, line: WorksheetLine) -> Expression:
        self._lines[line.name], self.values[line.name] = line, line.value
        return named(line.name)


class Derivation:
    """Builds every line of a worksheet from one step's values. `lines` has them by name."""

    def __init__(self, values: StepValues) -> None:
        self._values, self._wiring, self._plan = values, values.wiring, values.model.plan
        self._builder = LineBuilder()
        self._terms: dict[tuple[str, UnitNumbers], Expression] = {}
        self._loss_rules: dict[Node, tuple[FormulaExpansion, bool]] = {}
        layers = [layer for layer in self._wiring.units if not isinstance(layer, Input)]
        self._givens()
        for layer in layers:
            self._forward(layer)
        self._loss()
        for layer in reversed(layers):
            self._backward(layer)
        self._learn([w for w in self._wiring.weights() if self._plan.arrays[w.array].learns])
        self.lines = self._builder.lines()

    def _named(self, kind: str, place: UnitNumbers) -> tuple[str, str, str]:
        (symbol, meaning), label = _KINDS[kind], self._wiring.label(place)
        return kind + label, symbol.format(label.translate(LOWERED)), meaning

    def _given(self, kind: str, place: UnitNumbers, group: str, value: float) -> Expression:
        names = self._named(kind, place)
        self._terms[kind, place] = self._builder.given(*names, group, place, value)
        return self._terms[kind, place]

    def _line(
        self, kind: str, place: UnitNumbers, term: Expression, value: float | None = None
    ) -> Expression:
        self._terms[kind, place] = self._builder.line(*self._named(kind, place), place, term, value)
        return self._terms[kind, place]

    def _of(self, kind: str, *place: int) -> Expression:
        return self._terms[kind, place]

    def _begin(self, stage: str, layer: Node | None = None) -> None:
        self._builder.stage, self._builder.group = stage, ""
        if layer is not None:
            kind, name = type(layer).__name__, layer.settings()["name"]
            units = self._wiring.units[layer]
            which = f"Units {units[0]}–{units[-1]}" if units[1:] else f"Unit {units[0]}"
            self._builder.group = f"{which}: {f'{name}, a ' * bool(name)}{kind} layer"

    def _givens(self) -> None:
        values, wiring = self._values, self._wiring
        assert values.rows.y is not None
        for units in (units for layer, units in wiring.units.items() if isinstance(layer, Input)):
            for unit in units:
                x = self._given("x", (unit,), "inputs", values.outputs[unit])
                self._terms["a", (unit,)] = x
        for layer in self._plan.outputs:
            columns = values.model.supervision.columns.outputs[str(layer.name)]
            for unit, column in zip(wiring.units[layer], columns, strict=True):
                self._given("t", (unit,), "targets", values.rows.y[0, column])
        for weight in sorted(wiring.weights(), key=lambda each: each.letter == "b"):
            group = "weights" if weight.letter == "w" else "biases"
            value = values.before.weights[weight.array][weight.index]
            self._given(weight.letter, weight.place, group, value)

    def _along(self, wire: tuple[int, int], carried: Expression) -> Expression:
        return self._of("w", *wire) * carried if self._wiring.wires[wire] else carried

    def _rule(
        self, layer: Node, way: int, more: Callable[[int], dict[str, Expression]]
    ) -> FormulaExpansion:
        """A layer's forward (0) or backward (1) rule. Its bias is already in z."""
        unit = self._plan.units[str(layer.name)]
        assert unit.rules is not None
        shared = self._builder.settings(unit.scalars) | {"x_bias": ZERO}
        order = self._plan.schedule.units
        first = sum(other.size for other in order[: order.index(unit)])
        units = [
            shared | {"x": self._of("z", number), "unit": constant(counter)} | more(number)
            for counter, number in enumerate(self._wiring.units[layer], first)
        ]
        return self._builder.expand(unit.rules[way].graph, units)

    def _forward(self, layer: Node) -> None:
        self._begin("forward", layer)
        numbers, values = self._wiring.units[layer], self._values
        for unit in numbers:
            wires = (wire for wire in self._wiring.wires if wire[1] == unit)
            brought = summed(self._along(wire, self._of("a", wire[0])) for wire in wires)
            bias = self._terms.get(("b", (unit,)), ZERO)
            self._line("z", (unit,), brought + bias, values.sums[unit])
        rule = self._rule(layer, 0, lambda _: {})
        for index, unit in enumerate(numbers):
            self._line("a", (unit,), rule.result("y", index), values.outputs[unit])

    def _loss(self) -> None:
        self._begin("loss")
        parts = []
        for head in self._values.model.supervision.output_losses:
            loss, numbers = head.loss, self._wiring.units[head.output]
            shared = self._builder.settings(loss.scalars()) | {"share": ONE}
            units = [shared | {"y": self._of("a", n), "target": self._of("t", n)} for n in numbers]
            rule = self._builder.expand(loss.compare_rules()[0].graph, units)
            self._loss_rules[head.output] = rule, loss.partner is not None
            parts += [rule.result("loss", index) for index in range(len(numbers))]
        self._builder.line("L", "L", "loss", (), summed(parts), self._values.loss)

    def _backward(self, layer: Node) -> None:
        """A loss fused with its activation gives ∂L/∂z directly. Any other gives ∂L/∂a."""
        self._begin("backward", layer)
        numbers = self._wiring.units[layer]
        loss_rule, at_the_sum = self._loss_rules.get(layer, (None, False))
        own = [loss_rule.result("delta", i) if loss_rule else ZERO for i in range(len(numbers))]
        followed = any(wire[0] in numbers for wire in self._wiring.wires)
        if at_the_sum and not followed:
            through = [ZERO] * len(numbers)
        else:
            for unit, error in zip(numbers, own, strict=True):
                wires = (wire for wire in self._wiring.wires if wire[0] == unit)
                back = [self._along(wire, self._of("delta", wire[1])) for wire in wires]
                self._line("da", (unit,), summed([ZERO if at_the_sum else error, *back]))
            through = self._through(layer)
        for unit, error, passed in zip(numbers, own, through, strict=True):
            delta = error + passed if at_the_sum else passed
            self._line("delta", (unit,), delta, self._values.deltas[unit])

    def _through(self, layer: Node) -> list[Expression]:
        """The chain rule through the activation. Only an element-wise one gets lines for slopes."""
        numbers, rules = self._wiring.units[layer], self._plan.units[str(layer.name)].rules
        assert rules is not None
        if any(rules[1].graph.reductions()):
            rule = self._rule(layer, 1, lambda n: {"y": self._of("a", n), "dy": self._of("da", n)})
            return [rule.result("x_delta", index) for index in range(len(numbers))]
        rule = self._rule(layer, 1, lambda n: {"y": self._of("a", n), "dy": ONE})
        return [
            self._of("da", unit) * self._line("slope", (unit,), rule.result("x_delta", index))
            for index, unit in enumerate(numbers)
        ]

    def _layer_of(self, weight: Weight) -> Node:
        return next(each for each, units in self._wiring.units.items() if weight.place[-1] in units)

    def _learn(self, weights: list[Weight]) -> None:
        values, builder, optimizer = self._values, self._builder, self._values.model.optimizer
        gradients = []
        for weight in weights:
            self._begin("gradients", self._layer_of(weight))
            *source, unit = weight.place
            term = self._of("delta", unit) * (self._of("a", *source) if source else ONE)
            value = values.gradients[weight.array][weight.index]
            gradients.append(self._line(f"d{weight.letter}", weight.place, term, value))
        self._begin("update")
        step = builder.given("n", "n", "step's number", "settings", (), values.after.run["updates"])
        shared = builder.settings(optimizer.scalars())
        shared |= {"t": builder.if_used(step), "clipping": ONE}
        if optimizer.clip is not None and any(builder.values[each.name] for each in gradients):
            squares = builder.expand(SQUARED_LENGTH.graph, [{"x": each} for each in gradients])
            clip = builder.settings({"clip": optimizer.clip})
            units = [clip | {"squares": squares.result("squares", i)} for i in range(len(weights))]
            factor = builder.expand(CLIPPING.graph, units).result("y")
            shared["clipping"] = builder.line("c", "c", "share left by clipping", (), factor)
        for weight, gradient in zip(weights, gradients, strict=True):
            self._begin("update", self._layer_of(weight))
            decays = {} if weight.letter == "w" else {"weight_decay": ZERO, "l1_decay": ZERO}
            own = {"weight": self._of(weight.letter, *weight.place), "gradient": gradient}
            self._update(weight, shared | decays | own)

    def _update(self, weight: Weight, known: dict[str, Expression]) -> None:
        values, builder, place = self._values, self._builder, weight.place
        graph, label = values.model.optimizer.decaying_rule().graph, self._wiring.label(place)
        whose, lowered = weight.letter + label, label.translate(LOWERED)
        for moment, arrays in values.before.moments.items():
            words, value = moment.replace("_", " "), arrays[weight.array][weight.index]
            old = builder.given(f"{moment}_{whose}", words + lowered, words, words, place, value)
            known[moment] = builder.if_used(old)
        # A moment that nothing reads, like SGD's last step with no momentum, needs no line.
        trial = FormulaExpansion(graph, [known], builder.values, lambda term, _: term)
        results = [trial.result(name) for name, _ in graph.results]
        read = {name for term in results for each in (term, *term.reasons) for name in each.names}
        rule = builder.expand(graph, [known])
        for moment, _ in sorted(graph.results, key=lambda result: result[1]):
            if moment != "weight" and known[moment].name in read:
                words, value = moment.replace("_", " "), values.after.moments[moment][weight.array]
                names = f"new_{moment}_{whose}", f"{words}′{lowered}", f"new {words}"
                term = builder.line(*names, place, rule.result(moment), value[weight.index])
                rule.call(moment, term)
        value = values.after.weights[weight.array][weight.index]
        self._line(f"new_{weight.letter}", place, rule.result("weight"), value)
