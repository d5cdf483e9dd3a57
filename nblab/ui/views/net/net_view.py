"""A net neuron by neuron: what each responds to, and the weights between them."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from nblab.data.tables.rows import Rows
from nblab.nets.net import Net
from nblab.options import check
from nblab.ui.core import queries, theme
from nblab.ui.core.controls import Control
from nblab.ui.core.typed_numbers import typed_number
from nblab.ui.sheets.settings import Setting
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.input_plane import COMPONENTS, no_plane, numeric_columns, plane, usual_axes
from nblab.ui.views.net.net_diagram import Diagram

TILE = 32
"""The most cells along the side of a neuron's picture."""

TRACE = 48
"""The rows of a series that a neuron's trace covers."""

_SIGNS = {"signs": [theme.NEGATIVE, theme.POSITIVE]}
_KEY = [("positive", theme.POSITIVE, "line"), ("negative", theme.NEGATIVE, "line")]


class NetSheet(Sheet):
    """A sheet that draws the net. A click on a weight or a bias edits it."""

    module = "views/net/main.js"
    gestures: ClassVar[tuple[str, ...]] = ("set_weight",)

    def set_weight(self, name: str, index: Sequence[int] | int, value: float | str) -> None:
        """Change one number of `experiment.weights[name]`, between two steps."""
        value = typed_number(value, "A weight") if isinstance(value, str) else value
        value = check("set_weight", "value", value, kind=float)
        with self.steady():
            weights = self.experiment.weights
            array = weights[check("set_weight", "name", name, choices=list(weights))].copy()
            try:
                array.flat[np.ravel_multi_index(tuple(np.atleast_1d(index)), array.shape)] = value
            except (ValueError, TypeError):
                raise ValueError(
                    f"The weights {name!r} are shaped {array.shape}, so none is at {index!r:.40}."
                ) from None
            weights[name] = array

    def still(self, last: dict[str, Any]) -> Any:
        from nblab.ui.views.net.net_still import net_still

        return net_still(last["heading"], last["scene"], last["frame"], last["caption"])

    def compose_net(self, rows: Rows | None, style: str) -> None:
        """Picture each neuron over `rows`: a square "map", a "trace", or one "row".

        With "steps", the trace is along the steps of one row. Otherwise the last step is drawn.
        """
        experiment, diagram = self.experiment, self.kept(lambda: self._diagram(style), style)
        active, weights = self.kept(lambda: queries.active_layers(experiment)), experiment.weights
        tiles: list[np.ndarray | None] = []
        for layer in diagram.layers:
            if rows is not None and layer["name"] in active:
                values = experiment.probe(layer["name"]).activations(rows)
                if layer["steps"]:
                    values = values[0, :TRACE] if style == "steps" else values[:, -1]
                elif style == "steps":
                    values = values.repeat(TRACE, axis=0)
                tiles += _responses(values, layer, style), _filters(weights, layer)
            else:
                tiles += None, None
        self.scene = diagram.scene | _SIGNS | {"style": "trace" if style == "steps" else style}
        self.frame = {"numbers": diagram.numbers(weights)} | _packed(tiles, together=style == "row")

    def _diagram(self, style: str) -> Diagram:
        experiment = self.experiment
        diagram = Diagram(experiment.net, experiment.predictor.plan.arrays_of, style == "row")
        preparation, columns = experiment.prepared.preparation, queries.columns_of(experiment)
        classes, outputs = preparation.classes, preparation.output_names
        by_class = classes is not None and len(classes) == len(outputs)
        ends: Any = (
            (diagram.outputs, columns.outputs, classes if by_class else outputs, "right"),
            (diagram.inputs, columns.inputs, preparation.input_names, "left"),
        )
        for layers, places, names, side in ends:
            for name, layer in layers.items():
                own = (
                    places.get(name, ())
                    if experiment.predictor.has_target or side == "left"
                    else ()
                )
                if len(own) == layer["count"] and not layer["image"]:
                    units = [str(names[place])[:60] for place in own[: layer["shown"]]]
                    layer |= {"units": units, "side": side}
                    if by_class and side == "right" and style == "map":
                        layer["tints"] = theme.colours(len(units))
        return diagram


