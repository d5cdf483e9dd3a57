"""An exercise: what is asked, and how an answer is judged."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from nblab.blocks.block import Placed
from nblab.blocks.nodes import Input
from nblab.blocks.synapses import Direct, Full
from nblab.options import check
from nblab.sharing.format import checksums
from nblab.teaching.exercises import net_size
from nblab.teaching.exercises.epoch_count import epochs_of, has_external_weights
from nblab.teaching.exercises.evaluation_set import EvaluationSet
from nblab.teaching.exercises.verdict import GREY, CheckResult, Verdict, card
from nblab.training.experiment import Experiment

_SIZES: dict[str, tuple[Callable[[Experiment], int], str]] = {
    "hidden units": (
        lambda exp: sum(net_size.hidden_sizes(exp.net)),
        "Take out hidden units: those of all the layers count together.",
    ),
    "hidden layers": (lambda exp: len(net_size.hidden_sizes(exp.net)), "Take out a hidden layer."),
    "weights": (
        lambda exp: sum(array.size for array in exp.weights.values()),
        "Biases count too, and exp.weights shows where the most are.",
    ),
}
_LIMITS = (*_SIZES, "epochs")
_OWN_COLUMNS = ("file", "verdict", "mark", "notes", "error", "rmse", "accuracy", "blocks", *_LIMITS)


class Exercise:
    """A goal and limits. `check` gives a student a verdict, and `grade` gives a teacher marks.

    The goal is scored on `data`: an `accuracy` to reach, or an `error` to get under. That is the
    RMSE of the plots, or if it is written as "5%", the share of rows that are wrong. The limits
    are each the most allowed. `blocks` lists the kinds of layer and synapse that may be used, and
    `conditions` maps anything else that is asked to a function of the answer. The function returns
    whether it is met, or a pair of that and what it found.

    An epoch is one pass over the student's table, without rows that were copied to lengthen it.
    `epoch_size` states its rows instead: those of the table that was handed out.

    >>> import nblab as nl
    >>> rows = nl.samples.moons(seed=1)
    >>> exercise = Exercise("Part the moons.", rows, error="5%", hidden_units=6)
    >>> exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax()), nl.samples.moons())
    >>> exp.train(epochs=100)
    >>> exercise.check(exp)
    Not yet. Part the moons.
      ✓ under 5% of the rows wrong: ...
      ✗ at most 6 hidden units: 8
      Hint: Take out hidden units: those of all the layers count together.
    """

    def __init__(
        self,
        task: str,
        data: Any = None,
        *,
        error: float | str | None = None,
        accuracy: float | str | None = None,
        hidden_units: int | None = None,
        hidden_layers: int | None = None,
        weights: int | None = None,
        epochs: int | None = None,
        epoch_size: int | None = None,
        blocks: Sequence[type] | None = None,
        conditions: Mapping[str, Callable[[Any], Any]] | None = None,
        hint: str = "",
    ) -> None:
        checked = partial(check, "Exercise", optional=True)
        self.task: str = check("Exercise", "task", task, kind=str)
        self.hint: str = check("Exercise", "hint", hint, kind=str)
        self._wrong = self._error = None
        if isinstance(error, str):
            self._wrong = checked("error", error, convert=_share)
        else:
            self._error = checked("error", error, kind=float, range=(0, None), without=[0])
        self._accuracy = checked("accuracy", accuracy, convert=_share)
        limits = zip(_LIMITS, (hidden_units, hidden_layers, weights, epochs), strict=True)
        self._limits = {
            name: checked(name.replace(" ", "_"), most, kind=int, range=(0, None))
            for name, most in limits
            if most is not None
        }
        self._epoch_size = checked("epoch_size", epoch_size, kind=int, range=(1, None))
        if epoch_size is not None and epochs is None:
            raise ValueError("epoch_size says what epochs= counts. Give epochs= too.")
        self._blocks = checked("blocks", blocks, convert=_kinds)
        self._conditions = checked("conditions", conditions, convert=_conditions) or {}
        if self._wrong is not None and self._accuracy is not None:
            raise ValueError(f"error={error!r} and accuracy= ask the same thing. Leave one out.")
        self._evaluation = None if data is None else self._evaluation_from(data)
        if not self.asked and data is None:
            raise ValueError(
                "This Exercise asks for nothing. Give it a goal, such as accuracy=0.95, a limit "
                "or conditions."
            )

    def _evaluation_from(self, data: Any) -> EvaluationSet:
        classes = self._accuracy is not None or self._wrong is not None
        evaluation = EvaluationSet(data, classes=classes)
        if evaluation.on_probabilities and (error := self._error or 0) >= 1:
            raise ValueError(
                f"error={error:g} is an RMSE, which on probabilities is never above 1, so any net "
                f'would pass. For a share of wrong rows, write "{error:g}%".'
            )
        return evaluation

    @property
    def asked(self) -> dict[str, str]:
        """Each requirement in words, keyed by its column in the table of marks."""
        asked = {}
        if self._wrong is not None:
            asked["accuracy"] = f"under {self._wrong * 100:g}% of the rows wrong"
        if self._accuracy is not None:
            least = "at least " * (self._accuracy < 1)
            asked["accuracy"] = f"{least}{self._accuracy * 100:g}% of the rows right"
        if self._error is not None:
            asked["error"] = f"an error (RMSE) under {self._error:g}"
        for name, most in self._limits.items():
            noun = name.removesuffix("s") if most == 1 else name
            asked[name] = f"at most {most:,} {noun}" if most else f"no {name}"
        if self._epoch_size is not None:
            asked["epochs"] += f" of {self._epoch_size:,} rows"
        if self._blocks is not None:
            asked["blocks"] = f"no blocks but {_names(self._blocks)}"
        return asked | {words: words for words in self._conditions}

    def check(self, answer: Any) -> Verdict:
        """The verdict on an experiment, or on whatever the conditions take. It changes nothing."""
        self._require_rows(self._evaluation)
        results = tuple(self._results(answer, self._evaluation))
        hints = [result.hint for result in results if not result.met]
        hints = [*hints, self.hint] if hints else []
        return Verdict(self.task, results, tuple(filter(None, dict.fromkeys(hints))))

    def grade(
        self,
        folder: str | os.PathLike[str],
        data: Any = None,
        *,
        trust: bool = False,
        time_limit: float = 30,
    ) -> pd.DataFrame:
        """A row of marks for each file in a folder and below it, scored on `data` if that is given.

        No code from a file runs unless `trust` is True. One that needs its code gets no mark.
        Files are opened in a second process, and one that takes over `time_limit` seconds or too
        much memory gets no mark either. A single file in place of the folder has no time limit.
        """
        from nblab.teaching.exercises.grading import FileGrader, marks

        check("grade", "trust", trust, kind=bool)
        check("grade", "time_limit", time_limit, kind=float, range=(0, None), without=[0])
        evaluation = self._evaluation
        if data is not None:
            data = data if evaluation is None else evaluation.adapted(data)
            evaluation = self._evaluation_from(data)
        self._require_rows(evaluation)
        scores = [] if evaluation is None else ["accuracy"] * bool(evaluation.classes) + ["error"]
        judge = partial(self._results, evaluation=evaluation, unasked=scores)
        columns = list(dict.fromkeys([*scores, *self.asked]))
        rows = 0 if evaluation is None else evaluation.predicted_rows
        size = 0 if evaluation is None else checksums.size_of(evaluation.data)
        grader = FileGrader(judge, list(self._conditions), "epochs" in self._limits, rows, trust)
        table = marks(folder, grader, columns, rows_size=size, seconds=time_limit)
        # Beside a goal of error="10%", a column of that name would read as the share of wrong rows.
        return table.rename(columns={"error": "rmse"})

    def _require_rows(self, evaluation: EvaluationSet | None) -> None:
        if evaluation is None and self.asked.keys() & {"error", "accuracy"}:
            raise ValueError(
                "This Exercise has a goal, but no rows to score it on. Give it some, as in "
                "nl.Exercise(task, data, accuracy=0.95)."
            )

    def _results(
        self, answer: Any, evaluation: EvaluationSet | None, unasked: Sequence[str] = ()
    ) -> Iterator[CheckResult]:
        """Check each requirement. `unasked` names scores to report although they have no goal."""
        asked = dict.fromkeys(unasked, "") | self.asked
        scores: dict[str, float] = {}
        for name, words in asked.items():
            try:
                if name in self._conditions:
                    outcome = _outcome(self._conditions[name](answer))
                elif answer is None:
                    raise ValueError(
                        "Give check your Experiment. It was given None, which is what train "
                        "returns: make the experiment on one line, and train it on the next."
                    )
                elif not isinstance(answer, Experiment):
                    raise ValueError(
                        f"Give check your Experiment. It was given {type(answer).__name__}."
                    )
                elif name == "epochs":
                    yield self._epochs(answer, evaluation)
                    continue
                elif name in self._limits:
                    outcome = self._size(name, answer)
                elif name == "blocks":
                    outcome = self._kinds_used(answer)
                else:
                    assert evaluation is not None
                    scores = scores or evaluation.scores(answer)
                    outcome = self._goal(name, scores[name], answer)
            except Exception as problem:  # noqa: BLE001 (an answer that breaks a check fails it)
                kind = "" if isinstance(problem, ValueError) else f"{type(problem).__name__}: "
                outcome = False, "cannot be checked", None, f"{kind}{problem!s:.400}"
            note = outcome[3] if outcome[2] is None else f"Asked for {words or name}."
            yield CheckResult(name, words or name, *outcome, note)

    def _reaches(self, name: str, score: float) -> bool:
        if name == "error":
            return self._error is None or score < self._error
        if self._wrong is not None:
            return bool(round(1 - score, 12) < self._wrong)
        return self._accuracy is None or round(score, 12) >= self._accuracy

    def _goal(self, name: str, score: float, exp: Experiment) -> tuple[bool, str, Any, str]:
        share = score if self._wrong is None else 1 - score
        found = f"{score:.4g}" if name == "error" else f"{share * 100:.4g}%"
        met, hint = self._reaches(name, score), ""
        if not exp.steps and not has_external_weights(exp):
            hint = "This net has not been trained yet."
        elif self._reaches(name, exp.latest.get(name, np.nan)):
            hint = "It does well enough on its training rows, but not on these."
        elif _is_falling(exp) and exp.epoch < self._limits.get("epochs", np.inf):
            hint = "Its error was still falling when training stopped."
        return met, found, score, hint

    def _size(self, name: str, exp: Experiment) -> tuple[bool, str, Any, str]:
        count, hint = _SIZES[name]
        value = count(exp)
        return value <= self._limits[name], f"{value:,}", value, hint

    def _epochs(self, exp: Experiment, evaluation: EvaluationSet | None) -> CheckResult:
        if has_external_weights(exp):
            raise ValueError("Some weights were set or brought in, so its epochs say nothing.")
        scored = None if evaluation is None else evaluation.data
        epochs, asked = epochs_of(exp, scored, self._epoch_size), self.asked["epochs"]
        most, trained, counted = self._limits["epochs"], epochs.trained, epochs.counted
        hint = "Epochs add up over every run, so start again with a new Experiment."
        note = f"Asked for {asked}."
        if epochs.unseen_rows and counted <= most < trained:
            hint = note = (
                f"It trained on about {epochs.unseen_rows:,} rows an epoch, from data that is not "
                'there to check for copies. It must be saved with data="always", or the exercise '
                "must state an epoch size."
            )
            return CheckResult("epochs", asked, False, "cannot be checked", None, hint, note, True)
        if trained > counted:
            hint = (
                f"It counts {counted:,}, but it has trained on as many rows as {trained:,} epochs "
                "have. Repeated rows count, and so do epochs that were started again."
            )
            note = f"{note} {hint}"
        return CheckResult("epochs", asked, trained <= most, f"{trained:,}", trained, hint, note)

    def _kinds_used(self, exp: Experiment) -> tuple[bool, str, Any, str]:
        used = net_size.kinds_of_block(exp.net) - {Input, Full, Direct}
        others = used - set(self._blocks)
        found = _names(others or used)
        return not others, found, _names(used), f"Do without {found}."

    def __repr__(self) -> str:
        return "\n  ".join([f"Exercise. {self.task}", *(f"· {a}" for a in self.asked.values())])

    def _repr_html_(self) -> str:
        lines = [f"○&ensp;{escape(words)}" for words in self.asked.values()]
        return card("Exercise", GREY, self.task, lines)


def _is_falling(exp: Experiment) -> bool:
    """Whether the error fell by 5% over the last fifth of the run, on validation rows if any."""
    watched = "error" if pd.isna(exp.latest.get("validation_error")) else "validation_error"
    errors = exp.history[watched].to_numpy()
    fifth = len(errors) // 5
    return bool(fifth and errors[-fifth:].mean() < 0.95 * errors[-2 * fifth : -fifth].mean())


def _outcome(result: Any) -> tuple[bool, str, Any, str]:
    met, found = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
    if not isinstance(met, bool | np.bool_ | Verdict):
        raise ValueError(
            f"A condition returns True or False, or a pair of that and what it found, but this "
            f"one returned {result!r:.80}."
        )
    found = f"{found:.4g}" if isinstance(found, float | np.floating) else str(found)
    return bool(met), found, found or bool(met), ""


def _names(kinds: Any) -> str:
    return ", ".join(sorted(kind.__name__ for kind in kinds))


def _share(value: Any) -> float:
    """
    >>> _share("5%"), _share(0.95)
    (0.05, 0.95)
    """
    try:
        per_cent = isinstance(value, str) and value.rstrip().endswith("%")
        share = round(float(value.rstrip(" %")) / 100, 12) if per_cent else value
        return float(check("", "", share, kind=float, range=(0, 1), without=[0]))
    except ValueError:
        raise ValueError('a share above 0, such as "5%" (or for accuracy, 0.95)') from None


def _kinds(blocks: Any) -> tuple[type, ...]:
    listed = isinstance(blocks, list | tuple | set) and blocks
    if not (listed and all(isinstance(b, type) and issubclass(b, Placed) for b in blocks)):
        raise ValueError("a list of kinds of layer or synapse, such as [nl.Tanh, nl.Softmax]")
    return tuple(blocks)


def _conditions(conditions: Any) -> dict[str, Callable[[Any], Any]]:
    if not isinstance(conditions, Mapping) or not all(
        isinstance(words, str) and words not in ("", *_OWN_COLUMNS) and callable(function)
        for words, function in conditions.items()
    ):
        raise ValueError('a phrase for each function, as in {"has no momentum": function}')
    return dict(conditions)
