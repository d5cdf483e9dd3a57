"""Kernels that move numbers: rows in and out of tables, and matrices into other layouts."""

import itertools

from nblab.kernels.cpu.simd.kernel import Kernel
from nblab.kernels.cpu.simd.register_carry import Carry
from nblab.kernels.cpu.simd.shuffles import transposed
from nblab.kernels.cpu.simd.vectors import (
    LANES,
    Address,
    Int,
    Vec,
    first_lanes,
    loop,
    spread_int,
    when,
)

LOOK_AHEAD = 16
"""A gather asks memory for the row this far ahead, so an order needs as many spare entries."""


def _rows(
    variant: tuple[str, bool],
    lines: Address,
    pitch: Int,
    table: Address,
    width: Int,
    first_column: Int,
    order: Address,
    first_row: Int,
    rows: Int,
    whole: Int,
    rest: Int,
) -> None:
    """Copy between `lines` and the rows of a table that `order` lists.

    `table` and `order` are cells that the training loop fills. A row is `whole` floats in full
    vectors and then `rest` more: a table has no padding, so nothing past those may be touched.
    """
    direction, long_rows = variant
    start, listed, tail = (
        table.follow() + first_column,
        order.follow() + first_row,
        first_lanes(rest),
    )
    if direction == "gather":
        Carry.keep_unless_within(lines, rows * pitch)
    for i in loop(rows):
        row, line = start + (listed + i).int32() * width, lines + i * pitch
        if direction == "gather":
            later = start + (listed + i + LOOK_AHEAD).int32() * width
            (later + whole).prefetch()
            if long_rows:
                for j in loop(whole, LANES):
                    (later + j).prefetch()
                    (line + j).store((row + j).load())
            (line + whole).store((row + whole).load(only=tail))
        else:
            with when(whole > 0):
                for j in loop(whole, LANES):
                    (row + j).store((line + j).load())
            (row + whole).store((line + whole).load(), only=tail)


def _columns(
    kept: int | None,
    lines: Address,
    pitch: Int,
    table: Address,
    width: Int,
    first_column: Int,
    order: Address,
    first_row: Int,
    rows: Int,
    whole: Int,
    rest: Int,
) -> None:
    """Gather as `_rows` does, into a matrix that lies by column and has spare lines.

    If a row has no more than `kept` floats, the other lines of a block need not be made.
    """
    start, listed = table.follow() + first_column, order.follow() + first_row

    def block(top: Int, last: Int | None, j: Int, only: Vec | None) -> None:
        places = [top + (i if last is None else last.at_most(i)) for i in range(LANES)]
        vectors = [(start + (listed + at).int32() * width + j).load(only) for at in places]
        for at in places:
            (start + (listed + at + LOOK_AHEAD).int32() * width + j).prefetch()
        for i, vector in enumerate(transposed(vectors)[:kept]):
            real = vector if last is None else first_lanes(last + 1).choose(vector, 0)
            (lines + (j + i) * pitch + top).store(real)

    for top in loop(rows, LANES):
        left_over = rows - top
        for applies, last in ((left_over > LANES - 1, None), (left_over < LANES, left_over - 1)):
            with when(applies):
                for j in () if kept else loop(whole, LANES):
                    block(top, last, j, None)
                block(top, last, whole, first_lanes(rest))


def _transpose(
    _: None, out: Address, out_pitch: Int, source: Address, pitch: Int, lines: Int, length: Int
) -> None:
    """Turn `lines` lines of `length` floats into `length` lines, rounded up to whole blocks."""
    for top in loop(lines, LANES):
        left_over = lines - top
        real = first_lanes(left_over)
        with when(left_over > LANES - 1):
            for j in loop(length, LANES):
                block = [(source + top * pitch + j + pitch * i).load() for i in range(LANES)]
                for i, vector in enumerate(transposed(block)):
                    (out + j * out_pitch + top + out_pitch * i).store(vector)
        with when(left_over < LANES):
            for j in loop(length, LANES):
                corner = source + top * pitch + j
                block = [(corner + (left_over - 1).at_most(i) * pitch).load() for i in range(LANES)]
                for i, vector in enumerate(transposed(block)):
                    (out + j * out_pitch + top + out_pitch * i).store(real.choose(vector, 0))


def _pack(
    _: None, out: Address, out_pitch: Int, source: Address, pitch: Int, lines: Int, length: Int
) -> None:
    """Copy lines to another pitch."""
    for i in loop(lines):
        for j in loop(length, LANES):
            (source + (i + 8) * pitch + j).prefetch()
            (out + i * out_pitch + j).store((source + i * pitch + j).load())


def _copy(
    variant: tuple[bool, bool, bool],
    out: Address,
    out_pitch: Int,
    source: Address,
    pitch: Int,
    lines: Int,
    length: Int,
    ages: Address,
    ages_pitch: Int,
    least_age: Int,
) -> None:
    """The tape's `Copy`. Within a wider matrix, nothing past a line's end is touched."""
    add, wider, gated = variant
    for i in loop(lines):
        old_enough = (
            (ages + i * ages_pitch).spread().compare(">=", spread_int(least_age)) if gated else None
        )
        for j in loop(length, LANES):
            only = first_lanes(length - j) if wider else None
            value, place = (source + i * pitch + j).load(only), out + i * out_pitch + j
            if old_enough is not None:
                value = old_enough.choose(value, 0)
            place.store(value + place.load(only) if add else value, only)


COPYING = Kernel(_copy, itertools.product((False, True), repeat=3))
ROWS = Kernel(_rows, [("gather", False), ("gather", True), ("scatter", True)])
NARROW = [count for count in (2, 4, 8, 16) if count <= LANES]
COLUMNS = Kernel(_columns, [*NARROW, None])
TRANSPOSE = Kernel(_transpose, [None])
PACK = Kernel(_pack, [None])
