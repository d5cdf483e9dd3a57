"""A plot as plain values: axes and marks. It is described once, and drawn live or still.

`widgets/core/plot.js` draws it on a canvas, and `renderers/` with bqplot or Matplotlib.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nblab.ui.core.ticks import linear_ticks, log_ticks

Mark = dict[str, Any]
Axis = dict[str, Any]
Key = list[tuple[str, str, str]]
"""A legend: name, colour and shape ("line", "dash", "dot" or "ring") of each entry."""

INK = "ink"
"""As a colour: that of the page's small print, in either theme."""

_SUFFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))


@dataclass
class Plot:
    """`marks` change from frame to frame. `fixed` ones lie on top, and are sent once."""

    across: Axis
    up: Axis
    marks: list[Mark]
    fixed: list[Mark] = field(default_factory=list)
    square: bool = False
    bare: bool = False
    """Whether it is a drawing: no axes are shown, and a unit is as long across as up."""

    def scene(self) -> dict[str, Any]:
        """What the page needs besides `marks`."""
        shape = {"square": self.square, "bare": self.bare}
        return {"axes": [self.across, self.up], "marks": self.fixed, **shape}


def axis(name: object, low: float, high: float, most: int = 6) -> Axis:
    """An axis from exactly `low` to `high`, with up to `most` gaps between its ticks."""
    ticks = [tick for tick in linear_ticks(low, high, most) if low <= tick <= high]
    return named_axis(name, low, high, dict(zip(ticks, _written(ticks), strict=True)))


def named_axis(name: object, low: float, high: float, labels: dict[float, str]) -> Axis:
    """An axis with a label of its own at each tick. With "categories", labels share the room."""
    ends = {"low": float(low), "high": float(high), "log": False}
    return {"name": str(name)[:80], **ends, "ticks": list(labels), "labels": list(labels.values())}


def drawing(box: Sequence[float], marks: list[Mark]) -> Plot:
    """A bare plot. `box` is its left, right, bottom and top."""
    across, up = (named_axis("", low, high, {}) for low, high in (box[:2], box[2:]))
    return Plot(across, up, marks, bare=True)


def round_axis(name: object, *values: ArrayLike, most: int = 5) -> Axis:
    """An axis between round numbers that holds the values. It moves seldom as they change."""
    ticks = linear_ticks(*ends(*values), most)
    return axis(name, ticks[0], ticks[-1], most + 1)


def log_axis(name: object, *values: ArrayLike) -> Axis:
    known = _finite(values)
    known = known[known > 0]
    ticks = log_ticks(known.min(), known.max()) if known.size else [0.01, 0.1, 1.0]
    labels = {tick: f"{tick:g}" for tick in ticks}
    return named_axis(name, ticks[0], ticks[-1], labels) | {"log": True}


def ends(*values: ArrayLike, margin: float = 0.0) -> tuple[float, float]:
    """The least and the greatest finite value, moved apart by a share, or further if they meet.

    >>> ends([2, 4], [np.nan, 12], margin=0.1), ends([0])
    ((1.0, 13.0), (-1.0, 1.0))
    """
    known = _finite(values)
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
    apart = high - low > max(1e-9 * abs(high), 1e-30)
    room = margin * (high - low) if apart else max(abs(low) / 10, 1.0)
    return low - room, high + room


def mark(kind: str, x: ArrayLike, y: ArrayLike, colour: str, **style: Any) -> Mark:
    """A "line", "dash", "area", "dot", "ring" or (with `texts`, `align`) "text". NaN is a gap.

    A "bar" has two points for each rectangle: its lower left and its upper right corner. In a still
    picture, a line that is `raised` lies over even the fixed marks.
    """
    points = np.column_stack(np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float)))
    return {"kind": kind, "points": points.tobytes(), "colour": colour, **style}


def points_of(drawn: Mark) -> np.ndarray:
    """A mark's x and y, shaped (points, 2)."""
    kind = np.float32 if drawn.get("compact") else float
    return np.frombuffer(drawn["points"], kind).reshape(-1, 2)


def bars(boxes: ArrayLike, colour: str, **style: Any) -> Mark:
    """Rectangles, from rows of left, bottom, right and top."""
    corners = np.reshape(boxes, (-1, 2))
    return mark("bar", corners[:, 0], corners[:, 1], colour, **style)


def scatter(places: np.ndarray, shades: np.ndarray, colours: list[str], **style: Any) -> Mark:
    """Thousands of dots in half the bytes. `shades` has the number of each one's colour."""
    packed = {"points": places.astype("<f4").tobytes(), "shades": shades.astype("u1").tobytes()}
    return {"kind": "scatter", "compact": True, "colours": colours, **packed, **style}


def dots(kind: str, places: np.ndarray, colours: Sequence[str], among: int) -> list[Mark]:
    """A mark for each of the places' colours. They are smaller `among` many."""
    radius = 6 if among < 40 else 3.2 if among < 700 else 2.5
    each = np.asarray(colours)
    return [
        mark(kind, places[each == colour, 0], places[each == colour, 1], str(colour), radius=radius)
        for colour in dict.fromkeys(colours)
    ]


def shading(shades: np.ndarray, colours: Sequence[str]) -> Mark:
    """Fills the plot with square `shades`, the top row first: a colour's number and strength."""
    side = math.isqrt(len(shades))
    return {"kind": "field", "side": side, "shades": shades.tobytes(), "colours": list(colours)}


def _finite(values: Iterable[ArrayLike]) -> np.ndarray:
    joined = np.concatenate([np.zeros(0), *(np.asarray(each, float).ravel() for each in values)])
    return np.asarray(joined[np.isfinite(joined)])


def _written(ticks: list[float]) -> list[str]:
    """
    >>> _written([0, 5e4, 1e5]), _written([2007.5, 2008])
    (['0', '50k', '100k'], ['2007.5', '2008'])
    """
    gap = ticks[1] - ticks[0] if len(ticks) > 1 else 0
    large = gap < 1e12 and max(map(abs, ticks), default=0) >= 1e4
    unit, suffix = next((each for each in _SUFFIXES if large and gap >= each[0]), (1, ""))
    return [f"{tick / unit:.10g}{suffix}" if tick else "0" for tick in ticks]
