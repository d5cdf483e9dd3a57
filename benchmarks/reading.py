"""`nl.read` beside `pandas.read_csv`, on 20 columns: python -m benchmarks.reading [ROWS]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import nblab as nl


def tables(rows):
    """Name, frame, and the spelling that pandas must be told and nblab must find."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(rows, 20)).round(6)).add_prefix("c")
    mixed = numbers.copy()
    for name in ("c0", "c5", "c10", "c15"):
        mixed[name] = random.choice(["red", "green", "blue", "dark grey"], rows)
    for name in ("c1", "c6", "c11"):
        mixed[name] = random.integers(0, 10_000, rows)
    for name in ("c2", "c7"):
        mixed[name] = mixed[name].mask(random.random(rows) < 0.05)
    yield "numbers", numbers, {}
    yield "numbers, labels and gaps", mixed, {}
    yield "decimal commas", numbers, {"sep": ";", "decimal": ","}


def seconds(read, *arguments, **named):
    start = time.perf_counter()
    read(*arguments, **named)
    return time.perf_counter() - start


def main(rows=1_000_000):
    print(f"{rows:,} rows; best of three, in seconds")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, frame, spelling in tables(rows):
            frame.to_csv(path, index=False, **spelling)
            pd.testing.assert_frame_equal(nl.read(path).frame, frame)
            runs = [
                (seconds(nl.read, path), seconds(pd.read_csv, path, **spelling)) for _ in range(3)
            ]
            ours, theirs = np.min(runs, axis=0)
            print(f"{name:26} nblab {ours:6.3f}  pandas {theirs:6.3f}  {theirs / ours:4.1f}×")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
