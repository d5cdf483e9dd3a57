"""Turns a finding into a diagnosis: the sentences, the figures and the chart."""

import numpy as np

from nblab.data.target_leakage import leaking_inputs
from nblab.teaching.doctor.diagnosis import Bars, Curves, Diagnosis, written
from nblab.teaching.doctor.fault_search import (
    DEAD,
    GUESSING,
    LINEAR,
    REPEATING,
    SATURATED,
    Causes,
    Finding,
)
from nblab.teaching.doctor.trials import Trial, Trials, clearly_below
from nblab.training.sources import current

_WHY = {
    "unscaled inputs": "A net's first weights and its learning rate suit numbers of about 1, "
    "spread around 0. These inputs are far from that.",
    "unscaled targets": "The output layer starts out giving numbers of about 1, and may have no "
    "others to give. These targets are far from that.",
    "rate too high": "Each step jumps across the valley that it should go down, so the error "
    "stays up.",
    "rate too low": "The steps go the right way, but they are so short that it takes too long.",
    "saturated units": "The weights are so large that the units sit on the flat ends of their "
    "curves. There the slope is almost 0, and so is every step.",
    "dead units": "These units give 0 for every row. A unit that is off has no slope, so no step "
    "brings it back.",
    "vanishing gradients": "Each squashing layer shrinks the gradient on its way back, and too "
    "little reaches the first layers for them to learn.",
    "too much decay": "The pull towards 0 is stronger than the pull of the data, so the weights "
    "stay too small to fit it.",
    "too little capacity": "This net cannot bend enough to fit even its training rows. A larger "
    "one does clearly better.",
    "stuck": "The run has come to rest in a poor place. The same net does better from other "
    "first weights.",
    "overfitting": "The net does far better on its training rows than on the validation rows: it "
    "has learned their noise by heart.",
    GUESSING: "Always giving the average answer does about as well, and no change to the net or "
    "its training got clear of that.",
}
_REPEATS = (
    "Repeating the last known value does about as well. The past may hold nothing more, as in a "
    "random walk. nl.Difference lets a net learn the changes in place of the level."
)
_LEARNABLE = " A linear model does better on these rows, so look for frozen or missing synapses."
_UNLEARNABLE = " Check that the inputs can tell the target, and that each row has its own target."
_DIVERGES = "Each step overshoots further than the last, until the numbers overflow."
_ABOUT_THE_PAST = ("overfitting", GUESSING)
_MOST_BARS = 8
_UNDER_WAY = 0.25  # Below this share of the baseline's error, a run has shown that it learns.


def diagnosis_of(causes: Causes, finding: Finding | None) -> Diagnosis:
    trials = causes.trials
    if finding is None:
        return _well(trials)
    fault, cure = finding.fault, finding.cure
    why = _why(trials, finding)
    if symptoms := _symptoms(causes, fault):
        why += f" That is also why {' and '.join(symptoms)}."
    if not finding.alone:
        why += " There are other faults too, and only mending them together helps."
    figures, sign = dict(finding.figures), finding.sign
    if sign and not sign.log:
        figures[f"{sign.measure} in the worst layer %"] = 100 * max(sign.values.values())
    if fault in _ABOUT_THE_PAST:
        figures |= _standing(trials)
    if cure:
        figures |= {
            "error if it trains on": _rmse(trials, trials.control),
            "error with the fix": _rmse(trials, cure),
        }
    chart: Curves | Bars | None = _history(trials, figures.get(REPEATING))
    if cure and fault not in _ABOUT_THE_PAST:
        chart = _shortened(sign) or _race(trials, cure)
    return Diagnosis(fault, why, figures, chart, cure.fix if cure else None)


def _why(trials: Trials, finding: Finding) -> str:
    if finding.fault == "rate too high" and trials.control.diverged:
        return _DIVERGES
    if finding.fault != GUESSING:
        return _WHY[finding.fault]
    if REPEATING in finding.figures:
        return _REPEATS
    linear = finding.figures.get(LINEAR, np.inf) / trials.baseline[1]
    return _WHY[GUESSING] + (_LEARNABLE if clearly_below(linear**2, 1) else _UNLEARNABLE)


