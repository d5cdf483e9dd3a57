"""Fashion-MNIST's four files: from Debian's package, or else downloaded once and checked."""

import gzip
import hashlib
import io
import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nblab import atomic
from nblab.data.tables.feature_table import Array

DEBIAN = Path("/usr/share/datasets/fashion-mnist")
ADDRESS = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
    "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
    "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
    "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
}
"""The MD5 sums that the publishers give. Debian packs its copies anew, so those have others."""

LABELS = ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat")
LABELS += ("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")  # type: ignore[assignment]

_MOST_BYTES = 30_000_000
_TIMEOUT = 30


def images_and_labels(part: str) -> tuple[Array, Array]:
    """(rows, 28, 28) of uint8, and each row's label."""
    stem = "train" if part == "train" else "t10k"
    images = np.frombuffer(_unpacked(f"{stem}-images-idx3-ubyte.gz"), np.uint8, offset=16)
    labels = np.frombuffer(_unpacked(f"{stem}-labels-idx1-ubyte.gz"), np.uint8, offset=8)
    return images.reshape(-1, 28, 28), np.array(LABELS)[labels]


def _unpacked(name: str) -> bytes:
    if (DEBIAN / name).is_file():
        return gzip.decompress((DEBIAN / name).read_bytes())
    kept = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "nblab", name)
    if kept.is_file() and _is_right(name, content := kept.read_bytes()):
        return gzip.decompress(content)
    content = _download(name, kept.parent)
    try:
        with atomic.explaining_failure(kept):
            kept.parent.mkdir(parents=True, exist_ok=True)
        atomic.write_bytes(kept, content)
    except ValueError as problem:  # The images are in memory, so the caller can have them.
        warnings.warn(f"{problem} Until then it is downloaded each time.", stacklevel=1)
    return gzip.decompress(content)


def _is_right(name: str, content: bytes) -> bool:
    return hashlib.md5(content, usedforsecurity=False).hexdigest() == CHECKSUMS[name]


class _BoundedBuffer(io.BytesIO):
    def write(self, piece: Any) -> int:
        if self.tell() >= _MOST_BYTES:
            raise BufferError
        return super().write(piece)


def _download(name: str, folder: Path) -> bytes:
    """Into memory. `pooch.retrieve` has no limit, and fails where the cache cannot be written."""
    import pooch

    address, received = f"{ADDRESS}/{name}", _BoundedBuffer()
    advice = f"Try again, or fetch it another way and put it in {folder}."
    download = pooch.HTTPDownloader(
        chunk_size=2**20, timeout=_TIMEOUT, headers={"Accept-Encoding": "identity"}
    )
    try:
        with suppress(BufferError):  # What came is then refused for its checksum.
            download(address, received, None)
    except OSError as problem:
        reply = getattr(problem, "response", None)
        cause = problem if reply is None else f"HTTP Error {reply.status_code}: {reply.reason}"
        raise ValueError(f"The download of {address} failed ({cause}). {advice}") from None
    if not _is_right(name, content := received.getvalue()):
        raise ValueError(f"What came from {address} does not have its checksum. {advice}")
    return content
