"""One fold of a cross-validation, as an experiment's `validation`."""

import numpy as np

from nblab.data.splitting.stratified import random_for
from nblab.data.tables.feature_table import Array
from nblab.options import REQUIRED, Option, Part

MOST_FOLDS = 1000


class Fold(Part):
    """Holds out one of `of` equal parts of the rows: `Experiment(…, validation=Fold(0, of=5))`.

    Classes are shared out evenly. A series, or a table with a calendar, is cut into one stretch
    more than it has folds. Each fold trains on the stretches before its own and ignores the rest.
    """

    number: Option[int] = Option(REQUIRED, kind=int, range=(0, None), help="Which part, from 0.")
    of = Option(5, range=(2, MOST_FOLDS), help="How many parts there are.")

    def check(self) -> None:
        if self.number >= self.of:
            raise ValueError(f"{self.of} folds are numbered 0 to {self.of - 1}, not {self.number}.")

    def among(self, rows: Array, classes: Array | None, seed: int) -> Array:
        """Its share of `rows`. The only row of a class is always trained on.

        >>> [len(Fold(k, of=3).among(np.arange(8), None, seed=0)) for k in range(3)]
        [3, 3, 2]
        """
        order = np.argsort(random_for("folds", seed).random(len(rows)))
        if classes is not None:
            order = order[np.argsort(classes[order], kind="stable")]
            order = order[np.bincount(classes)[classes[order]] > 1]
        self._refuse_too_few(len(order), self.of)
        return np.asarray(rows[order[self.number :: self.of]])

    def stretch(self, rows: int, starts: Array) -> tuple[int, int]:
        """Its first row of a series, and the row after its last. It cuts at `starts` if it can.

        Warm-up rows count, so that windows of any length are scored on the same rows.
        """
        self._refuse_too_few(rows, self.of + 1)
        edges = np.append(starts if len(starts) > self.of else np.arange(rows), rows)
        first, stop = ((len(edges) - 1) * (self.number + k) // (self.of + 1) for k in (1, 2))
        return int(edges[first]), int(edges[stop])

    def _refuse_too_few(self, rows: int, needed: int) -> None:
        if rows < needed:
            raise ValueError(
                f"{self.of:,} folds need {needed:,} rows that can be held out, but there are "
                f"{rows:,}. Use fewer folds."
            )
