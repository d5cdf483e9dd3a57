"""The inverse transform: from a net's outputs to labels and the target's own units."""

from collections.abc import Sequence

import numpy as np

from nblab.data.plugins import Difference, OneHot, Plugin, SequenceScale
from nblab.data.plugins.plugin import State
from nblab.data.preparation.array_transform import output_transform
from nblab.data.tables.column_layout import CLASS, ColumnLayout
from nblab.data.tables.feature_table import Array, Side, decode, label_array

Bases = dict[object, Array]


class InverseChain:
    """`steps` are the plugins that changed the targets, last first."""

    def __init__(self, layout: ColumnLayout, chain: Sequence[Plugin], outputs: list[str]) -> None:
        self.outputs, self.flat = outputs, layout.flat
        self.names = [CLASS] if layout.one_hot else list(layout.targets)
        self.steps = _steps(chain)
        self.needs_targets = any(
            isinstance(plugin, Difference | SequenceScale) for plugin, _ in self.steps
        )
        labels = [state["labels"] for plugin, state in self.steps if isinstance(plugin, OneHot)]
        self.has_labels = bool(labels)
        self.classes = label_array(labels[0][0]) if labels and len(self.names) == 1 else None
        self.affine = output_transform(outputs, self.steps)
        self.scale = self._scale()

    def answers(self, outputs: Array, bases: Bases, probabilities: bool) -> Array:
        """For each row a label, numbers, or probabilities that add up to 1."""
        if not self.outputs:
            return np.array(outputs)
        if probabilities:
            shares = np.clip(self.numbers(outputs, bases), 1e-30, 1)
            return np.asarray(shares / shares.sum(axis=1, keepdims=True))
        if self.classes is not None and len(self.steps) == 1 and outputs.shape[1] > 1:
            return np.asarray(self.classes[outputs.argmax(axis=1)])
        if self.affine is not None:
            values = outputs * self.affine.gain + self.affine.offset
        else:
            side = self._undone(outputs, bases, as_labels=True).pick(self.names)
            if self.classes is not None:
                return decode(side.values[:, 0], side.columns[0].labels)
            values = side.frame().to_numpy() if self.has_labels else side.values
        return np.asarray(values[:, 0] if values.shape[1] == 1 and self.flat else values)

    def numbers(self, outputs: Array, bases: Bases) -> Array:
        """The targets in their own units, with a column for the probability of each class."""
        side = self._undone(outputs, bases, as_labels=False)
        return (side if self.has_labels else side.pick(self.names)).values

    def _undone(self, outputs: Array, bases: Bases, *, as_labels: bool) -> Side:
        side = Side.of_numbers("targets", self.outputs, np.asarray(outputs, np.float64))
        for plugin, state in self.steps:
            part = side.pick(state["made"])
            if isinstance(plugin, OneHot) and not as_labels:
                pairs = zip(state["columns"], state["labels"], strict=True)
                names = [f"{name}={label}" for name, labels in pairs for label in labels]
                shares = np.hstack(plugin.probabilities(part.values, state))
                before = Side.of_numbers("targets", names, shares)
            else:
                before = plugin.restore(part, state, bases)
            side = side.swap(state["made"], before)
        return side

    def _scale(self) -> Array | None:
        scale = dict.fromkeys(self.outputs, 1.0)
        for plugin, state in self.steps:
            if (slope := plugin.slope(state)) is None:
                return None
            slopes = np.broadcast_to(slope, len(state["made"]))
            for name, each in zip(state["made"], slopes, strict=True):
                if name in scale:
                    scale[name] /= each
        units = np.array(list(scale.values()), np.float64)
        # The engine squares errors in float32, which cannot hold such units.
        return units if ((units > 1e-15) & (units < 1e15)).all() else None

    def __repr__(self) -> str:
        return f"<InverseChain {' | '.join(type(plugin).__name__ for plugin, _ in self.steps)}>"


def _steps(chain: Sequence[Plugin]) -> list[tuple[Plugin, State]]:
    """The plugins to undo, last first. Those before one that redefines a target are not."""
    steps, made = [], set()
    for plugin in reversed(chain):
        if state := plugin.state_of("targets"):
            if plugin.redefines_targets:
                made.update(state["columns"])
            elif made.isdisjoint(state["columns"]):
                steps.append((plugin, state))
            elif not made.issuperset(state["columns"]):
                raise ValueError(
                    f"{plugin!r} cannot be undone for only some of its targets. Put it after "
                    "TurningPoints, or choose its columns with columns=."
                )
    return steps
