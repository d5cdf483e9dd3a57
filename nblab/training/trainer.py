"""The trainer: a model, its rows, its monitors and its progress. It has no threads or locks."""

from dataclasses import replace
from typing import Any
from weakref import WeakSet

import numpy as np

from nblab.blocks.losses import Loss, Losses
from nblab.changes import RATES
from nblab.data.learned_rows import LearnedRows
from nblab.data.preparation.pipeline import Preparation, Prepared
from nblab.kernels.train_loop import Reason
from nblab.nets.net import Net
from nblab.options import Part, set_owner
from nblab.training.build import Build, build, build_for, check_settings
from nblab.training.config import ExperimentConfig, checked_settings
from nblab.training.data_binding import DataRequest
from nblab.training.engine.data_loader import UNKNOWN, DataLoader
from nblab.training.engine.driver import Engine
from nblab.training.engine.model import Model
from nblab.training.engine.passes import InferencePasses
from nblab.training.engine.world_loader import WorldLoader, WorldRows
from nblab.training.monitor_list import MonitorList
from nblab.training.owner import SharedOwner, WeakOwner
from nblab.training.sources import AbsentData, parts_of, shown_after
from nblab.training.state import MonitorState, Snapshot, TrainState

_devices_in_use = {"cpu"}


def available(device: str) -> str:
    """A run from another machine is replayed on the processor if its device is not in use."""
    return device if device in _devices_in_use else "cpu"


