"""Warnings about a choice of inputs and target that would make a net look better than it is."""

from nblab.data.target_leakage import GIVEAWAY, foresight, warning
from nblab.ui.explorer.plot_columns import PlotColumn, Positions

IMBALANCE = 4
"""How many times commoner than the rarest class the commonest must be to get a warning."""


def warnings_for(
    inputs: list[PlotColumn], targets: list[PlotColumn], sample: Positions
) -> list[str]:
    lines = []
    for target in targets:
        lines += _imbalance(target)
        # A lone input that fixes the target is a curve to fit, which is no mistake.
        leaks = [c.name for c in inputs if len(inputs) > 1 and _gives_away(c, target, sample)]
        lines += [warning(leaks, target.name)] if leaks else []
    return lines


def _imbalance(target: PlotColumn) -> list[str]:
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


def _gives_away(column: PlotColumn, target: PlotColumn, sample: Positions) -> bool:
    known, wanted = column.values[sample], target.values[sample]
    classes = target.is_text or target.has_classes
    return foresight(known, wanted, text=column.is_text, classes=classes) > GIVEAWAY
