"""Fashion-MNIST's four files: from Debian's package, or else downloaded once and checked."""

import gzip
import hashlib
import os
import warnings
from pathlib import Path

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


def _download(name: str, folder: Path) -> bytes:
    import http.client
    import urllib.request

    address = f"{ADDRESS}/{name}"
    advice = f"Try again, or fetch it another way and put it in {folder}."
    try:
        with urllib.request.urlopen(address, timeout=_TIMEOUT) as response:  # noqa: S310
            content: bytes = response.read(_MOST_BYTES)
    except (OSError, http.client.HTTPException) as problem:
        raise ValueError(f"The download of {address} failed ({problem}). {advice}") from None
    if not _is_right(name, content):
        raise ValueError(f"What came from {address} does not have its checksum. {advice}")
    return content
