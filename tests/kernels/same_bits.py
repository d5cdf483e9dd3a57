"""Runs that must give the same bits on every machine, and their recorded hashes.

    python -m tests.kernels.same_bits [--cores N] [--lanes N] [NAME ...]

prints each run's hashes, and fails unless they are the recorded ones. `--record` writes them to
same_bits.json instead. A new block joins with one line in `RUNS`, and a `--record` of that run.
"""

import argparse
import hashlib
import json
import os
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import nblab as nl

RECORDED = Path(__file__).with_suffix(".json")
_FEATURES = {4: "+fma", 8: "+avx,+fma", 16: "+avx512f"}


def numbers(*shape, seed=0):
    """Whole numbers over 64, from -2 to 2. Sums of these are exact in any order."""
    return np.random.default_rng(seed).integers(-128, 128, shape) / 64


def labelled(rows, *shape, classes=3):
    """Inputs in odd units, so that scaling has work to do."""
    x = numbers(rows, *shape)
    return nl.Data(
        50 + x * 7.3, np.array(list("abcdefghijklmnopqrstu"))[_scores(x, classes).argmax(1)]
    )


def measured(rows, *shape, outputs=1):
    x = numbers(rows, *shape)
    return nl.Data(x / 3, 100 + _scores(x, outputs) / 7)


def _scores(x, count):
    """Without BLAS, which can crash under Wine when OPENBLAS_L2_SIZE is set."""
    x = x.reshape(len(x), -1)
    return np.einsum("ri,io->ro", x, numbers(x.shape[1], count, seed=1))


def binary(rows, inputs):
    return nl.Data(numbers(rows, inputs) > 0.5, scale=None)


def run(data, *layers, epochs=3, use=(), **settings):
    net = layers[0] if isinstance(layers[0], nl.Net) else nl.Net(nl.Input(), *layers)
    exp = nl.Experiment(net, data, **settings)
    for monitor in use:
        exp.use(monitor)
    exp.train(epochs)
    return exp


def elman(units):
    net = nl.Net(nl.Input(), nl.Tanh(units), nl.Linear())
    net.connect("tanh", net.add(nl.Context()))
    net.connect("context", "tanh")
    return net


def convolutions(units):
    first = nl.Convolution(5, 3, padding="same"), nl.ReLU(), nl.MaxPool()
    return *first, nl.Convolution(7, 3, stride=2), nl.Tanh(), nl.ReLU(units), nl.Softmax()


