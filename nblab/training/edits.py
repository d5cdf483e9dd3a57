"""Every change to an experiment. Each is atomic, and is made between two steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Optimizer
from nblab.changes import RATES, WEIGHT_VERBS, Change
from nblab.data.protocols import DataSource
from nblab.data.switch import Switch
from nblab.nets.net import Net
from nblab.options import Part, check, owner_of
from nblab.training.build import Build, build_for
from nblab.training.config import ExperimentConfig, usual_batch, usual_optimizer
from nblab.training.control import Interrupt, RunLock
from nblab.training.data_binding import checked_data, read_alike
from nblab.training.engine import initialization, weights
from nblab.training.monitors.monitor import Monitor
from nblab.training.sources import ROLES, AbsentData, flipped, own, parts_of, pinned
from nblab.training.state import Snapshot
from nblab.training.timeline import Timeline
from nblab.training.trainer import Trainer
from nblab.user_warnings import warn

AnyMonitor = TypeVar("AnyMonitor", bound=Monitor)


class ExperimentEditor:
    """Each method takes the lock, changes the trainer, journals the change and emits "changed"."""

    def __init__(self, trainer: Trainer, timeline: Timeline, lock: RunLock) -> None:
        self._trainer, self._timeline, self._lock = trainer, timeline, lock

    @contextmanager
    def _editing(self, change: Change, label: str) -> Iterator[None]:
        trainer, timeline = self._trainer, self._timeline
        with Interrupt().deferred(), self._lock:
            model = trainer.built.model
            with timeline.recording(change, label):
                yield
            if timeline.changes_under_way:
                return
            is_new = trainer.built.model is not model and not timeline.is_replaying
            warnings = trainer.built.warnings if is_new else ()
        if trainer.monitors.calling != "on_epoch":
            trainer.owner.experiment.emit("changed")
        for warning in warnings:  # Last, in case a warning is set to raise.
            warn(warning)

    @contextmanager
    def _rebuilding(self, change: Change, label: str) -> Iterator[None]:
        """For an edit that needs another model. If it fails midway, it is rolled back."""
        trainer, timeline = self._trainer, self._timeline
        with self._editing(change, label):
            if not trainer.stale:
                trainer.last_whole = timeline.snapshot()
            whole, built, sources = trainer.last_whole, trainer.built, trainer.sources
            settings = trainer.config.settings
            try:
                yield
            except BaseException as problem:
                refused = isinstance(problem, ValueError) and trainer.built is built
                if whole is not None and not refused and timeline.changes_under_way == 1:
                    self._roll_back(whole, settings)
                trainer.sources = sources
                raise

    def _roll_back(self, whole: Snapshot, settings: dict[str, Any]) -> None:
        timeline = self._timeline
        self._trainer.abandon_edit(settings)
        timeline.changes_under_way = 0  # The edits to a half-built net are made again.
        try:
            timeline.load(timeline.record(whole))
        finally:
            timeline.changes_under_way = 1

    def _config(self, **changes: Any) -> ExperimentConfig:
        return replace(self._trainer.config, split=self._timeline.replayed_split, **changes)

    @contextmanager
    def _following_the_output(self) -> Iterator[None]:
        """An optimizer or batch size left at the old net's default changes to the new net's."""
        trainer = self._trainer
        with Interrupt().deferred(), self._lock:
            whole = trainer.last_whole if trainer.stale else None
            old, held = (whole or trainer).config.net, trainer.config.optimizer
            optimizer, batch = usual_optimizer(old), usual_batch(old, held)
            yield
            if trainer.stale:
                return
            usual = usual_optimizer(trainer.config.net)
            if held is trainer.config.optimizer and repr(held) == repr(optimizer) != repr(usual):
                self.set_parts({"optimizer": usual})
            rows = usual_batch(trainer.config.net, held)
            if trainer.config.settings["batch_size"] == batch != rows:
                self.set_settings({"batch_size": rows})

    @contextmanager
    def editing_the_net(self, change: Change) -> Iterator[None]:
        """The net calls this around each edit to itself."""
        with self._following_the_output(), self._rebuilding(change.within("net"), "net edited"):
            yield
            self._trainer.net_was_edited()
            self._trainer.reconfigure_if_whole(self._config())

    def set_settings(self, settings: dict[str, Any]) -> None:
        """`settings` are checked values, for names among `SETTINGS`."""
        trainer = self._trainer
        if not (new := {n: v for n, v in settings.items() if v != trainer.config.settings[n]}):
            return
        rebuilds = bool({"warm_up", "device"} & new.keys())
        editing = self._rebuilding if rebuilds else self._editing
        with editing(Change("set", options=new), _label(new)):
            config = self._config(settings=trainer.config.settings | new)
            trainer.reconfigure(config) if rebuilds else trainer.change_settings(config)
            if trainer.built.model.plan.schedule.in_order and "shuffle" in new:
                trainer.engine.first_row()
            if "learning" in new or "training_rows" in new:
                trainer.monitors.forget()

    def set_parts(
        self, parts: dict[str, Any], verb: str = "set", label: str = "", renamed: Any = None
    ) -> None:
        """Replace parts, and keep the weights that fit. Only a new net may be incomplete."""
        trainer = self._trainer
        if renamed is not None:
            self._check_renamed(renamed, parts)
        for name, kind in (("net", Net), ("optimizer", Optimizer), ("loss", Loss)):
            if name in parts:
                check("Experiment", name, parts[name], kind=kind, optional=name == "loss")
        sources = {role: parts[role] for role in ROLES if role in parts}
        sources |= {n: own(v) for n, v in sources.items() if v is not trainer.sources[n]}
        for role, source in sources.items():
            if role == "data" or (role == "test" and source is not None):
                checked_data(source, role)
        sources = read_alike(sources, (trainer.sources | sources)["data"])
        pins = {role: pinned(source) for role, source in sources.items()}
        moves = {"renamed": dict(renamed)} if renamed else {}
        change = Change(verb, options=parts | pins | moves)
        label = label or ", ".join(map(_new_part, parts.items()))
        with self._following_the_output(), self._rebuilding(change, label):
            copies = {n: part and part.copy() for n, part in parts.items() if n not in ROLES}
            config = self._config(sources=trainer.config.sources | pins, **copies)
            previous = self._without_rows() if pins.keys() - {"test"} else trainer.built
            if not self.has_own_weights:
                previous = replace(previous, transfer=None)  # It is as if it had been made so.
            elif renamed and previous.transfer is not None:
                previous = replace(previous, transfer=previous.transfer.renaming(renamed))
            if trainer.stale or "net" in parts:
                trainer.reconfigure_if_whole(config, previous)
            else:
                trainer.reconfigure(config, previous)
            trainer.show_sources(sources)

    @property
    def has_own_weights(self) -> bool:
        """False while the weights are still those that the seed gives."""
        by_hand = (entry.change.verb in WEIGHT_VERBS for entry in self._timeline.journal)
        return bool(self._trainer.steps or self._trainer.draws or any(by_hand))

    def _check_renamed(self, renamed: Any, parts: dict[str, Any]) -> None:
        check("Experiment", "renamed", renamed, kind=dict)
        there = self._trainer.built.model.plan.arrays
        if "net" not in parts:
            raise ValueError("renamed= says where the weights go in another net. Give net= too.")
        for old, new in renamed.items():
            if old not in there or not isinstance(new, str):
                raise ValueError(
                    f"renamed= maps names of weights to their names in the new net, but it maps "
                    f"{old!r:.60} to {new!r:.60}. There are {[*there]}."
                )

    def take_up_data_part(self, part: Part, changes: dict[str, Any]) -> None:
        """A pre-processing plugin or a world calls this once its options have been set."""
        with self._lock:
            sources = self._trainer.sources.items()
            if using := {role: source for role, source in sources if part in parts_of(source)}:
                self.set_parts(using, label=f"{type(part).__name__} {_label(changes)}")

    def _without_rows(self) -> Build:
        return replace(self._trainer.built, rows_are_current=False)

    def reload(self) -> None:
        sources = self._trainer.sources.items()
        fresh = {role: each.reload() for role, each in sources if isinstance(each, DataSource)}
        self.set_parts(fresh, "reload", "data reloaded")

    def take_up_switches(self) -> None:
        """A switch that was flipped takes effect as the next run starts."""
        trainer = self._trainer
        for role in ("data", "validation"):
            shown, pin = trainer.sources[role], trainer.config.sources[role]
            if isinstance(shown, Switch) and (name := shown.selected) != pin.selected:
                pin = flipped(pin, name)
                with self._rebuilding(Change("select", (role, name, pin)), f"{role} {name}"):
                    config = self._config(sources=trainer.config.sources | {role: pin})
                    trainer.reconfigure_if_whole(config, self._without_rows())

    def set_options(self, part: Part, changes: dict[str, Any]) -> None:
        """The optimizer, the loss or a monitor calls this when its options are set."""
        trainer = self._trainer
        is_optimizer = part is trainer.config.optimizer
        way: tuple[str, int | None] = "optimizer" if is_optimizer else "loss", None
        entered = changes
        if isinstance(part, Monitor):
            way = "plugin", list(trainer.monitors).index(part)
            if not (entered := {n: v for n, v in changes.items() if n not in part.stays_behind}):
                part.assign(changes)  # No result depends on these.
                return
        with self._editing(Change("set", options=entered).within(*way), _label(entered)):
            if owner_of(part) is None:  # Or the journal would give the change to its successor.
                raise ValueError(f"{part!r} was replaced while this change waited. Make it again.")
            before = {name: getattr(part, name) for name in changes}
            part.assign(changes)
            if isinstance(part, Monitor):
                try:
                    trainer.monitors.take_up_change(part)
                except ValueError:
                    part.assign(before)
                    raise
            elif not (is_optimizer and changes.keys() <= set(RATES)):
                trainer.engine.load(trainer.engine.model)
            trainer.send_rates()

    def use(self, plugin: AnyMonitor) -> AnyMonitor:
        if isinstance(plugin, type):
            check("use", "plugin", plugin, kind=Monitor)
        if not isinstance(plugin, Monitor):
            raise ValueError(
                f"use takes a monitor plugin such as EarlyStopping(20), not {plugin!r:.80}. "
                "A pre-processing plugin goes on the data: data | plugin."
            )
        if plugin.experiment not in (None, self._trainer.owner.experiment):
            plugin = plugin.copy()
        with self._editing(Change("use", (plugin,)), type(plugin).__name__):
            self._trainer.monitors.attach(plugin)
        plugin.emit("changed")
        return plugin

    def remove(self, plugin: Monitor) -> None:
        if plugin not in (plugins := tuple(self._trainer.monitors)):
            raise ValueError(f"{plugin!r:.80} is not among this experiment's {plugins}.")
        with self._editing(
            Change("detach", (plugins.index(plugin),)), f"no {type(plugin).__name__}"
        ):
            self._trainer.monitors.detach(plugin)

    def first_row(self) -> None:
        engine = self._trainer.engine
        if self._trainer.row or engine.run["row"]:
            with self._editing(Change("first_row"), ""):
                engine.first_row()

    def randomize(self) -> None:
        trainer = self._trainer
        with self._editing(Change("randomize"), "randomized"):
            initialization.draw(trainer.model, (trainer.config.seed, trainer.draws + 1), again=True)
            trainer.draws += 1
            trainer.engine.run["updates"] = 0
            trainer.engine.first_row()
            trainer.monitors.forget()
            if all(array.learns or array.is_state for array in trainer.model.plan.arrays.values()):
                self._split_afresh()

    def _split_afresh(self) -> None:
        """Rows that were kept out of validation for having been learned may now go there."""
        trainer, split = self._trainer, self._trainer.prepared.split
        trainer.forget_learned_rows()
        has_rows = not isinstance(trainer.prepared.train, AbsentData)
        if split is not None and (split.kept_sides or len(split.unscored)) and has_rows:
            trainer.reconfigure(self._config(), self._without_rows(), refit=True)

    def add_noise(self, amplitude: float) -> None:
        trainer = self._trainer
        amplitude = check("add_noise", "amplitude", amplitude, kind=float, range=(0, 10**6))
        with self._editing(Change("add_noise", (amplitude,)), f"noise {amplitude:g}"):
            initialization.add_noise(
                trainer.model, (trainer.config.seed, trainer.draws + 1), amplitude
            )
            trainer.draws += 1

    def set_weights(self, name: str, values: Any, verb: str = "weights") -> None:
        """`verb` is among `WEIGHT_VERBS`."""
        values = weights.as_array(name, values)
        with self._editing(Change(verb, (name, values)), WEIGHT_VERBS[verb]):
            weights.write(self._trainer.model, name, values)

    @contextmanager
    def restoring_dropped(self, earlier: Snapshot, renamed: dict[str, str]) -> Iterator[None]:
        """Units that the edits inside bring back get the weights that they had `earlier`.

        All others keep what they have learned since. `renamed` is as for `set_parts`.
        """
        trainer = self._trainer
        with self._lock:
            then, now = build_for(earlier, earlier.config), trainer.built
            weights.put_all(then.model, then.model.store.weights, earlier.train_state.weights)
            if then.transfer is not None and now.transfer is not None:
                then.transfer.take_from(now.transfer.renaming(renamed), moments=False)
            yield
            wanted = weights.read(then.model, then.model.store.weights)
            held = {} if trainer.stale else weights.read(trainer.model, trainer.model.store.weights)
            for name, fresh in held.items():
                values = wanted.get(name, fresh)
                if values.shape == fresh.shape and not np.array_equal(values, fresh):
                    self.set_weights(name, values, "restore_weights")

    def restore_best(self) -> None:
        with self._editing(Change("restore_best"), "best weights"):
            store = self._trainer.model.store
            store.weights[...] = store.kept
            self._trainer.engine.first_row()


def _new_part(named: tuple[str, Any]) -> str:
    name, part = named
    return type(part).__name__ if isinstance(part, Part) else f"new {name}"


def _label(changes: dict[str, Any]) -> str:
    shown = {name: f"{v:.3g}" if isinstance(v, float) else v for name, v in changes.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())
