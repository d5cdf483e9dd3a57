"""Encodes an experiment, a net or a block as the JSON document and arrays of an archive."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nblab.changes import Change
from nblab.sharing.format.encoder import Encoder
from nblab.sharing.format.saved_rows import RowSelection, without_row_details
from nblab.training.journal import Journal
from nblab.training.state import RunRecord, RunTree


def encode(
    thing: Any, folder: Path, data: bool | str
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The document and its arrays, for a file in `folder`. `data` is as for `nl.save`.

    `thing` is a `RunTree`, a net or a block.
    """
    if not isinstance(thing, RunTree):
        encoder = Encoder(folder, lambda rows: data and rows)
        fields = {"content": encoder.encode(thing)}
    else:
        selection = RowSelection(thing.records(), data)
        tree = thing.mapped(lambda record: without_row_details(record, selection))
        try:
            fields = (encoder := Encoder(folder, selection)).encode(tree)
        except ValueError:
            fields = (encoder := Encoder(folder, selection)).encode(_savable(tree))
        fields = {name: value for name, value in fields.items() if name != "$" and value}
    return fields | {"shared": encoder.shared}, encoder.arrays


def _savable(tree: RunTree) -> RunTree:
    """A branch that cannot be saved must not keep the run itself from being saved."""
    branches = []
    for branch in tree.branches:
        try:
            branches.append(_savable(branch))
        except ValueError as problem:
            warnings.warn(f"{branch.present.name} is not saved. {problem}", stacklevel=1)
    own = replace(tree, branches=()).mapped(_with_what_can_be_saved)
    return replace(own, branches=branches)


def refuse_if_unsavable(record: RunRecord, with_rows: bool = True) -> None:
    """Raise what `save` would, and write nothing."""
    Encoder(Path.cwd(), lambda rows: with_rows and rows).encode([record.state, record.origin])


def _with_what_can_be_saved(record: RunRecord) -> RunRecord:
    """Mark unsavable journal entries, such as a removed macro, as lost. Only replay needs them."""
    refuse_if_unsavable(record)
    entries = list(record.journal)
    for place, entry in enumerate(entries[: record.state.entries]):
        try:
            Encoder(Path.cwd(), lambda rows: rows).encode(entry)
        except ValueError as problem:
            lost = Change("lost", (f"a change ({entry.label}) could not be saved.",))
            entries[place] = replace(entry, change=lost)
            warnings.warn(f"The saved run goes on, but cannot be replayed. {problem}", stacklevel=1)
    return replace(record, journal=Journal(entries, record.journal.stops))
