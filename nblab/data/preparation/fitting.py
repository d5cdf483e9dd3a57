"""Fits a chain: sets validation rows aside, then lets each plugin learn from the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.messages import listed
from nblab.data.plugins import (
    Balance,
    Filter,
    OneHot,
    Plugin,
    Select,
    SequenceScale,
    Tokens,
    TurningPoints,
    Windows,
)
from nblab.data.plugins.categories import ALL_KEPT, coded_columns, rows_by_lost_label
from nblab.data.plugins.tokens import TokenColumns
from nblab.data.preparation import automatic, diagnostics
from nblab.data.preparation.pipeline import Preparation, Prepared
from nblab.data.preparation.raw_data import RawData
from nblab.data.preparation.requirements import OutputRequirement, Requirements
from nblab.data.protocols import RowSource
from nblab.data.splitting.holdout import Candidates, Split, SplitRule, hold_out
from nblab.data.tables import conversion
from nblab.data.tables.calendar import Calendar
from nblab.data.tables.cell_encoding import from_frame, kind_of, refuse_extremes, with_labels_of
from nblab.data.tables.column_layout import ColumnLayout, one_hot_rows
from nblab.data.tables.feature_table import Array, Kind, Side, TableContext
from nblab.data.tables.identifiers import identifiers
from nblab.data.tables.named_arrays import array_of
from nblab.data.tables.row_errors import rows_are_for_validation
from nblab.data.tables.rows import encoded, labelled_rows, warn_of_missing_targets
from nblab.data.tables.statistics import extremes
from nblab.data.tables.time_index import refuse_several_series

_FEWEST_WHOLE_WINDOWS = 0.5
"""As a share of the training rows. With fewer, the filled windows are needed too."""

_SHARE_OF_A_TEXT = 0.1


class Fitting:
    """One pass of some data through its chain. `earlier` is the layout that a net has learned."""

    def __init__(
        self,
        data: RawData,
        validation: Any,
        seed: int,
        requirements: Requirements,
        rule: SplitRule | None = None,
        earlier: ColumnLayout | None = None,
    ) -> None:
        self.data, self.requirements, self._rule = data, requirements, rule
        self.layout = _layout_of(data, seed, requirements)
        self.layout = replace(self.layout, calendar=_first_calendar(data, self.layout, earlier))
        self.table = self.layout.table(data.held, labelled=True)
        validation = self.layout.as_trained(validation, labelled=True)
        self.other = validation.for_scoring() if isinstance(validation, RowSource) else None
        self.validation: Any = 0 if self.other is not None else validation
        self._running_text = any(isinstance(p, Tokens) and p.running for p in data.plugins)
        if self._running_text and isinstance(validation, str) and validation == "auto":
            self.validation = _SHARE_OF_A_TEXT * (len(self.table) > 1)
        self._as_given = self.table
        self.chain: list[Plugin] = []
        self.touched: list[set[str]] = []
        """For each plugin of the chain, the user's columns that it worked on."""
        self.notes: list[str] = []
        self.left_out: dict[str, str] = {}
        self.held_out: Split | None = None
        self._since_a_gap: Array | None = None
        """For each of the data's rows, how many have come since the last absent period."""
        if self.table.sequence is None and (np.diff(self.table.index) < 0).any():
            self.notes.append("The rows are taken in the order of their dates, oldest first.")

    def find_identifiers(self) -> dict[str, str]:
        """The identifier columns to drop: those that the user has not asked for by name."""
        if not self.data.named or self.data.inputs_were_chosen:
            return {}
        setting, inputs = self.table.setting, self.table.inputs
        wanted = {
            setting.name(key)
            for plugin in self.data.plugins
            if not isinstance(plugin, Filter)
            for key in plugin.columns or ()
        }
        spared = wanted | set(self.layout.targets)
        if self.requirements.tokens or any(isinstance(p, Tokens) for p in self.data.plugins):
            spared |= automatic.texts_among(inputs) | set().union(*self.requirements.tokens)
        return {
            name: why
            for name, why in identifiers(inputs).items()
            if name not in spared and array_of(name) == name
        }

    def run(self, plugins: Sequence[Plugin]) -> None:
        # This comes first, so that none of the user's plugins mixes an identifier in.
        self.left_out = self.find_identifiers()
        if self.left_out:
            self.add(Select(list(self.left_out), drop=True), is_automatic=True)
        first = next((place for place, plugin in enumerate(plugins) if plugin.series), len(plugins))
        self._add_all(plugins[:first], plugins[first:])
        scaled = any(isinstance(plugin, SequenceScale) for plugin in plugins)
        if not scaled and automatic.may_scale_sequences(self.layout, self.table, plugins[first:]):
            self.split(still_to_come=plugins[first:])
            if (scale := automatic.sequence_scale(self.table)) is not None:
                self.add(scale, is_automatic=True)
        self._add_all(plugins[first:])

    def go_on_with(self, kept: Preparation) -> Preparation | None:
        """Reuse an earlier preparation instead of `run` and `finish`. None if it does not fit."""
        theirs = [(type(p), p.settings()) for p in kept.chain if not p.automatic]
        ours = [(type(p), p.settings()) for p in self.data.plugins]
        if theirs != ours or not self.layout.reads_like(kept.layout):
            return None
        if kept.chain and kept.chain[0].automatic and isinstance(kept.chain[0], Select):
            found, dropped = self.find_identifiers(), kept.chain[0].columns or ()
            self.left_out = {name: why for name, why in found.items() if name in dropped}
        self._add_all(kept.chain)
        self.split()
        for output, targets in (
            self.requirements.layers(self.table.targets)
            if self.layout.scale and not kept.tokens.classes
            else ()
        ):
            smallest, largest = extremes(self.table.training_values(targets))
            if smallest.min() < output.range[0] or largest.max() > output.range[1]:
                return None
        return self._preparation()

    def _add_all(self, plugins: Sequence[Plugin], later: Sequence[Plugin] = ()) -> None:
        for place, plugin in enumerate(plugins):
            # Splitting as late as possible lets Filter pick a series out of the table first.
            if plugin.learns:
                self.split(still_to_come=[*plugins[place:], *later])
            elif plugin.series:
                self._settle_the_calendar()
            # An automatic plugin that the user chains by hand has become theirs.
            self.add(plugin, is_automatic=plugin.automatic and plugin.state is not None)

    def add(self, plugin: Plugin, is_automatic: bool) -> None:
        if isinstance(plugin, OneHot) and plugin.only != "inputs":
            self._settle_classes()
        fitted, after = plugin.fit(self.table)
        fitted.automatic = is_automatic
        for side in () if is_automatic else after.sides():
            refuse_extremes(side, after.index, f" after {plugin!r}")
        states = fitted.state or {}
        parts = [s.pick(states[s.role]["columns"]) for s in self.table.sides() if s.role in states]
        self.touched.append({n for part in parts for c in part.columns for n in c.origins})
        self.chain.append(fitted)
        self.table = after

    def split(self, still_to_come: Sequence[Plugin] = ()) -> None:
        if self.held_out is not None:
            return
        self._settle_the_calendar()
        table = self.table
        warm_up = sum(plugin.warm_up(table.setting.ahead) for plugin in still_to_come)
        known = labelled_rows(table)
        rows = np.flatnonzero(known & table.ready)[warm_up:]
        if not len(rows):
            raise ValueError(
                f"None of the {len(table):,} rows can be trained on: "
                + ("the series is too short for its plugins." if known.any() else "no target.")
            )
        facts = table, self._as_given, self.layout, self.left_out, self.requirements.ordered
        candidates = Candidates(self.validation, rows, *facts, warm_up, self._running_text)
        held = self._rule.held_out(candidates) if self._rule else hold_out(candidates)
        training = np.ones(len(table), bool) if self.layout.series else known
        training[held.rows] = False
        self.notes += [held.note] if held.note else []
        self.table = replace(table, training=training)
        sides = np.zeros(len(self.data), np.int8)
        sides[table.index[held.rows]], sides[table.index[held.future]] = 1, 2
        scored, future = np.flatnonzero(sides == 1), np.flatnonzero(sides == 2)
        self.held_out = Split(
            len(self.data), scored, future, note=held.note, kept_sides=held.kept_sides
        )

    def _settle_the_calendar(self) -> None:
        """Infer the series' spacing. This is left late, so that Filter can pick a series first."""
        calendar, table = self.layout.calendar, self.table
        if calendar is None or table.times is None or self._since_a_gap is not None:
            return
        if not calendar.fits(table.times, table.starts()):
            calendar = Calendar.of(calendar.columns, table.times, table.starts())
            periods = calendar.periods(table.times) if calendar.unit else None
            self.layout = replace(self.layout, calendar=calendar)
            self.table = table = replace(table, periods=periods)
        absent, rows = np.diff(table.time_steps(), prepend=-1) - 1, np.arange(len(table))
        last_gap = np.maximum.accumulate(np.where(absent > 0, rows, -len(rows)))
        in_its_sequence = rows - last_gap <= table.ages()
        self._since_a_gap = np.full(len(self.data), len(self.data))
        self._since_a_gap[table.index[in_its_sequence]] = (rows - last_gap)[in_its_sequence]
        if absent.any():
            self.notes.append(diagnostics.on_absent_periods(table, absent))

    def finish(self) -> Preparation:
        if self.layout.series:
            dates = (name for name, kind in self.layout.kinds.items() if kind == "date")
            refuse_several_series(
                self.table, [*self.layout.targets, *dates, *self.layout.time_columns]
            )
        self.split()
        for tokens in automatic.tokens(self.table, self.chain, self.requirements):
            self.add(tokens, is_automatic=True)
        in_steps = TokenColumns(self.chain).classes
        for output, targets in () if in_steps else self.requirements.layers(self.table.targets):
            _refuse_unfit(targets, output)
        for plugin in automatic.plugins(lambda: self.table, self.layout, self.requirements):
            if plugin is not None:
                self.add(plugin, is_automatic=True)
        if self.data.inputs_were_chosen:
            self._refuse_unused_text()
        return self._preparation()

    def _refuse_unused_text(self) -> None:
        """A column that was asked for by name must be learned from."""
        given = self._as_given.inputs
        for column, codes, kept in coded_columns(given, [p for p in self.chain if p.automatic]):
            lost = rows_by_lost_label(column, codes, kept).sum()
            if len(column.labels) > ALL_KEPT and lost > len(codes) / 2:
                raise ValueError(
                    f"Column {column.name!r} is among the inputs, but most of its "
                    f"{len(column.labels):,} texts are too rare to learn from, as free text or "
                    "names are. Leave it out of inputs, or give each text an input of its own "
                    f"with OneHot({len(column.labels)}, columns={column.name!r})."
                )

    def _preparation(self) -> Preparation:
        inputs, targets = self.table.inputs, self.table.targets
        if not inputs.columns:
            raise ValueError(
                "There are no inputs to learn from. Choose some with inputs=, or chain "
                "nl.Windows(taps) to predict a series from its own past."
                + "".join(f" {note}" for note in diagnostics.on_identifiers(self.left_out))
            )
        used = {name for column in inputs.columns for name in column.origins}
        unused = tuple(name for name in self.layout.inputs if name not in used)
        layout = replace(self.layout, unused=unused)
        origins = {side.role: [c.origins for c in side.columns] for side in self.table.sides()}
        return Preparation(
            layout, self.chain, inputs.names, targets.names if targets else [], origins
        )

    def prepared(self, preparation: Preparation) -> Prepared:
        table = self.table
        usable = labelled_rows(table) & table.ready
        if unlabelled := int((table.ready & ~usable).sum()):
            self.notes.append(
                warn_of_missing_targets(unlabelled, len(self.data), self.layout.targets)
            )
        if dropped := len(self.data) - len(table):
            self.notes.append(f"Filter leaves out {dropped:,} of {len(self.data):,} rows.")
        training = self._with_whole_windows(np.flatnonzero(usable & table.training))
        if table.repeats is not None:
            if spare := int((table.repeats[training] == 0).sum()):
                self.notes.append(f"Balance leaves out {spare:,} training rows.")
            training = np.repeat(training, table.repeats[training])
        if not len(training):
            raise ValueError("The plugins leave no training rows. Hold fewer out for validation.")
        rows, held = encoded(table), np.flatnonzero(usable & ~table.training)
        split = self.held_out
        assert split is not None
        held = held[~np.isin(table.index[held], split.future)] if len(split.future) else held
        validation = rows.take(held) if len(held) else None
        if validation is not None and validation.ages is not None:
            ages = table.take(held).ages().astype(np.float32)  # Each one's end starts afresh.
            validation = replace(validation, ages=ages)
        if self.other is not None:
            with rows_are_for_validation():
                validation = preparation.rows(self.other)
        warnings = (
            [] if preparation.tokens.classes else diagnostics.on_classes(table, training, held)
        )
        given, train = self._as_given, rows.take(training)
        warnings += diagnostics.on_outliers(
            self.data, given, table.index, preparation.layout.unused
        )
        said = [*diagnostics.on_identifiers(self.left_out), *self.notes]
        said += [*diagnostics.on_rare_categories(given, train.index, self.chain), *warnings]
        return Prepared(train, validation, preparation, said, self.layout.series, split, warnings)

    def _with_whole_windows(self, training: Array) -> Array:
        """Drops windows that span an absent period: filled in, they would look constant."""
        reach = sum(plugin.warm_up(self.table.setting.ahead) for plugin in self.chain)
        if self._since_a_gap is None or self.requirements.ordered:
            return training
        whole = self._since_a_gap[self.table.index[training]] >= reach
        if whole.all() or whole.mean() < _FEWEST_WHOLE_WINDOWS:
            return training
        self.notes.append(
            f"{(~whole).sum():,} of {len(whole):,} training rows look back over an absent period, "
            "and are not learned from."
        )
        return training[whole]

    def _settle_classes(self) -> None:
        """The classes are those that Filter left. Separate validation data adds none."""
        targets = self.table.targets
        if targets is None or not any(column.labels for column in targets.columns):
            return
        if self.layout.one_hot:  # The columns declare the classes, whichever rows there are.
            return
        others = targets.pick([])
        if self.other is not None and self.requirements.one_source:
            with rows_are_for_validation():
                other = self.layout.table(self.other, labelled=True)
                for plugin in self.chain:
                    other = plugin.transform(other)
            others = other.targets or others
        self.table = self.table.with_side(with_labels_of(targets, others))


