"""Products and convolutions as sweeps that the one product kernel drives, and pooling.

cuBLAS is not used: it could neither apply a block's own formula to its result nor read an image
as patches, and CuPy refuses to put its calls into a graph.
"""

from collections.abc import Iterator
from typing import NamedTuple

from nblab.kernels.gpu.cuda_terms import CudaTerm, DeviceMatrix
from nblab.kernels.gpu.fusing import PRODUCT, Driver, Sweep
from nblab.kernels.memory import Arena, padded
from nblab.kernels.tape import ADD, COPY, Convolve, Direction, OperandKind, Pool, Rule, Window


class ThreadTile(NamedTuple):
    """What a block and each of its threads make of a product, and the depth taken at a time."""

    tall: int
    wide: int
    down: int
    across: int
    depth: int

    def blocks(self, rows: int, columns: int) -> int:
        return -(-rows // self.tall) * -(-columns // self.wide)


TILES = (
    ThreadTile(128, 64, 8, 8, 32),
    ThreadTile(64, 32, 8, 8, 64),
    ThreadTile(32, 32, 4, 4, 64),
    ThreadTile(16, 64, 4, 4, 32),
    ThreadTile(16, 16, 4, 4, 128),
)
"""From the fastest for each number to the one that fills the card soonest."""

_ENOUGH_BLOCKS = 96  # Fixed, so that the order of every sum is the same on every card.
_MOST_PARTS = 64

_ADD_BIAS = Rule(lambda y, bias: {"y": y + bias}, dict.fromkeys(("y", "bias"), OperandKind.MATRIX))


def tile_for(rows: int, columns: int, parts: int = 1) -> ThreadTile:
    """The largest that is not mostly empty, and leaves work for the whole card."""
    for tile in TILES:
        snug = tile.tall < 2 * max(rows, 16) and tile.wide < 2 * max(columns, 16)
        if snug and tile.blocks(rows, columns) * parts >= _ENOUGH_BLOCKS:
            return tile
    return TILES[-1]


def into(out: DeviceMatrix, value: CudaTerm, add: bool, driver: Driver | None = None) -> Sweep:
    """`out` = `value`, or `out` += `value`."""
    return Sweep(ADD if add else COPY, {"x": value, "y": CudaTerm.of(out)}, out[1:3], driver)


def _driver(terms: list[CudaTerm], rows: int, columns: int, depth: int, parts: int = 1) -> Driver:
    """`terms` are the left side, the right side, and where the product's numbers belong."""
    tile = tile_for(rows, columns, parts)
    each = padded(-(-depth // parts), tile.depth)
    code = f"multiply<LOADS, {', '.join(map(str, tile))}>({', '.join(t.code for t in terms)}"
    arguments = (*(a for term in terms for a in term.arguments), rows, columns, depth, each)
    blocks = tile.blocks(rows, columns), -(-depth // each)
    return Driver(CudaTerm(code + ", $, $, $, $", arguments), blocks)


def _dense(lines: DeviceMatrix) -> CudaTerm:
    """A side whose lines are this view's rows."""
    deep = lines.by_row and (lines.columns > 1 or lines.row_step != 1)
    along, between = (lines.column_step, lines.row_step)[:: 1 if deep else -1]
    aligned = along == 1 and lines.at % 16 == 0 and between % 4 == 0
    return CudaTerm(f"Dense<{deep:d}, {aligned:d}>{{$, $, $}}", (lines, *lines[3:]))


def multiply(out: DeviceMatrix, a: DeviceMatrix, b: DeviceMatrix, add: bool) -> Sweep:
    if not out.by_row:
        out, a, b = out.flipped, b.flipped, a.flipped
    terms = [_dense(a), _dense(b.flipped), CudaTerm("InPlace{0}")]
    return into(out, PRODUCT, add, _driver(terms, out.rows, out.columns, a.columns))


def _named(window: Window) -> str:
    """Unlike other sizes, a window is compiled in: dividing by a constant is much faster."""
    return f"Window<{', '.join(map(str, window))}>"


def convolve(operation: Convolve, arena: Arena) -> Iterator[Sweep]:
    window, add = operation.window, operation.add
    x, y, filters, bias = map(
        DeviceMatrix.of, (operation.x, operation.y, operation.filters, operation.bias)
    )
    places, pixels = y.columns // filters.rows, window.height * window.width

    def side(name: str, view: DeviceMatrix, steps: int = 1) -> CudaTerm:
        arguments = (view, view.row_step, view.column_step)[: 1 + steps]
        return CudaTerm(f"{_named(window)}::{name}{{{{}}{', $' * len(arguments)}}}", arguments)

    if operation.way is Direction.FORWARD:
        terms = [_dense(filters), side("Patches", x), CudaTerm(f"InImages<{places}>{{}}")]
        yield into(y, PRODUCT, add, _driver(terms, filters.rows, y.rows * places, filters.columns))
        of_filter = CudaTerm(f"$[unit / {places}]", (bias,))
        yield Sweep(_ADD_BIAS, {"y": CudaTerm.of(y), "bias": of_filter}, y[1:3])
    elif operation.way is Direction.BACKWARD:
        terms = [
            side("ByChannel", filters, 2),
            side("Reached", y),
            CudaTerm(f"InImages<{pixels}>{{}}"),
        ]
        depth = filters.rows * window.size**2
        yield into(x, PRODUCT, add, _driver(terms, window.channels, x.rows * pixels, depth))
    else:
        terms = [side("ByFilter", y), side("ByTap", x), CudaTerm("InPlace{$}", (filters.rows,))]
        yield from _gradient(terms, filters, bias, y.rows * places, add, arena)


def _gradient(
    terms: list[CudaTerm],
    filters: DeviceMatrix,
    bias: DeviceMatrix,
    depth: int,
    add: bool,
    arena: Arena,
) -> Iterator[Sweep]:
    """Few numbers, each a very long sum. Blocks take a part of it each, and the parts are added."""
    count, taps = filters.rows, filters.columns
    wanted = max(1, min(depth // 256, _MOST_PARTS, (1 << 22) // (count * taps)))
    driver = _driver(terms, count, taps + 1, depth, wanted)
    parts = DeviceMatrix.of(arena.matrix(driver.blocks[1] * count, taps + 1))
    yield into(parts, PRODUCT, False, driver)

    def summed(filter_: str, tap: str, *more: int) -> CudaTerm:
        code = f"sum_of_parts($ + {filter_} * $ + {tap}, $, $)"
        return CudaTerm(
            code, (parts, parts.row_step, *more, driver.blocks[1], count * parts.row_step)
        )

    if filters.by_row:
        yield into(filters, summed("row", "unit"), add)
    else:
        yield into(filters.flipped, summed("unit", "row"), add)
    yield into(bias, summed("unit", "$", taps), add)


def pool(operation: Pool) -> Sweep:
    x, y, window = (
        DeviceMatrix.of(operation.x),
        DeviceMatrix.of(operation.y),
        _named(operation.window),
    )
    if operation.dx is None:
        code = f"{window}::pool<{operation.largest:d}>($ + row * $, unit)"
        return into(y, CudaTerm(code, (x, x.row_step)), add=False)
    code = f"{window}::unpool<{operation.largest:d}>($ + row * $, $ + row * $, unit)"
    return into(
        DeviceMatrix.of(operation.dx), CudaTerm(code, (x, x.row_step, y, y.row_step)), operation.add
    )
