"""An experiment's state as plain values, the same on any device or machine.

Files, checkpoints, rewinding, branches, copies and pickles are all made of these.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nblab.changes import Change
from nblab.data.learned_rows import LearnedRows
from nblab.data.preparation.pipeline import Preparation, Prepared
from nblab.data.splitting.holdout import Split
from nblab.kernels.train_loop import HISTORY, RUN
from nblab.training.config import ExperimentConfig
from nblab.training.engine import weights
from nblab.training.engine.driver import Engine
from nblab.training.journal import Journal, Place
from nblab.training.monitors.monitor import Monitor
from nblab.training.scoring import OutOfFold

Arrays = dict[str, np.ndarray]

_AT_REST = ("stop", "pause", "keep_weights", "restore_weights", "checked", "checked_warming")


@dataclass(frozen=True)
class MonitorState:
    """A monitor plugin: its settings, what its rule remembers, and its other attributes."""

    plugin: Monitor
    since: int
    remembered: dict[str, float]
    attributes: dict[str, Any]

    @classmethod
    def of(cls, plugin: Monitor) -> "MonitorState":
        remembered = {name: plugin.state[name][0].item() for name in ("due", *plugin.remembers)}
        own = {name: value for name, value in vars(plugin).items() if _is_own(plugin, name)}
        return cls(plugin.copy(), plugin.since, remembered, _copied(own))

    def put_into(self, plugin: Monitor) -> None:
        """Restore `plugin`. Its rule's constants come from the checked options, not the file."""
        for name in [name for name in vars(plugin) if _is_own(plugin, name)]:
            del vars(plugin)[name]
        own = {name: value for name, value in self.attributes.items() if _is_own(plugin, name)}
        vars(plugin).update(_copied(own))
        plugin.since, plugin.state = _count("since", self.since), np.zeros(1, plugin.layout())
        kept = {name: self.remembered[name] for name in ("due", *plugin.remembers)}
        for name, value in (kept | plugin.told()).items():
            plugin.state[name] = value


def _is_own(plugin: Monitor, name: str) -> bool:
    taken = name in plugin.options or name.startswith("__")
    return not (taken or hasattr(Monitor, name) or callable(getattr(type(plugin), name, None)))


def _copied(attributes: dict[str, Any]) -> dict[str, Any]:
    """Collections are copied one level deep. An open file or a widget stays itself."""
    kinds = (list, dict, set, deque, np.ndarray)
    return {
        n: value.copy() if isinstance(value, kinds) else value for n, value in attributes.items()
    }


@dataclass(frozen=True)
class TrainState:
    """What training changes. Arrays are named and shaped as in `exp.weights`."""

    run: dict[str, Any]
    weights: Arrays
    kept: Arrays
    """The best weights so far, if a plugin has kept any."""
    moments: dict[str, Arrays]
    tallies: np.ndarray
    """The sums of the epoch under way that are still in float32: (shards, 4, 16)."""
    recall: list[np.ndarray]
    """The recurrent state of a net with memory."""
    review: dict[str, Any]
    """The partial results for this epoch's error, if that is computed in Python."""

    @classmethod
    def of(cls, engine: Engine) -> "TrainState":
        """Between two batches only."""
        model, store, loader = engine.model, engine.model.store, engine.loader
        kept = weights.read(model, store.kept) if engine.monitors else {}
        return cls(
            dict(zip(RUN.names or (), engine.run.item(), strict=True)),
            weights.read(model, store.weights),
            kept if any(array.any() for array in kept.values()) else {},
            {name: weights.read(model, plane) for name, plane in store.moments.items()},
            model.device.read(store.tallies),
            model.recall.read(),
            loader.unreviewed(int(engine.run["row"])),
        )

    @cached_property
    def size(self) -> int:
        """In bytes."""
        named = (self.weights, self.kept, self.review, *self.moments.values())
        return sum(np.asarray(array).nbytes for arrays in named for array in arrays.values())

    def check(self, shapes: dict[str, tuple[int, ...]], moments: tuple[str, ...]) -> None:
        """Before any memory is set aside, so that a small file cannot ask for much."""
        if set(self.moments) != set(moments):
            raise ValueError(f"The optimizer keeps {list(moments)}, not {[*self.moments]!r:.80}.")
        for arrays in (self.weights, self.kept or self.weights, *self.moments.values()):
            for name in shapes.keys() | arrays.keys():
                found = np.shape(arrays[name]) if name in arrays else None
                if found != shapes.get(name):
                    raise ValueError(f"The weights {name!r} need {shapes.get(name)}, not {found}.")
        if not all(np.isfinite(array).all() for array in self.weights.values()):
            raise ValueError("The weights are not all finite numbers.")

    def put_into(self, engine: Engine, history: np.ndarray) -> None:
        """The training loop trusts its record, so each count is checked against the rows."""
        model, store, run = engine.model, engine.model.store, self._record(engine, len(history))
        planes = [(store.weights, self.weights), (store.kept, self.kept)]
        for plane, arrays in planes + [(store.moments[n], a) for n, a in self.moments.items()]:
            weights.put_all(model, plane, arrays)
        tallies = np.asarray(self.tallies, np.float32).reshape(-1, *store.tallies.shape[1:])
        if len(tallies) != len(store.tallies):  # It comes from another device or release.
            first, tallies = tallies.sum(axis=0), np.zeros(store.tallies.shape, np.float32)
            tallies[0] = first
        model.device.write(store.tallies, tallies)
        model.recall.write(self.recall)
        for name, value in run.items():
            engine.run[name] = value
        engine.take_history(history[: run["recorded"]])
        engine.loader.take_unreviewed(self.review)
        engine.settle()

    def _record(self, engine: Engine, recorded: int) -> dict[str, Any]:
        run = {name: self.run.get(name, 0) for name in RUN.names or ()}
        run = {n: _count(n, v) if RUN[n].kind == "i" else float(v) for n, v in run.items()}
        fits = (
            run["warming"] <= run["row"] == run["batch_start"] <= (engine.loader.rows or math.inf)
            and min(run["epoch"], 1) <= run["recorded"] <= min(recorded, run["epoch"])
            and min(run["learning_rate"], run["momentum"]) >= 0
        )
        if not fits:
            raise ValueError(
                f"Row {run['row']:,} of epoch {run['epoch'] + 1:,} does not fit these rows, or "
                f"the {recorded:,} of history."
            )
        return run | dict.fromkeys(_AT_REST, 0)


