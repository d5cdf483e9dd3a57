"""The settings that a search tries: lists of choices, and ranges to draw from."""

import itertools
import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from nblab.data.splitting.stratified import random_for
from nblab.options import check

MOST_RUNS = 100_000
USUAL_SAMPLES = 20

Settings = dict[str, Any]


@dataclass(frozen=True)
class Between:
    """A range to draw values from, with both its ends. Whole ends give whole numbers,
    unless a population varies an option that takes fractions.

    With `log`, each tenfold stretch is as likely as any other, which suits rates and decays.

    >>> Between(1, 100, log=True).at(0.5), Between(0.0, 4).at(0.25)
    (10, 1.0)
    """

    low: float
    high: float
    _: KW_ONLY
    log: bool = False

    def __post_init__(self) -> None:
        check("Between", "log", self.log, kind=bool)
        above_zero = {"range": (0, None), "without": [0]} if self.log else {}
        low = check("Between", "low", self.low, kind=float, **above_zero)
        check("Between", "high", self.high, kind=float, range=(low, None), without=[low])

    @property
    def whole(self) -> bool:
        return all(isinstance(end, numbers.Integral) for end in (self.low, self.high))

    def at(self, share: float) -> float:
        """The value that this share of all draws lies below."""
        low, high = self.low, self.high + self.whole
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        # Four digits read well in a table and in code, unless the range is narrower than that.
        digits = 4 + max(0, round(math.log10(max(abs(low), abs(high)) / (high - low))))
        value = math.floor(value) if self.whole else float(f"{value:.{digits}g}")
        return min(max(value, self.low), self.high)

    def __repr__(self) -> str:
        return f"Between({self.low!r}, {self.high!r}{', log=True' * self.log})"


def checked_space(vary: Any) -> dict[str, list[Any] | Between]:
    if not isinstance(vary, Mapping | None) or not all(type(name) is str for name in vary or ()):
        raise ValueError(
            'What a population varies is a dict such as {"learning_rate": [0.01, 0.1]}, not '
            f"{vary!r:.80}. For seeds alone, write seeds=20."
        )
    return {name: _choices(name, values) for name, values in (vary or {}).items()}


def _choices(name: str, values: Any) -> list[Any] | Between:
    if isinstance(values, Between):
        return values
    listed = isinstance(values, list | tuple | range) or np.ndim(values) == 1
    if not listed or not 0 < len(values) <= MOST_RUNS:
        raise ValueError(
            f"{name} needs a list of 1 to {MOST_RUNS:,} choices or an nl.Between(low, high), but "
            f"it has {values!r:.80}."
        )
    return [tidied(value) for value in values]


def tidied(value: Any) -> Any:
    """A plain copy, which later edits to the caller's value do not change."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        return tuple(map(tidied, value))
    return value.copy() if hasattr(value, "copy") and not isinstance(value, type) else value


def checked_seeds(seeds: Any, first: int) -> list[int]:
    """A count of seeds, from `first` on, or the seeds themselves."""
    if not isinstance(seeds, Iterable) or isinstance(seeds, str):
        count = check("Population", "seeds", seeds, kind=int, range=(1, MOST_RUNS))
        return list(range(first, first + count))
    given = itertools.islice(seeds, MOST_RUNS + 1)
    listed = [check("Population", "seed", seed, kind=int, range=(0, None)) for seed in given]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must be a count or a list of different seeds, not {seeds!r:.80}.")
    return listed


def settings_in(
    space: dict[str, list[Any] | Between], samples: int | None, seed: int, runs_each: int
) -> list[Settings]:
    """The whole grid or, with `samples` or a range, so many settings spread over it all.

    >>> settings_in({"a": [1, 2], "b": [True]}, None, seed=0, runs_each=1)
    [{'a': 1, 'b': True}, {'a': 2, 'b': True}]
    """
    lists = [values for values in space.values() if isinstance(values, list)]
    grid = math.prod(map(len, lists)) if len(lists) == len(space) else None
    count = min(samples or grid or USUAL_SAMPLES, grid or math.inf)
    if count * runs_each > MOST_RUNS:
        raise ValueError(
            f"These settings, seeds and folds make {count * runs_each:,} runs, and the limit is "
            f"{MOST_RUNS:,}. Try some of the settings with samples=100, or use fewer seeds."
        )
    if count == grid:
        return [dict(zip(space, values, strict=True)) for values in itertools.product(*lists)]
    random = random_for("settings", seed)
    if grid is not None and grid < 2**62:  # No setting is drawn twice.
        drawn = np.sort(random.choice(grid, int(count), replace=False))
        places = np.unravel_index(drawn, [len(values) for values in lists])
        columns = [[each[i] for i in at] for each, at in zip(lists, places, strict=True)]
    else:
        columns = [_spread(values, int(count), random) for values in space.values()]
    return [dict(zip(space, values, strict=True)) for values in zip(*columns, strict=True)]


def distinct(drawn: list[Settings]) -> list[Settings]:
    """Whole numbers and choices can come up twice, and would give the very same runs."""

    def key(settings: Settings) -> tuple[Any, ...]:
        return tuple((type(v), v if type(v) in (int, float) else id(v)) for v in settings.values())

    return list({key(settings): settings for settings in drawn}.values())


def _spread(values: list[Any] | Between, count: int, random: np.random.Generator) -> list[Any]:
    """One dimension of a Latin hypercube: a draw from each of `count` equal parts, shuffled."""
    shares = ((random.permutation(count) + random.random(count)) / count).tolist()
    if isinstance(values, Between):
        return [values.at(share) for share in shares]
    return [values[int(share * len(values))] for share in shares]
