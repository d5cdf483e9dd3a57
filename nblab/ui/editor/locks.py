"""Which controls of a Lab a change stands for, so that no other button gets round their locks."""

from collections.abc import Iterator
from typing import Any

from nblab.changes import Change
from nblab.nets.net import Net
from nblab.training.experiment import Experiment
from nblab.ui.editor.knobs import KNOBS, turned_by
from nblab.ui.editor.palette import SECTIONS, role_of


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
