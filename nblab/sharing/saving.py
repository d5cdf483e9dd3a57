"""One file for a whole experiment, a net or a block."""

import json
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from nblab.changes import Change
from nblab.nets.net import Net
from nblab.options import Part, check
from nblab.sharing import autosave, versions
from nblab.sharing.checkpoints import Checkpoint
from nblab.sharing.format import archive
from nblab.sharing.format.archive import Refusal
from nblab.sharing.format.decoder import Decoder
from nblab.sharing.format.encoder import Encoder
from nblab.sharing.format.saved_rows import RowFinder, RowSelection, without_traces
from nblab.training.experiment import Experiment
from nblab.training.journal import Journal
from nblab.training.state import RunRecord

Place = str | os.PathLike[str]


def save(thing: Any, path: Place, data: bool | str = True) -> None:
    """Write an experiment, a net or a block to one file, by custom named `*.nblab`.

    `data=False` leaves the rows out and keeps their source and checksum; the net still predicts.
    `data="always"` also writes rows past 256 MB, and those that the run used earlier and has
    since replaced. Safe during a run. If saving fails or is cut short, an older file stays whole.
    """
    check("save", "data", data, choices=[True, False, "always"])
    if not isinstance(thing, Experiment | Net | Part):
        raise ValueError(
            f"save takes an Experiment, a Net or a block, and then the path, not {thing!r:.80}. "
            "For tables and results, use nl.write."
        )
    write(thing, _path(path, "save").resolve(), data)


def write(
    thing: Any, file: Path, data: bool | str, owner: Any = None, guard: versions.Check | None = None
) -> None:
    """`save` without its checks of the arguments. `autosave` gives the last two."""
    rename = versions.noting_rename(thing, owner, guard)
    content = thing.record() if isinstance(thing, Experiment) else thing
    keeping: Any = (
        RowSelection(content, data)
        if isinstance(content, RunRecord)
        else lambda rows: data and rows
    )
    if isinstance(content, RunRecord):
        content = without_traces(content, keeping)
    encoder = Encoder(file.parent, keeping)
    try:
        encoded = encoder.encode(content)
    except ValueError:
        if not isinstance(content, RunRecord):
            raise
        encoder = Encoder(file.parent, keeping)
        encoded = encoder.encode(_with_what_can_be_saved(content))
    document = {"content": encoded, "shared": encoder.shared}
    if isinstance(thing, Experiment) and any(p.writes(file) for p in _checkpoints(thing)):
        document["checkpoint"] = file.name
    archive.write(file, document, encoder.arrays, rename)


def load(path: Place, trust: bool = False, *, data: Any = None, device: str | None = None) -> Any:
    """Open what `save` wrote. An experiment goes on just as if it had never stopped.

    No code from the file runs unless `trust` is True, and nothing else is read or fetched.
    `data` brings back rows that were left out: a Data, a Stream, a path, or a list of those.
    `device` is by default the one that it was saved on, or the CPU if that cannot be had.
    """
    file, finding = _path(path, "load"), RowFinder(data)
    check("load", "trust", trust, kind=bool)
    device = device and Experiment.device.checked(device, "load")
    contents = versions.fingerprint(file)  # First, so that a later version is not taken for this.
    with archive.opened(file) as opened:
        document, folder = opened.document, file.absolute().parent
        decoder = Decoder(document["shared"], opened.array, folder, trust=trust, find=finding)
        thing = decoder.decode(document["content"])
        finding.refuse_strangers()
        if isinstance(thing, RunRecord):
            thing.opening()  # A damaged past is found now, and not by a rewind.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # The author was told of these rows.
                thing = _living(thing, device)
            autosave.adopt(thing, thing, file.resolve(), contents)
            # A copy under another name was set aside to be kept, so it is not written over.
            if document.get("checkpoint") == file.name:
                for checkpoint in _checkpoints(thing)[:1]:
                    checkpoint.assign({"path": str(file.absolute())})
        elif not isinstance(thing, Net | Part):
            raise ValueError("It holds no experiment, net or block.")
        decoder.finish(thing)
        return thing


def to_text(thing: Net | Part) -> str:
    """A net or a part as JSON, for one that holds no arrays."""
    encoder = Encoder(Path.cwd())
    content = encoder.encode(thing)
    if encoder.arrays:
        raise ValueError(f"{thing!r:.80} holds arrays, so it needs a file. Use nl.save.")
    return json.dumps({"content": content, "shared": encoder.shared})


def from_text(text: str, trust: bool = False) -> Any:
    """The reverse of `to_text`.

    >>> import nblab as nl
    >>> from_text(to_text(nl.Net(nl.Input(), nl.Tanh(3))))
    Net(Input(), Tanh(3))
    """
    with archive.refusing("this text"):
        document = json.loads(text)
        decoder = Decoder(document["shared"], dict[str, Any]().__getitem__, Path.cwd(), trust=trust)
        thing = decoder.decode(document["content"])
        decoder.finish(None)
        return thing


def _living(record: RunRecord, device: str | None) -> Experiment:
    if (wanted := device or record.state.config.settings["device"]) != "cpu":
        try:
            return Experiment.from_record(record, wanted)
        except ValueError as problem:
            if device:
                raise Refusal(str(problem)) from None
    return Experiment.from_record(record, "cpu")


def refuse_if_unsavable(record: RunRecord, with_rows: bool = True) -> None:
    """Raise what `save` would, and write nothing."""
    Encoder(Path.cwd(), lambda rows: with_rows and rows).encode([record.state, record.origin])


def _with_what_can_be_saved(record: RunRecord) -> RunRecord:
    """A macro that cannot be saved is no obstacle once it is removed, except to a replay."""
    refuse_if_unsavable(record)
    entries = list(record.journal)
    for place, entry in enumerate(entries[: record.state.entries]):
        try:
            Encoder(Path.cwd(), lambda rows: rows).encode(entry)
        except ValueError as problem:
            lost = Change("lost", (f"a change ({entry.label}) could not be saved.",))
            entries[place] = replace(entry, change=lost)
            warnings.warn(f"The saved run goes on, but cannot be replayed. {problem}", stacklevel=3)
    return replace(record, journal=Journal(entries, record.journal.stops))


def _checkpoints(experiment: Experiment) -> list[Checkpoint]:
    return [plugin for plugin in experiment.plugins if isinstance(plugin, Checkpoint)]


def _path(path: Any, call: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f'{call} needs a path such as "run.nblab", not {path!r:.80}.')
    return Path(path).expanduser()
