"""From a path, a URL or an upload to the bytes of one file."""

import base64
import bz2
import gzip
import io
import lzma
import re
import sqlite3
import zipfile
import zlib
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from nblab.data.reading.context import MAX_BYTES, ReadContext
from nblab.data.reading.location import Location, refuse_if_incomplete

TIMEOUT = 30
"""Seconds that a server may stay silent."""

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
"""What the standard library raises for a broken, cut or locked archive."""

ZIP, OLE, SQLITE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"SQLite format 3\0"
"""How zip archives, older Office files and SQLite databases start."""

_UNKNOWN_ISSUER = (2, 18, 19, 20, 21)  # OpenSSL's codes, self-signed certificates included
_DOCUMENT = re.compile(
    r"\[Content_Types]\.xml|mimetype|nblab\.json|.*/data\.pkl|Index/Document\.iwa"
)
"""A member by which a zip archive is one document, and not a bundle of files."""

_PACKERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
_SMALL = 100_000_000
_MAX_RATIO = 200


def fetch(location: Location, context: ReadContext) -> bytes:
    """The file's bytes, unpacked if they are compressed or alone in a zip archive."""
    if location.content is not None:
        content = location.content
    elif location.path is not None:
        content = _load(location.path, context)
    else:
        content = _download(location, context)
    _check_length(len(content), context)
    content = unpack(content, context)
    if not content or content.isspace():
        raise context.refusal("the file is empty. Export or download it again.")
    return content


def _check_length(length: int, context: ReadContext) -> None:
    if length > MAX_BYTES:
        raise context.refusal(
            "the file is past the limit of 2 GiB. Use nl.Stream for data this large."
        )


def _load(path: Path, context: ReadContext) -> bytes:
    try:
        if not path.is_file():
            found = "is not a file" if path.exists() else "does not exist"
            raise context.refusal(f"{str(path)!r:.200} {found}. Give the path of a table.")
        _check_length(path.stat().st_size, context)
        content, log = path.read_bytes(), Path(f"{path}-wal")
        if content.startswith(SQLITE) and log.is_file():  # The newest rows are still in the log.
            address = f"{path.as_uri()}?mode=ro"
            with context.parsing("SQLite"), closing(sqlite3.connect(address, uri=True)) as database:
                return database.serialize()
        return content
    except OSError as problem:
        raise context.refusal(f"the file cannot be read ({problem.strerror}).") from None


def _download(location: Location, context: ReadContext) -> bytes:
    import http.client
    import ssl
    import urllib.request

    refuse_if_incomplete(location.given)
    parts = urlsplit(location.given)
    is_ftp = parts.scheme == "ftp"
    host = parts.netloc if is_ftp else parts.netloc.rpartition("@")[2]
    address = quote(parts._replace(netloc=host).geturl(), safe="%/:=&?~#+!$,;'@()*[]")
    request = urllib.request.Request(address, headers={"User-Agent": "nblab"})  # noqa: S310
    if parts.username and not is_ftp:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        request.add_unredirected_header(
            "Authorization", f"Basic {base64.b64encode(login).decode()}"
        )
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT) as response:  # noqa: S310
            promised = int(response.headers.get("Content-Length") or 0)
            _check_length(promised, context)
            content = _read_up_to(response, MAX_BYTES)
    except (OSError, http.client.HTTPException) as problem:
        if isinstance(cause := getattr(problem, "reason", None), ssl.SSLCertVerificationError):
            raise context.refusal(_untrusted(cause)) from None
        raise context.refusal(f"the download failed ({problem}). Check the address.") from None
    if len(content) < promised:
        raise context.refusal(f"the download broke off at {len(content):,} of {promised:,} bytes.")
    return content


def _untrusted(problem: Any) -> str:
    """What a failed check of a server's certificate means, and what to do."""
    advice = "Tell the server's owner, or check this computer's clock."
    if problem.verify_code in _UNKNOWN_ISSUER:
        advice = (
            "Python does not know who issued it. On a Mac, run Python's "
            '"Install Certificates.command". Behind a proxy, or for a server of your own, set '
            "SSL_CERT_FILE to a file that holds the issuer's certificate."
        )
    why = problem.verify_message.rstrip(".")
    return f"the server answered, but its certificate is not trusted ({why}). {advice}"


def _read_up_to(stream: Any, limit: int) -> bytes:
    """All of `stream`, or a little more than `limit` bytes of it."""
    content = io.BytesIO()
    while content.tell() <= limit and (piece := stream.read(2**20)):
        content.write(piece)
    return content.getvalue()


def unpack(content: bytes, context: ReadContext) -> bytes:
    """What is inside a compressed file. A workbook is only checked for its unpacked size."""
    try:
        return _unpack(content, context)
    except DAMAGE as problem:
        raise context.refusal(f"the archive is damaged, cut short or locked ({problem}).") from None


def _unpacking_limit(packed: int) -> int:
    return min(MAX_BYTES, max(_SMALL, _MAX_RATIO * packed))


def check_unpacked(size: int, packed: int, context: ReadContext) -> None:
    if size > _unpacking_limit(packed):
        raise context.refusal(
            f"its {packed:,} bytes unpack to more than {_unpacking_limit(packed):,}, which is the "
            "limit. If you trust the file, unpack it yourself or save it without compression."
        )


def _unpack(content: bytes, context: ReadContext) -> bytes:
    packed, limit = len(content), _unpacking_limit(len(content))
    for magic, packer in _PACKERS.items():
        if re.match(magic, content):
            content = _read_up_to(packer.open(io.BytesIO(content)), limit)
            break
    check_unpacked(len(content), packed, context)
    # Twice, since a workbook, which is a zip archive, may itself come zipped.
    for _ in range(2):
        if not content.startswith(ZIP):
            break
        archive = zipfile.ZipFile(io.BytesIO(content))
        check_unpacked(sum(member.file_size for member in archive.infolist()), packed, context)
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if any(map(_DOCUMENT.fullmatch, names)) or is_npz(names):
            break
        if len(names) != 1:
            raise context.refusal(f"the archive holds {names[:8]}. Unpack it and read one of them.")
        content = _read_up_to(archive.open(names[0]), limit)
    return content


def is_npz(names: list[str]) -> bool:
    return bool(names) and all(name.endswith(".npy") for name in names)
