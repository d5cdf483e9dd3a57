"""What the explorer has open and what has been chosen in it. Knows nothing of widgets."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.paintings import painting_file
from nblab.data.target_leakage import LEAK_THRESHOLD, leak_warning, predictive_score
from nblab.ui.core.queries import inputs_in_use
from nblab.ui.explorer.components import Components
from nblab.ui.explorer.plot_columns import Mask, PlotColumn, PlotTable, Positions

CARDS_A_PAGE = 24
Box = list[float]
"""Left, right, bottom and top, as shares of a plot."""


class Choice:
    """What follows from one choice of target and inputs."""

    def __init__(self, data: Data, table: PlotTable) -> None:
        self.data, self.table = data, table
        self.treatments: dict[str, str] = {}
        self.refusal = ""
        inputs = data.inputs
        try:
            treatment = data.treatment()
            self.treatments = {str(name): text for name, text in treatment["treatment"].items()}
            inputs = inputs_in_use(data, treatment)
        except ValueError as refusal:  # A choice that is half made need not be trainable yet.
            self.refusal = str(refusal)
        self.targets, self.inputs = table.named(data.targets), table.named(inputs)

    def role(self, column: PlotColumn) -> str:
        return (
            "target" if column in self.targets else "input" if column in self.inputs else "unused"
        )

    @cached_property
    def warnings(self) -> list[str]:
        refusal = [self.refusal] if self.refusal else []
        # Windows pair the target with earlier rows, and a date resembles any smooth series.
        # Classes that were painted side by side are no leak either.
        spared = any(plugin.series for plugin in self.data.plugins) or painting_file(self.data)
        suspects = [column for column in self.inputs if not (spared or column.is_date)]
        return refusal + warnings_for(suspects, self.targets, self.table.sample)

    @cached_property
    def components(self) -> Components:
        return Components([column for column in self.inputs if column.is_number], self.table.sample)


@dataclass(eq=False)
class Selection:
    """Some rows, and the brush stroke that picked them if there was one."""

    mask: Mask
    axes: tuple[PlotColumn, ...] = ()
    box: Box | None = None
    _counts: dict[PlotColumn, list[int]] = field(default_factory=dict)

    @cached_property
    def rows(self) -> Positions:
        return np.flatnonzero(self.mask)

    def counts(self, column: PlotColumn) -> list[int]:
        """How many of the rows are in each bar of a column's histogram."""
        if column not in self._counts:
            self._counts[column] = column.counts_among(self.rows)
        return self._counts[column]


