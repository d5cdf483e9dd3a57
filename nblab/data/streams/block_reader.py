"""Reads and prepares a stream's training rows in shuffled blocks, one block ahead."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np

from nblab import waiting
from nblab.data.preparation.pipeline import Preparation
from nblab.data.splitting.stratified import random_for
from nblab.data.streams.stores import Store
from nblab.data.streams.stream_split import StreamSplit
from nblab.data.tables.conversion import take
from nblab.data.tables.feature_table import Array
from nblab.data.tables.row_errors import rows_are
from nblab.data.tables.rows import Rows

T = TypeVar("T")

BLOCK_CELLS = 2**20
"""The numbers in a block. With the size of the samples, this sets what a stream costs in memory."""
PIECES = 64
"""A shuffled block is made of this many runs of rows, one from each equal part of the source."""
MOST_BATCH_CELLS = 2**27


class BlockReader:
    """The training rows of a stream. `rows` is how many an epoch has, if that is known."""

    def __init__(
        self, store: Store, preparation: Preparation, split: StreamSplit, rows: int | None
    ) -> None:
        self.rows = rows
        self._store, self._preparation = store, preparation
        self._first, self._count = split.first, split.count
        self._held_out = split.validation
        self._width = max(store.width, len(preparation.input_names) + len(preparation.output_names))
        self._block_rows = max(1, BLOCK_CELLS // self._width)
        self._sizes: tuple[object, list[int]] = (None, [])
        self.stand_in: Any = None
        """Of an endless stream, the rows it was fitted on, which `evaluate` and views use."""

    def blocks(
        self, seed: int, epoch: int, start: int, batch_size: int, shuffle: bool
    ) -> Iterator[Rows]:
        """The epoch's rows from number `start` on. Their order depends on seed and epoch alone."""
        if min(batch_size, self._count) * self._width > MOST_BATCH_CELLS:
            raise ValueError(
                f"A batch must fit in memory, but {min(batch_size, self._count):,} rows of this "
                f"stream are too many. Use a batch_size of {self._block_rows:,} or less."
            )
        return Prefetcher(partial(self._blocks, seed, epoch, start, batch_size, shuffle))

    def _blocks(
        self, seed: int, epoch: int, start: int, batch_size: int, shuffle: bool, worker: Executor
    ) -> Iterator[Rows]:
        # The blocks' sizes are remembered, so that Continue need not read what it skips.
        if self._sizes[0] != (seed, epoch, shuffle):
            self._sizes = ((seed, epoch, shuffle), [])
        sizes, done = self._sizes[1], 0
        while done < len(sizes) and sizes[done] <= start:
            start, done = start - sizes[done], done + 1
        plan = self._plan(seed, epoch, shuffle)
        tasks = (
            partial(self._read, runs, random_for("block", seed, epoch, number), shuffle)
            for number, runs in enumerate(plan[done:], done)
        )

        def remaining(skip: int) -> Iterator[Rows]:
            for number, rows in enumerate(prefetched(tasks, worker), done):
                sizes[number : number + 1] = [len(rows)]
                yield rows.take(slice(skip, None))
                skip = max(0, skip - len(rows))

        yield from in_whole_batches(remaining(start), batch_size)

    def _plan(self, seed: int, epoch: int, shuffle: bool) -> Array:
        """(blocks, runs, 2): where each run of rows starts and stops."""
        first = self._first + (epoch * self._count if self._store.endless else 0)
        pieces = min(PIECES, self._block_rows) if shuffle and not self._store.endless else 1
        blocks = -(-self._count // self._block_rows)
        edges = first + np.linspace(0, self._count, pieces * blocks + 1).round().astype(np.int64)
        order = np.arange(pieces * blocks).reshape(pieces, blocks)
        if shuffle and not self._store.endless:
            order = random_for("epoch", seed, epoch).permuted(order, axis=1)
        return np.stack([edges[order.T], edges[order.T + 1]], axis=-1)

    def _read(self, runs: Array, random: np.random.Generator, shuffle: bool) -> Rows:
        lengths = runs[:, 1] - runs[:, 0]
        shifts = runs[:, 0] - (np.cumsum(lengths) - lengths)
        positions = np.arange(lengths.sum()) + np.repeat(shifts, lengths)
        kept = np.ones(len(positions), bool)
        places = np.searchsorted(positions, self._held_out).clip(max=len(positions) - 1)
        kept[places[positions[places] == self._held_out]] = False
        order = np.flatnonzero(kept)
        if shuffle:
            random.shuffle(order)
        # Filter may look at columns that are neither inputs nor targets.
        read = self._store.read if self.rows is None else self._store.read_coded
        held = take(read(positions), order)
        with rows_are(positions[order]):
            rows, _ = self._preparation.encode(held, seed=int(random.integers(2**62)))
        return Rows(rows.x, rows.y, positions[order[rows.index]])

    def __repr__(self) -> str:
        rows = f"up to {self._count:,}" if self.rows is None else f"{self.rows:,}"
        return f"<{rows} streamed rows an epoch>"


class Prefetcher(Iterator[Rows]):
    """Blocks that are read on a thread. After `close`, or the last block, reading has stopped.

    A generator would also wait for its thread when it is collected. That can happen on any thread,
    even under a lock that the waiting needs. If this is dropped, its thread ends by itself.
    """

    def __init__(self, blocks: Callable[[Executor], Iterator[Rows]]) -> None:
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="nblab-stream")
        self._blocks = blocks(self._worker)

    def __next__(self) -> Rows:
        try:
            return next(self._blocks)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._blocks = iter(())
        self._worker.shutdown()


def prefetched(tasks: Iterable[Callable[[], T]], worker: Executor) -> Iterator[T]:
    """Each task's result, with the next task running while this result is in use."""
    running = None
    for task in tasks:
        result = None if running is None else [waiting.result(running)]
        running = worker.submit(task)
        if result:
            yield result.pop()
    if running is not None:
        yield waiting.result(running)


def in_whole_batches(blocks: Iterable[Rows], batch_size: int) -> Iterator[Rows]:
    """The same rows, cut so that no batch lies across two blocks. Only that batch is copied."""
    waiting: list[Rows] = []
    for block in blocks:
        start = -sum(map(len, waiting)) % batch_size
        if waiting:
            waiting.append(block.take(slice(start)))
            if len(block) < start:
                continue
            yield _joined(waiting)
        stop = len(block) - (len(block) - start) % batch_size
        if stop > start:
            yield block.take(slice(start, stop))
        waiting = [_joined([block.take(slice(stop, None))])] if stop < len(block) else []
    if waiting:
        yield _joined(waiting)


def _joined(parts: list[Rows]) -> Rows:
    targets = [part.y for part in parts if part.y is not None]
    return Rows(
        np.concatenate([part.x for part in parts]),
        np.concatenate(targets) if targets else None,
        np.concatenate([part.index for part in parts]),
    )