class NetView(NetSheet):
    """The net, with wires as thick as their weights and each neuron's response inside it.

    That is a heat map over the plane of the inputs, a trace for a series, or for images its answer
    to the training row numbered `row`, with its filter beside it.
    """

    heading = "Net"
    needs_weights = False
    shows_run = True

    row = Setting("Row", 0, range=(0, None))

    _is_of_one_row = False

    def compose(self) -> None:
        self.key, self._is_of_one_row = _KEY, False
        if self.unfinished:
            self.scene, self.caption = Diagram(self.experiment.net).scene | _SIGNS, self.unfinished
            return
        try:
            rows, style, self.caption = self.kept(self._questions, self.row)
        except ValueError as no_rows:
            rows, style, self.caption = None, "map", str(no_rows)
        self._is_of_one_row = style in ("row", "steps")
        self.compose_net(rows, style)

    def controls(self) -> list[Control | None]:
        return super().controls() if self._is_of_one_row else []

    def _questions(self) -> tuple[Rows, str, str]:
        """The rows that the net is asked about, how its answers are drawn, and what that shows."""
        experiment = self.experiment
        train = queries.rows_of(experiment)
        if experiment.prepared.ordered:
            rows = train.take(slice(TRACE))
            return rows, "trace", f"Each neuron's output over the first {len(rows)} training rows."
        row, plan = min(self.row, len(train) - 1), experiment.predictor.plan
        if any(map(plan.configuration.steps_at, plan.flat.names)):
            said = f"Each neuron's output along the steps of training row {row:,}."
            return train.take(slice(row, row + 1)), "steps", said
        if queries.takes_images(experiment) or no_plane(experiment):
            said = f"Each neuron's output for training row {row:,}. A filter is drawn to its left."
            return train.take(slice(row, row + 1)), "row", said
        axes = usual_axes(experiment, numeric_columns(experiment))
        some = queries.samples(experiment, 600)
        flat = plane(experiment, some, axes if len(axes) == 2 else list(COMPONENTS))
        side = math.isqrt(experiment.predictor.affordable(TILE**2, least=64))
        over = " and ".join(filter(None, (axis["name"] for axis in flat.axes)))
        said = f"Each neuron's output over {over}. Click a wire or a bias to edit it."
        return queries.unlabelled(flat.grid(side)), "map", said


class NetPanel(NetSheet):
    """A net by itself, which has a shape but no weights yet."""

    heading = "Net"
    follows = None
    gestures = ()

    def __init__(self, net: Net) -> None:
        self.net = net
        super().__init__(None)
        self.add_class("nblab-small")
        self.on_close(net.observe(lambda _: self.refresh()))

    def compose(self) -> None:
        self.scene = Diagram(self.net).scene | _SIGNS


def _responses(values: np.ndarray, layer: dict[str, Any], style: str) -> np.ndarray:
    """A layer's activations as a picture for each unit that is drawn: (units, height, width)."""
    if layer["image"]:
        return _shrunk(values[0].reshape(-1, *layer["image"])[: layer["shown"]])
    units = values.reshape(len(values), -1)[:, : layer["shown"]].T
    return units.reshape(len(units), math.isqrt(len(values)) if style == "map" else 1, -1)


def _filters(weights: Any, layer: dict[str, Any]) -> np.ndarray | None:
    """The weights into each unit as an image: of a convolution, for its first channel."""
    if layer["filters"] is None:
        return None
    array, shown = weights[layer["filters"]], layer["shown"]
    images = array[:shown, 0] if array.ndim == 4 else array.T[:shown].reshape(-1, *layer["filter"])
    return _shrunk(images / np.maximum(abs(images).max(axis=(1, 2), keepdims=True), 1e-30))


def _shrunk(images: np.ndarray) -> np.ndarray:
    down, across = (-(-side // TILE) for side in images.shape[1:])
    return images[:, ::down, ::across]


def _packed(tiles: list[np.ndarray | None], *, together: bool) -> dict[str, Any]:
    """Each set of pictures as int8: its start, its shape, and what 127 stands for in each picture.

    That is at least 1, or a dead unit would look like a live one. With `together`, a set has one.
    """
    sets: list[list[Any] | None] = []
    packed = bytearray()
    for pictures in tiles:
        if pictures is None or not np.isfinite(peaks := abs(pictures).max(axis=(1, 2))).all():
            sets.append(None)
            continue
        peaks = np.maximum(peaks, max(1, peaks.max() * together))
        sets.append([len(packed), *pictures.shape, peaks.tolist()])
        packed += np.rint(pictures * (127 / peaks[:, None, None])).astype(np.int8).tobytes()
    return {"tiles": bytes(packed), "responses": sets[::2], "filters": sets[1::2]}