def _count(name: str, value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**60:
        raise ValueError(f"The count {name!r} must be a whole number from 0, not {value!r:.40}.")
    return value


@dataclass(frozen=True)
class Snapshot:
    """An experiment's state between two steps. Its net is complete."""

    config: ExperimentConfig
    preparation: Preparation
    train_state: TrainState
    plugins: list[MonitorState]
    draws: int
    """How often weights have been initialized or given noise. It seeds the next draw."""
    entries: int
    """How long the journal was."""
    learned: LearnedRows
    prepared: Prepared | None = None
    """The prepared rows, while they are at hand. They follow from the rest."""

    @property
    def epoch(self) -> int:
        return int(self.train_state.run["epoch"])

    @property
    def steps(self) -> int:
        return int(self.train_state.run["steps"])


@dataclass(frozen=True)
class RunRecord:
    """A snapshot, with the journal and the history that led to it.

    If the net is half-built, the journal goes on past the snapshot, with the edits since.
    """

    state: Snapshot
    origin: ExperimentConfig
    journal: Journal
    history: np.ndarray
    """(epochs recorded, columns of `HISTORY`)"""
    drawing: dict[str, Any]
    name: str | None
    goal: int
    """The epoch that the last run was to reach."""
    fed: dict[str, Any] = field(default_factory=dict)
    """What `feed` remembers."""
    out_of_fold: OutOfFold | None = None

    def __post_init__(self) -> None:
        if self.history.shape[1:] != (len(HISTORY),) or self.history.dtype != np.float64:
            raise ValueError(f"A history has {len(HISTORY)} columns of numbers.")
        if _count("entries", self.state.entries) > len(self.journal):
            raise ValueError("The journal ends too soon.")
        if not (isinstance(self.origin, ExperimentConfig) and isinstance(self.name, str | None)):
            raise ValueError("Its origin or its name is something else.")
        for entry in self.journal:
            _count("step", entry.step), _count("epoch", entry.finished), _count("step", entry.into)
            if not isinstance(entry.split, Split | None):
                raise ValueError("A split in the journal is something else.")
            if not (type(entry.change) is Change and isinstance(entry.epoch, float | int)):
                raise ValueError("An entry of the journal is something else.")
        kinds = (self.state.learned, LearnedRows), (self.out_of_fold, OutOfFold | None)
        if not all(isinstance(*pair) for pair in kinds):
            raise ValueError("Its learned rows or its folds' scores are something else.")
        for stop in self.journal.stops:
            _count("stop", stop)
        _count("draws", self.state.draws), _count("goal", self.goal)

    @property
    def place(self) -> Place:
        """Where its last step was taken."""
        return Place.of_training(self.state.steps, self.journal)

    def opening(self) -> tuple[ExperimentConfig, int]:
        """The origin with the settings made before the first step, and their count of entries."""
        config, best = self.origin, (self.origin, 0)
        for count, entry in enumerate(self.journal, 1):
            change, options = entry.change, entry.change.options
            if entry.step or entry.by_plugin or change.verb not in ("set", "reload"):
                break
            if change.path == (("optimizer", None),):
                optimizer = type(config.optimizer)(**config.optimizer.settings() | options)
                config = replace(config, optimizer=optimizer)
            elif change.path:
                break
            else:
                own = {
                    name: options[name] for name in ("net", "optimizer", "loss") if name in options
                }
                sources = {name: options.get(name, v) for name, v in config.sources.items()}
                settings = {name: options.get(name, v) for name, v in config.settings.items()}
                split = entry.split or config.split
                config = replace(config, sources=sources, settings=settings, split=split, **own)
            best = (config, count) if entry.whole else best
        return best

    def without_rows(self) -> "RunRecord":
        return replace(self, state=replace(self.state, prepared=None))


@dataclass(frozen=True)
class RunTree:
    """A run, with its later epochs if it is rewound, and with its branches."""

    present: RunRecord
    future: RunRecord | None = None
    branches: Sequence["RunTree"] = ()

    def __post_init__(self) -> None:
        kinds = [(self.present, RunRecord), (self.future, RunRecord | None)]
        if not all(isinstance(*pair) for pair in [*kinds, *((b, RunTree) for b in self.branches)]):
            raise ValueError("A run, its later epochs or its branches are something else.")

    def records(self) -> list[RunRecord]:
        below = (record for branch in self.branches for record in branch.records())
        return [self.present, *([self.future] if self.future else []), *below]

    def mapped(self, function: Callable[[RunRecord], RunRecord]) -> "RunTree":
        branches = [branch.mapped(function) for branch in self.branches]
        return RunTree(function(self.present), self.future and function(self.future), branches)
