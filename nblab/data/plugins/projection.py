"""Fewer columns that keep most of what varies."""

import numpy as np

from nblab.data.plugins.plugin import Plugin, State
from nblab.data.tables.feature_table import Array, ColumnInfo, FeatureTable, Side
from nblab.data.tables.statistics import means
from nblab.options import Option


def principal_axes(centred: Array) -> tuple[Array, Array]:
    """The directions in which rows vary, as (axes, columns), and each one's share of the variance.

    The largest comes first.

    >>> principal_axes(np.array([[0.0, 3], [0, -3], [1, 0], [-1, 0]]))[1].round(2).tolist()
    [0.9, 0.1]
    """
    # A tall table has the same axes as the small triangle of its QR decomposition.
    _, lengths, axes = np.linalg.svd(np.linalg.qr(centred, mode="r"), full_matrices=False)
    # The sign of an axis is arbitrary: fix it, so that every machine agrees.
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
    return axes * np.sign(largest), lengths**2 / max((lengths**2).sum(), 1e-300)


class PCA(Plugin):
    """Replaces numeric inputs by their principal components, `pc1`, `pc2` and so on.

    Put `Standardize` before it if the columns have different units. A gap counts as the mean.
    """

    components = Option(2, range=(1, None), help="How many components to keep.")

    def learn(self, values: Array) -> State:
        if self.components > min(values.shape):
            raise ValueError(
                f"PCA cannot find {self.components} components in {values.shape[1]} numeric "
                f"columns of {len(values):,} training rows. Ask for {min(values.shape)} or fewer."
            )
        mean = means(values)
        axes, shares = principal_axes(np.nan_to_num(values - mean))
        kept = slice(self.components)
        return {"mean": mean, "axes": axes[kept].copy(), "explained": shares[kept].copy()}

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        origins = tuple(dict.fromkeys(name for column in part.columns for name in column.origins))
        scaled = all(column.scaled for column in part.columns)
        second = "pc1" in table.inputs.names and "pc1" not in part.names
        of = f"({part.names[0]}, …)" if second else ""
        columns = [
            ColumnInfo(f"pc{k + 1}{of}", origins, scaled=scaled) for k in range(self.components)
        ]
        values = np.nan_to_num(part.values - state["mean"]) @ state["axes"].T
        return Side(part.role, tuple(columns), values)
