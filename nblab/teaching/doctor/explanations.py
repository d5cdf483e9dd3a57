"""Turns a fault into a diagnosis: the explanation, the figures and the chart."""

import numpy as np

from nblab.data.target_leakage import leaking_inputs
from nblab.teaching.doctor.diagnosis import Bars, Curves, Diagnosis, written
from nblab.teaching.doctor.fault_search import LINEAR, NO_BETTER, REPEATING, Fault, FaultSearch
from nblab.teaching.doctor.health_metrics import DEAD, SATURATED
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
    NO_BETTER: "Always giving the average answer does about as well, and no change to the net or "
    "its training got clear of that.",
}
_REPEATS = (
    "Repeating the last known value does about as well. The past may hold nothing more, as in a "
    "random walk. nl.Difference lets a net learn the changes in place of the level."
)
_FROZEN = " A linear model does better on these rows, so look for frozen synapses: {} cannot learn."
_LEARNABLE = (
    " A linear model does better on these rows, so they can be learned. Start from a plain net "
    "with the default optimizer, and bring your changes back one at a time."
)
_UNLEARNABLE = " Check that the inputs can tell the target, and that each row has its own target."
_DIVERGES = "Each step overshoots further than the last, until the numbers overflow."
_ABOUT_THE_PAST = ("overfitting", NO_BETTER)
_MOST_BARS = 8
_UNDER_WAY = 0.25  # Below this share of the baseline's error, a run has shown that it learns.


def diagnosis_of(search: FaultSearch, fault: Fault | None) -> Diagnosis:
    trials = search.trials
    if fault is None:
        return _no_fault(trials)
    name, fixed = fault.name, fault.trial
    why = _why(trials, fault)
    if symptoms := _symptoms(search, name):
        why += f" That is also why {' and '.join(symptoms)}."
    if not fault.alone:
        why += " There are other faults too, and only mending them together helps."
    figures, bars = dict(fault.figures), fault.bars
    if bars and not bars.log:
        figures[f"{bars.measure} in the worst layer %"] = 100 * max(bars.values.values())
    if name in _ABOUT_THE_PAST:
        figures |= _current_errors(trials)
    if fixed:
        figures |= {
            "error if it trains on": _rmse(trials, trials.control),
            "error with the fix": _rmse(trials, fixed),
        }
    chart: Curves | Bars | None = _history(trials, figures.get(REPEATING))
    if fixed and name not in _ABOUT_THE_PAST:
        chart = _shortened(bars) or _comparison(trials, fixed)
    return Diagnosis(name, why, figures, chart, fixed.fix if fixed else None)


def _why(trials: Trials, fault: Fault) -> str:
    if fault.name == "rate too high" and trials.control.diverged:
        return _DIVERGES
    if fault.name != NO_BETTER:
        return _WHY[fault.name]
    if REPEATING in fault.figures:
        return _REPEATS
    linear = fault.figures.get(LINEAR, np.inf) / trials.baseline[1]
    if not clearly_below(linear**2, 1):
        return _WHY[NO_BETTER] + _UNLEARNABLE
    arrays = trials.experiment.predictor.plan.arrays.items()
    frozen = [name for name, array in arrays if not (array.learns or array.is_state)]
    return _WHY[NO_BETTER] + (_FROZEN.format(", ".join(frozen)) if frozen else _LEARNABLE)


def _no_fault(trials: Trials) -> Diagnosis:
    if trials.control.diverged:
        why = f"{_DIVERGES} No lower rate that was tried cured it."
        return Diagnosis("rate too high", why, _current_errors(trials), _history(trials))
    if trials.is_learning_fast and trials.now.validation > _UNDER_WAY:
        why = "The error is still falling fast. Train on, then ask again."
        return Diagnosis("too early", why, _current_errors(trials), _history(trials))
    words = "No change that was tried does clearly better than this run."
    if len(trials.done) == 1:
        words = "The error is a small part of what a guess would make."
    if clearly_below(trials.control.validation, trials.now.validation):
        words += " It is still learning, so train on."
    if len(trials.done) > 1 and trials.steps < trials.age / 2:
        words += f" Its trials were cut to {trials.steps:,} steps; more seconds would tell more."
    experiment = trials.experiment
    if experiment.prepared.validation is None:
        words += " With no validation rows, overfitting would not show."
    if leaks := leaking_inputs(current(experiment.data), experiment.prepared.preparation):
        words += f" But {leaks[0]}"
    return Diagnosis("healthy", words, _current_errors(trials), _history(trials))


def _symptoms(search: FaultSearch, name: str) -> list[str]:
    """Side effects of this fault, which might be mistaken for the cause."""
    if name not in ("unscaled inputs", "unscaled targets", "rate too high"):
        return []
    found = []
    if name != "rate too high" and search.trials.control.diverged:
        found.append("training diverges")
    for shares, least, words in (
        (search.hypotheses.saturation, SATURATED, "{:.0%} of the outputs of {} are saturated"),
        (search.hypotheses.dead_units, DEAD, "{:.0%} of the units of {} are dead"),
    ):
        if shares and shares[worst := max(shares, key=shares.__getitem__)] >= least:
            found.append(words.format(shares[worst], worst))
    return found


def _rmse(trials: Trials, trial: Trial) -> float:
    return float(trial.validation**0.5 * trials.baseline[1])


def _current_errors(trials: Trials) -> dict[str, float]:
    figures = {"training error": float(trials.now.training**0.5 * trials.baseline[0])}
    if trials.experiment.prepared.validation is not None:
        figures["validation error"] = _rmse(trials, trials.now)
    return figures | {"error of a guess": float(trials.baseline[1])}


def _history(trials: Trials, repeating: float | None = None) -> Curves | None:
    curves = trials.experiment.curves(200)
    since = curves["epoch"] > trials.first_epoch
    lines = {
        name: np.column_stack([curves["epoch"], curves[column]])[since]
        for name, column in (("training", "error"), ("validation", "validation_error"))
        if np.isfinite(curves[column][since]).any()
    }
    level = ("the last value", repeating) if repeating else ("a guess", float(trials.baseline[1]))
    return Curves("epoch", "error", lines, level) if since.sum() > 1 else None


def _comparison(trials: Trials, fixed: Trial) -> Curves:
    per_epoch, guess = trials.experiment.steps_per_epoch or 1, float(trials.baseline[1])
    lines = {
        name: np.column_stack([trial.scores[:, 0] / per_epoch, trial.scores[:, 2] ** 0.5 * guess])
        for name, trial in (("with the fix", fixed), ("as it is", trials.control))
    }
    return Curves("further epochs, on a copy", "error", lines, ("a guess", guess))


def _shortened(bars: Bars | None) -> Bars | None:
    """If there are too many bars, keep the lowest and the highest, in their original order."""
    if bars is None or len(bars.values) <= _MOST_BARS:
        return bars
    ranked = sorted(bars.values, key=bars.values.__getitem__)
    kept = {*ranked[: _MOST_BARS // 2], *ranked[-_MOST_BARS // 2 :]}
    return Bars(bars.measure, {n: v for n, v in bars.values.items() if n in kept}, bars.log)


def too_early(trials: Trials) -> Diagnosis:
    steps = f"only {written(trials.age)} step{'s' * (trials.age != 1)}" if trials.age else "no step"
    return Diagnosis("too early", f"These weights have taken {steps}. Train, then ask again.")