class Exploration:
    """One open table. The methods under "Gestures" are what the page can ask for."""

    def __init__(self, data: Data) -> None:
        self.table = PlotTable(data.frame)
        self.choice = Choice(data, self.table)
        self.tab = "Scatter"
        self.card_page = self.row_page = 0
        self.selection: Selection | None = None
        self.verdicts: pd.DataFrame | None = None
        """For each row, what `Experiment.errors` says, or gaps where it says nothing."""
        self.error: PlotColumn | None = None
        self.worst_first = False
        self._colour: int | None = None
        self._axes: dict[tuple[str, str], int] = {}

    @property
    def columns(self) -> list[PlotColumn]:
        """All that can be put on an axis or in colour. Each is at its own `position`."""
        return [*self.table.columns, self.table.row_number, *filter(None, [self.error])]

    @property
    def cards(self) -> list[PlotColumn]:
        return self.table.columns[self.card_page * CARDS_A_PAGE :][:CARDS_A_PAGE]

    @property
    def colour(self) -> PlotColumn | None:
        if self._colour is None:
            return next(iter(self.choice.targets), None)
        return self.columns[self._colour] if self._colour >= 0 else None

    def axes(self, plot: str) -> tuple[PlotColumn, PlotColumn]:
        """The columns across and up in a plot."""
        if plot == "PCA":
            return self.choice.components.plane
        x, y = (
            self.columns[self._axes.get((plot, axis), column.position)]
            for axis, column in zip("xy", self._usual_axes(plot), strict=True)
        )
        return x, y

    def _usual_axes(self, plot: str) -> tuple[PlotColumn, PlotColumn]:
        inputs = self.choice.inputs[:CARDS_A_PAGE] or [self.table.row_number]
        inputs.sort(
            key=lambda c: (c.is_text, bool(c.labels), c.is_date, c.extent[0] == c.extent[1])
        )
        amounts = [target for target in self.choice.targets if not target.labels]
        if plot == "the series":
            dates = [column for column in self.table.columns if column.is_date]
            return [*dates, self.table.row_number][0], [*amounts, *inputs][0]
        second = plot == "the second plot"
        if amounts:
            return [*inputs, self.table.row_number][second], amounts[0]
        ring = [*inputs, *self.choice.targets] * 4
        return (ring[2], ring[3]) if second else (ring[0], ring[1])

    def choose(self, data: Data) -> None:
        """Take another choice of columns or plugins for the same rows."""
        self.choice = Choice(data, self.table)

    def select(self, selection: Selection | None) -> None:
        self.selection, self.row_page = selection, 0

    def judge(self, verdicts: pd.DataFrame) -> None:
        """Take a net's errors. The first time, colour by them and list the worst rows."""
        if self.error is None:
            self._colour, self.worst_first = len(self.columns), True
        self.verdicts, self.row_page = verdicts, 0
        self.error = PlotColumn(verdicts["error"], self.table.row_number.position + 1)

    # Gestures

    def set_role(self, column: int, role: str, add: bool = False) -> None:
        choice, moved = self.choice, self.table.columns[column]
        targets = [target for target in choice.targets if target is not moved]
        changes: dict[str, Any] = {}
        if role == "target":
            targets = [*targets, moved] if add else [moved]
        elif role == "input" or moved not in choice.targets:
            kept = (set(choice.inputs) - {moved}) | ({moved} if role == "input" else set())
            changes["inputs"] = [c.name for c in self.table.columns if c in kept]
        self.choose(choice.data.choose(target=[c.name for c in targets] or None, **changes))

    def brush(self, plot: str | None, box: Box | None) -> None:
        if plot is None or box is None:
            self.select(None)
            return
        x, y = self.axes(plot)
        left, right, bottom, top = box
        mask = (x.places >= left) & (x.places <= right)
        if plot != "the series":
            mask &= (y.places >= bottom) & (y.places <= top)
        self.select(Selection(mask, (x, y), box))

    def set_axis(self, plot: str, axis: str, column: int) -> None:
        self._axes[plot, axis] = column

    def compare(self, x: int, y: int) -> None:
        self._axes |= {("the first plot", "x"): x, ("the first plot", "y"): y}
        self.tab = "Scatter"

    def colour_by(self, column: int) -> None:
        """-1 is for no colours."""
        self._colour = column

    def show_tab(self, tab: str) -> None:
        self.tab = tab

    def turn_columns(self, page: int) -> None:
        self.card_page = page

    def turn_rows(self, page: int) -> None:
        self.row_page = page

    def list_worst(self, on: bool) -> None:
        self.worst_first, self.row_page = on, 0

    def __repr__(self) -> str:
        return f"<Exploration of {self.choice.data and self.choice.data.summary()}>"


IMBALANCE = 4
"""How many times commoner than the rarest class the commonest must be to get a warning."""


def warnings_for(
    inputs: list[PlotColumn], targets: list[PlotColumn], sample: Positions
) -> list[str]:
    lines = []
    for target in targets:
        lines += _imbalance(target)
        # A lone input that fixes the target is a curve to fit, which is no mistake.
        leaks = [c.name for c in inputs if len(inputs) > 1 and _gives_away(c, target, sample)]
        lines += [leak_warning(leaks, target.name)] if leaks else []
    return lines


def _imbalance(target: PlotColumn) -> list[str]:
    if not target.has_classes:
        return []
    present = [(n, label) for n, label in zip(target.counts, target.labels, strict=True) if n]
    (fewest, rare), (most, common) = min(present), max(present)
    if most < IMBALANCE * fewest:
        return []
    line = (
        f"“{target.name}” is imbalanced: {most:,} rows are “{common}” and only {fewest:,} "
        f"“{rare}”. Always saying “{common}” is right {most / sum(target.counts):.0%} of the "
        "time, so accuracy says little. nl.Balance() evens out the training rows."
    )
    return [line]


def _gives_away(column: PlotColumn, target: PlotColumn, sample: Positions) -> bool:
    known, wanted = column.values[sample], target.values[sample]
    classes = target.is_text or target.has_classes
    return predictive_score(known, wanted, text=column.is_text, classes=classes) > LEAK_THRESHOLD
