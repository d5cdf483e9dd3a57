"""The cart and pole of Barto, Sutton and Anderson (1983)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nblab.options import Option
from nblab.worlds.episodes import Episode
from nblab.worlds.shapes import DrawnShape, bar, disc, rod
from nblab.worlds.world import World

_CART_MASS, _POLE_MASS = 1.0, 0.1
_TRACK = 2.4  # metres to either side
_FALLEN = math.radians(12)


class CartPole(World):
    """Keep a pole upright by pushing its cart left (0) or right (1). Each step earns 1.

    An episode ends when the pole leans by 12 degrees or the cart leaves the track. With the
    default options, the physics are those of Gymnasium's CartPole-v1.

    >>> CartPole().play(lambda senses: senses @ [0.1, 0.2, 2, 1] > 0)
    [<Episode of CartPole(): 500 steps, reward 500>]
    """

    length = Option(1.0, range=(0.05, 10), help="The pole's length, in metres.")
    force = Option(10.0, range=(0, 1000), help="A push's force, in newtons.")
    gravity = Option(9.8, range=(0, 1000), help="In metres a second squared.")

    senses = ("position", "velocity", "angle", "spin")
    actions = 2
    pace = 50
    stage = (-2.8, 2.8, -0.6, 2.0)

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        return random.uniform(-0.05, 0.05, (count, 4))

    def step(self, states: np.ndarray, actions: np.ndarray) -> tuple[Any, Any, Any]:
        _, velocity, angle, spin = states.T
        mass, half = _CART_MASS + _POLE_MASS, self.length / 2
        sin, cos = np.sin(angle), np.cos(angle)
        push = (self.force * (2 * actions - 1) + _POLE_MASS * half * spin**2 * sin) / mass
        turning = (self.gravity * sin - cos * push) / (half * (4 / 3 - _POLE_MASS * cos**2 / mass))
        speeding = push - _POLE_MASS * half * turning * cos / mass
        states = states + np.array([velocity, speeding, spin, turning]).T / self.pace
        return states, 1.0, (abs(states[:, 0]) > _TRACK) | (abs(states[:, 2]) > _FALLEN)

    def draw(self, episode: Episode) -> Sequence[DrawnShape]:
        x, _, angle, _ = episode.states.T
        length, pushed_from = min(1.4 * self.length, 1.8), 1 - 2 * episode.actions
        tip = x + length * np.sin(angle), 0.1 + length * np.cos(angle)
        ends = -_TRACK - 0.35, _TRACK + 0.35
        return [
            rod((ends[0], -0.29), (ends[1], -0.29), 0.03, "grey"),
            *(rod((end, -0.29), (end, 0.05), 0.05, "grey") for end in ends),
            bar((x + 0.36 * pushed_from, 0), (x + 0.44 * pushed_from, 0), 0.16, "green"),
            bar((x - 0.33, 0), (x + 0.33, 0), 0.3, "blue"),
            *(disc((x + side, -0.18), 0.09, "ink") for side in (-0.19, 0.19)),
            rod((x, 0.1), tip, 0.09, "orange"),
            disc((x, 0.1), 0.025, "paper"),
        ]
