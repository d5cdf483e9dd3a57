"""A population's members: making, ranking, dropping, cloning and opening them."""

import copy
import hashlib
import math
from collections import deque
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.splitting.folds import MOST_FOLDS
from nblab.data.splitting.stratified import random_for
from nblab.data.tables.rows import Rows
from nblab.options import check
from nblab.search import space
from nblab.search.executors.thread_executor import ExperimentPool
from nblab.search.initial_states import InitialStates
from nblab.search.members import Member, Run, ranked, table_of
from nblab.search.space import MOST_RUNS, Between, Settings
from nblab.training.engine.world_loader import WorldRows
from nblab.training.experiment import Experiment
from nblab.training.reuse import InitialState
from nblab.training.scoring import OutOfFold, Scoring
from nblab.training.state import RunRecord

MOST_DROPPED_BYTES = 64_000_000

_USUAL_SEEDS = 20
_MOST_KEPT_ANSWERS = 5_000_000  # Rows times outputs, of a cross-validated member.


class Roster:
    """`drop` and `add_clone` must not be called during a run. All else is safe during one."""

    def __init__(self, experiment: Any, vary: Any, seeds: Any, samples: Any, folds: Any) -> None:
        check("Population", "experiment", experiment, kind=Experiment)
        self.seed = experiment.seed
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
        self.starts = InitialStates(experiment, self.varied, self.folds)
        for name, values in self.varied.items():
            if isinstance(values, Between) and self.starts.variations.takes_fractions(name):
                self.varied[name] = replace(values, low=float(values.low), high=float(values.high))
        drawn = space.settings_in(self.varied, samples, experiment.seed, runs_each)
        self._firsts = space.distinct(drawn)
        self.roots = self.starts.comparable(self._firsts)
        """For each of the first settings, the initial state on each fold."""
        self.members: list[Member] = []
        for root, settings in enumerate(self._firsts):
            for seed in seeds:
                runs = [Run()] * (self.folds or 1)
                self.members.append(Member(len(self.members), root, seed, settings, runs))
        self._dropped: deque[Member] = deque()
        """Those that still have their weights, in the order in which they were dropped."""
        prepared = self.roots[0][0].prepared
        self.score = "error" if prepared.validation is None else "validation_error"
        classes = prepared.preparation.classes is not None and not isinstance(
            prepared.train, WorldRows
        )
        self._scores = [
            prefix + name
            for name in ["error", *["accuracy"] * classes]
            for prefix in ["", *["validation_"] * (prepared.validation is not None)]
        ]

    def member(self, number: Any) -> Member:
        count = len(self.members)
        place = check("Population", "member", number, kind=int, range=(-count, count - 1))
        return self.members[place]  # type: ignore[no-any-return]

    def ranked(self) -> list[Member]:
        """As they are at this moment, whatever a run does meanwhile."""
        return ranked([replace(m, runs=list(m.runs)) for m in self.members], self.score)

    def results(self) -> pd.DataFrame:
        members = self.ranked()
        names = dict.fromkeys([*self.varied, *(n for m in members for n in m.settings)])
        settings = [{name: self._value(member, name) for name in names} for member in members]
        return table_of(members, settings, self._scores, self.score)

    def _value(self, member: Member, name: str) -> Any:
        """A clone may have changed what the others have from the experiment."""
        if name in member.settings:
            return member.settings[name]
        return self.starts.variations.value(name, member.settings)

    def drop(self, numbers: list[int]) -> None:
        """Drop members. The earliest dropped lose their weights, so that memory stays bounded."""
        for number in numbers:
            self.members[number].dropped = True
            self._dropped.append(self.members[number])
        size = sum(run.size for member in self._dropped for run in member.runs)
        while size > MOST_DROPPED_BYTES:
            member = self._dropped.popleft()
            size -= sum(run.size for run in member.runs)
            member.runs = [run.without_weights() for run in member.runs]

    def add_clone(self, parent: Member, changes: Settings) -> int:
        if parent.broken:
            raise ValueError(f"Member {parent.number} has {parent.status}. Clone another.")
        if (len(self.members) + 1) * len(parent.runs) > MOST_RUNS:
            raise ValueError(f"A population can have at most {MOST_RUNS:,} runs.")
        settings = parent.settings | changes
        for name in changes:
            self.starts.variations.part_of(name)
        if any(self.starts.variations.part_of(name) == "net" for name in changes):
            self.starts.comparable([parent.settings, settings])
        records = [self._record(parent, fold) for fold in range(len(parent.runs))]
        past = parent.past, [record.state.steps for record in records], changes
        clone = Member(
            len(self.members),
            parent.root,
            parent.seed,
            settings,
            [Run(self._changed(record, settings, changes)) for record in records],
            parent.number,
            (*parent.changes, (parent.epoch, changes)),
            hashlib.sha256(repr(past).encode()).hexdigest(),
        )
        self.members.append(clone)
        return clone.number

    def perturbation(self, parent: Member, factor: float) -> Settings:
        """The changes for its next clone."""
        random = random_for("clone", self.seed, len(self.members))
        changes = {}
        for name, (low, high) in self.perturbable().items():
            if type(old := self._value(parent, name)) in (int, float):
                ways = [old * factor, old / factor] if old else [high * (1 - 1 / factor)] * 2
                ways = [math.ceil(ways[0]), math.floor(ways[1])] if name == "batch_size" else ways
                ways = [min(max(float(f"{way:.4g}"), low), high) for way in ways]
                ways = [way for way in ways if way != old] or [old]
                new = ways[random.integers(len(ways))]
                changes[name] = int(new) if name == "batch_size" else new
        return changes

    def perturbable(self) -> dict[str, tuple[float, float]]:
        variations, found = self.starts.variations, {}
        for name, values in self.varied.items():
            ends = [values.low, values.high] if isinstance(values, Between) else values
            numbers = [end for end in ends if type(end) in (int, float)]
            smooth = name == "batch_size" or any(type(end) is float for end in numbers)
            if smooth and len(set(numbers)) > 1 and variations.part_of(name) != "data":
                found[name] = min(numbers), max(numbers)
        if not found and (plugin := variations.annealer_of("learning_rate")):
            raise ValueError(
                f"There is no number to perturb, since {plugin} sets the learning rate. Vary one, "
                'as in {"weight_decay": nl.Between(1e-5, 0.1, log=True)}.'
            )
        return found or {"learning_rate": (0, 1e30)}

    def open(self, member: Member, fold: int) -> Experiment:
        name = f"member {member.number}" + f", fold {fold}" * bool(self.folds)
        return self._experiment(self._record(member, fold), name)

    def splits(self) -> list[Experiment]:
        return [self._experiment(start.record(), None) for start in self.roots[0]]

    def as_experiment(self, member: Member) -> Experiment:
        """With folds, this is the member's settings trained again, on all the rows."""
        if not self.folds or member.broken or not member.epoch:
            return self.open(member, 0)
        # With no rows left to tell when to stop, it trains as long as its folds did on average.
        epochs = round(member.score("epoch"))
        start = self.starts.on_all_rows(self._firsts[member.root]).seeded(member.seed)
        run, settings, pool = Run(), self._firsts[member.root], ExperimentPool()
        for epoch, changes in [*(c for c in member.changes if c[0] < epochs), (epochs, {})]:
            run = pool.turn(start, run, epoch, float("inf"), alone=False)
            if run.record is None or run.broken:
                raise ValueError(f"Member {member.number} cannot learn from all rows. {run.note}")
            if changes:
                settings = settings | changes
                run = Run(self._changed(run.record, settings, changes))
        assert run.record is not None
        record = replace(run.record, out_of_fold=self._out_of_fold(member, run.record, pool))
        return self._experiment(record, f"member {member.number}")

    def _start(self, member: Member, fold: int) -> InitialState:
        return self.roots[member.root][fold].seeded(member.seed)

    def _record(self, member: Member, fold: int) -> RunRecord:
        run = member.runs[fold]
        if run.record is not None and run.last_scores is None:
            return run.record
        first = self._start(member, fold).record()
        return (
            Experiment.from_record(first).timeline.copy_at(run.epoch, run.record).record()
            if run.record
            else first
        )

    def _experiment(self, record: RunRecord, name: str | None) -> Experiment:
        same = record.state.config.net is self.starts.config.net
        drawing = copy.deepcopy(self.starts.drawing) if same else {}
        return Experiment.from_record(replace(record, name=name, drawing=drawing))

    def _out_of_fold(
        self, member: Member, whole: RunRecord, pool: ExperimentPool
    ) -> OutOfFold | None:
        if not whole.state.preparation.output_names:
            return None
        assert whole.state.prepared is not None
        train = whole.state.prepared.train
        assert isinstance(train, Rows)
        few = len(train) * len(whole.state.preparation.output_names) <= _MOST_KEPT_ANSWERS
        scores, blocks = [], []
        for fold in range(len(member.runs)):
            with pool.borrowed(self._record(member, fold)) as experiment:
                scoring = Scoring(experiment.prepared.preparation)
                for rows, actual, predicted in experiment.predictor.compared("validation"):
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
        self.starts.variations.change(experiment, settings, changes)
        _ = experiment.predictor.model  # A change that leaves the net half-built is refused.
        return experiment.record()
