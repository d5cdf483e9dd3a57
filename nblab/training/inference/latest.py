"""The history's figures for the weights that are held now, which need not be its last row."""

from itertools import takewhile
from typing import Any

import numpy as np

from nblab.training.monitors.monitor import best_epoch
from nblab.training.sources import AbsentData
from nblab.training.timeline import Timeline
from nblab.training.trainer import Trainer

_ROWS_TO_MEASURE_BY = 10_000


class LatestScores:
    def __init__(self, trainer: Trainer, timeline: Timeline) -> None:
        self._trainer, self._timeline = trainer, timeline
        self._measured: tuple[Any, dict[str, float]] = None, {}

    def restored_epoch(self) -> int | None:
        """The earlier epoch whose weights are held, if early stopping has gone back to one."""
        trainer, best = self._trainer, best_epoch(self._trainer.engine.monitors)
        if best in (None, trainer.epoch) or trainer.row or trainer.stale:
            return None
        model = trainer.built.model
        now, kept = (model.device.read(plane) for plane in (model.store.weights, model.store.kept))
        return best if np.array_equal(now, kept) else None

    def last_row_holds(self) -> bool:
        """Whether no step has been taken, and no weight or row changed, since the last epoch."""
        epoch = self._trainer.epoch
        recent = takewhile(lambda entry: entry.finished == epoch, reversed(self._timeline.journal))
        return not (self._trainer.row or any(entry.change.alters_scores for entry in recent))

    def row(self, predictor: Any, *, running: bool) -> dict[str, Any]:
        trainer, history = self._trainer, self._trainer.engine.history
        last = history.latest()
        if not last or (running and not trainer.ending):
            return last
        if (best := self.restored_epoch()) and (row := history.at(best)):
            return row
        if (not best and self.last_row_holds()) or trainer.prepared.from_rewards:
            return last
        found = self._measure(predictor)
        scores = (name for name in last if name.endswith(("error", "loss", "accuracy")))
        return last | {n: found.get(n, np.nan) for n in scores} | {"epoch": best or last["epoch"]}

    def _measure(self, predictor: Any) -> dict[str, float]:
        """Empty if the net is half-built, or its rows are not at hand."""
        trainer = self._trainer
        moment = trainer.steps, self._timeline.journal[-1:], trainer.built.model
        if moment != self._measured[0]:
            found: dict[str, float] = {}
            if not (trainer.stale or isinstance(trainer.prepared.train, AbsentData)):
                found = _figures(
                    predictor, predictor.thinned(predictor.rows(), _ROWS_TO_MEASURE_BY)
                )
                if (held_out := trainer.prepared.validation) is not None:
                    figures = _figures(predictor, held_out)
                    found |= {f"validation_{name}": value for name, value in figures.items()}
            self._measured = moment, found
        return self._measured[1]


def _figures(predictor: Any, rows: Any) -> dict[str, float]:
    scores = predictor.evaluate(rows)
    found = {"error": scores["rmse"], "accuracy": scores.get("accuracy", np.nan)}
    if predictor.has_target and not predictor.model.supervision.stored:
        found["loss"] = predictor.passes.measuring(rows, gradients=False)()[0]
    return found
