"""The part of an experiment that keeps its model in step with its net, data and settings."""

import difflib
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Optimizer
from nblab.changes import RATES, Change
from nblab.data.preparation import Preparation, Prepared, Rows
from nblab.kernels.devices import DEVICES
from nblab.kernels.player import Reason
from nblab.nets.configuration import Configuration, Ends
from nblab.nets.flat import Flat
from nblab.nets.forward import Columns
from nblab.nets.net import Net
from nblab.nets.plan import Plan
from nblab.options import Option, Part, check
from nblab.training import weights
from nblab.training.binding import Request, checked_data, current, ends_of, teacher_for
from nblab.training.feeding import UNKNOWN, Feeder
from nblab.training.journal import Entry, Journal
from nblab.training.looking import Looking
from nblab.training.looping import Loop, LoopFeeder, in_a_loop
from nblab.training.model import Lesson, Model
from nblab.training.monitors import Monitor
from nblab.training.plugins import Plugins
from nblab.training.running import Running
from nblab.training.sources import Absent, flipped, pinned
from nblab.training.state import Attached, Numbers, Recipe, State
from nblab.training.tables import fresh_ages
from nblab.training.warming import load_everything

SETTINGS = ("batch_size", "training_rows", "learning", "validating", "shuffle", "warm_up", "device")
PARTS = ("net", "data", "validation", "test", "optimizer", "loss")

_devices_used: set[str] = set()


