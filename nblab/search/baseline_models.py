"""The baselines' scikit-learn models. Each is fitted on arrays, and returns a predict function.

scikit-learn takes half a second to import, so that waits until a model is fitted.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]

_PENALTIES = np.logspace(-6, 6, 25)
_LOGISTIC_STEPS = 200


def ridge(x: np.ndarray, y: np.ndarray) -> Function:
    """Least squares, with the penalty that leave-one-out cross-validation likes best.

    >>> x = np.arange(5.0)[:, None]
    >>> ridge(x, 2 * x + 1)(np.array([[10.0]])).round(3)
    array([[21.]])
    """
    from sklearn.linear_model import RidgeCV

    predict = _fitted(_standardized(RidgeCV(_PENALTIES, gcv_mode="svd")), x, y, "predict")
    return lambda rows: predict(rows).reshape(len(rows), -1)


def logistic(x: np.ndarray, labels: np.ndarray) -> Function:
    """Probabilities of the labels 0, 1, …."""
    from sklearn.linear_model import LogisticRegression

    model = _standardized(LogisticRegression(max_iter=_LOGISTIC_STEPS))
    return _fitted(model, x, labels, "predict_proba")


def trees(x: np.ndarray, y: np.ndarray) -> Function:
    """Gradient-boosted trees for each column of `y`."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    forests = [_boosted(HistGradientBoostingRegressor, x, column, "predict") for column in y.T]
    return lambda rows: np.column_stack([forest(rows) for forest in forests])


def classifying_trees(x: np.ndarray, labels: np.ndarray) -> Function:
    from sklearn.ensemble import HistGradientBoostingClassifier

    return _boosted(HistGradientBoostingClassifier, x, labels, "predict_proba")


def _boosted(kind: Any, x: np.ndarray, y: np.ndarray, method: str) -> Function:
    # The usual 20 rows a leaf would leave a small table with no split at all.
    leaf = min(20, max(1, len(x) // 20))
    return _fitted(kind(min_samples_leaf=leaf, early_stopping=False, random_state=0), x, y, method)


def _standardized(model: Any) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), model)


def _fitted(model: Any, x: np.ndarray, y: np.ndarray, method: str) -> Function:
    from sklearn.exceptions import ConvergenceWarning

    # OpenMP's threads spin while they wait, which is ten times slower if a core is busy.
    limited = _thread_pools().wrap(limits=1, user_api="openmp")
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        np.errstate(invalid="ignore"),
    ):  # One row leaves none out.
        limited(model.fit)(x.astype(np.float64), y)
    return limited(getattr(model, method))  # type: ignore[no-any-return]


@cache
def _thread_pools() -> Any:
    """Finding them takes longer than a small fit. scikit-learn has loaded OpenMP by now."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
