"""A population's members. An idle one keeps only its weights, optimizer state and history."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from nblab.kernels.train_loop import HISTORY
from nblab.nets.net import Net
from nblab.options import Part
from nblab.search.space import Settings
from nblab.training.monitors.monitor import EarlyStopping
from nblab.training.state import RunRecord

Ending = Literal["", "stopped", "diverged", "failed"]

_ROWS_REMEMBERED = 64
_NO_HISTORY = np.zeros((0, len(HISTORY)))


@dataclass(frozen=True, eq=False)
class Run:
    """A member's training on one fold."""

    record: RunRecord | None = None
    """None until it has trained."""
    ending: Ending = ""
    """Why it will train no further."""
    note: str = ""
    last_scores: np.ndarray | None = None
    """Set once its weights have been freed. A replay can recover them."""

    @property
    def epoch(self) -> int:
        return self.record.state.epoch if self.record else 0

    @property
    def history(self) -> np.ndarray:
        return self.record.history if self.record else _NO_HISTORY

    @property
    def broken(self) -> bool:
        return self.ending in ("diverged", "failed")

    def is_short_of(self, goal: int) -> bool:
        return not self.ending and self.epoch < goal

    @cached_property
    def scores(self) -> np.ndarray:
        """The row of the history that describes its current weights."""
        history = self.history
        if self.last_scores is not None:
            return self.last_scores
        if self.record is None or self.broken or not len(history):
            return np.full(len(HISTORY), np.nan)
        now, kept = self.record.state.train_state.weights, self.record.state.train_state.kept
        for each in self.record.state.plugins if self.ending else ():
            went_back = kept and all(np.array_equal(now[name], kept[name]) for name in now)
            if went_back and isinstance(each.plugin, EarlyStopping):
                best = each.remembered["best_epoch"]
                row = history[np.searchsorted(history[:, 0], best)].copy()  # It may be thinned.
                row[[0, HISTORY.index("validation_error")]] = best, each.remembered["best_error"]
                return row  # type: ignore[no-any-return]
        return history[-1]  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        """In bytes."""
        return self.record.state.train_state.size + self.history.nbytes if self.record else 0

    def without_weights(self) -> "Run":
        """With a thinned history too. A replay ends with an epoch, so one within it stays whole."""
        if (record := self.record) is None or self.broken or record.state.train_state.run["row"]:
            return self
        if not self.epoch or any(entry.step == record.state.steps for entry in record.journal[-1:]):
            return self
        numbers = replace(record.state.train_state, weights={}, kept={}, moments={})
        rows = np.unique(np.linspace(0, len(record.history) - 1, _ROWS_REMEMBERED).astype(int))
        record = replace(
            record, state=replace(record.state, train_state=numbers), history=record.history[rows]
        )
        return Run(record, self.ending, self.note, self.scores.copy())

    def curve(self, column: int, epochs: np.ndarray) -> np.ndarray:
        """A column of the history at these epochs. After a stop, its last score holds."""
        if not len(history := self.history):
            return np.full(len(epochs), np.nan)
        after = self.scores[column] if self.ending == "stopped" else np.nan
        return np.asarray(np.interp(epochs, history[:, 0], history[:, column], right=after))


@dataclass(eq=False)
class Member:
    number: int
    root: int
    """The place, among the population's first settings, of those that it started with."""
    seed: int
    settings: Settings
    runs: list[Run]
    parent: int | None = None
    changes: tuple[tuple[int, Settings], ...] = ()
    """For a clone: each epoch at which it or an ancestor was made, with what changed then."""
    past: str = ""
    """A hash of its ancestry, which tells apart clones with the same root and seed."""
    dropped: bool = False
    opened: tuple[list[Run], Any] | None = field(default=None, repr=False)

    @property
    def broken(self) -> Run | None:
        return next((run for run in self.runs if run.broken), None)

    @property
    def is_active(self) -> bool:
        return not (self.dropped or self.broken)

    @property
    def epoch(self) -> int:
        """That of its slowest fold. If all have ended, that of the last to end."""
        going = [run.epoch for run in self.runs if run.ending != "stopped"]
        return min(going) if going else max(run.epoch for run in self.runs)

    @property
    def status(self) -> str:
        if broken := self.broken:
            return broken.ending
        if self.dropped:
            return "dropped"
        if all(run.ending for run in self.runs):
            return "stopped"
        return "trained" if self.epoch else "waiting"

    def score(self, column: str) -> float:
        place = HISTORY.index(column)
        return float(sum(run.scores[place] for run in self.runs) / len(self.runs))


def ranked(members: Sequence[Member], column: str) -> list[Member]:
    """Best first. Those that were dropped follow the others, and those with no score come last."""

    def place(member: Member) -> tuple[bool, bool, int, float]:
        score = member.score(column)
        if score != score:
            return True, bool(member.broken), 0, 0
        return False, member.dropped, -member.epoch * member.dropped, score

    return sorted(members, key=place)


def shown(value: Any) -> Any:
    """A setting as a cell of a table.

    >>> import nblab as nl
    >>> [shown(value) for value in (0.1, (8, 4), (), nl.ReLU, nl.SGD(0.5), None)]
    [0.1, '8-4', 'none', 'ReLU', 'SGD(0.5)', 'None']
    """
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, tuple) and all(type(each) is int for each in value):
        return "-".join(map(str, value)) or "none"
    return repr(value) if isinstance(value, Part | Net) else getattr(value, "__name__", repr(value))


def table_of(
    members: Sequence[Member], settings: Sequence[Settings], scores: Sequence[str], ranks_by: str
) -> pd.DataFrame:
    """A row for each member, in the order given."""
    table: dict[str, Any] = {}
    for name in settings[0]:
        cells = [shown(each[name]) for each in settings]
        table[name] = list(map(str, cells)) if any(type(c) is str for c in cells) else cells
    table |= {"seed": [m.seed for m in members], "epoch": [m.epoch for m in members]}
    by_fold = np.array([[run.scores for run in member.runs] for member in members])
    table |= {name: by_fold[..., HISTORY.index(name)].mean(axis=1) for name in scores}
    if by_fold.shape[1] > 1:
        table["spread"] = by_fold[..., HISTORY.index(ranks_by)].std(axis=1, ddof=1)
    if any(member.parent is not None for member in members):
        table["parent"] = pd.array([member.parent for member in members], "Int64")
    table["status"] = [member.status for member in members]
    table["note"] = [(member.broken or member.runs[0]).note for member in members]
    return pd.DataFrame(table, pd.Index([member.number for member in members], name="member"))


def curves_of(members: Sequence[Member], column: str, points: int) -> pd.DataFrame:
    """Epochs are thinned by a power of two, so that a growing plot does not flicker."""
    runs = [list(member.runs) for member in members]
    last = max(run.epoch for folds in runs for run in folds)
    stride = 1 << max(0, (last - 1) // (points - 1)).bit_length()
    epochs, place = np.append(np.arange(1, last, stride), [last][:last]), HISTORY.index(column)
    lines = [sum(run.curve(place, epochs) for run in folds) / len(folds) for folds in runs]
    numbers = pd.Index([member.number for member in members], name="member")
    return pd.DataFrame(np.array(lines).T, pd.Index(epochs.astype(int), name="epoch"), numbers)
