"""The one run loop: batches, validation, history and compiled monitors, epoch after epoch.

It keeps nothing of its own. All that a run has reached is in a `RUN` record, so a run can be cut
after any pass and go on to the same bits. Whenever the loop needs Python, it returns a `Reason`.
"""

import math
from enum import IntEnum
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from nblab.kernels.compiling import MachineCode, inline
from nblab.kernels.cpu.pointers import (
    FLUSH_DENORMALS,
    acquire,
    address_of,
    call,
    doubles_at,
    floats_at,
    indices_at,
    play_tape,
    swap_float_mode,
    take_tally,
    words_at,
)

HISTORY = (
    *("epoch", "error", "validation_error", "loss", "validation_loss"),
    *("accuracy", "validation_accuracy", "learning_rate", "momentum"),
)
"""The columns of a row of history."""


EVERY_EPOCH_UP_TO = 1 << 14
_KEPT_PER_DOUBLING = 1 << 10
_STEPS_PER_TALLY = 256  # Float32 tallies are moved to float64 sums before they lose digits.


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


RUN = np.dtype(
    # The last finished epoch and the rates: what a monitor may read.
    _fields(np.int64, "epoch")
    + _fields(np.float64, " ".join(HISTORY[1:]))
    # What a monitor may ask for: a stop, a return to Python, or weights kept or restored.
    + _fields(np.int64, "stop pause keep_weights restore_weights")
    # How far the run has come. `checked` counts this epoch's validation rows, and `warming`
    # the rows that were left out of the error.
    + _fields(np.int64, "steps updates row batch_start checked recorded warming checked_warming")
    + _fields(np.float64, "loss_sum squares_sum correct_sum")
    + _fields(np.float64, "checked_loss_sum checked_squares_sum checked_correct_sum"),
    align=True,
)

SETUP = np.dtype(
    # The first field, so that its address is the record's. Another thread may set it.
    _fields(np.int64, "halt")
    + _fields(np.int64, "until_epoch until_step passes_left reason wanted stopped_by")
    + _fields(np.int64, "rows validation_rows batch_size chunk outputs learning seed shuffle")
    # The rows of the epoch that are in the tables now. A stream has only some at a time.
    + _fields(np.int64, "table_start table_stop shuffled_for review reviewed")
    + _fields(np.int64, "warm_up sequences draws_noise shards_in_use least_shard whole_batches")
    # Addresses, and how many things lie there.
    + _fields(np.int64, "ages listed order starts drawn validation_ages counting")
    + _fields(np.int64, "cursor knobs tallies shards history history_room monitors monitor_count")
    + _fields(np.int64, "tapes tape_count begin_batch end_batch keep_weights restore_weights")
    # Addresses on the device, which the loop only passes on.
    + _fields(np.int64, "sent_inputs sent_targets sent_outputs sent_ages sent_order")
    + _fields(np.int64, "sent_validation_inputs sent_validation_targets sent_validation_outputs")
    + _fields(np.int64, "sent_validation_ages sent_counting")
    # Tapes that only a device with memory of its own has.
    + _fields(np.int64, "shuffler fetch_tallies"),
    align=True,
)


class Reason(IntEnum):
    """Why the loop returned."""

    GOING = 0
    PAUSED = 1
    ARRIVED = 2
    STOPPED = 3
    DIVERGED = 4
    NEEDS_TAPE = 5
    NEEDS_ROWS = 6
    NEEDS_ROOM = 7
    NEEDS_REVIEW = 8


class Pass(IntEnum):
    """What a tape does with its rows. A tape is found by `4 * rows + pass`."""

    MEASURE = 0
    WHOLE_BATCH = 1
    PART_OF_BATCH = 2


