"""A fitted chain: raw rows to the net's inputs, and the net's outputs back to answers."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from nblab.data.cells import refuse_extremes
from nblab.data.given import Arrays
from nblab.data.layout import Layout
from nblab.data.plugins import Difference, Filter, OneHot, Plugin
from nblab.data.plugins.plugin import State
from nblab.data.shortcuts import Line, input_line, output_line
from nblab.data.table import Array, Side, Table, decode, label_array, listed

Forward = Callable[[Array], Array]


@dataclass(frozen=True)
class Rows:
    """Rows as the net takes them: float32, C-contiguous and finite."""

    x: Array
    """(rows, inputs)"""
    y: Array | None
    """(rows, outputs)"""
    index: Array
    """Each row's position in `data.frame`."""
    actual: Array | None = None
    """(rows, targets): numeric targets in their own units, as float32 could not keep them."""
    bases: dict[object, Array] = field(default_factory=dict)

    def take(self, rows: Array | slice) -> "Rows":
        """The rows at these positions."""
        if not isinstance(rows, slice) and np.array_equal(rows, np.arange(len(self))):
            return self
        y, actual = (None if array is None else array[rows] for array in (self.y, self.actual))
        bases = {plugin: base[rows] for plugin, base in self.bases.items()}
        return Rows(self.x[rows], y, self.index[rows], actual, bases)

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        outputs = 0 if self.y is None else self.y.shape[1]
        return f"<{len(self):,} rows of {self.x.shape[1]:,} inputs and {outputs:,} outputs>"


class Blocks(Protocol):
    """Training rows that arrive a block at a time."""

    @property
    def rows(self) -> int | None:
        """How many there are in an epoch, if that is known."""

    def blocks(
        self, seed: int, epoch: int, start: int, batch_size: int, shuffle: bool
    ) -> Iterator[Rows]:
        """The epoch's rows from number `start` on. Only the last block has a short batch."""


@dataclass(frozen=True)
class Prepared:
    """Data made ready for one experiment."""

    train: Rows | Blocks
    validation: Rows | None
    preparation: "Preparation"
    notes: list[str]
    """The rows and columns that were left out, and why."""
    ordered: bool = False
    """Whether the rows are a series."""


