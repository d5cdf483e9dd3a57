"""From signs and trials to one cause.

A sign makes a suspect, and only a trial convicts it: its fix must clearly beat training on. Causes
are asked in the order in which one brings on another. Unscaled inputs saturate units, saturated
units starve the gradient, and a starved net looks too small and loses to the baseline.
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
from nblab.teaching.doctor.trials import Trial, Trials, clearly_below, far_below
from nblab.training.monitors.monitor import EarlyStopping

_FADING = 0.05  # The first hidden layer's gradient as a share of the last one's.

SATURATED, DEAD = 0.6, 0.5
"""The shares of a layer from which it is a suspect."""

GUESSING = "no better than the baseline"
LINEAR, REPEATING = "error of a linear model", "error of repeating the last value"

_BASELINE_ROWS = 2000
_GAP = 0.15  # Between the training and the validation error, as a share of the baseline's.
_CLEAR = 0.9  # An error below this share of a baseline's is clear of it.
_JAMMED = 0.8  # A healthy net seldom has so many flat outputs or dead units.
_WRECKED = 2.0  # Weights with this much of the baseline's error are not worth going on from.


@dataclass(frozen=True)
class Finding:
    """A fault, the trial of its fix, and the sign that pointed to it."""

    fault: str
    cure: Trial | None = None
    sign: Bars | None = None
    figures: dict[str, float] = field(default_factory=dict)
    alone: bool = True
    """False if its cure mends other faults too, having gained nothing without."""


class Suspect(NamedTuple):
    finding: Finding
    fixes: list[Fix]
    """The gentlest first."""


class Suspects:
    """Each is None if there is no sign of it."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self._patient = trials, trials.patient
        self.rows = trials.rows(trials.patient)

    def all(self) -> list[Suspect]:
        return [*filter(None, [self.scaling, self.decay, self.fading, self.odd_rate])]

    @cached_property
    def saturation(self) -> dict[str, float]:
        return health_metrics.saturation(self._patient, self.rows)

    @cached_property
    def deadness(self) -> dict[str, float]:
        return health_metrics.deadness(self._patient, self.rows)

    @cached_property
    def scaling(self) -> Suspect | None:
        patient, rows, preparation = self._patient, self.rows, self._patient.prepared.preparation
        inputs, targets = (
            health_metrics.badly_scaled(rows.x),
            health_metrics.unmet_range(patient, rows),
        )
        if not (inputs or targets):
            return None
        assert rows.y is not None
        side, columns, names = "input", rows.x, preparation.input_names
        if not inputs:
            side, columns, names = "target", rows.y, preparation.output_names
        sign = Bars("typical size", health_metrics.sizes(columns, names), log=True)
        figures = {f"largest {side}": float(np.abs(columns).max())}
        finding = Finding(f"unscaled {side}s", sign=sign, figures=figures)
        return Suspect(finding, [fixes.scaling(patient, inputs, targets)])

    @cached_property
    def decay(self) -> Suspect | None:
        optimizer = self._patient.optimizer
        if not (strength := max(optimizer.weight_decay, optimizer.l1_decay)):
            return None
        finding = Finding("too much decay", figures={"decay": strength})
        return Suspect(finding, [fixes.less_decay(self._patient)])

    @cached_property
    def fading(self) -> Suspect | None:
        """Judged on fresh weights, where no other fault has had time to starve the gradient."""
        layers = [*filter(health_metrics.squashes, fixes.hidden_layers(self._patient.net))]
        if len(layers) < 3:
            return None
        if (
            _reach(fresh := health_metrics.gradients(self._trials.copy(RESTART), self.rows))
            > _FADING
        ):
            return None
        lengths = health_metrics.gradients(self._patient, self.rows)
        lengths = lengths if 0 < _reach(lengths) <= _FADING else fresh
        figures = {"gradient, first layer over last": _reach(lengths)}
        finding = Finding("vanishing gradients", None, Bars("gradient", lengths, log=True), figures)
        kinds = [ReLU] if all(isinstance(layer, Tanh) for layer in layers) else [Tanh, ReLU]
        return Suspect(finding, [fixes.swapping(layers, kind) for kind in kinds])

    @cached_property
    def odd_rate(self) -> Suspect | None:
        rate, usual = self._patient.learning_rate, fixes.usual_rate(self._patient)
        if usual / 5 <= rate <= usual * 5:
            return None
        fault = "rate too low" if rate < usual else "rate too high"
        finding = Finding(fault, figures={"learning rate": rate})
        return Suspect(finding, [fixes.rate(self._patient, usual)])


def _reach(lengths: dict[str, float]) -> float:
    first, *_, last = lengths.values()
    return first / last if last else 0.0


