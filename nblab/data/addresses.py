"""A URL as it may be handed on: without its secrets, but still naming the same table."""

import re
from urllib.parse import unquote_plus, urlsplit

REMOVED = "REMOVED"
"""Takes the place of a value that may be a secret."""

_CHOOSES_A_TABLE = re.compile(
    r"format|output|export|type|ext|gid|sheet|single|range|tq|tqx|id|dl|raw|download|usp|"
    r"version|lang|country|region|start|end|from|to|year|date|table|dataset|name|file(name)?"
)
_SECRET = re.compile(r"key|token|sig|secret|auth|pass|pw|pin|code|cred|session|otp|user|account")
_PLAIN = re.compile(r"\d{0,5}|\d{4}-\d\d(-\d\d)?|true|false|yes|no|csv|tsv|json|xlsx")


def without_secrets(url: str) -> str:
    """A value stays only if its name or its form shows that it is no secret.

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
    """Without those values, the server might give another table."""
    pairs = (each.partition("=") for each in urlsplit(url).query.split("&"))
    if names := [name for name, _, value in pairs if REMOVED in (name, value)]:
        raise ValueError(
            f"The address {url} lacks its {', '.join(names)}, which was left out in case it is a "
            "secret. Read the whole address with nl.read, and set exp.data."
        )
