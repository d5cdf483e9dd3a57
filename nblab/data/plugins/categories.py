"""Turning labels into numbers, and a net's outputs back into labels."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nblab.data.messages import listed
from nblab.data.plugins.plugin import Plugin, State, TwoSided
from nblab.data.tables.cell_encoding import as_categories
from nblab.data.tables.feature_table import Array, ColumnInfo, FeatureTable, Side
from nblab.data.tables.one_hot_matrix import WIDE, OneHotMatrix, Stored, hstack
from nblab.options import Option
from nblab.user_warnings import warn

MOST_CLASSES = 2000
ALL_KEPT = 64
"""Of an input with more categories, the rare ones are left out."""
_ENOUGH_ROWS = 5


class OneHot(TwoSided):
    """One column for each category: `on` in the rows that have it, else `off`.

    By default it takes every input that holds text; name a column of numbers to treat those as
    categories. An input with a gap, or a category unseen in training, is `off` throughout.
    With no `limit`, an input of over 64 categories keeps all that have five training rows or more.
    """

    limit: Option[int | None] = Option(
        None,
        kind=int,
        range=(1, None),
        help="An input with more categories keeps this many at most: the commonest, if not rare.",
    )
    on = Option(1.0, keyword_only=True, help="The value that means yes.")
    off = Option(0.0, keyword_only=True, help="The value that means no.")
    single = Option(False, keyword_only=True, help="Give a target of two classes only one column.")

    kinds = ("number", "category", "date")

    def check(self) -> None:
        if self.off >= self.on:
            raise ValueError(
                f"OneHot's off must be below its on, but they are {self.off} and {self.on}."
            )

    def chosen(self, table: FeatureTable) -> list[Side]:
        if self.columns is not None:
            return super().chosen(table)
        side = table.targets if self.only == "targets" else table.inputs
        text = side and side.where(lambda column: column.kind == "category")
        return [text] if text and text.columns else []

    def study(self, part: Side, table: FeatureTable) -> State:
        return self.extend({"labels": [[] for _ in part.columns]}, part, table)

    def extend(self, state: State, part: Side, table: FeatureTable) -> State:
        part = as_categories(part)
        found = []
        every = zip(part.columns, table.training_values(part).T, state["labels"], strict=True)
        for column, codes, earlier in every:
            # Every class gets an output, even one that only validation rows have: those must count.
            seen = column.labels if part.role == "targets" else self._commonest(column, codes)
            known = _by_text(earlier)
            labels = [*earlier, *(x for x in seen if x != "" and str(x) not in known)]
            if part.role == "targets":
                _refuse_as_classes(column.name, labels, len(table))
            else:
                labels = labels[: self.limit]
            found.append(sorted(labels, key=lambda label: (isinstance(label, str), label)))
        return state | {"labels": found}

    def _commonest(self, column: ColumnInfo, codes: Array) -> list[Any]:
        counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
        kept = np.flatnonzero(counts)
        if len(kept) > (self.limit or ALL_KEPT):
            kept = np.flatnonzero(counts >= _ENOUGH_ROWS)
            # Ties go by label: the order of the codes depends on rows outside training.
            ranked = sorted(kept, key=lambda code: (-counts[code], str(column.labels[code])))
            kept = np.array(ranked[: self.limit], dtype=np.intp)
        return [column.labels[code] for code in kept]

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        part = as_categories(part)
        columns: list[ColumnInfo] = []
        blocks = []
        for column, codes, labels in zip(part.columns, part.values.T, state["labels"], strict=True):
            places = _places(column, codes, labels)
            if part.role == "targets":
                _refuse_unseen(column, codes[(places < 0) & ~np.isnan(codes)], labels)
            first = int(part.role == "targets" and self._is_single(labels))
            blocks.append(self._columns_for(places, len(labels), first, part.role == "targets"))
            columns += [
                ColumnInfo(f"{column.name}={label}", column.origins, scaled=True)
                for label in labels[first:]
            ]
        return Side(part.role, tuple(columns), hstack(blocks))

    def _columns_for(self, places: Array, count: int, first: int, is_target: bool) -> Any:
        """From the column `first` on. A target's gap stays one."""
        if count > WIDE:
            codes = np.where((places < 0) & is_target, np.nan, places).astype(np.float32)
            return OneHotMatrix(codes[:, None], [Stored(count, self.on, self.off)])
        # One row for each label, and a last one for a gap or an unseen label.
        patterns = np.full((count + 1, count), self.off, np.float32)
        np.fill_diagonal(patterns, self.on)
        patterns[-1] = np.nan if is_target else self.off
        return patterns[:, first:].take(places, axis=0)

    def warn_of_shift(self, table: FeatureTable) -> None:
        """Warns of unseen labels, unless rare ones were dropped in training too."""
        if not (state := self.state_of("inputs")):
            return
        part = as_categories(table.inputs.pick(state["columns"]))
        for column, codes, labels in zip(part.columns, part.values.T, state["labels"], strict=True):
            unseen = _codes_outside(column, codes, labels)
            if len(unseen) and 0 < len(labels) < (self.limit or ALL_KEPT):
                warn(
                    f"Column {column.name!r} holds {_listed_once(column, unseen)}, which the net "
                    f"has not learned. That counts as a gap in {len(unseen):,} of {len(codes):,} "
                    "rows. Correct the spelling, or train on such rows."
                )

    def probabilities(self, outputs: Array, state: State) -> list[Array]:
        """For each target, (rows, classes) with `off` as 0 and `on` as 1."""
        shares = (outputs - self.off) / (self.on - self.off)
        found, start = [], 0
        for labels in state["labels"]:
            single = self._is_single(labels)
            block = shares[:, start : start + len(labels) - single]
            found.append(np.hstack([1 - block, block]) if single else block)
            start += block.shape[1]
        return found

    def restore(self, part: Side, state: State, bases: dict[object, Array]) -> Side:
        codes = [shares.argmax(axis=1) for shares in self.probabilities(part.values, state)]
        columns = tuple(
            ColumnInfo(name, (name,), "category", tuple(labels))
            for name, labels in zip(state["columns"], state["labels"], strict=True)
        )
        return Side(part.role, columns, np.column_stack(codes).astype(np.float64))

    def slope(self, state: State) -> float:
        return self.on - self.off

    def _is_single(self, labels: list[Any]) -> bool:
        return self.single and len(labels) == 2


