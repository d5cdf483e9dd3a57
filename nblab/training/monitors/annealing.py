"""Monitors that lower the learning rate as a run goes on. Each has a horizon of its own."""

import math
import numbers
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from nblab.blocks.optimizers import SGD
from nblab.options import Option
from nblab.training.monitors.monitor import CompiledMonitor, Monitor

_SGD_SLOWNESS = 4  # SGD needs about this many steps for one of an adaptive optimizer's.


def _first_and_last(value: Any, below: float = 3e38) -> tuple[float, float]:
    pair = isinstance(value, tuple | list) and len(value) == 2
    if not pair or not all(
        isinstance(end, numbers.Real) and 0 <= float(end) < below for end in value
    ):
        limit = " and below 1" if below == 1 else ""
        raise ValueError(f"a first and a last value such as (0.5, 0.1), each at least 0{limit}")
    return float(value[0]), float(value[1])


class Duration(Option[Any]):
    """A number of epochs. Left at None, it is set to about `steps` steps when its plugin is used.

    A net needs about as many steps on a small table as on a large one, so no fixed number of
    epochs suits both.
    """

    def __init__(self, help: str, *, steps: int, least: int) -> None:
        usual = (
            f"By default {steps:,} steps, or {_SGD_SLOWNESS * steps:,} of SGD; {least} at least."
        )
        super().__init__(None, kind=int, range=(1, None), help=f"{help} {usual}")
        self.steps, self.least = steps, least

    def suited_to(self, experiment: Any) -> int:
        steps = self.steps * (_SGD_SLOWNESS if isinstance(experiment.optimizer, SGD) else 1)
        epochs = steps / (experiment.steps_per_epoch or steps)
        return max(self.least, int(float(f"{epochs:.2g}")))


class Annealing(CompiledMonitor, abstract=True):
    """Fills in, as it is attached, the durations that were left open."""

    def take_up(self, experiment: Any, others: Sequence[Monitor]) -> None:
        for name, option in self.options.items():
            if isinstance(option, Duration) and getattr(self, name) is None:
                self.assign({name: option.suited_to(experiment)})
        super().take_up(experiment, others)


class Interpolation(Annealing, abstract=True):
    """Moves the learning rate and the momentum from a first to a last value, then holds them."""

    learning_rate: Option[tuple[float, float] | None] = Option(
        None,
        kind=tuple,
        convert=_first_and_last,
        help="The first and the last learning rate. With no momentum either, the present rate and "
        "a tenth of it.",
    )
    momentum: Option[tuple[float, float] | None] = Option(
        None,
        kind=tuple,
        convert=lambda value: _first_and_last(value, below=1),
        help="The first and the last momentum.",
    )
    epochs = Duration("Epochs from the first values to the last.", steps=25_000, least=100)

    curved: ClassVar[bool]

    def rule(self: Any, run: Any) -> None:
        done = run.epoch - self.since
        stage = done // self.every
        if done % self.every == 0 and stage <= self.last_stage:
            share = stage / self.last_stage
            if self.curved:
                # (1 - cos(π share)) / 2 by its series, since each system rounds `cos` its own way.
                angle, series = math.pi * share, 1.0
                for n in range(32, 2, -2):
                    series = 1 - series * angle * angle / (n * (n - 1))
                share = min(series * angle * angle / 4, 1.0) if share < 1 else 1.0
            if self.first_rate >= 0:
                run.learning_rate = (1 - share) * self.first_rate + share * self.last_rate
            if self.first_momentum >= 0:
                run.momentum = (1 - share) * self.first_momentum + share * self.last_momentum

    @property
    def _length(self) -> int:
        """Until its epochs are known, its schedule counts in per cent of them."""
        return int(self.epochs or 100)

    @property
    def last_stage(self) -> int:
        return max(1, (self._length - 1) // self.every)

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
        done = np.unique(np.linspace(0, 1.1 * max(self._length, self.every), points).astype(int))
        rates = [self.rates(each) for each in done.tolist()]
        named = {name: np.array([each[name] for each in rates]) for name in rates[0]}
        return {"epoch": self.since + done + 1, **named}

    def attached(self, experiment: Any) -> None:
        if not (self.learning_rate or self.momentum) and self.state is None:
            rate = experiment.learning_rate
            self.assign({"learning_rate": (rate, float(f"{rate / 10:.3g}"))})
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


class StepAnnealing(Annealing):
    """Multiplies the learning rate by a factor at regular intervals."""

    factor = Option(0.5, range=(0, 1), help="What the learning rate is multiplied by.")
    every = Duration("Epochs between cuts.", steps=10_000, least=10)

    def rule(self: Any, run: Any) -> None:
        if (run.epoch - self.since) % self.every == 0:
            run.learning_rate *= self.factor


class DynamicAnnealing(Annealing):
    """Lowers the learning rate whenever the error has risen."""

    step = Option(5.0, range=(0, 100), help="Per cent taken off the learning rate.")
    every = Duration("Epochs between looks at the error.", steps=500, least=10)

    remembers: ClassVar = {"last_error": math.inf}

    def rule(self: Any, run: Any) -> None:
        if (run.epoch - self.since) % self.every == 0:
            if run.error > self.last_error:
                run.learning_rate *= 1 - self.step / 100
            self.last_error = run.error
