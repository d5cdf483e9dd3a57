"""Members' initial states: one experiment's parts, varied, with its rows prepared just once."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nblab.data import Data
from nblab.data.preparation.pipeline import Prepared
from nblab.data.protocols import DataSource
from nblab.data.splitting.folds import Fold
from nblab.data.streams import Stream
from nblab.data.streams.generators import EndlessStore
from nblab.data.switch import Switch
from nblab.data.tables.rows import Rows
from nblab.nets.flat import FlatNet
from nblab.nets.net import Net
from nblab.nets.plan import Plan
from nblab.nets.shape_inference import ShapeInference
from nblab.search.space import Settings
from nblab.search.variations import PARTS, Variations
from nblab.training.config import ExperimentConfig
from nblab.training.data_binding import DataRequest, ends_of
from nblab.training.experiment import Experiment
from nblab.training.inference.probes import Recording
from nblab.training.monitors.monitor import EarlyStopping
from nblab.training.reuse import InitialState
from nblab.training.sources import current, flipped
from nblab.training.state import Arrays, RunRecord, Snapshot


def _as_set_up(experiment: Experiment, record: RunRecord) -> ExperimentConfig:
    """The present config, with the rates that the user gave and not those annealing has left."""
    config, optimizer = record.state.config, record.origin.optimizer.copy()
    for change in (entry.change for entry in record.journal):
        if not change.path and "optimizer" in change.options:
            optimizer = change.options["optimizer"].copy()
        elif change.path == (("optimizer", None),):
            optimizer.assign({n: v for n, v in change.options.items() if n in optimizer.options})
    sources = dict(config.sources)
    for role in ("data", "validation"):
        if isinstance(shown := experiment.trainer.sources[role], Switch):
            sources[role] = flipped(sources[role], shown.selected)
    settings = config.settings | {"validating": True}
    return replace(config, optimizer=optimizer, sources=sources, settings=settings)


class InitialStates:
    """Makes any member's initial state, and checks that members' scores are comparable."""

    def __init__(self, experiment: Experiment, space: Any, folds: int | None) -> None:
        with experiment.lock:
            _ = experiment.predictor.model  # A half-built net is refused.
            prepared, record = experiment.prepared, experiment.record()
            self.config = _as_set_up(experiment, record)
            plugins = [p.portable() for p in experiment.plugins if not isinstance(p, Recording)]
            self.variations = Variations(self.config, plugins, experiment.loss.copy(), space)
            arrays = experiment.predictor.plan.arrays.values()
            frozen = [array.name for array in arrays if not (array.learns or array.is_state)]
        self.drawing, self._seed = record.drawing, experiment.data_seed
        data, validation = (self.config.sources[role] for role in ("data", "validation"))
        self.validations = [Fold(k, folds) for k in range(folds)] if folds else [validation]
        store = source.store if isinstance(source := current(data), Stream) else None
        self.endless = isinstance(store, EndlessStore)
        if isinstance(store, EndlessStore) and not store.can_restart:
            raise ValueError(
                "Members must all get the same rows, and this generator gives each row only once. "
                "Make the Stream from the generator's function, without calling it."
            )
        if folds and not isinstance(source, Data):
            raise ValueError(f"Folds need a Data with all its rows at hand, not {data!r:.80}.")
        if folds and isinstance(current(validation), DataSource):
            raise ValueError(
                "Folds take the place of validation rows, but this experiment has validation "
                "data of its own. Give that as test=…, or leave folds out."
            )
        self._requests: dict[Net, tuple[FlatNet, DataRequest]] = {}
        self._prepared: dict[Hashable, Prepared] = {}
        # After a change of rows, an experiment may go on with the scales that it had before.
        first = record.origin.sources
        same_rows = data is first["data"] and validation is first["validation"]
        if same_rows and isinstance(prepared.train, Rows):
            self._prepared[self._key(self.config.net, data, validation)] = prepared
        self._frozen = self._not_as_drawn(record.state, frozen) if frozen else {}
        if self._frozen and folds and record.state.steps and data is first["data"]:
            raise ValueError(
                f"The frozen weights {min(self._frozen)!r} have learned from rows that folds would "
                "hold out. Unfreeze them, or leave folds out."
            )

    def _not_as_drawn(self, state: Snapshot, names: list[str]) -> Arrays:
        """The frozen weights that were trained or set by hand. Members must start with these."""
        assert state.prepared is not None
        drawn = InitialState(state.config, (), state.prepared).record().state.train_state.weights
        now = state.train_state.weights
        return {name: now[name] for name in names if not np.array_equal(now[name], drawn[name])}

    def of(self, settings: Settings) -> list[InitialState]:
        """One for each fold."""
        parts = {part: self.variations.made(part, settings) for part in PARTS}
        return [self._start(parts, validation) for validation in self.validations]

    def on_all_rows(self, settings: Settings) -> InitialState:
        parts = {part: self.variations.made(part, settings) for part in PARTS}
        parts["plugins"] = tuple(p for p in parts["plugins"] if not isinstance(p, EarlyStopping))
        return self._start(parts, 0)

    def _start(self, parts: dict[str, Any], validation: Any) -> InitialState:
        net, data, base = parts["net"], parts["data"], self.config
        sources = base.sources | {"data": data, "validation": validation}
        made = net, sources, parts["optimizer"], parts["loss"]
        if (key := self._key(net, data, validation)) not in self._prepared:
            flat, request = self._requests[net]
            request = request.with_sources(sources)
            # Frozen weights may have learned the experiment's training rows, so those stay such.
            same = self._frozen and validation is base.sources["validation"]
            rule = base.split if same else None
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # Told before.
                self._prepared[key] = request.prepare(flat, self._seed, None, rule)
        prepared = self._prepared[key]
        config = ExperimentConfig(
            *made, base.seed, parts["settings"], base.data_seed, prepared.split
        )
        return InitialState(config, parts["plugins"], prepared, self._frozen)

    def _key(self, net: Net, data: Any, validation: Any) -> tuple[Any, ...]:
        """All that the prepared rows depend on."""
        if net not in self._requests:
            flat = FlatNet(net)
            self._requests[net] = flat, DataRequest.of(data, validation, flat)
        flat, request = self._requests[net]
        inputs = repr(flat.inputs) if request.remembers else None
        return id(data), id(validation), repr(request.requirements), inputs, type(flat.last_learner)

    def comparable(self, every: Sequence[Settings]) -> list[list[InitialState]]:
        """Initial states for all these settings. Raises if their scores are not comparable."""
        starts = [self.of(settings) for settings in every]
        seen = {id(folds[0].prepared): place for place, folds in enumerate(starts)}
        for place in seen.values():
            for first, other in zip(starts[0], starts[place], strict=True):
                _refuse_unlike(first.prepared, other.prepared, every[0], every[place])
        remembers = any(flat.remembers for flat, _ in self._requests.values())
        if not remembers and len({settings.get("warm_up") for settings in every}) > 1:
            raise ValueError(
                "warm_up counts rows of a sequence, and changes nothing in a net with no memory. "
                'For the warm-up of the learning rate, vary "optimizer.warm_up".'
            )
        return self._with_one_warm_up(starts)

    def _with_one_warm_up(self, starts: list[list[InitialState]]) -> list[list[InitialState]]:
        """Give all the longest warm-up, or a net with more taps would be scored on fewer rows."""
        reaches = set()
        for net, start in {folds[0].config.net: folds[0] for folds in starts}.items():
            if (flat := self._requests[net][0]).remembers:
                ends = ends_of(flat, start.prepared.preparation)[0]
                schedule = Plan(ShapeInference(flat, ends)).schedule
                reaches.add(schedule.reach if schedule.in_order else 0)
        if len(reaches) < 2:
            return starts

        def warmed(start: InitialState) -> InitialState:
            if (settings := start.config.settings)["warm_up"] is None:
                settings = settings | {"warm_up": max(reaches)}
            return replace(start, config=replace(start.config, settings=settings))

        return [list(map(warmed, folds)) for folds in starts]


def _refuse_unlike(a: Prepared, b: Prepared, *settings: Settings) -> None:
    if a is b:
        return
    both = " and ".join(f"{each!r:.100}" for each in settings)
    if (a.preparation.classes is None) != (b.preparation.classes is None):
        raise ValueError(
            f"Of the members with {both}, one predicts classes and the other numbers, so their "
            "errors cannot be compared. End every net with Softmax, or none."
        )
    held = [() if each.validation is None else each.validation.index for each in (a, b)]
    if not np.array_equal(held[0], held[1]):
        raise ValueError(
            f"The members with {both} would be scored on different rows, so they cannot be "
            "compared. Give the experiment validation data of its own or, for windows of several "
            "lengths, use folds=3."
        )
