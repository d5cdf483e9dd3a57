"""The steps that Undo and Redo take, each tied to a place on the experiment's timeline.

While nothing has been trained since a step, undoing it takes the timeline back, and leaves no trace
in the journal. After training, it is a new edit that keeps what was learned.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nblab.nets.net import Net
from nblab.training.experiment import Experiment
from nblab.training.journal import Place
from nblab.training.snapshots import size_of
from nblab.training.timeline import Bookmark
from nblab.ui.editor import net_edits
from nblab.ui.editor.handover import Carried
from nblab.ui.editor.training_setup import Setup, differing

MOST_STEPS = 200
MOST_BYTES = 256_000_000
REWIND = "rewind"


@dataclass(frozen=True, eq=False)
class DraftState:
    net: Net
    setup: Setup
    file: Path | None
    experiment: Experiment | None
    place: Place | None
    """Where the experiment was."""
    unfinished: dict[str, Any]
    """The fields of `setup` that the experiment had not been given."""
    carried: Carried

    def has_same_net(self, net: Net) -> bool:
        mine, theirs = ((net_edits.structure(n), net_edits.drawings(n)) for n in (self.net, net))
        return mine == theirs

    def with_setup(self, **fields: Any) -> "DraftState":
        return replace(self, setup=replace(self.setup, **fields))

    def differs_from(self, other: "DraftState") -> bool:
        if (self.experiment, self.file) != (other.experiment, other.file):
            return True
        return bool(self.setup.changes_from(other.setup)) or not self.has_same_net(other.net)


@dataclass(frozen=True, eq=False)
class UndoStep:
    """A change from `before` to `after`. Undoing it makes the step that Redo undoes."""

    label: str
    before: DraftState
    after: DraftState
    bookmark: Bookmark | None = None
    """The experiment's state before it, if it changed that."""
    renamed: net_edits.Renaming = field(default_factory=dict)
    """The blocks that it gave other names."""
    opens: bool = False
    """Whether it put other work in place of the experiment, as New and Open do."""

    def is_exact(self, experiment: Experiment | None) -> bool:
        """Whether going to `bookmark` would take back this step and nothing else."""
        if self.bookmark is None or experiment is None or experiment.running:
            return False
        untrained = self.label == REWIND or self.bookmark.present.state.steps == experiment.steps
        same = self.before.experiment is self.after.experiment is experiment
        return same and untrained and self.after.place == experiment.timeline.place

    def reverted(self, setup: Setup) -> Setup:
        """`setup` with only that put back which this step changed. Knobs turned since stay."""
        old, new = self.before.setup, self.after.setup
        fields = old.changes_from(new)
        if "optimizer" in fields and len({type(s.optimizer) for s in (old, new, setup)}) == 1:
            fields["optimizer"] = setup.optimizer.copy()
            fields["optimizer"].set(**differing(old.optimizer, new.optimizer))
        return replace(setup, **fields)


class UndoHistory:
    """`undoable` and `redoable` each end with the step that is next."""

    def __init__(self) -> None:
        self.undoable: list[UndoStep] = []
        self.redoable: list[UndoStep] = []
        self._set_aside: list[Experiment] = []

    def enter(self, step: UndoStep) -> None:
        """Trained experiments that only Redo could bring back become branches of the next one."""
        left = (each.before.experiment for each in self.redoable if each.opens)
        self._set_aside += [each for each in left if each is not None and each.steps]
        self.redoable.clear()
        if (experiment := step.after.experiment) is not None:
            others = dict.fromkeys(each for each in self._set_aside if each is not experiment)
            experiment.branches.extend(others)
            self._set_aside = []
        last = self.undoable[-1] if self.undoable else None
        if last and last.label == step.label == REWIND and last.after.place == step.before.place:
            step = replace(self.undoable.pop(), after=step.after)  # The slider is being dragged.
        if step.label != REWIND or step.before.place != step.after.place:
            self.undoable.append(step)
        del self.undoable[:-MOST_STEPS]
        while step.bookmark and len(self.undoable) > 1 and self._size() > MOST_BYTES:
            del self.undoable[0]

    def _size(self) -> int:
        snapshots = [step.bookmark.present.state for step in self.undoable if step.bookmark]
        return size_of(snapshots, snapshots[-1]) if snapshots else 0

    def drop_abandoned(self, experiment: Experiment | None) -> None:
        """Once a rewound run goes on, the rewind and the edits that it went past are history."""
        if experiment is None:
            return
        here = experiment.timeline.place
        while self.undoable and (step := self.undoable[-1]).after.experiment is experiment:
            place = step.after.place
            assert place is not None
            if place == here if step.label == REWIND else place.is_within(experiment.journal):
                break
            self.undoable.pop()
        if any(step.label == REWIND and step.after.place != here for step in self.redoable[-1:]):
            self.redoable.clear()
