"""All that an experiment needs besides its net, and how it is handed to one."""

from dataclasses import dataclass, field
from typing import Any

from nblab.blocks.block import Placed
from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Adam, Optimizer
from nblab.nets.flat import Problem
from nblab.nets.nested import Nested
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


def _differing(wanted: Part, present: Part) -> dict[str, Any]:
    return {name: v for name, v in wanted.settings().items() if v != present.settings()[name]}


def hand_over_optimizer(experiment: Experiment, optimizer: Optimizer) -> None:
    if type(optimizer) is not type(experiment.optimizer):
        experiment.optimizer = optimizer
    elif changes := _differing(optimizer, experiment.optimizer):
        experiment.optimizer.set(**changes)


def hand_over_monitors(experiment: Experiment, monitors: tuple[Monitor, ...]) -> None:
    """Those that stay keep what they remember."""
    wanted = {monitor_id(monitor): monitor for monitor in monitors}
    for attached in experiment.plugins:
        if monitor_id(attached) not in wanted:
            experiment.remove(attached)
    present = {monitor_id(monitor): monitor for monitor in experiment.plugins}
    for key, monitor in wanted.items():
        changes = _differing(monitor, present[key]) if key in present else {}
        if key not in present or any(map(callable, changes.values())):
            experiment.use(monitor.copy())
        elif changes:
            present[key].set(**changes)


def hand_over_names(experiment: Experiment, net: Net) -> None:
    """Weights go by name, so a block that was renamed must be renamed there too to keep its own."""
    live = experiment.net
    if experiment.steps and outline(live) == outline(net):
        pairs = zip(_blocks(net), _blocks(live), strict=True)
        renamed = [(wanted, present) for wanted, present in pairs if wanted.name != present.name]
        if len(renamed) == 1:
            renamed[0][1].name = renamed[0][0].name


def hand_over_net(experiment: Experiment, net: Net) -> None:
    """As a user would type it: once training has begun, by setting one block's options if that
    is all. Before then a whole net reads better, since the code needs only the last one."""
    live = experiment.net
    if experiment.steps and outline(live) == outline(net):
        pairs = zip(_blocks(net), _blocks(live), strict=True)
        differing = [(a, b) for a, b in pairs if net_edits.described(a) != net_edits.described(b)]
        if len(differing) == 1 and not isinstance(differing[0][0], Nested):
            wanted, present = differing[0]
            if changes := _differing(wanted, present).keys() - {"name"}:
                present.set(**{name: getattr(wanted, name) for name in changes})
    if net_edits.structure(live) != net_edits.structure(net):
        experiment.net = net


def _blocks(net: Net) -> list[Placed]:
    return [*net.layers, *(link.synapse for link in net.links)]


def outline(net: Net) -> list[Any]:
    """Equal for nets that differ only in their blocks' options and names."""
    place = {layer: number for number, layer in enumerate(net.layers)}
    wiring = [(place[link.source], place[link.target]) for link in net.links]
    return [wiring, [place[each] for each in net.marked], [type(each) for each in _blocks(net)]]
