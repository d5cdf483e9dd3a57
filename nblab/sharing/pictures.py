"""Still pictures, drawn with Matplotlib: the makings of one, and a sheet of them as PNG or SVG.

Sizes are in a page's pixels. Nothing here touches pyplot or its settings, so any thread may draw.
"""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, NullFormatter
from PIL import Image

INK, FAINT, RULE, PAPER = "#222222", "#666666", "#dddddd", "#ffffff"
SMALL, NORMAL, LARGE = 8, 9, 13
"""Sizes of type, in points."""

SHARPNESS = 1.5
"""A PNG's pixels for each of the page's."""

SHAPES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.5},
    "dash": {"linewidth": 1, "linestyle": "--"},
    "dot": {"linestyle": "", "marker": "o", "markeredgecolor": "white", "markeredgewidth": 0.4},
    "ring": {"linestyle": "", "marker": "o", "markerfacecolor": "white"},
}
"""How Matplotlib draws each kind of mark, in a plot and in its legend."""

_INCH = 96
_WIDEST, _TEXT_WIDTH, _GAP, _MARGIN = 1240, 760, 8, 12
_LINE, _LETTER = 19, 6.6
_MOST_LINES = 16
_OWN_ROW = "a row to itself"

# A label in a script that the font lacks is drawn as boxes. That is no reason for a red warning.
warnings.filterwarnings("ignore", "(Glyph .* missing|Matplotlib currently does not support)")


def blank(width: float = 380, height: float = 290, **options: Any) -> Figure:
    """An empty white figure."""
    return Figure((width / _INCH, height / _INCH), _INCH, facecolor=PAPER, **options)


def chart(
    title: str = "",
    key: Mapping[str, str] | None = None,
    *,
    across: str = "",
    up: str = "",
    width: float = 380,
    height: float = 290,
    shapes: Mapping[str, str] | None = None,
) -> tuple[Figure, Axes]:
    """A figure with quiet axes under a title.

    `key` gives each name in the legend its colour. It has a dot, unless `shapes` names another of
    `SHAPES` for it.
    """
    figure = blank(width, height, layout="constrained")
    axes = figure.add_subplot(facecolor=PAPER)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    axes.tick_params(which="both", length=0, labelsize=SMALL, labelcolor=FAINT)
    axes.set_axisbelow(True)
    axes.set_xlabel(across, color=FAINT, size=SMALL)
    axes.set_ylabel(up, color=FAINT, size=SMALL)
    figure.suptitle(title, x=0.01, ha="left", size=NORMAL, weight="bold", color=INK)
    if key:
        names = [shortened(name, 22) for name in key]
        marks = [
            Line2D([], [], color=colour, markersize=5, **SHAPES[(shapes or {}).get(name, "dot")])
            for name, colour in key.items()
        ]
        tight: Any = {
            "handlelength": 1.6,
            "handletextpad": 0.4,
            "columnspacing": 0.8,
            "borderpad": 0,
            "borderaxespad": 0.3,
        }
        widths, room = [24 + 0.9 * _LETTER * len(name) for name in names], width - 50
        fitting = len(names) if sum(widths) < room else max(1, int(room / max(widths)))
        place: Any = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": fitting}
        axes.legend(marks, names, frameon=False, fontsize=SMALL, labelcolor=FAINT, **place, **tight)
    return figure, axes


def shortened(text: object, letters: int) -> str:
    """On one line, and cut with an ellipsis if it is longer.

    >>> shortened("flipper length", 8)
    'flipper…'
    """
    line = " ".join(str(text).split())
    return line if len(line) <= letters else line[: letters - 1] + "…"


def _page(height: float, width: float = _TEXT_WIDTH) -> tuple[Figure, Any]:
    """A figure for text, and what writes on it, in pixels from the top left."""
    figure = blank(width, height)
    figure.set_label(_OWN_ROW)

    def write(x: float, y: float, text: str, **style: Any) -> None:
        style = {"size": SMALL, "color": INK, "va": "baseline", **style}
        figure.text((4 + x) / width, 1 - y / height, text, **style)

    return figure, write


def words(text: str, title: str = "") -> Figure:
    """A few lines of text, under a title."""
    lines = [line for part in text.splitlines() for line in textwrap.wrap(part[:4000], 118)]
    lines = lines[:_MOST_LINES] + ["…"] * (len(lines) > _MOST_LINES)
    figure, write = _page(_LINE * max(1, len(lines) + bool(title)))
    write(0, 14, shortened(title, 90), size=NORMAL, weight="bold")
    for number, line in enumerate(lines, bool(title)):
        write(0, 14 + _LINE * number, line, color=FAINT)
    return figure


def tiles(figures: Mapping[str, str], remark: str = "") -> Figure:
    """Large figures side by side, each under its caption."""
    figure, write = _page(44 + _LINE * bool(remark))
    left = 0.0
    for caption, value in figures.items():
        write(left, 13, caption, color=FAINT)
        write(left, 36, value, size=LARGE)
        left += 30 + _LETTER * max(len(caption), 1.7 * len(value))
    write(0, 39 + _LINE, shortened(remark, 118), color=FAINT)
    return figure


