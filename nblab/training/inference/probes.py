"""Probes: the activations, gradients and weights of one layer or synapse, computed on demand."""

from typing import Any

import numpy as np
import pandas as pd

from nblab.blocks.block import Placed
from nblab.blocks.nodes import Node
from nblab.data import Data
from nblab.data.streams import Stream
from nblab.data.tables.rows import Rows
from nblab.nets.net import Link
from nblab.options import REQUIRED, Option, check
from nblab.training.monitors.monitor import Monitor
from nblab.training.sources import AbsentData, current


class Probe:
    """Get one with `exp.probe(name)`, before or during a run.

    `data` is whatever `evaluate` takes, and by default the training rows. Values of a sequence
    are shaped (rows, steps, units), but in a net with memory they are those of its last step.
    """

    def __init__(self, experiment: Any, block: Any) -> None:
        self.experiment = experiment
        if isinstance(block, Node):
            block = experiment.net[block]
        block = next((link for link in experiment.net.links if link.synapse is block), block)
        self.name: Any = block.name if isinstance(block, Link | Placed) else block
        with experiment.lock:
            self._ends()

    def _ends(self) -> tuple[Any, Any]:
        """The layer whose values it sees, and the one whose gradient it sees."""
        plan = self.experiment.predictor.plan
        edges = {edge.name: edge for edge in reversed(plan.flat.edges)}
        layers = {name: layer for layer, name in plan.flat.names.items()}
        if self.name not in plan.arrays_of:
            raise ValueError(
                f"There is no block {self.name!r}. There are {[*plan.arrays_of][:40]}."
            )
        if self.name in layers:
            return layers[self.name], layers[self.name]
        return edges[self.name].source, edges[self.name].target

    def _look(self, layer: Any, how: Any, *rows: Any) -> np.ndarray:
        plan = self.experiment.predictor.plan
        unit = plan.units[plan.flat.names[layer]]
        if unit not in plan.schedule.units:
            raise ValueError(f"{self.name} takes no part, since the way on is switched off.")
        return how(unit, *rows).reshape(-1, *plan.configuration.full_shape(layer))  # type: ignore[no-any-return]

    def activations(self, data: Any = "train") -> np.ndarray:
        """A layer's outputs, or what enters a synapse, shaped (rows, *shape)."""
        with self.experiment.lock:
            layer, rows = self._ends()[0], self._rows(data)
            return self._look(layer, self.experiment.predictor.passes.values, rows.x, rows.ages)

    def _rows(self, data: Any) -> Rows:
        """Activations need no target, so raw rows are taken as `predict` takes them."""
        source = current(data)
        labelled = isinstance(source, Data | Stream | AbsentData) and source.targets
        if data is None or isinstance(data, str | Rows) or labelled:
            return self.experiment.rows(data)  # type: ignore[no-any-return]
        preparation, found = self.experiment.prepared.preparation, []

        def note(x: np.ndarray, ages: np.ndarray | None = None) -> Any:
            found.append(Rows(x, None, np.arange(len(x)), ages=ages))
            return self.experiment.predictor.passes.forward(x, ages)

        preparation.predict(source, note)
        if not found:
            raise ValueError("A probe needs at least one row to look at.")
        return found[0]

    def gradients(self, data: Any = "train") -> Any:
        """For a layer, each row's gradient at its input. For a synapse, that of its weights."""
        with self.experiment.lock:
            source, target = self._ends()
            if (
                source is not target
                and (own := self._own(self.experiment.gradients(data))) is not None
            ):
                return own
            rows = self.experiment.rows(data)
            return self._look(
                target, self.experiment.predictor.passes.gradients, rows.x, rows.y, rows.ages
            )

    def weights(self) -> Any:
        """Its own weights: one array, a mapping if it has several, or None."""
        with self.experiment.lock:
            return self._own(self.experiment.weights)

    def _own(self, arrays: Any) -> Any:
        self._ends()
        own = {a.name: arrays[a.name] for a in self.experiment.predictor.plan.arrays_of[self.name]}
        return own if len(own) > 1 else next(iter(own.values()), None)

    def average(self, data: Any = "train") -> pd.DataFrame:
        """Each unit's mean activation: a row for each class if there are classes, else one row."""
        with self.experiment.lock:
            rows, classes = self.experiment.rows(data), self.experiment.prepared.preparation.classes
            values = pd.DataFrame(self.activations(rows).reshape(len(rows), -1))
        if classes is None:
            return values.mean().to_frame("all").T
        chosen = rows.y.argmax(axis=1) if rows.y.shape[1] > 1 else rows.y[:, 0] > rows.y.min()
        return values.groupby(classes[chosen.astype(int)]).mean()

    def clusters(self, count: int, data: Any = "train") -> pd.Series:
        """Groups the rows by their activations, with k-means. Indexed by the rows' positions."""
        from sklearn.cluster import KMeans

        with self.experiment.lock:
            rows = self._rows(data)
            values = self.activations(rows).reshape(len(rows), -1)
        count = check("clusters", "count", count, kind=int, range=(1, len(rows)))
        labels = KMeans(count, n_init=4, random_state=0).fit_predict(values)
        return pd.Series(labels, pd.Index(rows.index, name="row"), name="cluster")

    def record(self, what: str = "average", every: int = 1) -> "Recording":
        """Record one of the above as the run goes on. `exp.remove` ends it."""
        recording = Recording(self.name, what, every=every, name=f"{self.name} {what}")
        return self.experiment.use(recording)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<Probe on {self.name}>"


class Recording(Monitor):
    """Notes what a probe sees, by epoch. When it is full, every other note is dropped."""

    block: Option[str] = Option(REQUIRED, kind=str, help="The name of the layer or synapse.")
    what = Option(
        "average",
        choices=["average", "activations", "gradients", "weights"],
        help="Which of a probe's looks to note.",
    )
    most = Option(200, range=(2, None), help="The most notes that it keeps.")

    def __init__(self, *values: Any, **options: Any) -> None:
        super().__init__(*values, **options)
        self.notes: dict[int, Any] = {}
        self._stride = 1

    def attached(self, experiment: Any) -> None:
        Probe(experiment, self.block)

    def on_epoch(self, experiment: Any) -> None:
        def wanted(epoch: int) -> bool:
            return (epoch - self.since) // self.every % self._stride == 0

        if wanted(experiment.epoch):
            self.notes[experiment.epoch] = getattr(Probe(experiment, self.block), self.what)()
        if len(self.notes) > self.most:
            self._stride *= 2
            self.notes = {epoch: note for epoch, note in self.notes.items() if wanted(epoch)}
