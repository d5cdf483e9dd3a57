"""Populations and searches, beside JAX and scikit-learn on the same cores.

python -m benchmarks.search                     all of them
python -m benchmarks.search spirals tables      some of: spirals, tables, memory, cluster
"""

import os
import subprocess
import sys
import time
import warnings
from functools import partial

import joblib
import numpy as np

import nblab as nl
from benchmarks.peers import WORKLOADS, jax_peer, rows_per_second
from benchmarks.training import experiment

CORES = joblib.cpu_count()


def timed(call):
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def spirals(members=64, epochs=1000):
    """nblab's time includes making the population. JAX's leaves out compiling."""
    w = WORKLOADS["spiral"]
    exp = experiment(w)

    def ours(workers):
        nl.Population(exp, seeds=members, workers=workers).train(epochs)

    ours(CORES)
    rounds = [[timed(partial(ours, workers))[0] for workers in (1, CORES)] for _ in range(3)]
    one, every = members * epochs * w.rows / np.min(rounds, axis=0)
    print(f"{members} spiral nets, {epochs:,} epochs, in million rows a second")
    print(f"  nblab, 1 core   {one / 1e6:6.1f}")
    print(f"  nblab, {CORES} cores  {every / 1e6:6.1f}  {every / one:.2f}× one core")
    for name, devices in (("vmap", 1), (f"vmap on each of {CORES} devices", CORES)):
        flags = {"XLA_FLAGS": f"--xla_force_host_platform_device_count={devices}"}
        command = [sys.executable, "-m", "benchmarks.search", "--jax", str(members)]
        peer = subprocess.run(command, env=os.environ | flags, capture_output=True, check=True)
        theirs = float(peer.stdout)
        print(f"  JAX, {name}: {theirs / 1e6:.1f}; nblab is {every / theirs:.1f}× as fast")


def jax_alone(members):
    """XLA gives so small a loop one thread, so each device gets its share and a thread of ours."""
    from concurrent.futures import ThreadPoolExecutor

    import jax

    w, devices = WORKLOADS["spiral"], jax.devices("cpu")

    def on(device):
        with jax.default_device(device):
            train = jax_peer(w, members // len(devices))
        return jax.default_device(device)(train)

    shares = list(map(on, devices))
    with ThreadPoolExecutor(len(shares)) as pool:
        speed = rows_per_second(lambda n: list(pool.map(lambda f: f(n), shares)), members * w.rows)
    print(speed)


HIDDEN, ACTIVATIONS, RATES = [(8,), (32,), (16, 16)], ["relu", "tanh"], [0.001, 0.003, 0.01, 0.03]
EPOCHS, BATCH, ALPHA = 200, 200, 1e-4  # The MLP's own defaults.
SPLITS = 5


def their_search(x, y, folds):
    from sklearn.model_selection import GridSearchCV
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    grid = {"hidden_layer_sizes": HIDDEN, "activation": ACTIVATIONS, "learning_rate_init": RATES}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), MLPClassifier(random_state=0)),
        {f"mlpclassifier__{name}": values for name, values in grid.items()},
        cv=folds,
        n_jobs=CORES,
    )
    return search.fit(x, y)


def our_search(x, y):
    """The same grid, batch and decay. It trains all 200 epochs, where the MLP may stop sooner."""
    exp = nl.Experiment(
        nl.Net(nl.Input(), nl.ReLU(8), nl.Softmax()),
        nl.Data(x, y),
        optimizer=nl.Adam(weight_decay=ALPHA / min(BATCH, 0.8 * len(x))),
        batch_size=BATCH,
    )
    grid = {"hidden": HIDDEN, "activation": ACTIVATIONS, "learning_rate": RATES}
    population = nl.Population(exp, grid, folds=5)
    population.train(EPOCHS)
    return population.best, population.results["validation_accuracy"].max()


def our_folds(x, y):
    folds = [nl.Data(x, y).prepare(nl.Fold(k, of=5), classes=True) for k in range(5)]
    return [(fold.train.index, fold.validation.index) for fold in folds]


