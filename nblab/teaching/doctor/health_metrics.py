"""Metrics of a net and its data that need no training: saturation, dead units, gradients, scale."""

import math
from collections.abc import Iterator

import numpy as np

from nblab.blocks.layers import Layer, Sine, Softmax
from nblab.data.tables.rows import Rows
from nblab.training.experiment import Experiment

SATURATED, DEAD = 0.6, 0.5
"""A layer is flagged once this share of its outputs is saturated, or of its units is dead."""

_FLAT = 0.1  # of a curve's steepest slope
_SMALL = 0.2  # Divided by the tolerance, the standard deviation below which a column is tiny.
FAR, NEAR = 10.0, 2.0
"""Tolerances for scale. Beyond `FAR` it is suspect; beyond `NEAR`, scaling may still help."""


def hidden(experiment: Experiment) -> Iterator[tuple[str, Layer]]:
    """The active hidden layers, nested ones included, by full name and in forward order."""
    plan = experiment.predictor.plan
    order = {unit: place for place, unit in enumerate(plan.schedule.order())}
    found = {
        name: layer
        for layer, name in plan.flat.names.items()
        if isinstance(layer, Layer) and plan.units.get(name) in order
    }
    for name in sorted(found, key=lambda name: order[plan.units[name]]):
        if plan.units[name] not in plan.outputs.values() and not isinstance(found[name], Softmax):
            yield name, found[name]


def saturates(layer: Layer) -> bool:
    """Whether its activation flattens out at both ends, as tanh does."""
    return all(map(math.isfinite, layer.output_range)) and not isinstance(layer, Sine)


def saturation(experiment: Experiment, rows: Rows) -> dict[str, float]:
    """For each saturating layer, the share of its outputs that lie where the slope is small."""
    shares = {}
    for name, layer in hidden(experiment):
        if saturates(layer):
            values, (low, high) = experiment.probe(name).activations(rows), _steep_part(layer)
            shares[name] = float(np.mean((values < low) | (values > high)))
    return shares


def _steep_part(layer: Layer) -> tuple[float, float]:
    """The outputs between which its curve is not flat.

    >>> from nblab import Tanh
    >>> [round(end, 2) for end in _steep_part(Tanh())]
    [-0.95, 0.95]
    """
    options = {name: getattr(layer, name, usual) for name, usual in layer.numbers().items()}
    x = np.linspace(-20, 20, 4001)
    y = layer.value(x=x, **options, training=0, key=0, row=0, unit=0)
    slopes = np.abs(np.gradient(y))
    steep = y[slopes >= _FLAT * slopes.max()]
    return float(steep.min()), float(steep.max())


def dead_units(experiment: Experiment, rows: Rows) -> dict[str, float]:
    """For each rectifying layer, the share of its units that are off for every row."""
    shares = {}
    for name, layer in hidden(experiment):
        low, high = layer.output_range
        if math.isfinite(low) and math.isinf(high):
            values = experiment.probe(name).activations(rows)
            shares[name] = float(np.mean((values <= low).all(axis=0)))
    return shares


def gradients(experiment: Experiment, rows: Rows) -> dict[str, float]:
    """For each hidden layer, the root mean square over rows of the gradient's norm at its input."""
    slopes = {name: experiment.probe(name).gradients(rows) for name, _ in hidden(experiment)}
    return {
        name: float(np.sqrt(np.sum(np.square(each, dtype=float)) / len(each)))
        for name, each in slopes.items()
    }


def sizes(columns: np.ndarray, names: list[str]) -> dict[str, float]:
    """The root mean square of each column that varies."""
    size = np.sqrt(np.mean(np.square(columns, dtype=float), axis=0))
    varies = np.ptp(columns, axis=0) > 0
    return {name: float(each) for name, each, ok in zip(names, size, varies, strict=True) if ok}


def badly_scaled(columns: np.ndarray, tolerance: float = FAR) -> bool:
    """Whether some are huge or far from 0 for their spread, or all are tiny."""
    varying = columns[:, np.ptp(columns, axis=0) > 0].astype(float)
    if not varying.size:
        return False
    size, spread = np.sqrt(np.mean(varying**2, axis=0)), varying.std(axis=0)
    off_centre = np.median(size / spread) > tolerance
    return bool(size.max() > tolerance or spread.max() < _SMALL / tolerance or off_centre)


def unmet_range(
    experiment: Experiment, rows: Rows, tolerance: float = FAR
) -> tuple[float, float] | None:
    """The output layer's range, if numeric targets fall outside it or are badly scaled."""
    plan = experiment.predictor.plan
    if experiment.prepared.preparation.classes is not None or len(plan.outputs) > 1:
        return None
    assert rows.y is not None
    low, high = plan.configuration.ranges.given_by(next(iter(plan.outputs)))
    beyond = np.mean((rows.y < low - 0.1) | (rows.y > high + 0.1)) > 0.05
    return (low, high) if beyond or badly_scaled(rows.y, tolerance) else None
