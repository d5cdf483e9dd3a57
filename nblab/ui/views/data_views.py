"""What a `Data` shows in a cell, and the before-and-after panel of a pre-processing plugin."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from html import escape
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd

from nblab.data import Data, samples
from nblab.data.messages import counted
from nblab.data.plugins import Plugin
from nblab.data.preparation.diagnostics import briefly
from nblab.ui.core import bundler, theme
from nblab.ui.core.formatting import cell_text, error_text
from nblab.ui.core.panels import Panel
from nblab.ui.explorer.plot_columns import PlotColumn
from nblab.ui.views.part_views import part_panel

FIRST_ROWS = 5
MOST_COLUMNS = 30
MOST_PICTURES = 3
PREVIEW_ROWS = 2_000
SERIES_ROWS = 300


def data_view(data: Data) -> Panel:
    """The first rows, what is done to each column, the chain, and its last plugin's panel."""
    rows = ipywidgets.HTML(_styled(_heading(data) + _first_rows(data)))
    panel = Panel()
    treatment = _kept_current(panel, data.plugins, lambda: _treatment(data) + _chain(data))
    panel.fill(rows, treatment, *(plugin_panel(plugin, data) for plugin in data.plugins[-1:]))
    return panel


def plugin_panel(plugin: Plugin, data: Data | None = None) -> Panel:
    """A plugin's controls, and its effect on the data it is chained onto or else on an example."""
    own = plugin.data if data is None else data

    def draw() -> str:
        if own is not None:
            return _before_and_after(own, plugin)
        hint = "Chain it onto your own data, with |, to see what it does there."
        try:
            copy = plugin.copy()
            example = _example(copy) | copy
            return f"{_before_and_after(example, copy)}<p>This is an example. {hint}</p>"
        except (
            ValueError,
            LookupError,
            AttributeError,
            TypeError,
        ):  # It is made for other columns.
            return f"<p>{hint}</p>"

    pictures = Panel()
    pictures.fill(_kept_current(pictures, [plugin] if own is None else own.plugins, draw))
    return part_panel(plugin, pictures)


def _kept_current(panel: Panel, plugins: Iterable[Plugin], draw: Callable[[], str]) -> Any:
    """An HTML widget that is drawn again whenever one of `plugins` changes."""
    widget = ipywidgets.HTML()

    def redraw(event: str = "") -> None:
        try:
            widget.value = _styled(draw())
        except Exception as problem:  # noqa: BLE001 (a plugin may run any function of the user's)
            widget.value = _styled(f'<div role="alert">{escape(error_text(problem))}</div>')

    redraw()
    for plugin in plugins:
        panel.on_close(plugin.observe(redraw))
    return widget


def _styled(content: str) -> str:
    return (
        f'<style>{bundler.style("views/data.css")}</style><div class="nblab-data">{content}</div>'
    )


def _heading(data: Data) -> str:
    size = f"{counted(len(data), 'row')}, {counted(len(data.header), 'column')}"
    notes = "<br>".join(map(escape, briefly(data.notes)))
    return theme.heading(getattr(data.source, "name", "Data"), size) + (notes and f"<p>{notes}</p>")


def _table(header: Sequence[Any], rows: Iterable[Sequence[Any]], look: str) -> str:
    def line(tag: str, values: Sequence[Any]) -> str:
        texts = map(cell_text, values)
        cells = ("<i>gap</i>" if text is None else escape(text) for text in texts)
        return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f'<div class="scroll"><table class="{look}">{line("th", header)}{body}</table></div>'


def _first_rows(data: Data) -> str:
    first = data.frame.iloc[:FIRST_ROWS, :MOST_COLUMNS]
    cells = zip(first.index, *(series.array for _, series in first.items()), strict=True)
    return _table(["", *first.columns], cells, "rows")


def _treatment(data: Data) -> str:
    treatment = data.treatment()
    listed = treatment[(np.arange(len(treatment)) < MOST_COLUMNS) | (treatment["role"] == "target")]
    rows = [
        (name, row["role"], row["kind"], row["gaps"] or "", row["treatment"], _few(row["becomes"]))
        for name, row in listed.head(2 * MOST_COLUMNS).iterrows()
    ]
    table = _table(["column", "role", "kind", "gaps", "treatment", "becomes"], rows, "treatment")
    more = len(treatment) - len(rows)
    return table + (f"<p>and {more:,} more columns: see .treatment()</p>" if more else "")


