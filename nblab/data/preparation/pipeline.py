"""A fitted chain: raw rows to the net's inputs, and the net's outputs back to answers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from nblab.data.messages import listed
from nblab.data.plugins import Filter, Noise, OneHot, Plugin, Standardize
from nblab.data.plugins.tokens import TokenColumns
from nblab.data.preparation.array_transform import ArrayTransform, input_transform
from nblab.data.preparation.inverse import InverseChain
from nblab.data.splitting.holdout import Split
from nblab.data.tables.column_layout import ColumnLayout
from nblab.data.tables.conversion import Arrays, Coded, Held
from nblab.data.tables.feature_table import Array, FeatureTable, Role
from nblab.data.tables.named_arrays import Group, column_groups, positions_of
from nblab.data.tables.rows import (
    Rows,
    block_size,
    checked_float32,
    encoded,
    labelled_rows,
    warn_of_missing_targets,
)

Forward = Callable[..., Array]
"""Takes the inputs, and each row's age too if the data has `sequences`."""


class StreamedRows(Protocol):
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
    """The split and prepared rows of one experiment."""

    train: Rows | StreamedRows
    validation: Rows | None
    preparation: "Preparation"
    notes: list[str]
    """The rows and columns that were left out, and why."""
    ordered: bool = False
    """Whether the rows are a series."""
    split: Split | None = None
    """None if the rows are not at hand, or come from a world."""
    warnings: Sequence[str] = ()
    """Those of the notes that call for the user to act."""
    from_rewards: bool = False
    """Whether each epoch's rows come from what the net does in a world."""


