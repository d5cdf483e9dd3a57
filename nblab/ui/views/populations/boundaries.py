"""Small multiples: what each of a population's members makes of the same rows."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from nblab.data.tables.rows import Rows
from nblab.search.population import Population
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, queries
from nblab.ui.views.boundary import Backdrop, Boundary, curve_backdrop, plane_backdrop
from nblab.ui.views.input_plane import numeric_columns, usual_axes
from nblab.ui.views.populations.population_sheet import (
    NOT_YET,
    PopulationSheet,
    score_written,
    written,
)

MOST_TILES = 20
CELLS = 48
DOTS = 160


class Boundaries(PopulationSheet):
    """The boundaries or fitted curves of up to 20 members, spread from the best to the worst."""

    module = "views/populations/boundaries.js"
    heading = "Boundaries"
    period = 0.3

    def __init__(self, population: Population, **settings: Any) -> None:
        self._backdrops: dict[object, Backdrop] = {}
        self._painted: dict[tuple[int, int], tuple[Backdrop, list[plots.Mark]]] = {}
        super().__init__(population, **settings)

    @classmethod
    def unsuited(cls, experiment: Any) -> str:
        member = cast(Population, experiment).open(0)
        streamed = "A stream is read by one run at a time. Open a member to see its boundary."
        return Boundary.unsuited(member) or streamed * (not isinstance(member.prepared.train, Rows))

    def compose(self) -> None:
        results, score = self.population.results, self.population.score
        ranked = results[np.isfinite(results[score].to_numpy(float))]
        if not len(ranked):
            raise ValueError(NOT_YET)
        places = np.linspace(0, len(ranked) - 1, min(len(ranked), MOST_TILES)).round().astype(int)
        shown = ranked.iloc[places]
        keys = list(zip(shown.index.tolist(), shown["epoch"].tolist(), strict=True))
        self._painted = {key: self._painted.get(key) or self._paint(key[0]) for key in keys}
        first = self._painted[keys[0]][0]
        tiles = []
        for key, values in zip(keys, shown.to_dict("records"), strict=True):
            member, (backdrop, marks) = key[0], self._painted[key]
            about = ", ".join(written(values[name]) for name in self.population.varied)
            tile = {"member": member, "open": member == self.selection.member, "marks": marks}
            tile |= {"label": about or f"member {member}", "score": score_written(values[score])}
            tiles.append(tile | ({} if backdrop is first else {"scene": backdrop.plot.scene()}))
        self.scene, self.frame = first.plot.scene(), {"tiles": tiles}
        self.heading = first.heading.replace("Boundary", "Boundarie") + "s"
        self.key = first.key
        which = "Best first" if len(shown) == len(ranked) else f"{len(shown)} of {len(ranked):,}"
        which += ", from best to worst" * (len(shown) < len(ranked))
        folds = " Each is its first fold's net." * bool(self.population.folds)
        said = f"{which}, with {score.replace('_', ' ')}.{folds} {first.remark}"
        self.caption = said.strip() + " Click one to open it."

    def _paint(self, member: int) -> tuple[Backdrop, list[plots.Mark]]:
        experiment = self.population.open(member)
        backdrop = self._backdrop(experiment)
        return backdrop, backdrop.marks(experiment)

    def _backdrop(self, experiment: Experiment) -> Backdrop:
        """Members share one, unless their rows are prepared differently, as for another output."""
        rows = queries.some_rows(experiment, "training", DOTS)
        key = rows.x.tobytes(), np.asarray(rows.y).tobytes()
        if key not in self._backdrops:
            axes = usual_axes(experiment, numeric_columns(experiment))
            if len(axes) == 1:
                backdrop = curve_backdrop(experiment, {"training": rows}, axes[0])
            else:
                backdrop = plane_backdrop(experiment, {"training": rows}, axes, cells=CELLS)
            dots = [
                mark | {"radius": 2.6 if len(rows) < 40 else 1.7} for mark in backdrop.plot.fixed
            ]
            self._backdrops = dict(list(self._backdrops.items())[-MOST_TILES:])
            self._backdrops[key] = replace(backdrop, plot=replace(backdrop.plot, fixed=dots))
        return self._backdrops[key]

    def still(self, last: dict[str, Any]) -> Any:
        from nblab.sharing.pictures import shortened
        from nblab.ui.core.renderers.still import small_multiples

        tiles = []
        for tile in last["frame"]["tiles"]:
            scene = tile.get("scene", last["scene"])
            plot = plots.Plot(scene["axes"][0], scene["axes"][1], tile["marks"], scene["marks"])
            tiles.append((f"{shortened(tile['label'], 20)}\n{tile['score']}", plot))
        return small_multiples(last["heading"], tiles)
