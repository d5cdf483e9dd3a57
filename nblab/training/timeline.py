"""Rewinding and branching: the journal of a run's changes, and the replay to any epoch.

A run is repeatable, so its first config, the journal and a few snapshots are enough for that.
"""

import copy
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from nblab.changes import Change, is_ours
from nblab.data.splitting.holdout import Split
from nblab.nets.flat import FlatNet
from nblab.training.config import ExperimentConfig
from nblab.training.data_binding import DataRequest
from nblab.training.engine.data_loader import UNKNOWN, DataLoader
from nblab.training.engine.divergence import DivergenceError
from nblab.training.journal import Journal, JournalEntry, Place
from nblab.training.monitors.macro import Macro
from nblab.training.scoring import OutOfFold
from nblab.training.snapshots import Snapshots
from nblab.training.sources import AbsentData
from nblab.training.state import RunRecord, Snapshot
from nblab.training.trainer import Trainer, available


@dataclass(frozen=True, eq=False)
class Bookmark:
    """A state to come back to, with the later epochs if it was rewound."""

    present: RunRecord
    future: RunRecord | None


class Watcher(Protocol):
    """Keeps bookmarks, so that what happens to an experiment can be undone. A Lab has one."""

    def before_a_change(self) -> None:
        """Called with the lock held."""

    def rewinding(self) -> AbstractContextManager[None]:
        """Entered around a rewind, before the lock is taken."""


