"""Automatic preparation: chooses the plugins that the user's own chain still lacks."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from nblab.data.messages import listed
from nblab.data.plugins import (
    Dates,
    Difference,
    Impute,
    MovingAverage,
    Normalizer,
    OneHot,
    Plugin,
    SequenceScale,
    Standardize,
    Tokens,
    Windows,
)
from nblab.data.plugins.scaling import Scaler
from nblab.data.plugins.series import sizes_by_sequence
from nblab.data.plugins.tokens import TokenColumns
from nblab.data.preparation.requirements import UNBOUNDED, OutputRequirement, Range, Requirements
from nblab.data.tables.column_layout import ColumnLayout, one_hot_rows
from nblab.data.tables.feature_table import FeatureTable, Side
from nblab.data.tables.identifiers import mostly_numbers
from nblab.data.tables.named_arrays import array_of
from nblab.data.tables.statistics import extremes, only_holds

_UNLIKE = 4
"""Sequences get a scale each if one is this many times the size of another."""
MARGIN = 0.1
"""The share of a bounded output's range left free at each end, which it could never reach."""


def may_scale_sequences(
    layout: ColumnLayout, table: FeatureTable, to_come: Sequence[Plugin]
) -> bool:
    """Whether dated series are predicted from their past, by plugins that suit any units."""
    several = len(table.sequence_names) > 1 and table.times is not None and layout.setting.ahead
    linear = all(isinstance(p, Windows | Difference | MovingAverage | Scaler) for p in to_come)
    return bool(several and layout.scale and linear and to_come and to_come[0].series)


def sequence_scale(table: FeatureTable) -> Plugin | None:
    """On one scale, a shop that sells ten a day would be lost beside one that sells a thousand."""
    if table.targets is None or any(column.kind != "number" for column in table.targets.columns):
        return None
    sizes = np.array([*sizes_by_sequence(table.targets, table).values()])
    return SequenceScale() if (sizes.max(axis=0) > _UNLIKE * sizes.min(axis=0)).any() else None


def texts_among(inputs: Side) -> set[str]:
    """The columns that are text to read, and not keys: a lone one, or mostly several words."""
    return {
        column.name
        for column in inputs.columns
        if (labels := column.labels[:1000])
        and (len(inputs.columns) == 1 or 2 * sum(" " in str(each) for each in labels) > len(labels))
    }


def tokens(table: FeatureTable, chain: Sequence[Plugin], wanted: Requirements) -> list[Plugin]:
    """For the inputs of each Embedding, and for targets that are a class at every step."""
    done, found = TokenColumns(chain), list[Plugin]()
    counted = done.counts("inputs")
    for names in wanted.tokens:
        part = table.inputs.where(
            lambda c, names=names: not names or any({o, array_of(o)} & {*names} for o in c.origins)  # type: ignore[misc]
        )
        if counted.keys() >= set(part.names):
            continue
        if len(part.columns) > 1 and any(column.kind != "number" for column in part.columns):
            raise ValueError(
                f"An Embedding takes one column of text, or whole numbers, but it would get "
                f"{listed(part.names)}. Choose one with inputs=…, or give each an Input of its own."
            )
        found.append(Tokens(columns=part.names))
    targets = table.targets
    if (
        wanted.steps
        and wanted.classes
        and targets
        and len(targets.columns) > 1
        and not done.classes
    ):
        whole = all(c.kind == "number" for c in targets.columns) and not (targets.values % 1).any()
        if whole and not one_hot_rows(targets.values).all():
            found.append(Tokens(only="targets"))
    return found


def _dates(table: FeatureTable, layout: ColumnLayout) -> Plugin | None:
    # In a series, every later date lies outside the range the net was trained on.
    dated = any(column.kind == "date" for column in table.inputs.columns)
    return Dates(trend=not layout.series) if dated else None


def _refuse_quantities_as_text(side: Side) -> None:
    for place, column in enumerate(side.columns):
        if column.labels and (strays := mostly_numbers(column, side.values[:, place])) is not None:
            only = ', only="targets"' * (side.role == "targets")
            raise ValueError(
                f"Column {column.name!r} holds numbers as text"
                + (f", beside {listed(strays, 3)}" if strays else "")
                + '. Convert it with pandas.to_numeric(column, errors="coerce"), or chain '
                f"OneHot(columns={column.origins[0]!r}{only}) if they are categories."
            )


def _categories(table: FeatureTable) -> Plugin | None:
    _refuse_quantities_as_text(table.inputs)
    return OneHot() if any(column.kind == "category" for column in table.inputs.columns) else None


