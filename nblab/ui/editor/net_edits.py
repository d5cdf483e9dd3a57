"""Edits of a net that take several calls: insert, rewire, copy, nest and unnest."""

import copy
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from itertools import count
from typing import Any

from nblab.blocks.nodes import Input, Node
from nblab.blocks.synapses import Direct, Synapse
from nblab.compiler.graph_order import circles
from nblab.nets.nested import Nested
from nblab.nets.net import Link, Net, usual_synapse
from nblab.options import Part

USUAL_SIZE = 8
Renaming = dict[str, str]
"""From the name that a block had to the name that it has now."""


def described(part: Part) -> tuple[Any, ...]:
    """Equal for parts that do the same."""
    if isinstance(part, Nested):
        rest = {"net": structure(part.net), "weights": [*part.given()]}
        return Nested, part.settings() | rest
    return type(part), part.settings()


def structure(net: Net) -> tuple[Any, ...]:
    """Equal for nets that differ in nothing but their drawing."""
    return (
        [(layer.name, *described(layer)) for layer in net.layers],
        [((k.source.name, k.target.name), *described(k.synapse)) for k in net.links],
        [layer.name for layer in net.marked],
    )


def become(net: Net, model: Net) -> None:
    """Make `net` like `model` in place, so that whoever holds it sees the change."""
    if structure(net) != structure(model):
        for layer in net.layers:
            net.remove(layer)
        graft(net, model)
        net.outputs = [str(layer.name) for layer in model.marked]
    copy_drawing(net, model)


def columns(net: Net) -> dict[str, int]:
    """How far from the start each layer is. The way back round a loop does not count."""
    arrows = [(link.source, link.target) for link in net.links]
    circle = circles(net.layers, arrows)
    onward, waiting = defaultdict(list), dict.fromkeys(net.layers, 0)
    for source, target in arrows:
        if not (target.closes_loops and circle[source] == circle[target]):
            onward[source].append(target)
            waiting[target] += 1
    starts = [layer for layer, number in waiting.items() if not number]
    column, ready = dict.fromkeys(net.layers, 0), deque(starts)
    while waiting:
        layer = ready.popleft() if ready else next(iter(waiting))  # A half-built net may loop.
        del waiting[layer]
        for target in (each for each in onward[layer] if each in waiting):
            column[target] = max(column[target], column[layer] + 1)
            waiting[target] -= 1
            if not waiting[target]:
                ready.append(target)
    for layer in (each for each in starts if each.closes_loops and onward[each]):
        column[layer] = min(column[target] for target in onward[layer])
    return {str(layer.name): column[layer] for layer in net.layers}


def put_in_order(net: Net) -> None:
    """List the layers from first to last, so that a chain's code reads `Net(a, b, c)`."""
    column = columns(net)
    layers = sorted(net.layers, key=lambda layer: column[str(layer.name)])
    place = {layer: number for number, layer in enumerate(layers)}
    links = sorted(net.links, key=lambda link: place[link.target])
    if (*layers, *links) == (*net.layers, *net.links):
        return
    marked, names = net.marked, [str(layer.name) for layer in layers]
    for name in names:
        net.remove(name)
    for layer in layers:
        net.add(layer)
    for link in links:
        net.connect(link.source, link.target, link.synapse)
    net.outputs = marked


def copy_drawing(net: Net, model: Net) -> None:
    """Give `net`, and the nets inside it, the drawings of `model`."""
    net.drawing = copy.deepcopy(model.drawing)
    for layer in net.layers:
        if isinstance(layer, Nested) and isinstance(twin := model.block(str(layer.name)), Nested):
            copy_drawing(layer.net, twin.net)


def drawings(net: Net) -> list[Any]:
    return [net.drawing, *(drawings(each.net) for each in net.layers if isinstance(each, Nested))]


