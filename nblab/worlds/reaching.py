"""Moves an arm by what its Kohonen map has learned, with no formula for its geometry.

Each unit of the map is a posture: two angles, and the positions of the elbow and the hand. Units
that collide with an obstacle are excluded. A unit's potential is its shortest-path cost to the
target (Dijkstra), where moving near an obstacle costs more, so there are no local minima. The arm
follows it downhill, then corrects the remaining error with a Jacobian fitted to nearby units.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from nblab.blocks.unsupervised import SOM
from nblab.options import check
from nblab.training.experiment import Experiment
from nblab.training.sources import current
from nblab.worlds.arm import COLUMNS, LIMITS, REST, Arm

TOLERANCE = 0.02
"""How near the hand must come. The default arm is 1 long."""

_NEIGHBOURS = 12
_MARGIN = 0.01  # kept from obstacles, since the map is only nearly right
_REPULSION = 0.05  # at this gap, a stretch of the way counts double
_STRIDE = 0.02  # radians between the postures of a movement
_CORRECTIONS = 6
_LONGEST_CORRECTION = 0.3  # radians


@dataclass(frozen=True, eq=False)
class Reach:
    """The movement that the arm made, checked against its true geometry."""

    path: np.ndarray
    """(steps, 6): the postures that it passed through."""
    target: np.ndarray
    collided: bool
    potential: np.ndarray
    """Each unit's cost to reach the target, which is infinite if there is no path."""

    @property
    def angles(self) -> np.ndarray:
        """Where the joints ended, and the next movement starts."""
        return self.path[-1, :2]

    @property
    def miss(self) -> float:
        return float(np.linalg.norm(self.path[-1, 4:] - self.target))

    @property
    def reached(self) -> bool:
        return self.miss <= TOLERANCE and not self.collided

    def __str__(self) -> str:
        if self.collided:
            return "It ran into an obstacle."
        return "Reached the target." if self.reached else f"It missed by {self.miss:.3f}."

    def __repr__(self) -> str:
        return f"<Reach for ({self.target[0]:.3g}, {self.target[1]:.3g}). {self}>"


def learned_postures(experiment: Any) -> np.ndarray:
    """(units, 6): the centres of the map."""
    links = experiment.net.links if isinstance(experiment, Experiment) else []
    if not (
        len(links) == 1
        and isinstance(links[0].target, SOM)
        and isinstance(current(experiment.data), Arm)
    ):
        raise ValueError(
            "An arm is moved by a map that has learned it: "
            "nl.Experiment(nl.Net(nl.Input(), nl.SOM((20, 30))), nl.Arm())."
        )
    return np.asarray(experiment.weights[links[0].name], float).reshape(len(COLUMNS), -1).T


def reach(experiment: Any, target: Any, start: Any = REST, arm: Arm | None = None) -> Reach:
    """Move the hand to `target`, an (x, y), from the joint angles `start`.

    Where there is no way, the arm goes as near as it can. `arm` is by default the experiment's;
    give another to try other obstacles.
    """
    units = learned_postures(experiment)
    arm = check("reach", "arm", arm or current(experiment.data), kind=Arm)
    target, start = _pair(target, "target"), _pair(start, "start")
    if (start != start.clip(*LIMITS)).any():
        raise ValueError(
            f"The joints turn from {LIMITS[0].round(2)} to {LIMITS[1].round(2)} radians, "
            f"so the arm cannot start at {start}."
        )
    field = _PotentialField(units, arm, target)
    way = [start, *(units[unit, :2].clip(*LIMITS) for unit in field.way_down(arm.postures(start)))]
    for _ in range(_CORRECTIONS):
        way.append(field.corrected(arm.postures(way[-1])))
    path = arm.postures(_filled(np.array(way)))
    # An arm that starts within an obstacle may leave it. Any other touch ends the movement.
    touching = arm.clearance(path) < 0
    hits = np.flatnonzero(touching & (np.logical_or.accumulate(~touching) | touching.all()))
    return Reach(path[: hits[0] + 1] if len(hits) else path, target, bool(len(hits)), field.heights)


