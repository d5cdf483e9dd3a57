"""A net's loss as a function of its weights, computed on a private copy of the model."""

from collections.abc import Mapping

import numpy as np

from nblab.training.engine import weights
from nblab.training.engine.model import Model
from nblab.training.engine.passes import InferencePasses
from nblab.training.experiment import Experiment

_FRAMES = 100  # A whole surface may cost as much as this many frames of a view.
_LEAST_ROWS = 64


class LossLandscape:
    """A `point` is all the weights as one vector, in the engine's layout.

    The loss is measured on `rows` training rows, or on as many as `points` evaluations can afford.
    """

    def __init__(self, experiment: Experiment, rows: int | None, points: int) -> None:
        with experiment.lock:
            theirs, self.epoch = experiment.predictor.model, experiment.epoch
            every = experiment.rows("train")
            fitting = experiment.predictor.affordable(len(every), _LEAST_ROWS, _FRAMES / points)
            taken = experiment.predictor.thinned(every, rows or fitting)
            self._model = Model(theirs.plan, theirs.supervision, theirs.optimizer, "cpu")
            self.here = self.point(experiment.weights)
            """The experiment's own weights, as a point."""
        self.rows, self.all_rows = len(taken), len(every)
        self.arrays = theirs.plan.arrays
        self.decays = self.point({n: float(not a.is_bias) for n, a in self.arrays.items()})
        """1 for a weight and 0 for a bias."""
        passes = InferencePasses(self._model)
        self._loss = passes.measuring(taken, gradients=False)
        self._both = passes.measuring(taken, gradients=True)

    def point(self, arrays: Mapping[str, np.ndarray | float]) -> np.ndarray:
        """From arrays named as in `exp.weights`. Those left out are 0."""
        point = np.zeros_like(self._model.store.weights)
        weights.put_all(self._model, point, {n: np.asarray(a) for n, a in arrays.items()})
        return point  # type: ignore[no-any-return]

    def weights(self, point: np.ndarray) -> dict[str, np.ndarray]:
        """The reverse of `point`."""
        return weights.read(self._model, point)

    def loss(self, point: np.ndarray) -> float:
        self._model.store.weights[...] = point
        return self._loss()[0]

    def loss_and_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The gradient is overwritten by the next call."""
        self._model.store.weights[...] = point
        return self._both()
