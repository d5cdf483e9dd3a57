"""Fixes: a few public calls on an experiment, which can be read as code before they are made."""

import math
from dataclasses import dataclass
from typing import Any

from nblab.blocks.initializers import takes_init
from nblab.blocks.layers import Layer, Linear, Softmax, Tanh
from nblab.blocks.optimizers import SGD
from nblab.changes import Change, CodeWriter
from nblab.data.plugins import Normalizer, Plugin, Standardize
from nblab.data.preparation.automatic import within_reach
from nblab.nets.net import Net
from nblab.training.experiment import Experiment
from nblab.training.monitors.annealing import DynamicAnnealing, Interpolation, StepAnnealing
from nblab.training.monitors.monitor import EarlyStopping

WIDE = 32
"""The least size of a hidden layer that a fix widens or adds."""


@dataclass(frozen=True, eq=False)
class Fix:
    """`advice` is the fix in words, and `code` is what `apply` does, for an experiment `exp`."""

    steps: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    lines: tuple[str, ...] = ()

    @classmethod
    def of(cls, words: str, *changes: Change) -> "Fix":
        return cls((words,), changes, tuple(change.code() for change in changes))

    def __add__(self, other: "Fix") -> "Fix":
        return Fix(self.steps + other.steps, self.changes + other.changes, self.lines + other.lines)

    @property
    def advice(self) -> str:
        *first, last = self.steps or ("train on",)
        words = f"{', '.join(first)}, and {last}" if first else last
        return f"{words[0].upper()}{words[1:]}."

    @property
    def code(self) -> str:
        return "\n".join(self.lines)

    def apply(self, experiment: Experiment) -> None:
        """Make all its changes at once, with no training step between them."""
        with experiment.lock:
            for change in self.changes:
                change.make(experiment)

    def __repr__(self) -> str:
        return f"<Fix: {self.advice}>"


NOTHING = Fix()
RESTART = Fix.of("draw fresh weights", Change("randomize"))
EARLY_STOPPING = Fix.of("stop at the best validation error", Change("use", (EarlyStopping(20),)))


def usual_rate(experiment: Experiment) -> float:
    """The optimizer's default, less what momentum adds to SGD's steps."""
    optimizer = experiment.optimizer
    rate = float(optimizer.options["learning_rate"].default)
    return rate * math.sqrt(1 - optimizer.momentum) if isinstance(optimizer, SGD) else rate


def rate(experiment: Experiment, value: float) -> Fix:
    """Set the learning rate, after removing any schedule that would override it."""
    value, fix = float(f"{value:.1g}"), NOTHING
    for place, plugin in reversed(list(enumerate(experiment.plugins))):
        anneals = isinstance(plugin, Interpolation) and plugin.learning_rate is not None
        if anneals or isinstance(plugin, StepAnnealing | DynamicAnnealing):
            fix += Fix.of(f"remove {type(plugin).__name__}", Change("detach", (place,)))
    way = "lower" if value < experiment.learning_rate else "raise"
    return fix + Fix.of(f"{way} the learning rate to {value:g}", _tuned(learning_rate=value))


def decay(value: float) -> Fix:
    return Fix.of(f"set the weight decay to {value:g}", _tuned(weight_decay=value))


def less_decay(experiment: Experiment) -> Fix:
    decays = {name: getattr(experiment.optimizer, name) for name in ("weight_decay", "l1_decay")}
    weaker = {name: float(f"{min(v / 100, 1e-3):.1g}") for name, v in decays.items() if v}
    return Fix.of("weaken the decay", _tuned(**weaker))


def scaling(experiment: Experiment, inputs: bool, target_range: tuple[float, float] | None) -> Fix:
    """`target_range` is what the output layer can give, if the targets are to be scaled too."""
    plugins: list[Plugin] = []
    if inputs:
        images = experiment.prepared.preparation.layout.one_scale
        plugins.append(Standardize(only="inputs", together=images))
    if target_range is not None:
        if math.isinf(target_range[0]):
            plugins.append(Standardize(only="targets"))
        else:
            plugins.append(Normalizer(*within_reach(target_range), only="targets"))
    data = experiment.data
    for plugin in plugins:
        data = data | plugin
    line = " | ".join(["exp.data = exp.data", *map(CodeWriter().part, plugins)])
    words = f"scale the {' and the '.join(str(plugin.settings()['only']) for plugin in plugins)}"
    return Fix((words,), (Change("set", options={"data": data}),), (line,))


def hidden_layers(net: Net) -> list[Layer]:
    """The net's hidden layers, not counting those of nested nets."""
    inner = (layer for layer in net.layers if layer not in net.outputs)
    return [layer for layer in inner if isinstance(layer, Layer) and not isinstance(layer, Softmax)]


def swapping(layers: list[Layer], kind: type[Layer]) -> Fix:
    """Each layer keeps its name, size, initializer and synapses."""
    new = {k.name: kind(k.size, init=k.init if takes_init(k) else None) for k in layers}
    swaps = [Change("replace", named).within("net") for named in new.items()]
    old = " and ".join(dict.fromkeys(type(layer).__name__ for layer in layers))
    return Fix.of(f"use {kind.__name__} in place of {old}", *swaps)


def enlargements(net: Net) -> list[Fix]:
    """Wider hidden layers; then, for a shallow chain, a further layer too."""
    sized = [layer for layer in hidden_layers(net) if isinstance(layer.size, int)]
    widths = {str(layer.name): max(WIDE, 2 * (layer.size or 0)) for layer in sized}
    nonlinear = [layer for layer in hidden_layers(net) if not isinstance(layer, Linear)]
    found = []
    if sized and nonlinear:
        grown = [_resized(name, size) for name, size in widths.items()]
        found.append(Fix.of(f"widen the hidden layer{'s' * (len(sized) > 1)}", *grown))
    if net.is_chain() and len(nonlinear) < 2:
        *before, last = (layer.twin() for layer in net.layers)
        for layer in before:
            layer.assign({"size": widths[str(layer.name)]} if layer.name in widths else {})
        for count in range(1, 3 - len(nonlinear)):
            deeper = Net(*before, *(Tanh(WIDE) for _ in range(count)), last)
            words = ("add a hidden layer", "add two hidden layers")[count - 1]
            words = f"widen the net, {words}" if sized else words
            found.append(Fix.of(f"{words} of {WIDE}", Change("set", options={"net": deeper})))
    return found


def _resized(name: str, size: int) -> Change:
    return Change("set", options={"size": size}).within("layer", name).within("net")


def _tuned(**options: Any) -> Change:
    return Change("set", options=options).within("optimizer")
