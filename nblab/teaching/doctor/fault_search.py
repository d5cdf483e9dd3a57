"""Finds the one fault that best explains a poor run.

Metrics suggest a fault, and a trial confirms it: training with its fix must clearly beat training
on unchanged. Causes are checked before their effects: unscaled inputs saturate units, saturated
units shrink the gradient, and such a net looks too small and loses to the baseline.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nblab.blocks.layers import LeakyReLU, ReLU, Tanh
from nblab.search.baselines import Baseline, suitable
from nblab.teaching.doctor import fixes, health_metrics
from nblab.teaching.doctor.diagnosis import Bars
from nblab.teaching.doctor.fixes import NOTHING, RESTART, Fix
from nblab.teaching.doctor.health_metrics import DEAD, FAR, NEAR, SATURATED
from nblab.teaching.doctor.trials import Trial, Trials, clearly_below, far_below
from nblab.training.monitors.monitor import EarlyStopping

NO_BETTER = "no better than the baseline"
LINEAR, REPEATING = "error of a linear model", "error of repeating the last value"

_BASELINE_ROWS, _MOST_LINEAR_INPUTS = 2000, 200  # Within these, a linear model is quick to fit.
_VANISHING = 0.05  # The first hidden layer's gradient as a share of the last one's.
_GAP = 0.15  # Between the training and the validation error, as a share of the baseline's.
_CLEAR = 0.9  # A model beats a baseline if its error is below this share of the baseline's.
_SEVERE = 0.8  # A healthy net seldom has this share of saturated outputs or dead units.
_HOPELESS = 2.0  # At this multiple of the baseline's error, start again from fresh weights.


@dataclass(frozen=True)
class Fault:
    """A fault's name, the trial of its fix, and the evidence for it."""

    name: str
    trial: Trial | None = None
    bars: Bars | None = None
    figures: dict[str, float] = field(default_factory=dict)
    alone: bool = True
    """False if its fix helped only together with those of other faults."""


class Hypothesis(NamedTuple):
    fault: Fault
    fixes: list[Fix]
    """The candidates, the smallest change first."""


