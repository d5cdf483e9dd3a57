"""The population: many experiments made from one, trained together and ranked."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from nblab.display import Shown
from nblab.kernels.train_loop import HISTORY
from nblab.options import check
from nblab.search.ensembles import Ensemble
from nblab.search.members import curves_of
from nblab.search.roster import Roster
from nblab.search.scheduler import Scheduler
from nblab.search.space import Between, Settings, tidied
from nblab.training.control import Runnable, checked_count
from nblab.training.experiment import Experiment

_INSIDE_A_RUN = "A population cannot be changed from inside its run. Call stop()."


class Population(Runnable, Shown):
    """Members have the experiment's net, data, optimizer and plugins, and fresh weights.

    `vary` gives each name a list of choices or a `Between`; `samples` tries only so many of the
    settings. Each setting is run with each of `seeds`, on each of `folds`. All members are scored
    on the same rows, and each gets exactly the results that it would get alone.

    They train on `workers` threads, by default one a core, or on the cluster of a Dask client
    given as `executor`. With a `folder`, a search that is run again goes on from where it was.

    A run emits "started", "progress" up to twenty times a second, and "stopped". A call that drops
    or adds members first stops any run, and then emits "changed". All else is safe during a run.

    >>> import nblab as nl
    >>> exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax()), nl.samples.moons())
    >>> population = nl.Population(exp, {"hidden": [1, 16]}, seeds=3)
    >>> population.train(epochs=100)
    >>> population.results["hidden"].tolist()
    [16, 16, 16, 1, 1, 1]
    >>> population.best.net
    Net(Input(), Tanh(16), Softmax())
    """

    def __init__(
        self,
        experiment: Experiment,
        vary: Mapping[str, Any] | None = None,
        *,
        seeds: int | Iterable[int] | None = None,
        samples: int | None = None,
        folds: int | None = None,
        workers: int | None = None,
        executor: Any = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        roster = self._roster = Roster(experiment, vary, seeds, samples, folds)
        self._scheduler = Scheduler(roster, workers, executor, folder)
        self.control = self._scheduler.control
        self.experiment = experiment
        """The one that the members were made from."""
        self.varied: dict[str, list[Any] | Between] = roster.varied
        self.folds: int | None = roster.folds
        self.score = roster.score
        """The column of `results` that ranks the members. Lower is better."""

    # Members

    def __len__(self) -> int:
        return len(self._roster.members)

    @property
    def ranking(self) -> list[int]:
        """The numbers of the members that have a score, best first."""
        return [m.number for m in self._roster.ranked() if not pd.isna(m.score(self.score))]

    @property
    def results(self) -> pd.DataFrame:
        """A row for each member, best first: its settings, its scores and its status."""
        return self._roster.results()

    def settings(self, member: int) -> Settings:
        """The values that this member has for what is varied."""
        return {name: tidied(v) for name, v in self._roster.member(member).settings.items()}

    def curves(self, column: str | None = None, points: int = 200) -> pd.DataFrame:
        """A column of the histories, by epoch and member. NaN is where one has not got to."""
        column = check("curves", "column", column or self.score, choices=HISTORY[1:])
        points = check("curves", "points", points, kind=int, range=(2, None))
        return curves_of(list(self._roster.members), str(column), points)

    @property
    def best(self) -> Experiment:
        """The member with the lowest score, as `population[number]` gives it."""
        if not (ranking := self.ranking):
            broken = next((m.broken for m in self._roster.members if m.broken), None)
            why = broken.note if broken else "Call train(epochs=…) first."
            raise ValueError(f"No member has a score, so none is the best. {why}")
        return self[ranking[0]]

    def __getitem__(self, number: int) -> Experiment:
        """A member as an experiment of its own. Training that leaves the population as it is.

        With folds, it is the member's settings trained again, on all the rows.
        """
        member = self._roster.member(number)
        runs, opened = list(member.runs), member.opened
        if opened is None or any(a is not b for a, b in zip(runs, opened[0], strict=True)):
            opened = member.opened = runs, self._roster.as_experiment(member)
        return opened[1]

    def __iter__(self) -> Iterator[Experiment]:
        """Each is made afresh, so that a thousand need not be held at once."""
        return map(self._roster.as_experiment, list(self._roster.members))

    def open(self, member: int, fold: int = 0) -> Experiment:
        """A new copy of one member's run on one fold."""
        fold = check("open", "fold", fold, kind=int, range=(0, (self.folds or 1) - 1))
        return self._roster.open(self._roster.member(member), fold)

    def splits(self) -> list[Experiment]:
        """For each fold, or for the one split, an untrained experiment that has its rows."""
        return self._roster.splits()

    def baselines(self) -> pd.DataFrame:
        """Simpler models' scores on the members' own split or folds, named as in `results`."""
        from nblab.search.baselines import baselines

        tables = pd.concat([baselines(split).drop(index="net") for split in self.splits()])
        means = tables.groupby(level=0, sort=False).mean().rename(columns={"rmse": "error"})
        return means.add_prefix(self.score.removesuffix("error"))

    def ensemble(self, count: int | None = None) -> Ensemble:
        """The best `count` members as one model. By default, all that selection has kept."""
        count = check("ensemble", "count", count, kind=int, range=(1, None), optional=True)
        ranking = self.ranking
        if not (chosen := ranking[:count] if count else sorted({*ranking} & {*self.survivors})):
            raise ValueError("No member has a score yet. Call train(epochs=…) first.")
        return Ensemble(
            [self._roster.as_experiment(self._roster.members[number]) for number in chosen]
        )

    # Runs

    def train(self, epochs: int = 100) -> None:
        """Bring every member to `epochs` past the slowest. An interrupt keeps what is done."""
        self._train(epochs, "train", shown=True)

    def _train(self, epochs: int, call: str, *, shown: bool) -> bool:
        """False if it was stopped."""
        epochs = checked_count(call, "epochs", epochs)
        prepare = partial(self._scheduler.prepare, self, epochs, shown=shown)
        return bool(self.control.run(prepare, _INSIDE_A_RUN))

    def start(self, epochs: int = 100) -> None:
        """Like `train`, in the background. A failure is kept in `failure` and `status`."""
        epochs = checked_count("start", "epochs", epochs)
        prepare = partial(self._scheduler.prepare, self, epochs, shown=False)
        self.control.start(prepare, _INSIDE_A_RUN, "nblab population")

    @property
    def epoch(self) -> int:
        """The epochs that every member still in training has finished."""
        return self._scheduler.epoch

    @property
    def epochs_left(self) -> int:
        """How far the slowest member is short of the present or last run's goal."""
        return self._scheduler.epochs_left

    @property
    def progress(self) -> float:
        """The share of the present or last run that is done."""
        return self._scheduler.progress

    # Selection

    @property
    def survivors(self) -> list[int]:
        """The members that are neither dropped nor diverged, best first."""
        return [member.number for member in self._roster.ranked() if member.is_active]

    def keep(self, best: int | float) -> list[int]:
        """Drop all but the best so many, or the best share. Returns those kept, best first.

        A dropped member trains no further, but stays in the results and can be opened.
        """
        if not isinstance(best, float):
            best = check("keep", "count", best, kind=int, range=(1, None))
        elif best != 1:
            best = _share("keep", "share", best)
        with self.control.at_rest(_INSIDE_A_RUN):
            survivors = self.survivors
            if waiting := set(survivors) - set(self.ranking):
                raise ValueError(f"Member {min(waiting)} has no score to be kept by. Train first.")
            count = best if isinstance(best, int) else math.ceil(round(best * len(survivors), 9))
            self._roster.drop(survivors[count:][::-1])
        self.emit("changed")
        return survivors[:count]

    def clone(self, member: int, settings: Settings | None = None) -> int:
        """Add a member that goes on from this one's weights, with these settings changed.

        Returns its number.
        """
        parent = self._roster.member(member)
        given = check("clone", "settings", settings or {}, kind=dict)
        changes = {str(name): tidied(value) for name, value in given.items()}
        with self.control.at_rest(_INSIDE_A_RUN):
            number = self._roster.add_clone(parent, changes)
        self.emit("changed")
        return number

    def perturb(self, member: int, factor: float = 1.25) -> int:
        """Add a clone whose numbers are each multiplied or divided by `factor`, at random.

        Those are the varied ones that can change in mid-run, such as rates and the batch size,
        and they stay within what was varied over. With none, it is the learning rate.
        """
        factor = check("perturb", "factor", factor, kind=float, range=(1, 1000), without=[1])
        return self.clone(member, self._roster.perturbation(self._roster.member(member), factor))

    def rounds(
        self,
        every: int = 10,
        *,
        epochs: int | None = None,
        error: float | None = None,
        seconds: float | None = None,
    ) -> Iterator[int]:
        """Train `every` epochs at a time, and between two rounds yield the epoch reached.

        It ends after `epochs` more in all, once the best score is down to `error`, with the
        round in which `seconds` run out, at `stop()`, or when no member can train further.
        """
        every = check("rounds", "every", every, kind=int, range=(1, None))
        epochs = check("rounds", "epochs", epochs, kind=int, range=(1, None), optional=True)
        error = check("rounds", "error", error, kind=float, range=(0, None), optional=True)
        seconds = check("rounds", "seconds", seconds, kind=float, range=(0, None), optional=True)
        if epochs is None and error is None and seconds is None:
            raise ValueError("Rounds need an end. Give epochs=…, error=… or seconds=….")
        return self._rounds(
            every, epochs or 10**15, error, math.inf if seconds is None else seconds
        )

    def _rounds(
        self, every: int, epochs: int, error: float | None, seconds: float
    ) -> Iterator[int]:
        deadline, first = time.monotonic() + seconds, self.epoch
        for reached in range(first, first + epochs, every):
            goal = min(reached + every, first + epochs)
            done = self._train(max(0, goal - self.epoch), "rounds", shown=reached == first)
            scores = (m.score(self.score) for m in self._roster.members if m.is_active)
            good = error is not None and any(score <= error for score in scores)
            over = goal == first + epochs or time.monotonic() >= deadline
            if good or over or not (done and self._scheduler.epochs_going()):
                return
            yield goal
            if self.control.stopping.is_set():
                return

    def halve(self, epochs: int = 100, keep: float = 0.5) -> None:
        """Successive halving: train all a little, keep the best share, train those for longer.

        Each round is longer by as much as there are fewer members. The last reaches `epochs`.
        """
        epochs = check("halve", "epochs", epochs, kind=int, range=(1, 10**15))
        keep, first = _share("halve", "keep", keep), self.epoch
        cuts = math.ceil(round(math.log(max(1, len(self.survivors))) / -math.log(keep), 9))
        lengths = sorted({max(1, round(epochs * keep**cut)) for cut in range(max(1, cuts))})
        for length in lengths:
            more = max(0, first + length - self.epoch)
            if not self._train(more, "halve", shown=length == lengths[0]):
                return
            if length < epochs:
                self.keep(keep)

    def evolve(
        self,
        epochs: int = 100,
        every: int = 10,
        *,
        replace: float = 0.25,
        factor: float = 1.25,
        error: float | None = None,
        seconds: float | None = None,
    ) -> None:
        """Population-based training: in each round the worst give way to clones of the best.

        The clones are perturbed by `factor`. `error` and `seconds` end it early, as in `rounds`.
        """
        replace, size = _share("evolve", "replace", replace, 0.5), len(self.survivors)
        check("evolve", "factor", factor, kind=float, range=(1, 1000), without=[1])
        self._roster.perturbable()
        if size < 2:
            raise ValueError(f"evolve needs two members or more, but there are {size}.")
        count = max(1, int(replace * size))
        for _ in self.rounds(every, epochs=epochs, error=error, seconds=seconds):
            kept = self.keep(size - count)
            for place in range(size - len(kept)):  # Any that diverged are replaced too.
                self.perturb(kept[place % min(count, len(kept))], factor)

    def __repr__(self) -> str:
        words = [f"{len(self):,} member{'s' * (len(self) != 1)}"]
        words += [f"varying {', '.join(self.varied)}"] * bool(self.varied)
        words += [f"{self.folds} folds"] * bool(self.folds) + [f"epoch {self.epoch:,}"]
        for number in self.ranking[:1]:
            score = self._roster.members[number].score(self.score)
            rows = "training" if self.score == "error" else "validation"
            words.append(f"best {rows} error {score:.4g} (member {number})")
        return f"<Population: {', '.join(words)}>"


def _share(call: str, name: str, value: Any, most: float = 1) -> float:
    return float(check(call, name, value, kind=float, range=(0, most), without=[0, 1]))