def _few(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]}, … {names[-1]} ({len(names)})"


def _chain(data: Data) -> str:
    steps = [
        f'<span class="{"automatic" if plugin.automatic else "own"}" '
        f'title="{escape(repr(plugin)[:500])}">'
        f"{escape(type(plugin).__name__ if plugin.automatic else repr(plugin))}</span>"
        for plugin in data.chain()
    ]
    hint = "<small>Dashed steps are automatic.</small>"
    return f'<div class="chain"><b>Chain</b>{" | ".join(steps)}{hint}</div>'


def _example(plugin: Plugin) -> Data:
    """Data on which `plugin` has something to do."""
    if plugin.kinds == ("date",):
        return Data({"day": pd.date_range("2024-01-01", periods=366)})
    if not plugin.series:
        return samples.penguins()
    time = np.arange(SERIES_ROWS)
    level = 10 + time / 100 + np.sin(time / 12)
    price = level + np.random.default_rng(0).normal(0, 0.2, SERIES_ROWS)
    return Data({"price": price, "level": level}, target="level")


def _before_and_after(data: Data, plugin: Plugin) -> str:
    place = data.plugins.index(plugin)
    before, after = data.preview(place, PREVIEW_ROWS), data.preview(place + 1, PREVIEW_ROWS)
    series = any(step.series for step in data.plugins[: place + 1])
    untouched = _untouched(before, after)
    if untouched == set(before) == set(after):  # Only the rows differ, which shows in any column.
        untouched = set()
    aimed_at = [*map(str, plugin.columns or ()), *map(str, data.targets)]
    sides = []
    for title, frame in (("Before", before), ("After", after)):
        names = sorted((n for n in frame if n not in untouched), key=lambda n: n not in aimed_at)
        more = len(names) - MOST_PICTURES
        size = f"{counted(len(frame), 'row')}, {counted(frame.shape[1], 'column')}"
        sides += [f'<div class="{title.lower()}">', theme.heading(title, size)]
        sides += [_picture(frame[name], series) for name in names[:MOST_PICTURES]]
        sides += [f"<p>and {counted(more, 'more column')}</p>" if more > 0 else "", "</div>"]
    thinned = f"<p>From {PREVIEW_ROWS:,} of {len(data):,} rows.</p>" * (len(data) > PREVIEW_ROWS)
    return f'<div class="sides">{"".join(sides)}</div>{thinned}'


def _untouched(before: pd.DataFrame, after: pd.DataFrame) -> set[Hashable]:
    """The columns that hold the same values in the rows that both tables have."""
    first, second = (frame[~frame.index.duplicated()] for frame in (before, after))
    first, second = (frame.astype(object) for frame in first.align(second, join="inner"))
    return {name for name in first if first[name].equals(second[name])}


def _picture(series: "pd.Series[Any]", as_line: bool) -> str:
    """A column as a histogram, or as a line through its first rows."""
    as_line = as_line and pd.api.types.is_any_real_numeric_dtype(series)
    column = PlotColumn(series.iloc[:SERIES_ROWS] if as_line else series, 0)
    if as_line:
        points = enumerate(column.shares.tolist())
        line = " ".join(f"{x},{1 - y:.3f}" for x, y in points if not np.isnan(y))
        shape, width = f'<polyline points="{line}"/>', len(column.series)
        ends = [" to ".join(map(column.text, column.extent))]
    else:
        heights = np.array(column.counts) / max(1, *column.counts)
        shape = "".join(
            f'<rect x="{x + 0.04}" y="{1 - height:.3f}" width="0.92" height="{height:.3f}">'
            f"<title>{escape(column.bin_names[x])}: {column.counts[x]:,}</title></rect>"
            for x, height in enumerate(heights)
        )
        width, ends = len(heights), column.ends
    gaps = counted(column.gaps, "gap") if column.gaps else ""
    return (
        f"<figure><figcaption>{escape(column.name)}<small>{gaps}</small></figcaption>"
        f'<svg viewBox="0 0 {width} 1" preserveAspectRatio="none">{shape}</svg>'
        f"<div>{''.join(f'<small>{escape(end)}</small>' for end in ends)}</div></figure>"
    )
