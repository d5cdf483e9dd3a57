"""An experiment's weights as people see them: drawn, read, set, and kept across edits."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nblab.blocks.layers import Layer, Node
from nblab.nets.plan import bias_name
from nblab.training.model import Model


class Weights(dict[str, np.ndarray]):
    """The weights at one moment, by name.

    "a -> b" is shaped (units of a, units of b), and "b bias" (units of b,). The arrays are
    read-only copies; `exp.weights[name] = values` changes the experiment.
    """

    def __init__(self, model: Model, change: Callable[[str, Any], None]) -> None:
        super().__init__(read(model, model.store.weights))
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


def read(model: Model, plane: Any) -> dict[str, np.ndarray]:
    """A copy of each array in one plane of the store, from the input to the output."""
    parameters, arrays = model.store.parameters, {}
    for layer in model.plan.layers:
        for name in (*(link.name for link in model.plan.into[layer]), bias_name(layer)):
            if name in parameters:
                array = model.device.read(parameters[name].within(plane))
                arrays[name] = array[0] if parameters[name].is_bias else array
    return arrays


def write(model: Model, name: str, values: Any) -> None:
    if name not in model.store.parameters:
        raise ValueError(f"There are no weights {name!r}. There are {[*model.store.parameters]}.")
    parameter = model.store.parameters[name]
    shape = parameter.shape[parameter.is_bias :]
    array = np.asarray(values)
    numeric = array.dtype.kind in "biuf" and bool((np.abs(array) < 3e38).all())
    if not numeric or array.shape not in (shape, ()):
        came = f"have the shape {array.shape}" if numeric else "are not all finite numbers"
        raise ValueError(f"The weights {name!r} are finite numbers shaped {shape}; these {came}.")
    model.device.write(model.store.weight(name), array.astype(np.float32))


def _uniform(seed: Sequence[int], name: str, shape: tuple[int, int]) -> np.ndarray:
    """Between -1 and 1. Each array has its own stream, so an edit disturbs no other."""
    random = np.random.default_rng([*seed, zlib.crc32(name.encode())])
    return random.random(shape, np.float32) * 2 - 1


def draw(model: Model, seed: Sequence[int]) -> None:
    """Fresh weights, sized so that signals neither fade nor grow from layer to layer."""
    model.device.write(model.store.state, 0)
    plan = model.plan
    for link, shape in plan.weights.items():
        assert isinstance(link.target, Layer)
        fan_in = sum(plan.weights[k][0] for k in plan.into[link.target] if k in plan.weights)
        limit = link.target.gain * np.sqrt(6 / (fan_in + shape[1]))  # Glorot and Bengio's rule.
        fresh = np.float32(limit) * _uniform(seed, link.name, shape)
        model.device.write(model.store.weight(link.name), fresh)


def jolt(model: Model, seed: Sequence[int], amplitude: float) -> None:
    for name, parameter in model.store.parameters.items():
        view = model.store.weight(name)
        noise = np.float32(amplitude) * _uniform(seed, name, parameter.shape)
        model.device.write(view, model.device.read(view) + noise)


class Carried:
    """What a model has learned, by block and unit, ready for the model that follows an edit.

    Input and output units are known by their columns' names, and all others by number.
    """

    def __init__(self, model: Model, input_names: list[str], output_names: list[str]) -> None:
        self.model = model
        plan = model.plan

        def units(layer: Node) -> Sequence[Any]:
            named = {plan.input: input_names, plan.output: output_names}
            return named.get(layer, range(plan.sizes[layer]))

        self.places: dict[Any, tuple[str, Sequence[Any], Sequence[Any]]] = {
            **{link: (link.name, units(link.source), units(link.target)) for link in plan.weights},
            **{layer: (bias_name(layer), [0], units(layer)) for layer in plan.biases},
        }

    def take_from(self, old: "Carried", *, moments: bool) -> None:
        new_store, old_store = self.model.store, old.model.store
        planes = [(new_store.weights, old_store.weights), (new_store.kept, old_store.kept)]
        if moments:
            planes += zip(new_store.moments.values(), old_store.moments.values(), strict=True)
        for block in self.places.keys() & old.places.keys():
            (name, *units), (old_name, *old_units) = self.places[block], old.places[block]
            pairs = [_shared(*both) for both in zip(units, old_units, strict=True)]
            here, there = (np.ix_(*side) for side in zip(*pairs, strict=True))
            for new_plane, old_plane in planes:
                view = new_store.parameters[name].within(new_plane)
                values = self.model.device.read(view)
                before = old.model.device.read(old_store.parameters[old_name].within(old_plane))
                values[here] = before[there]
                self.model.device.write(view, values)
        self.model.device.write(new_store.tallies[0], _all_tallies(old.model))


def _all_tallies(model: Model) -> np.ndarray:
    return np.asarray(model.device.read(model.store.tallies).sum(axis=0))


def _shared(new: Sequence[Any], old: Sequence[Any]) -> tuple[list[int], list[int]]:
    """The places, in each, of the units that both have."""
    was = {unit: place for place, unit in enumerate(old)}
    places = [place for place, unit in enumerate(new) if unit in was]
    return places, [was[new[place]] for place in places]
