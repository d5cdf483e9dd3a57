"""The snapshots that a run keeps, so that a rewind has little to replay."""

import time
from collections.abc import Callable

from nblab.data.tables.rows import Rows
from nblab.training.state import Snapshot

MOST_SNAPSHOTS = 256
MOST_BYTES = 64_000_000
_FIRST_GAP = 0.025
"""Seconds of training between snapshots, and so the longest replay, until they are thinned."""
_TRAINING_PER_COPYING = 50
_RAW_PER_PREPARED = 3  # The float32 rows, and the float64 table that they were made from.


def size_of(snapshots: list[Snapshot], latest: Snapshot) -> int:
    """In bytes. Rows count too, if only these keep them alive."""
    rows = {id(s.prepared): s.prepared for s in snapshots if s.prepared is not latest.prepared}
    held = sum(p.train.x.nbytes for p in rows.values() if p and isinstance(p.train, Rows))
    return _RAW_PER_PREPARED * held + sum(each.train_state.size for each in snapshots)


class Snapshots:
    """Spread evenly over the time spent training. When there are too many, every other one goes."""

    def __init__(self) -> None:
        self.kept: list[Snapshot] = []
        self.waited = 0.0
        """Seconds of training since the last."""
        self.gap = _FIRST_GAP

    def take(self, make: Callable[[], Snapshot]) -> None:
        began = time.thread_time()
        self.kept.append(snapshot := make())
        self.waited = 0.0
        if not self._fit(snapshot):
            self.gap *= 2
            while not self._fit(snapshot):  # If even one is too large, replays start at epoch 0.
                self.kept = self.kept[::2] if len(self.kept) > 1 else []
        elif len(self.kept) == 2:  # The first may have had a net to copy.
            self.gap = max(self.gap, _TRAINING_PER_COPYING * (time.thread_time() - began))

    def add(self, snapshots: list[Snapshot]) -> None:
        before = self.kept
        self.kept = sorted([*before, *snapshots], key=lambda each: (each.steps, each.entries))
        if snapshots and not self._fit(self.kept[-1]):
            self.kept = before

    def _fit(self, latest: Snapshot) -> bool:
        return len(self.kept) <= MOST_SNAPSHOTS and size_of(self.kept, latest) <= MOST_BYTES

    def keep_up_to(self, steps: int, entries: int) -> None:
        self.kept = [s for s in self.kept if s.steps <= steps and s.entries <= entries]

    def before(self, epoch: int) -> Snapshot | None:
        return next((each for each in reversed(self.kept) if each.epoch < epoch), None)
