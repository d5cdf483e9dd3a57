"""Monitor plugins: they look at a run after an epoch, and may change its settings or stop it."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from nblab.kernels.train_loop import monitor_code
from nblab.options import Option, Part


class Monitor(Part, abstract=True):
    """Subclass this and write `on_epoch`, which gets the experiment every `every` epochs.

    Attach one with `exp.use`. It replaces any plugin of the same class and name.
    """

    every = Option(1, range=(1, None), keyword_only=True, help="Epochs between its actions.")
    name: Option[str | None] = Option(
        None, kind=str, keyword_only=True, help="Tells it apart from others of its class."
    )

    remembers: ClassVar[dict[str, float]] = {}
    """The numbers that its `rule` keeps, with their first values."""

    stays_behind: ClassVar[tuple[str, ...]] = ()
    """Options that are local to one experiment, like a path. A file or a branch has None there."""

    goes_last: ClassVar[bool] = False
    """Whether its `on_epoch` waits for those of the others."""

    experiment: Any = None
    since = 0
    """The epoch at which it was attached."""
    state: Any = None
    """The record that `rule` works on."""

    def portable(self) -> Self:
        """A copy for another experiment."""
        return type(self)(**self.settings() | dict.fromkeys(self.stays_behind))

    def attached(self, experiment: Any) -> None:
        """Called by `use`, and when an option changes. Raise a ValueError to refuse."""

    def on_start(self, experiment: Any) -> None:
        """Called as each run starts."""

    def on_epoch(self, experiment: Any) -> None:
        """Called after each epoch in which `rule` has set `due`."""

    def on_stop(self, experiment: Any) -> None:
        """Called as each run ends, unless it failed."""

    def forget(self) -> None:
        """Called when errors from before no longer compare: after fresh weights or new data."""
        for name, value in self.remembers.items():
            self.state[name] = value

    def rule(self: Any, run: Any) -> None:
        """Runs compiled after every epoch, on `state` and the training loop's `RUN` record."""
        if (run.epoch - self.since) % self.every == 0:
            self.due = run.pause = True

    def told(self) -> dict[str, float]:
        """The numbers that `rule` may read but not change."""
        return {"since": self.since, "every": self.every}

    def layout(self) -> np.dtype[Any]:
        fields = {"due": 0} | self.told() | self.remembers
        kinds = [(n, np.int64 if isinstance(v, int) else np.float64) for n, v in fields.items()]
        return np.dtype(kinds)

    def machine_code(self) -> Any:
        return monitor_code(type(self).rule, self.layout())

    def take_up(self, experiment: Any, others: Sequence["Monitor"]) -> None:
        """Bring `state` into line with the options."""
        self.machine_code()
        self.attached(experiment)
        if self.state is None:
            self.state = np.zeros(1, self.layout())
            Monitor.forget(self)
        for name, value in self.told().items():
            self.state[name] = value

    def why_it_stopped(self) -> str:
        return f"{type(self).__name__} stopped the run."


class CompiledMonitor(Monitor, abstract=True):
    """A monitor that stays inside the compiled loop, and so costs next to nothing.

    Write `rule(self, run)` in plain arithmetic. `self` has `since`, the numeric options and all
    in `remembers`. `run` has `epoch`, the history's columns, and `stop`; set its `learning_rate`,
    `momentum` or `stop`. The rule runs after every epoch, so `every` is its own to obey.
    """

    def told(self) -> dict[str, float]:
        settings = self.settings().items()
        return super().told() | {name: v for name, v in settings if isinstance(v, int | float)}


class EarlyStopping(CompiledMonitor):
    """Stops when the validation error has stopped falling, and goes back to the best weights."""

    patience = Option(20, range=(1, None), help="Epochs to wait for a new lowest error.")

    remembers: ClassVar = {"best_error": math.inf, "best_epoch": 0, "waited": 0}

    def rule(self: Any, run: Any) -> None:
        if (run.epoch - self.since) % self.every or math.isnan(run.validation_error):
            return
        if run.validation_error < self.best_error:
            self.best_error, self.best_epoch, self.waited = run.validation_error, run.epoch, 0
            run.keep_weights = True
        else:
            self.waited += self.every
            if self.waited >= self.patience:
                run.stop = run.restore_weights = True
                self.waited = 0

    @property
    def best_epoch(self) -> int | None:
        """The epoch with the lowest validation error so far."""
        return None if self.state is None else int(self.state["best_epoch"][0]) or None

    def take_up(self, experiment: Any, others: Sequence[Monitor]) -> None:
        if any(isinstance(other, EarlyStopping) for other in others):
            raise ValueError("An experiment keeps one set of best weights, so one EarlyStopping.")
        if experiment.prepared.validation is None:
            raise ValueError(
                "EarlyStopping watches the validation error, but this experiment has no "
                "validation rows. Make it with validation=0.25, or with a Data for validation."
            )
        super().take_up(experiment, others)

    def why_it_stopped(self) -> str:
        return (
            f"Validation did not improve for {self.patience:,} epochs, so the weights are back "
            f"at those of epoch {self.best_epoch:,}."
        )


class StopAtError(CompiledMonitor):
    """Stops once the training error is low enough."""

    error = Option(0.05, range=(0, None), help="The error to reach.")

    def rule(self: Any, run: Any) -> None:
        if (run.epoch - self.since) % self.every == 0 and run.error <= self.error:
            run.stop = True

    def why_it_stopped(self) -> str:
        return f"The error reached {self.error:g}."


def best_epoch(plugins: Sequence[Monitor]) -> int | None:
    """That of the weights which an `EarlyStopping` among these has kept."""
    return next((p.best_epoch for p in plugins if isinstance(p, EarlyStopping)), None)
