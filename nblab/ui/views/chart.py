"""A chart of any one block, as Joone's was: its series, limits and title change while it runs."""

import re
from typing import Any

import numpy as np

from nblab.training.experiment import Experiment
from nblab.ui.core import plots, queries, theme
from nblab.ui.sheets.settings import Menu, Setting
from nblab.ui.sheets.sheet import Sheet

POINTS = 400
"""The most points of one series."""

MOST_SERIES = len(theme.CLASSES)

_HISTORY = {
    "teacher": {
        "reward": ["reward"],
        "error": ["error", "validation_error"],
        "loss": ["loss", "validation_loss"],
        "accuracy": ["accuracy", "validation_accuracy"],
    },
    "optimizer": {"learning rate": ["learning_rate"], "momentum": ["momentum"]},
}
"""The blocks that are not part of the net, with the history's columns that each can show."""


def numbers_in(text: Any) -> list[int]:
    """The series that some text lists.

    >>> numbers_in("0-2, 7")
    [0, 1, 2, 7]
    """
    spans = [
        re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", each) for each in re.findall(r"[^, ]+", text)
    ]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if len(ranges) < len(spans) or not all(ranges) or sum(map(len, ranges)) > MOST_SERIES:
        raise ValueError(f'up to {MOST_SERIES} numbers, written like "0-3, 7"')
    return [number for each in ranges for number in each]


def _as_text(series: Any) -> str:
    text = ", ".join(map(str, series)) if isinstance(series, list | tuple | range) else str(series)
    numbers_in(text)
    return text