class _PotentialField:
    """The cost to reach one target from each unit. `arm` is used only to test for collisions."""

    def __init__(self, units: np.ndarray, arm: Arm, target: np.ndarray) -> None:
        self._units, self._arm, self._target, count = units, arm, target, len(units)
        self._tree = KDTree(units[:, :2])
        near = self._near(units)
        first, second = np.repeat(np.arange(count), near.shape[1]), near.ravel()
        costs = self._cost(units[first], units[second])

        # From each unit, a last stretch leads to the target, which is one more node. What the
        # hand would still miss by weighs far more than any way round.
        last = units + self._correction(units)
        misses = np.linalg.norm(last[:, 4:] - target, axis=1)
        misses += 0.1 * np.linalg.norm(units[:, 4:] - target, axis=1)
        costs = np.append(costs, self._cost(units, last) + 1000 * misses.clip(TOLERANCE / 2))
        first, second = np.append(first, [count] * count), np.append(second, np.arange(count))
        free = np.isfinite(costs)
        ends = np.array([first[free], second[free]], np.int32)  # Older SciPys take no wider index.
        graph = coo_array((costs[free], tuple(ends)), (count + 1, count + 1))
        heights, self._next = dijkstra(graph.tocsr(), False, count, return_predecessors=True)
        self.heights = heights[:-1] - heights[:-1].min(initial=1e300)

    def way_down(self, now: np.ndarray) -> list[int]:
        """The units to pass, from the best one that the arm can get to."""
        near = self._near(now[None])[0]
        totals = self._cost(now, self._units[near], leaving=True) + self.heights[near]
        way = [int(near[totals.argmin()])] if np.isfinite(totals).any() else []
        while way and self._next[way[-1]] < len(self._units):
            way.append(int(self._next[way[-1]]))
        return way

    def corrected(self, seen: np.ndarray) -> np.ndarray:
        """Angles that bring the hand nearer than it is `seen` to be, if the way there is free."""
        change = self._correction(seen[None])[0]
        for then in (seen + change, seen + change / 2, seen + change / 4):
            if np.isfinite(self._cost(seen, then, leaving=True)):
                return np.asarray(then[:2].clip(*LIMITS))
        return seen[:2]

    def _near(self, postures: np.ndarray) -> np.ndarray:
        """Neighbours are found by their angles, which holds even where the map has a twist."""
        ranks = range(1, min(_NEIGHBOURS, len(self._units)) + 1)
        return np.asarray(self._tree.query(postures[:, :2], ranks)[1])

    def _correction(self, postures: np.ndarray) -> np.ndarray:
        """A small step of each posture towards the target, by a linear fit to its neighbours."""
        around = self._units[self._near(postures)]
        around = around - around.mean(axis=1, keepdims=True)
        slopes = np.linalg.pinv(around[..., :2]) @ around
        hand, wanted = slopes[..., 4:], (self._target - postures[:, 4:])[..., None]
        # Damped, since a stretched arm would need a huge turn to get a little longer.
        turn = np.linalg.solve(hand @ hand.swapaxes(1, 2) + 1e-3 * np.eye(2), hand @ wanted)[..., 0]
        turn /= np.maximum(np.linalg.norm(turn, axis=1, keepdims=True) / _LONGEST_CORRECTION, 1)
        turn = (postures[:, :2] + turn).clip(*LIMITS) - postures[:, :2]
        return np.asarray((turn[:, None] @ slopes)[:, 0])

    def _cost(self, first: np.ndarray, second: np.ndarray, leaving: bool = False) -> np.ndarray:
        """The cost of a straight move: its angle, higher near an obstacle and infinite in one.

        An arm that is `leaving` may be within the margin already, if it comes little closer.
        """
        shares = np.linspace(0, 1, 7)
        gaps = np.array([self._arm.clearance(first + s * (second - first)) for s in shares])
        least, turn = gaps.min(axis=0), np.linalg.norm((second - first)[..., :2], axis=-1)
        margin = (
            np.minimum(np.minimum(0.7 * gaps[0], 1.5 * gaps[0]), _MARGIN) if leaving else _MARGIN
        )
        cost = (turn + 1e-9) * (1 + _REPULSION / np.maximum(least, _MARGIN))
        return np.where(least >= margin, cost, np.inf)


def _filled(way: np.ndarray) -> np.ndarray:
    """The path resampled at an even speed, with its corners kept."""
    passed = np.append(0, np.linalg.norm(np.diff(way, axis=0), axis=1).cumsum())
    at = np.union1d(np.arange(0, passed[-1], _STRIDE), passed)
    return np.column_stack([np.interp(at, passed, joint) for joint in way.T])


def _pair(value: Any, name: str) -> np.ndarray:
    pair = np.asarray(value)
    if pair.shape != (2,) or pair.dtype.kind not in "iuf" or not (np.abs(pair) < 1e6).all():
        raise ValueError(f"reach's {name} must be two numbers, not {value!r:.60}.")
    return pair.astype(float)
