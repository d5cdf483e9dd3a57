"""Going back to an earlier epoch, and branching from there.

A run is repeatable, so a few snapshots and the journal are enough to bring back any epoch.
"""

import time
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from nblab.changes import is_ours
from nblab.nets.flat import FlatNet
from nblab.options import check
from nblab.training.data_binding import DataRequest
from nblab.training.engine.divergence import DivergenceError
from nblab.training.monitors.macro import Macro
from nblab.training.restoring import Restoring
from nblab.training.sources import AbsentData
from nblab.training.state import RunRecord, Snapshot

MOST_SNAPSHOTS = 256
MOST_BYTES = 64_000_000
_FIRST_GAP = 0.025
"""Seconds of training between snapshots, and so the longest replay, until they are thinned."""
_TRAINING_PER_COPYING = 50
_RAW_PER_PREPARED = 3  # The float32 rows, and the float64 table that they were made from.


class Snapshots:
    """Spread evenly over the time spent training. When there are too many, every other one goes."""

    def __init__(self) -> None:
        self.states: list[Snapshot] = []
        self.waited = 0.0
        self.gap = _FIRST_GAP

    def take(self, experiment: "Rewinding") -> None:
        began = time.thread_time()
        state = experiment._state()
        self.states.append(state)
        self.waited = 0.0
        if not self.fit(state):
            self.gap *= 2
            while not self.fit(state):  # If even one is too large, replays start at epoch 0.
                self.states = self.states[::2] if len(self.states) > 1 else []
        elif len(self.states) == 2:  # The first may have had a net to copy.
            self.gap = max(self.gap, _TRAINING_PER_COPYING * (time.thread_time() - began))

    def add(self, states: list[Snapshot]) -> None:
        before = self.states
        self.states = sorted([*before, *states], key=lambda each: (each.steps, each.entries))
        if states and not self.fit(self.states[-1]):
            self.states = before

    def fit(self, latest: Snapshot) -> bool:
        """Rows count too, once only a snapshot still has them."""
        rows = {
            id(s.prepared): s.prepared for s in self.states if s.prepared is not latest.prepared
        }
        held = sum(getattr(getattr(p and p.train, "x", 0), "nbytes", 0) for p in rows.values())
        size = _RAW_PER_PREPARED * held + sum(state.train_state.size for state in self.states)
        return len(self.states) <= MOST_SNAPSHOTS and size <= MOST_BYTES

    def keep_up_to(self, steps: int, entries: int) -> None:
        self.states = [s for s in self.states if s.steps <= steps and s.entries <= entries]

    def before(self, epoch: int) -> Snapshot | None:
        return next((state for state in reversed(self.states) if state.epoch < epoch), None)


def _prepared_once(record: RunRecord, opening: int) -> bool:
    """Whether the preparation is that of the first step. A later nblab might fit another."""
    if isinstance(record.state.prepared and record.state.prepared.train, AbsentData):
        return False
    later = [entry.change for entry in record.journal[opening : record.state.entries]]
    if any(c.verb == "select" or {"data", "validation"} & c.options.keys() for c in later):
        return False
    used = (change.values[0] for change in later if change.verb == "use")
    if any(isinstance(plugin, Macro) or not is_ours(type(plugin)) for plugin in used):
        return False  # It may have set other data, of which the journal says nothing.
    first, last = (
        DataRequest.of(config.sources["data"], None, FlatNet(config.net))
        for config in (record.opening()[0], record.state.config)
    )
    return (first.wishes, first.remembers) == (last.wishes, last.remembers)


