"""One file for a whole experiment, a net or a block."""

import json
import os
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from nblab.data import Data
from nblab.data.switch import Switch
from nblab.nets.net import Net
from nblab.options import Part, check
from nblab.sharing import archive, tables
from nblab.sharing.archive import Refusal
from nblab.sharing.checkpoints import Checkpoint
from nblab.sharing.decoding import Decoder
from nblab.sharing.encoding import Encoder
from nblab.training.experiment import Experiment
from nblab.training.sources import Absent
from nblab.training.state import Life

MOST_DATA_BYTES = 256_000_000
"""Rows that take more memory than this are left out, unless they are asked for."""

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
    file = _path(path, "save").resolve()
    content = thing.life() if isinstance(thing, Experiment) else thing
    present = list(_each(content.state.recipe.sources)) if isinstance(content, Life) else []
    if isinstance(content, Life):
        edits = (entry.change.options for entry in content.journal[content.state.entries :])
        present += [each for options in edits for each in _each(options)]
    encoder = Encoder(file.parent, _Keeping(present, data))
    document = {"content": encoder.encode(content), "shared": encoder.shared}
    if isinstance(thing, Experiment) and any(p.writes(file) for p in _checkpoints(thing)):
        document["checkpoint"] = file.name
    archive.write(file, document, encoder.arrays)


def load(path: Place, trust: bool = False, *, data: Any = None, device: str | None = None) -> Any:
    """Open what `save` wrote. An experiment goes on just as if it had never stopped.

    No code from the file runs unless `trust` is True, and nothing else is read or fetched.
    `data` brings back rows that were left out: a Data, a Stream, a path, or a list of those.
    `device` is by default the one that it was saved on, or the CPU if that cannot be had.
    """
    file, finding = _path(path, "load"), _Finding(data)
    check("load", "trust", trust, kind=bool)
    device = device and Experiment.device.checked(device, "load")
    with archive.opened(file) as opened:
        document, folder = opened.document, file.absolute().parent
        decoder = Decoder(document["shared"], opened.array, folder, trust=trust, find=finding)
        thing = decoder.decode(document["content"])
        finding.refuse_strangers()
        if isinstance(thing, Life):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # The author was told of these rows.
                thing = _living(thing, device)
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


def _living(life: Life, device: str | None) -> Experiment:
    if (wanted := device or life.state.recipe.settings["device"]) != "cpu":
        try:
            return Experiment.living(life, wanted)
        except ValueError as problem:
            if device:
                raise Refusal(str(problem)) from None
    return Experiment.living(life, "cpu")


def _checkpoints(experiment: Experiment) -> list[Checkpoint]:
    return [plugin for plugin in experiment.plugins if isinstance(plugin, Checkpoint)]


def _path(path: Any, call: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f'{call} needs a path such as "run.nblab", not {path!r:.80}.')
    return Path(path).expanduser()


def _each(sources: dict[str, Any]) -> Iterator[Any]:
    for source in sources.values():
        yield from (source[name] for name in source) if isinstance(source, Switch) else [source]


class _Keeping:
    """Chooses whose rows are written: those in use, and not those that they have replaced."""

    def __init__(self, present: list[Any], wish: bool | str) -> None:
        self._wish, self._checksum = wish, cache(tables.checksum)
        self._kept = [each for each in present if wish and isinstance(each, Data)]
        distinct = {id(each.held): each for each in self._kept}.values()
        if wish is True and (size := sum(map(tables.size_of, distinct))) > MOST_DATA_BYTES:
            self._kept = []
            warnings.warn(
                f"The rows take {size / 1e6:,.0f} MB, so they are left out of the file. Give them "
                'to nl.load(path, data=…), or save with data="always".',
                stacklevel=3,
            )

    def __call__(self, data: Data) -> Data | None:
        for kept in self._kept:
            alike = all(getattr(kept, fact) == getattr(data, fact) for fact in tables.FACTS)
            if alike and (kept.held is data.held or self._same_cells(kept, data)):
                return kept
        if self._wish == "always":
            self._kept.append(data)
            return data
        return None

    def _same_cells(self, a: Data, b: Data) -> bool:
        alike = (len(a), a.header, type(a.held)) == (len(b), b.header, type(b.held))
        return alike and self._checksum(a) == self._checksum(b)


class _Finding:
    """Gives data that was left out the rows that the caller has brought, by their checksum."""

    def __init__(self, brought: Any) -> None:
        self._brought = brought if isinstance(brought, list | tuple) else [brought]
        self._brought = list(
            _each({str(n): e for n, e in enumerate(self._brought) if e is not None})
        )
        self._used: set[int] = set()
        self._wanted: set[str] = set()
        self._checksum = cache(tables.checksum)
        self._problem = ""
        self._files: dict[tuple[int, str | None], Any] = {}

    def __call__(self, absent: Absent) -> Any:
        self._wanted.add(str(absent.checksum))
        for place, each in enumerate(self._brought):
            rows = each if hasattr(each, "prepare") else self._read(place, absent)
            if rows is not None and self._checksum(rows) == absent.checksum:
                self._used.add(place)
                return absent.filled(rows)
        return absent

    def _read(self, place: int, absent: Absent) -> Any:
        from nblab.data.reading import read

        if (key := (place, absent.checksum)) not in self._files:
            arguments = dict(getattr(absent.source, "arguments", {}))
            if "target_file" in arguments:  # That would open a place which the file has chosen.
                raise Refusal("its rows came from two files. Give data=nl.read(…, target_file=…).")
            try:
                self._files[key] = read(self._brought[place], **arguments)
            except ValueError as problem:
                self._files[key], self._problem = None, f" {problem}"
        return self._files[key]

    def refuse_strangers(self) -> None:
        for place, each in enumerate(self._brought):
            if place not in self._used:
                if not self._wanted:
                    raise Refusal("it has its own rows. Leave data= out.")
                raise Refusal(
                    f"{each!r:.200} does not have the rows that were left out of it."
                    f"{self._problem} To train on other rows, load it without data= and then "
                    "set exp.data."
                )
