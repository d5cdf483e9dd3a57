"""The explorer's picture, for a notebook with no kernel: its choices, warnings and rows."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.figure import Figure

from nblab.sharing import pictures
from nblab.ui.core import theme
from nblab.ui.explorer.exploration import Exploration
from nblab.ui.explorer.plot_columns import MOST_DOTS, PlotColumn
from nblab.ui.explorer.tabs import palette_of

_PLOTS = {"Series": ["the series"], "PCA": ["PCA"]}


def figures(exploration: Exploration) -> list[Figure]:
    choice, selection = exploration.choice, exploration.selection
    rows = len(choice.data)
    said = f"{rows:,} rows" + (f", {len(selection.rows):,} of them selected" if selection else "")
    for role, columns in (("Target", choice.targets), ("Inputs", choice.inputs)):
        names = ", ".join(column.name for column in columns[:100]) or "none"
        said += f"\n{role}: {pictures.shortened(names, 220)}"
    some = np.linspace(0, rows - 1, min(rows, MOST_DOTS)).astype(int)
    strength = np.where(np.isin(some, selection.rows), 1, 0.15) if selection else 0.8
    colours, key = _colours(exploration, some)
    colours[:, 3] = strength
    plots = _PLOTS.get(exploration.tab, ["the first plot", "the second plot"])
    dots = [_dots(*exploration.axes(plot), some, colours, key) for plot in plots]
    warned = [pictures.words(line, "Warning") for line in choice.warnings]
    return [pictures.words(said, "Explorer"), *warned, *dots]


def _colours(exploration: Exploration, rows: Any) -> tuple[Any, dict[str, str]]:
    if (column := exploration.colour) is None:
        return to_rgba_array([theme.BLUE] * len(rows)), {}
    if column.labels and column is not exploration.error:
        palette = theme.colours(len(column.labels))
        slots = np.nan_to_num(column.exact_places[rows] * len(palette), nan=-1).astype(int)
        key = dict(zip(column.labels, palette, strict=True))
        return to_rgba_array([*palette, theme.GREY])[slots], key
    palette = palette_of(exploration, column)
    ramp = LinearSegmentedColormap.from_list("", palette).with_extremes(bad=theme.GREY)
    key = {f"low {column.name}": palette[0], f"high {column.name}": palette[-1]}
    return ramp(column.shares[rows]), key


def _dots(x: PlotColumn, y: PlotColumn, rows: Any, colours: Any, key: dict[str, str]) -> Figure:
    names = [pictures.shortened(column.name, 40) for column in (x, y)]
    figure, axes = pictures.chart("", key, across=names[0], up=names[1], width=440, height=320)
    axes.scatter(x.places[rows], y.places[rows], 14 if len(rows) < 1000 else 4, colours, lw=0)
    for axis, column in ((axes.xaxis, x), (axes.yaxis, y)):
        texts = [pictures.shortened(text, 12) for _, text in column.ticks]
        axis.set_ticks([place for place, _ in column.ticks], texts)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return figure
