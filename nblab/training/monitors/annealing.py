"""Monitors that lower the learning rate as a run goes on. Each has a horizon of its own."""

import math
import numbers
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from nblab.options import Option
from nblab.training.monitors.monitor import CompiledMonitor


def _first_and_last(value: Any, below: float = 3e38) -> tuple[float, float]:
    pair = isinstance(value, tuple | list) and len(value) == 2
    if not pair or not all(
        isinstance(end, numbers.Real) and 0 <= float(end) < below for end in value
    ):
        limit = " and below 1" if below == 1 else ""
        raise ValueError(f"a first and a last value such as (0.5, 0.1), each at least 0{limit}")
    return float(value[0]), float(value[1])


class Interpolation(CompiledMonitor, abstract=True):
    """Moves the learning rate and the momentum from a first to a last value, then holds them."""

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

    curved: ClassVar[bool]

    def rule(self: Any, run: Any) -> None:
        done = run.epoch - self.since
        stage = done // self.every
        if done % self.every == 0 and stage <= self.last_stage:
            share = stage / self.last_stage
            if self.curved:
                share = (1 - math.cos(math.pi * share)) / 2
            if self.first_rate >= 0:
                run.learning_rate = (1 - share) * self.first_rate + share * self.last_rate
            if self.first_momentum >= 0:
                run.momentum = (1 - share) * self.first_momentum + share * self.last_momentum

    @property
    def last_stage(self) -> int:
        return max(1, (self.epochs - 1) // self.every)

    def told(self) -> dict[str, float]:
        unused = (-1.0, -1.0)
        ends = *(self.learning_rate or unused), *(self.momentum or unused)
        names = "first_rate", "last_rate", "first_momentum", "last_momentum"
        shape = {"last_stage": self.last_stage, "curved": self.curved}
        return super().told() | dict(zip(names, ends, strict=True)) | shape

    def rates(self, done: int) -> dict[str, float]:
        """The rates that its rule has set once `done` of its epochs are finished."""
        last_change = min(done // self.every, self.last_stage) * self.every
        run = SimpleNamespace(epoch=self.since + last_change)
        type(self).rule(SimpleNamespace(**self.told()), run)
        return {name: value for name, value in vars(run).items() if name != "epoch"}

    def schedule(self, points: int = 500) -> dict[str, np.ndarray]:
        """The rates in force during each "epoch", to a little past the end of the slope."""
        done = np.unique(np.linspace(0, 1.1 * max(self.epochs, self.every), points).astype(int))
        rates = [self.rates(each) for each in done.tolist()]
        named = {name: np.array([each[name] for each in rates]) for name in rates[0]}
        return {"epoch": self.since + done + 1, **named}

    def attached(self, experiment: Any) -> None:
        if not (self.learning_rate or self.momentum):
            raise ValueError(
                f"{type(self).__name__} has nothing to move. Give it learning_rate=(first, last), "
                "momentum=(first, last) or both."
            )
        experiment.optimizer.set(**self.rates(experiment.epoch - self.since))


class LinearAnnealing(Interpolation):
    """Moves the learning rate and the momentum in a straight line, then holds them."""

    curved = False


class CosineAnnealing(Interpolation):
    """Moves the learning rate and the momentum along half a cosine, then holds them."""

    curved = True


class StepAnnealing(CompiledMonitor):
    """Multiplies the learning rate by a factor at regular intervals."""

    factor = Option(0.5, range=(0, 1), help="What the learning rate is multiplied by.")
    every = Option(10, range=(1, None), help="Epochs between steps.")

    def rule(self: Any, run: Any) -> None:
        if (run.epoch - self.since) % self.every == 0:
            run.learning_rate *= self.factor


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
