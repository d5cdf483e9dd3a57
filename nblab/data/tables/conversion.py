"""Converts the arrays, lists, dicts and frames that users pass to a DataFrame or `Arrays`."""

import difflib
import os
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from nblab.data.messages import listed
from nblab.data.protocols import ConvertsToPandas, SparseMatrix
from nblab.data.tables.feature_table import Array, Side, repeated, rows_of
from nblab.data.tables.named_arrays import array_of, as_columns, has_arrays


@dataclass(frozen=True)
class Arrays:
    """Columns with no names: `x` is (rows, inputs) of floats, `y` is (rows,) or (rows, targets)."""

    x: Array
    y: Array | None = None
    row_shape: tuple[int, ...] | None = None
    """The shape each row of `x` had before it was laid out flat, if a generator gave it so."""

    @property
    def inputs(self) -> list[str]:
        return input_names(self.x.shape[1])

    @property
    def targets(self) -> list[str]:
        return [] if self.y is None else target_names(self.y)

    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.x, columns=self.inputs)
        return frame if self.y is None else pd.concat([frame, target_frame(self.y)], axis=1)

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"<Arrays: x {self.x.shape}, y {None if self.y is None else self.y.shape}>"


@dataclass(frozen=True)
class Coded:
    """Named columns whose labels and dates are numbers already, as a stream stores them."""

    inputs: Side
    targets: Side

    def __len__(self) -> int:
        return len(self.inputs.values)


Held = TypeVar("Held", bound=pd.DataFrame | Arrays | Coded)


def take(held: Held, rows: slice | Array) -> Held:
    taken: Any
    if isinstance(held, Arrays):
        taken = Arrays(rows_of(held.x, rows), None if held.y is None else rows_of(held.y, rows))
    elif isinstance(held, Coded):
        taken = Coded(
            *(s.with_values(rows_of(s.values, rows)) for s in (held.inputs, held.targets))
        )
    else:
        taken = held.iloc[rows]
    return cast(Held, taken)


def input_names(count: int) -> list[str]:
    return [f"x{place}" for place in range(count)]


def target_names(y: Array) -> list[str]:
    return ["y"] if y.shape[1:] in ((), (1,)) else [f"y{place}" for place in range(y.shape[1])]


def target_frame(y: Array) -> pd.DataFrame:
    return pd.DataFrame(y, columns=target_names(y)).infer_objects()


def as_array(values: Any, what: str) -> Array:
    """An array of at least one dimension, in which numbers beside text are still numbers."""
    if isinstance(values, str | bytes | os.PathLike):
        raise ValueError(
            f"{what} must be an array or a DataFrame, but it is {values!r:.60}. "
            "To open a file, use nl.read."
        )
    if issubclass(type(values), SparseMatrix):
        values = values.toarray()
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise _ragged(values, what) from None
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.array(values, dtype=object)
    if array.ndim == 0 and array.dtype.kind == "O":
        raise ValueError(
            f"{what} must be an array or a DataFrame, but it is a {type(values).__name__}. "
            "To train on a generator, use nl.Stream; to predict, pass its rows a block at a time."
        )
    return np.atleast_1d(array)


def _shape(row: Any) -> tuple[int, ...] | None:
    try:
        return tuple(np.shape(row))
    except ValueError:
        return None


def _ragged(rows: Any, what: str) -> ValueError:
    shapes = list(map(_shape, rows))
    usual = Counter(shapes).most_common(1)[0][0]
    row = next(place for place, shape in enumerate(shapes) if shape != usual or shape is None)

    def size(shape: tuple[int, ...] | None) -> str:
        return "parts of different lengths" if shape is None else " × ".join(map(str, shape or [1]))

    most = "" if usual is None else f", where most have {size(usual)}"
    return ValueError(
        f"The rows of {what} must all be equally long, but row {row:,} (counting from 0) has "
        f"{size(shapes[row])}{most}."
    )


def as_matrix(array: Array) -> Array:
    """As (rows, columns): a 1-D array is one column, and an image is flattened."""
    return array.reshape(len(array), int(np.prod(array.shape[1:])))


def as_floats(matrix: Array, *, copy: bool = False) -> Array:
    """float32 if that loses nothing, else float64."""
    kind = np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64
    return matrix.astype(kind, order="C", copy=copy)


def is_numeric(array: Array) -> bool:
    return array.dtype.kind in "fiub"


def in_pandas(rows: Any) -> Any:
    """The DataFrame or Series for a table or column of Polars or Arrow. Anything else is itself."""
    if not issubclass(type(rows), ConvertsToPandas):
        return rows
    converted = rows.to_pandas()
    unnamed = isinstance(converted, pd.Series) and not converted.name
    return converted.rename(None) if unnamed else converted


