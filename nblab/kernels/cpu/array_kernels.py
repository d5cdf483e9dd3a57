"""Kernels for arrays with more than two axes, whose lines may be parts of longer ones."""

from collections.abc import Iterator
from enum import Enum
from itertools import product

from nblab.kernels.cpu.product_kernels import WIDEST, Tile, tallest, tile_of_product
from nblab.kernels.cpu.simd.kernel import Kernel
from nblab.kernels.cpu.simd.shuffles import transposed
from nblab.kernels.cpu.simd.vectors import LANES, Address, Int, Sum, Vec, first_lanes, loop, when


def _places(loops: Address, starts: list[Address]) -> Iterator[list[Address]]:
    """Two nested loops. `loops` lists, for each, its count and then every operand's step."""
    outer, inner = ([(loops + (at + k)).int32() for k in range(1 + len(starts))] for at in (0, 4))
    for i in loop(outer[0]):
        for j in loop(inner[0]):
            yield [at + i * outer[k] + j * inner[k] for k, at in enumerate(starts, 1)]


def _products(
    tile: Tile,
    loops: Address,
    outs: Address,
    out_pitch: Int,
    lefts: Address,
    a_pitch: Int,
    a_step: Int,
    rights: Address,
    b_pitch: Int,
    rows: Int,
    depth: Int,
    columns: Int,
    add: Int,
) -> None:
    """out[rows, columns] = a[rows, depth] @ b[depth, columns], for each in a stack."""
    last = (tile.width - 1) * LANES
    tail = first_lanes(columns - last)
    for out, a, b in _places(loops, [outs, lefts, rights]):
        for top in loop(rows, tile.height):
            made = tile_of_product(tile, a + top * a_pitch, a_pitch, a_step, b, b_pitch, depth)
            results = {place: Sum(vector) for place, vector in made.items()}
            corner = out + top * out_pitch
            with when(add > 0):
                for (i, j), result in results.items():
                    result.value += (corner + out_pitch * i + j).load(tail if j == last else None)
            for (i, j), result in results.items():
                (corner + out_pitch * i + j).store(result.value, tail if j == last else None)


class Move(Enum):
    """How the numbers of a line of the result lie in the source."""

    LINES = "side by side"
    SPREAD = "they are all one number"
    TURN = "in a column, with those of the next line beside them"
    SINGLY = "in any other way"


def _rearrange(
    variant: tuple[Move, bool],
    loops: Address,
    outs: Address,
    out_pitch: Int,
    out_step: Int,
    sources: Address,
    pitch: Int,
    step: Int,
    lines: Int,
    length: Int,
) -> None:
    move, add = variant

    def put(place: Address, value: Vec, only: Vec | None) -> None:
        place.store(value + place.load(only) if add else value, only)

    for out, source in _places(loops, [outs, sources]):
        for i in loop(lines, LANES if move is Move.TURN else 1):
            to, line = out + i * out_pitch, source + i * pitch
            for j in loop(length, 1 if move is Move.SINGLY else LANES):
                only = first_lanes(length - j)
                if move is Move.SINGLY:
                    (to + j * out_step).add_lane((line + j * step).spread(), 0, Int(int(add)) > 0)
                elif move is Move.TURN:
                    last = length - 1
                    block = [(line + (j + k).at_most(last) * step).load() for k in range(LANES)]
                    for k, vector in enumerate(transposed(block)):
                        with when(i + k < lines):
                            put(to + out_pitch * k + j, vector, only)
                else:
                    put(to + j, line.spread() if move is Move.SPREAD else (line + j).load(), only)


def _look_up(
    variant: tuple[bool, bool],
    lines: Address,
    pitch: Int,
    table: Address,
    table_pitch: Int,
    table_rows: Int,
    numbers: Address,
    numbers_pitch: Int,
    rows: Int,
    count: Int,
    length: Int,
) -> None:
    """The tape's `Lookup`, for `rows` lines of `count` numbers each."""
    back, add = variant
    for i in loop(rows):
        for k in loop(count):
            number, line = (
                (numbers + i * numbers_pitch + k).whole(),
                lines + (i * count + k) * pitch,
            )
            number = number.unless(number < 0, number + table_rows)
            found = Vec.of_truth(number.is_within(table_rows))
            row = table + Int(0).unless(number.is_within(table_rows), number) * table_pitch
            for j in loop(length, LANES):
                if back:
                    (row + j).store((row + j).load() + found.choose((line + j).load(), 0))
                else:
                    missing = first_lanes(length - j).choose(float("nan"), 0)
                    value = found.choose((row + j).load(), missing)
                    (line + j).store(value + (line + j).load() if add else value)


PRODUCTS = Kernel(
    _products, [Tile(h, w) for w in range(1, WIDEST + 1) for h in range(1, tallest(w) + 1)]
)
REARRANGE = Kernel(_rearrange, product(Move, (False, True)))
LOOK_UP = Kernel(_look_up, [(False, False), (False, True), (True, True)])
