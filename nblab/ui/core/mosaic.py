"""Small images side by side. `widgets/core/mosaic.js` and `renderers/still.py` draw them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nblab.ui.core import theme

GREYS = ("#16181d", "#ffffff")
SIGNED = (theme.NEGATIVE, "#16181d", theme.SKY)

LONGEST_SIDE = 96
"""Cells along a side of one image. A larger one is thinned."""


def stretched(images: np.ndarray) -> np.ndarray:
    """Each of (images, rows, columns) moved and scaled to run from 0 to 1."""
    low, high = images.min(axis=(1, 2), keepdims=True), images.max(axis=(1, 2), keepdims=True)
    return np.asarray((images - low) / np.maximum(high - low, 1e-12))


@dataclass
class Mosaic:
    """`images` are (images, rows, columns, 3) bytes."""

    images: np.ndarray
    titles: Sequence[str] = ()
    texts: Sequence[str] = ()
    """What is written in each cell of a lone image, where there is room."""
    hexagonal: bool = False
    stacked: int = 1
    """How many images in a row belong together. They are drawn one above the other."""

    def __post_init__(self) -> None:
        down, along = (-(-side // LONGEST_SIDE) for side in self.images.shape[1:3])
        if down * along > 1:
            self.images, self.texts = self.images[:, ::down, ::along], ()

    def frame(self) -> dict[str, Any]:
        count, rows, columns, _ = self.images.shape
        return {
            "count": count,
            "rows": rows,
            "columns": columns,
            "stacked": self.stacked,
            "titles": list(self.titles),
            "texts": list(self.texts),
            "hexagonal": self.hexagonal,
            "colours": self.images.tobytes(),
        }
