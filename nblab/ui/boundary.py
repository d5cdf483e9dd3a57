"""What a net with two inputs answers, all over the plane, with the data on top."""

from dataclasses import dataclass
from typing import Any

import anywidget
import ipywidgets
import numpy as np
import pandas as pd
import traitlets
from numpy.typing import NDArray

from nblab.data import Data
from nblab.training.binding import current
from nblab.training.experiment import Experiment
from nblab.ui import modules, theme
from nblab.ui.frames import View
from nblab.ui.ticks import linear_ticks

CELLS = 100
"""The net is asked about this many points along each side."""

DOTS = 600
"""The most training rows drawn, and the most validation rows."""

_LISTED = len(theme.CLASSES)


class PlaneDrawing(anywidget.AnyWidget):
    """Draws a `scene` of axes and dots over a `field` of shades."""

    _esm = modules.bundle("plane.js")

    scene = traitlets.Dict().tag(sync=True)
    field = traitlets.Bytes().tag(sync=True)
    """Two bytes a cell, row by row from the top: which colour, and how much of it."""


class Boundary(View):
    """The decision boundary, or for a numeric target the fitted surface, of two-input data."""

    shows_run = True

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        if not has_plane(experiment):
            names = experiment.prepared.preparation.input_names
            raise ValueError(
                f"A boundary is drawn for a table with two inputs and a target, but this net gets "
                f"{len(names)} inputs. Pick two with data.choose(inputs=[...]), or add nl.PCA(2)."
            )
        self._heading, self.drawing = ipywidgets.HTML(), PlaneDrawing()
        self._prepared: object = None
        self.fill(self._heading, self.drawing)
        self.watch(experiment)

    def draw(self) -> None:
        experiment = self.experiment
        if experiment.prepared is not self._prepared:
            self._set_scene()
        shades = self._shading.of(experiment.forward(self._grid))
        self.drawing.field = shades.tobytes()

    def _set_scene(self) -> None:
        experiment = self.experiment
        prepared = experiment.prepared
        train: Any = prepared.train
        self._shading = Shading.fitted(train.y, prepared.preparation.classes is not None)
        columns = _raw_columns(experiment)
        places, shades = [], []
        for rows, data in zip((train, prepared.validation), _tables(experiment), strict=True):
            if rows is None:
                continue
            some = np.linspace(0, len(rows) - 1, min(len(rows), DOTS)).astype(int)
            picked = rows.take(some)
            if columns:
                places.append(
                    data.frame.iloc[picked.index][columns].to_numpy(float, na_value=np.nan)
                )
            else:
                places.append(picked.x)
            shades.append(self._shading.of(np.asarray(picked.y)))
        names = columns or prepared.preparation.input_names
        (left, right), (bottom, top) = ends = [_ends(v) for v in np.concatenate(places).T]

        centres = (np.arange(CELLS) + 0.5) / CELLS
        across, up = np.meshgrid(left + centres * (right - left), top - centres * (top - bottom))
        grid = np.column_stack([across.ravel(), up.ravel()])
        if columns:
            grid = prepared.preparation.inputs(pd.DataFrame(grid, columns=columns))
        self._grid = np.ascontiguousarray(grid, np.float32)

        title, key = self._legend()
        held_out = theme.key({"validation": theme.GREY}, "ring") * (len(places) > 1)
        self._heading.value = theme.heading(title, theme.key(key, "dot") + held_out)
        self.drawing.scene = {
            "title": title,
            "cells": CELLS,
            "colours": theme.CLASSES if self._shading.by_class else (theme.ORANGE, theme.BLUE),
            "axes": [_axis(name, *span) for name, span in zip(names, ends, strict=True)],
            "dots": [_dots(place, shade) for place, shade in zip(places, shades, strict=True)],
        }
        self._prepared = prepared

    def _legend(self) -> tuple[str, dict[str, str]]:
        preparation = self.experiment.prepared.preparation
        if preparation.classes is None:
            name = preparation.output_names[0]
            return "Fitted surface", {f"low {name}": theme.ORANGE, f"high {name}": theme.BLUE}
        colours = theme.CLASSES if self._shading.by_class else (theme.ORANGE, theme.BLUE)
        labels = [str(label)[:24] for label in preparation.classes[:_LISTED]]
        return "Decision boundary", dict(zip(labels, colours, strict=False))


@dataclass(frozen=True)
class Shading:
    """Turns outputs, or targets, into a colour and its strength. It fades where the net is torn."""

    low: float
    high: float
    by_class: bool

    @classmethod
    def fitted(cls, targets: NDArray[np.float32], classes: bool) -> "Shading":
        by_class = classes and targets.shape[1] > 1
        used = targets if by_class else targets[:, 0]
        low, high = float(used.min()), float(used.max())
        return cls(low, high if high > low else low + 1, by_class)

    def of(self, outputs: NDArray[np.float32]) -> NDArray[np.uint8]:
        """(rows, outputs) to (rows, 2)."""
        # One output, turned over as its own rival, is shaded like two classes.
        rivals = (
            outputs.T if self.by_class else (self.low + self.high - outputs[:, 0], outputs[:, 0])
        )
        best = second = np.full(len(outputs), -np.inf, np.float32)
        shades = np.zeros((len(outputs), 2), np.uint8)
        for index, rival in enumerate(rivals):
            shades[rival > best, 0] = index % len(theme.CLASSES)
            best, second = np.maximum(best, rival), np.maximum(second, np.minimum(best, rival))
        lead = (best - second) / (self.high - self.low)
        shades[:, 1] = 255 * np.fmin(np.fmax(lead, 0), 1)
        return shades


def has_plane(experiment: Experiment) -> bool:
    """Whether the data can be laid out on a plane: two columns, or two inputs once prepared."""
    prepared = experiment.prepared
    if prepared.ordered or getattr(prepared.train, "y", None) is None:
        return False
    return bool(_raw_columns(experiment)) or len(prepared.preparation.input_names) == 2


def _raw_columns(experiment: Experiment) -> list[Any]:
    """The two numeric input columns, whose own units the axes can then have. Or none."""
    data = current(experiment.data)
    columns = list(data.inputs)
    numeric = len(columns) == 2 and all(data.frame[name].dtype.kind in "iuf" for name in columns)
    return columns if numeric else []


def _tables(experiment: Experiment) -> tuple[Any, Any]:
    """The data that the training rows and the validation rows come from."""
    data, validation = current(experiment.data), current(experiment.validation)
    return data, validation if isinstance(validation, Data) else data


def _ends(values: NDArray[np.floating[Any]]) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    margin = 0.08 * (high - low) or max(abs(low), 1.0)
    return low - margin, high + margin


def _axis(name: object, low: float, high: float) -> dict[str, Any]:
    ticks = [tick for tick in linear_ticks(low, high, most=6) if low <= tick <= high]
    return {"name": str(name), "low": low, "high": high, "ticks": ticks}


def _dots(places: NDArray[Any], shades: NDArray[np.uint8]) -> list[list[float]]:
    """x, y, colour and strength of each row that has no gap."""
    dots = np.column_stack([places, shades])
    return list(dots[np.isfinite(dots).all(axis=1)].tolist())
