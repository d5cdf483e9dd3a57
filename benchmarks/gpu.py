"""Training speed on a GPU, beside PyTorch on the same card and nblab on the processor.

python -m benchmarks.gpu                 digits, wide, lenet and rbm
python -m benchmarks.gpu wide lenet      some of them
python -m benchmarks.gpu --sizes         from what size of net a GPU pays

All is float32, with TF32 off. PyTorch has its rows on the card, cut into batches beforehand, a
fused optimizer and cuDNN's own choice of kernels. Its CUDA graph holds a whole epoch. Unlike
nblab, it is not asked for each epoch's error.
"""

import argparse
from collections.abc import Callable
from itertools import pairwise

import joblib
import numba
import numpy as np
import torch
from torch import nn

import nblab as nl
from benchmarks.peers import RATE, WORKLOADS, Train, Workload, rows_per_second
from benchmarks.training import experiment
from nblab.kernels.cpu.worker_pool import CORES

Epoch = Callable[[], None]

LENET = Workload((784, 10), "relu", "softmax", "adam", 64, 12800)
RBM_SIZES, RBM_BATCH, RBM_ROWS, RBM_RATE = (1440, 100), 64, 12800, 0.05


def torch_classifier(
    net: nn.Module, x: np.ndarray, y: np.ndarray, batch: int, graphed: bool
) -> Epoch:
    net.cuda()
    optimizer = torch.optim.Adam(net.parameters(), RATE["adam"], fused=True, capturable=graphed)
    tables = (torch.from_numpy(table).cuda().split(batch) for table in (x, y.argmax(axis=1)))
    batches = list(zip(*tables, strict=True))

    def epoch() -> None:
        for rows, classes in batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(rows), classes).backward()
            optimizer.step()

    return epoch


class Dense:
    def __init__(self, workload: Workload) -> None:
        self.w, self.rows, self.batch = workload, workload.rows, workload.batch

    def nblab(self, device: str) -> nl.Experiment:
        return experiment(self.w, device=device)

    def torch(self, graphed: bool) -> Epoch:
        layers = [
            each for sizes in pairwise(self.w.sizes) for each in (nn.Linear(*sizes), nn.ReLU())
        ]
        return torch_classifier(nn.Sequential(*layers[:-1]), *self.w.data(), self.batch, graphed)


class LeNet:
    """LeNet-5's sizes on 28 × 28 images, with ReLU and max pooling: 61,706 weights."""

    rows, batch = LENET.rows, LENET.batch

    def nblab(self, device: str) -> nl.Experiment:
        net = nl.Net(
            *(nl.Input(), nl.Convolution(6, 5, padding=2), nl.ReLU(), nl.MaxPool()),
            *(nl.Convolution(16, 5), nl.ReLU(), nl.MaxPool(), nl.Flatten()),
            *(nl.ReLU(120), nl.ReLU(84), nl.Softmax()),
        )
        x, y = LENET.data()
        data, adam = nl.Data(x.reshape(-1, 1, 28, 28), y, scale=None), nl.Adam(RATE["adam"])
        settings = {"batch_size": self.batch, "validation": 0, "shuffle": False}
        return nl.Experiment(net, data, optimizer=adam, device=device, **settings)

    def torch(self, graphed: bool) -> Epoch:
        net = nn.Sequential(
            *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
            *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
        )
        x, y = LENET.data()
        return torch_classifier(net, x.reshape(-1, 1, 28, 28), y, self.batch, graphed)


class Rbm:
    """One step of contrastive divergence. PyTorch's is written by hand, with no autograd."""

    rows, batch = RBM_ROWS, RBM_BATCH

    def data(self) -> np.ndarray:
        return np.float32(np.random.default_rng(0).random((self.rows, RBM_SIZES[0])) < 0.15)

    def nblab(self, device: str) -> nl.Experiment:
        net, data = nl.Net(nl.Input(), nl.RBM(RBM_SIZES[1])), nl.Data(self.data(), scale=None)
        settings = {"batch_size": self.batch, "validation": 0, "shuffle": False}
        return nl.Experiment(net, data, optimizer=nl.SGD(RBM_RATE), device=device, **settings)

    def torch(self, graphed: bool) -> Epoch:
        batches = torch.from_numpy(self.data()).cuda().split(self.batch)
        weights = 0.01 * torch.randn(RBM_SIZES, device="cuda")
        visible_bias, hidden_bias = (torch.zeros(size, device="cuda") for size in RBM_SIZES)
        turned, rate = weights.T, RBM_RATE / self.batch

        def epoch() -> None:
            for seen in batches:
                hidden = torch.addmm(hidden_bias, seen, weights).sigmoid_()
                dreamt = (
                    torch.addmm(visible_bias, hidden.bernoulli(), turned).sigmoid_().bernoulli_()
                )
                again = torch.addmm(hidden_bias, dreamt, weights).sigmoid_()
                weights.addmm_(seen.T, hidden, alpha=rate).addmm_(dreamt.T, again, alpha=-rate)
                visible_bias.add_((seen - dreamt).sum(0), alpha=rate)
                hidden_bias.add_((hidden - again).sum(0), alpha=rate)

        return epoch


CASES = {
    "digits": Dense(WORKLOADS["digits"]),
    "wide": Dense(WORKLOADS["wide"]),
    "lenet": LeNet(),
    "rbm": Rbm(),
}


def repeated(epoch: Epoch) -> Train:
    def train(epochs: int) -> None:
        for _ in range(epochs):
            epoch()
        torch.cuda.synchronize()

    return train


def as_graph(epoch: Epoch) -> Epoch:
    with torch.cuda.stream(torch.cuda.Stream()):  # Warming up, as PyTorch's manual asks.
        torch.cuda.synchronize()
        epoch()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        epoch()
    graph.holds = epoch
    return graph.replay


def step_time(train: Train, case) -> float:
    """In microseconds."""
    return 1e6 * case.batch / rows_per_second(train, case.rows)


def compare(name: str) -> None:
    case = CASES[name]
    ours = step_time(case.nblab("cuda").train, case)
    others = {
        "eager PyTorch": step_time(repeated(case.torch(graphed=False)), case),
        "PyTorch graph": step_time(repeated(as_graph(case.torch(graphed=True))), case),
        "nblab CPU": step_time(case.nblab("cpu").train, case),
    }
    columns = (f"{peer} {time:7,.1f} ({time / ours:4.1f}x)" for peer, time in others.items())
    print(f"{name:7} nblab GPU {ours:6.1f}", *columns, sep="   ", flush=True)


def sizes() -> None:
    for batch in (32, 256):
        for width in (32, 64, 128, 256, 512):
            case = Dense(
                Workload((width, width, width, 10), "relu", "softmax", "adam", batch, 5120)
            )
            cpu, gpu = (step_time(case.nblab(device).train, case) for device in ("cpu", "cuda"))
            weights = sum((a + 1) * b for a, b in pairwise(case.w.sizes))
            print(
                f"batch {batch:3} {weights:9,} weights   CPU {cpu:7,.1f}   GPU {gpu:6.1f}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(CASES))
    parser.add_argument("--sizes", action="store_true")
    given = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    cores = min(CORES, joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {cores} cores: µs a step")
    if given.sizes:
        sizes()
    else:
        for name in given.workloads:
            compare(name)


if __name__ == "__main__":
    main()
