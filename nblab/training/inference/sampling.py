"""Reconstruction and sampling, for unsupervised nets."""

from typing import Any

import numpy as np
import pandas as pd

from nblab.blocks.rbm import HOLD, RBM, Gibbs
from nblab.blocks.unsupervised import SOM
from nblab.compiler.local_rules import TICK
from nblab.data.plugins import Impute, Log, Noise
from nblab.data.plugins.scaling import Scaler
from nblab.data.preparation.pipeline import Preparation
from nblab.kernels.memory import Arena, Matrix
from nblab.kernels.tape import Copy, Tape
from nblab.training.engine import weights
from nblab.training.engine.model import Model
from nblab.training.engine.passes import InferencePasses

_ROWS_AT_ONCE = 256
_STEPS_BETWEEN_INTERRUPTS = 50


def _require_learners(model: Model, call: str) -> None:
    if not model.plan.learners:
        raise ValueError(f"{call} needs a net that ends in an RBM, a SOM or a Sanger layer.")


def reconstruction(passes: InferencePasses, x: np.ndarray) -> np.ndarray:
    """Prepared rows, encoded by the net and decoded again."""
    model = passes.model
    _require_learners(model, "reconstruct")
    values, arrays = passes.forward(x), weights.read(model, model.store.weights)
    for layer, unit in reversed(model.plan.learners.items()):
        roles = {"": unit.x.wires[0].arrays[0], **unit.extras}
        values = layer.rebuilt(values, {role: arrays[array.name] for role, array in roles.items()})
    if values.shape != x.shape:
        raise ValueError("Rows can be rebuilt only by a chain of learning layers on the Input.")
    return values


def scores(passes: InferencePasses, x: np.ndarray) -> dict[str, float]:
    squares = (reconstruction(passes, x) - x).astype(np.float64) ** 2
    found = {"rmse": float(np.sqrt(squares.mean()))}
    if isinstance(next(reversed(passes.model.plan.learners)), SOM):
        found["quantization_error"] = float(np.sqrt(squares.sum(axis=1)).mean())
    return found


def _rescaled(preparation: Preparation, x: np.ndarray, *, undoing: bool) -> np.ndarray:
    """Each input through its scalers and logarithms, back to any other plugin that changed it."""
    places, steps = {name: place for place, name in enumerate(preparation.input_names)}, []
    for plugin in reversed(preparation.chain):
        if not (state := (plugin.state or {}).get("inputs")) or isinstance(plugin, Impute | Noise):
            continue
        columns = state["columns"]
        if isinstance(plugin, Scaler | Log):
            theirs = [place for place, name in enumerate(columns) if name in places]
            steps.append((plugin, state, theirs, [places[columns[place]] for place in theirs]))
        else:
            for name in columns:
                places.pop(name, None)
    x = x.astype(np.float64) if steps else x
    for plugin, state, theirs, ours in steps if undoing else reversed(steps):
        values = np.ones((len(x), len(state["columns"])))
        values[:, theirs] = x[:, ours]
        x[:, ours] = (plugin.undo if undoing else plugin.apply)(values, state)[:, theirs]
    return x


def in_own_units(preparation: Preparation, x: np.ndarray, named: bool) -> Any:
    """A column that a plugin has made, such as a category's 0 or 1, stays as it was made."""
    x, shape = _rescaled(preparation, x, undoing=True), preparation.input_groups[""][1]
    return pd.DataFrame(x, columns=preparation.input_names) if named else x.reshape(-1, *shape)


def held(preparation: Preparation, fixed: Any, rows: int) -> np.ndarray:
    """(rows, inputs) prepared values, with NaN where an input is free."""
    names = preparation.input_names
    if isinstance(fixed, dict | pd.DataFrame):
        table = pd.DataFrame([fixed]) if isinstance(fixed, dict) else fixed
        if unknown := [name for name in table if name not in names]:
            raise ValueError(f"fixed names {unknown[0]!r}, but the inputs are {names[:30]}.")
        fixed = table.reindex(columns=names)
    x = np.full(len(names), np.nan) if fixed is None else np.asarray(fixed, np.float64)
    if x.size not in (len(names), rows * len(names)):
        raise ValueError(
            f"fixed must be one row or {rows:,} rows of {len(names):,} inputs, with NaN where an "
            f"input is free, but its shape is {x.shape}."
        )
    x = _rescaled(preparation, x.reshape(-1, len(names)), undoing=False)
    return np.broadcast_to(np.clip(x, 0, 1), (rows, len(names)))


