"""A plugin made from any Python function."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import InvalidIndexError

from nblab.data.messages import listed
from nblab.data.plugins.plugin import State, TwoSided
from nblab.data.tables.cell_encoding import from_frame, kind_of
from nblab.data.tables.feature_table import Array, FeatureTable, Side
from nblab.data.tables.row_errors import RowError
from nblab.options import REQUIRED, Option

Function = Callable[..., Any]

_TRIAL_ROWS = 256
_WAYS: dict[str, Callable[[Function, pd.DataFrame], Any]] = {
    "frame": lambda function, frame: function(frame),
    "array": lambda function, frame: function(frame.to_numpy(copy=True)),
    "value": lambda function, frame: frame.map(function, na_action="ignore"),
}


def a_function(value: Any) -> Function:
    if not callable(value):
        raise ValueError("a function")
    function: Function = value
    return function


def with_function_names(text: str, *functions: Function | None) -> str:
    """A repr in which each function appears by name, as it would be typed."""
    for function in filter(None, functions):
        name = getattr(function, "__name__", repr(function))
        from_numpy = getattr(np, name, None) is function
        text = text.replace(repr(function), f"np.{name}" if from_numpy else name)
    return text


class Apply(TwoSided):
    """Calls `function` on a DataFrame of the chosen columns, by default the numeric inputs.

    It returns a DataFrame, Series or array with as many rows, whose columns take their place. A
    function of an array, or of one value, works too. With `inverse`, numeric targets are included.

    A row's result must not depend on other rows, as in `x - x.mean()`: that would read the
    validation rows and change from one call of `predict` to the next. With `looks_back=True` it
    may depend on earlier rows, as in `x.cumsum()`, and the data is a series.

    >>> from nblab.data import Data
    >>> (Data([4, 9]) | np.sqrt).preview()["x0"].tolist()
    [2.0, 3.0]
    """

    function: Option[Function] = Option(
        REQUIRED, convert=a_function, help="Takes the chosen columns and returns new ones."
    )
    inverse: Option[Function | None] = Option(
        None, convert=a_function, help="The function that undoes it, for targets."
    )
    looks_back = Option(False, keyword_only=True, help="Whether it reads earlier rows.")

    kinds = ("number", "category", "date")
    _advice_for_targets = "Give it inverse=, or leave the target out of columns=."

    @property
    def reversible(self) -> bool:
        return self.inverse is not None

    @property
    def series(self) -> bool:
        return self.looks_back

    def chosen(self, table: FeatureTable) -> list[Side]:
        parts = super().chosen(table)
        if self.columns is None:
            parts = [part.where(lambda column: column.kind == "number") for part in parts]
        return [part for part in parts if part.columns]

    def study(self, part: Side, table: FeatureTable) -> State:
        values = table.training_values(part)
        trial = part.with_values(values[:: max(1, len(values) // _TRIAL_ROWS)])
        way = _way_to_call(self.function, trial)
        whole = _call(self.function, way, trial)
        half = (len(trial.values) + 1) // 2
        for rows in [slice(half)] if self.looks_back else [slice(half), slice(-1, None)]:
            alone = _call(self.function, way, part.with_values(trial.values[rows]))
            if not _agree(alone, whole.iloc[rows]):
                raise ValueError(
                    f"{self!r} gives a row different results depending on the other rows, which "
                    "would leak validation rows into training. Write a Plugin with a learn method "
                    "(or use Standardize), or pass looks_back=True if it reads earlier rows only."
                )
        kinds = {name: kind_of(whole[name], "inputs") for name in whole.columns}
        back = self._way_back(trial, whole) if part.role == "targets" else None
        return {"kinds": kinds, "way": way, "way back": back}

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        result = _call(self.function, state["way"], part)
        if missing := [name for name in state["kinds"] if name not in result]:
            raise ValueError(
                f"{self!r} gave the column {listed(missing)} for the training rows, but not for "
                "these. It must always give the same columns."
            )
        made = from_frame(part.role, result, list(state["kinds"]), state["kinds"])
        if made.names == part.names and not self.looks_back:
            self._refuse_new_gaps(part, made, table)
        origins = {column.name: column.origins for column in part.columns}
        every = tuple(dict.fromkeys(name for names in origins.values() for name in names))
        columns = tuple(c._replace(origins=origins.get(c.name, every)) for c in made.columns)
        return Side(part.role, columns, made.values)

    def restore(self, part: Side, state: State, bases: dict[object, Array]) -> Side:
        assert self.inverse is not None
        return part.with_values(_call(self.inverse, state["way back"], part).to_numpy(np.float64))

    def _way_back(self, trial: Side, result: pd.DataFrame) -> str:
        """How to call the inverse, once it has proved to be one."""
        assert self.inverse is not None
        if self.looks_back or list(result.columns) != trial.names:
            raise ValueError(
                f"{self!r} can only be undone if it turns each target into one value, row by "
                f"row. Leave {listed(trial.names)} out of columns=."
            )
        forth = result.to_numpy(np.float64)
        way = _way_to_call(self.inverse, trial.with_values(forth))
        back = _call(self.inverse, way, trial.with_values(forth)).to_numpy(np.float64)
        known = np.isfinite(forth)
        if back.shape != forth.shape or not np.allclose(back[known], trial.values[known], 1e-4):
            raise ValueError(
                f"{self!r}: the inverse does not give back the values of {listed(trial.names)}. "
                "Correct it, or leave the target out of columns=."
            )
        return way

    def _refuse_new_gaps(self, before: Side, after: Side, table: FeatureTable) -> None:
        """The root or logarithm of a negative number would otherwise be quietly filled in."""
        lost = np.argwhere(np.isnan(after.values) & ~np.isnan(before.values))
        if len(lost) and isinstance(self.function, np.ufunc):
            row, place = lost[0]
            raise RowError(
                f"{self!r} has no result for {before.values[row, place]:g}",
                table.index[row],
                f" of {before.names[place]!r}. Correct it, or choose others with columns=.",
            )

    def __repr__(self) -> str:
        return with_function_names(super().__repr__(), self.function, self.inverse)


def _way_to_call(function: Function, part: Side) -> str:
    """The first way that works. If none does, the error is the one a DataFrame gave."""
    problems = []
    for way in _WAYS:
        try:
            _call(function, way, part)
        except (TypeError, ValueError, AttributeError, LookupError, InvalidIndexError) as problem:
            problems.append(problem)
        else:
            return way
    raise problems[0]


def _call(function: Function, way: str, part: Side) -> pd.DataFrame:
    frame = part.frame()
    with np.errstate(all="ignore"):
        result = _WAYS[way](function, frame.copy())
    if np.ndim(result) not in (1, 2) or len(result) != len(frame):
        raise ValueError(
            f"{with_function_names(repr(function), function)} was given {len(frame):,} rows and "
            f"must return as many, but it returned shape {np.shape(result)}. "
            "To leave rows out, use Filter."
        )
    table = pd.DataFrame(result)
    if not table.index.equals(frame.index):
        raise ValueError("Apply's function must keep the rows in their order, with their index.")
    if isinstance(result, pd.DataFrame):
        return table.rename(columns=str)
    if table.shape == frame.shape:
        return table.set_axis(part.names, axis=1)
    return table.set_axis([f"f{p}({part.names[0]}, …)" for p in range(table.shape[1])], axis=1)


def _agree(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    try:
        pd.testing.assert_frame_equal(
            first, second.reset_index(drop=True), check_dtype=False, check_categorical=False
        )
    except AssertionError:
        return False
    return True
