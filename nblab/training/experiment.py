"""The experiment: a net bound to data, an optimizer, plugins and a seed."""

import copy
import difflib
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, Never, Self

import numpy as np
import pandas as pd

from nblab.blocks.losses import Loss, as_loss
from nblab.blocks.optimizers import Optimizer
from nblab.data.preparation.diagnostics import on_the_file
from nblab.data.preparation.pipeline import Preparation, Prepared
from nblab.data.protocols import TableSource
from nblab.data.tables.rows import Rows
from nblab.display import Shown
from nblab.nets.net import Net
from nblab.options import Option, check
from nblab.training import config as configs
from nblab.training.config import SETTINGS, ExperimentConfig
from nblab.training.control import RunController, RunLock, Runnable, checked_count
from nblab.training.data_binding import checked_data, read_alike
from nblab.training.edits import AnyMonitor, ExperimentEditor
from nblab.training.engine.weights import Weights
from nblab.training.inference.probes import Probe
from nblab.training.journal import Journal
from nblab.training.monitors.macro import Macro
from nblab.training.monitors.monitor import EarlyStopping, Monitor, best_epoch
from nblab.training.owner import WeakOwner
from nblab.training.prediction_table import prediction_table
from nblab.training.predictor import Predictor
from nblab.training.run_loop import RunLoop
from nblab.training.scoring import Scores
from nblab.training.sources import current, own, pinned
from nblab.training.state import RunRecord, RunTree
from nblab.training.timeline import Bookmark, Timeline
from nblab.training.trainer import Trainer, available
from nblab.user_warnings import warn

_PARTS = ("net", "data", "validation", "test", "optimizer", "loss")
_ELSEWHERE = {
    **dict.fromkeys(
        ("learning_rate", "lr", "momentum"),
        "Give it to the optimizer, as in optimizer=nl.SGD(learning_rate=0.1, momentum=0.9).",
    ),
    "epochs": "Give it when you train, as in exp.train(epochs=100).",
    "target": 'Give it to the data, as in nl.Data(frame, target="price").',
}
_INSIDE_A_RUN = "A run cannot be started from inside a run. Call stop() instead."


class _Pace(Option[float | None]):
    def __get__(self, experiment: Any, owner: type) -> Any:
        return self if experiment is None else experiment.control.pace


