"""Automatic preparation: ordinary plugins, for whatever the user's own chain left undone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nblab.data.identifiers import mostly_numbers
from nblab.data.layout import Layout
from nblab.data.plugins import Dates, Impute, Normalizer, OneHot, Plugin, Standardize
from nblab.data.summaries import extremes, only_holds
from nblab.data.table import Side, Table, listed

MARGIN = 0.1
"""The share of a bounded output's range left free at each end, which it could never reach."""

MOST_PIXELS_SCALED_APART = 10_000
"""Larger images share one scale: too few of them fit in a stream's sample to give each its own."""


@dataclass(frozen=True)
class Needs:
    """What the net and the data ask of preparation."""

    layout: Layout
    output_range: tuple[float, float]
    outputs: int | None


def _dates(table: Table, needs: Needs) -> Plugin | None:
    # In a series, every later date lies outside the range the net was trained on.
    dated = any(column.kind == "date" for column in table.inputs.columns)
    return Dates(trend=not needs.layout.series) if dated else None


def _categories(table: Table, needs: Needs) -> Plugin | None:
    text = [column for column in table.inputs.columns if column.kind == "category"]
    for column in text:
        if (strays := mostly_numbers(column)) is not None:
            raise ValueError(
                f"Column {column.name!r} holds numbers as text"
                + (f", beside {listed(strays, 3)}" if strays else "")
                + '. Convert it with pandas.to_numeric(column, errors="coerce"), or chain '
                f"OneHot(columns={column.origins[0]!r}) if they are categories."
            )
    return OneHot() if text else None


def _gaps(table: Table, needs: Needs) -> Plugin | None:
    # Even with no gap in training there may be one in a row to predict.
    return Impute("previous" if needs.layout.series else "mean")


def _input_scale(table: Table, needs: Needs) -> Plugin | None:
    if not needs.layout.scale:
        return None
    if needs.layout.row_shape and len(table.inputs.columns) > MOST_PIXELS_SCALED_APART:
        names = [column.name for column in table.inputs.columns if not column.scaled]
        return Standardize(**_just(names, table.inputs), together=True) if names else None
    unscaled = table.inputs.pick([c.name for c in table.inputs.columns if not c.scaled])
    names = _without_flags(unscaled, table)
    return Standardize(**_just(names, table.inputs)) if names else None


def _classes(table: Table, needs: Needs) -> Plugin | None:
    if table.targets is None:
        return None
    names = [column.name for column in table.targets.columns if column.kind == "category"]
    off, on = needs.output_range if all(map(math.isfinite, needs.output_range)) else (0, 1)
    single = not table.setting.classes and (needs.outputs == 1 or len(table.targets.columns) > 1)
    return OneHot(only="targets", on=on, off=off, single=single) if names else None


def _target_scale(table: Table, needs: Needs) -> Plugin | None:
    targets = table.targets
    if targets is None or not needs.layout.scale or table.setting.classes:
        return None
    low, high = needs.output_range
    smallest, largest = extremes(table.training_values(targets))
    within = (smallest >= low - 1e-6) & (largest <= high + 1e-6)
    bounded = math.isfinite(low) and math.isfinite(high)
    flags = only_holds(table.training_values(targets), *((low, high) if bounded else (0, 1)))
    names = [
        column.name
        for column, fits, flag in zip(targets.columns, within, flags, strict=True)
        if not (fits and (column.scaled or flag))
    ]
    if not names:
        return None
    if math.isinf(low) and math.isinf(high):
        return Standardize(**_just(names, targets))
    if not bounded:
        low, high = (low, low + 1) if math.isfinite(low) else (high - 1, high)
    margin = MARGIN * (high - low)
    return Normalizer(round(low + margin, 12), round(high - margin, 12), **_just(names, targets))


def _just(names: list[str], side: Side) -> dict[str, Any]:
    """The options that choose these columns. A series' target shares its name with its past."""
    return {"only": side.role, "columns": None if len(names) == len(side.columns) else names}


def _without_flags(side: Side, table: Table) -> list[str]:
    """Yes-or-no columns are well scaled already; standardizing a rare one would make it huge."""
    flags = only_holds(side.values[:64][(table.training & table.ready)[:64]], 0, 1)
    if flags.any():
        values = table.training_values(side.holding(side.values[:, flags]))
        smallest, largest = extremes(values)
        flags[flags] = only_holds(values, 0, 1) & (smallest < largest)
    return [name for name, flag in zip(side.names, flags, strict=True) if not flag]


STAGES: Sequence[Callable[[Table, Needs], Plugin | None]] = (
    _dates,
    _categories,
    _input_scale,
    _gaps,
    _classes,
    _target_scale,
)
"""Each looks at the rows as the stages before it left them."""