def coded_columns(
    side: Side, chain: Sequence[Plugin]
) -> Iterator[tuple[ColumnInfo, Array, list[Any]]]:
    """Each input of which a OneHot has not kept every label, with its codes and those kept."""
    for plugin in chain:
        if isinstance(plugin, OneHot) and (state := plugin.state_of("inputs")):
            kept = dict(zip(state["columns"], state["labels"], strict=True))
            for place, column in enumerate(side.columns):
                if len(kept.get(column.name, column.labels)) < len(column.labels):
                    yield column, side.values[:, place], kept[column.name]


def rows_by_lost_label(column: ColumnInfo, codes: Array, kept: list[Any]) -> Array:
    return np.bincount(_codes_outside(column, codes, kept).astype(np.intp))


def _codes_outside(column: ColumnInfo, codes: Array, labels: list[Any]) -> Array:
    """The codes of the rows that have a label, but none of these."""
    return np.asarray(codes[(_places(column, codes, labels) < 0) & ~np.isnan(codes)])


def _refuse_as_classes(name: str, labels: list[Any], rows: int) -> None:
    if len(labels) < 2:
        raise ValueError(
            f"The target {name!r} needs at least two classes, but it only holds "
            f"{listed(labels)}. Choose another target, or add rows of another class."
        )
    if len(labels) > MOST_CLASSES or len(labels) > max(100, rows / 2):
        raise ValueError(
            f"The target {name!r} has {len(labels):,} different values in {rows:,} rows "
            f"({listed(labels, 3)}): too many to be classes. If it is a quantity, make it "
            "numeric and end the net with Linear."
        )


def _by_text(labels: list[Any]) -> dict[str, int]:
    """Each label's position. As text, so that 3 in one file is "3" in another, and True is 1."""
    truths = {str(int(label)): p for p, label in enumerate(labels) if isinstance(label, bool)}
    return truths | {str(label): p for p, label in enumerate(labels)}


def _places(column: ColumnInfo, codes: Array, labels: list[Any]) -> Array:
    """Each row's position in `labels`, or -1."""
    place = _by_text(labels)
    lookup = np.array([*(place.get(str(label), -1) for label in column.labels), -1])
    return np.asarray(lookup[np.where(np.isnan(codes), -1, codes).astype(np.intp)])


def _listed_once(column: ColumnInfo, codes: Array) -> str:
    return listed(column.labels[int(code)] for code in np.unique(codes))


def _refuse_unseen(column: ColumnInfo, unseen: Array, labels: list[Any]) -> None:
    if len(unseen):
        unseen_labels = _listed_once(column, unseen)
        raise ValueError(
            f"The target {column.name!r} holds the class {unseen_labels}, but the net only "
            f"has outputs for {listed(labels)}. Correct those rows, or train on some of them."
        )
