"""The canvas as a Matplotlib figure, for a notebook that is read with no kernel."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, FancyBboxPatch, Rectangle

from nblab.sharing import pictures
from nblab.ui.core import theme
from nblab.ui.editor.placement import HEIGHT, WIDTH

_WIDEST, _TALLEST, _MARGIN = 760, 520, 30
_TONES = {
    **dict.fromkeys(("layer", "blue"), theme.BLUE),
    **dict.fromkeys(("data", "step", "green"), theme.GREEN),
    **dict.fromkeys(("teacher", "optimizer", "orange"), theme.ORANGE),
    **dict.fromkeys(("monitor", "pink"), theme.PINK),
    "red": theme.RED,
    "ink": pictures.INK,
}
_FAMILIES = {"sans": "sans-serif", "serif": "serif", "mono": "monospace"}


def still(scene: dict[str, Any]) -> Figure:
    blocks = {block["id"]: block for block in scene["blocks"]}
    xs, ys = (
        [b[axis] + end for b in blocks.values() for end in (0, b.get(side, usual))] or [0]
        for axis, side, usual in (("x", "width", WIDTH), ("y", "height", HEIGHT))
    )
    width, height = (max(each) - min(each) + 2 * _MARGIN for each in (xs, ys))
    scale = min(0.85, _WIDEST / width, _TALLEST / height)
    figure = pictures.blank(max(scale * width, 1), max(scale * height, 1))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(
        xlim=(min(xs) - _MARGIN, max(xs) + _MARGIN), ylim=(max(ys) + _MARGIN, min(ys) - _MARGIN)
    )
    axes.axis("off")

    def middles(*keys: str) -> list[list[float]]:
        return [[blocks[k][a] + half for k in keys] for a, half in (("x", 55), ("y", 25))]

    for tie in (each for each in scene["ties"] if blocks.keys() >= set(each)):
        axes.plot(*middles(*tie), ":", color=pictures.FAINT, lw=scale, zorder=0)
    for wire in scene["wires"]:
        start, end = zip(*middles(wire["from"], wire["to"]), strict=True)
        bend = 0 if end[0] > start[0] else -0.8
        arrow = {"arrowstyle": "-", "color": pictures.RULE if wire["off"] else pictures.FAINT}
        arrow["connectionstyle"] = f"arc3,rad={bend}"
        axes.annotate("", end, start, arrowprops=arrow, zorder=1)
    for block in blocks.values():
        (_note if block["role"] == "note" else _card)(axes, block, scale)
    return figure


def _card(axes: Any, block: dict[str, Any], scale: float) -> None:
    x, y, tone = block["x"], block["y"], _TONES.get(block["role"], theme.GREY)
    edge = theme.RED if block["wrong"] else tone
    for fill in (pictures.PAPER, f"{tone}1c"):
        shape = (x + 8, y + 8), WIDTH - 16, HEIGHT - 16, "round,pad=8"
        axes.add_patch(FancyBboxPatch(*shape, fc=fill, ec=edge, lw=scale, zorder=2))
    for text, down, weight in ((block["title"], 21, "bold"), (block.get("detail"), 39, "normal")):
        style = {"ha": "center", "size": scale * pictures.SMALL, "weight": weight}
        axes.text(x + WIDTH / 2, y + down, pictures.shortened(text or "", 16), **style)


def _note(axes: Any, note: dict[str, Any], scale: float) -> None:
    x, y, tone = note["x"], note["y"], _TONES.get(note["colour"], theme.GREY)
    if note["kind"] == "Label":
        font = {"family": _FAMILIES[note["font"]], "size": 0.72 * scale * note["font_size"]}
        font |= {"weight": 700 if note["bold"] else 400}
        font |= {"style": "italic" if note["italic"] else "normal"}
        axes.text(x, y + note["font_size"], pictures.shortened(note["text"], 200), c=tone, **font)
        return
    width, height, dashes = note["width"], note["height"], "--" if note["dashed"] else "-"
    if note["kind"] == "Line":
        arrow = {"arrowstyle": "->" if note["arrow"] else "-", "color": tone, "ls": dashes}
        axes.annotate("", (x + width, y + height), (x, y), arrowprops=arrow)
        return
    looks: dict[str, Any] = {
        "fc": f"{tone}12" if note["filled"] else "none",
        "ec": tone,
        "ls": dashes,
        "zorder": 0,
    }
    box = Rectangle((x, y), width, height, **looks)
    ellipse = Ellipse((x + width / 2, y + height / 2), width, height, **looks)
    axes.add_patch(box if note["kind"] == "Box" else ellipse)
