"""Layers for sequences, which are shaped (batch, steps, units)."""

from typing import Any

import numpy as np

from nblab.blocks.module import Module, Signature
from nblab.blocks.nodes import MOST_UNITS
from nblab.options import Option

SEQUENCE = Signature(((5, 24),))
PADDED = Signature(((5, 24),), padded=(5,))


def steps_and_units(x: Any) -> tuple[int, int]:
    if x.ndim != 3:
        raise ValueError(
            "it needs a sequence, shaped (steps, units). Put an Embedding before it, give the "
            "data the shape (rows, steps, units), or chain nl.Windows onto a series"
        )
    return x.shape[1], x.shape[2]


def _small(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    return random.standard_normal(shape, np.float32) * np.float32(0.1)


class Embedding(Module):
    """Gives each token a vector of its own: a row of the weights "table"."""

    size = Option(32, range=(1, MOST_UNITS), help="The length of each token's vector.")
    tokens: Option[int | None] = Option(
        None, kind=int, range=(1, 2**24), help="How many tokens there are. By default, the data's."
    )

    examples = (Signature(((5,),), (5,), token_count=7),)
    takes_tokens = True

    def forward(self, x: Any) -> Any:
        if (count := self.tokens or self.token_count) is None:
            raise ValueError("it needs tokens. Put it straight after the Input, or set its tokens")
        if self.tokens and self.tokens < (self.token_count or 0):
            raise ValueError(f"the data has {self.token_count:,} tokens. Leave its tokens open")
        vectors = self.weight("table", (count, self.size), _small)[x]
        real = self.mask(x)
        return vectors if real is None else np.where(real[..., None], vectors, 0)

    def needs_steps(self, inputs: int) -> bool:
        return False


class Positions(Module):
    """Adds a vector for each step, since attention by itself is blind to their order."""

    learned = Option(True, help="Whether the vectors are learned, or are sines and cosines.")

    examples = (SEQUENCE,)

    def forward(self, x: Any) -> Any:
        steps, units = steps_and_units(x)
        if self.learned:
            return x + self.weight("table", (steps, units), _small)
        unit = np.arange(units)
        angles = np.arange(steps)[:, None] / 10_000 ** (unit // 2 * 2 / units)
        return x + np.where(unit % 2, np.cos(angles), np.sin(angles))


def _sigmoid(x: Any) -> Any:
    """In a form whose derivative cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * x)


class LSTM(Module):
    """Long short-term memory: gates decide what each cell takes in, keeps and shows.

    It gives its units at every step. The columns of its weights are for the input gate, the forget
    gate, the new value and the output gate, in that order.
    """

    size = Option(32, range=(1, MOST_UNITS), help="How many cells.")

    output_range = (-1.0, 1.0)
    examples = (SEQUENCE,)

    def forward(self, x: Any) -> Any:
        (steps, units), size = steps_and_units(x), self.size
        remembering = np.repeat([0, 1, 0, 0], size)  # The forget gate starts nearly open.
        given = x @ self.weight("input", (units, 4 * size))
        given = given + self.weight("bias", 4 * size, remembering)
        recurrent = self.weight("recurrent", (size, 4 * size))
        shown = cell = np.zeros((len(x), size))
        outputs = []
        for step in range(steps):
            gates = given[:, step] + shown @ recurrent
            take, keep, new, show = np.split(gates, 4, axis=-1)
            cell = _sigmoid(keep) * cell + _sigmoid(take) * np.tanh(new)
            shown = _sigmoid(show) * np.tanh(cell)
            outputs.append(shown)
        return np.stack(outputs, axis=1)


class Convolution1D(Module):
    """Slides filters along a sequence. Follow it with an activation, such as `ReLU()`.

    Its weights are shaped (kernel, units, filters), with the earliest step first.
    """

    filters = Option(8, range=(1, 4096), help="How many filters, and so units at each step.")
    kernel = Option(3, range=(1, 256), help="How many steps a filter sees.")
    stride = Option(1, range=(1, 256), help="Steps between the places where a filter is tried.")
    dilation = Option(1, range=(1, 1024), help="Steps between those that a filter sees.")
    padding = Option(
        "auto",
        choices=["auto", "same", "causal", "none"],
        help='Where zeros are added. "auto" is "causal" for next tokens, and otherwise "same".',
    )

    examples = (SEQUENCE,)

    def forward(self, x: Any) -> Any:
        (steps, units), reach = steps_and_units(x), self.dilation * (self.kernel - 1)
        if (real := self.mask(x)) is not None:
            x = np.where(real[..., None], x, 0)
        usual = "causal" if self.predicts_next else "same"
        ends = {"same": (reach // 2, reach - reach // 2), "causal": (reach, 0), "none": (0, 0)}
        before, after = ends[usual if self.padding == "auto" else self.padding]
        if (places := before + steps + after - reach) < 1:
            raise ValueError(f"its filters span {reach + 1} steps. Make them shorter")
        padded = np.pad(x, [(0, 0), (before, after), (0, 0)])
        starts = range(0, reach + 1, self.dilation)
        seen = np.concatenate([padded[:, k : k + places : self.stride] for k in starts], axis=-1)
        filters = self.weight("filters", (self.kernel, units, self.filters), "he")
        return seen @ filters.reshape(-1, self.filters) + self.weight("bias", self.filters)


class StepPool(Module):
    """Turns a sequence into one row of units. Padding plays no part."""

    how = Option(
        "mean", choices=["mean", "max", "first", "last"], help="Which of the steps it takes."
    )

    examples = (SEQUENCE, PADDED)

    def forward(self, x: Any) -> Any:
        steps, _ = steps_and_units(x)
        if (real := self.mask(x)) is None or self.how == "first":
            ends = {"first": 0, "last": -1}
            return x[:, ends[self.how]] if self.how in ends else getattr(x, self.how)(axis=1)
        if self.how == "max":
            return np.where(real[..., None], x, -np.inf).max(axis=1)
        lengths = real.sum(axis=1, keepdims=True)
        shares = real / lengths if self.how == "mean" else np.arange(steps) == lengths - 1
        return (shares[:, None] @ x)[:, 0]
