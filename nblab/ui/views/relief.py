"""An error surface as marks: its shades and contours, the racers' tracks, and their losses."""

from typing import Any

import numpy as np

from nblab.teaching.surface.planes import Plane
from nblab.teaching.surface.racing import Track
from nblab.ui.core import plots, theme

COLOURS = (theme.ORANGE, theme.GREEN, theme.PINK, theme.RED, theme.YELLOW, theme.GREY)
"""Of the racers. Blue is the ground's."""

_CONTOURS = 14
_FAR = 30  # So many reaches out, a track is drawn no further: a canvas cannot hold 1e30.
_DECADES_DOWN, _DECADES_UP = 6, 2


def at(kind: str, places: Any, colour: str, **style: Any) -> plots.Mark:
    """A mark at one place, or along several."""
    x, y = np.transpose(places)
    return plots.mark(kind, x, y, colour, **style)


def axes(plane: Plane) -> list[plots.Axis]:
    return [
        plots.axis(name.replace("->", "→"), middle - plane.reach, middle + plane.reach)
        for name, middle in zip(plane.names, plane.centre, strict=True)
    ]


def ground(heights: np.ndarray, plane: Plane) -> list[plots.Mark]:
    """Lower is bluer, by the square root of the height: a bowl's contours are evenly spaced."""
    from contourpy import contour_generator

    known = heights[np.isfinite(heights)]
    if not known.size:
        raise ValueError("The loss is too large to measure anywhere here. Choose a smaller reach.")
    low, high = known.min(), np.quantile(known, 0.98)
    span = max(high - low, 1e-4 * abs(high), 1e-30)  # Less than this is rounding.
    levels = np.sqrt((np.where(np.isfinite(heights), heights, known.max()) - low) / span)
    cells = (levels[1:, 1:] + levels[1:, :-1] + levels[:-1, 1:] + levels[:-1, :-1]) / 4
    shades = np.zeros((cells.size, 2), np.uint8)
    shades[:, 1] = 255 * np.clip(1 - cells[::-1].ravel(), 0, 1)
    across, up = np.add.outer(plane.centre, plane.reach * np.linspace(-1, 1, len(heights)))
    tracer: Any = contour_generator(across, up, levels, line_type="Separate")
    lines = [line for n in range(_CONTOURS) for line in tracer.lines((n + 0.5) / _CONTOURS)]
    gap = np.full((1, 2), np.nan)
    joined = np.vstack([gap, *(part for line in lines for part in (line, gap))])
    return [plots.shading(shades, [theme.BLUE]), at("line", joined, theme.BLUE, width=0.5)]


def _drawn(track: Track, plane: Plane) -> np.ndarray:
    """Its places up to where it last crosses the edge. Ever wider swings would hide the map."""
    away = (track.places - plane.centre) / plane.reach
    out = abs(away).max(axis=1)
    last = np.flatnonzero(out <= 1).max(initial=-1)
    kept = away[: last + 2] / np.maximum(out[: last + 2, None] / _FAR, 1)
    if 0 <= last < len(out) - 1:
        stride = kept[-1] - kept[-2]
        room = 1 - np.sign(stride) * kept[-2]
        kept[-1] = kept[-2] + stride / (abs(stride) / np.maximum(room, 1e-9)).max()
    return np.asarray(plane.centre + plane.reach * kept)


def trails(tracks: list[Track], plane: Plane) -> list[plots.Mark]:
    return [
        at("line", _drawn(track, plane), colour, width=1 if track.diverged else 1.75)
        for track, colour in zip(tracks, COLOURS, strict=False)
    ]


def finishes(tracks: list[Track], plane: Plane) -> list[plots.Mark]:
    """A dot where each ended, or a ring where it left the map."""
    marks = []
    for track, colour in zip(tracks, COLOURS, strict=False):
        end, gone = _drawn(track, plane)[-1], track.beyond or track.diverged
        marks.append(at("ring" if gone else "dot", end, colour, radius=4.5))
        if track.diverged:
            side = np.sign(end - plane.centre)
            inward, align = end - 0.07 * plane.reach * side, "right" if side[0] > 0 else "left"
            marks.append(at("text", inward, plots.INK, texts=[track.outcome], align=align))
    return marks


def descents(tracks: list[Track], steps: int) -> plots.Plot:
    """Each racer's loss by step. The axis does not follow one that diverges all the way up."""
    losses = np.concatenate([track.losses for track in tracks])
    first = tracks[0].losses[0]
    if first > 0 and losses.min() >= 0:
        limits = first * 10.0**-_DECADES_DOWN, first * 10.0**_DECADES_UP
        up = plots.log_axis("loss", np.clip(losses, *limits))
        if up["high"] < 10 * up["low"]:
            up = plots.round_axis("loss", losses)
    else:
        up = plots.round_axis("loss", np.minimum(losses, first + 100 * (abs(first) + 1)))
    above = up["high"] + 1000 * (up["high"] - up["low"])
    marks = [
        plots.mark("line", np.arange(len(t.losses)), np.clip(t.losses, up["low"], above), colour)
        for t, colour in zip(tracks, COLOURS, strict=False)
    ]
    return plots.Plot(plots.axis("step", 0, steps), up, marks)
