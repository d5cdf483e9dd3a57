"""Rewinding, saving and loading. Run: python benchmarks/sharing.py"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import nblab as nl

RUNS = {
    "XOR 2-3-1, 10,000 epochs": (nl.samples.xor, [nl.Sigmoid(3), nl.Sigmoid()], 10_000),
    "penguins 10-8-3, 500 epochs": (nl.samples.penguins, [nl.Tanh(8), nl.Softmax()], 500),
    "spirals 2-16-16-2, 5,000 epochs": (
        nl.samples.spirals,
        [nl.Tanh(16), nl.Tanh(16), nl.Softmax()],
        5000,
    ),
    "digits 64-64-10, 500 epochs": (nl.samples.digits, [nl.ReLU(64), nl.Softmax()], 500),
}


def milliseconds(call, *arguments):
    began = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - began)


def main():
    print(f"{'ms':34}{'train':>8}{'rewind':>8}{'worst':>8}{'save':>8}{'load':>8}{'file kB':>9}")
    for name, (sample, layers, epochs) in RUNS.items():
        exp = nl.Experiment(nl.Net(nl.Input(), *layers), sample())
        exp.use(nl.LinearAnnealing((0.01, 0.001), epochs=epochs))
        training = 0.0
        for momentum in (0.9, 0.8, 0.7, 0.9):
            exp.momentum = momentum
            training += milliseconds(exp.train, epochs // 4)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "run.nblab"
            saving = statistics.median(milliseconds(nl.save, exp, file) for _ in range(5))
            loading = statistics.median(milliseconds(nl.load, file) for _ in range(5))
            size = file.stat().st_size / 1000
        targets = np.random.default_rng(0).integers(epochs, size=30).tolist()
        rewinds = [milliseconds(exp.rewind, epoch) for epoch in targets]
        times = training, statistics.median(rewinds), max(rewinds), saving, loading
        print(f"{name:34}" + "".join(f"{each:8.0f}" for each in times) + f"{size:9.0f}")


if __name__ == "__main__":
    main()