def graft(net: Net, piece: Net, only: Collection[str] | None = None) -> Renaming:
    """Add copies of the layers of `piece`, or `only` some, with the synapses between them."""
    names: Renaming = {}
    for layer in piece.layers:
        name = str(layer.name)
        if only is not None and name not in only:
            continue
        taken = net.block(name) is not None
        twin = layer.copy() if taken else layer.twin()
        if twin.name is None:
            twin.receive_name(_free(net, name))
        else:
            twin.assign({"name": _free(net, name)})
        names[name] = str(net.add(twin).name)
    for link in piece.links:
        ends = str(link.source.name), str(link.target.name)
        if names.keys() >= set(ends):
            synapse = link.synapse.copy()
            synapse.assign({"name": synapse.name and _free(net, synapse.name)})
            names[link.name] = net.connect(names[ends[0]], names[ends[1]], synapse).name
    return names


def _free(net: Net, name: str) -> str:
    def candidates() -> Iterator[str]:
        yield name
        yield from (f"{name.rstrip('0123456789')}{number}" for number in count(2))

    return next(each for each in candidates() if net.block(each) is None)


def rewire(net: Net, link: Link, synapse: Synapse | None) -> None:
    """Put `synapse`, or nothing, in place of one link."""
    _substitute(net, link, [] if synapse is None else [(link.source, synapse)])


def _substitute(net: Net, link: Link, others: list[tuple[Node, Synapse]]) -> None:
    """Lead synapses from these sources to the target of `link`, in its place.

    The target's other links are made again in their order, which a Concat depends on.
    """
    incoming = [each for each in net.links if each.target is link.target]
    later = incoming[incoming.index(link) :]
    again = [each for each in incoming if any(each.source is k.source for k in later)]
    for source in {each.source for each in again}:
        net.disconnect(source, link.target)
    for each in again:
        for source, synapse in others if each is link else [(each.source, each.synapse)]:
            net.connect(source, link.target, synapse)


def insert(net: Net, link: Link, layer: Node) -> None:
    """Lead `link` through `layer`, which is already in the net."""
    rewire(net, link, None)
    net.connect(link.source, layer, usual_synapse(layer, link.source))
    net.connect(layer, link.target, link.synapse)


def take_out(net: Net, layer: Node) -> None:
    """Remove `layer`, and join those of its neighbours that only it had joined.

    The reverse of `insert`. The way back round a loop is not joined up.
    """
    circle = circles(net.layers, [(link.source, link.target) for link in net.links])

    def goes_back(link: Link) -> bool:
        ends = link.source, link.target
        return circle[ends[0]] == circle[ends[1]] and any(end.closes_loops for end in ends)

    onward = [link for link in net.links if not goes_back(link)]
    sources = dict.fromkeys(link.source for link in onward if link.target is layer)
    others = [link for link in onward if layer not in (link.source, link.target)]
    reached = {source: _reached(source, others) for source in sources if source is not layer}
    for target in dict.fromkeys(link.target for link in onward if link.source is layer):
        link = next(each for each in net.links if (each.source, each.target) == (layer, target))
        cut_off = [source for source in reached if target not in reached[source]]
        synapses = [link.synapse.copy() for _ in cut_off]
        for synapse in synapses[1:]:
            synapse.assign({"name": None})
        _substitute(net, link, list(zip(cut_off, synapses, strict=True)))
    net.remove(layer)


def _reached(start: Node, links: list[Link]) -> set[Node]:
    found = {start}
    while more := {link.target for link in links if link.source in found} - found:
        found |= more
    return found


def size_hidden_layers(net: Net, names: Collection[str]) -> None:
    """Give a size to those of these layers whose size nothing else could settle."""
    for layer in (net[name] for name in names):
        into = [link.synapse for link in net.links if link.target is layer]
        onward = [link.synapse for link in net.links if link.source is layer]
        if (
            "size" in layer.options
            and layer.size is None
            and layer.joined_by != "Direct"
            and layer not in net.outputs
            and not any(synapse.equal_sizes for synapse in into)
            and not all(synapse.equal_sizes for synapse in onward)
            and net.configure().shape(layer) is None
        ):
            layer.size = USUAL_SIZE