def written(context):
    return nl.Text("".join(chr(256 + int(64 * each) // 7) for each in numbers(3000)), context)


def transformer(units, heads):
    block = nl.TransformerBlock(heads, dropout=0.1)
    return nl.Embedding(units), nl.Positions(), block, nl.LayerNorm()


def prices():
    x = numbers(300, 2)
    days = pd.date_range("2020-01-01", periods=len(x), freq="31h")
    frame = pd.DataFrame({"day": days, "a": x[:, 0], "b": x[:, 1], "price": 5 + x.sum(axis=1)})
    waves = nl.Features(["a", "sin(a)", "cos(b)"], columns=["a", "b"])
    return nl.Data(frame, target="price") | nl.Dates() | waves | nl.Log(columns="price")


def shaken():
    exp = run(nl.samples.penguins(), nl.Tanh(9), nl.Softmax())
    exp.add_noise(0.1)
    exp.randomize()
    exp.train(2)
    return exp


RUNS = {
    "xor": lambda: run(
        nl.samples.xor(),
        nl.Sigmoid(3),
        nl.Sigmoid(),
        epochs=300,
        batch_size=1,
        optimizer=nl.SGD(0.5, 0.3),
    ),
    "row by row": lambda: run(
        labelled(200, 21), nl.Sigmoid(32), nl.Tanh(7), nl.Softmax(), batch_size=1
    ),
    "row by row, large": lambda: run(
        labelled(40, 1100), nl.ReLU(260), nl.Softmax(), batch_size=1, optimizer=nl.SGD(0.001)
    ),
    "three rows": lambda: run(
        measured(101, 13, outputs=19),
        nl.Tanh(14),
        nl.Logarithmic(40),
        nl.Linear(),
        batch_size=3,
        optimizer=nl.RMSProp(),
    ),
    "spirals": lambda: run(
        nl.samples.spirals(), nl.Tanh(8), nl.Tanh(8), nl.Softmax(), epochs=20, batch_size=10
    ),
    "table": lambda: run(labelled(500, 30), nl.ReLU(64), nl.ReLU(32), nl.Softmax()),
    "dense": lambda: run(labelled(600, 64, classes=10), nl.ReLU(256), nl.ReLU(256), nl.Softmax()),
    "deep sums": lambda: run(
        labelled(200, 2100, classes=21),
        nl.ReLU(70),
        nl.Softmax(),
        batch_size=64,
        optimizer=nl.Adam(0.001),
    ),
    "large batch": lambda: run(labelled(3000, 20), nl.Tanh(24), nl.Softmax(), batch_size=1000),
    "whole set": lambda: run(
        measured(9000, 15, outputs=2), nl.Tanh(40), nl.Linear(), optimizer=nl.RProp()
    ),
    "clipping and decay": lambda: run(
        labelled(300, 37),
        nl.Tanh(21),
        nl.Softmax(),
        optimizer=nl.Adam(clip=0.05, weight_decay=0.01, l1_decay=0.001),
    ),
    "dropout": lambda: run(
        labelled(2000, 20), nl.ReLU(40), nl.Dropout(0.3), nl.Softmax(), batch_size=500
    ),
    "noise": lambda: run(nl.samples.moons() | nl.Noise(0.1), nl.Tanh(8), nl.Softmax()),
    "noise in weights": shaken,
    "annealing": lambda: run(
        nl.samples.circle(),
        nl.Tanh(5),
        nl.Softmax(),
        epochs=40,
        use=[nl.CosineAnnealing(epochs=37), nl.EarlyStopping(30)],
    ),
    "playground": lambda: run(
        nl.samples.playground("hills", noise=0.2) | nl.Normalizer(),
        nl.Tanh(6),
        nl.Linear(),
        loss=nl.AbsoluteError(),
    ),
    "dates and logarithms": lambda: run(prices(), nl.Sine(6), nl.Linear()),
    "convolutional": lambda: run(labelled(250, 12, 12), *convolutions(20), batch_size=165),
    "convolutional, few rows": lambda: run(
        labelled(40, 12, 12), *convolutions(1200), batch_size=11
    ),
    "elman": lambda: run(measured(300, 4), elman(20)),
    "gru": lambda: run(measured(400, 6, 3), nl.GRU(20), nl.Linear(), batch_size=128),
    "chaotic series": lambda: run(
        nl.samples.mackey_glass(400) | nl.Windows(4), nl.Tanh(9), nl.Linear()
    ),
    "transformer": lambda: run(written(13), *transformer(24, 3), nl.Softmax(), batch_size=21),
    "transformer, wide": lambda: run(written(40), *transformer(72, 2), nl.Softmax(), epochs=1),
    "lstm": lambda: run(measured(200, 6, 3), nl.Convolution1D(9), nl.LSTM(20), nl.Linear()),
    "batch norm": lambda: run(
        labelled(900, 20), nl.Linear(40), nl.BatchNorm(), nl.GELU(), nl.Softmax(), batch_size=400
    ),
    "rbm": lambda: run(binary(200, 45), nl.RBM(21, groups=[(0, 19)]), batch_size=10),
    "rbm, persistent": lambda: run(binary(150, 600), nl.RBM(70, persistent=True)),
    "map": lambda: run(nl.Data(numbers(200, 5)), nl.SOM((5, 7))),
    "sanger": lambda: run(nl.Data(numbers(200, 18)), nl.Sanger(4)),
}


def _hash(arrays):
    """NaN's bits differ between processors, and adding 0 takes the sign off a zero."""
    plain = (np.nan_to_num(np.asarray(array, np.float64), nan=-1) + 0.0 for array in arrays)
    return hashlib.sha256(b"".join(array.tobytes() for array in plain)).hexdigest()[:16]


def hashes(name):
    exp = RUNS[name]()
    outputs = exp.forward(exp.prepared.train.x)
    parts = {"weights": exp.weights.values(), "history": [exp.history], "outputs": [outputs]}
    return {part: _hash(arrays) for part, arrays in parts.items()}


def write_kernels_for(lanes):
    """LLVM then makes that machine's vectors out of those that this one has."""
    with mock.patch("numba.config.CPU_FEATURES", _FEATURES[lanes]):
        from nblab.kernels.cpu.simd.vectors import LANES
    assert lanes == LANES


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(RUNS))
    parser.add_argument("--cores", type=int, help="how many the machine is to report")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--lanes", type=int, choices=_FEATURES, help="as if vectors were so wide")
    given = parser.parse_args(arguments)
    if given.lanes:
        write_kernels_for(given.lanes)
    if given.cores:
        os.cpu_count = lambda: given.cores
    recorded, different = json.loads(RECORDED.read_text()), []
    for name in given.names:
        found = hashes(name)
        different += [name] * (found != recorded.get(name))
        recorded[name] = found
        print(f"{name:26}", *found.values(), flush=True)
    if given.record:
        RECORDED.write_text(json.dumps(recorded, indent=2) + "\n")
    elif different:
        raise SystemExit(f"These differ from what is recorded: {', '.join(different)}")


if __name__ == "__main__":
    main()
