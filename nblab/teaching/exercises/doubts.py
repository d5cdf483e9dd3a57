"""Reasons to leave a file that opens to the teacher, with no mark."""

import math

from nblab.blocks.images import Convolving, Pooling
from nblab.data import Data
from nblab.training.experiment import Experiment
from nblab.training.journal import Entry
from nblab.training.monitors.monitor import CompiledMonitor

MOST_WORK = 5 * 10**11
"""Multiplications to answer all the rows: a few seconds."""

_EACH_UNIT = 20  # What a unit's function costs, in multiplications.


def too_slow(experiment: Experiment, rows: int, most_work: float) -> str:
    """By counting and not by the clock, so that every machine gives the same table."""
    schedule, work = experiment.predictor.plan.schedule, 0
    for unit in schedule.units:
        work += _EACH_UNIT * unit.size
        for wire in unit.wires:
            if isinstance(wire, Convolving | Pooling):
                window = wire.window
                work += unit.size * window.size**2 * (window.channels if wire.arrays else 1)
            else:
                work += sum(math.prod(array.shape) for array in wire.arrays)
    if (work := work * (schedule.steps or 1) * rows) <= most_work:
        return ""
    return (
        f"It needs {work:.1e} multiplications to answer, and the limit in a folder is "
        f"{most_work:.0e}. Grade it alone."
    )


def miscounted(experiment: Experiment, recorded_epochs: int) -> str:
    """What in its file shows more epochs than it counts."""
    shown = {
        "its history reaches epoch": recorded_epochs,
        "its journal reaches epoch": max((e.finished for e in experiment.journal), default=0),
        "its steps make": _epochs_by_steps(experiment) - bool(experiment.row),
    }
    found = [f"{words} {count:,}" for words, count in shown.items() if count > experiment.epoch]
    return f"It counts {experiment.epoch:,} epochs, but {' and '.join(found)}." * bool(found)


def _epochs_by_steps(experiment: Experiment) -> int:
    """The fewest that were begun, or 0 if epochs may differ in length with no word of it."""
    scripted = not all(isinstance(each, CompiledMonitor) for each in experiment.plugins)
    if scripted or not isinstance(experiment.data, Data) or not experiment.steps_per_epoch:
        return 0
    last = next(filter(_may_change_an_epoch, reversed(experiment.journal)), None)
    epochs, steps = (last.finished, last.step) if last else (0, 0)
    return epochs + math.ceil((experiment.steps - steps) / experiment.steps_per_epoch)


def _may_change_an_epoch(entry: Entry) -> bool:
    return entry.change.path != (("optimizer", None),) and entry.change.verb != "add_noise"
