"""Copies that take a step in an experiment's place, so that it can be shown before it is taken."""

from dataclasses import replace

import numpy as np

from nblab.data.preparation.pipeline import Rows
from nblab.training.experiment import Experiment
from nblab.training.state import RunRecord


def copy_without_monitors(record: RunRecord) -> Experiment:
    """A copy with no plugins: a macro or a checkpoint must not act on a step that is only shown."""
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
    """Equal for as long as the experiment's next step would be the same."""
    parts = experiment.predictor.model, experiment.optimizer.settings(), experiment.loss.settings()
    knobs = experiment.batch_size, experiment.training_rows, experiment.shuffle, experiment.learning
    return *parts, *knobs, experiment.steps, experiment.row, experiment.predictor.fingerprint()
