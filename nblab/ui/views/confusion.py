"""Which classes a net takes for which, with precision, recall and the ROC curve."""

from typing import Any

import numpy as np
import pandas as pd

from nblab.data.messages import written
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, queries, theme
from nblab.ui.core.controls import Control, button
from nblab.ui.sheets.settings import Menu, Setting, Slider
from nblab.ui.sheets.sheet import Sheet

CLASSES = 16
"""The most classes in the table. Of more, those with the most mistakes are shown."""

LISTED = 50
"""The most rows listed for a cell, the surest first."""

_ROWS_IN_A_RUN, _ROWS_AT_REST = 2000, 100_000
_COLUMNS, _POINTS = 12, 300


def roc(is_positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shares of false and of true positives, as the threshold falls past each score.

    >>> roc(np.array([True, False, True]), np.array([0.9, 0.6, 0.3]))
    (array([0., 0., 1., 1.]), array([0. , 0.5, 0.5, 1. ]))
    """
    order = np.argsort(-scores, kind="stable")
    last_of_ties = np.append(np.diff(scores[order]) != 0, True)
    false, true = (
        np.append(0, np.cumsum(hits[order])[last_of_ties]) / hits.sum()
        for hits in (~is_positive, is_positive)
    )
    return false, true


def _share(part: np.ndarray, whole: np.ndarray) -> list[str]:
    return [f"{a / b:.0%}" if b else "–" for a, b in zip(part, whole, strict=True)]


def _pair(value: Any) -> tuple[Any, Any]:
    if not (isinstance(value, tuple | list) and len(value) == 2):
        raise ValueError("an actual and a predicted class")
    return value[0], value[1]


class Confusion(Sheet):
    """The confusion matrix of the "validation", "training" or "test" rows, and a ROC curve.

    A row counts as its likeliest class. With a `threshold`, it counts as `positive` exactly if
    that class's probability reaches it. `cell`, an (actual, predicted) pair, lists those rows.
    """

    heading = "Confusion matrix"
    module = "views/confusion.js"
    gestures = ("pick", "likeliest")
    period = 0.2

    part = Menu("Rows", lambda view: view.experiment.predictor.parts())
    positive = Menu("Class", lambda view: view._labels()[:: -1 if len(view._labels()) == 2 else 1])
    threshold = Slider("Threshold", None, kind=float, range=(0, 1), step=0.01)
    cell = Setting("Cell", convert=_pair)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        if not experiment.predictor.has_target:
            return queries.NO_TARGET
        if queries.answers_by_step(experiment):
            return queries.BY_STEP
        if experiment.prepared.preparation.classes is None:
            return "A confusion matrix needs one target of classes, and this one is numbers."
        return ""

    def matrix(self) -> pd.DataFrame:
        """The counts: a row for each actual class, and a column for each predicted one."""
        with self.steady():
            labels, counts = self._labels(), self._counts(*self._judged()[1:3])
        return pd.DataFrame(
            counts, pd.Index(labels, name="actual"), pd.Index(labels, name="predicted")
        )

    def rows(self, actual: Any, predicted: Any) -> pd.DataFrame:
        """The table's rows in one cell, by position, with the probability of what was predicted."""
        with self.steady():
            return self._rows_in(self._judged(), (actual, predicted))

    def pick(self, actual: int, predicted: int) -> None:
        """List the rows of the cell at these class numbers, or no longer."""
        cell = self._labels()[actual], self._labels()[predicted]
        self.cell = None if cell == self.cell else cell

    def likeliest(self) -> None:
        self.threshold = None

    def changed(self, settings: dict[str, Any]) -> None:
        for label in settings.get("cell") or ():
            self._number_of(label)

    def controls(self) -> list[Control | None]:
        part, positive, threshold, _ = super().controls()
        if threshold and self.threshold is None:
            threshold |= {"value": 0.5, "text": "none"}
        tip = "Count each row as its likeliest class."
        reset = button("likeliest", "Reset", tip=tip, disabled=self.threshold is None)
        return [part, positive, threshold, reset]

    def compose(self) -> None:
        judged = rows, actual, predicted, shares = self._judged()
        labels, counts = self._labels(), self._counts(actual, predicted)
        right, named, present = np.diag(counts), counts.sum(axis=0), counts.sum(axis=1)
        shown = np.sort(np.argsort(2 * right - named - present, kind="stable")[:CLASSES])
        self.frame = {
            "numbers": shown.tolist(),
            "names": [str(labels[number])[:40] for number in shown],
            "counts": counts[np.ix_(shown, shown)].tolist(),
            "recall": _share(right[shown], present[shown]),
            "precision": _share(right[shown], named[shown]),
            "colours": [theme.BLUE, theme.ORANGE],
        }
        if self.cell and set(self.cell) <= set(labels):
            self.frame["listing"] = self._listing(self._rows_in(judged, self.cell))
        every = len(self._all_rows()) - self.experiment.predictor.warm_up
        among = f"{len(rows):,}" + f" of {every:,}" * (
            len(self._some_rows()) < len(self._all_rows())
        )
        self.caption = f"{right.sum() / len(rows):.1%} right in {among} {self.part} rows."
        if len(shown) < len(labels):
            self.caption += f" These {CLASSES} of {len(labels):,} classes have the most mistakes."
        number = self._number_of(self.positive)
        self._compose_roc(actual == number, predicted == number, shares[:, number])

    def still(self, last: dict[str, Any]) -> Any:
        from nblab.ui.core.renderers.still import counts_table

        names, counts = last["frame"]["names"], np.array(last["frame"]["counts"])
        table = counts_table(self.heading, names, counts, last["caption"])
        return [table, super().still(last | {"heading": "ROC curve", "caption": ""})]

    def _compose_roc(self, is_it: np.ndarray, said: np.ndarray, scores: np.ndarray) -> None:
        marks, name = [], str(self.positive)[:40]
        if is_it.any() and not is_it.all():
            false, true = roc(is_it, scores)
            area = (np.diff(false) * (true[1:] + true[:-1]) / 2).sum()
            some = np.linspace(0, len(true) - 1, min(len(true), _POINTS)).round().astype(int)
            marks = [
                plots.mark("line", false[some], true[some], theme.BLUE),
                plots.mark("dot", said[~is_it].mean(), said[is_it].mean(), theme.ORANGE, radius=5),
                plots.mark(
                    "text", 0.97, 0.06, plots.INK, texts=[f"area {area:.3f}"], align="right"
                ),
            ]
            self.key = [(f"ROC of {name}", theme.BLUE, "line"), ("threshold", theme.ORANGE, "dot")]
        across, up = (
            plots.axis(f"{kind} positive rate", -0.03, 1.03) for kind in ("false", "true")
        )
        chance = plots.mark("dash", [0, 1], [0, 1], plots.INK)
        self.plot = plots.Plot(across, up, marks, [chance], square=True)

    def _labels(self) -> list[Any]:
        classes = self.experiment.prepared.preparation.classes
        return [] if classes is None else list(classes.tolist())

    def _number_of(self, label: Any) -> int:
        if label not in (labels := self._labels()):
            raise ValueError(f"There is no class {label!r:.60}. There are {labels[:20]}.")
        return labels.index(label)

    def _all_rows(self) -> Any:
        return self.kept(lambda: queries.rows_of(self.experiment, self.part), self.part)

    def _some_rows(self) -> Any:
        experiment = self.experiment
        most = experiment.predictor.affordable(_ROWS_IN_A_RUN, least=200)
        most = most if experiment.running else _ROWS_AT_REST
        return self.kept(
            lambda: experiment.predictor.thinned(self._all_rows(), most), self.part, most
        )

    def _judged(self) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """The rows, each one's actual and predicted class by number, and the probabilities."""
        if reason := self.unsuited(self.experiment) or self._take_stock():
            raise ValueError(reason)
        experiment, some = self.experiment, self._some_rows()
        state = self.part, len(some), experiment.predictor.fingerprint()
        rows, actual, shares = self.kept(lambda: queries.compared(experiment, some), *state)
        votes = shares
        if self.threshold is not None:
            number, votes = self._number_of(self.positive), shares.copy()
            votes[:, number] = np.where(shares[:, number] >= self.threshold, np.inf, -np.inf)
        return rows, actual.argmax(axis=1), votes.argmax(axis=1), shares

    def _counts(self, actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        side = len(self._labels())
        return np.bincount(actual * side + predicted, minlength=side * side).reshape(side, side)

    def _rows_in(self, judged: tuple[Any, ...], cell: tuple[Any, Any]) -> pd.DataFrame:
        rows, actual, predicted, shares = judged
        truth, guess = map(self._number_of, cell)
        there = np.flatnonzero((actual == truth) & (predicted == guess))
        there = there[np.argsort(-shares[there, guess], kind="stable")]
        frame, places = queries.table(self.experiment, self.part), rows.index[there]
        found = pd.DataFrame(index=places) if frame is None else frame.iloc[places].copy()
        found.insert(0, "probability", shares[there, guess], allow_duplicates=True)
        return found.set_axis(pd.Index(places, name="row"))

    def _listing(self, found: pd.DataFrame) -> dict[str, Any]:
        truth, guess = self.cell
        some, count = found.iloc[:LISTED, : 1 + _COLUMNS], len(found)
        lines = some.itertuples(name=None)
        return {
            "cell": [self._number_of(truth), self._number_of(guess)],
            "title": f"{count:,} row{'s' * (count != 1)} of {truth} predicted as {guess}"
            + f" (the surest {LISTED})" * (count > LISTED),
            "header": ["row", *(str(name)[:40] for name in some)],
            "lines": [[_written(value) for value in line] for line in lines],
        }


def _written(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else written(value, 4 if abs(value) < 1e3 else 7)
    return str(value)[:40]
