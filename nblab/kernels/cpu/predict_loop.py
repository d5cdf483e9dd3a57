"""From raw rows to outputs in one compiled call, for nets whose preparation only scales."""

from typing import Any

import numba
import numpy as np

from nblab.kernels.compiling import MachineCode, inline
from nblab.kernels.cpu.pointers import (
    FLUSH_DENORMALS,
    doubles_at,
    floats_at,
    play_tape,
    swap_float_mode,
    words_at,
)

JOB = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("raw", "raw_is_float64", "rows", "width", "gain", "offset", "scaled"),
            *("tape", "cursor", "order", "chunk", "outputs", "output_width", "shares", "refused"),
        )
    ]
)
"""Addresses and sizes. `scaled` holds one chunk, and `outputs` has room for whole chunks.

If `shares` is set, it gets each row's outputs as float64 that add up to 1.
"""

_LARGEST = 1e15


@inline
def _scale(job: Any, raw: Any, first: int, rows: int) -> bool:
    """False if a number is a gap or too large, which only the whole preparation can judge."""
    gain, offset, scaled = doubles_at(job.gain), doubles_at(job.offset), floats_at(job.scaled)
    width, fine = job.width, True
    for row in range(rows):
        for column in range(width):
            value = raw[(first + row) * width + column]
            fine &= abs(value) < _LARGEST
            scaled[row * width + column] = value * gain[column] + offset[column]
    return fine


def _answer_raw(job: Any) -> None:
    mode, cursor, width = swap_float_mode(FLUSH_DENORMALS), words_at(job.cursor), job.output_width
    for first in range(0, job.rows, job.chunk):
        rows = min(job.chunk, job.rows - first)
        if job.raw_is_float64:
            job.refused = not _scale(job, doubles_at(job.raw), first, rows)
        else:
            job.refused = not _scale(job, floats_at(job.raw), first, rows)
        if job.refused:
            break
        cursor[0], cursor[2], cursor[4] = job.scaled, job.outputs + 4 * first * width, job.order
        play_tape(job.tape)
        outputs, shares = floats_at(job.outputs), doubles_at(job.shares)
        for row in range(first, first + rows if job.shares else first):
            whole = 0.0
            for place in range(row * width, (row + 1) * width):
                shares[place] = max(np.float64(outputs[place]), 1e-30)
                whole += shares[place]
            for place in range(row * width, (row + 1) * width):
                shares[place] *= 1 / whole
    swap_float_mode(mode)


ANSWER_RAW = MachineCode(_answer_raw, numba.from_dtype(JOB))
