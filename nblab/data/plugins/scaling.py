"""Plugins that change a column's units."""

import numpy as np

from nblab.data.plugins.plugin import State, TwoSided
from nblab.data.portable_math import exp, log
from nblab.data.tables.feature_table import Array, FeatureTable, Side
from nblab.data.tables.named_arrays import array_of, arrays_among
from nblab.data.tables.statistics import deviations, extremes, means
from nblab.options import Option
from nblab.user_warnings import warn

_MANY_CELLS = 2**22
"""A larger float32 matrix is scaled in pieces, since a float64 copy would double its memory."""

_FEWEST_TO_JUDGE, _OTHER_UNITS = 5, 30  # Rows, and the factor between two means.


class Scaler(TwoSided, abstract=True):
    """`value * gain + offset`, with one gain and one offset for each column."""

    together: Option[bool | str] = Option(
        False,
        choices=(False, True, "arrays"),
        keyword_only=True,
        help='One scale for all the columns, as for an image; "arrays": one for each named image.',
    )

    scales = True
    leaves_values_alone = True

    def line(self, values: Array) -> tuple[Array, Array, float]:
        """Each column's (gain, anchor), and the result that the anchor is given."""
        raise NotImplementedError

    def study(self, part: Side, table: FeatureTable) -> State:
        values = table.training_values(part)
        with np.errstate(divide="ignore", over="ignore"):
            gain, anchor, result = self.line(
                values.reshape(-1, 1) if self.together is True else values
            )
            gain, anchor = (np.resize(each, values.shape[1]) for each in (gain, anchor))
            for places in _images(part) if self.together == "arrays" else ():
                gain[places], anchor[places], _ = self.line(values[:, places].reshape(-1, 1))
        # A constant input taught the net nothing, so it is held still even if it moves later.
        # A constant target must still be undone.
        constant = ~np.isfinite(gain)
        gain = np.where(constant, float(part.role == "targets"), gain)
        return {"gain": gain, "offset": np.where(constant, self.middle, result) - anchor * gain}

    def extend(self, state: State, part: Side, table: FeatureTable) -> State:
        still = state["gain"] == 0
        fresh = self.study(part, table) if still.any() else {}
        return state | {key: np.where(still, new, state[key]) for key, new in fresh.items()}

    @property
    def middle(self) -> float:
        return 0.0

    def apply(self, values: Array, state: State) -> Array:
        if values.dtype != np.float32 or values.size < _MANY_CELLS:
            scaled: Array = values * state["gain"]
            scaled += state["offset"]
            return scaled
        scaled = np.empty_like(values)
        step = max(1, 2**16 // values.shape[1])
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            scaled[rows] = values[rows] * state["gain"] + state["offset"]
        return scaled

    def undo(self, values: Array, state: State) -> Array:
        return np.asarray((values - state["offset"]) / state["gain"])

    def slope(self, state: State) -> Array:
        return np.asarray(state["gain"])


class Normalizer(Scaler):
    """Maps each column's smallest training value to `low` and its largest to `high`."""

    low = Option(0.0, help="What the smallest training value becomes.")
    high = Option(1.0, help="What the largest training value becomes.")

    def check(self) -> None:
        if self.low >= self.high:
            raise ValueError(
                f"Normalizer's low must be below its high, but they are {self.low} and {self.high}."
            )

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def line(self, values: Array) -> tuple[Array, Array, float]:
        smallest, largest = extremes(values)
        return (self.high - self.low) / _spread(largest - smallest, largest), smallest, self.low


class Standardize(Scaler):
    """Gives each column a mean of 0 and a standard deviation of 1 over the training rows."""

    def warn_of_shift(self, table: FeatureTable) -> None:
        """Warns of a column that seems to be in other units than it was in training."""
        state = self.state_of("inputs")
        if not state or self.together or table.source is None or len(table) < _FEWEST_TO_JUDGE:
            return
        if table.sequence is not None:  # One may be far smaller than the mean of them all.
            return
        part = table.inputs.pick(state["columns"])
        with np.errstate(all="ignore"):
            mean = means(part.values)
            ratios = np.abs(mean * state["gain"] / state["offset"])
            size = np.hypot(mean, deviations(part.values, mean))
            sizes = size * state["gain"] / np.hypot(state["offset"], 1)
        # A mean that is small beside the spread, or a column of zeros, says nothing of units.
        telling = (np.abs(state["offset"]) > 0.5) & (ratios > 0)
        # Nor does a mean near 0 of values that are as large as ever, but have both signs.
        far = (ratios > _OTHER_UNITS) | (np.maximum(ratios, sizes / 2) < 1 / _OTHER_UNITS)
        for place in np.flatnonzero(telling & far):
            warn(
                f"Column {part.columns[place].name!r} is {ratios[place]:.3g} times what it was in "
                "training, so its units seem to differ. For instance, 5% is read as 0.05, not 5. "
                "Convert the column."
            )

    def line(self, values: Array) -> tuple[Array, Array, float]:
        mean = means(values)
        return 1 / _spread(deviations(values, mean), mean), mean, 0.0


class CenterOnZero(Scaler):
    """Subtracts the training rows' mean."""

    def line(self, values: Array) -> tuple[Array, Array, float]:
        return np.ones(values.shape[1]), means(values), 0.0


class Log(TwoSided):
    """The natural logarithm, or `log(1 + x)` for a column with zeros among its training values.

    A later value too small to have a logarithm counts as the smallest training value.
    """

    def study(self, part: Side, table: FeatureTable) -> State:
        smallest, _ = extremes(table.training_values(part))
        for name, value in zip(part.names, smallest, strict=True):
            if value < 0:
                raise ValueError(
                    f"Log needs values of 0 or more, but {name!r} goes down to {value:g}. "
                    "Choose other columns with columns=, or put Log before any scaling."
                )
        shift = (smallest == 0).astype(np.float64)
        return {"shift": shift, "floor": smallest + shift}

    def apply(self, values: Array, state: State) -> Array:
        shifted = values + state["shift"]
        return np.asarray(log(np.where(shifted <= 0, state["floor"], shifted)))

    def undo(self, values: Array, state: State) -> Array:
        # An untrained net may answer anything; its square must not overflow in a score.
        return np.asarray(exp(np.minimum(values, 300.0)) - state["shift"])


def _images(part: Side) -> list[list[int]]:
    """The columns of each named array whose rows have two axes or more."""
    shapes = arrays_among(part.names)
    places: dict[str, list[int]] = {}
    for place, name in enumerate(part.names):
        if len(shapes.get(array := array_of(name), ())) > 1:
            places.setdefault(array, []).append(place)
    return list(places.values())


def _spread(spread: Array, size: Array) -> Array:
    """0 where the spread is only rounding, as in 0.1 + 0.2 beside 0.3."""
    return np.where(spread > 1e-14 * np.abs(size), spread, 0.0)
