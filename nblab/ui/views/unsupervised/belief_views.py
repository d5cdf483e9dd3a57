"""Views of a belief net, as images: its filters, its reconstructions and its samples."""

import math
from functools import reduce

import numpy as np

from nblab.blocks.rbm import RBM
from nblab.blocks.unsupervised import SOM
from nblab.training.experiment import Experiment
from nblab.training.inference import sampling
from nblab.ui.core import queries, theme
from nblab.ui.core.controls import Control, button
from nblab.ui.core.mosaic import GREYS, SIGNED, Mosaic
from nblab.ui.sheets.settings import Menu, Slider
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.unsupervised.code_space import is_autoencoder, learners
from nblab.worlds.jazz.improvising import window_of

_CELLS = 40_000  # The most in all of one view's images.


class ImageSheet(Sheet):
    period = 0.2

    def images(self, rows: np.ndarray) -> np.ndarray:
        """Prepared rows as (rows, height, width). Those with no such shape are folded into one."""
        shape = self.experiment.prepared.preparation.input_groups[""][1]
        if math.prod(shape) != rows.shape[1] or len(shape) not in (2, 3):
            width = math.isqrt(rows.shape[1] - 1) + 1
            spare = ((0, 0), (0, -rows.shape[1] % width))
            return np.pad(rows, spare).reshape(len(rows), -1, width)
        if window_of(self.experiment):  # As in a piano roll, time runs across and pitch upward.
            return np.rot90(rows.reshape(-1, *shape), axes=(1, 2))
        return np.asarray(rows.reshape(len(rows), *shape[:2], -1).mean(axis=3))

    def room_for(self, most: int) -> int:
        """How many images to draw: `most`, or fewer if they are large."""
        inputs = len(self.experiment.prepared.preparation.input_names)
        return min(most, max(6, _CELLS * most // 100 // inputs))


class Filters(ImageSheet):
    """What each unit looks for: its weights, laid out as its inputs are.

    A higher layer's are seen through those below it. For a map, they are the centres.
    """

    heading = "Filters"
    shows_run = True

    layer = Menu("Layer", lambda view: list(learners(view.experiment)))

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return "" if learners(experiment) else "No layer of this net learns without a teacher."

    def filters(self) -> np.ndarray:
        """(units, inputs)"""
        with self.steady():
            layers, plan = learners(self.experiment), self.experiment.predictor.plan
            chain = list(layers.values())[: list(layers).index(self.layer) + 1]
            names = [plan.learners[layer].x.wires[0].arrays[0].name for layer in chain]
            return np.asarray(reduce(np.matmul, (self.experiment.weights[n] for n in names)).T)

    def compose(self) -> None:
        every = self.filters()
        shown = every[: self.room_for(100)]
        if isinstance(learners(self.experiment)[self.layer], SOM):
            shown = shown - every.mean(axis=0)
        images = self.images(shown)
        largest = np.maximum(abs(images).max(axis=(1, 2), keepdims=True), 1e-12)
        self.mosaic = Mosaic(theme.painted(0.5 + images / (2 * largest), SIGNED))
        self.key = [("excites", SIGNED[2], "dot"), ("inhibits", SIGNED[0], "dot")]
        some = f"The first {len(shown)} of {len(every):,} units. " * (len(shown) < len(every))
        self.caption = f"{some}Each is scaled to its own largest weight."


class Reconstructions(ImageSheet):
    """Some rows, each above what the net rebuilds from its code for it."""

    heading = "Reconstructions"

    part = Menu("Rows", lambda view: view.experiment.predictor.parts())

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        rebuilds = learners(experiment) or is_autoencoder(experiment)
        return "" if rebuilds else "This net does not learn to rebuild its inputs."

    def compose(self) -> None:
        experiment, part, count = self.experiment, self.part, self.room_for(24)
        rows = self.kept(lambda: queries.some_rows(experiment, part, count), part)
        if learners(experiment):
            real, rebuilt = rows.x, sampling.reconstruction(experiment.predictor.passes, rows.x)
        else:
            _, real, rebuilt = queries.compared(experiment, rows)
        pairs = np.stack([real, rebuilt], axis=1).reshape(-1, real.shape[1])
        shades = (pairs - real.min()) / max(float(np.ptp(real)), 1e-12)
        images = theme.painted(self.images(shades), GREYS)
        images[1::2] = theme.painted(self.images(shades[1::2]), (GREYS[0], theme.SKY))
        self.mosaic = Mosaic(images, stacked=2)
        self.key = [("data", theme.GREY, "ring"), ("rebuilt", theme.SKY, "dot")]


class Samples(ImageSheet):
    """What a belief net dreams after `steps` Gibbs steps: each input's chance of being on."""

    heading = "Samples"
    gestures = ("again",)
    period = 0.4

    steps = Slider("Gibbs steps", 200, range=(1, 1000))
    seed = Slider("Seed", 0, range=(0, None))

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        dreams = 0 < len(learners(experiment, RBM)) == len(learners(experiment))
        return "" if dreams else "Only a net of RBMs can draw samples."

    def again(self) -> None:
        """Draw other samples."""
        self.seed += 1

    def controls(self) -> list[Control | None]:
        return [button("again", "Dream again"), type(self).steps.control(self)]

    def compose(self) -> None:
        free = sampling.held(self.experiment.prepared.preparation, None, self.room_for(48))
        dreams = sampling.sample(
            self.experiment.predictor.passes, free, self.steps, self.seed, True
        )
        self.mosaic = Mosaic(theme.painted(self.images(dreams), GREYS))
