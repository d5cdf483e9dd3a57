"""An experiment that becomes one run after another, and keeps its memory and its programs.

Assembling programs takes longer than many a small run, so a search shares them this way.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from nblab.changes import RATES
from nblab.data.preparation.pipeline import Prepared, Rows
from nblab.data.splitting.learned_rows import LearnedRows
from nblab.nets.flat import FlatNet
from nblab.training import weights
from nblab.training.data_binding import DataRequest, current
from nblab.training.engine.data_loader import UNKNOWN, DataLoader, stored_columns
from nblab.training.experiment import Experiment
from nblab.training.journal import Journal
from nblab.training.monitors.monitor import Monitor
from nblab.training.monitors.monitor_list import MonitorList
from nblab.training.restoring import Restoring
from nblab.training.state import Arrays, ExperimentConfig, RunRecord, Snapshot

_FEW_ROWS = 20_000  # In all the folds whose rows a bench keeps arranged.
_BYTES_A_ROW = 20  # In a feeder's lists of rows.


@dataclass(frozen=True, eq=False)
class InitialState:
    """An experiment before its first weights are drawn. Nothing in it is ever edited."""

    config: ExperimentConfig
    plugins: tuple[Monitor, ...]
    prepared: Prepared
    weights: Arrays = field(default_factory=dict)
    """Those that are set rather than drawn."""

    def seeded(self, seed: int) -> "InitialState":
        """With other weights and another order, but the same rows."""
        if seed == self.config.seed:
            return self
        shared = self.config.seed if self.config.data_seed is None else self.config.data_seed
        config = replace(self.config, seed=seed, data_seed=None if seed == shared else shared)
        return replace(self, config=config)

    def record(self) -> RunRecord:
        bench = Bench(self)
        bench.take(self)
        return bench.record()


def _parts_of(run: InitialState | RunRecord) -> tuple[ExperimentConfig, Prepared]:
    state = run if isinstance(run, InitialState) else run.state
    assert state.prepared is not None
    return state.config, state.prepared


def build_of(run: InitialState | RunRecord) -> tuple[Any, ...]:
    """Runs for which this is equal can use the same programs."""
    config, prepared = _parts_of(run)
    optimizer, loss, preparation = config.optimizer, config.loss, prepared.preparation
    scale = preparation.target_scale
    # A net with memory or with no teacher also takes account of how many rows there are.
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


class Bench(Experiment):
    """Takes any run that has the same `build_of` as the last one that it held."""

    def __init__(self, run: InitialState | RunRecord) -> None:
        config, prepared = _parts_of(run)
        self._given: Prepared | None = prepared
        self._swapping = False
        self._loaders: dict[int, DataLoader] = {}
        self._start_from(config)
        self._note_the_first_weights()

    def _prepared(self, request: DataRequest, flat: FlatNet, *how: Any) -> Prepared:
        given, self._given = self._given, None
        return given or super()._prepared(request, flat, *how)

    def take(self, run: InitialState | RunRecord) -> None:
        """Be this run, to the bit as if it had been made or opened by itself."""
        engine, batch_size = self._engine, self.batch_size
        passes = engine.passes
        if isinstance(run, RunRecord):
            self._swapping = True
            self._take_up(run)
        else:
            self._take_parts(run.config)
            self._wipe(run.prepared)
            self._origin, self.journal, self._draws = run.config, Journal(), 0
            self._learned = LearnedRows()
            self._plugins, self._span, self._ending = MonitorList(engine), (0, 0), None
            engine.watch([])
            self._tell_the_rates()
            self._draw_the_first_weights()
            for name, values in run.weights.items():
                self._set_weights(name, values)
            for plugin in run.plugins:
                self.use(plugin.portable())
        if self.batch_size == batch_size:  # A pass takes as long as it did for the last run.
            engine.passes = passes

    def _draw_the_first_weights(self) -> None:
        """All folds and rates of one seed start from the same ones."""
        model = self._engine.model
        if self._drawn[:2] == (model, self._seed):
            model.store.weights[...] = self._drawn[2]
        else:
            weights.draw(model, (self._seed, 0))
            self._note_the_first_weights()

    def _note_the_first_weights(self) -> None:
        model = self._engine.model
        self._drawn = model, self._seed, model.device.copy(model.store.weights)

    def _bind(self, saved: Snapshot | None = None, keep: Any = None) -> None:
        if not self._swapping:
            return super()._bind(saved, keep)
        assert saved is not None
        assert saved.prepared is not None
        self._swapping = False
        return self._wipe(saved.prepared)

    def _wipe(self, prepared: Prepared) -> None:
        engine, model = self._engine, self._engine.model
        assert self._request is not None
        sources = {role: current(self._pinned[role]) for role in ("data", "validation")}
        self._request = replace(self._request, **sources)
        self._split_of = sources["data"], sources["validation"]
        self._loss = self._loss and model.supervision.output_losses[0].loss
        engine.wipe()
        self._keep(engine.loader)
        loader = self._loaders.pop(id(prepared), None)
        engine.loader = loader or self._new_feeder(prepared, self._request)
        self._arrange()

    def _keep(self, loader: DataLoader) -> None:
        """Arranging a small table takes a good part of a run's time, and its fold comes again."""
        if not (loader.streams or loader.reviews):
            self._loaders[id(loader.prepared)] = loader
        if _rows_in(self._loaders.values()) > _FEW_ROWS:
            self._loaders.clear()

    @property
    def size(self) -> int:
        """About how many bytes it holds that no other bench shares."""
        engine = self._engine
        rows = _rows_in([engine.loader, *self._loaders.values()])
        return int(engine.model.store.state.nbytes) + _BYTES_A_ROW * rows

    def _advance(self, until_epoch: int, until_step: int) -> None:
        Restoring._advance(self, until_epoch, until_step)  # Nobody rewinds it, so no snapshots.

    def work(
        self, goal: int, seconds: float, stopping: Callable[[], bool], *, alone: bool
    ) -> str | None:
        """Train towards epoch `goal` for about `seconds`. If a plugin ends the run, say why."""
        deadline, engine = time.perf_counter() + seconds, self._engine
        engine.alone = alone
        with self._turn:
            self._prepare_to_run()
            if self._span[1] != goal:  # However many turns it takes, this is one run to plugins.
                self._span = self.position, goal
                self._tell_plugins("on_start")
            began = self.steps
            while self.epoch < goal and not (self._ending or stopping()):
                if time.perf_counter() < deadline:
                    self._advance(goal, UNKNOWN)
                elif self.steps > began and self._is_resting():
                    break
                else:
                    self._advance(self.epoch + 1, UNKNOWN if self._streams else self.steps + 1)
            self._close_the_epoch()
            ending = self._ending
            if ending or self.epoch >= goal:
                self._tell_plugins("on_stop")
            return ending

    @property
    def _streams(self) -> bool:
        return self._engine.loader.streams

    def _is_resting(self) -> bool:
        """Whether no work would be lost if it were put aside now."""
        return bool(self._engine.run["row"] == (0 if self._streams else self.row))