class Chart(Sheet):
    """Lines for a layer, a synapse, the "data", the "teacher" or the "optimizer".

    `what` is a layer's "outputs" row by row, or epoch by epoch its "mean outputs" or any block's
    "weights" and "gradients". `series` lists units or weights by number, such as "0-3, 7"; by
    default it is the first eight. `low` and `high` fix the axis.
    """

    period = 0.1

    block = Menu("Block", lambda view: view._blocks())
    what = Menu("Show", lambda view: view._measures())
    series = Setting("Series", "", convert=_as_text)
    low = Setting("Low", kind=float)
    high = Setting("High", kind=float)
    title = Setting("Title", "")

    def __init__(self, experiment: Experiment, block: Any = None, **settings: Any) -> None:
        if block is not None:
            settings["block"] = getattr(block, "name", block)
        self.heading = "Chart"
        self._track: tuple[Any, list[tuple[float, np.ndarray]]] = None, []
        super().__init__(experiment, **settings)

    def changed(self, settings: dict[str, Any]) -> None:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError(f"Chart's low, {self.low:g}, must be below its high, {self.high:g}.")

    def compose(self) -> None:
        block, what = self.block, self.what
        self.heading = self.title[:200] or f"{block.replace('->', '→')}: {what}"
        if self.chosen.get("block", block) != block:
            self.heading = self.title[:200] or "Chart"
            raise ValueError(f"There is no block {self.chosen['block']!r} now. Choose another.")
        along, x, lines = self.lines()
        colours = theme.colours(len(lines))
        self.key = [(name, colour, "line") for name, colour in zip(lines, colours, strict=True)]
        shape = "line" if len(x) > 1 else "dot"
        marks = [plots.mark(shape, x, y, c) for y, c in zip(lines.values(), colours, strict=True)]
        across = plots.round_axis(along, 0, x, 10 * (along == "epoch"))
        self.plot = plots.Plot(across, self._limits(plots.round_axis("", *lines.values())), marks)

    def lines(self) -> tuple[str, np.ndarray, dict[str, np.ndarray]]:
        """What is drawn: "row" or "epoch", the places along that axis, and each series by name."""
        experiment, what = self.experiment, self.what
        with self.steady():
            if self._of_history():
                curves = experiment.curves(POINTS)
                columns = [name for name in _HISTORY[self.block][what] if name in curves]
                there = [c for c in columns if np.isfinite(curves[c]).any()] or columns[:1]
                return "epoch", curves["epoch"], {c.replace("_", " "): curves[c] for c in there}
            names, values = self._look()
            if what in ("outputs", "inputs"):
                return "row", np.arange(len(values)), dict(zip(names, values.T, strict=True))
            epochs, notes = zip(*self._noted(names, values), strict=True)
            return "epoch", np.array(epochs), dict(zip(names, np.transpose(notes), strict=True))

    def _of_history(self) -> bool:
        return self.block in _HISTORY and self.block not in self._in_the_net()

    def _in_the_net(self) -> dict[str, list[Any]]:
        if self.unfinished:
            net = self.experiment.net
            blocks: tuple[Any, ...] = (*net.layers, *net.links)
            return {str(each.name): [] for each in blocks}
        return self.experiment.predictor.plan.arrays_of

    def _blocks(self) -> list[str]:
        layers = [str(layer.name) for layer in reversed(self.experiment.net.layers)]
        own = self._in_the_net()
        return list(dict.fromkeys([*(n for n in layers if n in own), *own, "data", *_HISTORY]))

    def _measures(self) -> list[str]:
        block, own = self.block, self._in_the_net()
        if self._of_history():
            there = self.experiment.curves(2)
            return [what for what, columns in _HISTORY[block].items() if columns[0] in there]
        if block not in own:
            return ["inputs"]
        values, weights = ["outputs", "mean outputs"], ["weights", "gradients"]
        if self.unfinished:
            return values + weights
        weights = weights[: 1 + self.experiment.predictor.has_target] * bool(own[block])
        return (
            values + weights if block in self.experiment.predictor.plan.units else weights + values
        )

    def _look(self) -> tuple[list[str], np.ndarray]:
        """The chosen series' names, and their values: (rows, series), or just (series,)."""
        experiment, block, what = self.experiment, self.block, self.what
        most = experiment.predictor.affordable(POINTS // 2)
        rows = self.kept(lambda: queries.rows_of(experiment).take(slice(most)))
        if what in ("weights", "gradients"):
            arrays = experiment.weights if what == "weights" else experiment.gradients(rows)
            array = arrays[self._in_the_net()[block][0].name]
            chosen = self._picked(array.size)
            places = np.transpose(np.unravel_index(chosen, array.shape)).tolist()
            return [f"{'bias ' * (array.ndim == 1)}{p}" for p in places], array.ravel()[chosen]
        if what == "inputs":
            chosen, names = (
                self._picked(rows.x.shape[1]),
                experiment.prepared.preparation.input_names,
            )
            return [str(names[number]) for number in chosen], rows.x[:, chosen]
        values = experiment.probe(block).activations(rows).reshape(len(rows), -1)
        chosen = self._picked(values.shape[1])
        values = values[:, chosen]
        return [f"unit {n}" for n in chosen], values if what == "outputs" else values.mean(axis=0)

    def _picked(self, count: int) -> list[int]:
        wanted = list(dict.fromkeys(numbers_in(self.series))) or range(MOST_SERIES)
        if not (there := [number for number in wanted if number < count]):
            raise ValueError(f"{self.block} has the series 0 to {count - 1}. Choose among those.")
        return there

    def _noted(self, names: list[str], values: np.ndarray) -> list[tuple[float, np.ndarray]]:
        """The notes taken at each frame so far, with this one, less any that were rewound."""
        now, subject = self.experiment.position, (id(self.experiment), self.block, self.what, names)
        notes = [note for note in self._track[1] if note[0] < now and subject == self._track[0]]
        if len(notes) >= POINTS:  # Keep the first note of each of so many equal spans.
            spans = (np.array([epoch for epoch, _ in notes]) * (POINTS / 2 / now)).astype(int)
            notes = [notes[first] for first in np.unique(spans, return_index=True)[1]]
        self._track = subject, [*notes, (now, values)]
        return self._track[1]

    def _limits(self, axis: plots.Axis) -> plots.Axis:
        span = axis["high"] - axis["low"]
        low = axis["low"] if self.low is None else self.low
        high = axis["high"] if self.high is None else self.high
        if low >= high:
            low, high = (high - span, high) if self.low is None else (low, low + span)
        return plots.axis("", *plots.ends([low, high]))
