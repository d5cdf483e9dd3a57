"""Planes in weight space, on which the loss is plotted."""

import difflib
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from nblab.data.plugins.projection import principal_axes
from nblab.data.tables.rows import Rows
from nblab.teaching.surface.landscape import LossLandscape
from nblab.training.experiment import Experiment

Coordinates = tuple[float, float]

PATH_EPOCHS = 32
"""A run's path is sampled at up to this many epochs."""

_WEIGHT_REACH = 3.0
_LONGEST_REPLAY = 0.05  # Seconds. If snapshots lie further apart, the nearest is used as it is.
_NAME = re.compile(r"(.+)\[(\d+(?:, *\d+)*)\]")


@dataclass(frozen=True, eq=False)
class WeightPlane:
    """The weights at the coordinates (a, b) are `origin + (a, b) @ directions`.

    The two directions are orthonormal, so distances on the plane are distances in weight space.
    """

    names: tuple[str, str]
    origin: np.ndarray
    directions: np.ndarray
    centre: Coordinates
    reach: float
    """From the centre to each edge of the part that is worth showing."""
    path: np.ndarray | None = None
    """(epochs, 2): the run's own weights, projected."""
    share: float = 1.0
    """How much of the variance of that path lies in the plane."""

    def point(self, place: Any) -> np.ndarray:
        return np.asarray(self.origin + np.asarray(place, np.float32) @ self.directions)

    def place(self, point: np.ndarray) -> np.ndarray:
        """The coordinates of the projection of one weight vector, or of several."""
        return np.asarray((point - self.origin) @ self.directions.T, float)


def weight_name(array: str, index: tuple[int, ...]) -> str:
    """
    >>> weight_name("input -> tanh", (0, 2))
    'input -> tanh[0, 2]'
    """
    return f"{array}[{', '.join(map(str, index))}]"


def some_weights(experiment: Experiment, each: int) -> list[str]:
    """The names of the first few weights of each array that learns."""
    return [
        weight_name(name, index)
        for name, array in experiment.predictor.plan.arrays.items()
        if array.learns
        for _, index in zip(range(each), np.ndindex(array.shape), strict=False)
    ]


def located(experiment: Experiment, weight: str) -> tuple[str, tuple[int, ...]]:
    """The array and the index that a name stands for. An array of one weight needs no index."""
    arrays, parts = experiment.predictor.plan.arrays, _NAME.fullmatch(weight)
    name = parts[1] if parts and weight not in arrays else weight
    if name not in arrays:
        close = difflib.get_close_matches(name, arrays, 1)
        advice = f"Did you mean {close[0]!r}?" if close else f"There are {[*arrays][:20]}."
        raise ValueError(f"There are no weights {name!r:.80}. {advice}")
    shape = arrays[name].shape
    first, last = (0,) * len(shape), tuple(side - 1 for side in shape)
    index = tuple(map(int, parts[2].split(","))) if parts else first if first == last else ()
    if len(index) != len(shape) or np.greater(index, last).any():
        raise ValueError(
            f"{weight!r:.80} is not one weight. Name one from {weight_name(name, first)!r} to "
            f"{weight_name(name, last)!r}."
        )
    return name, index


def of_weights(landscape: LossLandscape, *both: tuple[str, tuple[int, ...]]) -> WeightPlane:
    """The plane whose coordinates are these two weights. All others stay as they are."""
    directions = np.zeros((2, len(landscape.here)), np.float32)
    for direction, (name, index) in zip(directions, both, strict=True):
        chosen = np.zeros(landscape.arrays[name].shape)
        chosen[index] = 1
        direction[:] = landscape.point({name: chosen})
    across, up = (directions @ landscape.here).tolist()
    names = weight_name(*both[0]), weight_name(*both[1])
    origin = landscape.here * (1 - directions.sum(axis=0))
    reach = max(_WEIGHT_REACH, abs(across), abs(up))
    return WeightPlane(names, origin, directions, (across, up), reach)


def at_random(landscape: LossLandscape, seed: int) -> WeightPlane:
    """A random plane through the current weights. Its reach is their norm, or at least 3."""
    directions = _orthonormal(_random_directions(landscape, seed))
    reach = max(_WEIGHT_REACH, float(np.linalg.norm(landscape.here)))
    names = "random direction 1", "random direction 2"
    return WeightPlane(names, landscape.here, directions, (0, 0), reach)


def of_path(landscape: LossLandscape, experiment: Experiment) -> WeightPlane:
    """Through the present weights, along the two directions in which the run has moved most."""
    points = np.array([*map(landscape.point, _weights_by_epoch(experiment))])
    moves = (points - landscape.here).astype(float)
    if not moves.any():
        raise ValueError("These weights have not moved yet, so there is no path. Train first.")
    # A path has few points and many weights, so it is cheaper to find how to mix the points.
    mixtures, shares = principal_axes(moves.T)
    found = mixtures[:2] @ moves
    if shares[1] < 1e-12 * shares[0]:  # The path is straight.
        found[1] = _random_directions(landscape, 0)[0]
    directions = _orthonormal(found)
    directions *= np.where(directions @ moves[0] > 0, -1, 1)[:, None]  # From the lower left.
    path = moves @ directions.T
    low, high = path.min(axis=0), path.max(axis=0)
    across, up = ((low + high) / 2).tolist()
    share = float(path.var(axis=0).sum() / moves.var(axis=0).sum())
    names, reach = ("path direction 1", "path direction 2"), 0.85 * float((high - low).max())
    return WeightPlane(names, landscape.here, directions, (across, up), reach, path, share)


def _random_directions(landscape: LossLandscape, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    shapes = {name: array.shape for name, array in landscape.arrays.items() if array.learns}
    drawn = ({n: random.standard_normal(shape) for n, shape in shapes.items()} for _ in range(2))
    return np.array([*map(landscape.point, drawn)], float)


def _orthonormal(pair: np.ndarray) -> np.ndarray:
    """Gram-Schmidt, which keeps an entry that is 0 in both: the engine's padding must stay 0."""
    first = pair[0] / np.linalg.norm(pair[0])
    second = pair[1] - (pair[1] @ first) * first
    return np.array([first, second / np.linalg.norm(second)], np.float32)


def _weights_by_epoch(experiment: Experiment) -> list[dict[str, np.ndarray]]:
    """The weights at some epochs, by replay. Early epochs, which move most, are sampled densely.

    Epochs from before the net had its present shape are left out.
    """
    if not isinstance(experiment.prepared.train, Rows):
        raise ValueError("A run's path is replayed, and a stream is too dear to read again.")
    with experiment.lock:
        record, now = experiment.record(), dict(experiment.weights)
        shares = np.linspace(0, 1, PATH_EPOCHS)[:-1] ** 2
        found, twin = [], None
        for epoch in np.unique((shares * experiment.epoch).astype(int)).tolist():
            nearest = experiment.timeline.snapshots.before(epoch)
            if nearest is not None and experiment.timeline.snapshots.gap > _LONGEST_REPLAY:
                found.append(nearest.train_state.weights)
                continue
            if twin is None or (nearest is not None and nearest.epoch > twin.epoch):
                twin = experiment.timeline.copy_at(epoch, record)
            else:
                twin.timeline.replay(record.journal, epoch)
            found.append({} if twin.trainer.stale else dict(twin.weights))

    def shapes(arrays: dict[str, np.ndarray]) -> dict[str, tuple[int, ...]]:
        return {name: array.shape for name, array in arrays.items()}

    return [*(each for each in found if shapes(each) == shapes(now)), now]
