"""What a `Data` shows in a cell, and the before-and-after panel of a pre-processing plugin."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data, samples
from nblab.data.messages import counted
from nblab.data.plugins import Plugin
from nblab.data.preparation.diagnostics import briefly
from nblab.ui.core.formatting import cell_text, error_text
from nblab.ui.core.panels import Panel
from nblab.ui.core.passages import (
    Document,
    Group,
    Heading,
    Paragraph,
    Passage,
    Sparkline,
    TextTable,
)
from nblab.ui.explorer.plot_columns import PlotColumn
from nblab.ui.views.part_views import part_panel

FIRST_ROWS = 5
MOST_COLUMNS = 30
MOST_PICTURES = 3
PREVIEW_ROWS = 2_000
SERIES_ROWS = 300


@dataclass
class Chain:
    """The steps of a data set's preparation, as a passage. Automatic ones are only named."""

    plugins: Sequence[Plugin]

    def _steps(self) -> list[str]:
        return [type(each).__name__ if each.automatic else repr(each) for each in self.plugins]

    def html(self) -> str:
        steps = " | ".join(
            f'<span class="{"automatic" if plugin.automatic else "own"}" '
            f'title="{escape(repr(plugin)[:500])}">{escape(step)}</span>'
            for plugin, step in zip(self.plugins, self._steps(), strict=True)
        )
        hint = "<small>Dashed steps are automatic.</small>"
        return f'<div class="chain"><b>Chain</b>{steps}{hint}</div>'

    def figures(self, pictures: Any) -> Iterator[Any]:
        yield pictures.words(f"Chain: {' | '.join(self._steps())}")


def data_view(data: Data) -> Panel:
    """The first rows, what is done to each column, the chain, and its last plugin's panel."""
    panel = Panel()
    rows = _kept_current(panel, (), lambda: _first_rows(data))
    treatment = _kept_current(panel, data.plugins, lambda: _treatment(data))
    panel.fill(rows, treatment, *(plugin_panel(plugin, data) for plugin in data.plugins[-1:]))
    return panel


def plugin_panel(plugin: Plugin, data: Data | None = None) -> Panel:
    """A plugin's controls, and its effect on the data it is chained onto or else on an example."""
    own = plugin.data if data is None else data

    def describe() -> list[Passage]:
        if own is not None:
            return _before_and_after(own, plugin)
        hint = "Chain it onto your own data, with |, to see what it does there."
        with suppress(ValueError, LookupError, AttributeError, TypeError):  # Not for these columns.
            copy = plugin.copy()
            shown = _before_and_after(_example(copy) | copy, copy)
            return [*shown, Paragraph(f"This is an example. {hint}")]
        return [Paragraph(hint)]

    pictures = Panel()
    pictures.fill(_kept_current(pictures, [plugin] if own is None else own.plugins, describe))
    return part_panel(plugin, pictures)


def _kept_current(
    panel: Panel, plugins: Iterable[Plugin], describe: Callable[[], list[Passage]]
) -> Document:
    """A document that is written again whenever one of `plugins` changes."""
    document = Document(css="views/data.css")

    def rewrite(event: str = "") -> None:
        try:
            passages = describe()
        except Exception as problem:  # noqa: BLE001 (a plugin may run any function of the user's)
            passages = [Paragraph(error_text(problem), alert=True)]
        document.show(Group("nblab-data", passages))

    rewrite()
    for plugin in plugins:
        panel.on_close(plugin.observe(rewrite))
    return document


def _heading(title: str, rows: int, columns: int) -> Heading:
    return Heading(title, f"{counted(rows, 'row')}, {counted(columns, 'column')}")


def _table(header: Sequence[Any], rows: Iterable[Sequence[Any]], style: str) -> TextTable:
    return TextTable([*map(cell_text, header)], [[*map(cell_text, row)] for row in rows], style)


def _first_rows(data: Data) -> list[Passage]:
    heading = _heading(getattr(data.source, "name", "Data"), len(data), len(data.header))
    notes = [Paragraph("\n".join(briefly(data.notes)))] if data.notes else []
    first = data.frame.iloc[:FIRST_ROWS, :MOST_COLUMNS]
    cells = zip(first.index, *(series.array for _, series in first.items()), strict=True)
    return [heading, *notes, _table(["", *first.columns], cells, "rows")]


def _treatment(data: Data) -> list[Passage]:
    treatment = data.treatment()
    listed = treatment[(np.arange(len(treatment)) < MOST_COLUMNS) | (treatment["role"] == "target")]
    rows = [
        (name, row["role"], row["kind"], row["gaps"] or "", row["treatment"], _few(row["becomes"]))
        for name, row in listed.head(2 * MOST_COLUMNS).iterrows()
    ]
    table = _table(["column", "role", "kind", "gaps", "treatment", "becomes"], rows, "treatment")
    more = len(treatment) - len(rows)
    rest = [Paragraph(f"and {more:,} more columns: see .treatment()")] if more else []
    return [table, *rest, Chain(data.chain())]


def _few(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]}, … {names[-1]} ({len(names)})"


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


def _before_and_after(data: Data, plugin: Plugin) -> list[Passage]:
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
        side: list[Passage] = [_heading(title, *frame.shape)]
        side += [_sparkline(frame[name], series) for name in names[:MOST_PICTURES]]
        if (more := len(names) - MOST_PICTURES) > 0:
            side.append(Paragraph(f"and {counted(more, 'more column')}"))
        sides.append(Group(title.lower(), side))
    thinned = Paragraph(f"From {PREVIEW_ROWS:,} of {len(data):,} rows.")
    return [Group("sides", sides), *[thinned] * (len(data) > PREVIEW_ROWS)]


def _untouched(before: pd.DataFrame, after: pd.DataFrame) -> set[Hashable]:
    """The columns that hold the same values in the rows that both tables have."""
    first, second = (frame[~frame.index.duplicated()] for frame in (before, after))
    first, second = (frame.astype(object) for frame in first.align(second, join="inner"))
    return {name for name in first if first[name].equals(second[name])}


def _sparkline(series: "pd.Series[Any]", as_line: bool) -> Sparkline:
    """A column as a histogram, or as a line through its first rows."""
    as_line = as_line and pd.api.types.is_any_real_numeric_dtype(series)
    column = PlotColumn(series.iloc[:SERIES_ROWS] if as_line else series, 0)
    gaps = counted(column.gaps, "gap") if column.gaps else ""
    if as_line:
        ends = [" to ".join(map(column.text, column.extent))]
        return Sparkline(column.name, gaps, column.shares, ends)
    heights = np.array(column.counts) / max(1, *column.counts)
    tips = [f"{name}: {n:,}" for name, n in zip(column.bin_names, column.counts, strict=True)]
    return Sparkline(column.name, gaps, heights, column.ends, tips)
