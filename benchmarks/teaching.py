"""Importance beside scikit-learn's permutation_importance, and the error surface's waits.

python -m benchmarks.teaching

Both shuffle each column 10 times among the same validation rows, for a net of one shape, and score
the RMSE or the accuracy. scikit-learn has its own MLP, and its faster setting of n_jobs. It gets
scaled arrays, untimed; for penguins, a pipeline, so that a category is shuffled as one column.
"""

import time
import warnings
from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.inspection import permutation_importance
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale

import nblab as nl

HIDDEN, REPEATS = 32, 10


def best_of(count, job):
    times = []
    for _ in range(count):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return min(times)


def tables():
    penguins = nl.samples.penguins().frame.dropna()
    yield "penguins", penguins.drop(columns="species"), penguins["species"].to_numpy(), True
    yield "breast cancer", *datasets.load_breast_cancer(return_X_y=True), True
    yield "digits", *datasets.load_digits(return_X_y=True), True
    for rows in (5_000, 50_000):
        yield f"friedman {rows:,}", *datasets.make_friedman1(rows, 20, random_state=0), False
    made = datasets.make_classification(50_000, 20, n_informative=8, n_classes=5, random_state=0)
    yield "5 classes 50,000", *made, True


def importance_times(x, y, classes):
    net = nl.Net(nl.Input(), nl.ReLU(HIDDEN), nl.Softmax() if classes else nl.Linear())
    exp = nl.Experiment(net, nl.Data(x, y))
    exp.train(5)
    held = exp.rows("validation").index
    peer = (MLPClassifier if classes else MLPRegressor)(
        hidden_layer_sizes=HIDDEN, max_iter=2, random_state=0
    )
    if isinstance(x, np.ndarray):
        x = scale(x).astype(np.float32)
        rows = x[held]
    else:
        numbers = StandardScaler(), make_column_selector(dtype_include="number")
        peer = make_pipeline(make_column_transformer(numbers, remainder=OneHotEncoder()), peer)
        rows = x.iloc[held]
    peer.fit(x, y)
    scoring = "accuracy" if classes else "neg_root_mean_squared_error"
    theirs = partial(
        permutation_importance, peer, rows, y[held], scoring=scoring, n_repeats=REPEATS
    )
    ours = partial(nl.importance, exp, score="accuracy" if classes else "rmse", repeats=REPEATS)
    return min(best_of(2, partial(theirs, n_jobs=jobs)) for jobs in (1, -1)), best_of(2, ours)


def surface_times(data, hidden):
    exp = nl.Experiment(nl.Net(nl.Input(), *map(nl.Tanh, hidden), nl.Softmax()), data)
    exp.train(20)

    def whole(plane):
        surface = nl.ErrorSurface(exp, plane=plane)
        _ = surface.heights, surface.tracks
        return surface

    surface, rates = whole("random"), iter([0.01, 0.02, 0.03])
    slide = best_of(3, lambda: (surface.set_rate("Adam", next(rates)), surface.tracks))
    planes = (best_of(2, partial(whole, plane)) for plane in ("weights", "path"))
    return surface.landscape.rows, *planes, slide


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(f"{'importance':18}{'scikit-learn':>14}{'nblab':>12}")
    for name, *table in tables():
        theirs, ours = importance_times(*table)
        print(f"{name:18}{1000 * theirs:11.0f} ms{1000 * ours:9.0f} ms{theirs / ours:7.1f}×")
    print(f"\n{'error surface':24}{'rows':>6}{'two weights':>14}{'path':>14}{'a new rate':>14}")
    for name, data, hidden in (
        ("moons 2-8-2", nl.samples.moons(), [8]),
        ("spirals 2-32-32-2", nl.samples.spirals(4000), [32, 32]),
        ("digits 64-32-10", nl.samples.digits(), [32]),
        ("digits 64-256-256-10", nl.samples.digits(), [256, 256]),
    ):
        rows, *seconds = surface_times(data, hidden)
        print(f"{name:24}{rows:6}" + "".join(f"{1000 * each:11.0f} ms" for each in seconds))


if __name__ == "__main__":
    main()
