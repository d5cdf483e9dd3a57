"""What a net asks of its data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from nblab.data.messages import listed
from nblab.data.tables.feature_table import Side
from nblab.data.tables.named_arrays import array_of

Range = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)


class OutputRequirement(NamedTuple):
    """An output layer: whether it picks a class, its range, and its size if the user gave one."""

    classes: bool
    range: Range
    size: int | None


@dataclass(frozen=True)
class Requirements:
    classes: bool = False
    output_range: Range = UNBOUNDED
    outputs: int | None = None
    per_target: Mapping[str, tuple[bool, Range, int | None]] | None = None
    """In place of the three above, for a net with an output layer for each named target."""
    input_range: Range | None = None
    ordered: bool = False
    """Whether the net has memory, so that the rows are a series."""
    tokens: tuple[tuple[str, ...], ...] = ()
    """For each Input that leads into an Embedding, the columns that it names, if any."""
    steps: bool = False
    """Whether the net can give an answer at every step."""
    one_source: bool = False
    """Whether the validation data is another sample of the same stream."""

    def check(self, targets: tuple[str, ...]) -> None:
        names = set(map(array_of, targets))
        if self.per_target is not None and names != set(self.per_target):
            raise ValueError(
                f"The net's outputs are {listed(self.per_target)}, but the data's targets are "
                f"{listed(sorted(names))}. Name one output layer after each target."
            )

    def layers(self, targets: Side | None) -> list[tuple[OutputRequirement, Side]]:
        """Each output layer, with its own targets."""
        if targets is None:
            return []
        if self.per_target is None:
            return [(OutputRequirement(self.classes, self.output_range, self.outputs), targets)]
        owners = [array_of(column.origins[0]) for column in targets.columns]
        owned = list(zip(targets.names, owners, strict=True))
        return [
            (
                OutputRequirement(*output),
                targets.pick([column for column, owner in owned if owner == name]),
            )
            for name, output in self.per_target.items()
        ]
