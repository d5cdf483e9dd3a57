"""Made-up weather, as a radar over the town would see it."""

import numpy as np

from nblab.worlds.rain.regions import axis

HEAVY = 60
"""A pixel is 0 where it is dry, from 1 for drizzle, and from this for heavy rain, up to 255."""

MOST_PIXELS = 2**31
_SKY = 1500  # Pixels after which the clouds repeat.
_SHOWER = 35  # About a shower's radius.
_SPEED = 20  # Pixels a frame.
_LASTING = 0.99  # How like itself a cloud is a frame later.
_JAMMED = 0.004  # The share of frames that interference ruins.


class Radar:
    """Showers that drift in from about the west, growing and fading as they go.

    `frames` is (time, 481, 481) of uint8, or `shrink` times fewer pixels each way. `jammed` lists
    the frames that show only interference.

    >>> Radar(frames=20, shrink=10)
    <Radar: 20 frames of 49 × 49 pixels, 0 jammed>
    """

    def __init__(self, frames: int = 1500, shrink: int = 1, seed: int = 0) -> None:
        if shrink not in range(1, 11):
            raise ValueError(f"Radar's shrink must be a whole number from 1 to 10, not {shrink!r}.")
        side = len(places := axis(int(shrink)))
        if frames not in range(1, MOST_PIXELS // side**2):
            raise ValueError(
                f"Radar's frames must be a whole number from 1 to {MOST_PIXELS // side**2 - 1:,}, "
                f"not {frames!r}. A larger shrink allows more."
            )
        self.shrink = int(shrink)
        self.frames = np.empty((int(frames), side, side), np.uint8)
        random = np.random.default_rng(seed)

        # The clouds are a sum of waves, so the wind only has to turn each wave's phase.
        waves = 2 * np.pi / _SKY * np.arange(-20, 21)
        strengths = np.exp(-0.25 * _SHOWER**2 * (waves[:, None] ** 2 + waves**2))
        strengths /= np.linalg.norm(strengths)
        along = np.exp(1j * np.outer(places, waves)).astype(np.complex64)

        def fresh() -> np.ndarray:
            real, imaginary = random.standard_normal((2, *strengths.shape))
            return np.asarray(strengths * (real + 1j * imaginary))

        clouds, heading = fresh(), 0.0
        for frame in self.frames:
            heading = 0.95 * heading + random.normal(0, 0.06)
            south, east = _SPEED * np.sin(heading), _SPEED * np.cos(heading)
            clouds *= np.exp(-1j * (waves[:, None] * south + waves * east))
            clouds = _LASTING * clouds + np.sqrt(1 - _LASTING**2) * fresh()
            thickness = (along @ clouds.astype(np.complex64) @ along.T).real
            frame[:] = np.clip(80 * (thickness - 0.5), 0, 255)

        self.jammed = np.flatnonzero(random.random(len(self.frames)) < _JAMMED)
        self.frames[self.jammed] = random.integers(256, size=(len(self.jammed), side, side))

    def __repr__(self) -> str:
        count, side, _ = self.frames.shape
        return f"<Radar: {count:,} frames of {side} × {side} pixels, {len(self.jammed)} jammed>"
