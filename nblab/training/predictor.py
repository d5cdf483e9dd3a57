"""Inference and evaluation: a net's outputs, scores, gradients and facts about its model."""

import math
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.preparation.pipeline import Preparation
from nblab.data.tables.rows import Rows, in_blocks
from nblab.nets.plan import Plan
from nblab.options import check
from nblab.training.control import RunLock
from nblab.training.engine import weights
from nblab.training.engine.model import Model
from nblab.training.engine.passes import InferencePasses
from nblab.training.inference import language, sampling
from nblab.training.inference.compiled_predict import CompiledPredict
from nblab.training.inference.forecasting import Forecaster
from nblab.training.inference.latest import LatestScores
from nblab.training.inference.objectives import objective_of
from nblab.training.inference.row_sets import RowSets
from nblab.training.scoring import OutOfFold, Scores, by_label
from nblab.training.sources import current
from nblab.training.timeline import Timeline
from nblab.training.trainer import Trainer

_WORK = 3e7  # Multiplications that one update of a view may cost: a few milliseconds.


class Predictor:
    """Nothing here changes what a run will do, and each call is safe during one.

    Hold `exp.lock` to see the same weights in several calls, and while using `passes` or iterating
    over `blocks` or `compared`. A half-built net raises a ValueError that says what is wrong.
    `data` is labelled rows, "train", "validation" or "test", or None for `usual_rows`.
    """

    def __init__(self, trainer: Trainer, timeline: Timeline, lock: RunLock) -> None:
        self.trainer, self._timeline, self._lock = trainer, timeline, lock
        self.latest = LatestScores(trainer, timeline)
        self._row_sets = RowSets(trainer)
        self._compiled: CompiledPredict | None = None

    @property
    def model(self) -> Model:
        with self._lock:
            return self.trainer.model

    @property
    def plan(self) -> Plan:
        return self.model.plan

    @property
    def passes(self) -> InferencePasses:
        """The values and gradients of any layer, for prepared rows."""
        return self.trainer.passes

    @property
    def preparation(self) -> Preparation:
        with self._lock:
            _ = self.trainer.model
            return self.trainer.prepared.preparation

    @property
    def has_target(self) -> bool:
        """False for a net that learns by its own rule, even from labelled rows, or from rewards."""
        return objective_of(self.trainer.built).has_target

    @property
    def warm_up(self) -> int:
        """How many rows at the start of a sequence are not scored."""
        return int(self.model.supervision.warm_up)

    def weights(self) -> dict[str, np.ndarray]:
        with self._lock:
            return weights.read(self.model, self.model.store.weights)

    def fingerprint(self) -> tuple[int, ...]:
        """Changes with the weights. A costly result holds for as long as this is the same."""
        return tuple(zlib.crc32(array.tobytes()) for array in self.weights().values())

    def affordable(self, most: int, least: int = 16, looks: float = 1) -> int:
        """How many rows to use within `looks` times `_WORK`: `most`, or fewer for a large net."""
        plan = self.plan
        work = sum(math.prod(array.shape) for array in plan.arrays.values())
        work += 20 * sum(unit.size for unit in plan.units.values())
        work *= plan.schedule.traits.lines or 1
        return max(least, min(most, int(looks * _WORK / work)))

    def thinned(self, rows: Rows, most: int) -> Rows:
        """At most `most` of the rows, evenly spread; for a net with memory, the first, unbroken."""
        if len(rows) <= most:
            return rows
        if self.plan.schedule.in_order:
            return rows.take(slice(most + self.warm_up))
        # Drawn at random, since an even stride can fall in step with classes that take turns.
        return rows.take(np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False)))

    def parts(self) -> list[str]:
        """Which of "validation", "training" and "test" rows there are, best for scoring first."""
        prepared = self.trainer.prepared
        there = prepared.validation, prepared.train, self.trainer.sources["test"]
        names = ("validation", "training", "test")
        return [name for name, rows in zip(names, there, strict=True) if rows is not None]

    def inputs(self, rows: Any) -> Any:
        """Raw or prepared rows as the net takes them."""
        return rows.x if isinstance(rows, Rows) else self.preparation.inputs(current(rows))

    def forward(self, x: np.ndarray) -> np.ndarray:
        with self._lock:
            return self.trainer.passes.forward(x)

    def predict(self, rows: Any, probabilities: bool = False) -> Any:
        with self._lock:
            passes = self.trainer.passes
            if type(rows) is np.ndarray:
                if self._compiled is None or self._compiled.passes is not passes:
                    self._compiled = CompiledPredict(passes, self.preparation)
                if (answers := self._compiled.predict(rows, bool(probabilities))) is not None:
                    return answers
            rows = self._with_empty_rows(current(rows))
            return objective_of(self.trainer.built).predict(self, rows, probabilities)

    def _with_empty_rows(self, rows: Any) -> Any:
        """A file's rows with its empty ones. The training data has only the rows of its table."""
        own = current(self.trainer.sources["data"])
        if not isinstance(rows, Data) or (isinstance(own, Data) and rows.held is own.held):
            return rows
        return self.preparation.layout.as_trained(rows, labelled=False).with_empty_rows()

    def feed(self, rows: Any, probabilities: bool = False) -> Any:
        with self._lock:
            preparation = self.preparation
            if plugin := next((p for p in preparation.chain if p.series and not p.automatic), None):
                raise ValueError(
                    f"{plugin!r} needs earlier rows in each call, so feed would skip some. Use "
                    "predict or forecast, or train on Data(series[:-1], series[1:])."
                )
            return preparation.predict(rows, self.passes.feed, probabilities)

    def reset(self) -> None:
        with self._lock:
            self.passes.fed = 0

    def forecast(self, steps: int, after: Any) -> Any:
        steps = check("forecast", "steps", steps, kind=int, range=(1, 10**6))
        with self._lock:
            in_order = self.plan.schedule.in_order
            forecaster = Forecaster(self.preparation, self.passes.forward, in_order=in_order)
            after = self.trainer.sources["data"] if after is None else after
            return forecaster.forecast(steps, current(after))

    def reconstruct(self, rows: Any) -> Any:
        with self._lock:
            x = sampling.reconstruction(self.passes, self.inputs(rows))
            named = isinstance(rows, pd.DataFrame)
            x = sampling.in_own_units(self.preparation, x, named)
            return x.set_axis(rows.index) if named else x

    def sample(self, n: int, fixed: Any, steps: int, seed: int, probabilities: bool) -> Any:
        n = check("sample", "n", n, kind=int, range=(1, 10**7))
        steps = check("sample", "steps", steps, kind=int, range=(1, 10**6))
        seed = check("sample", "seed", seed, kind=int, range=(0, None))
        with self._lock:
            held = sampling.held(self.preparation, fixed, n)
            x = sampling.sample(self.passes, held, steps, seed, probabilities)
            data = current(self.trainer.sources["data"])
            return sampling.in_own_units(self.preparation, x, isinstance(data, Data) and data.named)

    def generate(
        self, prompt: str, length: int, temperature: float, top_k: int | None, seed: int
    ) -> str:
        checked = partial(check, "generate")
        length = checked("length", length, kind=int, range=(0, 10**6))
        temperature = checked("temperature", temperature, kind=float, range=(0, None))
        top_k = checked("top_k", top_k, kind=int, range=(1, None), optional=True)
        random = np.random.default_rng(checked("seed", seed, kind=int, range=(0, None)))
        with self._lock:
            vocabulary = language.vocabulary_of(self.preparation, "generate")
            tokens = language.encoded(vocabulary, prompt)
            given = len(tokens)
            with self.passes.one_by_one() as following:
                for _ in range(length):
                    shares = language.without_unknown(following(tokens), vocabulary)
                    tokens.append(language.drawn(shares, temperature, top_k, random))
            return vocabulary.decode(tokens[given:], after=prompt)

    def gradients(self, data: Any = "train") -> dict[str, np.ndarray]:
        with self._lock:
            rows = self.rows(data)
            return weights.read(self.model, self.passes.gradients(None, rows.x, rows.y, rows.ages))

    def rows(self, data: Any = "train") -> Rows:
        """Prepared. Of a stream, its first block."""
        with self._lock:
            return self._row_sets.first_block(data)[1]

    def blocks(self, data: Any) -> Any:
        """Yields each block of the rows, after the table or stream that it comes from."""
        return self._row_sets.blocks(data)

    def source_of(self, data: Any) -> Any:
        """The table or stream that holds the rows."""
        if data is None or isinstance(data, str):
            with self._lock:
                return self._row_sets.first_block(data)[0]
        return current(data)

    @property
    def usual_rows(self) -> str:
        """The rows that are scored by default: "validation", "out-of-fold" or "train"."""
        if self.trainer.prepared.validation is not None:
            return "validation"
        return "train" if self._folds is None else "out-of-fold"

    @property
    def _folds(self) -> OutOfFold | None:
        """The scores of cross-validation, while they still apply to these weights."""
        folds, journal = self._timeline.out_of_fold, self._timeline.journal
        if folds is None or folds.steps != self.trainer.steps:
            return None
        return None if any(e.change.alters_scores for e in journal[folds.entries :]) else folds

    def name_of(self, data: Any) -> Any:
        """What to call the rows in a score. Test rows that were all learned are training rows."""
        if isinstance(data, str) and data == "test" and self._row_sets.test().all_learned:
            return "train"
        return self.usual_rows if data is None else data

    def evaluate(self, data: Any = None) -> Scores:
        with self._lock:
            _ = self.trainer.model
            if data is None and (folds := self._folds) is not None:
                return Scores.of(folds.scores, "out-of-fold")
            scores = objective_of(self.trainer.built, data).scores(self, data)
            return Scores(scores) if "reward" in scores else Scores.of(scores, self.name_of(data))

    def errors(self, data: Any = None, *, by_position: bool = False) -> pd.DataFrame:
        with self._lock:
            _ = self.trainer.model
            errors = objective_of(self.trainer.built).errors(self, data)
            return errors if by_position else by_label(errors, self.source_of(data))

    def compared(self, data: Any) -> Iterator[tuple[Rows, np.ndarray, np.ndarray]]:
        """Block by block: the rows that are scored, their targets, and the net's answers."""
        passes, compare = self.passes, self.preparation.compare
        if self.preparation.tokens.classes:
            raise ValueError("This net has an answer at every step, and not one for each row.")
        if data is None and (folds := self._folds) is not None:
            yield folds.compared()
            return
        # With thousands of classes, the outputs for all the rows would not fit in memory.
        model = passes.model
        width = 0 if model.plan.schedule.in_order else model.supervision.columns.output_width
        for source, block in self.blocks(data):
            for part in (parts := in_blocks(len(block), width)):
                rows = block.take(part) if len(parts) > 1 else block
                outputs = passes.forward(rows.x, rows.ages)
                if warm_up := model.supervision.warm_up:
                    counted = np.flatnonzero(passes.counted(len(rows), rows.ages))
                    if not len(counted):
                        raise ValueError(f"These rows are all within the {warm_up:,} of warm-up.")
                    rows, outputs = rows.take(counted), outputs[counted]
                yield rows, *compare(source, rows, outputs)
