"""Simple models that a net has to beat, fitted and scored on the very rows that it gets."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.plugins.series import carried_forward, delayed
from nblab.data.streams.stream import Stream
from nblab.data.tables.one_hot_matrix import WIDE
from nblab.data.tables.rows import Rows, encoded
from nblab.options import check
from nblab.search import baseline_models
from nblab.training.engine.data_loader import stored_columns
from nblab.training.experiment import Experiment
from nblab.training.scoring import Scores, Scoring

MOST_STREAMED_CELLS = 20_000_000
"""Of a stream, baselines learn from the first blocks that hold this many numbers."""
MOST_TREE_OUTPUTS = 32
"""Each output takes a hundred trees, so with more than this they are fitted only on request."""
_MOST_QUICK_INPUTS, _MOST_QUICK_CELLS = 1_000, 5_000_000

Answer = Callable[[Any, Rows], np.ndarray]
"""From the data and some rows of it to what is predicted, as `Preparation.compare` gives it."""


def baselines(
    experiment: Experiment, data: Any = None, *, models: Sequence[str] | None = None
) -> pd.DataFrame:
    """The net's scores above those of simple models that learned from the same training rows.

    `data` is what to score, as for `evaluate`. `models` names some of "majority" or "mean",
    "same as last", "linear" and "trees"; by default they are all that suit.

    >>> import nblab as nl
    >>> exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.iris())
    >>> nl.baselines(exp, models=["majority", "linear"]).round(2)
              accuracy  rmse  log_loss
    model
    net ...
    majority      0.32  0.47      1.10
    linear ...
    """
    offered = suitable(experiment)
    data = _scored(experiment, data)
    names = offered if models is None else [models] if isinstance(models, str) else list(models)
    scores = {name: Baseline(experiment, name).evaluate(data) for name in names}
    table = pd.DataFrame.from_dict({"net": experiment.evaluate(data)} | scores, orient="index")
    on_training = isinstance(data, str) and data == "train"
    return table.rename_axis("model", axis=0).rename_axis(
        "training rows" if on_training else None, axis=1
    )


def _scored(experiment: Experiment, data: Any) -> Any:
    """Baselines have no folds of their own."""
    if data is not None:
        return data
    return "train" if experiment.prepared.validation is None else "validation"


def quick_baselines(experiment: Experiment, data: Any = None) -> dict[str, Scores]:
    """By name, the scores of those that take a moment, for a summary. Empty if none suits."""
    if why_none(experiment):
        return {}
    width = len(experiment.prepared.preparation.input_names)
    outputs = len(experiment.prepared.preparation.output_names)
    spared = ["trees", *["linear"] * (width > _MOST_QUICK_INPUTS or outputs > WIDE)]
    spared += ["same as last"] * (not isinstance(experiment.predictor.source_of(data), Data))
    rows = _MOST_QUICK_CELLS // min(width, _MOST_QUICK_INPUTS)
    return {
        name: Baseline(experiment, name, rows if name == "linear" else None).evaluate(data)
        for name in suitable(experiment)
        if name not in spared
    }


def why_none(experiment: Experiment) -> str | None:
    """Why this experiment can have no baselines, or None if it can."""
    with experiment.lock:
        if experiment.predictor.plan.learners:
            return "Baselines predict a target, and this net learns without one."
        if experiment.prepared.from_rewards:
            return "Baselines learn from fixed rows, and a world has none."
        if experiment.prepared.preparation.tokens.classes:
            return "Baselines give one answer for a row, and this net has one at every step."
    return None


def suitable(experiment: Experiment) -> list[str]:
    """The names of the baselines that suit this experiment, the simplest first."""
    check("baselines", "experiment", experiment, kind=Experiment)
    if reason := why_none(experiment):
        raise ValueError(reason)
    preparation = experiment.prepared.preparation
    # A turning point is known only later, so the last one would tell of the future.
    persists = preparation.layout.series and not any(
        plugin.redefines_targets and "targets" in (plugin.state or {})
        for plugin in preparation.chain
    )
    return [
        "mean" if preparation.classes is None else "majority",
        *["same as last"] * (persists and isinstance(experiment.prepared.train, Rows)),
        "linear",
        *["trees"] * (len(preparation.output_names) <= MOST_TREE_OUTPUTS),
    ]


class Baseline:
    """One simple model, fitted on an experiment's prepared training rows.

    With `rows`, it learns from at most that many of them, evenly spread. The experiment is not
    changed, and may go on training meanwhile.
    """

    def __init__(self, experiment: Experiment, name: str, rows: int | None = None) -> None:
        choices = list(dict.fromkeys([*suitable(experiment), "trees"]))
        self.name: str = check("Baseline", "name", name, choices=choices)
        most = check("Baseline", "rows", rows, kind=int, range=(1, None), optional=True)
        self._experiment = experiment
        with experiment.lock:
            self._preparation = experiment.prepared.preparation
            source, train = _training_rows(experiment)
        if stored_columns(experiment.prepared):  # They need the plain matrix of one-hot columns.
            width = len(self._preparation.input_names) + len(self._preparation.output_names)
            most = min(most or len(train), max(1, MOST_STREAMED_CELLS // width))
        if most and len(train) > most:
            train = train.take(np.linspace(0, len(train) - 1, most).astype(np.intp))
        train = replace(train, x=np.asarray(train.x), y=np.asarray(train.y))
        self.rows = len(train)
        """How many rows it learned from."""
        self._answer = self._fitted(source, train)

    def evaluate(self, data: Any = None) -> Scores:
        """The scores of `Experiment.evaluate`, over the same rows."""
        data = _scored(self._experiment, data)
        with self._experiment.lock:
            if self._experiment.prepared.preparation is not self._preparation:
                raise ValueError(
                    f"The experiment's data has changed since {self!r} was fitted. Fit another."
                )
            source = self._experiment.predictor.source_of(data)
            compared = self._experiment.predictor.compared(data)
            scoring = Scoring(self._preparation)
            for rows, actual, _ in compared:
                scoring.add(actual, self._answer(source, rows))
        return Scores.of(scoring.scores(), data)

    def _actual(self, source: Any, rows: Rows) -> np.ndarray:
        assert rows.y is not None
        return self._preparation.compare(source, rows, rows.y)[0]

    def _fitted(self, source: Any, train: Rows) -> Answer:
        actual = self._actual(source, train)
        # Balance repeats rows, which must not change which class is the commonest.
        usual = actual[np.unique(train.index, return_index=True)[1]].mean(axis=0)
        if self.name == "same as last":
            return lambda source, rows: self._last(source, rows, usual)
        classes = self._preparation.classes is not None
        if self.name in ("mean", "majority") or (classes and np.count_nonzero(usual) < 2):
            return lambda source, rows: np.tile(usual, (len(rows), 1))
        if classes:
            seen, labels = np.unique(actual.argmax(axis=1), return_inverse=True)
            fit = (
                baseline_models.logistic
                if self.name == "linear"
                else baseline_models.classifying_trees
            )
            shares, places = fit(train.x, labels), np.eye(len(usual))[seen]
            return lambda source, rows: shares(np.asarray(rows.x)) @ places
        assert train.y is not None
        outputs = (baseline_models.ridge if self.name == "linear" else baseline_models.trees)(
            train.x, train.y
        )
        return lambda source, rows: self._preparation.compare(
            source, rows, outputs(np.asarray(rows.x))
        )[1]

    def _last(self, source: Any, rows: Rows, usual: np.ndarray) -> np.ndarray:
        """The latest target that is known as far ahead as the net predicts, or else `usual`."""
        layout = self._preparation.layout
        if isinstance(source, Rows | Stream):
            raise ValueError('"same as last" needs whole series. Score a Data.')
        table = layout.table(layout.receive(source, labelled=True), labelled=True)
        for plugin in self._preparation.chain:
            table = plugin.transform(table)
        actual, lag = self._actual(source, encoded(table)), layout.setting.ahead or 1
        runs = np.split(actual, table.starts()[1:])
        last = delayed(np.concatenate([carried_forward(run) for run in runs]), table, lag)
        last = last[pd.Index(table.index).get_indexer(pd.Index(rows.index))]
        return np.where(np.isnan(last), usual, last)

    def __repr__(self) -> str:
        return f"<Baseline {self.name!r}, from {self.rows:,} rows>"


def _training_rows(experiment: Experiment) -> tuple[Any, Rows]:
    taken: list[Rows] = []
    cells = 0
    with closing(experiment.predictor.blocks("train")) as blocks:
        for source, block in blocks:
            if isinstance(source, Data):
                return source, block
            taken.append(block)
            if (cells := cells + block.x.size) >= MOST_STREAMED_CELLS:
                break
    parts: dict[str, Any] = {
        name: np.concatenate([getattr(block, name) for block in taken])
        for name in ("x", "y", "actual")
        if getattr(taken[0], name) is not None
    }
    return source, Rows(**parts, index=np.arange(len(parts["x"])))
