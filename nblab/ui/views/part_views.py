"""The small panels of parts shown in a cell."""

import inspect
from html import escape
from typing import Any

import bqplot
import ipywidgets
import numpy as np

from nblab.blocks.layers import Layer
from nblab.options import Part
from nblab.ui.core import theme
from nblab.ui.core.forms import form
from nblab.ui.core.panels import Panel
from nblab.ui.core.ticks import linear_ticks


def part_panel(part: Part, *pictures: Any) -> Panel:
    """What a part does, controls for its options, any `pictures`, and the code that makes it."""
    summary = (inspect.getdoc(part) or "").split("\n\n")[0].replace("`", "")
    title = ipywidgets.HTML(theme.heading(type(part).__name__) + f"<p>{escape(summary)}</p>")
    code = ipywidgets.HTML()
    panel = Panel(title, form(part), *pictures, code)
    panel.add_class("nblab-small")

    def write_code(event: str = "") -> None:
        code.value = f"<code>{escape(repr(part))}</code>"

    write_code()
    panel.on_close(part.observe(write_code))
    return panel


def layer_panel(layer: Layer) -> Panel:
    """A layer, with a plot of what one unit makes of its input while the others get 0."""
    inputs = np.linspace(-4, 4, 161)
    scales = {"x": bqplot.LinearScale(), "y": bqplot.LinearScale()}
    curves = bqplot.Lines(x=inputs, scales=scales, colors=[theme.BLUE, theme.ORANGE])
    axes = [theme.axis(scales["x"], "input"), theme.axis(scales["y"], vertical=True)]

    def draw(event: str = "") -> None:
        def output(x: Any) -> Any:
            row = np.column_stack([x, np.zeros_like(x)])
            return (layer.value(x=row, **layer.scalars()) + 0 * row)[:, 0]

        curves.y = [output(inputs), (output(inputs + 1e-4) - output(inputs)) / 1e-4]
        low, high = min(curves.y.min(), 0), max(curves.y.max(), 0.1)
        theme.span(axes[1], linear_ticks(round(low, 3), round(high, 3)))

    key = theme.key({"output": theme.BLUE, "slope": theme.ORANGE})
    legend = ipywidgets.HTML(theme.heading("One unit", key))
    panel = part_panel(layer, legend, theme.figure([curves], axes, height=180))
    panel.attempt(draw)
    panel.on_close(layer.observe(draw))
    return panel
