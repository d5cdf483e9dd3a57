"""The draft: what a Lab is building, the experiment once it is whole, and undo."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nblab.data import Data
from nblab.events import Observable
from nblab.nets.flat import Problem
from nblab.nets.net import Net
from nblab.training.experiment import Experiment
from nblab.ui.editor import locks, net_edits
from nblab.ui.editor import training_setup as setups
from nblab.ui.editor.draft_checks import DraftChecker
from nblab.ui.editor.training_setup import Setup

MOST_STEPS = 200
_FEW_CELLS = 200_000
_FITTED = ("data", "validation", "loss")  # These suit one net, so they are handed over with it.


@dataclass
class UndoStep:
    """One thing to undo: the values to put back, and the weights that went with them."""

    label: str
    values: dict[str, Any]
    weights: dict[str, np.ndarray] = field(default_factory=dict)


class Draft(Observable):
    """Holds a draft, `net` and `setup`, that may be half-built, and keeps `experiment` in step.

    Each time the draft is whole it is handed to the experiment by the public setters. Until then
    the experiment keeps its last whole net, so a run goes on while a layer is being wired in.
    What Python does to the experiment is taken up by `follow`.

    Emits "edited" when the draft has changed, and "outdated", from any thread, when `follow` may
    have something to take up.
    """

    def __init__(self, thing: Experiment | Net | None = None) -> None:
        self.net = thing if isinstance(thing, Net) else Net()
        self.setup = Setup()
        self.experiment: Experiment | None = None
        self.file: Path | None = None
        """Where it is saved after every change, if anywhere."""
        self.path: tuple[str, ...] = ()
        """The nested layers that have been stepped into."""
        self.problems: list[Problem] = []
        self.owed: dict[str, np.ndarray] = {}
        """Weights that the next whole net is to be given, where they fit."""
        self.lock = threading.RLock()
        self.undoable: deque[UndoStep] = deque(maxlen=MOST_STEPS)
        self.redoable: list[UndoStep] = []
        self._checker = DraftChecker()
        self._busy = False
        self._barred: Collection[str] = ()
        self._lost: dict[str, np.ndarray] = {}
        self._leave: Callable[[], None] = lambda: None
        self._leave_net = self.net.observe(self._on_event)
        self._agreed: tuple[Any, Setup] = None, self.setup
        if isinstance(thing, Experiment):
            self.adopt(thing)
        else:
            self._settle()
        self._known = self._state()

    @property
    def here(self) -> Net:
        """The net on the canvas: the draft, or the one that has been stepped into."""
        net = self.net
        for depth, name in enumerate(self.path):
            if (inner := getattr(net.block(name), "inner", None)) is None:
                self.path = self.path[:depth]
                break
            net = inner
        return net

    @property
    def prefix(self) -> str:
        """What the full names of the blocks on the canvas start with."""
        return "".join(f"{name}/" for name in self.path)

    def change(self, **fields: Any) -> None:
        """Replace fields of the set-up."""
        self.setup = replace(self.setup, **fields)

    def adopt(self, experiment: Experiment | None) -> None:
        """Start from this experiment, or from nothing."""
        self._attach(experiment)
        net_edits.become(self.net, experiment.net if experiment else Net())
        self.setup, self.path = Setup.of(experiment) if experiment else Setup(), ()
        self._settle()

    def weights(self) -> dict[str, np.ndarray]:
        """The experiment's, or none while it has no whole net."""
        with suppress(ValueError):
            return dict(self.experiment.weights) if self.experiment else {}
        return {}

    def carry_weights(self, renamed: net_edits.Renaming) -> None:
        """Have what these blocks of the canvas learned go with them, under their new names."""
        if self.experiment is not None and self.experiment.steps:
            full = {self.prefix + old: self.prefix + new for old, new in renamed.items()}
            for name, values in (self.weights() | self.owed).items():
                if (new := net_edits.weights_name(name, full)) is not None:
                    self.owed[new] = values

    @contextmanager
    def barring(self, names: Collection[str]) -> Iterator[None]:
        """Inside, no step may turn a knob among these. Labs with other locks may share a draft."""
        with self.lock:
            before, self._barred = self._barred, names
            try:
                yield
            finally:
                self._barred = before

    @contextmanager
    def doing(self, label: str) -> Iterator[None]:
        """All that is done inside is one step to undo. If it raises, nothing has changed."""
        with self.lock:
            self.follow()
            self._busy, self._lost, owed = True, {}, dict(self.owed)
            try:
                yield
                locks.refuse_turning(self._barred, self._known["setup"], self.setup)
                self._settle()
            except BaseException:
                self.owed = owed
                self._restore(self._known)
                raise
            finally:
                self._busy = False
            self._enter(label)
        self.emit("edited")

    def undo(self) -> None:
        self._travel(self.undoable, self.redoable)

    def redo(self) -> None:
        self._travel(self.redoable, self.undoable)

    def follow(self) -> None:
        """Take up whatever Python has done to the experiment or the draft, as a step to undo."""
        with self.lock:
            if self._busy:
                return
            self._busy, self._lost = True, {}
            try:
                self._take_up()
                if changed := self._differences(self._known).keys() - {"optimizer"}:
                    self._settle()
            finally:
                self._busy = False
            # A slider or an annealing plugin moves the rates all the time: that is no step.
            self._known["setup"] = replace(self._known["setup"], optimizer=self.setup.optimizer)
            if changed:
                self._enter("change made in Python")
        if changed:
            self.emit("edited")

    def close(self) -> None:
        self._leave()
        self._leave_net()

    def _on_event(self, event: str) -> None:
        if event != "progress" and not (self._busy and event == "changed"):
            self.emit("stopped" if event == "stopped" else "outdated")

    def _attach(self, experiment: Experiment | None) -> None:
        self._leave()
        self.experiment = experiment
        if experiment is not None:
            self._leave = experiment.observe(self._on_event)
            self._agree()

    def _agree(self) -> None:
        assert self.experiment is not None
        self._agreed = net_edits.structure(self.experiment.net), Setup.of(self.experiment)

    def _take_up(self) -> None:
        if self.experiment is None:
            return
        net_was, setup_was = self._agreed
        with self.experiment.lock:
            self._agree()
            if self._agreed[0] != net_was:
                drawing = self.net.drawing
                net_edits.become(self.net, self.experiment.net)
                self.net.drawing = self.net.drawing or drawing
        self.change(**self._agreed[1].changes_from(setup_was))

    def _settle(self) -> None:
        """Find the draft's problems, and hand over as much of it as can be."""
        experiment, setup = self.experiment, self.setup
        if experiment is None:
            self.problems = self._checker.problems(self.net, setup)
            if not self.problems:
                made = setup.start(self.net)
                self.problems = [made] if isinstance(made, Problem) else []
                self._attach(None if isinstance(made, Problem) else made)
                self._take_up_optimizer()
            return
        changes = setup.changes_from(self._agreed[1])
        try:
            if "optimizer" in changes:
                setups.hand_over_optimizer(experiment, setup.optimizer)
            if "monitors" in changes:
                setups.hand_over_monitors(experiment, setup.monitors)
            self._settle_net(experiment, {n: changes[n] for n in _FITTED if n in changes})
        finally:
            self._agree()
        self._take_up_optimizer()
        net_edits.copy_drawing(experiment.net, self.net)

    def _take_up_optimizer(self) -> None:
        """A new output layer may have brought its own."""
        theirs = self._agreed[1].optimizer
        if self.experiment is not None and type(theirs) is not type(self.setup.optimizer):
            self.change(optimizer=theirs)

    def _settle_net(self, experiment: Experiment, changes: dict[str, Any]) -> None:
        same = not changes and net_edits.structure(self.net) == self._agreed[0]
        if same and not self._refusal(experiment):
            self.problems, self.net.ends = [], experiment.net.ends
            return
        self.problems = self._checker.problems(self.net, self.setup) or self._trial(changes)
        if self.problems:
            return
        with experiment.lock:  # So that whatever differs afterwards was done by this edit.
            self._hand_over(experiment, changes)

    def _hand_over(self, experiment: Experiment, changes: dict[str, Any]) -> None:
        setups.hand_over_names(experiment, self.net)
        before = self.weights()
        if not changes:
            setups.hand_over_net(experiment, self.net)
        elif net_edits.structure(self.net) == net_edits.structure(experiment.net):
            experiment.set(**changes)
        else:
            experiment.set(net=self.net, **changes)
        self.problems, after = self._refusal(experiment), self.weights()
        self._lost |= _missing(before, after)
        for name, fresh in after.items():
            owed = self.owed.get(name, fresh)
            if owed.shape == fresh.shape and not np.array_equal(owed, fresh):
                experiment.weights[name] = owed
        self.owed = {}

    @staticmethod
    def _refusal(experiment: Experiment) -> list[Problem]:
        try:
            _ = experiment.weights
        except ValueError as refusal:
            return [Problem(str(refusal), (" teacher",))]
        return []

    def _trial(self, changes: dict[str, Any]) -> list[Problem]:
        """Try the draft in an experiment of its own, where that is worth its time."""
        data, experiment = self.setup.data, self.experiment
        assert experiment is not None
        cheap = isinstance(data, Data) and len(data) * len(data.header) <= _FEW_CELLS
        risky = experiment.running or setups.outline(self.net) != setups.outline(experiment.net)
        worth = changes or (cheap and risky)
        tried = replace(self.setup, monitors=()).start(self.net) if worth else None
        return [tried] if isinstance(tried, Problem) else []

    def _state(self) -> dict[str, Any]:
        held = {name: getattr(self, name) for name in ("setup", "experiment", "file")}
        return held | {"net": self.net.copy()}

    def _differences(self, state: dict[str, Any]) -> dict[str, Any]:
        """Those of the values in `state` that are not the present ones."""
        found: dict[str, Any] = state["setup"].changes_from(self.setup)
        found |= {n: state[n] for n in ("experiment", "file") if state[n] != getattr(self, n)}
        looks = [(net_edits.structure(n), net_edits.drawings(n)) for n in (state["net"], self.net)]
        return found | ({"net": state["net"]} if looks[0] != looks[1] else {})

    def _enter(self, label: str) -> None:
        if values := self._differences(self._known):
            self.undoable.append(UndoStep(label, values, self._lost))
            self.redoable.clear()
            self._known = self._state()

    def _restore(self, values: dict[str, Any]) -> None:
        if values.get("experiment", self.experiment) is not self.experiment:
            self._attach(values["experiment"])
        self.file, self.setup = values.get("file", self.file), values.get("setup", self.setup)
        self.change(**{name: values[name] for name in vars(self.setup) if name in values})
        if "net" in values:
            net_edits.become(self.net, values["net"])
        self._settle()

    def _travel(self, source: Any, destination: Any) -> None:
        with self.lock:
            self.follow()
            if not source:
                return
            values = self._within_locks(source[-1].values)
            step: UndoStep = source.pop()
            self._busy, self._lost = True, {}
            self.owed |= step.weights
            try:
                self._restore(values)
            finally:
                self._busy = False
                destination.append(UndoStep(step.label, self._differences(self._known), self._lost))
                self._known = self._state()
        self.emit("edited")

    def _within_locks(self, values: dict[str, Any]) -> dict[str, Any]:
        """A step holds a whole optimizer, with the rates of its time."""
        wanted = replace(self.setup, **{n: values[n] for n in vars(self.setup) if n in values})
        wanted = locks.left_alone(self._barred, self.setup, wanted)
        locks.refuse_turning(self._barred, self.setup, wanted)
        return values | ({"optimizer": wanted.optimizer} if "optimizer" in values else {})

    def __repr__(self) -> str:
        return f"<Draft: {self.problems[0].text if self.problems else repr(self.experiment)}>"


def _missing(these: dict[str, np.ndarray], those: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays of `these` that `those` lacks, or has with other values."""
    return {n: a for n, a in these.items() if n not in those or not np.array_equal(those[n], a)}
