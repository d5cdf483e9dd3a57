"""The record of finished epochs, which the training loop writes."""

from typing import Any

import numpy as np
import pandas as pd

from nblab.kernels.train_loop import HISTORY

_PLACES = {name: place for place, name in enumerate(HISTORY)}
_PLACES["reward"] = _PLACES["accuracy"]


class History:
    """One row an epoch at first, then fewer and fewer: under 70,000 rows in any run."""

    def __init__(self, run: Any) -> None:
        self._run = run
        self.room = np.zeros((256, len(HISTORY)))
        self.columns = list(HISTORY)

    def grow(self) -> None:
        self.room = np.concatenate([self.room, np.zeros_like(self.room)])

    def repair(self) -> None:
        """After a rollback: a later epoch may have been written over the last row."""
        if len(self.rows) and self.rows[-1, 0] != self._run["epoch"]:
            self.rows[-1] = [self._run[name] for name in HISTORY]

    def show(self, *, accuracy: bool, momentum: bool, reward: bool = False) -> None:
        """Say which of the optional columns have a meaning. A reward takes accuracy's place."""
        accuracy = accuracy and not reward
        absent = {"accuracy": accuracy, "validation_accuracy": accuracy, "momentum": momentum}
        self.columns = [name for name in HISTORY if absent.get(name, True)] + ["reward"] * reward

    @property
    def rows(self) -> np.ndarray:
        return self.room[: self._run["recorded"]]

    def _named(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        named = {name: rows[:, _PLACES[name]].copy() for name in self.columns}
        return named | {"epoch": named["epoch"].astype(np.int64)}

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._named(self.rows)).set_index("epoch")

    def latest(self) -> dict[str, Any]:
        return self._one(self.rows[-1:])

    def at(self, epoch: int) -> dict[str, Any]:
        """Empty if that epoch has been thinned out."""
        return self._one(self.rows[self.rows[:, 0] == epoch])

    def _one(self, rows: np.ndarray) -> dict[str, Any]:
        return {name: one.item() for name, one in self._named(rows).items() if len(one)}

    def curves(self, points: int) -> dict[str, np.ndarray]:
        """At most `points` rows, evenly spread, that do not flicker as the run grows."""
        rows = self.rows
        if len(rows) <= points:
            return self._named(rows)
        epochs = rows[:, 0]
        stride = 2 ** np.ceil(np.log2(epochs[-1] / max(points - 1, 1)))
        chosen = np.searchsorted(epochs, np.arange(0, epochs[-1], stride))
        return self._named(rows[np.unique(np.append(chosen, len(rows) - 1))])
