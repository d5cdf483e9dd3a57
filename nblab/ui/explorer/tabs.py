"""What the page needs to draw the open tab. Its size does not grow with the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, to_hex

from nblab.ui.core import theme
from nblab.ui.explorer.exploration import Exploration
from nblab.ui.explorer.plot_columns import Floats, PlotColumn

Picture = dict[str, Any]

SHADES = 32
GAP = 255
STRIPS = 1_000
HINT = "Drag across a plot to select rows; click it to clear."


def _ramp(*stops: str) -> list[str]:
    return [to_hex(c) for c in LinearSegmentedColormap.from_list("", stops, SHADES)(range(SHADES))]


# Viridis without its darkest stop, which a dark theme would swallow.
AMOUNTS = _ramp(*theme.SEQUENTIAL[1:])
ERRORS = _ramp("#a9bccb", theme.ORANGE, theme.RED)


def palette_of(exploration: Exploration, column: PlotColumn) -> list[str]:
    """The shades of a column of numbers, from low to high."""
    return ERRORS if column is exploration.error else AMOUNTS


def scatter(exploration: Exploration) -> Picture:
    options = _options(exploration.columns)
    names = ("the first plot", "the second plot")
    return _with_dots(exploration, [_plot(exploration, name, options, options) for name in names])


def pca(exploration: Exploration) -> Picture:
    components = exploration.choice.components
    if len(components.columns) < 2:
        return {"caption": "Principal components need two inputs that are numbers and vary."}
    picture = _with_dots(exploration, [_plot(exploration, "PCA")])
    picture["shares"] = [[f"{i}", s] for i, s in enumerate(components.shares[:10].tolist(), 1)]
    used = f"From {len(components.columns):,} inputs that are numbers, each standardized."
    return picture | {"caption": f"{used} {picture['caption']}"}


def series(exploration: Exploration) -> Picture:
    columns = exploration.columns
    plot = _plot(
        exploration,
        "the series",
        _options([c for c in columns if not c.is_text]),
        _options(columns),
    )
    x, y = exploration.axes("the series")
    xs, ys = outline(x.exact_places, y.exact_places)
    plot["line"] = {"xs": _packed(xs), "ys": _packed(ys), "colour": f"{theme.GREY}99"}
    plot["xs"], plot["ys"] = (_packed(c.exact_places[exploration.table.sample]) for c in (x, y))
    return _with_dots(exploration, [plot])


def outline(xs: Floats, ys: Floats) -> tuple[Floats, Floats]:
    """A line through points from left to right, thinned so that no peak or trough is lost."""
    known = ~np.isnan(xs + ys)
    if not known.all():
        xs, ys = xs[known], ys[known]
    if len(xs) <= 2 * STRIPS:
        order = np.argsort(xs, kind="stable")
        return xs[order], ys[order]
    strips = (xs * STRIPS).astype(np.intp)
    low, high = np.full(STRIPS, np.inf, ys.dtype), np.full(STRIPS, -np.inf, ys.dtype)
    np.minimum.at(low, strips, ys)
    np.maximum.at(high, strips, ys)
    filled = np.flatnonzero(np.isfinite(low))
    return np.repeat((filled + 0.5) / STRIPS, 2), np.stack([low, high], 1)[filled].ravel()


def correlations(exploration: Exploration) -> Picture:
    choice, sample = exploration.choice, exploration.table.sample
    shown = [c for c in exploration.cards if c in choice.inputs] + choice.targets[:4]
    shown = [c for c in shown if not c.is_text or len(c.labels) == 2]
    if len(shown) < 2:
        return {"caption": "Correlations need two chosen columns of numbers, dates or two classes."}
    matrix = pd.DataFrame({c.position: c.exact_places[sample] for c in shown}).corr().to_numpy()
    rows = len(exploration.table.frame)
    among = f", from {len(sample):,} of {rows:,} rows" if len(sample) < rows else ""
    return {
        "names": [f"{c.name} = {c.labels[1]}" if c.is_text else c.name for c in shown],
        "positions": [column.position for column in shown],
        "matrix": [[None if np.isnan(r) else r for r in row] for row in matrix.tolist()],
        "colours": [theme.NEGATIVE, theme.POSITIVE],
        "caption": f"Pearson's r{among}: blue is positive. Click a cell to plot the pair.",
    }


TABS: dict[str, Callable[[Exploration], Picture]] = {
    "Scatter": scatter,
    "Correlations": correlations,
    "PCA": pca,
    "Series": series,
}


def _options(columns: list[PlotColumn]) -> list[list[Any]]:
    return [[column.position, column.name] for column in columns]


def _packed(places: Floats) -> bytes:
    return places.astype("<f4").tobytes()


def _plot(exploration: Exploration, name: str, across: Any = None, up: Any = None) -> Picture:
    axes, selection = exploration.axes(name), exploration.selection
    plot: Picture = {"name": name}
    plot["box"] = selection.box if selection and selection.axes == axes else None
    for axis, column, options in zip("xy", axes, (across, up), strict=True):
        plot[f"{axis}s"] = _packed(column.places[exploration.table.sample])
        plot[axis] = {
            "name": column.name,
            "ticks": [list(tick) for tick in column.ticks],
            "named": bool(column.labels),
            "options": options,
            "chosen": column.position,
        }
    return plot


def _with_dots(exploration: Exploration, plots: list[Picture]) -> Picture:
    """The plots, and how the rows that all of them show are coloured."""
    sample, colour, selection = exploration.table.sample, exploration.colour, exploration.selection
    dots = _colouring(exploration, colour) | {
        "selected": selection and selection.mask[sample].tobytes(),
        "options": [[-1, "none"], *_options(exploration.columns)],
        "chosen": colour.position if colour else -1,
    }
    rows = len(exploration.table.frame)
    thinned = f" Dots are {len(sample):,} of {rows:,} rows, but a selection takes in all."
    return {"plots": plots, "dots": dots, "caption": HINT + thinned * (len(sample) < rows)}


def _colouring(exploration: Exploration, column: PlotColumn | None) -> Picture:
    sample = exploration.table.sample
    if column is None:
        return {"palette": [theme.BLUE], "key": [], "shades": bytes(len(sample))}
    most = len(theme.CLASSES)
    if column.is_text or (0 < len(column.labels) <= most and column is not exploration.error):
        key, shades = column.labels, column.bins[sample]
        gaps = shades == len(key)
        if len(key) > most:
            key, shades = [*key[: most - 1], "the rest"], np.minimum(shades, most - 1)
        colouring = {"palette": theme.colours(len(key)), "key": key}
    else:
        shares = column.shares[sample]
        gaps, shades = np.isnan(shares), np.rint(np.nan_to_num(shares) * (SHADES - 1))
        palette = palette_of(exploration, column)
        colouring = {"palette": palette, "ends": [column.text(end) for end in column.extent]}
    return colouring | {"shades": np.where(gaps, GAP, shades).astype(np.uint8).tobytes()}
