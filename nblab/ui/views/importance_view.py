"""Which inputs matter, as bars."""

import numpy as np

from nblab.data.messages import written
from nblab.teaching.permutation_importance import (
    Importance,
    importance,
    scores_of,
    why_no_importance,
)
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, queries, theme
from nblab.ui.core.controls import Control
from nblab.ui.sheets.settings import Menu
from nblab.ui.sheets.sheet import Sheet

BARS = 14
"""Of more columns, only the most important are drawn."""

MOST_COLUMNS = 256
"""Of more prepared inputs, a view that follows a run would hold it up."""

_REPEATS, _ROWS, _LOOKS = 5, 1000, 20
_BAR = np.array([-1, -1, 1, 1]) * 0.32
_COLOURS = theme.NEGATIVE, theme.POSITIVE
_NAMES = {"rmse": "rise in error (RMSE)", "mae": "rise in mean error", "r2": "fall in R²"}


class ImportanceView(Sheet):
    """How much worse the `score` of a `part` gets when each column is shuffled.

    It follows the experiment, with five shuffles of up to 1,000 rows: see `nl.importance`.
    """

    heading = "Importance"
    period = 1.0

    part = Menu("Rows", lambda view: view.experiment.predictor.parts())
    score = Menu("Score", lambda view: scores_of(view.experiment))

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        if len(experiment.prepared.preparation.input_names) > MOST_COLUMNS:
            return f"This view follows up to {MOST_COLUMNS} inputs. Call nl.importance(exp)."
        return why_no_importance(experiment)

    def found(self) -> Importance:
        experiment, part, score = self.experiment, queries.PARTS[self.part], self.score
        looks = _LOOKS / (_REPEATS * len(experiment.prepared.preparation.input_names))
        rows = experiment.predictor.affordable(_ROWS, 50, looks)
        return self.kept(
            lambda: importance(experiment, part, score=score, repeats=_REPEATS, rows=rows),
            *(part, score, id(experiment.test), experiment.predictor.fingerprint()),
        )

    def compose(self) -> None:
        found = self.found()
        table = found.table[:BARS]
        means, spreads = table.to_numpy().T
        floors = np.arange(len(table), dtype=float)[::-1]
        whiskers = means[:, None] + np.multiply.outer(spreads, [-1, 1, np.nan])
        marks = [
            plots.mark("area", [0, mean, mean, 0], floor + _BAR, _COLOURS[bool(mean > 0)])
            for mean, floor in zip(means, floors, strict=True)
        ]
        marks.append(plots.mark("line", whiskers.ravel(), floors.repeat(3), plots.INK, width=1.25))
        name = _NAMES.get(found.score, f"fall in {found.score}")
        across = plots.axis(name, *plots.ends([0], whiskers, margin=0.03))
        names = {
            floor: str(column)[:40]
            for floor, column in zip(floors.tolist(), table.index, strict=True)
        }
        room = max(0.6, (5 - len(table)) / 2)
        up = plots.named_axis("", -room, len(table) - 1 + room, names)
        self.plot = plots.Plot(across, up, marks)
        count, repeats = found.shuffles.shape
        self.caption = (
            f"With one column shuffled among {found.measured_on}; unshuffled, {found.score} is "
            f"{written(found.unshuffled, 3)}. A whisker is one standard deviation of "
            f"{repeats} shuffles."
        ) + f" These are the first {BARS} of {count:,} columns." * (count > BARS)


class ImportanceResult(ImportanceView):
    """One result of `nl.importance`, which stays as it is."""

    needs_weights = False

    def __init__(self, found: Importance) -> None:
        self._found = found
        super().__init__(found.experiment)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return ""

    def found(self) -> Importance:
        return self._found

    def controls(self) -> list[Control | None]:
        return []