def nest(net: Net, names: Collection[str]) -> tuple[Nested, Renaming]:
    """Replace these layers with one that holds them. Inputs stay outside."""
    chosen = [each for each in net.layers if each.name in names and not isinstance(each, Input)]
    if not chosen:
        raise ValueError("Select the layers to nest first. An Input stays outside.")
    entering = [k for k in net.links if k.target in chosen and k.source not in chosen]
    leaving = [k for k in net.links if k.source in chosen and k.target not in chosen]
    sources = list(dict.fromkeys(link.source for link in entering))
    marked = [layer for layer in chosen if layer in net.marked]
    exits = list(dict.fromkeys([*(link.source for link in leaving), *marked]))
    for layers, verb in ((sources, "lead into"), (exits, "lead out of")):
        if len(layers) > 1:
            raise ValueError(
                f"A nested net has one way in and one way out, but "
                f"{' and '.join(str(layer.name) for layer in layers[:5])} {verb} the selection. "
                "Select more layers, or fewer."
            )
    inner = Net(Input())
    moved = graft(inner, net, [str(layer.name) for layer in chosen])
    for link in entering:
        way_in = inner.connect("input", moved[str(link.target.name)], link.synapse.copy())
        moved[link.name] = way_in.name
    if not entering:
        for layer in inner.layers[1:]:
            if all(link.target is not layer for link in inner.links):
                inner.connect("input", layer)
    if exits and inner.output is not inner[moved[str(exits[0].name)]]:
        inner.output = moved[str(exits[0].name)]

    put_in_order(inner)
    nested = net.add(Nested(inner))
    renamed = {old: f"{nested.name}/{new}" for old, new in moved.items()}
    outputs = [nested if layer in marked else layer for layer in net.marked]
    for layer in chosen:
        net.remove(layer)
    for source in sources:
        net.connect(source, nested, Direct())
    for link in leaving:
        renamed[link.name] = net.connect(nested, link.target, link.synapse).name
    net.outputs = outputs
    put_in_order(net)
    return nested, renamed


def unnest(net: Net, nested: Node) -> Renaming:
    """Put the layers that `nested` holds in its place."""
    inner: Net = nested.inner
    entering = [link for link in net.links if link.target is nested]
    leaving = [link for link in net.links if link.source is nested]
    doors = [layer for layer in inner.layers if isinstance(layer, Input)]
    if len(doors) != 1 or inner.output in (None, *doors):
        raise ValueError(f"The net inside {nested.name} needs one Input and one output first.")
    if len(entering) > 1 or not all(link.synapse.equal_sizes for link in entering):
        raise ValueError(f"To unnest {nested.name}, lead just one Direct synapse into it.")
    outputs = [str(layer.name) for layer in net.marked]
    net.remove(nested)
    moved = graft(net, inner, [str(each.name) for each in inner.layers if each not in doors])
    for source in (link.source for link in entering):
        for link in (each for each in inner.links if each.source in doors):
            target = moved[str(link.target.name)]
            moved[link.name] = net.connect(source, target, link.synapse.copy()).name
    last = moved[str(inner.outputs[0].name)]
    renamed = {f"{nested.name}/{old}": new for old, new in moved.items()}
    for link in leaving:
        renamed[link.name] = net.connect(last, link.target, link.synapse).name
    net.outputs = [last if name == nested.name else name for name in outputs]
    put_in_order(net)
    return renamed


def weights_name(name: str, renamed: Renaming) -> str | None:
    """What an array of weights is called once its block is renamed. None if it is not.

    >>> weights_name("tanh bias", {"tanh": "nested/tanh"})
    'nested/tanh bias'
    """
    for old in sorted(renamed, key=len, reverse=True):
        rest = name.removeprefix(old)
        if name.startswith(old) and rest[:1] in ("", " ", "/") and not rest.startswith(" -> "):
            return renamed[old] + rest
    return None
