"""The base of every pre-processing plugin."""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from nblab.data.messages import listed
from nblab.data.tables.conversion import no_such_column
from nblab.data.tables.feature_table import (
    Array,
    ColumnInfo,
    FeatureTable,
    Kind,
    Role,
    Side,
    repeated,
)
from nblab.options import Option, Part

State = dict[str, Any]
"""What was learned from the training rows: arrays, and values that JSON can hold."""

Columns = tuple[str | int, ...] | None

_HOLDS = {"number": "numbers", "category": "text or classes", "date": "dates"}


def column_list(value: Any) -> Columns:
    """One name or position, or several, as a tuple."""
    keys = value if np.iterable(value) and not isinstance(value, str) else [value]
    plain = tuple(key.item() if isinstance(key, np.generic) else key for key in keys)
    if not all(type(key) in (str, int) for key in plain):
        raise ValueError("a column's name or position, or a list of them")
    return plain


class Plugin(Part, abstract=True):
    """One step of preparation, chained onto data with `|`.

    The plugin you hold is a description. An experiment fits a copy on its training rows and keeps
    what it learned in that copy's `state`.

    To write your own, define `apply`; add `learn` if it needs figures from the training rows, and
    `undo` if it should work on targets too. Each takes a matrix (rows, chosen columns) in which a
    gap is NaN. Plugins that change which columns there are define `study`, `convert` and `restore`.

    >>> class ShareOfPeak(Plugin):
    ...     def learn(self, values):
    ...         return {"peak": np.nanmax(values, axis=0)}
    ...     def apply(self, values, state):
    ...         return values / state["peak"]
    >>> from nblab.data import Data
    >>> (Data([1, 2, 4]) | ShareOfPeak()).preview()["x0"].tolist()
    [0.25, 0.5, 1.0]
    """

    columns: Option[Columns] = Option(
        None,
        convert=column_list,
        keyword_only=True,
        help="The columns to work on, by name or position. By default, all that suit.",
    )

    kinds: ClassVar[tuple[Kind, ...]] = ("number",)
    """The kinds of column it can work on."""
    learns: ClassVar[bool] = True
    """Whether it must know which rows are training rows."""
    scales: ClassVar[bool] = False
    """Whether automatic scaling should leave its results alone."""
    leaves_values_alone: ClassVar[bool] = False
    """Whether `learn` and `apply` never write to their matrix, and so need no copy of it."""
    redefines_targets: ClassVar[bool] = False
    """Whether it makes a new thing to predict, which is therefore not undone."""

    state: dict[Role, State] | None = None
    """For the inputs and for the targets: `columns` taken, columns `made`, and what was learned."""
    automatic = False
    """Whether automatic preparation added it."""
    _data: "weakref.ref[Any] | None" = None

    def learn(self, values: Array) -> State:
        return {}

    def apply(self, values: Array, state: State) -> Array:
        raise ValueError(f"{type(self).__name__} must define apply(self, values, state).")

    def undo(self, values: Array, state: State) -> Array:
        raise NotImplementedError

    def study(self, part: Side, table: FeatureTable) -> State:
        return self.learn(self.copy_if_written(table.training_values(part)))

    def extend(self, state: State, part: Side, table: FeatureTable) -> State:
        """`state` with room for whatever is new in these rows, and the old meanings kept."""
        return state

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        values = np.asarray(self.apply(self.copy_if_written(part.values), state))
        if values.shape != part.values.shape:
            raise ValueError(
                f"{type(self).__name__}.apply was given shape {part.values.shape} and must "
                f"return the same, but it returned {values.shape}."
            )
        columns = part.columns
        if self.scales:
            columns = tuple(ColumnInfo(c.name, c.origins, scaled=True) for c in columns)
        return Side(part.role, columns, values if values.dtype.kind == "f" else values + 0.0)

    def restore(self, part: Side, state: State, bases: dict[object, Array]) -> Side:
        return part.with_values(self.undo(self.copy_if_written(part.values), state))

    def slope(self, state: State) -> Array | float | None:
        """Units out for each unit in, by column, or None if that varies."""
        return None

    @property
    def reversible(self) -> bool:
        """Whether it can be undone, and so may work on targets."""
        cls = type(self)
        return cls.undo is not Plugin.undo or cls.restore is not Plugin.restore

    @property
    def series(self) -> bool:
        """Whether a row's result depends on the rows before it."""
        return False

    def warm_up(self, ahead: int) -> int:
        """How many rows at the start of a series get no result."""
        return 0

    @property
    def data(self) -> Any:
        """The `Data` this was last chained onto, chain included, while that data exists."""
        return None if self._data is None else self._data()

    def chained_onto(self, data: object) -> None:
        self._data = weakref.ref(data)

    def state_of(self, role: Role) -> State | None:
        """What it learned of the inputs or of the targets, if it is fitted and works on them."""
        return self.state.get(role) if self.state else None

    def fit(self, table: FeatureTable) -> tuple[Self, FeatureTable]:
        """A copy fitted on the training rows of `table`, and all of `table` as it leaves it.

        A plugin that was fitted before keeps what it learned, so that a trained net can go on.
        """
        fitted = self.copy()
        fitted.state = {}
        for side in table.sides() if self.state else ():
            if earlier := self.state_of(side.role):
                state = self.extend(earlier, side.pick(earlier["columns"]), table)
                fitted.state[side.role] = {key: state[key] for key in state if key != "made"}
        for part in () if self.state else self.chosen(table):
            fitted.state[part.role] = {"columns": part.names, **fitted.study(part, table)}
        return fitted, fitted.transform(table)

    def transform(self, table: FeatureTable) -> FeatureTable:
        """Any rows, as this fitted plugin leaves them."""
        for side in table.sides():
            # A side with no columns has been prepared by the fast path.
            if side.columns and (state := self.state_of(side.role)):
                made = self._convert_each_sequence(side.pick(state["columns"]), state, table)
                changed = side.swap(state["columns"], made)
                if "made" not in state:
                    self._refuse_clashes(changed)
                    state["made"] = made.names
                table = table.with_side(changed)
        if skipped := self.warm_up(table.setting.ahead):
            first = table.earlier(skipped)
            table = replace(table, ready=table.ready & table.ready[first] & (first >= 0))
        return table

    def _convert_each_sequence(self, part: Side, state: State, table: FeatureTable) -> Side:
        if not self.series or len(sequences := table.sequence_slices()) < 2:
            return self.convert(part, state, table)
        made, bases = [], []
        for rows in sequences:
            one = table.take(rows)
            made.append(self.convert(part.with_values(part.values[rows]), state, one))
            bases.append(one.bases.get(self))
        if any(each.columns != made[0].columns for each in made):
            raise ValueError(
                f"{self!r} must give numbers, and the same columns, for each sequence."
            )
        if found := [base for base in bases if base is not None]:
            table.bases[self] = np.concatenate(found)
        return made[0].with_values(np.concatenate([each.values for each in made]))

    def sides(self, table: FeatureTable) -> list[Side]:
        return table.sides() if self.reversible else [table.inputs]

    def chosen(self, table: FeatureTable) -> list[Side]:
        """The columns of each side that it works on. A name also means all made from it."""
        sides = self.sides(table)
        if self.columns is None:
            parts = [side.where(lambda column: column.kind in self.kinds) for side in sides]
        else:
            wanted = {table.setting.name(key) for key in self.columns}
            parts = [side.where(lambda column: column.is_among(wanted)) for side in sides]
            self._refuse_unsuited(wanted, [c for part in parts for c in part.columns], table)
        return [part for part in parts if part.columns]

    def _refuse_unsuited(
        self, wanted: set[str], found: list[ColumnInfo], table: FeatureTable
    ) -> None:
        me = type(self).__name__
        for name in sorted(wanted - {n for c in found for n in (c.name, *c.origins)}):
            if not self.reversible and table.targets is not None and name in table.targets.names:
                raise ValueError(
                    f"{me} cannot be undone, so predictions of the target {name!r} could not be "
                    f"given in its own units. {self._advice_for_targets}"
                )
            if name in table.setting.header:
                raise ValueError(
                    f"{me} names the column {name!r}, but it is not among those that reach it."
                )
            raise no_such_column(me, name, [n for side in table.sides() for n in side.names])
        for column in found:
            if column.kind not in self.kinds:
                raise ValueError(
                    f"{me} works on {' or '.join(_HOLDS[kind] for kind in self.kinds)}, but "
                    f"{column.name!r} holds {_HOLDS[column.kind]}. Leave it out of columns=."
                )

    def copy_if_written(self, values: Array) -> Array:
        return np.asarray(values) if self.leaves_values_alone else np.array(values, order="K")

    _advice_for_targets = "Leave it out of columns=."

    def _refuse_clashes(self, side: Side) -> None:
        if twice := repeated(side.names):
            raise ValueError(
                f"{type(self).__name__} makes a column {listed(twice)}, but there is one "
                "already. Rename that column."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_data"}


def learned_by_input(
    chain: Iterable[Plugin], kind: type[Plugin], key: str
) -> Iterator[tuple[str, Any]]:
    """Each input that a fitted plugin of this kind works on, with its entry in `state[key]`."""
    for plugin in chain:
        if isinstance(plugin, kind) and (state := plugin.state_of("inputs")):
            yield from zip(state["columns"], state[key], strict=True)


class TwoSided(Plugin, abstract=True):
    """A plugin that can work on targets as well as on inputs."""

    only: Option[str | None] = Option(
        None,
        choices=(None, "inputs", "targets"),
        keyword_only=True,
        help="Work on the inputs alone, or on the targets alone.",
    )

    def sides(self, table: FeatureTable) -> list[Side]:
        return [side for side in super().sides(table) if self.only in (None, side.role)]
