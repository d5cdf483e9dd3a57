"""Tokenizing: from text to the numbers of its characters or words, and back."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, repeat

import numpy as np

from nblab.data.messages import listed
from nblab.data.tables.feature_table import Array

UNKNOWN = "<unknown>"
"""The token that stands for all those which a vocabulary lacks, if it has this one."""

PADDING = -1

PATTERNS = {"words": r"\w+(?:['’]\w+)*|\n|[^\w\s]", "characters": r"(?s)."}
"""What matches one token of each kind."""

_WORD = re.compile(PATTERNS["words"])
_NEEDLESS_SPACE = re.compile(r" (?=[\n,.;:!?)\]}])|(?<=[\n(\[{]) ")


def split(text: str, kind: str) -> Sequence[str]:
    """
    >>> split("It's 9, now.", "words")
    ["It's", '9', ',', 'now', '.']
    """
    return text if kind == "characters" else _WORD.findall(text)


def counted(texts: Iterable[str], kind: str) -> Counter[str]:
    return Counter(chain.from_iterable(split(text, kind) for text in texts))


class Vocabulary:
    """A token's number is its place in `tokens`. `kind` is "characters" or "words"."""

    def __init__(self, tokens: Sequence[str], kind: str, *, lowercase: bool = False) -> None:
        self.tokens, self.kind, self.lowercase = list(tokens), kind, lowercase

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens)}

    def split(self, text: str) -> Sequence[str]:
        return split(text.lower() if self.lowercase else text, self.kind)

    def encode(self, text: str | Sequence[str]) -> Array:
        """The numbers of a text's tokens, or of tokens that are already split."""
        tokens = self.split(text) if isinstance(text, str) else text
        other = self._numbers.get(UNKNOWN, PADDING)
        numbers = np.fromiter(map(self._numbers.get, tokens, repeat(other)), np.int32, len(tokens))
        if other == PADDING and len(unseen := np.flatnonzero(numbers == PADDING)):
            raise ValueError(
                f"The text has {listed(dict.fromkeys(tokens[place] for place in unseen[:100]))}, "
                f"which the net has never seen. Use only the {self.kind} that it was trained on."
            )
        return numbers

    def decode(self, numbers: Iterable[int], after: str = "") -> str:
        """The text of these tokens, following `after`."""
        tokens = [self.tokens[number] for number in numbers]
        if self.kind == "characters":
            return after + "".join(tokens)
        gap = " " * bool(after and tokens and after[-1] != " ")
        return after[:-1] + _NEEDLESS_SPACE.sub("", after[-1:] + gap + " ".join(tokens))

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} {self.kind}: {listed(self.tokens, 8)}>"
