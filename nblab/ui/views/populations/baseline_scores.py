"""Fits a population's baselines in the background, once for all its leaderboards."""

import threading
import weakref
from typing import ClassVar

import pandas as pd

from nblab import waiting
from nblab.data.tables.rows import Rows
from nblab.events import Observable
from nblab.search.baselines import Baseline, suitable, why_none
from nblab.search.population import Population
from nblab.training.experiment import Experiment
from nblab.ui.core.formatting import error_text
from nblab.ui.core.queries import answers_by_step

MOST_CELLS = 500_000
"""Of training inputs that a leaderboard's baselines learn from, so that they come in seconds."""
_FEWEST_ROWS = 1000


class BaselineScores(Observable):
    """`scores` fills up with a row for each baseline, its columns named as in `results`."""

    _of: ClassVar["weakref.WeakKeyDictionary[Population, BaselineScores]"] = (
        weakref.WeakKeyDictionary()
    )

    def __init__(self, splits: list[Experiment]) -> None:
        self.scores: dict[str, dict[str, float]] = {}
        self.remark = ""
        self._thread = threading.Thread(target=self._fit, args=[splits], daemon=True)
        self._thread.name = "nblab baselines"
        self._thread.start()

    @classmethod
    def of(cls, population: Population) -> "BaselineScores":
        if population not in cls._of:
            cls._of[population] = cls(list(population.splits()))
        return cls._of[population]

    def wait(self) -> None:
        waiting.join(self._thread)

    def _fit(self, splits: list[Experiment]) -> None:
        if why_none(splits[0]) or answers_by_step(splits[0]):
            return
        if not isinstance(splits[0].prepared.train, Rows):  # It serves one reader at a time.
            self.remark = "For a stream's baselines, call the population's baselines()."
            return
        try:
            for name in suitable(splits[0]):
                mean = pd.DataFrame([self._scored(split, name) for split in splits]).mean()
                self.scores = self.scores | {name: {str(k): v for k, v in mean.items()}}
                self.emit("changed")
        except Exception as problem:  # noqa: BLE001 (on this thread, nobody would hear of it)
            self.remark = f"A baseline could not be fitted. {error_text(problem)}"
            self.emit("changed")

    def _scored(self, split: Experiment, name: str) -> dict[str, float]:
        most = max(_FEWEST_ROWS, MOST_CELLS // len(split.prepared.preparation.input_names))
        baseline = Baseline(split, name, rows=most)
        if baseline.rows == most:
            self.remark = f"These baselines learned from only {most:,} of the rows."
        validated = split.prepared.validation is not None
        parts = {"": "train"} | ({"validation_": "validation"} if validated else {})
        return {
            prefix + score.replace("rmse", "error"): value
            for prefix, part in parts.items()
            for score, value in baseline.evaluate(part).items()
        }