class Rewinding(Restoring):
    _future: RunRecord | None = None
    """While it is rewound: where the run had got to."""

    @cached_property
    def _snapshots(self) -> Snapshots:
        return Snapshots()

    @cached_property
    def branches(self) -> list[Self]:
        """The experiments that `branch` has made from this one."""
        return []

    @property
    def furthest(self) -> int:
        """The last epoch that `rewind` can go to."""
        future = self._future
        return self.epoch if future is None else future.state.epoch

    def rewind(self, epoch: int) -> None:
        """Go to the end of an earlier epoch, or forward again as far as `furthest`.

        Weights, knobs, plugins, net, data and history are all as they were then. The later
        epochs are given up once you train or change anything; to keep both, use `branch`.
        """
        if self._in_a_plugin:
            raise ValueError("A run cannot be rewound from inside it. Call stop() instead.")
        self._checked(epoch, "rewind")
        self.stop()
        with self._turn:
            future = self._future or self.record()
            back_again = self._future is not None and epoch == self.furthest
            record = future if back_again else self._at(epoch, future).record()
            self._take_up(record)
            self._future = None if back_again else future
            self.status = f"{'Back' if back_again else 'Rewound'} at epoch {self.epoch:,}."
        self._announce()

    def _return_to(self, record: RunRecord) -> None:
        """As `rewind`, to a moment of this run that was kept. It may lie within an epoch."""
        self.stop()
        with self._turn:
            future = self._future or self.record()
            self._take_up(record)
            self._future, self.failure = future, None
            if future.state.epoch == self.epoch:  # There is no later epoch to go forward to.
                self._leave_the_future()
            self.status = f"Back at epoch {self.epoch:,}."
        self._announce()

    def _announce(self) -> None:
        for part in (self._net, self._optimizer, *self._plugins):
            part.emit("changed")
        self.emit("changed")

    def branch(self, epoch: int | None = None, name: str | None = None) -> Self:
        """Another experiment, which starts as this one is now or as it was after `epoch`.

        It takes the place in `branches` of any with this `name`, so a cell can be run again.
        """
        name = check("branch", "name", name, kind=str, optional=True)
        with self._turn:
            if epoch is None:
                twin = self.from_record(self.record(), self.device)
            else:
                twin = self._at(self._checked(epoch, "branch"), self._future or self.record())
            twin._snapshots.states = list(self._snapshots.states)
            twin._snapshots.keep_up_to(twin.steps, len(twin.journal))
            twin.name = name or f"{self.name or 'branch'} {len(self.branches) + 1}"
            namesakes = (n for n, each in enumerate(self.branches) if name and each.name == name)
            place = next(namesakes, len(self.branches))
            self.branches[place : place + 1] = [twin]
        self.emit("changed")
        return twin

    def _checked(self, epoch: int, call: str) -> int:
        return int(check(call, "epoch", epoch, kind=int, range=(0, self.furthest)))

    def _at(self, epoch: int, record: RunRecord) -> Self:
        """Replays in a twin, so that a failure or an interrupt leaves this one as it was."""
        if (state := self._snapshots.before(epoch)) is None:
            twin = self._from_the_origin(record)
        else:
            journal = record.journal.up_to(state.entries, state.epoch)
            twin = self.from_record(replace(record, state=state, journal=journal, fed={}))
        twin._snapshots.gap = self._snapshots.gap
        twin._replay(record.journal, epoch)
        recorded = record.history[record.history[:, 0] == epoch, 1]
        if len(recorded) and not np.isclose(recorded[0], twin._engine.run["error"], rtol=1e-3):
            raise ValueError(
                f"Epoch {epoch:,} had an error of {recorded[0]:.6g}, but its replay has "
                f"{twin._engine.run['error']:.6g}. A macro or a generator did something else "
                "this time, or the run comes from another machine. Nothing was changed."
            )
        # What a replay has passed on its way makes the next one shorter.
        self._snapshots.add(twin._snapshots.states)
        twin._span = twin.position, twin.epoch
        return twin

    def _from_the_origin(self, record: RunRecord) -> Self:
        (origin, entries), twin = record.opening(), type(self).__new__(type(self))
        twin._start_from(
            origin, record.state.preparation if _prepared_once(record, entries) else None
        )
        twin._origin, twin.journal = record.origin, record.journal.up_to(entries, 0)
        twin._net.drawing = record.drawing
        return twin

    def _leave_the_future(self) -> None:
        if self._future is not None:
            self._future = None
            self._snapshots.keep_up_to(self.steps, len(self.journal))

    def _advance(self, until_epoch: int, until_step: int) -> None:
        self._leave_the_future()
        snapshots, engine, began = self._snapshots, self._engine, time.perf_counter()
        if snapshots.waited > snapshots.gap and not self._stale:
            if engine.resting:
                snapshots.take(self)
            else:
                until_step = min(until_step, self.steps + 1)
        try:
            super()._advance(until_epoch, until_step)
        except DivergenceError:
            snapshots.keep_up_to(self.steps, len(self.journal))
            raise
        snapshots.waited += time.perf_counter() - began
