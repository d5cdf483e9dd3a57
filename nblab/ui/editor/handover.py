"""Hands a draft to its experiment by the calls that a user would make, and reads changes back."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from nblab.blocks.block import Placed
from nblab.blocks.optimizers import Optimizer
from nblab.data import Data
from nblab.nets.flat import Problem
from nblab.nets.nested import Nested
from nblab.nets.net import Net
from nblab.training.experiment import Experiment
from nblab.training.monitors.monitor import Monitor
from nblab.training.sources import pinned
from nblab.training.state import Snapshot
from nblab.ui.editor import net_edits
from nblab.ui.editor.draft_checks import DraftChecker
from nblab.ui.editor.training_setup import Setup, differing, monitor_id

_FEW_CELLS = 200_000
_FITTED = ("data", "validation", "loss")  # These suit one net, so they are handed over with it.


@dataclass(frozen=True)
class Carried:
    """What the next whole net is to get of the weights, besides those that keep their names."""

    renamed: dict[str, str] = field(default_factory=dict)
    """From an array's name in the experiment to its name in the draft."""
    earlier: Snapshot | None = None
    """It has the weights of the units that Undo is bringing back."""


class Handover:
    """`setup` and `structure` are the experiment's, as they were when last read."""

    def __init__(self, experiment: Experiment, checker: DraftChecker) -> None:
        self.experiment, self._checker = experiment, checker
        self.carried = Carried()
        self.read()

    def read(self) -> None:
        experiment = self.experiment
        with experiment.lock:
            self.structure, self.setup = net_edits.structure(experiment.net), Setup.of(experiment)
            self._pinned = experiment.trainer.config.sources["data"]

    def data_before_its_edit(self) -> Any:
        """If a plugin of the data was edited in place since `read`, a copy as it was. Else None."""
        is_same = self.experiment.data is self.setup.data
        was_set = self.experiment.trainer.config.sources["data"] is not self._pinned
        return pinned(self._pinned) if is_same and was_set else None

    def rename(self, blocks: net_edits.Renaming) -> None:
        """Have the weights of these blocks of the draft follow them to their new names."""
        renamed = {}
        for name in self.experiment.trainer.built.model.plan.arrays:
            in_draft = self.carried.renamed.get(name, name)
            if (new := net_edits.weights_name(in_draft, blocks) or in_draft) != name:
                renamed[name] = new
        self.carried = replace(self.carried, renamed=renamed)

    def give(self, net: Net, setup: Setup) -> list[Problem]:
        """Hand over as much as can be. Returns what keeps the rest back."""
        experiment, changes = self.experiment, setup.changes_from(self.setup)
        try:
            if "optimizer" in changes:
                _set_optimizer(experiment, setup.optimizer)
            if "monitors" in changes:
                _set_monitors(experiment, setup.monitors)
            problems = self._give_net(net, setup, {n: changes[n] for n in _FITTED if n in changes})
        finally:
            self.read()
        net_edits.copy_drawing(experiment.net, net)
        if not problems:
            self.carried = Carried()
        return problems

    def _give_net(self, net: Net, setup: Setup, changes: dict[str, Any]) -> list[Problem]:
        experiment = self.experiment
        if not changes and net_edits.structure(net) == self.structure and not self._refusal():
            net.ends = experiment.net.ends
            return []
        if problems := self._checker.problems(net, setup) or self._trial(net, setup, changes):
            return problems
        with experiment.lock:
            _set_names(experiment, net)
            arrays, earlier = experiment.trainer.built.model.plan.arrays, self.carried.earlier
            renamed = {old: new for old, new in self.carried.renamed.items() if old in arrays}
            restoring: AbstractContextManager[None] = nullcontext()
            if not experiment.editor.has_own_weights:
                renamed = {}
            elif earlier is not None:
                restoring = experiment.editor.restoring_dropped(earlier, renamed)
            with restoring:
                if not (changes or renamed):
                    _set_net(experiment, net)
                elif net_edits.structure(net) == net_edits.structure(experiment.net):
                    experiment.set(**changes)
                else:
                    experiment.set(net=net, **changes, renamed=renamed)
            return self._refusal()

    def _refusal(self) -> list[Problem]:
        try:
            _ = self.experiment.predictor.model
        except ValueError as refusal:
            return [Problem(str(refusal), (" teacher",))]
        return []

    def _trial(self, net: Net, setup: Setup, changes: dict[str, Any]) -> list[Problem]:
        """Try the draft in an experiment of its own, where that is worth its time."""
        data, experiment = setup.data, self.experiment
        cheap = isinstance(data, Data) and len(data) * len(data.header) <= _FEW_CELLS
        risky = experiment.running or _outline(net) != _outline(experiment.net)
        worth = changes or (cheap and risky)
        tried = replace(setup, monitors=()).start(net) if worth else None
        return [tried] if isinstance(tried, Problem) else []


def _set_optimizer(experiment: Experiment, optimizer: Optimizer) -> None:
    if type(optimizer) is not type(experiment.optimizer):
        experiment.optimizer = optimizer
    elif changes := differing(optimizer, experiment.optimizer):
        experiment.optimizer.set(**changes)


def _set_monitors(experiment: Experiment, monitors: tuple[Monitor, ...]) -> None:
    """Those that stay keep what they remember."""
    wanted = {monitor_id(monitor): monitor for monitor in monitors}
    for attached in experiment.plugins:
        if monitor_id(attached) not in wanted:
            experiment.remove(attached)
    present = {monitor_id(monitor): monitor for monitor in experiment.plugins}
    for key, monitor in wanted.items():
        changes = differing(monitor, present[key]) if key in present else {}
        if key not in present or any(map(callable, changes.values())):
            experiment.use(monitor.copy())
        elif changes:
            present[key].set(**changes)


def _set_names(experiment: Experiment, net: Net) -> None:
    """Weights go by name, so a block that was renamed must be renamed there too to keep its own."""
    live = experiment.net
    if experiment.steps and _outline(live) == _outline(net):
        pairs = zip(_blocks(net), _blocks(live), strict=True)
        renamed = [(wanted, present) for wanted, present in pairs if wanted.name != present.name]
        if len(renamed) == 1:
            renamed[0][1].name = renamed[0][0].name


def _set_net(experiment: Experiment, net: Net) -> None:
    """As a user would type it: once training has begun, by setting one block's options if that
    is all. Before then a whole net reads better, since the code needs only the last one."""
    live = experiment.net
    if experiment.steps and _outline(live) == _outline(net):
        pairs = zip(_blocks(net), _blocks(live), strict=True)
        edited = [(a, b) for a, b in pairs if net_edits.described(a) != net_edits.described(b)]
        if len(edited) == 1 and not isinstance(edited[0][0], Nested):
            wanted, present = edited[0]
            if changes := differing(wanted, present).keys() - {"name"}:
                present.set(**{name: getattr(wanted, name) for name in changes})
    if net_edits.structure(live) != net_edits.structure(net):
        experiment.net = net


def _blocks(net: Net) -> list[Placed]:
    return [*net.layers, *(link.synapse for link in net.links)]


def _outline(net: Net) -> list[Any]:
    """Equal for nets that differ only in their blocks' options and names."""
    place = {layer: number for number, layer in enumerate(net.layers)}
    wiring = [(place[link.source], place[link.target]) for link in net.links]
    return [wiring, [place[each] for each in net.marked], [type(each) for each in _blocks(net)]]
