"""The arm on its table, beside the map that it has learned. A click tells it where to reach."""

import math
from typing import Any

import numpy as np

from nblab.training.experiment import Experiment
from nblab.training.sources import current
from nblab.ui.core import plots, theme
from nblab.ui.core.controls import Control, button
from nblab.ui.sheets.settings import Menu
from nblab.ui.views.world_views import WorldSheet, clip
from nblab.worlds.arm import LIMITS, REST, Arm
from nblab.worlds.shapes import DrawnShape, disc, label, rod

_REACHING, _PLACING = "reach", "add or remove an obstacle"
_NEW_RADIUS = 0.08
_MOST_DOTS = 2500
_PACE = 90  # postures a second, which is nearly 2 radians
_POTENTIALS = theme.shades(np.linspace(0, 1, 6), theme.SEQUENTIAL[:0:-1])
"""From yellow, at the bottom of the potential, through green to blue."""

# In lengths of the arm: the table is at the left, and the square of joint angles beside it.
_STAGE = (-1.12, 2.95, -0.62, 1.12)
_SQUARE = np.array([[1.42, -0.42], [2.86, 1.02]])


class ArmView(WorldSheet):
    """Click on the table to send the hand there. `last` is the latest `Reach`.

    At the right, each unit of the map lies at its two angles, coloured by its potential.
    """

    heading = "Arm"
    gestures = ("click", "surprise")
    period = 0.1
    shows_run = True

    clicks = Menu("Click to", [_REACHING, _PLACING])

    def __init__(self, experiment: Experiment, **settings: Any) -> None:
        self.last: Any = None
        self._planned_for: object = None
        self._random = np.random.default_rng(0)
        super().__init__(experiment, **settings)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        if isinstance(current(experiment.data), Arm):
            return ""
        return "This needs a map that learns an arm, as in nl.Experiment(net, nl.Arm())."

    @property
    def arm(self) -> Arm:
        return current(self.experiment.data)  # type: ignore[no-any-return]

    @property
    def angles(self) -> Any:
        return REST if self.last is None else self.last.angles

    def reach(self, x: float, y: float) -> None:
        """Move the hand from where it is to this place."""
        from nblab.worlds.reaching import reach

        with self.steady():
            self.last = reach(self.experiment, (x, y), self.angles)
            self._planned_for = self._moment()
            self.refresh()

    def click(self, x: float, y: float) -> None:
        """A click at a place on the table."""
        if x > 1.2 * self._length:
            return
        if self.clicks == _REACHING:
            self.reach(x, y)
            return
        arm = self.arm.copy()
        others = [each for each in arm.obstacles if math.dist(each[:2], (x, y)) > each[2]]
        if len(others) == len(arm.obstacles):
            new = round(x, 2), round(y, 2), round(_NEW_RADIUS * self._length, 3)
            if Arm(arm.upper, arm.fore, (new,)).clearance(arm.postures(self.angles)) < 0.02:
                raise ValueError("The arm is in the way. Move it first, or click further off.")
            others.append(new)
        arm.obstacles = tuple(others)
        self.experiment.data = arm

    def surprise(self) -> None:
        """Reach for a place that some free posture has."""
        postures = self.arm.postures(self._random.uniform(LIMITS[0], LIMITS[1], (100, 2)))
        self.reach(*postures[np.argmax(self.arm.clearance(postures) > 0), 4:])

    def controls(self) -> list[Control | None]:
        return [*super().controls(), button("surprise", "Random target")]

    def compose(self) -> None:
        from nblab.worlds.reaching import learned_postures

        units, last, arm = learned_postures(self.experiment), self.last, self.arm
        planned = last is not None and self._planned_for == self._moment()
        heights = last.potential if planned else np.where(arm.clearance(units) > 0, 0, np.inf)
        marks = self._ground() + self._map(units, heights, planned)
        if planned:
            marks.append(_mark("dash", last.path[:, 4:], theme.RED))
            marks.append(_mark("line", self._in_square(last.path), theme.RED))
            marks.append(_mark("ring", last.target[None], theme.RED, radius=8))
        path = last.path if planned else arm.postures([self.angles])
        movement = self.kept(lambda: clip(self._shapes(path), len(path)), last, planned, repr(arm))
        self.plot = plots.drawing([side * self._length for side in _STAGE], marks)
        self.scene = {"pace": _PACE, "clicks": True, "tall": True}
        self.frame = {"clip": movement}
        self.key = [("unit", theme.BLUE, "dot"), ("blocked", theme.GREY, "ring")]
        if planned:
            self.key[:1] = [
                ("low", _POTENTIALS[0], "dot"),
                ("high potential", _POTENTIALS[-1], "dot"),
            ]
        self.caption = str(last) if planned else "Click on the table to send the hand there."
        if not self.experiment.steps:
            self.caption += " The map has not learned anything yet."

    @property
    def _length(self) -> float:
        return self.arm.upper + self.arm.fore

    def _moment(self) -> object:
        return self.experiment.steps, len(self.experiment.journal), repr(self.arm)

    def _in_square(self, postures: np.ndarray) -> np.ndarray:
        shares = ((postures[:, :2] - LIMITS[0]) / np.ptp(LIMITS, axis=0)).clip(0, 1)
        return np.asarray((_SQUARE[0] + shares * np.ptp(_SQUARE, axis=0)) * self._length)

    def _ground(self) -> list[plots.Mark]:
        (left, bottom), (right, top) = (_SQUARE + np.array([[-0.02], [0.02]])) * self._length
        across, up = [left, right, right, left, left], [bottom, bottom, top, top, bottom]
        return [plots.mark("dash", across, up, plots.INK)]

    def _map(self, units: np.ndarray, heights: np.ndarray, planned: bool) -> list[plots.Mark]:
        """Potentials are coloured by rank, since those with no way to the target are huge."""
        some = slice(None, None, math.ceil(len(units) / _MOST_DOTS))
        units, heights = units[some], heights[some]
        free = np.isfinite(heights)
        bands = heights[free].argsort().argsort() * len(_POTENTIALS) // max(free.sum(), 1)
        angles = self._in_square(units)
        marks = [_mark("ring", angles[~free], theme.GREY, radius=1.6)]
        for band, shade in enumerate(_POTENTIALS):
            colour = shade if planned else theme.BLUE
            marks.append(_mark("dot", angles[free][bands == band], colour, radius=3))
        return [_mark("dot", units[:, 4:], theme.SKY, radius=1.7), *marks]

    def _shapes(self, path: np.ndarray) -> list[DrawnShape]:
        arm, joint, hand, unit = self.arm, path[:, 2:4].T, path[:, 4:].T, self._length
        (left, bottom), (right, top) = _SQUARE * unit
        return [
            *(disc((x, y), radius, "grey") for x, y, radius in arm.obstacles),
            disc((0, 0), 2 * arm.thickness, "ink"),
            rod((0, 0), joint, arm.thickness, "orange"),
            rod(joint, hand, arm.thickness, "orange"),
            disc(joint, 0.8 * arm.thickness, "ink"),
            disc(hand, 0.7 * arm.thickness, "red"),
            disc(self._in_square(path).T, 0.035 * unit, "red"),
            label((right, bottom - 0.1 * unit), "shoulder →"),
            label((left - 0.05 * unit, top - 0.03 * unit), "elbow ↑"),
        ]


def _mark(kind: str, places: np.ndarray, colour: str, **style: Any) -> plots.Mark:
    return plots.mark(kind, places[:, 0], places[:, 1], colour, **style)