class GibbsSampler:
    """Gibbs chains, one to a row, that run on the device.

    With every input free, the top RBM is sampled and the rest pass that down. With some clamped,
    each step goes up the whole net and down again, so that they reach the top.
    """

    def __init__(self, passes: InferencePasses, rows: int, clamped: bool) -> None:
        model, self._repeat = passes.model, passes.repeat
        layers = list(model.plan.learners)
        if not layers or not all(isinstance(layer, RBM) for layer in layers):
            raise ValueError(
                "sample needs an RBM, or a chain of them, as in Net(Input(), RBM(64))."
            )
        self._model, self._store = model, model.store.for_inference()
        arena, units = Arena(model.device), list(model.plan.learners.values())
        sizes = [unit.x.wires[0].source.size for unit in units]
        self._looping = 0 if clamped else len(units) - 1
        self._state = arena.matrix(rows, sizes[self._looping])
        self._fixed, self._free, self._drawn, self._chances = (
            arena.matrix(rows, sizes[0]) for _ in range(4)
        )
        self._step = model.device.program(self._store, 1, self._record_step)
        self._end = model.device.program(self._store, 1, self._record_end)

    def _machines(self, tape: Tape) -> list[Gibbs]:
        tape.apply(TICK, epochs=tape.store.knob("key"), by=1.0)
        learners: Any = self._model.plan.learners.items()
        return [Gibbs(layer, unit, tape, number) for number, (layer, unit) in enumerate(learners)]

    def _sweep(self, machines: list[Gibbs], bottom: int) -> tuple[Matrix, Matrix]:
        values = self._state
        for machine in machines[self._looping :]:
            values = machine.up(values)[1]
        for machine in reversed(machines[bottom:]):
            chances, values = machine.down(values)
        if bottom == 0:
            for each in (chances, values):
                machines[0].tape.apply(HOLD, x=each, fixed=self._fixed, free=self._free)
        return chances, values

    def _record_step(self, tape: Tape) -> None:
        tape.do(Copy(self._state, self._sweep(self._machines(tape), self._looping)[1]))

    def _record_end(self, tape: Tape) -> None:
        chances, drawn = self._sweep(self._machines(tape), 0)
        tape.do(Copy(self._chances, chances))
        tape.do(Copy(self._drawn, drawn))

    def run(self, fixed: np.ndarray, steps: int, random: Any, chances: bool) -> np.ndarray:
        device, free = self._model.device, np.isnan(fixed)
        start = random.random(self._state.shape) < 0.5
        device.write(self._state, np.where(free, start, fixed) if self._looping == 0 else start)
        device.write(self._fixed, np.nan_to_num(fixed))
        device.write(self._free, free)
        device.write(self._store.knob("key"), random.integers(2**23))
        for done in range(1, steps, _STEPS_BETWEEN_INTERRUPTS):
            self._repeat(self._step, min(_STEPS_BETWEEN_INTERRUPTS, steps - done))
        self._repeat(self._end, 1)
        return device.read(self._chances if chances else self._drawn)


def sample(
    passes: InferencePasses, fixed: np.ndarray, steps: int, seed: int, chances: bool
) -> np.ndarray:
    rows, random = min(len(fixed), _ROWS_AT_ONCE), np.random.default_rng(seed)
    sampler = GibbsSampler(passes, rows, clamped=not np.isnan(fixed).all())
    blocks = (
        np.resize(fixed[start : start + rows], (rows, fixed.shape[1]))
        for start in range(0, len(fixed), rows)
    )
    return np.vstack([sampler.run(block, steps, random, chances) for block in blocks])[: len(fixed)]