def table(rows: Sequence[Sequence[str]]) -> Figure:
    """Rows of text under the first, as many and as wide as there is room for."""
    cells = [[shortened(cell, 36) for cell in row] for row in rows[: _MOST_LINES + 1]]
    lefts = [0.0]
    for place in range(max(map(len, cells))):
        right = lefts[-1] + 18 + _LETTER * max(len(row[place]) for row in cells if row[place:])
        if right > _WIDEST - 140:
            cells[0][place:] = ["…"]
            cells[1:] = [row[:place] for row in cells[1:]]
            break
        lefts.append(right)
    cells += [[f"and {len(rows) - len(cells):,} more"]] * (len(rows) > len(cells))
    height, width = _LINE * len(cells) + 8, max(lefts[-1] + 20, 120)
    figure, write = _page(height, width)
    for number, row in enumerate(cells):
        for left, cell in zip(lefts, row, strict=False):
            write(
                left, 14 + _LINE * number + 3 * bool(number), cell, color=INK if number else FAINT
            )
    under = 1 - (_LINE + 1) / height
    figure.add_artist(Line2D([0, lefts[-1] / width], [under, under], color=RULE, lw=0.75))
    return figure


class Montage:
    """Figures laid out in rows, like words on a page."""

    def __init__(self, figures: Iterable[Figure]) -> None:
        self.figures = list(figures)
        self._placed: list[tuple[Figure, int, int]] = []
        left = top = bottom = right = _MARGIN
        full = False
        for figure in self.figures:
            width, height = map(math.ceil, figure.get_size_inches() * _INCH)
            alone = figure.get_label() == _OWN_ROW
            if self._placed and (full or alone or left + width > _WIDEST):
                left, top = _MARGIN, bottom + _GAP
            self._placed.append((_as_written(figure), left, top))
            right, bottom = max(right, left + width), max(bottom, top + height)
            left, full = left + width + _GAP, alone
        self.width, self.height = right + _MARGIN, bottom + _MARGIN

    def png(self) -> bytes:
        """Pillow writes RGBA from the array itself, where RGB would need a copy."""
        paper = np.full((_sharp(self.height), _sharp(self.width), 4), 255, np.uint8)
        for figure, left, top in self._placed:
            _paint(figure, paper[_sharp(top) :, _sharp(left) :])
        file = io.BytesIO()
        Image.fromarray(paper).save(file, "png")
        return file.getvalue()

    def svg(self) -> str:
        """Letters are outlines, so that it looks the same wherever it is opened."""
        parts = []
        for figure, left, top in self._placed:
            drawn = _outlined(figure)
            # Matplotlib repeats each label in a comment, which a label could end early.
            drawn = re.sub(r"<!--.*?-->|<metadata>.*?</metadata>", "", drawn, flags=re.DOTALL)
            parts.append(drawn[drawn.index("<svg") :].replace("<svg", f'<svg x="{left}" y="{top}"'))
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{self.height}" '
            f'viewBox="0 0 {self.width} {self.height}">\n'
            f'<rect width="100%" height="100%" fill="{PAPER}"/>\n{"".join(parts)}</svg>\n'
        )

    def __repr__(self) -> str:
        return f"<Montage of {len(self._placed)} figures, {self.width} × {self.height}>"


def _sharp(length: int) -> int:
    return round(length * SHARPNESS)


def _paint(figure: Figure, paper: np.ndarray) -> None:
    """At the top left. It takes one pass, not `savefig`'s two, and the figure keeps no pixels."""
    own_canvas, own_dpi = figure.canvas, figure.dpi
    canvas = FigureCanvasAgg(figure)
    figure.set_dpi(_INCH * SHARPNESS)
    renderer = canvas.get_renderer()
    try:
        canvas.draw()
        pixels = np.asarray(renderer.buffer_rgba())
        paper[: len(pixels), : pixels.shape[1]] = pixels
    finally:
        figure.set_canvas(own_canvas)
        figure.set_dpi(own_dpi)
        # Every label holds on to the renderer, and a figure is a cycle that waits long for the
        # collector, which does not know the pixels' size. So the renderer is made anew, tiny.
        RendererAgg.__init__(renderer, 1, 1, renderer.dpi)


def _outlined(figure: Figure) -> str:
    file = io.StringIO()
    whole = figure.bbox_inches  # whatever the user's own settings say about cropping
    figure.savefig(file, format="svg", dpi=_INCH * SHARPNESS, bbox_inches=whole)
    return file.getvalue()


def _as_written(figure: Figure) -> Figure:
    """Matplotlib would take a label such as "$5 to $10" for a formula."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_formatter(), LogFormatter):  # It writes formulas.
                axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
    return figure
