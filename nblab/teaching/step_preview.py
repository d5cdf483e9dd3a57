"""Previews the next training step on a copy, so that the experiment itself does not change."""

from dataclasses import replace

import numpy as np

from nblab.data.tables.rows import Rows
from nblab.training.experiment import Experiment
from nblab.training.state import RunRecord


def copy_without_monitors(record: RunRecord) -> Experiment:
    """Macros and checkpoints must not act on a step that is only a preview."""
    return Experiment.from_record(replace(record, state=replace(record.state, plugins=[])), "cpu")


def training_rows(record: RunRecord) -> Rows:
    rows = record.state.prepared and record.state.prepared.train
    assert isinstance(rows, Rows)
    return rows


def next_step(experiment: Experiment) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The training rows still to come in this epoch, in order, and the weights after one step."""
    copy = copy_without_monitors(experiment.record())
    done = copy.row
    copy.step()  # An epoch's order is drawn as it begins, and kept until the next one does.
    return copy.trainer.engine.loader.order[done:], dict(copy.weights)


def step_key(experiment: Experiment) -> tuple[object, ...]:
    """A cache key that changes whenever the experiment's next step would."""
    parts = experiment.predictor.model, experiment.optimizer.settings(), experiment.loss.settings()
    knobs = experiment.batch_size, experiment.training_rows, experiment.shuffle, experiment.learning
    return *parts, *knobs, experiment.steps, experiment.row, experiment.predictor.fingerprint()
