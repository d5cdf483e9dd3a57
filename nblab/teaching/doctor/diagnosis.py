"""What an examination found, as plain values."""

import textwrap
from dataclasses import dataclass, field

import numpy as np

from nblab.teaching.doctor.fixes import Fix

FAULTS = {
    "unscaled inputs": "The inputs are not scaled",
    "unscaled targets": "The targets are not scaled",
    "rate too high": "The learning rate is too high",
    "rate too low": "The learning rate is too low",
    "saturated units": "The units are saturated",
    "dead units": "The units are dead",
    "vanishing gradients": "The gradients vanish",
    "too much decay": "The weight decay is too strong",
    "too little capacity": "The net is too small",
    "stuck": "The run is stuck",
    "overfitting": "The net is overfitting",
    "no better than the baseline": "The net is no better than a guess",
}
"""Each fault's name, and its headline."""

_OTHERS = {
    "healthy": "Nothing is wrong",
    "too early": "It is too early to tell",
    "not examined": "This run cannot be examined",
}


@dataclass(frozen=True, eq=False)
class Curves:
    """A line chart: axis labels, lines shaped (points, 2) by name, and a reference level."""

    across: str
    up: str
    lines: dict[str, np.ndarray]
    level: tuple[str, float]


@dataclass(frozen=True, eq=False)
class Bars:
    """A value for each layer or column. Without `log`, they are shares from 0 to 1."""

    measure: str
    values: dict[str, float]
    log: bool = False


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The `verdict` is one of `FAULTS`, or "healthy", "too early" or "not examined"."""

    verdict: str
    explanation: str
    evidence: dict[str, float] = field(default_factory=dict)
    """Figures by name. A name that ends in "%" has a percentage."""
    chart: Curves | Bars | None = None
    fix: Fix | None = None
    epoch: int = 0
    """How many epochs were finished at the examination."""

    @property
    def fault(self) -> str | None:
        """The verdict, if something is wrong."""
        return self.verdict if self.verdict in FAULTS else None

    @property
    def headline(self) -> str:
        return (FAULTS | _OTHERS)[self.verdict]

    def figures(self) -> dict[str, str]:
        """The evidence, formatted for display.

        >>> Diagnosis("healthy", "", {"dead units %": 12.5, "error": np.inf}).figures()
        {'dead units': '12%', 'error': 'overflow'}
        """
        return {
            name.removesuffix(" %"): f"{value:.0f}%" if name.endswith("%") else written(value)
            for name, value in self.evidence.items()
        }

    def __repr__(self) -> str:
        lines = [f"{self.headline}.", textwrap.fill(self.explanation, 96)]
        lines += [f"  {name}: {figure}" for name, figure in self.figures().items()]
        if self.fix:
            lines += [f"Fix: {self.fix.advice}", textwrap.indent(self.fix.code, "  ")]
        return "\n".join(lines)


def written(value: float) -> str:
    """
    >>> written(0.012345), written(4201.7), written(3e9)
    ('0.0123', '4,202', '3e+09')
    """
    if not np.isfinite(value):
        return "overflow"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
