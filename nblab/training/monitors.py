"""Monitor plugins: they look at a run after an epoch, and may turn its knobs or stop it."""

import math
import numbers
from typing import Any, ClassVar

import numpy as np

from nblab.options import Option, Part


class Monitor(Part, abstract=True):
    """Subclass this and write `on_epoch`, which gets the experiment every `every` epochs.

    Attach one with `exp.use`. It replaces any plugin of the same class and name.
    """

    every = Option(1, range=(1, None), keyword_only=True, help="Epochs between its actions.")
    name: Option[str | None] = Option(
        None, kind=str, keyword_only=True, help="Tells it apart from others of its class."
    )

    experiment: Any = None
    since = 0
    """The epoch at which it was attached."""

    def attached(self, experiment: Any) -> None:
        """Called by `use`, and when an option changes. Raise a ValueError to refuse."""

    def forget(self) -> None:
        """Called when errors from before no longer compare: after fresh weights or new data."""

    def on_epoch(self, experiment: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} needs a method on_epoch(experiment).")


class CompiledMonitor(Monitor, abstract=True):
    """A monitor that runs inside the compiled loop, and so costs next to nothing.

    In `rule(self, run)`, `self` is a record of `since`, the numeric options and `remembers`, and
    `run` is the player's `RUN` record.
    """

    remembers: ClassVar[dict[str, float]] = {}
    """Its own numbers, with their first values."""

    state: Any = None

    def rule(self: Any, run: Any) -> None:
        raise NotImplementedError

    def told(self) -> dict[str, float]:
        """The numbers that `rule` may read but not change."""
        numeric = (name for name, option in self.options.items() if option.kind in (int, float))
        return {"since": self.since} | {name: getattr(self, name) for name in numeric}

    def layout(self) -> np.dtype[Any]:
        fields = self.told() | self.remembers
        kinds = [(n, np.int64 if isinstance(v, int) else np.float64) for n, v in fields.items()]
        return np.dtype(kinds)

    def attached(self, experiment: Any) -> None:
        if self.state is None:
            self.state = np.zeros(1, self.layout())
            self.forget()
        for name, value in self.told().items():
            self.state[name] = value

    def forget(self) -> None:
        for name, value in self.remembers.items():
            self.state[name] = value

    def why_it_stopped(self) -> str:
        return f"{type(self).__name__} stopped the run."


def _first_and_last(value: Any, below: float = 3e38) -> tuple[float, float]:
    pair = isinstance(value, tuple | list) and len(value) == 2
    if not pair or not all(
        isinstance(end, numbers.Real) and 0 <= float(end) < below for end in value
    ):
        limit = " and below 1" if below == 1 else ""
        raise ValueError(f"a first and a last value such as (0.5, 0.1), each at least 0{limit}")
    return float(value[0]), float(value[1])


class LinearAnnealing(CompiledMonitor):
    """Moves the learning rate and the momentum in a straight line, then holds them."""

    learning_rate: Option[tuple[float, float] | None] = Option(
        None, kind=tuple, convert=_first_and_last, help="The first and the last learning rate."
    )
    momentum: Option[tuple[float, float] | None] = Option(
        None,
        kind=tuple,
        convert=lambda value: _first_and_last(value, below=1),
        help="The first and the last momentum.",
    )
    epochs = Option(100, range=(1, None), help="Epochs from the first values to the last.")

    def rule(self: Any, run: Any) -> None:
        done = run.epoch - self.since
        stage = done // self.every
        if done % self.every == 0 and stage <= self.last_stage:
            share = stage / self.last_stage
            if self.first_rate >= 0:
                run.learning_rate = (1 - share) * self.first_rate + share * self.last_rate
            if self.first_momentum >= 0:
                run.momentum = (1 - share) * self.first_momentum + share * self.last_momentum

    def told(self) -> dict[str, float]:
        unused = (-1.0, -1.0)
        ends = *(self.learning_rate or unused), *(self.momentum or unused)
        names = "first_rate", "last_rate", "first_momentum", "last_momentum"
        last_stage = max(1, (self.epochs - 1) // self.every)
        return super().told() | dict(zip(names, ends, strict=True)) | {"last_stage": last_stage}

    def _rates(self, done: Any) -> dict[str, Any]:
        share = np.minimum(done // self.every / self.told()["last_stage"], 1)
        pairs = {"learning_rate": self.learning_rate, "momentum": self.momentum}
        return {name: (1 - share) * p[0] + share * p[1] for name, p in pairs.items() if p}

    def schedule(self, points: int = 1000) -> dict[str, np.ndarray]:
        """The rates in force during each epoch, to a little past the end of the slope."""
        done = np.unique(np.linspace(0, 1.1 * max(self.epochs, self.every), points).astype(int))
        return {"epoch": self.since + done + 1, **self._rates(done)}

    def attached(self, experiment: Any) -> None:
        rates = self._rates(experiment.epoch - self.since)
        if not rates:
            raise ValueError(
                "LinearAnnealing has nothing to move. Give it learning_rate=(first, last), "
                "momentum=(first, last) or both."
            )
        experiment.optimizer.set(**rates)
        super().attached(experiment)


class DynamicAnnealing(CompiledMonitor):
    """Lowers the learning rate whenever the error has risen."""

    step = Option(5.0, range=(0, 100), help="Per cent taken off the learning rate.")
    every = Option(10, range=(1, None), help="Epochs between looks at the error.")

    remembers: ClassVar = {"last_error": math.inf}

    def rule(self: Any, run: Any) -> None:
        if (run.epoch - self.since) % self.every == 0:
            if run.error > self.last_error:
                run.learning_rate *= 1 - self.step / 100
            self.last_error = run.error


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

    def attached(self, experiment: Any) -> None:
        if experiment.prepared.validation is None:
            raise ValueError(
                "EarlyStopping watches the validation error, but this experiment has no "
                "validation rows. Make it with validation=0.25, or with a Data for validation."
            )
        super().attached(experiment)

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