def one_split(rows, count, seed):
    """Both get the same folds, and each one's time includes training its winner on all rows."""
    from sklearn.model_selection import train_test_split

    split = train_test_split(*rows, train_size=count, stratify=rows[1], random_state=seed)
    x, x_test, y, y_test = split
    theirs, peer = timed(partial(their_search, x, y, our_folds(x, y)))
    tries = [timed(partial(our_search, x, y)) for _ in range(3)]
    ours, (best, score) = np.median([seconds for seconds, _ in tries]), tries[0][1]
    tested = np.mean(best.predict(x_test) == y_test)
    return theirs, peer.best_score_, peer.score(x_test, y_test), ours, score, tested


def tables():
    """Each figure is the mean over several splits into rows to search on and rows to test on."""
    from sklearn import datasets

    os.environ["PYTHONWARNINGS"] = "ignore"  # For the peer's processes.
    warnings.simplefilter("ignore")
    made = {"n_samples": 10_000, "random_state": 0}
    given = {  # With how many of the rows to learn from.
        "iris": (datasets.load_iris(return_X_y=True), 112),
        "wine": (datasets.load_wine(return_X_y=True), 133),
        "breast cancer": (datasets.load_breast_cancer(return_X_y=True), 426),
        "moons": (datasets.make_moons(noise=0.25, **made), 375),
        "synthetic": (datasets.make_classification(n_informative=8, n_classes=4, **made), 750),
    }
    x, y = (each[::5] for each in given["iris"][0])
    their_search(x, y, 5), our_search(x, y)  # Starts the peer's processes, and loads our kernels.
    print(
        "5 folds of 24 settings: seconds, the best accuracy on the folds, the winner's on test rows"
    )
    print(f"{'':16}{'GridSearchCV':>22}{'nblab':>24}")
    for name, (rows, count) in given.items():
        means = np.mean([one_split(rows, count, seed) for seed in range(SPLITS)], axis=0)
        cells = "{:8.2f} {:6.3f} {:6.3f}{:10.3f} {:6.3f} {:6.3f}".format(*means)
        print(f"  {name:14}{cells} {means[0] / means[3]:6.1f}×")


def memory():
    from tests.search.measuring import peak_megabytes

    one, many = (peak_megabytes(members, epochs=200) for members in (1, 1000))
    print(f"1,000 members after 200 epochs: {many - one:.0f} MB beyond one")


def cluster():
    """Runs of one epoch do next to no work, so their time is the cost of getting there and back."""
    from distributed import Client, LocalCluster

    from nblab.search.executors import dask_executor as tasks

    exp = experiment(WORKLOADS["spiral"])
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=CORES, threads_per_worker=1, **where) as place, Client(place) as c:

        def clocks():
            workers = sum(c.run(time.process_time).values())
            return np.array([time.perf_counter(), time.process_time(), workers])

        def cost(members, epochs):
            population = nl.Population(exp, seeds=members, executor=c)
            population.train(1)
            before = clocks()
            population.train(epochs)
            return (clocks() - before) / members * 1000

        print("On loopback, in ms: elapsed, client and scheduler's processor, workers' processor")
        usual, tasks._MOST_RUNS_IN_A_TASK = tasks._MOST_RUNS_IN_A_TASK, 1
        print("  a task of one run      {:8.2f}{:8.2f}{:8.2f}".format(*cost(300, 1)))
        tasks._MOST_RUNS_IN_A_TASK = usual
        print("  a run in a shared task {:8.2f}{:8.2f}{:8.2f}".format(*cost(1000, 1)))
        remote = cost(64, 5000)[0] * 64 / 1000
    local = timed(partial(nl.Population(exp, seeds=64).train, 5000))[0]
    print(f"  64 spiral nets, 5,000 epochs: {remote:.2f} s, and {local:.2f} s on threads")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--jax"]:
        jax_alone(int(sys.argv[2]))
    else:
        parts = {part.__name__: part for part in (spirals, tables, memory, cluster)}
        for name in sys.argv[1:] or parts:
            parts[name]()
