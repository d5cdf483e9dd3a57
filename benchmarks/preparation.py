"""From CSV to the end of the first epoch, beside pandas and scikit-learn's preparation alone.

python -m benchmarks.preparation [ROWS]
"""

import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelBinarizer, OneHotEncoder, StandardScaler

import nblab as nl
from benchmarks.reading import seconds, tables

SOFTMAX = {"classes": True, "output_range": (0, 1)}


def with_nblab(path, epochs):
    net = nl.Net(nl.Input(), nl.Tanh(16), nl.Softmax())
    exp = nl.Experiment(net, nl.read(path, target="c19"))
    if epochs:
        exp.train(epochs)
    return exp.prepared.train.x


def with_scikit_learn(path):
    frame = pd.read_csv(path)
    y = frame.pop("c19")
    train, held, *labels = train_test_split(frame, y, test_size=0.2, stratify=y, random_state=0)
    numbers = list(frame.select_dtypes("number"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    x = columns.fit_transform(train).astype(np.float32)
    columns.transform(held).astype(np.float32)
    classes = LabelBinarizer()
    classes.fit_transform(labels[0]), classes.transform(labels[1])
    return x


def from_csv(rows):
    print(f"{rows:,} rows by 20 columns; best of three, in seconds")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, frame, spelling in tables(rows):
            if spelling:
                continue
            labels = np.array(["low", "middle", "high"])[np.digitize(frame["c3"], [-0.5, 0.5])]
            frame.assign(c19=labels).to_csv(path, index=False)
            assert with_nblab(path, 1).shape == with_scikit_learn(path).shape
            cases = [(with_nblab, path, 0), (with_nblab, path, 1), (with_scikit_learn, path)]
            ready, trained, theirs = np.min(
                [[seconds(*j) for j in cases] for _ in range(3)], axis=0
            )
            print(
                f"{name:26} nblab ready {ready:5.2f}, after an epoch {trained:5.2f}  "
                f"pandas + scikit-learn {theirs:5.2f}  {trained / theirs:4.2f} of their time"
            )


def small_cases():
    random = np.random.default_rng(0)
    penguins = nl.samples.penguins()
    pixels, digits = random.random((12_800, 784), np.float32), random.integers(0, 10, 12_800)
    table = random.random((1000, 30), np.float32)
    preparation = nl.Data(table, digits[:1000]).prepare(**SOFTMAX).preparation
    row, outputs = table[:1], np.ones((1, 10), np.float32)
    cases = {
        "prepare the penguins": lambda: penguins.prepare(**SOFTMAX),
        "Data and prepare, 12,800 × 784, scale=None": lambda: nl.Data(
            pixels, digits, scale=None
        ).prepare(0, **SOFTMAX),
        "one array row of 30 in, its label out": lambda: preparation.predict(
            row, lambda _: outputs
        ),
    }
    for name, case in cases.items():
        calls, _ = timeit.Timer(case).autorange()
        print(f"{name:44} {min(timeit.repeat(case, number=calls, repeat=3)) / calls * 1e3:8.4f} ms")


if __name__ == "__main__":
    small_cases()
    from_csv(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
