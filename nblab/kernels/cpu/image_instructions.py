"""Writes the instructions for convolution and pooling."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nblab.kernels.cpu.copy_kernels import COPYING
from nblab.kernels.cpu.cost_model import reference_vectors
from nblab.kernels.cpu.image_kernels import CORRELATE, LONG, PLACE, POOL, SHORT, SLIDE
from nblab.kernels.cpu.instruction_list import InstructionList
from nblab.kernels.cpu.simd.vectors import LANES
from nblab.kernels.cpu.strided_matrix import StridedMatrix, cuts, even_tiles
from nblab.kernels.cpu.sweep_instructions import sweep
from nblab.kernels.memory import SUM_LANES, padded
from nblab.kernels.tape import CLEAR, Convolve, Direction, Pool, Window

Shape = tuple[int, int, int]


def _grid(shape: Shape, steps: Shape, start: int = 0) -> np.ndarray:
    """`start` plus the distance of each point of a three-dimensional grid, in order."""
    c, y, x = (np.arange(count) * step for count, step in zip(shape, steps, strict=True))
    return np.ravel(start + c[:, None, None] + y[:, None] + x)


def _listed(instructions: InstructionList, *columns: np.ndarray) -> int:
    return instructions.hold(np.stack(columns, axis=1).astype(np.int32))


def _blocks(rows: int) -> list[slice]:
    return cuts(rows, reference_vectors(rows), SUM_LANES)


def _as_pixels(instructions: InstructionList, view: StridedMatrix) -> StridedMatrix:
    """Up to SUM_LANES rows, lying by column. The pitch is the size of a pixel."""
    if not view.by_row and view.pitch <= SUM_LANES:
        return view
    assert view.by_row, "A tape with images lies by row, or has at most SUM_LANES rows."
    return instructions.by_row(view.flipped, kept=True).flipped


@contextmanager
def _written(
    instructions: InstructionList, view: StridedMatrix, add: bool
) -> Iterator[tuple[StridedMatrix, bool]]:
    """Pixels to write in place of `view`, and whether to add to them."""
    instructions.writes(view)
    if not view.by_row:
        yield view, add
        return
    pixels = instructions.scratch(padded(view.columns, LANES), view.rows).part(slice(view.columns))
    yield pixels.flipped, False
    rows = instructions.by_row(pixels.flipped)
    places = view.at, view.pitch, rows.at, rows.pitch, view.rows, view.columns
    instructions.emit(COPYING, (add, False, False), *places, 0, 0, 0)


def _spaced(
    instructions: InstructionList,
    pixels: StridedMatrix,
    shape: Shape,
    into: Shape,
    start: int,
    step: int,
) -> int:
    """The image within a larger one of zeros, `start` pixels from its corner and `step` apart."""
    if shape == into:
        return pixels.at
    if (pixels, into, start) not in instructions.spaced:
        out = instructions.scratch(int(np.prod(into)), pixels.pitch)
        places = _grid(shape, (into[1] * into[2], into[2] * step, step), start * (into[2] + 1))
        listed = _listed(instructions, places * pixels.pitch)
        instructions.emit(PLACE, None, out.at, pixels.at, listed, len(places), pixels.pitch)
        instructions.spaced[pixels, into, start] = out.at
    return instructions.spaced[pixels, into, start]


def _bordered(
    instructions: InstructionList, x: StridedMatrix, window: Window
) -> tuple[int, Shape, np.ndarray]:
    """The image with its border, its shape, and where each tap's pixel is."""
    channels, height, width, size, _, border = window
    into = channels, height + 2 * border, width + 2 * border
    pixels = _as_pixels(instructions, x)
    image = _spaced(instructions, pixels, window[:3], into, border, 1)
    taps = _grid((channels, size, size), (into[1] * into[2], into[2], 1))
    return image, into, taps * pixels.pitch


def convolve(instructions: InstructionList, operation: Convolve) -> None:
    window, way = operation.window, operation.way
    filters, bias = StridedMatrix.of(operation.filters), StridedMatrix.of(operation.bias)
    for rows in _blocks(len(operation.x)):
        x, y = StridedMatrix.of(operation.x).part(rows), StridedMatrix.of(operation.y).part(rows)
        if way is Direction.FORWARD:
            image, shape, pixels = _bordered(instructions, x, window)
            taps = np.arange(len(pixels)) * filters.column_step, pixels
            with _written(instructions, y, operation.add) as (out, add):
                stride = window.stride * out.pitch
                source = image, shape[2] * stride, stride
                weights = filters.at, filters.row_step, bias.at
                _slide(
                    instructions, out, (filters.rows, *window.places), source, weights, taps, add
                )
        elif way is Direction.BACKWARD:
            with _written(instructions, x, operation.add) as (out, add):
                _backward(instructions, out, _as_pixels(instructions, y), filters, window, add)
        else:
            add = operation.add or rows.start > 0
            _gradient(instructions, filters, bias, x, _as_pixels(instructions, y), window, add)


