"""Warnings about a choice of inputs and target that would make a net look better than it is."""

import numpy as np
import pandas as pd

from nblab.ui.explorer.columns import Column, Positions

IMBALANCE = 4
"""How many times commoner than the rarest class the commonest must be to get a warning."""

GIVEAWAY = 0.98
FEWEST_ROWS = 30


def warnings_for(inputs: list[Column], targets: list[Column], sample: Positions) -> list[str]:
    lines = []
    for target in targets:
        lines += _imbalance(target)
        # A lone input that fixes the target is a curve to fit, which is no mistake.
        leaks = [c for c in inputs if len(inputs) > 1 and foresight(c, target, sample) > GIVEAWAY]
        if leaks:
            names = ", ".join(f"“{column.name}”" for column in leaks[:5])
            more = f" and {len(leaks) - 5} more" if len(leaks) > 5 else ""
            verb = "each give" if len(leaks) > 1 else "gives"
            lines.append(
                f"{names}{more} {verb} away “{target.name}”. Switch off any input that will not "
                "be known when you predict, or the scores will flatter the net."
            )
    return lines


def _imbalance(target: Column) -> list[str]:
    if not target.has_classes:
        return []
    present = [(n, label) for n, label in zip(target.counts, target.labels, strict=True) if n]
    (fewest, rare), (most, common) = min(present), max(present)
    if most < IMBALANCE * fewest:
        return []
    line = (
        f"“{target.name}” is imbalanced: {most:,} rows are “{common}” and only {fewest:,} "
        f"“{rare}”. Always saying “{common}” is right {most / sum(target.counts):.0%} of the "
        "time, so accuracy says little. nl.Balance() evens out the training rows."
    )
    return [line]


def foresight(column: Column, target: Column, sample: Positions) -> float:
    """How well `column` alone foretells `target`: about 0 for not at all, and 1 for exactly.

    Sort the rows by the column and guess each target from the row before. The score is the share
    of a blind guess's error that this saves. Unlike a correlation it needs no straight line, and
    it works for text. `sample` lists the rows to use, in random order, which breaks ties fairly.
    """
    rows = sample[~np.isnan(target.values[sample])]
    # That a value is missing can itself give the target away, so gaps are one more value.
    known = np.nan_to_num(column.values[rows], nan=np.inf)
    order = np.argsort(known, kind="stable")
    known, wanted = known[order], target.values[rows][order]
    # Texts have no order: only rows with the same text are neighbours.
    pairs = known[1:] == known[:-1] if column.is_text else np.ones_like(known[1:], bool)
    if pairs.sum() < max(FEWEST_ROWS, len(rows) / 2) or wanted.min() == wanted.max():
        return 0.0
    if target.is_text or target.has_classes:
        shares = np.unique(wanted, return_counts=True)[1] / len(wanted)
        # Even a perfect column steps from each class to the next once.
        steps = 0 if column.is_text else len(shares) - 1
        misses = max((wanted[1:] != wanted[:-1])[pairs].sum() - steps, 0)
        blind = (1 - shares @ shares) * pairs.sum()
        return float(1 - misses / blind) if pairs.sum() > 5 * steps else 0.0
    ranks = pd.Series(wanted).rank().to_numpy()
    missed = np.mean(np.diff(ranks)[pairs] ** 2)
    return float(1 - missed / (2 * ranks.var()))