def _gaps(table: FeatureTable, layout: ColumnLayout) -> Plugin | None:
    # Even with no gap in training there may be one in a row to predict.
    plain = table.inputs.plain()
    columns = None if plain is table.inputs else plain.names
    return Impute("previous" if layout.series else "mean", columns=columns)


def _input_scale(table: FeatureTable, layout: ColumnLayout, bounds: Range) -> Plugin | None:
    inputs = table.inputs
    if not layout.scale:
        return None
    images = {name for name, shape in layout.arrays.items() if len(shape) > 1}
    together = layout.one_scale or ("arrays" if images else False)
    if bounds != UNBOUNDED:
        names = _outside(inputs, table, bounds)
        # An image is scaled whole or not at all.
        names = inputs.names if names and together else names
        return (
            Normalizer(*_finite(bounds), **_just(names, inputs), together=together)
            if names
            else None
        )
    unscaled = inputs.where(lambda column: not column.scaled)
    plain = [] if layout.one_scale else [n for n in unscaled.names if array_of(n) not in images]
    flags = set(plain) - set(_without_flags(unscaled.pick(plain), table))
    names = [name for name in unscaled.names if name not in flags]
    return Standardize(**_just(names, inputs), together=together) if names else None


def _classes(table: FeatureTable, output: OutputRequirement, targets: Side) -> Plugin | None:
    names = [column.name for column in targets.columns if column.kind == "category"]
    if not output.classes:
        _refuse_quantities_as_text(targets)
    off, on = output.range if all(map(math.isfinite, output.range)) else (0, 1)
    single = output.size == 1 or (not output.classes and len(targets.columns) > 1)
    columns = None if targets is table.targets else names
    return OneHot(only="targets", columns=columns, on=on, off=off, single=single) if names else None


def _target_scale(table: FeatureTable, output: OutputRequirement, targets: Side) -> Plugin | None:
    if output.classes or table.targets is None:
        return None
    if not (names := _outside(targets, table, output.range)):
        return None
    if output.range == UNBOUNDED:
        return Standardize(**_just(names, table.targets))
    low, high = within_reach(output.range)
    return Normalizer(round(low, 12), round(high, 12), **_just(names, table.targets))


def within_reach(output_range: Range) -> Range:
    """What to scale targets to, for an output that is bounded on at least one side."""
    low, high = _finite(output_range)
    margin = MARGIN * (high - low)
    return low + margin, high - margin


def _outside(side: Side, table: FeatureTable, bounds: Range) -> list[str]:
    """The columns to bring into `bounds`: all but scaled or yes-or-no ones that lie within."""
    values, (low, high) = table.training_values(side), bounds
    smallest, largest = extremes(values)
    within = (smallest >= low - 1e-6) & (largest <= high + 1e-6)
    unscaled = side.where(lambda column: not column.scaled)
    ends = bounds if math.isfinite(high - low) else (0, 1)
    is_flag = only_holds(table.training_values(unscaled), *ends)
    flags = {name for name, flag in zip(unscaled.names, is_flag, strict=True) if flag}
    return [
        column.name
        for column, fits in zip(side.columns, within, strict=True)
        if not (fits and (column.scaled or column.name in flags))
    ]


def _finite(bounds: Range) -> Range:
    low, high = bounds
    return (high - 1 if math.isinf(low) else low, low + 1 if math.isinf(high) else high)


def _just(names: list[str], side: Side) -> dict[str, Any]:
    """The options that choose these columns. A series' target shares its name with its past."""
    return {"only": side.role, "columns": None if len(names) == len(side.columns) else names}


def _without_flags(side: Side, table: FeatureTable) -> list[str]:
    """Yes-or-no columns are well scaled already; standardizing a rare one would make it huge."""
    flags = only_holds(side.values[:64][(table.training & table.ready)[:64]], 0, 1)
    if flags.any():
        values = table.training_values(side.with_values(side.values[:, flags]))
        smallest, largest = extremes(values)
        flags[flags] = only_holds(values, 0, 1) & (smallest < largest)
    return [name for name, flag in zip(side.names, flags, strict=True) if not flag]


def plugins(
    table: Callable[[], FeatureTable], layout: ColumnLayout, requirements: Requirements
) -> Iterator[Plugin | None]:
    """Each stage looks at the rows as the plugins before it left them."""
    yield _dates(table(), layout)
    yield _categories(table())
    yield _input_scale(table(), layout, requirements.input_range or UNBOUNDED)
    yield _gaps(table(), layout)
    for stage in (_classes, _target_scale) if layout.scale else (_classes,):
        for output, targets in requirements.layers(table().targets):
            yield stage(table(), output, targets)
