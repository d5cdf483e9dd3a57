"""What the page needs to draw the open tab. Its size does not grow with the rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nblab.ui.core import plots, theme
from nblab.ui.core.controls import Control, value_menu
from nblab.ui.explorer.exploration import Exploration
from nblab.ui.explorer.plot_columns import Floats, PlotColumn

Picture = dict[str, Any]

SHADES = 32
STRIPS = 1_000
HINT = "Drag across a plot to select rows; click it to clear."
SERIES, PAIR = "the series", ("the first plot", "the second plot")

# Viridis without its darkest stop, which a dark theme would swallow.
AMOUNTS = theme.shades(np.linspace(0, 1, SHADES), theme.SEQUENTIAL[1:])
ERRORS = theme.shades(np.linspace(0, 1, SHADES), ["#a9bccb", theme.ORANGE, theme.RED])


def scatter(exploration: Exploration) -> Picture:
    return _brushable(exploration, PAIR, exploration.columns, exploration.columns)


def pca(exploration: Exploration) -> Picture:
    components = exploration.choice.components
    if len(components.columns) < 2:
        return {"caption": "Principal components need two inputs that are numbers and vary."}
    picture = _brushable(exploration, ["PCA"], [], [])
    picture["shares"] = [[f"{i}", s] for i, s in enumerate(components.shares[:10].tolist(), 1)]
    used = f"From {len(components.columns):,} inputs that are numbers, each standardized."
    return picture | {"caption": f"{used} {picture['caption']}"}


def series(exploration: Exploration) -> Picture:
    columns = exploration.columns
    return _brushable(exploration, [SERIES], [c for c in columns if not c.is_text], columns)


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


def plots_of(exploration: Exploration) -> tuple[plots.Key, list[plots.Plot]]:
    """The legend and the plots of the open tab, or those of Scatter if it has none."""
    names = {"Series": [SERIES], "PCA": ["PCA"]}.get(exploration.tab, PAIR)
    legend, shades = _colouring(exploration)
    palette = legend["palette"]
    key = dict(zip(legend.get("key", ()), palette, strict=False))
    if "ends" in legend and (column := exploration.colour):
        key = {f"low {column.name}": palette[0], f"high {column.name}": palette[-1]}
    shown = [_plot(exploration, name, palette, shades) for name in names]
    return [(name, colour, "dot") for name, colour in key.items()], shown


def _brushable(
    exploration: Exploration, names: Sequence[str], *offers: list[PlotColumn]
) -> Picture:
    """Some plots with their menus and brushes. `offers` are the choices for the two axes."""
    legend, shades = _colouring(exploration)
    selection, shown = exploration.selection, []
    for name in names:
        axes, plot = exploration.axes(name), _plot(exploration, name, legend["palette"], shades)
        menus = [_menu("", *each) if each[0] else None for each in zip(offers, axes, strict=True)]
        box = selection.box if selection and selection.axes == axes else None
        shown.append({"name": name, "series": name == SERIES, "menus": menus, "box": box})
        shown[-1] |= plot.scene() | {"marks": plot.marks}
    legend["menu"] = _menu("Colour", [None, *exploration.columns], exploration.colour)
    rows = len(exploration.table.frame)
    thinned = f" Dots are {len(shades):,} of {rows:,} rows, but a selection takes in all."
    return {"plots": shown, "dots": legend, "caption": HINT + thinned * (len(shades) < rows)}


def _menu(label: str, columns: Sequence[PlotColumn | None], chosen: PlotColumn | None) -> Control:
    pairs = [(column.position, column.name) if column else (-1, "none") for column in columns]
    return value_menu(label, label, pairs, chosen.position if chosen else -1)


def _plot(
    exploration: Exploration, name: str, palette: list[str], shades: np.ndarray
) -> plots.Plot:
    """Both axes run from 0 to 1. Rows that are not selected are grey and faint."""
    sample, selection, (x, y) = (
        exploration.table.sample,
        exploration.selection,
        exploration.axes(name),
    )
    is_series, marks = name == SERIES, []
    if is_series:
        line = outline(x.exact_places, y.exact_places)
        marks.append(plots.mark("line", *line, f"{theme.GREY}99", width=1.2))
    places = np.column_stack([(c.exact_places if is_series else c.places)[sample] for c in (x, y)])
    chosen = selection.mask[sample] if selection else np.ones(len(sample), bool)
    colours, grey = [*palette, theme.GREY], np.full(len(sample), len(palette))
    radius = 1.8 if is_series or len(sample) > 1500 else 3
    for rows, numbers, opacity in ((~chosen, grey, 0.2), (chosen, shades, 0.8)):
        dots = plots.scatter(places[rows], numbers[rows], colours, radius=radius, opacity=opacity)
        marks.append(dots)
    across, up = (
        plots.named_axis(c.name, 0, 1, dict(c.ticks)) | {"categories": bool(c.labels)}
        for c in (x, y)
    )
    return plots.Plot(across, up, marks)


def _colouring(exploration: Exploration) -> tuple[Picture, np.ndarray]:
    """The legend, and each dot's number in its palette. A gap's is one past the last."""
    sample, column = exploration.table.sample, exploration.colour
    if column is None:
        return {"palette": [theme.BLUE], "key": []}, np.zeros(len(sample))
    most, is_error = len(theme.CLASSES), column is exploration.error
    if column.is_text or (0 < len(column.labels) <= most and not is_error):
        key, shades = column.labels, column.bins[sample]
        gaps = shades == len(key)
        if len(key) > most:
            key, shades = [*key[: most - 1], "the rest"], np.minimum(shades, most - 1)
        legend = {"palette": theme.colours(len(key)), "key": key}
    else:
        shares = column.shares[sample]
        gaps, shades = np.isnan(shares), np.rint(np.nan_to_num(shares) * (SHADES - 1))
        ends = [column.text(end) for end in column.extent]
        legend = {"palette": ERRORS if is_error else AMOUNTS, "ends": ends}
    return legend, np.where(gaps, len(legend["palette"]), shades)
