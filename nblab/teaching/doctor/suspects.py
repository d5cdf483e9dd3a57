"""Suspects: the faults that the signs point to, before any trial, each with its likely fixes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nblab.blocks.layers import ReLU, Tanh
from nblab.teaching.doctor import fixes, signs
from nblab.teaching.doctor.diagnosis import Bars
from nblab.teaching.doctor.fixes import RESTART, Fix
from nblab.teaching.doctor.trials import Trial, Trials

_FADING = 0.05  # The first hidden layer's gradient as a share of the last one's.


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
        return signs.saturation(self._patient, self.rows)

    @cached_property
    def deadness(self) -> dict[str, float]:
        return signs.deadness(self._patient, self.rows)

    @cached_property
    def scaling(self) -> Suspect | None:
        patient, rows, preparation = self._patient, self.rows, self._patient.prepared.preparation
        inputs, targets = signs.badly_scaled(rows.x), signs.unmet_range(patient, rows)
        if not (inputs or targets):
            return None
        assert rows.y is not None
        side, columns, names = "input", rows.x, preparation.input_names
        if not inputs:
            side, columns, names = "target", rows.y, preparation.output_names
        sign = Bars("typical size", signs.sizes(columns, names), log=True)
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
        layers = [*filter(signs.squashes, fixes.hidden_layers(self._patient.net))]
        if len(layers) < 3:
            return None
        if _reach(fresh := signs.gradients(self._trials.copy(RESTART), self.rows)) > _FADING:
            return None
        lengths = signs.gradients(self._patient, self.rows)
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
