"""Records which version of a file each experiment or Lab last wrote or read.

The records are kept in memory only. A version is identified by its contents, since modification
times are too coarse to tell two saves apart, and copying or synchronizing a file changes them.
"""

import threading
import weakref
import zipfile
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nblab.atomic import Rename
from nblab.training.config import ExperimentConfig
from nblab.training.journal import Place
from nblab.training.state import RunRecord, RunTree

Check = Callable[[Path, Hashable], None]
"""Called with a file and its replacement's fingerprint. It raises to cancel the save."""

lock = threading.RLock()
"""Held while a file and its record are updated together."""


def fingerprint(file: Path) -> Hashable:
    """The checksums in a zip's directory, which are quick to read. None if missing or empty."""
    try:
        if not (file.is_file() and file.stat().st_size):
            return None
        with zipfile.ZipFile(file) as archive:
            return tuple((each.filename, each.file_size, each.CRC) for each in archive.infolist())
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return "not a saved file"


@dataclass(frozen=True)
class Progress:
    """How far a run had trained. Its references are weak, so it keeps nothing alive."""

    origin: "weakref.ref[ExperimentConfig]"
    place: Place

    def is_continued_by(self, record: RunRecord) -> bool:
        """Whether that is this run, trained on. False if it was since rewound to before here."""
        same_run = self.origin() is record.origin
        return same_run and self.place.leads_to(record.state.steps, record.journal)


@dataclass(frozen=True)
class Version:
    fingerprint: Hashable
    runs: tuple[Progress, ...] = ()
    """The training that the file holds."""
    has_branches: bool = False
    """Whether it is a Lab's file, which keeps later epochs and branches."""

    @classmethod
    def of(cls, contents: Hashable, thing: Any, *, has_branches: bool) -> "Version":
        ends = (record for record in _ends(thing) if record.state.steps)
        runs = tuple(Progress(weakref.ref(record.origin), record.place) for record in ends)
        return cls(contents, runs, has_branches)

    def is_continued_by(self, thing: Any) -> bool:
        """Whether no training would be lost if `thing` were saved in its place."""
        return all(any(map(run.is_continued_by, _ends(thing))) for run in self.runs)


def _ends(thing: Any) -> list[RunRecord]:
    """The furthest record of each run in a `RunTree`. A net or a block has none."""
    if not isinstance(thing, RunTree):
        return []
    return [thing.future or thing.present, *(end for b in thing.branches for end in _ends(b))]


_versions = weakref.WeakKeyDictionary[Any, dict[Path, Version]]()


def note(owner: Any, file: Path, version: Version) -> None:
    with lock:
        _versions.setdefault(owner, {})[file] = version


def recording_rename(version: Version, owners: Iterable[Any], check: Check | None) -> Rename:
    """The last step of a save: renames the file, and records its version for each owner."""

    def rename(part: Path, file: Path) -> None:
        new = replace(version, fingerprint=fingerprint(part))
        with lock:
            if check is not None:
                check(file, new.fingerprint)
            part.replace(file)
            for owner in owners:
                note(owner, file, new)

    return rename


def forget(owner: Any, file: Path) -> None:
    with lock:
        _versions.get(owner, {}).pop(file, None)


def known(file: Path, *owners: Any) -> list[Version]:
    """The last version of `file` that each of these wrote or read, if it has."""
    with lock:
        notes = [_versions.get(owner, {}) for owner in owners if owner is not None]
        return [each[file] for each in notes if file in each]
