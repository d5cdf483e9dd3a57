"""Predictions against the truth: as a scatter for any numeric target, and in time for a series."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nblab.data.messages import written
from nblab.data.tables import time_index
from nblab.data.tables.rows import Rows
from nblab.training.experiment import Experiment
from nblab.training.inference.forecasting import dates_of
from nblab.ui.core import plots, queries, theme
from nblab.ui.core.ticks import date_ticks
from nblab.ui.frames import TimeBudget
from nblab.ui.sheets.settings import Menu, Setting
from nblab.ui.sheets.sheet import Sheet

DOTS = 400
"""The most training rows drawn, and the most validation rows."""

_LOOKS = {"training": ("dot", theme.TRAINING), "validation": ("ring", theme.VALIDATION)}
_FORECAST_SHARE = 0.03  # of a run's time: a forecast is many predictions, one after another
_SECONDS_A_DAY = 86_400


def _no_numbers(experiment: Experiment) -> str:
    if not experiment.predictor.has_target:
        return queries.NO_TARGET
    if queries.answers_by_step(experiment):
        return queries.BY_STEP
    if experiment.prepared.preparation.classes is not None:
        return "The target is classes rather than numbers. The confusion matrix shows those."
    return ""


class Predicted(Sheet):
    """Each row's prediction against its actual value. A perfect net puts all on the diagonal."""

    heading = "Predicted against actual"
    period = 0.1

    target = Menu("Target", lambda view: queries.target_names(view.experiment))

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return _no_numbers(experiment)

    def compose(self) -> None:
        experiment = self.experiment
        output = queries.target_names(experiment).index(self.target)
        rows = self.kept(lambda: queries.samples(experiment, experiment.predictor.affordable(DOTS)))
        marks, truths, errors = [], [], []
        for part, some in rows.items():
            actual, predicted = (each[:, output] for each in queries.compared(experiment, some)[1:])
            shape, colour = _LOOKS[part]
            places, count = np.column_stack([actual, predicted]), sum(map(len, rows.values()))
            marks += plots.dots(shape, places, [colour] * len(places), count)
            self.key.append((part, colour, shape))
            truths.append(actual)
            errors.append(f"{written(np.sqrt(np.mean((predicted - actual) ** 2)), 4)} {part}")
        ends = plots.ends(*truths, margin=0.1)
        across, up = (
            plots.axis(f"{side} {self.target}", *ends) for side in ("actual", "predicted")
        )
        diagonal = plots.mark("dash", ends, ends, plots.INK)
        self.plot = plots.Plot(across, up, marks, [diagonal], square=True)
        self.caption = f"RMSE of the rows drawn: {', '.join(errors)}"


class TimeAxis(NamedTuple):
    """Where the rows of a series lie across a plot."""

    name: str
    dated: bool
    places: np.ndarray
    """For each row of the table: its date in days since 1970, or else its number."""
    last: np.ndarray
    """The positions of the rows of the last sequence, oldest first."""

    @classmethod
    def of(cls, experiment: Experiment) -> "TimeAxis":
        frame, layout = queries.table(experiment), experiment.prepared.preparation.layout
        if frame is None:
            raise ValueError("This experiment keeps no table to show the series from.")
        table = layout.table(frame, labelled=False)
        last = table.index[table.sequence_slices()[-1]]
        if table.times is None or (found := layout.time_index(frame)) is None:
            return cls("row", False, np.arange(len(frame), dtype=float), last)
        places = np.empty(len(frame))
        places[table.index] = time_index.filled(table.times) / _SECONDS_A_DAY
        name = found[0][0] if len(found[0]) == 1 and found[0][0] != time_index.INDEX else "date"
        return cls(name, True, places, last)

    def after(self, row: int, steps: int) -> np.ndarray:
        """The places that follow this row's at the series' usual spacing."""
        spacings = np.diff(self.places[self.last[-DOTS:]])
        usual = np.median(spacings) if len(spacings) else 1
        return np.asarray(self.places[row] + usual * np.arange(1, steps + 1))

    def axis(self, low: float, high: float) -> plots.Axis:
        if not self.dated:
            return plots.axis(self.name, low, high)
        ticks = zip(*date_ticks(low, high), strict=True)
        return plots.named_axis(self.name, low, high, {t: s for t, s in ticks if low <= t <= high})


