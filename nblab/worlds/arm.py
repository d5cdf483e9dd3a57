"""A two-joint robot arm, as a source of random postures for a Kohonen map to learn."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.preparation.pipeline import Prepared
from nblab.options import Option, Part

MOST_OBSTACLES = 32
COLUMNS = ("shoulder", "elbow", "elbow x", "elbow y", "hand x", "hand y")
"""A posture: the two joint angles in radians, then the positions of the elbow and the hand."""

LIMITS = np.array([[0, -2.6], [math.pi, 2.6]])
"""The least and the greatest angle of the shoulder and the elbow."""

REST = (0.6, 2.0)
"""The angles that it starts at."""

Obstacles = tuple[tuple[float, float, float], ...]


def _circles(value: Any) -> Obstacles:
    def is_circle(each: Any) -> bool:
        three = isinstance(each, Sequence) and len(each) == 3
        return three and all(isinstance(n, numbers.Real) and abs(float(n)) < 1e6 for n in each)

    value = value.tolist() if isinstance(value, np.ndarray) else value
    few = isinstance(value, Sequence) and len(value) <= MOST_OBSTACLES
    if not (few and all(is_circle(each) and each[2] > 0 for each in value)):
        raise ValueError(f"a list of up to {MOST_OBSTACLES} circles, each (x, y, radius)")
    return tuple((float(x), float(y), float(radius)) for x, y, radius in value)


class Arm(Part):
    """An arm on a table, seen from above, with its shoulder at (0, 0) and round obstacles.

    As an experiment's data it is a table of random postures, with no target, for a Kohonen map
    to learn. The obstacles play no part in that, so they can be moved without learning anew.

    >>> Arm().postures([math.pi / 2, 0]).round(2)
    array([1.57, 0.  , 0.  , 0.55, 0.  , 1.  ])
    """

    upper = Option(0.55, range=(0.1, 1), help="The length of the upper arm.")
    fore = Option(0.45, range=(0.1, 1), help="The length of the forearm.")
    obstacles: Option[Obstacles] = Option(
        ((-0.55, 0.6, 0.12), (0.1, 0.85, 0.1), (0.72, 0.35, 0.1)),
        convert=_circles,
        help="Circles that it must not touch, each (x, y, radius).",
    )
    rows = Option(4000, range=(100, 10**6), keyword_only=True, help="The postures that it tries.")

    thickness = 0.03
    target_names = ()

    def postures(self, angles: Any) -> np.ndarray:
        """(..., 2) angles with the places of the elbow and the hand after them: (..., 6)."""
        shoulder, elbow = np.moveaxis(np.asarray(angles, float), -1, 0)
        joint = self.upper * np.exp(1j * shoulder)
        hand = joint + self.fore * np.exp(1j * (shoulder + elbow))
        return np.stack([shoulder, elbow, joint.real, joint.imag, hand.real, hand.imag], axis=-1)

    def clearance(self, postures: np.ndarray) -> np.ndarray:
        """For each posture, the gap to the nearest obstacle. It is negative in a collision."""
        joint, hand = (postures[..., at] + 1j * postures[..., at + 1] for at in (2, 4))
        gaps = np.full(np.shape(hand), np.inf)
        for x, y, radius in self.obstacles:
            for start, end in ((0, joint), (joint, hand)):
                along, away = end - start, complex(x, y) - start
                nearest = np.clip((away / along).real, 0, 1) * along
                gaps = np.minimum(gaps, np.abs(away - nearest) - radius - self.thickness / 2)
        return gaps

    def babble(self, seed: int = 0) -> Data:
        """Random postures. Angles and places are of like size, so none is scaled."""
        angles = np.random.default_rng(seed).uniform(LIMITS[0], LIMITS[1], (self.rows, 2))
        frame = pd.DataFrame(self.postures(angles), columns=COLUMNS)
        return Data(frame, inputs=list(COLUMNS), scale=None)

    def prepare(self, validation: Any = "auto", seed: int = 0, **requirements: Any) -> Prepared:
        return self.babble(seed).prepare(validation, seed, **requirements)

    def reload(self) -> "Arm":
        """Return itself, so that an experiment's `reload` copies its current options."""
        return self
