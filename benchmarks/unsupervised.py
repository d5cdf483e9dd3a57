"""RBMs and maps beside their peers, in rows a second, and the time to improvise four bars.

    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python -m benchmarks.unsupervised

Every RBM takes one Gibbs step a batch, by plain SGD, on the same float32 rows at the same batch
size. PyTorch is compared with nblab's CD. scikit-learn's chains are persistent, so it is compared
with the slower of nblab's CD and PCD. Only nblab also shuffles and keeps each epoch's error. Each
peer gets whichever number of threads suits it best. MiniSom learns row by row or from all rows at
once, and has nothing between, so nblab's usual batch of 32 is set beside its row by row. Setting up
and compiling are left out.
"""

import os
import time
from functools import partial

import numpy as np
from minisom import MiniSom
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

import nblab as nl
from nblab.worlds import jazz

RATE = 0.05
THREADS = sorted({1, os.cpu_count()})


def speed(train, rows, seconds=0.15):
    """Rows a second: the best of three runs, each of enough epochs to last about that long."""

    def timed(epochs):
        began = time.perf_counter()
        train(epochs)
        return (time.perf_counter() - began) / epochs

    timed(1)
    epochs = max(1, round(seconds / timed(1)))
    return rows / min(timed(epochs) for _ in range(3))


def ours(layer, x, **keywords):
    data = nl.Data(x, scale=None)
    return nl.Experiment(nl.Net(nl.Input(), layer), data, validation=0, **keywords)


def nblab_rbm(x, hidden, batch, persistent):
    exp = ours(nl.RBM(hidden, persistent=persistent), x, batch_size=batch, optimizer=nl.SGD(RATE))
    return speed(exp.train, len(x))


def sklearn_rbm(x, hidden, batch, threads):
    def train(epochs):
        BernoulliRBM(hidden, learning_rate=RATE, batch_size=batch, n_iter=epochs).fit(x)

    with threadpool_limits(threads):
        return speed(train, len(x))


def torch_rbm(x, hidden, batch, threads):
    """No autograd, and no allocation in a step: both phases go into the weights in one product."""
    import torch

    torch.set_num_threads(threads)
    inputs = x.shape[1]
    batches = torch.from_numpy(x[: len(x) // batch * batch]).split(batch)
    weights = 0.01 * torch.randn(inputs, hidden)
    turned, bias, visible_bias = weights.T, torch.zeros(hidden), torch.zeros(inputs)
    visibles, hiddens = torch.empty(2 * batch, inputs), torch.empty(2 * batch, hidden)
    (real, dream), (up, again) = visibles.split(batch), hiddens.split(batch)
    drawn, noise = torch.empty(batch, hidden), torch.empty(batch, inputs)
    signs = torch.tensor([1.0, -1.0]).repeat_interleave(batch)
    visibles_turned, hiddens_turned, ones, step = visibles.T, hiddens.T, signs.abs(), RATE / batch

    @torch.inference_mode()
    def train(epochs):
        for rows in batches * epochs:
            real.copy_(rows)
            torch.addmm(bias, real, weights, out=up).sigmoid_()
            drawn.uniform_().lt_(up)  # Faster than torch.bernoulli.
            torch.addmm(visible_bias, drawn, turned, out=dream).sigmoid_().gt_(noise.uniform_())
            torch.addmm(bias, dream, weights, out=again).sigmoid_().neg_()
            weights.addmm_(visibles_turned, hiddens, alpha=step)
            bias.addmv_(hiddens_turned, ones, alpha=step)
            visible_bias.addmv_(visibles_turned, signs, alpha=step)

    return speed(train, len(batches) * batch)


def rbms(digits, music):
    print(f"{'RBM':22}{'nblab CD':>11}{'nblab PCD':>11}{'sklearn':>11}{'PyTorch':>11}", end="")
    print(f"{'× sklearn':>11}{'× PyTorch':>11}")
    bits = (digits > 0.5).astype(np.float32)
    cases = [(bits[:, 24:40].copy(), 8, 10), (bits, 32, 10), (bits, 64, 32)]
    for x, hidden, batch in [*cases, (music, 100, 10), (music, 100, 32), (music, 100, 100)]:
        own = [nblab_rbm(x, hidden, batch, persistent) for persistent in (False, True)]
        peers = [
            max(peer(x, hidden, batch, threads) for threads in THREADS)
            for peer in (sklearn_rbm, torch_rbm)
        ]
        name = f"{x.shape[1]} × {hidden}, batch {batch}"
        figures = "".join(f"{each:11,.0f}" for each in (*own, *peers))
        leads = min(own) / peers[0], own[0] / peers[1]
        print(f"{name:22}{figures}{leads[0]:11.1f}{leads[1]:11.1f}")


def minisom(x, side, offline, epochs):
    som = MiniSom(side, side, x.shape[1], sigma=side / 2, random_seed=0)
    if offline:
        som.train_batch_offline(x, epochs)
    else:
        som.train(x, epochs, random_order=True, use_epochs=True)


def maps(digits):
    print(f"\n{'Map':30}{'nblab':>11}{'MiniSom':>11}{'×':>7}")
    colours = np.random.default_rng(0).random((2000, 3), np.float32)
    for x, side in ((colours, 10), (digits, 10), (digits, 20)):
        for batch in (1, 32, None):
            own = speed(ours(nl.SOM((side, side)), x, batch_size=batch).train, len(x))
            peer = speed(partial(minisom, x.astype(float), side, batch is None), len(x))
            name = f"{side} × {side} on {x.shape[1]}, batch {batch or 'all'}"
            print(f"{name:30}{own:11,.0f}{peer:11,.0f}{own / peer:7.1f}")


def improvising(licks):
    exp = jazz.student(licks)
    exp.train(epochs=30)
    times = []
    for seed in range(21):
        began = time.perf_counter()
        jazz.improvise(exp, seed=seed)
        times.append(1000 * (time.perf_counter() - began))
    print(f"\nFour bars: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms")


def main():
    licks, digits = jazz.licks(), (load_digits().data / 16).astype(np.float32)
    rbms(digits, jazz.windows(licks[:150]).frame.to_numpy(np.float32).copy(order="C"))
    maps(digits)
    improvising(licks)


if __name__ == "__main__":
    main()
