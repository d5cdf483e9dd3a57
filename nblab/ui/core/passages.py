"""Text, tables and sparklines as plain values. Each becomes HTML in the page, or still figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, Protocol

import ipywidgets
import numpy as np

from nblab.ui.core import bundler, theme
from nblab.ui.core.plots import Key


class Passage(Protocol):
    def html(self) -> str: ...

    def figures(self, pictures: Any) -> Iterator[Any]:
        """`pictures` is `nblab.sharing.pictures`, which is too slow to import before its use."""


@dataclass
class Heading:
    """A title, with some words or a legend beside it."""

    title: str
    beside: str = ""
    key: Key = field(default_factory=list)

    def html(self) -> str:
        legend = "".join(
            f'<span class="nblab-key"><i class="{shape}" style="color:{colour}"></i>'
            f"{escape(name)}</span>"
            for name, colour, shape in self.key
        )
        title, beside = escape(self.title), escape(self.beside) + legend
        return f'<div class="nblab-heading"><b>{title}</b><span>{beside}</span></div>'

    def figures(self, pictures: Any) -> Iterator[Any]:
        yield pictures.words(self.beside, self.title)


@dataclass
class Paragraph:
    """What stands between backticks is code, if `has_code` is set."""

    text: str
    has_code: bool = False
    alert: bool = False

    def _pieces(self) -> list[str]:
        return self.text.split("`") if self.has_code else [self.text]

    def html(self) -> str:
        pieces = enumerate(map(escape, self._pieces()))
        text = "".join(f"<code>{piece}</code>" if n % 2 else piece for n, piece in pieces)
        text = text.replace("\n", "<br>")
        return f'<div role="alert">{text}</div>' if self.alert else f"<p>{text}</p>"

    def figures(self, pictures: Any) -> Iterator[Any]:
        yield pictures.words("".join(self._pieces()))


@dataclass
class Code:
    text: str

    def html(self) -> str:
        return f"<code>{escape(self.text)}</code>"

    def figures(self, pictures: Any) -> Iterator[Any]:
        yield pictures.words(self.text)


@dataclass
class TextTable:
    """A cell that is None is a gap. `style` is a CSS class."""

    header: Sequence[str | None]
    rows: Sequence[Sequence[str | None]]
    style: str = ""

    def html(self) -> str:
        def line(tag: str, texts: Sequence[str | None]) -> str:
            cells = ("<i>gap</i>" if text is None else escape(text) for text in texts)
            return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>" * bool(texts)

        lines = "\n".join([line("th", self.header), *(line("td", row) for row in self.rows)])
        return f'<div class="scroll"><table class="{self.style}">{lines}</table></div>'

    def figures(self, pictures: Any) -> Iterator[Any]:
        rows = self.header, *self.rows
        yield pictures.table([["gap" if text is None else text for text in row] for row in rows])


@dataclass
class Sparkline:
    """A line through some `heights` from 0 to 1, or with `tips`, a bar for each.

    `ends` are written under it, and `remark` beside its title.
    """

    title: str
    remark: str
    heights: np.ndarray
    ends: Sequence[str]
    tips: Sequence[str] | None = None

    def html(self) -> str:
        known = [(x, y) for x, y in enumerate(self.heights.tolist()) if not np.isnan(y)]
        if self.tips is None:
            shape = f'<polyline points="{" ".join(f"{x},{1 - y:.3f}" for x, y in known)}"/>'
        else:
            shape = "".join(
                f'<rect x="{x + 0.04}" y="{1 - y:.3f}" width="0.92" height="{y:.3f}">'
                f"<title>{escape(self.tips[x])}</title></rect>"
                for x, y in known
            )
        return (
            f"<figure><figcaption>{escape(self.title)}<small>{self.remark}</small></figcaption>"
            f'<svg viewBox="0 0 {len(self.heights)} 1" preserveAspectRatio="none">{shape}</svg>'
            f"<div>{''.join(f'<small>{escape(end)}</small>' for end in self.ends)}</div></figure>"
        )

    def figures(self, pictures: Any) -> Iterator[Any]:
        under = ", ".join(filter(None, [" to ".join(self.ends), self.remark]))
        title, under = pictures.shortened(self.title, 30), pictures.shortened(under, 38)
        figure, axes = pictures.chart(title, across=under, width=245, height=120)
        draw = axes.plot if self.tips is None else axes.bar
        draw(range(len(self.heights)), self.heights, color=theme.BLUE)
        axes.set(xticks=[], yticks=[])
        yield figure


@dataclass
class Group:
    """Passages that the CSS class `style` lays out."""

    style: str
    passages: Sequence[Passage]

    def html(self) -> str:
        return f'<div class="{self.style}">{"".join(each.html() for each in self.passages)}</div>'

    def figures(self, pictures: Any) -> Iterator[Any]:
        for each in self.passages:
            yield from each.figures(pictures)


class Document(ipywidgets.HTML):
    """A widget that shows passages, with a style sheet from `widgets/` if one is named."""

    def __init__(self, *passages: Passage, css: str = "") -> None:
        super().__init__()
        self._css = css and f"<style>{bundler.style(css)}</style>"
        self.show(*passages)

    def show(self, *passages: Passage) -> None:
        self.passages = passages
        self.value = self._css + "".join(each.html() for each in passages)

    def picture(self) -> list[Any]:
        from nblab.sharing import pictures

        return [figure for each in self.passages for figure in each.figures(pictures)]
