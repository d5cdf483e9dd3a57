"""Draws a `Plot` of lines, dots and text with bqplot. Only what has changed is sent."""

from typing import Any

import bqplot
import ipywidgets
import numpy as np

from nblab.ui.core import theme
from nblab.ui.core.passages import Heading
from nblab.ui.core.plots import INK, Axis, Key, Mark, Plot, points_of

_ALIGNS = {"left": "start", "center": "middle", "right": "end"}
_FILLING = {"min_aspect_ratio": 0.01, "max_aspect_ratio": 100, "padding_y": 0}


class LivePlot(ipywidgets.VBox):
    """A heading over a plot that fills its panel's width. `plot` is the one last shown.

    Every plot that it is given must have the same kinds of axis, and of marks in the same order.
    """

    children: tuple[Any, ...]

    def __init__(self, height: int) -> None:
        super().__init__()
        self.plot: Plot | None = None
        self._height, self._heading = height, Heading("")

    def show(self, title: str, key: Key, plot: Plot) -> None:
        if not self.children:
            self.children = ipywidgets.HTML(), _figure(plot, self._height)
        before, self.plot, self._heading = self.plot, plot, Heading(title, key=key)
        heading, figure = self.children
        heading.value = self._heading.html() if title else ""
        moved = False
        for side, widget in zip(("across", "up"), figure.axes, strict=True):
            if before is None or getattr(before, side) != getattr(plot, side):
                _set_axis(widget, getattr(plot, side))
                moved = True
        for number, (widget, mark) in enumerate(zip(figure.marks, plot.marks, strict=True)):
            if before is None or moved or before.marks[number] != mark:
                _set_mark(widget, mark, plot)

    def picture(self) -> Any:
        from nblab.ui.core.renderers import still

        title, key, size = self._heading.title, self._heading.key, (360, 30 + self._height)
        return self.plot and still.plotted(title, key, "", self.plot, *size)


def _figure(plot: Plot, height: int) -> Any:
    x, y = ((bqplot.LogScale if a["log"] else bqplot.LinearScale)() for a in (plot.across, plot.up))
    across = bqplot.Axis(scale=x, grid_lines="none", label_offset="32px")
    up = bqplot.Axis(scale=y, grid_lines="solid", label_offset="44px")
    up.orientation = "vertical"  # bqplot 0.13 warns about it as a keyword.
    # A bqplot line throws if its scale changes while the page is building it. So the marks have
    # scales that never change, and their points are sent as fractions of the axes.
    fixed = {side: bqplot.LinearScale(min=0, max=1, allow_padding=False) for side in "xy"}
    figure = bqplot.Figure(
        marks=[_new_mark(mark, scales=fixed) for mark in plot.marks],
        axes=[across, up],
        fig_margin={"top": 8, "right": 14, "bottom": 38, "left": 58 if plot.up["name"] else 46},
        layout={"width": "auto", "height": f"var(--nblab-height, {height}px)", "min_width": "0"},
        **_FILLING,
    )
    if figure.has_trait("display_toolbar"):  # bqplot 0.12 has none to hide.
        figure.display_toolbar = False
    return figure


def _new_mark(mark: Mark, **traits: Any) -> Any:
    traits["colors"] = [theme.GREY if mark["colour"] == INK else mark["colour"]]
    if mark["kind"] == "text":
        align = _ALIGNS[mark["align"]]
        return bqplot.Label(align=align, default_size=11, font_weight="normal", **traits)
    if mark["kind"] == "dot":
        return bqplot.Scatter(apply_clip=False, **traits)
    if mark["kind"] == "dash":
        return bqplot.Lines(stroke_width=1, line_style="dotted", **traits)
    return bqplot.Lines(stroke_width=mark.get("width", 2), **traits)


def _set_axis(widget: Any, axis: Axis) -> None:
    with widget.scale.hold_sync():
        widget.scale.min, widget.scale.max = axis["low"], axis["high"]
    with widget.hold_sync():
        widget.label, widget.tick_values = axis["name"], axis["ticks"]
        widget.tick_format = "~s" if any("k" in label for label in axis["labels"]) else ".6~g"


def _fractions(values: np.ndarray, axis: Axis) -> np.ndarray:
    placed = np.append([axis["low"], axis["high"]], values)
    if axis["log"]:
        placed = np.log(np.where(placed > 0, placed, np.nan))
    return (placed[2:] - placed[0]) / (placed[1] - placed[0])  # type: ignore[no-any-return]


def _set_mark(widget: Any, mark: Mark, plot: Plot) -> None:
    x, y = map(_fractions, points_of(mark).T, (plot.across, plot.up))
    end = np.flatnonzero(~np.isnan(y)).max(initial=-1) + 1  # bqplot cannot end a line with a gap.
    with widget.hold_sync():
        widget.x, widget.y = x[:end], y[:end].astype(np.float32)
        if mark["kind"] == "text":
            widget.text = np.array(mark["texts"], str)
