# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201
"""Copied, as they stand, into a NumPy export that needs them. An image is one flat row."""

import numpy as np


def views(x, height, width, size, stride, padding=0):
    """What a window sees at each of its places: (rows, channels, down, across, size, size)."""
    images = x.reshape(len(x), x.shape[1] // (height * width), height, width)
    images = np.pad(images, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    every = np.lib.stride_tricks.sliding_window_view(images, (size, size), axis=(2, 3))
    return every[:, :, ::stride, ::stride]


def convolve(x, filters, bias, height, width, size, stride, padding):
    seen = views(x, height, width, size, stride, padding)
    y = np.einsum("rcdaij,fcij->rfda", seen, filters, optimize=True) + bias[:, None, None]
    return y.reshape(len(x), np.prod(y.shape[1:]))


def pool(combine, x, height, width, size, stride):
    y = combine(views(x, height, width, size, stride), axis=(4, 5))
    return y.reshape(len(x), np.prod(y.shape[1:]))


def softmax_of(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def gelu_of(x):
    """NumPy has no normal distribution, so this is formula 26.2.17 of Abramowitz and Stegun."""
    series = [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530, 0]
    tail = (
        np.exp(-x * x / 2) / np.sqrt(2 * np.pi) * np.polyval(series, 1 / (1 + 0.2316419 * abs(x)))
    )
    return x * np.where(x > 0, 1 - tail, tail)
