"""Writes the instructions for operations on arrays of any number of axes.

A kernel has two loops around its matrices. Any further axes get an instruction for each place.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from nblab.kernels.cpu.array_kernels import LOOK_UP, PRODUCTS, REARRANGE, Move
from nblab.kernels.cpu.instruction_list import InstructionList
from nblab.kernels.cpu.product_kernels import WIDEST, Tile, tallest
from nblab.kernels.cpu.simd.vectors import LANES
from nblab.kernels.cpu.strided_matrix import StridedMatrix, cuts, even_tiles, vectors_in
from nblab.kernels.cpu.worker_pool import CORES
from nblab.kernels.tape import Lookup, Products, Rearrange

_WORTH_A_FORK = 8000  # Cycles.


class Axis(NamedTuple):
    length: int
    steps: tuple[int, ...]
    """In floats, for each operand."""


def _axes(*views: np.ndarray) -> list[Axis]:
    """Without those of one, and with neighbours joined where every operand allows it."""
    axes: list[Axis] = []
    for length, *strides in zip(views[0].shape, *(view.strides for view in views), strict=True):
        steps = tuple(stride // 4 for stride in strides)
        if axes and axes[-1].steps == tuple(step * length for step in steps):
            axes[-1] = Axis(axes[-1].length * length, steps)
        elif length > 1:
            axes.append(Axis(length, steps))
    return axes


def _stacks(
    instructions: InstructionList, axes: list[Axis], *views: np.ndarray
) -> Iterator[tuple[int, list[int]]]:
    """The address of a kernel's two loops, with that of each operand's first matrix."""
    *further, outer, inner = [Axis(1, (0,) * len(views))] * (2 - len(axes)) + axes
    loops = np.zeros((2, 4), np.int32)
    loops[:, : 1 + len(views)] = [(length, *steps) for length, steps in (outer, inner)]
    listed, starts = instructions.hold(loops), [view.ctypes.data for view in views]
    for place in product(*(range(axis.length) for axis in further)):
        pairs = list(zip(place, further, strict=True))
        yield (
            listed,
            [at + 4 * sum(i * a.steps[k] for i, a in pairs) for k, at in enumerate(starts)],
        )


def _shared(
    instructions: InstructionList, write: Callable[..., None], cycles: float, *views: np.ndarray
) -> None:
    """Calls `write(instructions, *views)`, for parts of their first long axis if that pays."""
    low, high = byte_bounds(views[0])
    instructions.writes(StridedMatrix(low, 1, (high - low) // 4, 0, 1))
    axis = next((axis for axis, side in enumerate(views[0].shape[:-2]) if side > 1), None)
    if axis is None or not instructions.may_fork or cycles < _WORTH_A_FORK:
        write(instructions, *views)
        return
    runs = cuts(views[0].shape[axis], CORES)
    parts = instructions.parts(len(runs))
    for part, run in zip(parts, runs, strict=True):
        write(part, *(view[(*[slice(None)] * axis, run)] for view in views))
    instructions.fork(parts)


def multiply_stacks(instructions: InstructionList, operation: Products) -> None:
    """Each number is summed in the order of the depth, however its matrix is cut."""

    def write(part: InstructionList, out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
        (rows, columns), depth = out.shape[-2:], a.shape[-1]
        out_pitch, a_pitch, b_pitch = (view.strides[-2] // 4 for view in (out, a, b))
        axes = _axes(*(view[..., 0, 0] for view in (out, a, b)))
        for strip in cuts(columns, -(-columns // (WIDEST * LANES)), LANES):
            width = vectors_in(strip.stop - strip.start)
            for run, tall in even_tiles(rows, tallest(width)):
                views = out[..., run, strip], a[..., run, :], b[..., strip]
                for loops, (to, left, right) in _stacks(part, axes, *views):
                    places = to, out_pitch, left, a_pitch, a.strides[-1] // 4, right, b_pitch
                    sizes = run.stop - run.start, depth, strip.stop - strip.start
                    part.emit(PRODUCTS, Tile(tall, width), loops, *places, *sizes, operation.add)

    cycles = math.prod(operation.a.shape) * vectors_in(operation.b.shape[-1]) / 2
    _shared(instructions, write, cycles, operation.out, operation.a, operation.b)


def rearrange(instructions: InstructionList, operation: Rearrange) -> None:
    def write(part: InstructionList, out: np.ndarray, source: np.ndarray) -> None:
        axes = _axes(out, source)

        def taken(wanted: Callable[[Axis], bool]) -> Axis:
            """The last axis that is wanted, or else the last of all."""
            places = [place for place, axis in enumerate(axes) if wanted(axis)] or [-1]
            return axes.pop(places[-1]) if axes else Axis(1, (1, 1))

        along = taken(lambda axis: axis.steps[0] == 1)
        down = taken(lambda axis: axis.steps[1] == 1)
        turns = along.steps[0] == 1 == down.steps[1] and down.length > 1
        moves = {(1, 1): Move.LINES, (1, 0): Move.SPREAD}
        move = moves.get(along.steps, Move.TURN if turns else Move.SINGLY)  # type: ignore[arg-type]
        for loops, (to, origin) in _stacks(part, axes, out, source):
            places = to, down.steps[0], along.steps[0], origin, down.steps[1], along.steps[1]
            part.emit(REARRANGE, (move, operation.add), loops, *places, down.length, along.length)

    _shared(instructions, write, operation.out.size / 8, operation.out, operation.source)


def look_up(instructions: InstructionList, operation: Lookup) -> None:
    out, source, numbers = map(
        StridedMatrix.of, (operation.out, operation.source, operation.numbers)
    )
    lines, table = (source, out) if operation.back else (out, source)
    instructions.writes(out)
    places = lines.at, lines.pitch, table.at, table.pitch, table.rows, numbers.at, numbers.pitch
    variant = operation.back, operation.add or operation.back
    instructions.emit(LOOK_UP, variant, *places, numbers.rows, numbers.columns, table.columns)
