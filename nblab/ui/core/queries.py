"""What views read of an experiment, in amounts that do not grow with its data."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.protocols import DataSource, RowSource
from nblab.data.tables.rows import Rows
from nblab.training.experiment import Experiment
from nblab.training.sources import AbsentData, current

PARTS = {"training": "train", "validation": "validation", "test": "test"}
NO_TARGET = "This net learns without a target, so there is nothing to compare its answers with."
BY_STEP = "This net answers at every step of a sequence, and this view needs one answer a row."


def model_of(experiment: Experiment) -> tuple[Any, str]:
    """The model, which is another object after each edit; or None, and what the net lacks."""
    try:
        with experiment.lock:
            return experiment.predictor.model, ""
    except ValueError as unfinished:
        return None, str(unfinished)


def rows_of(experiment: Experiment, part: str = "training") -> Rows:
    """A part's rows, or if there are none to look at, those of another."""
    there = experiment.predictor.parts()
    return experiment.rows(PARTS[part if part in there else there[0]])


def some_rows(experiment: Experiment, part: str, most: int) -> Rows:
    return experiment.predictor.thinned(rows_of(experiment, part), most)


def samples(experiment: Experiment, most: int) -> dict[str, Rows]:
    """Some training rows and, if there are any, some validation rows."""
    there = [part for part in ("training", "validation") if part in experiment.predictor.parts()]
    return {part: some_rows(experiment, part, most) for part in there or ["validation"]}


def compared(experiment: Experiment, rows: Rows) -> tuple[Rows, np.ndarray, np.ndarray]:
    """Those of the rows that count, with their actual and predicted values, as they are scored."""
    with experiment.lock:
        return next(experiment.predictor.compared(rows))


def answers(experiment: Experiment, x: np.ndarray) -> np.ndarray:
    """What `compared` would give as predicted for these prepared inputs."""
    no_targets = np.zeros((len(x), len(experiment.prepared.preparation.output_names)), np.float32)
    return compared(experiment, replace(unlabelled(x), y=no_targets))[2]


def table(experiment: Experiment, part: str = "training") -> pd.DataFrame | None:
    """The table that a part's rows are numbered by. A stream has none."""
    own = current({"validation": experiment.validation, "test": experiment.test}.get(part))
    data = own if isinstance(own, DataSource) else current(experiment.data)
    return data.frame if isinstance(data, Data) else None


def plugins_of(data: Any) -> tuple[Any, ...]:
    """The chain of pre-processing plugins. A world has none."""
    chained: Any = data  # Every kind of RowSource has them, though the protocol lists only methods.
    return chained.plugins if isinstance(data, RowSource) else ()


def source_of(data: Any) -> Any:
    """The file or sample that a table came from, or None."""
    return data.source if isinstance(data, Data | AbsentData) else None


def inputs_in_use(data: Data, treatment: pd.DataFrame) -> list[Hashable]:
    """Those that were chosen, or else those that `data.treatment()` does not leave out."""
    left_out = set(treatment.index[treatment["treatment"].str.startswith("left out")])
    return [name for name in data.inputs if data.inputs_were_chosen or name not in left_out]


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
    plan = experiment.predictor.plan
    order = {unit: place for place, unit in enumerate(plan.schedule.units)}
    own = (name for layer, name in plan.flat.names.items() if layer.inner is None)
    active = (name for name in own if plan.units.get(name) in order)
    return sorted(active, key=lambda name: order[plan.units[name]])


def columns_of(experiment: Experiment) -> Any:
    """The places in a prepared row of each input and output layer, as `.inputs` and `.outputs`."""
    with experiment.lock:
        return experiment.predictor.model.supervision.columns


def takes_tokens(experiment: Experiment) -> bool:
    return bool(experiment.prepared.preparation.tokens.counts("inputs"))


def answers_by_step(experiment: Experiment) -> bool:
    """Whether it chooses a token at each step, as a language model does."""
    return bool(experiment.prepared.preparation.tokens.classes)


def takes_images(experiment: Experiment) -> bool:
    plan = experiment.predictor.plan
    return any(len(plan.configuration.shape(layer) or ()) in (2, 3) for layer in plan.inputs)
