"""Puts a net's forward pass on a tape.

Time is unrolled into rows: step 0 of every sequence, then step 1, and so on. A unit outside a
loop then does all its steps in one operation, and a lag is a view that starts some rows earlier.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from nblab.compiler.arrays.storage import Scratch
from nblab.compiler.circuit import ArrayFunction, CircuitNode, Copying, Port, Wire
from nblab.compiler.formula import where
from nblab.compiler.modules import ModulePass
from nblab.compiler.protocols import ScheduledNet
from nblab.compiler.schedule import Stage
from nblab.kernels.memory import Matrix
from nblab.kernels.tape import Copy, Gather, OperandKind, Rearrange, RowTable, Rule, Scatter, Tape

StoredColumn = tuple[int, float | None, float]
"""How many one-hot columns a column of codes stands for, and their on and off; or (1, None, 0)."""

ONE_HOT = Rule(
    lambda y, unit, on, off: {"y": where(y == unit, on, off)},
    {
        "y": OperandKind.MATRIX,
        "unit": OperandKind.PER_UNIT,
        "on": OperandKind.SCALAR,
        "off": OperandKind.SCALAR,
    },
)
SUM = Rule(lambda a, b: {"y": a + b}, dict.fromkeys("ab", OperandKind.MATRIX))


@dataclass(frozen=True)
class ColumnMap:
    """Which columns of the tables of inputs and targets belong to each layer, by its name."""

    inputs: dict[str, Sequence[int]]
    outputs: dict[str, Sequence[int]]
    input_width: int
    output_width: int
    stored: Mapping[RowTable, Sequence[StoredColumn]] = field(default_factory=dict)
    """The columns that a table really has, if some of those above are stored as codes."""
    target_tokens: int = 0
    """If not 0, each target is the number of one class among so many, for a step of its own."""

    @property
    def target_width(self) -> int:
        return self.output_width // (self.target_tokens or 1)


def runs(columns: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Unbroken runs of columns: where each starts in the list and in the table, and its length."""
    if isinstance(columns, range) and columns.step == 1:
        yield 0, columns.start, len(columns)
        return
    breaks = [0, *(np.flatnonzero(np.diff(columns) != 1) + 1).tolist(), len(columns)]
    for start, stop in pairwise(breaks):
        yield start, int(columns[start]), stop - start


