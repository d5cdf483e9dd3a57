"""scikit-learn estimators, for pipelines, cross-validation and searches."""

# ruff: noqa: N803, N806  # scikit-learn calls the rows X, and callers may pass it by name.

import numbers
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import nblab as nl
from nblab.options import check

__all__ = ["Classifier", "Regressor"]

_ACTIVATIONS = {k.__name__.lower(): k for k in (nl.ReLU, nl.Tanh, nl.Sigmoid, nl.Logarithmic)}
_OPTIMIZERS = {k.__name__.lower(): k for k in (nl.Adam, nl.AdamW, nl.SGD, nl.RProp)}
_NUMBERS = {"dtype": (np.float64, np.float32), "ensure_all_finite": "allow-nan"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """A chain of layers. Fitting leaves only plain values, so it pickles and keeps no rows."""

    def __init__(
        self,
        hidden: Any = (32,),
        *,
        activation: str = "relu",
        optimizer: str = "adam",
        learning_rate: float | None = None,
        anneal: bool = True,
        weight_decay: float = 0.001,
        batch_size: int | str | None = "auto",
        epochs: int = 100,
        patience: int | None = None,
        validation: float = 0.2,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.anneal = anneal
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.epochs = epochs
        self.patience = patience
        self.validation = validation
        self.random_state = random_state

    def _checked(self, name: str, **allowed: Any) -> Any:
        return check(type(self).__name__, name, getattr(self, name), **allowed)

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self._checked("random_state", kind=int, range=(0, None)))
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _train(self, data: nl.Data, output: nl.Layer) -> None:
        kind = _ACTIVATIONS[self._checked("activation", choices=list(_ACTIVATIONS))]
        optimizer = _OPTIMIZERS[self._checked("optimizer", choices=list(_OPTIMIZERS))]()
        rate = optimizer.learning_rate if self.learning_rate is None else self.learning_rate
        optimizer.set(learning_rate=rate, weight_decay=self.weight_decay)
        epochs = self._checked("epochs", kind=int, range=(1, None))
        sizes = [
            check(type(self).__name__, "hidden", size, kind=int, range=(1, None))
            for size in (self.hidden if np.ndim(self.hidden) else [self.hidden])
        ]
        experiment = nl.Experiment(
            nl.Net(nl.Input(), *map(kind, sizes), output),
            data,
            optimizer=optimizer,
            batch_size=self.batch_size,
            validation=0 if self.patience is None else self.validation,
            seed=self._seed(),
        )
        if self._checked("anneal", kind=bool):
            experiment.use(nl.LinearAnnealing((rate, rate / epochs), epochs=epochs))
        if self.patience is not None:
            experiment.use(nl.EarlyStopping(self.patience))
        # Not `train`, which would show a plot or a progress bar for each fit of a search.
        experiment.step(epochs * (experiment.steps_per_epoch or 0))

        if self.patience is not None:
            experiment.restore_best()
        self.weights_ = dict(experiment.weights)
        self.preparation_ = experiment.prepared.preparation
        self.curves_ = experiment.curves(epochs)
        self.n_iter_ = experiment.epoch
        self._layers: list[tuple[str, Any]] = [(k.name, k.target) for k in experiment.net.links]

    def _forward(self, x: np.ndarray) -> np.ndarray:
        """In float64, so that a row's answer does not depend on the rows that come with it."""
        x = x.astype(np.float64)
        for synapse, layer in self._layers:
            summed = x @ self.weights_[synapse] + self.weights_[f"{layer.name} bias"]
            x = layer.value(x=summed, **layer.scalars())
        return x

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self, "weights_")
        return validate_data(self, X, reset=False, **_NUMBERS)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A net that ends in Softmax. It scales its inputs and fills their gaps by itself.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> Classifier(hidden=(16, 8)).fit(X, y).predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """`X` is (rows, columns) of numbers, and `y` one label a row."""
        X, y = validate_data(self, X, y, **_NUMBERS)
        if y.dtype.kind not in "iub":  # Whole numbers are always labels, and the check is slow.
            check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"Classifier needs two classes or more, but y has one class: {y[0]}.")
        self._train(nl.Data(X, codes), nl.Softmax())
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        rows = self._rows(X)
        return self._forward(self.preparation_.inputs(rows))

    def predict(self, X: Any) -> Any:
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A net that ends in Linear. It scales its targets too, and answers in their own units.

    >>> X = np.linspace(0, 3, 200)[:, None]
    >>> Regressor().fit(X, 500 * X[:, 0] ** 2).score(X, 500 * X[:, 0] ** 2) > 0.99
    True
    """

    def fit(self, X: Any, y: Any) -> Self:
        """`X` is (rows, columns) of numbers, and `y` is (rows,) or (rows, targets)."""
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, **_NUMBERS)
        self._train(nl.Data(X, np.asarray(y, np.float64)), nl.Linear())
        self._target_shape = y.shape[1:]
        return self

    def predict(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        answers = np.asarray(self.preparation_.predict(rows, self._forward), np.float64)
        return answers.reshape(len(rows), *self._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
