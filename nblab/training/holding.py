"""The part of an experiment that keeps its model in step with its net, data and settings."""

import math
from contextlib import suppress
from typing import Any

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Optimizer
from nblab.changes import RATES
from nblab.compiler.forward import ColumnMap
from nblab.data.preparation.pipeline import Preparation, Prepared, Rows
from nblab.data.splitting.holdout import Split
from nblab.data.splitting.learned_rows import KeepSides, LearnedRows
from nblab.kernels.devices import DEVICES
from nblab.nets.flat import FlatNet
from nblab.nets.net import Net
from nblab.nets.plan import Plan
from nblab.nets.shape_inference import Ends, ShapeInference
from nblab.options import Option
from nblab.training import weights
from nblab.training.data_binding import DataRequest, ends_of, output_loss_for, rule_after
from nblab.training.engine.data_loader import UNKNOWN, DataLoader
from nblab.training.engine.model import Model, Supervision
from nblab.training.engine.precompile import precompile
from nblab.training.engine.row_order import fresh_ages
from nblab.training.engine.world_loader import WorldLoader, WorldRows, learns_from_rewards
from nblab.training.inference.passes import InferencePasses
from nblab.training.inference.scoring import OutOfFold
from nblab.training.journal import Journal
from nblab.training.monitors.monitor_list import MonitorList
from nblab.training.owning import WeakOwner
from nblab.training.running import Running
from nblab.training.sources import AbsentData, pinned
from nblab.training.state import SETTINGS, ExperimentConfig, MonitorState, Snapshot, TrainState

_devices_used: set[str] = set()