def _slide(
    instructions: InstructionList,
    out: StridedMatrix,
    shape: Shape,
    source: tuple[int, int, int],
    weights: tuple[int, int, int],
    taps: tuple[np.ndarray, np.ndarray],
    add: bool,
) -> None:
    (channels, down, across), (image, line, stride), (at, step, bias) = shape, source, weights
    pixel = out.pitch
    listed, count, plane = _listed(instructions, *taps), len(taps[0]), down * across * pixel
    for c, tall in even_tiles(channels, LONG):
        for x, wide in even_tiles(across, SHORT):
            to = out.at + 4 * (c.start * plane + x.start * pixel), plane, across * pixel
            pixels = image + 4 * x.start * stride, line, stride
            filters = at + 4 * c.start * step, step, bias + 4 * c.start
            sizes = c.stop - c.start, down, x.stop - x.start
            arguments = *to, *pixels, *filters, listed, count, *sizes, pixel, out.rows, add
            instructions.emit(SLIDE, (tall, wide), *arguments)


def _backward(
    instructions: InstructionList,
    out: StridedMatrix,
    delta: StridedMatrix,
    filters: StridedMatrix,
    window: Window,
    add: bool,
) -> None:
    """This is a convolution too: of the spread-out gradient, with the filters turned around."""
    channels, height, width, size, stride, border = window
    into = filters.rows, height + 2 * border + size - 1, width + 2 * border + size - 1
    image = _spaced(instructions, delta, (filters.rows, *window.places), into, size - 1, stride)
    shape, step = (filters.rows, size, size), filters.column_step
    turned = _grid(shape, (filters.row_step, -size * step, -step), (size * size - 1) * step)
    pixels = _grid(shape, (into[1] * into[2], into[2], 1), border * (into[2] + 1)) * out.pitch
    weights = filters.at, size * size * step, instructions.scratch(1, channels).at
    source = image, into[2] * out.pitch, out.pitch
    _slide(instructions, out, (channels, height, width), source, weights, (turned, pixels), add)


def _gradient(
    instructions: InstructionList,
    filters: StridedMatrix,
    bias: StridedMatrix,
    x: StridedMatrix,
    delta: StridedMatrix,
    window: Window,
    add: bool,
) -> None:
    image, shape, pixels = _bordered(instructions, x, window)
    (down, across), pixel = window.places, delta.pitch
    plane, stride = down * across * pixel, window.stride * pixel

    def correlate(
        whole: StridedMatrix, planes: int, source: tuple[int, int, int], taps: np.ndarray
    ) -> None:
        listed = _listed(instructions, taps, taps)
        for c, tall in even_tiles(whole.rows, SHORT):
            for k, wide in even_tiles(len(taps), LONG):
                out = whole.part(c, k)
                to = out.at, out.row_step, out.column_step, planes + 4 * c.start * plane
                sizes = out.columns, out.rows, down, across, pixel
                arguments = *to, *source, listed + 8 * k.start, *sizes, add
                instructions.emit(CORRELATE, (tall, wide), *arguments)

    correlate(filters, delta.at, (image, shape[2] * stride, stride), pixels)
    # For the bias, a plane of ones meets each channel of the gradient as if that were a tap.
    ones = instructions.arena.matrix(1, plane)
    ones[...] = 1
    correlate(
        bias, ones.ctypes.data, (delta.at, across * pixel, pixel), np.arange(filters.rows) * plane
    )


def pool(instructions: InstructionList, operation: Pool) -> None:
    channels, height, width, size, stride, _ = window = operation.window
    corners = _grid((channels, *window.places), (height * width, width * stride, stride))
    taps = _grid((1, size, size), (0, width, 1))
    for rows in _blocks(len(operation.x)):
        x, y = (
            _as_pixels(instructions, StridedMatrix.of(operation.x).part(rows)),
            StridedMatrix.of(operation.y).part(rows),
        )
        lists = [(_listed(instructions, each * x.pitch), len(each)) for each in (corners, taps)]
        arguments = *lists[0], *lists[1], instructions.scalar(1 / len(taps)), x.pitch
        if operation.dx is None:
            with _written(instructions, y, False) as (out, _):
                variant = operation.largest, "forward"
                instructions.emit(POOL, variant, x.at, out.at, 0, *arguments)
            continue
        delta = _as_pixels(instructions, y)
        with _written(instructions, StridedMatrix.of(operation.dx).part(rows), operation.add) as (
            dx,
            add,
        ):
            tiled = stride == size and len(corners) * len(taps) == dx.columns
            if not (add or tiled):
                count = dx.columns * dx.pitch
                sweep(instructions, CLEAR, {"y": StridedMatrix(dx.at, 1, count, count, 1)})
            variant = operation.largest, "set" if tiled and not add else "add"
            instructions.emit(POOL, variant, x.at, delta.at, dx.at, *arguments)
