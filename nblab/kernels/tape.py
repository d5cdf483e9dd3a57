"""A tape: the arithmetic of one pass through a net, as a list that any device can play.

Operands are two-dimensional float32 views of the device's memory, shaped (rows, units).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from nblab.kernels.formula import Graph, Number, Symbol
from nblab.kernels.memory import Arena, Matrix, Parameter, Store, padded


class Kind(Enum):
    """How an operand of a rule lines up with the (rows, units) that the rule sweeps."""

    MATRIX = "one number for each row and unit"
    PER_UNIT = "one number for each unit, shaped (1, units)"
    PER_ROW = "one number for each row, shaped (rows, 1)"
    SCALAR = "one number: a float, or a (1, 1) matrix that may change between plays"
    TALLY = "a result that is added up, anywhere along a (1, n) matrix"


class Rule:
    """A formula with its operands declared, ready to become a kernel.

    `function` gets a symbol for each of `kinds` and returns results by name. A result with the
    name of an input replaces it. Results not in `kinds` are matrices.
    """

    def __init__(
        self, function: Callable[..., Mapping[str, Number]], kinds: Mapping[str, Kind]
    ) -> None:
        self.function = function
        self.declared = dict(kinds)
        self.graph = Graph.of(function(**{name: Symbol("input", name) for name in kinds}))
        used = [*self.graph.inputs, *(name for name, _ in self.graph.results)]
        self.operands = {name: kinds.get(name, Kind.MATRIX) for name in used}


COPY = Rule(lambda x: {"y": x}, {"x": Kind.MATRIX})
ADD = Rule(lambda x, y: {"y": y + x}, {"x": Kind.MATRIX, "y": Kind.MATRIX})
CLEAR = Rule(lambda: {"y": 0}, {})


class Table(Enum):
    """The tables of rows that the player points a tape at."""

    INPUTS = 0
    TARGETS = 1
    OUTPUTS = 2


@dataclass
class Gather:
    """`out` = the current rows of a table that is `width` wide, from column `first` on."""

    out: Matrix
    table: Table
    width: int
    first: int = 0


@dataclass
class Scatter:
    """The current rows of the table of outputs, which is `width` wide, = `source`."""

    source: Matrix
    width: int
    first: int = 0


@dataclass
class Product:
    """`out` = `a @ b`, or `out` += `a @ b`."""

    out: Matrix
    a: Matrix
    b: Matrix
    add: bool = False


@dataclass
class Apply:
    """Sweep a rule over its operands."""

    rule: Rule
    operands: dict[str, Any]


@dataclass
class Update:
    """Move `parameters` by an optimizer's rule.

    The rule's matrices are "weight", "gradient" and the store's moments. Its scalars are
    `scalars`; those named in `not_for_biases` are 0 for a bias.
    """

    rule: Rule
    parameters: list[Parameter]
    scalars: dict[str, Any]
    not_for_biases: tuple[str, ...] = ()


Operation = Gather | Scatter | Product | Apply | Update


class Tape:
    """Collects the operations for `rows` rows, starting `first_row` rows past the cursor.

    A device may cut a batch into shards that run side by side. Each has a tape of its own, with
    its own gradients and tallies. With `by_column`, the rows of one unit lie side by side.
    """

    def __init__(
        self,
        store: Store,
        rows: int,
        *,
        first_row: int = 0,
        shard: int = 0,
        by_column: bool = False,
    ) -> None:
        self.store = store
        self.rows = rows
        self.first_row = first_row
        self.shard = shard
        self.by_column = by_column
        self.arena = Arena(store.memory)
        self.operations: list[Operation] = []

    def matrix(self, units: int) -> Matrix:
        """Fresh zeros, shaped (rows, units)."""
        return self.arena.matrix(self.rows, units, by_column=self.by_column)

    def constant(self, values: Any) -> Matrix:
        """A (1, n) matrix that holds `values`."""
        return self.arena.constant(values)

    def gradient(self, parameter: Parameter) -> Matrix:
        return parameter.within(self.store.gradients[self.shard])

    def gather(self, table: Table, units: int, width: int, first: int = 0) -> Matrix:
        # Rows are turned into columns a square block at a time, which needs spare columns.
        out = self.matrix(padded(units, self.store.memory.lanes))[:, :units]
        self.operations.append(Gather(out, table, width, first))
        return out

    def scatter(self, source: Matrix, width: int, first: int = 0) -> None:
        self.operations.append(Scatter(source, width, first))

    def product(self, out: Matrix, a: Matrix, b: Matrix, *, add: bool = False) -> None:
        self.operations.append(Product(out, a, b, add))

    def apply(self, rule: Rule, /, **operands: Any) -> None:
        """Operands that the rule does not use are ignored."""
        self.operations.append(Apply(rule, {name: operands[name] for name in rule.operands}))

    def copy(self, out: Matrix, source: Matrix, *, add: bool = False) -> None:
        self.apply(ADD if add else COPY, x=source, y=out)

    def sum_rows(self, out: Matrix, source: Matrix, *, add: bool = False) -> None:
        self.product(out, self.constant([1] * self.rows), source, add=add)

    def on_planes(self, rule: Rule, **planes: Any) -> None:
        """Apply a rule to whole planes of the store."""
        self.apply(rule, **{name: plane[None] for name, plane in planes.items()})
