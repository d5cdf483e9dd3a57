"""An experiment's weights by name: read, set, and carried across edits."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nblab.compiler.circuit import WeightArray
from nblab.training.engine.model import Model

_FEW = 12


class Weights(dict[str, np.ndarray]):
    """The weights at one moment, by name.

    "a -> b" is shaped (units of a, units of b), and "b bias" (units of b,). The arrays are
    read-only copies; `exp.weights[name] = values` changes the experiment.
    """

    def __init__(self, arrays: dict[str, np.ndarray], change: Callable[[str, Any], None]) -> None:
        super().__init__(arrays)
        for array in self.values():
            array.flags.writeable = False
        self._change = change

    def __setitem__(self, name: str, values: Any) -> None:
        self._change(name, values)
        super().__setitem__(name, np.broadcast_to(np.array(values, np.float32), self[name].shape))

    def update(self, *given: Any, **named: Any) -> None:
        for name, values in dict(*given, **named).items():
            self[name] = values

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain dict, with no tie to the experiment."""
        return dict, (dict(self),)


def get(model: Model, plane: Any, array: WeightArray) -> np.ndarray:
    return model.device.read(model.store.parameters[array.name].within(plane)).reshape(array.shape)


def put(model: Model, plane: Any, array: WeightArray, values: Any) -> None:
    stored = np.broadcast_to(np.asarray(values, np.float32), array.shape).reshape(
        array.stored_shape
    )
    model.device.write(model.store.parameters[array.name].within(plane), stored)


def read(model: Model, plane: Any) -> dict[str, np.ndarray]:
    """A copy of each array in one plane of the store."""
    return {name: get(model, plane, array) for name, array in model.plan.arrays.items()}


def put_all(model: Model, plane: Any, arrays: dict[str, np.ndarray]) -> None:
    """The reverse of `read`."""
    for name, values in arrays.items():
        put(model, plane, model.plan.arrays[name], values)


def as_array(name: str, values: Any) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError:
        raise ValueError(
            f"The rows given for the weights {name!r} are not all of one length: {values!r:.80}."
        ) from None


def write(model: Model, name: str, values: Any) -> None:
    if name not in model.plan.arrays:
        raise ValueError(f"There are no weights {name!r}. There are {[*model.plan.arrays]}.")
    array, given = model.plan.arrays[name], np.asarray(values)
    numeric = given.dtype.kind in "biuf" and bool((np.abs(given) < 3e38).all())
    if not numeric or given.shape not in (array.shape, ()):
        came = f"have the shape {given.shape}" if numeric else "are not all finite numbers"
        form = np.zeros(array.shape, int).tolist() if math.prod(array.shape) <= _FEW else None
        raise ValueError(
            f"The weights {name!r} are finite numbers shaped {array.shape}; these {came}."
            + (f" Write them in the form {form}." if form else "")
        )
    put(model, model.store.weights, array, given)


class WeightTransfer:
    """What a model has learned, by block and unit, ready for the model that follows an edit.

    Input and output units are known by their columns' names, and all others by number.
    """

    def __init__(self, model: Model, input_names: list[str], output_names: list[str]) -> None:
        self.model = model
        plan, columns = model.plan, model.supervision.columns
        unnamed = plan.learners or columns.target_tokens
        self._ends = (
            (plan.inputs, columns.inputs, input_names),
            ({} if unnamed else plan.outputs, columns.outputs, output_names),
        )
        self._new_names: dict[str, str] = {}

    def renaming(self, new_names: dict[str, str]) -> "WeightTransfer":
        """The same, for a model in which these arrays have other names."""
        twin = copy.copy(self)
        twin._new_names = new_names
        return twin

    def _labels(self) -> dict[WeightArray, list[Sequence[Any]]]:
        names_then = self.model.plan.flat.names  # A layer may have been renamed since.
        inputs, outputs = (
            {unit: [names[c] for c in columns[names_then[layer]]] for layer, unit in units.items()}
            for units, columns, names in self._ends
        )
        plan = self.model.plan
        labels: dict[WeightArray, list[Sequence[Any]]] = {
            array: [range(side) for side in array.shape] for array in plan.arrays.values()
        }
        for unit in plan.schedule.units:
            named = [(array, -1, outputs.get(unit)) for array in unit.arrays]
            named += [(a, 0, inputs.get(wire.source)) for wire in unit.wires for a in wire.arrays]
            for array, axis, names in named:
                if names and len(array.shape) < 3 and len(names) == array.shape[axis]:
                    labels[array][axis] = names
        return labels

    def take_from(self, old: "WeightTransfer", *, moments: bool) -> None:
        new_store, old_store = self.model.store, old.model.store
        planes = [(new_store.weights, old_store.weights), (new_store.kept, old_store.kept)]
        if moments:
            planes += zip(new_store.moments.values(), old_store.moments.values(), strict=True)
        old_labels = old._labels()
        known = {key: array for array in old_labels for key in (array.name, array.identity)}
        moved = {new: known.pop(name) for name, new in old._new_names.items()}
        known.update(moved.items())
        for array, labels in self._labels().items():
            before = known.get(array.identity) or known.get(array.name)
            given = array.given
            brought = given is not None and before and not np.array_equal(before.given, given)
            brought = brought and array.name not in moved
            if before is None or brought or len(before.shape) != len(array.shape):
                continue
            pairs = [_shared(*both) for both in zip(labels, old_labels[before], strict=True)]
            here, there = (np.ix_(*side) for side in zip(*pairs, strict=True))
            for new_plane, old_plane in planes:
                values = get(self.model, new_plane, array)
                values[here] = get(old.model, old_plane, before)[there]
                put(self.model, new_plane, array, values)
        tallies = old.model.device.read(old_store.tallies).sum(axis=0)
        self.model.device.write(new_store.tallies[0], tallies)


def _shared(new: Sequence[Any], old: Sequence[Any]) -> tuple[list[int], list[int]]:
    """The places, in each, of the units that both have."""
    if isinstance(new, range) or isinstance(old, range):
        both = list(range(min(len(new), len(old))))
        return both, both
    was = {unit: place for place, unit in enumerate(old)}
    places = [place for place, unit in enumerate(new) if unit in was]
    return places, [was[new[place]] for place in places]
