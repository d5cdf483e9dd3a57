"""Six patterns of points on a plane from -6 to 6, after those of TensorFlow Playground.

Each takes a random stream, a count, and noise from 0 to 0.5. It gives the points as complex
numbers, and a target: a bool for two classes, or else a number from -1 to 1.
NumPy's `uniform`, `abs` and `exp` are avoided, since their last bit differs between machines.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from nblab.data.portable_math import on_circle
from nblab.data.tables.feature_table import Array

Pattern = Callable[[Generator, int, float], tuple[Array, Array]]


def _square(random: Generator, rows: int, reach: float) -> Array:
    x, y = 2 * reach * random.random((2, rows)) - reach
    return np.asarray(x + 1j * y)


def _length(points: Array) -> Array:
    return np.asarray(np.sqrt(points.real**2 + points.imag**2))


def _circle(random: Generator, rows: int, noise: float) -> tuple[Array, Array]:
    along = random.random(rows)
    radius = np.where(np.arange(rows) % 2, 3.5 + 1.5 * along, 2.5 * along)
    points = radius * on_circle(2 * np.pi * random.random(rows))
    return points, _length(points + _square(random, rows, 5 * noise)) < 2.5


def _xor(random: Generator, rows: int, noise: float) -> tuple[Array, Array]:
    points = _square(random, rows, 5)
    points += 0.3 * (np.sign(points.real) + 1j * np.sign(points.imag))
    shaken = points + _square(random, rows, 5 * noise)
    return points, shaken.real * shaken.imag >= 0


def _gaussian(random: Generator, rows: int, noise: float) -> tuple[Array, Array]:
    upper = np.arange(rows) % 2 == 0
    x, y = np.where(upper, 2, -2) + random.normal(0, np.sqrt(0.5 + 7 * noise), (2, rows))
    return x + 1j * y, upper


def _spiral(random: Generator, rows: int, noise: float) -> tuple[Array, Array]:
    along, first = np.arange(rows) / rows, np.arange(rows) % 2 == 0
    arm = 5j * along * on_circle(-3.5 * np.pi * along)
    return np.where(first, arm, -arm) + _square(random, rows, noise), first


def _plane(random: Generator, rows: int, noise: float) -> tuple[Array, Array]:
    points = _square(random, rows, 6)
    shaken = points + _square(random, rows, 6 * noise)
    return points, (shaken.real + shaken.imag) / 10


def _hills(random: Generator, rows: int, noise: float) -> tuple[Array, Array]:
    points = _square(random, rows, 6)
    peaks = np.array([-4 + 2.5j, 2.5j, 4 + 2.5j, 4 - 2.5j, -2.5j, -4 - 2.5j])
    distances = _length((points + _square(random, rows, 6 * noise))[:, None] - peaks)
    heights = np.maximum(0, 1 - distances.min(axis=1) / 2)
    return points, np.where(distances.argmin(axis=1) % 2, -heights, heights)


PATTERNS: dict[str, Pattern] = {
    "circle": _circle,
    "xor": _xor,
    "gaussian": _gaussian,
    "spiral": _spiral,
    "plane": _plane,
    "hills": _hills,
}
