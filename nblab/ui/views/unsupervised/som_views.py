"""Views of a Kohonen map: unfolding over the data, and its U-matrix, hits and component planes."""

from typing import Any

import numpy as np

from nblab.blocks.unsupervised import SOM
from nblab.data.tables.rows import Rows
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, queries, theme
from nblab.ui.core.controls import Control
from nblab.ui.core.mosaic import Mosaic, stretched
from nblab.ui.sheets.settings import Slider
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.input_plane import COMPONENTS, InputPlane, numeric_columns, plane, usual_axes
from nblab.ui.views.unsupervised.code_space import Labels, coloured, learners

DOTS = 600
PLANES = 12
"""Component planes on one page."""


def neighbours(som: SOM) -> np.ndarray:
    """(pairs, 2): the units that are next to each other on the map, each pair once.

    >>> neighbours(SOM((2, 2))).tolist()
    [[0, 1], [2, 3], [0, 2], [1, 3]]
    """
    places, columns = som.places(), som.grid[1]
    steps = dict.fromkeys(step for step in (1, columns - 1, columns, columns + 1) if step)
    starts = [np.arange(max(len(places) - step, 0)) for step in steps]
    pairs = np.concatenate(
        [np.column_stack([first, first + step]) for first, step in zip(starts, steps, strict=True)]
    )
    return np.asarray(pairs[np.hypot(*(places[pairs[:, 0]] - places[pairs[:, 1]]).T) < 1.01])


class MapSheet(Sheet):
    period = 0.1

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return "" if learners(experiment, SOM) else "This net does not end in a SOM."

    @property
    def som(self) -> Any:
        return [*learners(self.experiment, SOM).values()][-1]

    def centres(self) -> np.ndarray:
        """(units, inputs), in prepared units."""
        with self.steady():
            (array,) = self.experiment.predictor.plan.learners[self.som].x.wires[0].arrays
            return np.asarray(self.experiment.weights[array.name].T, float)

    def _takes_the_inputs(self) -> bool:
        plan = self.experiment.predictor.plan
        return len(plan.inputs) == 1 and plan.flat.into[self.som][0].source in plan.inputs

    def _lay(self, colours: np.ndarray, **more: Any) -> None:
        images = colours.reshape(-1, *self.som.grid, 3)
        self.mosaic = Mosaic(images, hexagonal=self.som.hexagonal, **more)