class Preparation:
    """Everything that was fitted on the training rows. It keeps none of them."""

    def __init__(
        self,
        layout: ColumnLayout,
        chain: Sequence[Plugin],
        input_names: Sequence[str],
        output_names: Sequence[str],
        origins: Mapping[Role, Sequence[Sequence[str]]],
    ) -> None:
        self.layout = layout
        self.chain = tuple(chain)
        self.input_names = list(input_names)
        self.output_names = list(output_names)
        self.origins = origins
        """For each input and each output, the user's columns that it was made from."""
        self.inverse = InverseChain(layout, self.chain, self.output_names)

    @cached_property
    def tokens(self) -> TokenColumns:
        return TokenColumns(self.chain)

    @property
    def classes(self) -> Array | None:
        """The labels in the order of their probabilities, if there is one target of classes."""
        return self.inverse.classes

    @property
    def target_scale(self) -> Array | None:
        """The target's own units for one unit of each output, or None if no number serves."""
        return self.inverse.scale

    @cached_property
    def input_groups(self) -> dict[str, Group]:
        """By raw column or named array: its positions in `x`, and their shape. "" is all of `x`."""
        kept = self.input_names == list(self.layout.inputs)
        if kept and self.layout.named_shapes:
            return positions_of(self.layout.named_shapes)
        return column_groups(
            self.input_names, self.origins["inputs"], self.layout.row_shape if kept else None
        )

    @cached_property
    def output_groups(self) -> dict[str, Group]:
        """As `input_groups`, by target."""
        return column_groups(self.output_names, self.origins.get("targets", []), None)

    def inputs(self, rows: Any) -> Array:
        """Raw rows as the net takes them. Of a series, only those with enough rows before them."""
        if (x := self._array_inputs(rows)) is not None:
            return x
        table = self._for_prediction(self._received(rows))
        return checked_float32(table.inputs, table)[table.ready]

    def rows(self, data: Any) -> Rows:
        """Labelled rows, prepared as the validation rows were. Their own plugins are not used."""
        held = self.layout.receive(data, labelled=True)
        rows, unlabelled = self.encode(held)
        if not len(rows):
            raise ValueError(
                f"None of these {len(held):,} rows can be scored: each has no target, is left out "
                "by Filter, or has too few rows before it."
            )
        if unlabelled:
            warn_of_missing_targets(unlabelled, len(held), self.layout.targets)
        return rows

    def encode(
        self, held: pd.DataFrame | Arrays | Coded, seed: int | None = None
    ) -> tuple[Rows, int]:
        """The usable rows, and how many had no target. With a `seed` they are training rows."""
        x, rest = self._without_inputs(held)
        if x is None:
            table = self.layout.table(held, labelled=True)
        else:
            table = self._targets_layout.table(rest, labelled=True)
        if seed is not None:
            table = replace(table, training=table.ready, setting=replace(table.setting, seed=seed))
        for plugin in self.chain:
            table = plugin.transform(table)
        usable = labelled_rows(table) & table.ready
        rows = encoded(table) if x is None else replace(encoded(table), x=x)
        return rows.take(np.flatnonzero(usable)), int((table.ready & ~usable).sum())

    def predict(self, rows: Any, forward: Forward, probabilities: bool = False) -> Any:
        """One answer a row, in order: a label, or numbers in the target's own units.

        A row of a series with too few rows before it gets NaN, or None for a label.
        """
        if probabilities and self.classes is None:
            raise ValueError(
                f"probabilities=True needs one target of classes, but the target is "
                f"{listed(self.layout.targets)}. Leave it out, or end the net with Softmax."
            )
        if (x := self._array_inputs(rows)) is not None and len(x):
            return self._answers_in_blocks(x, forward, probabilities)
        held = self._received(rows)
        table = self._for_prediction(held)
        table = table if table.ready.all() else table.take(table.ready)
        if len(held) and not len(table):
            raise ValueError(
                f"Each row of a series is predicted from those before it, and none of these "
                f"{len(held):,} has enough. Give more rows. To look past the end, add a row "
                "with a gap (NaN) for its target."
            )
        x = checked_float32(table.inputs, table)
        ages = [] if table.sequence is None else [table.ages().astype(np.float32)]
        if len(x) and not self.layout.series:
            answers = self._answers_in_blocks(x, forward, probabilities)
        else:
            outputs = forward(x, *ages) if len(x) else np.empty((0, max(1, len(self.output_names))))
            answers = self.inverse.answers(outputs, table.bases, probabilities)
            answers = _spread(answers, table.index, len(held))
        return answers if isinstance(held, Arrays) else self.as_pandas(answers, held, probabilities)

    @cached_property
    def rows_at_once(self) -> int:
        """How many to predict together, so that thousands of classes need no huge matrix."""
        return block_size(0 if self.classes is None else len(self.output_names))

    def _answers_in_blocks(self, x: Array, forward: Forward, probabilities: bool) -> Array:
        if len(x) <= (size := self.rows_at_once):
            return self.inverse.answers(forward(x), {}, probabilities)
        blocks = (x[start : start + size] for start in range(0, len(x), size))
        return np.concatenate([self.inverse.answers(forward(b), {}, probabilities) for b in blocks])

    def answers(self, outputs: Array) -> Array:
        """Labels or numbers for the net's outputs, where no earlier row is needed to undo them."""
        return self.inverse.answers(outputs, {}, False)

    def compare(self, data: Any, rows: Rows, outputs: Array) -> tuple[Array, Array]:
        """(actual, predicted) in the target's own units; for classes, as probabilities."""
        if rows.y is None:
            raise ValueError("These rows have no target to compare the net's outputs with.")
        inverse = self.inverse
        if inverse.needs_targets and not rows.bases:
            every = self.rows(data)
            order = np.argsort(every.index)
            rows = every.take(order[np.searchsorted(every.index, rows.index, sorter=order)])
        assert rows.y is not None
        predicted = inverse.numbers(outputs, rows.bases)
        if rows.actual is not None and not inverse.has_labels:
            return rows.actual.astype(np.float64), predicted
        actual = inverse.numbers(rows.y, rows.bases)
        return actual if self.classes is None else np.round(actual), predicted

    def _without_inputs(self, held: Held) -> tuple[Array | None, Held | Arrays | Coded]:
        """The net's inputs if the fast path applies, and what remains for the chain."""
        if any(isinstance(plugin, Filter | Noise) for plugin in self.chain):
            return None, held
        if (
            isinstance(held, Arrays)
            and held.y is not None
            and len(held.targets) == len(self.layout.targets)
        ):
            return self._array_inputs(held.x), Arrays(np.empty((len(held), 0)), held.y)
        if isinstance(held, Coded) and self.array_transform is not None:
            x = self._array_inputs(held.inputs.pick(self.layout.inputs).values)
            return x, Coded(held.inputs.pick([]), held.targets)
        return None, held

    @cached_property
    def _targets_layout(self) -> ColumnLayout:
        return replace(self.layout, inputs=(), unused=())

    @cached_property
    def array_transform(self) -> ArrayTransform | None:
        return input_transform(self.layout, self.chain)

    def _array_inputs(self, rows: Any) -> Array | None:
        if (transform := self.array_transform) is None:
            return None
        if self.layout.named_shapes and isinstance(rows, Mapping):
            rows = self._received(rows).x
        return transform.inputs(rows) if type(rows) is np.ndarray else None

    def _received(self, rows: Any) -> pd.DataFrame | Arrays:
        return self.layout.receive(rows, labelled=self.inverse.needs_targets)

    def _for_prediction(self, held: pd.DataFrame | Arrays) -> FeatureTable:
        table = self.layout.table(held, labelled=self.inverse.needs_targets)
        for place, plugin in enumerate(self.chain):
            # Every row gets an answer, unless leaving it in would change its neighbours' inputs.
            later = (p.series and not p.automatic for p in self.chain[place:])
            if isinstance(plugin, OneHot | Standardize):
                plugin.warn_of_shift(table)
            if not isinstance(plugin, Filter) or any(later):
                table = plugin.transform(table)
        return table

    def as_pandas(self, answers: Array, rows: pd.DataFrame, probabilities: bool) -> Any:
        if probabilities:
            return pd.DataFrame(answers, rows.index, self.classes)
        names = self.inverse.names
        if len(names) == 1:
            return pd.Series(answers.reshape(len(rows)), rows.index, name=names[0])
        return pd.DataFrame(answers, rows.index, names or None).infer_objects()

    def __repr__(self) -> str:
        steps = " | ".join(type(plugin).__name__ for plugin in self.chain)
        return f"<Preparation {steps}: {len(self.input_names)} in, {len(self.output_names)} out>"


def _spread(answers: Array, index: Array, rows: int) -> Array:
    """Each answer at its own row's position, and a gap where a row has none."""
    shape = (rows, *answers.shape[1:])
    if len(answers) == rows:
        spread = np.empty_like(answers)
    else:
        spread = np.full(shape, np.nan) if answers.dtype.kind == "f" else np.full(shape, None)
    spread[index] = answers
    return spread
