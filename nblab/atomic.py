"""Atomic writes: a reader sees the old file or the whole new one, whatever happens to the writer.

The new contents go to a hidden `.part` file in the same folder, which is then renamed. Its writer
holds a lock on it, and the system releases that lock if the writer is killed. That is how a later
writer tells a part file that is in use from one that it may delete.
"""

import errno
import os
import platform
import re
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

Rename = Callable[[Path, Path], object]

STALE_SECONDS = 3600
"""Where a lock cannot tell, a part file is stale once it has not been written to for this long."""

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_PART = re.compile(r"\.(?:nblab-(?P<host>[0-9a-f]{8})-)?[0-9a-f]{16}\.part")
"""nblab 0.1.0 named no host, and took no lock."""

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_MANY_FILES = 1000
_LOCK_WAIT_SECONDS = 2.0
_next_clearing: dict[Path, float] = {}


def write_bytes(path: str | os.PathLike[str], content: bytes) -> None:
    """Like `Path.write_bytes`, but atomic, and a failure is a ValueError that says what to do."""
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: str | os.PathLike[str], rename: Rename = Path.replace) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` if the block ends without an exception.

    `rename(part, path)` does that last step. No other writer renames in the folder meanwhile, so
    it may first look at what is there. A symbolic link is written through.
    """
    path = Path(os.path.realpath(Path(path).expanduser()))
    with explaining_failure(path):
        if not path.parent.is_dir():
            raise ValueError(
                f"Cannot write {path.name}: there is no folder {path.parent}. Make it."
            )
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise ValueError(
                f"Cannot write {path}: it is read-only, or not a file. Use another name."
            )
        _clear_stale_parts(path.parent)  # First, since they may be what fills the disk.
        part = path.with_name(f".nblab-{_HOST}-{secrets.token_hex(8)}.part")
        with ExitStack() as stack:
            stack.callback(_delete, part)
            with _folder_locked(path.parent):
                file = stack.enter_context(part.open("xb"))
                _lock(file.fileno())
            with suppress(OSError):  # There is no old file, or the disk keeps no modes.
                shutil.copymode(path, part)
            yield file
            file.flush()
            os.fsync(file.fileno())
            with _folder_locked(path.parent):
                file.close()  # Windows and its network shares do not rename an open file.
                rename(part, path)


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    """Turns an OSError in the block into a `refusal`."""
    try:
        yield
    except OSError as problem:
        raise refusal(path, problem) from None


def refusal(path: Path, problem: OSError) -> ValueError:
    """Says why `path` was not written, and what to do."""
    if problem.errno in _NO_ROOM:
        advice = "The disk or your quota is full. Free some space, or write to another disk."
    else:
        advice = "Close any program that has it open, or write to another folder."
    kept = " The file that was there is unchanged." * os.path.lexists(path)
    return ValueError(f"Cannot write {path}: {problem.strerror or problem}. {advice}{kept}")


def _lock(descriptor: int) -> bool | None:
    """True if it got the lock, False if another holds it, None if there are no locks here."""
    if sys.platform == "win32":
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as problem:
        return False if isinstance(problem, BlockingIOError) else None
    return True


@contextmanager
def _folder_locked(folder: Path) -> Iterator[bool]:
    """Held while a part file has no lock of its own, and by whoever clears part files.

    Gives whether it got the lock. The wait is limited, or a suspended process would stop the rest.
    """
    locked, deadline = None, time.monotonic() + _LOCK_WAIT_SECONDS
    with ExitStack() as stack:
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            while (locked := _lock(descriptor)) is False and time.monotonic() < deadline:
                time.sleep(0.001)
        if locked:  # Closing is not enough if another thread has forked meanwhile.
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield bool(locked)


def _clear_stale_parts(folder: Path) -> None:
    """A very large folder is listed seldom enough to take a hundredth of the time."""
    if (began := time.monotonic()) < _next_clearing.get(folder, 0):
        return
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208 (a Path for each entry would be ten times slower)
        parts = [found for found in map(_PART.fullmatch, names) if found]
        if len(names) > _MANY_FILES:
            _next_clearing[folder] = began + 100 * (time.monotonic() - began)
        for part in parts:
            with _folder_locked(folder) as locked:
                # On a network disk, another host's lock may not show here.
                if _is_stale(folder / part[0], lock_tells=locked and part["host"] == _HOST):
                    _delete(folder / part[0])


def _is_stale(part: Path, *, lock_tells: bool) -> bool:
    with suppress(OSError):
        if part.is_file() and not part.is_symlink():
            with part.open("r+b") as file:
                free = _lock(file.fileno())
            old = time.time() - part.stat().st_mtime > STALE_SECONDS
            return bool(free and lock_tells) or (old and free is not False)
    return False


def _delete(part: Path) -> None:
    with suppress(OSError):
        part.unlink()
