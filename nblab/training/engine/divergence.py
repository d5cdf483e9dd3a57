"""Divergence: the error for a run that has overflowed, and the backups that roll it back.

The loop itself keeps no copies. A run is repeatable, so it is enough to back up its
state now and then, and to replay from there when something has gone wrong.
"""

from typing import Any, NamedTuple

import numpy as np

from nblab.data.preparation.pipeline import Preparation
from nblab.data.tables.rows import Rows
from nblab.data.tables.statistics import extremes
from nblab.kernels.devices import Device

_FAR_OUTSIDE = 1e9  # Times the training rows' largest value. Its square is near float32's limit.


class DivergenceError(ValueError, FloatingPointError):
    """Training overflowed. The experiment is back at its last finite weights."""


class Extreme(NamedTuple):
    """The largest of some prepared values, with its column and its row in the user's table."""

    size: float
    column: str
    row: int

    @classmethod
    def among(cls, rows: Rows | None, preparation: Preparation) -> "Extreme | None":
        found = []
        sides = zip((rows.x, rows.y), ("inputs", "targets"), strict=True) if rows else ()
        for values, role in sides:
            if values is not None and values.size:
                low, high = extremes(values)
                place = int(np.maximum(-low, high).argmax())
                size = float(max(-low[place], high[place]))
                row = int(rows.index[np.abs(values[:, [place]]).argmax()]) if size > 1 else 0  # type: ignore[union-attr]
                name = ", ".join(preparation.origins[role][place][:3])  # type: ignore[index]
                found.append(cls(size, name, row))
        return max(found, default=None)


def explained(
    epoch: int, learning_rate: float, training: Extreme | None, validation: Extreme | None
) -> DivergenceError:
    largest_value = training.size if training else 0.0
    if validation and validation.size > _FAR_OUTSIDE * max(largest_value, 1):
        return DivergenceError(
            f"The validation error overflowed in epoch {epoch:,}, and the last finite weights are "
            f"kept. Column {validation.column!r} has a value in row {validation.row:,} (counting "
            f"from 0) that is {validation.size:.3g} once scaled, far beyond any in training. "
            "Correct it, or make it a gap (NaN)."
        )
    cause = f"The learning rate of {learning_rate:g} is probably too high: lower it"
    if largest_value > 100:
        cause = (
            f"The net is fed numbers as large as {largest_value:.3g}, which is probably too much "
            f"for a learning rate of {learning_rate:g}: scale the data or lower the rate"
        )
    return DivergenceError(
        f"Training diverged in epoch {epoch:,}, and the last finite weights are kept. {cause}, "
        "then randomize the weights and train again."
    )


class Backup:
    """Copies of arrays, which can be put back."""

    def __init__(
        self, steps: int, arrays: list[Any], device: Device, earlier: "Backup | None"
    ) -> None:
        """The memory of an `earlier` backup is reused, where it fits."""
        self.steps = steps
        self._arrays = arrays
        if earlier and [a.shape for a in arrays] == [a.shape for a in earlier._copies]:
            self._copies: list[Any] = earlier._copies
            for copy, array in zip(self._copies, arrays, strict=True):
                copy[...] = array
        else:
            self._copies = [device.copy(array) for array in arrays]

    def restore(self) -> None:
        for array, copy in zip(self._arrays, self._copies, strict=True):
            array[...] = copy
