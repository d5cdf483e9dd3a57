"""Colours and boxes that suit JupyterLab's light and dark themes.

The colours are Okabe and Ito's, which stay apart under the common kinds of colour blindness.
Text, lines and backgrounds take the page's own colours, in `widgets/core/panel.css`.
"""

from collections.abc import Sequence
from typing import Any

import ipywidgets
import numpy as np
from numpy.typing import ArrayLike

BLUE, ORANGE, GREEN, PINK = "#1f83c4", "#e69f00", "#009e73", "#cc79a7"
SKY, RED, YELLOW, GREY = "#56b4e9", "#d55e00", "#c9bb1c", "#8c8c8c"

CLASSES = (BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW, GREY)
TRAINING = POSITIVE = BLUE
VALIDATION = NEGATIVE = ORANGE
DIVERGING = (NEGATIVE, "#bdbdbd", POSITIVE)
SEQUENTIAL = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
"""Five stops of viridis."""


def colours(count: int) -> list[str]:
    """A colour for each of `count` classes. They repeat after eight."""
    return [CLASSES[i % len(CLASSES)] for i in range(count)]


def painted(values: ArrayLike, stops: Sequence[str]) -> np.ndarray:
    """Red, green and blue bytes on a new last axis, for values from 0 to 1 along some colours.

    >>> painted([0.5], ["#000000", "#ff0000"]).tolist()
    [[128, 0, 0]]
    """
    table = np.array([list(bytes.fromhex(stop[1:])) for stop in stops])
    places = np.linspace(0, 1, len(stops))
    channels = [np.interp(np.nan_to_num(values), places, each) for each in table.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)


def shades(values: ArrayLike, stops: Sequence[str]) -> list[str]:
    """The same as CSS colours."""
    return [f"#{bytes(colour).hex()}" for colour in painted(values, stops)]


def faded(colour: str, strength: float) -> str:
    """A colour between a neutral grey, at 0, and `colour`, at 1.

    >>> faded(BLUE, 1) == BLUE, faded(BLUE, 0)
    (True, '#bdbdbd')
    """
    # It is called for each dot of a plot, where NumPy would be slow.
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(DIVERGING[1][1:]), strict=True)
    return "#" + bytes(round(grey + strength * (full - grey)) for full, grey in pairs).hex()


def box(style: str, *children: Any) -> Any:
    """A box laid out by the CSS class `nblab-<style>`: "row", "fields", "columns", ..."""
    return ipywidgets.Box(children, _dom_classes=[f"nblab-{style}"])