class Experiment(Runnable, Shown):
    """Owns the weights, the optimizer's moments, the random stream and the history.

    It works on copies of `net` and `optimizer`; reach them as `exp.net` and `exp.optimizer`.
    `validation` is a share of the rows, a `Data`, a `Fold`, or 0. Every call is safe during a
    run, from any thread, and takes effect between two steps. A change emits "changed", and a run
    "started", "progress" and "stopped".

    >>> import nblab as nl
    >>> net = nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax())
    >>> exp = nl.Experiment(net, nl.samples.penguins())
    >>> exp.train(epochs=50)
    >>> exp.evaluate()["accuracy"] > 0.95
    True
    """

    # It only passes calls on to these five, which docs/architecture.md describes.
    trainer: Trainer
    timeline: Timeline
    editor: ExperimentEditor
    predictor: Predictor
    control: RunController

    batch_size = SETTINGS["batch_size"]
    training_rows = SETTINGS["training_rows"]
    learning = SETTINGS["learning"]
    validating = SETTINGS["validating"]
    shuffle = SETTINGS["shuffle"]
    warm_up = SETTINGS["warm_up"]
    device = SETTINGS["device"]
    pace = _Pace(
        None, kind=float, range=(0, None), without=[0], help="Steps a second. None is full speed."
    )

    def __init__(
        self,
        net: Net,
        data: Any,
        *,
        optimizer: Optimizer | None = None,
        loss: Loss | dict[str, Loss] | None = None,
        batch_size: int | str | None = "auto",
        validation: Any = "auto",
        test: Any = None,
        shuffle: bool | None = None,
        warm_up: int | None = None,
        seed: int = 0,
        data_seed: int | None = None,
        device: str = "cpu",
        **misplaced: Never,
    ) -> None:
        for name in misplaced:
            advice = _ELSEWHERE.get(name, "Its settings are listed by help(nl.Experiment).")
            raise ValueError(f"Experiment has no setting {name!r}. {advice}")
        checked = partial(check, "Experiment")
        checked("net", net, kind=Net)
        optimizer = checked("optimizer", optimizer or configs.usual_optimizer(net), kind=Optimizer)
        own_loss = checked("loss", as_loss(loss), kind=Loss, optional=True)
        sources = {"data": checked_data(data, "data"), "validation": validation}
        sources["test"] = test if test is None else checked_data(test, "test data")
        seed = checked("seed", seed, kind=int, range=(0, None))
        data_seed = checked("data_seed", data_seed, kind=int, range=(0, None), optional=True)
        assert optimizer is not None
        if isinstance(batch_size, str) and batch_size == "auto":
            batch_size = configs.usual_batch(net, optimizer)
        given = {"batch_size": batch_size, "shuffle": shuffle, "warm_up": warm_up, "device": device}
        settings, sources = configs.checked_settings(given), read_alike(sources, data)
        pins = {role: pinned(source) for role, source in sources.items()}
        self._assemble(ExperimentConfig(net, pins, optimizer, own_loss, seed, settings, data_seed))
        self.trainer.show_sources({role: own(source) for role, source in sources.items()})
        self.trainer.start()
        for warning in self.trainer.built.warnings:
            warn(warning)

    def _assemble(self, config: ExperimentConfig) -> None:
        trainer = Trainer(config, WeakOwner(self))
        timeline, lock = Timeline(trainer), RunLock(trainer.engine.setup)
        vars(self).update(
            trainer=trainer,
            timeline=timeline,
            editor=ExperimentEditor(trainer, timeline, lock),
            predictor=Predictor(trainer, timeline, lock),
            control=RunController(lock),
        )

    @classmethod
    def _blank(cls, config: ExperimentConfig, device: str | None) -> Self:
        settings = config.settings | {"device": device or available(config.settings["device"])}
        experiment = cls.__new__(cls)
        experiment._assemble(replace(config, settings=configs.checked_settings(settings)))
        experiment.trainer.shares_net_with(config)
        return experiment

    @classmethod
    def from_config(
        cls,
        config: ExperimentConfig,
        keep: Preparation | None = None,
        prepared: Prepared | None = None,
    ) -> Self:
        """An untrained experiment. The last two arguments are as for `build`."""
        experiment = cls._blank(config, None)
        experiment.trainer.start(keep, prepared)
        experiment.timeline.origin = config
        return experiment

    @classmethod
    def from_record(cls, record: RunRecord, device: str | None = None) -> Self:
        """An experiment that goes on from where `record` was made."""
        experiment = cls._blank(record.state.config, device)
        experiment.timeline.load(record)
        experiment.name, experiment.net.drawing = record.name, copy.deepcopy(record.drawing)
        return experiment

    def record(self) -> RunRecord:
        """Its state, journal and history, as immutable values."""
        with self.lock:
            return self.timeline.record()

    def tree(self) -> RunTree:
        """As `record`, with its later epochs and its branches."""
        with self.lock:
            own, branches = (self.record(), self.timeline.future), list(self.branches)
        return RunTree(*own, [branch.tree() for branch in branches])

    @property
    def lock(self) -> RunLock:
        """While it is held no step is taken, so that several calls see the same weights."""
        return self.control.lock

    # Parts and settings

    def set(self, **settings: Any) -> None:
        """Change several settings at once, such as `batch_size` and `shuffle`.

        The `net`, `data`, `validation`, `test`, `optimizer` and `loss` can be among them. Weights
        go to a new net by name; `renamed={"old name": "new name"}` says where others go.
        """
        renamed = settings.pop("renamed", None)
        parts = {name: settings.pop(name) for name in _PARTS if name in settings}
        parts |= {"loss": as_loss(parts["loss"])} if "loss" in parts else {}
        for name, value in settings.items():
            if not isinstance(option := getattr(Experiment, name, None), Option):
                raise ValueError(f"An experiment has no setting {name!r}.")
            settings[name] = option.checked(value, "Experiment")
        if parts or renamed:
            self.editor.set_parts(parts, renamed=renamed)
        if "pace" in settings:  # It changes no result, so it is not in the journal.
            self.control.pace = settings.pop("pace")
            self.emit("changed")
        self.editor.set_settings(settings)

    def __setattr__(self, name: str, value: Any) -> None:
        """A misspelt setting must not pass for a new attribute."""
        if name[0] == "_" or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            close = difflib.get_close_matches(name, [n for n in dir(self) if n[0] != "_"], 1)
            advice = f" Did you mean {close[0]}?" if close else ""
            raise ValueError(f"An experiment has no setting {name!r}.{advice}")

    @property
    def net(self) -> Net:
        """Edits keep the weights that still fit. So does setting another net, by their names."""
        return self.trainer.config.net

    @net.setter
    def net(self, net: Net) -> None:
        self.set(net=net)

    @property
    def data(self) -> Any:
        """Setting other data keeps the weights, and the scales if the columns are the same."""
        return self.trainer.sources["data"]

    @data.setter
    def data(self, data: Any) -> None:
        self.set(data=data)

    @property
    def validation(self) -> Any:
        """A share of the rows, or data of its own."""
        return self.trainer.sources["validation"]

    @validation.setter
    def validation(self, validation: Any) -> None:
        self.set(validation=validation)

    @property
    def test(self) -> Any:
        """Rows that training never sees, for `evaluate("test")`."""
        return self.trainer.sources["test"]

    @test.setter
    def test(self, test: Any) -> None:
        self.set(test=test)

    @property
    def loss(self) -> Loss:
        """The loss in force. Setting None lets it follow from the output layer."""
        return self.trainer.loss

    @loss.setter
    def loss(self, loss: Loss | None) -> None:
        self.set(loss=loss)

    @property
    def optimizer(self) -> Optimizer:
        """Setting another keeps the weights and starts its moments afresh."""
        return self.trainer.config.optimizer

    @optimizer.setter
    def optimizer(self, optimizer: Optimizer) -> None:
        self.set(optimizer=optimizer)

    @property
    def learning_rate(self) -> float:
        return self.optimizer.learning_rate

    @learning_rate.setter
    def learning_rate(self, learning_rate: float) -> None:
        self.optimizer.set(learning_rate=learning_rate)

    @property
    def momentum(self) -> float | None:
        """None if the optimizer has none."""
        return getattr(self.optimizer, "momentum", None)

    @momentum.setter
    def momentum(self, momentum: float) -> None:
        self.optimizer.set(momentum=momentum)

    @property
    def name(self) -> str | None:
        """What plots and reports call it."""
        return self.timeline.name

    @name.setter
    def name(self, name: str | None) -> None:
        self.timeline.name = name

    @property
    def seed(self) -> int:
        return self.trainer.config.seed

    @property
    def data_seed(self) -> int:
        """Settles the split, and what pre-processing plugins draw. By default it is `seed`."""
        return self.trainer.config.seed_for_data

    @property
    def prepared(self) -> Prepared:
        """The rows as the net gets them, and the fitted preparation."""
        return self.trainer.prepared

    @property
    def notes(self) -> list[str]:
        """What was left out of the data or read in a special way. Warnings come first."""
        data = current(self.data)
        source = data.source if isinstance(data, TableSource) else None
        notes = [*self.prepared.warnings, *on_the_file(source), *self.prepared.notes]
        return list(dict.fromkeys(notes))

    @property
    def weights(self) -> Weights:
        """A copy of each array of weights, by name. Assign to a name to change them."""
        return Weights(self.predictor.weights(), self.editor.set_weights)

    # Edits

    @property
    def plugins(self) -> tuple[Monitor, ...]:
        return tuple(self.trainer.monitors)

    def use(self, plugin: AnyMonitor) -> AnyMonitor:
        """Attach a monitor plugin, in place of any with the same class and name.

        Returns it, or the copy that was attached if it already serves another experiment.
        """
        return self.editor.use(plugin)

    def remove(self, plugin: Monitor) -> None:
        self.editor.remove(plugin)

    def macro(self, function: Any = None, /, **when: Any) -> Any:
        """Attach a function as a `Macro`: `@exp.macro(every=10)` or `@exp.macro(on="stop")`."""
        if function is None:
            return lambda function: self.macro(function, **when)
        return self.use(Macro(function, **when))

    def first_row(self) -> None:
        """Start the epoch under way again."""
        self.editor.first_row()

    def randomize(self) -> None:
        """Draw fresh weights, and start the optimizer and the epoch afresh."""
        self.editor.randomize()

    def add_noise(self, amplitude: float = 0.1) -> None:
        """Add to each weight a random amount between `-amplitude` and `amplitude`."""
        self.editor.add_noise(amplitude)

    def reload(self) -> None:
        """Read the data again from where it came, and keep the weights."""
        self.editor.reload()

    def restore_best(self) -> None:
        """Go back to the weights that `EarlyStopping` has kept, as it does if it ends a run."""
        if not any(isinstance(plugin, EarlyStopping) for plugin in self.plugins):
            raise ValueError("No best weights are kept. Call exp.use(nl.EarlyStopping()) first.")
        with self.lock:
            best = best_epoch(self.plugins)
            is_last = best == self.epoch and self.predictor.latest.last_row_holds()
            if best and not is_last and self.restored_epoch is None:
                self.editor.restore_best()
                self.control.status += (
                    f" The weights are back at those of epoch {best:,}, the best."
                )

    # Runs

    def train(self, epochs: int = 100) -> None:
        """Finish `epochs` more epochs. After an interrupt, the next call goes on from there."""
        epochs = checked_count("train", "epochs", epochs)
        self.control.run(lambda: RunLoop(self, epochs=epochs, shown=True), _INSIDE_A_RUN)

    def start(self, epochs: int = 100) -> None:
        """Like `train`, in the background. A failure is kept in `failure` and `status`."""
        epochs = checked_count("start", "epochs", epochs)
        self.control.start(lambda: RunLoop(self, epochs=epochs), _INSIDE_A_RUN, "nblab run")

    def step(self, steps: int = 1) -> None:
        """Learn from the next `steps` batches."""
        steps = checked_count("step", "steps", steps)
        self.control.run(lambda: RunLoop(self, steps=steps), _INSIDE_A_RUN)

    def stop(self) -> None:
        """End the run, if there is one, and return when it has ended."""
        if self.trainer.monitors.calling == "on_epoch" and self.lock.mine:
            self.trainer.ending = f"Stopped after epoch {self.epoch:,} by a plugin."
        self.control.stop()

    @property
    def epoch(self) -> int:
        """How many epochs are finished."""
        return self.trainer.epoch

    @property
    def steps(self) -> int:
        """How many batches are finished."""
        return self.trainer.steps

    @property
    def row(self) -> int:
        """How many rows of this epoch are finished."""
        return self.trainer.row

    @property
    def position(self) -> float:
        """The epochs that are finished, and the share of the one under way."""
        return self.trainer.position

    @property
    def progress(self) -> float:
        """The share of the present or last run that is done."""
        first, last = self.timeline.span
        return min(1.0, max(0.0, (self.position - first) / (last - first))) if last > first else 0.0

    @property
    def epochs_left(self) -> int:
        """How far the present or last run is short of its goal. 0 if a plugin ended it."""
        return self.timeline.epochs_left

    @property
    def steps_per_epoch(self) -> int | None:
        """None for a stream whose length is not known yet."""
        rows = self.trainer.engine.loader.rows
        return rows and -(-rows // (self.batch_size or rows))

    # History and scores

    @property
    def history(self) -> pd.DataFrame:
        """By epoch: errors, losses, accuracies for classes, and the rates in force."""
        with self.lock:
            return self.trainer.engine.history.frame()

    def curves(self, points: int = 1000) -> dict[str, np.ndarray]:
        """The history as arrays, thinned for a plot."""
        points = check("curves", "points", points, kind=int, range=(2, None))
        with self.lock:
            return self.trainer.engine.history.curves(points)

    @property
    def latest(self) -> dict[str, Any]:
        """The history's columns and "epoch" for the weights held now. Empty before an epoch.

        That is its last row, or the best epoch's after early stopping. Once the run rests within
        an epoch, or the weights or the data have changed, the scores are measured afresh.
        """
        with self.lock:
            return self.predictor.latest.row(self.predictor, running=self.running)

    @property
    def restored_epoch(self) -> int | None:
        """The earlier epoch whose weights it holds, if `EarlyStopping` has gone back to one."""
        with self.lock:
            return self.predictor.latest.restored_epoch()

    def evaluate(self, data: Any = None) -> Scores:
        """Scores by name: "rmse" with "accuracy" and "log_loss" for classes, or "mae" and "r2".

        The log loss is in nats for each row, or for each token of a text.
        `data` is labelled rows, or "train", "validation" or "test". By default it is the
        validation rows; for the winner of a cross-validation, its folds; or else the training
        rows. The result's `rows` says which. Warm-up rows are not scored.
        In a world, the scores are those of 20 episodes: "reward", "worst_reward" and "steps".
        """
        return self.predictor.evaluate(data)

    def errors(self, data: Any = None) -> pd.DataFrame:
        """For each row of what `evaluate` would score: actual, predicted and error.

        The index is that of the rows' DataFrame, or else their positions.
        """
        return self.predictor.errors(data)

    # Inference

    def predict(self, rows: Any, probabilities: bool = False) -> Any:
        """One answer for each raw row, in order: a label, or numbers in the target's own units.

        A net with memory takes the rows as a sequence, from a blank start.
        """
        return self.predictor.predict(rows, probabilities)

    def predictions(self, rows: Any = None, *, ahead: int = 0) -> pd.DataFrame:
        """Every row in order, with its own columns, its prediction and its "split".

        That is "training", "validation", "test" or "new". `rows` are by default the experiment's
        data. `ahead` adds that many rows of `forecast`.
        """
        with self.lock:
            return prediction_table(self.predictor, rows, ahead)

    def forward(self, x: np.ndarray) -> np.ndarray:
        """The output layer's own values for prepared rows: (rows, inputs) to (rows, outputs)."""
        return self.predictor.forward(x)

    def feed(self, rows: Any, probabilities: bool = False) -> Any:
        """Like `predict`, but a net with memory goes on from the rows that it was last fed."""
        return self.predictor.feed(rows, probabilities)

    def reset(self) -> None:
        """Make `feed` forget the rows so far."""
        self.predictor.reset()

    def forecast(self, steps: int, after: Any = None) -> Any:
        """The next `steps` values of a series, each predicted from the predictions before it.

        `after` is the raw rows to go on from. By default it is all of the experiment's data.
        Several named sequences are each continued, and the result's index starts with the name.
        """
        return self.predictor.forecast(steps, after)

    def reconstruct(self, rows: Any) -> Any:
        """Raw rows as an RBM, a SOM or a Sanger layer rebuilds them from its own outputs."""
        return self.predictor.reconstruct(rows)

    def sample(
        self,
        n: int = 1,
        fixed: Any = None,
        *,
        steps: int = 200,
        seed: int = 0,
        probabilities: bool = False,
    ) -> Any:
        """`n` rows from an RBM or a belief net, after `steps` Gibbs steps, shaped as its data.

        `fixed` holds some inputs: one row or `n`, with NaN where free, or a dict by name. With
        `probabilities`, it gives each input's chance of being on in place of a draw.
        """
        return self.predictor.sample(n, fixed, steps, seed, probabilities)

    def generate(
        self,
        prompt: str = "",
        length: int = 200,
        temperature: float = 1.0,
        *,
        top_k: int | None = None,
        seed: int = 0,
    ) -> str:
        """The prompt, followed by `length` tokens that a language model draws one by one.

        A `temperature` below 1 favours the likelier tokens, and 0 takes the likeliest. With
        `top_k`, only so many of the likeliest can be drawn.
        """
        return self.predictor.generate(prompt, length, temperature, top_k, seed)

    def gradients(self, data: Any = "train") -> dict[str, np.ndarray]:
        """The gradient of the mean loss over these rows, named and shaped as `weights` are."""
        return self.predictor.gradients(data)

    def probe(self, block: Any) -> Probe:
        """A `Probe` for inspecting a layer or synapse. Name a nested one as "outer/inner"."""
        return Probe(self, block)

    def rows(self, data: Any = "train") -> Rows:
        """The prepared rows of what `evaluate` would score. Of a stream, its first block."""
        return self.predictor.rows(data)

    # Journal, rewinding and branches

    @property
    def journal(self) -> Journal:
        """Every change that was made, with the step where it took effect."""
        return self.timeline.journal

    @property
    def furthest(self) -> int:
        """The last epoch that `rewind` can go to."""
        return self.timeline.furthest

    @property
    def branches(self) -> list[Self]:
        """The experiments that `branch` has made from this one."""
        return self.timeline.branches

    @property
    def is_replaying(self) -> bool:
        return self.timeline.is_replaying

    def replaying(self) -> AbstractContextManager[None]:
        """Within this, plugins are not told that runs start and stop, and no checkpoint is saved.

        What they did at those moments is in the journal, and must not be done twice.
        """
        return self.timeline.replaying()

    def rewind(self, epoch: int) -> None:
        """Go to the end of an earlier epoch, or forward again as far as `furthest`.

        Weights, settings, plugins, net, data and history are all as they were then. The later
        epochs are given up once you train or change anything; to keep both, use `branch`. While
        a Lab shows the experiment, they become a branch by themselves.
        """
        if self.trainer.monitors.calling == "on_epoch" and self.lock.mine:
            raise ValueError("A run cannot be rewound from inside it. Call stop() instead.")
        epoch = check("rewind", "epoch", epoch, kind=int, range=(0, self.furthest))
        self.stop()
        with self.timeline.rewinding(), self.lock:
            back_again = self.timeline.rewind(epoch)
        self._announce(f"{'Back' if back_again else 'Rewound'} at epoch {self.epoch:,}.")

    def return_to(self, record: RunRecord) -> None:
        """As `rewind`, to a moment of this run at which `record` was called."""
        self.stop()
        with self.timeline.rewinding(), self.lock:
            self.timeline.return_to(record)
            self.control.failure = None
        self._announce(f"Back at epoch {self.epoch:,}.")

    def go_to(self, bookmark: Bookmark) -> None:
        """Take back the changes and rewinds since `timeline.bookmark()`, as Undo does."""
        with self.lock:
            epoch = self.epoch
            self.timeline.go_to(bookmark)
        self._announce(self.status if epoch == self.epoch else f"Back at epoch {self.epoch:,}.")

    def _announce(self, status: str) -> None:
        self.control.status = status
        for each in (self.net, self.optimizer, *self.plugins, self):
            each.emit("changed")

    def branch(self, epoch: int | None = None, name: str | None = None) -> Self:
        """Another experiment, which starts as this one is now or as it was after `epoch`.

        It takes the place in `branches` of any with this `name`, so a cell can be run again.
        """
        name = check("branch", "name", name, kind=str, optional=True)
        with self.lock:
            if epoch is not None:
                epoch = check("branch", "epoch", epoch, kind=int, range=(0, self.furthest))
            twin: Self = self.timeline.branch(epoch, name)
        self.emit("changed")
        return twin

    def __deepcopy__(self, _: Any) -> Self:
        """The rows are shared, since nothing changes them."""
        return self.from_record(self.record(), self.device)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_record, (self.record().without_rows(),)

    def __repr__(self) -> str:
        sizes = "-".join(str(size or "?") for size in self.net.sizes().values())
        latest, names = self.latest, {"error": "training", "validation_error": "validation"}
        errors = {rows: latest.get(name, np.nan) for name, rows in names.items()}
        scores = "".join(f", {rows} error {v:.4g}" for rows, v in errors.items() if v == v)
        if latest and latest["epoch"] != self.epoch:
            scores = f", weights of epoch {latest['epoch']:,}{scores}"
        return f"<Experiment {sizes}, {self.optimizer!r}, epoch {self.epoch:,}{scores}>"
