"""Gestures that add, wire, change and delete blocks."""

import math
from collections.abc import Mapping
from typing import Any

from nblab.blocks.attention import Attention
from nblab.blocks.layers import Linear, Sigmoid, Softmax
from nblab.blocks.module import Module
from nblab.blocks.nodes import Input, Node
from nblab.blocks.sequences import Embedding
from nblab.blocks.synapses import Synapse
from nblab.nets.flat import FlatNet
from nblab.nets.net import usual_synapse
from nblab.options import Part
from nblab.sharing import library
from nblab.training.config import usual_optimizer
from nblab.ui.core.controls import parsed
from nblab.ui.editor import net_edits, palette, placement
from nblab.ui.editor.actions import data_choice, outputs
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import EXTRAS, Chart, Extra, Label, Output, Place, as_place, redrawing
from nblab.ui.editor.gestures import Ids, link_of, named, part_of, pin, split, undoable
from nblab.ui.editor.training_setup import monitor_id

_CHARTED = ("layer", "wire", "data", "teacher", "optimizer")


def _made(kind: str, options: Mapping[str, Any]) -> Any:
    source, name = split(kind)
    if source == "library":
        return library.load(name)
    known: Mapping[str, type[Part]] = EXTRAS if source == "extra" else palette.kinds()
    if (maker := known.get(name or kind)) is None:
        raise ValueError(f"The palette has no {kind!r:.60}.")
    return maker(**{name: _value(maker, name, value) for name, value in options.items()})


def _value(part: Part | type[Part], name: str, given: Any) -> Any:
    """Text is read as if it had been typed into the option's field."""
    known = isinstance(given, str) and name in part.options
    return parsed(given, part.options[name]) if known else given


