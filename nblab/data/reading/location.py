"""Where a file is, and how to write its address without giving away secrets."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote_plus, urlsplit

from nblab.data.reading.context import MAX_BYTES

REMOVED = "REMOVED"
"""Takes the place of a value that may be a secret."""

_CHOOSES_A_TABLE = re.compile(
    r"format|output|export|type|ext|gid|sheet|single|range|tq|tqx|id|dl|raw|download|usp|"
    r"version|lang|country|region|start|end|from|to|year|date|table|dataset|name|file(name)?"
)
_SECRET = re.compile(r"key|token|sig|secret|auth|pass|pw|pin|code|cred|session|otp|user|account")
_PLAIN = re.compile(r"\d{0,5}|\d{4}-\d\d(-\d\d)?|true|false|yes|no|csv|tsv|json|xlsx")


@dataclass(frozen=True)
class Location:
    """A path, a URL or bytes held in memory. `given` is the user's spelling of it."""

    given: str
    path: Path | None = None
    content: bytes | None = field(default=None, repr=False)

    @property
    def is_url(self) -> bool:
        return self.path is None and self.content is None

    @property
    def name(self) -> str:
        """The last part of the path."""
        if self.is_url:
            parts = urlsplit(self.given)
            return Path(parts.path).name or str(parts.hostname)
        return Path(self.given).name

    @property
    def public(self) -> str:
        """What to write in code that will be handed on: a URL loses its secrets."""
        if self.is_url:
            return without_secrets(self.given)
        if self.path and Path(self.given).expanduser().absolute() != self.path:
            return str(self.path)  # The working folder has changed since.
        return self.given

    def __repr__(self) -> str:
        return repr(self.public)


def locate(file: Any, name: str | None = None) -> Location:
    """What the user passed, as a location that can be read more than once."""
    if isinstance(file, Location):
        return file
    if hasattr(file, "read"):
        own_name = getattr(file, "name", None)
        name = name or (own_name if isinstance(own_name, str) else None)
        file = file.read(MAX_BYTES + 1)
        file = file.encode() if isinstance(file, str) else file
    if isinstance(file, bytes | bytearray | memoryview):
        return Location(name or "upload", content=bytes(file))
    if not isinstance(file, str | os.PathLike):
        raise ValueError(
            f"read takes a path, a URL, an open file or bytes, but got a {type(file).__name__}. "
            "For a DataFrame or arrays, use nl.Data."
        )
    given = os.fsdecode(file)
    scheme = re.match(r"(\w\w+)://", given)
    if not scheme:
        return Location(given, path=Path(given).expanduser().absolute())
    if scheme[1].lower() not in ("http", "https", "ftp"):
        raise ValueError(f"read takes http, https and ftp URLs, but not {scheme[1]}.")
    return Location(given)


def without_secrets(url: str) -> str:
    """Drops the login, and each value of the query that is not plainly harmless.

    >>> without_secrets("https://me:pw@example.org/export?format=csv&gid=7&t=a81f#top")
    'https://example.org/export?format=csv&gid=7&t=REMOVED'
    """
    parts = urlsplit(url)
    query = "&".join(map(_harmless, parts.query.split("&")))
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query, fragment="").geturl()


def _harmless(parameter: str) -> str:
    name, equals, value = parameter.partition("=")
    if not equals:
        return name if _PLAIN.fullmatch(name) or _CHOOSES_A_TABLE.fullmatch(name) else REMOVED
    word = unquote_plus(name).lower()
    plain = _PLAIN.fullmatch(value.lower()) and not _SECRET.search(word)
    return parameter if plain or _CHOOSES_A_TABLE.fullmatch(word) else f"{name}={REMOVED}"


def refuse_if_incomplete(url: str) -> None:
    """Raises if secrets were removed: without them, the server might give another table."""
    pairs = (each.partition("=") for each in urlsplit(url).query.split("&"))
    if names := [name for name, _, value in pairs if REMOVED in (name, value)]:
        raise ValueError(
            f"The address {url} lacks its {', '.join(names)}, which was left out in case it is a "
            "secret. Read the whole address with nl.read, and set exp.data."
        )
