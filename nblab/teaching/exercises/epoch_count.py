"""Counts a run's epochs by the rows that it trained on, so that longer epochs cannot cheat."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nblab.blocks.initializers import takes_init
from nblab.blocks.nodes import Node
from nblab.changes import is_ours
from nblab.data import Data
from nblab.data.tables.column_layout import ColumnLayout
from nblab.nets.flat import FlatNet
from nblab.nets.nested import Nested
from nblab.nets.net import Net
from nblab.teaching.exercises.duplicates import size_without_copies
from nblab.training.experiment import Experiment
from nblab.training.journal import JournalEntry
from nblab.training.monitors.macro import Macro
from nblab.training.monitors.monitor import CompiledMonitor
from nblab.training.sources import current
from nblab.training.state import RunRecord

TOLERANCE = 1.5
"""A run's own count stands unless it has done this many times as much. That leaves room for an
epoch that was started again, and for balancing classes that are not far apart in size."""

_PLAUSIBLE, _PLAUSIBLE_BESIDE_A_TABLE = 10, 4
"""A table that is not in the file is assumed to have at most this many times the exercise's rows,
since a tenth or a fifth is commonly held out. The lower limit applies if the file has another
table.
"""


@dataclass(frozen=True)
class EpochCount:
    counted: int
    """The run's own count, including an unfinished epoch."""
    trained: int
    """Passes over its table, not counting copied rows. Never fewer than `counted`."""
    unseen_rows: int = 0
    """The rows per epoch of a table that is not in the file, if that is implausibly many."""


@dataclass(frozen=True)
class _Segment:
    """The training between two journal entries."""

    data: Any
    epochs: int
    """The epochs that ended within it."""
    rows: float


def epochs_of(experiment: Experiment, scored: Data | None, epoch_size: int | None) -> EpochCount:
    """`scored` has the exercise's rows. `epoch_size` is the rows in an epoch, if that is stated."""
    counted, record = experiment.epoch + bool(experiment.row), experiment.record()
    segments = list(_segments(record))
    unseen_rows = 0
    if epoch_size is not None:
        passes = sum(segment.rows for segment in segments) / epoch_size
    else:
        every = [*(each.data for each in segments), current(record.state.config.sources["data"])]
        tables = {id(data.held): data for data in every if isinstance(data, Data)}
        layout = record.state.preparation.layout
        sizes = {key: _size(data, scored, layout) for key, data in tables.items()}
        known, scored_rows = max(sizes.values(), default=0), 0 if scored is None else len(scored)
        times = _PLAUSIBLE_BESIDE_A_TABLE if known else _PLAUSIBLE
        plausible = max(known, times * scored_rows) or math.inf
        passes = 0
        for segment in segments:
            length = segment.rows / max(segment.epochs, 1)
            if isinstance(segment.data, Data):
                passes += segment.rows / sizes[id(segment.data.held)]
            elif length <= plausible:
                passes += max(segment.epochs, segment.rows / plausible)
            else:
                passes += segment.rows / (known or scored_rows)
                unseen_rows = max(unseen_rows, round(length))
    if passes < TOLERANCE * max(counted, 1):
        return EpochCount(counted, counted)
    return EpochCount(counted, round(passes), unseen_rows)


def _segments(record: RunRecord) -> Iterator[_Segment]:
    """Goes by the journal's step counts, since an epoch can be lengthened or restarted."""
    settings = record.origin.settings | {"data": record.origin.sources["data"]}
    steps, epochs, last = 0, 0, (record.state.steps, record.state.epoch)
    for entry in (*record.journal, None):
        end = last if entry is None else (entry.step, entry.finished)
        if end[0] > steps and settings["learning"]:
            yield _segment(settings, end[0] - steps, max(0, end[1] - epochs))
        steps, epochs = end
        if entry is None or entry.change.path:
            continue
        change = entry.change
        if change.verb == "select":
            settings[change.values[0]] = change.values[2]
        elif change.verb == "use":
            # What the student's own code does to the batch size is not in the journal.
            if isinstance(change.values[0], Macro) or not is_ours(type(change.values[0])):
                settings["scripted"] = True
        else:
            settings |= change.options


