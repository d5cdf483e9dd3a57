"""Where traced arrays lie in a tape's memory: as views of matrices, with one line in each row."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from nblab.compiler.arrays.graph import Shape
from nblab.kernels.memory import SUM_LANES, Matrix
from nblab.kernels.tape import Tape


class Stored(NamedTuple):
    view: np.ndarray
    padded: bool
    """Whether kernels may read and write its lines in whole vectors. It never depends on the
    machine, since it decides in which order some sums are taken."""


def as_matrix_shape(shape: Shape) -> tuple[int, int]:
    return math.prod(shape[:-1]), math.prod(shape[-1:])


def reshaped(view: np.ndarray, shape: Shape) -> np.ndarray | None:
    """None if it would take a copy."""
    other = view.reshape(shape)
    return other if np.may_share_memory(other, view) else None


def as_matrix(view: np.ndarray) -> Matrix | None:
    """Its lines as rows, if they are evenly spaced and the numbers of each lie side by side."""
    rows, length = as_matrix_shape(view.shape)
    matrix = reshaped(view, (rows, length))
    if matrix is None or (length > 1 and matrix.strides[1] != 4):
        return None
    # NumPy gives an axis of one any stride that it likes.
    pitch = matrix.strides[0] if rows > 1 else 4 * SUM_LANES * -(-length // SUM_LANES)
    return as_strided(matrix, strides=(pitch, 4))


def in_shape(matrix: Matrix, shape: Shape) -> Stored:
    """A matrix of the tape's, as an array with the same lines or with each row cut into several."""
    view = reshaped(matrix, shape)
    assert view is not None
    return Stored(view, as_matrix_shape(shape) == matrix.shape)


class Scratch:
    """A tape's memory for arrays. What one module gives back, the next finds still in the cache."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._free: dict[tuple[int, ...], list[Matrix]] = defaultdict(list)
        self._constants: dict[Any, Matrix] = {}

    def take(self, shape: Shape) -> Matrix:
        rows, length = as_matrix_shape(shape)
        free = self._free[rows, length]
        return free.pop() if free else self._tape.matrix(length, rows)

    def give_back(self, matrix: Matrix) -> None:
        """Not one with padding: a diverging run may leave NaN there, where the next needs 0."""
        if matrix.shape[1] % SUM_LANES == 0:
            self._free[matrix.shape].append(matrix)

    def constant(self, values: Any) -> Stored:
        values = np.asarray(values, np.float32)
        key = values.shape, values.tobytes()
        if key not in self._constants:
            lines = values.reshape(as_matrix_shape(values.shape))
            self._constants[key] = self._tape.constant(lines, len(lines))
        return in_shape(self._constants[key], values.shape)
