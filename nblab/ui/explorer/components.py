"""Principal components of the number columns, to see many of them in one plane."""

from functools import cached_property

import numpy as np
import pandas as pd

from nblab.data.plugins.projection import principal_axes
from nblab.ui.explorer.plot_columns import PlotColumn, Positions

MOST_COLUMNS = 1_000


class Components:
    """Found from the rows in `sample`, with columns standardized and gaps set to the mean."""

    def __init__(self, columns: list[PlotColumn], sample: Positions) -> None:
        seen = pd.DataFrame({c: c.shares[sample] for c in columns[:MOST_COLUMNS]}, dtype=float)
        seen = seen.loc[:, seen.max() > seen.min()]
        self.columns: list[PlotColumn] = [column for column in columns if column in seen.columns]
        self._means, deviations = seen.mean().to_numpy(), seen.std().to_numpy()
        standard = np.nan_to_num((seen.to_numpy() - self._means) / deviations)
        self.shares = np.zeros(0)
        """Each component's share of the variance, largest first."""
        if self.columns:
            axes, self.shares = principal_axes(standard)
            self._weights = (axes / deviations).T

    @cached_property
    def plane(self) -> tuple[PlotColumn, PlotColumn]:
        """The first two components, for every row of the table."""
        scores = np.zeros((2, len(self.columns[0].series)), np.float32)
        weights = self._weights[:, :2].astype(np.float32)
        for column, mean, pair in zip(self.columns, self._means, weights, strict=True):
            centred = column.shares - np.float32(mean)
            if column.gaps:
                centred[np.isnan(centred)] = 0
            scores[0] += pair[0] * centred
            scores[1] += pair[1] * centred
        first, second = (
            PlotColumn(pd.Series(scores[i], name=f"component {i + 1}", copy=False), i)
            for i in range(2)
        )
        return first, second

    def __repr__(self) -> str:
        return f"<Components of {len(self.columns):,} columns>"