def _well(trials: Trials) -> Diagnosis:
    if trials.control.diverged:
        why = f"{_DIVERGES} No lower rate that was tried cured it."
        return Diagnosis("rate too high", why, _standing(trials), _history(trials))
    if trials.is_learning_fast and trials.now.validation > _UNDER_WAY:
        why = "The error is still falling fast. Train on, then ask again."
        return Diagnosis("too early", why, _standing(trials), _history(trials))
    words = "No change that was tried does clearly better than this run."
    if len(trials.done) == 1:
        words = "The error is a small part of what a guess would make."
    if clearly_below(trials.control.validation, trials.now.validation):
        words += " It is still learning, so train on."
    if len(trials.done) > 1 and trials.steps < trials.age / 2:
        words += f" Its trials were cut to {trials.steps:,} steps; more seconds would tell more."
    if trials.patient.prepared.validation is None:
        words += " With no validation rows, overfitting would not show."
    if leaks := leaking_inputs(current(trials.patient.data), trials.patient.prepared.preparation):
        words += f" But {leaks[0]}"
    return Diagnosis("healthy", words, _standing(trials), _history(trials))


def _symptoms(causes: Causes, fault: str) -> list[str]:
    """What this fault has brought on, and might be taken for the cause."""
    if fault not in ("unscaled inputs", "unscaled targets", "rate too high"):
        return []
    found = []
    if fault != "rate too high" and causes.trials.control.diverged:
        found.append("training diverges")
    for shares, least, words in (
        (causes.suspects.saturation, SATURATED, "{:.0%} of the outputs of {} are saturated"),
        (causes.suspects.deadness, DEAD, "{:.0%} of the units of {} are dead"),
    ):
        if shares and shares[worst := max(shares, key=shares.__getitem__)] >= least:
            found.append(words.format(shares[worst], worst))
    return found


def _rmse(trials: Trials, trial: Trial) -> float:
    return float(trial.validation**0.5 * trials.baseline[1])


def _standing(trials: Trials) -> dict[str, float]:
    figures = {"training error": float(trials.now.training**0.5 * trials.baseline[0])}
    if trials.patient.prepared.validation is not None:
        figures["validation error"] = _rmse(trials, trials.now)
    return figures | {"error of a guess": float(trials.baseline[1])}


def _history(trials: Trials, repeating: float | None = None) -> Curves | None:
    curves = trials.patient.curves(200)
    since = curves["epoch"] > trials.first_epoch
    lines = {
        name: np.column_stack([curves["epoch"], curves[column]])[since]
        for name, column in (("training", "error"), ("validation", "validation_error"))
        if np.isfinite(curves[column][since]).any()
    }
    level = ("the last value", repeating) if repeating else ("a guess", float(trials.baseline[1]))
    return Curves("epoch", "error", lines, level) if since.sum() > 1 else None


def _race(trials: Trials, cure: Trial) -> Curves:
    per_epoch, guess = trials.patient.steps_per_epoch or 1, float(trials.baseline[1])
    lines = {
        name: np.column_stack([trial.looks[:, 0] / per_epoch, trial.looks[:, 2] ** 0.5 * guess])
        for name, trial in (("with the fix", cure), ("as it is", trials.control))
    }
    return Curves("further epochs, on a copy", "error", lines, ("a guess", guess))


def _shortened(sign: Bars | None) -> Bars | None:
    """Of many, those at both extremes, in their own order."""
    if sign is None or len(sign.values) <= _MOST_BARS:
        return sign
    ranked = sorted(sign.values, key=sign.values.__getitem__)
    kept = {*ranked[: _MOST_BARS // 2], *ranked[-_MOST_BARS // 2 :]}
    return Bars(sign.measure, {n: v for n, v in sign.values.items() if n in kept}, sign.log)


def too_early(trials: Trials) -> Diagnosis:
    steps = f"only {written(trials.age)} step{'s' * (trials.age != 1)}" if trials.age else "no step"
    return Diagnosis("too early", f"These weights have taken {steps}. Train, then ask again.")
