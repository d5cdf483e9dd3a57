"""Training from a stream beside training on the same rows in memory.

python -m benchmarks.streams [ROWS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import nblab as nl
from benchmarks.reading import seconds

NETS = {
    "30-64-32-3": (30, [64, 32], 32),
    "30-8-3": (30, [8], 32),
    "784-128-3": (784, [128], 64),
}


def sources(x, y, folder):
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", y)
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_parquet(folder / "rows.parquet")
    batches = range(0, len(x), 1000)
    return {
        "memory": lambda: nl.Data(x, y),
        "memmap": lambda: nl.Stream(np.load(folder / "x.npy", "r"), np.load(folder / "y.npy", "r")),
        ".npy": lambda: nl.Stream(folder / "x.npy", folder / "y.npy"),
        "Parquet": lambda: nl.Stream(folder / "rows.parquet", target="y"),
        "generator": lambda: nl.Stream((x[r : r + 1000], y[r : r + 1000]) for r in batches),
    }


def compare(name, rows):
    inputs, hidden, batch_size = NETS[name]
    x = np.random.default_rng(0).standard_normal((rows * 30 // inputs, inputs), np.float32)
    y = x[:, :3].argmax(axis=1)
    net = nl.Net(nl.Input(), *map(nl.ReLU, hidden), nl.Softmax())
    experiments, opening = {}, {}

    def begin(kind, source):
        experiments[kind] = nl.Experiment(net, source(), batch_size=batch_size, validation=0)

    with tempfile.TemporaryDirectory() as folder:
        for kind, source in sources(x, y, Path(folder)).items():
            opening[kind] = seconds(begin, kind, source)
        runs = [[seconds(exp.train, 1) for exp in experiments.values()] for _ in range(3)]
    print(f"{name}, {len(x):,} rows, batches of {batch_size}; best of three epochs")
    best = np.min(runs, axis=0)
    for (kind, exp), epoch in zip(experiments.items(), best, strict=True):
        print(
            f"  {kind:10} opening {opening[kind]:5.2f} s  epoch {epoch:5.2f} s  "
            f"{best[0] / epoch:4.0%} of memory's speed  accuracy {exp.latest['accuracy']:.3f}"
        )


if __name__ == "__main__":
    for name in NETS:
        compare(name, int(sys.argv[1]) if sys.argv[1:] else 2_000_000)
