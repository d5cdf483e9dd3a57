"""Cuts a matrix product into the instructions that compute it fastest.

The whole product's shape settles how its depth is cut and summed. Its rows and columns are then
cut to suit this machine's registers and cores, which changes no bit of the result.
"""

from collections.abc import Iterator

from nblab.kernels.cpu import product_kernels
from nblab.kernels.cpu.cost_model import summing, work
from nblab.kernels.cpu.instruction_list import InstructionList
from nblab.kernels.cpu.product_kernels import DOTS, TILES, Tile
from nblab.kernels.cpu.simd.vectors import LANES
from nblab.kernels.cpu.strided_matrix import StridedMatrix, cuts, even_tiles, oriented, vectors_in
from nblab.kernels.cpu.sweep_instructions import sweep
from nblab.kernels.cpu.worker_pool import CORES
from nblab.kernels.memory import SUM_LANES
from nblab.kernels.tape import ADD

WORTH_A_FORK = 16_000
"""Vector multiply-adds, about two microseconds' worth."""

_WORTH_PACKING = 48  # Rows of `a`.
DEEPEST = 1024

Piece = tuple[StridedMatrix, StridedMatrix, StridedMatrix]
"""out, a and b."""


def multiply(
    instructions: InstructionList,
    out: StridedMatrix,
    a: StridedMatrix,
    b: StridedMatrix,
    *,
    add: bool = False,
) -> None:
    """out = a @ b, or out += a @ b."""
    instructions.writes(out)
    out, a, b = oriented(out, a, b)
    chains = summing(a, b).chains
    if instructions.pool_slot is None or work(a, b) < WORTH_A_FORK:
        _in_one_thread(instructions, (out, a, b), chains, add)
        return
    # A deep product is halved, so that each thread keeps to its own part of the weights.
    runs = cuts(a.columns, 1 + (a.columns > 2 * max(out.rows, out.columns)), SUM_LANES)
    sums = [out, *(instructions.scratch(out.rows, out.columns) for _ in runs[1:])]
    pieces = [
        (piece, add and run.start == 0)
        for to, run in zip(sums, runs, strict=True)
        for piece in _side_by_side((to, a.part(columns=run), b.part(run)), _pieces_each(len(runs)))
    ]
    parts = instructions.parts(len(pieces))
    for part, (piece, adding) in zip(parts, pieces, strict=True):
        _in_one_thread(part, piece, chains, adding)
    instructions.fork(parts)
    for partial in sums[1:]:
        sweep(instructions, ADD, {"x": partial, "y": out})


def _pieces_each(runs: int) -> int:
    """How many pieces to cut each of so many runs into, so that all cores get as many."""
    return CORES if CORES % runs else CORES // runs


def _side_by_side(whole: Piece, count: int) -> list[Piece]:
    """Up to `count` pieces, along the longer side of the result."""
    out, a, b = whole
    if out.columns >= out.rows:
        runs = cuts(out.columns, count, LANES)
        return [(out.part(columns=run), a, b.part(columns=run)) for run in runs]
    return [(out.part(run), a.part(run), b) for run in cuts(out.rows, count, LANES)]


def _in_one_thread(instructions: InstructionList, piece: Piece, chains: int, add: bool) -> None:
    out, a, b = piece
    if chains == SUM_LANES:
        for strip in cuts(out.columns, vectors_in(out.columns), LANES):
            to, right = out.part(columns=strip), b.part(columns=strip)
            arguments = to.at, to.pitch, a.at, a.pitch, right.at, right.pitch, a.rows, a.columns
            shape = product_kernels.dots_shape(to.columns, a.rows, a.columns)
            instructions.emit(DOTS, shape, *arguments, add)
        return
    for run in cuts(a.columns, -(-a.columns // DEEPEST), SUM_LANES):
        for columns, right in strips(instructions, out.rows, b.part(run), chains):
            left, adding = a.part(columns=run), add or run.start > 0
            by_tiles(instructions, out.part(columns=columns), left, right, chains, add=adding)


def strips(
    instructions: InstructionList, rows: int, b: StridedMatrix, chains: int = 1
) -> Iterator[tuple[slice, StridedMatrix]]:
    """Runs of columns as wide as a tile, each lying by row. One may be written over by the next."""
    b, widest = instructions.twins.get(b, b), product_kernels.widest(rows, chains) * LANES
    for columns in cuts(b.columns, -(-b.columns // widest), LANES):
        right = b.part(columns=columns)
        if not right.by_row:
            right = instructions.by_row(right)
        elif rows >= _WORTH_PACKING and right.pitch > 4 * product_kernels.WIDEST * LANES:
            right = instructions.packed(right)
        yield columns, right


def by_tiles(
    instructions: InstructionList,
    out: StridedMatrix,
    a: StridedMatrix,
    strip: StridedMatrix,
    chains: int = 1,
    *,
    add: bool = False,
) -> None:
    width = vectors_in(strip.columns)
    for run, tall in even_tiles(out.rows, product_kernels.tallest(width)):
        to, left = out.part(run), a.part(run)
        places = to.at, to.pitch, left.at, a.row_step, a.column_step, strip.at, strip.pitch
        instructions.emit(TILES, Tile(tall, width, chains), *places, to.rows, a.columns, add)
