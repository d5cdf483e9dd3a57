"""Nets with memory, beside PyTorch and fully compiled JAX in the same run.

python -m benchmarks.series                    every net, with 8 and 32 units
python -m benchmarks.series gru --units 16     some of them

"in order": one long series, a step of Adam every 32 rows, with the state carried on.
"sequences": each row is a sequence of 16 steps, judged at its last, 32 rows to a step.

All train the same float32 net on the same rows. In order, the peers cut the gradient at the
batch's first row, which is less work than nblab does: it runs a few earlier rows again.
"""

import argparse

import numpy as np

import nblab as nl
from benchmarks.peers import measure, rows_per_second

INPUTS, BATCH, STEPS, TAPS, RATE = 4, 32, 16, 4, 0.001


class Workload:
    def __init__(self, kind, units, in_order):
        self.kind, self.units, self.in_order = kind, units, in_order
        self.rows = 4096 if in_order else 1024
        shape = (self.rows, INPUTS) if in_order else (self.rows, STEPS, INPUTS)
        self.x = np.random.default_rng(0).standard_normal(shape, np.float32)
        self.y = self.x.reshape(self.rows, -1)[:, -INPUTS:].sum(axis=1, keepdims=True)

    def batches(self):
        """(batches, time, sequences, inputs) and targets. A FIR net gets just the rows it sees."""
        x, y = self.x, self.y.reshape(-1, BATCH, 1)
        if not self.in_order:
            x = x.reshape(-1, BATCH, STEPS, INPUTS).transpose(0, 2, 1, 3)
            return (x[:, -2 * TAPS - 1 :] if self.kind == "fir" else x).copy(), y
        earlier = 2 * TAPS if self.kind == "fir" else 0
        x = np.pad(x, ((earlier, 0), (0, 0)))
        return np.stack([x[i : i + earlier + BATCH, None] for i in range(0, self.rows, BATCH)]), y


def nblab(w):
    net = nl.Net(nl.Input(), (nl.GRU if w.kind == "gru" else nl.Tanh)(w.units), nl.Linear())
    if w.kind == "elman":
        net.connect("tanh", net.add(nl.Context(time_constant=0)))
        net.connect("context", "tanh")
    for link in net.links if w.kind == "fir" else ():
        net.disconnect(link.source, link.target)
        net.connect(link.source, link.target, nl.Delayed(TAPS))
    settings = {"batch_size": BATCH, "validation": 0, "shuffle": False}
    return nl.Experiment(
        net, nl.Data(w.x, w.y, scale=None), optimizer=nl.Adam(RATE), **settings
    ).train


def jax_peer(w, unroll=1):
    """The whole run is one compiled loop, and all inputs of a batch are weighed in one product."""
    import jax
    import jax.numpy as jnp
    import optax

    random, n = np.random.default_rng(1), w.units
    gates, taps = (3 if w.kind == "gru" else 1), (TAPS + 1 if w.kind == "fir" else 1)
    shapes = {"in": (taps * INPUTS, gates * n), "bias": (gates * n,), "out": (taps * n, 1)}
    shapes |= {"out bias": (1,)} | ({} if w.kind == "fir" else {"loop": (n, gates * n)})
    shapes |= {"recall": (n,)} if w.kind == "gru" else {}
    params = {k: jnp.asarray(random.normal(0, 0.1, s), jnp.float32) for k, s in shapes.items()}
    optimizer, blank = optax.adam(RATE), jnp.zeros((1 if w.in_order else BATCH, n))

    def tapped(x):
        return jnp.concatenate([x[i : len(x) - TAPS + i] for i in range(TAPS + 1)], axis=-1)

    def loss(p, h, x, y):
        def cell(h, given):
            back = h @ p["loop"]
            if w.kind == "elman":
                return (h := jnp.tanh(given + back)), h
            both = jax.nn.sigmoid(given[:, : 2 * n] + back[:, : 2 * n])
            new = jnp.tanh(given[:, 2 * n :] + both[:, :n] * (back[:, 2 * n :] + p["recall"]))
            return (h := new + both[:, n:] * (h - new)), h

        if w.kind == "fir":
            hidden = tapped(jnp.tanh(tapped(x) @ p["in"] + p["bias"]))
        else:
            h, hidden = jax.lax.scan(cell, h, x @ p["in"] + p["bias"], unroll=unroll)
        judged = hidden[:, 0] if w.in_order else hidden[-1] if w.kind == "fir" else h
        return 0.5 * ((judged @ p["out"] + p["out bias"] - y) ** 2).mean(), h

    def step(state, batch):
        p, moments, h = state
        (error, h), gradients = jax.value_and_grad(loss, has_aux=True)(p, h, *batch)
        updates, moments = optimizer.update(gradients, moments)
        return (optax.apply_updates(p, updates), moments, h if w.in_order else blank), error

    @jax.jit
    def run(state, batches, epochs):
        def epoch(_, carry):
            state, errors = jax.lax.scan(step, carry[0], batches)
            return state, errors.mean()

        return jax.lax.fori_loop(0, epochs, epoch, (state, jnp.float32(0)))

    start, batches = (params, optimizer.init(params), blank), tuple(map(jnp.asarray, w.batches()))
    return lambda epochs: jax.block_until_ready(run(start, batches, epochs))


def torch_peer(w):
    import torch
    from torch import nn

    fir = w.kind == "fir"
    taps = TAPS + 1 if fir else 1
    first = {"elman": nn.RNN, "gru": nn.GRU, "fir": nn.Linear}[w.kind](taps * INPUTS, w.units)
    last = nn.Linear(taps * w.units, 1)
    optimizer = torch.optim.Adam([*first.parameters(), *last.parameters()], RATE, fused=True)
    batches = list(zip(*map(torch.from_numpy, w.batches()), strict=True))
    torch.set_flush_denormal(True)

    def tapped(x):
        return x.unfold(0, taps, 1).flatten(2)

    def train(epochs):
        h = None
        for x, y in batches * epochs:
            optimizer.zero_grad()
            if fir:
                hidden = tapped(first(tapped(x)).tanh())
            else:
                hidden, h = first(x, h)
                h = h.detach() if w.in_order else None
            nn.functional.mse_loss(last(hidden[:, 0] if w.in_order else hidden[-1]), y).backward()
            optimizer.step()

    return train


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["elman", "gru", "fir"])
    parser.add_argument("--units", type=int, nargs="*", default=[8, 32])
    given = parser.parse_args()
    for kind in given.kinds:
        for units in given.units:
            for in_order in (True, False):
                w = Workload(kind, units, in_order)
                peers = {"torch": torch_peer, "jax": jax_peer}
                if kind != "fir":
                    peers["jax unrolled"] = lambda w: jax_peer(w, unroll=4)
                speeds = measure(w, peers, seconds=0.1)
                ours = rows_per_second(nblab(w), w.rows, 0.1)
                name = f"{kind} {units} {'in order' if in_order else 'sequences'}"
                listed = "  ".join(f"{peer} {speed:,.0f}" for peer, speed in speeds.items())
                ratio = f"{ours / max(speeds.values()):5.2f}x" if speeds else ""
                print(f"{name:20} {ratio}  nblab {ours:>10,.0f} rows/s  {listed}", flush=True)


if __name__ == "__main__":
    main()
