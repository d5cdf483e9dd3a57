# mypy: ignore-errors
"""Convert raw columns as `nblab.data` does, but without pandas.

The PyTorch module calls them, and a NumPy export has a copy of those that it needs.
"""

import re
from datetime import datetime

import numpy as np


def cells(column: object) -> list:
    """With None for each gap: NaN, NaT and NA are not equal to themselves."""
    every = np.asarray(column, object).ravel()
    return [cell if str(cell == cell) == "True" else None for cell in every]


def numbers(column: object) -> np.ndarray:
    """A duration is in seconds, and a gap is NaN."""
    x = np.asarray(column)
    if x.dtype == object:
        each = [c.total_seconds() if hasattr(c, "total_seconds") else c for c in cells(x)]
        return np.array(each, float).reshape(x.shape)
    return x / np.timedelta64(1, "s") if x.dtype.kind == "m" else x.astype(float)


def coded(column: object, codes: dict) -> np.ndarray:
    """Each label's number. A gap, or a label that the net never saw, is -1."""
    labels = [c.decode(errors="replace") if isinstance(c, bytes) else c for c in cells(column)]
    return np.array([-1.0 if c is None else codes.get(str(c), -1.0) for c in labels])[:, None]


def seconds(column: object) -> np.ndarray:
    """Since 1970 on the local clock: a time zone is cut off. A period counts from its start."""
    dates = np.asarray(column)
    if dates.dtype.kind != "M":
        texts = [str(getattr(c, "start_time", c) or "").strip() for c in cells(dates)]
        dates = [datetime.fromisoformat(t).replace(tzinfo=None) if t else None for t in texts]
    since = np.asarray(dates, "datetime64[us]") - np.datetime64("1970-01-01")
    return (since / np.timedelta64(1, "s")).reshape(-1, 1)


def token_numbers(texts: object, vocabulary: dict) -> list:
    """For each text, a list of its tokens' places in the vocabulary."""
    places = {token: place for place, token in enumerate(vocabulary["tokens"])}
    unknown, found = places.get("<unknown>"), []
    for cell in cells(texts):
        text = "" if cell is None else cell.decode() if isinstance(cell, bytes) else str(cell)
        split = re.findall(vocabulary["pattern"], text.lower() if vocabulary["lowercase"] else text)
        if unknown is None and (unseen := sorted(set(split) - places.keys())):
            raise ValueError(f"The text has {unseen[:10]}, which the net has never seen.")
        found.append([places.get(token, unknown) for token in split])
    return found


def tokens(texts: object, vocabulary: dict) -> np.ndarray:
    """Each text's first tokens, padded with -1. An empty text is one unknown token."""
    found, length = token_numbers(texts, vocabulary), vocabulary["length"]
    x = np.full((len(found), length), -1.0)
    for row, own in zip(x, found, strict=True):
        row[: len(own) or 1] = own[:length] or 0
    return x


def prompts(texts: object, vocabulary: dict) -> tuple:
    """Each text's last tokens, and the step of the very last. An empty text starts a line."""
    found, length = token_numbers(texts, vocabulary), vocabulary["length"]
    if not all(found) and "\n" not in vocabulary["tokens"]:
        raise ValueError("The prompt is empty. Give it at least one token to go on from.")
    found = [own[-length:] or [vocabulary["tokens"].index("\n")] for own in found]
    x = np.zeros((len(found), length))  # A causal net does not see the zeros that follow.
    for row, own in zip(x, found, strict=True):
        row[: len(own)] = own
    return x, [len(own) - 1 for own in found]
