"""The container: a zip of one JSON document and NumPy arrays. docs/format.md describes it."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from nblab.atomic import Rename, replacing
from nblab.sharing.format.migrations import migrate

VERSION = 2
DOCUMENT = "nblab.json"
MOST_BYTES = 16 * 2**30
MOST_JSON_BYTES = 256 * 2**20
_FREE_BYTES, _MOST_PACKING = 16 * 2**20, 40
"""Against zip bombs: a file may unpack to `_FREE_BYTES` plus this many times its own size."""

PLAIN_KINDS = "biufcmMU"
"""Arrays of other kinds could only be stored by pickling them."""

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, MemoryError),
    *(LookupError, TypeError, AttributeError, ArithmeticError, AssertionError, SyntaxError),
    *(ValueError, OSError),
)


class Refusal(ValueError):  # noqa: N818  # It reads well where it is raised.
    """A reason not to load an undamaged file. Its message is shown as it stands."""


def write(
    path: Path,
    document: dict[str, Any],
    arrays: Mapping[str, np.ndarray],
    rename: Rename = Path.replace,
) -> None:
    """The same contents give the same bytes, and the old file stays until the new one is whole."""
    text = json.dumps({"format": "nblab", "version": VERSION} | document, allow_nan=False).encode()
    size = sum(array.nbytes for array in arrays.values())
    if len(text) > MOST_JSON_BYTES or size > MOST_BYTES - MOST_JSON_BYTES:
        raise ValueError(f"{path.name} would be too large to open again. Save with data=False.")
    with replacing(path, rename) as file, zipfile.ZipFile(file, "w") as archive:
        packing = zipfile.ZIP_DEFLATED if len(text) < _FREE_BYTES else zipfile.ZIP_STORED
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text, packing)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as part:
                npy.write_array(part, array, allow_pickle=False)


class Archive:
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive, self._taken = archive, set[str]()
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > (limit := min(MOST_BYTES, _FREE_BYTES + _MOST_PACKING * size)):
            raise Refusal(f"it unpacks to {unpacked:,} bytes, and the limit for it is {limit:,}.")
        if DOCUMENT not in archive.namelist():
            raise Refusal(f"it is a zip with no {DOCUMENT}, so nl.save did not write it.")
        if (length := archive.getinfo(DOCUMENT).file_size) > MOST_JSON_BYTES:
            raise Refusal(f"{DOCUMENT} has {length:,} bytes; the limit is {MOST_JSON_BYTES:,}.")
        with self._open(DOCUMENT) as member:
            self.document: dict[str, Any] = json.loads(member.read(length + 1))
        version = self.document["version"]
        if self.document["format"] != "nblab" or type(version) is not int or version < 1:
            raise ValueError("It does not say which format it has.")
        if version > VERSION:
            raise Refusal(
                f"it has format version {version}, which is newer than this nblab's {VERSION}. "
                "Upgrade nblab."
            )
        self.is_older = version < VERSION
        migrate(self.document)

    def _open(self, name: str) -> Any:
        packing = self._archive.getinfo(name).compress_type
        if name in self._taken or packing not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name!r:.60} is used twice, or is packed in an unusual way.")
        self._taken.add(name)
        return self._archive.open(name)

    def array(self, name: str) -> np.ndarray:
        """Read an array. Check its header first, since NumPy allocates whatever that claims."""
        with self._open(name) as member:
            old = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, _, kind = read_header(member)
            size = self._archive.getinfo(name).file_size - member.tell()
            plain = kind.kind in PLAIN_KINDS and kind.itemsize and max(shape, default=0) < 2**31
            if not plain or math.prod(shape) * kind.itemsize != size:
                raise ValueError(f"{name!r:.60} does not hold the array that its header names.")
            member.seek(0)
            return npy.read_array(member, allow_pickle=False)


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Turns any failure in the block into one ValueError that names what was being read."""
    try:
        yield
    except (Refusal, PermissionError, ImportError) as refusal:
        raise ValueError(f"Cannot load {name}: {refusal}") from None
    except _DAMAGE as problem:
        raise ValueError(
            f"Cannot load {name}: it is damaged ({type(problem).__name__}: {problem!s:.300}). "
            "Use another copy, or save it again."
        ) from problem


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    if not path.is_file():
        raise ValueError(f"Cannot load {path}: there is no such file.")
    with refusing(path.name), path.open("rb") as file:
        if file.read(2) != b"PK":
            raise Refusal("nl.save did not write it. To read a table, use nl.read.")
        if (size := path.stat().st_size) > MOST_BYTES:
            raise Refusal(f"it has {size:,} bytes, and the limit is {MOST_BYTES:,}.")
        with zipfile.ZipFile(file) as archive:
            yield Archive(archive, size)