class Bound(Running):
    """Every change goes through `_changing`: between two steps, and into the journal."""

    batch_size: Option[int | None] = Option(
        None, kind=int, range=(1, None), help="Rows in a step. None is all of them."
    )
    training_rows: Option[int | None] = Option(
        None, kind=int, range=(1, None), help="How many of the training rows to use. None is all."
    )
    learning = Option(True, help="Whether a run changes the weights, or only measures.")
    validating = Option(True, help="Whether each epoch ends with the validation rows.")
    shuffle: Option[bool | None] = Option(
        None,
        kind=bool,
        help="Whether each epoch has a new order. By default, unless the net has memory.",
    )
    warm_up: Option[int | None] = Option(
        None,
        kind=int,
        range=(0, 10**6),
        help="Rows of each sequence left out of the error. By default, as many as the net's taps.",
    )

    device = Option("cpu", choices=DEVICES, help="What does the arithmetic.")

    is_replaying = False
    _net: Net
    _pinned_net: Net | None
    _complete = False

    def __init__(
        self, net: Net, sources: dict[str, Any], optimizer: Optimizer, loss: Loss | None, seed: int
    ) -> None:
        super().__init__()
        self.journal = Journal()
        self._sources, self._seed = sources, seed
        self._pinned = {role: pinned(source) for role, source in sources.items()}
        self._hold_net(net)
        self._hold_optimizer(optimizer)
        self._loss = loss and loss.copy()
        self._origin: Recipe | None = None
        self._last_whole: State | None = None
        self._plugins = Plugins(self._engine)
        self._request: Request | None = None
        self._carried: weights.Carried | None = None
        self._looks: Looking | None = None
        self._draws = 0
        self._stale = True
        self._changes_under_way = 0
        self._in_a_plugin = self._in_a_hook = False

    def _start_from(self, recipe: Recipe) -> None:
        Bound.__init__(self, recipe.net, {}, recipe.optimizer, recipe.loss, recipe.seed)
        self._sources = {role: pinned(source) for role, source in recipe.sources.items()}
        self._pinned, self._pinned_net, self._origin = dict(recipe.sources), recipe.net, recipe
        self._take_settings(recipe.settings | {"device": self._at_hand(recipe.settings["device"])})
        vars(self)["pace"] = None
        self._bind()
        self._complete = True

    def _take_settings(self, settings: dict[str, Any]) -> None:
        for name in SETTINGS:
            vars(self)[name] = getattr(Bound, name).checked(settings[name], "Experiment")

    @staticmethod
    def _at_hand(device: str) -> str:
        """A run from another machine is replayed on the processor if its device is not in use."""
        return device if device in _devices_used else "cpu"

    def _hold_net(self, net: Net) -> None:
        if "_net" in vars(self):
            self._net.guard = Net().guard
        self._net = net.copy()
        self._net.guard = self._editing_the_net
        self._pinned_net = None

    def _hold_optimizer(self, optimizer: Optimizer) -> None:
        if "_optimizer" in vars(self):
            self._optimizer._owner = None
        self._optimizer: Optimizer = optimizer.copy()
        self._optimizer._owner = self
        self._tell_the_rates()

    def _recipe(self) -> Recipe:
        """Recipes share one copy of the net for as long as it is not edited."""
        self._pinned_net = self._pinned_net or self._net.copy()
        optimizer, loss = self._optimizer.copy(), self._loss and self._loss.copy()
        settings = {name: getattr(self, name) for name in SETTINGS}
        return Recipe(self._pinned_net, dict(self._pinned), optimizer, loss, self._seed, settings)

    def _state(self) -> State:
        """Between two batches, and with a whole net."""
        prepared, plugins = self.prepared, list(map(Attached.of, self._plugins))
        numbers, counts = Numbers.of(self._engine), (self._draws, len(self.journal))
        return State(self._recipe(), prepared.preparation, numbers, plugins, *counts, prepared)

    @property
    def _model(self) -> Model:
        """Hold the turn while using it."""
        if self._stale:
            self._bind()
        return self._engine.model

    @property
    def _looking(self) -> Looking:
        model = self._model
        if self._looks is None or self._looks.model is not model:
            self._looks = Looking(model)
        return self._looks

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
            self._changes_under_way += 1
            try:
                yield
            finally:
                self._changes_under_way -= 1
            if self._changes_under_way or self._in_a_plugin:
                return
            self._leave_the_future()
            self.journal.enter(replace(entry, whole=not self._stale, by_plugin=self._in_a_hook))
            self._close_the_epoch()
        self.emit("changed")

    def _leave_the_future(self) -> None:
        """Called ahead of anything that a rewound experiment does differently."""

    def _close_the_epoch(self) -> None:
        """An epoch's last step and its end are one moment, or a step would not say when it was."""
        while self._engine.closing and not (self._stale or self._changes_under_way):
            self._engine.setup["halt"] = False  # Whoever waits for the turn waits for this too.
            self._advance(self.epoch + 1, self.steps)

    @contextmanager
    def _editing_the_net(self, change: Change) -> Iterator[None]:
        with self._changing(change.within("net"), "net edited"):
            self._note_if_whole()
            yield
            self._pinned_net = None
            self._bind_if_whole()

    def _note_if_whole(self) -> None:
        if not self._stale:
            self._last_whole = self._state()

    def _bind_if_whole(self) -> None:
        """A half-built net is no error until it is used.

        A whole one is bound at once, or the weights kept would depend on who looked, and when.
        """
        self._stale = True
        with suppress(ValueError):
            self._bind()

    def _bind(self, saved: State | None = None) -> None:
        """Make a model for the present net and data. If that fails, nothing is lost.

        For a `saved` state the model is left blank, to take that state's numbers.
        """
        engine, old, flat = self._engine, self._request, Flat(self._net)
        request = Request.of(self._pinned["data"], self._pinned["validation"], flat)
        if saved is None and old is not None and request.same_as(old):
            feeder = engine.feeder
        else:
            if saved is not None:
                prepared = saved.prepared or self._prepared(request, flat, saved.preparation)
            else:
                learned = old is not None and self.steps > 0 and request.wishes == old.wishes
                keep = engine.feeder.prepared.preparation if learned else None
                prepared = self._prepared(request, flat, keep)
            feeder = self._new_feeder(prepared, request)
        model = self._new_model(flat, feeder, saved)
        preparation = feeder.prepared.preparation
        carried = weights.Carried(model, preparation.input_names, preparation.output_names)
        if saved is None:
            weights.draw(model, (self._seed, self._draws))
        if saved is None and self._carried is not None:
            same_optimizer = self._carried.model.optimizer is self._optimizer
            carried.take_from(self._carried, moments=same_optimizer)
            engine.run["updates"] *= same_optimizer

        engine.load(model)
        if old is not None and (feeder is not engine.feeder or model.plan.schedule.in_order):
            engine.first_row()
        engine.feeder, self._request, self._carried = feeder, request, carried
        classes = model.lesson.teachers[0].classes
        momentum = "momentum" in self._optimizer.options
        engine.history.show(accuracy=classes, momentum=momentum, reward=in_a_loop(self))
        self._plugins.forget()
        self._stale, self._last_whole = False, None
        _devices_used.add(self.device)
        try:
            self._arrange()
        except ValueError:  # The rows may still lie on another device than this model's.
            self._stale = True
            raise

    def _prepared(self, request: Request, flat: Flat, keep: Preparation | None) -> Prepared:
        for source in (request.data, request.validation):
            if isinstance(source, Absent):
                return source.prepare(keep=keep)
        return request.prepare(flat, self._seed, keep)

    def _new_feeder(self, prepared: Prepared, request: Request) -> Feeder:
        if isinstance(prepared.train, Loop):
            return LoopFeeder(prepared, self._engine, lambda: self._looking)
        return Feeder(prepared, request.data, request.validation_data, self._engine.setup)

    def _new_model(self, flat: Flat, feeder: Feeder, saved: State | None) -> Model:
        prepared = feeder.prepared
        self._net.ends, columns = ends_of(flat, prepared.preparation)
        _refuse_stray_columns(self._net.ends, columns)
        plan = Plan(Configuration(flat, self._net.ends))
        if saved is not None:
            shapes = {name: array.shape for name, array in plan.arrays.items()}
            saved.numbers.check(shapes, self._optimizer.moments)
        teachers = [
            teacher_for(plan, layer, columns.outputs[str(layer.name)], self._loss, prepared)
            for layer in flat.outputs
        ]
        for teacher in teachers:
            teacher.loss._owner = self
        warm_up = 0
        if plan.schedule.in_order:
            warm_up = plan.schedule.reach if self.warm_up is None else self.warm_up
        if plan.schedule.in_order and not isinstance(prepared.train, Absent):
            if not isinstance(rows := prepared.train, Rows):
                raise ValueError(
                    "A net with memory takes the rows of a table in order, and a stream has no "
                    "order. Serve each sample as a short sequence, as Stream.windows does."
                )
            if not (fresh_ages(rows.ages, len(rows)) >= warm_up).any():
                raise ValueError(
                    f"The first {warm_up:,} rows of each sequence only warm the net up, and no "
                    "sequence is longer. Use fewer taps, or set warm_up lower."
                )
        load_everything()
        return Model(
            plan, Lesson(columns, teachers, warm_up, feeder.reviews), self._optimizer, self.device
        )

    def _arrange(self) -> None:
        """Tell the player the settings."""
        engine, schedule = self._engine, self._engine.model.plan.schedule
        absent = isinstance(self.prepared.train, Absent)
        if engine.feeder.streams and self.batch_size is None and not (absent or in_a_loop(self)):
            raise ValueError("A stream cannot be one batch. Give a batch_size, such as 32.")
        if (self.training_rows or UNKNOWN) <= engine.model.lesson.warm_up:
            raise ValueError(
                f"training_rows must be above the {engine.setup['warm_up']} of warm-up."
            )
        engine.setup["batch_size"] = self.batch_size or UNKNOWN
        engine.setup["learning"], engine.setup["seed"] = self.learning, self._seed
        shuffle = not schedule.in_order if self.shuffle is None else self.shuffle
        try:
            settings = self.training_rows, shuffle, self.validating, self._seed
            engine.feeder.arrange(engine.model, *settings)
        except MemoryError:  # Only some of the rows have reached the device.
            self._stale = True
            raise
        engine.slow_down()

    def _tell_the_rates(self) -> None:
        for name in RATES:
            self._engine.run[name] = getattr(self._optimizer, name, 0.0)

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
                try:
                    vars(self).update(changes)
                    self._bind() if {"warm_up", "device"} & changes.keys() else self._arrange()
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
        pins = {role: pinned(source) for role, source in sources.items()}
        with self._changing(Change(verb, options=parts | pins), label):
            self._note_if_whole()
            whole, shown = self._last_whole, self._sources
            strict = not self._stale and "net" not in parts
            self._sources, self._pinned = self._sources | sources, self._pinned | pins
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

    def _restore(self, state: State, history: Any) -> None:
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
                    self._pinned = self._pinned | {role: pin}
                    self._bind_if_whole()
        _ = self._model
        if isinstance(rows := self.prepared.train, Absent):
            raise rows.refusal()
        self._origin = self._origin or self._recipe()

    def _advance(self, until_epoch: int, until_step: int) -> None:
        engine, ending = self._engine, self._ending
        self._call_plugins()  # An interrupt may have come between their epoch and their call.
        _ = self._model
        try:
            reason = engine.advance(until_epoch, until_step)
        finally:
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

    @property
    def steps_into_epoch(self) -> int:
        """The batches of the present size that the finished rows of this epoch make."""
        return -(-self.row // (self.batch_size or UNKNOWN))

    @property
    def prepared(self) -> Prepared:
        """The rows as the net gets them, and the fitted preparation."""
        return self._engine.feeder.prepared


def _refuse_stray_columns(ends: Ends, columns: Columns) -> None:
    """Kernels gather by these positions and shapes, which may have come from a file."""
    for shapes, places, width in (
        (ends.inputs, columns.inputs, columns.input_width),
        (ends.outputs, columns.outputs, columns.output_width),
    ):
        for name, shape in shapes.items():
            at = places[name]
            last = at[-1] if isinstance(at, range) and at else max(at, default=-1)
            whole = all(type(side) is int and side >= 0 for side in shape)
            if not whole or math.prod(shape) != len(at) or last >= width:
                raise ValueError(f"The prepared columns of {name} do not make the shape {shape}.")


def _new_part(named: tuple[str, Any]) -> str:
    name, part = named
    return type(part).__name__ if isinstance(part, Part) else f"new {name}"


def _label(changes: dict[str, Any]) -> str:
    shown = {name: f"{v:.3g}" if isinstance(v, float) else v for name, v in changes.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())
