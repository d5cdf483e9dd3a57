"""The rule for saves that nobody asked for one by one: those of a `Checkpoint` and of a Lab.

- A file that holds an earlier moment of the same run is replaced.
- One that was there before the writer began, or that holds training which has since been undone,
  is first kept as `run.backup-1.nblab`.
- One that something else has written meanwhile stays. The writer moves to `run.conflict-1.nblab`.

The writer is called `owner` here. It is the experiment, or a Lab's bench, which may have none yet.
"""

import filecmp
import glob
import itertools
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from nblab.sharing import versions
from nblab.sharing.versions import Progress, Version, fingerprint

_moved = WeakKeyDictionary[Any, dict[Path, Path]]()


class _ConflictError(Exception):
    """Another writer has replaced the file."""


class _NothingNewError(_ConflictError):
    """And this one has done nothing since it last saved, so it needs no other file."""


def save(owner: Any, thing: Any, path: str | Path, data: bool | str) -> str:
    """Like `nl.save`, but no run is lost. Returns what the user must be told, if anything."""
    from nblab.sharing import saving  # It imports Checkpoint, which imports this.

    told = []

    def before_replacing(file: Path, new: Hashable) -> None:
        if (old := fingerprint(file)) not in (None, new):
            known = versions.known(file, owner, thing)
            own = next((each for each in known if each.fingerprint == old), None)
            if own is None and known:
                unchanged = any(each.fingerprint == new for each in known)
                raise _NothingNewError if unchanged else _ConflictError
            if own is None:
                told.append(f"{file.name} held other work, which is kept as {_backup(file)}.")
            elif own.progress is not None and not own.progress.is_continued_by(thing):
                told.append(f"{file.name} held later training, which is kept as {_backup(file)}.")

    while True:
        file = destination(owner, path)
        try:
            saving.write(thing, file, data, owner, before_replacing)
        except _NothingNewError:
            return ""
        except _ConflictError:
            told = [_move(owner, _resolved(path), file)]
        else:
            return " ".join(told)


def destination(owner: Any, path: str | Path) -> Path:
    """The file that `owner` saves to when it is to save to `path`."""
    file = _resolved(path)
    return _moved.get(owner, {}).get(file, file)


def is_own(file: Path, *owners: Any) -> bool:
    """Whether `file` is empty, or still what one of these last wrote or read."""
    with versions.lock:
        own = (each.fingerprint for each in versions.known(file, *owners))
        return fingerprint(file) in (None, *own)


def adopt(owner: Any, thing: Any, file: Path, contents: Hashable) -> None:
    """Count this fingerprint of `file`, which holds `thing`, as the owner's own."""
    _moved.get(owner, {}).pop(file, None)
    versions.note(owner, file, Version(contents, Progress.of(thing)))


def start_afresh(owner: Any, path: str | Path) -> None:
    """The user has asked for this very name again, so what another wrote there gets a backup."""
    _moved.get(owner, {}).pop(file := _resolved(path), None)
    if not is_own(file, owner):
        versions.forget(owner, file)


def _resolved(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def _move(owner: Any, wanted: Path, taken: Path) -> str:
    """Taking the name back would make a backup at every save, while two writers take turns."""
    file = _moved.setdefault(owner, {})[wanted] = _unused(wanted, "conflict")
    versions.note(owner, file, Version(None, None))
    return (
        f"{taken.name} was changed from elsewhere, so it is left as it is. "
        f"This work is saved to {file.name} from now on."
    )


def _backup(file: Path) -> str:
    """The name of a copy. Running a cell again gives the same bytes, which are kept only once."""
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
