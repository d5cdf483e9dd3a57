"""Trials: short training runs on copies of an experiment, with a fix or without one."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nblab.data.plugins import Balance
from nblab.data.tables.rows import Rows
from nblab.teaching.doctor.fixes import NOTHING, Fix
from nblab.training.engine.divergence import DivergenceError
from nblab.training.experiment import Experiment
from nblab.training.monitors.monitor import CompiledMonitor
from nblab.training.state import RunRecord

LEAST_STEPS = 40
"""A shorter trial shows nothing."""

_USUAL_STEPS, _USUAL_EPOCHS = 300, 60  # A trial is as long as the run so far, or else these.
_SCORINGS, _LAST = 6, 2
"""Times that a trial is scored. Its result is the mean of the last few, as errors are noisy."""
_FEWEST_ROWS, _MOST_ROWS = 200, 1000
_TRIALS = 12  # Seldom are more needed.
# Trial lengths come from these estimates, not the clock, so that a verdict is reproducible.
_SECONDS_PER_PRODUCT, _SECONDS_PER_WEIGHT, _SECONDS_PER_STEP = 8e-11, 1e-9, 2e-6

_GAIN, _SHARE = 0.05, 0.15


class OutOfTimeError(Exception):
    """The trials have used their seconds, or are no longer wanted."""


@dataclass(frozen=True, eq=False)
class Trial:
    """Errors are mean squared errors over the baseline's: 0 is perfect, 1 is predicting the mean.

    With no validation rows, the training rows stand in for them. Divergence makes them infinite.
    """

    fix: Fix
    scores: np.ndarray
    """(points, 3): the steps since it began, the training error and the validation error."""

    @property
    def training(self) -> float:
        return float(self.scores[-_LAST:, 1].mean())

    @property
    def validation(self) -> float:
        return float(self.scores[-_LAST:, 2].mean())

    @property
    def diverged(self) -> bool:
        return not math.isfinite(self.training)

    @property
    def overfits(self) -> bool:
        """Whether its validation error was clearly lower on the way than at the end."""
        return not self.diverged and clearly_below(self.scores[1:, 2].min(), self.validation)

    def beats(self, other: "Trial") -> bool:
        """Whether it is clearly better on both kinds of rows. Fitting noise better is no gain."""
        fits = clearly_below(self.training, other.training)
        return fits and clearly_below(self.validation, other.validation)

    def beats_or_generalizes(self, other: "Trial") -> bool:
        """As `beats`, or as good a fit with a validation error that falls far lower or sooner."""
        fits = self.training < other.training + 2 * _GAIN
        on_the_way = (float(each.scores[1:, 2].mean()) for each in (self, other))
        sooner = self.validation < other.validation and far_below(*on_the_way)
        return self.beats(other) or (
            fits and (sooner or far_below(self.validation, other.validation))
        )


def clearly_below(error: float, other: float) -> bool:
    """Lower by a margin that is noticeable, and that a lucky initialization seldom gives."""
    return error < min(other - _GAIN, other * (1 - _SHARE))


def far_below(error: float, other: float) -> bool:
    """A wider margin, for a gain seen only on the validation rows, which are few and so noisy."""
    return error < min(other - 2 * _GAIN, other * (1 - _SHARE))


def _class_balanced(rows: Rows) -> Rows:
    """Oversample each class to the size of the largest."""
    assert rows.y is not None
    _, classes, sizes = np.unique(rows.y, axis=0, return_inverse=True, return_counts=True)
    each = (np.resize(np.flatnonzero(classes == k), sizes.max()) for k in range(len(sizes)))
    return rows.take(np.concatenate(list(each)))


class Trials:
    """Runs and caches trials from one snapshot of a run. The experiment itself may train on."""

    def __init__(
        self, record: RunRecord, device: str, seconds: float, wanted: Callable[[], bool]
    ) -> None:
        self._record, self._device, self._seconds, self._wanted = record, device, seconds, wanted
        self._began = time.thread_time()
        self.experiment = Experiment.from_record(record, device)
        """A copy of the experiment, for inspection only."""
        restarts = (entry for entry in reversed(record.journal) if entry.change.verb == "randomize")
        restart = next(restarts, None)
        self.first_epoch = restart.finished if restart else 0
        self.age = self.experiment.steps - (restart.step if restart else 0)
        """Steps since the weights were drawn."""
        self._done: dict[str, Trial] = {}

    @cached_property
    def _products(self) -> int:
        """Multiplications in one row's forward pass."""
        schedule = self.experiment.predictor.plan.schedule
        ports = (port for unit in schedule.units for port in unit.ports.values())
        each = (p.size * (20 + sum(a.rows for w in p.wires for a in w.arrays)) for p in ports)
        return sum(each) * int(schedule.steps or 1 + schedule.look_back)

    @cached_property
    def step_seconds(self) -> float:
        """A rough cost of one step."""
        experiment, rows = self.experiment, len(self.experiment.rows("train"))
        batch = min(experiment.batch_size or rows, experiment.training_rows or rows, rows)
        weights = sum(math.prod(array.shape) for array in experiment.predictor.plan.arrays.values())
        arithmetic = batch * self._products * _SECONDS_PER_PRODUCT + weights * _SECONDS_PER_WEIGHT
        return _SECONDS_PER_STEP + arithmetic

    @cached_property
    def steps(self) -> int:
        """The length of every trial."""
        least, experiment = _USUAL_STEPS, self.experiment
        if experiment.prepared.validation is not None:  # Far longer, and every copy would overfit.
            least = min(least, _USUAL_EPOCHS * (experiment.steps_per_epoch or 1))
        return min(max(self.age, least), int(self._seconds / _TRIALS / self.step_seconds))

    @property
    def seconds_needed(self) -> int:
        return math.ceil(_USUAL_STEPS * _TRIALS * self.step_seconds)

    def rows(self, copy: Experiment, part: str = "train") -> Rows:
        """A sample of the training or validation rows: the same ones for every copy."""
        rows = copy.rows("train" if copy.prepared.validation is None else part)
        if copy.training_rows and (part == "train" or copy.prepared.validation is None):
            rows = rows.take(slice(copy.training_rows))
        chain = copy.prepared.preparation.chain
        if part == "validation" and any(type(p) is Balance and not p.columns for p in chain):
            rows = _class_balanced(rows)  # Or ignoring the rare class would score best.
        most = self.experiment.predictor.affordable(_MOST_ROWS, least=_FEWEST_ROWS)
        return copy.predictor.thinned(rows, most)

    @cached_property
    def baseline(self) -> np.ndarray:
        """The RMSE of predicting the training mean, on the training and the validation rows."""
        parts = (self.rows(self.experiment, part) for part in ("train", "validation"))
        actual = [next(self.experiment.predictor.compared(rows))[1] for rows in parts]
        guess = actual[0].mean(axis=0)
        return np.array([np.sqrt(np.mean((each - guess) ** 2)) for each in actual])

    @cached_property
    def now(self) -> Trial:
        """The run as it stands."""
        return Trial(NOTHING, np.array([[0, *self._scorer(self.experiment)()]]))

    @property
    def control(self) -> Trial:
        """Training on, with nothing changed."""
        return self.of(NOTHING)

    def of(self, fix: Fix) -> Trial:
        if fix.code not in self._done:
            self._done[fix.code] = self._run(fix)
        return self._done[fix.code]

    @property
    def is_learning_fast(self) -> bool:
        """Whether training on halves the error, or cuts it by a fifth of the baseline's."""
        now, later = self.now.validation, self.control.validation
        return later < max(now / 2, now - 4 * _GAIN) and clearly_below(later, now)

    def best(self, *fixes: Fix, better: Callable[[Trial, Trial], bool] = Trial.beats) -> Trial:
        """The first of these, unless a later one is clearly better."""
        best, *others = map(self.of, fixes)
        for trial in others:
            best = trial if better(trial, best) else best
        return best

    @property
    def done(self) -> list[Trial]:
        return list(self._done.values())

    def copy(self, fix: Fix) -> Experiment:
        """A copy with `fix` applied, less any Python monitors, which may have side effects."""
        copy = Experiment.from_record(self._record, self._device)
        fix.apply(copy)
        for plugin in copy.plugins:
            if not isinstance(plugin, CompiledMonitor):
                copy.remove(plugin)
        return copy

    def _scorer(self, copy: Experiment) -> Callable[[], np.ndarray]:
        parts = [self.rows(copy, part) for part in ("train", "validation")]

        def score() -> np.ndarray:
            compared = (next(copy.predictor.compared(rows)) for rows in parts)
            squares = [np.mean((y - actual) ** 2, dtype=float) for _, actual, y in compared]
            shares = np.divide(squares, self.baseline**2)
            return np.where(np.isnan(shares), np.inf, shares)

        return score

    def _run(self, fix: Fix) -> Trial:
        scores = np.full((_SCORINGS + 1, 3), np.inf)
        scores[:, 0] = np.arange(_SCORINGS + 1) * (stride := -(-self.steps // _SCORINGS))
        try:
            copy = self.copy(fix)
            score = self._scorer(copy)
        except ValueError:  # The fix does not suit this net or this data, so it helps nothing.
            return Trial(fix, scores)
        scores[0, 1:] = score()
        for point in range(1, _SCORINGS + 1):
            if not self._wanted() or time.thread_time() - self._began > self._seconds:
                raise OutOfTimeError
            goal = copy.steps + stride
            try:
                copy.step(stride)
            except DivergenceError:
                break
            scores[point, 1:] = score()
            if copy.steps < goal:  # A monitor has ended the run, as it would the real one.
                scores[point:, 1:] = scores[point, 1:]
                scores = np.vstack([scores, scores[-1]])
                break
        return Trial(fix, scores)
