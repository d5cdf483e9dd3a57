"""A flat slice through the net's inputs, on which its answers can be drawn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nblab.data.plugins.projection import principal_axes
from nblab.data.tables.rows import Rows
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, queries

COMPONENTS = ("PCA 1", "PCA 2")
"""What stands for the principal components in a menu of columns."""

MOST_INPUTS = 5000
"""Of a net with more, no plane is drawn."""

_MARGIN = 0.08


@dataclass(frozen=True)
class InputPlane:
    """`places` has each part's rows as (rows, 2); `inputs` turns such points into prepared rows."""

    axes: list[plots.Axis]
    places: dict[str, np.ndarray]
    inputs: Callable[[np.ndarray], np.ndarray]
    remark: str = ""

    def grid(self, side: int) -> np.ndarray:
        """Prepared rows for the centres of `side` by `side` cells, the top row first."""
        centres = (np.arange(side) + 0.5) / side
        across, up = (each["low"] + centres * (each["high"] - each["low"]) for each in self.axes)
        points = np.column_stack([np.tile(across, side), np.repeat(up[::-1], side)])
        return np.ascontiguousarray(self.inputs(points), np.float32)


def too_wide(experiment: Experiment) -> bool:
    return len(experiment.prepared.preparation.input_names) > MOST_INPUTS


def no_plane(experiment: Experiment) -> str:
    """A sentence on why no plane is drawn through the inputs, or "" if one is."""
    if queries.takes_tokens(experiment):
        return "This net reads tokens, and there is nothing between two of those to draw."
    if too_wide(experiment):
        return f"A plane is drawn through up to {MOST_INPUTS:,} inputs, and this net has more."
    return ""


def numeric_columns(experiment: Experiment) -> list[str]:
    """The columns of the table that can be an axis."""
    layout = experiment.prepared.preparation.layout
    raw = queries.raw_inputs(experiment, queries.some_rows(experiment, "training", 1))
    if raw is None:
        return []
    kinds = zip(raw.columns, raw.dtypes, strict=True)
    return [name for name, own in kinds if layout.kinds[name] == "number" and own.kind in "iuf"]


def usual_axes(experiment: Experiment, columns: list[str]) -> list[str]:
    """The table's own columns if it has no more than two, else the principal components."""
    layout = experiment.prepared.preparation.layout
    few = 0 < len(columns) <= 2 and len(columns) == len(layout.inputs) - len(layout.unused)
    return columns if few else list(COMPONENTS)


def typical(raw: pd.DataFrame) -> pd.DataFrame:
    """One row: the median of each numeric column, and the commonest value of each other."""

    def middle(column: pd.Series) -> object:
        known = column.dropna()
        if not len(known):
            return np.nan
        return known.median() if column.dtype.kind in "iuf" else known.value_counts().index[0]

    return pd.DataFrame({name: [middle(raw[name])] for name in raw})


class Slice:
    """Raw rows in which some columns vary and all others keep their typical values."""

    def __init__(self, experiment: Experiment, rows: dict[str, Rows], columns: list[str]) -> None:
        raw = {part: queries.raw_inputs(experiment, each, part) for part, each in rows.items()}
        known = {part: frame for part, frame in raw.items() if frame is not None}
        self._columns, self._typical = columns, typical(known["training"])
        self.places = {
            part: frame[columns].to_numpy(float, na_value=np.nan) for part, frame in known.items()
        }
        values = np.concatenate(list(self.places.values())).T
        self.ends = [plots.ends(each, margin=_MARGIN) for each in values]
        try:
            experiment.prepared.preparation.inputs(self.at(np.transpose(self.ends)))
        except ValueError:  # A plugin such as Log refuses what lies beyond the data.
            self.ends = [plots.ends(each) for each in values]
        others = self._typical.shape[1] > len(columns)
        self.remark = "The other columns are held at their typical values." * others

    def at(self, points: np.ndarray) -> pd.DataFrame:
        frame = self._typical.iloc[np.zeros(len(points), int)].reset_index(drop=True)
        return frame.assign(**dict(zip(self._columns, points.T, strict=True)))


def plane(experiment: Experiment, rows: dict[str, Rows], axes: list[str]) -> InputPlane:
    """The plane of two columns of the table, in their own units, or of `COMPONENTS`."""
    if tuple(axes) == COMPONENTS:
        return _principal_plane(experiment, rows)
    cut, prepare = Slice(experiment, rows, axes), experiment.prepared.preparation.inputs
    drawn = [plots.axis(name, *ends) for name, ends in zip(axes, cut.ends, strict=True)]
    return InputPlane(drawn, cut.places, lambda points: prepare(cut.at(points)), cut.remark)


def turned_to_variance(directions: np.ndarray, centred: np.ndarray, rounds: int = 12) -> float:
    """Turn two `directions` in place to where the rows vary most, and return their share of that.

    It is subspace iteration from where they were, so a picture that follows them never flips.
    """
    for _ in range(rounds):
        turned, lengths = np.linalg.qr(centred.T @ (centred @ directions) + 1e-9 * directions)
        directions[:] = turned * np.where(lengths.diagonal() < 0, -1, 1)
    return float(((centred @ directions) ** 2).sum() / max(float((centred**2).sum()), 1e-30))


def _principal_plane(experiment: Experiment, rows: dict[str, Rows]) -> InputPlane:
    """The plane in which the prepared training rows vary most. Two inputs are their own."""
    x = next(iter(rows.values())).x.astype(float)
    names, remark = experiment.prepared.preparation.input_names, ""
    mean, directions = np.zeros(x.shape[1]), np.eye(2, x.shape[1])
    if x.shape[1] > 2:
        mean, names = x.mean(axis=0), list(COMPONENTS)
        found, shares = principal_axes(x - mean)
        directions[: len(found)], share = found[:2], shares[:2].sum()
        remark = f"This plane holds {share:.0%} of the inputs' variance. The rows lie off it."
    places = {part: (each.x - mean) @ directions.T for part, each in rows.items()}
    values = np.concatenate(list(places.values())).T
    named = zip([*names, ""], values, strict=False)
    axes = [plots.axis(name, *plots.ends(each, margin=_MARGIN)) for name, each in named]
    return InputPlane(axes, places, lambda points: mean + points @ directions, remark)
