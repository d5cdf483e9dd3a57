"""Every NumPy function that a module can use, and random mixes of them, against NumPy itself."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

import nblab as nl
from tests.blocks.modules import assert_like_numpy

# Each takes x, shaped (batch, 6, 19), and a function that makes weights.
CASES = {
    "bias": lambda x, w: x + w(19),
    "broadcast over units": lambda x, w: x * w(6, 1) - w(1, 1, 19) / (2 + w(6, 19) ** 2),
    "one number": lambda x, w: x * w() + np.exp(w()),
    "powers": lambda x, w: x**3 + (1 + x * x) ** -0.5 + (2 + np.sin(x)) ** w(19) + 2**x + x**0,
    "logs": lambda x, w: np.log2(1 + x * x) + np.logaddexp(x, w(19)) + np.expm1(x / 3),
    "waves": lambda x, w: np.cos(x) * np.sinh(x / 2) + np.tan(expit(x)) + np.hypot(x, 1),
    "choices": lambda x, w: np.where((x > 0) & ~(x > 1), np.sqrt(abs(x)), x.clip(min=-1)),
    "log on a branch not taken": lambda x, w: np.where(x > 0.1, np.log(x), np.maximum(x, -0.5)),
    "rounding": lambda x, w: x * (np.floor(x) + np.ceil(x) + x.round() + x // 0.7) + x % 0.9,
    "casts": lambda x, w: x * (x > 0).astype(np.float32) + (3 * x).astype(int) + np.ones_like(x),
    "dense": lambda x, w: x @ w(19, 33),
    "dense, transposed": lambda x, w: np.tanh(x @ w(5, 19).T),
    "tied": lambda x, w: np.tanh(x @ (tied := w(19, 7))) @ tied.T,
    "matrix first": lambda x, w: w(3, 6) @ x,
    "vectors": lambda x, w: (x @ w(19))[..., None] * (w(6) @ x)[:, None],
    "stacks": lambda x, w: (x @ x.mT) @ (x * w(19)) / 19,
    "stack of weights": lambda x, w: (x[:, :, None] @ w(6, 19, 4))[:, :, 0],
    "many axes": lambda x, w: x[..., :16].reshape(-1, 2, 3, 2, 2, 4).swapaxes(1, 3) @ w(3, 1, 4, 3),
    "dot": lambda x, w: np.dot(x, w(2, 19, 3)) + np.outer(w(2), w(3)),
    "tensordot": lambda x, w: np.tensordot(x, w(19, 4, 6), ((1, 2), (2, 0))),
    "einsum": lambda x, w: np.einsum("btd,bsd,se->bte", x, x, w(6, 3)) / 19,
    "einsum with dots": lambda x, w: np.einsum("...d,hde->...eh", x, w(2, 19, 3)),
    "einsum of one": lambda x, w: np.einsum("btd->bd", x) + np.vecdot(x, x, axis=1),
    "sums": lambda x, w: x.sum(axis=1)[:, None] * x.mean(-1, keepdims=True),
    "sum of two axes": lambda x, w: x.sum(axis=(1, 2)),
    "sum of a broadcast": lambda x, w: np.broadcast_to(x[..., :1], x.shape).sum(-1),
    "spread": lambda x, w: x.std(axis=1, ddof=1) + np.var(x, axis=(1, 2))[:, None],
    "extremes": lambda x, w: x.max(axis=1) + x.min(axis=-1)[:, :1] + np.max(x, (1, 2))[:, None],
    "argmax": lambda x, w: x * x.argmax(-1, keepdims=True) + x.argmin(axis=1)[:, None],
    "any and all": lambda x, w: x * (x > 2).any(-1, keepdims=True) - (x > -1).all(1)[:, None],
    "norms": lambda x, w: x / np.linalg.norm(x, axis=-1, keepdims=True) + np.cumsum(x, axis=1),
    "softmax": lambda x, w: nl.softmax(x, axis=1) + nl.softmax(x * w(19)),
    "masked softmax": lambda x, w: nl.softmax(x[..., :6] + np.triu(np.full((6, 6), -np.inf), 1)),
    "flat": lambda x, w: np.tanh(x.reshape(len(x), -1)).reshape(-1, 19, 6),
    "transposed": lambda x, w: np.moveaxis(np.tanh(x.transpose(2, 0, 1)), 1, 0),
    "steps first": lambda x, w: (
        (x.swapaxes(0, 1).reshape(-1, 19) @ w(19, 2)).reshape(6, -1, 2).swapaxes(0, 1)
    ),
    "slices": lambda x, w: x[:, 1:5, 3:18:2] * x[:, -1, None, :8] + x[:, ::-1][:, :4, 18:2:-2],
    "overlapping slices": lambda x, w: np.diff(x, axis=1)[..., 1:] + np.diff(x)[:, :-1],
    "slice of weights": lambda x, w: x @ (big := w(25, 40))[3:22, 16:32] + big[0, :16],
    "split": lambda x, w: np.concatenate(np.array_split(x, 3, axis=-1)[::-1], axis=-1) * x,
    "stack": lambda x, w: np.stack([x[:, 0], np.tanh(x[:, 1]), np.ones((len(x), 19))], axis=-1),
    "unpacked": lambda x, w: np.hstack([a * b for a, b in [x[:, :2].swapaxes(0, 1)]] * 2),
    "listed indices": lambda x, w: x[:, [0, 5, 0, -1]][..., np.arange(19) % 3 == 0],
    "computed indices": lambda x, w: w(19, 5)[x.argmax(-1)] * x[..., :5],
    "take": lambda x, w: np.take(w(4, 19, 2), x.argmax(-1), axis=1).swapaxes(0, 1),
    "take along": lambda x, w: np.take_along_axis(x, x.argmin(1, keepdims=True), axis=1),
    "pad": lambda x, w: np.pad(x, [(0, 0), (2, 1), (0, 3)], constant_values=0.5),
    "reflect": lambda x, w: np.pad(x, [(0, 0), (2, 1), (1, 0)], mode="reflect"),
    "roll and flip": lambda x, w: np.roll(x, 2, axis=1) * np.flip(x, (1, 2)),
    "repeat and tile": lambda x, w: np.repeat(x, 2, axis=1) * np.tile(x, (2, 1)),
    "triangles": lambda x, w: np.tril(x, 1) + 2 * np.triu(x, 3),
    "windows": lambda x, w: sliding_window_view(x, 3, axis=1) @ w(3),
    "squeeze": lambda x, w: np.squeeze(np.expand_dims(x, (1, 3)), 1),
    "the input itself": lambda x, w: x,
    "a constant": lambda x, w: np.ones((len(x), 3)) * w(3),
}


def module_of(case):
    class Case(nl.Module):
        def forward(self, *inputs):
            names = iter("abcdefghijklmnopqrstuvwxyz")
            with np.errstate(all="ignore"):
                return case(
                    *inputs,
                    lambda *shape: self.weight(
                        next(names), shape, "xavier" if len(shape) > 1 else 0.5
                    ),
                )

    return Case()


@pytest.mark.parametrize("name", CASES)
def test_a_function_matches_numpy_and_finite_differences(name):
    assert_like_numpy(module_of(CASES[name]), (6, 19))


def test_a_long_loop_with_no_product_is_cut_into_kernels():
    def fading(x, w):
        kept, state = nl.softmax(w(3)), x[:, 0]
        for step in range(1, 60):
            state = kept * state + x[:, step]
        return state

    assert_like_numpy(module_of(fading), (60, 3))


def random_step(random, x, earlier, w):
    """One operation that suits an array of any shape, and leaves the batch axis first."""
    axis, sides = int(random.integers(1, x.ndim)), x.shape[1:]
    count, size = x.shape[axis], int(random.choice([1, 3, 16, 17, 40]))
    alike = [each for each in earlier if each.shape == x.shape]
    other, along = alike[random.integers(len(alike))], (slice(None),) * axis
    steps = [
        lambda: np.tanh(x @ w(x.shape[-1], size)),
        lambda: x * w(*(side if random.random() < 0.5 else 1 for side in sides)) + other,
        lambda: np.swapaxes(x, axis, -1),
        lambda: nl.softmax(x, axis) * other,
        lambda: x - x.mean(axis, keepdims=True) * other.max(axis, keepdims=True),
        lambda: x.sum(axis, keepdims=x.ndim == 2) / count,
        lambda: np.concatenate([x, np.sin(other)], axis),
        lambda: x[(*along, slice(random.integers(count), None, random.choice([1, 2, -1])))],
        lambda: np.take(x, random.integers(count, size=3), axis),
        lambda: x.reshape(len(x), *random.permutation(sides)),
        lambda: x.reshape(len(x), -1, *sides[2:]),
        lambda: np.stack([x, other], axis) if x.ndim < 5 else x,
        lambda: x @ other.mT / x.shape[-1] if x.ndim > 2 else x,
        lambda: np.where(x > 0, other, x * x),
    ]
    return steps[random.integers(len(steps))]()


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(n, marks=pytest.mark.full) for n in range(10, 80))]
)
def test_a_random_module_matches_numpy_and_finite_differences(seed):
    def mix(a, b, w):
        random, made = np.random.default_rng(seed), [b, a]
        for _ in range(8):
            made.append(random_step(random, made[-1], made, w))
        return made[-1]

    random = np.random.default_rng([seed, 1])
    shape = tuple(random.choice([2, 5, 8, 16, 21], random.integers(1, 4)).tolist())
    assert_like_numpy(module_of(mix), shape, shape, rows=int(random.choice([2, 7, 18])), seed=seed)
