"""Inference for a net that has a class at each step: its scores, its next token, and its text."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.preparation.pipeline import Preparation
from nblab.data.vocabulary import UNKNOWN, Vocabulary
from nblab.training.engine.passes import InferencePasses

_NUMBERS_AT_ONCE = 1 << 24
_LEAST_PROBABILITY = 1e-37


def by_step(passes: InferencePasses, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Some of the prepared rows at a time, with their probabilities: (rows, steps, classes)."""
    columns = passes.model.supervision.columns
    size = max(1, _NUMBERS_AT_ONCE // columns.output_width)
    for start in range(0, len(x), size):
        outputs = passes.forward(x[part := slice(start, start + size)])
        yield part, outputs.reshape(len(outputs), -1, columns.target_tokens)


def row_scores(passes: InferencePasses, x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """For each row, means over its steps. "error" is the RMSE of the probabilities."""
    found = []
    for part, shares in by_step(passes, x):
        wanted = y[part].astype(np.intp)
        right = np.take_along_axis(shares, wanted[..., None], -1)[..., 0].astype(np.float64)
        squares = np.einsum("rsc,rsc->rs", shares, shares) - 2 * right + 1
        scores = {
            "log_loss": -np.log(np.maximum(right, _LEAST_PROBABILITY)).mean(axis=1),
            "accuracy": (shares.argmax(axis=-1) == wanted).mean(axis=1),
            "error": np.sqrt(np.maximum(squares, 0).mean(axis=1) / shares.shape[-1]),
        }
        found.append(pd.DataFrame(scores))
    return pd.concat(found, ignore_index=True)


def vocabulary_of(preparation: Preparation, caller: str) -> Vocabulary:
    if not (preparation.tokens.predicts_next and preparation.tokens.vocabulary):
        raise ValueError(f"{caller} needs a language model. Train a net on nl.Text(…).")
    return preparation.tokens.vocabulary  # type: ignore[no-any-return]


def encoded(vocabulary: Vocabulary, prompt: Any) -> list[int]:
    """An empty prompt stands for the start of a line."""
    if not isinstance(prompt, str):
        raise ValueError(f"A prompt is a string, but this is {prompt!r:.60}.")
    if not vocabulary.split(prompt) and "\n" not in vocabulary.tokens:
        raise ValueError("The prompt is empty. Give it at least one token to go on from.")
    return vocabulary.encode(vocabulary.split(prompt) or "\n").tolist()  # type: ignore[no-any-return]


def as_row(tokens: Sequence[int], context: int) -> np.ndarray:
    """The last of them that fit. Zeros follow, which a causal net does not see."""
    row = np.zeros((1, context), np.float32)
    row[0, : len(tokens)] = tokens[-context:]
    return row


def next_shares(passes: InferencePasses, tokens: Sequence[int]) -> np.ndarray:
    columns = passes.model.supervision.columns
    outputs = passes.forward(as_row(tokens, columns.input_width))
    return outputs.reshape(-1, columns.target_tokens)[min(len(tokens), columns.input_width) - 1]  # type: ignore[no-any-return]


def drawn(
    shares: np.ndarray, temperature: float, top_k: int | None, random: np.random.Generator
) -> int:
    """At a temperature of 0 the likeliest; at 1, each with its own probability."""
    if not temperature:
        return int(shares.argmax())
    weights = (shares.astype(np.float64) / shares.max()) ** (1 / temperature)
    if top_k is not None and top_k < len(shares):
        weights[np.argsort(-shares, kind="stable")[top_k:]] = 0
    edges = np.cumsum(weights)
    return int(edges.searchsorted(random.random() * edges[-1], "right"))


def without_unknown(shares: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """It is no word, so it is never written."""
    return (
        np.append(0, shares[1:] + _LEAST_PROBABILITY) if vocabulary.tokens[0] == UNKNOWN else shares
    )
