"""The pieces that kernels are written from: views of the card's memory, and terms of CUDA C++.

Addresses, sizes and rates are a kernel's arguments and not part of its source, so one compiled
kernel serves nets and batches of every size.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import NamedTuple, TypeAlias

from nblab.kernels.devices import ORDER
from nblab.kernels.memory import Matrix
from nblab.kernels.symbols import NOISE_MIXERS, NOISE_STEP
from nblab.kernels.tape import OperandKind

MOST_NUMBERS = 2**31 - 2**24
"""In one matrix. Kernels count in 32 bits."""


class DeviceMatrix(NamedTuple):
    """Where a matrix lies: an address, its shape, and the floats from one number to the next."""

    at: int
    rows: int
    columns: int
    row_step: int
    column_step: int = 1

    @classmethod
    def of(cls, matrix: Matrix) -> "DeviceMatrix":
        (rows, columns), (down, across) = matrix.shape, matrix.strides
        steps = down // 4 if rows > 1 else 0, across // 4 if columns > 1 else 1
        view = cls(matrix.data.ptr, rows, columns, *steps)
        if (count := (view.end - view.at) // 4) > MOST_NUMBERS:
            raise ValueError(
                f"On a GPU, the weights or one layer's values can be at most {MOST_NUMBERS:,} "
                f"numbers, not {count:,}. Use a smaller net or batch."
            )
        return view

    @property
    def end(self) -> int:
        last = (self.rows - 1) * self.row_step + (self.columns - 1) * self.column_step
        return self.at + 4 * last + 4

    @property
    def flipped(self) -> "DeviceMatrix":
        steps = self.column_step if self.columns > 1 else 0, self.row_step if self.rows > 1 else 1
        return DeviceMatrix(self.at, self.columns, self.rows, *steps)

    @property
    def by_row(self) -> bool:
        return self.column_step == 1

    def overlaps(self, other: "DeviceMatrix") -> bool:
        return self.at < other.end and other.at < self.end


Argument: TypeAlias = DeviceMatrix | int | float
"""A view is passed as its address."""


class CudaTerm(NamedTuple):
    """An expression in `row` and `unit`, with a `$` for each of its arguments.

    `kind` says how it lines up with them. With none, it may read anywhere in its views.
    """

    code: str
    arguments: tuple[Argument, ...] = ()
    kind: OperandKind | None = None

    @classmethod
    def of(cls, value: DeviceMatrix | float, kind: OperandKind = OperandKind.MATRIX) -> "CudaTerm":
        if not isinstance(value, DeviceMatrix):
            return cls("$", (float(value),), OperandKind.SCALAR)
        code, *steps = {
            OperandKind.MATRIX: ("$[row * $ + unit * $]", value.row_step, value.column_step),
            OperandKind.PER_UNIT: ("$[unit * $]", value.column_step),
            OperandKind.PER_ROW: ("$[row * $]", value.row_step),
            OperandKind.SCALAR: ("$[0]",),
            OperandKind.TALLY: ("$",),
        }[kind]
        if kind is OperandKind.MATRIX and value.by_row:
            code, steps = "$[row * $ + unit]", steps[:1]
        return cls(str(code), (value, *steps), kind)  # type: ignore[arg-type]

    @property
    def views(self) -> list[DeviceMatrix]:
        return [each for each in self.arguments if isinstance(each, DeviceMatrix)]


@dataclass
class Launch:
    """A kernel named `run`, how to start it, and the memory that it touches."""

    source: str
    arguments: list[Argument]
    blocks: tuple[int, int] = (1, 1)
    threads: int = 256
    reads: list[DeviceMatrix] = field(default_factory=list)
    writes: list[DeviceMatrix] = field(default_factory=list)

    def must_follow(self, earlier: "Launch") -> bool:
        touched = self.reads + self.writes
        return clash(earlier.writes, touched) or clash(earlier.reads, self.writes)


def clash(some: Iterable[DeviceMatrix], others: list[DeviceMatrix]) -> bool:
    return any(one.overlaps(other) for one in some for other in others)


class Writer:
    """Collects a kernel's arguments while its source is written."""

    def __init__(self) -> None:
        self.arguments: list[Argument] = []

    def spell(self, term: CudaTerm) -> str:
        """The term's code, with names for its arguments."""
        code, *rest = term.code.split("$")
        for argument, text in zip(term.arguments, rest, strict=True):
            code += f"a{len(self.arguments)}{text}"
            self.arguments.append(argument)
        return code

    def source(self, lines: Iterable[str], most_threads: int = 256) -> str:
        kinds = (
            "float*"
            if isinstance(each, DeviceMatrix)
            else "float"
            if isinstance(each, float)
            else "int"
            for each in self.arguments
        )
        parameters = ", ".join(f"{kind} a{number}" for number, kind in enumerate(kinds))
        head = f'extern "C" __global__ void __launch_bounds__({most_threads}) run({parameters})'
        return "\n".join([head + " {", *lines, "}\n"])


@cache
def library() -> str:
    """The hand-written source that goes before each kernel's own."""
    constants = (
        f"constexpr int ORDER = {ORDER};\n"
        f"constexpr unsigned NOISE_STEP = {NOISE_STEP}u, NOISE_FIRST = {NOISE_MIXERS[0]}u, "
        f"NOISE_SECOND = {NOISE_MIXERS[1]}u;\n"
    )
    names = "sweeps", "products", "images", "shuffling"
    return constants + "".join((files(__package__) / f"{n}.cu").read_text("utf-8") for n in names)
