"""All that an experiment needs besides its net."""

from dataclasses import dataclass, field
from typing import Any

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Adam, Optimizer
from nblab.nets.flat import Problem
from nblab.nets.net import Net
from nblab.options import Part
from nblab.training.experiment import Experiment
from nblab.training.monitors.monitor import Monitor
from nblab.ui.editor import net_edits


def monitor_id(monitor: Monitor) -> str:
    """An experiment has one monitor of each class and name."""
    return f"monitor:{type(monitor).__name__}:{monitor.name or ''}"


@dataclass(frozen=True, eq=False)
class Setup:
    """Its parts are descriptions that belong to no experiment, and are replaced, never changed."""

    data: Any = None
    validation: Any = "auto"
    loss: Loss | None = None
    optimizer: Optimizer = field(default_factory=Adam)
    monitors: tuple[Monitor, ...] = ()

    @classmethod
    def of(cls, experiment: Experiment) -> "Setup":
        loss = experiment.trainer.config.loss
        monitors = tuple(monitor.copy() for monitor in experiment.plugins)
        optimizer = experiment.optimizer.copy()
        return cls(
            experiment.data, experiment.validation, loss and loss.copy(), optimizer, monitors
        )

    def changes_from(self, other: "Setup") -> dict[str, Any]:
        """Those of its fields that differ from `other`'s."""
        mine, theirs = vars(self), vars(other)
        return {name: mine[name] for name in mine if _mark(mine[name]) != _mark(theirs[name])}

    def start(self, net: Net) -> Experiment | Problem:
        """A new experiment, or what stands in its way."""
        culprit = " teacher"
        chosen = self.optimizer if "optimizer" in self.changes_from(Setup()) else None
        try:
            made = Experiment(
                net, self.data, optimizer=chosen, loss=self.loss, validation=self.validation
            )
            for monitor in self.monitors:
                culprit = f" {monitor_id(monitor)}"
                made.use(monitor.copy())
        except ValueError as refusal:
            return Problem(str(refusal), (culprit,))
        return made


def _mark(value: Any) -> Any:
    if isinstance(value, Part):
        return net_edits.described(value)
    if isinstance(value, tuple):
        return {monitor_id(each): _mark(each) for each in value}
    return value if isinstance(value, str | float | int) else id(value)


def differing(wanted: Part, present: Part) -> dict[str, Any]:
    """Those options of `wanted` that have another value in `present`."""
    return {name: v for name, v in wanted.settings().items() if v != present.settings()[name]}
