"""A planned net with its numbers on a device, and the programs that work on them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from nblab.blocks.block import Block
from nblab.blocks.optimizers import Optimizer
from nblab.kernels.cpu.device import Cpu, Program
from nblab.kernels.cpu.moves import LOOK_AHEAD
from nblab.kernels.memory import Store
from nblab.kernels.player import Pass, entry_points
from nblab.kernels.tape import ADD, CLEAR, COPY, Tape, Update
from nblab.nets.lowering import Lowering, Teacher
from nblab.nets.plan import Plan, bias_name
from nblab.options import Part

_PASSES_BETWEEN_INTERRUPTS = 32


def load_kernels() -> None:
    """Load the kernels of every built-in block, compiling them if this is the very first start."""
    kinds = [
        kind
        for kind in Part.registry.values()
        if issubclass(kind, Block) and kind.__module__.startswith("nblab.")
    ]
    updates = [kind.update_rule() for kind in kinds if issubclass(kind, Optimizer)]
    Cpu.load([rule for kind in kinds for rule in kind.rules()], updates)
    entry_points()


def listing_of(rows: np.ndarray, spare: int = 0) -> np.ndarray:
    """Row numbers as a gather wants them. Past the end it finds the last row again."""
    order = np.empty(len(rows) + spare + LOOK_AHEAD, np.int32)
    order[: len(rows)], order[len(rows) :] = rows, rows[-1]
    return order


class Model:
    """Programs are made when first asked for. That takes about a millisecond and never compiles.

    With `keeps_outputs`, training also writes each row's outputs to their table.
    """

    def __init__(
        self, plan: Plan, teacher: Teacher, optimizer: Optimizer, *, keeps_outputs: bool = False
    ) -> None:
        self.plan = plan
        self.teacher = teacher
        self.optimizer = optimizer
        self.keeps_outputs = keeps_outputs
        self.device = Cpu()
        self.store = Store(
            self.device,
            [(link.name, shape) for link, shape in plan.weights.items()],
            [(bias_name(layer), size) for layer, size in plan.biases.items()],
            optimizer.moments,
        )
        self.chunk = self.device.chunk(self.store, sum(plan.sizes.values()))
        self._answering = cache(self._answering_program)

    def program(self, rows: int, kind: Pass) -> Program:
        accumulate = kind is not Pass.WHOLE_BATCH

        def record(tape: Tape) -> None:
            lowering = Lowering(self.plan, tape).forward()
            if self.keeps_outputs:
                lowering.answer()
            lowering.compare(self.teacher, accumulate=accumulate)
            if kind is not Pass.MEASURE:
                lowering.backward(self.teacher, accumulate=accumulate)

        return self.device.program(self.store, rows, record, None if accumulate else self._update)

    def chores(self) -> dict[str, Program]:
        """The programs that need no rows, by the names that the player has for them."""
        store = self.store

        def clear(tape: Tape) -> None:
            for plane in store.gradients:
                tape.on_planes(CLEAR, y=plane)

        chores: dict[str, Callable[[Tape], None]] = {
            "begin_batch": clear,
            "end_batch": lambda tape: self._update(tape, len(store.gradients)),
            "keep_weights": lambda tape: tape.on_planes(COPY, x=store.weights, y=store.kept),
            "restore_weights": lambda tape: tape.on_planes(COPY, x=store.kept, y=store.weights),
        }
        return {name: self.device.program(store, 1, record) for name, record in chores.items()}

    def _update(self, tape: Tape, shards: int) -> None:
        store = self.store
        for plane in store.gradients[1:shards]:
            tape.on_planes(ADD, x=plane, y=store.gradients[0])
        knobs = {name: store.knob(name) for name in ("learning_rate", "momentum", "t")}
        rule, parameters = self.optimizer.update_rule(), list(store.parameters.values())
        scalars = self.optimizer.scalars() | knobs
        tape.operations.append(Update(rule, parameters, scalars, ("weight_decay",)))

    def forward(self, x: Any) -> np.ndarray:
        """The outputs for prepared rows: (rows, inputs) to (rows, outputs), float32."""
        sizes = self.plan.sizes
        x = np.ascontiguousarray(x, np.float32)
        if x.ndim != 2 or x.shape[1] != sizes[self.plan.input]:
            raise ValueError(
                f"The net takes rows of {sizes[self.plan.input]} prepared numbers, but these have "
                f"the shape {x.shape}. For raw rows, use predict."
            )
        outputs = np.empty((len(x), sizes[self.plan.output]), np.float32)
        chunk = 1 if len(x) < 4 else min(16, self.chunk) if len(x) <= 48 else self.chunk
        program, cursor = self._answering(chunk), self.device.cursor
        block = chunk * _PASSES_BETWEEN_INTERRUPTS
        with self.device.helped():
            for start in range(0, len(x), block):
                rows = min(block, len(x) - start)
                order = listing_of(np.arange(rows), spare=chunk)
                cursor[0], cursor[2] = x[start:].ctypes.data, outputs[start:].ctypes.data
                places = program.address, cursor.ctypes.data, order.ctypes.data
                entry_points()[1](*places, rows, chunk)
        return outputs

    def _answering_program(self, rows: int) -> Program:
        return self.device.program(
            self.store, rows, lambda tape: Lowering(self.plan, tape).forward().answer()
        )