class Trainer:
    """Advances a run, takes snapshots of it, and restores them.

    A half-built net is no error until it is used. While the config cannot be built, the trainer
    is `stale`: it keeps the last build, and `last_whole` is a snapshot of it.
    """

    built: Build
    """Set by `start` or `restore`, one of which must come first."""

    def __init__(self, config: ExperimentConfig, owner: WeakOwner) -> None:
        self.owner = owner
        self.engine = Engine()
        self.monitors = MonitorList(self.engine, owner)
        self.config = self.with_own_parts(config)
        self.sources: dict[str, Any] = {}
        """The data as the user holds it. A switch here may have been flipped since the last run."""
        self._data_parts = WeakSet[Part]()
        self.show_sources(shown_after({}, {}, config.sources))
        self.draws = 0
        """How often weights have been initialized or given noise. It seeds the next draw."""
        self.stale = True
        self.last_whole: Snapshot | None = None
        self.ending: str | None = None
        """Why a monitor has ended the run, if one has."""
        self._frozen_net: Net | None = None
        self._passes: InferencePasses | None = None
        self.config.net.guard = owner.guard
        set_owner(self.config.optimizer, owner)
        self.send_rates()

    @property
    def epoch(self) -> int:
        return int(self.engine.run["epoch"])

    @property
    def steps(self) -> int:
        return int(self.engine.run["steps"])

    @property
    def row(self) -> int:
        return int(self.engine.run["batch_start"])

    @property
    def position(self) -> float:
        rows = self.engine.loader.rows
        return self.epoch + (min(1, self.row / rows) if rows else 0)

    @property
    def steps_into_epoch(self) -> int:
        return -(-self.row // (self.config.settings["batch_size"] or UNKNOWN))

    @property
    def prepared(self) -> Prepared:
        return self.engine.loader.prepared

    @property
    def loss(self) -> Loss:
        if isinstance(self.config.loss, Losses):
            return self.config.loss
        return self.built.model.supervision.output_losses[0].loss

    @property
    def model(self) -> Model:
        """That of the present config. If the net is half-built, this raises what is wrong."""
        if self.stale:
            self.reconfigure(self.config)
        return self.built.model

    @property
    def passes(self) -> InferencePasses:
        model = self.model
        if self._passes is None or self._passes.model is not model:
            self._passes = InferencePasses(model)
        return self._passes

    def show_sources(self, sources: dict[str, Any]) -> None:
        """Set `sources`, and have edits of their plugins reach the experiment."""
        self.sources = self.sources | sources
        for part in (each for source in sources.values() for each in parts_of(source)):
            SharedOwner.join(part, self.owner)
            self._data_parts.add(part)

    def require_rows(self) -> None:
        """Raise a ValueError unless it can train."""
        _ = self.model
        if isinstance(rows := self.prepared.train, AbsentData):
            raise rows.refusal()

    def start(self, keep: Preparation | None = None, prepared: Prepared | None = None) -> None:
        """Build the first model, and draw its weights. The arguments are as for `build`."""
        self._install(self.config, build(self.config, keep=keep, prepared=prepared), first=True)

    @staticmethod
    def with_own_parts(config: ExperimentConfig, *names: str) -> ExperimentConfig:
        """With copies of these parts, or of all three, for the user to edit."""
        parts = {name: getattr(config, name) for name in names or ("net", "optimizer", "loss")}
        return replace(config, **{name: part and part.copy() for name, part in parts.items()})

    def reconfigure(
        self, config: ExperimentConfig, previous: Build | None = None, *, refit: bool = False
    ) -> None:
        """Go on with `config` and the weights that fit it, or raise and change nothing.

        A trained net keeps the scales that it has learned, unless it is to `refit` them.
        """
        previous = previous or self.built
        keep = previous.prepared.preparation if self.steps and not refit else None
        built = build(config, previous, draws=self.draws, keep=keep)
        same_optimizer = previous.model.optimizer is config.optimizer
        self._install(config, built)
        if previous.transfer is not None and not same_optimizer:
            self.engine.run["updates"] = 0

    def reconfigure_if_whole(self, config: ExperimentConfig, previous: Build | None = None) -> None:
        """Build now if the net is complete. If lazy, the weights kept would depend on timing."""
        try:
            self.reconfigure(config, previous)
        except ValueError:
            self.stale, self.built = True, previous or self.built
            self._take(config)

    def change_settings(self, config: ExperimentConfig) -> None:
        """For settings that need no other model."""
        check_settings(config.settings, self.built)
        self.config = config
        self._apply_settings()

    def shares_net_with(self, frozen: ExperimentConfig) -> None:
        """Note that its net is an unedited copy of `frozen.net`, so snapshots can share that."""
        self._frozen_net = frozen.net

    def net_was_edited(self) -> None:
        self._frozen_net = None

    def abandon_edit(self, settings: dict[str, Any]) -> None:
        """Ahead of a `restore`, which would otherwise keep the edited net and the new device."""
        self.config, self._frozen_net = replace(self.config, settings=settings), None

    def forget_learned_rows(self) -> None:
        self.built = replace(self.built, learned=LearnedRows())

    def send_rates(self) -> None:
        """Tell the compiled loop the optimizer's learning rate and momentum."""
        for name in RATES:
            self.engine.run[name] = getattr(self.config.optimizer, name, 0.0)

    def advance(self, until_epoch: int, until_step: int) -> bool:
        """Train for a slice of time, and call the monitors that are due. True if one ends it."""
        engine, ending = self.engine, self.ending
        self.monitors.call_those_due()  # An interrupt may have come between an epoch and its call.
        _, steps = self.model, self.steps
        try:
            reason = engine.advance(until_epoch, until_step)
        finally:
            self._note_progress(steps)
        if reason is Reason.STOPPED:
            why = engine.monitors[engine.setup["stopped_by"]].why_it_stopped()
            self.ending = f"Stopped after epoch {self.epoch:,}. {why}"
        self.monitors.call_those_due()
        return reason is Reason.STOPPED or self.ending is not ending

    def _note_progress(self, steps_before: int) -> None:
        optimizer, learned = self.config.optimizer, self.built.learned
        optimizer.assign({n: float(self.engine.run[n]) for n in RATES if n in optimizer.options})
        if not learned.trained and self.config.settings["learning"] and self.steps > steps_before:
            self.built = replace(self.built, learned=replace(learned, trained=True))

    def frozen_config(self) -> ExperimentConfig:
        """With copies of the parts. All share one copy of the net, until that is edited."""
        net = self._frozen_net = self._frozen_net or self.config.net.copy()
        config = self.with_own_parts(self.config, "optimizer", "loss")
        return replace(config, net=net, split=self.prepared.split)

    def snapshot(self, entries: int) -> Snapshot:
        """Between two batches, and with a whole net. The journal has so many `entries`."""
        prepared, monitors = self.prepared, list(map(MonitorState.of, self.monitors))
        state = prepared.preparation, TrainState.of(self.engine), monitors
        counts = self.draws, entries
        return Snapshot(self.frozen_config(), *state, *counts, self.built.learned, prepared)

    def restore(
        self, snapshot: Snapshot, history: np.ndarray, loader: DataLoader | None = None
    ) -> None:
        """Restore the snapshot. With a `loader` for its rows, the present model is used again."""
        if loader is None:
            config = self._own_config_like(snapshot.config)
            self._install(config, build_for(snapshot, config), first=True)
            self._frozen_net = snapshot.config.net
        else:
            self.restart(snapshot.config, loader)
            self.built = replace(self.built, learned=snapshot.learned)
        self.draws = snapshot.draws
        self.monitors.restore(snapshot.plugins)
        snapshot.train_state.put_into(self.engine, history)

    def restart(self, frozen: ExperimentConfig, loader: DataLoader) -> None:
        """Forget the run and zero the weights, but keep the model, which must suit `frozen`."""
        config = self._own_config_like(frozen)
        self.engine.wipe()
        self.engine.loader, self.draws, self.ending = loader, 0, None
        self._take(replace(config, loss=config.loss and self.loss))
        self._frozen_net = frozen.net
        request = self.built.request.with_sources(config.sources)
        self.built = replace(
            self.built, request=request, prepared=loader.prepared, learned=LearnedRows()
        )
        self.send_rates()
        self._apply_settings()

    def _own_config_like(self, frozen: ExperimentConfig) -> ExperimentConfig:
        """Where they can, the net, the optimizer and the user's switches stay the same objects."""
        own = self.config
        net, optimizer = own.net, own.optimizer
        if frozen.net is not self._frozen_net:
            net = frozen.net.copy()
            net.drawing = own.net.drawing
        if type(frozen.optimizer) is type(optimizer):
            optimizer.assign(frozen.optimizer.settings())
        else:
            optimizer = frozen.optimizer.copy()
        self.show_sources(shown_after(self.sources, own.sources, frozen.sources, self._data_parts))
        settings = checked_settings(frozen.settings | {"device": own.settings["device"]})
        loss = frozen.loss and frozen.loss.copy()
        return replace(frozen, net=net, optimizer=optimizer, loss=loss, settings=settings)

    def loader_for(self, prepared: Prepared, request: DataRequest) -> DataLoader:
        if isinstance(prepared.train, WorldRows):
            return WorldLoader(prepared, self.engine, lambda: self.passes)
        return DataLoader(prepared, request.data, request.validation_data, self.engine.setup)

    def _take(self, config: ExperimentConfig) -> None:
        """Adopt `config`, and route edits of its net and optimizer to the experiment."""
        old, self.config = self.config, replace(config, split=None) if config.split else config
        if config.net is not old.net:
            old.net.guard, self._frozen_net = Net().guard, None
        if config.optimizer is not old.optimizer:
            set_owner(old.optimizer, None)
            self.send_rates()
        config.net.guard = self.owner.guard
        set_owner(config.optimizer, self.owner)

    def _install(self, config: ExperimentConfig, built: Build, *, first: bool = False) -> None:
        """Load a build into the engine. With `first`, there is no earlier build to go on from."""
        engine, model = self.engine, built.model
        new_rows = first or built.prepared is not self.built.prepared
        engine.load(model)
        if engine.has_rows and (new_rows or model.plan.schedule.in_order):
            engine.first_row()
        if new_rows:
            engine.loader = self.loader_for(built.prepared, built.request)
        self.built = built
        self._take(config)
        config.net.ends = built.ends
        for output in model.supervision.output_losses:
            set_owner(output.loss, self.owner)
        engine.history.show(
            accuracy=model.supervision.output_losses[0].classes,
            momentum="momentum" in config.optimizer.options,
            reward=isinstance(engine.loader, WorldLoader),
        )
        self.monitors.forget()
        _devices_in_use.add(config.settings["device"])
        self.stale = False
        self._apply_settings()
        self.last_whole = None

    def _apply_settings(self) -> None:
        engine, seed, settings = self.engine, self.config.seed, self.config.settings
        engine.setup["batch_size"] = settings["batch_size"] or UNKNOWN
        engine.setup["learning"], engine.setup["seed"] = settings["learning"], seed
        if (shuffle := settings["shuffle"]) is None:
            shuffle = not engine.model.plan.schedule.in_order
        try:
            engine.loader.arrange(
                engine.model, settings["training_rows"], shuffle, settings["validating"], seed
            )
        except (MemoryError, ValueError):  # Only some of the rows have reached the device.
            self.stale = True
            raise
        engine.slow_down()
