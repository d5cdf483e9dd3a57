"""The figures that stand in for a widget where there is no kernel.

A widget may draw itself, with a method `picture()` that returns a Matplotlib figure, a list of
them, or None. Any other is read off the screen: its plots, text, tables and settings.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

import bqplot
import ipywidgets
import numpy as np
from matplotlib.figure import Figure

from nblab.sharing import pictures
from nblab.ui.core import theme
from nblab.ui.core.formatting import error_text

_DASHES = {"solid": "-", "dashed": "--", "dotted": ":", "dash_dotted": "-."}


def figures_of(widget: Any) -> list[Figure]:
    """At least one figure, even of a widget that has nothing to show or cannot be drawn."""
    return parts_of(widget) or [pictures.words(f"{widget!r:.200}\nRun this cell to use it.")]


def parts_of(*widgets: Any) -> list[Figure]:
    """The figures of these widgets, in order. For a `picture` that is made of other views."""
    figures: list[Figure] = []
    found = [piece for widget in widgets for piece in _pieces(widget)]
    settings: list[str] = []
    for before, piece, after in zip([None, *found], found, [*found[1:], None], strict=False):
        if isinstance(piece, str):
            settings.append(piece)
            if not isinstance(after, str):
                figures.append(pictures.words("  ·  ".join(settings)))
                settings.clear()
        elif isinstance(piece, bqplot.Figure):
            heading = before if isinstance(before, Heading) else Heading(piece.title)
            figures.append(redrawn(piece, heading.title, heading.key))
        elif not isinstance(piece, Heading):
            figures.append(piece)
        elif not isinstance(after, bqplot.Figure):
            figures.append(pictures.words(piece.beside, piece.title))
    return figures


def shown_in(widget: Any) -> list[Any]:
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
        yield widget
    elif isinstance(widget, ipywidgets.HTML):
        yield from read(widget.value)
    elif isinstance(widget, ipywidgets.Box):
        for child in shown_in(widget):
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


def redrawn(plot: Any, title: str = "", key: dict[str, str] | None = None) -> Figure:
    """A bqplot figure's lines, dots, bars and labels, on the same axes."""
    height = str(plot.layout.height).removesuffix("px")
    tall = 30 + (int(height) if height.isdigit() else 260)
    figure, axes = pictures.chart(title, key, width=360, height=tall)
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


@dataclass
class Heading:
    """What `theme.heading` wrote."""

    title: str
    beside: str = ""
    key: dict[str, str] = field(default_factory=dict)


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


def read(html: str) -> Iterator[Heading | Figure]:
    """The parts of this HTML, top to bottom."""
    parser = _Parser()
    parser.feed(f"<div>{html}</div>")
    return _parts(parser.tree.close())


def _parts(element: Element) -> Iterator[Any]:
    if element.tag == "style":
        return
    if element.get("class") == "nblab-heading":
        title, beside = element
        marks = [(entry, entry[0].get("style", "")) for entry in beside if len(entry)]
        key = {_text(entry): style.removeprefix("color:") for entry, style in marks if style}
        yield Heading(_text(title), "" if key else _text(beside), key)
    elif element.tag == "table":
        if rows := [[_text(cell) for cell in row] for row in element.iter("tr")]:
            yield pictures.table(rows)
    elif element.tag == "figure" and element.find("svg") is not None:
        yield _small_plot(element)
    elif element.get("class") == "chain":
        yield pictures.words("Chain: " + " | ".join(map(_text, element.iter("span"))))
    elif any(child.tag in _BLOCKS for child in element):
        for child in element:
            yield from _parts(child)
    elif text := _text(element):
        yield pictures.words(text)


def _text(element: Element) -> str:
    return " ".join(" ".join(element.itertext()).split())


def _small_plot(element: Element) -> Figure:
    """A column's histogram or line. In the page it is an SVG of height 1, upside down."""
    title = pictures.shortened(element.findtext("figcaption", ""), 30)
    ends = " to ".join(_text(end) for end in element.findall("div/small"))
    ends += f", {gaps}" if (gaps := element.findtext("figcaption/small")) else ""
    figure, axes = pictures.chart(title, across=pictures.shortened(ends, 38), width=245, height=120)
    bars = [(float(bar.attrib["x"]), float(bar.attrib["height"])) for bar in element.iter("rect")]
    axes.bar([x for x, _ in bars], [height for _, height in bars], 0.92, color=theme.BLUE)
    for line in element.iter("polyline"):
        points = [point.split(",") for point in line.attrib["points"].split()]
        axes.plot([float(x) for x, _ in points], [1 - float(y) for _, y in points], c=theme.BLUE)
    axes.set(xticks=[], yticks=[])
    return figure
