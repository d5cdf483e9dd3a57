"""Filling gaps."""

from typing import Any

import numpy as np

from nblab.data.plugins.plugin import Plugin, State
from nblab.data.plugins.series import carried_forward
from nblab.data.tables.feature_table import Array
from nblab.data.tables.statistics import means, mode
from nblab.options import Option


def _numbers(value: Any) -> tuple[float, ...]:
    codes = np.ravel(value)
    if codes.dtype.kind not in "iuf" or not np.isfinite(codes).all():
        raise ValueError("a number, or a list of them")
    return tuple(codes.tolist())


def only_fills_gaps(plugin: Plugin) -> bool:
    """Whether it leaves rows that have no NaN as they are."""
    return type(plugin) is Impute and not plugin.missing


class Impute(Plugin):
    """Fills the gaps in numeric inputs. Targets are never made up.

    "previous" takes the last value before the gap, or the mean where there is none, and makes
    the data a series.
    """

    strategy = Option(
        "mean",
        choices=("mean", "median", "most frequent", "previous", "constant"),
        help="What a gap is filled with.",
    )
    value = Option(0.0, help='What the "constant" strategy fills a gap with.')

    missing: Option[tuple[float, ...] | None] = Option(
        None,
        convert=_numbers,
        keyword_only=True,
        help="Numbers that stand for a gap, such as -999.",
    )
    leaves_values_alone = True
    _advice_for_targets = "Leave it out of columns=: rows with no target are set aside."

    @property
    def series(self) -> bool:
        return self.strategy == "previous"

    def _with_gaps(self, values: Array) -> Array:
        for code in self.missing or ():
            # A code with a fraction has other digits in float32.
            is_code = (values == code) | (values == float(np.float32(code)))
            values = np.where(is_code, np.nan, values)
        return values

    def learn(self, values: Array) -> State:
        values = self._with_gaps(values)
        if self.strategy == "constant":
            return {"fill": np.full(values.shape[1], self.value)}
        if self.strategy in ("mean", "previous"):
            return {"fill": means(values)}
        typical = np.median if self.strategy == "median" else mode
        present = (column[~np.isnan(column)] for column in values.T)
        return {"fill": np.array([float(typical(v)) if len(v) else 0.0 for v in present])}

    def apply(self, values: Array, state: State) -> Array:
        values = self._with_gaps(values)
        # The smallest value is NaN if any is, and finding it makes no temporary array.
        if not np.isnan(values.min(initial=0.0)):
            return values
        values = carried_forward(values) if self.series else values
        return np.where(np.isnan(values), state["fill"], values)
