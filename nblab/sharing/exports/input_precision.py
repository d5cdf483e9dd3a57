"""Whether an export can read numeric columns directly, and whether float32 is precise enough."""

from typing import Any

import numpy as np

from nblab.data import Data
from nblab.data.plugins import Difference
from nblab.data.plugins.plugin import learned_by_input
from nblab.data.plugins.scaling import Scaler
from nblab.data.preparation.pipeline import Preparation
from nblab.data.tables.cell_encoding import from_frame
from nblab.data.tables.conversion import Arrays, take
from nblab.data.tables.statistics import deviations, extremes, means

_HARMLESS = 1e-5
"""A rounding error, as a share of its column's spread, that leaves answers within about 1e-4."""

_ENOUGH_ROWS = 1000


def are_plain(data: Any, preparation: Preparation) -> bool:
    """Whether `np.asarray(column, float)` is right for all numeric columns. Durations are not."""
    layout = preparation.layout
    if not isinstance(data, Data):
        return not layout.named
    if isinstance(data.held, Arrays):
        return True
    used = {name for name in layout.declared_columns(True) if layout.kinds[name] == "number"}
    return all(
        dtype.kind in "fiub" and (layout.named or isinstance(dtype, np.dtype))
        for key, dtype in data.held.dtypes.items()
        if str(key) in used
    )


def too_fine_for_float32(data: Any, preparation: Preparation, names: list[str]) -> list[str]:
    """The columns that vary in digits which float32 lacks, as 20240101 and 20240102 do."""
    if not isinstance(data, Data):
        return _far_from_zero(preparation)
    by_steps = any(isinstance(plugin, Difference) for plugin in preparation.chain)
    rows = take(data.held, slice(None, None, 1 if by_steps else 1 + len(data) // _ENOUGH_ROWS))
    frame = rows.frame() if isinstance(rows, Arrays) else rows
    x = from_frame("inputs", frame, names, preparation.layout.kinds).values
    _, error = extremes(np.abs(x - x.astype(np.float32)))
    x = np.diff(x, axis=0) if by_steps else x
    spread = deviations(x, means(x))
    lost = (error > _HARMLESS * spread) & (spread > 1e-6 * error)  # A constant has nothing to lose.
    return [names[place] for place in np.flatnonzero(lost)]


def _far_from_zero(preparation: Preparation) -> list[str]:
    """With no rows at hand, go by the scalers: an offset is the mean over the spread."""
    offsets = learned_by_input(preparation.chain, Scaler, "offset")
    return [name for name, offset in offsets if abs(offset) * 2**-24 > _HARMLESS]
