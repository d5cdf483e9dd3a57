"""Trains a copy of the experiment on one row, and records the values that the engine computed."""

from dataclasses import replace

import numpy as np

from nblab.blocks.nodes import Input
from nblab.teaching.step_preview import copy_without_monitors, training_rows
from nblab.teaching.worksheet.wiring import Wiring
from nblab.training.engine.divergence import DivergenceError
from nblab.training.experiment import Experiment
from nblab.training.state import RunRecord

_EPOCH_COUNTERS = ("row", "batch_start", "warming", "loss_sum", "squares_sum", "correct_sum")


class StepValues:
    """`sums`, `outputs` and `deltas` are by the unit's number, and the rest as `exp.weights` is."""

    def __init__(self, record: RunRecord, row: int) -> None:
        copy = _on_one_row(record, row)
        self.model, self.preparation = copy.predictor.model, copy.prepared.preparation
        self.wiring, self.rows = Wiring(self.model.plan), copy.rows()
        self.before, self.gradients = record.state.train_state, copy.gradients()
        self.sums: dict[int, float] = {}
        self.outputs: dict[int, float] = {}
        self.deltas: dict[int, float] = {}
        for layer, numbers in self.wiring.units.items():
            probe = copy.probe(layer.name)
            self.outputs |= zip(numbers, probe.activations().ravel().tolist(), strict=True)
            if not isinstance(layer, Input):
                node = self.model.plan.units[str(layer.name)]
                sums = copy.predictor.passes.sums(node, self.rows.x)[0]
                bias = probe.weights()
                sums = sums + (np.float32(0) if bias is None else bias)
                self.sums |= zip(numbers, sums.tolist(), strict=True)
                self.deltas |= zip(numbers, probe.gradients().ravel().tolist(), strict=True)
        try:
            copy.step()
            self.loss, self.after = copy.latest["loss"], copy.record().state.train_state
            copy.learning = False
            copy.step()
        except DivergenceError:
            raise ValueError(
                "A step on this row overflows, so it cannot be written out. Lower the learning "
                "rate, or scale the data."
            ) from None
        self.loss_after = copy.latest["loss"]


def _on_one_row(record: RunRecord, row: int) -> Experiment:
    """A copy, with the optimizer's state, whose training set is this one row."""
    state, numbers = record.state, record.state.train_state
    assert state.prepared is not None
    rows = training_rows(record)
    alone = {"batch_size": 1, "training_rows": None, "learning": True, "shuffle": False}
    fresh = numbers.run | dict.fromkeys(_EPOCH_COUNTERS, 0)
    state = replace(
        state,
        config=replace(state.config, settings=state.config.settings | alone),
        prepared=replace(state.prepared, train=rows.take(np.array([row])), validation=None),
        train_state=replace(numbers, run=fresh, tallies=np.zeros_like(numbers.tallies), review={}),
    )
    return copy_without_monitors(replace(record, state=state))
