"""`Worksheet`: the chosen row, the highlighted line, the blanks and the student's answers."""

import difflib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from nblab.data.messages import counted
from nblab.display import Shown
from nblab.events import Observable
from nblab.options import check
from nblab.teaching.step_preview import step_key, training_rows
from nblab.teaching.worksheet.derivation import Derivation
from nblab.teaching.worksheet.lines import STAGES, WorksheetLine
from nblab.teaching.worksheet.marking import AnswerMark, AnswerMarks, mark
from nblab.teaching.worksheet.page_layout import ShownLine, WorksheetPage
from nblab.teaching.worksheet.step_values import StepValues
from nblab.teaching.worksheet.typesetting import format_number, usual_places
from nblab.teaching.worksheet.wiring import unsuited
from nblab.training.experiment import Experiment
from nblab.training.state import RunRecord

BLANKS = ("some", *STAGES[1:], "all")
"""The words that stand for several lines. "some" is one line of each kind."""

_WAS_SHOWN = "Its answer was shown, and counts only once you give it yourself."


class Worksheet(Observable, Shown):
    """One step of learning from one training row, written out with its numbers.

    It is of the experiment as it is now, and never changes it. `blanks` are left for a student
    to fill in: lines by name, stages such as "backward", "some" or "all".

    >>> import nblab as nl
    >>> exp = nl.Experiment(nl.Net(nl.Input(), nl.Sigmoid()), nl.samples.xor())
    >>> exp.weights["input -> sigmoid"] = [[0.5], [-0.25]]
    >>> sheet = nl.Worksheet(exp, row=3, blanks="delta3")
    >>> sheet["z3"]
    z₃ = w₁₃ · x₁ + w₂₃ · x₂ + b₃ = 0.5 × 1 + (−0.25) × 1 + 0 = 0.25
    >>> sheet.check(delta3=0.5622)
    ✗ delta3 = 0.5622  You forgot to multiply by the slope f′(z₃).
    0 of 1 right.
    """

    def __init__(self, experiment: Experiment, row: int = 0, *, blanks: Any = ()) -> None:
        self.experiment: Experiment = check("Worksheet", "experiment", experiment, kind=Experiment)
        self.changes = 0
        """How often its page has changed."""
        self._row = 0
        self._work: dict[int, tuple[dict[str, AnswerMark], set[str]]] = {}
        """For each row that has been worked on, its marks and the blanks that were revealed."""
        self._at: str | None = None
        self._asked: tuple[str, ...] = ()
        self.renew(row)
        self.blanks = blanks

    def renew(self, row: int | None = None) -> None:
        """Recompute it for the experiment's current weights. The answers are cleared."""
        with self._changing():
            if refusal := unsuited(self.experiment):
                raise ValueError(refusal)
            record = self.experiment.record()
            self._write(
                record, min(self._row, len(training_rows(record)) - 1) if row is None else row
            )
            self._work.clear()
            self._step_key = step_key(self.experiment)

    @property
    def is_current(self) -> bool:
        """False once the experiment has trained on, or been changed."""
        with self.experiment.lock:
            return not unsuited(self.experiment) and step_key(self.experiment) == self._step_key

    @property
    def row(self) -> int:
        """The index of the training row, from 0. Setting it keeps the weights and the answers."""
        return self._row

    @row.setter
    def row(self, row: int) -> None:
        with self._changing():
            self._write(self._record, row)

    def _write(self, record: RunRecord, row: int) -> None:
        row = check("Worksheet", "row", row, kind=int, range=(0, len(training_rows(record)) - 1))
        values = StepValues(record, row)
        self._lines = Derivation(values).lines
        self._record, self._row, self.measured = record, row, values
        self._at = self._at if self._at in self._lines else None

    @property
    def _marks(self) -> dict[str, AnswerMark]:
        return self._work.setdefault(self._row, ({}, set()))[0]

    @property
    def _revealed(self) -> set[str]:
        return self._work.setdefault(self._row, ({}, set()))[1]

    @property
    def lines(self) -> dict[str, WorksheetLine]:
        """Every line by name, in page order, including those that are blank on the page."""
        return dict(self._lines)

    def __getitem__(self, name: str) -> WorksheetLine:
        if not isinstance(name, str) or name not in self._lines:
            close = difflib.get_close_matches(str(name), self._lines, 3) or self._worked()[:6]
            raise ValueError(
                f"The worksheet has no line {name!r:.60}. Did you mean {', '.join(close)}? "
                "Each line's name stands beside it."
            )
        return self._lines[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)

    def _worked(self) -> list[str]:
        return [name for name, line in self._lines.items() if line.term is not None]

    def _to_work(self, name: str) -> WorksheetLine:
        if self[name].term is None:
            raise ValueError(f"{name} is given, so there is nothing to work out: {self[name]}.")
        return self[name]

    @property
    def at(self) -> str | None:
        """The highlighted line. Later ones are dimmed. None shows the whole page."""
        return self._at

    @at.setter
    def at(self, name: str | None) -> None:
        self._at = None if name is None else self._to_work(name).name
        self.emit("changed")

    def next(self) -> None:
        """Highlight the next line. After the last comes the whole page."""
        self._move(1)

    def back(self) -> None:
        self._move(-1)

    def _move(self, by: int) -> None:
        stops = [None, *self._worked()]
        self.at = stops[(stops.index(self._at) + by) % len(stops)]

    @property
    def blanks(self) -> list[str]:
        """The names of the lines to fill in. Setting them clears the answers."""
        worked = [self._lines[name] for name in self._worked()]
        asked = set(self._asked)
        if "some" in asked:  # The first line of each kind, skipping trivial ones.
            ranked = sorted(worked, key=lambda line: 0 in line.exact.values())[::-1]
            asked |= {*{x.meaning: x.name for x in ranked if x.term and x.term.operands}.values()}
        return [line.name for line in worked if asked & {line.name, line.stage, "all"}]

    @blanks.setter
    def blanks(self, blanks: Any) -> None:
        asked = tuple(blanks) if isinstance(blanks, list | tuple | set) else (blanks,)
        asked = tuple(name for name in asked if name is not None)
        for name in asked:
            if name not in BLANKS:
                self._to_work(name)
        with self._changing():
            self._asked, self._work = asked, {}

    @property
    def asked(self) -> tuple[str, ...]:
        """The blanks, as they were asked for."""
        return self._asked

    @property
    def answers(self) -> dict[str, float | None]:
        """The last answer given for each line."""
        return {name: each.answer for name, each in self._marks.items()}

    @property
    def is_begun(self) -> bool:
        """Whether any row has an answer, given or revealed, that `renew` would clear."""
        return any(marks or revealed for marks, revealed in list(self._work.values()))

    def check(self, answers: Mapping[str, Any] | None = None, /, **named: Any) -> AnswerMarks:
        """Mark answers, given by the lines' names. With none, the marks of all the blanks so far.

        An answer of None empties its blank again, even one that was revealed.
        """
        check("check", "answers", answers, kind=Mapping, optional=True)
        given = {
            self._to_work(name).name: check("check", name, answer, kind=float, optional=True)
            for name, answer in (dict(answers or {}) | named).items()
        }
        with self._changing():
            for name in (name for name in self._lines if name in given):
                self._marks.pop(name, None)
                self._revealed.discard(name)
                if given[name] is not None:
                    self._marks[name] = mark(self[name], given[name], self._marks, self._lines)
            return AnswerMarks({name: self._mark_of(name) for name in given or self.blanks})

    def _mark_of(self, name: str) -> AnswerMark:
        blank = AnswerMark(name, None, hint=_WAS_SHOWN * (name in self._revealed))
        return self._marks.get(name, blank)

    def reveal(self, *names: str) -> None:
        """Show the answers to these blanks, or to all. That does not count as answering."""
        shown = {self._to_work(name).name for name in names} or set(self.blanks)
        with self._changing():
            for name in shown:
                if not self._marks.get(name):
                    self._marks.pop(name, None)
                    self._revealed.add(name)

    def page(self) -> WorksheetPage:
        """The student's view, which hides open blanks and the numbers that follow from them."""
        with self.experiment.lock:
            marks = self._marks
            blank = {
                name for name in self.blanks if not (marks.get(name) or name in self._revealed)
            }
            hidden = set(blank)
            for name, line in self._lines.items():  # What follows from one would give it away.
                if not (
                    marks.get(name) or name in self._revealed or hidden.isdisjoint(line.operands)
                ):
                    hidden.add(name)
            unknown = frozenset(hidden)
            rows = [
                ShownLine(line, unknown, name in blank, marks.get(name), name in self._revealed)
                for name, line in self._lines.items()
            ]
            closing = self._closing("L" in unknown)
            return WorksheetPage.of(self._title(), rows, self._remarks(), closing)

    def _title(self) -> str:
        steps, in_table = self._record.state.steps, int(self.measured.rows.index[0])
        where = f" (row {in_table:,} of the table)" * (in_table != self._row)
        when = f"after {counted(steps, 'step')}" if steps else "before any training"
        return f"Worksheet for training row {self._row:,}{where}, {when}"

    def _remarks(self) -> dict[str, str]:
        config = self._record.state.config
        output_losses = self.measured.model.supervision.output_losses
        remarks = {
            "given": "Inputs and targets are as the net gets them, after any scaling. A weight's "
            "numbers are those of the units that its wire joins.",
            "loss": f"Here it is {' plus '.join(repr(each.loss) for each in output_losses)}.",
            "update": f"Here it is {type(config.optimizer).__name__}.",
        }
        if paired := next((each.loss for each in output_losses if each.loss.partner), None):
            slope = paired.written_slope()
            how = (slope.__doc__ if slope else "") or "It needs no slope."
            name, how = type(paired).__name__, how[0].lower() + how[1:]
            remarks["backward"] = f"{name} gives the outputs' δ at once: {how}"
        if config.settings["batch_size"] != 1:
            remarks["update"] += (
                " A run would first average the gradients of a whole batch; this is a batch of one."
            )
        return remarks

    def _closing(self, hidden: bool) -> str:
        after = self.measured.loss_after
        shown = format_number(round(after, usual_places(after)))
        change = "" if hidden else f", where it was {format_number(self['L'].shown)}"
        return (
            f"With the new weights, this row's loss is {shown}{change}. "
            "Numbers are rounded; a line keeps more digits if it needs them."
        )

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.experiment.lock:  # Views read it under the same lock, from other threads.
            yield
            self.changes += 1
        self.emit("changed")

    def __repr__(self) -> str:
        return self.page().text()
