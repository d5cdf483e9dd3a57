"""Reads the HTML of a panel back into headings, text, tables and small plots, for its picture."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

from matplotlib.figure import Figure

from nblab.sharing import pictures
from nblab.ui.core import theme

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
