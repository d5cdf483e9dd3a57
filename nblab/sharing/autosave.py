"""Automatic saves, by a `Checkpoint` or a Lab, which never destroy other work.

- A file that holds an earlier moment of the same run is replaced.
- One that was there before the writer began, or that holds training which has since been undone,
  is first kept as `run.backup-1.nblab`.
- One that something else has written meanwhile stays. The writer moves to `run.conflict-1.nblab`.

The writer is called `owner` here: the experiment, or the object that holds a Lab's state.
"""

import filecmp
import glob
import itertools
import os
import warnings
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from nblab.options import REQUIRED, Option
from nblab.sharing import versions
from nblab.sharing.format import archive
from nblab.sharing.format.document import encode, refuse_if_unsavable
from nblab.sharing.versions import Version, fingerprint
from nblab.training.experiment import Experiment
from nblab.training.monitors.monitor import Monitor
from nblab.training.state import RunTree

_moved = WeakKeyDictionary[Any, dict[Path, Path]]()


def _file(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise ValueError('a path such as "run.nblab"')
    return os.fsdecode(value)


class Checkpoint(Monitor):
    """Saves the experiment every so many epochs, and when a run ends.

    `nl.load(path)` or `nblab resume` goes on from there to the same result, and keeps saving to
    that file. In a branch, a copy or any other file, a checkpoint has no path and does nothing.

    It destroys no other work. What the file held before is kept under another name, and a warning
    gives that name. If something else writes the file later, this run moves to a file of its own.
    """

    path: Option[str | None] = Option(
        REQUIRED,
        kind=str,
        optional=True,
        convert=_file,
        help="The file that it replaces each time.",
    )
    every = Option(10, range=(1, None), help="Epochs between saves.")
    data = Option(True, keyword_only=True, help="Whether the rows are saved too.")

    stays_behind = ("path",)
    goes_last = True

    def attached(self, experiment: Any) -> None:
        if self.path is not None and not experiment.is_replaying:
            folder = Path(self.path).expanduser().parent
            if not folder.is_dir():
                raise ValueError(f"Checkpoint cannot write {self.path}: there is no {folder}.")
            start_afresh(experiment, self.path)

    def on_start(self, experiment: Any) -> None:
        """Fail at the start of a run, not hours later, if the experiment cannot be saved."""
        if self.path is not None:
            refuse_if_unsavable(experiment.record(), self.data)

    def on_epoch(self, experiment: Any) -> None:
        if self.path is not None and not experiment.is_replaying:
            try:
                message = save(experiment, experiment, self.path, self.data)
            except ValueError as problem:  # A full disk should not end a night's run as well.
                message = f"No checkpoint was saved. {problem}"
            if message:
                warnings.warn(message, stacklevel=1)

    on_stop = on_epoch

    def writes(self, file: Path) -> bool:
        return self.path is not None and destination(self.experiment, self.path) == file


def checkpoints_of(experiment: Experiment) -> list[Checkpoint]:
    return [plugin for plugin in experiment.plugins if isinstance(plugin, Checkpoint)]


def write(
    thing: Any,
    file: Path,
    data: bool | str,
    owner: Any = None,
    guard: Callable[[Any, Path, Hashable], None] | None = None,
    *,
    branches: bool = False,
) -> None:
    """Every save ends here, `nl.save` included, so that the new file's version is recorded.

    With `branches`, an experiment's later epochs and branches are saved too. They also are if this
    is its Lab's file. `guard` is a `versions.Check` that is first given what is being saved.
    """
    branches = branches or any(each.has_branches for each in versions.known(file, thing))
    saved = _to_save(thing, branches=branches)
    document, arrays = encode(saved, file.parent, data)
    if isinstance(thing, Experiment) and any(each.writes(file) for each in checkpoints_of(thing)):
        document["checkpoint"] = file.name
    version = Version.of(None, saved, has_branches=branches)
    owners, check = [thing] if owner is None else [thing, owner], guard and partial(guard, saved)
    archive.write(file, document, arrays, versions.recording_rename(version, owners, check))


def _to_save(thing: Any, *, branches: bool) -> Any:
    if not isinstance(thing, Experiment):
        return thing
    return thing.tree() if branches else RunTree(thing.record())


class _ConflictError(Exception):
    """Another writer has replaced the file."""


class _NothingNewError(_ConflictError):
    """The file was replaced, but this writer has nothing new to save, so no new file is needed."""


def save(
    owner: Any, thing: Any, path: str | Path, data: bool | str, *, branches: bool = False
) -> str:
    """Like `nl.save`, but no run is lost. Returns what the user must be told, if anything."""
    notes = []
    seen = versions.known(destination(owner, path), thing)

    def before_replacing(saved: Any, file: Path, new: Hashable) -> None:
        if any(all(each is not old for old in seen) for each in versions.known(file, thing)):
            raise _NothingNewError  # Its own checkpoint has saved a later moment meanwhile.
        if (old := fingerprint(file)) not in (None, new):
            known = versions.known(file, owner, thing)
            own = next((each for each in known if each.fingerprint == old), None)
            if own is None and known:
                unchanged = any(each.fingerprint == new for each in known)
                raise _NothingNewError if unchanged else _ConflictError
            if own is None:
                notes.append(f"{file.name} held other work, which is kept as {_backup(file)}.")
            elif not own.is_continued_by(saved):
                notes.append(f"{file.name} held later training, which is kept as {_backup(file)}.")

    while True:
        file = destination(owner, path)
        try:
            write(thing, file, data, owner, before_replacing, branches=branches)
        except _NothingNewError:
            return ""
        except _ConflictError:
            notes = [_move(owner, _resolved(path), file)]
            seen = versions.known(destination(owner, path), thing)
        else:
            return " ".join(notes)


def destination(owner: Any, path: str | Path) -> Path:
    """The file that `owner` saves to when it is to save to `path`."""
    file = _resolved(path)
    return _moved.get(owner, {}).get(file, file)


def is_own(file: Path, *owners: Any) -> bool:
    """Whether `file` is empty, or unchanged since one of `owners` last wrote or read it."""
    with versions.lock:
        own = (each.fingerprint for each in versions.known(file, *owners))
        return fingerprint(file) in (None, *own)


def adopt(owner: Any, thing: Any, file: Path, contents: Hashable) -> None:
    """Record that `owner` has read or written `thing` in `file`, with fingerprint `contents`."""
    _moved.get(owner, {}).pop(file, None)
    saved = _to_save(thing, branches=True)
    has_branches = isinstance(saved, RunTree) and len(saved.records()) > 1
    versions.note(owner, file, Version.of(contents, saved, has_branches=has_branches))


def start_afresh(owner: Any, path: str | Path) -> None:
    """Save to `path` itself again. If another writer has changed it, it will be backed up."""
    _moved.get(owner, {}).pop(file := _resolved(path), None)
    if not is_own(file, owner):
        versions.forget(owner, file)


def _resolved(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def _move(owner: Any, wanted: Path, taken: Path) -> str:
    """Switch to a conflict file. Two writers sharing one would make a backup at every save."""
    file = _moved.setdefault(owner, {})[wanted] = _unused(wanted, "conflict")
    versions.note(owner, file, Version(None))
    return (
        f"{taken.name} was changed from elsewhere, so it is left as it is. "
        f"This work is saved to {file.name} from now on."
    )


def _backup(file: Path) -> str:
    """Back up `file` and return the backup's name. An identical backup is reused."""
    filecmp.clear_cache()
    for kept in sorted(file.parent.glob(f"{glob.escape(file.stem)}.backup-*")):
        if filecmp.cmp(file, kept, shallow=False):
            return kept.name
    kept = _unused(file, "backup")
    try:
        kept.hardlink_to(file)  # It takes no room, and the file is never missing.
    except OSError:
        file.rename(kept)
    return kept.name


def _unused(file: Path, word: str) -> Path:
    names = (file.with_name(f"{file.stem}.{word}-{n}{file.suffix}") for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