def _refuse_unequal_columns(columns: Mapping[Any, Any]) -> None:
    lengths = {
        name: len(each) for name, each in columns.items() if isinstance(each, list | np.ndarray)
    }
    for name in (name for name in lengths if lengths[name] != max(lengths.values())):
        raise ValueError(
            f"Column {name!r} has {lengths[name]:,} values, but the longest has "
            f"{max(lengths.values()):,}. Give each column one value a row."
        )


def as_frame(rows: Any) -> pd.DataFrame | None:
    """A DataFrame if the rows come with names for their columns, else None."""
    if isinstance(rows := in_pandas(rows), pd.DataFrame):
        frame = rows
    elif isinstance(rows, pd.Series):
        frame = rows.to_frame("x0" if rows.name is None else rows.name)
    elif isinstance(rows, Mapping) and has_arrays(rows):
        frame = as_columns(rows)
    elif isinstance(rows, Mapping):
        one_row = all(np.ndim(value) == 0 for value in rows.values())
        _refuse_unequal_columns(rows)
        frame = pd.DataFrame([rows] if one_row else dict(rows))
    elif isinstance(rows, np.ndarray) and rows.dtype.names:
        frame = pd.DataFrame(rows)
    elif isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping):
        frame = pd.DataFrame(list(rows))
    else:
        return None
    if twice := repeated(map(str, frame.columns)):
        raise ValueError(
            f"Columns are matched by name, but more than one is called {listed(twice)}. "
            "Rename them."
        )
    return frame


def with_targets(frame: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, list[Hashable]]:
    """The inputs with their targets added, and the targets' names."""
    if (converted := in_pandas(y)) is not y:  # It has no index, so rows are paired in order.
        refuse_unequal(len(frame), len(converted))
        y = converted.set_axis(frame.index)
    if isinstance(y, pd.Series):
        y = y.to_frame("y" if y.name is None else y.name)
    targets = as_frame(y)
    if targets is None:
        targets = target_frame(as_targets(y, len(frame)))
    else:
        refuse_unequal(len(frame), len(targets))
        if isinstance(y, pd.DataFrame) and not targets.index.equals(frame.index):
            raise ValueError(
                "x and y have different indexes, so it is unclear which rows belong together. "
                "Pass y.loc[x.index] to pair them by label, or y.to_numpy() to pair them in order."
            )
    if both := repeated(map(str, [*frame.columns, *targets.columns])):
        raise ValueError(
            f"Column {listed(both)} is in both x and y, so the net would be given the answer. "
            "Drop it from x, or rename one of them."
        )
    return pd.concat([frame, targets.set_axis(frame.index)], axis=1), list(targets.columns)


def one_table(x: Any, y: Any) -> tuple[pd.DataFrame, list[Hashable]]:
    """Inputs and targets of any form in one table, and the targets' names."""
    if (frame := as_frame(x)) is None:
        matrix = as_matrix(as_array(x, "x"))
        frame = pd.DataFrame(matrix, columns=input_names(matrix.shape[1])).infer_objects()
    return (frame, []) if y is None else with_targets(frame, y)


def as_targets(y: Any, rows: int) -> Array:
    array = as_array(y, "y")
    refuse_unequal(rows, len(array))
    return array if array.ndim == 1 else as_matrix(array)


def refuse_unequal(inputs: int, targets: int) -> None:
    if inputs != targets:
        raise ValueError(f"x has {inputs:,} rows but y has {targets:,}. Give one target a row.")


def find_columns(header: Sequence[Hashable], wanted: Any, what: str) -> list[Hashable]:
    """The columns meant by a name, a position, a slice or a list. A name wins over a position.

    >>> find_columns(["a", "b", "c"], ["b", -1], "inputs")
    ['b', 'c']
    """
    if isinstance(wanted, slice):
        return list(header[wanted])
    by_name = {str(name): name for name in header}
    several = pd.api.types.is_list_like(wanted) and str(wanted) not in by_name
    found = []
    for key in wanted if several else [wanted]:
        whole = isinstance(key, int | np.integer) and not isinstance(key, bool)
        if str(key) in by_name:
            found.append(by_name[str(key)])
        elif whole and -len(header) <= key < len(header):
            found.append(header[key])
        elif cells := [name for name in header if array_of(str(name)) == key]:
            found += cells
        else:
            raise no_such_column(what, key, list(by_name))
    return list(dict.fromkeys(found))


def no_such_column(what: str, key: Any, names: Sequence[str]) -> ValueError:
    close = difflib.get_close_matches(str(key), names, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"The columns are {listed(names, 20)}."
    return ValueError(f"{what} names the column {key!r}, but there is none. {advice}")
