"""Colours and plots that suit JupyterLab's light and dark themes.

The colours are Okabe and Ito's, which stay apart under the common kinds of colour blindness.
Text, lines and backgrounds take the page's own colours, in `widgets/core/panel.css`.
"""

from collections.abc import Sequence
from html import escape
from typing import Any

import bqplot
import ipywidgets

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


def faded(colour: str, strength: float) -> str:
    """A colour between a neutral grey, at 0, and `colour`, at 1.

    >>> faded(BLUE, 1) == BLUE, faded(BLUE, 0)
    (True, '#bdbdbd')
    """
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(DIVERGING[1][1:]), strict=True)
    return "#" + bytes(round(grey + strength * (full - grey)) for full, grey in pairs).hex()


def axis(scale: Any, label: str = "", *, vertical: bool = False, **traits: Any) -> Any:
    """A quiet bqplot axis. Keywords are passed to `bqplot.Axis`."""
    across = {"grid_lines": "none", "label_offset": "32px"}
    quiet = {"grid_lines": "solid", "label_offset": "44px"} if vertical else across
    made = bqplot.Axis(scale=scale, label=label, **(quiet | traits))
    if vertical:  # set afterwards, since bqplot 0.13 warns about it as a keyword
        made.orientation = "vertical"
    return made


def span(axis: Any, ticks: list[float], *, bare_start: bool = False) -> None:
    """Make an axis run from the first of these ticks to the last. Sends nothing if it does.

    With `bare_start`, the first is not drawn.
    """
    with axis.scale.hold_sync():
        axis.scale.min, axis.scale.max = ticks[0], ticks[-1]
    if axis.tick_values is None or axis.tick_values.tolist() != ticks[bare_start:]:
        axis.tick_values = ticks[bare_start:]


def figure(marks: Sequence[Any], axes: Sequence[Any], *, height: int = 240, **traits: Any) -> Any:
    """A bqplot figure that fills the width of its panel. `height` is in pixels."""
    fitted = {
        "fig_margin": {"top": 10, "right": 18, "bottom": 40, "left": 58},
        "layout": {"width": "auto", "height": f"{height}px", "min_width": "0"},
        "min_aspect_ratio": 0.01,
        "max_aspect_ratio": 100,
        "padding_y": 0,
    }
    made = bqplot.Figure(marks=list(marks), axes=list(axes), **(fitted | traits))
    if made.has_trait("display_toolbar"):  # bqplot 0.12 has none to hide
        made.display_toolbar = False
    return made


def key(entries: dict[str, str], shape: str = "line") -> str:
    """HTML for a legend, from names to colours. `shape` is "line", "dot" or "ring"."""
    return "".join(
        f'<span class="nblab-key"><i class="{shape}" style="color:{colour}"></i>'
        f"{escape(name)}</span>"
        for name, colour in entries.items()
    )


def heading(title: str, beside: str = "") -> str:
    """HTML for the title of a view, with other HTML, such as a `key`, beside it."""
    return f'<div class="nblab-heading"><b>{escape(title)}</b><span>{beside}</span></div>'


def box(style: str, *children: Any) -> Any:
    """A box laid out by the CSS class `nblab-<style>`: "row", "fields", "columns", ..."""
    return ipywidgets.Box(children, _dom_classes=[f"nblab-{style}"])
