"""Records which version of a file each experiment or Lab last wrote or read.

The records are kept in memory only. A version is identified by its contents, since modification
times are too coarse to tell two saves apart, and copying or synchronizing a file changes them.
"""

import threading
import weakref
import zipfile
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nblab.atomic import Rename
from nblab.training.experiment import Experiment
from nblab.training.journal import JournalEntry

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
    """How far an experiment had trained. Its references are weak, so it keeps nothing alive."""

    experiment: "weakref.ref[Experiment]"
    steps: int
    entries: int
    last_entry: "weakref.ref[JournalEntry] | None"

    @classmethod
    def of(cls, thing: Any) -> "Progress | None":
        """None for a net, or for an experiment that has taken no step."""
        if not (isinstance(thing, Experiment) and (steps := thing.steps)):
            return None
        journal = list(thing.journal)
        last = weakref.ref(journal[-1]) if journal else None
        return cls(weakref.ref(thing), steps, len(journal), last)

    def is_continued_by(self, thing: Any) -> bool:
        """Whether `thing` is this run, trained on. False if it was since rewound to before here."""
        experiment = self.experiment()
        if experiment is None or experiment is not thing or experiment.steps < self.steps:
            return False
        before, since = experiment.journal[: self.entries], experiment.journal[self.entries :]
        same_past = self.last_entry is None or self.last_entry() is next(reversed(before), False)
        return same_past and all(entry.step >= self.steps for entry in since)


@dataclass(frozen=True)
class Version:
    fingerprint: Hashable
    progress: Progress | None


_versions = weakref.WeakKeyDictionary[Any, dict[Path, Version]]()


def note(owner: Any, file: Path, version: Version) -> None:
    with lock:
        _versions.setdefault(owner, {})[file] = version


def recording_rename(thing: Any, owner: Any, check: Check | None) -> Rename:
    """The last step of a save: renames the file, and records it for `thing` and `owner`."""
    progress = Progress.of(thing)

    def rename(part: Path, file: Path) -> None:
        version = Version(fingerprint(part), progress)
        with lock:
            if check is not None:
                check(file, version.fingerprint)
            part.replace(file)
            note(thing, file, version)
            if owner is not None:
                note(owner, file, version)

    return rename


def forget(owner: Any, file: Path) -> None:
    with lock:
        _versions.get(owner, {}).pop(file, None)


def known(file: Path, *owners: Any) -> list[Version]:
    """The last version of `file` that each of these wrote or read, if it has."""
    with lock:
        notes = [_versions.get(owner, {}) for owner in owners if owner is not None]
        return [each[file] for each in notes if file in each]
