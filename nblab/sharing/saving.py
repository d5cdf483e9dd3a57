"""`nl.save` and `nl.load`: one file for a whole experiment, a net or a block."""

import os
import warnings
from pathlib import Path
from typing import Any

from nblab.nets.net import Net
from nblab.options import Part, check
from nblab.sharing import autosave, versions
from nblab.sharing.format import archive
from nblab.sharing.format.archive import Refusal
from nblab.sharing.format.decoder import Decoder
from nblab.sharing.format.saved_rows import RowFinder
from nblab.training.experiment import Experiment
from nblab.training.state import RunRecord, RunTree

FilePath = str | os.PathLike[str]
_OTHER_RUNS = ("future", "branches")


def save(thing: Any, path: FilePath, data: bool | str = True) -> None:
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
    autosave.write(thing, _path(path, "save").resolve(), data)


def load(
    path: FilePath, trust: bool = False, *, data: Any = None, device: str | None = None
) -> Any:
    """Open what `save` wrote. An experiment goes on just as if it had never stopped.

    No code from the file runs unless `trust` is True, and nothing else is read or fetched.
    `data` brings back rows that were left out: a Data, a Stream, a path, or a list of those.
    `device` is by default the one that it was saved on, or the CPU if that cannot be had.
    """
    file, finder = _path(path, "load"), RowFinder(data)
    check("load", "trust", trust, kind=bool)
    device = device and Experiment.device.checked(device, "load")
    contents = versions.fingerprint(file)  # Before reading, since the file may be replaced.
    with archive.opened(file) as opened:
        document, folder = opened.document, file.absolute().parent
        decoder = Decoder(document["shared"], opened.array, folder, trust=trust, find=finder)
        thing = decoder.decode(document["content"])
        others = {name: decoder.decode(document[name]) for name in _OTHER_RUNS if name in document}
        finder.refuse_unused()
        if isinstance(thing, RunRecord):
            tree = RunTree(thing, **others)
            for record in tree.records():
                record.opening()  # Raises now if the journal is damaged, not at a rewind.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # The author has seen these already.
                thing = _with_its_branches(tree, device)
            autosave.adopt(thing, thing, file.resolve(), contents)
            # A renamed copy was meant to be kept, so the checkpoint does not overwrite it.
            if document.get("checkpoint") == file.name:
                for checkpoint in autosave.checkpoints_of(thing)[:1]:
                    checkpoint.assign({"path": str(file.absolute())})
        elif not isinstance(thing, Net | Part):
            raise ValueError("It holds no experiment, net or block.")
        decoder.finish(thing)
        return thing


def _with_its_branches(tree: RunTree, device: str | None) -> Experiment:
    experiment = _experiment_from(tree.present, device)
    experiment.timeline.future = tree.future
    experiment.branches.extend(_with_its_branches(branch, device) for branch in tree.branches)
    return experiment


def _experiment_from(record: RunRecord, device: str | None) -> Experiment:
    if (wanted := device or record.state.config.settings["device"]) != "cpu":
        try:
            return Experiment.from_record(record, wanted)
        except ValueError as problem:
            if device:
                raise Refusal(str(problem)) from None
    return Experiment.from_record(record, "cpu")


def _path(path: Any, call: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f'{call} needs a path such as "run.nblab", not {path!r:.80}.')
    return Path(path).expanduser()
