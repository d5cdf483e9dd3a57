"""What preparation reads of a `Data`, which itself calls on preparation."""

from collections.abc import Hashable, Sized
from typing import Protocol

import pandas as pd

from nblab.data.plugins import Plugin
from nblab.data.protocols import Origin
from nblab.data.tables.column_formats import ColumnFormats
from nblab.data.tables.conversion import Arrays


class RawData(Sized, Protocol):
    held: pd.DataFrame | Arrays
    header: list[Hashable]
    inputs: list[Hashable]
    targets: list[Hashable]
    plugins: tuple[Plugin, ...]
    source: Origin | None
    scale: str | None
    sequences: str | int | None
    inputs_were_chosen: bool
    named: bool
    flat: bool
    one_scale: bool
    row_shape: tuple[int, ...] | None
    named_shapes: dict[str, tuple[int, ...]] | None

    def column_formats(self) -> ColumnFormats: ...
