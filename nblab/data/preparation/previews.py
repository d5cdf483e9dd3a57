"""Previews of what preparation will do, computed on a bounded sample of the rows."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from nblab.data.plugins import OneHot, Plugin, Select
from nblab.data.plugins.categories import ALL_KEPT
from nblab.data.preparation import automatic, diagnostics
from nblab.data.preparation.fitting import Fitting
from nblab.data.preparation.raw_data import RawData
from nblab.data.preparation.requirements import UNBOUNDED, Requirements
from nblab.data.splitting.stratified import random_for
from nblab.data.tables.conversion import take
from nblab.data.tables.feature_table import Array
from nblab.data.tables.row_errors import rows_are
from nblab.data.tables.rows import labelled_rows, on_missing_targets

_ROWS = 20_000


def preview(data: RawData, upto: int | None, rows: int) -> pd.DataFrame:
    sample, positions = _sample(data, rows)
    with rows_are(positions):
        fitting = Fitting(sample, 0, 0, Requirements())
        fitting.layout = replace(fitting.layout, scale=False)  # Only the user's chain is shown.
        fitting.run(data.plugins[:upto])
    table = fitting.table
    repeats = np.where(table.ready, 1 if table.repeats is None else table.repeats, 0)
    frame = table.take(np.repeat(np.arange(len(table)), repeats)).frame()
    return frame.set_axis(positions[frame.index])


def whole_chain(data: RawData, classes: bool) -> list[Plugin]:
    chain = []
    for fitted in _fitted(data, classes).chain:
        chain.append(fitted.copy())
        chain[-1].automatic = fitted.automatic
    return chain


def treatment(data: RawData, frame: pd.DataFrame, classes: bool) -> pd.DataFrame:
    fitting = _fitted(data, classes)
    names = list(map(str, data.header))
    steps: dict[str, list[str]] = {name: [] for name in names}
    gaps = dict(zip(names, frame.isna().sum().tolist(), strict=True))
    for plugin, touched in zip(fitting.chain, fitting.touched, strict=True):
        step = type(plugin).__name__
        for name in touched:
            if not (
                plugin.automatic and (step == "Select" or (step == "Impute" and not gaps[name]))
            ):
                steps[name].append("dropped by Select" if isinstance(plugin, Select) else step)
    made: dict[str, list[str]] = {name: [] for name in names}
    for side in fitting.table.sides():
        for column in side.columns:
            for name in column.origins:
                made[name].append(column.name)
    layout = fitting.layout
    roles = dict.fromkeys(layout.inputs, "input") | dict.fromkeys(layout.targets, "target")
    rows = []
    for name in names:
        said = ", ".join(steps[name]) or "as it is"
        if name in fitting.left_out:
            said = f"left out: {fitting.left_out[name]}"
        elif name not in roles:
            said = "not chosen"
        elif not made[name] and "dropped by Select" not in said:
            said = "left out: nothing in it recurs often enough"
        role = roles[name] if made[name] else "unused"
        rows.append((role, layout.kinds[name], gaps[name], said, made[name]))
    index = pd.Index(data.header, name="column", tupleize_cols=False)
    return pd.DataFrame(rows, index, ["role", "kind", "gaps", "treatment", "becomes"])


def notes_on(data: RawData) -> list[str]:
    """The notes that need no net, and run none of the user's plugins."""
    said = diagnostics.on_the_file(data.source)
    try:
        fitting = Fitting(data, 0, 0, Requirements())
    except ValueError:  # An experiment will refuse it, and say why.
        return said
    table, left_out = fitting.table, fitting.find_identifiers()
    texts = automatic.texts_among(table.inputs) & left_out.keys()
    said += diagnostics.on_identifiers({n: why for n, why in left_out.items() if n not in texts})
    said += [*diagnostics.on_free_text(sorted(texts)), *fitting.notes]
    if unlabelled := int((~labelled_rows(table)).sum()):
        said.append(on_missing_targets(unlabelled, len(data), fitting.layout.targets))
    if not data.plugins:
        text = [column for column in table.inputs.columns if len(column.labels) > ALL_KEPT]
        coder = OneHot(columns=[column.name for column in text if column.name not in left_out])
        coded = coder.fit(replace(table, training=table.ready))[0]
        said += diagnostics.on_rare_categories(table, table.index, [coded])
    return said + diagnostics.on_outliers(data, table, None, list(left_out))


def _fitted(data: RawData, classes: bool) -> Fitting:
    sample, positions = _sample(data, _ROWS)
    with rows_are(positions):
        fitting = Fitting(sample, 0, 0, Requirements(classes, (0, 1) if classes else UNBOUNDED))
        fitting.run(data.plugins)
        fitting.finish()
    return fitting


def _sample(data: RawData, rows: int) -> tuple[RawData, Array]:
    """The start of a series, or rows from all over any other table, with their positions."""
    if len(data) <= rows:
        return data, np.arange(len(data))
    if data.sequences is not None or any(plugin.series for plugin in data.plugins):
        positions = np.arange(rows)
    else:
        positions = np.sort(random_for("preview", 0).choice(len(data), rows, replace=False))
    sample = copy.copy(data)
    sample.held = take(data.held, positions)
    return sample, positions
