"""Which controls of a Lab a change stands for, so that no other route gets round their locks."""

from collections.abc import Collection, Iterator
from typing import Any

from nblab.changes import Change
from nblab.nets.net import Net
from nblab.training.experiment import Experiment
from nblab.training.monitors.annealing import DynamicAnnealing, Interpolation, StepAnnealing
from nblab.training.monitors.macro import Macro
from nblab.training.monitors.monitor import Monitor
from nblab.ui.editor.palette import SECTIONS, role_of
from nblab.ui.editor.training_setup import Setup

KNOBS = {"learning_rate": "Learning rate", "momentum": "Momentum"}
"""By option, the label that `hide` and `lock` take."""


def turned_by(monitor: Monitor) -> list[str]:
    """The knobs that it may turn in a run. Code of the user's own may turn any.

    >>> import nblab as nl
    >>> turned_by(nl.LinearAnnealing(momentum=(0.5, 0.9))), turned_by(nl.EarlyStopping(5))
    (['Momentum'], [])
    """
    if isinstance(monitor, Macro) or not type(monitor).__module__.startswith("nblab."):
        return list(KNOBS.values())
    if isinstance(monitor, Interpolation):
        return [label for name, label in KNOBS.items() if getattr(monitor, name)]
    return [KNOBS["learning_rate"]] * isinstance(monitor, StepAnnealing | DynamicAnnealing)


def refuse_turning(barred: Collection[str], before: Setup, after: Setup) -> None:
    """Raise if a barred knob would have another value, now or later in a run."""
    for name, label in KNOBS.items():
        if label in barred:
            (old, old_plugins), (new, new_plugins) = _hold(name, before), _hold(name, after)
            if old != new or new_plugins.changes_from(old_plugins):
                raise ValueError(f"{label} is locked in this Lab, and that would change it.")


def _hold(name: str, setup: Setup) -> tuple[Any, Setup]:
    """All that decides a knob. The same rate means something else to another optimizer."""
    kind = type(setup.optimizer) if name == "learning_rate" else None
    plugins = tuple(each for each in setup.monitors if KNOBS[name] in turned_by(each))
    return (kind, getattr(setup.optimizer, name, None)), Setup(monitors=plugins)


def needed_for(change: Change, experiment: Experiment) -> Iterator[str]:
    """What a student would use to make this change by hand, as `hide` and `lock` name it."""
    if change.verb == "randomize":
        yield "Randomize"
    elif change.verb == "set" and change.path:
        for name in change.options:
            yield from [KNOBS[name]] if name in KNOBS else ["Editor", "Properties"]
    else:
        yield "Editor"
        if change.verb == "detach":
            yield from turned_by(experiment.plugins[change.values[0]])
        for kind in _kinds_brought(change, experiment):
            yield from ("Palette", SECTIONS[role_of(kind) or "layer"], kind.__name__)


def _kinds_brought(change: Change, experiment: Experiment) -> list[type]:
    """One for each part that the change adds, beyond those that are there."""
    if change.verb != "set":
        return [type(value) for value in change.values if role_of(type(value))]
    kinds = []
    for name, value in change.options.items():
        brought = _kinds_in(value)
        for kind in _kinds_in(getattr(experiment, name)):
            if kind in brought:
                brought.remove(kind)
        kinds += brought
    return kinds


def _kinds_in(net_or_data: Any) -> list[type]:
    parts = net_or_data.layers if isinstance(net_or_data, Net) else net_or_data.plugins
    return [type(part) for part in parts]
