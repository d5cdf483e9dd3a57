"""Inference passes: outputs, activations and gradients. They never change the training state."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from nblab.compiler.backward import Backward
from nblab.compiler.circuit import CircuitNode
from nblab.compiler.forward import ColumnMap, Forward
from nblab.data.tables.one_hot_matrix import OneHotMatrix
from nblab.data.tables.rows import Rows, in_blocks
from nblab.kernels.devices import DeviceTable, Program
from nblab.kernels.memory import ParameterStore
from nblab.kernels.tape import RowTable, Scatter, Tape
from nblab.kernels.train_loop import ANSWER
from nblab.nets.plan import Plan
from nblab.nets.shape_inference import ShapeInference
from nblab.training.engine.model import Model, RecurrentState
from nblab.training.engine.row_order import fresh_ages, listing_of

_PASSES_BETWEEN_INTERRUPTS = 32
_MOST_PROGRAMS = 16
_ADDING_UP = ("gradients", "loss")

_Passes = tuple[Program, DeviceTable, int, int]
"""A program, the numbers of the rows that it is to see, their count, and how many a pass takes."""


class InferencePasses:
    """A net with memory starts afresh in each call, except in `feed`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.fed = 0
        """The rows that `feed` has seen since the last reset."""
        self._recalls = {kept: RecurrentState(model.plan, model.device) for kept in (False, True)}
        self._programs: dict[tuple[str, CircuitNode | None, int], Program] = {}

    @cached_property
    def _store(self) -> ParameterStore:
        return self.model.store.for_inference()

    def forward(self, x: Any, ages: np.ndarray | None = None) -> np.ndarray:
        """The outputs for prepared rows: (rows, inputs) to (rows, outputs), float32."""
        return self.values(None, x, ages)

    def feed(self, x: Any, ages: np.ndarray | None = None) -> np.ndarray:
        """The same, with these rows following the last ones that were fed."""
        x = self._checked(x)
        ages = np.arange(self.fed, self.fed + len(x), dtype=np.float32)
        outputs = self._play("feed", None, {RowTable.INPUTS: x, RowTable.AGES: ages})
        self.fed += len(x)
        return outputs

    def what_was_fed(self) -> dict[str, Any]:
        """The recurrent state of `feed`, for saving."""
        memory = self._recalls[True].read() if self.fed else []
        return {"rows": self.fed, "memory": memory} if memory else {}

    def take_fed(self, saved: dict[str, Any]) -> None:
        self.fed = int(saved["rows"])
        self._recalls[True].write(saved["memory"])

    def values(
        self, unit: CircuitNode | None, x: Any, ages: np.ndarray | None = None
    ) -> np.ndarray:
        if isinstance(x, OneHotMatrix) and not self.model.plan.schedule.in_order:
            blocks = (x[rows] for rows in in_blocks(*x.shape))
            return np.vstack([self._play("values", unit, self._tables(b, None)) for b in blocks])
        return self._play("values", unit, self._tables(x, ages))

    @contextmanager
    def one_by_one(self) -> Iterator[Callable[[Sequence[int]], np.ndarray]]:
        """For a language model: a quick function from tokens to the next one's probabilities.

        Its result is good until its next call.
        """
        device, columns = self.model.device, self.model.supervision.columns
        x = np.zeros((1, context := columns.input_width), np.float32)
        y = np.empty((context, columns.target_tokens), np.float32)
        order, programs = (
            device.send(listing_of(np.arange(1))),
            (self.output_program(1), self._last_step),
        )

        def following(tokens: Sequence[int]) -> np.ndarray:
            """The rest of a short row is never seen, since the net is causal."""
            x[0, : len(tokens)], is_full = tokens[-context:], len(tokens) >= context
            device.cursor[[RowTable.INPUTS.value, RowTable.OUTPUTS.value]] = places
            ANSWER.call(programs[is_full].address, cursor, order.address, 1, 1)
            return y[0 if is_full else len(tokens) - 1]  # type: ignore[no-any-return]

        cursor, places = device.cursor.ctypes.data, (x.ctypes.data, y.ctypes.data)
        with device.executing(*programs):
            yield following

    @cached_property
    def _last_step(self) -> Program:
        """For one row, the outputs at its last step alone."""
        model, columns = self.model, self.model.supervision.columns
        shapes = ShapeInference(model.plan.flat, model.plan.configuration.axis.ends)
        shapes.axis.drop_earlier_steps()
        plan, outputs = Plan(shapes), dict.fromkeys(columns.outputs, range(columns.target_tokens))
        last = ColumnMap(columns.inputs, outputs, columns.input_width, columns.target_tokens)  # type: ignore[arg-type]
        return model.device.program(
            model.store, 1, lambda tape: Forward(plan, tape, last, {}).answer()
        )

    def sums(self, unit: CircuitNode, x: Any) -> np.ndarray:
        """What the wires bring to a unit of a net with no memory, before its bias is added."""
        return self._play("sums", unit, self._tables(x, None))

    def gradients(self, unit: CircuitNode | None, x: Any, y: Any, ages: np.ndarray | None) -> Any:
        """Of each row's loss at a unit's input, or with no unit, of the mean loss at the weights.

        The latter is a plane of the store.
        """
        device, store, tables = self.model.device, self._store, self._tables(x, ages)
        if not self.model.plan.learners:
            tables[RowTable.TARGETS] = self._targets(y, len(x))
        device.write(store.knob("share"), 1 if unit else self._share(len(x), ages))
        device.write(store.gradients[0], 0)
        at_unit = self._play("gradients", unit, tables)
        return at_unit if unit else store.gradients[0]

    def repeat(self, program: Program, times: int) -> None:
        """Run a program that reads no table, `times` times."""
        device = self.model.device
        with device.executing(program):
            ANSWER.call(program.address, device.cursor.ctypes.data, 0, times, 1)

    def chunk_for(self, rows: int) -> int:
        """The rows in each pass. There are few choices, so that few programs are made."""
        chunk = self.model.chunk
        if len(self.model.store.gradients) > 1 and rows < 4 * chunk:
            chunk = max(1, chunk // 4)  # The last pass is filled up, mostly with waste.
        few = rows <= 48 or self.model.plan.schedule.look_back
        few |= self.model.plan.schedule.traits.lines > 1
        return 1 if rows < 4 else min(16, chunk) if few else chunk

    def output_program(self, rows: int) -> Program:
        return self._program("values", None, rows)

    def counted(self, rows: int, ages: np.ndarray | None) -> np.ndarray:
        """True for each row that is past the warm-up."""
        return fresh_ages(ages, rows) >= self.model.supervision.warm_up

    def _checked(self, x: Any) -> np.ndarray:
        width, x = self.model.supervision.columns.input_width, np.ascontiguousarray(x, np.float32)
        if x.ndim != 2 or x.shape[1] != width:
            raise ValueError(
                f"The net takes rows of {width} prepared numbers, but these have the shape "
                f"{x.shape}. For raw rows, use predict."
            )
        return x  # type: ignore[no-any-return]

    def _targets(self, y: Any, rows: int) -> np.ndarray:
        targets = np.ascontiguousarray(y, np.float32)
        assert targets.shape == (rows, self.model.supervision.columns.target_width)
        return targets

    def _share(self, rows: int, ages: np.ndarray | None) -> float:
        """The weight of each row in the mean loss."""
        return 1 / max(int(self.counted(rows, ages).sum()), 1)

    def _tables(self, x: Any, ages: np.ndarray | None) -> dict[RowTable, np.ndarray]:
        tables = {RowTable.INPUTS: self._checked(x)}
        if self.model.plan.schedule.in_order:
            tables[RowTable.AGES] = fresh_ages(ages, len(x))
        return tables

    def measuring(self, rows: Rows, *, gradients: bool) -> Callable[[], tuple[float, Any]]:
        """A quick function for the mean loss of these rows at the weights in force.

        With `gradients`, it also gives that loss's gradient, as a plane of the store.
        """
        device, store, tables = self.model.device, self._store, self._tables(rows.x, rows.ages)
        tables[RowTable.TARGETS] = self._targets(rows.y, len(rows))
        sent = {table: device.send(array) for table, array in tables.items()}
        passes = list(self._passes("gradients" if gradients else "loss", None, len(rows)))
        share = self._share(len(rows), rows.ages)
        knob, tally = store.knob("share"), store.tally("loss", 0)

        def measure() -> tuple[float, Any]:
            device.write(knob, share)
            device.write(tally, 0)
            if gradients:
                device.write(store.gradients[0], 0)
            self._run(sent, passes)
            return share * float(device.read(tally).sum()), store.gradients[0]

        return measure

    def _play(
        self, purpose: str, unit: CircuitNode | None, tables: dict[RowTable, np.ndarray]
    ) -> np.ndarray:
        model, rows = self.model, len(tables[RowTable.INPUTS])
        width = unit.size * unit.steps if unit else model.supervision.columns.output_width
        tables[RowTable.OUTPUTS] = np.empty((rows, width), np.float32)
        sent = {table: model.device.send(array) for table, array in tables.items()}
        self._run(sent, self._passes(purpose, unit, rows))
        return model.device.receive(sent[RowTable.OUTPUTS])

    def _passes(self, purpose: str, unit: CircuitNode | None, rows: int) -> Iterator[_Passes]:
        model, adds_up = self.model, purpose in _ADDING_UP
        look_back = model.plan.schedule.look_back
        chunk = model.chunk if adds_up else self.chunk_for(rows)
        # Repeating the last row to fill a chunk is harmless only if nothing is kept or added up.
        fills = purpose == "values" and not model.plan.schedule.in_order
        done = 0
        while done < rows:
            left = rows - done
            size = chunk if fills or left >= chunk else left if adds_up else 1
            count = min(left if fills else left // size * size, size * _PASSES_BETWEEN_INTERRUPTS)
            seen = np.arange(max(done - look_back, 0), done + count)
            order = model.device.send(listing_of(seen, max(look_back - done, 0), size))
            yield self._program(purpose, unit, size), order, count, size
            done += count

    def _run(self, sent: dict[RowTable, DeviceTable], passes: Iterable[_Passes]) -> None:
        device, look_back = self.model.device, self.model.plan.schedule.look_back
        for table, there in sent.items():
            device.cursor[table.value] = there.address
        for program, order, count, size in passes:
            places = device.cursor.ctypes.data, order.address + 4 * look_back
            with device.executing(program):
                ANSWER.call(program.address, *places, count, size)

    def _program(self, purpose: str, unit: CircuitNode | None, rows: int) -> Program:
        """The latest used are kept. An `lru_cache` here would tie the model into a cycle."""
        key, programs = (purpose, unit, rows), self._programs
        programs[key] = programs.pop(key) if key in programs else self._make_program(*key)
        if len(programs) > _MOST_PROGRAMS:
            del programs[next(iter(programs))]
        return programs[key]

    def _make_program(self, purpose: str, unit: CircuitNode | None, rows: int) -> Program:
        model, supervision = self.model, self.model.supervision
        recall = self._recalls[purpose == "feed"].matrices

        def values(tape: Tape) -> None:
            forward = Forward(model.plan, tape, supervision.columns, recall)
            if unit is None:
                forward.answer()
            elif purpose == "sums":  # The pass has written the unit's values over them.
                sums = tape.matrix(unit.size)
                for number, wire in enumerate(unit.x.wires):
                    x, weights = forward.y[wire.source], forward.weights(wire)
                    wire.forward(tape, sums, x, weights, number > 0)
                tape.do(Scatter(sums, unit.size))
            else:
                tape.do(Scatter(forward.flat(forward.y[unit], unit), unit.size * unit.steps))

        def gradients(tape: Tape) -> None:
            look_back = model.plan.schedule.look_back
            forward = Forward(model.plan, tape, supervision.columns, recall, look_back=look_back)
            backward = Backward(forward, accumulate=True, everything=True)
            backward.compare(supervision.output_losses, supervision.warm_up)
            if purpose == "gradients":
                backward.propagate()
            if unit is not None:
                tape.do(
                    Scatter(forward.flat(backward.at_input(unit), unit), unit.size * unit.steps)
                )

        record: Callable[[Tape], None] = gradients if purpose in _ADDING_UP else values
        store = self._store if purpose in _ADDING_UP else model.store
        return model.device.program(store, rows, record)