class Hypotheses:
    """The faults that the metrics suggest, before any trial. Each is None if not suggested."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self._experiment = trials, trials.experiment
        self.rows = trials.rows(trials.experiment)

    def all(self) -> list[Hypothesis]:
        """With the slight ones too, which count only where no single fix has helped."""
        every = self._scaling(NEAR), self.decay, self.vanishing_gradients, self.unusual_rate
        return list(filter(None, every))

    @cached_property
    def saturation(self) -> dict[str, float]:
        return health_metrics.saturation(self._experiment, self.rows)

    @cached_property
    def dead_units(self) -> dict[str, float]:
        return health_metrics.dead_units(self._experiment, self.rows)

    @cached_property
    def scaling(self) -> Hypothesis | None:
        return self._scaling(FAR)

    def _scaling(self, tolerance: float) -> Hypothesis | None:
        """The last of its fixes also scales a side that is only somewhat off."""
        experiment, rows = self._experiment, self.rows
        preparation = experiment.prepared.preparation
        sides = [
            (
                health_metrics.badly_scaled(rows.x, t),
                health_metrics.unmet_range(experiment, rows, t),
            )
            for t in (tolerance, NEAR)
        ]
        inputs, targets = sides[0]
        if not (inputs or targets):
            return None
        assert rows.y is not None
        side, columns, names = "input", rows.x, preparation.input_names
        if not inputs:
            side, columns, names = "target", rows.y, preparation.output_names
        bars = Bars("typical size", health_metrics.sizes(columns, names), log=True)
        figures = {f"largest {side}": float(np.abs(columns).max())}
        fault = Fault(f"unscaled {side}s", bars=bars, figures=figures)
        return Hypothesis(fault, [fixes.scaling(experiment, *s) for s in dict.fromkeys(sides)])

    @cached_property
    def decay(self) -> Hypothesis | None:
        optimizer = self._experiment.optimizer
        if not (strength := max(optimizer.weight_decay, optimizer.l1_decay)):
            return None
        fault = Fault("too much decay", figures={"decay": strength})
        return Hypothesis(fault, [fixes.less_decay(self._experiment)])

    @cached_property
    def vanishing_gradients(self) -> Hypothesis | None:
        """Judged on fresh weights, so that no other fault has yet shrunk the gradients."""
        layers = [*filter(health_metrics.saturates, fixes.hidden_layers(self._experiment.net))]
        if len(layers) < 3:
            return None
        fresh = health_metrics.gradients(self._trials.copy(RESTART), self.rows)
        if _first_over_last(fresh) > _VANISHING:
            return None
        lengths = health_metrics.gradients(self._experiment, self.rows)
        lengths = lengths if 0 < _first_over_last(lengths) <= _VANISHING else fresh
        figures = {"gradient, first layer over last": _first_over_last(lengths)}
        fault = Fault("vanishing gradients", None, Bars("gradient", lengths, log=True), figures)
        kinds = [ReLU] if all(isinstance(layer, Tanh) for layer in layers) else [Tanh, ReLU]
        return Hypothesis(fault, [fixes.swapping(layers, kind) for kind in kinds])

    @cached_property
    def unusual_rate(self) -> Hypothesis | None:
        rate, usual = self._experiment.learning_rate, fixes.usual_rate(self._experiment)
        if usual / 5 <= rate <= usual * 2:
            return None
        name = "rate too low" if rate < usual else "rate too high"
        fault = Fault(name, figures={"learning rate": rate})
        return Hypothesis(fault, [fixes.rate(self._experiment, usual)])


def _first_over_last(lengths: dict[str, float]) -> float:
    first, *_, last = lengths.values()
    return first / last if last else 0.0


class FaultSearch:
    def __init__(self, trials: Trials) -> None:
        self.trials, self.experiment = trials, trials.experiment
        self.hypotheses = Hypotheses(trials)
        self.rows = self.hypotheses.rows
        self.rate, self.usual = self.experiment.learning_rate, fixes.usual_rate(self.experiment)

    def find(self) -> Fault | None:
        trials = self.trials
        if not clearly_below(0, max(trials.control.validation, trials.control.training)):
            # The error is near 0. That is a fault only if repeating the last value does as well.
            return self.no_better_than_baseline(None)
        checks = (
            self.unscaled,
            self.too_much_decay,
            self.vanishing,
            self.rate_too_high,
            self.dead_or_saturated,
            self.too_slow_or_too_small,
            self.overfitting,
        )
        found = next(filter(None, (check() for check in checks)), None)
        return self.several() or self.no_better_than_baseline(found) or found

    def best_fix(self, *candidates: Fix, lenient: bool = False) -> Trial | None:
        """The trial of the best candidate, or None if it does not beat training on unchanged.

        `lenient` is for a fault that the metrics already suggest. The training error then need only
        be no worse, since a badly configured net may still memorize a few rows.
        """
        trials, better = self.trials, Trial.beats_or_generalizes if lenient else Trial.beats

        def helps(trial: Trial) -> bool:
            return better(trial, trials.control) and trial.validation < trials.now.validation

        best = trials.best(*candidates, better=better)
        if lenient and not helps(best) and best.overfits and self._could_stop_early:
            best = trials.of(best.fix + fixes.EARLY_STOPPING)  # Once it can learn, it overfits.
        return best if helps(best) else None

    @property
    def _could_stop_early(self) -> bool:
        stops = any(isinstance(plugin, EarlyStopping) for plugin in self.experiment.plugins)
        return not stops and self.experiment.prepared.validation is not None

    def _confirmed(self, hypothesis: Hypothesis | None) -> Fault | None:
        """Try its fixes. An unusual rate may be offsetting the fault, so try resetting it too."""
        if hypothesis is None:
            return None
        odd = self.hypotheses.unusual_rate
        endings = [RESTART, *([odd.fixes[0] + RESTART] if odd else [])]
        candidates = (fix + end for fix in hypothesis.fixes for end in endings)
        trial = self.best_fix(*candidates, lenient=True)
        return replace(hypothesis.fault, trial=trial) if trial else None

    def unscaled(self) -> Fault | None:
        return self._confirmed(self.hypotheses.scaling)

    def too_much_decay(self) -> Fault | None:
        if (hypothesis := self.hypotheses.decay) is None:
            return None
        trial = self.best_fix(hypothesis.fixes[0] + RESTART)
        to_blame = trial and trial.beats(self.trials.of(RESTART))
        return replace(hypothesis.fault, trial=trial) if to_blame else None

    def vanishing(self) -> Fault | None:
        return self._confirmed(self.hypotheses.vanishing_gradients)

    def rate_too_high(self) -> Fault | None:
        trials, experiment = self.trials, self.experiment
        excess = self.rate / self.usual
        if excess < 0.1 and not trials.control.diverged:
            return None
        lower = fixes.rate(experiment, self.rate / 10)
        candidates = [lower] if trials.now.training < _HOPELESS else []
        if excess > 20:
            candidates.append(fixes.rate(experiment, self.usual) + RESTART)
        if excess >= 3 or not candidates or trials.control.diverged:
            candidates.append(lower + RESTART)
        if trials.best(*candidates).diverged:
            candidates.append(fixes.rate(experiment, min(self.rate, self.usual) / 100) + RESTART)
        if not (trial := self.best_fix(*candidates, lenient=excess >= 10)):
            return None
        again = trials.of(RESTART)
        if excess < 10 and again.beats(trials.control) and not trial.beats(again):
            return None  # Fresh weights do as well at the same rate, so it was the weights.
        return Fault("rate too high", trial, figures={"learning rate": self.rate})

    def dead_or_saturated(self) -> Fault | None:
        """Units that are dead or saturated on nearly every row pass no gradient back."""
        dead_units, saturation = self.hypotheses.dead_units, self.hypotheses.saturation
        if (off := max(dead_units.values(), default=0)) >= DEAD:
            layers = fixes.hidden_layers(self.experiment.net)
            dead = [layer for layer in layers if dead_units.get(str(layer.name), 0) >= DEAD]
            leaky = [fixes.swapping(dead, LeakyReLU) + RESTART] if dead else []
            if trial := self.best_fix(RESTART, *leaky, lenient=off >= _SEVERE):
                found = Fault("dead units", trial, Bars("dead units", dead_units))
                return found if self._is_more_than_luck(trial) else None
        flat = max(saturation.values(), default=0)
        if flat >= SATURATED and (trial := self.best_fix(RESTART, lenient=flat >= _SEVERE)):
            found = Fault("saturated units", trial, Bars("saturated outputs", saturation))
            return found if self._is_more_than_luck(trial) else None
        return None

    def _is_more_than_luck(self, trial: Trial) -> bool:
        """False if the net is tiny and a larger one does better: a restart helps it by chance."""
        sizes = self.experiment.net.sizes()
        hidden = [sizes[str(layer.name)] or 0 for layer in fixes.hidden_layers(self.experiment.net)]
        return min(hidden, default=4) >= 4 or not (self.larger and self.larger.beats(trial))

    @cached_property
    def larger(self) -> Trial | None:
        if np.array_equal(self.rows.x, self.rows.y):  # type: ignore[arg-type]
            return None  # An autoencoder is narrow on purpose.
        larger = [fix + RESTART for fix in fixes.enlargements(self.experiment.net)]
        return self.best_fix(*larger) if larger else None

    def too_slow_or_too_small(self) -> Fault | None:
        """A larger net also learns faster, so blame the size only if it beats a higher rate."""
        experiment, trials = self.experiment, self.trials
        if not clearly_below(0, trials.control.training):
            return None
        far_too_low = self.rate < self.usual / 10
        rates = [self.usual] * far_too_low + [10 * self.rate] * (0 < self.rate < 3 * self.usual)
        raised = [fixes.rate(experiment, rate) for rate in rates]
        faster = self.best_fix(*raised, lenient=far_too_low) if raised else None
        figures = {"learning rate": self.rate}
        slow = Fault("rate too low", faster, figures=figures) if faster else None
        if slow and far_too_low:
            return slow
        if trials.is_learning_fast:
            return None
        larger = self.larger
        if not larger or (faster and not larger.beats(faster)):
            return slow
        again = trials.of(RESTART)
        if again.beats(trials.control) and not larger.beats(again):
            return Fault("stuck", again)
        weights = sum(each.size for each in experiment.weights.values())
        return Fault("too little capacity", larger, figures={"weights": weights})

    def overfitting(self) -> Fault | None:
        trials, now, control = self.trials, self.trials.now, self.trials.control
        if self.experiment.prepared.validation is None:
            return None
        gap = max(each.validation - each.training for each in (now, control))
        if gap < _GAP and not far_below(self._lowest_so_far(), now.validation):
            return None
        candidates = [fixes.decay(value) + RESTART for value in (0.01, 0.1)]
        if self._could_stop_early:
            candidates.insert(0, RESTART + fixes.EARLY_STOPPING)
        best = min(map(trials.of, candidates), key=lambda trial: trial.validation)
        helps = far_below(best.validation, min(now.validation, control.validation))
        return Fault("overfitting", best) if helps else None

    def _lowest_so_far(self) -> float:
        """The lowest validation error since the weights were initialized, on the trials' scale."""
        curves = self.experiment.curves()
        errors = curves["validation_error"][curves["epoch"] > self.trials.first_epoch]
        return float(np.fmin.reduce(errors, initial=np.inf) / self.trials.baseline[1]) ** 2

    @property
    def _lowest_tried(self) -> float:
        return min(trial.validation for trial in (self.trials.now, *self.trials.done))

    def several(self) -> Fault | None:
        """Faults can hide each other, so that no fix helps alone. The first is named."""
        if self._lowest_tried < _CLEAR or not (hypotheses := self.hypotheses.all()):
            return None
        together = sum((hypothesis.fixes[0] for hypothesis in hypotheses), NOTHING)
        sizes = [NOTHING, *fixes.enlargements(self.experiment.net)[-1:]]
        trial = self.best_fix(*(together + size + RESTART for size in sizes))
        if trial is None or not far_below(trial.validation, 1):
            return None
        return replace(hypotheses[0].fault, trial=trial, alone=False)

    def no_better_than_baseline(self, found: Fault | None) -> Fault | None:
        """If no trial beats the baseline either, the fault is in the data rather than the net."""
        trials, experiment = self.trials, self.experiment
        if found and trials.control.training > _HOPELESS:
            return None
        if (best := self._lowest_tried) >= _CLEAR:
            figures = {}
            if self.rows.x.shape[1] <= _MOST_LINEAR_INPUTS:
                linear = Baseline(experiment, "linear", rows=_BASELINE_ROWS)
                figures[LINEAR] = linear.evaluate()["rmse"]
            return Fault(NO_BETTER, found.trial if found else None, figures=figures)
        if not found and "same as last" in suitable(experiment):
            last, own = Baseline(experiment, "same as last").evaluate(), experiment.evaluate()
            if best * own["rmse"] ** 2 > _CLEAR * trials.now.validation * last["rmse"] ** 2:
                return Fault(NO_BETTER, None, figures={REPEATING: last["rmse"]})
        return None
