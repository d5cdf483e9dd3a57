"""What every layer has: a size, a shape rule, and a way to build itself."""

import math
import numbers
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, ClassVar, Self

from nblab.blocks.block import Placed
from nblab.blocks.optimizers import Adam, Optimizer
from nblab.compiler.circuit import Circuit, CircuitNode, Port
from nblab.compiler.derivatives import gradients
from nblab.compiler.formula import Formula, Number
from nblab.kernels.tape import OperandKind, Rule
from nblab.options import Option

MOST_UNITS = 4_000_000
Shape = tuple[int, ...]
Range = tuple[float, float]
Built = tuple[dict[str, Port], CircuitNode]
"""Where a layer's synapses end, by the role that their weights are named for, and its output."""

ANY_VALUE: Range = (-math.inf, math.inf)


class Node(Placed, abstract=True):
    """Anything that synapses can join. By default it passes on the sum of its inputs."""

    size: Any = None
    """The units that go in, if it has that option and it is set."""

    output_range: ClassVar[Range | None] = None
    """None if its values are those that it is given. Targets are scaled into the output's."""

    joined_by: ClassVar[str] = "Direct"
    """The synapse that a chain puts before it."""

    closes_loops: ClassVar[bool] = False
    """Whether a loop may pass through it. The synapse into it then carries the previous row."""

    remembers: ClassVar[bool] = False
    takes_tokens: ClassVar[bool] = False
    """Whether its inputs are the numbers of tokens, which must not be scaled."""

    side_by_side: ClassVar[bool] = False
    """Whether its inputs are joined rather than summed."""

    inner: Any = None
    """The net that it stands for, if any."""

    usual_batch: ClassVar[int] = 32
    """The default batch size of a net that ends in it."""

    _received_name: str | None = None

    @cached_property
    def origin(self) -> object:
        """Shared with each `twin`, so that a copy of a net knows the layers of the original."""
        return object()

    def twin(self) -> Self:
        twin = self.copy()
        vars(twin)["origin"] = self.origin
        return twin

    def receive_name(self, name: str) -> None:
        """Take the name that a net chose. It is not a setting, so a repr or a copy omits it."""
        self._received_name = name
        self.assign({"name": name})

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({"name": None} if self.name == self._received_name else {})

    @property
    def input_range(self) -> Range | None:
        """The range that its inputs must lie in, if it has one."""
        return None

    @property
    def source_range(self) -> Range | None:
        """The values that the layers before it must give, whatever synapse joins them."""
        return None

    def usual_optimizer(self) -> Optimizer:
        """The default optimizer of a net that ends in it."""
        return Adam()

    def gives(self, shape: Shape) -> Shape:
        """The shape that comes out for the one that goes in. Raises a ValueError with a reason."""
        return shape

    def takes(self, shape: Shape) -> Shape | None:
        """The shape that must go in for this one to come out, if that can be told."""
        return shape

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        """Add its units to the circuit, given the shape that goes in."""
        unit = circuit.passing(math.prod(shape))
        return {"": unit.x}, unit


class Sized(Node, abstract=True):
    size: Option[int | None] = Option(
        None,
        kind=int,
        range=(1, MOST_UNITS),
        help="How many units. Left open, it follows from the data or the layers beside it.",
    )


def size_or_shape(value: Any) -> int | Shape:
    sides = value if isinstance(value, Sequence) else [value]
    whole = all(isinstance(s, numbers.Integral) and not isinstance(s, bool) for s in sides)
    if not (whole and 0 < len(sides) < 5 and min(sides) > 0 and math.prod(sides) <= MOST_UNITS):
        raise ValueError(f"a whole number from 1 to {MOST_UNITS:,}, or a shape such as (28, 28)")
    return int(sides[0]) if len(sides) == 1 else tuple(map(int, sides))


def _low_and_high(value: Any) -> Range:
    pair = isinstance(value, Sequence) and len(value) == 2
    if not (pair and all(isinstance(end, numbers.Real) for end in value) and value[0] < value[1]):
        raise ValueError("a lowest and a highest value, such as (0, 1)")
    return float(value[0]), float(value[1])


