"""Machine code on disk. Each entry is a file that starts with its own SHA-256.

Entries are looked for in the shared folder and then in the user's own, and are written to the first
of the two that takes them. So a shared folder that only an administrator can write serves everyone.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from nblab import atomic

_FOLDER = "nblab-kernels"


def folders() -> list[Path]:
    shared = os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).parent / "__pycache__"
    return [Path(shared) / _FOLDER, platformdirs.user_cache_path(_FOLDER)]


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def has(name: str) -> bool:
    """Whether there is such a file, whole or not."""
    return any(os.path.exists(folder / name) for folder in folders())  # noqa: PTH110 (never raises)


def read(name: str) -> bytes | None:
    """None if there is no whole entry of this name."""
    for folder in folders():
        with suppress(OSError):
            entry = (folder / name).read_bytes()
            if entry[:32] == _checksum(name, entry[32:]):
                return entry[32:]
    return None


def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def write(name: str, content: bytes) -> None:
    """If no folder takes it, it is only compiled again next time."""
    for folder in folders():
        with suppress(OSError, ValueError):
            folder.mkdir(parents=True, exist_ok=True)
            return atomic.write_bytes(folder / name, _checksum(name, content) + content)
    return None
