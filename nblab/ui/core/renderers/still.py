"""Draws plots and mosaics with Matplotlib, for files and for notebooks that have no kernel."""

import math
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from nblab.sharing import pictures
from nblab.ui.core.mosaic import Mosaic
from nblab.ui.core.plots import INK, Key, Mark, Plot, points_of

SMALL: dict[str, Any] = {"fontsize": pictures.SMALL, "color": pictures.FAINT}
_FIELD_OPACITY = 0.42
_ASPECT = 1.3  # Of the room that a mosaic usually has.
_TILE, _TILES_ACROSS = 104, 7


def page(title: str, key: Key, caption: str, width: int, height: int = 330) -> tuple[Figure, Any]:
    """A figure with a heading, a legend and a caption, and its axes. Sizes are in pixels."""
    colours = {name: _colour(colour) for name, colour, _ in key}
    shapes = {name: shape for name, _, shape in key}
    figure, axes = pictures.chart(title, colours, width=width, height=height, shapes=shapes)
    if caption := caption.partition(" Click ")[0]:  # Nobody can click a picture.
        figure.supxlabel(textwrap.fill(caption, width // 7), **SMALL)
    return figure, axes


def plotted(
    title: str, key: Key, caption: str, plot: Plot, width: int = 380, height: int = 330
) -> Figure:
    figure, axes = page(title, key, caption, width, height)
    _draw_plot(axes, plot)
    for side, axis in (("x", plot.across), ("y", plot.up)):
        labels = [pictures.shortened(label, 24) for label in axis["labels"]]
        getattr(axes, f"set_{side}ticks")(axis["ticks"], labels, **SMALL)
        getattr(axes, f"set_{side}label")(axis["name"], **SMALL)
    if plot.bare:
        axes.set_aspect("equal")
        axes.set_axis_off()
    elif plot.square:
        axes.set_box_aspect(1)
    else:
        axes.grid(axis="y", color=pictures.RULE, linewidth=0.6)
    return figure


def small_multiples(title: str, tiles: list[tuple[str, Plot]]) -> Figure:
    """Small plots with no axes, each over its caption."""
    columns = min(len(tiles), _TILES_ACROSS)
    rows, side = -(-len(tiles) // columns), _TILE - 8
    width, height = max(_TILE * columns, 300), (_TILE + 26) * rows + 26
    figure = pictures.blank(width, height)
    bold: Any = {"size": pictures.NORMAL, "weight": "bold", "color": pictures.INK}
    figure.text(4 / width, 1 - 16 / height, title, **bold)
    for place, (caption, plot) in enumerate(tiles):
        left, bottom = _TILE * (place % columns), (_TILE + 26) * (rows - 1 - place // columns)
        box = (left + 4) / width, (bottom + 30) / height, side / width, side / height
        axes = figure.add_axes(box, facecolor=pictures.PAPER)
        _draw_plot(axes, plot)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_color(pictures.RULE)
        axes.set_xlabel(caption, labelpad=2, fontsize=7, color=pictures.FAINT)
    return figure


def _draw_plot(axes: Any, plot: Plot) -> None:
    for mark in (*plot.marks, *plot.fixed):
        _PAINTERS.get(mark["kind"], _line)(axes, mark, plot)
    for side, axis in (("x", plot.across), ("y", plot.up)):
        scale = "log" if axis["log"] else "linear"
        axes.set(**{f"{side}scale": scale, f"{side}lim": (axis["low"], axis["high"])})


def _colour(colour: str) -> str:
    return {INK: pictures.FAINT, "paper": pictures.PAPER}.get(colour, colour)


def _line(axes: Any, mark: Mark, plot: Plot) -> None:
    """Lines, dashes, dots and rings."""
    shape = pictures.SHAPES[mark["kind"]] | {"zorder": 3 if mark.get("raised") else 2}
    shape |= {"linewidth": mark["width"]} if "width" in mark else {}
    size = 1.4 * mark.get("radius", 3)
    axes.plot(*points_of(mark).T, color=_colour(mark["colour"]), markersize=size, **shape)


def _area(axes: Any, mark: Mark, plot: Plot) -> None:
    axes.fill(*points_of(mark).T, color=mark["colour"], alpha=mark.get("opacity", 0.7), lw=0)


def _bars(axes: Any, mark: Mark, plot: Plot) -> None:
    corners = points_of(mark).reshape(-1, 4)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    look = {"ec": pictures.PAPER, "lw": 0.4 * mark.get("gap", 0), "zorder": 2}
    axes.add_collection(PolyCollection(list(corners), fc=_colour(mark["colour"]), **look))


def _scatter(axes: Any, mark: Mark, plot: Plot) -> None:
    colours = to_rgba_array(mark["colours"], mark["opacity"])[np.frombuffer(mark["shades"], "u1")]
    axes.scatter(*points_of(mark).T, (1.25 * mark["radius"]) ** 2, colours, lw=0, zorder=2)


def _text(axes: Any, mark: Mark, plot: Plot) -> None:
    look = {"ha": mark["align"], "va": "center", "fontsize": 7, "color": _colour(mark["colour"])}
    for (x, y), text in zip(points_of(mark), mark["texts"], strict=True):
        axes.text(x, y, text, **look)


def _field(axes: Any, mark: Mark, plot: Plot) -> None:
    shades = np.frombuffer(mark["shades"], np.uint8).reshape(mark["side"], -1, 2)
    image = to_rgba_array(mark["colours"])[shades[..., 0]]
    image[..., 3] = shades[..., 1] * (_FIELD_OPACITY / 255)
    extent = [axis[end] for axis in (plot.across, plot.up) for end in ("low", "high")]
    axes.imshow(image, extent=extent, aspect="auto", interpolation="bilinear")


def _shapes(axes: Any, mark: Mark, plot: Plot) -> None:
    """A world's moving shapes, as they are at the last step."""
    looks = mark["looks"]
    places = np.frombuffer(mark["tracks"], np.float32).reshape(-1, len(looks), 5)[-1]
    for (kind, colour, text), (x0, y0, x1, y1, width) in zip(looks, places.tolist(), strict=True):
        if kind == "label":
            axes.text(x0, y0, text, ha="right", va="center", **SMALL)
            continue
        look: dict[str, Any] = {"color": _colour(colour), "linewidth": 0, "zorder": 3}
        start, end = complex(x0, y0), complex(x1, y1)
        side = 0.5j * width * np.exp(1j * np.angle(end - start))
        corners = np.array([start + side, end + side, end - side, start - side])
        axes.fill(corners.real, corners.imag, **look)
        for centre in ((x0, y0), (x1, y1)) if kind == "rod" else ():
            axes.add_patch(Circle(centre, width / 2, **look))


_PAINTERS: dict[str, Callable[[Any, Mark, Plot], None]] = {
    "area": _area,
    "bar": _bars,
    "scatter": _scatter,
    "text": _text,
    "field": _field,
    "shapes": _shapes,
}


def tiled(title: str, key: Key, caption: str, mosaic: Mosaic) -> Figure:
    figure, axes = page(title, key, caption, 380)
    count, rows, columns, _ = mosaic.images.shape
    gap = 0.12 * max(rows, columns)
    width, height = columns + gap, rows + gap * (2.5 if mosaic.titles else 1)
    stacks = -(-count // mosaic.stacked)
    across = min(stacks, math.ceil(math.sqrt(_ASPECT * count * height / width)))
    for number, image in enumerate(mosaic.images):
        stack, level = divmod(number, mosaic.stacked)
        left, top = stack % across * width, (stack // across * mosaic.stacked + level) * height
        # Each cell is two pixels wide, so that the odd rows can be shifted by half of one.
        wide = np.pad(image.repeat(2, axis=1), ((0, 0), (0, 1), (0, 0)), constant_values=255)
        wide[1::2] = np.roll(wide[1::2], int(mosaic.hexagonal), axis=1)
        extent = left, left + columns + 0.5, top + rows, top
        axes.imshow(wide, extent=extent, interpolation="nearest")
        if mosaic.titles:
            title = pictures.shortened(mosaic.titles[number], 66 // across)
            axes.text(left, top - gap / 4, title, fontsize=7, color=pictures.FAINT)
    for cell, text in enumerate(mosaic.texts if max(rows, columns) <= 20 else ()):
        row, column = divmod(cell, columns)
        ink = "black" if mosaic.images[0, row, column].mean() > 110 else "white"
        x = column + 0.5 + mosaic.hexagonal * (row % 2) / 2
        axes.text(x, row + 0.5, text, ha="center", va="center", fontsize=6, color=ink)
    axes.set(xlim=(0, across * width), ylim=(-(-stacks // across) * mosaic.stacked * height, -gap))
    axes.set_axis_off()
    return figure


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
