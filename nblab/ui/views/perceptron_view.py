"""A perceptron's line, the row that it is about to learn from, and where that will move it."""

from typing import Any, ClassVar

import numpy as np

from nblab.blocks.optimizers import SGD
from nblab.blocks.perceptron import Perceptron
from nblab.data.tables.rows import Rows
from nblab.teaching.step_preview import next_step, step_key
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, queries, theme
from nblab.ui.core.controls import Control, button
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.boundary import DOTS

_CELLS = 96
_MOST_MARKED = 64
_SIDES = (theme.NEGATIVE, theme.POSITIVE)

Axes = tuple[plots.Axis, plots.Axis]


class PerceptronView(Sheet):
    """The line of one `Perceptron` with two inputs, row by row.

    The ring is round the row that the next step learns from, and is red if it is a mistake.
    """

    heading = "Perceptron"
    shows_run = True
    stands_for: ClassVar[dict[str, str]] = {
        "next_row": "Step",
        "next_mistake": "Step",
        "finish_epoch": "Continue",
        "randomize": "Randomize",
    }
    gestures = tuple(stands_for)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        net, rows = experiment.net, experiment.prepared.train
        if len(net.layers) != 2 or not isinstance(net.output, Perceptron) or not net.is_chain():
            return "This view is of one step neuron, as in Net(Input(), Perceptron())."
        if not isinstance(rows, Rows) or rows.y is None:
            return "This view draws the rows of a table, and this experiment has none."
        if (sizes := (rows.x.shape[1], rows.y.shape[1])) != (2, 1):
            return (
                "A line parts two classes on a plane of two inputs, but this net has "
                f"{sizes[0]:,} in and {sizes[1]:,} out. The Boundary view can show it."
            )
        return ""

    def controls(self) -> list[Control | None]:
        labels = "Next row", "Next mistake", "Finish the epoch", "New weights"
        return [button(name, label) for name, label in zip(self.gestures, labels, strict=True)]

    def next_row(self) -> None:
        self.experiment.step()

    def next_mistake(self) -> None:
        """Learn from the row at hand, and go on as far as the next mistake, if there is one."""
        experiment = self.experiment
        experiment.step()
        for _ in range(2):  # The rest of this epoch, then the next.
            coming, rows = next_step(experiment)[0], experiment.rows()
            wrong = self._wrong(rows)
            if not wrong.any():
                return
            right = int(np.append(wrong[coming], True).argmax())
            experiment.step(right // (experiment.batch_size or len(rows)))
            if right < len(coming):
                return

    def finish_epoch(self) -> None:
        self.experiment.train(1)

    def randomize(self) -> None:
        self.experiment.randomize()

    def _wrong(self, rows: Rows) -> np.ndarray:
        return np.asarray((self.experiment.forward(rows.x) != rows.y)[:, 0])

    def compose(self) -> None:
        experiment = self.experiment
        shown, axes, dots = self.kept(self._backdrop)
        coming, after = self.kept(lambda: next_step(experiment), *step_key(experiment))
        at_hand = experiment.rows().take(coming[: experiment.batch_size])
        now, then, wrong = _line_of(experiment.weights), _line_of(after), self._wrong(at_hand)
        marks = [_sides(now, axes), _drawn("line", now, axes, plots.INK)]
        if moves := not np.array_equal(now, then):
            marks.append(_drawn("dash", then, axes, theme.RED))
        for colour, chosen in ((theme.GREEN, ~wrong), (theme.RED, wrong)):
            x, y = at_hand.x[chosen][:_MOST_MARKED].T
            marks.append(plots.mark("ring", x, y, colour, radius=dots[0]["radius"] + 6))
        self.plot = plots.Plot(*axes, marks, dots, square=True)
        classes = experiment.prepared.preparation.classes
        labels = (0, 1) if classes is None else classes
        self.key = [(str(name)[:40], c, "dot") for name, c in zip(labels, _SIDES, strict=False)]
        self.key += [("right", theme.GREEN, "ring"), ("mistake", theme.RED, "ring")]
        self.caption = " ".join(self._sentences(at_hand, wrong, moves, shown))

    def _backdrop(self) -> tuple[Rows, Axes, list[plots.Mark]]:
        """The plane is that of the inputs as the net gets them, where the line is straight."""
        experiment = self.experiment
        rows = queries.some_rows(experiment, "training", DOTS)
        assert rows.y is not None
        raw, every = queries.raw_inputs(experiment, rows), experiment.rows().x
        numbers: Any = {} if raw is None else raw.select_dtypes(["number", "bool"]).astype(float)
        margin, axes = 0.6 if len(rows) < 10 else 0.12, []
        for column, name in enumerate(experiment.prepared.preparation.input_names):
            as_read = name in numbers and np.allclose(numbers[name], rows.x[:, column])
            ends = plots.ends(every[:, column], margin=margin)
            axes.append(plots.axis(name if as_read else f"{name}, prepared", *ends))
        colours = [_SIDES[int(target)] for target in rows.y[:, 0]]
        return rows, (axes[0], axes[1]), plots.dots("dot", rows.x, colours, len(rows))

    def _sentences(self, at_hand: Rows, wrong: np.ndarray, moves: bool, shown: Rows) -> list[str]:
        experiment = self.experiment
        if len(at_hand) == 1:
            assert at_hand.y is not None
            (a, b), target = at_hand.x[0], int(at_hand.y[0, 0])
            verdict = (
                f"gives {1 - target}, not {target}: a mistake"
                if wrong[0]
                else f"gives {target}: right"
            )
            said = f"the row at ({a:.3g}, {b:.3g}) {verdict}"
        else:
            said = f"a batch of {len(at_hand):,} rows, with {wrong.sum():,} wrong"
        sentences = [
            f"Epoch {experiment.epoch + 1:,}: {said}.",
            "The line will move to the dashes." if moves else "The line will stay.",
            f"On the wrong side: {self._wrong(shown).sum():,} of these {len(shown):,} rows.",
        ]
        plain = type(experiment.optimizer) is SGD and not experiment.momentum
        if not (plain and experiment.batch_size == 1):
            sentences.append("For Rosenblatt's own rule, choose SGD and a batch size of 1.")
        return sentences


def _line_of(weights: dict[str, np.ndarray]) -> np.ndarray:
    """The two weights and the bias, which is 0 if there is none."""
    return np.concatenate([*(array.ravel() for array in weights.values()), [0]])[:3].astype(float)


def _drawn(kind: str, line: np.ndarray, axes: Axes, colour: str) -> plots.Mark:
    """From out of sight on one side to the other. While both weights are 0, there is no line."""
    low, high = (np.array([axis[end] for axis in axes]) for end in ("low", "high"))
    if not (length := np.hypot(*line[:2])):
        return plots.mark(kind, [], [], colour)
    normal, middle = line[:2] / length, (low + high) / 2
    nearest = middle - (middle @ normal + line[2] / length) * normal
    reach = np.hypot(*(high - low)) * np.array([-normal[1], normal[0]])
    x, y = np.column_stack([nearest - reach, nearest + reach])
    return plots.mark(kind, x, y, colour)


def _sides(line: np.ndarray, axes: Axes) -> plots.Mark:
    """Each side in the colour of its answer. The cells along the line fade, or they would show."""
    share = (np.arange(_CELLS) + 0.5) / _CELLS
    x, y = (axis["low"] + share * (axis["high"] - axis["low"]) for axis in axes)
    sums = (line[0] * x + line[1] * y[::-1, None] + line[2]).ravel()
    cell = abs(line[0] * (x[1] - x[0])) + abs(line[1] * (y[1] - y[0]))
    strength = 130 * (np.minimum(abs(sums) / cell, 1) if cell else np.ones_like(sums))
    return plots.shading(np.column_stack([sums > 0, strength]).astype(np.uint8), _SIDES)
