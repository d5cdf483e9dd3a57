"""The scores of the epoch under way, read from the sums that the training loop keeps."""

from typing import NamedTuple

from nblab.kernels.memory import TALLIES
from nblab.training.trainer import Trainer


class EpochSums(NamedTuple):
    """Over the training rows of this epoch so far, each scored just before it was learned."""

    rows: int
    loss: float
    correct: float


def epoch_sums(trainer: Trainer) -> EpochSums:
    """It costs no pass through the net, and changes nothing. Hold the lock."""
    run, model = trainer.engine.run, trainer.engine.model
    waiting = dict(zip(TALLIES, model.device.read(model.store.tallies).sum((0, 2)), strict=False))
    return EpochSums(
        int(run["row"] - run["warming"]),
        float(run["loss_sum"] + waiting["loss"]),
        float(run["correct_sum"] + waiting["correct"]),
    )
