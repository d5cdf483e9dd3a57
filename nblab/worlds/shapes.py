"""What worlds are drawn with. A coordinate is a number, or an array with one for each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nblab.options import check

COLOURS = ("blue", "orange", "green", "pink", "sky", "red", "yellow", "grey", "ink", "paper")
MOST_GAUGES = 12

Point = Sequence[Any] | np.ndarray


@dataclass(frozen=True, eq=False)
class DrawnShape:
    """A stroke from `start` to `end`, in the world's own units. Make one with a function below."""

    kind: str
    start: Point
    end: Point
    width: Any
    colour: str
    text: str = ""

    def __post_init__(self) -> None:
        check("A shape", "colour", self.colour, choices=COLOURS)

    def track(self, steps: int) -> np.ndarray:
        """(steps, 5): the x and y of both ends, and the width."""
        numbers = (*self.start, *self.end, self.width)
        return np.column_stack([np.broadcast_to(each, steps) for each in numbers])


def rod(start: Point, end: Point, width: Any, colour: str = "blue") -> DrawnShape:
    """A line with round ends."""
    return DrawnShape("rod", start, end, width, colour)


def bar(start: Point, end: Point, width: Any, colour: str = "blue") -> DrawnShape:
    """A line with square ends."""
    return DrawnShape("bar", start, end, width, colour)


def disc(centre: Point, radius: Any, colour: str = "blue") -> DrawnShape:
    return DrawnShape("rod", centre, centre, 2 * np.asarray(radius), colour)


def label(place: Point, text: str) -> DrawnShape:
    """Small print that ends at `place`."""
    return DrawnShape("label", place, place, 0, "ink", text)


def gauges(frame: pd.DataFrame, stage: Sequence[float]) -> list[DrawnShape]:
    """A bar for each column, to either side of 0. Of many, the first few and the last."""
    left, right, bottom, top = stage
    names = list(frame.columns)
    names = names if len(names) <= MOST_GAUGES else [*names[: MOST_GAUGES - 1], names[-1]]
    gap, reach = (top - bottom) / len(names), 0.36 * (right - left)
    zero, width, shapes = right - reach, min(gap / 2, (top - bottom) / 16), []
    for place, name in enumerate(names):
        y, values = top - gap * (place + 0.5), frame[name].to_numpy(float)
        ends = zero + reach * values / (np.abs(values).max() or 1)
        shapes += [
            label((zero - 1.05 * reach, y), name),
            bar((zero - reach, y), (right, y), width / 12, "grey"),
            bar((zero, y), (ends, y), width, "orange" if name.startswith("action") else "blue"),
        ]
    return shapes
