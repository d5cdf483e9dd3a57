"""The part of an experiment that is asked things: answers, scores, gradients and probes."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.preparation import Rows
from nblab.data.rows import warn
from nblab.options import check
from nblab.training import dreaming, weights
from nblab.training.binding import current
from nblab.training.bound import Bound
from nblab.training.forecasting import forecast
from nblab.training.probes import Probe
from nblab.training.quick import Quick
from nblab.training.scoring import Scoring, by_label, row_errors


class Answering(Bound):
    """None of this changes what a run will do."""

    _quick: Quick | None = None
    _was_folded = False
    """Whether a search chose its settings by folds, and then trained it on all the rows."""

    def forward(self, x: np.ndarray) -> np.ndarray:
        """The output layer's own values for prepared rows: (rows, inputs) to (rows, outputs)."""
        with self._turn:
            return self._looking.forward(x)

    def predict(self, rows: Any, probabilities: bool = False) -> Any:
        """One answer for each raw row, in order: a label, or numbers in the target's own units.

        A net with memory takes the rows as a sequence, from a blank start.
        """
        with self._turn:
            looking = self._looking
            if type(rows) is np.ndarray:
                if self._quick is None or self._quick.looking is not looking:
                    self._quick = Quick(looking, self.prepared.preparation)
                if (answers := self._quick.predict(rows, bool(probabilities))) is not None:
                    return answers
            forward = looking.forward
            if learners := self._engine.model.plan.learners:
                answers = next(reversed(learners)).answer(forward(self._inputs(rows)))
                return (
                    pd.DataFrame(answers, rows.index) if isinstance(rows, pd.DataFrame) else answers
                )
            return self.prepared.preparation.predict(current(rows), forward, probabilities)

    def reconstruct(self, rows: Any) -> Any:
        """Raw rows as an RBM, a SOM or a Sanger layer rebuilds them from its own outputs."""
        with self._turn:
            x = dreaming.rebuilt(self._looking, self._inputs(rows))
            named = isinstance(rows, pd.DataFrame)
            x = dreaming.in_own_units(self.prepared.preparation, x, named)
            return x.set_axis(rows.index) if named else x

    def sample(
        self,
        n: int = 1,
        fixed: Any = None,
        *,
        steps: int = 200,
        seed: int = 0,
        probabilities: bool = False,
    ) -> Any:
        """`n` rows that an RBM or a belief net dreams in `steps` Gibbs steps, shaped as its data.

        `fixed` holds some inputs: one row or `n`, with NaN where free, or a dict by name. With
        `probabilities`, it gives each input's chance of being on in place of a draw.
        """
        n = check("sample", "n", n, kind=int, range=(1, 10**7))
        steps = check("sample", "steps", steps, kind=int, range=(1, 10**6))
        seed = check("sample", "seed", seed, kind=int, range=(0, None))
        with self._turn:
            preparation = self._settled().preparation
            held = dreaming.held(preparation, fixed, n)
            x = dreaming.sample(self._looking, held, steps, seed, probabilities)
            named = getattr(current(self._sources["data"]), "named", False)
            return dreaming.in_own_units(preparation, x, named)

    def _inputs(self, rows: Any) -> Any:
        if isinstance(rows, Rows):
            return rows.x
        return self._settled().preparation.inputs(current(rows))

    def feed(self, rows: Any, probabilities: bool = False) -> Any:
        """Like `predict`, but a net with memory goes on from the rows that it was last fed."""
        with self._turn:
            feed, chain = self._looking.feed, self.prepared.preparation.chain
            if plugin := next((p for p in chain if p.series and not p.automatic), None):
                raise ValueError(
                    f"{plugin!r} needs earlier rows in each call, so feed would skip some. Use "
                    "predict or forecast, or train on Data(series[:-1], series[1:])."
                )
            return self.prepared.preparation.predict(rows, feed, probabilities)

    def reset(self) -> None:
        """Make `feed` forget the rows so far."""
        with self._turn:
            self._looking.fed = 0

    def forecast(self, steps: int, after: Any = None) -> Any:
        """The next `steps` values of a series, each predicted from the predictions before it.

        `after` is the raw rows to go on from. By default it is all of the experiment's data.
        """
        steps = check("forecast", "steps", steps, kind=int, range=(1, 10**6))
        return forecast(self, steps, current(self._sources["data"] if after is None else after))

    def evaluate(self, data: Any = None) -> dict[str, float]:
        """Scores by name: "rmse" with "accuracy" for classes, or with "mae" and "r2".

        `data` is labelled rows, or "train", "validation" or "test". By default it is the
        validation rows, or the training rows if there are none. Warm-up rows are not scored.
        In a world, the scores are those of 20 episodes: "reward", "worst_reward" and "steps".
        """
        with self._turn:
            own = data is None or (isinstance(data, str) and data == "train")
            if hasattr(type(world := current(self._pinned["data"] if own else data)), "practise"):
                return world.scores(self)  # type: ignore[no-any-return]
            if self._model.plan.learners:
                own = data is None or isinstance(data, str)
                return dreaming.scores(
                    self._looking, self._inputs(self.rows(data) if own else data)
                )
            self._warn_if_flattered(data)
            scoring = Scoring(self._settled().preparation)
            for _, actual, predicted in self._compared(data):
                scoring.add(actual, predicted)
            return scoring.scores()

    def _warn_if_flattered(self, data: Any) -> None:
        """Without folds, the same call would have scored rows that were held out."""
        if data is None and self._was_folded and self.prepared.validation is None:
            warn(
                "These scores are for the training rows, since after cross-validation a member "
                "is trained again on all the rows. The population's results have its scores on "
                'held-out folds. Name the rows, as in "test" or "train".'
            )

    def errors(self, data: Any = None) -> pd.DataFrame:
        """For each row of what `evaluate` would score: actual, predicted and error.

        The index is that of the rows' DataFrame, or else their positions.
        """
        with self._turn:
            return by_label(self._errors_by_position(data), self._source_of(data))

    def _source_of(self, data: Any) -> Any:
        """The table or stream that holds the rows that `evaluate(data)` scores."""
        if not (data is None or isinstance(data, str)):
            return current(data)
        with closing(self._blocks(data)) as blocks:
            return next(blocks)[0]

    def _errors_by_position(self, data: Any) -> pd.DataFrame:
        with self._turn:
            preparation = self._settled().preparation
            if self._model.plan.learners:
                rows = self.rows(data)
                miss = dreaming.rebuilt(self._looking, rows.x) - rows.x
                error = {"error": np.sqrt((miss**2).mean(axis=1))}
                return pd.DataFrame(error, pd.Index(rows.index, name="row"))
            return pd.concat([row_errors(preparation, *each) for each in self._compared(data)])

    def gradients(self, data: Any = "train") -> dict[str, np.ndarray]:
        """The gradient of the mean loss over these rows, named and shaped as `weights` are."""
        with self._turn:
            rows = self.rows(data)
            plane = self._looking.gradients(None, rows.x, rows.y, rows.ages)
            return weights.read(self._model, plane)

    def probe(self, block: Any) -> Probe:
        """A window on a layer or synapse. Name a nested one as "outer/inner"."""
        return Probe(self, block)

    def rows(self, data: Any = "train") -> Rows:
        """The prepared rows of what `evaluate` would score. Of a stream, its first block."""
        with self._turn, closing(self._blocks(data)) as blocks:
            return next(blocks)[1]  # type: ignore[no-any-return]

    def _settled(self) -> Any:
        _ = self._model
        return self.prepared

    def _blocks(self, data: Any) -> Any:
        """Yields the data that the rows come from, with each block of them."""
        prepared, request = self._settled(), self._request
        assert request is not None
        if data is None:
            data = "train" if prepared.validation is None else "validation"
        source, rows = current(data), data if isinstance(data, Rows) else None
        if isinstance(data, str):
            check("evaluate", "data", data, choices=["train", "validation", "test"])
            source, rows = {
                "train": (request.data, prepared.train),
                "validation": (request.validation_data, prepared.validation),
                "test": (current(self._sources["test"]), None),
            }[data]
            if source is None or (data == "validation" and rows is None):
                raise ValueError(f"This experiment has no {data} rows. Make it with {data}=….")
        rows = prepared.preparation.rows(source) if rows is None else rows
        rows = getattr(rows, "stand_in", None) or rows
        if isinstance(rows, Rows):
            yield source, rows
        else:
            with closing(rows.blocks(0, 0, 0, 1, False)) as blocks:
                yield from ((source, block) for block in blocks)

    def _compared(self, data: Any) -> Iterator[tuple[Rows, np.ndarray, np.ndarray]]:
        looking, compare = self._looking, self.prepared.preparation.compare
        for source, block in self._blocks(data):
            rows, outputs = block, looking.forward(block.x, block.ages)
            if warm_up := looking.model.lesson.warm_up:
                counted = np.flatnonzero(looking.counted(len(block), block.ages))
                if not len(counted):
                    raise ValueError(f"These rows are all within the {warm_up:,} of warm-up.")
                rows, outputs = block.take(counted), outputs[counted]
            yield rows, *compare(source, rows, outputs)
