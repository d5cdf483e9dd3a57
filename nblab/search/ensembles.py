"""Several trained nets that answer as one."""

from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.preparation.pipeline import Preparation
from nblab.training.experiment import Experiment
from nblab.training.scoring import Scores, Scoring, by_label, row_errors


@runtime_checkable
class Search(Protocol):
    """Such as a population."""

    def ensemble(self) -> "Ensemble": ...


class Ensemble:
    """Answers with the mean of its members' probabilities, or of their numbers.

    The members may differ in net, inputs, plugins and split, but must predict the same thing.
    They are not copied, so training one further changes the ensemble's answers. Of a
    population, they are those of its `ensemble()`: none that diverged or was dropped.

    >>> import nblab as nl
    >>> net, iris = nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), nl.samples.iris()
    >>> members = [nl.Experiment(net, iris, seed=seed) for seed in range(3)]
    >>> for member in members:
    ...     member.train(50)
    >>> nl.Ensemble(members).predict(iris.frame.head(2)).tolist()
    ['setosa', 'setosa']
    """

    def __init__(self, experiments: Iterable[Experiment]) -> None:
        if isinstance(experiments, Search):
            experiments = experiments.ensemble().members
        members = tuple(experiments) if isinstance(experiments, Iterable) else ()
        if not members or not all(isinstance(member, Experiment) for member in members):
            raise ValueError(
                f"An Ensemble takes a list of one or more experiments, not {experiments!r:.80}."
            )
        self.members: tuple[Experiment, ...] = members
        self._agreed()

    def _agreed(self) -> Preparation:
        """The first member's preparation, if all predict the same as it does."""
        if not all(member.predictor.has_target for member in self.members):
            raise ValueError(
                "An Ensemble averages predictions of a target, so it takes no net that learns "
                "without one, or in a world."
            )
        first, *others = (member.prepared.preparation for member in self.members)
        for place, other in enumerate(others, 1):
            if _task(other) != _task(first):
                raise ValueError(
                    f"An Ensemble's members must predict the same thing, but the first predicts "
                    f"{_task(first):.200} and number {place} predicts {_task(other):.200}."
                )
        if first.classes is None and first.inverse.has_labels:
            raise ValueError(
                "An Ensemble averages numbers, or the probabilities of one target's classes, but "
                "these nets have several targets with labels. Make one for each target."
            )
        return first

    def predict(self, rows: Any, probabilities: bool = False) -> Any:
        """One answer for each raw row, shaped as `Experiment.predict` gives it."""
        preparation = self._agreed()
        classes = preparation.classes
        total, count = np.zeros(()), np.zeros(())
        for member in self.members:
            answer = member.predict(rows, probabilities or classes is not None)
            values = np.asarray(answer, np.float64)
            # Early in a series, only the members with short windows have an answer.
            total, count = total + np.nan_to_num(values), count + ~np.isnan(values)
        mean = total / np.where(count, count, np.nan)
        named = isinstance(answer, pd.Series | pd.DataFrame)
        if classes is not None and not probabilities:
            known, mean = count[:, 0] > 0, classes[total.argmax(axis=1)]
            mean = mean if known.all() else np.where(known, mean.astype(object), np.array(None))
        return preparation.as_pandas(mean, answer, probabilities) if named else mean

    def evaluate(self, data: Any = None) -> Scores:
        """The scores of `Experiment.evaluate`.

        A validation row is answered only by the members that held it out. So if their splits
        differ, no row is scored by a net that learned it, but the score is that of a smaller
        ensemble: give `"test"` or other fresh rows to score the whole.
        """
        scoring = Scoring(self._agreed())
        scoring.add(*self._compared(data)[2:])
        rows = self._usual_rows() if data is None else self.members[0].predictor.name_of(data)
        return Scores.of(scoring.scores(), rows)

    def errors(self, data: Any = None) -> pd.DataFrame:
        """For each row of what `evaluate` would score: actual, predicted and error."""
        preparation = self._agreed()
        table, index, actual, predicted = self._compared(data)
        return by_label(row_errors(preparation, index, actual, predicted), table)

    def _usual_rows(self) -> str:
        usual = {member.predictor.usual_rows for member in self.members}
        return (
            usual.pop() if len(usual) == 1 else "validation" if "validation" in usual else "train"
        )

    def _compared(self, data: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """The table, if there is just one, and each row's position, target and mean answer."""
        if data is None:
            data = None if (usual := self._usual_rows()) == "out-of-fold" else usual
        tables: list[Any] = []
        sums = pd.DataFrame()
        for member in self.members:
            with member.lock:
                table = _place_among(tables, member.predictor.source_of(data))
                blocks = list(member.predictor.compared(data))
            streams = not isinstance(tables[table], Data)  # Their blocks number rows afresh.
            answers = pd.concat(
                [
                    pd.DataFrame(
                        np.column_stack([np.ones(len(rows)), actual, predicted]), rows.index
                    )
                    for rows, actual, predicted in blocks
                ],
                keys=[(table, number * streams) for number in range(len(blocks))],
            )
            sums = pd.concat([sums, answers]) if len(sums) else answers
            sums = sums.groupby(level=[0, 1, 2], sort=False).sum()
        values = sums.to_numpy()
        actual, predicted = np.hsplit(values[:, 1:] / values[:, :1], 2)
        only = tables[0] if len(tables) == 1 else None
        return only, sums.index.get_level_values(2).to_numpy(), actual, predicted

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        return f"<Ensemble of {len(self):,} nets for {_task(self.members[0].prepared.preparation)}>"


def _task(preparation: Preparation) -> str:
    layout, classes = preparation.layout, preparation.classes
    ahead = f", {layout.setting.ahead} ahead" if layout.setting.ahead > 1 else ""
    labels = "" if classes is None else f" ({', '.join(map(str, classes))})"
    return ", ".join(layout.targets) + labels + ahead


def _place_among(tables: list[Any], source: Any) -> int:
    """Members that were loaded or trained elsewhere hold equal copies of one table."""
    for place, table in enumerate(tables):
        both = isinstance(table, Data) and isinstance(source, Data)
        if table is source or (both and table.frame.equals(source.frame)):
            return place
    tables.append(source)
    return len(tables) - 1
