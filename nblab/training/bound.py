"""The part of an experiment that keeps its model in step with its net, data and settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Optimizer
from nblab.data.preparation import Prepared
from nblab.kernels.compiling import announcing
from nblab.kernels.player import Reason, monitor_code
from nblab.nets.net import Net
from nblab.nets.plan import Plan, output_of
from nblab.options import Option, Part
from nblab.training import monitors, weights
from nblab.training.binding import Request, teacher_for
from nblab.training.feeding import UNKNOWN, Feeder
from nblab.training.journal import Entry, Journal
from nblab.training.model import Model, load_kernels
from nblab.training.plugins import Plugins
from nblab.training.running import Running

RATES = ("learning_rate", "momentum")


@cache
def warm_up() -> None:
    """Load all compiled code. On the very first start on a machine, this compiles it."""
    with announcing("nblab is compiling its kernels for this machine. This happens only once…"):
        load_kernels()
        for kind in vars(monitors).values():
            if kind in Part.registry.values() and issubclass(kind, monitors.CompiledMonitor):
                monitor_code(kind.rule, kind().layout())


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
    shuffle = Option(True, help="Whether each epoch takes the rows in a new order.")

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

    @contextmanager
    def _changing(self, code: str, label: str) -> Iterator[None]:
        """What a change or a plugin does in its turn is not entered: a replay would do it again."""
        with self._turn:
            self._engine.settle()
            self._changes_under_way += 1
            try:
                yield
            finally:
                self._changes_under_way -= 1
            if self._changes_under_way or self._in_a_plugin:
                return
            self.journal.enter(Entry(self.steps, self.position, code, label))
        self.emit("changed")

    @contextmanager
    def _editing_the_net(self, code: str) -> Iterator[None]:
        """A half-built net is no error until it is used."""
        with self._changing(f"exp.net{code}", "net edited"):
            yield
            self._stale = True

    def _bind(self) -> None:
        """Make a model for the present net and data. If that fails, nothing is lost."""
        engine, old = self._engine, self._request
        output = output_of(self._net)
        request = Request.of(self._sources["data"], self._sources["validation"], output)
        if old is not None and request.same_as(old):
            feeder, prepared = engine.feeder, engine.feeder.prepared
        else:
            learned = old is not None and self.steps > 0 and request.same_targets_as(old)
            keep = engine.feeder.prepared.preparation if learned else None
            prepared = request.prepare(self._seed, keep)
            feeder = Feeder(prepared, request.data, request.validation_data, engine.setup)
        names = prepared.preparation.input_names, prepared.preparation.output_names
        self._net.ends = len(names[0]), len(names[1])
        plan = Plan(self._net, len(names[0]), len(names[1]))
        teacher = teacher_for(output, self._loss, prepared)
        warm_up()
        model = Model(plan, teacher, self._optimizer, keeps_outputs=feeder.reviews)
        weights.draw(model, (self._seed, self._draws))
        carried = weights.Carried(model, *names)
        if self._carried is not None:
            same_optimizer = self._carried.model.optimizer is self._optimizer
            carried.take_from(self._carried, moments=same_optimizer)
            engine.run["updates"] *= same_optimizer

        engine.load(model)
        teacher.loss._owner = self
        if old is not None and feeder is not engine.feeder:
            engine.first_row()
        engine.feeder, self._request, self._carried = feeder, request, carried
        engine.history.show(
            accuracy=teacher.classes, momentum="momentum" in self._optimizer.options
        )
        self._plugins.forget()
        self._stale = False
        if old is not None:
            self._arrange()

    def _arrange(self) -> None:
        """Tell the player the settings."""
        engine = self._engine
        if engine.feeder.streams and self.batch_size is None:
            raise ValueError("A stream cannot be one batch. Give a batch_size, such as 32.")
        engine.setup["batch_size"] = self.batch_size or UNKNOWN
        engine.setup["learning"], engine.setup["seed"] = self.learning, self._seed
        engine.feeder.arrange(self.training_rows, self.shuffle, self.validating, self._seed)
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
                    self._arrange()
                except ValueError:
                    vars(self).update(before)
                    raise
                if "learning" in changes or "training_rows" in changes:
                    self._plugins.forget()

    def edit(self, part: Part, changes: dict[str, Any]) -> None:
        """Called by this experiment's optimizer, loss or plugins when their options are set."""
        only_rates = part is self._optimizer and changes.keys() <= set(RATES)
        if isinstance(part, monitors.Monitor):
            path = f"exp.plugins[{list(self._plugins).index(part)}]"
        elif part is self._optimizer:
            path = "exp" if only_rates and len(changes) == 1 else "exp.optimizer"
        else:
            path = "exp.loss"
        with self._changing(path + part.change_code(changes), _label(changes)):
            before = {name: getattr(part, name) for name in changes}
            part.assign(changes)
            if isinstance(part, monitors.Monitor):
                try:
                    part.attached(self)
                except ValueError:
                    part.assign(before)
                    raise
                self._plugins.refresh()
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

    def _advance(self, until_epoch: int, until_step: int) -> str | None:
        engine = self._engine
        self._call_plugins()  # An interrupt may have come between their epoch and their call.
        _ = self._model
        try:
            reason = engine.advance(min(until_epoch, self._plugins.next_due()), until_step)
        finally:
            rates = (name for name in RATES if name in self._optimizer.options)
            self._optimizer.assign({name: float(engine.run[name]) for name in rates})
        stopper = engine.monitors[engine.setup["stopped_by"]] if reason is Reason.STOPPED else None
        self._call_plugins()
        return stopper and f"Stopped after epoch {self.epoch:,}. {stopper.why_it_stopped()}"

    def _call_plugins(self) -> None:
        self._in_a_plugin = True
        try:
            self._plugins.call_those_due(self)
        finally:
            self._in_a_plugin = False

    @property
    def prepared(self) -> Prepared:
        """The rows as the net gets them, and the fitted preparation."""
        return self._engine.feeder.prepared


def _label(changes: dict[str, Any]) -> str:
    shown = {name: f"{v:.3g}" if isinstance(v, float) else v for name, v in changes.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())
