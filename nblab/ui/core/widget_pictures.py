"""The figures that stand in for a widget where there is no kernel.

nblab's views draw themselves, with a method `picture()` that returns a Matplotlib figure, a list of
them, or None. A widget that has none, such as a user's own, is read off the screen.
"""

from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import groupby
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

import bqplot
import ipywidgets
import numpy as np
from matplotlib.figure import Figure

from nblab.sharing import pictures
from nblab.ui.core.formatting import error_text

_DASHES = {"solid": "-", "dashed": "--", "dotted": ":", "dash_dotted": "-."}


def figures_of(widget: Any) -> list[Figure]:
    """At least one figure, even of a widget that has nothing to show or cannot be drawn."""
    return parts_of(widget) or [pictures.words(f"{widget!r:.200}\nRun this cell to use it.")]


def parts_of(*widgets: Any) -> list[Figure]:
    """The figures of these widgets, in order. For a `picture` that is made of other views."""
    figures: list[Figure] = []
    pieces = (piece for widget in widgets for piece in _pieces(widget))
    for are_settings, group in groupby(pieces, lambda piece: isinstance(piece, str)):
        run = list(group)
        figures += [pictures.words("  ·  ".join(run))] if are_settings else run
    return figures


def _shown_in(widget: Any) -> list[Any]:
    """The children that are not hidden, folded away or behind a tab."""
    children = list(getattr(widget, "children", ()))
    if widget.has_trait("selected_index"):
        children = [] if widget.selected_index is None else children[widget.selected_index :][:1]
    return [child for child in children if child.layout.display != "none"]


def _pieces(widget: Any) -> Iterator[Any]:
    if callable(getattr(widget, "picture", None)):
        try:
            own = widget.picture()
        except Exception as problem:  # noqa: BLE001 (the other views can still be drawn)
            own = pictures.words(f"{type(widget).__name__} has no picture. {error_text(problem)}")
        yield from own if isinstance(own, list) else filter(None, [own])
    elif isinstance(widget, bqplot.Figure):
        yield _redrawn(widget)
    elif isinstance(widget, ipywidgets.HTML):
        yield from _read(widget.value)
    elif isinstance(widget, ipywidgets.Box):
        for child in _shown_in(widget):
            yield from _pieces(child)
    elif setting := _setting(widget):
        yield f"{widget.description}: {setting}".replace(" ", "\N{NO-BREAK SPACE}")


def _setting(control: Any) -> str:
    """What a labelled control is set to. A button, even one that stays down, is no setting."""
    if isinstance(control, ipywidgets.ToggleButton) or not getattr(control, "description", ""):
        return ""
    value = getattr(control, "label", getattr(control, "value", None))
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:.4g}" if isinstance(value, float) else str(value) * isinstance(value, int | str)


def _redrawn(plot: Any) -> Figure:
    """A bqplot figure's lines, dots, bars and labels, on the same axes."""
    height = str(plot.layout.height).removesuffix("px")
    tall = 30 + (int(height) if height.isdigit() else 260)
    figure, axes = pictures.chart(plot.title, width=360, height=tall)
    for mark in plot.marks:
        for kind, draw in _MARKS.items():
            if isinstance(mark, kind) and mark.visible and np.size(mark.x) and np.size(mark.y):
                draw(axes, mark)
    for axis in plot.axes:
        name, scale = "y" if axis.orientation == "vertical" else "x", axis.scale
        axes.set(**{f"{name}label": axis.label})
        if isinstance(scale, bqplot.LogScale):
            axes.set(**{f"{name}scale": "log"})
        if isinstance(scale, bqplot.LinearScale | bqplot.LogScale):
            if axis.tick_values is not None:
                axes.set(**{f"{name}ticks": axis.tick_values})
            axes.set(**{f"{name}lim": (scale.min, scale.max)})
        if axis.grid_lines != "none":
            axes.grid(True, axis=name, color=pictures.RULE, lw=0.5)  # type: ignore[arg-type]
    return figure


def _colour(mark: Any, number: int = 0) -> str:
    """One of the page's own, such as var(--jp-ui-font-color1), means nothing on paper."""
    colour = str(mark.colors[number % len(mark.colors)])
    return pictures.FAINT if "(" in colour else colour


def _lines(axes: Any, mark: Any) -> None:
    style = {"lw": 0.75 * mark.stroke_width, "ls": _DASHES[mark.line_style]}
    style["drawstyle"] = "steps-post" if mark.interpolation == "step-after" else "default"
    for number, y in enumerate(np.atleast_2d(mark.y)):
        x = mark.x if np.ndim(mark.x) == 1 else mark.x[number]
        axes.plot(x[: len(y)], y[: len(x)], color=_colour(mark, number), **style)


def _dots(axes: Any, mark: Any) -> None:
    colours = [_colour(mark, number) for number in range(len(mark.x))]
    axes.scatter(mark.x, mark.y, 0.5 * mark.default_size, colours, lw=0, zorder=3, clip_on=False)


def _bars(axes: Any, mark: Any) -> None:
    width = np.ptp(mark.x) / max(1, len(mark.x) - 1) if mark.x.dtype.kind in "iuf" else 1
    for number, y in enumerate(np.atleast_2d(mark.y)):
        axes.bar(mark.x, y, 0.9 * (width or 1), color=_colour(mark, number))


def _labels(axes: Any, mark: Any) -> None:
    side = {"start": "left", "middle": "center", "end": "right"}[mark.align]
    style = {"ha": side, "va": "center", "size": pictures.SMALL, "color": _colour(mark)}
    for x, y, text in zip(mark.x, mark.y, mark.text, strict=False):
        axes.annotate(text, (x, y), (mark.x_offset, 0), textcoords="offset pixels", **style)


_MARKS = {bqplot.Lines: _lines, bqplot.Scatter: _dots, bqplot.Bars: _bars, bqplot.Label: _labels}


_BLOCKS = {"div", "p", "table", "figure", "ul", "ol", "li", "pre"}
_EMPTY = {"br", "hr", "img", "input", "col"}


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag not in _EMPTY:
            self.tree.start(tag, {name: value or "" for name, value in attrs})

    def handle_endtag(self, tag: str) -> None:
        if tag not in _EMPTY:
            self.tree.end(tag)

    def handle_data(self, data: str) -> None:
        self.tree.data(data)


def _read(html: str) -> Iterator[Figure]:
    """The tables and paragraphs of this HTML, top to bottom."""
    parser = _Parser()
    parser.feed(f"<div>{html}</div>")
    return _parts(parser.tree.close())


def _parts(element: Element) -> Iterator[Figure]:
    if element.tag == "table":
        if rows := [[_text(cell) for cell in row] for row in element.iter("tr")]:
            yield pictures.table(rows)
    elif any(child.tag in _BLOCKS for child in element):
        for child in element:
            yield from _parts(child)
    elif element.tag != "style" and (text := _text(element)):
        yield pictures.words(text)


def _text(element: Element) -> str:
    return " ".join(" ".join(element.itertext()).split())