class Preparation:
    """Everything that was fitted on the training rows. It keeps none of them."""

    def __init__(
        self,
        layout: Layout,
        chain: Sequence[Plugin],
        input_names: Sequence[str],
        output_names: Sequence[str],
    ) -> None:
        self.layout = layout
        self.chain = tuple(chain)
        self.input_names = list(input_names)
        self.output_names = list(output_names)

    @cached_property
    def classes(self) -> Array | None:
        """The labels in the order of their probabilities, if there is one target of classes."""
        for plugin, state in self._undoing:
            if isinstance(plugin, OneHot) and len(self._answer_names) == 1:
                return label_array(state["labels"][0])
        return None

    @cached_property
    def target_scale(self) -> Array | None:
        """The target's own units for one unit of each output, or None if that varies."""
        scale = dict.fromkeys(self.output_names, 1.0)
        for plugin, state in self._undoing:
            if (slope := plugin.slope(state)) is None:
                return None
            slopes = np.broadcast_to(slope, len(state["made"]))
            for name, each in zip(state["made"], slopes, strict=True):
                if name in scale:
                    scale[name] /= each
        return np.array(list(scale.values()), np.float64)

    def inputs(self, rows: Any) -> Array:
        """Raw rows as the net takes them. Of a series, only those with enough rows before them."""
        if (x := self._quick_inputs(rows)) is not None:
            return x
        table = self._for_prediction(self._received(rows))
        return _float32(table.inputs, table)[table.ready]

    def rows(self, data: Any) -> Rows:
        """Labelled rows, prepared as the validation rows were. Their own plugins are not used."""
        held = self._received(data, labelled=True)
        table = self.layout.table(held, labelled=True)
        for plugin in self.chain:
            table = plugin.transform(table)
        usable = labelled_rows(table) & table.ready
        if not usable.any():
            raise ValueError(
                f"None of these {len(held):,} rows can be scored: each has no target, is left out "
                "by Filter, or has too few rows before it."
            )
        if unlabelled := int((table.ready & ~usable).sum()):
            warn(unlabelled, len(held), self.layout.targets)
        return encoded(table).take(np.flatnonzero(usable))

    def predict(self, rows: Any, forward: Forward, probabilities: bool = False) -> Any:
        """One answer a row, in order: a label, or numbers in the target's own units.

        A row of a series with too few rows before it gets NaN, or None for a label.
        """
        if probabilities and self.classes is None:
            raise ValueError(
                f"probabilities=True needs one target of classes, but the target is "
                f"{listed(self.layout.targets)}. Leave it out, or end the net with Softmax."
            )
        if (x := self._quick_inputs(rows)) is not None and len(x):
            return self._answers(forward(x), {}, probabilities)
        held = self._received(rows)
        table = self._for_prediction(held)
        table = table if table.ready.all() else table.take(table.ready)
        if len(held) and not len(table):
            raise ValueError(
                f"Each row of a series is predicted from those before it, and none of these "
                f"{len(held):,} has enough. Give more rows. To look past the end, add a row "
                "with a gap (NaN) for its target."
            )
        x = _float32(table.inputs, table)
        outputs = forward(x) if len(x) else np.empty((0, max(1, len(self.output_names))))
        answers = self._answers(outputs, table.bases, probabilities)
        if self.layout.series:
            answers = _spread(answers, table.index, len(held))
        return answers if isinstance(held, Arrays) else self._named(answers, held, probabilities)

    def compare(self, data: Any, rows: Rows, outputs: Array) -> tuple[Array, Array]:
        """(actual, predicted) in the target's own units; for classes, as probabilities."""
        if rows.y is None:
            raise ValueError("These rows have no target to compare the net's outputs with.")
        if self._needs_targets and not rows.bases:
            every = self.rows(data)
            order = np.argsort(every.index)
            rows = every.take(order[np.searchsorted(every.index, rows.index, sorter=order)])
        assert rows.y is not None
        predicted = self._undone(outputs, rows.bases, labels=False).values
        if rows.actual is not None and not self._has_labels:
            return rows.actual.astype(np.float64), predicted
        actual = self._undone(rows.y, rows.bases, labels=False).values
        return actual if self.classes is None else np.round(actual), predicted

    @cached_property
    def _undoing(self) -> list[tuple[Plugin, State]]:
        """The plugins that changed the targets, last first, back to where a target was made."""
        steps, made = [], set()
        for plugin in reversed(self.chain):
            if state := (plugin.state or {}).get("targets"):
                if plugin.redefines_targets:
                    made.update(state["columns"])
                elif not made.issuperset(state["columns"]):
                    if made.intersection(state["columns"]):
                        raise ValueError(
                            f"{plugin!r} cannot be undone for only some of its targets. Put it "
                            "after TurningPoints, or choose its columns with columns=."
                        )
                    steps.append((plugin, state))
        return steps

    @cached_property
    def _answer_names(self) -> list[str]:
        return ["class"] if self.layout.one_hot else list(self.layout.targets)

    @cached_property
    def _has_labels(self) -> bool:
        return any(isinstance(plugin, OneHot) for plugin, _ in self._undoing)

    @cached_property
    def _needs_targets(self) -> bool:
        return any(isinstance(plugin, Difference) for plugin, _ in self._undoing)

    @cached_property
    def _input_line(self) -> Line | None:
        return input_line(self.layout, self.chain)

    @cached_property
    def _output_line(self) -> Line | None:
        return output_line(self.output_names, self._undoing)

    def _quick_inputs(self, rows: Any) -> Array | None:
        line = self._input_line
        return None if line is None or type(rows) is not np.ndarray else line.inputs(rows)

    def _received(self, rows: Any, labelled: bool = False) -> pd.DataFrame | Arrays:
        from nblab.data.dataset import Data

        if isinstance(rows, Data):
            if rows.named or isinstance(rows.held, Arrays):
                return rows.held
            rows = rows.frame
        return self.layout.receive(rows, labelled=labelled or self._needs_targets)

    def _for_prediction(self, held: pd.DataFrame | Arrays) -> Table:
        table = self.layout.table(held, labelled=self._needs_targets)
        for place, plugin in enumerate(self.chain):
            # Every row gets an answer, unless leaving it in would change its neighbours' inputs.
            later = (p.series and not p.automatic for p in self.chain[place:])
            if not isinstance(plugin, Filter) or any(later):
                table = plugin.transform(table)
        return table

    def _undone(self, outputs: Array, bases: dict[object, Array], *, labels: bool) -> Side:
        """With `labels` off, each class keeps a column, which holds its probability."""
        side = Side.of_numbers("targets", self.output_names, np.asarray(outputs, np.float64))
        for plugin, state in self._undoing:
            part = side.pick(state["made"])
            if isinstance(plugin, OneHot) and not labels:
                shares = np.hstack(plugin.probabilities(part.values, state))
                pairs = zip(state["columns"], state["labels"], strict=True)
                names = [f"{name}={label}" for name, each in pairs for label in each]
                before = Side.of_numbers("targets", names, shares)
            else:
                before = plugin.restore(part, state, bases)
            side = side.swap(state["made"], before)
        return side.pick(self._answer_names) if labels or not self._has_labels else side

    def _answers(self, outputs: Array, bases: dict[object, Array], probabilities: bool) -> Array:
        if not self.output_names:
            return np.array(outputs)
        if probabilities:
            shares = np.clip(self._undone(outputs, bases, labels=False).values, 1e-30, 1)
            return np.asarray(shares / shares.sum(axis=1, keepdims=True))
        if self.classes is not None and len(self._undoing) == 1 and outputs.shape[1] > 1:
            return np.asarray(self.classes[outputs.argmax(axis=1)])
        if (line := self._output_line) is not None:
            values = outputs * line.gain + line.offset
        else:
            side = self._undone(outputs, bases, labels=True)
            if self.classes is not None:
                return decode(side.values[:, 0], side.columns[0].labels)
            values = side.frame().to_numpy() if self._has_labels else side.values
        return values[:, 0] if values.shape[1] == 1 and self.layout.flat else values

    def _named(self, answers: Array, rows: pd.DataFrame, probabilities: bool) -> Any:
        if probabilities:
            return pd.DataFrame(answers, rows.index, self.classes)
        names = self._answer_names
        if len(names) == 1:
            return pd.Series(answers.reshape(len(rows)), rows.index, name=names[0])
        return pd.DataFrame(answers, rows.index, names or None).infer_objects()

    def __repr__(self) -> str:
        steps = " | ".join(type(plugin).__name__ for plugin in self.chain)
        return f"<Preparation {steps}: {len(self.input_names)} in, {len(self.output_names)} out>"