class Holding(Running):
    """Holds the parts and the settings, and makes the model that they call for."""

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
    _data_seed: int | None = None
    _complete = _refitting = False
    _split_of: tuple[Any, Any]
    """The data and the validation that `prepared` was made from."""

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
        self._origin: ExperimentConfig | None = None
        self._last_whole: Snapshot | None = None
        self._plugins = MonitorList(self._engine)
        self._request: DataRequest | None = None
        self._carried: weights.WeightTransfer | None = None
        self._looks: InferencePasses | None = None
        self._learned = LearnedRows()
        self._recorded: Split | None = None
        """In a replay, the split that the change under way came to when it was first made."""
        self._out_of_fold: OutOfFold | None = None
        self._warnings: list[str] = []
        """Those of the last change, which are given once it is whole."""
        self._draws = 0
        self._stale = True
        self._changes_under_way = 0
        self._in_a_plugin = self._in_a_hook = False

    def _start_from(self, config: ExperimentConfig, keep: Preparation | None = None) -> None:
        Holding.__init__(self, config.net, {}, config.optimizer, config.loss, config.seed)
        self._sources = {role: pinned(source) for role, source in config.sources.items()}
        self._pinned, self._pinned_net, self._origin = dict(config.sources), config.net, config
        self._data_seed = config.data_seed
        self._take_settings(config.settings | {"device": self._at_hand(config.settings["device"])})
        vars(self)["pace"] = None
        self._recorded = config.split
        self._bind(keep=keep)
        self._recorded, self._warnings = None, []
        self._complete = True

    def _take_settings(self, settings: dict[str, Any]) -> None:
        for name in SETTINGS:
            vars(self)[name] = getattr(Holding, name).checked(settings[name], "Experiment")

    @staticmethod
    def _at_hand(device: str) -> str:
        """A run from another machine is replayed on the processor if its device is not in use."""
        return device if device in _devices_used else "cpu"

    def _hold_net(self, net: Net) -> None:
        if "_net" in vars(self):
            self._net.guard = Net().guard
        self._net = net.copy()
        self._net.guard = WeakOwner(self).guard
        self._pinned_net = None

    def _hold_optimizer(self, optimizer: Optimizer) -> None:
        if "_optimizer" in vars(self):
            self._optimizer._owner = None
        self._optimizer: Optimizer = optimizer.copy()
        self._optimizer._owner = WeakOwner(self)
        self._tell_the_rates()

    def _recipe(self) -> ExperimentConfig:
        """Recipes share one copy of the net for as long as it is not edited."""
        self._pinned_net = self._pinned_net or self._net.copy()
        optimizer, loss = self._optimizer.copy(), self._loss and self._loss.copy()
        settings = {name: getattr(self, name) for name in SETTINGS}
        parts = self._pinned_net, dict(self._pinned), optimizer, loss
        return ExperimentConfig(*parts, self._seed, settings, self._data_seed, self.prepared.split)

    def _state(self) -> Snapshot:
        """Between two batches, and with a whole net."""
        prepared, plugins = self.prepared, list(map(MonitorState.of, self._plugins))
        numbers, counts = TrainState.of(self._engine), (self._draws, len(self.journal))
        return Snapshot(
            self._recipe(), prepared.preparation, numbers, plugins, *counts, self._learned, prepared
        )

    @property
    def _model(self) -> Model:
        """Hold the turn while using it."""
        if self._stale:
            self._bind()
        return self._engine.model

    @property
    def _looking(self) -> InferencePasses:
        model = self._model
        if self._looks is None or self._looks.model is not model:
            self._looks = InferencePasses(model)
        return self._looks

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

    def _bind(self, saved: Snapshot | None = None, keep: Preparation | None = None) -> None:
        """Make a model for the present net and data. If that fails, nothing is lost.

        For a `saved` state the model is left blank, to take that state's numbers.
        """
        engine, old, flat = self._engine, self._request, FlatNet(self._net)
        request = DataRequest.of(self._pinned["data"], self._pinned["validation"], flat)
        learned, warnings = self._learned, list[str]()
        if saved is not None:
            how = saved.preparation, saved.config.split
            loader = self._new_feeder(
                saved.prepared or self._prepared(request, flat, *how), request
            )
        elif old is not None and request.same_as(old):
            loader = engine.loader
        else:
            if old is not None and self.steps > 0 and request.wishes == old.wishes:
                keep = None if self._refitting else self.prepared.preparation
            prepared, learned, warnings = self._newly_prepared(request, flat, keep)
            loader = self._new_feeder(prepared, request)
        model = self._new_model(flat, loader, saved)
        preparation = loader.prepared.preparation
        carried = weights.WeightTransfer(model, preparation.input_names, preparation.output_names)
        if saved is None:
            weights.draw(model, (self._seed, self._draws))
        if saved is None and self._carried is not None:
            same_optimizer = self._carried.model.optimizer is self._optimizer
            carried.take_from(self._carried, moments=same_optimizer)
            engine.run["updates"] *= same_optimizer

        engine.load(model)
        if old is not None and (loader is not engine.loader or model.plan.schedule.in_order):
            engine.first_row()
        self._learned, self._warnings = learned, warnings
        self._split_of = request.data, request.validation
        engine.loader, self._request, self._carried = loader, request, carried
        classes = model.supervision.output_losses[0].classes
        momentum = "momentum" in self._optimizer.options
        engine.history.show(accuracy=classes, momentum=momentum, reward=learns_from_rewards(self))
        self._plugins.forget()
        self._stale = False
        _devices_used.add(self.device)
        try:
            self._arrange()
        except ValueError:  # The rows may still lie on another device than this model's.
            self._stale = True
            raise
        self._last_whole = None

    def _newly_prepared(
        self, request: DataRequest, flat: FlatNet, keep: Preparation | None
    ) -> tuple[Prepared, LearnedRows, list[str]]:
        """With what the net has learned of those rows, and the warnings that are new."""
        if self._request is None:
            prepared = self._prepared(request, flat, keep, self._recorded)
            return prepared, self._learned, list(prepared.warnings)
        before, learned = self.prepared, self._learned
        rule = rule_after(learned, before, self._split_of, (request.data, request.validation))
        prepared = self._prepared(request, flat, keep, self._recorded or rule, learned)
        warnings = [each for each in prepared.warnings if each not in before.warnings]
        if isinstance(rule, KeepSides):
            learned = rule.learned_rows()
            warnings += (
                [rule.shortfall] if rule.shortfall and rule.shortfall not in before.notes else []
            )
        return prepared, learned, warnings

    def _prepared(self, request: DataRequest, flat: FlatNet, *how: Any) -> Prepared:
        """`how` is as `Request.prepare` takes it: the preparation to keep, and then the rule."""
        for source in (request.data, request.validation):
            if isinstance(source, AbsentData):
                return source.prepare(keep=how[0], split=how[1])
        return request.prepare(flat, self.data_seed, *how)

    def _new_feeder(self, prepared: Prepared, request: DataRequest) -> DataLoader:
        if isinstance(prepared.train, WorldRows):
            return WorldLoader(prepared, self._engine, lambda: self._looking)
        return DataLoader(prepared, request.data, request.validation_data, self._engine.setup)

    def _new_model(self, flat: FlatNet, loader: DataLoader, saved: Snapshot | None) -> Model:
        prepared = loader.prepared
        self._net.ends, columns = ends_of(flat, prepared.preparation)
        _refuse_stray_columns(self._net.ends, columns)
        plan = Plan(ShapeInference(flat, self._net.ends))
        if saved is not None:
            shapes = {name: array.shape for name, array in plan.arrays.items()}
            saved.train_state.check(shapes, self._optimizer.moments)
        output_losses = [
            output_loss_for(plan, layer, columns.outputs[str(layer.name)], self._loss, prepared)
            for layer in flat.outputs
        ]
        for output_loss in output_losses:
            output_loss.loss._owner = WeakOwner(self)
        warm_up = 0
        if plan.schedule.in_order:
            warm_up = plan.schedule.reach if self.warm_up is None else self.warm_up
        if plan.schedule.in_order and not isinstance(prepared.train, AbsentData):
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
        precompile()
        supervision = Supervision(columns, output_losses, warm_up, loader.reviews, loader.stored)
        return Model(plan, supervision, self._optimizer, self.device)

    def _arrange(self) -> None:
        """Tell the player the settings."""
        engine, schedule = self._engine, self._engine.model.plan.schedule
        absent = isinstance(self.prepared.train, AbsentData)
        if (
            engine.loader.streams
            and self.batch_size is None
            and not (absent or learns_from_rewards(self))
        ):
            raise ValueError("A stream cannot be one batch. Give a batch_size, such as 32.")
        if (self.training_rows or UNKNOWN) <= engine.model.supervision.warm_up:
            raise ValueError(
                f"training_rows must be above the {engine.setup['warm_up']} of warm-up."
            )
        engine.setup["batch_size"] = self.batch_size or UNKNOWN
        engine.setup["learning"], engine.setup["seed"] = self.learning, self._seed
        shuffle = not schedule.in_order if self.shuffle is None else self.shuffle
        try:
            settings = self.training_rows, shuffle, self.validating, self._seed
            engine.loader.arrange(engine.model, *settings)
        except MemoryError:  # Only some of the rows have reached the device.
            self._stale = True
            raise
        engine.slow_down()

    def _tell_the_rates(self) -> None:
        for name in RATES:
            self._engine.run[name] = getattr(self._optimizer, name, 0.0)

    @property
    def data_seed(self) -> int:
        """Settles the split, and what pre-processing plugins draw. By default it is `seed`."""
        return self._seed if self._data_seed is None else self._data_seed

    @property
    def steps_into_epoch(self) -> int:
        """The batches of the present size that the finished rows of this epoch make."""
        return -(-self.row // (self.batch_size or UNKNOWN))

    @property
    def prepared(self) -> Prepared:
        """The rows as the net gets them, and the fitted preparation."""
        return self._engine.loader.prepared


def _refuse_stray_columns(ends: Ends, columns: ColumnMap) -> None:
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