class Causes:
    def __init__(self, trials: Trials) -> None:
        self.trials, self.patient = trials, trials.patient
        self.suspects = Suspects(trials)
        self.rows = self.suspects.rows
        self.rate, self.usual = self.patient.learning_rate, fixes.usual_rate(self.patient)

    def find(self) -> Finding | None:
        trials = self.trials
        if not clearly_below(0, max(trials.control.validation, trials.control.training)):
            return self.guessing(None)  # Nothing is left to gain, unless a series is that easy.
        questions = (
            self.unscaled,
            self.too_much_decay,
            self.vanishing,
            self.rate_too_high,
            self.jammed,
            self.too_slow_or_too_small,
            self.overfitting,
        )
        found = next(filter(None, (ask() for ask in questions)), None)
        return self.several() or self.guessing(found) or found

    def cure(self, *candidates: Fix, suspect: bool = False) -> Trial | None:
        """The best of these, if it beats training on.

        Where a sign has named the `suspect`, the training rows need only do no worse: a net that
        is badly set up may still learn a few rows by heart.
        """
        trials, better = self.trials, Trial.outdoes if suspect else Trial.beats

        def helps(trial: Trial) -> bool:
            return better(trial, trials.control) and trial.validation < trials.now.validation

        best = trials.best(*candidates, better=better)
        if suspect and not helps(best) and best.overshoots and self._could_stop_early:
            best = trials.of(best.fix + fixes.EARLY_STOPPING)  # Once it can learn, it overfits.
        return best if helps(best) else None

    @property
    def _could_stop_early(self) -> bool:
        stops = any(isinstance(plugin, EarlyStopping) for plugin in self.patient.plugins)
        return not stops and self.patient.prepared.validation is not None

    def _convicted(self, suspect: Suspect | None) -> Finding | None:
        """A rate that was bent to live with a fault may not suit the run that is rid of it."""
        if suspect is None:
            return None
        odd = self.suspects.odd_rate
        endings = [RESTART, *([odd.fixes[0] + RESTART] if odd else [])]
        cure = self.cure(*(fix + end for fix in suspect.fixes for end in endings), suspect=True)
        return replace(suspect.finding, cure=cure) if cure else None

    def unscaled(self) -> Finding | None:
        return self._convicted(self.suspects.scaling)

    def too_much_decay(self) -> Finding | None:
        if (suspect := self.suspects.decay) is None:
            return None
        cure = self.cure(suspect.fixes[0] + RESTART)
        to_blame = cure and cure.beats(self.trials.of(RESTART))
        return replace(suspect.finding, cure=cure) if to_blame else None

    def vanishing(self) -> Finding | None:
        return self._convicted(self.suspects.fading)

    def rate_too_high(self) -> Finding | None:
        trials, patient = self.trials, self.patient
        excess = self.rate / self.usual
        if excess < 0.1 and not trials.control.diverged:
            return None
        lower = fixes.rate(patient, self.rate / 10)
        candidates = [lower] if trials.now.training < _WRECKED else []
        if excess > 20:
            candidates.append(fixes.rate(patient, self.usual) + RESTART)
        if excess >= 3 or not candidates or trials.control.diverged:
            candidates.append(lower + RESTART)
        if trials.best(*candidates).diverged:
            candidates.append(fixes.rate(patient, min(self.rate, self.usual) / 100) + RESTART)
        if not (cure := self.cure(*candidates, suspect=excess >= 10)):
            return None
        again = trials.of(RESTART)
        if excess < 10 and again.beats(trials.control) and not cure.beats(again):
            return None  # Fresh weights do as well at the same rate, so it was the weights.
        return Finding("rate too high", cure, figures={"learning rate": self.rate})

    def jammed(self) -> Finding | None:
        """Units that are flat for nearly every row pass no gradient back."""
        if (off := max(self.suspects.deadness.values(), default=0)) >= DEAD:
            layers = fixes.hidden_layers(self.patient.net)
            dead = [
                layer for layer in layers if self.suspects.deadness.get(str(layer.name), 0) >= DEAD
            ]
            leaky = [fixes.swapping(dead, LeakyReLU) + RESTART] if dead else []
            if cure := self.cure(RESTART, *leaky, suspect=off >= _JAMMED):
                found = Finding("dead units", cure, Bars("dead units", self.suspects.deadness))
                return found if self._is_more_than_luck(cure) else None
        flat = max(self.suspects.saturation.values(), default=0)
        if flat >= SATURATED and (cure := self.cure(RESTART, suspect=flat >= _JAMMED)):
            found = Finding(
                "saturated units", cure, Bars("saturated outputs", self.suspects.saturation)
            )
            return found if self._is_more_than_luck(cure) else None
        return None

    def _is_more_than_luck(self, cure: Trial) -> bool:
        """A net that is too small drives its few units flat, and does better or worse by chance."""
        sizes = self.patient.net.sizes()
        hidden = [sizes[str(layer.name)] or 0 for layer in fixes.hidden_layers(self.patient.net)]
        return min(hidden, default=4) >= 4 or not (self.larger and self.larger.beats(cure))

    @cached_property
    def larger(self) -> Trial | None:
        if np.array_equal(self.rows.x, self.rows.y):  # type: ignore[arg-type]
            return None  # An autoencoder is narrow on purpose.
        larger = [fix + RESTART for fix in fixes.enlargements(self.patient.net)]
        return self.cure(*larger) if larger else None

    def too_slow_or_too_small(self) -> Finding | None:
        """A larger net also learns faster, so it is blamed only for what speed cannot give."""
        patient, trials = self.patient, self.trials
        if not clearly_below(0, trials.control.training):
            return None
        crawls = self.rate < self.usual / 10
        rates = [self.usual] * crawls + [10 * self.rate] * (0 < self.rate < 3 * self.usual)
        raised = [fixes.rate(patient, rate) for rate in rates]
        faster = self.cure(*raised, suspect=crawls) if raised else None
        figures = {"learning rate": self.rate}
        slow = Finding("rate too low", faster, figures=figures) if faster else None
        if slow and crawls:
            return slow
        if trials.is_learning_fast:
            return None
        larger = self.larger
        if not larger or (faster and not larger.beats(faster)):
            return slow
        again = trials.of(RESTART)
        if again.beats(trials.control) and not larger.beats(again):
            return Finding("stuck", again)
        weights = sum(each.size for each in patient.weights.values())
        return Finding("too little capacity", larger, figures={"weights": weights})

    def overfitting(self) -> Finding | None:
        trials, now, control = self.trials, self.trials.now, self.trials.control
        if self.patient.prepared.validation is None:
            return None
        gap = max(each.validation - each.training for each in (now, control))
        if gap < _GAP and not far_below(self._lowest_so_far(), now.validation):
            return None
        remedies = [fixes.decay(value) + RESTART for value in (0.01, 0.1)]
        if self._could_stop_early:
            remedies.insert(0, RESTART + fixes.EARLY_STOPPING)
        best = min(map(trials.of, remedies), key=lambda trial: trial.validation)
        helps = far_below(best.validation, min(now.validation, control.validation))
        return Finding("overfitting", best) if helps else None

    def _lowest_so_far(self) -> float:
        """Of the validation errors since the weights were drawn."""
        curves = self.patient.curves()
        errors = curves["validation_error"][curves["epoch"] > self.trials.first_epoch]
        return float(np.fmin.reduce(errors, initial=np.inf) / self.trials.baseline[1]) ** 2

    @property
    def _lowest_tried(self) -> float:
        return min(trial.validation for trial in (self.trials.now, *self.trials.done))

    def several(self) -> Finding | None:
        """Faults can hide each other, so that no fix helps alone. The first is named."""
        if self._lowest_tried < _CLEAR or not (suspects := self.suspects.all()):
            return None
        together = sum((suspect.fixes[0] for suspect in suspects), NOTHING)
        sizes = [NOTHING, *fixes.enlargements(self.patient.net)[-1:]]
        cure = self.cure(*(together + size + RESTART for size in sizes))
        if cure is None or not far_below(cure.validation, 1):
            return None
        return replace(suspects[0].finding, cure=cure, alone=False)

    def guessing(self, found: Finding | None) -> Finding | None:
        """If no fix gets clear of the baseline either, then the net is not what is wrong."""
        trials, patient = self.trials, self.patient
        if found and trials.control.training > _WRECKED:
            return None
        if (best := self._lowest_tried) >= _CLEAR:
            linear = Baseline(patient, "linear", rows=_BASELINE_ROWS) if self._is_narrow else None
            figures = {LINEAR: linear.evaluate()["rmse"]} if linear else {}
            return Finding(GUESSING, found.cure if found else None, figures=figures)
        if not found and "same as last" in suitable(patient):
            last, own = Baseline(patient, "same as last").evaluate(), patient.evaluate()
            if best * own["rmse"] ** 2 > _CLEAR * trials.now.validation * last["rmse"] ** 2:
                return Finding(GUESSING, None, figures={REPEATING: last["rmse"]})
        return None

    @property
    def _is_narrow(self) -> bool:
        """Whether a linear model is quick to fit."""
        return bool(self.rows.x.shape[1] <= 200)
