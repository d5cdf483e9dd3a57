# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201
"""Copied, as they stand, into the NumPy export of a net for images. Each row is one flat image."""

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
