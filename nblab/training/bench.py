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
from nblab.nets.flat import Flat
from nblab.training import weights
from nblab.training.data_binding import Request, current
from nblab.training.engine.data_loader import UNKNOWN, Feeder, stored_columns
from nblab.training.experiment import Experiment
from nblab.training.journal import Journal
from nblab.training.monitors.monitor import Monitor
from nblab.training.monitors.monitor_list import Plugins
from nblab.training.restoring import Restoring
from nblab.training.state import Arrays, Life, Recipe, State

_FEW_ROWS = 20_000  # In all the folds whose rows a bench keeps arranged.
_BYTES_A_ROW = 20  # In a feeder's lists of rows.


@dataclass(frozen=True, eq=False)
class Start:
    """An experiment before its first weights are drawn. Nothing in it is ever edited."""

    recipe: Recipe
    plugins: tuple[Monitor, ...]
    prepared: Prepared
    weights: Arrays = field(default_factory=dict)
    """Those that are set rather than drawn."""

    def seeded(self, seed: int) -> "Start":
        """With other weights and another order, but the same rows."""
        if seed == self.recipe.seed:
            return self
        shared = self.recipe.seed if self.recipe.data_seed is None else self.recipe.data_seed
        recipe = replace(self.recipe, seed=seed, data_seed=None if seed == shared else shared)
        return replace(self, recipe=recipe)

    def life(self) -> Life:
        bench = Bench(self)
        bench.take(self)
        return bench.life()


def _parts_of(run: Start | Life) -> tuple[Recipe, Prepared]:
    state = run if isinstance(run, Start) else run.state
    assert state.prepared is not None
    return state.recipe, state.prepared


def build_of(run: Start | Life) -> tuple[Any, ...]:
    """Runs for which this is equal can use the same programs."""
    recipe, prepared = _parts_of(run)
    optimizer, loss, preparation = recipe.optimizer, recipe.loss, prepared.preparation
    scale = preparation.target_scale
    # A net with memory or with no teacher also takes account of how many rows there are.
    plain = preparation.output_names and isinstance(prepared.train, Rows) and not prepared.ordered
    return (
        recipe.net,
        (type(optimizer), *(v for name, v in optimizer.settings().items() if name not in RATES)),
        (type(loss), repr(loss), recipe.settings["warm_up"], recipe.settings["device"]),
        (*preparation.input_names, None, *preparation.output_names),
        (
            scale is None or scale.tobytes(),
            preparation.classes is None,
            None if plain else id(prepared),
            *stored_columns(prepared).items(),
        ),
    )


def _rows_in(feeders: Iterable[Feeder]) -> int:
    return sum(feeder.all_rows or 0 for feeder in feeders if not feeder.streams)


class Bench(Experiment):
    """Takes any run that has the same `build_of` as the last one that it held."""

    def __init__(self, run: Start | Life) -> None:
        recipe, prepared = _parts_of(run)
        self._given: Prepared | None = prepared
        self._swapping = False
        self._feeders: dict[int, Feeder] = {}
        self._start_from(recipe)
        self._note_the_first_weights()

    def _prepared(self, request: Request, flat: Flat, *how: Any) -> Prepared:
        given, self._given = self._given, None
        return given or super()._prepared(request, flat, *how)

    def take(self, run: Start | Life) -> None:
        """Be this run, to the bit as if it had been made or opened by itself."""
        engine, batch_size = self._engine, self.batch_size
        passes = engine.passes
        if isinstance(run, Life):
            self._swapping = True
            self._take_up(run)
        else:
            self._take_parts(run.recipe)
            self._wipe(run.prepared)
            self._origin, self.journal, self._draws = run.recipe, Journal(), 0
            self._learned = LearnedRows()
            self._plugins, self._span, self._ending = Plugins(engine), (0, 0), None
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

    def _bind(self, saved: State | None = None, keep: Any = None) -> None:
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
        self._loss = self._loss and model.lesson.teachers[0].loss
        engine.wipe()
        self._keep(engine.feeder)
        feeder = self._feeders.pop(id(prepared), None)
        engine.feeder = feeder or self._new_feeder(prepared, self._request)
        self._arrange()

    def _keep(self, feeder: Feeder) -> None:
        """Arranging a small table takes a good part of a run's time, and its fold comes again."""
        if not (feeder.streams or feeder.reviews):
            self._feeders[id(feeder.prepared)] = feeder
        if _rows_in(self._feeders.values()) > _FEW_ROWS:
            self._feeders.clear()

    @property
    def size(self) -> int:
        """About how many bytes it holds that no other bench shares."""
        engine = self._engine
        rows = _rows_in([engine.feeder, *self._feeders.values()])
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
        return self._engine.feeder.streams

    def _is_resting(self) -> bool:
        """Whether no work would be lost if it were put aside now."""
        return bool(self._engine.run["row"] == (0 if self._streams else self.row))
