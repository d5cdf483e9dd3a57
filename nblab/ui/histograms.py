"""How weights, activations and gradients are spread, layer by layer."""

import numpy as np

from nblab.ui.core import plots, queries, theme
from nblab.ui.sheets.settings import Menu
from nblab.ui.sheets.sheet import Sheet

BINS = 48
ROWS = 12
"""The most histograms. Of a deeper net, the first, the last and some between are drawn."""

_MEASURES = ("weights", "activations", "gradients")
_VALUES = 20_000  # The most that go into one histogram.
_DECADES = 8  # Smaller gradients than the largest by more than this fall into the first bin.


class Histograms(Sheet):
    """One histogram for each layer or synapse, on a shared axis, the input's end on top.

    `what` is "weights", "activations", or "gradients": the size of each weight's, on a log scale.
    """

    heading = "Histograms"
    period = 0.25

    what = Menu("Of", lambda view: _MEASURES[: 2 + view.experiment.predictor.has_target])

    def compose(self) -> None:
        values = self.values()
        if not values:
            raise ValueError(f"This net has no {self.what} to show.")
        figure, name = (np.median, "median") if self.what == "gradients" else (np.std, "sd")
        notes = [f"{name} {figure(each):.2g}" for each in values.values()]
        if self.what == "gradients":
            top = int(np.ceil(np.log10(max(1e-20, *(each.max() for each in values.values())))))
            ends = top - _DECADES, top
            values = {n: np.log10(np.maximum(v, 10.0 ** ends[0])) for n, v in values.items()}
            labels = {float(power): f"1e{power}" for power in range(ends[0], top + 1, 2)}
            across = plots.named_axis("size of a weight's gradient", *ends, labels)
        else:
            across = plots.round_axis(
                self.what[:-1], *([v.min(), v.max()] for v in values.values())
            )
        edges = np.linspace(across["low"], across["high"], BINS + 1)
        floors = np.arange(len(values), dtype=float)[::-1]
        marks = []
        for floor, each in zip(floors, values.values(), strict=True):
            bins = np.clip(np.searchsorted(edges, each, "right") - 1, 0, BINS - 1)
            counts = np.bincount(bins, minlength=BINS)
            heights = floor + np.pad(np.repeat(0.8 * counts / counts.max(), 2), 1)
            marks.append(plots.mark("area", np.repeat(edges, 2), heights, theme.BLUE))
        marks.append(
            plots.mark("text", edges[0], floors + 0.7, plots.INK, texts=notes, align="left")
        )
        names = (name.replace("->", "→") for name in values)
        up = plots.named_axis("", 0, len(values), dict(zip(floors.tolist(), names, strict=True)))
        self.plot = plots.Plot(across, up, marks)

    def values(self) -> dict[str, np.ndarray]:
        """What each histogram counts: a flat array, by the name of its layer or weights."""
        experiment = self.experiment
        with self.steady():
            plan = experiment.predictor.plan
            most = experiment.predictor.affordable(256)
            rows = self.kept(lambda: queries.some_rows(experiment, "training", most))
            if self.what == "activations":
                names = _spread(queries.active_layers(experiment))
                found = {name: experiment.probe(name).activations(rows) for name in names}
            else:
                arrays = experiment.weights if self.what == "weights" else self._slopes(rows)
                names = _spread([name for name, each in plan.arrays.items() if not each.is_bias])
                found = {name: arrays[name] for name in names}
        return {name: _some(each) for name, each in found.items()}

    def _slopes(self, rows: object) -> dict[str, np.ndarray]:
        return {name: abs(each) for name, each in self.experiment.gradients(rows).items()}


def _spread(names: list[str]) -> list[str]:
    places = np.linspace(0, len(names) - 1, min(len(names), ROWS)).round().astype(int)
    return [names[place] for place in places]


def _some(array: np.ndarray) -> np.ndarray:
    flat = array.ravel()
    if len(flat) > _VALUES:
        flat = flat[np.random.default_rng(0).integers(len(flat), size=_VALUES)]
    return np.asarray(np.nan_to_num(flat.astype(float), posinf=1e38, neginf=-1e38))
