"""What views read of an experiment, in amounts that do not grow with its data."""

import math
import zlib
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.preparation import Rows
from nblab.training.binding import current
from nblab.training.experiment import Experiment
from nblab.training.looping import in_a_loop

PARTS = {"training": "train", "validation": "validation", "test": "test"}
NO_TARGET = "This net learns without a target, so there is nothing to compare its answers with."

_WORK = 3e7  # Multiplications that one look may cost: a few milliseconds.


def steady(experiment: Experiment) -> AbstractContextManager[Any]:
    """While this is held, no step is taken, so that several looks see the same weights."""
    return experiment._turn


def model_of(experiment: Experiment) -> tuple[Any, str]:
    """The model, which is another object after each edit; or None, and what the net lacks."""
    try:
        with steady(experiment):
            return experiment._model, ""
    except ValueError as unfinished:
        return None, str(unfinished)


def plan_of(experiment: Experiment) -> Any:
    with steady(experiment):
        return experiment._model.plan


def fingerprint(experiment: Experiment) -> tuple[int, ...]:
    """Changes with the weights. A dear look need not be taken again while it is the same."""
    return tuple(zlib.crc32(array.tobytes()) for array in experiment.weights.values())


def warm_up(experiment: Experiment) -> int:
    """How many rows at the start of a sequence are not scored."""
    with steady(experiment):
        return int(experiment._model.lesson.warm_up)


def has_target(experiment: Experiment) -> bool:
    """False for a net that learns by its own rule, even from labelled rows, or from rewards."""
    return not (experiment._engine.model.plan.learners or in_a_loop(experiment))


def affordable(experiment: Experiment, most: int, least: int = 16) -> int:
    """How many rows one look may take: `most`, or fewer for a large net."""
    plan = plan_of(experiment)
    work = sum(math.prod(array.shape) for array in plan.arrays.values())
    work += 20 * sum(unit.size for unit in plan.units.values())
    return max(least, min(most, int(_WORK / work)))


def parts(experiment: Experiment) -> list[str]:
    """Which of "validation", "training" and "test" rows there are, the most telling first.

    The training rows of an endless generator are not among them: a look would use some up.
    """
    train = experiment.prepared.train
    readable = None if getattr(train, "endless", False) else train
    there = experiment.prepared.validation, readable, experiment.test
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


def rows_of(experiment: Experiment, part: str = "training") -> Rows:
    """A part's rows, or if there are none to look at, those of another."""
    if not (there := parts(experiment)):
        raise ValueError("An endless stream has no rows to look at. Give it validation rows.")
    return experiment.rows(PARTS[part if part in there else there[0]])


def some_rows(experiment: Experiment, part: str, most: int) -> Rows:
    return thinned(experiment, rows_of(experiment, part), most)


def samples(experiment: Experiment, most: int) -> dict[str, Rows]:
    """Some training rows and, if there are any, some validation rows."""
    there = [part for part in ("training", "validation") if part in parts(experiment)]
    return {part: some_rows(experiment, part, most) for part in there or ["validation"]}


def compared(experiment: Experiment, rows: Rows) -> tuple[Rows, np.ndarray, np.ndarray]:
    """Those of the rows that count, with their actual and predicted values, as they are scored."""
    with steady(experiment):
        return next(experiment._compared(rows))


def answers(experiment: Experiment, x: np.ndarray) -> np.ndarray:
    """What `compared` would give as predicted for these prepared inputs."""
    no_targets = np.zeros((len(x), len(experiment.prepared.preparation.output_names)), np.float32)
    return compared(experiment, replace(unlabelled(x), y=no_targets))[2]


def table(experiment: Experiment, part: str = "training") -> pd.DataFrame | None:
    """The table that a part's rows are numbered by. A stream has none."""
    own = current({"validation": experiment.validation, "test": experiment.test}.get(part))
    data = own if hasattr(own, "prepare") else current(experiment.data)
    return data.frame if isinstance(data, Data) else None


def raw_inputs(experiment: Experiment, rows: Rows, part: str = "training") -> pd.DataFrame | None:
    """The columns that the net learns from, as they were read, for these rows."""
    frame, layout = table(experiment, part), experiment.prepared.preparation.layout
    if frame is None:
        return None
    frame = frame.iloc[rows.index].rename(columns=str)
    unused = set(layout.unused)
    used = [name for name in layout.inputs if name not in unused]
    return frame[used] if set(used) <= set(frame) else None


def target_names(experiment: Experiment) -> list[str]:
    """A name for each column that `compared` gives."""
    preparation = experiment.prepared.preparation
    if preparation.classes is not None:
        return [str(label) for label in preparation.classes]
    targets, outputs = preparation.layout.targets, preparation.output_names
    return list(map(str, targets if len(targets) == len(outputs) else outputs))


def unlabelled(x: np.ndarray) -> Rows:
    """Prepared inputs as rows that a probe takes."""
    return Rows(np.ascontiguousarray(x, np.float32), None, np.arange(len(x)))


def active_layers(experiment: Experiment) -> list[str]:
    """The full names of the layers that have values, nested ones included, inputs first."""
    plan = plan_of(experiment)
    order = {unit: place for place, unit in enumerate(plan.schedule.units)}
    own = (name for layer, name in plan.flat.names.items() if layer.inner is None)
    active = (name for name in own if plan.units.get(name) in order)
    return sorted(active, key=lambda name: order[plan.units[name]])


def columns_of(experiment: Experiment) -> Any:
    """The places in a prepared row of each input and output layer, as `.inputs` and `.outputs`."""
    with steady(experiment):
        return experiment._model.lesson.columns


def takes_images(experiment: Experiment) -> bool:
    plan = plan_of(experiment)
    return any(len(plan.configuration.shape(layer)) in (2, 3) for layer in plan.inputs)
