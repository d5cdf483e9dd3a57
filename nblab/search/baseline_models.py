"""The arithmetic of the baselines. Each is fitted on arrays, and returns the function it found."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nblab.blocks.layers import Softmax
from nblab.blocks.nodes import Input
from nblab.blocks.optimizers import RProp
from nblab.data import Data
from nblab.nets.net import Net
from nblab.training.experiment import Experiment

Function = Callable[[np.ndarray], np.ndarray]

_PENALTIES = np.logspace(-6, 6, 25)
_LOGISTIC_STEPS = 200


def _decorrelating(x: np.ndarray) -> Function:
    """Standardizes rows like `x` and turns them onto its principal axes."""
    mean, spread = x.mean(axis=0, dtype=np.float64), x.std(axis=0, dtype=np.float64)
    spread[spread <= 1e-7 * np.abs(mean)] = np.inf
    z = (x - mean) / spread
    if len(z) < z.shape[1]:
        axes = np.linalg.svd(z, full_matrices=False)[2].T
    else:
        axes = np.linalg.eigh(z.T @ z)[1]
    return lambda rows: ((rows - mean) / spread) @ axes


def ridge(x: np.ndarray, y: np.ndarray) -> Function:
    """Least squares, with the penalty that generalized cross-validation likes best.

    >>> x = np.arange(5.0)[:, None]
    >>> ridge(x, 2 * x + 1)(np.array([[10.0]])).round(3)
    array([[21.]])
    """
    turned, mean = _decorrelating(x), y.mean(axis=0, dtype=np.float64)
    z, centred = turned(x), y - mean
    squares, along = (z**2).sum(axis=0), z.T @ centred
    damped = 1 / (squares + _PENALTIES[:, None])
    left = (centred**2).sum() - (2 * damped - squares * damped**2) @ (along**2).sum(axis=1)
    free = len(x) - 1 - damped @ squares
    # With as many inputs as rows, every target is met exactly, which says nothing.
    doubt = np.where(free > 0.5, np.maximum(left, 0) / np.maximum(free, 0.5) ** 2, np.inf)
    weights = damped[doubt.argmin()][:, None] * along
    return lambda rows: turned(rows) @ weights + mean


def logistic(x: np.ndarray, labels: np.ndarray) -> Function:
    """Probabilities of the labels 0, 1, …: a net with no hidden layer, trained to its optimum."""
    # RProp finds each weight's own scale, so along uncorrelated axes it needs few steps.
    turned = _decorrelating(x)
    optimizer = RProp(weight_decay=1 / len(x))
    data = Data(turned(x), labels, scale=None)
    net = Experiment(Net(Input(), Softmax()), data, optimizer=optimizer, validation=0)
    net.step(_LOGISTIC_STEPS)
    return lambda rows: net.forward(turned(rows))


def trees(x: np.ndarray, y: np.ndarray) -> Function:
    """Gradient-boosted trees for each column of `y`."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    forests = [_boosted(HistGradientBoostingRegressor, x, column, "predict") for column in y.T]
    return lambda rows: np.column_stack([forest(rows) for forest in forests])


def classifying_trees(x: np.ndarray, labels: np.ndarray) -> Function:
    from sklearn.ensemble import HistGradientBoostingClassifier

    return _boosted(HistGradientBoostingClassifier, x, labels, "predict_proba")


def _boosted(kind: Any, x: np.ndarray, y: np.ndarray, method: str) -> Function:
    from threadpoolctl import ThreadpoolController

    # The usual 20 rows a leaf would leave a small table with no split at all.
    leaf = min(20, max(1, len(x) // 20))
    forest = kind(min_samples_leaf=leaf, early_stopping=False, random_state=0)
    # OpenMP's threads spin while they wait, which is ten times slower if a core is busy.
    limited = ThreadpoolController().wrap(limits=1, user_api="openmp")
    limited(forest.fit)(x, y)
    return limited(getattr(forest, method))  # type: ignore[no-any-return]
