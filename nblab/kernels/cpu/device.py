"""The processor as a device: its memory, how it cuts a batch, and its tapes as instructions."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from nblab.kernels.cpu.imaging import convolve, pool
from nblab.kernels.cpu.kernel import CALL, END
from nblab.kernels.cpu.learning import learning_kernel
from nblab.kernels.cpu.listing import Listing
from nblab.kernels.cpu.moves import COLUMNS, COPYING, NARROW, PACK, ROWS, TRANSPOSE
from nblab.kernels.cpu.multiplying import multiply
from nblab.kernels.cpu.products import DOTS, TILES
from nblab.kernels.cpu.sweeping import sweep
from nblab.kernels.cpu.sweeps import outer_rule, sweep_kernel
from nblab.kernels.cpu.updating import Updating, fusable, get_ready
from nblab.kernels.cpu.vectors import LANES
from nblab.kernels.cpu.views import View, as_views, cuts, vectors_in
from nblab.kernels.cpu.windows import CORRELATE, PLACE, POOL, SLIDE
from nblab.kernels.cpu.worker_pool import CORES, machine_code, team
from nblab.kernels.devices import ORDER, Hookup, Sent
from nblab.kernels.memory import Matrix, ParameterStore, padded
from nblab.kernels.tape import (
    ADD,
    CLEAR,
    COPY,
    ApplyRule,
    Convolve,
    Copy,
    Gather,
    Pool,
    Product,
    RowTable,
    Rule,
    Scatter,
    Tape,
    Traits,
    Update,
)

_SMALL_NET = 1 << 15
"""Up to this many weights, threads share the rows of a batch. Above, they share each product."""

_WORTH_A_SHARD = 8000  # Cycles.
_CYCLES_TO_MOVE_A_WEIGHT = 6
_WORTH_TRYING_BOTH = 12_000  # Vector operations in a pass.
_LEAST_SHARD = 32  # Rows.
_WORTH_SHARING_A_GATHER = 1 << 14  # Floats.

Record = Callable[[Tape], None]


@dataclass
class Program:
    """Instructions at `address`, valid while this object lives."""

    address: int
    listing: Listing
    forks: bool


def _likely_ways(store: ParameterStore, rows: int) -> list[bool]:
    """Whether matrices should lie by column. Both answers, if only trying can tell."""
    shapes = [p.shape for p in store.parameters.values() if not p.is_bias]
    by_row = rows * sum((3 * a + 20) * vectors_in(b) for a, b in shapes)
    by_column = vectors_in(rows) * sum((3 * a + 20) * b + 5 * (a + b) + 100 for a, b in shapes)
    if rows <= 2 or by_row < 0.6 * by_column:
        return [False]
    if by_row < _WORTH_TRYING_BOTH:
        return [by_column < by_row]
    return [True] if by_column < 0.9 * by_row else [False, True]


class Cpu:
    """One experiment's use of the processor."""

    name = "cpu"
    lanes = LANES

    def __init__(self, traits: Traits) -> None:
        self.traits = traits
        self.cursor = np.zeros(ORDER + 1, np.int64)
        self._seat = np.zeros(1, np.int64)

    def zeros(self, count: int) -> np.ndarray:
        spare = np.zeros(count + 32, np.float32)
        return spare[-spare.ctypes.data % 128 // 4 :][:count]

    def write(self, view: Matrix, values: Any) -> None:
        view[...] = values

    def read(self, view: Matrix) -> np.ndarray:
        return np.array(view, order="C")

    def copy(self, array: Any) -> Any:
        return array.copy()

    def send(self, table: np.ndarray) -> Sent:
        return Sent(table, table.ctypes.data)

    def receive(self, sent: Sent) -> np.ndarray:
        return sent.array  # type: ignore[no-any-return]

    def hook_up(self, store: ParameterStore) -> Hookup:
        def all_finite() -> bool:
            return _is_finite(store.weights) and _is_finite(store.tallies)

        return Hookup(store.knobs.ctypes.data, store.tallies.ctypes.data, all_finite)

    def shuffler(self, listed: Sent, order: int, count: int, starts: Sent | None) -> None:
        """Its kernels read the player's own order."""

    def shards(self, weights: int) -> int:
        """The most shards that a batch will be cut into."""
        by_rows = self.traits.images or weights <= _SMALL_NET
        return CORES if by_rows and not self.traits.in_order else 1

    def chunk(self, store: ParameterStore) -> int:
        """The most rows in one pass."""
        units = self.traits.units
        if self.traits.images and not self.traits.in_order:
            return len(store.gradients) * LANES
        if store.size > _SMALL_NET or self.traits.in_order:
            return min(max((1 << 22) // units, 16), 256)
        return len(store.gradients) * min(padded((1 << 13) // units + 1, 64), 256)

    def helped(self, *programs: Program) -> AbstractContextManager[None]:
        """Lets them use other threads. One that is woken for nothing keeps a core busy."""
        forks = any(program.forks for program in programs)
        return team().helping(self._seat) if forks else nullcontext()

    def program(
        self,
        store: ParameterStore,
        rows: int,
        record: Record,
        then: Callable[[Tape, int], None] | None = None,
    ) -> Program:
        """Instructions for what `record` puts on a tape of `rows` rows.

        It may be called for several shards of the rows. `then(tape, shards)` adds what follows.
        """
        small, traits = store.size <= _SMALL_NET, self.traits
        seat = None if small or CORES == 1 else self._seat

        def whole(by_column: bool) -> tuple[Listing, bool]:
            tape = Tape(store, rows, by_column=by_column)
            record(tape)
            if then:
                then(tape, 1)
            return self._assemble(tape, Listing(tape.arena, seat)), by_column

        shards = len(store.gradients)
        if traits.images and 1 < vectors_in(rows) <= shards:
            shards, by_column = vectors_in(rows), not traits.unrolled
        else:
            if traits.images:
                ways = [not traits.unrolled and rows <= LANES]
            else:
                ways = _likely_ways(store, rows) if small and not traits.unrolled else [False]
            listing, by_column = min(map(whole, ways), key=lambda way: way[0].cycles)
            # An update makes the weights and the gradients cross between the cores' caches.
            worth = _WORTH_A_SHARD + (_CYCLES_TO_MOVE_A_WEIGHT * store.size if then else 0)
            shards = min(shards, int(listing.cycles / worth), rows // _LEAST_SHARD)
        if shards > 1:
            closing, runs = Tape(store, rows), cuts(rows, shards, LANES)
            listing, parts = Listing(closing.arena, self._seat), []
            for shard, run in enumerate(runs):
                count = run.stop - run.start
                tape = Tape(store, count, first_row=run.start, shard=shard, by_column=by_column)
                record(tape)
                parts.append(self._assemble(tape, Listing(tape.arena, None)))
            listing.fork(parts)
            if then:
                then(closing, len(runs))
            listing.seat = seat
            self._assemble(closing, listing)
        listing.held += (store, self.cursor)
        return Program(listing.close(), listing, forks=CALL.addresses[None] in listing.words)

    def _assemble(self, tape: Tape, listing: Listing) -> Listing:
        fused = fusable(tape.operations, tape.store)
        later = set(map(id, fused.values()))
        for operation in tape.operations:
            match operation:
                case Product() if id(operation) in later:
                    get_ready(listing, operation)
                case Product(out, a, b, add):
                    multiply(listing, View.of(out), View.of(a), View.of(b), add=add)
                case ApplyRule(rule, operands):
                    sweep(listing, rule, as_views(operands))
                case Copy():
                    listing.copy(operation)
                case Convolve():
                    convolve(listing, operation)
                case Pool():
                    pool(listing, operation)
                case Update():
                    Updating(operation, tape.store).write(listing, fused)
                case Gather(out, table, width, first, earlier):
                    first_row = tape.first_row - earlier
                    self._gather(listing, View.of(out), table, width, first, first_row)
                case Scatter(source, width, first):
                    view = View.of(source)
                    view = view if view.by_row else listing.by_row(view)
                    self._move(listing, view, RowTable.OUTPUTS, width, first, tape.first_row)
        return listing

    def _gather(
        self, listing: Listing, out: View, table: RowTable, width: int, first: int, first_row: int
    ) -> None:
        large = out.by_row and out.rows * out.columns >= _WORTH_SHARING_A_GATHER
        if large and listing.seat is not None:
            runs = cuts(out.columns, CORES, LANES)  # As the first product will cut its depth.
            parts = listing.parts(len(runs))
            for part, run in zip(parts, runs, strict=True):
                self._move(part, out.part(columns=run), table, width, first + run.start, first_row)
            listing.fork(parts)
        else:
            self._move(listing, out, table, width, first, first_row)

    def _move(
        self, listing: Listing, lines: View, table: RowTable, width: int, first: int, first_row: int
    ) -> None:
        whole = (vectors_in(lines.columns) - 1) * LANES
        cells = self.cursor.ctypes.data
        where = cells + 8 * table.value, width, first, cells + 8 * ORDER, first_row
        sizes = lines.rows, whole, lines.columns - whole
        arguments, cycles = (lines.at, lines.pitch, *where, *sizes), 3 * lines.rows
        if lines.by_row:
            variant = ("scatter", True) if table is RowTable.OUTPUTS else ("gather", whole > 0)
            listing.emit(ROWS, variant, *arguments, cycles=cycles)
        else:
            kept = next((count for count in NARROW if lines.columns <= count), None)
            listing.emit(COLUMNS, kept, *arguments, cycles=cycles * (1 + vectors_in(whole)))


def _is_finite(array: np.ndarray) -> bool:
    """With no temporary array: an extreme is finite only if everything is."""
    return bool(np.isfinite(float(array.min()) + float(array.max())))


def compile_rules(rules: Iterable[Rule]) -> None:
    """Have these rules' kernels and all common ones ready, so that no edit waits for one."""
    rules = [COPY, ADD, CLEAR, *rules]
    updates = [rule for rule in rules if rule.flat and "gradient" in rule.operands]
    rules += map(outer_rule, updates)
    kernels = [END, CALL, TILES, DOTS, ROWS, COLUMNS, TRANSPOSE, PACK, COPYING]
    kernels += (SLIDE, CORRELATE, PLACE, POOL)
    for kernel in (*kernels, *map(sweep_kernel, rules), *map(learning_kernel, updates)):
        _ = kernel.addresses
    machine_code()