class MapView(MapSheet):
    """The map's centres among the training rows, each tied to its neighbours.

    More than two inputs are seen along their principal components. `labels` colours the rows.
    """

    heading = "Map"
    shows_run = True
    period = 0.0

    labels = Labels()

    def compose(self) -> None:
        if not self._takes_the_inputs():
            raise ValueError("This map learns from another layer, so it has no place in the data.")
        rows = self.kept(lambda: queries.some_rows(self.experiment, "training", DOTS))
        flat, origin, onto = self.kept(lambda: self._plane(rows))
        dots, key = self.kept(lambda: self._dots(flat, rows), id(self.labels))
        places = (self.centres() - origin) @ onto
        ties = places[self.kept(lambda: neighbours(self.som))]
        lines = np.pad(ties, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
        colour = plots.INK if key else theme.BLUE
        marks = [*dots, plots.mark("line", lines[:, 0], lines[:, 1], colour)]
        if len(places) <= 400:
            marks.append(plots.mark("ring", places[:, 0], places[:, 1], colour, radius=2.8))
        self.key, self.caption = [*key, ("units", colour, "ring")], flat.remark
        self.plot = plots.Plot(flat.axes[0], flat.axes[1], marks, square=True)

    def _dots(self, flat: InputPlane, rows: Rows) -> tuple[list[plots.Mark], plots.Key]:
        colours, key = coloured(self, rows, theme.ORANGE)
        return plots.dots("dot", flat.places["training"], list(colours), 1000), key

    def _plane(self, rows: Rows) -> tuple[InputPlane, np.ndarray, np.ndarray]:
        """The plane, and the origin and matrix that take a prepared row to its place there."""
        own = usual_axes(self.experiment, numeric_columns(self.experiment))
        for axes in (own if len(own) == 2 else list(COMPONENTS), list(COMPONENTS)):
            flat = plane(self.experiment, {"training": rows}, axes)
            low, high = np.array([[axis[end] for axis in flat.axes] for end in ("low", "high")])
            points = low + (high - low) * np.array([[0, 0], [1, 0], [0, 1], [0.5, 0.5]])
            corner, across, up, middle = flat.inputs(points).astype(float)
            if np.allclose(2 * middle, across + up, atol=1e-4):  # A plugin such as Log bends it.
                break
        basis = np.array([across - corner, up - corner]) / (high - low)[:, None]
        return flat, corner - low @ basis, np.linalg.pinv(basis)


class UMatrix(MapSheet):
    """How far each unit is from its neighbours. Clusters are dark valleys between light ridges."""

    heading = "U-matrix"

    def distances(self) -> np.ndarray:
        """(rows, columns): each unit's mean distance to its neighbours, in prepared units."""
        centres, pairs = self.centres(), self.kept(lambda: neighbours(self.som))
        apart = np.linalg.norm(centres[pairs[:, 0]] - centres[pairs[:, 1]], axis=1)
        total = np.bincount(pairs.ravel(), apart.repeat(2), len(centres))
        count = np.bincount(pairs.ravel(), minlength=len(centres))
        return np.asarray(total / np.maximum(count, 1)).reshape(self.som.grid)

    def compose(self) -> None:
        apart = self.distances()
        self._lay(theme.painted(stretched(apart[None]), theme.SEQUENTIAL))
        near, far = theme.SEQUENTIAL[::4]
        self.key = [
            (f"near, {apart.min():.2g}", near, "dot"),
            (f"far, {apart.max():.2g}", far, "dot"),
        ]
        self.caption = "Each unit's distance to its neighbours. Light ridges part the clusters."


class Hits(MapSheet):
    """How many training rows each unit wins, in the colour of their commonest `labels`."""

    heading = "Hits"

    labels = Labels()

    def compose(self) -> None:
        experiment, units = self.experiment, int(np.prod(self.som.grid))
        most = experiment.predictor.affordable(5000, least=500)
        rows = self.kept(lambda: queries.some_rows(experiment, "training", most))
        colours, self.key = self.kept(lambda: coloured(self, rows, theme.BLUE), id(self.labels))
        used, kinds = np.unique(colours, return_inverse=True)
        counts = np.zeros((units, len(used)), int)
        np.add.at(counts, (experiment.forward(rows.x).argmax(axis=1), kinds), 1)
        hits = counts.sum(axis=1)
        strength = np.where(hits, 0.3 + 0.7 * hits / hits.max(), 0)
        shades = np.stack([theme.painted(strength, ["#e8e8e8", colour]) for colour in used])
        texts = [str(count or "") for count in hits]
        self._lay(shades[counts.argmax(axis=1), np.arange(units)], texts=texts)
        self.caption = f"Of {len(rows):,} rows. {(hits == 0).sum():,} of {units:,} units win none."


class ComponentPlanes(MapSheet):
    """The map once for each input, coloured by that input's value. Like planes go together."""

    heading = "Component planes"

    page = Slider("Page", 1, range=(1, None))

    def controls(self) -> list[Control | None]:
        pages = self._pages()
        stepper = {"kind": "stepper", "name": "page", "label": "Page", "low": 1, "high": pages}
        return [stepper | {"value": min(self.page, pages)}] if pages > 1 else []

    def _pages(self) -> int:
        return self.kept(lambda: -(-len(self.centres().T) // PLANES))

    def compose(self) -> None:
        planes = self.centres().T
        names = self.experiment.prepared.preparation.input_names
        if not self._takes_the_inputs():
            names = [f"unit {number + 1}" for number in range(len(planes))]
        first = PLANES * (min(self.page, self._pages()) - 1)
        shown = slice(first, first + PLANES)
        self._lay(
            theme.painted(stretched(planes[shown, None]), theme.SEQUENTIAL), titles=names[shown]
        )
        self.key = [("low", theme.SEQUENTIAL[0], "dot"), ("high", theme.SEQUENTIAL[-1], "dot")]
