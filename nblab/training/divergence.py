"""Noticing that a run has left the finite numbers, and going back to before it did.

The loop itself keeps no copies. A run is repeatable, so it is enough to remember an earlier
moment now and then, and to replay from there when something has gone wrong.
"""

from typing import Any

from nblab.kernels.devices import Device


class DivergenceError(ValueError, FloatingPointError):
    """Training overflowed. The experiment is back at its last finite weights."""


def explained(epoch: int, learning_rate: float, largest_value: float) -> DivergenceError:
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


class Moment:
    """Copies of arrays, which can be put back."""

    def __init__(
        self, steps: int, arrays: list[Any], device: Device, earlier: "Moment | None"
    ) -> None:
        """The memory of an `earlier` moment is reused, where it fits."""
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
