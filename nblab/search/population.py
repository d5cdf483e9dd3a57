"""The population: many experiments made from one, trained together and ranked."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from nblab.display import Shown
from nblab.options import check
from nblab.search.selection import Selecting
from nblab.training.experiment import Experiment


class Population(Selecting, Shown):
    """Members have the experiment's net, data, optimizer and plugins, and fresh weights.

    `vary` gives each name a list of choices or a `Between`; `samples` tries only so many of the
    settings. Each setting is run with each of `seeds`, on each of `folds`. All members are scored
    on the same rows, and each gets the bits that it would get alone.

    They train on `workers` threads, by default one a core, or on the cluster of a Dask client
    given as `executor`. With a `folder`, a search that is run again goes on from where it was.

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
        super().__init__(experiment, vary, seeds, samples, folds)
        self._set_up(workers, executor, folder)

    def baselines(self) -> pd.DataFrame:
        """Simpler models' scores on the members' own split or folds, named as in `results`."""
        from nblab.search.baselines import baselines

        tables = pd.concat([baselines(split).drop(index="net") for split in self.splits()])
        means = tables.groupby(level=0, sort=False).mean().rename(columns={"rmse": "error"})
        return means.add_prefix(self.score.removesuffix("error"))

    def ensemble(self, count: int | None = None) -> Any:
        """The best `count` members as one model. By default, all that selection has kept."""
        from nblab.search.ensembles import Ensemble

        count = check("ensemble", "count", count, kind=int, range=(1, None), optional=True)
        ranking = self.ranking
        if not (chosen := ranking[:count] if count else sorted({*ranking} & {*self.survivors})):
            raise ValueError("No member has a score yet. Call train(epochs=…) first.")
        return Ensemble([self._whole(self._members[number]) for number in chosen])

    def __repr__(self) -> str:
        words = [f"{len(self):,} member{'s' * (len(self) != 1)}"]
        words += [f"varying {', '.join(self.varied)}"] * bool(self.varied)
        words += [f"{self.folds} folds"] * bool(self.folds) + [f"epoch {self.epoch:,}"]
        for number in self.ranking[:1]:
            score = self._members[number].score(self.score)
            rows = "training" if self.score == "error" else "validation"
            words.append(f"best {rows} error {score:.4g} (member {number})")
        return f"<Population: {', '.join(words)}>"
