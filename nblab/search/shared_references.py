"""Objects that a run shares with its initial state are serialized by name, to keep it small."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nblab.data import Data
from nblab.data.protocols import DataSource
from nblab.search.members import Run
from nblab.training.experiment import Experiment
from nblab.training.reuse import InitialState


def shared_by(start: InitialState, code: Sequence[Any]) -> dict[str, Any]:
    """What writer and reader both have. `code` is the user's classes and functions."""
    sources = {
        role: each for role, each in start.config.sources.items() if isinstance(each, DataSource)
    }
    rows = {f"{role} rows": each.held for role, each in sources.items() if isinstance(each, Data)}
    named = {"net": start.config.net, "prepared": start.prepared}
    named["preparation"] = start.prepared.preparation
    named |= {"split": start.prepared.split} if start.prepared.split else {}
    return named | sources | rows | {f"code {place}": each for place, each in enumerate(code)}


def with_rows(run: Run, start: InitialState) -> Run:
    """Put a deserialized run's prepared rows back: those of `start`, unless a macro set others."""
    if (record := run.record) is None:
        return run
    if record.state.preparation is start.prepared.preparation:
        record = replace(record, state=replace(record.state, prepared=start.prepared))
        return replace(run, record=record)
    return replace(run, record=Experiment.from_record(record).record())


def without_rows(run: Run) -> Run:
    return Run(run.record and run.record.without_rows(), run.ending, run.note)
