"""The part of an experiment that takes changes between steps, and calls its plugins."""

import difflib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Optimizer
from nblab.changes import RATES, Change
from nblab.kernels.train_loop import Reason
from nblab.nets.net import Net
from nblab.options import Option, Part, check
from nblab.training.data_binding import checked_data, current, read_alike
from nblab.training.engine.divergence import DivergenceError
from nblab.training.holding import Holding
from nblab.training.journal import Entry
from nblab.training.monitors.monitor import Monitor
from nblab.training.sources import AbsentData, flipped, pinned
from nblab.training.state import Snapshot
from nblab.user_warnings import warn

PARTS = ("net", "data", "validation", "test", "optimizer", "loss")


class Bound(Holding):
    """Every change goes through `_changing`: between two steps, and into the journal."""

    @contextmanager
    def _changing(self, change: Change, label: str) -> Iterator[None]:
        """What a change or a plugin does in its turn is not entered: a replay would do it again."""
        with self._turn:
            self._close_the_epoch()
            self._engine.settle()
            self._origin = self._origin or self._recipe()
            moment = self.steps, self.position, self.epoch, self.steps_into_epoch
            own = Change.of(change.verb, *change.values, **change.options)
            entry = Entry(*moment, replace(own, path=change.path), label)
            split = self.prepared.split
            self._changes_under_way += 1
            try:
                yield
            finally:
                self._changes_under_way -= 1
            if self._changes_under_way:
                return
            if self._in_a_plugin:
                self._give_warnings()
                return
            self._leave_the_future()
            ended = self._engine.closing and not self._stale
            entry = replace(entry, whole=not self._stale, by_plugin=self._in_a_hook)
            if self.prepared.split is not split:
                entry = replace(entry, split=self.prepared.split)
            place = len(self.journal)
            self.journal.enter(replace(entry, ended_epoch=ended))
            try:
                self._close_the_epoch()
            except DivergenceError:  # The epoch starts again, and a replay must not end it.
                self.journal.cut(place)
                self.journal.enter(replace(entry, change=Change("first_row"), label="", split=None))
                self.journal.enter(entry)
                raise
        self.emit("changed")
        self._give_warnings()

    def _give_warnings(self) -> None:
        """This comes last, so that a warning which is set to raise leaves no change half made."""
        warnings, self._warnings = self._warnings, []
        for warning in () if self.is_replaying else warnings:
            warn(warning)

    def _leave_the_future(self) -> None:
        """Called ahead of anything that a rewound experiment does differently."""

    def _close_the_epoch(self, slices: float = math.inf) -> None:
        while slices and self._engine.closing and not (self._stale or self._changes_under_way):
            slices -= 1
            self._engine.setup["halt"] = False  # Whoever waits for the turn waits for this too.
            self._advance(self.epoch + 1, self.steps)

    @contextmanager
    def _editing_the_net(self, change: Change) -> Iterator[None]:
        with self._changing(change.within("net"), "net edited"):
            self._note_if_whole()
            yield
            self._pinned_net = None
            self._bind_if_whole()

    def set(self, **settings: Any) -> None:
        """Change several settings at once, such as `batch_size` and `shuffle`.

        The `net`, `data`, `validation`, `test`, `optimizer` and `loss` can be among them.
        """
        parts = {name: settings.pop(name) for name in PARTS if name in settings}
        for name, value in settings.items():
            if not isinstance(option := getattr(Bound, name, None), Option):
                raise ValueError(f"An experiment has no setting {name!r}.")
            settings[name] = option.checked(value, "Experiment")
        if parts:
            self._exchange("set", parts, ", ".join(map(_new_part, parts.items())))
        if "pace" in settings:  # It changes no result, so it is not a change to enter.
            vars(self)["pace"] = settings.pop("pace")
            self.emit("changed")
        if changes := {name: new for name, new in settings.items() if new != getattr(self, name)}:
            before = {name: getattr(self, name) for name in changes}
            with self._changing(Change("set", options=changes), _label(changes)):
                if rebinds := {"warm_up", "device"} & changes.keys():
                    self._note_if_whole()
                try:
                    vars(self).update(changes)
                    self._bind() if rebinds else self._arrange()
                except ValueError:
                    vars(self).update(before)
                    raise
                if self._engine.model.plan.schedule.in_order and "shuffle" in changes:
                    self._engine.first_row()
                if "learning" in changes or "training_rows" in changes:
                    self._plugins.forget()

    def _exchange(self, verb: str, parts: dict[str, Any], label: str) -> None:
        """Take other parts, and keep the weights that fit. Only a net may be one that does not."""
        for name, kind in (("net", Net), ("optimizer", Optimizer), ("loss", Loss)):
            if name in parts:
                check("Experiment", name, parts[name], kind=kind, optional=name == "loss")
        sources = {role: parts[role] for role in self._sources if role in parts}
        for role, source in sources.items():
            if role == "data" or (role == "test" and source is not None):
                checked_data(source, role)
        sources = read_alike(sources, (self._sources | sources)["data"])
        pins = {role: pinned(source) for role, source in sources.items()}
        with self._changing(Change(verb, options=parts | pins), label):
            self._note_if_whole()
            whole, shown = self._last_whole, self._sources
            strict = not self._stale and "net" not in parts
            self._sources = self._sources | sources
            self._pin(pins)
            if "net" in parts:
                self._hold_net(parts["net"])
            if "optimizer" in parts:
                self._hold_optimizer(parts["optimizer"])
            if "loss" in parts:
                self._loss = parts["loss"] and parts["loss"].copy()
            by_hand = (entry.change.verb == "weights" for entry in self.journal)
            if not (self.steps or self._draws or any(by_hand)):
                self._carried = None  # Nothing is learned yet, so it is as if it had been made so.
            try:
                self._bind() if strict else self._bind_if_whole()
            except ValueError:
                assert whole is not None
                self._restore(whole, self._engine.history.rows)
                self._sources = shown
                raise

    def _pin(self, sources: dict[str, Any]) -> None:
        """Data that is set is prepared afresh, even the same object: a replay has another."""
        self._pinned = self._pinned | sources
        if self._request is not None and sources.keys() - {"test"}:
            self._request = replace(self._request, data=None)

    def _restore(self, state: Snapshot, history: Any) -> None:
        raise NotImplementedError

    def edit(self, part: Part, changes: dict[str, Any]) -> None:
        """Called by this experiment's optimizer, loss or plugins when their options are set."""
        only_rates = part is self._optimizer and changes.keys() <= set(RATES)
        way: tuple[str, int | None] = "optimizer" if part is self._optimizer else "loss", None
        if isinstance(part, Monitor):
            way = "plugin", list(self._plugins).index(part)
            if changes.keys() <= set(part.stays_behind):  # No result depends on these.
                part.assign(changes)
                return
        entered = {n: v for n, v in changes.items() if n not in getattr(part, "stays_behind", ())}
        with self._changing(Change("set", options=entered).within(*way), _label(entered)):
            if part._owner is None:  # Or the journal would give the change to its successor.
                raise ValueError(f"{part!r} was replaced while this change waited. Make it again.")
            before = {name: getattr(part, name) for name in changes}
            part.assign(changes)
            if isinstance(part, Monitor):
                try:
                    self._plugins.take_up_change(part)
                except ValueError:
                    part.assign(before)
                    raise
            elif not only_rates:
                self._engine.load(self._engine.model)
            self._tell_the_rates()

    def _prepare_to_run(self) -> None:
        """Take up a switch that was flipped since the last run."""
        for role in ("data", "validation"):
            shown, pin = self._sources[role], self._pinned[role]
            if shown is not current(shown) and (name := shown.selected) != pin.selected:
                pin = flipped(pin, name)
                with self._changing(Change("select", (role, name, pin)), f"{role} {name}"):
                    self._note_if_whole()
                    self._pin({role: pin})
                    self._bind_if_whole()
        _ = self._model
        if isinstance(rows := self.prepared.train, AbsentData):
            raise rows.refusal()
        self._origin = self._origin or self._recipe()

    def _advance(self, until_epoch: int, until_step: int) -> None:
        engine, ending = self._engine, self._ending
        self._call_plugins()  # An interrupt may have come between their epoch and their call.
        _ = self._model
        steps = self.steps
        try:
            reason = engine.advance(until_epoch, until_step)
        finally:
            if self.learning and self.steps > steps and not self._learned.trained:
                self._learned = replace(self._learned, trained=True)
            rates = (name for name in RATES if name in self._optimizer.options)
            self._optimizer.assign({name: float(engine.run[name]) for name in rates})
        if reason is Reason.STOPPED:
            why = engine.monitors[engine.setup["stopped_by"]].why_it_stopped()
            self._ending = f"Stopped after epoch {self.epoch:,}. {why}"
        self._call_plugins()
        if reason is Reason.STOPPED or self._ending is not ending:
            self.journal.stops.append(self.epoch)

    def stop(self) -> None:
        if self._in_a_plugin and self._turn.mine:
            self._ending = f"Stopped after epoch {self.epoch:,} by a plugin."
        super().stop()

    def _call_plugins(self) -> None:
        before, self._in_a_plugin = self._in_a_plugin, True
        try:
            self._plugins.call_those_due()
        finally:
            self._in_a_plugin = before

    def _tell_plugins(self, event: str) -> None:
        """What they change here is entered, since a replay does not start and stop as this did."""
        with self._turn:
            self._in_a_hook = True
            try:
                for plugin in () if self.is_replaying else self._plugins:
                    getattr(plugin, event)(self)
            finally:
                self._in_a_hook = False

    def __setattr__(self, name: str, value: Any) -> None:
        """A misspelt knob must not pass for a new attribute."""
        known = name[0] == "_" or name in vars(self) or hasattr(type(self), name)
        if self._complete and not known:
            close = difflib.get_close_matches(name, [n for n in dir(self) if n[0] != "_"], 1)
            advice = f" Did you mean {close[0]}?" if close else ""
            raise ValueError(f"An experiment has no setting {name!r}.{advice}")
        super().__setattr__(name, value)


def _new_part(named: tuple[str, Any]) -> str:
    name, part = named
    return type(part).__name__ if isinstance(part, Part) else f"new {name}"


def _label(changes: dict[str, Any]) -> str:
    shown = {name: f"{v:.3g}" if isinstance(v, float) else v for name, v in changes.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())
