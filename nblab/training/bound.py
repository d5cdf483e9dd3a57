"""The part of an experiment that keeps its model in step with its net, data and settings."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Optimizer
from nblab.data.preparation import Prepared, Rows
from nblab.kernels.player import Reason
from nblab.nets.configuration import Configuration
from nblab.nets.flat import Flat
from nblab.nets.net import Net
from nblab.nets.plan import Plan
from nblab.options import Option, Part
from nblab.training import weights
from nblab.training.binding import Request, ends_of, teacher_for
from nblab.training.feeding import UNKNOWN, Feeder
from nblab.training.journal import Entry, Journal
from nblab.training.looking import Looking
from nblab.training.model import Lesson, Model
from nblab.training.monitors import Monitor
from nblab.training.plugins import Plugins
from nblab.training.running import Running
from nblab.training.tables import fresh_ages
from nblab.training.warming import load_everything

RATES = ("learning_rate", "momentum")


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

    _complete = False

    def __init__(
        self, net: Net, sources: dict[str, Any], optimizer: Optimizer, loss: Loss | None, seed: int
    ) -> None:
        super().__init__()
        self.journal = Journal()
        self._net, self._sources, self._seed = net.copy(), sources, seed
        self._net.guard = self._editing_the_net
        self._optimizer, self._loss = optimizer.copy(), loss and loss.copy()
        self._optimizer._owner = self
        self._plugins = Plugins(self._engine)
        self._request: Request | None = None
        self._carried: weights.Carried | None = None
        self._looks: Looking | None = None
        self._draws = 0
        self._stale = True
        self._changes_under_way = 0
        self._in_a_plugin = False
        self._tell_the_rates()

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
    def _changing(self, code: str, label: str) -> Iterator[None]:
        """What a change or a plugin does in its turn is not entered: a replay would do it again."""
        with self._turn:
            self._close_the_epoch()
            self._engine.settle()
            entry = Entry(self.steps, self.position, code, label)
            self._changes_under_way += 1
            try:
                yield
            finally:
                self._changes_under_way -= 1
            if self._changes_under_way or self._in_a_plugin:
                return
            self.journal.enter(entry)
            self._close_the_epoch()
        self.emit("changed")

    def _close_the_epoch(self) -> None:
        """An epoch's last step and its end are one moment, or a step would not say when it was."""
        while self._engine.closing and not (self._stale or self._changes_under_way):
            self._advance(self.epoch + 1, self.steps)

    @contextmanager
    def _editing_the_net(self, code: str) -> Iterator[None]:
        """A half-built net is no error until it is used."""
        with self._changing(f"exp.net{code}", "net edited"):
            yield
            self._stale = True

    def _bind(self) -> None:
        """Make a model for the present net and data. If that fails, nothing is lost."""
        engine, old, flat = self._engine, self._request, Flat(self._net)
        request = Request.of(self._sources["data"], self._sources["validation"], flat)
        if old is not None and request.same_as(old):
            feeder = engine.feeder
        else:
            learned = old is not None and self.steps > 0 and request.wishes == old.wishes
            keep = engine.feeder.prepared.preparation if learned else None
            prepared = request.prepare(flat, self._seed, keep)
            feeder = Feeder(prepared, request.data, request.validation_data, engine.setup)
        model = self._new_model(flat, feeder)
        preparation = feeder.prepared.preparation
        carried = weights.Carried(model, preparation.input_names, preparation.output_names)
        weights.draw(model, (self._seed, self._draws))
        if self._carried is not None:
            same_optimizer = self._carried.model.optimizer is self._optimizer
            carried.take_from(self._carried, moments=same_optimizer)
            engine.run["updates"] *= same_optimizer

        engine.load(model)
        if old is not None and (feeder is not engine.feeder or model.plan.schedule.in_order):
            engine.first_row()
        engine.feeder, self._request, self._carried = feeder, request, carried
        classes = model.lesson.teachers[0].classes
        engine.history.show(accuracy=classes, momentum="momentum" in self._optimizer.options)
        self._plugins.forget()
        self._stale = False
        self._arrange()

    def _new_model(self, flat: Flat, feeder: Feeder) -> Model:
        prepared = feeder.prepared
        self._net.ends, columns = ends_of(flat, prepared.preparation)
        plan = Plan(Configuration(flat, self._net.ends))
        teachers = [
            teacher_for(plan, layer, columns.outputs[str(layer.name)], self._loss, prepared)
            for layer in flat.outputs
        ]
        for teacher in teachers:
            teacher.loss._owner = self
        warm_up = 0
        if plan.schedule.in_order:
            warm_up = plan.schedule.reach if self.warm_up is None else self.warm_up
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
        return Model(plan, Lesson(columns, teachers, warm_up, feeder.reviews), self._optimizer)

    def _arrange(self) -> None:
        """Tell the player the settings."""
        engine, schedule = self._engine, self._engine.model.plan.schedule
        if engine.feeder.streams and self.batch_size is None:
            raise ValueError("A stream cannot be one batch. Give a batch_size, such as 32.")
        if (self.training_rows or UNKNOWN) <= engine.model.lesson.warm_up:
            raise ValueError(
                f"training_rows must be above the {engine.setup['warm_up']} of warm-up."
            )
        engine.setup["batch_size"] = self.batch_size or UNKNOWN
        engine.setup["learning"], engine.setup["seed"] = self.learning, self._seed
        shuffle = not schedule.in_order if self.shuffle is None else self.shuffle
        engine.feeder.arrange(schedule, self.training_rows, shuffle, self.validating, self._seed)
        engine.slow_down()

    def _tell_the_rates(self) -> None:
        for name in RATES:
            self._engine.run[name] = getattr(self._optimizer, name, 0.0)

    def set(self, **settings: Any) -> None:
        """Change several settings at once, such as `batch_size` and `shuffle`."""
        for name, value in settings.items():
            if not isinstance(option := getattr(Bound, name, None), Option):
                raise ValueError(f"An experiment has no setting {name!r}.")
            settings[name] = option.checked(value, "Experiment")
        if "pace" in settings:  # It changes no result, so it is not a change to enter.
            vars(self)["pace"] = settings.pop("pace")
            self.emit("changed")
        if changes := {name: new for name, new in settings.items() if new != getattr(self, name)}:
            before = {name: getattr(self, name) for name in changes}
            with self._changing(f"exp{Part.change_code(changes)}", _label(changes)):
                try:
                    vars(self).update(changes)
                    self._bind() if "warm_up" in changes else self._arrange()
                except ValueError:
                    vars(self).update(before)
                    raise
                if self._engine.model.plan.schedule.in_order and "shuffle" in changes:
                    self._engine.first_row()
                if "learning" in changes or "training_rows" in changes:
                    self._plugins.forget()

    def edit(self, part: Part, changes: dict[str, Any]) -> None:
        """Called by this experiment's optimizer, loss or plugins when their options are set."""
        only_rates = part is self._optimizer and changes.keys() <= set(RATES)
        if isinstance(part, Monitor):
            path = f"exp.plugins[{list(self._plugins).index(part)}]"
        elif part is self._optimizer:
            path = "exp" if only_rates and len(changes) == 1 else "exp.optimizer"
        else:
            path = "exp.loss"
        with self._changing(path + part.change_code(changes), _label(changes)):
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
            source = self._sources[role]
            if hasattr(type(source), "current") and source.current is not getattr(
                self._request, role
            ):
                code = f"exp.{role}.select({source.selected!r})"
                with self._changing(code, f"{role} {source.selected}"):
                    self._stale = True
        _ = self._model

    def _advance(self, until_epoch: int, until_step: int) -> None:
        engine = self._engine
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

    def _call_plugins(self) -> None:
        self._in_a_plugin = True
        try:
            self._plugins.call_those_due()
        finally:
            self._in_a_plugin = False

    def _tell_plugins(self, event: str) -> None:
        """What they change here is entered, since a replay does not start and stop as this did."""
        for plugin in self._plugins:
            getattr(plugin, event)(self)

    def __setattr__(self, name: str, value: Any) -> None:
        """A misspelt knob must not pass for a new attribute."""
        known = name[0] == "_" or name in vars(self) or hasattr(type(self), name)
        if self._complete and not known:
            close = difflib.get_close_matches(name, [n for n in dir(self) if n[0] != "_"], 1)
            advice = f" Did you mean {close[0]}?" if close else ""
            raise ValueError(f"An experiment has no setting {name!r}.{advice}")
        super().__setattr__(name, value)

    @property
    def prepared(self) -> Prepared:
        """The rows as the net gets them, and the fitted preparation."""
        return self._engine.feeder.prepared


def _label(changes: dict[str, Any]) -> str:
    shown = {name: f"{v:.3g}" if isinstance(v, float) else v for name, v in changes.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())
