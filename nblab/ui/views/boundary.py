"""What a net answers all over a plane, or along one column, with the data on top."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nblab.data.tables.rows import Rows
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, queries, theme
from nblab.ui.core.controls import Control
from nblab.ui.sheets.settings import Menu, Setting
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.input_plane import (
    COMPONENTS,
    Slice,
    no_plane,
    numeric_columns,
    plane,
    usual_axes,
)

CELLS = 100
"""The net is asked about this many points along each side, or fewer if it is large."""

DOTS = 600
"""The most training rows drawn, and the most validation rows."""

ANSWER = "the answer"
"""Chosen as `up`, it gives a fitted curve."""

_SHAPES = {"training": "dot", "validation": "ring"}
_LISTED = len(theme.CLASSES)


class Boundary(Sheet):
    """The decision boundary, fitted surface or fitted curve, with the rows on it.

    `across` and `up` are two numeric columns, or "PCA 1" and "PCA 2". With `up="the answer"`, the
    prediction is drawn against `across`. `target` picks one of several numeric targets.
    """

    heading = "Boundary"
    shows_run = True

    across = Menu("Across", lambda view: view._choices_across())
    up = Menu("Up", lambda view: view._choices_up())
    target = Menu("Target", lambda view: view._targets())
    validation = Setting("Validation rows ○", True)
    discrete = Setting("Discrete", False)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        if not experiment.predictor.has_target:
            return "This net learns without a target, so it has no boundary."
        if experiment.prepared.ordered:
            return "A row of a series depends on those before it, so it has no place on a plane."
        if queries.answers_by_step(experiment):
            return queries.BY_STEP
        return no_plane(experiment)

    def compose(self) -> None:
        experiment, rows, axes = self.experiment, self._rows(), [self.across, self.up]
        output, validation = self._targets().index(self.target), self.validation

        def make_backdrop() -> Backdrop:
            if self.up == ANSWER:
                return curve_backdrop(experiment, rows, self.across, output, validation=validation)
            return plane_backdrop(
                experiment, rows, axes, output, validation=validation, discrete=self.discrete
            )

        backdrop = self.kept(make_backdrop, *axes, output, validation, self.discrete)
        self.heading, self.key, self.caption = backdrop.heading, backdrop.key, backdrop.remark
        self.plot = replace(backdrop.plot, marks=backdrop.marks(experiment))

    def controls(self) -> list[Control | None]:
        unused = {"discrete"} if self.up == ANSWER else set()
        unused |= {"validation"} - self._rows().keys()
        return [each for each in super().controls() if each and each["name"] not in unused]

    def _columns(self) -> list[str]:
        return self.kept(lambda: numeric_columns(self.experiment))

    def _choices_across(self) -> list[str]:
        columns = self._columns()
        if usual_axes(self.experiment, columns) == columns:
            return columns
        return [COMPONENTS[0], *columns]

    def _choices_up(self) -> list[str]:
        if (across := self.across) == COMPONENTS[0]:
            return [COMPONENTS[1]]
        return [*(name for name in self._columns() if name != across), ANSWER]

    def _targets(self) -> list[str]:
        names = queries.target_names(self.experiment)
        return names[:1] if self._classes is not None else names

    @property
    def _classes(self) -> Any:
        return self.experiment.prepared.preparation.classes

    def _rows(self) -> dict[str, Rows]:
        return self.kept(lambda: queries.samples(self.experiment, DOTS))


@dataclass(frozen=True)
class Backdrop:
    """What stays as it is while the weights change: the axes, the rows and the legend.

    `marks` gives the part that moves, for any experiment whose rows are prepared alike.
    """

    heading: str
    key: plots.Key
    remark: str
    plot: plots.Plot
    marks: Callable[[Experiment], list[plots.Mark]]


def plane_backdrop(
    experiment: Experiment,
    rows: dict[str, Rows],
    axes: list[str],
    output: int = 0,
    *,
    cells: int = CELLS,
    validation: bool = True,
    discrete: bool = False,
) -> Backdrop:
    classes, flat = experiment.prepared.preparation.classes, plane(experiment, rows, axes)
    y = {part: np.asarray(each.y) for part, each in rows.items()}
    shading = Shading.fitted(next(iter(y.values())), classes, output)
    colours = {part: shading.dot_colours(each) for part, each in y.items()}
    grid = flat.grid(math.isqrt(experiment.predictor.affordable(cells**2, least=400)))

    def marks(experiment: Experiment) -> list[plots.Mark]:
        shades = shading.of(experiment.forward(grid))
        if discrete:
            shades[:, 1] = 255
        return [plots.shading(shades, shading.colours)]

    dots = _dots(flat.places, colours, validation)
    plot = plots.Plot(flat.axes[0], flat.axes[1], [], dots, square=True)
    if classes is not None:
        key = _class_key(classes, "dot", shading.colours)
        return Backdrop("Boundary", key, flat.remark, plot, marks)
    target, (low, high) = queries.target_names(experiment)[output], shading.colours
    key = [(f"low {target[:40]}", low, "dot"), ("high", high, "dot")]
    return Backdrop("Fitted surface", key, flat.remark, plot, marks)


def curve_backdrop(
    experiment: Experiment,
    rows: dict[str, Rows],
    across: str,
    output: int = 0,
    *,
    validation: bool = True,
) -> Backdrop:
    classes = experiment.prepared.preparation.classes
    cut, places, colours = Slice(experiment, rows, [across]), {}, {}
    for part, x in cut.places.items():
        actual = queries.compared(experiment, rows[part])[1]
        if classes is None:
            see_through = "59" if len(x) > 100 else ""  # Or a crowd of dots would hide the curve.
            y, colours[part] = actual[:, output], [theme.BLUE + see_through] * len(x)
        else:  # Each class's rows lie in a line of their own, above the curves.
            labels = actual.argmax(axis=1) % _LISTED
            y, colours[part] = 1.05 + 0.05 * labels, np.take(theme.CLASSES, labels).tolist()
        places[part] = np.column_stack([x, y])
    heights = np.concatenate(list(places.values()))[:, 1]
    if classes is None:
        up = plots.axis(queries.target_names(experiment)[output], *plots.ends(heights, margin=0.12))
        key = [("net", theme.ORANGE, "line"), ("data", theme.BLUE, "dot")]
    else:
        ticks = {0: "0", 0.5: "0.5", 1: "1"}
        up = plots.named_axis("probability", -0.03, heights.max() + 0.05, ticks)
        key = _class_key(classes, "line", theme.CLASSES)
    x = np.linspace(*cut.ends[0], 2 * CELLS)
    prepared = experiment.prepared.preparation.inputs(cut.at(x[:, None]))

    def marks(experiment: Experiment) -> list[plots.Mark]:
        answers = queries.answers(experiment, prepared)
        if classes is None:
            return [plots.mark("line", x, answers[:, output], theme.ORANGE, raised=True)]
        each = zip(answers.T, theme.CLASSES, strict=False)
        return [plots.mark("line", x, share, colour) for share, colour in each]

    plot = plots.Plot(plots.axis(across, *cut.ends[0]), up, [], _dots(places, colours, validation))
    return Backdrop("Fitted curve", key, cut.remark, plot, marks)


def _dots(
    places: dict[str, np.ndarray], colours: dict[str, Any], validation: bool
) -> list[plots.Mark]:
    shown = [part for part in places if part == "training" or validation]
    count = sum(map(len, places.values()))
    return [
        mark
        for part in shown
        for mark in plots.dots(_SHAPES[part], places[part], colours[part], count)
    ]


def _class_key(classes: Any, shape: str, colours: tuple[str, ...]) -> plots.Key:
    names = [str(label)[:40] for label in classes[:_LISTED]]
    return [(name, colour, shape) for name, colour in zip(names, colours, strict=False)]


@dataclass(frozen=True)
class Shading:
    """Turns outputs into shades: a colour's number and its strength. It fades where they tie."""

    low: float
    high: float
    output: int | None
    """The one output that is shaded, or None if each class has its own."""
    colours: tuple[str, ...]

    @classmethod
    def fitted(cls, targets: np.ndarray, classes: Any, output: int) -> "Shading":
        by_class = classes is not None and targets.shape[1] > 1
        low, high = plots.ends(targets if by_class else targets[:, output])
        colours = theme.CLASSES if by_class else (theme.NEGATIVE, theme.POSITIVE)
        return cls(low, high, None if by_class else output, colours)

    def of(self, outputs: np.ndarray) -> np.ndarray:
        """(rows, outputs) to (rows, 2), uint8."""
        scores: Any = outputs.T
        if self.output is not None:  # One output, turned over as its own score, is like two.
            scores = self.low + self.high - scores[self.output], scores[self.output]
        best = second = np.full(len(outputs), -np.inf, np.float32)
        shades = np.zeros((len(outputs), 2), np.uint8)
        for index, score in enumerate(scores):
            shades[score > best, 0] = index % len(self.colours)
            best, second = np.maximum(best, score), np.maximum(second, np.minimum(best, score))
        lead = (best - second) / (self.high - self.low)
        shades[:, 1] = 255 * np.fmin(np.fmax(lead, 0), 1)
        return shades

    def dot_colours(self, targets: np.ndarray) -> list[str]:
        """A few steps from grey to full colour, since the dots of a colour travel together."""
        shades = self.of(targets).tolist()
        return [theme.faded(self.colours[n], round(level / 32) / 8) for n, level in shades]
