"""The drawing of a net with Matplotlib, from the same scene and frame that the page gets."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.patches import FancyArrowPatch, Polygon, Rectangle

from nblab.sharing import pictures
from nblab.ui.core import theme
from nblab.ui.core.renderers import still

_HEIGHT, _CAPTION, _PITCH, _COLUMN = 290, 36, 36, 110
_ALONG = np.linspace(0, 1, 16)


def net_still(title: str, scene: dict[str, Any], frame: dict[str, Any], caption: str) -> Any:
    if not scene.get("layers"):
        return pictures.words(caption or "It has no layers yet.", title)
    layers = [dict(layer) for layer in scene["layers"]]
    width = min(1100, 120 + _COLUMN * (1 + max(layer["column"] for layer in layers)))
    figure, axes = still.page(title, [], caption, width)
    half = _place(layers, width)
    numbers = np.frombuffer(frame.get("numbers", b""), np.float32)
    for link in scene["links"]:
        _draw_link(axes, link, layers[link["source"]], layers[link["target"]], numbers, half)
    for layer, shades in zip(layers, frame.get("responses", [None] * len(layers)), strict=True):
        _draw_layer(axes, layer, half, shades and _unpacked(frame["tiles"], *shades), scene)
    for layer, shades in zip(layers, frame.get("filters", ()), strict=False):
        for y, image in zip(
            layer["ys"], _unpacked(frame["tiles"], *shades) if shades else (), strict=False
        ):
            _draw_image(axes, image, layer["x"] - 2 * half - 3, y, half)
    axes.set(xlim=(0, width), ylim=(_HEIGHT, 0), aspect="equal")
    axes.set_axis_off()
    return figure


def _place(layers: list[dict[str, Any]], width: int) -> float:
    """Give each layer its `x` and its units' `ys`. Returns half the side of a unit."""
    count = 1 + max(layer["column"] for layer in layers)
    tightest = min(_PITCH, (width - 140) / count / 2)
    for column in range(count):
        own = [layer for layer in layers if layer["column"] == column]
        units = sum(layer["shown"] for layer in own)
        pitch = max(1, min(_PITCH, (_HEIGHT - _CAPTION * len(own)) / max(units, 1)))
        top, tightest = (_HEIGHT - pitch * units - _CAPTION * len(own)) / 2, min(tightest, pitch)
        for layer in own:
            layer["x"] = 80 + (width - 160) * (column / (count - 1) if count > 1 else 0.5)
            layer["ys"] = top + pitch * (0.5 + np.arange(layer["shown"]))
            top += pitch * layer["shown"] + _CAPTION
    return float(0.4 * tightest)


def _unpacked(tiles: bytes, at: int, count: int, height: int, width: int, peaks: Any) -> Any:
    return np.frombuffer(tiles, np.int8, count * height * width, at).reshape(count, height, width)


def _draw_link(axes: Any, link: Any, source: Any, target: Any, numbers: Any, half: float) -> None:
    left, right, starts, ends = source["x"] + half, target["x"] - half, source["ys"], target["ys"]
    if link["style"] == "loop":
        below = [(layer["x"], layer["ys"][-1] + half + 32) for layer in (source, target)]
        bend: Any = {"connectionstyle": "arc3,rad=-0.3", "linestyle": "--", "mutation_scale": 8}
        arrow = FancyArrowPatch(*below, arrowstyle="->", color=pictures.FAINT, **bend)
        axes.add_patch(arrow).set_clip_on(False)
    elif link["style"] == "band":
        corners = [(left, starts[0]), (right, ends[0]), (right, ends[-1]), (left, starts[-1])]
        axes.add_patch(Polygon(corners, color="#eeeeee", zorder=0))
    else:
        pairs = [(i, j) for i in range(len(starts)) for j in range(len(ends))]
        pairs = [(i, j) for i, j in pairs if link["style"] == "wires" or i == j]
        eased, x = 3 * _ALONG**2 - 2 * _ALONG**3, left + (right - left) * _ALONG
        curves = [np.column_stack([x, starts[i] + (ends[j] - starts[i]) * eased]) for i, j in pairs]
        colours, strengths = [pictures.FAINT] * len(pairs), np.full(len(pairs), 0.3)
        for patch in link["patches"]:
            weights = numbers[patch["at"] :][: len(pairs)]
            strengths = np.nan_to_num(abs(weights) / (abs(weights) + patch["half"]))
            colours = [theme.POSITIVE if weight > 0 else theme.NEGATIVE for weight in weights]
        shaded = [to_rgba(c, 0.1 + 0.85 * s) for c, s in zip(colours, strengths, strict=True)]
        widths = 0.3 + min(4, 20 / len(pairs) ** 0.5) * strengths**2
        axes.add_collection(LineCollection(curves, colors=shaded, linewidths=widths, zorder=1))


def _draw_image(axes: Any, shades: Any, x: float, y: float, half: float, tint: str = "") -> None:
    """A unit that stands for a class has that class's `tint` where it is on, and grey where off."""
    low, high = (theme.GREY, tint) if tint else (theme.NEGATIVE, theme.POSITIVE)
    ramp = LinearSegmentedColormap.from_list("", [low, "white", high])
    extent = x - half, x + half, y + half, y - half
    axes.imshow(shades, ramp, vmin=-127, vmax=127, extent=extent, zorder=2)


def _draw_layer(axes: Any, layer: Any, half: float, shades: Any, scene: dict[str, Any]) -> None:
    x, side = layer["x"], -1 if layer["side"] == "left" else 1
    for unit, y in enumerate(layer["ys"]):
        box: Any = {"fc": "white" if shades is None else "none", "ec": pictures.FAINT, "lw": 0.6}
        axes.add_patch(Rectangle((x - half, y - half), 2 * half, 2 * half, zorder=3, **box))
        if shades is not None and scene["style"] == "trace":
            along = np.linspace(x - half, x + half, shades.shape[2])
            axes.plot(along, y - shades[unit, 0] * (half / 140), color=theme.BLUE, lw=0.6)
        elif shades is not None:
            tint = layer["tints"][unit] if layer["tints"] else ""
            _draw_image(axes, shades[unit], x, y, half, tint)
    for name, y in zip(layer["units"], layer["ys"], strict=False):
        aligned = {"ha": "left" if side > 0 else "right", "va": "center"}
        axes.text(
            x + side * (half + 4),
            y,
            pictures.shortened(name, 11),
            **aligned,
            **still.SMALL,
        )
    words = f"{pictures.shortened(layer['title'], 16)}\n{layer['detail']}"
    axes.text(x, layer["ys"][-1] + half + 4, words, ha="center", va="top", **still.SMALL)
