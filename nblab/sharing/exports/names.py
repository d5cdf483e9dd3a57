"""Identifiers for generated code."""

import re
from collections.abc import Iterable
from keyword import iskeyword


class Names:
    """Makes a unique Python identifier from any text.

    >>> name = Names(["np"])
    >>> name("input -> tanh"), name("np"), name("2 <b>")
    ('input_to_tanh', 'np_2', '_2_b')
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(taken, 1)

    def __call__(self, text: str) -> str:
        text = text.replace("->", " TO " if text.isupper() else " to ")
        stem = "_".join(re.findall("[A-Za-z0-9]+", text))[:40] or "value"
        name = stem = f"_{stem}" if stem[0].isdigit() or iskeyword(stem) else stem
        while name in self._counts:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._counts[name] = 1
        return name