def _refuse_unfit(targets: Side, output: OutputRequirement) -> None:
    kinds = {column.kind for column in targets.columns}
    if "date" in kinds:
        raise ValueError(
            f"A target must hold numbers or classes, but {listed(targets.names)} holds dates. "
            "Predict a number of days instead."
        )
    one_class = kinds == {"category"} and len(targets.columns) == 1
    if output.classes and not one_class and not _are_shares(targets):
        raise ValueError(
            f"A Perceptron or Softmax chooses one class, but the target {listed(targets.names)} "
            "is not text, whole numbers or one-hot columns. End the net with Linear to predict "
            "quantities, or with Sigmoid for several yes-or-no answers."
        )


def _first_calendar(
    data: RawData, layout: ColumnLayout, earlier: ColumnLayout | None
) -> Calendar | None:
    """The calendar that the net was trained with, or else one with only its columns set."""
    if not layout.series or (earlier is not None and earlier.calendar is None):
        return None
    frame = data.held if isinstance(data.held, pd.DataFrame) else None
    calendar = earlier.calendar if earlier else Calendar(())
    if (found := replace(layout, calendar=calendar).time_index(frame)) is None:
        return None
    return calendar if calendar and calendar.columns == found[0] else Calendar(found[0])


def _layout_of(data: RawData, seed: int, requirements: Requirements) -> ColumnLayout:
    inputs, targets = tuple(map(str, data.inputs)), tuple(map(str, data.targets))
    requirements.check(targets)
    if requirements.ordered and any(isinstance(plugin, Balance) for plugin in data.plugins):
        raise ValueError(
            "Balance repeats or drops rows, but a net with memory needs them in order. Remove it."
        )
    ahead = sum(p.ahead for p in data.plugins if isinstance(p, Windows)) if targets else 0
    layout = ColumnLayout(
        TableContext(tuple(map(str, data.header)), ahead, requirements.classes, seed),
        inputs,
        targets,
        _kinds(data),
        data.named,
        data.flat,
        series=requirements.ordered
        or data.sequences is not None
        or any(p.series for p in data.plugins),
        scale=data.scale == "auto",
        row_shape=data.row_shape,
        one_scale=data.one_scale,
        named_shapes=data.named_shapes,
        sequences=data.sequences,
        column_formats=data.column_formats(),
    )
    # TurningPoints makes its own classes, from a target that must reach it as numbers.
    if requirements.classes and targets and not any(_marks_turns(p, layout) for p in data.plugins):
        layout = _for_softmax(layout, data, data.targets)
    for key in data.targets if requirements.per_target else ():
        if (requirements.per_target or {}).get(str(key), (False,))[0]:
            layout = _for_softmax(layout, data, [key])
    return layout