@inline
def _mixed(seed: int, count: int) -> Any:
    """The `count`th random 64 bits after `seed` (SplitMix64)."""
    z = np.uint64(seed) + np.uint64(count) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def _shuffle(run: Any, setup: Any) -> None:
    """The order depends on the seed and the epoch alone. Sequences are moved whole."""
    seed, setup.shuffled_for = _mixed(setup.seed, run.epoch + 1), run.epoch
    if setup.shuffler:
        words_at(setup.cursor)[0] = seed
        play_tape(setup.shuffler)
        if not (setup.warm_up or setup.review):  # Nothing else here looks at the order.
            return
    listed, order = indices_at(setup.listed), indices_at(setup.order)
    drawn = indices_at(setup.drawn if setup.sequences else setup.order)
    count = setup.sequences or setup.rows
    for i in range(count):  # On their own, the draws are made a vector at a time.
        drawn[i] = ((_mixed(seed, i) >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
    for i in range(count):
        j = drawn[i]
        drawn[i] = drawn[j]
        drawn[j] = listed[i]
    starts, filled = indices_at(setup.starts), 0
    for i in range(setup.sequences):
        for row in range(starts[drawn[i]], starts[drawn[i] + 1]):
            order[filled] = row
            filled += 1


@inline
def _tape_for(setup: Any, rows: int, kind: int) -> int:
    tapes = words_at(setup.tapes)
    setup.wanted = 4 * rows + kind
    for i in range(setup.tape_count):
        if tapes[2 * i] == setup.wanted:
            return int(tapes[2 * i + 1])
    return 0


@inline
def _point(setup: Any, inputs: int, targets: int, outputs: int, ages: int, order: int) -> None:
    cursor = words_at(setup.cursor)
    cursor[0], cursor[1], cursor[2], cursor[3], cursor[4] = inputs, targets, outputs, ages, order


@inline
def _warming(setup: Any, ages: int, order: int, rows: int) -> int:
    """How many of these rows are too early in their sequence to count."""
    count = 0
    if setup.warm_up:
        for i in range(rows):
            count += floats_at(ages)[indices_at(order)[i]] < setup.warm_up
    return count


@inline
def _take_tallies(run: Any, setup: Any, validating: bool) -> None:
    if setup.fetch_tallies:
        play_tape(setup.fetch_tallies)
    for shard in range(min(setup.shards, setup.shards_in_use)):
        at = setup.tallies + 256 * shard
        loss, squares, correct = take_tally(at), take_tally(at + 64), take_tally(at + 128)
        if validating:
            run.checked_loss_sum += loss
            run.checked_squares_sum += squares
            run.checked_correct_sum += correct
        else:
            run.loss_sum += loss
            run.squares_sum += squares
            run.correct_sum += correct
    setup.shards_in_use = 0


@inline
def _play_rows(setup: Any, tape: int, rows: int) -> None:
    """A tiny epoch has no time to look at the tallies of shards that its rows cannot fill."""
    setup.shards_in_use = max(
        setup.shards_in_use, (rows + setup.least_shard - 1) // setup.least_shard
    )
    play_tape(tape)


@inline
def _train_a_pass(run: Any, setup: Any) -> Reason:
    if run.steps >= setup.until_step:
        return Reason.ARRIVED
    if run.row >= setup.table_stop:
        return Reason.NEEDS_ROWS
    start = run.batch_start
    stop = min(start + setup.batch_size, setup.table_stop)
    chunk = setup.batch_size if setup.whole_batches and setup.learning else setup.chunk
    rows, in_parts = min(chunk, stop - run.row), stop - start > chunk
    kind = Pass.PART_OF_BATCH if in_parts else Pass.WHOLE_BATCH
    tape = _tape_for(setup, rows, kind.value if setup.learning else Pass.MEASURE.value)
    if tape == 0:
        return Reason.NEEDS_TAPE
    if setup.shuffle and setup.shuffled_for != run.epoch:
        _shuffle(run, setup)

    knobs = floats_at(setup.knobs)
    knobs[0], knobs[1] = run.learning_rate, run.momentum
    warming = _warming(setup, setup.ages, setup.order + 4 * start, stop - start)
    knobs[2], knobs[3] = run.updates + 1, np.float32(1) / np.float32(max(stop - start - warming, 1))
    if setup.draws_noise:
        knobs[4], knobs[5] = _mixed(setup.seed, ~run.steps) >> np.uint64(40), run.row - start
    if in_parts and run.row == start:
        _take_tallies(run, setup, False)  # Then an unfinished batch can be taken back.
        play_tape(setup.begin_batch)
    order = setup.sent_order + 4 * (run.row - setup.table_start)
    _point(setup, setup.sent_inputs, setup.sent_targets, setup.sent_outputs, setup.sent_ages, order)
    _play_rows(setup, tape, rows)
    run.row += rows
    if run.row < stop:
        return Reason.GOING

    if in_parts and setup.learning:
        play_tape(setup.end_batch)
    run.batch_start = stop
    run.steps += 1
    run.warming += warming
    run.updates += setup.learning
    if in_parts or run.steps % _STEPS_PER_TALLY == 0:
        _take_tallies(run, setup, False)
    return Reason.GOING if math.isfinite(run.loss_sum) else Reason.DIVERGED


@inline
def _validate_a_pass(run: Any, setup: Any) -> Reason:
    rows = min(setup.chunk, setup.validation_rows - run.checked)
    tape = _tape_for(setup, rows, Pass.MEASURE.value)
    if tape == 0:
        return Reason.NEEDS_TAPE
    _take_tallies(run, setup, False)
    if setup.draws_noise:  # The same in every epoch, so that only the weights move the error.
        knobs = floats_at(setup.knobs)
        knobs[4], knobs[5] = _mixed(setup.seed, 0) >> np.uint64(40), run.checked
    inputs, targets = setup.sent_validation_inputs, setup.sent_validation_targets
    outputs, ages = setup.sent_validation_outputs, setup.sent_validation_ages
    done = 4 * run.checked
    _point(setup, inputs, targets, outputs, ages, setup.sent_counting + done)
    run.checked_warming += _warming(setup, setup.validation_ages, setup.counting + done, rows)
    _play_rows(setup, tape, rows)
    _take_tallies(run, setup, True)
    run.checked += rows
    return Reason.GOING


@inline
def _is_kept(epoch: int) -> bool:
    """History keeps every early epoch, then about a thousand each time the count doubles."""
    return epoch <= EVERY_EPOCH_UP_TO or epoch < 2 * _KEPT_PER_DOUBLING * (epoch & -epoch)


@inline
def _record(run: Any, setup: Any) -> None:
    run.recorded += _is_kept(run.epoch)  # Otherwise the last row is written over.
    run.epoch += 1
    rows, checked = run.row - run.warming, run.checked - run.checked_warming
    each, each_checked = 1 / rows, 1 / checked if checked else math.nan
    run.error = math.sqrt(run.squares_sum * each / setup.outputs)
    run.validation_error = math.sqrt(run.checked_squares_sum * each_checked / setup.outputs)
    run.loss, run.validation_loss = run.loss_sum * each, run.checked_loss_sum * each_checked
    # Divided, so that all rows right is exactly 1.
    run.accuracy = run.correct_sum / rows
    run.validation_accuracy = run.checked_correct_sum / checked
    row = doubles_at(setup.history + 8 * len(HISTORY) * (run.recorded - 1))
    row[0], row[1], row[2] = run.epoch, run.error, run.validation_error
    row[3], row[4] = run.loss, run.validation_loss
    row[5], row[6] = run.accuracy, run.validation_accuracy
    row[7], row[8] = run.learning_rate, run.momentum


@inline
def _close_the_epoch(run: Any, setup: Any) -> Reason:
    if run.recorded == setup.history_room:
        return Reason.NEEDS_ROOM
    _take_tallies(run, setup, False)
    sums = run.loss_sum + run.squares_sum + run.checked_loss_sum + run.checked_squares_sum
    if not math.isfinite(sums):
        return Reason.DIVERGED
    if setup.review and not setup.reviewed:
        return Reason.NEEDS_REVIEW
    _record(run, setup)
    run.row = run.batch_start = run.checked = run.warming = run.checked_warming = 0
    setup.reviewed = False
    run.loss_sum = run.squares_sum = run.correct_sum = 0
    run.checked_loss_sum = run.checked_squares_sum = run.checked_correct_sum = 0

    reason = Reason.ARRIVED if run.epoch >= setup.until_epoch else Reason.GOING
    monitors = words_at(setup.monitors)
    for i in range(setup.monitor_count):
        call(monitors[2 * i], monitors[2 * i + 1], address_of(run))
        if run.keep_weights:
            play_tape(setup.keep_weights)
        if run.restore_weights:
            play_tape(setup.restore_weights)
        if run.pause and reason == Reason.GOING:
            reason = Reason.PAUSED
        if run.stop:
            reason, setup.stopped_by = Reason.STOPPED, i
        run.stop = run.pause = run.keep_weights = run.restore_weights = 0
    return reason


def _play(run: Any, setup: Any) -> None:
    mode = swap_float_mode(FLUSH_DENORMALS)
    reason, setup.shards_in_use = Reason.GOING, setup.shards
    while reason == Reason.GOING:
        training = run.row < setup.rows
        if not training and run.checked >= setup.validation_rows:
            reason = _close_the_epoch(run, setup)
        elif setup.passes_left <= 0 or acquire(address_of(setup)):
            reason = Reason.PAUSED
        else:
            setup.passes_left -= 1
            reason = _train_a_pass(run, setup) if training else _validate_a_pass(run, setup)
    setup.reason = reason.value
    swap_float_mode(mode)


def _answer(tape: int, cursor: int, order: int, rows: int, chunk: int) -> None:
    """Play a tape on `rows` rows of the tables that the cursor points at."""
    mode = swap_float_mode(FLUSH_DENORMALS)
    for row in range(0, rows, chunk):
        words_at(cursor)[4] = order + 4 * row
        play_tape(tape)
    swap_float_mode(mode)


PLAY = MachineCode(_play, numba.from_dtype(RUN), numba.from_dtype(SETUP))
ANSWER = MachineCode(_answer, *[types.int64] * 5)


@cache
def monitor_code(rule: Any, state: np.dtype[Any]) -> Any:
    """A monitor's `rule(state, run)`, which the loop calls at its `address` after each epoch."""
    records = numba.from_dtype(state), numba.from_dtype(RUN)
    if rule.__module__.startswith("nblab."):
        return MachineCode(rule, *records)
    try:  # A user's rule may read anything around it, so no key could vouch for a copy on disk.
        return numba.cfunc(types.void(*records), error_model="numpy")(rule)
    except Exception as problem:  # noqa: BLE001  Numba fails in many ways.
        cause = next((line for line in str(problem).splitlines()[1:] if line.strip()), problem)
        raise ValueError(
            f"{rule.__qualname__} cannot be compiled: {cause} It can do arithmetic on "
            f"self.{{{', '.join(state.names or ())}}} and on run.{{{', '.join(HISTORY)}, stop}}. "
            "For anything else, subclass Monitor and write on_epoch."
        ) from None
