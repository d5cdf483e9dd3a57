"""Transformers and an LSTM: tokens a second in training, beside JAX and PyTorch in the same run.

    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python -m benchmarks.decoders [case ...]

A case is a workload; or "others", seeded random transformers of width 64 or less; "own", attention
as a student writes it beside the built-in; "generate"; "sort"; or "plays:<file>", the time to a
validation loss of 1.88 on that text. All use float32 and Adam, and leave compile time out.
The contestants take turns, and each figure is that of its best round.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import nblab as nl

Train = Callable[[int], object]  # takes that many steps
ROUNDS, SECONDS = 7, 0.3


@dataclass(frozen=True)
class Decoder:
    """With no heads, its layers are LSTMs."""

    vocabulary: int
    context: int
    width: int
    heads: int
    layers: int
    batch: int

    def batches(self) -> np.ndarray:
        shape = 16, self.batch, self.context + 1
        return np.random.default_rng(0).integers(self.vocabulary, size=shape)


WORKLOADS = {
    "sorter": Decoder(vocabulary=12, context=12, width=16, heads=2, layers=1, batch=32),
    "names": Decoder(vocabulary=27, context=16, width=64, heads=4, layers=2, batch=32),
    "plays": Decoder(vocabulary=65, context=64, width=128, heads=4, layers=4, batch=12),
    "lstm": Decoder(vocabulary=65, context=32, width=64, heads=0, layers=1, batch=32),
    "wide-lstm": Decoder(vocabulary=65, context=64, width=128, heads=0, layers=2, batch=32),
}


def net_for(w: Decoder) -> nl.Net:
    if w.heads:
        blocks = [nl.TransformerBlock(w.heads) for _ in range(w.layers)]
        body = [nl.Positions(), *blocks, nl.LayerNorm()]
    else:
        body = [nl.LSTM(w.width) for _ in range(w.layers)]
    return nl.Net(nl.Input(), nl.Embedding(w.width), *body, nl.Softmax())


def experiment(w: Decoder, net: nl.Net | None = None) -> nl.Experiment:
    text = nl.Text(
        "".join(chr(48 + token) for token in w.batches()[..., 1:].ravel()) + "0", w.context
    )
    settings = {"optimizer": nl.Adam(1e-3), "batch_size": w.batch, "validation": 0}
    return nl.Experiment(net or net_for(w), text, **settings)


def jax_peer(w: Decoder) -> Train:  # noqa: C901  # JAX takes a net as nested functions.
    import jax
    import jax.numpy as jnp
    import optax

    random, d = np.random.default_rng(1), w.width

    def drawn(*shape):
        return jnp.asarray(random.standard_normal(shape, dtype=np.float32) * 0.02)

    def dense(inputs, outputs):
        return drawn(inputs, outputs), jnp.zeros(outputs)

    def gains():
        return jnp.ones(d), jnp.zeros(d)

    def norm(x, p):
        scale = jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
        return (x - x.mean(-1, keepdims=True)) * scale * p[0] + p[1]

    def apply(x, p):
        return x @ p[0] + p[1]

    def transformer(params, tokens):
        words, places, blocks, last, head = params
        x = (words[tokens] + places).reshape(-1, d)
        for first, mix, back, second, up, down in blocks:
            mixed = apply(norm(x, first), mix).reshape(w.batch, w.context, 3, w.heads, -1)
            q, k, v = mixed.transpose(2, 0, 3, 1, 4)
            scores = jnp.where(
                np.tri(w.context, dtype=bool), q @ k.mT / (d / w.heads) ** 0.5, -1e30
            )
            x += apply((jax.nn.softmax(scores) @ v).transpose(0, 2, 1, 3).reshape(-1, d), back)
            x += apply(jax.nn.gelu(apply(norm(x, second), up)), down)
        return apply(norm(x, last), head)

    def lstm(params, tokens):
        words, layers, head = params
        x = words[tokens.T]
        for given, recurrent in layers:

            def step(state, gates, recurrent=recurrent):
                take, keep, new, show = jnp.split(gates + state[0] @ recurrent, 4, -1)
                cell = jax.nn.sigmoid(keep) * state[1] + jax.nn.sigmoid(take) * jnp.tanh(new)
                shown = jax.nn.sigmoid(show) * jnp.tanh(cell)
                return (shown, cell), shown

            x = jax.lax.scan(step, (jnp.zeros((w.batch, d)),) * 2, apply(x, given))[1]
        return apply(x.swapaxes(0, 1).reshape(-1, d), head)

    words, head = drawn(w.vocabulary, d), dense(d, w.vocabulary)
    if w.heads:
        blocks = [
            (gains(), dense(d, 3 * d), dense(d, d), gains(), dense(d, 4 * d), dense(4 * d, d))
            for _ in range(w.layers)
        ]
        params = words, drawn(w.context, d), blocks, gains(), head
    else:
        params = words, [(dense(d, 4 * d), drawn(d, 4 * d)) for _ in range(w.layers)], head

    def loss(params, tokens):
        logits = (transformer if w.heads else lstm)(params, tokens[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:].ravel()).mean()

    adam = optax.adam(1e-3)

    @jax.jit
    def run(state, batches, steps):
        def step(i, carry):
            error, grads = jax.value_and_grad(loss)(carry[0], batches[i % len(batches)])
            updates, moments = adam.update(grads, carry[1])
            return optax.apply_updates(carry[0], updates), moments, error

        return jax.lax.fori_loop(0, steps, step, state)

    start, batches = (params, adam.init(params), jnp.float32(0)), jnp.asarray(w.batches())
    return lambda steps: jax.block_until_ready(run(start, batches, steps))


def torch_model(w: Decoder):
    import torch
    from torch import nn

    d = w.width
    torch.set_flush_denormal(True)

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.mix = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 3 * d))
            self.back = nn.Linear(d, d)
            wide = nn.Linear(d, 4 * d), nn.GELU(), nn.Linear(4 * d, d)
            self.feed = nn.Sequential(nn.LayerNorm(d), *wide)

        def forward(self, x):
            q, k, v = self.mix(x).view(*x.shape[:2], 3, w.heads, -1).permute(2, 0, 3, 1, 4)
            heard = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.back(heard.transpose(1, 2).flatten(2))
            return x + self.feed(x)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.head = nn.Embedding(w.vocabulary, d), nn.Linear(d, w.vocabulary)
            if w.heads:
                self.places = nn.Parameter(torch.zeros(w.context, d))
                self.body = nn.Sequential(*(Block() for _ in range(w.layers)), nn.LayerNorm(d))
            else:
                self.body = nn.LSTM(d, d, w.layers, batch_first=True)

        def forward(self, tokens):
            x = self.words(tokens)
            return self.head(
                self.body(x + self.places[: x.shape[1]]) if w.heads else self.body(x)[0]
            )

    return Model()


def torch_peer(w: Decoder, compiled: bool = False) -> Train:
    import torch

    model, batches = torch_model(w), torch.from_numpy(w.batches())
    adam = torch.optim.Adam(model.parameters(), 1e-3, fused=True)

    def loss(tokens):
        logits = model(tokens[:, :-1])
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

    loss = torch.compile(loss) if compiled else loss

    def train(steps: int) -> None:
        for i in range(steps):
            adam.zero_grad()
            loss(batches[i % len(batches)]).backward()
            adam.step()

    return train


def seconds_of(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def in_turns(contestants: dict[str, Train]) -> dict[str, float]:
    """Steps a second."""
    steps, best = {}, dict.fromkeys(contestants, 0.0)
    for name, train in contestants.items():
        train(17)
        steps[name] = int(SECONDS * 8 / seconds_of(train, 8)) + 1
    for _ in range(ROUNDS):
        for name, train in contestants.items():
            time.sleep(0.1)  # The last one's threads are still spinning.
            best[name] = max(best[name], steps[name] / seconds_of(train, steps[name]))
    return best


def report(name: str, speeds: dict[str, float], tokens: int = 1) -> None:
    ours, *peers = speeds.values()
    each = "  ".join(f"{who} {speed * tokens:,.0f}" for who, speed in speeds.items())
    print(f"{name:28} {ours / max(peers):5.2f}x  {each} tokens/s", flush=True)


def compare(name: str, w: Decoder, compiled: bool = True) -> None:
    contestants = {"nblab": experiment(w).step, "jax": jax_peer(w), "torch": torch_peer(w)}
    if compiled and w.heads:  # PyTorch does not compile its LSTM.
        contestants["torch.compile"] = torch_peer(w, compiled=True)
    report(name, in_turns(contestants), w.batch * w.context)


def others() -> None:
    random = np.random.default_rng(0)
    for _ in range(6):
        heads, choose = int(random.choice([1, 2, 4])), lambda *among: int(random.choice(among))
        sizes = choose(10, 40, 100), choose(8, 20, 48, 100), choose(12, 24, 32, 48, 64)
        w = Decoder(*sizes, heads, choose(1, 2, 3), choose(8, 16, 50))
        compare(" ".join(map(str, vars(w).values())), w, compiled=False)


class SelfAttention(nl.Module):
    heads = nl.Option(4)

    def forward(self, x):
        batch, steps, d = x.shape
        q, k, v = (
            (x @ self.weight(name, (d, d))).reshape(batch, steps, self.heads, -1).swapaxes(1, 2)
            for name in "qkv"
        )
        scores = q @ k.mT / (d // self.heads) ** 0.5 + np.triu(np.full((steps, steps), -1e9), 1)
        mixed = (nl.softmax(scores, axis=-1) @ v).swapaxes(1, 2).reshape(batch, steps, d)
        return mixed @ self.weight("out", (d, d))


def own() -> None:
    for name in ("names", "plays"):
        w = WORKLOADS[name]
        layers = {"own": SelfAttention(w.heads), "built-in": nl.Attention(w.heads)}
        nets = {
            n: nl.Net(nl.Input(), nl.Embedding(w.width), x, nl.Softmax()) for n, x in layers.items()
        }
        speeds = in_turns({who: experiment(w, net).step for who, net in nets.items()})
        report(f"attention of {name}", speeds, w.batch * w.context)


def generate() -> None:
    import torch

    w = WORKLOADS["plays"]
    exp, model = experiment(w), torch_model(w)

    @torch.no_grad()
    def plain_loop(times: int) -> None:
        for _ in range(times):
            tokens = torch.zeros((1, 6), dtype=torch.long)
            for _ in range(300):
                shares = torch.softmax(model(tokens[:, -w.context :])[:, -1] / 0.8, -1)
                tokens = torch.cat([tokens, torch.multinomial(shares, 1)], 1)

    def ours(times: int) -> None:
        for _ in range(times):
            exp.generate("000000", 300, temperature=0.8)

    loops, best = {"nblab": ours, "torch": plain_loop}, {"nblab": 0.0, "torch": 0.0}
    for _ in range(ROUNDS):
        for who, loop in loops.items():
            time.sleep(0.1)
            best[who] = max(best[who], 1 / seconds_of(loop, 1))
    report("generating 300", best, 300)


def sort() -> None:
    lines = nl.texts.sorting().splitlines()
    text = nl.Text("\n".join(lines[:-1000]) + "\n", context=14)
    net = net_for(Decoder(12, 14, 32, 2, 1, 32))
    nl.Experiment(net, text).train(1)
    start = time.perf_counter()
    exp = nl.Experiment(net, text)
    exp.train(15)
    took = time.perf_counter() - start
    right = np.mean([exp.generate(line[:7], 6, temperature=0) == line for line in lines[-1000:]])
    print(f"sorting: {right:.1%} of 1,000 held-out lines right after {took:.1f} s")


def plays(path: str) -> None:
    """PyTorch's time is that of 2,000 steps at its best speed, which nanoGPT takes to get there."""
    w = WORKLOADS["plays"]
    exp = nl.Experiment(net_for(w), nl.Text(Path(path), w.context), batch_size=w.batch)
    exp.validating, took = False, 0.0
    exp.step(1)
    while (loss := exp.evaluate()["log_loss"]) > 1.88 and exp.steps < 4000:
        took += seconds_of(exp.step, 100 if exp.steps > 800 else 400)
    speeds = in_turns({"torch": torch_peer(w), "compiled": torch_peer(w, compiled=True)})
    theirs = 2000 / max(speeds.values())
    print(f"plays: {loss:.3f} after {exp.steps} steps and {took:.1f} s; PyTorch {theirs:.1f} s")


if __name__ == "__main__":
    for case in sys.argv[1:] or [*WORKLOADS, "others", "own", "generate", "sort"]:
        if case in WORKLOADS:
            compare(case, WORKLOADS[case])
        elif case.startswith("plays:"):
            plays(case.removeprefix("plays:"))
        else:
            {"others": others, "own": own, "generate": generate, "sort": sort}[case]()
