"""An experiment that is reused for one run after another, with its memory and its programs.

Assembling programs takes longer than many a small run, so a search shares them this way.
"""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from nblab.changes import RATES
from nblab.data.preparation.pipeline import Prepared
from nblab.data.tables.rows import Rows
from nblab.training.config import ExperimentConfig
from nblab.training.engine import initialization
from nblab.training.engine.data_loader import UNKNOWN, DataLoader, stored_columns
from nblab.training.experiment import Experiment
from nblab.training.journal import Journal
from nblab.training.monitors.monitor import Monitor
from nblab.training.state import Arrays, RunRecord

_FEW_ROWS = 20_000  # In all the folds whose rows are kept arranged.
_BYTES_A_ROW = 20  # In a loader's lists of rows.


@dataclass(frozen=True, eq=False)
class InitialState:
    """An experiment before its weights are initialized. Nothing in it is ever edited."""

    config: ExperimentConfig
    plugins: tuple[Monitor, ...]
    prepared: Prepared
    weights: Arrays = field(default_factory=dict)
    """Those that are set rather than drawn."""

    def seeded(self, seed: int) -> "InitialState":
        """With other weights and another order, but the same rows."""
        if seed == self.config.seed:
            return self
        shared = self.config.seed_for_data
        config = replace(self.config, seed=seed, data_seed=None if seed == shared else shared)
        return replace(self, config=config)

    def record(self) -> RunRecord:
        reusable = ReusableExperiment(self)
        reusable.take(self)
        return reusable.experiment.record()


def _parts_of(run: InitialState | RunRecord) -> tuple[ExperimentConfig, Prepared]:
    state = run if isinstance(run, InitialState) else run.state
    assert state.prepared is not None
    return state.config, state.prepared


def build_of(run: InitialState | RunRecord) -> tuple[Any, ...]:
    """Runs for which this is equal can use the same programs."""
    config, prepared = _parts_of(run)
    optimizer, loss, preparation = config.optimizer, config.loss, prepared.preparation
    scale = preparation.target_scale
    # A net with memory or with no target also takes account of how many rows there are.
    plain = preparation.output_names and isinstance(prepared.train, Rows) and not prepared.ordered
    return (
        config.net,
        (type(optimizer), *(v for name, v in optimizer.settings().items() if name not in RATES)),
        (type(loss), repr(loss), config.settings["warm_up"], config.settings["device"]),
        (*preparation.input_names, None, *preparation.output_names),
        (
            scale is None or scale.tobytes(),
            preparation.classes is None,
            None if plain else id(prepared),
            *stored_columns(prepared).items(),
        ),
    )


def _rows_in(loaders: Iterable[DataLoader]) -> int:
    return sum(loader.all_rows or 0 for loader in loaders if not loader.streams)


class ReusableExperiment:
    """Takes any run that has the same `build_of` as the last one that it held."""

    def __init__(self, run: InitialState | RunRecord) -> None:
        config, prepared = _parts_of(run)
        self.experiment = Experiment.from_config(config, prepared=prepared)
        self._trainer, self._timeline = self.experiment.trainer, self.experiment.timeline
        self._timeline.snapshots.gap = math.inf  # Nobody rewinds it.
        self._loaders: dict[int, DataLoader] = {}
        self._note_the_first_weights()

    def take(self, run: InitialState | RunRecord) -> None:
        """Load this run. The results are bit for bit those of a separate experiment."""
        trainer, timeline, engine = self._trainer, self._timeline, self._trainer.engine
        batch_size, passes = self.experiment.batch_size, engine.passes
        loader = self._loader_for(*_parts_of(run))
        if isinstance(run, RunRecord):
            timeline.load(run, loader)
        else:
            trainer.restart(run.config, loader)
            trainer.monitors.clear()
            timeline.origin, timeline.journal, timeline.span = run.config, Journal(), (0, 0)
            self._draw_the_first_weights()
            for name, values in run.weights.items():
                self.experiment.editor.set_weights(name, values)
            for plugin in run.plugins:
                self.experiment.use(plugin.portable())
        if self.experiment.batch_size == batch_size:  # A pass takes as long as in the last run.
            engine.passes = passes

    def _draw_the_first_weights(self) -> None:
        """All runs of one seed have the same initial weights, so the last ones are cached."""
        model, seed = self._trainer.model, self._trainer.config.seed
        if self._drawn[:2] == (model, seed):
            model.store.weights[...] = self._drawn[2]
        else:
            initialization.draw(model, (seed, 0))
            self._note_the_first_weights()

    def _note_the_first_weights(self) -> None:
        model = self._trainer.model
        self._drawn = model, self._trainer.config.seed, model.device.copy(model.store.weights)

    def _loader_for(self, config: ExperimentConfig, prepared: Prepared) -> DataLoader:
        """Arranging a small table takes a good part of a run's time, and its fold comes again."""
        last = self._trainer.engine.loader
        if not (last.streams or last.reviews):
            self._loaders[id(last.prepared)] = last
        if _rows_in(self._loaders.values()) > _FEW_ROWS:
            self._loaders.clear()
        if (loader := self._loaders.pop(id(prepared), None)) is not None:
            return loader
        request = self._trainer.built.request.with_sources(config.sources)
        return self._trainer.loader_for(prepared, request)

    @property
    def size(self) -> int:
        """About how many bytes it holds that no other shares."""
        engine = self._trainer.engine
        rows = _rows_in([engine.loader, *self._loaders.values()])
        return int(engine.model.store.state.nbytes) + _BYTES_A_ROW * rows

    def work(
        self, goal: int, seconds: float, stopping: Callable[[], bool], *, alone: bool
    ) -> str | None:
        """Train towards epoch `goal` for about `seconds`. If a plugin ends the run, say why."""
        trainer, timeline, engine = self._trainer, self._timeline, self._trainer.engine
        deadline, engine.alone = time.perf_counter() + seconds, alone
        with self.experiment.lock:
            self.experiment.editor.take_up_switches()
            timeline.begin()
            if timeline.span[1] != goal:  # However many turns it takes, this is one run to plugins.
                timeline.span = trainer.position, goal
                timeline.notify("on_start")
            began = trainer.steps
            while trainer.epoch < goal and not (trainer.ending or stopping()):
                streams = engine.loader.streams
                if time.perf_counter() < deadline:
                    timeline.advance(goal, UNKNOWN)
                elif trainer.steps > began and engine.run["row"] == (0 if streams else trainer.row):
                    break  # No work is lost if it is put aside here.
                else:
                    timeline.advance(trainer.epoch + 1, UNKNOWN if streams else trainer.steps + 1)
            timeline.finish_the_epoch()
            ending = trainer.ending
            if ending or trainer.epoch >= goal:
                timeline.notify("on_stop")
            return ending
