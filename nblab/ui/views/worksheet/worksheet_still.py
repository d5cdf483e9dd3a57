"""The worksheet as a picture, for a notebook that is read with no kernel."""

import textwrap
from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Circle, PathPatch
from matplotlib.path import Path

from nblab.sharing import pictures
from nblab.teaching.worksheet.page_layout import Section, ShownLine, WorksheetPage

_WIDTH, _LINE, _LETTERS = 860, 20, 104
_MOST_LINES, _LINES_A_STAGE = 150, 16
_TITLE: dict[str, Any] = {"size": 10, "weight": "bold", "color": pictures.INK}
_PROSE: dict[str, Any] = {"size": pictures.SMALL, "color": pictures.FAINT}
_MATHS: dict[str, Any] = {"size": pictures.NORMAL, "family": "DejaVu Serif", "color": pictures.INK}
_ALIGNED = {"start": "left", "middle": "center", "end": "right"}

Words = list[tuple[float, str, dict[str, Any]]]
"""What stands on one line: how far in, the text, and its style."""


def figures_of(page: WorksheetPage, diagram: dict[str, Any]) -> list[Figure]:
    """The net, and then a figure for each stage, so that none takes much memory to paint."""
    shrunk = min(1, _WIDTH / diagram["width"])
    height = 24 + shrunk * diagram["height"]
    figure = pictures.blank(_WIDTH, height)
    figure.text(0, 1 - 14 / height, page.title, **_TITLE)
    box = 0, 0, shrunk * diagram["width"] / _WIDTH, 1 - 24 / height
    _draw(figure.add_axes(box), diagram)
    return [figure, *map(_written, filter(None, _paragraphs(page)))]


def _written(lines: list[Words]) -> Figure:
    height = _LINE * len(lines) + 12
    figure = pictures.blank(_WIDTH, height)
    for number, words in enumerate(lines):
        for x, text, style in words:
            y = 1 - (_LINE * number + 14) / height
            figure.text(x / _WIDTH, y, text, va="baseline", **style)
    return figure


def _draw(axes: Any, diagram: dict[str, Any]) -> None:
    axes.set(xlim=(0, diagram["width"]), ylim=(diagram["height"], 0))
    axes.set_axis_off()
    radius = diagram["radius"]
    for wire in diagram["wires"]:
        path = Path(wire["points"], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        axes.add_patch(PathPatch(path, fill=False, ec=wire["colour"], lw=0.75 * wire["width"]))
    for unit in diagram["units"]:
        x, y, (*beside, anchor) = unit["x"], unit["y"], unit["beside"]
        axes.add_patch(Circle((x, y), radius, fc=pictures.PAPER, ec=pictures.FAINT))
        axes.text(x, y + 1, unit["number"], ha="center", va="center", **_MATHS)
        axes.text(*beside, unit["name"], ha=_ALIGNED[anchor], va="center", **_PROSE)


def _prose(text: str) -> Iterator[Words]:
    return ([(0, line, _PROSE)] for line in textwrap.wrap(text, 140))


def _paragraphs(page: WorksheetPage) -> Iterator[list[Words]]:
    """A long page keeps only the start of each stage: every view is saved with its picture."""
    stages = [list(_entries(section)) for section in page.sections]
    is_long = sum(len(entry) for entries in stages for entry in entries) > _MOST_LINES
    for section, entries in zip(page.sections, stages, strict=True):
        lines: list[Words] = []
        for number, entry in enumerate(entries):
            if is_long and len(lines) >= _LINES_A_STAGE:
                lines += _prose(f"… and {len(entries) - number} more. print(sheet) has them all.")
                break
            lines += entry
        yield [[(0, section.title, _TITLE)], *_prose(section.lead), *lines]
    yield list(_prose(page.closing))


def _entries(section: Section) -> Iterator[list[Words]]:
    """Each list of givens, and each worked row. A group's name goes with its first row."""
    for group, rows in section.groups:
        if rows[0].line.term is None:
            yield list(_labelled(group, [f"{row.given()}    " for row in rows]))
            continue
        name: Words = [(0, group, _PROSE | {"style": "italic"})]
        for number, row in enumerate(rows):
            yield [name] * bool(group and not number) + list(_worked(row))


def _worked(row: ShownLine) -> Iterator[Words]:
    symbol, first, *rest = [*row.texts(), ""]
    sides = [f"{symbol} = {first}", *(f" = {side}" for side in rest if side)]
    yield from _labelled(row.line.name, [*sides, f"    {row.remark()}".rstrip()])


def _labelled(label: str, parts: list[str]) -> Iterator[Words]:
    """Broken between parts where it can be."""
    lines = [""]
    for part in parts:
        if lines[-1] and len(lines[-1] + part) > _LETTERS:
            lines.append("")
        lines[-1] += part
    wrapped = [piece for line in lines for piece in textwrap.wrap(line, _LETTERS)]
    for number, line in enumerate(wrapped):
        beside = [(12, pictures.shortened(label, 20), _PROSE)] * (not number)
        yield [*beside, (140 + 24 * line.startswith(" "), line, _MATHS)]
