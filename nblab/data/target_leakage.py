"""Detects target leakage: an input that predicts the target almost perfectly on its own."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.dataset import Data
from nblab.data.paintings import painting_file
from nblab.data.preparation.pipeline import Preparation
from nblab.data.splitting.stratified import random_for
from nblab.data.tables.cell_encoding import from_frame
from nblab.data.tables.feature_table import Array

LEAK_THRESHOLD = 0.98
FEWEST_ROWS = 30
_MOST_ROWS, _MOST_CELLS = 5_000, 2_000_000
_FEW_WHOLE_NUMBERS = 12


def predictive_score(column: Array, target: Array, *, text: bool, classes: bool) -> float:
    """How well `column` alone predicts `target`: about 0 for not at all, and 1 for exactly.

    Sort the rows by the column and guess each target from the row before. The score is the share
    of a blind guess's error that this saves. Unlike a correlation it needs no straight line, and
    it works for `text`, given as codes. The rows come in random order, which breaks ties fairly.
    """
    rows = ~np.isnan(target)
    # That a value is missing can itself give the target away, so gaps are one more value.
    known = np.nan_to_num(column[rows], nan=np.inf)
    order = np.argsort(known, kind="stable")
    known, wanted = known[order], target[rows][order]
    # Texts have no order: only rows with the same text are neighbours.
    pairs = known[1:] == known[:-1] if text else np.ones_like(known[1:], bool)
    if pairs.sum() < max(FEWEST_ROWS, len(known) / 2) or wanted.min() == wanted.max():
        return 0.0
    if classes:
        shares = np.unique(wanted, return_counts=True)[1] / len(wanted)
        # Even a perfect column steps from each class to the next once.
        steps = 0 if text else len(shares) - 1
        misses = max((wanted[1:] != wanted[:-1])[pairs].sum() - steps, 0)
        blind = (1 - shares @ shares) * pairs.sum()
        return float(1 - misses / blind) if pairs.sum() > 5 * steps else 0.0
    ranks = pd.Series(wanted).rank().to_numpy()
    missed = np.mean(np.diff(ranks)[pairs] ** 2)
    return float(1 - missed / (2 * ranks.var()))


def leak_warning(leaks: Sequence[str], target: str) -> str:
    names = ", ".join(f"“{name}”" for name in leaks[:5])
    more = f" and {len(leaks) - 5} more" if len(leaks) > 5 else ""
    return (
        f"{names}{more} {'each give' if len(leaks) > 1 else 'gives'} away “{target}”. Leave out "
        "any input that will not be known when you predict, or the scores will flatter the net."
    )


def leaking_inputs(data: Any, preparation: Preparation) -> list[str]:
    """A warning for each target that leaks into an input. Only tables are checked."""
    layout, frame = preparation.layout, data.held if isinstance(data, Data) else None
    # A lone input that fixes the target is a curve to fit, and a date resembles any smooth series.
    unused = set(layout.unused)
    names = [name for name in layout.inputs if name not in unused and layout.kinds[name] != "date"]
    if not isinstance(frame, pd.DataFrame) or layout.series or len(names) < 2:
        return []
    if painting_file(data):  # Classes that were painted side by side are no leak.
        return []
    count = min(len(frame), _MOST_ROWS, _MOST_CELLS // len(names) // max(1, len(layout.targets)))
    frame = frame.iloc[random_for("preview", 0).choice(len(frame), count, replace=False)]
    inputs = from_frame("inputs", frame, names, layout.kinds)
    targets = from_frame("targets", frame, layout.targets, layout.kinds)

    def leaks(wanted: Array, classes: bool) -> Iterable[str]:
        for column, values in zip(inputs.columns, inputs.values.T, strict=True):
            if (
                predictive_score(values, wanted, text=bool(column.labels), classes=classes)
                > LEAK_THRESHOLD
            ):
                yield column.name

    return [
        leak_warning(found, target.name)
        for target, wanted in zip(targets.columns, targets.values.T, strict=True)
        if (found := list(leaks(wanted, bool(target.labels) or _are_few(wanted))))
    ]


def _are_few(values: Array) -> bool:
    known = values[~np.isnan(values)]
    return bool(len(known) and np.ptp(known) < _FEW_WHOLE_NUMBERS and (known % 1 == 0).all())
