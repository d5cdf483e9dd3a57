"""Cuts a matrix product into the instructions that compute it fastest."""

from collections.abc import Iterator

from nblab.kernels.cpu import product_kernels
from nblab.kernels.cpu.instruction_list import InstructionList
from nblab.kernels.cpu.product_kernels import DOTS, TILES, Tile
from nblab.kernels.cpu.simd.vectors import LANES
from nblab.kernels.cpu.strided_matrix import StridedMatrix, cuts, even_tiles, vectors_in
from nblab.kernels.cpu.sweep_instructions import sweep
from nblab.kernels.cpu.worker_pool import CORES
from nblab.kernels.tape import ADD

WORTH_A_FORK = 16_000
"""Vector multiply-adds, about two microseconds' worth."""

_WORTH_PACKING = 48  # Rows of `a`.
DEEPEST = 1024


def work(a: StridedMatrix, b: StridedMatrix) -> int:
    return a.rows * a.columns * vectors_in(b.columns)


def oriented(
    out: StridedMatrix, a: StridedMatrix, b: StridedMatrix
) -> tuple[StridedMatrix, StridedMatrix, StridedMatrix]:
    """The same product, flipped if need be so that `out` lies by row."""
    return (out, a, b) if out.by_row else (out.flipped, b.flipped, a.flipped)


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
    if instructions.pool_slot is not None and work(a, b) >= WORTH_A_FORK:
        _share(instructions, out, a, b, add)
    elif not b.by_row and a.by_row and _dots_cycles(a, b) < _turned_cycles(instructions, a, b):
        for strip in cuts(out.columns, vectors_in(out.columns), LANES):
            to, right = out.part(columns=strip), b.part(columns=strip)
            arguments = to.at, to.pitch, a.at, a.pitch, right.at, right.pitch, a.rows, a.columns
            shape = product_kernels.dots_shape(to.columns, a.rows, a.columns)
            instructions.emit(DOTS, shape, *arguments, add, cycles=_dots_cycles(a, right))
    else:
        for run in cuts(a.columns, -(-a.columns // DEEPEST), LANES):
            for columns, right in strips(instructions, out.rows, b.part(run)):
                left, adding = a.part(columns=run), add or run.start > 0
                by_tiles(instructions, out.part(columns=columns), left, right, add=adding)


def _share(
    instructions: InstructionList, out: StridedMatrix, a: StridedMatrix, b: StridedMatrix, add: bool
) -> None:
    """Cut along the longest side, so that each thread keeps to its own part of the weights."""
    depth = a.columns
    if depth > 2 * max(out.rows, out.columns):
        runs = cuts(depth, CORES, LANES)
        sums = [out, *(instructions.scratch(out.rows, out.columns) for _ in runs[1:])]
        pieces = [(s, a.part(columns=run), b.part(run)) for s, run in zip(sums, runs, strict=True)]
    elif out.columns >= out.rows:
        runs = cuts(out.columns, CORES, LANES)
        sums, pieces = [], [(out.part(columns=run), a, b.part(columns=run)) for run in runs]
    else:
        runs = cuts(out.rows, CORES, LANES)
        sums, pieces = [], [(out.part(run), a.part(run), b) for run in runs]
    parts = instructions.parts(len(pieces))
    for part, piece in zip(parts, pieces, strict=True):
        multiply(part, *piece, add=add and piece[0] not in sums[1:])
    instructions.fork(parts)
    for partial in sums[1:]:
        sweep(instructions, ADD, {"x": partial, "y": out})


def _columns(rows: int, columns: int) -> list[slice]:
    widest = (product_kernels.WIDEST_ROW if rows == 1 else product_kernels.WIDEST) * LANES
    return cuts(columns, -(-columns // widest), LANES)


def _tiles(rows: int, width: int, depth: int) -> Iterator[tuple[slice, Tile, float]]:
    """Runs of rows, each with its tile and its cycles."""
    for run, tall in even_tiles(rows, product_kernels.tallest(width)):
        chains = product_kernels.chains_for(tall, width)
        chains = chains if depth >= 2 * chains else 1
        per_step = max(tall * width / 2, (tall + width) / 2, 4 / chains)
        each = depth * per_step + tall * width + 10
        yield run, Tile(tall, width, chains), each * (run.stop - run.start) / tall


def strips(
    instructions: InstructionList, rows: int, b: StridedMatrix
) -> Iterator[tuple[slice, StridedMatrix]]:
    """Runs of columns as wide as a tile, each lying by row. One may be written over by the next."""
    b = instructions.twins.get(b, b)
    for columns in _columns(rows, b.columns):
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
    *,
    add: bool = False,
) -> None:
    for run, tile, cycles in _tiles(out.rows, vectors_in(strip.columns), a.columns):
        to, left = out.part(run), a.part(run)
        places = to.at, to.pitch, left.at, a.row_step, a.column_step, strip.at, strip.pitch
        instructions.emit(TILES, tile, *places, to.rows, a.columns, add, cycles=cycles)


def _turned_cycles(instructions: InstructionList, a: StridedMatrix, b: StridedMatrix) -> float:
    return instructions.turning_cycles(b) + sum(
        cycles
        for strip in _columns(a.rows, b.columns)
        for _, _, cycles in _tiles(a.rows, vectors_in(strip.stop - strip.start), a.columns)
    )


def _dots_cycles(a: StridedMatrix, b: StridedMatrix) -> float:
    strips = vectors_in(b.columns)
    adding_up = 1.1 * b.columns + 4 * strips
    return a.rows * (vectors_in(a.columns) * (b.columns + strips) * 0.6 + adding_up) + 10 * strips
