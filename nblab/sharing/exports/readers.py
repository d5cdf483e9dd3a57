# mypy: ignore-errors
"""Convert raw columns as `nblab.data` does, but without pandas.

The PyTorch module calls them, and a NumPy export has a copy of those that it needs.
"""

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
