"""The experiment: a net bound to data, an optimizer, plugins and a seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, Never, TypeVar

import numpy as np
import pandas as pd

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Adam, Optimizer
from nblab.changes import Change
from nblab.data.preparation.notes import on_the_file
from nblab.data.splitting.learned_rows import LearnedRows
from nblab.display import Shown
from nblab.nets.net import Net
from nblab.options import check
from nblab.training import weights
from nblab.training.answering import Answering
from nblab.training.bound import Bound
from nblab.training.data_binding import checked_data, current, read_alike
from nblab.training.monitors.macro import Macro
from nblab.training.monitors.monitor import EarlyStopping, Monitor, best_epoch
from nblab.training.rewinding import Rewinding

AnyMonitor = TypeVar("AnyMonitor", bound=Monitor)
_USUAL_BATCH = 32
_ELSEWHERE = {
    **dict.fromkeys(
        ("learning_rate", "lr", "momentum"),
        "Give it to the optimizer, as in optimizer=nl.SGD(learning_rate=0.1, momentum=0.9).",
    ),
    "epochs": "Give it when you train, as in exp.train(epochs=100).",
    "target": 'Give it to the data, as in nl.Data(frame, target="price").',
}


class Experiment(Answering, Rewinding, Shown):
    """Owns the weights, the optimizer's moments, the random stream and the history.

    It works on copies of `net` and `optimizer`; reach them as `exp.net` and `exp.optimizer`.
    `validation` is a share of the rows, a `Data`, a `Fold`, or 0. Every call is safe during a
    run, from any thread, and takes effect between two steps. A change emits "changed".

    >>> import nblab as nl
    >>> net = nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax())
    >>> exp = nl.Experiment(net, nl.samples.penguins())
    >>> exp.train(epochs=50)
    >>> exp.evaluate()["accuracy"] > 0.95
    True
    """

    def __init__(
        self,
        net: Net,
        data: Any,
        *,
        optimizer: Optimizer | None = None,
        loss: Loss | None = None,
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
        check("Experiment", "net", net, kind=Net)
        optimizer = optimizer or self.usual_optimizer(net)
        check("Experiment", "optimizer", optimizer, kind=Optimizer)
        check("Experiment", "loss", loss, kind=Loss, optional=True)
        sources = {"data": checked_data(data, "data"), "validation": validation}
        sources["test"] = test if test is None else checked_data(test, "test data")
        seed = check("Experiment", "seed", seed, kind=int, range=(0, None))
        super().__init__(net, read_alike(sources, data), optimizer, loss, seed)
        self._data_seed = check(
            "Experiment", "data_seed", data_seed, kind=int, range=(0, None), optional=True
        )
        if isinstance(batch_size, str) and batch_size == "auto":
            batch_size = self.usual_batch(net, optimizer)
        vars(self).update(
            batch_size=Bound.batch_size.checked(batch_size, "Experiment"),
            shuffle=Bound.shuffle.checked(shuffle, "Experiment"),
            warm_up=Bound.warm_up.checked(warm_up, "Experiment"),
            device=Bound.device.checked(device, "Experiment"),
            training_rows=None,
            learning=True,
            validating=True,
            pace=None,
        )
        self._bind()
        self._complete = True
        self._give_warnings()

    @staticmethod
    def usual_optimizer(net: Net) -> Optimizer:
        """Adam, unless the output layer learns by a rule that wants another."""
        return getattr(net.output, "usual_optimizer", Adam)()

    @staticmethod
    def usual_batch(net: Net, optimizer: Optimizer) -> int | None:
        return None if optimizer.whole_set else getattr(net.output, "usual_batch", _USUAL_BATCH)

    @contextmanager
    def _following_the_output(self) -> Iterator[None]:
        """An optimizer or batch size that was the old net's usual one becomes the new net's."""
        with self._turn:
            old = self._last_whole.config.net if self._stale and self._last_whole else self._net
            held = self._optimizer
            optimizer, batch = self.usual_optimizer(old), self.usual_batch(old, held)
            yield
            if self._stale:
                return
            usual = self.usual_optimizer(self._net)
            if held is self._optimizer and repr(held) == repr(optimizer) != repr(usual):
                self.optimizer = usual
            if self.batch_size == batch != (rows := self.usual_batch(self._net, held)):
                self.batch_size = rows

    @contextmanager
    def _editing_the_net(self, change: Change) -> Iterator[None]:
        with self._following_the_output(), super()._editing_the_net(change):
            yield

    def _exchange(self, verb: str, parts: dict[str, Any], label: str) -> None:
        with self._following_the_output():
            super()._exchange(verb, parts, label)

    @property
    def net(self) -> Net:
        """Edits keep the weights that still fit. So does setting another net, by their names."""
        return self._net

    @net.setter
    def net(self, net: Net) -> None:
        self.set(net=net)

    @property
    def data(self) -> Any:
        """Setting other data keeps the weights, and the scales if the columns are the same."""
        return self._sources["data"]

    @data.setter
    def data(self, data: Any) -> None:
        self.set(data=data)

    @property
    def validation(self) -> Any:
        """A share of the rows, or data of its own."""
        return self._sources["validation"]

    @validation.setter
    def validation(self, validation: Any) -> None:
        self.set(validation=validation)

    @property
    def test(self) -> Any:
        """Rows that training never sees, for `evaluate("test")`."""
        return self._sources["test"]

    @test.setter
    def test(self, test: Any) -> None:
        self.set(test=test)

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def loss(self) -> Loss:
        """The loss in force. Setting None lets it follow from the output layer."""
        return self._engine.model.supervision.output_losses[0].loss

    @loss.setter
    def loss(self, loss: Loss | None) -> None:
        self.set(loss=loss)

    @property
    def chosen_loss(self) -> Loss | None:
        """None if the loss follows from the output layer."""
        return self._loss

    @property
    def optimizer(self) -> Optimizer:
        """Setting another keeps the weights and starts its moments afresh."""
        return self._optimizer

    @optimizer.setter
    def optimizer(self, optimizer: Optimizer) -> None:
        self.set(optimizer=optimizer)

    @property
    def learning_rate(self) -> float:
        return self._optimizer.learning_rate

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        self._optimizer.set(learning_rate=value)

    @property
    def momentum(self) -> float | None:
        """None if the optimizer has none."""
        return getattr(self._optimizer, "momentum", None)

    @momentum.setter
    def momentum(self, value: float) -> None:
        self._optimizer.set(momentum=value)

    @property
    def steps_per_epoch(self) -> int | None:
        """None for a stream whose length is not known yet."""
        rows = self._engine.loader.rows
        return rows and -(-rows // (self.batch_size or rows))

    @property
    def plugins(self) -> tuple[Monitor, ...]:
        return tuple(self._plugins)

    def use(self, plugin: AnyMonitor) -> AnyMonitor:
        """Attach a monitor plugin, in place of any with the same class and name.

        Returns it, or the copy that was attached if it already serves another experiment.
        """
        if isinstance(plugin, type):
            check("use", "plugin", plugin, kind=Monitor)
        if not isinstance(plugin, Monitor):
            raise ValueError(
                f"use takes a monitor plugin such as EarlyStopping(20), not {plugin!r:.80}. "
                "A pre-processing plugin goes on the data: data | plugin."
            )
        plugin = plugin if plugin.experiment in (None, self) else plugin.copy()
        with self._changing(Change("use", (plugin,)), type(plugin).__name__):
            self._plugins.attach(plugin, self)
        plugin.emit("changed")
        return plugin

    def remove(self, plugin: Monitor) -> None:
        if plugin not in self.plugins:
            raise ValueError(f"{plugin!r:.80} is not among this experiment's {self.plugins}.")
        change = Change("detach", (self.plugins.index(plugin),))
        with self._changing(change, f"no {type(plugin).__name__}"):
            self._plugins.detach(plugin)

    def macro(self, function: Any = None, /, **when: Any) -> Any:
        """Attach a function as a `Macro`: `@exp.macro(every=10)` or `@exp.macro(on="stop")`."""
        if function is None:
            return lambda function: self.macro(function, **when)
        return self.use(Macro(function, **when))

    def first_row(self) -> None:
        """Start the epoch under way again."""
        if self.row or self._engine.run["row"]:
            with self._changing(Change("first_row"), ""):
                self._engine.first_row()

    def randomize(self) -> None:
        """Draw fresh weights, and start the optimizer and the epoch afresh."""
        with self._changing(Change("randomize"), "randomized"):
            weights.draw(self._model, (self._seed, self._draws + 1), again=True)
            self._draws += 1
            self._engine.run["updates"] = 0
            self._engine.first_row()
            self._plugins.forget()
            arrays = self._model.plan.arrays.values()
            if all(array.learns or array.is_state for array in arrays):
                self._forget_the_rows()

    def _forget_the_rows(self) -> None:
        """If rows were kept out of validation for having been learned, they are split afresh."""
        split, self._learned = self.prepared.split, LearnedRows()
        if split is not None and (split.kept_sides or len(split.unscored)) and self._has_rows:
            self._pin({"data": self._pinned["data"]})
            self._refitting = True
            try:
                self._bind()
            finally:
                self._refitting = False

    def restore_best(self) -> None:
        """Go back to the weights that `EarlyStopping` has kept, as it does if it ends a run."""
        if not any(isinstance(plugin, EarlyStopping) for plugin in self.plugins):
            raise ValueError("No best weights are kept. Call exp.use(nl.EarlyStopping()) first.")
        with self._turn:
            if (best := best_epoch(self.plugins)) and self.restored_epoch is None:
                if best == self.epoch and not self.row and not self._changed_since_the_epoch():
                    return
                with self._changing(Change("restore_best"), "best weights"):
                    store = self._model.store
                    store.weights[...] = store.kept
                    self._engine.first_row()
                self.status += f" The weights are back at those of epoch {best:,}, the best."

    def add_noise(self, amplitude: float = 0.1) -> None:
        """Add to each weight a random amount between `-amplitude` and `amplitude`."""
        amplitude = check("add_noise", "amplitude", amplitude, kind=float, range=(0, 10**6))
        with self._changing(Change("add_noise", (amplitude,)), f"noise {amplitude:g}"):
            weights.jolt(self._model, (self._seed, self._draws + 1), amplitude)
            self._draws += 1

    def reload(self) -> None:
        """Read the data again from where it came, and keep the weights."""
        sources = self._sources.items()
        fresh = {role: each.reload() for role, each in sources if hasattr(type(each), "reload")}
        self._exchange("reload", fresh, "data reloaded")

    @property
    def history(self) -> pd.DataFrame:
        """By epoch: errors, losses, accuracies for classes, and the rates in force."""
        with self._turn:
            return self._engine.history.frame()

    @property
    def latest(self) -> dict[str, Any]:
        """The history's columns and "epoch" for the weights held now. Empty before an epoch.

        That is its last row, or the best epoch's after early stopping. Once the run rests within
        an epoch, or the weights or the data have changed, the scores are measured afresh.
        """
        with self._turn:
            history = self._engine.history
            last = history.latest()
            if not last or (self.running and not self._ending):
                return last
            if (best := self.restored_epoch) and (row := history.at(best)):
                return row
            if not (best or self.row or self._changed_since_the_epoch()):
                return last
            return last | self._measured([*last]) | {"epoch": best or last["epoch"]}

    @property
    def restored_epoch(self) -> int | None:
        """The earlier epoch whose weights it holds, if `EarlyStopping` has gone back to one."""
        with self._turn:
            if (best := best_epoch(self.plugins)) in (None, self.epoch) or self.row or self._stale:
                return None
            model = self._engine.model
            now, kept = (model.device.read(p) for p in (model.store.weights, model.store.kept))
            return best if np.array_equal(now, kept) else None

    def _changed_since_the_epoch(self) -> bool:
        recent = takewhile(lambda entry: entry.finished == self.epoch, reversed(self.journal))
        return any(entry.change.alters_scores for entry in recent)

    @property
    def notes(self) -> list[str]:
        """What was left out of the data or read in a special way. Warnings come first."""
        source = getattr(current(self.data), "source", None)
        notes = [*self.prepared.warnings, *on_the_file(source), *self.prepared.notes]
        return list(dict.fromkeys(notes))

    def curves(self, points: int = 1000) -> dict[str, np.ndarray]:
        """The history as arrays, thinned for a plot."""
        with self._turn:
            return self._engine.history.curves(
                check("curves", "points", points, kind=int, range=(2, None))
            )

    @property
    def weights(self) -> weights.Weights:
        """A copy of each array of weights, by name. Assign to a name to change them."""
        with self._turn:
            return weights.Weights(self._model, self._set_weights)

    def _set_weights(self, name: str, values: Any) -> None:
        values = weights.as_array(name, values)
        with self._changing(Change("weights", (name, values)), "weights set"):
            weights.write(self._model, name, values)

    def __repr__(self) -> str:
        sizes = "-".join(str(size or "?") for size in self._net.sizes().values())
        latest, names = self.latest, {"error": "training", "validation_error": "validation"}
        errors = {rows: latest.get(name, np.nan) for name, rows in names.items()}
        scores = "".join(f", {rows} error {v:.4g}" for rows, v in errors.items() if v == v)
        if latest and latest["epoch"] != self.epoch:
            scores = f", weights of epoch {latest['epoch']:,}{scores}"
        return f"<Experiment {sizes}, {self._optimizer!r}, epoch {self.epoch:,}{scores}>"
