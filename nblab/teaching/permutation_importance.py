"""Permutation importance: how much worse a net scores when one input column is shuffled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nblab.changes import is_ours
from nblab.data import Data
from nblab.data.messages import written
from nblab.data.plugins import Apply
from nblab.data.preparation.pipeline import Preparation
from nblab.data.tables.rows import Rows
from nblab.display import Shown
from nblab.options import check
from nblab.training.experiment import Experiment
from nblab.training.scoring import Scoring

_HIGHER_IS_BETTER = ("accuracy", "r2")

Shuffling = Callable[[str, np.ndarray], Iterator[np.ndarray]]
"""Takes a raw column and some permutations, and yields the prepared inputs for each."""


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Shown):
    """What `importance` found. It stays as it is when the experiment trains on."""

    experiment: Experiment
    shuffles: pd.DataFrame
    """By column, most important first: how much worse the score was in each shuffle."""
    score: str
    unshuffled: float
    """The score with nothing shuffled."""
    measured_on: str
    """In words, such as "69 validation rows"."""

    @property
    def table(self) -> pd.DataFrame:
        """By column: the mean of the shuffles, and their standard deviation."""
        shuffles = self.shuffles
        return pd.DataFrame({"importance": shuffles.mean(axis=1), "spread": shuffles.std(axis=1)})

    def __repr__(self) -> str:
        change = "Fall" if self.score in _HIGHER_IS_BETTER else "Rise"
        head = f"{change} in {self.score} from {written(self.unshuffled, 4)}, on {self.measured_on}"
        return f"{head}\n{self.table.to_string(max_rows=20, float_format=lambda v: written(v, 4))}"


def why_no_importance(experiment: Experiment) -> str:
    """A sentence on why importance cannot be measured here, or "" if it can."""
    if not experiment.predictor.has_target:
        return "This net learns without a target, so there is no score for a shuffle to spoil."
    if experiment.prepared.preparation.tokens.classes:
        return "Importance needs one answer for each row, and this net answers at every step."
    return ""


def scores_of(experiment: Experiment) -> list[str]:
    """The names that `evaluate` gives, the default first."""
    classes = experiment.prepared.preparation.classes is not None
    return ["rmse", "accuracy"] if classes else ["rmse", "mae", "r2"]


def importance(
    experiment: Experiment,
    data: Any = None,
    *,
    score: str = "rmse",
    repeats: int = 10,
    rows: int | None = None,
    seed: int = 0,
) -> Importance:
    """Shuffle each of your columns in turn, `repeats` times, and see how much worse `score` gets.

    `data` and `score` are as in `exp.evaluate`: by default, the validation rows. `rows` takes at
    most so many of them. All that a column became moves together, such as a category's indicators.

    >>> import nblab as nl
    >>> exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax()), nl.samples.penguins())
    >>> exp.train(50)
    >>> nl.importance(exp).table.index[0]
    'bill_length_mm'
    """
    check("importance", "experiment", experiment, kind=Experiment)
    repeats = check("importance", "repeats", repeats, kind=int, range=(2, 1000))
    rows = check("importance", "rows", rows, kind=int, range=(2, None), optional=True)
    seed = check("importance", "seed", seed, kind=int, range=(0, None))
    with experiment.lock:
        if reason := why_no_importance(experiment):
            raise ValueError(reason)
        check("importance", "score", score, choices=scores_of(experiment))
        if data is None:
            data = "train" if experiment.prepared.validation is None else "validation"
        source, taken, words = _taken(experiment, data, rows)
        preparation = experiment.prepared.preparation

        def scored(x: np.ndarray) -> float:
            scoring = Scoring(preparation)
            scoring.add(*next(experiment.predictor.compared(replace(taken, x=x)))[1:])
            return scoring.scores()[score]

        places = _places(preparation)
        if _keeps_columns_apart(preparation):
            x, shuffled = taken.x, _as_prepared(taken, places)
        else:
            x, shuffled = _as_raw(experiment, source, taken)
        # Every column gets the same orders, so that chance favours none.
        random = np.random.default_rng(seed)
        orders = np.array([random.permutation(len(taken)) for _ in range(repeats)])
        unshuffled = scored(x)
        found = np.array([[*map(scored, shuffled(column, orders))] for column in places])
    worse = unshuffled - found if score in _HIGHER_IS_BETTER else found - unshuffled
    shuffles = pd.DataFrame(worse, pd.Index(list(places), name="column"))
    ranked = shuffles.iloc[np.argsort(-worse.mean(axis=1), kind="stable")]
    return Importance(experiment, ranked, score, unshuffled, words)


def _taken(experiment: Experiment, data: Any, most: int | None) -> tuple[Any, Rows, str]:
    """The source of the rows, at most `most` of them, and a description for the caption."""
    blocks = experiment.predictor.blocks(data)
    source, every = next(blocks)
    more = next(blocks, None) is not None
    blocks.close()
    if len(every) < 2:
        raise ValueError("One row cannot be shuffled. Measure on more rows.")
    taken = experiment.predictor.thinned(every, most or len(every))
    part = {"train": "training "}.get(data, f"{data} ") if isinstance(data, str) else ""
    among = " of the stream's" if more else f" of {len(every):,}" * (len(taken) < len(every))
    return source, taken, f"{len(taken):,}{among} {part}rows"


def _places(preparation: Preparation) -> dict[str, list[int]]:
    """For each raw column, the indexes of the prepared inputs that are made from it."""
    places: dict[str, list[int]] = {}
    for place, columns in enumerate(preparation.origins["inputs"]):
        for column in dict.fromkeys(columns):
            places.setdefault(column, []).append(place)
    return places


def _keeps_columns_apart(preparation: Preparation) -> bool:
    """Whether each prepared input comes from one raw column. A user's plugin might mix them."""
    own = (isinstance(plugin, Apply) or not is_ours(type(plugin)) for plugin in preparation.chain)
    return not any(own) and all(len(set(each)) <= 1 for each in preparation.origins["inputs"])


def _as_prepared(rows: Rows, places: dict[str, list[int]]) -> Shuffling:
    """Where no input mixes two columns, shuffling after preparation is the same as before it."""
    x = rows.x.copy()

    def shuffled(column: str, orders: np.ndarray) -> Iterator[np.ndarray]:
        own = rows.x[:, places[column]]
        for order in orders:
            x[:, places[column]] = own.take(order, axis=0)
            yield x
        x[:, places[column]] = own

    return shuffled


def _as_raw(experiment: Experiment, source: Any, rows: Rows) -> tuple[np.ndarray, Shuffling]:
    """After a plugin such as PCA, each shuffle has to be prepared afresh."""
    preparation = experiment.prepared.preparation
    source = preparation.layout.as_trained(source, labelled=True)
    table = source.frame if isinstance(source, Data) else source
    if experiment.prepared.ordered or not isinstance(table, pd.DataFrame):
        raise ValueError(
            "PCA, Apply and their like may mix columns, so each shuffle must be prepared afresh, "
            "which takes a table whose rows stand alone. Give a Data that is not a series, or "
            "train without that plugin."
        )
    frame = table.iloc[rows.index].rename(columns=str)

    def shuffled(column: str, orders: np.ndarray) -> Iterator[np.ndarray]:
        for order in orders:
            yield preparation.inputs(frame.assign(**{column: frame[column].array.take(order)}))

    return preparation.inputs(frame), shuffled
