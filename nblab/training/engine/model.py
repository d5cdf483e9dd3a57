"""A planned net with its weights on a device, and the programs that train it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import CLIPPING, SQUARED_LENGTH, Optimizer
from nblab.compiler.backward import Backward, OutputLoss
from nblab.compiler.circuit import CircuitNode
from nblab.compiler.forward import ColumnMap, Forward, StoredColumn
from nblab.compiler.schedule import Schedule
from nblab.kernels.cpu.cpu_device import Cpu
from nblab.kernels.devices import Device, Program
from nblab.kernels.memory import Matrix, ParameterStore, pitch_for
from nblab.kernels.tape import ADD, CLEAR, COPY, RowTable, Tape, Update
from nblab.kernels.train_loop import Pass
from nblab.nets.plan import Plan


@dataclass(frozen=True)
class Supervision:
    """What a net is to learn from the tables of rows."""

    columns: ColumnMap
    output_losses: Sequence[OutputLoss[Loss]]
    warm_up: int = 0
    keeps_outputs: bool = False
    """Whether training also writes each row's outputs to their table."""
    stored: Mapping[RowTable, Sequence[StoredColumn]] = field(default_factory=dict)
    """As in `ColumnMap`, for the tables of training. Those of any other pass are plain."""


class RecurrentState:
    """The hidden state that a net with memory carries from one pass to the next."""

    def __init__(self, plan: Plan, device: Device) -> None:
        self._device = device
        history = plan.schedule.history if plan.schedule.in_order else {}
        pitches = {unit: pitch_for(unit.size, device.lanes) for unit in history}
        self.plane = device.zeros(device.lanes + sum(history[u] * pitches[u] for u in history))
        self.matrices: dict[CircuitNode, Matrix] = {}
        free = self.plane
        for unit, rows in history.items():
            taken, free = free[: rows * pitches[unit]], free[rows * pitches[unit] :]
            self.matrices[unit] = taken.reshape(rows, -1)[:, : unit.size]

    def read(self) -> list[np.ndarray]:
        return [self._device.read(matrix) for matrix in self.matrices.values()]

    def write(self, saved: Sequence[Any]) -> None:
        for matrix, values in zip(self.matrices.values(), saved, strict=True):
            self._device.write(matrix, np.asarray(values, np.float32).reshape(matrix.shape))


def _device(name: str, schedule: Schedule) -> Device:
    if name == "cpu":
        return Cpu(schedule.traits)
    if names := list(dict.fromkeys(function.name for function in schedule.functions)):
        raise ValueError(
            f"Modules cannot run on a GPU yet, and this net has {', '.join(names[:8])}. "
            'Use device="cpu".'
        )
    from nblab.kernels.gpu.gpu_device import Gpu

    return Gpu(schedule.traits)


class Model:
    """Programs are made when first asked for. On the CPU, that takes about a millisecond."""

    def __init__(
        self, plan: Plan, supervision: Supervision, optimizer: Optimizer, device: str
    ) -> None:
        self.plan, self.supervision, self.optimizer = plan, supervision, optimizer
        self.device = _device(device, plan.schedule)
        arrays = plan.arrays.values()
        self.store = ParameterStore(
            self.device,
            [(array.name, array.stored_shape) for array in arrays if not array.is_bias],
            [(array.name, array.shape[0]) for array in arrays if array.is_bias],
            optimizer.moments,
            {array.name for array in arrays if array.by_row},
        )
        self.chunk = self.device.chunk(self.store)
        self.recall = RecurrentState(plan, self.device)
        # A learner's clock and chains lie among the weights.
        moving = [self.recall.plane] + [self.store.weights] * any(a.is_state for a in arrays)
        self.before_batch = [(plane, self.device.zeros(len(plane))) for plane in moving]
        """Each plane that a pass changes within a batch, with its copy from before the batch."""

    def program(self, rows: int, kind: Pass) -> Program:
        supervision, accumulate = self.supervision, kind is not Pass.WHOLE_BATCH

        def record(tape: Tape) -> None:
            forward = Forward(
                self.plan,
                tape,
                replace(supervision.columns, stored=supervision.stored),
                self.recall.matrices,
                look_back=self.plan.schedule.look_back,
                training=kind is not Pass.MEASURE,
            )
            if supervision.keeps_outputs:
                forward.answer()
            backward = Backward(forward, accumulate=accumulate)
            backward.compare(supervision.output_losses, supervision.warm_up)
            if kind is not Pass.MEASURE:
                backward.propagate()

        return self.device.program(self.store, rows, record, None if accumulate else self._update)

    def auxiliaries(self) -> dict[str, Program]:
        """The programs that need no rows, by the names that the training loop has for them."""
        store = self.store

        def begin_batch(tape: Tape) -> None:
            for plane, before in self.before_batch:
                tape.on_planes(COPY, x=plane, y=before)
            for plane in store.gradients:
                tape.on_planes(CLEAR, y=plane)

        auxiliaries: dict[str, Callable[[Tape], None]] = {
            "begin_batch": begin_batch,
            "end_batch": lambda tape: self._update(tape, len(store.gradients)),
            "keep_weights": lambda tape: tape.on_planes(COPY, x=store.weights, y=store.kept),
            "restore_weights": lambda tape: tape.on_planes(COPY, x=store.kept, y=store.weights),
        }
        return {name: self.device.program(store, 1, record) for name, record in auxiliaries.items()}

    def _update(self, tape: Tape, shards: int) -> None:
        store, optimizer = self.store, self.optimizer
        for plane in store.gradients[1:shards]:
            tape.on_planes(ADD, x=plane, y=store.gradients[0])
        knobs = {name: store.knob(name) for name in ("learning_rate", "momentum", "t")}
        scalars = optimizer.scalars() | knobs | {"clipping": 1.0}
        learning = [p for name, p in store.parameters.items() if self.plan.arrays[name].learns]
        if optimizer.clip is not None:
            squares, factor = tape.constant([0] * 16), tape.constant([0] * 16)
            for each in learning:  # Not the whole plane, whose padding differs between machines.
                tape.apply(SQUARED_LENGTH, x=each.within(store.gradients[0]), squares=squares)
            tape.apply(CLIPPING, squares=squares, clip=optimizer.clip, y=factor)
            scalars["clipping"] = factor[:, :1]
        tape.do(
            Update(
                optimizer.rule_in_force(),
                learning,
                scalars,
                not_for_biases=("weight_decay", "l1_decay"),
                # A module's scratch memory is used again, so its products cannot wait for this.
                gradients_are_read=optimizer.clip is not None or bool(self.plan.schedule.functions),
            )
        )
