"""Draws an experiment's first weights, and adds noise to them."""

import math
import zlib
from collections.abc import Sequence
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
from nblab.training.engine.weights import get, put, write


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
            put(model, store.weights, array, drawn[array])
        elif array.is_bias and fresh:
            put(model, store.weights, array, middle)
        elif fresh:
            put(model, store.weights, array, _uniform(seed, array, array.limit or reach))


def add_noise(model: Model, seed: Sequence[int], amplitude: float) -> None:
    for array in model.plan.arrays.values():
        if array.learns:
            now = get(model, model.store.weights, array)
            put(model, model.store.weights, array, now + _uniform(seed, array, amplitude))
