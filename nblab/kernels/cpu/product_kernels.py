"""Kernels for matrix products. Each works on a strip of the result that fits in registers."""

from collections.abc import Callable
from functools import reduce
from itertools import product
from operator import add as plus
from typing import NamedTuple

from nblab.kernels.cpu.cost_model import BUSY
from nblab.kernels.cpu.simd.kernel import Kernel
from nblab.kernels.cpu.simd.register_carry import Carry
from nblab.kernels.cpu.simd.shuffles import sums
from nblab.kernels.cpu.simd.vectors import (
    LANES,
    PARTS,
    REGISTERS,
    Address,
    Int,
    Sum,
    Vec,
    by_parts,
    loop,
    when,
)
from nblab.kernels.cpu.strided_matrix import cuts
from nblab.kernels.memory import SUM_LANES

WIDEST = 4 if REGISTERS == 32 else 3
"""The most vectors across a tile of several rows."""

WIDEST_ROW = 8
"""The most vectors across a tile of one row."""

_MOST_SUMS = REGISTERS * 3 // 4
_SHORT = [used for used in (4, 8, 16) if used <= LANES]


class Tile(NamedTuple):
    """`height` rows by `width` vectors, each summed in `chains` separate sums."""

    height: int
    width: int
    chains: int = 1


def widest(rows: int, chains: int) -> int:
    """The most vectors across a tile. One with chains has all the rows, which are few."""
    most = WIDEST_ROW if rows == 1 else WIDEST
    return most if chains == 1 else min(most, 2 * _MOST_SUMS // (rows * chains))


def tallest(width: int) -> int:
    """The most rows for which the sums and one row of `b` stay in registers."""
    return 1 if width > WIDEST else min(8, (REGISTERS - 1 - width) // width)


def tile_of_product(
    tile: Tile,
    a: Address,
    a_pitch: Int,
    a_step: Int,
    b: Address,
    b_pitch: Int,
    depth: Int,
    meanwhile: Callable[[Int], None] = lambda _: None,
) -> dict[tuple[int, int], Vec]:
    """a[height, depth] @ b[depth, width], by row and first column. `b` lies by row."""
    places = [(i, j * LANES) for i in range(tile.height) for j in range(tile.width)]
    chains = [{place: Sum() for place in places} for _ in range(tile.chains)]

    def multiply(k: Int, chain: dict[tuple[int, int], Sum]) -> None:
        right = {j: (b + k * b_pitch + j).load() for i, j in places if i == 0}
        column = a + k * a_step
        for i in range(tile.height):
            left = (column + a_pitch * i).spread()
            for j, vector in right.items():
                chain[i, j].value += left * vector

    # If their sums do not all fit in registers, each half of the chains has a loop to itself.
    for half in cuts(tile.chains, 1 if len(places) * tile.chains <= _MOST_SUMS else 2):
        for k in loop(depth - (tile.chains - 1), tile.chains):
            meanwhile(k)
            for turn in range(tile.chains)[half]:
                multiply(k + turn, chains[turn])
        for turn in range(tile.chains - 1)[half]:
            with when(k + (tile.chains + turn) < depth):
                multiply(k + (tile.chains + turn), chains[turn])
    return {place: reduce(plus, [chain[place].value for chain in chains]) for place in places}


def _tiles(
    tile: Tile,
    out: Address,
    out_pitch: Int,
    a: Address,
    a_pitch: Int,
    a_step: Int,
    b: Address,
    b_pitch: Int,
    rows: Int,
    depth: Int,
    add: Int,
) -> None:
    """out[rows, strip] = a[rows, depth] @ b[depth, strip], where `b` lies by row."""
    for top in loop(rows, tile.height):
        made = tile_of_product(tile, a + top * a_pitch, a_pitch, a_step, b, b_pitch, depth)
        results = {place: Sum(vector) for place, vector in made.items()}
        corner = out + top * out_pitch
        with when(add > 0):
            for (i, j), result in results.items():
                result.value += (corner + out_pitch * i + j).load()
        for (i, j), result in results.items():
            store = Carry.store if len(results) == 1 else Address.store
            store(corner + out_pitch * i + j, result.value)


def _dots(
    shape: tuple[int, int, bool],
    out: Address,
    out_pitch: Int,
    a: Address,
    a_pitch: Int,
    b: Address,
    b_pitch: Int,
    rows: Int,
    depth: Int,
    add: Int,
) -> None:
    """out[rows, count] = a[rows, depth] @ b[depth, count], where `b` lies by column.

    `shape` is the count, the lanes of a sum that the depth reaches, and whether `a` is one vector.
    """
    count, used, lone = shape
    load = Carry.load if lone else Address.load
    parts = PARTS if used > LANES else 1
    for row in loop(1 if lone else rows):
        dots = [[Sum() for _ in range(parts)] for _ in range(count)]
        for group in cuts(count, -(-count * parts // _MOST_SUMS)):
            for part, k in by_parts(depth if used == SUM_LANES and not lone else used):
                left = load(a + row * a_pitch + k)
                for j in range(count)[group]:
                    dots[j][part].value += left * (b + k + b_pitch * j).load()
        totals = [[part.value for part in dot] for dot in dots]
        result, place = Sum(sums(totals, min(used, LANES))), out + row * out_pitch
        with when(add > 0):
            result.value += place.load()
        Carry.store(place, result.value)


def dots_shape(count: int, rows: int, depth: int) -> tuple[int, int, bool]:
    if rows == 1 and count <= 4 and depth <= LANES:
        return count, min(used for used in _SHORT if depth <= used), True
    return count, LANES if depth <= LANES else SUM_LANES, False


TILES = Kernel(
    _tiles,
    [
        *(Tile(h, w) for w in range(1, WIDEST_ROW + 1) for h in range(1, tallest(w) + 1)),
        *(
            Tile(height, width, chains)
            for chains in (2, 4)
            for height in range(1, BUSY // chains + 1)
            for width in range(
                1, min(widest(height, chains), BUSY // (chains * height) * PARTS) + 1
            )
        ),
    ],
)
DOTS = Kernel(
    _dots,
    [
        *product(range(1, LANES + 1), sorted({LANES, SUM_LANES}), [False]),
        *product(range(1, 5), _SHORT, [True]),
    ],
)