class Timeline:
    """Every step and every change of an experiment passes through here. Hold its lock."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self.journal = Journal()
        self.snapshots = Snapshots()
        self.origin: ExperimentConfig | None = None
        """The config that the journal starts from. None until something happens."""
        self.future: RunRecord | None = None
        """While it is rewound: where the run had got to."""
        self.branches: list[Any] = []
        self.name: str | None = None
        self.span = 0.0, 0.0
        """Where the present or last run began, and the epoch that it was to reach."""
        self.out_of_fold: OutOfFold | None = None
        self.is_replaying = False
        self.replayed_split: Split | None = None
        """In a replay, the split that the change under way came to when it was first made."""
        self.changes_under_way = 0
        self.watcher: Watcher | None = None
        """While there is one, the later epochs of a rewound run become a branch where they would
        be discarded."""
        self._made_of_a_future: Any = None

    @property
    def place(self) -> Place:
        return Place.of(self._trainer.steps, self.journal)

    @property
    def furthest(self) -> int:
        return self._trainer.epoch if self.future is None else self.future.state.epoch

    @property
    def epochs_left(self) -> int:
        return 0 if self._trainer.ending else max(0, int(self.span[1]) - self._trainer.epoch)

    def snapshot(self) -> Snapshot:
        return self._trainer.snapshot(len(self.journal))

    def begin(self) -> None:
        """Call this ahead of training."""
        self._trainer.require_rows()
        self.origin = self.origin or self._trainer.frozen_config()

    def advance(self, until_epoch: int, until_step: int) -> None:
        """Train for a slice of time, and take a snapshot first if one is due."""
        self.discard_future()
        trainer, snapshots, began = self._trainer, self.snapshots, time.perf_counter()
        if snapshots.waited > snapshots.gap and not trainer.stale:
            if trainer.engine.resting:
                snapshots.take(self.snapshot)
            else:
                until_step = min(until_step, trainer.steps + 1)
        try:
            if trainer.advance(until_epoch, until_step):
                self.journal.stops.append(trainer.epoch)
        except DivergenceError:
            snapshots.keep_up_to(trainer.steps, len(self.journal))
            raise
        snapshots.waited += time.perf_counter() - began

    def finish_the_epoch(self, slices: float = math.inf) -> None:
        """Validate an epoch that has taken its last step, so that a step's number is one state."""
        trainer = self._trainer
        while slices and trainer.engine.closing and not (trainer.stale or self.changes_under_way):
            slices -= 1
            trainer.engine.setup["halt"] = False  # Whoever waits for the lock waits for this too.
            self.advance(trainer.epoch + 1, trainer.steps)

    def notify(self, method: str) -> None:
        """Call the monitors' "on_start" or "on_stop". A replay has their changes in the journal."""
        if not self.is_replaying:
            self._trainer.monitors.call_all(method)

    @contextmanager
    def recording(self, change: Change, label: str) -> Iterator[None]:
        """Make a change between two steps, and enter it in the journal unless it raises.

        What one change or a monitor's `on_epoch` does is not entered: a replay does that again.
        """
        trainer = self._trainer
        self.finish_the_epoch()
        trainer.engine.settle()
        by_user = not (self.changes_under_way or trainer.monitors.calling or self.is_replaying)
        if self.watcher and by_user and (self.future or not change.only_turns_a_knob):
            self.watcher.before_a_change()
        self.origin = self.origin or trainer.frozen_config()
        moment = trainer.steps, trainer.position, trainer.epoch, trainer.steps_into_epoch
        own = replace(Change.of(change.verb, *change.values, **change.options), path=change.path)
        split = trainer.prepared.split
        self.changes_under_way += 1
        try:
            yield
        finally:
            self.changes_under_way -= 1
        if not (self.changes_under_way or trainer.monitors.calling == "on_epoch"):
            new_split = None if trainer.prepared.split is split else trainer.prepared.split
            self._enter(JournalEntry(*moment, own, label, split=new_split))

    def _enter(self, entry: JournalEntry) -> None:
        self.discard_future()
        trainer, journal, place = self._trainer, self.journal, len(self.journal)
        entry = replace(entry, whole=not trainer.stale, by_plugin=bool(trainer.monitors.calling))
        journal.enter(replace(entry, ended_epoch=trainer.engine.closing and not trainer.stale))
        try:
            self.finish_the_epoch()
        except DivergenceError:  # The epoch starts again, and a replay must not end it.
            journal.cut(place)
            journal.enter(replace(entry, change=Change("first_row"), label="", split=None))
            journal.enter(entry)
            raise

    def discard_future(self) -> None:
        """Give up the later epochs of a rewound run, once it trains or is changed."""
        if self.future is not None:
            self._keep_future_unless_in(self._trainer.steps, self.journal)
            self.future = None
            self.snapshots.keep_up_to(self._trainer.steps, len(self.journal))

    def _keep_future_unless_in(self, steps: int, journal: Journal) -> None:
        if self.watcher is not None and (future := self.future) is not None:
            runs = [(steps, journal), *((each.steps, each.journal) for each in self.branches)]
            if not any(future.place.leads_to(*run) for run in runs):
                self._made_of_a_future = self._add_branch(self._twin(future), None)

    def record(self, snapshot: Snapshot | None = None) -> RunRecord:
        """The run up to now, or up to a `snapshot` since which only the journal has grown."""
        trainer = self._trainer
        if snapshot is None:
            self.finish_the_epoch()
            trainer.engine.take_back()
            snapshot = trainer.last_whole if trainer.stale else None
        if snapshot is None:
            _ = trainer.model
            snapshot = self.snapshot()
        return RunRecord(
            snapshot,
            self.origin or trainer.frozen_config(),
            self.journal.up_to(len(self.journal), trainer.epoch),
            trainer.engine.history.rows.copy(),
            copy.deepcopy(trainer.config.net.drawing),
            self.name,
            trainer.epoch + self.epochs_left,
            {} if trainer.stale else trainer.passes.what_was_fed(),
            self.out_of_fold,
        )

    def load(self, record: RunRecord, loader: DataLoader | None = None) -> None:
        """Restore a recorded run. `loader` is as for `Trainer.restore`."""
        trainer, snapshot = self._trainer, record.state
        trainer.restore(snapshot, record.history, loader)
        self.origin, self.out_of_fold = record.origin, record.out_of_fold
        if record.fed:
            trainer.passes.take_fed(record.fed)
        self.journal = record.journal.up_to(snapshot.entries, snapshot.epoch)
        future, self.future = self.future, None  # These edits are no reason to discard it.
        with self.replaying():
            for entry in record.journal[snapshot.entries :]:  # The edits to a half-built net.
                self._redo(entry)
        self.future = future
        self.span, trainer.ending = (trainer.position, max(record.goal, trainer.epoch)), None

    def rewinding(self) -> AbstractContextManager[None]:
        """Enter this around `rewind` and `return_to`, and take the lock inside it."""
        return nullcontext() if self.watcher is None else self.watcher.rewinding()

    def rewind(self, epoch: int) -> bool:
        """True if that has brought a rewound run back to where it had got to."""
        future = self.future or self.record()
        back_again = self.future is not None and epoch == self.furthest
        self.load(future if back_again else self.copy_at(epoch, future).timeline.record())
        self.future = None if back_again else future
        return back_again

    def return_to(self, record: RunRecord) -> None:
        """As `rewind`, to a moment of this run that was recorded. It may lie within an epoch."""
        future = self.future or self.record()
        self.load(record)
        self.future = future
        if future.state.epoch == self._trainer.epoch:  # There is no later epoch to go forward to.
            self.discard_future()

    def bookmark(self) -> Bookmark:
        return Bookmark(self.record(), self.future)

    def go_to(self, bookmark: Bookmark) -> None:
        """Take back the changes and rewinds since. No step may have been taken meanwhile."""
        end, twin = bookmark.future or bookmark.present, self._made_of_a_future
        self._keep_future_unless_in(end.state.steps, end.journal)
        self.load(bookmark.present)
        self.future = bookmark.future
        self.snapshots.keep_up_to(end.state.steps, len(end.journal))
        if twin in self.branches and twin.timeline.place == Place.of(end.state.steps, end.journal):
            self.branches.remove(twin)  # Those epochs are this run's own again.

    def branch(self, epoch: int | None, name: str | None) -> Any:
        if epoch is None:
            return self._add_branch(self._twin(self.record()), name)
        return self._add_branch(self.copy_at(epoch, self.future or self.record()), name)

    def _twin(self, record: RunRecord) -> Any:
        experiment = self._trainer.owner.experiment
        return experiment.from_record(record, experiment.device)

    def _add_branch(self, twin: Any, name: str | None) -> Any:
        twin.timeline.snapshots.kept = list(self.snapshots.kept)
        twin.timeline.snapshots.keep_up_to(twin.steps, len(twin.journal))
        twin.name = name or f"{self.name or 'branch'} {len(self.branches) + 1}"
        namesakes = (n for n, each in enumerate(self.branches) if name and each.name == name)
        place = next(namesakes, len(self.branches))
        self.branches[place : place + 1] = [twin]
        return twin

    def copy_at(self, epoch: int, record: RunRecord) -> Any:
        """Another experiment, replayed to the end of `epoch`. This one stays as it is."""
        kind = type(self._trainer.owner.experiment)
        if (snapshot := self.snapshots.before(epoch)) is None:
            config, entries = record.opening()
            keep = record.state.preparation if _was_prepared_once(record) else None
            twin = kind.from_config(config, keep=keep)
            twin.timeline.origin = record.origin
            twin.timeline.journal = record.journal.up_to(entries, 0)
            twin.net.drawing = record.drawing
        else:
            journal = record.journal.up_to(snapshot.entries, snapshot.epoch)
            twin = kind.from_record(replace(record, state=snapshot, journal=journal, fed={}))
        twin.timeline.snapshots.gap = self.snapshots.gap
        twin.timeline.replay(record.journal, epoch)
        recorded = record.history[record.history[:, 0] == epoch, 1]
        replayed = twin.trainer.engine.run["error"]
        if len(recorded) and not np.isclose(recorded[0], replayed, rtol=1e-3):
            raise ValueError(
                f"Epoch {epoch:,} had an error of {recorded[0]:.6g}, but its replay has "
                f"{replayed:.6g}. A macro or a generator did something else "
                "this time, or the run comes from another machine. Nothing was changed."
            )
        self.snapshots.add(twin.timeline.snapshots.kept)  # They make the next replay shorter.
        twin.timeline.span = twin.position, twin.epoch
        return twin

    @contextmanager
    def replaying(self) -> Iterator[None]:
        before, self.is_replaying = self.is_replaying, True
        try:
            yield
        finally:
            self.is_replaying = before

    def replay(self, entries: Sequence[JournalEntry], epoch: int) -> None:
        """Train to the end of `epoch`, and make each change at its step. Epoch 0 has its own."""
        with self._trainer.owner.experiment.lock, self.replaying():
            for entry in entries[len(self.journal) :]:
                self._train_to(epoch, entry.step)
                if self._trainer.epoch >= epoch and (epoch or entry.step):
                    break
                self._redo(entry)
            self._train_to(epoch, UNKNOWN)

    def _train_to(self, epoch: int, step: int) -> None:
        trainer = self._trainer
        if trainer.epoch < epoch and trainer.steps < step:
            self.begin()
        while trainer.epoch < epoch and (trainer.steps < step or trainer.engine.closing):
            self.advance(epoch, step)

    def _redo(self, entry: JournalEntry) -> None:
        before, self.replayed_split = len(self.journal), entry.split
        try:
            self._for_this_machine(entry.change).make(self._trainer.owner.experiment)
        finally:
            self.replayed_split = None
        self.journal.cut(before)
        self.journal.enter(entry)

    def _for_this_machine(self, change: Change) -> Change:
        """The change without what is local to a machine: an absent device, a checkpoint's path."""
        options = change.options
        if not change.path and "device" in options:
            return replace(change, options=options | {"device": available(options["device"])})
        if change.verb == "use":
            return replace(change, values=(change.values[0].portable(),))
        if change.path and change.path[0][0] == "plugin":
            local = list(self._trainer.monitors)[change.path[0][1]].stays_behind
            return replace(change, options={n: v for n, v in options.items() if n not in local})
        return change


def _was_prepared_once(record: RunRecord) -> bool:
    """Whether its preparation is that of its first step. A later nblab might fit another."""
    snapshot, (first, opening) = record.state, record.opening()
    if isinstance(snapshot.prepared and snapshot.prepared.train, AbsentData):
        return False
    later = [entry.change for entry in record.journal[opening : snapshot.entries]]
    if any(c.verb == "select" or {"data", "validation"} & c.options.keys() for c in later):
        return False
    used = (change.values[0] for change in later if change.verb == "use")
    if any(isinstance(plugin, Macro) or not is_ours(type(plugin)) for plugin in used):
        return False  # It may have set other data, of which the journal says nothing.
    then, now = (
        DataRequest.of(config.sources["data"], None, FlatNet(config.net))
        for config in (first, snapshot.config)
    )
    return (then.requirements, then.remembers) == (now.requirements, now.remembers)
