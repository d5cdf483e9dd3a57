"""Kernels that slide a window over images.

Here each pixel of each channel is one vector, which holds that pixel for up to LANES rows. So no
lane is wasted on a small image or on few channels. Distances are in floats.
"""

import itertools

from nblab.kernels.cpu.simd.kernel import Kernel
from nblab.kernels.cpu.simd.shuffles import sums
from nblab.kernels.cpu.simd.vectors import (
    LANES,
    REGISTERS,
    Address,
    Int,
    Sum,
    Vec,
    first_lanes,
    loop,
    when,
)

LONG, SHORT = (6, 4) if REGISTERS == 32 else (4, 3)
"""The sides of the largest block of sums that fits in registers."""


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
    rows: Int,
    add: Int,
) -> None:
    """out[c, y, x] = bias[c] + the sum over taps of a weight times a pixel.

    A tap is two int32s: where its weight is, and where its pixel is from the window's corner.
    """
    places = list(itertools.product(*map(range, tile)))
    for y in loop(down):
        for c in loop(channels, tile[0]):
            for x in loop(across, tile[1]):
                corner, filters = image + y * image_line + x * stride, weights + c * weights_channel
                totals = {(i, j): Sum((bias + c + i).spread()) for i, j in places}
                for k in loop(tap_count * 2, 2):
                    weight, pixel = filters + (taps + k).int32(), corner + (taps + k + 1).int32()
                    pixels = [(pixel + stride * j).load() for j in range(tile[1])]
                    for i in range(tile[0]):
                        factor = (weight + weights_channel * i).spread()
                        for j, vector in enumerate(pixels):
                            totals[i, j].value += factor * vector
                to, real = out + c * out_channel + y * out_line + x * LANES, first_lanes(rows)
                with when(add > 0):
                    for (i, j), total in totals.items():
                        total.value += (to + out_channel * i + j * LANES).load()
                for (i, j), total in totals.items():
                    (to + out_channel * i + j * LANES).store(real.choose(total.value, 0))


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
    add: Int,
) -> None:
    """out[c, tap] = the sum over places and rows of delta[c, y, x] times the tap's pixel."""
    plane = down * across * LANES
    for k in loop(tap_count, tile[1]):
        starts = [image + (taps + (k + j) * 2 + 1).int32() for j in range(tile[1])]
        for c in loop(channels, tile[0]):
            totals = [[Sum() for _ in starts] for _ in range(tile[0])]
            for y in loop(down):
                for x in loop(across):
                    here = delta + c * plane + (y * across + x) * LANES
                    deltas = [(here + plane * i).load() for i in range(tile[0])]
                    for j, start in enumerate(starts):
                        pixel = (start + y * image_line + x * stride).load()
                        for i, vector in enumerate(deltas):
                            totals[i][j].value += vector * pixel
            for i, line in enumerate(totals):
                for first in range(0, tile[1], LANES):
                    group = line[first : first + LANES]
                    added = sums([total.value for total in group])
                    for j in range(len(group)):
                        place = out + (c + i) * out_channel + (k + first + j) * out_tap
                        place.add_lane(added, j, add > 0)


def _place(_: None, out: Address, source: Address, places: Address, count: Int) -> None:
    """Put each pixel where `places` says: inside a border, or spread out."""
    for i in loop(count):
        (out + (places + i).int32()).store((source + i * LANES).load())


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
) -> None:
    """Each window starts at one of `corners` and covers `taps`. `share` is 1 / `tap_count`."""
    largest, way = variant
    for i in loop(count):
        corner = (corners + i).int32()
        so_far = Sum((x + corner).load() if largest else 0)
        if largest or way == "forward":
            for k in loop(tap_count):
                pixel = (x + corner + (taps + k).int32()).load()
                # Written so that a NaN wins, and is noticed.
                best = pixel.compare("<=", so_far.value).choose(so_far.value, pixel)
                so_far.value = best if largest else so_far.value + pixel
        if way == "forward":
            (y + i * LANES).store(so_far.value if largest else so_far.value * share.spread())
            continue
        left = Sum((y + i * LANES).load() * (Vec(1) if largest else share.spread()))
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
