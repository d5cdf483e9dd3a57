"""A tape: the arithmetic of one pass through a net, as a list that any device can execute.

Operands are two-dimensional float32 views of the device's memory, shaped (rows, units). An image
is a row's units in the order (channel, y, x). A sequence has one row of the matrix for each step.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from nblab.kernels.memory import Arena, Matrix, Parameter, ParameterStore, padded
from nblab.kernels.symbols import Graph, Number, Symbol


class OperandKind(Enum):
    """How an operand of a rule lines up with the (rows, units) that the rule sweeps."""

    MATRIX = "one number for each row and unit"
    LINES = "the same, with rows that may lie any distance apart, or all in one place"
    COLUMN = "one number for each row, shaped (rows, 1), and likewise"
    PER_UNIT = "one number for each unit, shaped (1, units)"
    PER_ROW = "one number for each row, side by side in memory and shaped (rows, 1)"
    SCALAR = "one number: a float, or a (1, 1) matrix that may change between plays"
    TALLY = "a result that is added up along a (1, 16) matrix"


class Rule:
    """A formula with its operands declared, ready to become a kernel.

    `function` gets a symbol for each of `kinds` and returns results by name. A result with the
    name of an input replaces it. Results not in `kinds` are matrices. A `flat` rule is for whole
    planes of the store: it also sweeps their padding, so it must turn zeros into zeros.
    """

    def __init__(
        self,
        function: Callable[..., Mapping[str, Number]],
        kinds: Mapping[str, OperandKind],
        *,
        flat: bool = False,
    ) -> None:
        self.function = function
        self.declared = dict(kinds)
        self.flat = flat
        self.graph = Graph.of(function(**{name: Symbol("input", name) for name in kinds}))
        used = [*self.graph.inputs, *(name for name, _ in self.graph.results)]
        self.operands = {name: kinds.get(name, OperandKind.MATRIX) for name in used}


COPY = Rule(lambda x: {"y": x}, {"x": OperandKind.MATRIX}, flat=True)
ADD = Rule(lambda x, y: {"y": y + x}, {"x": OperandKind.MATRIX, "y": OperandKind.MATRIX}, flat=True)
CLEAR = Rule(lambda: {"y": 0}, {}, flat=True)


class RowTable(Enum):
    """The tables of rows that the training loop points a tape at."""

    INPUTS = 0
    TARGETS = 1
    OUTPUTS = 2
    AGES = 3
    """For each row, how many came before it in its sequence."""


@dataclass
class Gather:
    """`out` = the current rows of a table that is `width` wide, from column `first` on.

    It starts `earlier` rows before the tape's first.
    """

    out: Matrix
    table: RowTable
    width: int
    first: int = 0
    earlier: int = 0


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
class Copy:
    """`out` = `source`, or `out` += `source`. Either may be some columns of a `wider` matrix.

    With `ages`, shaped (rows, 1), a row that is younger than `least_age` counts as zeros.
    """

    out: Matrix
    source: Matrix
    add: bool = False
    wider: bool = False
    ages: Matrix = None
    least_age: int = 0


@dataclass
class Products:
    """A `Product` for each matrix in a stack. The last axis of `out` and of `b` is unbroken."""

    out: Any
    a: Any
    b: Any
    add: bool = False


@dataclass
class Rearrange:
    """`out` = `source`, or `out` += `source`, for arrays of one shape that may lie in any way."""

    out: Any
    source: Any
    add: bool = False


@dataclass
class Lookup:
    """`out` = `source[numbers]`, or `out` += that. Going `back`, `out[numbers]` += `source`.

    The matrix of numbers is read row by row. One that is out of range gives NaN, and takes nothing.
    """

    out: Matrix
    source: Matrix
    numbers: Matrix
    back: bool = False
    add: bool = False


@dataclass
class ApplyRule:
    """Sweep a rule over its operands."""

    rule: Rule
    operands: dict[str, Any]


class Window(NamedTuple):
    """A square of `size` that moves by `stride` over an image with a border of zeros."""

    channels: int
    height: int
    width: int
    size: int
    stride: int = 1
    padding: int = 0

    @property
    def places(self) -> tuple[int, int]:
        """How many places it stops at, down and across."""
        room = 2 * self.padding - self.size
        return (self.height + room) // self.stride + 1, (self.width + room) // self.stride + 1


class Direction(Enum):
    """What a convolution or a pooling computes, given the gradient `y` for the last two."""

    FORWARD = "y"
    BACKWARD = "the gradient of x"
    GRADIENT = "the gradients of the filters and the bias"


@dataclass
class Convolve:
    """y = bias + x under each of `filters`, shaped (filters, channels * size * size).

    The result is written to, or with `add` added to, the operands that `way` names.
    """

    way: Direction
    window: Window
    x: Matrix
    y: Matrix
    filters: Matrix
    bias: Matrix
    add: bool = False


@dataclass
class Pool:
    """y = the largest or the mean of x in each window. Of equal largest ones, the first counts.

    With `dx`, it goes backward: the gradient `y` is written to `dx`, or with `add` added to it.
    """

    largest: bool
    window: Window
    x: Matrix
    y: Matrix
    dx: Matrix = None
    add: bool = False


@dataclass
class Update:
    """Move `parameters` by an optimizer's rule. It is always the last operation.

    The rule's matrices are "weight", "gradient" and the store's moments. Its scalars are
    `scalars`; those named in `not_for_biases` are 0 for a bias. Unless `gradients_are_read`, a
    device need not store a gradient that it uses at once.
    """

    rule: Rule
    parameters: list[Parameter]
    scalars: dict[str, Any]
    not_for_biases: tuple[str, ...] = ()
    gradients_are_read: bool = False


Operation = (
    Gather
    | Scatter
    | Product
    | Products
    | Copy
    | Rearrange
    | Lookup
    | ApplyRule
    | Convolve
    | Pool
    | Update
)


class Traits(NamedTuple):
    """What a device must know of a net to cut its batches well."""

    units: int
    """In a row, over all layers and time steps."""
    images: bool = False
    unrolled: bool = False
    """Whether its tapes stack time steps, and so need matrices that lie by row."""
    in_order: bool = False
    """Whether each row depends on the one before, so that a batch cannot be sharded."""
    lines: int = 0
    """In a net with modules, the most steps that a row has, and otherwise 0."""
    whole_batches: bool = False
    """Whether a module must see all the rows of a batch at once while it learns."""


class Tape:
    """Collects the operations for `rows` rows, starting `first_row` rows past the cursor.

    A device may cut a batch into shards that run side by side. Each has a tape of its own, with
    its own gradients and tallies. With `by_column`, the rows of one unit lie side by side.
    A shard may be `reusing` the scratch memory of one like it, which its thread plays before.
    """

    def __init__(
        self,
        store: ParameterStore,
        rows: int,
        *,
        first_row: int = 0,
        shard: int = 0,
        by_column: bool = False,
        reusing: "Tape | None" = None,
    ) -> None:
        self.store = store
        self.rows = rows
        self.first_row = first_row
        self.shard = shard
        self.by_column = by_column
        self.arena: Arena = Arena(store.memory, reusing.arena if reusing else None)
        self.operations: list[Operation] = []

    def matrix(self, units: int, rows: int | None = None) -> Matrix:
        """Fresh zeros, shaped (rows, units)."""
        # Rows are turned into columns a square block at a time, which needs spare columns.
        spare = padded(units, self.store.memory.lanes) if self.by_column else units
        return self.arena.matrix(rows or self.rows, spare, by_column=self.by_column)[:, :units]

    def like(self, matrix: Matrix) -> Matrix:
        """Fresh zeros that lie as `matrix` does."""
        return self.arena.matrix(*matrix.shape, by_column=matrix.strides[1] != matrix.itemsize)

    def constant(self, values: Any, rows: int = 1) -> Matrix:
        """A matrix that holds `values`."""
        return self.arena.constant(values, rows)

    def filled(self, matrix: Matrix, value: Any) -> Matrix:
        """Make `matrix` a constant."""
        self.store.memory.write(matrix, value)
        return matrix

    def gradient(self, name: str) -> Matrix:
        return self.store.parameters[name].within(self.store.gradients[self.shard])

    def do(self, operation: Operation) -> None:
        self.operations.append(operation)

    def product(self, out: Matrix, a: Matrix, b: Matrix, *, add: bool = False) -> None:
        self.do(Product(out, a, b, add))

    def apply(self, rule: Rule, /, **operands: Any) -> None:
        """Operands that the rule does not use are ignored."""
        self.do(ApplyRule(rule, {name: operands[name] for name in rule.operands}))

    def sum_rows(self, out: Matrix, source: Matrix, *, add: bool = False) -> None:
        self.product(out, self.constant([1] * len(source)), source, add=add)

    def on_planes(self, rule: Rule, **operands: Any) -> None:
        """Apply a flat rule to whole planes of the store."""
        self.apply(rule, **{name: each.reshape(1, -1) for name, each in operands.items()})
