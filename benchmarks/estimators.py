"""nblab's estimators beside scikit-learn's MLP on small tables: seconds to fit, and held-out score.

python -m benchmarks.estimators

"defaults" gives each its own defaults. "same work" gives nblab the MLP's net, batch, rate and
count of epochs. The MLP gets scaled inputs and targets, untimed; nblab scales its own, timed.
"""

import time
import warnings

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler, scale

from nblab.sklearn import Classifier, Regressor

TABLES = {
    "iris": datasets.load_iris(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
    "breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "digits": datasets.load_digits(return_X_y=True),
    "moons": datasets.make_moons(500, noise=0.25, random_state=0),
    "diabetes": datasets.load_diabetes(return_X_y=True),
    "friedman": datasets.make_friedman1(500, noise=1, random_state=0),
}
REGRESSIONS = {"diabetes", "friedman"}


def timed(estimator, x, y, train, test):
    began = time.perf_counter()
    estimator.fit(x[train], y[train])
    return time.perf_counter() - began, estimator.score(x[test], y[test])


def fold(name, train, test):
    x, y = TABLES[name]
    ours, theirs = (Regressor, MLPRegressor) if name in REGRESSIONS else (Classifier, MLPClassifier)
    mlp = theirs(random_state=0)
    scaled = StandardScaler().fit(x[train]).transform(x), scale(y) if name in REGRESSIONS else y
    peer = timed(mlp, *scaled, train, test)
    same = ours(100, learning_rate=0.001, anneal=False, batch_size=200, epochs=mlp.n_iter_)
    same.set_params(weight_decay=mlp.alpha / min(200, len(train)))
    return peer, timed(ours(), x, y, train, test), timed(same, x, y, train, test)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    Classifier().fit(*TABLES["iris"])  # Loads the kernels.
    print(f"{'':14}{'MLP':>17}{'defaults':>24}{'same work':>24}")
    for name, (x, _) in TABLES.items():
        splits = KFold(5, shuffle=True, random_state=0).split(x)
        results = np.array([fold(name, *split) for split in splits])
        seconds, scores = np.median(results[..., 0], axis=0), results[..., 1].mean(axis=0)
        cells = [
            f"{1000 * s:8.1f} ms {score:.3f}" for s, score in zip(seconds, scores, strict=True)
        ]
        ours = (f"{cells[i]} {seconds[0] / seconds[i]:5.1f}×" for i in (1, 2))
        print(f"{name:14}{cells[0]}{''.join(ours)}")


if __name__ == "__main__":
    main()
