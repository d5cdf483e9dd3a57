"""Draws plots with matplotlib, for notebooks that are read without a kernel."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from nblab.sharing import pictures
from nblab.ui.core.plots import INK, Key, Mark, Plot, points_of

SMALL: dict[str, Any] = {"fontsize": pictures.SMALL, "color": pictures.FAINT}
_FIELD_OPACITY = 0.42


def page(title: str, key: Key, caption: str, width: int) -> tuple[Figure, Any]:
    """A figure with a heading, a legend and a caption, and its axes. `width` is in pixels."""
    colours = {name: _colour(colour) for name, colour, _ in key}
    shapes = {name: shape for name, _, shape in key}
    figure, axes = pictures.chart(title, colours, width=width, height=330, shapes=shapes)
    if caption := caption.partition(" Click ")[0]:  # Nobody can click a picture.
        figure.supxlabel(textwrap.fill(caption, width // 7), **SMALL)
    return figure, axes


def plotted(title: str, key: Key, caption: str, plot: Plot) -> Figure:
    figure, axes = page(title, key, caption, 380)
    for drawn in (*plot.marks, *plot.fixed):
        draw_mark(axes, drawn, plot)
    for side, axis in (("x", plot.across), ("y", plot.up)):
        scale = "log" if axis["log"] else "linear"
        axes.set(**{f"{side}scale": scale, f"{side}lim": (axis["low"], axis["high"])})
        getattr(axes, f"set_{side}ticks")(axis["ticks"], axis["labels"], **SMALL)
        getattr(axes, f"set_{side}label")(axis["name"], **SMALL)
    if plot.square:
        axes.set_box_aspect(1)
    else:
        axes.grid(axis="y", color=pictures.RULE, linewidth=0.6)
    return figure


def _colour(colour: str) -> str:
    return pictures.FAINT if colour == INK else colour


def draw_mark(axes: Any, drawn: Mark, plot: Plot | None = None) -> None:
    kind = drawn["kind"]
    if kind == "field" and plot:
        shades = np.frombuffer(drawn["shades"], np.uint8).reshape(drawn["side"], -1, 2)
        palette = np.array([to_rgb(colour) for colour in drawn["colours"]])
        image = np.dstack([palette[shades[..., 0]], shades[..., 1] * (_FIELD_OPACITY / 255)])
        extent = [axis[end] for axis in (plot.across, plot.up) for end in ("low", "high")]
        axes.imshow(image, extent=extent, aspect="auto", interpolation="bilinear")
        return
    (x, y), colour = points_of(drawn).T, _colour(drawn["colour"])
    if kind == "area":
        axes.fill(x, y, color=colour, alpha=drawn.get("opacity", 0.7), linewidth=0)
    elif kind == "text":
        for place in zip(x, y, drawn["texts"], strict=True):
            axes.text(*place, ha=drawn["align"], va="center", fontsize=7, color=colour)
    else:
        shape = pictures.SHAPES[kind] | ({"linewidth": drawn["width"]} if "width" in drawn else {})
        shape["zorder"] = 3 if drawn.get("raised") else 2
        axes.plot(x, y, color=colour, markersize=1.4 * drawn.get("radius", 3), **shape)


def counts_table(title: str, names: list[str], counts: np.ndarray, caption: str) -> Figure:
    """A confusion matrix, each row shaded by its own shares."""
    figure, axes = page(title, [], caption, 380)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1.6)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, count or "", ha="center", va="center", fontsize=7)
    slant = 45 * (max(map(len, names)) * len(names) > 36)
    axes.set_xticks(range(len(names)), names, rotation=slant, **SMALL)
    axes.set_yticks(range(len(names)), names, **SMALL)
    axes.set_xlabel("predicted", **SMALL)
    axes.set_ylabel("actual", **SMALL)
    return figure