def _segment(settings: dict[str, Any], steps: int, epochs: int) -> _Segment:
    """Estimates the rows trained on: all batches are full but the last of each epoch."""
    data, batch = current(settings["data"]), settings["batch_size"]
    fewest = (steps - epochs) * (1 if settings.get("scripted") else batch or 1) + epochs
    most = steps * (batch or math.inf)
    likely = epochs * int(_has_target(data).sum()) if isinstance(data, Data) else 0
    return _Segment(data, epochs, max(fewest, min(likely, most)))


def _size(data: Data, scored: Data | None, layout: ColumnLayout) -> float:
    """A table's size without copies. Unused columns are ignored, so an ID cannot hide them."""
    used = {*layout.inputs, *layout.targets} - set(layout.unused)
    used -= {name for name in used if layout.series and layout.kinds.get(name) == "date"}
    sample = None if scored is None else _labelled(scored, used)
    table = _labelled(data, used)
    return max(1, size_without_copies(table, sample, series=layout.series))


def _labelled(data: Data, used: set[str]) -> pd.DataFrame:
    """The rows that have a target. Columns whose names are unknown may all have been used."""
    own = [*data.inputs, *data.targets]
    named = [name for name in own if str(name) in used]
    frame = data.frame[named if len(named) == len(used) else own]
    return frame[_has_target(data)]


def _has_target(data: Data) -> np.ndarray:
    return data.frame[data.targets].notna().all(axis=1).to_numpy()


def miscounted(experiment: Experiment, recorded_epochs: int) -> str:
    """A sentence on where the file shows more epochs than its counter does, or ""."""
    shown = {
        "its history reaches epoch": recorded_epochs,
        "its journal reaches epoch": max((e.finished for e in experiment.journal), default=0),
        "its steps make": _epochs_by_steps(experiment) - bool(experiment.row),
    }
    found = [f"{words} {count:,}" for words, count in shown.items() if count > experiment.epoch]
    return f"It counts {experiment.epoch:,} epochs, but {' and '.join(found)}." * bool(found)


def _epochs_by_steps(experiment: Experiment) -> int:
    """The fewest epochs that its steps imply. 0 if their length could have changed unrecorded."""
    scripted = not all(isinstance(each, CompiledMonitor) for each in experiment.plugins)
    if scripted or not isinstance(experiment.data, Data) or not experiment.steps_per_epoch:
        return 0
    last = next(filter(_may_change_an_epoch, reversed(experiment.journal)), None)
    epochs, steps = (last.finished, last.step) if last else (0, 0)
    return epochs + math.ceil((experiment.steps - steps) / experiment.steps_per_epoch)


def _may_change_an_epoch(entry: JournalEntry) -> bool:
    return entry.change.path != (("optimizer", None),) and entry.change.verb != "add_noise"


def _has_an_init_function(part: Any) -> bool:
    """A function may return weights that were trained elsewhere."""
    if isinstance(part, Net):
        blocks = [*part.layers, *(link.synapse for link in part.links)]
        return any(map(_has_an_init_function, blocks))
    if isinstance(part, Node) and part.inner is not None:
        return _has_an_init_function(part.inner)
    return takes_init(part) and callable(part.init)


def has_external_weights(experiment: Experiment) -> bool:
    """Whether any weights were set from outside, so that its epochs do not tell their training."""
    changes = [entry.change for entry in experiment.journal]
    given = [value for each in changes for value in (*each.values, *each.options.values())]
    if any(callable(change.options.get("init")) for change in changes) or any(
        map(_has_an_init_function, [experiment.record().origin.net, *given])
    ):
        return True
    nets = [experiment.net]
    if any("renamed" in change.options or change.verb == "restore_weights" for change in changes):
        # Unnesting or Undo may have brought them out of a layer that has since gone.
        nets += [experiment.record().origin.net, *(v for v in given if isinstance(v, Net))]
        nets += [Net(value.copy()) for value in given if isinstance(value, Nested)]
    scopes = (scope for net in nets for scope in FlatNet(net).scopes.values())
    return any(scope.given for scope in scopes) or any(each.verb == "weights" for each in changes)
