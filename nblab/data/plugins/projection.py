"""Fewer columns that keep most of what varies."""

import numpy as np

from nblab.data.plugins.plugin import Plugin, State
from nblab.data.tables.feature_table import Array, ColumnInfo, FeatureTable, Side
from nblab.data.tables.statistics import means
from nblab.options import Option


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
        centred = np.nan_to_num(values - mean)
        # A tall table has the same axes as the small triangle of its QR decomposition.
        _, lengths, axes = np.linalg.svd(np.linalg.qr(centred, mode="r"), full_matrices=False)
        axes = axes[: self.components]
        # The sign of an axis is arbitrary: fix it, so that every machine agrees.
        largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
        explained = lengths[: self.components] ** 2 / max((lengths**2).sum(), 1e-300)
        return {"mean": mean, "axes": axes * np.sign(largest), "explained": explained}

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
