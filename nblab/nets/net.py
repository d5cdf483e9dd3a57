"""A net: layers joined by synapses, in any directed graph. It holds no weights."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any, TypeVar

from nblab.blocks.block import Placed
from nblab.blocks.images import Windowed
from nblab.blocks.layers import Layer
from nblab.blocks.module import Module
from nblab.blocks.nodes import Node, Shape, Sized
from nblab.blocks.synapses import Direct, Full, Synapse
from nblab.changes import AbstractNet, Change
from nblab.compiler.graph_order import circles
from nblab.display import Shown
from nblab.events import Observable
from nblab.nets.flat import FlatNet
from nblab.nets.shape_inference import Ends, ShapeInference
from nblab.options import Part, owner_of, set_owner

AnyNode = TypeVar("AnyNode", bound=Node)
MOST_LAYERS = 10_000


@dataclass(frozen=True, eq=False)
class Link:
    """A synapse in its place."""

    source: Node
    target: Node
    synapse: Synapse

    @property
    def name(self) -> str:
        return self.synapse.name or f"{self.source.name} -> {self.target.name}"

    def __repr__(self) -> str:
        return f"{type(self.synapse).__name__} synapse {self.source.name} → {self.target.name}"


def usual_synapse(target: Node, source: Node | None = None, *, last: bool = False) -> Synapse:
    """What joins two layers of a chain, or, with no `source`, what `connect` uses by default."""
    if source is None and target.closes_loops and target.size is not None:
        return Full()
    unsized = isinstance(target, Layer) and not (target.size or last)
    if unsized and isinstance(source, Windowed | Module):
        return Direct()  # It is the activation of a convolution, a pooling or a normalization.
    synapse = Part.registry[target.joined_by]()
    assert isinstance(synapse, Synapse)
    return synapse


def _weight_of(layer: Node) -> int:
    return 1 + (layer.inner._weight if layer.inner else 0)


class Net(AbstractNet, Observable, Shown):
    """`Net(a, b, c)` is a chain; `add` and `connect` make any graph.

    A chain is joined by `Full` synapses, or by `Direct` into a layer with no size of its own.
    A layer can be given as itself or by its name. An edit emits "changed".

    >>> from nblab import Input, Softmax, Tanh
    >>> net = Net(Input(), Tanh(8), Softmax())
    >>> net.connect("input", "softmax")
    Full synapse input → softmax
    >>> net["tanh"].size = 12
    >>> net.sizes()
    {'input': None, 'tanh': 12, 'softmax': None}
    """

    def __init__(self, *layers: Node) -> None:
        self._layers: dict[str, Node] = {}
        self._links: dict[str, Link] = {}
        self._marked: tuple[Node, ...] = ()
        self._weight = 0  # Layers, with the nested ones.
        self.ends: Ends | None = None
        """The data's shapes, once an experiment knows them."""
        self.drawing: dict[str, Any] = {}
        """How an editor shows it: plain values that are copied and saved with it."""
        self.guard: Callable[[Change], AbstractContextManager[Any]] = nullcontext
        """Wraps each edit and is told what it is. An experiment puts its own here."""
        added = [self.add(layer) for layer in layers]
        for source, target in pairwise(added):
            self.connect(source, target, usual_synapse(target, source, last=target is added[-1]))

    @property
    def layers(self) -> tuple[Node, ...]:
        return tuple(self._layers.values())

    @property
    def links(self) -> tuple[Link, ...]:
        return tuple(self._links.values())

    @property
    def depth(self) -> int:
        """How many levels of nets lie inside it."""
        return max((1 + layer.inner.depth for layer in self.layers if layer.inner), default=0)

    @property
    def outputs(self) -> tuple[Node, ...]:
        """The marked layers, or else those that nothing follows but the way back round a loop."""
        if self._marked:
            return self._marked
        arrows = [(link.source, link.target) for link in self.links]
        if any(layer.closes_loops for layer in self.layers):
            circle = circles(self.layers, arrows)
            arrows = [(a, b) for a, b in arrows if not (b.closes_loops and circle[a] == circle[b])]
        followed = {source for source, _ in arrows}
        return tuple(layer for layer in self.layers if layer not in followed)

    @outputs.setter
    def outputs(self, layers: Sequence[Node | str]) -> None:
        marked = tuple(dict.fromkeys(self[layer] for layer in layers))
        with self.editing("outputs", [layer.name for layer in marked]):
            self._marked = marked

    @property
    def marked(self) -> tuple[Node, ...]:
        """The outputs that were chosen by hand."""
        return self._marked

    @property
    def output(self) -> Node | None:
        """The output, if there is just one."""
        outputs = self.outputs
        return outputs[0] if len(outputs) == 1 else None

    @output.setter
    def output(self, layer: Node | str | None) -> None:
        self.outputs = [] if layer is None else [layer]

    def block(self, name: str) -> Placed | None:
        """The layer or synapse of this name, if there is one."""
        link = self._links.get(name)
        return self._layers.get(name) or (link.synapse if link else None)

    def __getitem__(self, layer: Node | str) -> Node:
        """The layer of this name. A layer of the net that this is a copy of finds its twin."""
        name = layer
        if isinstance(layer, Node):
            twins = (n for n, each in self._layers.items() if each.origin is layer.origin)
            namesake = self._layers.get(str(layer.name))
            same = namesake is not None and namesake.origin is layer.origin
            name = str(layer.name) if same else next(twins, layer)
        if not isinstance(name, str) or name not in self._layers:
            raise ValueError(
                f"The net has no layer {layer!r:.80}. It has {', '.join(self._layers) or 'none'}; "
                "add a new one with net.add(layer) first."
            )
        return self._layers[name]

    def link(self, name: str) -> Link:
        """The synapse of this name, such as "input -> tanh", with its two layers."""
        if name not in self._links:
            raise ValueError(f"The net has no synapse {name!r}. It has {list(self._links)}.")
        return self._links[name]

    def add(self, layer: AnyNode) -> AnyNode:
        """Returns the layer, or a copy if it already belongs to a net."""
        if isinstance(layer, type) and issubclass(layer, Node):
            raise ValueError(f"A layer is made with brackets, as in {layer.__name__}() or Tanh(8).")
        if not isinstance(layer, Node):
            listed = " Put a * before a list of them." * isinstance(layer, list | tuple)
            raise ValueError(
                f"A net is made of layers such as Tanh(8), not of {layer!r:.80}.{listed}"
            )
        if self._weight + _weight_of(layer) > MOST_LAYERS:
            raise ValueError(
                f"A net can have at most {MOST_LAYERS:,} layers, nested ones included."
            )
        layer = layer if owner_of(layer) is None else layer.twin()
        self._refuse_taken(layer.name)
        with self.editing("add", layer):
            if layer.name is None:
                layer.receive_name(self._free_name(layer))
            set_owner(layer, self)
            self._layers[str(layer.name)] = layer
            self._weight += _weight_of(layer)
        return layer

    def connect(
        self, source: Node | str, target: Node | str, synapse: Synapse | None = None
    ) -> Link:
        """Join two layers. The inputs to a layer are summed.

        The default is `Full()`, or `Direct()` into a layer that has no size of its own.
        """
        if synapse is not None and not isinstance(synapse, Synapse):
            raise ValueError(f"Layers are joined by a synapse such as Full(), not {synapse!r:.80}.")
        written = [] if synapse is None else [synapse]
        synapse = synapse or usual_synapse(self[target])
        link = Link(self[source], self[target], synapse.copy() if owner_of(synapse) else synapse)
        if link.name in self._links:
            raise ValueError(
                f"The net already has a synapse {link.name!r}. Disconnect it first, or give the "
                "new one a name of its own."
            )
        with self.editing("connect", link.source.name, link.target.name, *written):
            set_owner(link.synapse, self)
            self._links[link.name] = link
        return link

    def disconnect(self, source: Node | str, target: Node | str) -> None:
        """Remove every synapse from `source` to `target`."""
        ends = self[source], self[target]
        if not any((link.source, link.target) == ends for link in self.links):
            raise ValueError(f"No synapse leads from {ends[0].name} to {ends[1].name}.")
        with self.editing("disconnect", ends[0].name, ends[1].name):
            self._drop_links(lambda link: (link.source, link.target) == ends)

    def remove(self, layer: Node | str) -> None:
        """Remove a layer and its synapses."""
        gone = self[layer]
        with self.editing("remove", gone.name):
            self._drop_links(lambda link: gone in (link.source, link.target))
            del self._layers[str(gone.name)]
            set_owner(gone, None)
            self._weight -= _weight_of(gone)
            self._marked = tuple(layer for layer in self._marked if layer is not gone)

    def replace(self, old: Node | str, new: AnyNode) -> AnyNode:
        """Put another layer in a layer's place, under its name and with its synapses."""
        gone = self[old]
        if not isinstance(new, Node):
            raise ValueError(f"A layer is replaced by a layer such as ReLU(8), not {new!r:.80}.")
        new = new if owner_of(new) is None else new.twin()
        with self.editing("replace", gone.name, new):
            swap = {gone: new}
            if type(new) is type(gone) and gone.settings()["name"] is None:
                new.receive_name(str(gone.name))
            else:
                new.assign({"name": gone.name})
            set_owner(new, self)
            set_owner(gone, None)
            self._weight += _weight_of(new) - _weight_of(gone)
            self._layers[str(gone.name)] = new
            self._marked = tuple(swap.get(layer, layer) for layer in self._marked)
            self._links = {
                name: Link(swap.get(k.source, k.source), swap.get(k.target, k.target), k.synapse)
                for name, k in self._links.items()
            }
        return new

    def derive(self, **parts: Node) -> "Net":
        """A copy with the named layers replaced, as in `net.derive(tanh=ReLU(16))`."""
        twin = self.copy()
        for name, part in parts.items():
            twin.replace(name, part)
        return twin

    def edit(self, part: Part, changes: dict[str, Any]) -> None:
        """Called by a layer or synapse of this net when its options are set."""
        if isinstance(part, Node):
            way = "layer", part.name
            if "name" in changes and changes["name"] != part.name:
                self._refuse_taken(changes["name"])
                changes = changes | {"name": changes["name"] or self._free_name(part)}
        else:
            way = "synapse", next(link.name for link in self.links if link.synapse is part)
        before = {name: getattr(part, name) for name in changes}
        with self.changing(Change("set", options=changes).within(*way)):
            part.assign(changes)
            if len({link.name for link in self.links}) < len(self._links):
                part.assign(before)
                raise ValueError(f"{changes} would give two synapses one name. Choose another.")
            renamed = {old: each.name for old, each in (self._layers | self._links).items()}
            self._layers = {str(layer.name): layer for layer in self.layers}
            self._links = {link.name: link for link in self.links}
            for block in (*self.layers, *(link.synapse for link in self.links)):
                if block.shares in renamed:
                    block.assign({"shares": renamed[block.shares]})

    def configure(self) -> ShapeInference:
        """Work out all that can be. The result lists `.contradictions` and what is `.open`."""
        return ShapeInference(FlatNet(self), self.ends)

    def shapes(self) -> dict[str, Shape | None]:
        """The shape that each layer gives, at each time step; None where that is open."""
        configuration = self.configure()
        return {name: configuration.shape(layer) for name, layer in self._layers.items()}

    def sizes(self) -> dict[str, int | None]:
        """The units that each layer gives; None where that is open."""
        return {name: math.prod(shape) if shape else None for name, shape in self.shapes().items()}

    def explain(self, layer: Node | str) -> str:
        """Where a layer's size came from. Name a nested one as "outer/inner"."""
        configuration = self.configure()
        named = {name: each for each, name in configuration.flat.names.items()}
        return configuration.explain(named.get(layer) or self[layer])  # type: ignore[arg-type]

    def settled(self) -> "Net":
        """A copy in which the sizes that came from the data are written in."""
        twin = self.copy()
        for name, shape in (self.ends.inputs if self.ends else {}).items():
            twin[name].size = twin[name].size or shape
        for name, shape in (self.ends.outputs if self.ends else {}).items():
            if isinstance(twin[name], Sized) and twin[name].takes(shape) == shape:
                twin[name].size = self.sizes()[name]
        return twin

    def copy(self) -> "Net":
        twin = Net()
        for name, layer in self._layers.items():
            copied = layer.twin()
            if copied.name is None:
                copied.receive_name(name)
            twin.add(copied)
        for link in self.links:
            twin.connect(link.source, link.target, link.synapse.copy())
        twin.outputs, twin.drawing = self._marked, copy.deepcopy(self.drawing)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"guard": nullcontext}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for part in (*self.layers, *(link.synapse for link in self.links)):
            set_owner(part, self)
        for layer in self.layers:
            layer.check()

    def _drop_links(self, chosen: Callable[[Link], bool]) -> None:
        for link in filter(chosen, self.links):
            set_owner(link.synapse, None)
            del self._links[link.name]

    def _free_name(self, layer: Node) -> str:
        stem = type(layer).__name__.lower()
        names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
        return next(name for name in names if name not in self._layers)

    def _refuse_taken(self, name: str | None) -> None:
        if name in self._layers:
            raise ValueError(f"The net already has a layer named {name!r}. Choose another name.")
        if name is not None and (not name.strip() or "/" in name):
            raise ValueError(f'A layer\'s name cannot be blank or hold a "/", as {name!r} does.')

    def editing(self, verb: str, *values: Any) -> AbstractContextManager[None]:
        """Wraps one call that edits it."""
        return self.changing(Change(verb, values))

    @contextmanager
    def changing(self, change: Change) -> Iterator[None]:
        with self.guard(change):
            yield
        self.emit("changed")

    def is_chain(self) -> bool:
        """Whether `Net(*layers)` gives this very net."""
        wiring = [(link.source, link.target, repr(link.synapse)) for link in self.links]
        usual = [
            (a, b, repr(usual_synapse(b, a, last=b is self.layers[-1])))
            for a, b in pairwise(self.layers)
        ]
        return wiring == usual and not self._marked

    def __repr__(self) -> str:
        if self.is_chain():
            return f"Net({', '.join(map(repr, self.layers))})"
        lines = [f"{name} = {layer!r}" for name, layer in self._layers.items()]
        return "\n  ".join(["Net:", *lines, *map(repr, self.links)])
