"""The part of a population that has the members, and says how they are doing."""

import copy
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.splitting.folds import MOST_FOLDS
from nblab.data.tables.rows import Rows
from nblab.events import Observable
from nblab.kernels.train_loop import HISTORY
from nblab.options import check
from nblab.search import space
from nblab.search.executors.thread_executor import Benches
from nblab.search.members import Member, Run, curves_of, ranked, table_of
from nblab.search.space import Between, Settings
from nblab.search.starts import Starts
from nblab.training.engine.world_loader import WorldRows
from nblab.training.experiment import Experiment
from nblab.training.inference.scoring import OutOfFold, Scoring
from nblab.training.reuse import InitialState
from nblab.training.state import RunRecord

_USUAL_SEEDS = 20
_MOST_KEPT_ANSWERS = 5_000_000  # Rows times outputs, of a cross-validated member.


class Roster(Observable):
    """All of this is safe during a run, and none of it changes what a run will do."""

    def __init__(self, experiment: Any, vary: Any, seeds: Any, samples: Any, folds: Any) -> None:
        self.experiment: Experiment = check("Population", "experiment", experiment, kind=Experiment)
        """The one that the members were made from."""
        self.varied: dict[str, list[Any] | Between] = space.checked_space(vary)
        self.folds: int | None = check(
            "Population", "folds", folds, kind=int, range=(2, MOST_FOLDS), optional=True
        )
        samples = check("Population", "samples", samples, kind=int, range=(1, None), optional=True)
        if samples and not self.varied:
            raise ValueError(f"samples needs settings to vary. For seeds, write seeds={samples}.")
        usual = 1 if self.varied or self.folds else _USUAL_SEEDS
        seeds = space.checked_seeds(usual if seeds is None else seeds, experiment.seed)
        runs_each = len(seeds) * (self.folds or 1)
        self._starts = Starts(experiment, self.varied, self.folds)
        for name, values in self.varied.items():
            if isinstance(values, Between) and self._starts.varying.takes_fractions(name):
                self.varied[name] = replace(values, low=float(values.low), high=float(values.high))
        drawn = space.settings_in(self.varied, samples, experiment.seed, runs_each)
        self._firsts = space.distinct(drawn)
        self._roots = self._starts.comparable(self._firsts)
        self._members: list[Member] = []
        for root, settings in enumerate(self._firsts):
            for seed in seeds:
                runs = [Run()] * (self.folds or 1)
                self._members.append(Member(len(self._members), root, seed, settings, runs))
        self._dropped: deque[Member] = deque()
        """Those that still have their weights, in the order in which they were dropped."""
        prepared = self._roots[0][0].prepared
        self.score = "error" if prepared.validation is None else "validation_error"
        """The column of `results` that ranks the members. Lower is better."""
        classes = prepared.preparation.classes is not None and not isinstance(
            prepared.train, WorldRows
        )
        self._scores = [
            prefix + name
            for name in ["error", *["accuracy"] * classes]
            for prefix in ["", *["validation_"] * (prepared.validation is not None)]
        ]

    def __len__(self) -> int:
        return len(self._members)

    def _member(self, number: Any) -> Member:
        count = len(self._members)
        place = check("Population", "member", number, kind=int, range=(-count, count - 1))
        return self._members[place]  # type: ignore[no-any-return]

    def _start(self, member: Member, fold: int) -> InitialState:
        return self._roots[member.root][fold].seeded(member.seed)

    def _ranked(self) -> list[Member]:
        """As they are at this moment, whatever a run does meanwhile."""
        return ranked([replace(m, runs=list(m.runs)) for m in self._members], self.score)

    @property
    def ranking(self) -> list[int]:
        """The numbers of the members that have a score, best first."""
        return [m.number for m in self._ranked() if not pd.isna(m.score(self.score))]

    @property
    def results(self) -> pd.DataFrame:
        """A row for each member, best first: its settings, its scores and its status."""
        members = self._ranked()
        names = dict.fromkeys([*self.varied, *(n for m in members for n in m.settings)])
        settings = [{name: self._value(member, name) for name in names} for member in members]
        return table_of(members, settings, self._scores, self.score)

    def _value(self, member: Member, name: str) -> Any:
        """A clone may have changed what the others have from the experiment."""
        if name in member.settings:
            return member.settings[name]
        return self._starts.varying.value(name, member.settings)

    def settings(self, member: int) -> Settings:
        """The values that this member has for what is varied."""
        return {name: space.tidied(v) for name, v in self._member(member).settings.items()}

    def curves(self, column: str | None = None, points: int = 200) -> pd.DataFrame:
        """A column of the histories, by epoch and member. NaN is where one has not got to."""
        column = check("curves", "column", column or self.score, choices=HISTORY[1:])
        points = check("curves", "points", points, kind=int, range=(2, None))
        return curves_of(list(self._members), str(column), points)

    @property
    def best(self) -> Experiment:
        """The member with the lowest score, as `population[number]` gives it."""
        if not (ranking := self.ranking):
            broken = next((m.broken for m in self._members if m.broken), None)
            why = broken.note if broken else "Call train(epochs=…) first."
            raise ValueError(f"No member has a score, so none is the best. {why}")
        return self[ranking[0]]

    def __getitem__(self, number: int) -> Experiment:
        """A member as an experiment of its own. Training that leaves the population as it is.

        With folds, it is the member's settings trained again, on all the rows.
        """
        member = self._member(number)
        runs, opened = list(member.runs), member.opened
        if opened is None or any(a is not b for a, b in zip(runs, opened[0], strict=True)):
            opened = member.opened = runs, self._whole(member)
        return opened[1]

    def __iter__(self) -> Iterator[Experiment]:
        """Each is made afresh, so that a thousand need not be held at once."""
        return map(self._whole, list(self._members))

    def open(self, member: int, fold: int = 0) -> Experiment:
        """A new copy of one member's run on one fold."""
        fold = check("open", "fold", fold, kind=int, range=(0, (self.folds or 1) - 1))
        chosen = self._member(member)
        name = f"member {chosen.number}" + f", fold {fold}" * bool(self.folds)
        return self._living(self._life(chosen, fold), name)

    def _life(self, member: Member, fold: int) -> RunRecord:
        run = member.runs[fold]
        if run.record is not None and run.last_scores is None:
            return run.record
        first = self._start(member, fold).record()
        return (
            Experiment.from_record(first)._at(run.epoch, run.record).record()
            if run.record
            else first
        )

    def splits(self) -> list[Experiment]:
        """For each fold, or for the one split, an untrained experiment that has its rows."""
        return [self._living(start.record(), None) for start in self._roots[0]]

    def _living(self, record: RunRecord, name: str | None) -> Experiment:
        same = record.state.config.net is self._starts.config.net
        drawing = copy.deepcopy(self._starts.drawing) if same else {}
        return Experiment.from_record(replace(record, name=name, drawing=drawing))

    def _whole(self, member: Member) -> Experiment:
        if not self.folds or member.broken or not member.epoch:
            return self.open(member.number)
        # With no rows left to tell when to stop, it trains as long as its folds did on average.
        epochs = round(member.score("epoch"))
        start = self._starts.on_all_rows(self._firsts[member.root]).seeded(member.seed)
        run, settings, benches = Run(), self._firsts[member.root], Benches()
        for epoch, changes in [*(c for c in member.changes if c[0] < epochs), (epochs, {})]:
            run = benches.turn(start, run, epoch, float("inf"), alone=False)
            if run.record is None or run.broken:
                raise ValueError(f"Member {member.number} cannot learn from all rows. {run.note}")
            if changes:
                settings = settings | changes
                run = Run(self._changed(run.record, settings, changes))
        assert run.record is not None
        record = replace(run.record, out_of_fold=self._out_of_fold(member, run.record, benches))
        return self._living(record, f"member {member.number}")

    def _out_of_fold(self, member: Member, whole: RunRecord, benches: Benches) -> OutOfFold | None:
        if not whole.state.preparation.output_names:
            return None
        assert whole.state.prepared is not None
        train = whole.state.prepared.train
        assert isinstance(train, Rows)
        few = len(train) * len(whole.state.preparation.output_names) <= _MOST_KEPT_ANSWERS
        scores, blocks = [], []
        for fold in range(len(member.runs)):
            with benches.holding(self._life(member, fold)) as bench:
                scoring = Scoring(bench.prepared.preparation)
                for rows, actual, predicted in bench._compared("validation"):
                    scoring.add(actual, predicted)
                    blocks += [(rows.index, actual, predicted)] * few
            scores.append(scoring.scores())
        means = {name: fmean(each[name] for each in scores) for name in scores[0]}
        columns = map(np.concatenate, zip(*blocks, strict=True))
        answers = dict(zip(("index", "actual", "predicted"), columns, strict=False))
        order = np.argsort(answers.get("index", []))
        answers = {name: values[order] for name, values in answers.items()}
        return OutOfFold(means, whole.state.steps, len(whole.journal), answers)

    def _changed(self, record: RunRecord, settings: Settings, changes: Settings) -> RunRecord:
        """Through the public calls, so that the journal has it and code can repeat it."""
        if not changes:
            return record
        experiment = Experiment.from_record(record)
        self._starts.varying.change(experiment, settings, changes)
        experiment._settled()
        return experiment.record()
