"""Kernels that slide a window over images.

Here each pixel of each channel holds that pixel for up to SUM_LANES rows, in whole vectors. So no
lane is wasted on a small image or on few channels. Distances are in floats.
"""

import itertools
from collections.abc import Iterator

from nblab.kernels.cpu.simd.kernel import Kernel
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
    first_lanes,
    loop,
    when,
)

LONG, SHORT = (6, 4) if REGISTERS == 32 else (4, 3)
"""The sides of the largest block of sums that fits in registers."""


def _size(pixel: Int) -> Int | int:
    """The floats in a pixel. Where that is always one vector, the compiler had better know."""
    return pixel if PARTS > 1 else LANES


def _vectors_of(pixel: Int) -> Iterator[Int]:
    return loop(_size(pixel), LANES)


def _slide(
    tile: tuple[int, int],
    out: Address,
    out_channel: Int,
    out_line: Int,
    image: Address,
    image_line: Int,
    stride: Int,
    weights: Address,
    weights_channel: Int,
    bias: Address,
    taps: Address,
    tap_count: Int,
    channels: Int,
    down: Int,
    across: Int,
    pixel: Int,
    rows: Int,
    add: Int,
) -> None:
    """out[c, y, x] = bias[c] + the sum over taps of a weight times a pixel.

    A tap is two int32s: where its weight is, and where its pixel is from the window's corner.
    """
    places = list(itertools.product(*map(range, tile)))
    size = Int(_size(pixel))

    def block(y: Int, c: Int, x: Int, row: Int) -> None:
        corner, filters = image + y * image_line + x * stride + row, weights + c * weights_channel
        totals = {(i, j): Sum((bias + c + i).spread()) for i, j in places}
        for k in loop(tap_count * 2, 2):
            weight, first = filters + (taps + k).int32(), corner + (taps + k + 1).int32()
            pixels = [(first + stride * j).load() for j in range(tile[1])]
            for i in range(tile[0]):
                factor = (weight + weights_channel * i).spread()
                for j, vector in enumerate(pixels):
                    totals[i, j].value += factor * vector
        to, real = out + c * out_channel + y * out_line + x * size + row, first_lanes(rows - row)
        with when(add > 0):
            for (i, j), total in totals.items():
                total.value += (to + out_channel * i + size * j).load()
        for (i, j), total in totals.items():
            (to + out_channel * i + size * j).store(real.choose(total.value, 0))

    for y in loop(down):
        for c in loop(channels, tile[0]):
            for x in loop(across, tile[1]):
                for row in _vectors_of(pixel):
                    block(y, c, x, row)


def _correlate(
    tile: tuple[int, int],
    out: Address,
    out_channel: Int,
    out_tap: Int,
    delta: Address,
    image: Address,
    image_line: Int,
    stride: Int,
    taps: Address,
    tap_count: Int,
    channels: Int,
    down: Int,
    across: Int,
    pixel: Int,
    add: Int,
) -> None:
    """out[c, tap] = the sum over places and rows of delta[c, y, x] times the tap's pixel."""
    plane = down * across * _size(pixel)
    for k in loop(tap_count, tile[1]):
        starts = [image + (taps + (k + j) * 2 + 1).int32() for j in range(tile[1])]
        for c in loop(channels, tile[0]):
            totals = [[[Sum() for _ in range(PARTS)] for _ in starts] for _ in range(tile[0])]
            for part, row in by_parts(_size(pixel)):
                for y in loop(down):
                    for x in loop(across):
                        here = delta + c * plane + (y * across + x) * _size(pixel) + row
                        deltas = [(here + plane * i).load() for i in range(tile[0])]
                        for j, start in enumerate(starts):
                            under = (start + y * image_line + x * stride + row).load()
                            for i, vector in enumerate(deltas):
                                totals[i][j][part].value += vector * under
            for i, line in enumerate(totals):
                for first in range(0, tile[1], LANES):
                    group = line[first : first + LANES]
                    added = sums([[part.value for part in total] for total in group])
                    for j in range(len(group)):
                        place = out + (c + i) * out_channel + (k + first + j) * out_tap
                        place.add_lane(added, j, add > 0)


def _place(_: None, out: Address, source: Address, places: Address, count: Int, pixel: Int) -> None:
    """Put each pixel where `places` says: inside a border, or spread out."""
    for i in loop(count):
        for row in _vectors_of(pixel):
            (out + (places + i).int32() + row).store((source + i * _size(pixel) + row).load())


def _pool(
    variant: tuple[bool, str],
    x: Address,
    y: Address,
    dx: Address,
    corners: Address,
    count: Int,
    taps: Address,
    tap_count: Int,
    share: Address,
    pixel: Int,
) -> None:
    """Each window starts at one of `corners` and covers `taps`. `share` is 1 / `tap_count`."""
    largest, way = variant
    for i, row in ((i, row) for i in loop(count) for row in _vectors_of(pixel)):
        corner, result = (corners + i).int32() + row, y + i * _size(pixel) + row
        so_far = Sum((x + corner).load() if largest else 0)
        if largest or way == "forward":
            for k in loop(tap_count):
                under = (x + corner + (taps + k).int32()).load()
                # Written so that a NaN wins, and is noticed.
                best = under.compare("<=", so_far.value).choose(so_far.value, under)
                so_far.value = best if largest else so_far.value + under
        if way == "forward":
            result.store(so_far.value if largest else so_far.value * share.spread())
            continue
        left = Sum(result.load() * (Vec(1) if largest else share.spread()))
        for k in loop(tap_count):
            place, given = corner + (taps + k).int32(), left.value
            if largest:
                won = (x + place).load().compare("==", so_far.value)
                given, left.value = won.choose(given, 0), won.choose(0, given)
            (dx + place).store(given + (dx + place).load() if way == "add" else given)


SLIDE = Kernel(_slide, itertools.product(range(1, LONG + 1), range(1, SHORT + 1)))
CORRELATE = Kernel(_correlate, itertools.product(range(1, SHORT + 1), range(1, LONG + 1)))
PLACE = Kernel(_place, [None])
POOL = Kernel(_pool, itertools.product((False, True), ("forward", "set", "add")))
