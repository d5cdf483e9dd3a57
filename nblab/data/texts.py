"""Texts to start with. Each function returns a string, for `nl.Text`.

In a generated task all lines are equally long. With that length as the context, each is a row.

>>> print(sorting(2, digits=3), end="")
849>489
636>366
"""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import ParamSpec

import numpy as np
import platformdirs

from nblab.options import check

__all__ = ["addition", "brackets", "prose", "shakespeare", "sorting"]

P = ParamSpec("P")

SHAKESPEARE = (
    "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt"
)
SHAKESPEARE_SHA256 = "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"


class SampleText(str):
    """A text that remembers the `call` which made it, for generated code."""

    call: str


def _sample(make: Callable[P, str]) -> Callable[P, str]:
    @wraps(make)
    def call(*values: P.args, **named: P.kwargs) -> str:
        text, given = SampleText(make(*values, **named)), signature(make).bind(*values, **named)
        arguments = ", ".join(f"{name}={int(value)}" for name, value in given.arguments.items())
        text.call = f"nl.texts.{make.__name__}({arguments})"
        return text

    return call


def _distinct(owner: str, lines: int, digits: int, seed: int) -> list[str]:
    """Strings of digits with no repeats, so that no validation line is also a training line."""
    lines = check(owner, "lines", lines, kind=int, range=(1, 1_000_000))
    random = np.random.default_rng(check(owner, "seed", seed, kind=int, range=(0, None)))
    drawn = random.choice(10**digits, min(lines, 10**digits), replace=False)
    return [f"{number:0{digits}}" for number in drawn.tolist()]


@_sample
def sorting(lines: int = 20_000, digits: int = 6, seed: int = 0) -> str:
    """Lines such as "314159>113459", of `2 * digits + 2` characters with the line's end."""
    digits = check("sorting", "digits", digits, kind=int, range=(2, 18))
    drawn = _distinct("sorting", lines, digits, seed)
    return "".join(f"{each}>{''.join(sorted(each))}\n" for each in drawn)


@_sample
def addition(lines: int = 10_000, digits: int = 2, seed: int = 0) -> str:
    """Lines such as "57+68=125", of `3 * digits + 4` characters with the line's end."""
    digits = check("addition", "digits", digits, kind=int, range=(1, 9))
    pairs = ((d[:digits], d[digits:]) for d in _distinct("addition", lines, 2 * digits, seed))
    return "".join(f"{a}+{b}={int(a) + int(b):0{digits + 1}}\n" for a, b in pairs)


@_sample
def brackets(lines: int = 10_000, pairs: int = 8, seed: int = 0) -> str:
    """Lines of balanced brackets such as "([]{})", of `2 * pairs + 1` characters with the end."""
    lines = check("brackets", "lines", lines, kind=int, range=(1, 1_000_000))
    pairs = check("brackets", "pairs", pairs, kind=int, range=(1, 40))
    random = np.random.default_rng(check("brackets", "seed", seed, kind=int, range=(0, None)))

    def line() -> str:
        written, waiting = [], list[str]()
        for place, draw in enumerate(random.integers(6, size=2 * pairs).tolist()):
            if len(waiting) == 2 * pairs - place or (waiting and draw >= 3):
                written.append(waiting.pop())
            else:
                written.append("([{"[draw % 3])
                waiting.append(")]}"[draw % 3])
        return "".join(written) + "\n"

    return "".join(line() for _ in range(lines))


@_sample
def prose() -> str:
    """Half a million characters of English: the language reference that comes with Python.

    It is the Python Software Foundation's, under its licence, and differs between Python versions.
    """
    from pydoc_data.topics import topics

    return "\n".join(dict.fromkeys(topics[name] for name in sorted(topics)))


@_sample
def shakespeare() -> str:
    """1.1 million characters of Shakespeare's plays, as Andrej Karpathy chose them for char-rnn.

    It is downloaded once, checked against its checksum, and kept in the user's cache.
    """
    import pooch

    folder = platformdirs.user_cache_path("nblab")
    try:
        pooch.retrieve(SHAKESPEARE, SHAKESPEARE_SHA256, "shakespeare.txt", folder)
    except (OSError, ValueError) as problem:
        raise ValueError(
            f"The download of {SHAKESPEARE} failed ({problem}). Try again, or fetch it another way "
            f"and put it in {folder} as shakespeare.txt."
        ) from None
    return (folder / "shakespeare.txt").read_text("utf-8")
