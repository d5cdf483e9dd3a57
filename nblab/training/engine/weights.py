"""An experiment's weights by name: initialized, read, set, and carried across edits."""

import copy
import math
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from nblab.blocks.images import Convolution
from nblab.blocks.initializers import (
    CLASSIC,
    FEWEST_SPREAD,
    MOST_SPREAD,
    initializer,
    spread,
    takes_init,
)
from nblab.blocks.layers import Layer, Linear, Softmax
from nblab.blocks.synapses import Full
from nblab.compiler.circuit import WeightArray
from nblab.nets.plan import Plan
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


def _get(model: Model, plane: Any, array: WeightArray) -> np.ndarray:
    return model.device.read(model.store.parameters[array.name].within(plane)).reshape(array.shape)


def _put(model: Model, plane: Any, array: WeightArray, values: Any) -> None:
    stored = np.broadcast_to(np.asarray(values, np.float32), array.shape).reshape(
        array.stored_shape
    )
    model.device.write(model.store.parameters[array.name].within(plane), stored)


def read(model: Model, plane: Any) -> dict[str, np.ndarray]:
    """A copy of each array in one plane of the store."""
    return {name: _get(model, plane, array) for name, array in model.plan.arrays.items()}


def put_all(model: Model, plane: Any, arrays: dict[str, np.ndarray]) -> None:
    """The reverse of `read`."""
    for name, values in arrays.items():
        _put(model, plane, model.plan.arrays[name], values)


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
    _put(model, model.store.weights, array, given)


def _stream(seed: Sequence[int], array: WeightArray) -> np.random.Generator:
    """Each array has its own, so an edit disturbs no other."""
    return np.random.default_rng([*seed, zlib.crc32(array.name.encode())])


def _uniform(seed: Sequence[int], array: WeightArray, limit: float) -> np.ndarray:
    """Within ± `limit`."""
    return np.float32(limit) * (_stream(seed, array).random(array.shape, np.float32) * 2 - 1)


def _first_values(model: Model) -> dict[WeightArray, tuple[float, float]]:
    """The centre and half-width of each array's initial values, by Glorot initialization."""
    plan = model.plan
    # A rectifier that starts below 0 for every row stays there, and an output has no spare units.
    ranges = {unit: plan.configuration.ranges.given_by(o) for o, unit in plan.outputs.items()}
    fragile = {
        unit for unit, (low, high) in ranges.items() if math.isfinite(low) and high == math.inf
    }
    found: dict[WeightArray, tuple[float, float]] = {}
    for unit in plan.schedule.units:
        for port in unit.ports.values():
            arrays = [array for wire in port.wires for array in wire.arrays]
            fans = port.size + sum(array.rows for array in arrays)
            limit = port.gain * math.sqrt(6 / fans)  # Glorot and Bengio's rule.
            found |= dict.fromkeys(arrays, (0.0, limit * (0.1 if unit in fragile else 1)))
            if port.bias and unit in fragile:
                found[port.bias] = 0.5, 0.0
    return found


def _chosen_inits(plan: Plan) -> dict[WeightArray, Any]:
    """For each array but the biases, the block whose `init` holds for it, if one is set.

    A synapse's goes before its layer's, and an owner's before that of a block that shares.
    """
    flat, claims = plan.flat, list[tuple[bool, Any, list[WeightArray]]]()
    for layer in filter(flat.needed.__contains__, flat.names):
        claims.append((layer.shares is not None, layer, plan.arrays_of[flat.names[layer]]))
        for edge in flat.into[layer]:
            shares, arrays = edge.synapse.shares is not None, plan.arrays_of[edge.name]
            claims += [(shares, edge.synapse, arrays), (shares, layer, arrays)]
    chosen: dict[WeightArray, Any] = {}
    for _, block, arrays in sorted(claims, key=lambda claim: claim[0]):
        if takes_init(block) and block.init is not None:
            for array in arrays:
                if not (array.is_bias or array.is_state or array.init):
                    chosen.setdefault(array, block)
    return chosen


def _by_init(block: Any, name: str, random: np.random.Generator, shape: Any) -> np.ndarray:
    """What the block's `init` gives for the weights `name`, checked."""
    whose = f"The init of {type(block).__name__}, for the weights {name!r},"
    try:
        values = np.asarray(initializer(block.init)(shape, random))
    except Exception as problem:
        raise ValueError(
            f"{whose} failed when called with (shape, random). {type(problem).__name__}: {problem}"
        ) from problem
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{whose} must return numbers, but it returns {values.tolist()!r:.60}.")
    if values.shape != shape:
        raise ValueError(f"{whose} must return the shape {shape}, but it returns {values.shape}.")
    if not (np.abs(values.astype(float)) < 3e38).all():
        raise ValueError(f"{whose} must return finite numbers, but some are NaN or too large.")
    return values