@undoable
def add(
    draft: Draft,
    kind: str,
    at: Place | None = None,
    onto: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Ids:
    """Add an item of the palette, such as "Tanh" or "sample:xor", at a place or onto a block.

    A layer goes into a wire. With no place, it is wired after the layer that it is put onto.
    """
    pin(draft)
    place = None if at is None else as_place(at)
    source, name = split(kind)
    if source == "text":
        key = data_choice.take_text(draft, name)
    elif source in ("sample", "file"):
        key = data_choice.take_sample(draft, name) if source == "sample" else "data"
    elif isinstance(part := _made(kind, options or {}), Node):
        return [_add_layer(draft, part, place, onto or "")]
    elif isinstance(part, Synapse):
        return [_swap_synapse(draft, onto or "", part)]
    elif isinstance(part, Extra):
        if isinstance(part, Output) and "file" not in (options or {}):
            part.file = outputs.unused_file(draft, part.what)
        return [_add_extra(draft, part, place, onto)]
    else:
        key = _add_to_setup(draft, part, onto or "")
    if place is not None and not onto and not draft.path:
        with redrawing(draft.net) as drawing:
            drawing.places[key] = place
    return [key]


def _add_layer(draft: Draft, layer: Node, place: Place | None, onto: str) -> str:
    net, taken, (role, name) = draft.here, placement.places(draft), split(onto)
    link = link_of(draft, onto) if role == "wire" and not isinstance(layer, Input) else None
    before = net[name] if role == "layer" and not isinstance(layer, Input) else None
    layer = net.add(layer)
    key, pushed = f"layer:{layer.name}", {}
    if link is not None:
        before = link.source
        (x, y), (next_x, _) = taken[f"layer:{before.name}"], taken[f"layer:{link.target.name}"]
        net_edits.insert(net, link, layer)
        if x < next_x < x + 2 * placement.ACROSS:  # Make room for it.
            shift, place = x + 2 * placement.ACROSS - next_x, (x + placement.ACROSS, y)
            moving = (k for k, (left, _) in taken.items() if left >= next_x and "layer:" in k)
            pushed = {k: (taken[k][0] + shift, taken[k][1]) for k in moving}
    elif before is not None:
        net.connect(before, layer, _synapse_between(before, layer))
    if before is not None:
        net_edits.size_hidden_layers(net, [str(before.name), str(layer.name)])
        x, y = taken[f"layer:{before.name}"]
        net_edits.put_in_order(net)
        place = (
            place if link and place else placement.free((x + placement.ACROSS, y), taken | pushed)
        )
    with redrawing(net) as drawing:
        drawing.move(pushed | ({key: place} if place else {}), taken)
    return key


def _synapse_between(source: Node, target: Node) -> Synapse:
    """After a module, these are meant as outputs with weights, and not as its activation."""
    is_output = isinstance(source, Module) and isinstance(target, Softmax | Sigmoid | Linear)
    return usual_synapse(target, source, last=is_output)


def _swap_synapse(draft: Draft, key: str, synapse: Synapse) -> str:
    if split(key)[0] != "wire":
        raise ValueError(
            f"Drop {type(synapse).__name__} on a wire. To make a wire, drag from the dot on one "
            "layer's right to another layer."
        )
    link = link_of(draft, key)
    synapse.assign({"name": link.synapse.name})
    net_edits.rewire(draft.here, link, synapse)
    return key


def _add_extra(draft: Draft, extra: Extra, place: Place | None, onto: str | None) -> str:
    taken = placement.places(draft)
    if extra.role != "note" and draft.path:
        raise ValueError(f"A {extra.role} belongs to the whole net. Step out first.")
    if isinstance(extra, Chart) and split(onto or "")[0] not in _CHARTED:
        raise ValueError("Drop a chart on a layer, a wire, the data, the teacher or the optimizer.")
    if onto and isinstance(extra, Chart | Label) and (onto in taken or "wire:" in onto):
        anchor = onto if onto in taken else f"layer:{link_of(draft, onto).source.name}"
        (x, y), extra.on = taken[anchor], onto
        above = isinstance(extra, Label)
        across = (30 if above else 70) if onto == anchor else 105
        place = x + across, y + (-36 if above else placement.HEIGHT + 22)
    with redrawing(draft.here) as drawing:
        key = drawing.add(extra, place)
        if extra.role == "note" and not isinstance(extra, Label):
            drawing.order = [key, *(drawing.order or taken)]  # A frame lies behind what it frames.
    return key


def _add_to_setup(draft: Draft, part: Any, onto: str) -> str:
    role = palette.role_of(type(part))
    if draft.path:
        raise ValueError(f"{type(part).__name__} belongs to the whole net. Step out first.")
    if role == "step":
        chain = data_choice.chain(draft)
        its_role, number = split(onto)
        position = int(number) + 1 if its_role == "step" else len(chain)
        data_choice.rechain(draft, [*chain[:position], part, *chain[position:]])
        return f"step:{position}"
    if role == "monitor":
        if part.settings().get("learning_rate", 0) is None and not getattr(part, "momentum", 0):
            rate = draft.setup.optimizer.learning_rate  # An annealer needs something to move.
            part.learning_rate = rate, float(f"{rate / 10:.3g}")
        others = [each for each in draft.setup.monitors if monitor_id(each) != monitor_id(part)]
        draft.change(monitors=(*others, part))
        return monitor_id(part)
    draft.change(**{"loss" if role == "teacher" else str(role): part})
    return str(role)


@undoable
def connect(draft: Draft, source: str, target: str) -> Ids:
    """Wire one layer to another. If they are wired already, that wire is selected."""
    net, (first, second) = draft.here, (split(key)[1] for key in (source, target))
    if there := [k for k in net.links if (k.source.name, k.target.name) == (first, second)]:
        return [f"wire:{there[0].name}"]
    pin(draft)
    if isinstance(net[second], Input):
        raise ValueError(f"{second} is an Input, which takes only data. Wire it the other way.")
    link = net.connect(first, second, _synapse_between(net[first], net[second]))
    net_edits.size_hidden_layers(net, [first, second])
    net_edits.put_in_order(net)
    return [f"wire:{link.name}"]


@undoable
def set_option(draft: Draft, block: str, name: str, value: Any) -> Ids:
    """Set an option of a block, to a value or to the text typed for one."""
    if block == "data" and not isinstance(draft.setup.data, Part):
        return data_choice.set_option(draft, name, value)
    part, (role, number) = part_of(draft, block), split(block)
    changes = {name: _value(part, name, value)}
    if role in ("layer", "wire"):
        return _set_in_net(draft, block, part, changes)
    if isinstance(part, Output):
        outputs.change(draft, block, changes)
        return [block]
    if role == "extra":
        with redrawing(draft.here) as drawing:
            drawing.extras[block].set(**changes)
        return [block]
    fresh: Any = part.copy()
    fresh.set(**changes)
    if role == "step":
        chain = data_choice.chain(draft)
        chain[int(number)] = fresh
        data_choice.rechain(draft, chain, keep_places=True)
        return [block]
    draft.change(monitors=tuple(each for each in draft.setup.monitors if each is not part))
    return [_add_to_setup(draft, fresh, "")]


def _set_in_net(draft: Draft, block: str, part: Part, changes: dict[str, Any]) -> Ids:
    def ids() -> list[str]:
        net = draft.here
        return [*(f"layer:{k.name}" for k in net.layers), *(f"wire:{k.name}" for k in net.links)]

    before = ids()
    part.set(**changes)
    renamed = dict(zip(before, ids(), strict=True))
    with redrawing(draft.here) as drawing:
        drawing.rename(renamed)
    if draft.problems:  # Otherwise the experiment's own block is renamed at once.
        draft.carry_weights({split(a)[1]: split(b)[1] for a, b in renamed.items() if a != b})
    return [renamed[block]]


def size_option(layer: Node) -> str | None:
    """The option that plus and minus change."""
    for name in ("size", "filters"):
        if name in layer.options and not isinstance(getattr(layer, name), tuple):
            return name
    return None


@undoable
def resize(draft: Draft, blocks: Ids, by: int) -> None:
    """Give these layers `by` more units. An inferred size counts as the size.

    An embedding goes in steps that the net's attention heads can share.
    """
    net = draft.here
    for layer in (net[name] for name in named(blocks, "layer")):
        if (option := size_option(layer)) is not None:
            now = getattr(layer, option) or inferred_size(draft, layer) or 0
            step = _heads(draft) if isinstance(layer, Embedding) else 1
            whole = now // step if by > 0 else -(-now // step)
            layer.set(**{option: max(whole + by, 1) * step})


def _heads(draft: Draft) -> int:
    """The least width that the heads of every attention layer can share evenly."""
    layers = FlatNet(draft.net).names
    return math.lcm(*(layer.heads for layer in layers if isinstance(layer, Attention)))


def inferred_size(draft: Draft, layer: Node) -> int | None:
    shape = draft.net.configure().shape(layer, "in")
    return shape[0] if shape and len(shape) == 1 else None


@undoable
def change_kind(draft: Draft, block: str, kind: str) -> Ids:
    """Put a block of another class in this one's place. A layer keeps its size and weights."""
    role, name = split(block)
    if role == "teacher" and not kind:
        draft.change(loss=None)
        return [block]
    fresh = _made(kind, {})
    if palette.role_of(type(fresh)) != role:
        raise ValueError(f"{kind} cannot take the place of a {role}.")
    if role == "wire":
        return [_swap_synapse(draft, block, fresh)]
    if role != "layer":
        return [_add_to_setup(draft, fresh, "")]
    old = draft.here[name]
    if "size" in fresh.options and isinstance(old.size, int):
        fresh.size = old.size
    draft.here.replace(old, fresh)
    return [block]


@undoable
def mark_output(draft: Draft, block: str, marked: bool = True) -> None:
    """Say that a layer is an output, even though something follows it."""
    net = draft.here
    layer = net[split(block)[1]]
    net.outputs = [each for each in net.marked if each is not layer] + [layer] * marked


@undoable
def delete(draft: Draft, blocks: Ids) -> Ids:
    remove(draft, blocks)
    return []


def remove(draft: Draft, blocks: Ids) -> None:
    """The teacher and the optimizer cannot go, so they fall back to the usual ones."""
    pin(draft)
    net = draft.here
    wires = {f"wire:{link.name}" for link in net.links}
    for name in named(blocks, "wire"):
        net_edits.rewire(net, net.link(name), None)
    for name in named(blocks, "layer"):
        net_edits.take_out(net, net[name])
    with redrawing(net) as drawing:
        drawing.forget({*blocks, *(wires - {f"wire:{link.name}" for link in net.links})})
    if steps := named(blocks, "step"):
        chain = enumerate(data_choice.chain(draft))
        data_choice.rechain(draft, [plugin for number, plugin in chain if str(number) not in steps])
    usual = type(draft.setup)(optimizer=usual_optimizer(draft.net))
    for key, field in (("data", "data"), ("teacher", "loss"), ("optimizer", "optimizer")):
        if key in blocks:
            draft.change(**{field: getattr(usual, field)})
    draft.change(monitors=tuple(m for m in draft.setup.monitors if monitor_id(m) not in blocks))