def _names(value: Any) -> tuple[str, ...]:
    names = (value,) if isinstance(value, str) else value
    if not (isinstance(names, Sequence) and names and all(isinstance(n, str) for n in names)):
        raise ValueError("a list of column names")
    return tuple(names)


def divided(shape: Shape, factor: int, option: str) -> Shape:
    """The input of a layer that gives `factor` units for each. `option` sets that factor."""
    size, left_over = divmod(math.prod(shape), factor)
    if left_over:
        raise ValueError(f"it gives a multiple of {factor} units. Change its {option}")
    return (size,)


class Input(Node):
    """Where the rows of data enter the net. Of several, each takes the data of its own name."""

    size: Option[int | Shape | None] = Option(
        None,
        kind=int,
        range=(1, MOST_UNITS),
        convert=size_or_shape,
        help="Units, or a shape: (height, width), (channels, height, width) or (steps, units).",
    )
    columns: Option[tuple[str, ...] | None] = Option(
        None,
        kind=list,
        keyword_only=True,
        convert=_names,
        help="The columns that it takes. By default all, or the data of its own name.",
    )
    sequence: Option[bool | None] = Option(
        None,
        kind=bool,
        keyword_only=True,
        help="Whether its shape starts with time steps. By default, if a layer needs that.",
    )
    range: Option[Range | None] = Option(
        None,
        kind=tuple,
        keyword_only=True,
        convert=_low_and_high,
        help="The range that its data is scaled into.",
    )

    @property
    def input_range(self) -> Range | None:
        return self.range


class Concat(Node):
    """Puts its inputs side by side, in the order in which they were connected."""

    side_by_side = True


class Flatten(Node):
    """Lays an image or a sequence out as one row of units, and changes no value."""

    def gives(self, shape: Shape) -> Shape:
        return (math.prod(shape),)

    def takes(self, shape: Shape) -> Shape:
        return (math.prod(shape),)


class Cell(Node, abstract=True):
    """A row of units whose `value` is a formula of one or more `ports`.

    Besides those and its options, the formula may name `training` (1 or 0), and for `noise` the
    counters `key`, `row` and `unit`.
    """

    ports: ClassVar[dict[str, bool]] = {"x": False}
    """Each port's name, and whether it can have a bias."""

    formulas: ClassVar[tuple[str, ...]] = ("value",)
    value: ClassVar[Formula]

    @classmethod
    def back(cls, dy: Number, **known: Number) -> list[Number]:
        """The chain rule: from the gradient at the output to that at each port."""
        inputs = {name: value for name, value in known.items() if name != "y"}
        return gradients(cls.value.traced(**inputs), dy, [known[port] for port in cls.ports])

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*cls._both_ways()]

    @classmethod
    @cache
    def _both_ways(cls) -> tuple[Rule, Rule]:
        kinds = dict.fromkeys(cls.ports, OperandKind.MATRIX)
        kinds |= {
            f"{port}_bias": OperandKind.PER_UNIT for port, biased in cls.ports.items() if biased
        }
        kinds |= dict.fromkeys(("training", "key", "offset"), OperandKind.SCALAR)
        kinds |= {"row": OperandKind.PER_ROW, "unit": OperandKind.PER_UNIT}

        def summed(known: dict[str, Number]) -> dict[str, Number]:
            for port in filter(cls.ports.get, cls.ports):
                known[port] = known[port] + known.pop(f"{port}_bias")
            known["row"] = known["row"] + known.pop("offset")
            return known

        def forward(**known: Number) -> dict[str, Number]:
            return {"y": cls.value.traced(**summed(known))}

        def backward(**known: Number) -> dict[str, Number]:
            deltas = cls.back(**summed(known))
            return {f"{port}_delta": d for port, d in zip(cls.ports, deltas, strict=True)}

        more = {"y": OperandKind.MATRIX, "dy": OperandKind.MATRIX}
        return cls.rule(forward, flat=False, **kinds), cls.rule(
            backward, flat=False, **kinds, **more
        )

    def unit(self, circuit: Circuit, size: int, ports: dict[str, Port]) -> CircuitNode:
        return circuit.add(CircuitNode(size, ports, self._both_ways(), self.scalars()))

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        size = math.prod(shape)
        unit = self.unit(circuit, size, {"x": Port(size)})
        return {"": unit.x}, unit
