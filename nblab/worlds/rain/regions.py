"""How a radar frame is cut up around the town at its centre. Distances are in pixels."""

from itertools import pairwise

import numpy as np

RADII = (20, 60, 100, 170, 240)
TRIPWIRE = 25
SECTORS = ("E", "NE", "N", "NW", "W", "SW", "S", "SE")


def axis(shrink: int = 1) -> np.ndarray:
    """How far east of the town each column of a frame is. Rows run from north to south."""
    half = RADII[-1] // shrink
    return np.arange(-half, half + 1) * shrink


def regions(shrink: int = 1) -> dict[str, np.ndarray]:
    """A mask over the frame for each of the 34 regions.

    The bullseye is the town itself. The tripwire, one pixel wide, lies within the first ring:
    rain that crosses it is about to arrive. `shrink` keeps only every so-manyth pixel each way.

    >>> masks = regions()
    >>> len(masks), int(masks["bullseye"].sum()), int(masks["ring 4 W"].sum())
    (34, 1245, 11268)
    """
    east, north = np.meshgrid(axis(shrink), -axis(shrink))
    distance = np.hypot(east, north)
    sector = np.round(np.arctan2(north, east) / (np.pi / 4)) % 8
    masks = {"bullseye": distance < RADII[0], "tripwire": np.abs(distance - TRIPWIRE) < shrink / 2}
    for ring, (inner, outer) in enumerate(pairwise(RADII), 1):
        within = (inner <= distance) & (distance < outer)
        masks |= {f"ring {ring} {name}": within & (sector == i) for i, name in enumerate(SECTORS)}
    return masks
