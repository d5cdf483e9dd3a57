"""`Doctor`: diagnoses one experiment, and applies or undoes the fix."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nblab.data.tables.rows import Rows
from nblab.display import Shown
from nblab.events import Observable
from nblab.options import check
from nblab.teaching.doctor import explanations
from nblab.teaching.doctor.diagnosis import Diagnosis
from nblab.teaching.doctor.fault_search import FaultSearch
from nblab.teaching.doctor.fixes import Fix
from nblab.teaching.doctor.trials import LEAST_STEPS, OutOfTimeError, Trials
from nblab.training.experiment import Experiment
from nblab.training.journal import JournalEntry
from nblab.training.sources import AbsentData
from nblab.training.state import RunRecord

_ENOUGH_STEPS = 500  # Before this, a diagnosis needs both of the minimums below.
_FEW_EPOCHS, _FEW_STEPS = 5, 20


class _AppliedFix(NamedTuple):
    fix: Fix
    before: RunRecord
    last_entry: JournalEntry


class Doctor(Observable, Shown):
    """Says what is wrong with a run, shows why, and offers a fix that it has tried on a copy.

    An examination never changes the experiment, and takes about `seconds` of work at most.
    A new diagnosis, a fix and an undo each emit "changed".

    >>> import nblab as nl
    >>> net = nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax())
    >>> exp = nl.Experiment(net, nl.samples.circle(), optimizer=nl.Adam(0.00001))
    >>> exp.train(50)
    >>> doctor = nl.Doctor(exp)
    >>> doctor.diagnosis.fault, doctor.diagnosis.fix.code
    ('rate too low', 'exp.learning_rate = 0.01')
    >>> doctor.fix()
    >>> exp.train(50)
    >>> doctor.diagnosis.verdict
    'healthy'
    """

    def __init__(self, experiment: Experiment, *, seconds: float = 5.0) -> None:
        self.experiment: Experiment = check("Doctor", "experiment", experiment, kind=Experiment)
        self.seconds: float = check(
            "Doctor", "seconds", seconds, kind=float, range=(0, 10**6), without=[0]
        )
        self.latest: Diagnosis | None = None
        """The last diagnosis, which may be out of date. Reading it starts no examination."""
        self._examined_state: tuple[Any, ...] = ()
        self._examining = threading.Lock()
        self._applied_fixes: list[_AppliedFix] = []

    @staticmethod
    def unsuited(experiment: Experiment) -> str:
        """A sentence on why such a run cannot be examined, or "" if it can."""
        if not experiment.predictor.has_target:
            return "The doctor holds answers against targets, and this net learns without any."
        if experiment.prepared.preparation.tokens.classes:
            return "The doctor needs one answer for each row, and this net answers at every step."
        if isinstance(rows := experiment.prepared.train, AbsentData):
            return str(rows.refusal())
        if not isinstance(rows, Rows):
            return "The doctor cannot repeat a stream in its trials. Train on a table of its rows."
        return ""

    @property
    def is_current(self) -> bool:
        """Whether `latest` is of the run as it stands."""
        return self._examined_state == self._state()

    @property
    def diagnosis(self) -> Diagnosis:
        """The diagnosis of the current run. It is cached until the run changes."""
        diagnosis = self.examine()
        assert diagnosis is not None
        return diagnosis

    def examine(self, wanted: Callable[[], bool] = lambda: True) -> Diagnosis | None:
        """As `diagnosis`, but it gives up with None as soon as `wanted()` is false."""
        experiment = self.experiment
        with experiment.lock:
            if self.is_current:
                return self.latest
            record = None if (refusal := self._refusal()) else experiment.record()
            state, epoch = self._state(), experiment.epoch
        with self._examining:
            if state == self._examined_state:  # Another thread has just done it.
                return self.latest
            found = self._diagnose(record, wanted) if record else Diagnosis("not examined", refusal)
            if not wanted():
                return None
            self.latest, self._examined_state = (found := replace(found, epoch=epoch)), state
        self.emit("changed")
        return found

    def fix(self) -> None:
        """Make the calls that the diagnosis advises. They enter the journal like any others."""
        diagnosis = self.diagnosis
        if (fix := diagnosis.fix) is None:
            raise ValueError(f"There is no fix to apply. {diagnosis.headline}.")
        with self.experiment.lock:
            before = self.experiment.record()
            fix.apply(self.experiment)
            applied = _AppliedFix(fix, before, self.experiment.journal[-1])
            self._applied_fixes = [*self._undoable(), applied]
        self.emit("changed")

    @property
    def applied(self) -> Fix | None:
        """The fix that `undo` would take back."""
        undoable = self._undoable()
        return undoable[-1].fix if undoable else None

    def _undoable(self) -> list[_AppliedFix]:
        """The applied fixes that are still in the journal, after any undo or rewind."""
        journal = self.experiment.journal
        return [each for each in self._applied_fixes if any(e is each.last_entry for e in journal)]

    def undo(self) -> None:
        """Go back to the moment before the last fix, with the weights of that moment."""
        if not (undoable := self._undoable()):
            raise ValueError("There is no fix to undo: this doctor has applied none to this run.")
        self.experiment.return_to(undoable[-1].before)
        self.emit("changed")

    def _state(self) -> tuple[Any, ...]:
        """Identifies the run's state. After a rewind, the journal's length is not enough."""
        journal = self.experiment.journal
        last = journal[-1] if journal else None
        return self.experiment.steps, len(journal), id(last), last, self.seconds

    def _refusal(self) -> str:
        try:
            _ = self.experiment.predictor.plan
        except ValueError as unfinished:
            return str(unfinished)
        if not self.experiment.learning:
            return "Learning is switched off, so no step changes a weight."
        return self.unsuited(self.experiment)

    def _diagnose(self, record: RunRecord, wanted: Callable[[], bool]) -> Diagnosis:
        trials = Trials(record, self.experiment.device, self.seconds, wanted)
        more = max(trials.seconds_needed, round(3 * self.seconds), 1)
        too_large = (
            f"Trials of this net take more than {self.seconds:g} s. Allow them longer, as in "
            f"nl.Doctor(exp, seconds={more})."
        )
        epochs = trials.experiment.epoch - trials.first_epoch
        young = trials.age < (_FEW_STEPS if epochs >= _FEW_EPOCHS else _ENOUGH_STEPS)
        if trials.steps < LEAST_STEPS:
            return explanations.too_early(trials) if young else Diagnosis("not examined", too_large)
        try:
            with np.errstate(all="ignore"):  # Diverging nets overflow.
                if not trials.baseline.all():
                    return Diagnosis("not examined", "Every row has the same target.")
                if young and not trials.control.diverged:
                    return explanations.too_early(trials)
                search = FaultSearch(trials)
                return explanations.diagnosis_of(search, search.find())
        except OutOfTimeError:
            return Diagnosis("not examined", too_large)

    def __repr__(self) -> str:
        return repr(self.diagnosis)
