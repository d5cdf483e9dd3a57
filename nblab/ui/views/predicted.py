"""Predictions against the truth: as a scatter for any numeric target, and in time for a series."""

import numpy as np
import pandas as pd

from nblab.data.tables.rows import Rows
from nblab.training.engine.row_order import sequence_starts
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, queries, theme
from nblab.ui.frames import TimeBudget
from nblab.ui.sheets.settings import Menu, Setting
from nblab.ui.sheets.sheet import Sheet

DOTS = 400
"""The most training rows drawn, and the most validation rows."""

_LOOKS = {"training": ("dot", theme.TRAINING), "validation": ("ring", theme.VALIDATION)}
_FORECAST_SHARE = 0.03  # of a run's time: a forecast is many predictions, one after another


def _no_numbers(experiment: Experiment) -> str:
    if not experiment.predictor.has_target:
        return queries.NO_TARGET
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
            errors.append(f"{np.sqrt(np.mean((predicted - actual) ** 2)):.4g} {part}")
        ends = plots.ends(*truths, margin=0.1)
        across, up = (
            plots.axis(f"{side} {self.target}", *ends) for side in ("actual", "predicted")
        )
        diagonal = plots.mark("dash", ends, ends, plots.INK)
        self.plot = plots.Plot(across, up, marks, [diagonal], square=True)
        self.caption = f"RMSE of the rows drawn: {', '.join(errors)}"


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
        truths, marks, last = [], [], {}
        self.key = [("actual", plots.INK, "line")]
        for part, (some, after) in self.kept(self._stretches, self.start).items():
            _, actual, predicted = queries.compared(experiment, some)
            times = np.arange(after - len(actual), after)
            truths.append(plots.mark("line", times, actual[:, output], plots.INK))
            marks.append(plots.mark("line", times, predicted[:, output], _LOOKS[part][1]))
            self.key.append((part, _LOOKS[part][1], "line"))
            last[part] = after
        known = np.concatenate([plots.points_of(truth) for truth in truths])
        ahead = self._ahead()
        first = last["training"] if self.start == "end of training" else known[-1, 0] + 1
        if len(ahead):
            marks.append(
                plots.mark("line", first + np.arange(len(ahead)), ahead[:, output], theme.GREEN)
            )
            self.key.append(("forecast", theme.GREEN, "line"))
        across = plots.axis("row", *plots.ends(known[:, 0], first + len(ahead)))
        up = plots.axis(self.target, *plots.ends(known[:, 1], margin=0.15))
        self.plot = plots.Plot(across, up, truths + marks)

    def _held_out(self) -> Rows | None:
        """The validation rows, if they are the end of the same table."""
        experiment = self.experiment
        one_table = queries.table(experiment, "validation") is queries.table(experiment)
        return experiment.prepared.validation if one_table else None

    def _starts(self) -> list[str]:
        """The table can be cut where training ends only if it is one sequence, oldest first."""
        held_out, layout = self._held_out(), self.experiment.prepared.preparation.layout
        if held_out is None or layout.sequences is not None:
            return ["end of data"]
        rows = np.concatenate([self.experiment.rows("train").index[-DOTS:], held_out.index[:DOTS]])
        return ["end of training"] * bool((np.diff(rows) > 0).all()) + ["end of data"]

    def _stretches(self) -> dict[str, tuple[Rows, int]]:
        """The rows around where the forecast starts, each part with the time just after it."""
        experiment, most = self.experiment, self.experiment.predictor.affordable(DOTS // 2)
        train, held_out = experiment.rows("train"), self._held_out()
        train, held_out = _last_sequence(train), held_out and _last_sequence(held_out)
        most += experiment.predictor.warm_up
        end = int(train.index.max()) + 1 if train.index[-1] >= train.index[0] else len(train)
        found = {"training": (train.take(slice(-most, None)), end)}
        if held_out is not None and self.start == "end of training":
            found["validation"] = held_out.take(slice(most)), end + min(most, len(held_out))
        elif held_out is not None:
            found = {} if len(held_out) > most else found
            found["validation"] = held_out.take(slice(-most, None)), end + len(held_out)
        return found

    def _ahead(self) -> np.ndarray:
        """The forecast, as (steps, targets). In a run, one that is a little old may stand in."""
        experiment = self.experiment
        budget = self.kept(lambda: TimeBudget(_FORECAST_SHARE), self.start, self.steps)
        if not experiment.running or budget.wait(0.5) <= 0:
            with budget.spending():
                state = self.start, self.steps, experiment.predictor.fingerprint()
                self._latest = self.kept(self._forecast, *state)
        values, self.caption = self._latest
        return values

    def _forecast(self) -> tuple[np.ndarray, str]:
        experiment, after, frame = self.experiment, None, queries.table(self.experiment)
        if self.start == "end of training" and frame is not None:
            # Without Windows, a row's input is the newest known value, and its target the next.
            extra = not experiment.prepared.preparation.layout.setting.ahead
            after = frame.iloc[: experiment.rows("validation").index[0] + extra].rename(columns=str)
        try:
            values = experiment.forecast(self.steps, after) if self.steps else np.zeros(0)
        except ValueError as refusal:
            return np.zeros((0, 0)), str(refusal)
        caption = ""
        if isinstance(index := getattr(values, "index", None), pd.MultiIndex):
            values, caption = (
                values[-self.steps :],
                f"This is the last {index.names[0]}, {index[-1][0]}.",
            )
        return np.asarray(values, float).reshape(self.steps, -1 if self.steps else 0), caption


def _last_sequence(rows: Rows) -> Rows:
    return rows.take(slice(int(sequence_starts(rows.ages, len(rows))[-2]), None))
