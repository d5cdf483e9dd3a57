"""The code space: where a narrow layer puts each row."""

from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.messages import written
from nblab.data.tables.rows import Rows
from nblab.training.experiment import Experiment
from nblab.training.sources import current
from nblab.ui.core import plots, queries, theme
from nblab.ui.sheets.settings import Menu, Setting
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.input_plane import turned_to_variance

DOTS = 1000

_MORE_COLOURS = (*theme.CLASSES, "#7b52c9", "#8c5a2b")


def learners(experiment: Experiment, kind: Any = object) -> dict[str, Any]:
    """The layers of a kind that learn without a teacher, by full name, from the input upward."""
    model, _ = queries.model_of(experiment)
    found = model.plan.learners if model else ()
    return {model.plan.flat.names[layer]: layer for layer in found if isinstance(layer, kind)}


def is_autoencoder(experiment: Experiment) -> bool:
    """Whether its targets are its inputs."""
    if queries.model_of(experiment)[0] is None or not experiment.predictor.has_target:
        return False
    data = current(experiment.data)
    if not isinstance(data, Data) or len(data.inputs) != len(data.targets):
        return False
    head = data.frame.head(50)
    return bool(head[data.inputs].set_axis(data.targets, axis=1).equals(head[data.targets]))


class Labels(Setting):
    """A label for each row of the data, to colour it by. By default, its class if it has one."""

    def __init__(self) -> None:
        super().__init__("Labels")

    def checked(self, view: Any, value: Any) -> Any:
        frame = queries.table(view.experiment)
        rows = 0 if frame is None else len(frame)
        if value is not None and np.shape(value) != (rows,):
            raise ValueError(
                f"labels must have one value for each of the {rows:,} rows of the data, "
                f"but its shape is {np.shape(value)}."
            )
        return value if value is None else tuple(np.asarray(value).tolist())

    def control(self, view: Any) -> None:
        return None


def coloured(view: Any, rows: Rows, plain: str = theme.GREY) -> tuple[np.ndarray, plots.Key]:
    """A colour for each of these training rows by the view's `labels`, and the legend."""
    labels, data = view.labels, current(view.experiment.data)
    if isinstance(data, Data) and (labels is None or len(labels) != len(data)):
        labels = data.frame[data.targets[0]] if len(data.targets) == 1 else None
    if labels is None:
        return np.full(len(rows), plain), []
    codes, names = pd.factorize(pd.Series(labels), sort=True)
    if len(names) > len(_MORE_COLOURS) and pd.api.types.is_numeric_dtype(names):
        fifths, edges = pd.qcut(np.asarray(labels, float), 5, False, True, duplicates="drop")
        codes = np.nan_to_num(fifths, nan=-1).astype(int)
        spans = zip(edges[:-1], edges[1:], theme.SEQUENTIAL, strict=False)
        key = [
            (f"{written(low, 3)} to {written(high, 3)}", colour, "dot")
            for low, high, colour in spans
        ]
    else:
        key = [
            (str(n)[:40], colour, "dot") for n, colour in zip(names, _MORE_COLOURS, strict=False)
        ]
    # Gaps, and labels beyond the last colour, take the extra one at the end.
    chosen = np.minimum(codes[rows.index], len(key))
    return np.array([*(colour for _, colour, _ in key), "#bdbdbd"])[chosen], key


class CodeSpace(Sheet):
    """Each training row, at the place that a layer gives it: by default, the narrowest layer.

    Of more than two units, it shows the plane in which they vary most. `labels` colours the rows.
    """

    heading = "Code space"
    shows_run = True

    layer = Menu("Layer", lambda view: view._layers())
    labels = Labels()

    @classmethod
    def suits(cls, experiment: Experiment) -> bool:
        """It can show any net, but is offered for those whose business is a code."""
        from nblab.blocks.unsupervised import SOM

        coding = bool(learners(experiment)) and not learners(experiment, SOM)
        return coding or is_autoencoder(experiment)

    def _layers(self) -> list[str]:
        plan = self.experiment.predictor.plan
        ends = {plan.flat.names[layer] for layer in (*plan.inputs, *plan.outputs)}
        every = queries.active_layers(self.experiment)
        inner = [name for name in every if name not in ends or name in learners(self.experiment)]
        return sorted(inner or every, key=lambda name: plan.units[name].size)

    def compose(self) -> None:
        experiment, layer = self.experiment, self.layer
        most = experiment.predictor.affordable(DOTS, least=200)
        rows = self.kept(lambda: queries.some_rows(experiment, "training", most))
        colours, self.key = self.kept(lambda: coloured(self, rows, theme.BLUE), id(self.labels))
        codes = experiment.probe(layer).activations(rows).reshape(len(rows), -1)
        names = [f"{layer} 1", f"{layer} 2"]
        if codes.shape[1] == 1:
            places, names[1] = np.column_stack([codes[:, 0], rows.index]), "row"
        elif codes.shape[1] == 2:
            places = codes
        else:
            places, share = self._flattened(codes, layer)
            names = ["PCA 1", "PCA 2"]
            self.caption = f"This plane holds {share:.0%} of the variance of {layer}'s units."
        axes = [plots.round_axis(name, each) for name, each in zip(names, places.T, strict=True)]
        dots = plots.dots("dot", places, list(colours), len(rows))
        self.plot = plots.Plot(axes[0], axes[1], dots, square=True)

    def _flattened(self, codes: np.ndarray, layer: str) -> tuple[np.ndarray, float]:
        centred = codes - codes.mean(axis=0)
        start = np.random.default_rng(0).normal(size=(codes.shape[1], 2)).astype(codes.dtype)
        directions = self.kept(lambda: start, layer)
        share = turned_to_variance(directions, centred)
        return centred @ directions, share
