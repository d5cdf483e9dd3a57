"""The processor as a device: its memory, how it cuts a batch, and its tapes as instructions."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from nblab.kernels.compiling import MachineCode
from nblab.kernels.cpu import cost_model
from nblab.kernels.cpu.array_instructions import look_up, multiply_stacks, rearrange
from nblab.kernels.cpu.array_kernels import LOOK_UP, PRODUCTS, REARRANGE
from nblab.kernels.cpu.copy_kernels import COLUMNS, COPYING, NARROW, PACK, ROWS, TRANSPOSE
from nblab.kernels.cpu.image_instructions import convolve, pool
from nblab.kernels.cpu.image_kernels import CORRELATE, PLACE, POOL, SLIDE
from nblab.kernels.cpu.instruction_list import InstructionList
from nblab.kernels.cpu.product_instructions import multiply
from nblab.kernels.cpu.product_kernels import DOTS, TILES
from nblab.kernels.cpu.simd.kernel import CALL, END
from nblab.kernels.cpu.simd.vectors import LANES
from nblab.kernels.cpu.strided_matrix import StridedMatrix, as_views, cuts, vectors_in
from nblab.kernels.cpu.sweep_instructions import sweep
from nblab.kernels.cpu.sweep_kernels import outer_rule, sweep_kernel
from nblab.kernels.cpu.update_instructions import FusedUpdate, fusable, get_ready
from nblab.kernels.cpu.update_kernels import learning_kernel
from nblab.kernels.cpu.worker_pool import CORES, FORK, WORK, shared_pool
from nblab.kernels.devices import ORDER, DeviceTable, LoopBinding
from nblab.kernels.memory import SUM_LANES, Arena, Matrix, ParameterStore, padded
from nblab.kernels.tape import (
    ADD,
    CLEAR,
    COPY,
    ApplyRule,
    Convolve,
    Copy,
    Gather,
    Lookup,
    Pool,
    Product,
    Products,
    Rearrange,
    RowTable,
    Rule,
    Scatter,
    Tape,
    Traits,
    Update,
)

_SMALL_NET = 1 << 15
"""Up to this many weights, threads share the rows of a batch. Above, they share each product."""

_SMALL_NET_OF_STEPS = 1 << 21
"""The same where each row has many steps, so that a few rows are much work."""

_LINES_IN_A_PASS = 1024
_WORTH_SHARING_A_GATHER = 1 << 14  # Floats.

Record = Callable[[Tape], None]

_WRITERS: dict[type, Callable[[InstructionList, Any], None]] = {
    Copy: InstructionList.copy,
    Convolve: convolve,
    Pool: pool,
    Products: multiply_stacks,
    Rearrange: rearrange,
    Lookup: look_up,
}
"""For the operations that need nothing else of their tape."""


@dataclass
class CpuProgram:
    """Instructions at `address`, valid while this object lives."""

    address: int
    instructions: InstructionList
    forks: bool


class Cpu:
    """One experiment's use of the processor."""

    name = "cpu"
    lanes, nominal_lanes = LANES, SUM_LANES

    def __init__(self, traits: Traits) -> None:
        self.traits = traits
        self.cursor = np.zeros(ORDER + 1, np.int64)
        self._pool_slot = np.zeros(1, np.int64)

    def zeros(self, count: int) -> np.ndarray:
        """With room after the end, since a vector may be read from any place within."""
        spare = np.zeros(count + 64, np.float32)
        return spare[-spare.ctypes.data % 128 // 4 :][:count]

    def write(self, view: Matrix, values: Any) -> None:
        view[...] = values

    def read(self, view: Matrix) -> np.ndarray:
        return np.array(view, order="C")

    def copy(self, array: Any) -> Any:
        return array.copy()

    def send(self, table: np.ndarray) -> DeviceTable:
        return DeviceTable(table, table.ctypes.data)

    def receive(self, sent: DeviceTable) -> np.ndarray:
        return sent.array  # type: ignore[no-any-return]

    def bind(self, store: ParameterStore) -> LoopBinding:
        def all_finite() -> bool:
            return _is_finite(store.weights) and _is_finite(store.tallies)

        return LoopBinding(store.knobs.ctypes.data, store.tallies.ctypes.data, all_finite)

    def shuffler(
        self, listed: DeviceTable, order: int, count: int, starts: DeviceTable | None
    ) -> None:
        """Its kernels read the training loop's own order."""

    def shards(self, weights: int) -> int:
        """The most shards that a batch will be cut into."""
        traits = self.traits
        if traits.in_order or traits.whole_batches:
            return 1
        if traits.images or weights <= _SMALL_NET:
            return cost_model.MOST_SHARDS
        return (
            cost_model.MOST_SHARDS // 2
            if traits.lines > 1 and weights <= _SMALL_NET_OF_STEPS
            else 1
        )

    def chunk(self, store: ParameterStore) -> int:
        """The most rows in one pass."""
        units, lines = self.traits.units, self.traits.lines
        if lines > 1:
            most = max(min((1 << 24) // units, _LINES_IN_A_PASS // lines), 2)
            return 1 << (most.bit_length() - 1)
        if self.traits.images and not self.traits.in_order:
            return len(store.gradients) * SUM_LANES
        if store.nominal_size > _SMALL_NET or self.traits.in_order:
            return min(max((1 << 22) // units, 16), 256)
        return len(store.gradients) * min(padded((1 << 13) // units + 1, 64), 256)

    def executing(self, *programs: CpuProgram) -> AbstractContextManager[None]:
        """Lets them use other threads. One that is woken for nothing keeps a core busy."""
        forks = any(program.forks for program in programs)
        return shared_pool().lent_to(self._pool_slot) if forks else nullcontext()

    def program(
        self,
        store: ParameterStore,
        rows: int,
        record: Record,
        then: Callable[[Tape, int], None] | None = None,
    ) -> CpuProgram:
        """Instructions for what `record` puts on a tape of `rows` rows.

        It may be called for several shards of the rows. `then(tape, shards)` adds what follows.
        """
        small = store.nominal_size <= _SMALL_NET

        def whole(by_column: bool) -> Tape:
            tape = Tape(store, rows, by_column=by_column)
            record(tape)
            return tape

        tape, unrolled = None, self.traits.unrolled
        if self.traits.lines:
            shards = cost_model.shards_for_modules(self.traits, store, rows, updates=bool(then))
            by_column = False
        elif self.traits.images:
            shards = cost_model.reference_vectors(rows)
            shards = shards if shards <= len(store.gradients) else 1
            by_column = not unrolled and rows <= shards * SUM_LANES
        else:
            layouts = cost_model.likely_layouts(store, rows) if small and not unrolled else [False]
            tapes = [*map(whole, layouts)]
            tape = min(tapes, key=cost_model.tape_cycles) if len(tapes) > 1 else tapes[0]
            shards, by_column = cost_model.shards_for(tape, updates=bool(then)), tape.by_column
        runs = cuts(rows, shards, 1 if self.traits.lines else SUM_LANES)
        tape = Tape(store, rows) if len(runs) > 1 else tape or whole(by_column)
        instructions = InstructionList(tape.arena, self._pool_slot)
        if len(runs) > 1:
            instructions.fork(self._sharded(store, runs, by_column, record))
        if then:
            then(tape, len(runs))
        instructions.pool_slot = None if small else self._pool_slot
        self._assemble(tape, instructions)
        instructions.held += (store, self.cursor)
        return CpuProgram(
            instructions.close(), instructions, forks=CALL.address(None) in instructions.words
        )

    def _sharded(
        self, store: ParameterStore, runs: list[slice], by_column: bool, record: Record
    ) -> list[InstructionList]:
        """For each core, the instructions for its shards. The shards are alike on every machine."""
        parts = []
        for own in cuts(len(runs), CORES):
            parts.append(part := InstructionList(Arena(self), None))
            of_size: dict[int, Tape] = {}
            for shard in range(own.start, own.stop):
                first, rows = runs[shard].start, runs[shard].stop - runs[shard].start
                place: dict[str, Any] = {"first_row": first, "shard": shard, "by_column": by_column}
                tape = of_size[rows] = Tape(store, rows, **place, reusing=of_size.get(rows))
                record(tape)
                part.extend(self._assemble(tape, InstructionList(tape.arena, None)))
        return parts

    def _assemble(self, tape: Tape, instructions: InstructionList) -> InstructionList:
        fused = fusable(tape.operations, tape.store)
        later = set(map(id, fused.values()))
        for operation in tape.operations:
            match operation:
                case Product() if id(operation) in later:
                    get_ready(instructions, operation)
                case Product(out, a, b, add):
                    multiply(instructions, *map(StridedMatrix.of, (out, a, b)), add=add)
                case ApplyRule(rule, operands):
                    sweep(instructions, rule, as_views(operands))
                case Update():
                    FusedUpdate(operation, tape.store).write(instructions, fused)
                case Gather(out, table, width, first, earlier):
                    first_row = tape.first_row - earlier
                    self._gather(
                        instructions, StridedMatrix.of(out), table, width, first, first_row
                    )
                case Scatter(source, width, first):
                    view = StridedMatrix.of(source)
                    view = view if view.by_row else instructions.by_row(view)
                    self._move(instructions, view, RowTable.OUTPUTS, width, first, tape.first_row)
                case _:
                    _WRITERS[type(operation)](instructions, operation)
        return instructions

    def _gather(
        self,
        instructions: InstructionList,
        out: StridedMatrix,
        table: RowTable,
        width: int,
        first: int,
        first_row: int,
    ) -> None:
        large = out.by_row and out.rows * out.columns >= _WORTH_SHARING_A_GATHER
        if large and instructions.may_fork:
            runs = cuts(out.columns, CORES, LANES)  # As the first product will cut its depth.
            parts = instructions.parts(len(runs))
            for part, run in zip(parts, runs, strict=True):
                self._move(part, out.part(columns=run), table, width, first + run.start, first_row)
            instructions.fork(parts)
        else:
            self._move(instructions, out, table, width, first, first_row)

    def _move(
        self,
        instructions: InstructionList,
        lines: StridedMatrix,
        table: RowTable,
        width: int,
        first: int,
        first_row: int,
    ) -> None:
        whole = (vectors_in(lines.columns) - 1) * LANES
        cells = self.cursor.ctypes.data
        where = cells + 8 * table.value, width, first, cells + 8 * ORDER, first_row
        sizes = lines.rows, whole, lines.columns - whole
        arguments = lines.at, lines.pitch, *where, *sizes
        if lines.by_row:
            variant = ("scatter", True) if table is RowTable.OUTPUTS else ("gather", whole > 0)
            instructions.emit(ROWS, variant, *arguments)
        else:
            kept = next((count for count in NARROW if lines.columns <= count), None)
            instructions.emit(COLUMNS, kept, *arguments)


def _is_finite(array: np.ndarray) -> bool:
    """With no temporary array: an extreme is finite only if everything is."""
    return bool(np.isfinite(float(array.min()) + float(array.max())))


def code_for(rules: Iterable[Rule]) -> list[MachineCode]:
    """All that these rules need, in any net."""
    rules = list(rules)
    updates = [rule for rule in rules if rule.flat and "gradient" in rule.operands]
    sweeps = map(sweep_kernel, [*rules, *map(outer_rule, updates)])
    return [kernel.code for kernel in (*sweeps, *map(learning_kernel, updates))]


def compile_rules(rules: Iterable[Rule]) -> None:
    """Have these rules' kernels ready, so that no edit waits for one."""
    for code in code_for(rules):
        _ = code.address


DENSE_CODE = [
    *(kernel.code for kernel in (TILES, DOTS, END, CALL, ROWS, COLUMNS, TRANSPOSE, PACK, COPYING)),
    *code_for([COPY, ADD, CLEAR]),
    FORK,
    WORK,
]
IMAGE_CODE = [kernel.code for kernel in (SLIDE, CORRELATE, PLACE, POOL)]
ARRAY_CODE = [kernel.code for kernel in (REARRANGE, LOOK_UP, PRODUCTS)]
