"""How the hidden units of a net with one input add up to its curve."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nblab.blocks.layers import Linear
from nblab.blocks.synapses import Full
from nblab.data.tables.rows import Rows
from nblab.nets.flat import Edge
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, queries, theme
from nblab.ui.core.controls import Control, control
from nblab.ui.sheets.settings import Setting
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.input_plane import Slice, numeric_columns

POINTS, DOTS, LINES = 160, 300, 64

_COLOURS = theme.BLUE, theme.GREEN, theme.PINK, theme.SKY


@dataclass(frozen=True)
class Grid:
    """Points along the input. In the target's units, an output is `offset + scale * output`."""

    name: str
    x: np.ndarray
    rows: Rows
    dots: np.ndarray
    scale: float
    offset: float
    target: str


def _last_synapse(experiment: Experiment) -> Edge | None:
    """The one that leads from a hidden layer to a Linear output, if nothing else does."""
    plan = experiment.predictor.plan
    (output, *others), flat = plan.outputs, plan.flat
    edges = [edge for edge in flat.into[output] if edge.synapse.enabled]
    if others or type(output) is not Linear or len(edges) != 1 or edges[0].source in flat.inputs:
        return None
    plain = type(edges[0].synapse) is Full and not plan.configuration.steps_at(edges[0].source)
    return edges[0] if plain else None


class HiddenUnits(Sheet):
    """What each unit of the last hidden layer adds to the output, along the one input.

    `units` adds up only the first so many, to show the curve being built.
    """

    heading = "Hidden units"
    period = 0.1

    units = Setting("Units added", None, kind=int, range=(0, None))

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        prepared, preparation = experiment.prepared, experiment.prepared.preparation
        sizes = len(preparation.input_names), len(preparation.output_names)
        curve = sizes == (1, 1) and preparation.classes is None and experiment.predictor.has_target
        if not curve or prepared.ordered or not isinstance(prepared.train, Rows):
            return "This view needs a table with one numeric input and one numeric target."
        if queries.model_of(experiment)[0] is not None and _last_synapse(experiment) is None:
            return "Units add up to the curve only if one hidden layer feeds a Linear output."
        return ""

    def terms(self) -> pd.DataFrame:
        """A column for "bias" and for each unit, by input. Each row adds up to the prediction."""
        with self.steady():
            grid, (bias, terms) = self.kept(self._grid), self._terms()
        table = pd.DataFrame(terms, pd.Index(grid.x, name=grid.name))
        table.insert(0, "bias", bias)
        return table

    def controls(self) -> list[Control | None]:
        count = self.scene.get("units", 0)
        added = count if self.units is None else min(self.units, count)
        slider = control("slider", "units", "Units added", added, low=0, high=count, step=1)
        return [slider] if count else []

    def _grid(self) -> Grid:
        experiment = self.experiment
        if len(columns := numeric_columns(experiment)) != 1:
            raise ValueError("This view needs a table with one numeric input.")
        rows = queries.some_rows(experiment, "training", DOTS)
        cut, target = (
            Slice(experiment, {"training": rows}, columns),
            queries.target_names(experiment),
        )
        x = np.linspace(*cut.ends[0], POINTS)
        along = queries.unlabelled(experiment.prepared.preparation.inputs(cut.at(x[:, None])))
        actual, y = queries.compared(experiment, rows)[1][:, 0], np.asarray(rows.y, float)[:, 0]
        scale = actual.std() / y.std() if y.std() else 1.0
        offset = actual.mean() - scale * y.mean()
        if not np.allclose(offset + scale * y, actual, rtol=1e-5, atol=1e-4 * actual.std()):
            # After a plugin such as Log, the terms add up only in the prepared units.
            actual, scale, offset, target = y, 1.0, 0.0, [f"{target[0]}, as prepared"]
        dots = np.column_stack([cut.places["training"][:, 0], actual])
        return Grid(columns[0], x, along, dots, scale, offset, target[0])

    def _terms(self) -> tuple[float, np.ndarray]:
        experiment, grid = self.experiment, self.kept(self._grid)
        edge = _last_synapse(experiment)
        assert edge is not None
        probe = experiment.probe(edge.name)
        hidden = probe.activations(grid.rows).reshape(POINTS, -1).astype(float)
        terms = hidden * probe.weights()[:, 0] * edge.target.scalars()["beta"]
        bias = (experiment.forward(grid.rows.x)[:, 0] - terms.sum(axis=1)).mean()
        return grid.offset + grid.scale * bias, grid.scale * terms

    def compose(self) -> None:
        grid, (bias, every) = self.kept(self._grid), self._terms()
        terms = every[:, : self.units]
        drawn = np.sort(np.argsort(-np.ptp(terms, axis=0))[:LINES])
        marks = [plots.mark("dash", grid.x[[0, -1]], bias, plots.INK)]
        x = np.append(grid.x, np.nan)
        for number, colour in enumerate(_COLOURS):
            lines = bias + terms[:, drawn[drawn % len(_COLOURS) == number]].T
            y = np.pad(lines, ((0, 0), (0, 1)), constant_values=np.nan).ravel()
            marks.append(plots.mark("line", np.tile(x, len(lines)), y, colour + "b3", width=1))
        total = bias + terms.sum(axis=1)
        marks.append(plots.mark("line", grid.x, total, theme.ORANGE, width=2.5, raised=True))
        dots = plots.mark("dot", grid.dots[:, 0], grid.dots[:, 1], theme.GREY + "59", radius=2)
        up = plots.round_axis(grid.target, grid.dots[:, 1], bias + every, total)
        self.plot = plots.Plot(plots.axis(grid.name, *grid.x[[0, -1]]), up, [dots, *marks])
        self.scene = {"units": every.shape[1]}
        self.key = [("sum", theme.ORANGE, "line"), ("bias", plots.INK, "dash")]
        self.caption = "A thin line is one unit's output times its weight, measured from the bias."
        if terms.shape[1] > LINES:
            self.caption += f" These are the {LINES} that vary most."
