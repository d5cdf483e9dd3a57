"""The part of an experiment that is asked things: answers, scores, gradients and probes."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.splitting.learned_rows import on_learned_rows
from nblab.data.tables.rows import Rows, in_blocks
from nblab.options import check
from nblab.training import weights
from nblab.training.bound import Bound
from nblab.training.data_binding import current
from nblab.training.engine.world_loader import learns_from_rewards
from nblab.training.inference import sampling
from nblab.training.inference.compiled_predict import CompiledPredict
from nblab.training.inference.forecasting import forecast
from nblab.training.inference.probes import Probe
from nblab.training.inference.scoring import OutOfFold, Scores, Scoring, by_label, row_errors
from nblab.training.sources import AbsentData
from nblab.user_warnings import warn

_ROWS_TO_MEASURE_BY = 10_000


class Answering(Bound):
    """None of this changes what a run will do."""

    _quick: CompiledPredict | None = None
    _measures: tuple[Any, dict[str, float]] = (None, {})
    _test: tuple[Any, Any, tuple[Rows, bool]] | None = None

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
                    self._quick = CompiledPredict(looking, self.prepared.preparation)
                if (answers := self._quick.predict(rows, bool(probabilities))) is not None:
                    return answers
            forward, rows = looking.forward, self._every_row(current(rows))
            if learners := self._engine.model.plan.learners:
                answers = next(reversed(learners)).answer(forward(self._inputs(rows)))
                return (
                    pd.DataFrame(answers, rows.index) if isinstance(rows, pd.DataFrame) else answers
                )
            return self.prepared.preparation.predict(rows, forward, probabilities)

    def _every_row(self, rows: Any) -> Any:
        """A file's rows with its empty ones. The training data has only the rows of its table."""
        own = current(self._sources["data"])
        if not isinstance(rows, Data) or rows.held is getattr(own, "held", None):
            return rows
        layout = self.prepared.preparation.layout
        return layout.as_trained(rows, labelled=False).with_empty_rows()

    def reconstruct(self, rows: Any) -> Any:
        """Raw rows as an RBM, a SOM or a Sanger layer rebuilds them from its own outputs."""
        with self._turn:
            x = sampling.reconstruction(self._looking, self._inputs(rows))
            named = isinstance(rows, pd.DataFrame)
            x = sampling.in_own_units(self.prepared.preparation, x, named)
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
            held = sampling.held(preparation, fixed, n)
            x = sampling.sample(self._looking, held, steps, seed, probabilities)
            named = getattr(current(self._sources["data"]), "named", False)
            return sampling.in_own_units(preparation, x, named)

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
        Several named sequences are each continued, and the result's index starts with the name.
        """
        steps = check("forecast", "steps", steps, kind=int, range=(1, 10**6))
        return forecast(self, steps, current(self._sources["data"] if after is None else after))

    def evaluate(self, data: Any = None) -> Scores:
        """Scores by name: "rmse" with "accuracy" for classes, or with "mae" and "r2".

        `data` is labelled rows, or "train", "validation" or "test". By default it is the
        validation rows; for the winner of a cross-validation, its folds; or else the training
        rows. The result's `rows` says which. Warm-up rows are not scored.
        In a world, the scores are those of 20 episodes: "reward", "worst_reward" and "steps".
        """
        with self._turn:
            own = data is None or (isinstance(data, str) and data == "train")
            if hasattr(type(world := current(self._pinned["data"] if own else data)), "practise"):
                return Scores(world.scores(self))
            if self._model.plan.learners:
                x = self._inputs(self.rows(data) if data is None or isinstance(data, str) else data)
                return Scores.of(sampling.scores(self._looking, x), self._named_truly(data))
            if data is None and (folds := self._folds) is not None:
                return Scores.of(folds.scores, "out-of-fold")
            scoring = Scoring(self._settled().preparation)
            for _, actual, predicted in self._compared(data):
                scoring.add(actual, predicted)
            return Scores.of(scoring.scores(), self._named_truly(data))

    @property
    def usual_rows(self) -> str:
        """Those that `evaluate()` scores: "validation", "out-of-fold" or "train"."""
        if self.prepared.validation is not None:
            return "validation"
        return "train" if self._folds is None else "out-of-fold"

    @property
    def _folds(self) -> OutOfFold | None:
        """The scores of cross-validation, while they still tell of these weights."""
        folds = self._out_of_fold
        if folds is None or folds.steps != self.steps:
            return None
        return None if any(e.change.alters_scores for e in self.journal[folds.entries :]) else folds

    @property
    def _has_rows(self) -> bool:
        return not isinstance(self.prepared.train, AbsentData)

    def _measured(self, columns: list[str]) -> dict[str, float]:
        """These columns of the history, for the present weights. NaN where they cannot be had."""
        moment = self.steps, self.journal[-1:], self._engine.model
        if learns_from_rewards(self):
            return {}
        if moment != self._measures[0]:
            found: dict[str, float] = {}
            parts = {"": "train", "validation_": self.prepared.validation}
            for prefix, part in parts.items() if self._has_rows and not self._stale else ():
                if part is not None:
                    found |= {prefix + name: v for name, v in self._measures_of(part).items()}
            self._measures = moment, found
        scores = (name for name in columns if name.endswith(("error", "loss", "accuracy")))
        return {name: self._measures[1].get(name, np.nan) for name in scores}

    def _measures_of(self, part: Any) -> dict[str, float]:
        rows, looking = self.rows(part), self._looking
        if part == "train" and len(rows) > _ROWS_TO_MEASURE_BY:
            in_order = looking.model.plan.schedule.in_order
            drawn = np.random.default_rng(0).choice(len(rows), _ROWS_TO_MEASURE_BY, replace=False)
            rows = rows.take(slice(_ROWS_TO_MEASURE_BY) if in_order else np.sort(drawn))
        scores = self.evaluate(rows)
        found = {"error": scores["rmse"], "accuracy": scores.get("accuracy", np.nan)}
        if not (looking.model.plan.learners or self._engine.loader.stored):
            found["loss"] = looking.measuring(rows, gradients=False)()[0]
        return found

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
                miss = sampling.reconstruction(self._looking, rows.x) - rows.x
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
        if rows is None and isinstance(data, str):
            rows = self._test_rows()[0]
        rows = prepared.preparation.rows(source) if rows is None else rows
        rows = getattr(rows, "stand_in", None) or rows
        if isinstance(rows, Rows):
            yield source, rows
        else:
            with closing(rows.blocks(0, 0, 0, 1, False)) as blocks:
                yield from ((source, block) for block in blocks)

    def _small_blocks(self, data: Any) -> Iterator[tuple[Any, Rows]]:
        """With thousands of classes, the outputs for all the rows would not fit in memory."""
        model = self._model
        width = 0 if model.plan.schedule.in_order else model.supervision.columns.output_width
        for source, block in self._blocks(data):
            parts = in_blocks(len(block), width)
            yield from ((source, block.take(p) if len(parts) > 1 else block) for p in parts)

    def _test_rows(self) -> tuple[Rows, bool]:
        """Without any that the net has learned, and False. If it has learned them all, True."""
        prepared, data = self.prepared, current(self._pinned["data"])
        test = current(self._sources["test"])
        if self._test is not None and self._test[0] is test and self._test[1] is prepared:
            return self._test[2]
        rows, learned = prepared.preparation.rows(test), np.zeros(1, bool)
        if isinstance(test, Data) and prepared.split is not None and prepared.split.checks_test:
            at_hand = data if isinstance(data, Data) and self._has_rows else None
            read = prepared.preparation.layout.as_trained(test, labelled=True)
            learned = self._learned.among(read, at_hand, prepared)[rows.index]
        if learned.all():
            warn(f"All {len(rows):,} test rows are training rows too, and are scored as such.")
        elif learned.any():
            warn(on_learned_rows(int(learned.sum()), len(rows), "test"))
            rows = rows.take(np.flatnonzero(~learned))
        self._test = test, prepared, (rows, bool(learned.all()))
        return self._test[2]

    def _named_truly(self, data: Any) -> Any:
        """What `evaluate` should call these rows."""
        if isinstance(data, str) and data == "test" and self._test_rows()[1]:
            return "train"
        return self.usual_rows if data is None else data

    def _compared(self, data: Any) -> Iterator[tuple[Rows, np.ndarray, np.ndarray]]:
        looking, compare = self._looking, self.prepared.preparation.compare
        if data is None and (folds := self._folds) is not None:
            if not folds.answers:
                raise ValueError('The folds\' answers were not kept. Name the rows, as in "train".')
            index, actual, predicted = (folds.answers[n] for n in ("index", "actual", "predicted"))
            yield Rows(np.empty((len(index), 0), np.float32), None, index), actual, predicted
            return
        for source, block in self._small_blocks(data):
            rows, outputs = block, looking.forward(block.x, block.ages)
            if warm_up := looking.model.supervision.warm_up:
                counted = np.flatnonzero(looking.counted(len(block), block.ages))
                if not len(counted):
                    raise ValueError(f"These rows are all within the {warm_up:,} of warm-up.")
                rows, outputs = block.take(counted), outputs[counted]
            yield rows, *compare(source, rows, outputs)
