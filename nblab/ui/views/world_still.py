"""The last moment of a clip, drawn with matplotlib for a notebook that has no kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from nblab.sharing import pictures
from nblab.ui.core import still_renderer
from nblab.ui.core.plots import Key


def last_moment(
    stage: Sequence[float], title: str, key: Key, caption: str, frame: dict[str, Any]
) -> Figure:
    figure, axes = still_renderer.page(title, key, caption, 560)
    for mark in frame.get("marks", ()):
        still_renderer.draw_mark(axes, mark)
    looks = frame["clip"]["looks"]
    places = np.frombuffer(frame["clip"]["tracks"], np.float32).reshape(-1, len(looks), 5)[-1]
    for (kind, named, text), (x0, y0, x1, y1, width) in zip(looks, places.tolist(), strict=True):
        colour = {"ink": pictures.FAINT, "paper": "white"}.get(named, named)
        look: dict[str, Any] = {"color": colour, "linewidth": 0, "zorder": 3}
        if kind == "label":
            axes.text(x0, y0, text, ha="right", va="center", **still_renderer.SMALL)
            continue
        start, end = complex(x0, y0), complex(x1, y1)
        side = 0.5j * width * np.exp(1j * np.angle(end - start))
        corners = np.array([start + side, end + side, end - side, start - side])
        axes.fill(corners.real, corners.imag, **look)
        for centre in ((x0, y0), (x1, y1)) if kind == "rod" else ():
            axes.add_patch(Circle(centre, width / 2, **look))
    axes.set(xlim=stage[:2], ylim=stage[2:], aspect="equal")
    axes.set_axis_off()
    return figure
