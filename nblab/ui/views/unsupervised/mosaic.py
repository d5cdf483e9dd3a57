"""Small images side by side. `widgets/core/mosaic.js` draws them in the page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nblab.ui.core import theme
from nblab.ui.sheets.sheet import Sheet

GREYS = ("#16181d", "#ffffff")
SIGNED = (theme.NEGATIVE, "#16181d", theme.SKY)

LONGEST_SIDE = 96
"""Cells along a side of one image. A larger one is thinned."""

_ASPECT = 1.3  # Of the room that a view usually has.


def painted(values: np.ndarray, stops: Sequence[str]) -> np.ndarray:
    """Red, green and blue bytes on a new last axis, for values from 0 to 1.

    >>> painted(np.array([0.5]), ["#000000", "#ff0000"]).tolist()
    [[128, 0, 0]]
    """
    table = np.array([list(bytes.fromhex(stop[1:])) for stop in stops])
    places = np.linspace(0, 1, len(stops))
    channels = [np.interp(np.nan_to_num(values), places, each) for each in table.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)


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

    def draw(self, axes: Any) -> None:
        """On Matplotlib axes."""
        from nblab.sharing.pictures import FAINT, shortened

        count, rows, columns, _ = self.images.shape
        gap = 0.12 * max(rows, columns)
        width, height = columns + gap, rows + gap * (2.5 if self.titles else 1)
        stacks = -(-count // self.stacked)
        across = min(stacks, math.ceil(math.sqrt(_ASPECT * count * height / width)))
        for number, image in enumerate(self.images):
            stack, level = divmod(number, self.stacked)
            left, top = stack % across * width, (stack // across * self.stacked + level) * height
            # Each cell is two pixels wide, so that the odd rows can be shifted by half of one.
            wide = np.pad(image.repeat(2, axis=1), ((0, 0), (0, 1), (0, 0)), constant_values=255)
            wide[1::2] = np.roll(wide[1::2], int(self.hexagonal), axis=1)
            extent = left, left + columns + 0.5, top + rows, top
            axes.imshow(wide, extent=extent, interpolation="nearest")
            if self.titles:
                title = shortened(self.titles[number], 66 // across)
                axes.text(left, top - gap / 4, title, fontsize=7, color=FAINT)
        for cell, text in enumerate(self.texts if max(rows, columns) <= 20 else ()):
            row, column = divmod(cell, columns)
            ink = "black" if self.images[0, row, column].mean() > 110 else "white"
            x = column + 0.5 + self.hexagonal * (row % 2) / 2
            axes.text(x, row + 0.5, text, ha="center", va="center", fontsize=6, color=ink)
        axes.set(
            xlim=(0, across * width), ylim=(-(-stacks // across) * self.stacked * height, -gap)
        )
        axes.set_axis_off()


class MosaicSheet(Sheet):
    """A sheet whose `compose` may `lay` a mosaic in place of a plot."""

    module = "views/mosaic_sheet.js"
    mosaic: Mosaic | None = None

    def lay(self, mosaic: Mosaic) -> None:
        self.mosaic, self.frame = mosaic, {"mosaic": mosaic.frame()}

    def still(self, last: dict[str, Any]) -> Any:
        from nblab.ui.core import still_renderer

        if "mosaic" not in last["frame"]:
            return super().still(last)
        figure, axes = still_renderer.page(last["heading"], last["key"], last["caption"], 380)
        last["mosaic"].draw(axes)
        return figure
