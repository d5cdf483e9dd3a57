"""Selection: train all, keep the best, clone and perturb, and go round again."""

import hashlib
import math
import time
from collections.abc import Iterator
from typing import Any

from nblab.data.splitting.stratified import random_for
from nblab.options import check
from nblab.search.members import Member, Run
from nblab.search.running import Running
from nblab.search.space import MOST_RUNS, Between, Settings, tidied

MOST_DROPPED_BYTES = 64_000_000


def _share(call: str, name: str, value: Any, most: float = 1) -> float:
    return float(check(call, name, value, kind=float, range=(0, most), without=[0, 1]))


class Selecting(Running):
    """A call that drops or adds members first stops any run, and then emits "changed"."""

    @property
    def survivors(self) -> list[int]:
        """The members that are neither dropped nor diverged, best first."""
        return [member.number for member in self._ranked() if member.in_the_running]

    def keep(self, best: int | float) -> list[int]:
        """Drop all but the best so many, or the best share. Returns those kept, best first.

        A dropped member trains no further, but stays in the results and can be opened.
        """
        if not isinstance(best, float):
            best = check("keep", "count", best, kind=int, range=(1, None))
        elif best != 1:
            best = _share("keep", "share", best)
        with self._at_rest():
            survivors = self.survivors
            if waiting := set(survivors) - set(self.ranking):
                raise ValueError(f"Member {min(waiting)} has no score to be kept by. Train first.")
            count = best if isinstance(best, int) else math.ceil(round(best * len(survivors), 9))
            for number in reversed(survivors[count:]):
                self._members[number].dropped = True
                self._dropped.append(self._members[number])
            self._make_room()
        self.emit("changed")
        return survivors[:count]

    def _make_room(self) -> None:
        """Or a night of evolving would fill the memory with members that nobody will open."""
        size = sum(run.size for member in self._dropped for run in member.runs)
        while size > MOST_DROPPED_BYTES:
            member = self._dropped.popleft()
            size -= sum(run.size for run in member.runs)
            member.runs = [run.without_weights() for run in member.runs]

    def clone(self, member: int, settings: Settings | None = None) -> int:
        """Add a member that goes on from this one's weights, with these settings changed.

        Returns its number.
        """
        parent = self._member(member)
        given = check("clone", "settings", settings or {}, kind=dict)
        changes = {str(name): tidied(value) for name, value in given.items()}
        with self._at_rest():
            if parent.broken:
                raise ValueError(f"Member {parent.number} has {parent.status}. Clone another.")
            if (len(self) + 1) * len(parent.runs) > MOST_RUNS:
                raise ValueError(f"A population can have at most {MOST_RUNS:,} runs.")
            clone = self._clone_of(parent, changes)
            self._members.append(clone)
        self.emit("changed")
        return clone.number

    def _clone_of(self, parent: Member, changes: Settings) -> Member:
        settings = parent.settings | changes
        for name in changes:
            self._starts.varying.part_of(name)
        if any(self._starts.varying.part_of(name) == "net" for name in changes):
            self._starts.comparable([parent.settings, settings])
        records = [self._life(parent, fold) for fold in range(len(parent.runs))]
        past = parent.past, [record.state.steps for record in records], changes
        return Member(
            len(self),
            parent.root,
            parent.seed,
            settings,
            [Run(self._changed(record, settings, changes)) for record in records],
            parent.number,
            (*parent.changes, (parent.epoch, changes)),
            hashlib.sha256(repr(past).encode()).hexdigest(),
        )

    def perturb(self, member: int, factor: float = 1.25) -> int:
        """Add a clone whose numbers are each multiplied or divided by `factor`, at random.

        Those are the varied ones that can change in mid-run, such as rates and the batch size,
        and they stay within what was varied over. With none, it is the learning rate.
        """
        factor = check("perturb", "factor", factor, kind=float, range=(1, 1000), without=[1])
        parent, random = self._member(member), random_for("clone", self.experiment.seed, len(self))
        changes = {}
        for name, (low, high) in self._perturbable().items():
            if type(old := self._value(parent, name)) in (int, float):
                ways = [old * factor, old / factor] if old else [high * (1 - 1 / factor)] * 2
                ways = [math.ceil(ways[0]), math.floor(ways[1])] if name == "batch_size" else ways
                ways = [min(max(float(f"{way:.4g}"), low), high) for way in ways]
                ways = [way for way in ways if way != old] or [old]
                new = ways[random.integers(len(ways))]
                changes[name] = int(new) if name == "batch_size" else new
        return self.clone(parent.number, changes)

    def _perturbable(self) -> dict[str, tuple[float, float]]:
        varying, found = self._starts.varying, {}
        for name, values in self.varied.items():
            ends = [values.low, values.high] if isinstance(values, Between) else values
            numbers = [end for end in ends if type(end) in (int, float)]
            smooth = name == "batch_size" or any(type(end) is float for end in numbers)
            if smooth and len(set(numbers)) > 1 and varying.part_of(name) != "data":
                found[name] = min(numbers), max(numbers)
        if not found and (plugin := varying.annealer_of("learning_rate")):
            raise ValueError(
                f"There is no number to perturb, since {plugin} sets the learning rate. Vary one, "
                'as in {"weight_decay": nl.Between(1e-5, 0.1, log=True)}.'
            )
        return found or {"learning_rate": (0, 1e30)}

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
            scores = (m.score(self.score) for m in self._members if m.in_the_running)
            good = error is not None and any(score <= error for score in scores)
            over = goal == first + epochs or time.monotonic() >= deadline
            if good or over or not (done and self._epochs_going()):
                return
            yield goal
            if self._stopping.is_set():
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
        self._perturbable()
        if size < 2:
            raise ValueError(f"evolve needs two members or more, but there are {size}.")
        count = max(1, int(replace * size))
        for _ in self.rounds(every, epochs=epochs, error=error, seconds=seconds):
            kept = self.keep(size - count)
            for place in range(size - len(kept)):  # Any that diverged are replaced too.
                self.perturb(kept[place % min(count, len(kept))], factor)
