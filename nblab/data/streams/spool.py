"""Copies a front-to-back source to a temporary file, once, so that it can be read in any order.

No buffer that fits in memory can shuffle a large file sorted by class; this can. It also fixes
each row's position, so that a validation row cannot come back as a training row.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from io import BufferedRandom
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.streams.generators import refuse_other_columns
from nblab.data.streams.stores import Chunk, FileArray, Store, gather
from nblab.data.tables import conversion
from nblab.data.tables.cell_encoding import from_frame, kind_of
from nblab.data.tables.conversion import Arrays, Coded
from nblab.data.tables.feature_table import Array, ColumnInfo, Kind, Role, Side, decode
from nblab.data.tables.row_errors import rows_are

MOST_LABELS = 50_000
"""For each column of text. An input's further labels count as gaps; so many are identifiers."""


class Spooled:
    """Some columns of every row as one matrix on disk, with each label as a number."""

    def __init__(self, role: Role, first: pd.DataFrame | Array, file: BufferedRandom) -> None:
        self.role, self.file = role, file
        self.kinds: dict[str, Kind] = {}
        self.labels: dict[str, dict[Any, int]] = {}
        if isinstance(first, pd.DataFrame):
            self.kinds = {str(key): kind_of(first[key], role) for key in first.columns}
            small = all(dtype == np.float32 for dtype in first.dtypes)
            self.undecided = {str(key) for key in first.columns if first[key].isna().all()}
        else:
            small = first.dtype == np.float32
        self.dtype = np.dtype(np.float32 if small else np.float64)
        self.width = first.shape[1]

    def write(self, chunk: pd.DataFrame | Array) -> None:
        values = self._numbered(chunk) if isinstance(chunk, pd.DataFrame) else chunk
        self.file.write(np.ascontiguousarray(values, self.dtype).data)

    def finish(self, rows: int) -> None:
        self.file.flush()
        self.array = FileArray(self.file, 0, (rows, self.width), self.dtype)
        self.columns = tuple(
            ColumnInfo(name, (name,), kind, tuple(self.labels.get(name, ())))
            for name, kind in self.kinds.items()
        )

    def read(self, positions: Array) -> Array:
        return gather(self.array, positions)

    def side(self, positions: Array) -> Side:
        return Side(self.role, self.columns, self.read(positions))

    def _numbered(self, chunk: pd.DataFrame) -> Array:
        for key in [key for key in chunk.columns.tolist() if str(key) in self.undecided]:
            # A column that begins with nothing but gaps shows its kind later.
            if chunk[key].notna().any():
                self.kinds[str(key)] = kind_of(chunk[key], self.role)
                self.undecided.remove(str(key))
        side: Side = from_frame(self.role, chunk, list(self.kinds), self.kinds)
        for place, column in enumerate(side.columns):
            if column.labels:
                known = self.labels.setdefault(column.name, {})
                numbers = [self._number(label, known, column.name) for label in column.labels]
                side.values[:, place] = decode(side.values[:, place], numbers)
        return side.values

    def _number(self, label: Any, known: dict[Any, int], name: str) -> float:
        if label in known or len(known) < MOST_LABELS:
            return float(known.setdefault(label, len(known)))
        if self.role == "targets":
            raise ValueError(
                f"The target {name!r} has more than {MOST_LABELS:,} different labels: too many to "
                "be classes. Choose another target."
            )
        return np.nan


class SpoolStore(Store):
    """Every row of `source`. The files have no name, and vanish with this object or the process."""

    def __init__(self, source: Iterator[Chunk], target: Any, folder: str | Path | None) -> None:
        first = next(source, None)
        if first is None:
            raise ValueError(
                "The stream has no rows. A generator object can be read only once: pass its "
                "function instead."
            )
        self.flat = isinstance(first, Arrays) and first.y is not None and first.y.ndim == 1
        self.row_shape = first.row_shape if isinstance(first, Arrays) else None
        self.named = isinstance(first, pd.DataFrame)
        self.header: list[Any] = list(first.columns) if isinstance(first, pd.DataFrame) else []
        wanted = self.named and target is not None
        self.targets = conversion.find_columns(self.header, target, "target") if wanted else []
        x, y = self._sides(first)
        self._text_targets = not self.named and isinstance(y, pd.DataFrame)
        folder = folder or scratch_folder()
        with ExitStack() as on_failure:
            files = [on_failure.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in "xy"]
            self.x = Spooled("inputs", x, files[0])
            self.y = Spooled("targets", y, files[1])
            self._copy(first, source, room=shutil.disk_usage(folder).free // 2, folder=folder)
            on_failure.pop_all()
        self.width = self.x.width + self.y.width

    def _copy(self, first: Chunk, rest: Iterator[Chunk], room: int, folder: str | Path) -> None:
        self.rows = 0
        for chunk in chain([first], rest):
            refuse_other_columns(first, chunk)
            with rows_are(range(self.rows, self.rows + len(chunk))):
                for spooled, part in zip((self.x, self.y), self._sides(chunk), strict=True):
                    spooled.write(part)
            self.rows += len(chunk)
            if self.x.file.tell() + self.y.file.tell() > room:
                raise ValueError(
                    f"The stream's first {self.rows:,} rows fill half the free space in {folder}. "
                    "Pass folder= for a larger disk, or rows= if the generator never ends."
                )
        self.x.finish(self.rows)
        self.y.finish(self.rows)

    def _sides(self, chunk: Chunk) -> tuple[pd.DataFrame | Array, pd.DataFrame | Array]:
        if isinstance(chunk, pd.DataFrame):
            return chunk.drop(columns=self.targets), chunk[self.targets]
        if chunk.y is None:
            return chunk.x, chunk.x[:, :0]
        numeric = chunk.y.dtype.kind in "fiu"
        return chunk.x, conversion.as_matrix(chunk.y) if numeric else conversion.target_frame(
            chunk.y
        )

    def read(self, positions: Array) -> Chunk:
        if not self.named:
            return Arrays(self.x.read(positions), self.read_targets(positions))
        frame = pd.concat([self.x.side(positions).frame(), self.y.side(positions).frame()], axis=1)
        return frame[list(map(str, self.header))].set_axis(self.header, axis=1)

    def read_coded(self, positions: Array) -> Chunk | Coded:
        if not self.named:
            return self.read(positions)
        return Coded(self.x.side(positions), self.y.side(positions))

    def read_targets(self, positions: Array) -> Array | None:
        if not self.y.width:
            return None
        text = self._text_targets
        y = self.y.side(positions).frame().to_numpy(object) if text else self.y.read(positions)
        return y[:, 0] if self.flat else y


def scratch_folder() -> str:
    """The system's temporary folder, except that /tmp is often memory and /var/tmp never is."""
    usual = tempfile.gettempdir()
    return "/var/tmp" if usual == "/tmp" and os.access("/var/tmp", os.W_OK) else usual  # noqa: S108
