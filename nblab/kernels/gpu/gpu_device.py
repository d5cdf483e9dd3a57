"""A GPU as a device: its memory, its copies of what the training loop writes, and its graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from nblab.kernels.cpu.cpu_device import Cpu
from nblab.kernels.devices import ORDER, DeviceTable, LoopBinding
from nblab.kernels.gpu.card import card
from nblab.kernels.gpu.cuda_graph import CudaGraph
from nblab.kernels.gpu.cuda_terms import CudaTerm, DeviceMatrix, Launch, Writer
from nblab.kernels.gpu.fusing import Sweep, fused
from nblab.kernels.gpu.lowering import applied, sweeps_of
from nblab.kernels.memory import Matrix, ParameterStore
from nblab.kernels.tape import CLEAR, COPY, OperandKind, Rule, Tape, Traits

_KNOBS = 16
_MOST_ROWS = 2048
_MOST_VALUES = 1 << 26

_NAN_UNLESS_FINITE = Rule(
    lambda x, nan: {"nan": x * 0}, {"x": OperandKind.MATRIX, "nan": OperandKind.TALLY}
)

_POST = f"""
struct Cursor {{ long long cells[{ORDER + 1}]; }};
struct Knobs {{ float values[{_KNOBS}]; }};
extern "C" __global__ void run(Cursor* to_cursor, Knobs* to_knobs, Cursor cursor, Knobs knobs) {{
  *to_cursor = cursor, *to_knobs = knobs;
}}
"""


def _line(array: Any) -> DeviceMatrix:
    return DeviceMatrix.of(array.reshape(1, -1))


class Gpu:
    """One experiment's use of the card.

    The training loop writes the cursor and the knobs here in the computer, and each graph's first
    kernel gets them as its arguments. That is all that crosses for a step.
    """

    name = "cuda"
    lanes = nominal_lanes = 4

    def __init__(self, traits: Traits) -> None:
        self.traits, self.card = traits, card()
        self.cursor = np.zeros(ORDER + 1, np.int64)
        self._knobs, self._status = np.zeros(_KNOBS, np.float32), np.zeros(1, np.int32)
        self._cursor_there, self._no_knobs = self.zeros(2 * len(self.cursor)), self.zeros(_KNOBS)
        self._played: int | None = None

    def zeros(self, count: int) -> Any:
        return self.card.allocated(lambda: self.card.cupy.zeros(count, np.float32), 4 * count)

    def copy(self, array: Any) -> Any:
        return self.card.allocated(array.copy, array.nbytes)

    def write(self, view: Matrix, values: Any) -> None:
        def assign() -> None:
            numbers = np.asarray(values, np.float32)
            view[...] = self.card.cupy.asarray(numbers) if numbers.ndim else float(numbers)

        self.card.allocated(assign, view.nbytes)

    def read(self, view: Matrix) -> np.ndarray:
        return self.card.allocated(view.get, view.nbytes)  # type: ignore[no-any-return]

    def send(self, table: np.ndarray) -> DeviceTable:
        array = self.card.allocated(lambda: self.card.cupy.asarray(table), table.nbytes)
        return DeviceTable(array, array.data.ptr)

    def receive(self, sent: DeviceTable) -> np.ndarray:
        return self.read(sent.array)

    def shards(self, weights: int) -> int:
        return 1

    def chunk(self, store: ParameterStore) -> int:
        """The most rows in one pass."""
        if self.traits.in_order:  # A gradient reaches back only so far, so both devices must agree.
            return Cpu(self.traits).chunk(store)
        return min(max(_MOST_VALUES // self.traits.units, 16), _MOST_ROWS)

    @contextmanager
    def executing(self, *programs: Any) -> Iterator[None]:
        """Wrap the playing of programs in this. At its end, the card has caught up."""
        with self.card.using():
            yield
        status, self._status[0] = int(self._status[0]), 0
        self.card.check(status)

    def program(
        self,
        store: ParameterStore,
        rows: int,
        record: Callable[[Tape], None],
        then: Callable[[Tape, int], None] | None = None,
    ) -> CudaGraph:
        """Instructions for what `record`, and after it `then`, put on a tape of `rows` rows."""
        tape = Tape(store, rows)
        record(tape)
        if then:
            then(tape, 1)
        launches = fused(list(sweeps_of(tape, _line(self._cursor_there))))
        # A store for inference has knobs of its own, which are not the training loop's.
        knobs = store.knobs if store.knobs.data.ptr == self._played else self._no_knobs
        return self._posted(launches, knobs, tape)

    def _posted(self, launches: list[Launch], knobs: Any, holds: Any) -> CudaGraph:
        twins = [_line(self._cursor_there), _line(knobs)]
        post = Launch(_POST, [*twins], threads=1, writes=twins)
        news, holds = (self.cursor, self._knobs), (holds, self._cursor_there, knobs)
        return CudaGraph(self.card, [post, *launches], self._status, news=news, holds=holds)

    def bind(self, store: ParameterStore) -> LoopBinding:
        self._played = store.knobs.data.ptr
        tallies, nans = self.card.pinned(store.tallies.size), self.card.pinned(16)
        here, flags = (DeviceMatrix(each.ctypes.data, 1, len(each), 0) for each in (tallies, nans))
        there, holds = _line(store.tallies), (store, tallies, nans)

        def graph(*sweeps: Sweep) -> CudaGraph:
            return CudaGraph(self.card, fused(list(sweeps)), self._status, waits=True, holds=holds)

        fetch = graph(applied(COPY, x=there, y=here), applied(CLEAR, y=there))
        checked = _line(store.weights), there
        check = graph(*(applied(_NAN_UNLESS_FINITE, x=x, nan=flags) for x in checked))

        def all_finite() -> bool:
            nans[:] = 0
            check.play()
            return not nans.any()

        return LoopBinding(self._knobs.ctypes.data, here.at, all_finite, fetch)

    def shuffler(
        self, listed: DeviceTable, order: int, count: int, starts: DeviceTable | None
    ) -> CudaGraph:
        scratch = [self.zeros(count) for _ in range(3)]
        heads, links, drawn = map(_line, scratch)
        cursor, items, rows = (
            _line(self._cursor_there),
            _line(listed.array),
            DeviceMatrix(order, 1, 1, 0),
        )
        launches = [
            *fused([applied(CLEAR, y=heads)]),
            _on_lists("list_steps", count, [cursor, heads, links], count),
            _on_lists(
                "trace_back", count, [cursor, heads, links, items, drawn if starts else rows], count
            ),
        ]
        if starts:
            launches.append(_on_lists("spell_out", 1, [drawn, _line(starts.array), rows], count))
        return self._posted(launches, self._no_knobs, (scratch, listed, starts))


def _on_lists(function: str, threads: int, lists: list[DeviceMatrix], count: int) -> Launch:
    """A call of one of the functions in shuffling.cu."""
    writer = Writer()
    call = writer.spell(CudaTerm(f"{function}({'(int*)$, ' * len(lists)}$);", (*lists, count)))
    return Launch(writer.source([call]), writer.arguments, (-(-threads // 256), 1), writes=lists)