class Forward:
    """`x` holds what each port is given, and `y` each unit's values.

    A span is a range of the unrolled rows. Every matrix ends with the last of them; one that is
    read with a lag starts before the first. `memory` holds those earlier rows between passes.
    """

    def __init__(
        self,
        plan: ScheduledNet,
        tape: Tape,
        columns: ColumnMap,
        memory: Mapping[CircuitNode, Matrix],
        *,
        look_back: int = 0,
        training: bool = False,
    ) -> None:
        self.plan, self.schedule, self.tape, self.columns = plan, plan.schedule, tape, columns
        self.look_back, self.training = look_back, training
        unrolled = self.schedule.unrolled if self.schedule.history else None
        self.stride = tape.rows if unrolled else 1
        """Rows to a time step."""
        self.total = tape.rows * unrolled if unrolled else look_back + tape.rows
        self.judged = range(self.total - tape.rows, self.total)
        self.x: dict[Port, Matrix] = {}
        self.y = {unit: self.matrix_for(unit) for unit in self.schedule.units}
        self._constants: dict[Any, Matrix] = {}
        self._scratch = Scratch(tape)
        self.modules: dict[tuple[CircuitNode, range], ModulePass] = {}
        self.ages: Matrix = None
        if self.schedule.in_order:
            self.ages = tape.matrix(1, self.total)
            tape.do(Gather(self.ages, RowTable.AGES, 1, earlier=look_back))

        for unit, kept in memory.items():
            tape.do(Copy(self.y[unit][: len(kept)], kept))
        for layer, unit in plan.inputs.items():
            if unit in self.y:
                self._read(layer, unit)
        for stage in self.schedule.stages:
            self._compute(stage)
        for unit, kept in memory.items():  # The next pass starts `tape.rows` further on.
            tape.do(Copy(kept, self.y[unit][tape.rows : tape.rows + len(kept)]))

    def span(self, unit: CircuitNode) -> range:
        """The rows for which it is computed. A unit that feeds one with more rows has as many."""
        if self.schedule.steps:
            rows = self.schedule.steps_that_matter[unit] * self.tape.rows
            return range(max(0, self.total - rows), self.total)
        return range(self.total) if unit in self.schedule.timed else self.judged

    def matrix_for(self, unit: CircuitNode) -> Matrix:
        earlier = self.schedule.history.get(unit, 0) * self.stride
        return self.tape.matrix(unit.size, earlier + len(self.span(unit)) * unit.steps)

    def flat(self, matrix: Matrix, unit: CircuitNode) -> Matrix:
        """The scored rows of a unit's matrix, with the steps of a sequence side by side."""
        if unit.steps == 1:
            return self.rows(matrix, self.judged)
        return self.rearranged(matrix, self.tape.matrix(unit.steps * unit.size), unit.size)

    def rearranged(self, source: Matrix, out: Matrix, size: int) -> Matrix:
        """Copy sequences from rows of their own to steps side by side, or back."""
        shape = self.tape.rows, -1, size
        self.tape.do(Rearrange(out.reshape(shape), source.reshape(shape)))
        return out

    def rows(self, matrix: Matrix, span: range, lag: int = 0) -> Matrix:
        if not self.schedule.history:
            return matrix
        start = span.start - lag * self.stride + len(matrix) - self.total
        return matrix if len(span) == len(matrix) else matrix[start : start + len(span)]

    def time_steps(self) -> list[range]:
        return [range(start, start + self.stride) for start in range(0, self.total, self.stride)]

    def weights(self, wire: Wire) -> list[Matrix]:
        return [self.tape.store.weight(array.name) for array in wire.arrays]

    def gate(self, wire: Wire, span: range) -> dict[str, Matrix]:
        return {"ages": self.rows(self.ages, span)} if wire.lag and self.ages is not None else {}

    def gather(
        self, out: Matrix, table: RowTable, columns: Sequence[int], earlier: int = 0
    ) -> None:
        if table in self.columns.stored:
            self._gather_stored(out, table, columns, earlier)
            return
        width = self.columns.input_width if table is RowTable.INPUTS else self.columns.target_width
        for start, first, count in runs(columns):
            part = out if count == len(columns) else self.tape.matrix(count, len(out))
            self.tape.do(Gather(part, table, width, first, earlier))
            if part is not out:
                self.tape.do(Copy(out[:, start : start + count], part, wider=True))

    def _gather_stored(
        self, out: Matrix, table: RowTable, columns: Sequence[int], earlier: int
    ) -> None:
        tape, stored = self.tape, self.columns.stored[table]
        starts = np.cumsum([0, *(width for width, _, _ in stored)])
        places = np.asarray(columns)
        owners = starts.searchsorted(places, "right") - 1
        coded = np.array([on is not None for _, on, _ in stored])[owners]
        # A run is plain columns that lie side by side, or some that come from the same codes.
        joined = np.where(coded[1:], np.diff(owners) == 0, (np.diff(owners) == 1) & ~coded[:-1])
        breaks = [0, *(np.flatnonzero(~joined) + 1).tolist(), len(places)]
        for start, stop in pairwise(breaks):
            part = out if stop - start == len(places) else tape.matrix(stop - start, len(out))
            _, on, off = stored[first := int(owners[start])]
            if on is None:
                tape.do(Gather(part, table, len(stored), first, earlier))
            else:
                tape.do(
                    Gather(codes := tape.matrix(1, len(out)), table, len(stored), first, earlier)
                )
                tape.product(part, codes, tape.constant(np.ones(stop - start)))
                units = tape.constant(places[start:stop] - starts[first])
                tape.apply(ONE_HOT, y=part, unit=units, on=on, off=off)
            if part is not out:
                tape.do(Copy(out[:, start:stop], part, wider=True))

    def answer(self) -> None:
        """Write the outputs to their table."""
        for layer, unit in self.plan.outputs.items():
            y = self.flat(self.y[unit], unit)
            for start, first, count in runs(self.columns.outputs[str(layer.name)]):
                part = y if count == y.shape[1] else self.tape.matrix(count)
                if part is not y:
                    self.tape.do(Copy(part, y[:, start : start + count], wider=True))
                self.tape.do(Scatter(part, self.columns.output_width, first))

    def apply(self, rule: Rule, unit: CircuitNode, span: range, **more: Matrix) -> None:
        operands = {**unit.scalars, "training": float(self.training), "y": self.y[unit], **more}
        for name, port in unit.ports.items():
            operands[name] = self.x[port]
            if f"{name}_bias" in rule.operands:
                bias = port.bias and self.tape.store.weight(port.bias.name)
                operands[f"{name}_bias"] = self._zeros(port.size) if bias is None else bias
        if "key" in rule.operands or "row" in rule.operands or "unit" in rule.operands:
            operands |= self._counters(unit)
        for name in {*unit.ports, "y", "row", *more} & rule.operands.keys():
            operands[name] = self.rows(operands[name], span)
        self.tape.apply(rule, **operands)

    def _zeros(self, size: int) -> Matrix:
        if size not in self._constants:
            self._constants[size] = self.tape.constant(np.zeros(size))
        return self._constants[size]

    def _counters(self, unit: CircuitNode) -> dict[str, Matrix]:
        """No two rows or units of a batch have the same, however the batch is cut."""
        tape, units = self.tape, self.schedule.units
        if unit not in self._constants:
            step, row = np.divmod(
                np.arange(self.total), self.total if self.schedule.in_order else tape.rows
            )
            if unit.steps > 1:
                row, step = np.divmod(np.arange(self.total * unit.steps), unit.steps)
            first = sum(other.size for other in units[: units.index(unit)])
            self._constants[unit] = {
                "row": tape.constant((row + tape.first_row + step * 16411) % 2**23).T,
                "unit": tape.constant((first + np.arange(unit.size)) % 2**24),
            }
        return {name: tape.store.knob(name) for name in ("key", "offset")} | {
            **self._constants[unit]
        }

    def _read(self, layer: Any, unit: CircuitNode) -> None:
        columns, span = self.columns.inputs[str(layer.name)], self.span(unit)
        steps = self.plan.steps_of(layer)
        if self.schedule.steps is None:
            self.gather(
                self.rows(self.y[unit], span), RowTable.INPUTS, columns, len(span) - self.tape.rows
            )
            return
        spans = [range(start, start + self.tape.rows) for start in span[:: self.tape.rows]]
        for back, rows in enumerate(reversed(spans)):
            stop = len(columns) - back * unit.size if steps else len(columns)
            self.gather(
                self.rows(self.y[unit], rows), RowTable.INPUTS, columns[stop - unit.size : stop]
            )

    def _compute(self, stage: Stage) -> None:
        inside = set(stage.units) if stage.loops else set()
        started: set[Port] = set()
        for unit in stage.units:
            for port in unit.ports.values():
                self.x[port] = self._matrix_for_port(unit, port)
                outside = [wire for wire in port.wires if wire.source not in inside]
                self._fill(unit, port, outside, self.span(unit), add=False)
                started.update([port] if outside else [])
        for span in self.time_steps() if stage.loops else [self.span(stage.units[0])]:
            for unit in stage.units:
                for port in unit.ports.values():
                    wires = [wire for wire in port.wires if wire.source in inside]
                    self._fill(unit, port, wires, span, add=port in started)
                if unit.rules:
                    self.apply(unit.rules[0], unit, span)
                elif unit.function:
                    self._call(unit, unit.function, span)

    def _call(self, unit: CircuitNode, function: ArrayFunction, span: range) -> None:
        inputs = [self.rows(self.x[port], span) for port in unit.ports.values()]
        trace, y = function.trace(len(span), self.training), self.rows(self.y[unit], span)
        self.modules[unit, span] = ModulePass(self.tape, self._scratch, function, trace, inputs, y)

    def _matrix_for_port(self, unit: CircuitNode, port: Port) -> Matrix:
        """The source's own values, if they come as they are. Else the output's, if it can."""
        if not unit.only_passes and port.only_source is not None:
            return self.y[port.only_source]
        in_place = (
            len(unit.ports) == 1 and port.wires and unit.rules and "x" not in unit.rules[1].operands
        )
        if (in_place and not unit.keeps_input) or unit.only_passes:
            return self.y[unit]
        return self.tape.matrix(port.size, len(self.span(unit)) * port.steps)

    def residual(self, port: Port) -> list[CircuitNode]:
        """In a net with modules, the two units whose plain sum this port gets, if there are."""
        plain = [w for w in port.wires if isinstance(w, Copying) and w.first is None and not w.lag]
        applies = self.schedule.functions and not self.schedule.history
        return (
            [wire.source for wire in plain]
            if applies and len(plain) == len(port.wires) == 2
            else []
        )

    def _fill(
        self, unit: CircuitNode, port: Port, wires: list[Wire], span: range, add: bool
    ) -> None:
        if not unit.only_passes and port.only_source is not None:
            return
        if not add and (both := self.residual(port)) and len(wires) == 2:
            a, b = (self.rows(self.y[source], span) for source in both)
            self.tape.apply(SUM, a=a, b=b, y=self.rows(self.x[port], span))
            return
        for number, wire in enumerate(wires):
            out, x = self.rows(self.x[port], span), self.rows(self.y[wire.source], span, wire.lag)
            gate = self.gate(wire, span)
            wire.forward(self.tape, out, x, self.weights(wire), add or number > 0, **gate)
