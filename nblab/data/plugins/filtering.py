"""Plugins that leave out columns or rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from nblab.data.plugins.apply import a_function, with_function_names
from nblab.data.plugins.plugin import Columns, Plugin, State, column_list
from nblab.data.tables.cell_encoding import plain_label
from nblab.data.tables.conversion import no_such_column
from nblab.data.tables.feature_table import Array, FeatureTable, Side
from nblab.options import Option


class Select(Plugin):
    """Keeps the named inputs, or with `drop=True` all but those. Targets stay."""

    columns: Option[Columns] = Option(
        None, convert=column_list, help="The inputs to keep or drop, by name or position."
    )
    drop = Option(False, keyword_only=True, help="Drop the named columns and keep the rest.")

    kinds = ("number", "category", "date")
    learns = False

    def chosen(self, table: FeatureTable) -> list[Side]:
        if self.columns is None:
            return []
        inputs, targets = table.inputs, table.targets.names if table.targets else []
        wanted = [table.setting.name(key) for key in self.columns]
        known = {name for c in inputs.columns for name in (c.name, *c.origins)}
        for name in wanted:
            if name in targets and name not in known and self.drop:
                raise ValueError(f"Select cannot drop the target {name!r}. Use data.choose.")
            if name not in known and name not in table.setting.header:
                raise no_such_column("Select", name, inputs.names)
            if name not in known and name not in targets and not self.drop:
                raise ValueError(f"Select names the column {name!r}, but it is not an input here.")
        named = set(wanted)
        leaving = inputs.where(lambda column: column.is_among(named) == self.drop)
        return [leaving] if leaving.columns else []

    def study(self, part: Side, table: FeatureTable) -> State:
        return {}

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        return part.pick([])


def _labels(value: Any) -> tuple[Any, ...]:
    several = np.iterable(value) and not isinstance(value, str)
    return tuple(plain_label(label) for label in (value if several else [value]))


class Filter(Plugin):
    """Keeps the rows that meet a condition, for training and for scoring.

    Give a function from a DataFrame to one truth value a row, or bounds or values for `columns`.
    A gap is not out of bounds. `predict` still answers for every row.

    >>> from nblab.data import Data
    >>> (Data({"age": [9, 30, 41]}) | Filter(columns="age", low=18)).preview().index.tolist()
    [1, 2]
    """

    where: Option[Callable[..., Any] | None] = Option(
        None, convert=a_function, help="A function such as `lambda rows: rows.age >= 18`."
    )
    low: Option[float | None] = Option(
        None, kind=float, keyword_only=True, help="The smallest value to keep."
    )
    high: Option[float | None] = Option(
        None, kind=float, keyword_only=True, help="The largest value to keep."
    )
    keep: Option[tuple[Any, ...] | None] = Option(
        None, convert=_labels, keyword_only=True, help="The only values to keep."
    )

    learns = False

    def check(self) -> None:
        if self.keep is not None and not self.columns:
            raise ValueError("Filter's keep= needs columns=, to say where to look for the values.")

    def fit(self, table: FeatureTable) -> tuple[Self, FeatureTable]:
        fitted = self.copy()
        fitted.state = {}
        kept = fitted.transform(table)
        if not len(kept):
            raise ValueError(f"{self!r} keeps none of the {len(table):,} rows. Loosen it.")
        return fitted, kept

    def transform(self, table: FeatureTable) -> FeatureTable:
        frame = table.frame()
        if table.source is not None:
            spare = table.source.rename(columns=str)
            spare = spare.loc[:, ~spare.columns.isin(frame.columns)].iloc[table.index]
            frame = pd.concat([frame, spare.set_axis(frame.index)], axis=1)
        if self.columns is None:
            names = [c.name for s in table.sides() for c in s.columns if c.kind == "number"]
        else:
            names = [table.setting.name(key) for key in self.columns]
        kept = np.ones(len(table), bool) if self.where is None else self._asked(self.where, frame)
        for name in names:
            if name not in frame:
                raise no_such_column("Filter", name, list(frame.columns))
            kept &= self._allowed(frame[name])
        return table.take(kept)

    def _asked(self, where: Callable[..., Any], frame: pd.DataFrame) -> Array:
        answer = where(frame)
        if isinstance(answer, pd.Series) and answer.dtype.kind == "b":
            answer = answer.fillna(False).astype(bool)
        kept = np.array(answer)
        if kept.dtype != bool or kept.shape != (len(frame),):
            raise ValueError(
                f"Filter's function must give True or False for each of the {len(frame):,} rows, "
                f"but it gave {kept.dtype} of shape {kept.shape}."
            )
        return kept

    def _allowed(self, cells: "pd.Series[Any]") -> Array:
        allowed = np.ones(len(cells), bool) if self.keep is None else cells.isin(self.keep)
        if self.low is None and self.high is None:
            return np.asarray(allowed)
        if cells.dtype.kind not in "fiu":
            raise ValueError(
                f"Filter's low and high need numbers, but {cells.name!r} holds {cells.dtype}. "
                "Use keep=, or a function."
            )
        values = cells.to_numpy(np.float64, na_value=np.nan)
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        return np.asarray(allowed & ~((values < low) | (values > high)))

    def __repr__(self) -> str:
        return with_function_names(super().__repr__(), self.where)