def _marks_turns(plugin: Plugin, layout: ColumnLayout) -> bool:
    if not isinstance(plugin, TurningPoints) or plugin.only == "inputs":
        return False
    return plugin.columns is None or any(
        layout.setting.name(k) in layout.targets for k in plugin.columns
    )


def _kinds(data: RawData) -> dict[str, Kind]:
    held = data.held
    if not isinstance(held, conversion.Arrays):
        targets = set(data.targets)
        return {
            str(key): kind_of(held[key], "targets" if key in targets else "inputs")
            for key in data.header
        }
    kinds: dict[str, Kind] = dict.fromkeys(map(str, data.header), "number")
    if held.y is not None and held.y.dtype.kind not in "fiu":
        frame = conversion.target_frame(held.y)
        kinds |= {name: kind_of(frame[name], "targets") for name in held.targets}
    return kinds


def _for_softmax(layout: ColumnLayout, data: RawData, keys: list[Any]) -> ColumnLayout:
    """Reads whole numbers and one-hot columns as classes, so that no plugin scales them."""
    names = list(map(str, keys))
    held = data.held
    if isinstance(held, conversion.Arrays):
        assert held.y is not None
        if len(names) == 1 and held.y.dtype.kind in "iu":
            return layout.reading(names, "category")
        frame = conversion.target_frame(held.y)[keys]
    else:
        frame = held[keys]
    if any(kind_of(frame[key], "inputs") != "number" for key in frame.columns):
        return layout
    numeric = layout.reading(names, "number")
    side = from_frame("targets", frame, names, numeric.kinds)
    refuse_extremes(side, np.arange(len(frame)))
    values: Array = side.values[~np.isnan(side.values).any(axis=1)]
    if len(names) > 1:
        return replace(numeric, one_hot=bool(one_hot_rows(values).all()))
    return layout.reading(names, "category") if (values == np.round(values)).all() else layout


def _are_shares(targets: Side) -> bool:
    """Whether each row is a probability for every class."""
    values = targets.values[~np.isnan(targets.values).any(axis=1)]
    numeric = all(column.kind == "number" for column in targets.columns)
    return numeric and bool((values >= 0).all()) and np.allclose(values.sum(axis=1), 1, atol=0.02)