def _drawn_by_init(block: Any, seed: Sequence[int], array: WeightArray) -> np.ndarray:
    of_shape = partial(_by_init, block, array.name, _stream(seed, array))
    if isinstance(block, Convolution) and array.identity[1] == "filters":
        return block.filters_from(array.shape, of_shape)
    return of_shape(array.shape)


def spread_layers(plan: Plan) -> dict[Layer, tuple[WeightArray, WeightArray]]:
    """The hidden layers that see just one input and have no `init`, with their weights and bias.

    Those of nested nets are left out, since a saved file cannot give a Composite's an `init`.
    """
    flat, chosen, found = plan.flat, _chosen_inits(plan), dict[Any, Any]()
    if flat.remembers:
        return {}
    for edge in flat.edges:
        layer, source = edge.target, plan.inputs.get(edge.source)  # type: ignore[call-overload]
        if source is None or source.size > 1 or type(edge.synapse) is not Full:
            continue
        bends = isinstance(layer, Layer) and not isinstance(layer, Linear | Softmax)
        hidden = layer in flat.needed and layer not in flat.outputs
        alone = flat.into[layer] == [edge] and edge.synapse.enabled
        if bends and hidden and alone and takes_init(layer):
            (array,), own = plan.arrays_of[edge.name], plan.arrays_of[flat.names[layer]]
            biased = [each.shape for each in own] == [array.shape[1:]]
            if biased and array.shape[1] >= FEWEST_SPREAD and array not in chosen:
                found[layer] = array, own[0]
    return found


def _spread_values(
    layer: Layer, array: WeightArray, bias: WeightArray, seed: Sequence[int], limit: float
) -> dict[WeightArray, np.ndarray]:
    """The units past `MOST_SPREAD` start as in any layer, with weights within ± `limit`."""
    weights, biases = _uniform(seed, array, limit), np.zeros(bias.shape)
    units, bounded = min(len(biases), MOST_SPREAD), all(map(math.isfinite, layer.output_range))
    weights[0, :units], biases[:units] = spread(units, bounded, _stream(seed, bias))
    return {array: weights, bias: biases}


def draw(model: Model, seed: Sequence[int], *, again: bool = False) -> None:
    """Initialize the weights, or load those given. With `again`, redraw all but frozen ones."""
    store, first = model.store, _first_values(model)
    # These come first, so that a function that fails leaves every weight as it was.
    chosen = _chosen_inits(model.plan).items()
    drawn = {a: _drawn_by_init(block, seed, a) for a, block in chosen if block.init != CLASSIC}
    for layer, (array, bias) in spread_layers(model.plan).items():
        drawn |= _spread_values(layer, array, bias, seed, first[array][1])
    for plane in store.moments.values():
        model.device.write(plane, 0)
    for array in model.plan.arrays.values():
        middle, reach = first.get(array, (0.0, math.sqrt(6 / sum(array.stored_shape))))
        fresh = array.learns or array.is_state or not again
        if array.given is not None and not again:
            write(model, array.name, array.given)
        elif array.init is not None and fresh:
            write(model, array.name, array.init(array.shape, _stream(seed, array)))
        elif array in drawn and fresh:
            _put(model, store.weights, array, drawn[array])
        elif array.is_bias and fresh:
            _put(model, store.weights, array, middle)
        elif fresh:
            _put(model, store.weights, array, _uniform(seed, array, array.limit or reach))


def add_noise(model: Model, seed: Sequence[int], amplitude: float) -> None:
    for array in model.plan.arrays.values():
        if array.learns:
            now = _get(model, model.store.weights, array)
            _put(model, model.store.weights, array, now + _uniform(seed, array, amplitude))


class WeightTransfer:
    """What a model has learned, by block and unit, ready for the model that follows an edit.

    Input and output units are known by their columns' names, and all others by number.
    """

    def __init__(self, model: Model, input_names: list[str], output_names: list[str]) -> None:
        self.model = model
        plan, columns = model.plan, model.supervision.columns
        self._ends = (
            (plan.inputs, columns.inputs, input_names),
            ({} if plan.learners else plan.outputs, columns.outputs, output_names),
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
                values = _get(self.model, new_plane, array)
                values[here] = _get(old.model, old_plane, before)[there]
                _put(self.model, new_plane, array, values)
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
