"""Scores a student's net on the teacher's held-out rows.

The net only predicts from the inputs. Its predictions are compared with the targets here, so its
own data, target, filters and scaling cannot affect which rows count or what is right.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.messages import listed
from nblab.data.plugins import Select, Windows
from nblab.data.tables.column_layout import ColumnLayout, one_hot_rows
from nblab.data.tables.conversion import Arrays
from nblab.training.experiment import Experiment

_SPOT_CHECKS = 8


class EvaluationSet:
    """`classes` makes it a classification task, even if the labels are numbers."""

    def __init__(self, data: Any, *, classes: bool) -> None:
        if not isinstance(data, Data) or not data.targets:
            raise ValueError(
                "To score an error or an accuracy, an Exercise needs rows with a target, such as "
                f'nl.read("held-out.csv", target="species"), but it was given {data!r:.80}.'
            )
        if changing := [plugin for plugin in data.plugins if plugin.redefines_targets]:
            raise ValueError(
                f"An Exercise is scored on the target as it stands, but {changing[0]!r} makes "
                "another. Put the new target in a column of its own."
            )
        self._ahead = sum(plugin.ahead for plugin in data.plugins if isinstance(plugin, Windows))
        targets = data.frame[data.targets]
        numeric = all(kind.kind in "iuf" for kind in targets.dtypes)
        several = len(data.targets) > 1
        self._one_hot = several and numeric and one_hot_rows(targets.dropna().to_numpy()).all()
        self.on_probabilities = self._one_hot or not numeric
        self.classes = classes or self.on_probabilities
        if self.classes and several and not self._one_hot:
            raise ValueError(
                f"An Exercise on classes needs one target, or one-hot columns, but it has "
                f"{listed(data.targets)}. Choose one, or score it with conditions=."
            )
        prepared = data.prepare(validation=0)
        layout = prepared.preparation.layout
        self.data, self._unused = _as_selected(data, layout), set(layout.unused)
        self._order = layout.table(data.held, labelled=True).index
        """The rows' positions, in time order if they are a series."""
        self._dates = [name for name, kind in layout.kinds.items() if kind == "date"]
        self._scored = np.flatnonzero(np.isin(self._order, prepared.train.index))  # type: ignore[union-attr]
        self._actual = targets.iloc[self._order[self._scored]].to_numpy()

    def adapted(self, data: Any) -> Any:
        """`data` restricted to this set's inputs, and given this set's plugins if it has none."""
        if not isinstance(data, Data):
            return data
        if not data.plugins:
            data = data.with_plugins(*(p for p in self.data.plugins if not isinstance(p, Select)))
        if data.named != self.data.named:
            return data
        ours, theirs = set(map(str, self.data.inputs)), set(map(str, data.header))
        if lacking := sorted(ours - theirs - self._unused):
            raise ValueError(f"The exercise gives {listed(lacking)}, but these rows lack it.")
        inputs = [name for name in data.inputs if str(name) in ours]
        return data if inputs == data.inputs else data.choose(inputs=inputs)

    def __len__(self) -> int:
        return len(self._scored)

    @property
    def predicted_rows(self) -> int:
        """How many rows a net must predict. Each spot check of a forecast takes half on average."""
        return len(self._order) * (1 + _SPOT_CHECKS // 2 * bool(self._ahead))

    def scores(self, experiment: Experiment) -> dict[str, float]:
        """The "error", an RMSE, and for classes the "accuracy". A ValueError says why not."""
        preparation = experiment.prepared.preparation
        theirs, ours = preparation.layout.targets, [str(name) for name in self.data.targets]
        by_name = preparation.layout.named and self.data.named
        self._refuse_another_task(experiment, by_name)
        probabilities = self.classes and preparation.classes is not None
        answers = self._answers(experiment, probabilities)
        if probabilities:
            return self._score_probabilities(answers, list(preparation.classes))  # type: ignore[arg-type]
        if by_name and answers.shape[1] == len(ours):
            answers = answers[:, [theirs.index(name) for name in ours]]
        return self._score_numbers(answers)

    def _refuse_another_task(self, experiment: Experiment, by_name: bool) -> None:
        layout, ours = experiment.prepared.preparation.layout, list(map(str, self.data.targets))
        theirs = () if experiment.net.configure().flat.last_learner else layout.targets
        if not theirs or (by_name and set(theirs) != set(ours)):
            raise ValueError(
                f"This net predicts {listed(theirs) if theirs else 'no target'}, but the exercise "
                f"asks for {listed(ours)}."
            )
        if layout.setting.ahead and not self._ahead:
            raise ValueError("This net needs its target's past, but these rows are no series.")
        given = {*map(str, self._shown(self.data)), *layout.unused}
        if by_name and (lacking := [name for name in layout.inputs if name not in given]):
            raise ValueError(
                f"This net needs {listed(lacking)}, which the exercise does not give. Choose its "
                f"inputs from {listed(self.data.inputs or ours, 20)}."
            )

    def _shown(self, data: Data) -> pd.DataFrame:
        """The columns that the net is given. They include the target only for a forecast."""
        wanted = {*data.inputs, data.sequences, *(data.targets if self._ahead else ())}
        return data.frame[[name for name in data.header if name in wanted]].iloc[self._order]

    def _answers(self, experiment: Experiment, probabilities: bool) -> np.ndarray:
        def predict(rows: Any) -> np.ndarray:
            answers = pd.DataFrame(experiment.predict(rows, probabilities))
            try:
                return answers.to_numpy(float, na_value=np.nan)
            except (TypeError, ValueError):
                raise ValueError("This net gives labels, but numbers are asked for.") from None

        data = experiment.prepared.preparation.layout.as_trained(self.data, labelled=False)
        held, shown = data.held, self._shown(data)
        answers = predict(held.x if isinstance(held, Arrays) and not self._ahead else shown)
        answers = answers[self._scored]
        if missing := int((~np.isfinite(answers)).any(axis=1).sum()):
            why = " Its window may be longer than the exercise allows." if self._ahead else ""
            raise ValueError(f"This net has no answer for {missing:,} of the rows.{why}")
        if self._ahead:
            spread = 1e-3 * answers.std(axis=0) + 1e-5 * np.abs(answers).max(axis=0)
            for place in np.linspace(0, len(self) - 1, _SPOT_CHECKS).astype(int):
                # The start of a series may well be unlike the rest.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    blind = predict(self._known_before(shown, int(self._scored[place])))[-1]
                if not (np.abs(blind - answers[place]) <= spread).all():
                    raise ValueError(
                        f"This net uses values that are not known {self._ahead} "
                        f"row{'s' * (self._ahead > 1)} before its target. "
                        f"Use Windows(…, ahead={self._ahead})."
                    )
        return answers

    def _known_before(self, shown: pd.DataFrame, row: int) -> pd.DataFrame:
        """The series up to `row`, with the values that a forecast of it may not use masked out."""
        rows = shown.iloc[: row + 1]
        late = np.arange(len(rows)) > row - self._ahead
        hidden = [str(name) not in (*self._dates, self.data.sequences) for name in rows]
        return rows.mask(np.outer(late, hidden))

    def _score_probabilities(
        self, probabilities: np.ndarray, theirs: list[Any]
    ) -> dict[str, float]:
        if self._one_hot:
            actual, ours = self._actual.argmax(axis=1), list(self.data.targets)
            ours = ours if set(ours) & set(theirs) else list(range(len(ours)))
        else:
            actual, labels = pd.factorize(self._actual[:, 0])
            ours = list(labels)
        # The net's classes that these rows lack are left out, or extra ones would dilute the error.
        same = np.array([[_label(a) == _label(b) for b in ours] for a in theirs])
        if not same.any():
            raise ValueError(
                f"This net answers {listed(theirs)}, but the exercise's classes are {listed(ours)}."
            )
        miss = probabilities @ same - np.eye(len(ours))[actual]
        right = same[probabilities.argmax(axis=1), actual]
        return {"error": float(np.sqrt((miss**2).mean())), "accuracy": float(right.mean())}

    def _score_numbers(self, answers: np.ndarray) -> dict[str, float]:
        if self._actual.dtype.kind not in "iufb" or answers.shape != self._actual.shape:
            raise ValueError(
                f"This net gives {answers.shape[1]} number{'s' * (answers.shape[1] > 1)} a row, "
                f"which cannot be compared with {listed(self.data.targets)}."
            )
        actual = self._actual.astype(float)
        scores = {"error": float(np.sqrt(((answers - actual) ** 2).mean()))}
        if self._one_hot:
            scores["accuracy"] = float((answers.argmax(axis=1) == actual.argmax(axis=1)).mean())
        elif self.classes:
            labels = np.unique(actual)
            nearest = labels[np.searchsorted((labels[1:] + labels[:-1]) / 2, answers)]
            scores["accuracy"] = float((nearest == actual).mean())
        return scores


def _as_selected(data: Data, layout: ColumnLayout) -> Data:
    """Without the inputs that a `Select` leaves out."""
    withheld = {
        name
        for plugin in data.plugins
        if isinstance(plugin, Select) and plugin.columns is not None
        for name in layout.unused
        if (name in map(layout.setting.name, plugin.columns)) == plugin.drop
    }
    inputs = [name for name in data.inputs if str(name) not in withheld]
    return data.choose(inputs=inputs) if withheld else data


def _label(value: Any) -> str:
    """The same for 1, 1.0 and "1", as two readings of a column may give."""
    return str(value).removesuffix(".0")
