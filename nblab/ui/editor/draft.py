"""The draft: what a Lab is building, and the experiment once it is whole."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nblab.events import Observable
from nblab.nets.flat import Problem
from nblab.nets.net import Net
from nblab.training.experiment import Experiment
from nblab.training.timeline import Bookmark
from nblab.ui.editor import locks, net_edits
from nblab.ui.editor.draft_checks import DraftChecker
from nblab.ui.editor.handover import Carried, Handover
from nblab.ui.editor.training_setup import Setup
from nblab.ui.editor.undo import REWIND, DraftState, UndoHistory, UndoStep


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
        self.file: Path | None = None
        """Where it is saved after every change, if anywhere."""
        self.panel: dict[str, Any] = {}
        """The Lab's own settings, such as its open views, which that file keeps too.

        It is replaced only when a file is opened."""
        self.path: tuple[str, ...] = ()
        """The nested layers that have been stepped into."""
        self.problems: list[Problem] = []
        self.lock = threading.RLock()
        self._history, self._checker = UndoHistory(), DraftChecker()
        self.undoable, self.redoable = self._history.undoable, self._history.redoable
        self._handover: Handover | None = None
        self._busy = False
        self._barred: Collection[str] = ()
        self._bookmark: Bookmark | None = None
        self._renamed: net_edits.Renaming = {}
        self._leave: Callable[[], None] = lambda: None
        self._leave_net = self.net.observe(self._on_event)
        if isinstance(thing, Experiment):
            self.adopt(thing)
        else:
            self._settle()
        self._known = self._state()

    @property
    def experiment(self) -> Experiment | None:
        return self._handover.experiment if self._handover else None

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
        self._rename({self.prefix + old: self.prefix + new for old, new in renamed.items()})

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
            before = self._known
            with self._working():
                try:
                    yield
                    locks.refuse_turning(self._barred, before.setup, self.setup)
                    opens, asked = self.experiment is not before.experiment, self.setup.optimizer
                    self._settle()
                except BaseException:
                    untrained = self._is_untrained_since(before)
                    self._go_back(before, self._bookmark if untrained else None)
                    raise
                self._enter(label, before, turned=asked is not before.setup.optimizer, opens=opens)
        self.emit("edited")

    def undo(self) -> None:
        self._travel(self.undoable, self.redoable)

    def redo(self) -> None:
        self._travel(self.redoable, self.undoable)

    def follow(self, label: str = "change made in Python") -> None:
        """Take up whatever Python has done to the experiment or the draft, as a step to undo."""
        with self.lock:
            if self._busy:
                return
            with self.experiment.lock if self.experiment else nullcontext(), self._working():
                before = self._take_up(self._known)
                same_setup = before.setup.changes_from(self.setup).keys() <= {"optimizer"}
                changed = label == REWIND or not (same_setup and before.has_same_net(self.net))
                if changed:
                    self._settle()
                    # A slider or an annealing plugin moves the rates all the time: that is no step.
                    self._enter(label, before.with_setup(optimizer=self.setup.optimizer))
                else:
                    self._known = self._state(before.net)
        if changed:
            self.emit("edited")

    def close(self) -> None:
        self._leave()
        self._leave_net()

    # The experiment's timeline calls these two.

    def before_a_change(self) -> None:
        assert self.experiment is not None
        timeline, kept = self.experiment.timeline, self._bookmark
        with self.experiment.lock:
            if kept is None or len(kept.present.journal) == len(timeline.journal):
                self._bookmark = timeline.bookmark()

    @contextmanager
    def rewinding(self) -> Iterator[None]:
        experiment = self.experiment
        assert experiment is not None
        if experiment.lock.mine:  # The draft's lock must not be taken after that one.
            yield
            return
        with self.lock:
            self.follow()
            with experiment.lock:
                bookmark = experiment.timeline.bookmark()
            yield
            self._bookmark = bookmark
            self.follow(REWIND)

    def _on_event(self, event: str) -> None:
        if event != "progress" and not (self._busy and event == "changed"):
            self.emit("stopped" if event == "stopped" else "outdated")

    @contextmanager
    def _working(self) -> Iterator[None]:
        self._busy = True
        try:
            yield
        finally:
            self._busy, self._bookmark, self._renamed = False, None, {}
            self._history.drop_abandoned(self.experiment)

    def _attach(self, experiment: Experiment | None) -> None:
        self._leave()
        self._handover, self._bookmark, self._leave = None, None, lambda: None
        if experiment is not None:
            self._handover = Handover(experiment, self._checker)
            cancel, experiment.timeline.watcher = experiment.observe(self._on_event), self

            def leave() -> None:
                cancel()
                if experiment.timeline.watcher is self:
                    experiment.timeline.watcher = None

            self._leave = leave

    def _rename(self, blocks: net_edits.Renaming) -> None:
        self._renamed = blocks
        if self._handover is not None:
            self._handover.rename(blocks)

    def _take_up(self, known: DraftState) -> DraftState:
        """Bring the draft up to date. Returns `known`, safe from what was edited in place."""
        if (handover := self._handover) is None:
            return known
        structure, setup = handover.structure, handover.setup
        if (data := handover.data_before_its_edit()) is not None and known.setup.data is setup.data:
            known = known.with_setup(data=data)
        handover.read()
        if handover.structure != structure:
            drawing, handover.carried = self.net.drawing, Carried()
            net_edits.become(self.net, handover.experiment.net)
            self.net.drawing = self.net.drawing or drawing
        self.change(**handover.setup.changes_from(setup))
        return known

    def _settle(self) -> None:
        """Find the draft's problems, and hand over as much of it as can be."""
        if self._handover is not None:
            self.problems = self._handover.give(self.net, self.setup)
        elif not (problems := self._checker.problems(self.net, self.setup)):
            made = self.setup.start(self.net)
            self.problems = [made] if isinstance(made, Problem) else []
            self._attach(None if isinstance(made, Problem) else made)
        else:
            self.problems = problems
        if self._handover is not None:  # It fills in what was left open, and plugins turn knobs.
            in_force = self._handover.setup
            self.change(optimizer=in_force.optimizer, monitors=in_force.monitors)

    def _state(self, net: Net | None = None) -> DraftState:
        """`net` is a copy of the draft's, if one is at hand."""
        held = net or self.net.copy(), self.setup, self.file
        if (handover := self._handover) is None:
            return DraftState(*held, None, None, self.setup.changes_from(Setup()), Carried())
        place = handover.experiment.timeline.place
        unfinished = self.setup.changes_from(handover.setup)
        return DraftState(*held, handover.experiment, place, unfinished, handover.carried)

    def _step(self, label: str, before: DraftState, *, turned: bool, opens: bool) -> UndoStep:
        """From `before` to now. Unless the step `turned` them, the rates are no part of it."""
        after = self._known = self._state()
        if not turned and type(before.setup.optimizer) is type(after.setup.optimizer):
            before = before.with_setup(optimizer=after.setup.optimizer)
        return UndoStep(label, before, after, self._bookmark, self._renamed, opens)

    def _enter(
        self, label: str, before: DraftState, *, turned: bool = False, opens: bool = False
    ) -> None:
        step = self._step(label, before, turned=turned, opens=opens)
        if label == REWIND or step.before.differs_from(step.after):
            self._history.enter(step)

    def _is_untrained_since(self, state: DraftState) -> bool:
        experiment = self.experiment
        if experiment is None or experiment is not state.experiment or state.place is None:
            return False
        return not experiment.running and experiment.steps == state.place.steps

    def _go_back(self, state: DraftState, bookmark: Bookmark | None) -> None:
        """To all of `state`. With a bookmark, the experiment is taken back, and not edited."""
        is_other = state.experiment is not self.experiment
        if is_other:
            self._attach(state.experiment)
        self.file, self.setup = state.file, state.setup
        if (handover := self._handover) is not None:
            if bookmark is not None:
                handover.experiment.go_to(bookmark)
                handover.read()
            if is_other or bookmark is not None:
                self.setup = replace(handover.setup, **state.unfinished)
            handover.carried = state.carried
        net_edits.become(self.net, state.net)
        self._settle()

    def _revert(self, step: UndoStep) -> None:
        """Edit back what the step changed, and keep what has been learned since."""
        self.setup = step.reverted(self.setup)
        if not step.before.has_same_net(step.after.net):
            net_edits.become(self.net, step.before.net)
        if (handover := self._handover) is not None:
            handover.rename(self._renamed)
            if step.bookmark is not None and step.before.experiment is handover.experiment:
                handover.carried = replace(handover.carried, earlier=step.bookmark.present.state)
        self._settle()

    def _travel(self, source: list[UndoStep], destination: list[UndoStep]) -> None:
        with self.lock:
            self.follow()
            if not source:
                return
            step, now, experiment = source[-1], self._known, self.experiment
            exact = step.is_exact(experiment)
            if step.label == REWIND and not exact:  # A run from there is just starting.
                return
            self._refuse_barred(step, exact=exact)
            # The step that completed the net goes without taking a trained experiment with it.
            swaps = step.before.experiment is not step.after.experiment and (
                step.opens or experiment is None or not experiment.editor.has_own_weights
            )
            with self._working():
                source.pop()
                self._renamed = {new: old for old, new in step.renamed.items()}
                try:
                    if exact:
                        self.before_a_change()
                    if exact or swaps:
                        self._go_back(step.before, step.bookmark if exact else None)
                    else:
                        self._revert(step)
                finally:
                    turned = "optimizer" in step.before.setup.changes_from(step.after.setup)
                    destination.append(self._step(step.label, now, turned=turned, opens=step.opens))
        self.emit("edited")

    def _refuse_barred(self, step: UndoStep, *, exact: bool) -> None:
        wanted = step.reverted(self.setup)
        if step.label == REWIND:
            if "Timeline" in self._barred:
                raise ValueError("Timeline is locked in this Lab.")
            return
        if exact and step.bookmark is not None:
            wanted = replace(wanted, optimizer=step.bookmark.present.state.config.optimizer)
        locks.refuse_turning(self._barred, self.setup, wanted)

    def __repr__(self) -> str:
        return f"<Draft: {self.problems[0].text if self.problems else repr(self.experiment)}>"
