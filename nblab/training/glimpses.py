"""Bounded looks at an experiment, which views and teaching tools both take."""

import math
import zlib
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from nblab.data.preparation.pipeline import Rows
from nblab.training.engine.world_loader import learns_from_rewards
from nblab.training.experiment import Experiment

_WORK = 3e7  # Multiplications that one look may cost: a few milliseconds.


def steady(experiment: Experiment) -> AbstractContextManager[Any]:
    """While this is held, no step is taken, so that several looks see the same weights."""
    return experiment._turn


def plan_of(experiment: Experiment) -> Any:
    with steady(experiment):
        return experiment._model.plan


def fingerprint(experiment: Experiment) -> tuple[int, ...]:
    """Changes with the weights. A dear look need not be taken again while it is the same."""
    return tuple(zlib.crc32(array.tobytes()) for array in experiment.weights.values())


def warm_up(experiment: Experiment) -> int:
    """How many rows at the start of a sequence are not scored."""
    with steady(experiment):
        return int(experiment._model.supervision.warm_up)


def has_target(experiment: Experiment) -> bool:
    """False for a net that learns by its own rule, even from labelled rows, or from rewards."""
    return not (experiment._engine.model.plan.learners or learns_from_rewards(experiment))


def affordable(experiment: Experiment, most: int, least: int = 16, looks: float = 1) -> int:
    """How many rows fit into the time of so many `looks`: `most`, or fewer for a large net."""
    plan = plan_of(experiment)
    work = sum(math.prod(array.shape) for array in plan.arrays.values())
    work += 20 * sum(unit.size for unit in plan.units.values())
    return max(least, min(most, int(looks * _WORK / work)))


def parts(experiment: Experiment) -> list[str]:
    """Which of "validation", "training" and "test" rows there are, the most telling first."""
    there = experiment.prepared.validation, experiment.prepared.train, experiment.test
    names = ("validation", "training", "test")
    return [name for name, rows in zip(names, there, strict=True) if rows is not None]


def thinned(experiment: Experiment, rows: Rows, most: int) -> Rows:
    """At most `most` of the rows, evenly spread; for a net with memory, the first, unbroken."""
    if len(rows) <= most:
        return rows
    if plan_of(experiment).schedule.in_order:
        return rows.take(slice(most + warm_up(experiment)))
    # Drawn at random, since an even stride can fall in step with classes that take turns.
    return rows.take(np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False)))
