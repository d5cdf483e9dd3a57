"""Scores and per-row errors, in the target's own units."""

from typing import Any

import numpy as np
import pandas as pd

from nblab.data.preparation import Preparation, Rows


class Scoring:
    """Adds up scores over one block of rows after another."""

    def __init__(self, preparation: Preparation) -> None:
        self._preparation = preparation
        self._rows = self._right = 0
        self._squares: Any = 0
        self._distance = 0.0
        self._spreads: list[tuple[int, np.ndarray, np.ndarray]] = []

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        miss = predicted - actual
        self._rows += len(miss)
        self._squares += np.einsum("ij,ij->j", miss, miss)
        if self._preparation.classes is not None:
            self._right += int(np.count_nonzero(actual.argmax(axis=1) == predicted.argmax(axis=1)))
        else:
            self._distance += float(np.abs(miss).sum()) / miss.shape[1]
            self._spreads.append((len(miss), actual.mean(axis=0), actual.var(axis=0)))

    def scores(self) -> dict[str, float]:
        squared = float(self._squares.mean()) / self._rows
        if self._preparation.classes is not None:
            return {"accuracy": self._right / self._rows, "rmse": squared**0.5}
        counts, means, variances = (np.array(each) for each in zip(*self._spreads, strict=True))
        mean = np.average(means, axis=0, weights=counts)
        spread = np.average(variances + (means - mean) ** 2, axis=0, weights=counts)
        unexplained = self._squares / self._rows / np.where(spread > 0, spread, np.nan)
        explained = 1 - float(unexplained.mean())
        return {"rmse": squared**0.5, "mae": self._distance / self._rows, "r2": explained}


def by_label(errors: pd.DataFrame, source: Any) -> pd.DataFrame:
    """With the index of the DataFrame that the rows come from, if it has one of its own."""
    frame = getattr(source, "held", source)
    if not isinstance(frame, pd.DataFrame) or frame.index.equals(pd.RangeIndex(len(frame))):
        return errors
    return errors.set_axis(frame.index[errors.index])


def row_errors(preparation: Preparation, rows: Rows, actual: Any, predicted: Any) -> pd.DataFrame:
    """Indexed by each row's position in its table. `error` is the row's own RMSE."""
    error = np.sqrt(((predicted - actual) ** 2).mean(axis=1))
    if (classes := preparation.classes) is not None:
        actual, predicted = (classes[each.argmax(axis=1)][:, None] for each in (actual, predicted))
    names: Any = preparation.layout.targets
    names = names if len(names) == actual.shape[1] else range(actual.shape[1])
    columns = {
        side if actual.shape[1] == 1 else f"{side} {name}": values[:, place]
        for side, values in (("actual", actual), ("predicted", predicted))
        for place, name in enumerate(names[: actual.shape[1]])
    }
    return pd.DataFrame(columns | {"error": error}, pd.Index(rows.index, name="row"))
