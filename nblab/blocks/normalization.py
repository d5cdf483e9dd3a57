"""Layers that bring their inputs to a mean of 0 and a variance of 1, and learn another scale."""

from typing import Any

import numpy as np

from nblab.blocks.module import Module, Signature
from nblab.options import Option


class Normalization(Module, abstract=True):
    epsilon = Option(1e-5, range=(1e-30, None), help="Added to the variance, to keep it above 0.")

    examples = (Signature(((24,),)), Signature(((5, 24),)))

    def scaled(self, x: Any, mean: Any, variance: Any, units: tuple[int, ...]) -> Any:
        standard = (x - mean) * (variance + self.epsilon) ** -0.5
        gain, bias = self.weight("gain", units[0], "ones"), self.weight("bias", units[0])
        return standard * gain.reshape(units) + bias.reshape(units)


class LayerNorm(Normalization):
    """Normalizes each row, or each step of a sequence, over its own units."""

    per_step = True

    def forward(self, x: Any) -> Any:
        mean, variance = x.mean(axis=-1, keepdims=True), x.var(axis=-1, keepdims=True)
        return self.scaled(x, mean, variance, x.shape[-1:])


class BatchNorm(Normalization):
    """Normalizes each unit, or each channel of an image, over the whole batch.

    Scores and predictions use running averages of the batches' means and variances.
    """

    momentum = Option(0.1, range=(0, 1), help="A batch's share in the running averages.")

    def forward(self, x: Any) -> Any:
        axis = 1 if x.ndim == 4 else x.ndim - 1
        count, others = x.shape[axis], tuple(each for each in range(x.ndim) if each != axis)
        mean, variance = self.state("mean", count), self.state("variance", count, init=1)
        if self.learning and x.size > count:  # One row alone has no variance.
            unbiased = x.size / (x.size - count)
            batch_mean, batch_variance = x.mean(axis=others), x.var(axis=others)
            self.set_state("mean", mean + self.momentum * (batch_mean - mean))
            self.set_state(
                "variance", variance + self.momentum * (unbiased * batch_variance - variance)
            )
            mean, variance = batch_mean, batch_variance
        units = (count,) + (1,) * (x.ndim - 1 - axis)
        return self.scaled(x, np.reshape(mean, units), np.reshape(variance, units), units)