def labelled_rows(table: Table) -> Array:
    if table.targets is None:
        return np.ones(len(table), bool)
    return np.asarray(~np.isnan(table.targets.values).any(axis=1))


def encoded(table: Table) -> Rows:
    """Every row of a table at the end of its chain, usable or not."""
    y = None if table.targets is None else _float32(table.targets, table)
    actual = table.actual
    numeric = actual is not None and all(column.kind == "number" for column in actual.columns)
    own = actual.values if actual is not None and numeric else None
    return Rows(_float32(table.inputs, table), y, table.index, own, table.bases)


def warn(unlabelled: int, rows: int, targets: Sequence[str]) -> str:
    note = (
        f"{unlabelled:,} of {rows:,} rows are left out because their target {listed(targets)} "
        "is missing."
    )
    warnings.warn(note, stacklevel=4)
    return note


def _float32(side: Side, table: Table) -> Array:
    refuse_extremes(side, table.index, " once it is prepared")
    return np.ascontiguousarray(side.values, np.float32)


def _spread(answers: Array, index: Array, rows: int) -> Array:
    """Each answer at its own row's position, and a gap where a row has none."""
    shape = (rows, *answers.shape[1:])
    if len(answers) == rows:
        spread = np.empty_like(answers)
    else:
        spread = np.full(shape, np.nan) if answers.dtype.kind == "f" else np.full(shape, None)
    spread[index] = answers
    return spread
