"""Data augmentation: plugins that change training rows, but not validation or predictions."""

from dataclasses import replace
from typing import Self

import numpy as np

from nblab.data.messages import listed
from nblab.data.plugins.plugin import Plugin, State
from nblab.data.splitting.stratified import class_codes, random_for
from nblab.data.tables.conversion import no_such_column
from nblab.data.tables.feature_table import FeatureTable, Side
from nblab.data.tables.statistics import deviations, means
from nblab.options import Option


class Balance(Plugin):
    """Gives every class as many training rows, after the validation rows are set aside.

    The classes are the target's, or those of `columns`.
    """

    method = Option(
        "repeat",
        choices=("repeat", "drop"),
        help="Repeat rows of the smaller classes, or drop rows of the larger ones.",
    )

    def fit(self, table: FeatureTable) -> tuple[Self, FeatureTable]:
        part = self._classes(table)
        classes = class_codes(part)
        if classes is None:
            raise ValueError(
                f"Balance needs classes, but {listed(part.names)} holds quantities. "
                "Name a column of classes with columns=."
            )
        usable = table.training & table.ready & ~np.isnan(part.values).any(axis=1)
        members = [np.flatnonzero(usable & (classes == c)) for c in np.unique(classes[usable])]
        size = (max if self.method == "repeat" else min)(map(len, members), default=0)
        random = random_for("balance", table.setting.seed)
        repeats = np.ones(len(table), np.intp)
        for rows in members:
            each, extra = divmod(size, len(rows))
            repeats[rows] = each
            repeats[random.choice(rows, extra, replace=False)] += 1
        fitted = self.copy()
        fitted.state = {}
        return fitted, replace(table, repeats=repeats)

    def _classes(self, table: FeatureTable) -> Side:
        if self.columns is None:
            if table.actual is None:
                raise ValueError("Balance needs a target, or a column of classes in columns=.")
            return table.actual
        both = table.inputs if table.actual is None else table.inputs.beside(table.actual)
        names = [table.setting.name(key) for key in self.columns]
        for name in set(names) - set(both.names):
            raise no_such_column("Balance", name, both.names)
        return both.pick(names)


class Noise(Plugin):
    """Adds Gaussian noise to the inputs of the training rows, drawn once from the seed."""

    amplitude = Option(
        0.1, range=(0, None), help="The noise's standard deviation, as a share of the column's."
    )

    def study(self, part: Side, table: FeatureTable) -> State:
        values = table.training_values(part)
        return {"deviation": self.amplitude * deviations(values, means(values))}

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        if not table.training.any():
            return part
        # The names are part of the seed so that two Noise plugins do not draw the same numbers.
        random = random_for(f"noise on {part.names[0]}", table.setting.seed)
        values = part.values.astype(np.float64)
        shape = (int(table.training.sum()), values.shape[1])
        values[table.training] += random.standard_normal(shape) * state["deviation"]
        return part.with_values(values)
