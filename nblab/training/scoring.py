"""Scores and per-row errors, in the target's own units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.preparation.pipeline import Preparation
from nblab.data.tables.rows import Rows


class Scores(dict[str, float]):
    """Scores by name. Those of training rows or of folds say so wherever they are shown.

    >>> Scores({"accuracy": 1.0}, rows="training")
    {'accuracy': 1.0} on the training rows
    """

    def __init__(self, scores: Any = (), rows: str = "given") -> None:
        super().__init__(scores)
        self.rows = rows
        """Which: "training", "validation", "test", "out-of-fold", or those "given"."""

    @classmethod
    def of(cls, scores: Any, data: Any) -> "Scores":
        """`data` is the rows that were scored, or the name that `evaluate` takes for them."""
        name = data if isinstance(data, str) else "given"
        return cls(scores, "training" if name == "train" else name)

    def __repr__(self) -> str:
        named = self.rows in ("training", "out-of-fold")
        return super().__repr__() + f" on the {self.rows} rows" * named


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """How an experiment's settings did in cross-validation, before it learned all the rows."""

    scores: dict[str, float]
    """The mean over the folds."""
    steps: int
    entries: int
    """How far the run and its journal had come. After more training, the scores no longer apply."""
    answers: dict[str, np.ndarray]
    """For each held-out row: "index", "actual" and "predicted". Empty if they are not kept."""

    def compared(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        if not self.answers:
            raise ValueError('The folds\' answers were not kept. Name the rows, as in "train".')
        index, actual, predicted = (self.answers[n] for n in ("index", "actual", "predicted"))
        return Rows(np.empty((len(index), 0), np.float32), None, index), actual, predicted


class Scoring:
    """Adds up scores over one block of rows after another."""

    def __init__(self, preparation: Preparation) -> None:
        self._preparation = preparation
        self._rows = self._right = 0
        self._squares: Any = 0
        self._distance = self._surprise = 0.0
        self._spreads: list[tuple[int, np.ndarray, np.ndarray]] = []

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        miss = predicted - actual
        self._rows += len(miss)
        self._squares += np.einsum("ij,ij->j", miss, miss)
        if self._preparation.classes is not None:
            self._right += int(np.count_nonzero(actual.argmax(axis=1) == predicted.argmax(axis=1)))
            shares = np.clip(predicted, 1e-30, 1)  # As `predict` gives them.
            right = np.einsum("ij,ij->i", actual, shares) / shares.sum(axis=1)
            self._surprise -= float(np.log(np.maximum(right, 1e-30)).sum())
        else:
            self._distance += float(np.abs(miss).sum()) / miss.shape[1]
            self._spreads.append((len(miss), actual.mean(axis=0), actual.var(axis=0)))

    def scores(self) -> dict[str, float]:
        squared = float(self._squares.mean()) / self._rows
        if self._preparation.classes is not None:
            accuracy, log_loss = self._right / self._rows, self._surprise / self._rows
            return {"accuracy": accuracy, "rmse": squared**0.5, "log_loss": log_loss}
        counts, means, variances = (np.array(each) for each in zip(*self._spreads, strict=True))
        mean = np.average(means, axis=0, weights=counts)
        spread = np.average(variances + (means - mean) ** 2, axis=0, weights=counts)
        # A constant target has no variance to explain. With no other, 0 is as good as its mean.
        varies = spread > (1e-12 * mean) ** 2
        unexplained = self._squares[varies] / self._rows / spread[varies]
        explained = 1 - float(unexplained.mean()) if varies.any() else float(squared == 0)
        return {"rmse": squared**0.5, "mae": self._distance / self._rows, "r2": explained}


def by_label(errors: pd.DataFrame, source: Any) -> pd.DataFrame:
    """With the index of the DataFrame that the rows come from, if it has one of its own."""
    frame = source.held if isinstance(source, Data) else source
    if not isinstance(frame, pd.DataFrame) or frame.index.equals(pd.RangeIndex(len(frame))):
        return errors
    return errors.set_axis(frame.index[errors.index])


def row_errors(preparation: Preparation, index: Any, actual: Any, predicted: Any) -> pd.DataFrame:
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
    return pd.DataFrame(columns | {"error": error}, pd.Index(index, name="row"))
