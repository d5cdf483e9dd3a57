"""Training speed through `exp.train`, beside every installed peer in the same run.

python -m benchmarks.training                 the six workloads
python -m benchmarks.training spiral table    some of them
python -m benchmarks.training --others 24     seeded random nets of up to 5,000 weights
"""

import argparse
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

import nblab as nl
from benchmarks.peers import MOMENTUM, PEERS, RATE, WORKLOADS, Train, Workload, measure

LAYERS = {"sigmoid": nl.Sigmoid, "tanh": nl.Tanh, "relu": nl.ReLU, "softmax": nl.Softmax}


def experiment(w: Workload, **settings: object) -> nl.Experiment:
    """The same net, rows, order and optimizer as the peers have."""
    hidden = [LAYERS[w.hidden](size) for size in w.sizes[1:-1]]
    net = nl.Net(nl.Input(), *hidden, LAYERS[w.output]())
    rate = RATE[w.optimizer]
    optimizer = nl.Adam(rate) if w.optimizer == "adam" else nl.SGD(rate, MOMENTUM)
    settings = {"batch_size": w.batch, "validation": 0, "shuffle": False} | settings
    return nl.Experiment(net, nl.Data(*w.data(), scale=None), optimizer=optimizer, **settings)


def nblab(w: Workload) -> Train:
    return experiment(w).train


def others(count: int, seed: int) -> Iterator[tuple[str, Workload]]:
    random = np.random.default_rng(seed)
    batches = [1, 2, 4, 8, 16, 25, 50, 100, 200, 500, 2000, 4000]
    while count:
        hidden = np.exp(random.uniform(1.1, 4.7, random.choice([0, 1, 1, 1, 2, 2, 3]))).astype(int)
        inputs, outputs = int(np.exp(random.uniform(0.7, 5))), int(random.choice([1, 2, 3, 5, 10]))
        sizes = (inputs, *hidden.tolist(), outputs)
        if 30 <= sum((a + 1) * b for a, b in pairwise(sizes)) <= 5500:
            count -= 1
            kind = str(random.choice(["sigmoid", "tanh", "relu"]))
            output = "softmax" if outputs > 1 and random.random() < 0.7 else "sigmoid"
            optimizer, batch = str(random.choice(list(RATE))), batches[count % len(batches)]
            name = f"{'-'.join(map(str, sizes))} {kind} {output} {optimizer} {batch}"
            yield name, Workload(sizes, kind, output, optimizer, batch, 4000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--others", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peers", nargs="*", default=list(PEERS))
    given = parser.parse_args()
    chosen = others(given.others, given.seed) if given.others else WORKLOADS.items()
    for name, w in chosen:
        if given.others or name in given.workloads:
            speeds = measure(w, {**{peer: PEERS[peer] for peer in given.peers}, "nblab": nblab})
            ours = speeds.pop("nblab")
            ratio = f"{ours / max(speeds.values()):5.2f}x" if speeds else ""
            peers = "  ".join(f"{peer} {speed:,.0f}" for peer, speed in speeds.items())
            print(f"{name:44} {ratio}  nblab {ours:>12,.0f} rows/s  {peers}", flush=True)


if __name__ == "__main__":
    main()