class Forecast(Sheet):
    """A series, the prediction for each of its rows, and a forecast that feeds on itself.

    The forecast runs for `steps` rows from the "end of training", so that it can be held against
    the validation rows, or from the "end of data".
    """

    heading = "Forecast"
    period = 0.1

    target = Menu("Target", lambda view: queries.target_names(view.experiment))
    start = Menu("From", lambda view: view._starts())
    steps = Setting("Steps", 40, range=(0, 1000))

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        if not experiment.prepared.ordered or not isinstance(experiment.prepared.train, Rows):
            return "A forecast needs a series: chain nl.Windows(taps), or give the net a memory."
        return _no_numbers(experiment)

    def compose(self) -> None:
        experiment = self.experiment
        output = queries.target_names(experiment).index(self.target)
        time, truths, marks = self._time(), [], []
        self.key = [("actual", plots.INK, "line")]
        for part, some in self.kept(self._stretches, self.start).items():
            rows, actual, predicted = queries.compared(experiment, some)
            places = time.places[rows.index]
            truths.append(plots.mark("line", places, actual[:, output], plots.INK))
            marks.append(plots.mark("line", places, predicted[:, output], _LOOKS[part][1]))
            self.key.append((part, _LOOKS[part][1], "line"))
        places, ahead = self._ahead()
        if len(ahead):
            marks.append(plots.mark("line", places, ahead[:, output], theme.GREEN))
            self.key.append(("forecast", theme.GREEN, "line"))
        x, y = np.concatenate([plots.points_of(mark) for mark in truths + marks]).T
        across, up = time.axis(*plots.ends(x)), plots.round_axis(self.target, y, most=6)
        self.plot = plots.Plot(across, up, truths + marks)

    def _time(self) -> TimeAxis:
        return self.kept(lambda: TimeAxis.of(self.experiment))

    def _held_out(self) -> Rows | None:
        """The validation rows, if they are the end of the same table."""
        experiment = self.experiment
        one_table = queries.table(experiment, "validation") is queries.table(experiment)
        return experiment.prepared.validation if one_table else None

    def _starts(self) -> list[str]:
        """The table can be cut where training ends only if it is one sequence."""
        several = self.experiment.prepared.preparation.layout.sequences is not None
        return ["end of training"] * (self._held_out() is not None and not several) + [
            "end of data"
        ]

    def _stretches(self) -> dict[str, Rows]:
        """By part, the rows of the last sequence that lie around where the forecast starts."""
        predictor, last = self.experiment.predictor, self._time().last
        most = predictor.affordable(DOTS // 2) + predictor.warm_up
        parts = {"training": predictor.rows("train"), "validation": self._held_out()}
        found: dict[str, Rows] = {}
        for part, rows in parts.items():
            if rows is not None and len(there := np.flatnonzero(np.isin(rows.index, last))):
                from_start = part == "validation" and self.start == "end of training"
                if part == "validation" and not from_start and len(there) > most:
                    found.clear()
                found[part] = rows.take(there[:most] if from_start else there[-most:])
        if not found:
            raise ValueError("The last sequence is too short to predict any of its rows.")
        return found

    def _ahead(self) -> tuple[np.ndarray, np.ndarray]:
        """The forecast's places and (steps, targets). In a run, an older one may stand in."""
        experiment = self.experiment
        budget = self.kept(lambda: TimeBudget(_FORECAST_SHARE), self.start, self.steps)
        if not experiment.running or budget.wait(0.5) <= 0:
            with budget.spending():
                state = self.start, self.steps, experiment.predictor.fingerprint()
                self._latest = self.kept(self._forecast, *state)
        places, values, self.caption = self._latest
        return places, values

    def _forecast(self) -> tuple[np.ndarray, np.ndarray, str]:
        experiment, time, after = self.experiment, self._time(), None
        windows, known = experiment.prepared.preparation.layout.setting.ahead, time.last
        if self.start == "end of training" and (frame := queries.table(experiment)) is not None:
            cut = int(np.argmax(known == experiment.rows("train").index[-1])) + 1
            # Without Windows, a row's input is the newest known value, and its target the next.
            after, known = frame.iloc[known[: cut + (not windows)]].rename(columns=str), known[:cut]
        try:
            values: Any = experiment.forecast(self.steps, after) if self.steps else np.zeros(0)
        except ValueError as refusal:
            return np.zeros(0), np.zeros((0, 0)), str(refusal)
        caption, index = "", getattr(values, "index", None)
        if isinstance(index, pd.MultiIndex):
            values, caption = (
                values[-self.steps :],
                f"This is the last {index.names[0]}, {index[-1][0]}.",
            )
            index = values.index.get_level_values(-1)
        places = time.after(known[-1], self.steps)
        if windows and time.dated and index is not None and index.name != "ahead":
            places = np.asarray((dates_of(index) - pd.Timestamp(0)) / pd.Timedelta(days=1))
        values = np.asarray(values, float).reshape(self.steps, -1 if self.steps else 0)
        return places, values, caption
