"""What a population's views and the baselines cost, in seconds of processor time.

python -m benchmarks.board
"""

import time
from functools import partial

import numpy as np

import nblab as nl
from nblab.search.baselines import Baseline, suitable
from nblab.ui import default_views


def cost(job):
    began = time.process_time()
    job()
    return time.process_time() - began


def experiment(data):
    return nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax()), data)


def views(members, epochs):
    def made():
        varied = {"hidden": [2, 4, 8, 16]}
        return nl.Population(experiment(nl.samples.moons()), varied, seeds=members // 4)

    alone, watched = made(), made()
    board = default_views.view(watched)
    board.shown["Leaderboard"].baselines.wait()
    unseen, seen = (cost(partial(each.train, epochs)) for each in (alone, watched))
    print(f"{members:,} members, {epochs:,} epochs: {unseen:.2f} s alone, {seen:.2f} s watched")
    board.close()
    for kind in nl.ErrorBand, nl.Leaderboard, nl.Boundaries, nl.OptionPlot:
        first = min(cost(lambda kind=kind: kind(watched).close()) for _ in range(3))
        print(f"  {kind.__name__:12} opens in {1000 * first:.0f} ms")


def baselines(name, data):
    exp = experiment(data)
    costs = {model: cost(partial(Baseline, exp, model)) for model in suitable(exp)}
    print(f"{name}: " + ", ".join(f"{model} {seconds:.3f} s" for model, seconds in costs.items()))


if __name__ == "__main__":
    nl.baselines(experiment(nl.samples.xor()))  # Imports and kernels are not what is timed.
    views(20, 5000)
    views(1000, 500)
    baselines("penguins", nl.samples.penguins())
    baselines("digits", nl.samples.digits())
    x = np.random.default_rng(0).normal(size=(100_000, 20))
    baselines("100,000 rows of 20", nl.Data(x, x[:, 0] * x[:, 1] > x[:, 2]))
