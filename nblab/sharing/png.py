"""A PNG written a band at a time, since Pillow needs the whole image in memory."""

import struct
import zlib
from collections.abc import Iterable

import numpy as np


def encoded(bands: Iterable[np.ndarray]) -> bytes:
    """The image made of these bands from the top down, each uint8 of (height, width, 3).

    >>> import io, PIL.Image
    >>> png = encoded([np.zeros((2, 4, 3), np.uint8), np.full((1, 4, 3), 9, np.uint8)])
    >>> np.asarray(PIL.Image.open(io.BytesIO(png)))[:, 0].tolist()
    [[0, 0, 0], [0, 0, 0], [9, 9, 9]]
    """
    packer, packed, height, width = zlib.compressobj(), [], 0, 0
    for band in bands:
        height, width = height + len(band), band.shape[1]
        # Each line begins with its filter. Flat colours and text pack best with none.
        packed += [packer.compress(b"\0" + line.tobytes()) for line in band]
    chunks = (
        b"IHDR" + struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0),  # RGB, 8 bits of each
        b"IDAT" + b"".join(packed) + packer.flush(),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
