"""A table as the explorer draws it: every column as numbers, places on an axis, and bins.

Each is worked out for all rows on first use and then kept, so that a click on a million rows
costs only a few passes over small types.
"""

from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from numpy.typing import NDArray
from pandas.api import types

from nblab.data.messages import written
from nblab.ui.core.ticks import date_ticks

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]

MOST_DOTS = 5_000
MOST_LABELS = 12
BINS = 24
MARGIN = 0.04
"""The share of an axis that is left free at each end."""


class PlotColumn:
    """One column. `values` holds numbers, days, or codes of text, with NaN for a gap."""

    def __init__(self, series: "pd.Series[Any]", position: int) -> None:
        self.series, self.position, self.name = series, position, str(series.name)
        self.is_date = types.is_datetime64_any_dtype(series)
        self.is_number = types.is_any_real_numeric_dtype(series)
        self.is_text = not (self.is_date or self.is_number)
        self.kind = "date" if self.is_date else "number" if self.is_number else "category"

    @cached_property
    def _coded(self) -> tuple[Positions, Any]:
        """A code for each text, or -1, and the distinct texts."""
        series = self.series.astype("string") if self.series.dtype == object else self.series
        return pd.factorize(series)

    @cached_property
    def values(self) -> Floats:
        if self.is_text:
            codes = self._coded[0]
            return np.where(codes < 0, np.nan, codes)
        if self.is_date:
            return np.asarray(dates.date2num(self.series.dt.tz_localize(None).to_numpy()))
        values = self.series.to_numpy(float, na_value=np.nan)
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    @cached_property
    def gaps(self) -> int:
        return int(np.isnan(self.values).sum())

    @cached_property
    def extent(self) -> tuple[float, float]:
        if self.gaps == len(self.values):
            return 0.0, 0.0
        return float(np.nanmin(self.values)), float(np.nanmax(self.values))

    @cached_property
    def _is_whole(self) -> bool:
        return self.is_number and not (np.floor(self.values) < self.values).any()

    @cached_property
    def _slots(self) -> tuple[list[str], Floats | None]:
        """The labels, and the number of each row's label."""
        low, high = self.extent
        if self.is_date or self.gaps == len(self.values):
            return [], None
        if self.is_number:
            if high - low >= MOST_LABELS or not self._is_whole:
                return [], None
            return [str(n) for n in range(int(low), int(high) + 1)], self.values - low
        codes, texts = self._coded
        lumped = len(texts) > MOST_LABELS
        commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
        shown = sorted(commonest[: MOST_LABELS - lumped], key=lambda code: str(texts[code]))
        slots = np.full(len(texts) + 1, float(len(shown)))
        slots[shown], slots[-1] = range(len(shown)), np.nan
        others = [f"{len(texts) - len(shown):,} others"] if lumped else []
        return [str(texts[code]) for code in shown] + others, slots[codes]

    @property
    def labels(self) -> list[str]:
        """Names of the values, for text and for a few whole numbers. Otherwise empty."""
        return self._slots[0]

    @property
    def has_classes(self) -> bool:
        """Whether every value has a label of its own."""
        return bool(self.labels) and self.extent[1] - self.extent[0] < MOST_LABELS

    def _share(self, values: Any) -> Any:
        """0 for the least value and 1 for the greatest."""
        low, high = self.extent
        return (values - low) / (high - low) if high > low else values * 0 + 0.5

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self._share(self.values), np.float32)

    @cached_property
    def exact_places(self) -> Floats:
        """Each row's place on an axis from 0 to 1."""
        labels, slots = self._slots
        if slots is None:
            return MARGIN + (1 - 2 * MARGIN) * self.shares
        return (slots.astype(np.float32) + 0.5) / len(labels)

    @cached_property
    def places(self) -> Floats:
        """The same, with rows of one label spread out so that they do not hide each other."""
        if not self.labels:
            return self.exact_places
        spread = np.random.default_rng(self.position).random(len(self.series), np.float32) - 0.5
        return self.exact_places + spread * (0.5 / len(self.labels))

    @cached_property
    def ticks(self) -> list[tuple[float, str]]:
        """Places on the axis, and what to write there."""
        if self.labels:
            return [((i + 0.5) / len(self.labels), text) for i, text in enumerate(self.labels)]
        low, high = self.extent
        if low == high:
            return [(0.5, self.text(low))]
        if self.is_date:
            marks, texts = date_ticks(low, high)
        else:
            marks = list(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
            texts = [written(mark, 10) for mark in marks]
        places = MARGIN + (1 - 2 * MARGIN) * self._share(np.asarray(marks))
        return [(float(p), text) for p, text in zip(places, texts, strict=True) if 0 <= p <= 1]

    @cached_property
    def _edges(self) -> Floats:
        """Where the bars of the histogram meet."""
        low, high = self.extent
        if 0 < high - low < 20 * BINS and self._is_whole:
            # Bars that held two whole numbers and three by turns would look like a comb.
            width = (high - low) // BINS + 1
            return low + width * np.arange((high - low) // width + 2)
        return np.linspace(low, high, BINS + 1)

    @cached_property
    def bins(self) -> NDArray[np.uint8]:
        """Each row's bar in the histogram. A gap is one past the last bar."""
        bars, bins = len(self.bin_names), self._slots[1]
        if bins is None:
            width = (self._edges[-1] - self._edges[0]) / bars or 1.0
            bins = np.minimum((self.values - self._edges[0]) / width, bars - 1)
        return np.where(np.isnan(bins), bars, bins).astype(np.uint8)

    @cached_property
    def bin_names(self) -> list[str]:
        edges = map(self.text, self._edges)
        return self.labels or [f"{first} up to {last}" for first, last in pairwise(edges)]

    @cached_property
    def counts(self) -> list[int]:
        """The height of each bar."""
        return self.counts_among(slice(None))

    def counts_among(self, rows: Positions | slice) -> list[int]:
        bars = len(self.bin_names)
        return list(np.bincount(self.bins[rows], minlength=bars)[:bars].tolist())

    @property
    def ends(self) -> list[str]:
        """What to write under the two ends of the histogram."""
        if self.gaps == len(self.values):
            return []
        ends = self.labels or [self.text(end) for end in self.extent]
        if self.is_date and self.extent[1] - self.extent[0] > 90:
            ends = [day[:-3] for day in ends]
        return list(dict.fromkeys([ends[0], ends[-1]]))

    def text(self, value: float) -> str:
        if self.is_date:
            return str(np.datetime64(dates.get_epoch(), "D") + int(value // 1))
        return written(value, 4)

    def __repr__(self) -> str:
        return f"<PlotColumn {self.name!r}>"


class PlotTable:
    """The columns of a frame, and the rows that stand for it as dots."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.columns = [PlotColumn(series, i) for i, (_, series) in enumerate(frame.items())]
        self.row_number = PlotColumn(pd.Series(range(len(frame)), name="row"), len(self.columns))
        # In random order, so that no class is always drawn on top.
        dots = min(len(frame), MOST_DOTS)
        self.sample: Positions = np.random.default_rng(0).choice(len(frame), dots, replace=False)

    def named(self, names: Iterable[Hashable]) -> list[PlotColumn]:
        by_name = {column.name: column for column in self.columns}
        return [by_name[str(name)] for name in names]

    def __repr__(self) -> str:
        return f"<PlotTable of {len(self.frame):,} rows and {len(self.columns):,} columns>"
