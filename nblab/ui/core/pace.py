"""The pace at which a control panel runs an experiment."""

from nblab.data.tables.rows import Rows
from nblab.training.experiment import Experiment
from nblab.ui.core.ticks import round_numbers

PACES = round_numbers(1, 100_000)
"""The stops of the slider, in steps a second. Past the last comes full speed."""

_WATCHABLE_S = 6
_FEWEST_ROWS_SEEN = 10_000
_STEPS_OF_TEXT = 2000
_STREAM_STEPS = 1000  # a guess at an epoch whose length is not known


def enough_epochs(experiment: Experiment) -> int:
    """200, or more for a table as tiny as XOR's, which would have learned nothing by then."""
    if experiment.prepared.preparation.tokens.classes:
        return _epochs_of_text(experiment)
    wanted = max(_FEWEST_ROWS_SEEN / (training_rows(experiment) or _FEWEST_ROWS_SEEN), 200)
    return int(round_numbers(wanted, wanted)[0])


def _epochs_of_text(experiment: Experiment) -> int:
    """Each row is many examples, and one epoch can take minutes, so it goes by steps."""
    wanted = min(max(_STEPS_OF_TEXT / (experiment.steps_per_epoch or _STREAM_STEPS), 1), 200)
    return int(round_numbers(wanted, wanted)[0])


def watchable(experiment: Experiment, epochs: int) -> float:
    """A pace at which `epochs` take 6 to 15 seconds, if the machine can go that fast."""
    steps = epochs * (experiment.steps_per_epoch or _STREAM_STEPS)
    wanted = max(steps / _WATCHABLE_S, 1)
    return round_numbers(wanted, wanted)[0]


def training_rows(experiment: Experiment) -> int | None:
    """How many rows there are to train on. A stream may not know."""
    rows = experiment.prepared.train
    return len(rows) if isinstance(rows, Rows) else rows.rows


class Pace:
    """A panel's pace, lent to the experiment for one run at a time.

    So a later `exp.train()` goes at full speed. A pace set in Python is the experiment's own: the
    panel shows it, changes it when asked to, and leaves it in place.

    Closing it stops a run that it started, which must not outlive its Stop button.
    """

    def __init__(self, experiment: Experiment, steps_a_second: float | None) -> None:
        self._experiment = experiment
        self._wanted = self._checked(steps_a_second)
        self._lent = self._started = False
        self._cancel = experiment.observe(self._on_event)

    @property
    def value(self) -> float | None:
        """The pace of the run under way, or else of the panel's next run. None is full speed."""
        experiment = self._experiment
        return experiment.pace if experiment.running or experiment.pace else self._wanted

    @value.setter
    def value(self, steps_a_second: float | None) -> None:
        experiment = self._experiment
        wanted = self._checked(steps_a_second)
        its_own = experiment.pace is not None and not self._is_lent()
        self._wanted = wanted
        if its_own or experiment.running:
            self._lent, experiment.pace = not its_own, wanted
        if not experiment.running:  # the run may have ended just now
            self._take_back()

    def start(self, epochs: int) -> None:
        """Start a run at this pace, in place of any under way."""
        self._experiment.stop()
        if self._experiment.pace is None:
            self._lent, self._experiment.pace = True, self._wanted
        try:
            self._experiment.start(epochs)
        except BaseException:
            self._take_back()
            raise
        self._started = self._experiment.running

    def close(self) -> None:
        if self._started:
            self._experiment.stop()
        self._cancel()
        self._take_back()

    def _checked(self, steps_a_second: float | None) -> float | None:
        checked: float | None = type(self._experiment).pace.checked(steps_a_second, "The Lab")
        return checked

    def _is_lent(self) -> bool:
        return self._lent and self._experiment.pace == self._wanted

    def _on_event(self, event: str) -> None:
        if event == "stopped":
            self._started = False
            self._take_back()

    def _take_back(self) -> None:
        if self._is_lent():
            self._experiment.pace = None
        self._lent = False
